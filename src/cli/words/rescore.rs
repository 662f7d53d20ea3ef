//! Tools that add a language model's costs to lattices.

use clap::Parser;

use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Outcome, Tool};
use crate::error::Result;
use crate::io::Key;
use crate::lattice::{DeterminizeOptions, LanguageModel, Lattice, Scales, WordSide};
use crate::log::log;

/// The arguments of both tools.
#[derive(clap::Args)]
struct Rescoring {
    /// The factor of the model's costs; -1 takes them out of the lattices
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    lm_scale: f32,
    /// The table to read
    lattices: String,
    /// The language model
    model: String,
    /// The table to write
    output: String,
}

impl Rescoring {
    fn run(&self, job: &Job, model: LanguageModel) -> Result<Outcome> {
        let scale = self.lm_scale;
        let step = move |key: &Key, lattice: Lattice| {
            if scale == 0.0 {
                return Ok(Some(lattice));
            }
            let rescored = with_each_sentence_once(key, lattice, scale)?.rescore(&model, scale)?;
            if rescored.start().is_none() {
                return skip(
                    key,
                    format_args!("the language model allows no path of its lattice"),
                );
            }
            Ok(Some(rescored))
        };
        let tally = Entries::open(job, &self.lattices)?
            .then(step)
            .write(job, &self.output)?;
        log!("Done {} lattices, failed for {}", tally.done, tally.skipped);
        Ok(job.outcome(tally.done))
    }
}

/// Keeps one path for each word sequence. Kaldi chooses it with the graph costs divided by `lm_scale`.
/// The model adds the same to all paths of a word sequence, so the choice can be made before rescoring.
fn with_each_sentence_once(key: &Key, lattice: Lattice, lm_scale: f32) -> Result<Lattice> {
    if lattice.is_deterministic() {
        return Ok(lattice);
    }
    let scales = Scales {
        graph: lm_scale.recip(),
        acoustic: 1.0,
    };
    let determinized =
        lattice.determinize_quietly(f32::INFINITY, scales, &DeterminizeOptions::default())?;
    Ok(determinized.warn_if_narrowed(key))
}

/// Add the costs of a language model that is an FST with words as inputs and outputs
#[derive(Parser)]
pub struct ByFst {
    #[command(flatten)]
    rescoring: Rescoring,
}

impl Tool for ByFst {
    const IGNORED: &[&[&str]] = &[&["num-states-cache"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let name = &self.rescoring.model;
        let model = LanguageModel::from_fst(job.read(name)?, name, WordSide::Input)?;
        self.rescoring.run(job, model)
    }
}

/// Add the costs of a language model in Kaldi's compact form, G.carpa
#[derive(Parser)]
pub struct ByConstArpa {
    #[command(flatten)]
    rescoring: Rescoring,
}

impl Tool for ByConstArpa {
    fn run(self, job: &Job) -> Result<Outcome> {
        let model = LanguageModel::from_const_arpa(job.read(&self.rescoring.model)?);
        self.rescoring.run(job, model)
    }
}
