//! `jebena convert` and `jebena inspect`. What needs ONNX Runtime or Kaldi is in `tests/onnx`.

use serde_json::{Value, json};

use crate::{Shell, assert_close};

fn inspect(shell: &Shell, arguments: &str) -> Value {
    serde_json::from_slice(&shell.bytes(&format!("jebena inspect --json {arguments}"))).unwrap()
}

fn assert_facts(report: &Value, facts: Value) {
    for (name, value) in facts.as_object().unwrap() {
        assert_eq!(&report[name], value, "{name} of {}", report["file"]);
    }
}

#[test]
fn unchanged_weights_give_the_plain_copy() {
    let shell = Shell::new();
    for (tool, model) in [
        ("nnet-copy", "nnet1/parallel-nested.nnet"),
        ("nnet-copy", "nnet1/kl-hmm.nnet"),
        ("nnet-am-copy", "legacy/mixup.bin.mdl"),
        ("nnet3-copy", "nnet3/all.raw"),
        ("nnet3-am-copy", "digits/chain/final.mdl"),
    ] {
        shell.bytes(&format!("jebena convert {model} $OUT/w.safetensors"));
        let converted = shell.bytes(&format!(
            "jebena convert --weights=$OUT/w.safetensors {model} -"
        ));
        assert!(
            converted == shell.bytes(&format!("{tool} {model} -")),
            "{model}"
        );
    }
}

#[test]
fn weights_of_another_model_give_its_scores() {
    let shell = Shell::new();
    shell.bytes("jebena convert nnet3/tdnnf-2.raw $OUT/w.safetensors");
    let scores = |model| {
        shell.text(&format!(
            "nnet3-compute --ivectors=ark:nnet3/ivectors6.ark {model} ark:nnet3/feats10.ark ark,t:-"
        ))
    };
    let swapped = scores(
        "\"jebena convert --weights=$OUT/w.safetensors 'nnet3-copy nnet3/tdnnf.mdl - |' - |\"",
    );
    assert_ne!(swapped, scores("nnet3/tdnnf.mdl"));
    assert_close("swapped", &swapped, &scores("nnet3/tdnnf-2.raw"), 1e-5);
}

#[test]
fn a_refusal_names_its_cause_and_leaves_no_file() {
    let shell = Shell::new();
    shell.bytes(
        "for m in affine linear dnn; do jebena convert nnet1/$m.nnet $OUT/$m.safetensors; done",
    );
    shell.bytes("head -c 150 $OUT/dnn.safetensors >$OUT/cut.safetensors");
    shell.bytes("echo '<AffineTransform> 1 1 [ 2 ] [ 3 ]' >$OUT/tiny.nnet");
    for (arguments, parts) in [
        (
            "--to=onnx nnet2/dropout.raw",
            &["dropout.raw, component", "(DropoutComponent)", "random"][..],
        ),
        (
            "--to=nnet3 nnet2/power-root.raw",
            &["(PowerComponent)", "no nnet3 form"],
        ),
        (
            "--to=nnet3 nnet1/sentence-sum.nnet",
            &["(SimpleSentenceAveragingComponent)", "no nnet3 form"],
        ),
        (
            "--to=nnet3 --transition-model=digits/nnet1/final.mdl nnet1/dnn.nnet",
            &["160 pdfs"],
        ),
        (
            "--to=onnx --no-softmax nnet3/tdnnf.mdl",
            &["--no-softmax does not apply to an nnet3 network"],
        ),
        (
            "--to=safetensors --apply-log nnet1/dnn.nnet",
            &["--apply-log does not apply"],
        ),
        (
            "--to=onnx --output-node=none nnet3/tdnnf.mdl",
            &["tdnnf.mdl", "none"],
        ),
        ("nnet1/dnn.nnet", &["--to"]),
        (
            "--to=nnet3 digits/gmm/final.mdl",
            &["gmm/final.mdl", "a GMM converts only to ONNX"],
        ),
        (
            "--to=onnx --apply-log digits/gmm/final.mdl",
            &["--apply-log does not apply to a GMM"],
        ),
        (
            "--to=onnx --weights=$OUT/dnn.safetensors digits/gmm/final.mdl",
            &["--weights does not apply to a GMM"],
        ),
        (
            "--weights=$OUT/affine.safetensors nnet1/linear.nnet",
            &["affine.safetensors", "holds 1.bias"],
        ),
        (
            "--weights=$OUT/linear.safetensors nnet1/affine.nnet",
            &["linear.safetensors", "1."],
        ),
        (
            "--weights=$OUT/affine.safetensors $OUT/tiny.nnet",
            &["1.weight has the shape", "[1, 1]"],
        ),
        (
            "--weights=$OUT/cut.safetensors nnet1/dnn.nnet",
            &["cut.safetensors", "not a whole safetensors file"],
        ),
    ] {
        shell.refuses(&format!("jebena convert {arguments} $OUT/result"), parts);
    }
    assert_eq!(
        shell.text("ls -A $OUT | grep -v safetensors"),
        "tiny.nnet\n"
    );
}

