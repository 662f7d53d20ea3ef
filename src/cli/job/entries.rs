//! The loop over a table that nearly all tools share.
//!
//! A tool opens its table as [`Entries`], adds steps, and writes the results. A step turns the object of one entry into
//! another object, skips the entry, or fails, which ends the run. Nothing is read until the results are asked for or a
//! parallel step starts, and results always come out in the order of the table.
//!
//! ```text
//! Entries::open(job, "scp:wav.scp")?      a: Wave     b: Wave    c: Wave
//!     .then(check_length)                 a: Wave     b: -       c: Wave      b is too short, and is skipped
//!     .in_parallel(4, compute_mfcc)?      a: Matrix   b: -       c: Matrix
//!     .write(job, "ark:feats.ark")?       Tally { done: 2, skipped: 1 }
//! ```

use std::fmt::Arguments;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};

use super::{Job, write_now};
use crate::error::{Result, error};
use crate::io::{Decode, Encode, Key};
use crate::log::warning;
use crate::tuning;

/// One entry of a table, on its way through the steps.
pub struct Entry<T> {
    pub key: Key,
    /// `None` once a step has skipped the entry. It still travels to the end, where it is counted.
    pub object: Option<T>,
}

impl<T> Entry<T> {
    /// Runs `step` on the object, unless it was skipped. An error gains the entry's key and the table's name.
    fn through<U>(
        self,
        table: &str,
        step: impl FnOnce(&Key, T) -> Result<Option<U>>,
    ) -> Result<Entry<U>> {
        let key = self.key;
        let object = match self.object {
            Some(object) => {
                step(&key, object).map_err(|error| error.at_key(&key).in_file(table))?
            }
            None => None,
        };
        Ok(Entry { key, object })
    }
}

type Source<T> = Box<dyn Iterator<Item = Result<Entry<T>>> + Send>;

/// The entries of a table, after the steps that have been added so far.
pub struct Entries<T> {
    /// The table's name, for messages.
    table: Arc<str>,
    source: Source<T>,
}

/// How many entries reached the end of the steps, and how many were skipped on the way.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub done: usize,
    pub skipped: usize,
}

impl Tally {
    pub fn count(&mut self, is_done: bool) {
        if is_done {
            self.done += 1;
        } else {
            self.skipped += 1;
        }
    }
}

/// Warns that an entry is passed over, and gives the value by which a step says so.
pub fn skip<T>(key: &Key, reason: Arguments) -> Result<Option<T>> {
    warning!("Skipping {key}: {reason}");
    Ok(None)
}

impl<T: Decode + 'static> Entries<T> {
    /// The job's share of the table that it works through. See [`Job::main_table`].
    pub fn open(job: &Job, rspecifier: &str) -> Result<Self> {
        let entries = job.main_table(rspecifier)?.map(|read| {
            let (key, object) = read?;
            Ok(Entry {
                key,
                object: Some(object),
            })
        });
        Ok(Self::new(rspecifier, entries))
    }
}

impl<T: 'static> Entries<T> {
    /// Entries from any source. Messages call it `table`.
    pub fn new(
        table: &str,
        source: impl Iterator<Item = Result<Entry<T>>> + Send + 'static,
    ) -> Self {
        Self {
            table: table.into(),
            source: Box::new(source),
        }
    }

    /// Adds a step that sees the entries one by one, in order, and so may keep state.
    pub fn then<U: 'static>(
        self,
        mut step: impl FnMut(&Key, T) -> Result<Option<U>> + Send + 'static,
    ) -> Entries<U> {
        let table = self.table.clone();
        let results = self
            .source
            .map(move |entry| entry?.through(&table, &mut step));
        Entries::new(&self.table, results)
    }

    /// Adds a step that works on up to `threads` entries at once.
    ///
    /// A result is handed on as soon as it and those before it are ready. It never waits for later input, since the
    /// program that feeds a pipe may wait for each answer before it sends more.
    pub fn in_parallel<U: Send + 'static>(
        self,
        threads: usize,
        step: impl Fn(&Key, T) -> Result<Option<U>> + Send + Sync + 'static,
    ) -> Result<Entries<U>> {
        if threads == 1 {
            return Ok(self.then(step));
        }
        let (queue, pending_results) =
            mpsc::sync_channel(tuning::PENDING_ENTRIES_PER_THREAD * threads);
        let shared = Arc::new(ParallelStep {
            table: self.table.clone(),
            source: Mutex::new(Box::new(self.source.fuse())),
            step,
        });
        for _ in 0..threads {
            let shared = shared.clone();
            let queue = queue.clone();
            // The thread is never joined: after a failure it may be waiting for input that never comes.
            std::thread::Builder::new()
                .spawn(move || shared.work(&queue))
                .map_err(|cause| error!("cannot start a thread: {cause}"))?;
        }
        let results = pending_results.into_iter().map(|pending| {
            pending
                .recv()
                .unwrap_or_else(|_| Err(error!("a thread ended without a result")))
        });
        Ok(Entries::new(&self.table, results))
    }

    /// Runs the steps, and gives `consume` each entry that was not skipped.
    pub fn for_each(self, mut consume: impl FnMut(&Key, T) -> Result<()>) -> Result<Tally> {
        let mut tally = Tally::default();
        for entry in self.source {
            let consumed =
                entry?.through(&self.table, |key, object| consume(key, object).map(Some))?;
            tally.count(consumed.object.is_some());
        }
        Ok(tally)
    }

    /// Runs the steps, and writes their results to a table.
    pub fn write(self, job: &Job, wspecifier: &str) -> Result<Tally>
    where
        T: Encode,
    {
        let mut writer = job.create_table(wspecifier)?;
        let tally = self.for_each(|key, object| write_now(&mut writer, key, &object))?;
        writer.finish()?;
        Ok(tally)
    }
}

impl<T> Iterator for Entries<T> {
    type Item = Result<Entry<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.source.next()
    }
}

/// Where the result for one entry arrives, once a thread has computed it.
type PendingResult<U> = Receiver<Result<Entry<U>>>;

/// What the threads of [`Entries::in_parallel`] share.
struct ParallelStep<T, Step> {
    table: Arc<str>,
    source: Mutex<Source<T>>,
    step: Step,
}

impl<T, Step> ParallelStep<T, Step> {
    /// Takes entries and runs the step on them, until the source ends or nobody reads the results.
    ///
    /// An entry's pending result joins `queue` while the source is still locked, so the queue is in the order of the
    /// table. The queue is bounded, which keeps the threads from reading far ahead of the output.
    fn work<U>(&self, queue: &SyncSender<PendingResult<U>>)
    where
        Step: Fn(&Key, T) -> Result<Option<U>>,
    {
        loop {
            let (result_sender, pending) = mpsc::channel();
            let Ok(mut source) = self.source.lock() else {
                // Another thread panicked while it read. A result that never arrives reports that as an error.
                let _ = queue.send(pending);
                return;
            };
            let Some(entry) = source.next() else {
                return;
            };
            if queue.send(pending).is_err() {
                return;
            }
            drop(source);
            let result = entry.and_then(|entry| entry.through(&self.table, &self.step));
            // The receiver is gone if an earlier entry has failed.
            let _ = result_sender.send(result);
        }
    }
}
