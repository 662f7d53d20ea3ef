use super::Topic;

pub const TOPIC: Topic = Topic {
    files: "
        cp digits/gmm/tree digits/lang/* digits/sample/{text.int,gmm.ali} $OUT
        cd $OUT
        chmod -R u+w .
        echo u 8 > word.int
        echo u.0 54 32 40 55 > word-phones.int
        echo \"[ $(seq -s ' ' 160) ]\" > counts
        ali-to-phones --per-frame final.mdl ark:gmm.ali ark:phones.ali
        echo \"sample3 [ $(seq -s ' ' 160) ]\" > outputs.ark
    ",
    cases: &[
        "tree-info tree >> @",
        "compile-train-graphs --read-disambig-syms=disambig.int tree final.mdl L_disambig.fst
            ark:text.int ark:@",
        "compile-train-graphs-without-lexicon --read-disambig-syms=disambig.int tree final.mdl
            ark:word.int ark:word-phones.int ark:@",
        "gmm-boost-silence 1 ^final.mdl @",
        "ali-to-phones final.mdl ark:gmm.ali ark:@",
        "ali-to-phones --ctm-output final.mdl ark:gmm.ali @",
        "ali-to-pdf final.mdl ark:gmm.ali ark:@",
        "ali-to-post ark:gmm.ali ark:@",
        "show-alignments phones.txt final.mdl ark:gmm.ali >> @",
        "show-transitions phones.txt final.mdl counts >> @",
        "compute-gop --phone-map=pure_phones.int final.mdl ark:gmm.ali ark:phones.ali
            ark:outputs.ark ark:@ ark:@",
    ],
};
