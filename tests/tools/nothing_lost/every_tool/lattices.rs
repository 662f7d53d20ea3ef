use super::Topic;

pub const TOPIC: Topic = Topic {
    files: r"
        cd $OUT
        printf 'one \n0 1 1 1,2,3_4\n1\n\n' | lattice-copy ark:- ark:one.lat
        printf '<eps> 0\nyes 1\n' > one.words
        echo one > one.keys
        echo other > other.keys
        nbest-to-linear ark:one.lat ark:one.ali ark:one.tra ark:one.graph ark:one.acoustic
    ",
    cases: &[
        "lattice-copy --include=one.keys ark:one.lat ark:@",
        "lattice-copy --exclude=other.keys ark:one.lat ark:@",
        "lattice-scale ark:one.lat ark:@",
        "lattice-add-penalty ark:one.lat ark:@",
        "lattice-prune ark:one.lat ark:@",
        "lattice-determinize-pruned ark:one.lat ark:@",
        "lattice-determinize-pruned-parallel ark:one.lat ark:@",
        "lattice-best-path --word-symbol-table=one.words ark:one.lat ark:@ ark:@",
        "lattice-1best ark:one.lat ark:@",
        "lattice-to-nbest ark:one.lat ark:@",
        "nbest-to-linear ark:one.lat ark:@ ark:@ ark:@ ark:@",
        "linear-to-nbest ark:one.ali ark:one.tra ark:one.graph ark:one.acoustic ark:@",
        "lattice-to-post ark:one.lat ark:@ ark:@",
        "lattice-depth ark:one.lat ark:@",
        "lattice-depth-per-frame ark:one.lat ark:@ ark:@",
        "inspect --html=@ --word-symbol-table=one.words ark:one.lat",
    ],
};
