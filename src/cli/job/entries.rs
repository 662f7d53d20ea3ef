//! The one loop over a table: entries pass through steps, some of them on several threads, and keep their order.

use std::fmt::Arguments;
use std::sync::{Arc, Mutex, mpsc};

use super::Job;
use crate::error::{Result, error};
use crate::io::{Decode, Encode, Key};
use crate::log::warning;

/// An entry that a step has skipped is `None`, and travels on to be counted.
type Entry<T> = Result<(Key, Option<T>)>;

pub struct Entries<T> {
    /// The table, for messages.
    name: Arc<str>,
    entries: Box<dyn Iterator<Item = Entry<T>> + Send>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub done: usize,
    pub skipped: usize,
}

impl Tally {
    pub fn count(&mut self, is_done: bool) {
        *if is_done {
            &mut self.done
        } else {
            &mut self.skipped
        } += 1;
    }
}

/// What a step returns to pass over an entry.
pub fn skip<T>(key: &Key, reason: Arguments) -> Result<Option<T>> {
    warning!("Skipping {key}: {reason}");
    Ok(None)
}

fn advance<T, U>(
    name: &str,
    entry: Entry<T>,
    step: impl FnOnce(&Key, T) -> Result<Option<U>>,
) -> Entry<U> {
    let (key, object) = entry?;
    let next = object.map_or(Ok(None), |object| step(&key, object));
    next.map_err(|error| error.at_key(&key).in_file(name))
        .map(|next| (key, next))
}

impl<T: Decode + 'static> Entries<T> {
    /// See [`Job::main_table`].
    pub fn open(job: &Job, specifier: &str) -> Result<Self> {
        Ok(Self::new(
            specifier,
            job.main_table(specifier)?
                .map(|entry| entry.map(|(key, all)| (key, Some(all)))),
        ))
    }
}

impl<T: 'static> Entries<T> {
    pub fn new(name: &str, entries: impl Iterator<Item = Entry<T>> + Send + 'static) -> Self {
        Self {
            name: name.into(),
            entries: Box::new(entries),
        }
    }

    /// A step that sees the entries one by one, in order.
    pub fn then<U: 'static>(
        self,
        mut step: impl FnMut(&Key, T) -> Result<Option<U>> + Send + 'static,
    ) -> Entries<U> {
        let name = self.name.clone();
        Entries::new(
            &self.name,
            self.entries
                .map(move |entry| advance(&name, entry, &mut step)),
        )
    }

    /// A step that takes several entries at once. A result never waits for later input.
    pub fn in_parallel<U: Send + 'static>(
        self,
        threads: usize,
        step: impl Fn(&Key, T) -> Result<Option<U>> + Send + Sync + 'static,
    ) -> Result<Entries<U>> {
        if threads == 1 {
            return Ok(self.then(step));
        }
        // Each entry books its place in the output while the input is locked. The places bound the read-ahead.
        let (places, booked) = mpsc::sync_channel(2 * threads);
        let shared = Arc::new((Mutex::new(self.entries.fuse()), step));
        for _ in 0..threads {
            let (shared, places, name) = (shared.clone(), places.clone(), self.name.clone());
            let work = move || {
                while let Ok(mut input) = shared.0.lock() {
                    let (result, place) = mpsc::channel();
                    let Some(entry) = input.next().filter(|_| places.send(place).is_ok()) else {
                        return;
                    };
                    drop(input);
                    let _ = result.send(advance(&name, entry, &shared.1));
                }
                // Reading has panicked, which an empty place reports.
                let _ = places.send(mpsc::channel().1);
            };
            // Never joined: after a failure it may be waiting for input that never comes.
            std::thread::Builder::new()
                .spawn(work)
                .map_err(|cause| error!("cannot start a thread: {cause}"))?;
        }
        let lost = |_| Err(error!("a thread ended without a result"));
        Ok(Entries::new(
            &self.name,
            booked
                .into_iter()
                .map(move |place| place.recv().unwrap_or_else(lost)),
        ))
    }

    pub fn for_each(self, mut consume: impl FnMut(&Key, T) -> Result<()>) -> Result<Tally> {
        let mut tally = Tally::default();
        for entry in self.entries {
            tally.count(
                advance(&self.name, entry, |key, object| {
                    consume(key, object).map(Some)
                })?
                .1
                .is_some(),
            );
        }
        Ok(tally)
    }

    pub fn write(self, job: &Job, specifier: &str) -> Result<Tally>
    where
        T: Encode,
    {
        let mut writer = job.create_table(specifier)?;
        // The other end may be waiting for this answer before it sends more.
        let tally =
            self.for_each(|key, object| writer.write(key, &object).and_then(|()| writer.flush()))?;
        writer.finish().map(|()| tally)
    }
}

impl<T> Iterator for Entries<T> {
    type Item = Entry<T>;

    fn next(&mut self) -> Option<Entry<T>> {
        self.entries.next()
    }
}
