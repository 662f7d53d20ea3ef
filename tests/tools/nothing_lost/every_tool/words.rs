use super::Topic;

pub const TOPIC: Topic = Topic {
    files: r"
        cp digits/chain/graph/phones/word_boundary.int $OUT/w.boundaries
        cp digits/words/{G.fst,G.carpa} $OUT
        cp digits/words/align_lexicon.int $OUT/w.lexicon
        cp digits/words/best.lat $OUT/w.lat
        cp digits/chain/graph/words.txt $OUT/w.words
        cp digits/sample/text.int $OUT/w.true
        cd $OUT
        chmod -R u+w .
        copy-transition-model chain/final.mdl w.mdl
        cp w.true w.first
        cp w.true w.second
        echo '<sil>' > w.wildcards
        lattice-mbr-decode ark:w.lat '' '' '' ark:w.times
    ",
    cases: &[
        "lattice-align-words w.boundaries w.mdl ark:w.lat ark:@",
        "lattice-align-words-lexicon w.lexicon w.mdl ark:w.lat ark:@",
        "nbest-to-ctm ark:w.lat @",
        "lattice-mbr-decode --word-symbol-table=w.words ark:w.lat ark:@ ark:@ ark:@ ark:@",
        "lattice-to-ctm-conf ark:w.lat ark:w.first ark:w.times @",
        "lattice-lmrescore ark:w.lat G.fst ark:@",
        "lattice-lmrescore-const-arpa ark:w.lat G.carpa ark:@",
        "lattice-oracle --word-symbol-table=w.words --wildcard-symbols-list=w.wildcards
            --write-lattices=ark:@ ark:w.lat ark:w.true ark:@ ark:@",
        "compute-wer ark:w.true ark:w.first >> @",
        "compute-wer-bootci --replications=2 ark:w.true ark:w.first ark:w.second >> @",
        "align-text ark:w.true ark:w.first ark:@",
    ],
};
