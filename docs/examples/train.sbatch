#!/usr/bin/env bash
# Two nodes of four GPUs: sbatch train.sbatch DATA RUN
#SBATCH --job-name=wamitrack
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Without --kill-on-bad-exit, a rank that fails as it starts would leave the others waiting on their GPUs.
srun --kill-on-bad-exit=1 wamitrack pipeline detector --config large --config ddp --data "$1" --run "$2" \
    --trainer.num_nodes "$SLURM_NNODES" --trainer.devices "$SLURM_NTASKS_PER_NODE"
status=$?

# 138 is SIGUSR1: time ran short and the run is saved. The same command resumes it.
if [ "$status" -eq 138 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
