#!/usr/bin/env bash
#SBATCH --array=1-4
#SBATCH --cpus-per-task=1
# Scores a corpus as a Slurm job array. Each task takes its own share of wav.scp, which needs no splitting.
#
#     sbatch --wait examples/cluster/slurm_array.sh MODEL_DIR wav.scp OUT_DIR
#     sort OUT_DIR/scores.*.scp >OUT_DIR/scores.scp
set -euo pipefail
model=$1
audio=$2
out=$3/scores.$SLURM_ARRAY_TASK_ID
exec jebena score --shard=slurm "$model" "scp:$audio" "ark,scp:$out.ark,$out.scp"
