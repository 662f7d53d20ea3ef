use super::Topic;

pub const TOPIC: Topic = Topic {
    files: "
        cp digits/sample/{text.int,gmm.ali} $OUT
        cd $OUT
        ali-to-post ark:gmm.ali ark:post.ark
        post-to-weights ark:post.ark ark:weights.ark
        gmm-post-to-gpost final.mdl ark:lda.ark ark:post.ark ark:gpost.ark
        linear-to-nbest ark:gmm.ali ark:text.int '' '' ark:lattices.ark
        echo '[ 2 1 ]' > first.mat
        echo '[ 3 ]' > second.mat
        echo 'sample3 [ 2 1 ]' > first.ark
        echo 'sample3 [ 3 ]' > second.ark
    ",
    cases: &[
        "copy-post ark:post.ark ark:@",
        "post-to-weights ark:post.ark ark:@",
        "weight-post ark:post.ark ark:weights.ark ark:@",
        "weight-silence-post 0 1 final.mdl ark:post.ark ark:@",
        "gmm-post-to-gpost final.mdl ark:lda.ark ark:post.ark ark:@",
        "gmm-est-fmllr --spk2utt=ark:spk2utt final.mdl ark:lda.ark ark:post.ark ark:@",
        "gmm-est-fmllr-gpost --spk2utt=ark:spk2utt final.mdl ark:lda.ark ark:gpost.ark ark:@",
        "compose-transforms ^second.mat ^first.mat @",
        "compose-transforms second.mat ark:first.ark ark:@",
        "compose-transforms --utt2spk=ark:utt2spk ark:second.ark ark:first.ark ark:@",
        "gmm-rescore-lattice final.mdl ark:lattices.ark ark:lda.ark ark:@",
    ],
};
