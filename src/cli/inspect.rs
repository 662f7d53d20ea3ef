//! `jebena inspect`: reports on a file, a table or a model folder.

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
    /// Also write a page that needs no other file: a model's graph and weights, or a table's first matrices or lattices
    #[arg(long, value_name = "FILE")]
    html: Option<String>,
    /// Spell the words of the page's lattices by this table
    #[arg(long, value_name = "FILE")]
    word_symbol_table: Option<String>,
    /// Count an nnet3 model's work at one output in so many frames; by default 3 for a chain model, else 1
    #[arg(long, value_name = "N")]
    frame_subsampling_factor: Option<NonZeroU16>,
    /// A single file, a table (ark:..., scp:...), or a model folder or its zip file
    file: String,
}

impl Tool for Inspect {
    fn run(self, job: &Job) -> Result<Outcome> {
        let subsampling = self
            .frame_subsampling_factor
            .map(|factor| usize::from(factor.get()));
        let mut report = export::inspect(&job.context, &self.file, subsampling)?;
        if let Some(file) = given(&self.word_symbol_table) {
            report.spell_words(&job.read(file)?);
        }
        let page = given(&self.html);
        if let Some(name) = page {
            job.write_bytes(name, report.html().as_bytes())?;
        }
        let page_took_standard_output = page == Some("-");
        if !page_took_standard_output {
            let text = if self.json {
                report.json()?
            } else {
                report.text()
            };
            job.print(&text)?;
        }
        // A damaged file gets its report first, and then its error.
        match report.failure {
            Some(error) => Err(error),
            None => Ok(Outcome::Done),
        }
    }
}
