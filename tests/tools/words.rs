//! The tools that time, rescore and count words. `tests/conformance/words` compares them with Kaldi.

use crate::shell::{NOTHING_DONE_STATUS, Shell, assert_contains};

const BOUNDARIES: &str = "digits/chain/graph/phones/word_boundary.int";
const LEXICON: &str = "digits/words/align_lexicon.int";
const MODEL_AND_LATTICES: &str = "digits/chain/final.mdl ark:digits/words/all.lat";

#[test]
fn both_kinds_of_word_alignment_give_the_same_times() {
    let to_ctm = "lattice-1best ark:- ark:- | nbest-to-ctm --print-silence ark:- -";
    Shell::new().assert_same(
        &format!("lattice-align-words {BOUNDARIES} {MODEL_AND_LATTICES} ark:- | {to_ctm}"),
        &format!("lattice-align-words-lexicon {LEXICON} {MODEL_AND_LATTICES} ark:- | {to_ctm}"),
    );
}

#[test]
fn the_wrong_order_of_self_loops_is_reported() {
    let script = format!(
        "lattice-align-words --reorder=false --max-expand=10 {BOUNDARIES} {MODEL_AND_LATTICES} ark:$OUT/aligned"
    );
    let output = Shell::new().output(&script);
    assert_eq!(output.status.code(), Some(NOTHING_DONE_STATUS));
    assert_contains(
        &String::from_utf8_lossy(&output.stderr),
        &["sample1 did not align"],
    );
}

#[test]
fn a_ctm_has_the_words_of_least_risk() {
    let shell = Shell::new();
    shell.write(
        "votes",
        "u\n0 1 1 0.9163,0,1\n1 4 2 0,0,1\n0 2 3 1.1394,0,1\n2 4 4 0,0,1\n0 3 5 1.273,0,1\n3 4 4 0,0,1\n4\n\n",
    );
    assert_eq!(
        shell.text("lattice-to-ctm-conf --frame-shift=0.5 ark:$OUT/votes -"),
        "u 1 0.00 0.50 1 0.40\nu 1 0.50 0.50 4 0.60\n"
    );
}

#[test]
fn taking_a_language_model_out_again_restores_the_best_words() {
    let shell = Shell::new();
    for (tool, model) in [
        ("lattice-lmrescore", "G.fst"),
        ("lattice-lmrescore-const-arpa", "G.carpa"),
    ] {
        let rescore =
            |scale: i32| format!("{tool} --lm-scale={scale} ark:- digits/words/{model} ark:-");
        let best = |steps: &str| {
            shell.text(&format!(
                "cat digits/words/all.lat | {steps} | lattice-best-path ark:- ark,t:-"
            ))
        };
        let original = best("cat");
        assert_ne!(best(&rescore(20)), original);
        assert_eq!(
            best(&format!("{} | {}", rescore(20), rescore(-20))),
            original
        );
    }
}

#[test]
fn the_oracle_finds_the_true_words() {
    Shell::new().assert_same(
        "lattice-oracle ark:digits/words/all.lat ark:digits/sample/text.int ark,t:-",
        "copy-int-vector ark:digits/sample/text.int ark,t:-",
    );
}

#[test]
fn errors_are_counted_and_shown() {
    let shell = Shell::new();
    shell.write("true", "\u{feff}a one two three\r\n\r\nb\tfour\r\nc five");
    shell.write("found", "a one too three four\nb four\n");
    assert_eq!(
        shell.text("compute-wer --mode=all ark:$OUT/true ark:$OUT/found"),
        "%WER 60.00 [ 3 / 5, 1 ins, 1 del, 1 sub ] [PARTIAL]\n%SER 66.67 [ 2 / 3 ]\nScored 3 sentences, 1 not present in hyp.\n"
    );
    assert_eq!(
        shell.text("align-text ark:$OUT/true ark:$OUT/found ark,t:-"),
        "a one one ; two too ; three three ; <eps> four \nb four four \n"
    );
    shell.refuses(
        "compute-wer ark:$OUT/true ark:$OUT/found",
        &["found", "key c"],
    );
    assert_contains(
        &shell.text("compute-wer-bootci --replications=10 ark:$OUT/true ark:$OUT/true"),
        &["Set1: %WER 0.00 95% Conf Interval [ 0.00, 0.00 ]"],
    );
}
