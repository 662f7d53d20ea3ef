//! `jebena inspect`.

use serde_json::{Value, json};

use crate::shell::{Shell, assert_contains};

/// The report on a file, as JSON.
fn inspect(shell: &Shell, arguments: &str) -> Value {
    serde_json::from_slice(&shell.bytes(&format!("jebena inspect --json {arguments}"))).unwrap()
}

/// Asserts that the report has each of these fields. `null` stands for one that it must lack.
#[track_caller]
fn assert_facts(report: &Value, facts: Value) {
    for (name, value) in facts.as_object().unwrap() {
        assert_eq!(&report[name], value, "{name} of {}", report["file"]);
    }
}

#[test]
fn it_tells_what_a_file_is() {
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
            json!({"kind": "FST", "arc_type": "standard", "kaldi_reads_it": true}),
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

fn multiply_adds_per_second(report: &Value, layer_name: &str) -> u64 {
    let layers = report["layers"].as_array().unwrap();
    let layer = layers
        .iter()
        .find(|layer| layer["name"] == layer_name)
        .unwrap();
    layer["multiply_adds_per_second"].as_u64().unwrap()
}

#[test]
fn it_counts_only_the_frames_that_subsampling_uses() {
    let shell = Shell::new();
    let full = inspect(
        &shell,
        "--frame-subsampling-factor=1 digits/chain/final.mdl",
    );
    let subsampled = inspect(
        &shell,
        "--frame-subsampling-factor=3 digits/chain/final.mdl",
    );
    // The first layer has 150 inputs and 256 outputs, and all 100 frames of a second are needed.
    for report in [&full, &subsampled] {
        assert_eq!(
            multiply_adds_per_second(report, "tdnn1.affine"),
            150 * 256 * 100
        );
    }
    // The last runs on every third frame.
    let last_layer = multiply_adds_per_second(&full, "output.affine");
    assert!(last_layer > 0);
    assert_eq!(
        multiply_adds_per_second(&subsampled, "output.affine"),
        last_layer / 3
    );
}

#[test]
fn it_reports_nan_and_damage() {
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
    let script = "head -c 2000 digits/sample/lda.ark >$OUT/cut.ark; jebena inspect $OUT/cut.ark";
    shell.refuses(script, &["cut.ark", "key sample1", "truncated"]);
}

#[test]
fn names_stay_text_in_the_page_and_in_the_command() {
    let shell = Shell::new();
    // A name that means something both to a browser and to a shell.
    shell.run(r#"cp nnet1/affine.nnet "$OUT/<b> it's \$(false)""#);
    let model = "$OUT/'<b>'*";
    shell.write("table", "<b>key [ 1 2 ; 3 4 ]\n");
    for file in [model, "ark:$OUT/table"] {
        let page = shell.text(&format!("jebena inspect --html=- {file}"));
        assert_contains(&page, &["&lt;b&gt;", "<svg"]);
        assert!(!page.contains("<b>"), "{page}");
    }

    // The report suggests a command that runs the model.
    let report = inspect(&shell, model);
    let command = report["command"].as_str().unwrap();
    let tables = "ark:nnet1/feats.ark ark,t:-";
    shell.assert_same(
        &command.replace("scp:feats.scp ark:output.ark", tables),
        &format!("nnet-forward nnet1/affine.nnet {tables}"),
    );
}

#[test]
fn a_script_file_runs_its_commands_only_as_a_table() {
    let shell = Shell::new();
    shell.run(r#"echo "a touch $OUT/ran; echo [ 1 ] |" > $OUT/list.scp"#);
    assert_facts(&inspect(&shell, "$OUT/list.scp"), json!({"holds": "words"}));
    assert_eq!(shell.files(), ["list.scp"]);

    let report = inspect(&shell, "scp:$OUT/list.scp");
    assert_facts(&report, json!({"kind": "script file", "holds": "vectors"}));
    assert_eq!(shell.files(), ["list.scp", "ran"]);
}
