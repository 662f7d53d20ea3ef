//! How the compute tools use threads, pipes and devices.

use crate::{Shell, assert_close};

const DIGITS: &str =
    "--feature-transform=digits/nnet1/final.feature_transform digits/nnet1/final.nnet";
const CHAIN: &str = "--frame-subsampling-factor=3 --online-ivectors=ark:digits/sample/ivector_online.ark --online-ivector-period=10";

#[test]
fn output_does_not_depend_on_threads_or_on_the_batch() {
    let shell = Shell::new();
    shell.bytes("copy-feats ark:digits/sample/mfcc_hires.ark ark,scp:$OUT/a,$OUT/s");
    let compute = |threads, keys| {
        format!(
            "nnet3-compute --num-threads={threads} {CHAIN} digits/chain/final.mdl \"scp:{keys} $OUT/s |\" ark:-"
        )
    };
    let alone = shell.bytes(&format!(
        "for n in 1 2 3; do {}; done",
        compute(1, "sed -n ${n}p")
    ));
    assert!(
        [1, 2, 5]
            .iter()
            .all(|&threads| shell.bytes(&compute(threads, "cat")) == alone)
    );
}

#[test]
fn a_pipe_that_waits_for_each_answer_gets_it() {
    for threads in [1, 2] {
        let line = format!(
            "coproc nnet-forward --num-threads={threads} \"echo '<Rescale> 1 1 [ 2 ]' |\" ark:- ark,t:-
             for n in 1 2 3; do
               echo \"u$n [ $n ]\" >&${{COPROC[1]}}; read -t 60 key <&${{COPROC[0]}}; read -t 60 row <&${{COPROC[0]}}; echo $key $row
             done"
        );
        assert_eq!(Shell::new().text(&line), "u1 [ 2 ]\nu2 [ 4 ]\nu3 [ 6 ]\n");
    }
}

#[test]
fn utterances_before_a_bad_one_are_kept() {
    let shell = Shell::new();
    shell.refuses(
        "(cat nnet1/feats.ark; echo 'bad [ 1 ]') | nnet-forward nnet1/lstm.nnet ark:- ark:$OUT/a",
        &["key bad", "dimension 1", "12"],
    );
    shell.bytes("nnet-forward nnet1/lstm.nnet ark:nnet1/feats.ark ark:- | cmp - $OUT/a");
}

#[test]
fn any_inner_node_can_be_read() {
    let shell = Shell::new();
    let compute = |model| {
        shell.bytes(&format!(
            "nnet3-compute {CHAIN} {model} ark:digits/sample/mfcc_hires.ark ark:-"
        ))
    };
    shell.bytes(
        "echo 'output-node name=output input=prefinal-l' | nnet3-copy --nnet-config=- digits/chain/final.mdl $OUT/cut",
    );
    let edited = shell.text(&format!(
        "nnet3-compute {CHAIN} $OUT/cut ark:digits/sample/mfcc_hires.ark ark,t:-"
    ));
    let chosen = shell.text(&format!(
        "nnet3-compute {CHAIN} --output-node=prefinal-l digits/chain/final.mdl ark:digits/sample/mfcc_hires.ark ark,t:-"
    ));
    assert_close("prefinal-l", &chosen, &edited, 1e-4);
    assert!(
        compute("--output-node=output digits/chain/final.mdl") == compute("digits/chain/final.mdl")
    );
}

#[test]
fn verbose_names_the_instruction_set_and_profile_each_step() {
    let line = format!(
        "JEBENA_ISA=portable nnet-forward --verbose=1 --profile {DIGITS} ark:digits/sample/fbank_cmn.ark ark:/dev/null 2>&1"
    );
    let log = Shell::new().text(&line);
    assert!(
        log.contains("CPU (portable")
            && log.contains("Gflop/s")
            && log.matches("(AffineTransform)").count() == 4,
        "{log}"
    );
    Shell::new().refuses("JEBENA_ISA=abacus jebena devices", &["abacus", "portable"]);
}

#[test]
fn a_missing_gpu_is_named_or_done_without() {
    let shell = Shell::new();
    let line = |choice| {
        format!(
            "CUDA_VISIBLE_DEVICES= STANDIN_DEVICES=0 nnet-forward --use-gpu={choice} nnet1/lstm.nnet ark:nnet1/feats.ark ark:-"
        )
    };
    assert!(shell.bytes(&line("optional")) == shell.bytes(&line("no")));
    shell.refuses(&line("yes"), &["--use-gpu", "CUDA driver"]);
    shell.refuses(&line("wait"), &["--use-gpu", "CUDA driver"]);
}

#[test]
fn a_full_gpu_shrinks_the_batch_or_says_so() {
    let shell = Shell::new();
    if !shell.text("jebena devices").contains("stand-in") {
        return assert!(
            std::io::Write::write_all(
                &mut std::io::stderr(),
                b"SKIPPED the full GPU: only the stand-in can be made small\n"
            )
            .is_ok()
        );
    }
    shell.bytes(
        "(echo 'long ['; seq 36000 | paste - - - - - - - - - - - - | sed 's/[0-9][0-9]*/0.&/g'; echo ']') > $OUT/long",
    );
    let line = |memory, model| {
        format!(
            "STANDIN_MEMORY={memory} nnet-forward --use-gpu=yes nnet1/{model}.nnet ark:$OUT/long ark:-"
        )
    };
    assert!(shell.bytes(&line(60_000, "splice")) == shell.bytes(&line(1 << 30, "splice")));
    shell.refuses(&line(60_000, "lstm"), &["out of memory", "key long"]);
    shell.refuses(&line(100, "lstm"), &["out of memory", "does not fit"]);
}

#[test]
fn reduced_precisions_stay_close_and_do_not_depend_on_the_batch() {
    let shell = Shell::new();
    shell.bytes("copy-feats ark:digits/sample/mfcc_hires.ark ark,scp:$OUT/a,$OUT/s");
    let compute = |options: &str, keys: &str| {
        format!(
            "nnet3-compute {options} {CHAIN} digits/chain/final.mdl \"scp:{keys} $OUT/s |\" ark,t:-"
        )
    };
    let numbers = |text: &str| {
        text.split_whitespace()
            .filter_map(|word| word.parse().ok())
            .collect::<Vec<f64>>()
    };
    let exact = numbers(&shell.text(&compute("", "cat")));
    for (precision, bounds) in [
        ("--precision=int8", 1e-4..0.04),
        ("--precision=bf16", 0.0..0.02),
    ] {
        let together = shell.text(&compute(&format!("{precision} --num-threads=3"), "cat"));
        let alone = compute(&format!("{precision} --num-threads=1"), "sed -n ${n}p");
        assert!(together == shell.text(&format!("for n in 1 2 3; do {alone}; done")));
        let squares: f64 = numbers(&together)
            .iter()
            .zip(&exact)
            .map(|(got, exact)| (got - exact).powi(2))
            .sum();
        let error = (squares / exact.iter().map(|value| value * value).sum::<f64>()).sqrt();
        assert!(bounds.contains(&error), "{precision}: {error}");
        shell.refuses(
            &compute(&format!("{precision} --use-gpu=yes"), "cat"),
            &["--precision", "CPU"],
        );
    }
    let log = shell.text(&format!(
        "JEBENA_ISA=portable {} 2>&1 >/dev/null",
        compute("--precision=bf16", "cat")
    ));
    assert!(
        log.contains("WARNING") && log.contains("running in f32"),
        "{log}"
    );
}
