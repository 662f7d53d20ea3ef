//! Tables by speaker: `utt2spk` to look things up, and `spk2utt` to carry state from one utterance to the next.

use std::sync::mpsc::{self, Receiver, Sender};

use super::{Entries, Job, skip};
use crate::error::{Result, error};
use crate::io::{Decode, Key, TableLookup, Token, Tokens, is_read_specifier};

/// Objects that are asked for by utterance: from a table by utterance or by speaker, or one for all.
pub struct SpeakerLookup<T> {
    table: Option<TableLookup<T>>,
    speakers: Option<(TableLookup<Token>, String)>,
    /// Neighbours mostly share a speaker, whom a table with the option `o` gives only once.
    last_asked: Option<Key>,
    object: Option<T>,
}

impl<T: Decode + Clone> SpeakerLookup<T> {
    pub fn open(job: &Job, table: &str, utt2spk: Option<&str>) -> Result<Self> {
        let speakers = utt2spk
            .map(|name| Ok((job.lookup(name)?, name.to_owned())))
            .transpose()?;
        Ok(Self {
            table: Some(job.lookup(table)?),
            speakers,
            last_asked: None,
            object: None,
        })
    }

    pub fn table_or_file(job: &Job, name: &str, utt2spk: Option<&str>) -> Result<Self> {
        if is_read_specifier(name) {
            return Self::open(job, name, utt2spk);
        }
        Ok(Self {
            table: None,
            speakers: None,
            last_asked: None,
            object: Some(job.read(name)?),
        })
    }

    pub fn get(&mut self, utterance: &Key) -> Result<Option<&T>> {
        let key = match &mut self.speakers {
            Some((speakers, name)) => {
                speakers
                    .get(utterance)?
                    .ok_or_else(|| error!("--utt2spk has no speaker for it").in_file(name))?
                    .0
            }
            None => utterance.clone(),
        };
        if let Some(table) = self
            .table
            .as_mut()
            .filter(|_| self.last_asked.as_ref() != Some(&key))
        {
            (self.object, self.last_asked) = (table.get(&key)?, Some(key));
        }
        Ok(self.object.as_ref())
    }
}

/// An utterance's turn with its speaker's state. The default is that of a speaker's only utterance.
pub struct Turn<S> {
    before: Option<Receiver<S>>,
    after: Option<Sender<S>>,
}

impl<S> Default for Turn<S> {
    fn default() -> Self {
        Self {
            before: None,
            after: None,
        }
    }
}

impl<S> Turn<S> {
    /// Waits for the speaker's earlier utterances, which other threads may have. The first one finds `None`.
    pub fn take<R>(mut self, work: impl FnOnce(&mut Option<S>) -> R) -> R {
        let mut state = self.wait();
        let result = work(&mut state);
        self.pass_on(state);
        result
    }

    fn wait(&mut self) -> Option<S> {
        self.before.take()?.recv().ok()
    }

    fn pass_on(&mut self, state: Option<S>) {
        if let (Some(after), Some(state)) = (self.after.take(), state) {
            let _ = after.send(state);
        }
    }
}

/// An utterance that is skipped leaves the state as it is.
impl<S> Drop for Turn<S> {
    fn drop(&mut self) {
        let state = self.wait();
        self.pass_on(state);
    }
}

impl<T: Decode + Clone + Send + 'static, S: Send + 'static> Entries<(T, Turn<S>)> {
    /// The utterances in the order of `spk2utt`. Without one, each entry of the table is a speaker of its own.
    pub fn by_speaker(job: &Job, table: &str, spk2utt: Option<&str>) -> Result<Self> {
        let Some(spk2utt) = spk2utt else {
            return Ok(
                Entries::open(job, table)?.then(|_, object| Ok(Some((object, Turn::default()))))
            );
        };
        let (mut speakers, mut lookup) =
            (job.main_table::<Tokens>(spk2utt)?, job.lookup::<T>(table)?);
        let (mut utterances, mut before, name) = (Vec::new().into_iter(), None, table.to_owned());
        let job = job.clone();
        let mut next = move || loop {
            let Some(key) = utterances.next() else {
                let Some((_, Tokens(listed))) = speakers.next().transpose()? else {
                    return Ok(None);
                };
                (utterances, before) = (listed.into_iter(), None);
                continue;
            };
            let entry = match job.get_speech(&mut lookup, &key)? {
                Some(object) => {
                    let (after, next) = mpsc::channel();
                    Some((
                        object,
                        Turn {
                            before: before.replace(next),
                            after: Some(after),
                        },
                    ))
                }
                None => skip(&key, format_args!("it is not in {name}"))?,
            };
            return Ok(Some((key, entry)));
        };
        Ok(Self::new(
            table,
            std::iter::from_fn(move || next().transpose()),
        ))
    }
}
