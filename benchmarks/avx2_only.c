/* Preloaded, this hides AVX-512 and VNNI from a process, so that its libraries choose their AVX2 kernels.
 *
 * It needs x86-64 Linux with `cpuid_fault` in /proc/cpuinfo. CPUID then traps, and the handler answers it.
 * The cores and their caches stay what they are, so this does not stand for an older CPU's own speed.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char CPUID[] = {0x0f, 0xa2};
static const unsigned EXTENDED_FEATURES = 7;

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (memcmp((void *)registers[REG_RIP], CPUID, sizeof CPUID)) {
        signal(number, SIG_DFL); /* a real fault, which now comes again */
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == EXTENDED_FEATURES && subleaf == 0) {
        b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL | bit_AVX512IFMA);
        c &= ~(bit_AVX512VNNI | bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ);
        d &= ~(bit_AVX512FP16 | bit_AMX_TILE | bit_AMX_INT8 | bit_AMX_BF16);
    }
    if (leaf == EXTENDED_FEATURES && subleaf == 1) a = d = 0; /* AVX-VNNI and all that came later */
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += sizeof CPUID;
}

__attribute__((constructor)) static void start(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0)) err(1, "this CPU cannot trap CPUID");
}