#[test]
fn recurrences_that_no_scan_can_run_are_refused() {
    let shell = Shell::new();
    for (input, cause) in [
        (
            "Sum(input, IfDefined(Round(Offset(h, -2), 2)))",
            "no constant delay",
        ),
        (
            "Sum(input, Sum(IfDefined(Offset(h, -1)), IfDefined(Offset(h, 2))))",
            "both past and future",
        ),
        ("IfDefined(Sum(input, Offset(h, -1)))", "no first frame"),
    ] {
        let nodes = format!(
            "input-node name=input dim=2\ncomponent-node name=h component=h input={input}\noutput-node name=output input=h"
        );
        let model = format!(
            "<Nnet3> \n{nodes}\n\n<NumComponents> 1 <ComponentName> h <NoOpComponent> <Dim> 2 </NoOpComponent> </Nnet3> "
        );
        shell.refuses(
            &format!("echo '{model}' | jebena convert - $OUT/h.onnx"),
            &["component h", cause],
        );
    }
}

#[test]
fn nnet1_becomes_an_nnet3_acoustic_model_with_its_scores() {
    let shell = Shell::new();
    let options = "--feature-transform=final.feature_transform --class-frame-counts=ali_train_pdf.counts --no-softmax";
    let in_folder = |line: String| {
        shell.text(&format!(
            "cd digits/nnet1; {line} ark:../sample/fbank_cmn.ark ark,t:-"
        ))
    };
    let convert =
        format!("jebena convert --to=nnet3 --transition-model=final.mdl {options} final.nnet - |");
    let converted = in_folder(format!("nnet3-compute --use-priors '{convert}'"));
    assert_close(
        "digits",
        &converted,
        &in_folder(format!("nnet-forward {options} final.nnet")),
        1e-4,
    );
}

#[test]
fn only_stacked_splices_bring_a_warning_about_the_edges() {
    let shell = Shell::new();
    let log = |network| {
        shell.text(&format!(
            "echo '{network}' | jebena convert --to=nnet3 - $OUT/m.raw 2>&1"
        ))
    };
    assert!(!log("<Sigmoid> 1 1 <Splice> 2 1 [ -1 2 ]").contains("WARNING"));
    for network in [
        "<Splice> 2 1 [ -1 2 ] <Tanh> 2 2 <Splice> 4 2 [ -3 0 ]",
        "<Splice> 1 1 [ -4 ] <Splice> 2 1 [ 0 6 ]",
    ] {
        assert!(
            log(network).contains(
                "Up to 4 frames at the start of an utterance and 2 at its end will differ"
            )
        );
    }
}

