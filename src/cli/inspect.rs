//! `jebena inspect`

use std::num::NonZeroU16;

use clap::Parser;

use super::job::Job;
use super::{Outcome, Tool, given};
use crate::error::Result;
use crate::export;

/// Say what a Kaldi file is, and what it holds
#[derive(Parser)]
pub struct Inspect {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a page that needs no other file: a model's graph and weights, or a table's first matrices
    #[arg(long, value_name = "FILE")]
    html: Option<String>,
    /// Count an nnet3 model's work at one output in so many frames; by default 3 for a chain model, else 1
    #[arg(long, value_name = "N")]
    frame_subsampling_factor: Option<NonZeroU16>,
    /// A single file, or a table (ark:..., scp:...)
    file: String,
}

impl Tool for Inspect {
    fn run(self, job: &Job) -> Result<Outcome> {
        let report = export::inspect(
            &job.context,
            &self.file,
            self.frame_subsampling_factor
                .map(|factor| factor.get().into()),
        )?;
        let page = given(&self.html);
        page.iter()
            .try_for_each(|name| job.write_bytes(name, report.html().as_bytes()))?;
        if page != Some("-") {
            job.print(&if self.json {
                report.json()?
            } else {
                report.text()
            })?;
        }
        report.failure.map_or(Ok(Outcome::Done), Err)
    }
}
