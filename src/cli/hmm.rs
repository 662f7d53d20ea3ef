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
        job.print(&job.read::<TransitionModel>(&self.model)?.info())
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
        job.write(
            &self.output,
            &job.read::<TransitionModel>(&self.input)?,
            self.binary.encoding(),
        )
        .map(|()| Outcome::Done)
    }
}
