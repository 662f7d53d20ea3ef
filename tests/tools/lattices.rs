//! The lattice tools, on a lattice small enough to work out by hand.

use crate::shell::{Shell, assert_contains};

/// Three paths: `1 2` costs 2 + 10, `3` costs 5 + 8, and `1 4` costs 3 + 20.
const LATTICE: &str = "utt \n\
    0\t1\t1\t1,4,7_7\n\
    0\t2\t3\t5,8,7_8_9\n\
    1\t2\t2\t1,6,9\n\
    1\t2\t4\t2,16,5\n\
    2\n\n";

fn shell_with_lattice() -> Shell {
    let shell = Shell::new();
    shell.write("lat", LATTICE);
    shell
}

#[test]
fn lattices_survive_both_kinds_and_encodings() {
    let shell = shell_with_lattice();
    let copied = shell.text("lattice-copy ark:$OUT/lat ark:- | lattice-copy ark:- ark,t:-");
    assert_eq!(copied, LATTICE);
    let paths = "lattice-to-nbest --n=9 ark:- ark,t:-";
    shell.assert_same(
        &format!("lattice-copy --write-compact=false ark:$OUT/lat ark:- | {paths}"),
        &format!("{paths} < $OUT/lat"),
    );
    shell.write(
        "edited",
        format!("\u{feff}{}", LATTICE.trim_end().replace('\n', "\r\n")),
    );
    assert_eq!(shell.text("lattice-copy ark:$OUT/edited ark,t:-"), LATTICE);
}

#[test]
fn scales_and_penalties_choose_the_path() {
    let shell = shell_with_lattice();
    let best = |before: &str| shell.text(&format!("{before} | lattice-best-path ark:- ark,t:-"));
    assert_eq!(best("cat $OUT/lat"), "utt 1 2 \n");
    assert_eq!(
        best("lattice-scale --acoustic-scale=2 ark:$OUT/lat ark:-"),
        "utt 3 \n"
    );
    assert_eq!(
        best("lattice-add-penalty --word-ins-penalty=2 ark:$OUT/lat ark:-"),
        "utt 3 \n"
    );
    assert_eq!(
        shell.text("lattice-1best --acoustic-scale=2 ark:$OUT/lat ark,t:-"),
        "utt \n0\t1\t3\t5,8,7_8_9\n1\n\n"
    );
}

#[test]
fn a_beam_leaves_the_close_paths() {
    let shell = shell_with_lattice();
    for tool in ["lattice-prune", "lattice-determinize-pruned"] {
        let words = shell.text(&format!(
            "{tool} --beam=2 ark:$OUT/lat ark:- | lattice-to-nbest --n=9 ark:- ark:- \
             | nbest-to-linear ark:- '' ark,t:-"
        ));
        assert_eq!(words, "utt-1 1 2 \nutt-2 3 \n");
    }
    let log = shell.text("lattice-determinize-pruned --max-arcs=2 ark:$OUT/lat ark:/dev/null 2>&1");
    assert_contains(&log, &["WARNING", "utt", "--max-arcs", "on 1 of these"]);
}

#[test]
fn random_paths_are_paths_and_follow_the_seed() {
    let shell = shell_with_lattice();
    let sample = |seed: u32| {
        shell.text(&format!(
            "lattice-to-nbest --random --n=40 --srand={seed} ark:$OUT/lat ark:- \
             | nbest-to-linear ark:- '' ark,t:- | cut -d' ' -f2-"
        ))
    };
    let first = sample(1);
    let distinct: std::collections::BTreeSet<&str> = first.lines().collect();
    assert_eq!(Vec::from_iter(distinct), ["1 2 ", "1 4 ", "3 "]);
    assert_eq!(first, sample(1));
    assert_ne!(first, sample(2));
}

#[test]
fn bad_lattices_are_named() {
    let shell = Shell::new();
    let cases = [
        ("0 1 5\n1 0 6\n1\n", "cycle"),
        ("0 1 five\n1\n", "five"),
        ("0 1 5 1,nan,3\n1\n", "NaN"),
        ("0 1 5 1,1,3\n1 2 3 4 1,1\n", "mixed"),
        ("0 2000000000 5\n", "2000000000"),
    ];
    for (lines, cause) in cases {
        shell.write("bad", format!("utt\n{lines}"));
        shell.refuses("lattice-best-path ark:$OUT/bad", &["bad", "key utt", cause]);
    }
}

#[test]
fn inspect_counts_and_draws_lattices() {
    let shell = shell_with_lattice();
    shell.write("words", "<eps> 0\n<script> 1\ncream 2\nscream 3\n");
    shell.run("lattice-copy ark:$OUT/lat ark:$OUT/binary");
    for file in ["lat", "binary"] {
        let report = shell.text(&format!("jebena inspect --json $OUT/{file}"));
        let facts = [
            "compact lattices",
            "\"arcs\": 4",
            "\"frames\": 3",
            "\"depth\": 2.33",
        ];
        assert_contains(&report, &facts);
    }
    let page = shell.text("jebena inspect --html=- --word-symbol-table=$OUT/words ark:$OUT/lat");
    assert_contains(&page, &[">&lt;script&gt;<", ">scream<", ">4<", ">2, 16<"]);
    assert!(!page.contains("<script"));
}
