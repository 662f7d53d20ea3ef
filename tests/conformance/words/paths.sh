# paths.sh < LATTICES
# The 20 best paths of each lattice: the rank, the words, the two costs and the number of frames.
set -eo pipefail
out=$(mktemp -d -p .)
lattice-to-nbest --n=20 ark:- ark:- |
  nbest-to-linear ark:- "ark,t:$out/ids" "ark,t:$out/words" "ark,t:$out/graph" "ark,t:$out/acoustic"
cd "$out"
awk '{print NF - 1}' ids | paste words graph acoustic -
