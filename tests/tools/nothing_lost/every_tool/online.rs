use super::Topic;

pub const TOPIC: Topic = Topic {
    files: r"
        cd $OUT
        echo --norm-means=false > unnormalised.conf
        echo --dither=0 > fbank.conf
        echo --sample-frequency=8000 >> fbank.conf
        echo --num-mel-bins=40 >> fbank.conf
        printf -- '--%s\n' sample-frequency=8000 num-ceps=40 lpc-order=39 num-mel-bins=40 > plp.conf
        echo --max-f0=300 > pitch.conf
        nnet3-am-copy --binary=false chain/final.mdl - | sed '
            s/idct input=input/idct input=cepstra/
            /^input-node name=input/c input-node name=input dim=43\
dim-range-node name=cepstra input-node=input dim-offset=0 dim=40' > pitch.mdl
        echo short short > short.spk2utt
        echo short sample3 0 0.2 | extract-segments scp:wav.scp - ark:short.ark
    ",
    cases: &[
        "online2-wav-nnet3-latgen-faster --frame-subsampling-factor=3
            --mfcc-config=chain/conf/mfcc.conf --cmvn-config=unnormalised.conf
            --global-cmvn-stats=chain/ivector/global_cmvn.stats
            --ivector-extraction-config=chain/conf/ivector_extractor.conf
            --word-symbol-table=chain/graph/words.txt
            chain/final.mdl chain/graph/HCLG.fst ark:short.spk2utt ark:short.ark ark:@",
        "online2-wav-nnet3-latgen-faster --frame-subsampling-factor=3
            --feature-type=fbank --fbank-config=fbank.conf --add-pitch --online-pitch-config=pitch.conf
            --ivector-extraction-config=chain/conf/ivector_extractor.conf
            pitch.mdl chain/graph/HCLG.fst ark:short.spk2utt ark:short.ark ark:@",
        "online2-wav-nnet3-latgen-faster --frame-subsampling-factor=3
            --feature-type=plp --plp-config=plp.conf
            --ivector-extraction-config=chain/conf/ivector_extractor.conf
            chain/final.mdl chain/graph/HCLG.fst ark:short.spk2utt ark:short.ark ark:@",
    ],
};
