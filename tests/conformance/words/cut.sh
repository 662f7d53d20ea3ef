# cut.sh FRAMES WORDS > LATTICES
# The best paths of the sample, with only their first frames and words.
set -eo pipefail
out=$(mktemp -d -p .)
nbest-to-linear ark:words/best.lat "ark,t:$out/ids" "ark,t:$out/words"
linear-to-nbest "ark:cut -d' ' -f1-$(($1 + 1)) $out/ids |" "ark:cut -d' ' -f1-$(($2 + 1)) $out/words |" '' '' ark:-
