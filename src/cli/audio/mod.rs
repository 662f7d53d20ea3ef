//! The tools from audio to scores.

pub mod cmvn;
pub mod frames;
pub mod gmm;
pub mod ivectors;
pub mod score;
pub mod segments;
pub mod spectra;

use super::Outcome;
use crate::cli::job::{Entries, Job, Tally, skip};
use crate::error::Result;
use crate::io::Key;
use crate::log::log;
use crate::matrix::Matrix;

/// For tools whose work on an utterance is worth a thread.
#[derive(clap::Args)]
struct Threads {
    /// Utterances worked on at once; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
}

impl Threads {
    fn count(&self) -> Result<usize> {
        super::compute::threads(self.num_threads)
    }
}

fn unless_empty(key: &Key, features: Matrix) -> Result<Option<Matrix>> {
    if features.rows() == 0 {
        skip(key, format_args!("it has no frames"))
    } else {
        Ok(Some(features))
    }
}

/// The entries of a table of features that have any frames.
fn nonempty(job: &Job, table: &str) -> Result<Entries<Matrix>> {
    Ok(Entries::open(job, table)?.then(unless_empty))
}

fn report(job: &Job, Tally { done, skipped }: Tally) -> Outcome {
    log!("Done {done} utterances, failed for {skipped}");
    job.outcome(done)
}
