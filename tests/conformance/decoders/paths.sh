# paths.sh SCALE < LATTICES
# Prints the three best paths of each lattice at this acoustic scale: their words, graph costs and acoustic costs.
set -eo pipefail
lattice-to-nbest --n=3 --acoustic-scale="$1" ark:- ark:- |
  nbest-to-linear ark:- ark:/dev/null ark,t:path-words ark,t:path-graph ark,t:path-acoustic
cat path-words path-graph path-acoustic
