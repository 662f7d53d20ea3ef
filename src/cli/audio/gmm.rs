//! Tools for GMM acoustic models.

use clap::Parser;

use crate::cli::compute::{Plain, Run};
use crate::cli::{Binary, Outcome, Tool, print};
use crate::error::Result;
use crate::io::{self, Decode, Encode};
use crate::model::gmm::{GmmModel, Mixtures};
use crate::model::hmm::TransitionModel;
use crate::pipeline::gmm_recipe;

/// Copy a GMM acoustic model, in binary or as text
#[derive(Parser)]
pub struct Copy {
    #[command(flatten)]
    binary: Binary,
    /// Read and write the mixtures
    #[arg(long, default_value_t = true)]
    copy_am: bool,
    /// Read and write the transition model that comes before them
    #[arg(long, default_value_t = true)]
    copy_tm: bool,
    input: String,
    output: String,
}

impl Copy {
    fn copy<T: Decode + Encode>(&self) -> Result<()> {
        io::write(
            &self.output,
            &io::read::<T>(&self.input)?,
            self.binary.encoding(),
        )
    }
}

impl Tool for Copy {
    fn run(self) -> Result<Outcome> {
        match (self.copy_tm, self.copy_am) {
            (true, true) => self.copy::<GmmModel>()?,
            (true, false) => self.copy::<TransitionModel>()?,
            (false, true) => self.copy::<Mixtures>()?,
            (false, false) => io::write_with(&self.output, self.binary.encoding(), |_| ())?,
        }
        Ok(Outcome::Done)
    }
}

/// Count the phones, pdfs, transitions and Gaussians of a GMM acoustic model
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self) -> Result<Outcome> {
        print(&io::read::<GmmModel>(&self.model)?.info())
    }
}

/// Compute the log-likelihood of each pdf of a GMM acoustic model
#[derive(Parser)]
pub struct ComputeLikes {
    #[command(flatten)]
    run: Run,
}

impl Tool for ComputeLikes {
    fn run(self) -> Result<Outcome> {
        let name = &self.run.model;
        let recipe = || {
            gmm_recipe(&io::read::<GmmModel>(name)?.mixtures).map_err(|error| error.in_file(name))
        };
        // As in Kaldi, an empty table is no failure.
        self.run.score(recipe, Plain).map(|_| Outcome::Done)
    }
}
