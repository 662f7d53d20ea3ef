use super::Topic;

pub const TOPIC: Topic = Topic {
    files: "
        cd $OUT
        cp fm.mat other.mat
        cp vector other.vec
        cp mfcc.ark other.ark
        matrix-sum-rows ark:mfcc.ark ark:sums.ark
        echo sample3 > keys
        printf 'sample1 call A\nsample2 call B\n' > sides
        gmm-global-get-post --n=2 chain/ivector/final.dubm ark:lda.ark ark:post.ark
    ",
    cases: &[
        "paste-feats scp:feats.scp ark:other.ark ark:@",
        "paste-feats ^fm.mat ^other.mat @",
        "append-vector-to-feats ark:mfcc.ark ark:sums.ark ark:@",
        "append-vector-to-feats ^fm.mat ^vector @",
        "concat-feats ^fm.mat ^other.mat @",
        "select-feats 0 ark:mfcc.ark ark:@",
        "subset-feats --include=keys scp:feats.scp ark:@",
        "subset-feats --exclude=keys ark:mfcc.ark ark:@",
        "subsample-feats ark:mfcc.ark ark:@",
        "shift-feats ark:mfcc.ark ark:@",
        "shift-feats --shift=1 ^fm.mat @",
        "matrix-sum ark:mfcc.ark ark:other.ark ark:@",
        "matrix-sum ark:cmvn.ark @",
        "matrix-sum ^fm.mat ^other.mat @",
        "matrix-sum-rows ark:mfcc.ark ark:@",
        "vector-sum ark:sums.ark @",
        "vector-sum ^vector ^other.vec @",
        "matrix-dim ark:mfcc.ark >> @",
        "wav-copy scp:wav.scp ark:@",
        "wav-to-duration scp:wav.scp ark:@",
        "extend-wav-with-silence --extra-silence-length=0.1 scp:wav.scp ark:@",
        "compute-plp-feats --sample-frequency=8000 --vtln-map=ark:warps --utt2spk=ark:utt2spk
            --write-utt2dur=ark:@ scp:wav.scp ark:@",
        "compute-spectrogram-feats --sample-frequency=8000 --write-utt2dur=ark:@ scp:wav.scp ark:@",
        "compute-cmvn-stats-two-channel sides ark:mfcc.ark ark:@",
        "modify-cmvn-stats 0 ark:cmvn.ark ark:@",
        "gmm-global-get-post --n=2 chain/ivector/final.dubm ark:lda.ark ark:@",
        "ivector-extract --spk2utt=ark:spk2utt chain/ivector/final.ie ark:lda.ark ark:post.ark ark:@",
        "am-info final.mdl >> @",
    ],
};
