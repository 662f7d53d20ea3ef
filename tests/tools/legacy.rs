//! Models that today's Kaldi cannot read, against the outputs of the Kaldi of their day.

use std::fs;

use crate::{Shell, assert_close, testdata};

/// Each file, with the tools that copy it and run it.
fn models() -> Vec<(String, &'static str, &'static str)> {
    let names = fs::read_dir(testdata().join("legacy"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let tools = |name: String| match name.rsplit('.').next()? {
        "nnet" => Some((name, "nnet-copy", "nnet-forward")),
        "raw" => Some((name, "raw-nnet-copy", "nnet-compute")),
        "mdl" => Some((name, "nnet-am-copy", "nnet-am-compute")),
        _ => None,
    };
    names.filter_map(tools).collect()
}

#[test]
fn every_old_model_runs_as_it_is_copied_and_upgraded() {
    let (shell, models) = (Shell::new(), models());
    assert!(models.len() > 70);
    for (name, copy, compute) in models {
        let stem = name.split('.').next().unwrap().trim_end_matches("-tokens");
        let wanted = fs::read_to_string(testdata().join(format!("legacy/{stem}.expect"))).unwrap();
        let features = if stem == "nnet1-lstm-numstream" {
            "feats-one"
        } else {
            "feats"
        };
        let mut ways = vec![
            format!("cat {name}"),
            format!("{copy} --binary={} {name} -", name.contains(".txt.")),
        ];
        if !["power-expand", "dropout-unscaled"].contains(&stem) {
            ways.push(format!("jebena upgrade {name} -"));
        }
        for way in ways {
            assert_close(
                &way,
                &shell.text(&format!(
                    "cd legacy; {way} | {compute} - ark:{features}.ark ark,t:-"
                )),
                &wanted,
                1e-4,
            );
        }
    }
}

#[test]
fn a_copy_keeps_the_header_of_a_mixture() {
    let shell = Shell::new();
    for (name, tokens) in [("mixture", 0), ("mixture-tokens", 2)] {
        for encoding in ["txt", "bin"] {
            let copy = shell.text(&format!(
                "raw-nnet-copy legacy/{name}.{encoding}.raw - | raw-nnet-copy --binary=false - -"
            ));
            assert!(
                copy.contains("<MixtureProbComponent>")
                    && copy.matches("CuBlockMatrix>").count() == tokens,
                "{name}.{encoding}"
            );
        }
    }
}

#[test]
fn upgrade_says_what_it_replaced_or_why_it_cannot() {
    let shell = Shell::new();
    let log =
        shell.text("jebena upgrade --binary=false legacy/mixup.bin.mdl $OUT/new 2>&1; ! grep MixtureProb $OUT/new");
    assert!(
        log.contains("(MixtureProbComponent) by SumGroupComponent"),
        "{log}"
    );
    shell.refuses(
        "jebena upgrade legacy/power-expand.bin.raw $OUT/none",
        &["PowerExpandComponent", "no equivalent"],
    );
    assert_eq!(shell.text("ls -A $OUT"), "new\n");
}

#[test]
fn block_matrices_round_trip_byte_for_byte() {
    let shell = Shell::new();
    for kind in ["float", "double", "empty"] {
        for (from, to) in [
            ("bare", "bare"),
            ("bare", "tokens"),
            ("tokens", "bare"),
            ("tokens", "tokens"),
        ] {
            for (input, output) in [
                ("bin", "bin"),
                ("bin", "txt"),
                ("txt", "txt"),
                ("txt", if kind == "double" { "txt" } else { "bin" }),
            ] {
                let options = format!("--binary={} --old-header={}", output == "bin", to == "bare");
                shell.bytes(&format!("cd legacy/block-matrix; jebena copy-block-matrix {options} {kind}-{from}.{input} - | cmp - {kind}-{to}.{output}"));
            }
        }
    }
}
