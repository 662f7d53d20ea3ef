use super::Topic;

pub const TOPIC: Topic = Topic {
    files: r"
        cp -r speaker $OUT/voices
        cd $OUT
        echo sample3 1 > reco2num_spk
        printf '<Plda> [ 0 0 ] [\n 1 0\n 0 1 ] [ 2 1 ] </Plda>' > plda
        printf 'a [ 1 2 ]\nb [ 2 0 ]\n' | tee firsts.ark > seconds.ark
        printf '[ 1 2 ]' > square.mat
        printf 'a 1\nb 1\ncall 1\n' > counts
        printf 'call [\n 1 0\n 0 1 ]\n' > pairs.ark
        printf '1 target\n0 nontarget\n' > labelled
        echo call a b > reco2utt
        echo a b > trials
    ",
    cases: &[
        "speakers --reco2num-spk=reco2num_spk voices wav.scp >> @",
        "ivector-mean ark:firsts.ark @",
        "ivector-mean ark:reco2utt ark:firsts.ark ark:@ ark:@",
        "ivector-subtract-global-mean ark:firsts.ark ark:@",
        "ivector-subtract-global-mean vector ark:firsts.ark ark:@",
        "transform-vec square.mat ark:firsts.ark ark:@",
        "ivector-normalize-length ark:firsts.ark ark:@",
        "est-pca --read-vectors --write-full-matrix=@ ark:firsts.ark @",
        "ivector-copy-plda ^plda @",
        "ivector-plda-scoring --num-utts=ark:counts plda ark:firsts.ark ark:seconds.ark trials @",
        "ivector-compute-dot-products trials ark:firsts.ark ark:seconds.ark @",
        "compute-eer labelled >> @",
        "ivector-plda-scoring-dense plda ark:reco2utt ark:firsts.ark ark:@",
        "agglomerative-cluster --reco2num-spk-rspecifier=ark:counts ark:pairs.ark ark:reco2utt ark:@",
    ],
};
