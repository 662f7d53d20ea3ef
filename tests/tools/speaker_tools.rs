//! Bad input to Kaldi's speaker tools. Their results are compared in `tests/conformance/speakers`.

use crate::shell::{Shell, assert_contains};

const PLDA: &str = "<Plda> [ 0 0 ] [\n 1 0\n 0 1 ] [ 2 1 ] </Plda>";

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("plda", PLDA);
    shell.write("good.ark", "a [ 1 2 ]\nb [ 2 0 ]\n");
    shell.write("mixed.ark", "a [ 1 2 ]\nb [ 2 0 1 5 ]\n");
    shell.write("mean.vec", "[ 1 1 ]");
    shell.write("lda.mat", "[ 1 1 ]");
    shell.write("reco2utt", "call a b\n");
    shell.write("trials", "a b\n");
    shell
}

#[test]
fn a_vector_of_another_dimension_is_named_with_its_table() {
    let shell = shell();
    for command in [
        "ivector-mean ark:mixed.ark -",
        "ivector-mean ark:reco2utt ark:mixed.ark ark:out",
        "ivector-subtract-global-mean ark:mixed.ark ark:out",
        "ivector-subtract-global-mean mean.vec ark:mixed.ark ark:out",
        "transform-vec lda.mat ark:mixed.ark ark:out",
        "ivector-plda-scoring plda ark:good.ark ark:mixed.ark trials -",
        "ivector-compute-dot-products trials ark:good.ark ark:mixed.ark -",
        "ivector-plda-scoring-dense plda ark:reco2utt ark:mixed.ark ark:out",
    ] {
        let parts = ["mixed.ark", "key b", "dimension 4"];
        shell.refuses(&format!("cd $OUT; {command}"), &parts);
    }
}

#[test]
fn a_damaged_plda_is_refused() {
    let shell = shell();
    let copy = "ivector-copy-plda $OUT/bad -";
    let binary = shell.bytes("ivector-copy-plda $OUT/plda -");
    for len in (0..binary.len() - 1).step_by(9) {
        shell.write("bad", &binary[..len]);
        shell.refuses(copy, &["$OUT/bad"]);
    }
    for (variances, cause) in [("2", "do not fit"), ("2 nan", "NaN"), ("2 -1", "negative")] {
        shell.write("bad", PLDA.replace("2 1", variances));
        shell.refuses(copy, &["$OUT/bad", cause]);
    }
    shell.write("bad", PLDA.replace("0 1 ]", "1 0 ]"));
    shell.refuses(
        "cd $OUT; ivector-plda-scoring-dense bad ark:reco2utt ark:good.ark ark:out",
        &["call", "no inverse"],
    );
}

#[test]
fn a_trial_with_a_missing_key_is_named_and_counted() {
    let shell = shell();
    shell.write("saved", "\u{feff}a\tb\r\n\r\na gone\r\nb a");
    let log = shell
        .text("cd $OUT; ivector-compute-dot-products saved ark:good.ark ark:good.ark scores 2>&1");
    assert_contains(
        &log,
        &["good.ark has no vector for gone", "2 trials, 1 had errors"],
    );
    assert_eq!(shell.text("cat $OUT/scores"), "a b 2\nb a 2\n");

    shell.write("labelled", "a b\na b target\n");
    shell.refuses(
        "cd $OUT; ivector-plda-scoring plda ark:good.ark ark:good.ark labelled -",
        &["labelled", "line 2", "two keys"],
    );
    shell.refuses(
        "printf '1 target\nnan nontarget' | compute-eer -",
        &["line 2", "nan"],
    );
}

#[test]
fn clustering_refuses_what_does_not_pair_up() {
    let shell = shell();
    shell.write("pairs.ark", "call [\n 1 0\n 0 1 ]\n");
    let refuses = |option: &str, list: &str, parts: &[&str]| {
        shell.write("list", list);
        let tables = "ark:pairs.ark ark:list ark:out";
        let script = format!("cd $OUT; agglomerative-cluster {option} {tables}");
        shell.refuses(&script, parts);
    };
    refuses("", "call a b c\n", &["call", "2x2", "3 segments"]);
    refuses("", "other a b\n", &["call", "no segments"]);
    refuses(
        "--first-pass-max-utterances=0",
        "call a b\n",
        &["1 or more"],
    );
    for (counts, cause) in [("call 0\n", "1 or more"), ("other 2\n", "no number")] {
        shell.write("counts", counts);
        let option = "--reco2num-spk-rspecifier=ark:counts";
        refuses(option, "call a b\n", &["counts", "call", cause]);
    }
}
