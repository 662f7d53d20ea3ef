//! The tools for graphs, alignments, posteriors and adaptation.

use crate::shell::{Shell, assert_contains};

/// Aligns with the graphs on standard input, as Kaldi did to make `digits/sample/gmm.ali`.
const ALIGN: &str = "gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 \
    gmm/final.mdl ark:- ark:sample/lda.ark ark,t:-";

/// The script, run in the folder of the digit models.
fn on_digits(script: &str) -> String {
    format!("cd digits; {script}")
}

#[test]
fn compiled_graphs_give_the_alignment_that_kaldi_found() {
    let shell = Shell::new();

    let with_lexicon = format!(
        "compile-train-graphs --read-disambig-syms=lang/disambig.int gmm/tree gmm/final.mdl \
         lang/L_disambig.fst ark:sample/text.int ark:- | {ALIGN}"
    );
    shell.assert_same(&on_digits(&with_lexicon), &on_digits("cat sample/gmm.ali"));

    shell.write(
        "phones",
        "sample3.0 54 32 40 55\nsample3.1 78 32 52 47\nsample3.2 58 67\n",
    );
    let without_lexicon = format!(
        "compile-train-graphs-without-lexicon gmm/tree gmm/final.mdl \
         'ark:grep sample3 sample/text.int |' ark:$OUT/phones ark:- | {ALIGN}"
    );
    let wanted = on_digits("grep sample3 sample/gmm.ali");
    shell.assert_same(&on_digits(&without_lexicon), &wanted);
}

#[test]
fn files_that_do_not_belong_together_are_named() {
    let shell = Shell::new();
    let compile = |files: &str, words: &str| {
        on_digits(&format!(
            "compile-train-graphs {files} 'ark:echo u {words} |' ark:/dev/null"
        ))
    };
    let unknown_word = shell.output(&compile("gmm/tree gmm/final.mdl lang/L.fst", "8 99"));
    assert_eq!(unknown_word.status.code(), Some(1));
    assert_contains(
        &String::from_utf8_lossy(&unknown_word.stderr),
        &["Skipping u: lang/L.fst has no pronunciation of the word 99"],
    );
    shell.refuses(
        &compile("gmm/tree chain/final.mdl lang/L.fst", "8"),
        &["the tree is another model's"],
    );
    shell.refuses(
        &compile("gmm/tree gmm/final.mdl lang/L_disambig.fst", "8"),
        &["the model has no phone", "disambiguation symbol"],
    );
    shell.refuses(
        &on_digits("ali-to-phones gmm/final.mdl 'ark:echo u 2 99999 |' ark:/dev/null"),
        &["there is no transition-id 99999"],
    );
    shell.refuses(
        &on_digits(
            "ali-to-post ark:sample/gmm.ali ark:$OUT/post
             gmm-est-fmllr gmm/final.mdl ark:sample/mfcc.ark ark:$OUT/post ark:/dev/null",
        ),
        &["sample1", "dimension 13, but the model takes 40"],
    );
}

#[test]
fn an_alignment_becomes_phones_with_their_times() {
    let shell = Shell::new();
    let to_phones = |options: &str, output: &str| {
        let alignment = "'ark:grep sample3 sample/gmm.ali |'";
        shell.text(&on_digits(&format!(
            "ali-to-phones {options} gmm/final.mdl {alignment} {output}"
        )))
    };
    assert_eq!(
        to_phones("", "ark,t:-"),
        "sample3 1 54 32 40 55 78 32 52 47 58 67 1 \n"
    );
    assert_contains(
        &to_phones("--write-lengths", "ark,t:-"),
        &["sample3 1 20 ; 54 16 ; 32 3 ;"],
    );
    assert_contains(
        &to_phones("--ctm-output", "-"),
        &["\nsample3 1 0.200 0.160 54\n"],
    );
}

#[test]
fn posteriors_are_weighted_by_frame() {
    let shell = Shell::new();
    shell.write("post", "u [ 3 0.5 4 0.5 ] [ 5 1 ] [ 6 1 ]\n");
    shell.write("weights", "u [ 4 0 ]\n");
    let weight = "weight-post ark:$OUT/post ark:$OUT/weights";
    assert_eq!(
        shell.text(&format!("{weight} ark,t:-")),
        "u [ 3 2 4 2 ] [ ] [ ] \n"
    );
    assert_eq!(
        shell.text(&format!("{weight} ark:- | post-to-weights ark:- ark,t:-")),
        "u  [ 4 0 0 ]\n"
    );
}

/// Sums the acoustic costs along the alignment of `sample3`, with the given table of features.
fn acoustic_cost(shell: &Shell, features: &str) -> f32 {
    let costs = shell.text(&on_digits(&format!(
        "linear-to-nbest ark:sample/gmm.ali ark:sample/text.int '' '' ark:- \
         | gmm-rescore-lattice gmm/final.mdl ark:- {features} ark:- \
         | nbest-to-linear ark:- ark:/dev/null ark:/dev/null ark:/dev/null ark,t:- \
         | grep sample3"
    )));
    costs
        .trim()
        .strip_prefix("sample3 ")
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn an_offset_undoes_a_shift_of_the_features() {
    let shell = Shell::new();
    let row = |row: usize| {
        let values = (0..40).map(|col| if col == row { "1 " } else { "0 " });
        values.chain(["3\n"]).collect::<String>()
    };
    shell.write(
        "shift",
        format!("[\n{}]", (0..40).map(row).collect::<String>()),
    );
    shell.run(&on_digits(
        "transform-feats $OUT/shift ark:sample/lda.ark ark:$OUT/shifted
         ali-to-post ark:sample/gmm.ali ark:- \
         | gmm-post-to-gpost gmm/final.mdl ark:sample/lda.ark ark:- ark:- \
         | gmm-est-fmllr-gpost --fmllr-update-type=offset --fmllr-min-count=100 gmm/final.mdl \
             ark:$OUT/shifted ark:- ark:- \
         | compose-transforms --b-is-affine ark:- $OUT/shift ark:$OUT/both
         transform-feats ark:$OUT/both ark:sample/lda.ark ark:$OUT/adapted",
    ));
    let plain = acoustic_cost(&shell, "ark:sample/lda.ark");
    assert!(acoustic_cost(&shell, "ark:$OUT/shifted") > plain);
    assert!(acoustic_cost(&shell, "ark:$OUT/adapted") < plain);
}

#[test]
fn a_phone_scores_zero_only_if_no_other_is_likelier() {
    let shell = Shell::new();
    // Two frames of silence. All pdfs are equally likely, so each phone counts by its number of pdfs.
    let frame = vec!["0"; 160].join(" ");
    shell.write("outputs", format!("u [\n{frame}\n{frame} ]\n"));
    shell.write("alignment", "u 2 1\n");
    shell.write("phones", "u 1 1\n");
    let gop = |skipped: &str| {
        let scores = shell.text(&on_digits(&format!(
            "compute-gop --phone-map=lang/pure_phones.int --skip-phones-string={skipped} \
             gmm/final.mdl ark:$OUT/alignment ark:$OUT/phones ark:$OUT/outputs ark,t:- ark:/dev/null"
        )));
        scores.trim_end().to_owned()
    };
    assert!(gop("0").starts_with("u [ 1 -"));
    assert_eq!(gop("0:$(seq -s: 2 99)"), "u [ 1 0 ]");
    assert_eq!(gop("0:1"), "u");
}
