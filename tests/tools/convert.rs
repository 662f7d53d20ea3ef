//! `jebena convert`. What needs ONNX Runtime or Kaldi is in `tests/onnx`.

use crate::bad_input::one_node_network;
use crate::compare::assert_close;
use crate::shell::{Shell, assert_contains};

#[test]
fn unchanged_weights_give_the_plain_copy() {
    let shell = Shell::new();
    for (copy_tool, model) in [
        ("nnet-copy", "nnet1/parallel-nested.nnet"),
        ("nnet-copy", "nnet1/kl-hmm.nnet"),
        ("nnet-am-copy", "legacy/mixup.bin.mdl"),
        ("nnet3-copy", "nnet3/all.raw"),
        ("nnet3-am-copy", "digits/chain/final.mdl"),
    ] {
        shell.run(&format!("jebena convert {model} $OUT/weights.safetensors"));
        shell.assert_same(
            &format!("jebena convert --weights=$OUT/weights.safetensors {model} -"),
            &format!("{copy_tool} {model} -"),
        );
    }
}

#[test]
fn weights_of_another_model_give_its_scores() {
    let shell = Shell::new();
    shell.run(
        "jebena convert nnet3/tdnnf-2.raw $OUT/other.safetensors
         jebena convert --weights=$OUT/other.safetensors \
            'nnet3-copy nnet3/tdnnf.mdl - |' $OUT/swapped.raw",
    );
    let scores = |model: &str| {
        shell.text(&format!(
            "nnet3-compute --ivectors=ark:nnet3/ivectors6.ark {model} ark:nnet3/feats10.ark ark,t:-"
        ))
    };
    let swapped = scores("$OUT/swapped.raw");
    assert_ne!(swapped, scores("nnet3/tdnnf.mdl"));
    assert_close("swapped", &swapped, &scores("nnet3/tdnnf-2.raw"), 1e-5);
}

/// Asserts that the conversion is refused with all `parts`, and leaves no file behind.
#[track_caller]
fn refuses_to_convert(shell: &Shell, arguments: &str, parts: &[&str]) {
    let files_before = shell.files();
    shell.refuses(&format!("jebena convert {arguments} $OUT/result"), parts);
    assert_eq!(shell.files(), files_before);
}

#[test]
fn a_model_that_the_format_cannot_hold_is_refused() {
    let shell = Shell::new();
    refuses_to_convert(
        &shell,
        "--to=onnx nnet2/dropout.raw",
        &["dropout.raw, component", "(DropoutComponent)", "random"],
    );
    refuses_to_convert(
        &shell,
        "--to=nnet3 nnet2/power-root.raw",
        &["(PowerComponent)", "no nnet3 form"],
    );
    refuses_to_convert(
        &shell,
        "--to=nnet3 nnet1/sentence-sum.nnet",
        &["(SimpleSentenceAveragingComponent)", "no nnet3 form"],
    );
    refuses_to_convert(
        &shell,
        "--to=nnet3 --transition-model=digits/nnet1/final.mdl nnet1/dnn.nnet",
        &["160 pdfs"],
    );
    refuses_to_convert(
        &shell,
        "--to=nnet3 digits/gmm/final.mdl",
        &["gmm/final.mdl", "a GMM converts only to ONNX"],
    );
}

#[test]
fn options_that_do_not_apply_are_refused() {
    let shell = Shell::new();
    refuses_to_convert(
        &shell,
        "--to=onnx --no-softmax nnet3/tdnnf.mdl",
        &["--no-softmax does not apply to an nnet3 network"],
    );
    refuses_to_convert(
        &shell,
        "--to=safetensors --apply-log nnet1/dnn.nnet",
        &["--apply-log does not apply"],
    );
    refuses_to_convert(
        &shell,
        "--to=onnx --output-node=none nnet3/tdnnf.mdl",
        &["tdnnf.mdl", "none"],
    );
    refuses_to_convert(&shell, "nnet1/dnn.nnet", &["--to"]);
    refuses_to_convert(
        &shell,
        "--to=onnx --apply-log digits/gmm/final.mdl",
        &["--apply-log does not apply to a GMM"],
    );
}

#[test]
fn weights_that_do_not_fit_are_refused() {
    let shell = Shell::new();
    shell.run(
        "for name in affine linear dnn; do
           jebena convert nnet1/$name.nnet $OUT/$name.safetensors
         done
         head -c 150 $OUT/dnn.safetensors > $OUT/cut.safetensors",
    );
    shell.write("tiny.nnet", "<AffineTransform> 1 1 [ 2 ] [ 3 ]\n");
    refuses_to_convert(
        &shell,
        "--to=onnx --weights=$OUT/dnn.safetensors digits/gmm/final.mdl",
        &["--weights does not apply to a GMM"],
    );
    refuses_to_convert(
        &shell,
        "--weights=$OUT/affine.safetensors nnet1/linear.nnet",
        &["affine.safetensors", "holds 1.bias"],
    );
    refuses_to_convert(
        &shell,
        "--weights=$OUT/linear.safetensors nnet1/affine.nnet",
        &["linear.safetensors", "1.weight", "[7, 12]", "[5, 12]"],
    );
    refuses_to_convert(
        &shell,
        "--weights=$OUT/affine.safetensors $OUT/tiny.nnet",
        &["1.weight has the shape", "[1, 1]"],
    );
    refuses_to_convert(
        &shell,
        "--weights=$OUT/cut.safetensors nnet1/dnn.nnet",
        &["cut.safetensors", "not a whole safetensors file"],
    );
}

