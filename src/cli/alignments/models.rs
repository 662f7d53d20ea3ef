//! Tools for the models that alignment uses.

use std::collections::BTreeSet;

use clap::Parser;

use super::parse_phones;
use crate::cli::{Binary, Job, Outcome, Tool};
use crate::error::{Result, ensure_option};
use crate::io::number::show;
use crate::log::{log, warning};
use crate::model::gmm::GmmModel;
use crate::model::hmm::Tree;

/// Show the number of pdfs of a decision tree, and the context that it looks at
#[derive(Parser)]
pub struct TreeInfo {
    tree: String,
}

impl Tool for TreeInfo {
    fn run(self, job: &Job) -> Result<Outcome> {
        let tree: Tree = job.read(&self.tree)?;
        job.print(&tree.info())
    }
}

/// Make some phones of a GMM more likely, by scaling the weights of their mixtures
#[derive(Parser)]
pub struct BoostSilence {
    #[command(flatten)]
    binary: Binary,
    /// The factor for their likelihoods
    #[arg(long, default_value_t = 1.5, value_name = "FACTOR")]
    boost: f32,
    /// Their numbers, such as 1:2:3
    phones: String,
    input: String,
    output: String,
}

impl BoostSilence {
    /// Returns the number of pdfs that it has changed.
    fn boost(&self, model: &mut GmmModel, phones: &[u32]) -> Result<usize> {
        let mut boosted_pdfs = BTreeSet::new();
        let mut other_pdfs = BTreeSet::new();
        for (_, id) in model.transitions.transition_ids()?.iter() {
            if phones.contains(&id.phone) {
                boosted_pdfs.insert(id.pdf);
            } else {
                other_pdfs.insert(id.pdf);
            }
        }
        if !boosted_pdfs.is_disjoint(&other_pdfs) {
            warning!("Other phones share some of these phones' pdfs, and so are boosted too");
        }
        for &pdf in &boosted_pdfs {
            model.mixtures.get_mut(pdf)?.scale_weights(self.boost)?;
        }
        Ok(boosted_pdfs.len())
    }
}

impl Tool for BoostSilence {
    fn run(self, job: &Job) -> Result<Outcome> {
        ensure_option!(
            self.boost >= 0.0 && self.boost.is_finite(),
            "`boost` must be finite and not negative, not {}",
            self.boost
        );
        let phones = parse_phones(&self.phones)?;
        if phones.is_empty() {
            warning!("No phones are given, so the model stays as it is");
        }
        let mut model: GmmModel = job.read(&self.input)?;
        let pdfs = self
            .boost(&mut model, &phones)
            .map_err(|error| error.in_file(&self.input))?;
        log!(
            "Boosted weights for {pdfs} pdfs, by factor of {}",
            show(self.boost)
        );
        job.write(&self.output, &model, self.binary.encoding())?;
        log!("Wrote model to {}", self.output);
        Ok(Outcome::Done)
    }
}
