#!/usr/bin/env bash
# A step of a Kaldi recipe, with jebena's links first on PATH. The launcher is Kaldi's: run.pl, queue.pl or slurm.pl.
#
#     examples/cluster/recipe.sh run.pl JOBS MODEL_DIR wav.scp OUT_DIR
set -euo pipefail
launcher=$1
jobs=$2
model=$3
audio=$4
out=$5

# Make links to jebena under the names of Kaldi's tools.
jebena link "$out/bin"
export PATH=$out/bin:$PATH

# The launcher replaces JOB with each job's number. --shard then picks that job's share of wav.scp.
"$launcher" "JOB=1:$jobs" "$out/log/mfcc.JOB.log" \
  compute-mfcc-feats "--shard=JOB/$jobs" "--config=$model/conf/mfcc.conf" "scp:$audio" ark:- \| \
  copy-feats --compress=true ark:- "ark,scp:$out/mfcc.JOB.ark,$out/mfcc.JOB.scp"

for job in $(seq "$jobs"); do
  cat "$out/mfcc.$job.scp"
done | LC_ALL=C sort >"$out/feats.scp"
