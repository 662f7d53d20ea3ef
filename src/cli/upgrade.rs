//! `jebena upgrade`: rewrites an old network in today's format.

use clap::Parser;

use super::job::Job;
use super::{Binary, Outcome, Tool};
use crate::error::Result;
use crate::file::ModelFile;
use crate::log::log;
use crate::model::Expected;

/// Rewrite a network of any age so that today's Kaldi runs it
#[derive(Parser)]
pub struct Upgrade {
    #[command(flatten)]
    binary: Binary,
    /// An nnet1, nnet2 or nnet3 network or acoustic model
    input: String,
    output: String,
}

impl Tool for Upgrade {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut model = ModelFile::read_expecting(&job.context, &self.input, Expected::AnyNetwork)?;
        let changes = model.upgrade()?;
        job.write(&self.output, &model, self.binary.encoding())?;
        for change in &changes {
            log!("{change}");
        }
        log!(
            "Wrote {} in today's format, with {} components changed",
            self.output,
            changes.len()
        );
        Ok(Outcome::Done)
    }
}
