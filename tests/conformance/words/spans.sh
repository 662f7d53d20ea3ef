# spans.sh < WORD-ALIGNED-LATTICES
# The posterior of each word and silence at each place, where it is above 0.001.
set -eo pipefail
lattice-arc-post --min-post=0 chain/final.mdl ark:- - |
  awk '$3 > 0 { sum[$1 " start " $2 " frames " $3 " word " $5] += $4 }
       END { for (span in sum) if (sum[span] > 0.001) print span, sum[span] }' |
  LC_ALL=C sort
