# hertz.sh OPTION...
# The pitch of each frame. Rounding moves it by a step of 0.5% in some frames, and the NCCF with it, so that is left out.
set -eo pipefail
compute-kaldi-pitch-feats --sample-frequency=8000 "$@" scp:sample/wav.scp ark:- | kaldi select-feats 1 ark:- ark,t:-
