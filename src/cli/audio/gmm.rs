//! Tools for GMM acoustic models.

use clap::Parser;

use crate::cli::compute::{NoHooks, Run};
use crate::cli::job::Job;
use crate::cli::{Binary, Outcome, Tool};
use crate::error::Result;
use crate::file::ModelFile;
use crate::io::{Decode, Encode};
use crate::model::gmm::{GmmModel, Mixtures};
use crate::model::hmm::TransitionModel;
use crate::pipeline::ModelOptions;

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
    /// Reads the input as a `T`, which may be only a part of a model, and writes that.
    fn copy<T: Decode + Encode>(&self, job: &Job) -> Result<()> {
        let part: T = job.read(&self.input)?;
        job.write(&self.output, &part, self.binary.encoding())
    }
}

impl Tool for Copy {
    fn run(self, job: &Job) -> Result<Outcome> {
        match (self.copy_tm, self.copy_am) {
            (true, true) => self.copy::<GmmModel>(job)?,
            (true, false) => self.copy::<TransitionModel>(job)?,
            (false, true) => self.copy::<Mixtures>(job)?,
            // As in Kaldi, the output is still made, and holds at most the mark of a binary file.
            (false, false) => {
                job.context
                    .write_with(&self.output, self.binary.encoding(), |_| ())?
            }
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
    fn run(self, job: &Job) -> Result<Outcome> {
        let model = ModelFile::read_gmm(&job.context, &self.model)?;
        job.print(&model.info()?)
    }
}

/// Compute the log-likelihood of each pdf of a GMM acoustic model
#[derive(Parser)]
pub struct ComputeLikes {
    #[command(flatten)]
    run: Run,
}

impl Tool for ComputeLikes {
    fn run(self, job: &Job) -> Result<Outcome> {
        let read_model = |name: &str| ModelFile::read_gmm(&job.context, name);
        self.run
            .score(job, ModelOptions::default(), read_model, NoHooks)?;
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}
