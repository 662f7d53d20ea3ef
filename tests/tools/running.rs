//! How the compute tools use threads, pipes and devices.

use crate::compare::{assert_close, numbers};
use crate::shell::{Shell, assert_contains};

const CHAIN_MODEL: &str = "digits/chain/final.mdl";
const CHAIN_FEATURES: &str = "ark:digits/sample/mfcc_hires.ark";
const COMPUTE_CHAIN: &str = "nnet3-compute --frame-subsampling-factor=3 \
    --online-ivectors=ark:digits/sample/ivector_online.ark --online-ivector-period=10";

/// A script that scores the three sample utterances in one run, which may put them in one batch.
fn score_together(options: &str, wspecifier: &str) -> String {
    format!("{COMPUTE_CHAIN} {options} {CHAIN_MODEL} {CHAIN_FEATURES} {wspecifier}")
}

/// A script that prints their scores in binary, each from a run of its own on one thread.
fn score_apart(options: &str) -> String {
    format!(
        "copy-feats {CHAIN_FEATURES} ark,scp:$OUT/feats.ark,$OUT/feats.scp
         for line in 1 2 3; do
           sed -n ${{line}}p $OUT/feats.scp |
             {COMPUTE_CHAIN} {options} --num-threads=1 {CHAIN_MODEL} scp:- ark:-
         done"
    )
}

#[test]
fn output_does_not_depend_on_threads_or_on_the_batch() {
    let shell = Shell::new();
    let apart = shell.bytes(&score_apart(""));
    for threads in [1, 2, 5] {
        let together = shell.bytes(&score_together(
            &format!("--num-threads={threads}"),
            "ark:-",
        ));
        assert!(together == apart, "{threads} threads");
    }
}

#[test]
fn a_pipe_that_waits_for_each_answer_gets_it() {
    let shell = Shell::new();
    shell.write("double.nnet", "<Rescale> 1 1 [ 2 ]\n");
    for threads in [1, 2] {
        // The next utterance is sent only when the two lines of the last one's answer have come.
        let answers = shell.text(&format!(
            r#"coproc nnet-forward --num-threads={threads} $OUT/double.nnet ark:- ark,t:-
               for n in 1 2 3; do
                 echo "u$n [ $n ]" >&${{COPROC[1]}}
                 read -t 60 key <&${{COPROC[0]}}
                 read -t 60 row <&${{COPROC[0]}}
                 echo $key $row
               done"#
        ));
        assert_eq!(answers, "u1 [ 2 ]\nu2 [ 4 ]\nu3 [ 6 ]\n");
    }
}

#[test]
fn utterances_before_a_bad_one_are_kept() {
    let shell = Shell::new();
    shell.refuses(
        "(cat nnet1/feats.ark; echo 'bad [ 1 ]') | nnet-forward nnet1/lstm.nnet ark:- ark:$OUT/kept",
        &["key bad", "dimension 1", "12"],
    );
    shell.assert_same(
        "cat $OUT/kept",
        "nnet-forward nnet1/lstm.nnet ark:nnet1/feats.ark ark:-",
    );
}

#[test]
fn any_inner_node_can_be_read() {
    let shell = Shell::new();
    let from_edited_model = shell.text(&format!(
        "echo 'output-node name=output input=prefinal-l' |
           nnet3-copy --nnet-config=- {CHAIN_MODEL} $OUT/edited
         {COMPUTE_CHAIN} $OUT/edited {CHAIN_FEATURES} ark,t:-"
    ));
    let from_option = shell.text(&score_together("--output-node=prefinal-l", "ark,t:-"));
    assert_close("prefinal-l", &from_option, &from_edited_model, 1e-4);
    shell.assert_same(
        &score_together("--output-node=output", "ark:-"),
        &score_together("", "ark:-"),
    );
}

#[test]
fn verbose_names_the_instruction_set_and_profile_each_step() {
    let shell = Shell::new();
    let log = shell.text(
        "cd digits
         JEBENA_ISA=portable nnet-forward --verbose=1 --profile \
            --feature-transform=nnet1/final.feature_transform \
            nnet1/final.nnet ark:sample/fbank_cmn.ark ark:/dev/null 2>&1",
    );
    assert_contains(&log, &["CPU (portable", "Gflop/s"]);
    assert_eq!(log.matches("(AffineTransform)").count(), 4, "{log}");
    shell.refuses("JEBENA_ISA=abacus jebena devices", &["abacus", "portable"]);
}

/// The length of the difference between two vectors, relative to the length of the second.
fn relative_error(got: &[f64], exact: &[f64]) -> f64 {
    assert_eq!(got.len(), exact.len());
    let squared_error: f64 = got
        .iter()
        .zip(exact)
        .map(|(got, exact)| (got - exact).powi(2))
        .sum();
    let squared_length: f64 = exact.iter().map(|exact| exact * exact).sum();
    (squared_error / squared_length).sqrt()
}

#[test]
fn reduced_precisions_stay_close_and_do_not_depend_on_the_batch() {
    let shell = Shell::new();
    let exact = numbers(&shell.text(&score_together("", "ark,t:-")));
    // int8 must show some error, or it did not run. The others have none on a CPU that falls back to f32.
    for (precision, allowed_errors) in [
        ("int8", 1e-4..0.04),
        ("int16", 0.0..0.002),
        ("bf16", 0.0..0.02),
    ] {
        let option = format!("--precision={precision}");
        shell.run(&score_together(
            &format!("{option} --num-threads=3"),
            "ark:$OUT/scores",
        ));
        shell.assert_same("cat $OUT/scores", &score_apart(&option));

        let scores = numbers(&shell.text("copy-feats ark:$OUT/scores ark,t:-"));
        let error = relative_error(&scores, &exact);
        assert!(allowed_errors.contains(&error), "{precision}: {error}");
    }
}

#[test]
fn a_precision_that_the_device_lacks_is_named() {
    let shell = Shell::new();
    for precision in ["int8", "int16", "bf16"] {
        let options = format!("--precision={precision} --use-gpu=yes");
        shell.refuses(&score_together(&options, "ark:-"), &["--precision", "CPU"]);
    }
    shell.refuses(
        "nnet-forward --precision=f16 nnet1/dnn.nnet ark:nnet1/feats.ark ark:-",
        &["f16", "not on the CPU"],
    );

    let bf16 = score_together("--precision=bf16", "ark:/dev/null");
    let log = shell.text(&format!("JEBENA_ISA=portable {bf16} 2>&1"));
    assert_contains(&log, &["WARNING", "running in f32"]);
}
