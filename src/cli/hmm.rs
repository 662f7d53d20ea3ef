//! Tools for the transition model at the start of any acoustic model.

use clap::Parser;

use super::job::Job;
use super::{Binary, Outcome, Tool};
use crate::error::Result;
use crate::model::hmm::TransitionModel;

/// Count the phones, pdfs and transitions of any acoustic model
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self, job: &Job) -> Result<Outcome> {
        let transitions: TransitionModel = job.read(&self.model)?;
        job.print(&transitions.info())
    }
}

/// Copy the transition model out of any acoustic model
#[derive(Parser)]
pub struct Copy {
    #[command(flatten)]
    binary: Binary,
    input: String,
    output: String,
}

impl Tool for Copy {
    fn run(self, job: &Job) -> Result<Outcome> {
        let transitions: TransitionModel = job.read(&self.input)?;
        job.write(&self.output, &transitions, self.binary.encoding())?;
        Ok(Outcome::Done)
    }
}
