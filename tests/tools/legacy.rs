//! Models that today's Kaldi cannot read, against the outputs of the Kaldi of their day.

use std::fs;

use crate::compare::assert_close;
use crate::shell::{Shell, assert_contains, testdata};

/// The models with a component that today's Kaldi has no equivalent of.
const NOT_UPGRADABLE: [&str; 2] = ["power-expand", "dropout-unscaled"];

/// A file of `testdata/legacy`, such as `mixture.txt.raw`, with the tools of its family.
struct OldModel {
    file: String,
    copy_tool: &'static str,
    compute_tool: &'static str,
}

impl OldModel {
    /// `None` if the file is not a model.
    fn new(file: String) -> Option<Self> {
        let (copy_tool, compute_tool) = match file.rsplit('.').next()? {
            "nnet" => ("nnet-copy", "nnet-forward"),
            "raw" => ("raw-nnet-copy", "nnet-compute"),
            "mdl" => ("nnet-am-copy", "nnet-am-compute"),
            _ => return None,
        };
        Some(Self {
            file,
            copy_tool,
            compute_tool,
        })
    }

    /// The name of its network. The `-tokens` files hold that of another file, with a newer header.
    fn network(&self) -> &str {
        let (stem, _) = self.file.split_once('.').unwrap();
        stem.trim_end_matches("-tokens")
    }

    /// The features on which its output was recorded.
    fn features(&self) -> &str {
        if self.network() == "nnet1-lstm-numstream" {
            "feats-one.ark"
        } else {
            "feats.ark"
        }
    }

    /// Commands that print the model: as it is, copied to the other encoding, and upgraded.
    fn printers(&self) -> Vec<String> {
        let Self {
            file, copy_tool, ..
        } = self;
        let is_text = file.contains(".txt.");
        let mut printers = vec![
            format!("cat {file}"),
            format!("{copy_tool} --binary={is_text} {file} -"),
        ];
        if !NOT_UPGRADABLE.contains(&self.network()) {
            printers.push(format!("jebena upgrade {file} -"));
        }
        printers
    }
}

#[test]
fn every_old_model_runs_as_it_is_copied_and_upgraded() {
    let folder = testdata().join("legacy");
    let models: Vec<_> = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter_map(OldModel::new)
        .collect();
    assert!(models.len() > 70);

    let shell = Shell::new();
    for model in models {
        let wanted =
            fs::read_to_string(folder.join(format!("{}.expect", model.network()))).unwrap();
        let compute = format!("{} - ark:{} ark,t:-", model.compute_tool, model.features());
        for printer in model.printers() {
            let got = shell.text(&format!("cd legacy; {printer} | {compute}"));
            assert_close(&printer, &got, &wanted, 1e-4);
        }
    }
}

#[test]
fn a_copy_keeps_the_header_of_a_mixture() {
    let shell = Shell::new();
    // The newer header puts the blocks between `<CuBlockMatrix>` and `</CuBlockMatrix>`.
    for (name, tokens) in [("mixture", 0), ("mixture-tokens", 2)] {
        for encoding in ["txt", "bin"] {
            let file = format!("legacy/{name}.{encoding}.raw");
            let copy = shell.text(&format!(
                "raw-nnet-copy {file} - | raw-nnet-copy --binary=false - -"
            ));
            assert_contains(&copy, &["<MixtureProbComponent>"]);
            assert_eq!(copy.matches("CuBlockMatrix>").count(), tokens, "{file}");
        }
    }
}

#[test]
fn upgrade_says_what_it_replaced_or_why_it_cannot() {
    let shell = Shell::new();
    let log = shell.text("jebena upgrade --binary=false legacy/mixup.bin.mdl $OUT/new 2>&1");
    assert_contains(&log, &["(MixtureProbComponent) by SumGroupComponent"]);
    let upgraded = shell.text("cat $OUT/new");
    assert!(upgraded.contains("<SumGroupComponent>"));
    assert!(!upgraded.contains("MixtureProb"));

    shell.refuses(
        "jebena upgrade legacy/power-expand.bin.raw $OUT/none",
        &["PowerExpandComponent", "no equivalent"],
    );
    assert_eq!(shell.files(), ["new"]);
}

/// Asserts that copying one block matrix file gives another, whose name tells the options.
fn assert_copy_gives(shell: &Shell, input: &str, wanted: &str) {
    let binary = wanted.ends_with(".bin");
    let old_header = wanted.contains("-bare.");
    shell.run(&format!(
        "cd legacy/block-matrix
         jebena copy-block-matrix --binary={binary} --old-header={old_header} {input} - |
           cmp - {wanted}"
    ));
}

#[test]
fn block_matrices_round_trip_byte_for_byte() {
    let shell = Shell::new();
    for kind in ["float", "double", "empty"] {
        for from_header in ["bare", "tokens"] {
            for to_header in ["bare", "tokens"] {
                let from = format!("{kind}-{from_header}");
                let to = format!("{kind}-{to_header}");
                assert_copy_gives(&shell, &format!("{from}.bin"), &format!("{to}.bin"));
                assert_copy_gives(&shell, &format!("{from}.bin"), &format!("{to}.txt"));
                assert_copy_gives(&shell, &format!("{from}.txt"), &format!("{to}.txt"));
                // Text does not say that it holds doubles.
                if kind != "double" {
                    assert_copy_gives(&shell, &format!("{from}.txt"), &format!("{to}.bin"));
                }
            }
        }
    }
}
