//! What the targets in `fuzz/` do with their input, and the same on seeded damage as a test.
//!
//! A result and a refusal are both fine: a finding is a panic, a hang, or too much memory. Nothing here reads the disk
//! or runs a command, since the input stands in for all files.

mod data;
mod graphs;
mod models;
mod words;

use crate::error::Result;
use crate::export;
use crate::io::{Context, MemoryFiles};

/// The name of the first file in a target's input.
const INPUT: &str = "input";
/// Followed by a name and a line end, this begins a further file.
const NEXT_FILE: &[u8] = b"\n=== ";

/// Runs one target. Returns whether the input was accepted.
pub fn run(target: &str, bytes: &[u8]) -> bool {
    let context = &Context::new().with_files(split_into_files(bytes));
    let outcome = match target {
        "tables" => data::tables(context),
        "compressed" => data::compressed(context),
        "wave" => data::wave(context),
        "nnet1" | "nnet2" | "nnet3" | "gmm" => models::model(context),
        "edits" => models::edits(context),
        "safetensors" => models::safetensors(bytes),
        "folder" => models::folder(context),
        "zip" => models::zip(context),
        "plda" => models::plda(context),
        "graphs" => graphs::graphs(context),
        "fst" => graphs::fst(context),
        "grammar" => graphs::grammar(context),
        "lattices" => graphs::lattices(context),
        "symbols" => words::symbols(context),
        "dictionary" => words::dictionary(context),
        "textgrid" => words::text_grid(context),
        _ => panic!("there is no target {target}"),
    };
    // Showing an error must not panic either.
    outcome.map_err(|error| error.to_string()).is_ok()
}

fn split_into_files(mut rest: &[u8]) -> MemoryFiles {
    let mut files = MemoryFiles::default();
    let mut name = INPUT.to_owned();
    while let Some(end) = rest
        .windows(NEXT_FILE.len())
        .position(|window| window == NEXT_FILE)
    {
        files.insert(name, rest[..end].to_vec());
        let mut name_and_rest = rest[end + NEXT_FILE.len()..].splitn(2, |&byte| byte == b'\n');
        name = String::from_utf8_lossy(name_and_rest.next().unwrap_or_default()).into();
        rest = name_and_rest.next().unwrap_or_default();
    }
    files.insert(name, rest.to_vec());
    files
}

/// For a step that may be refused without ending the target, so that the later steps are tried too.
fn attempt<T>(_outcome: Result<T>) {}

fn inspect(context: &Context) -> Result<()> {
    let report = export::inspect(context, INPUT, None)?;
    report.text();
    report.html();
    report.json()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::random::Random;

    /// The damaged copies of each file: enough to reach most fields, and few enough for a test.
    const FLIPS: usize = 300;
    /// The size in bytes below which a file is cut at every byte.
    const SMALL_FILE: usize = 6000;

    /// Cuts a small file at every byte and a large one at some, and then flips bits.
    fn damage(target: &str, path: &Path) {
        let bytes = std::fs::read(path).unwrap();
        let mut random = Random::new(1);
        assert!(run(target, &bytes), "{} is refused whole", path.display());
        let cuts: Vec<usize> = if bytes.len() < SMALL_FILE {
            (0..bytes.len()).collect()
        } else {
            (0..FLIPS).map(|_| random.below(bytes.len())).collect()
        };
        let refusals = cuts
            .iter()
            .filter(|&&end| !run(target, &bytes[..end]))
            .count();
        assert!(refusals > 0, "no cut of {} is refused", path.display());
        for _ in 0..FLIPS {
            let mut damaged = bytes.clone();
            damaged[random.below(bytes.len())] ^= 1 << random.below(8);
            run(target, &damaged);
        }
    }

    #[test]
    fn damaged_models_give_a_result_or_an_error() {
        let files = [
            ("nnet1", "nnet1/dnn.nnet"),
            ("nnet1", "nnet1/blstm.nnet"),
            ("nnet1", "nnet1/parallel-nested.nnet"),
            ("nnet2", "nnet2/am.mdl"),
            ("nnet2", "legacy/mixture.bin.raw"),
            ("nnet2", "legacy/reduce.txt.raw"),
            ("nnet3", "nnet3/descriptor-recurrence-failover.raw"),
            ("nnet3", "nnet3/cnn-tdnnf.mdl"),
            ("nnet3", "nnet3/sad.raw"),
        ];
        for (target, file) in files {
            damage(target, &Path::new("testdata").join(file));
        }
    }

    #[test]
    fn damaged_graphs_and_back_ends_give_a_result_or_an_error() {
        let files = [
            ("fst", "graphs/aligned.fst"),
            ("fst", "graphs/const.fst"),
            ("fst", "graphs/vector.fst"),
            ("grammar", "digits/words/G.fst"),
            ("grammar", "digits/words/G.carpa"),
            ("symbols", "graphs/words.txt"),
            ("plda", "digits/speakers/recipe/exp/xvector/backend/plda"),
        ];
        for (target, file) in files {
            damage(target, &Path::new("testdata").join(file));
        }
    }

    #[test]
    fn other_damaged_files_give_a_result_or_an_error() {
        for folder in std::fs::read_dir("testdata/fuzz")
            .unwrap()
            .map(Result::unwrap)
        {
            for file in std::fs::read_dir(folder.path()).unwrap() {
                damage(folder.file_name().to_str().unwrap(), &file.unwrap().path());
            }
        }
    }
}
