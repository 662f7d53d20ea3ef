use super::Topic;

/// `loop.fst` and the table `loops` each have a graph that fits any model and any number of frames.
pub const TOPIC: Topic = Topic {
    files: "
        cp digits/gmm/tree digits/lang/{L.fst,disambig.int} digits/nnet2/final.mdl $OUT/nnet2
        cp graphs/{HCLr.fst,Gr.fst,disambig_tid.int,words.txt} $OUT
        cp graphs/vector.fst $OUT/loop.fst
        cd $OUT
        chmod -R u+w .
        { echo len008 [; for frame in {1..10}; do seq -s ' ' 40; done; echo ]; } > frames.ark
        gmm-compute-likes final.mdl ark:frames.ark ark:likes.ark
        printf 'len008 \\n0 0 1 0\\n0\\n\\n' > loops
        echo len008 > transcript.int
    ",
    cases: &[
        "latgen-faster-mapped --word-symbol-table=words.txt final.mdl loop.fst ark:likes.ark
            ark:@ ark:@ ark:@",
        "latgen-faster-mapped-parallel --word-symbol-table=words.txt final.mdl ark:loops
            ark:likes.ark ark:@",
        "gmm-latgen-faster --word-symbol-table=words.txt final.mdl loop.fst ark:frames.ark ark:@",
        "gmm-latgen-faster-parallel --word-symbol-table=words.txt final.mdl ark:loops
            ark:frames.ark ark:@",
        "nnet-latgen-faster --word-symbol-table=words.txt nnet2/final.mdl loop.fst ark:frames.ark
            ark:@",
        "nnet-latgen-faster-parallel --word-symbol-table=words.txt nnet2/final.mdl ark:loops
            ark:frames.ark ark:@",
        "nnet3-latgen-faster --word-symbol-table=words.txt
            --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
            nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster --online-ivectors=ark:nnet3/online6-period10.ark
            --online-ivector-period=10 nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-parallel --word-symbol-table=words.txt
            --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
            nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-parallel --online-ivectors=ark:nnet3/online6-period10.ark
            --online-ivector-period=10 nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-looped --word-symbol-table=words.txt
            --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
            nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-looped --online-ivectors=ark:nnet3/online6-period10.ark
            --online-ivector-period=10 nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-batch --word-symbol-table=words.txt
            --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
            nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-batch --online-ivectors=ark:nnet3/online6-period10.ark
            --online-ivector-period=10 nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-lookahead --word-symbol-table=words.txt
            --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
            --shard=3/7 nnet3/tdnnf.mdl HCLr.fst Gr.fst disambig_tid.int ark:nnet3/feats10.ark ark:@",
        "nnet3-latgen-faster-lookahead --online-ivectors=ark:nnet3/online6-period10.ark
            --online-ivector-period=10 --shard=3/7 nnet3/tdnnf.mdl HCLr.fst Gr.fst disambig_tid.int
            ark:nnet3/feats10.ark ark:@",
        "gmm-align --read-disambig-syms=nnet2/disambig.int nnet2/tree final.mdl nnet2/L.fst
            ark:frames.ark ark:transcript.int ark:@",
        "align-compiled-mapped --write-per-frame-acoustic-loglikes=ark:@ final.mdl ark:loops
            ark:likes.ark ark:@ ark:@",
        "gmm-align-compiled --write-per-frame-acoustic-loglikes=ark:@ final.mdl ark:loops
            ark:frames.ark ark:@ ark:@",
        "nnet-align-compiled --write-per-frame-acoustic-loglikes=ark:@ nnet2/final.mdl ark:loops
            ark:frames.ark ark:@",
        "nnet3-align-compiled --write-per-frame-acoustic-loglikes=ark:@
            --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
            nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
        "nnet3-align-compiled --online-ivectors=ark:nnet3/online6-period10.ark
            --online-ivector-period=10 nnet3/tdnnf.mdl ark:loops ark:nnet3/feats10.ark ark:@",
    ],
};
