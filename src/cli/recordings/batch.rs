//! The count of a run's recordings: those that are done, and those that failed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Recording, find};
use crate::cli::{Job, Outcome};
use crate::error::{Error, ErrorKind, Result, bail, excerpt};
use crate::log::warning;

/// Reports each failure as it happens, moves the progress bar, and decides how the run ends.
/// Clones share the counts, and may go to other threads.
#[derive(Clone)]
pub struct Batch {
    pub job: Job,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    expected: AtomicU64,
    /// How many of the expected ones have ended, well or badly.
    ended: AtomicU64,
    done: AtomicU64,
    /// This includes what failed before it became a recording, such as a line of `segments`.
    failed: AtomicU64,
}

impl Batch {
    pub fn new(job: &Job) -> Self {
        Self {
            job: job.clone(),
            counts: Arc::default(),
        }
    }

    /// All recordings that the arguments name, in their order, whatever `--shard` says.
    ///
    /// An argument is an audio file, a folder of them, a Kaldi data directory, a `wav.scp`, a
    /// command that ends in `|`, or `-`. One that cannot be used counts as a failure.
    pub fn find(&self, arguments: &[String]) -> Result<Vec<Recording>> {
        find::recordings(self, arguments)
    }

    /// Those of them that `--shard` leaves to this run.
    pub fn find_share(&self, arguments: &[String]) -> Result<Vec<Recording>> {
        let mut recordings = self.find(arguments)?;
        if recordings.iter().any(Recording::is_standard_input) {
            self.job.refuse_shard("standard input")?;
        }
        recordings.retain(|_| self.job.takes_next_entry());
        Ok(recordings)
    }

    /// Says how many times [`count`](Self::count) will be called, for the progress bar.
    pub fn expect(&self, count: usize) {
        self.counts.expected.store(count as u64, Ordering::Relaxed);
    }

    /// Counts the end of the work on `name`. A failure is reported and gives `None`, unless it
    /// concerns the whole run.
    pub fn count<T>(&self, name: &str, outcome: Result<T>) -> Result<Option<T>> {
        self.counts.ended.fetch_add(1, Ordering::Relaxed);
        self.add_speech(0.0);
        match outcome {
            Ok(value) => {
                self.counts.done.fetch_add(1, Ordering::Relaxed);
                Ok(Some(value))
            }
            Err(error) if ends_the_run(&error) => Err(error),
            Err(error) => {
                self.fail(name, error);
                Ok(None)
            }
        }
    }

    /// Reports and counts a failure, without moving the progress bar.
    pub fn fail(&self, name: &str, error: Error) {
        self.counts.failed.fetch_add(1, Ordering::Relaxed);
        let name = excerpt(name.as_bytes());
        warning!("Skipping {name}: {}", error.in_kaldi_spelling());
    }

    /// Counts speech that has been worked on, from which the progress bar shows the speed.
    pub fn add_speech(&self, seconds: f64) {
        let expected = self.counts.expected.load(Ordering::Relaxed);
        let ended = self.counts.ended.load(Ordering::Relaxed);
        // A bar for one recording would stand at 0 until the end.
        let total = (expected > 1).then_some(expected);
        self.job.progress.add_speech(seconds);
        self.job.progress.advance(ended, total);
    }

    pub fn done(&self) -> u64 {
        self.counts.done.load(Ordering::Relaxed)
    }

    pub fn failed(&self) -> u64 {
        self.counts.failed.load(Ordering::Relaxed)
    }

    /// Ends the run, with an error if anything failed.
    pub fn finish(&self) -> Result<Outcome> {
        if self.failed() > 0 {
            bail!(
                "{} failed and {} succeeded; the warnings above name each failure",
                self.failed(),
                self.done()
            );
        }
        Ok(Outcome::Done)
    }
}

fn ends_the_run(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ClosedOutput | ErrorKind::Interrupted
    )
}
