# decode.sh OPTION...
# The words, the frames and the two costs of each best path, when the three samples are one speaker's.
set -eo pipefail
echo speaker sample1 sample2 sample3 >one.spk2utt
online2-wav-nnet3-latgen-faster --config=chain/conf/online.conf --beam=30 "$@" \
  chain/final.mdl chain/graph/HCLG.fst ark:one.spk2utt scp:sample/wav.scp ark:out.lat
kaldi lattice-1best ark:out.lat ark:- | kaldi nbest-to-linear ark:- ark,t:ids ark,t:said ark,t:graph ark,t:acoustic
cat said graph acoustic
awk '{ print $1, NF - 1 }' ids
