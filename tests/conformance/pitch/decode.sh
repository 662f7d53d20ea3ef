# decode.sh PITCH_OPTION...
# The words, the frames and the costs of each best path, from a chain model that takes pitch for its last three cepstra.
set -eo pipefail
printf '%s\n' --sample-frequency=8000 --delta-pitch-noise-stddev=0 --nccf-ballast-online=true "$@" >pitch.conf
kaldi nnet3-am-copy --binary=false chain/final.mdl - | sed '
  s/component=idct input=input/component=idct input=Append(cepstra, pitch)/
  /^input-node name=input/c input-node name=input dim=43\
dim-range-node name=cepstra input-node=input dim-offset=0 dim=37\
dim-range-node name=pitch input-node=input dim-offset=40 dim=3' >pitch.mdl
echo speaker sample1 sample2 sample3 >one.spk2utt
online2-wav-nnet3-latgen-faster --config=chain/conf/online.conf --add-pitch=true --online-pitch-config=pitch.conf \
  --beam=30 --online=false pitch.mdl chain/graph/HCLG.fst ark:one.spk2utt scp:sample/wav.scp ark:out.lat
kaldi lattice-1best ark:out.lat ark:- | kaldi nbest-to-linear ark:- ark,t:ids ark,t:said ark,t:graph ark,t:acoustic
cat said graph acoustic
awk '{ print $1, NF - 1 }' ids
