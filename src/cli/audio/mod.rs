//! The tools for audio, features, i-vectors and GMMs, and `jebena score`.

pub mod cmvn;
pub mod cmvn_stats;
pub mod frames;
pub mod gmm;
pub mod ivectors;
pub mod pitch;
pub mod score;
pub mod segments;
pub mod spectra;
pub mod waves;
pub mod whole_ivectors;

use crate::cli::job::{Entries, Job, Tally, skip};
use crate::cli::{Outcome, compute};
use crate::error::{Error, Result};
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
        compute::threads(self.num_threads)
    }
}

/// Skips an utterance for an error that concerns it alone, so that the run can go on.
fn skip_for_error<T>(key: &Key, error: Error) -> Result<Option<T>> {
    skip(key, format_args!("{}", error.in_kaldi_spelling()))
}

/// A step that skips features with no frames.
fn skip_if_empty(key: &Key, features: Matrix) -> Result<Option<Matrix>> {
    if features.rows() == 0 {
        return skip(key, format_args!("it has no frames"));
    }
    Ok(Some(features))
}

/// Opens a table of features, and skips its entries with no frames.
fn nonempty_features(job: &Job, rspecifier: &str) -> Result<Entries<Matrix>> {
    Ok(Entries::open(job, rspecifier)?.then(skip_if_empty))
}

/// Logs the counts at the end of a run, and says whether the run did anything.
fn report(job: &Job, tally: Tally) -> Outcome {
    log!(
        "Done {} utterances, failed for {}",
        tally.done,
        tally.skipped
    );
    job.outcome(tally.done)
}