/// ONNX runs a recurrence as a `Scan`, which steps one way through time from a first frame.
#[test]
fn recurrences_that_no_scan_can_run_are_refused() {
    let shell = Shell::new();
    for (descriptor, cause) in [
        (
            "Sum(input, IfDefined(Round(Offset(a, -2), 2)))",
            "no constant delay",
        ),
        (
            "Sum(input, Sum(IfDefined(Offset(a, -1)), IfDefined(Offset(a, 2))))",
            "both past and future",
        ),
        ("IfDefined(Sum(input, Offset(a, -1)))", "no first frame"),
    ] {
        shell.write("model", one_node_network(2, descriptor));
        refuses_to_convert(&shell, "--to=onnx $OUT/model", &["component a", cause]);
    }
}

#[test]
fn a_model_that_needs_the_whole_utterance_is_refused_a_streaming_file() {
    let shell = Shell::new();
    for (arguments, cause) in [
        ("nnet3/blstm.mdl", "runs backward"),
        ("nnet1/blstm.nnet", "runs backward"),
        (
            "nnet1/sentence-averaging.nnet",
            "sums over the whole utterance",
        ),
        (
            "nnet3/descriptor-replace-index-t.raw",
            "one frame for the whole utterance",
        ),
        ("--xvector nnet3/xvector.raw", "with --xvector"),
    ] {
        let arguments = format!("--to=onnx --streaming {arguments}");
        refuses_to_convert(
            &shell,
            &arguments,
            &[", component ", cause, "cannot stream"],
        );
    }
}

#[test]
fn the_options_of_onnx_files_apply_to_no_other_format() {
    let shell = Shell::new();
    for flag in ["--lengths", "--streaming", "--from-audio"] {
        let arguments = format!("--to=safetensors {flag} digits/chain");
        refuses_to_convert(&shell, &arguments, &[flag, "only to ONNX"]);
    }
}

#[test]
fn from_audio_takes_only_a_folder_of_plain_mel_features() {
    let shell = Shell::new();
    let refuses = |model: &str, cause: &str| {
        refuses_to_convert(&shell, &format!("--to=onnx --from-audio {model}"), &[cause]);
    };
    refuses("digits/chain/final.mdl", "needs a model folder");
    refuses("digits/chain", "needs i-vectors");

    shell.run("mkdir -p $OUT/m/conf; echo --subtract-mean > $OUT/m/conf/mfcc.conf");
    shell.write("m/final.mdl", one_node_network(13, "input"));
    for (config, cause) in [
        ("--add-pitch", "needs pitch"),
        ("--feature-type=plp", "neither filter banks nor MFCCs"),
        ("--mfcc-config=conf/mfcc.conf", "less their mean"),
        (
            "--feature-type=fbank",
            "dimension 23, but its model takes 13",
        ),
    ] {
        shell.write("m/conf/online.conf", config);
        refuses("$OUT/m", cause);
    }

    shell.write("m/conf/online.conf", "--feature-type=mfcc");
    let log = shell.text("jebena convert --from-audio $OUT/m $OUT/m.onnx 2>&1");
    assert_contains(&log, &["WARNING", "dither"]);
}

#[test]
fn nnet1_becomes_an_nnet3_acoustic_model_with_its_scores() {
    let shell = Shell::new();
    let options = "--feature-transform=final.feature_transform \
        --class-frame-counts=ali_train_pdf.counts --no-softmax";
    let tables = "ark:../sample/fbank_cmn.ark ark,t:-";
    let original = shell.text(&format!(
        "cd digits/nnet1; nnet-forward {options} final.nnet {tables}"
    ));
    let converted = shell.text(&format!(
        "cd digits/nnet1
         jebena convert --to=nnet3 --transition-model=final.mdl {options} final.nnet - |
           nnet3-compute --use-priors - {tables}"
    ));
    assert_close("digits", &converted, &original, 1e-4);
}

/// nnet1 repeats the edge frames at each splice, and nnet3 only at the input. With one splice that
/// is the same.
#[test]
fn only_stacked_splices_bring_a_warning_about_the_edges() {
    let shell = Shell::new();
    let log_of = |network: &str| {
        shell.write("network", network);
        let output = shell.output("jebena convert --to=nnet3 $OUT/network $OUT/network.raw");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(!log_of("<Sigmoid> 1 1 <Splice> 2 1 [ -1 2 ]").contains("WARNING"));
    let warning = "Up to 4 frames at the start of an utterance and 2 at its end will differ";
    for network in [
        "<Splice> 2 1 [ -1 2 ] <Tanh> 2 2 <Splice> 4 2 [ -3 0 ]",
        "<Splice> 1 1 [ -4 ] <Splice> 2 1 [ 0 6 ]",
    ] {
        assert_contains(&log_of(network), &["WARNING", warning]);
    }
}
