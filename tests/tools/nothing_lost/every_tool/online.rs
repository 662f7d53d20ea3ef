use super::Topic;

pub const TOPIC: Topic = Topic {
    files: r"
        cd $OUT
        echo --norm-means=false > unnormalised.conf
        echo --dither=0 > fbank.conf
        echo --sample-frequency=8000 >> fbank.conf
        echo --num-mel-bins=40 >> fbank.conf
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
            --feature-type=fbank --fbank-config=fbank.conf
            --ivector-extraction-config=chain/conf/ivector_extractor.conf
            chain/final.mdl chain/graph/HCLG.fst ark:spk2utt scp:wav.scp ark:@",
    ],
};
