#!/bin/bash
# A long flight in parts, a GPU each. The parts join to exactly what one run would write:
#   sbatch detect.sbatch flight/ 0.5
#   awk 'NR == 1 || FNR > 1' parts/*.csv > found.csv
# Set FRAMES_EACH to the flight's frames over the number of tasks, rounded down.
#SBATCH --job-name=detect
#SBATCH --array=0-7
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
set -euo pipefail

FRAMES_EACH=${FRAMES_EACH:-128}
first=$((SLURM_ARRAY_TASK_ID * FRAMES_EACH + 1))
# The last part takes whatever is left.
last=$([ "$SLURM_ARRAY_TASK_ID" = "$SLURM_ARRAY_TASK_MAX" ] || echo $((first + FRAMES_EACH - 1)))

wamitrack detect "$1" --gsd "$2" --frames "$first:$last" --out "parts/$(printf %04d "$SLURM_ARRAY_TASK_ID").csv"