#[test]
fn inspect_tells_what_a_file_is() {
    let shell = Shell::new();
    for (file, facts) in [
        (
            "digits/chain/final.mdl",
            json!({"kind": "nnet3 acoustic model", "ivector_dim": 30, "left_context": 16}),
        ),
        (
            "digits/nnet1/final.mdl",
            json!({"kind": "transition model", "encoding": "text", "pdfs": 160}),
        ),
        (
            "digits/nnet1/final.nnet",
            json!({"parameters": 240_544, "multiply_adds_per_second": 23_961_600}),
        ),
        (
            "digits/gmm/final.mdl",
            json!({"command": "jebena gmm-compute-likes digits/gmm/final.mdl scp:feats.scp ark:output.ark"}),
        ),
        (
            "digits/nnet1/HCLG.fst",
            json!({"kind": "FST", "kaldi_reads_it": null}),
        ),
        (
            "nnet1/lstm.nnet",
            json!({"recurrent": true, "kaldi_reads_it": true}),
        ),
        (
            "legacy/mixup.bin.mdl",
            json!({"kind": "nnet2 acoustic model", "kaldi_reads_it": false}),
        ),
        (
            "legacy/nnet1-lstm-numstream.bin.nnet",
            json!({"kaldi_reads_it": false}),
        ),
        (
            "'jebena upgrade legacy/mixup.bin.mdl - |'",
            json!({"kaldi_reads_it": true}),
        ),
        (
            "digits/sample/lda.ark",
            json!({"holds": "compressed matrices", "entries": 3, "total_rows": 564}),
        ),
        (
            "'ark:echo a [ 1 -2.5 nan ] |'",
            json!({"holds": "vectors", "min": -2.5, "max": 1, "nan_or_infinite": 1}),
        ),
        (
            "tables/ali.ark",
            json!({"holds": "integers", "entries": 4, "max_length": 6}),
        ),
    ] {
        assert_facts(&inspect(&shell, file), facts);
    }
}

#[test]
fn inspect_counts_only_the_frames_that_subsampling_uses() {
    let shell = Shell::new();
    let work = |factor: usize| {
        let report = inspect(
            &shell,
            &format!("--frame-subsampling-factor={factor} digits/chain/final.mdl"),
        );
        let of = |name| {
            report["layers"]
                .as_array()
                .unwrap()
                .iter()
                .find(|layer| layer["name"] == name)
                .unwrap()
        };
        ["tdnn1.affine", "output.affine"]
            .map(|name| of(name)["multiply_adds_per_second"].as_u64().unwrap())
    };
    let [first, last] = work(1);
    assert_eq!((first, work(3)), (150 * 256 * 100, [first, last / 3]));
}

#[test]
fn inspect_reports_nan_and_damage() {
    let shell = Shell::new();
    let report = inspect(&shell, "'echo \"<AffineTransform> 1 2 [ 2 nan ] [ 3 ]\" |'");
    assert_facts(
        &report,
        json!({"nan_or_infinite": 1, "kaldi_reads_it": false}),
    );
    assert_facts(
        &report["layers"][0]["tensors"][0],
        json!({"name": "1.weight", "shape": [1, 2], "nan_or_infinite": 1}),
    );
    let line = "head -c 2000 digits/sample/lda.ark >$OUT/cut.ark; jebena inspect $OUT/cut.ark";
    shell.refuses(line, &["cut.ark", "key sample1", "truncated"]);
}

#[test]
fn names_stay_text_in_the_page_and_in_the_command() {
    let shell = Shell::new();
    shell.bytes("cp nnet1/affine.nnet \"$OUT/<b> it's \\$(false)\"; echo '<b>key [ 1 2 ; 3 4 ]' >$OUT/table");
    for file in ["$OUT/'<b>'*", "ark:$OUT/table"] {
        let page = shell.text(&format!("jebena inspect --html=- {file}"));
        assert!(
            page.contains("&lt;b&gt;") && !page.contains("<b>") && page.contains("<svg"),
            "{page}"
        );
    }
    let command = inspect(&shell, "$OUT/'<b>'*")["command"]
        .as_str()
        .unwrap()
        .to_owned();
    let scores = shell.text(&command.replace(
        "scp:feats.scp ark:output.ark",
        "ark:nnet1/feats.ark ark,t:-",
    ));
    assert_eq!(
        scores,
        shell.text("nnet-forward nnet1/affine.nnet ark:nnet1/feats.ark ark,t:-")
    );
}

#[test]
fn a_script_file_runs_its_commands_only_as_a_table() {
    let shell = Shell::new();
    shell.bytes("echo \"a touch $OUT/ran; echo [ 1 ] |\" >$OUT/list.scp");
    assert_facts(&inspect(&shell, "$OUT/list.scp"), json!({"holds": "words"}));
    assert_eq!(shell.text("ls $OUT"), "list.scp\n");
    assert_facts(
        &inspect(&shell, "scp:$OUT/list.scp"),
        json!({"kind": "script file", "holds": "vectors"}),
    );
}
