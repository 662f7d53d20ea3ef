//! Tables by speaker.
//!
//! Kaldi has two. `utt2spk` gives each utterance's speaker, and [`SpeakerLookup`] uses it to find that speaker's
//! statistics or transform. `spk2utt` lists each speaker's utterances, so that what a tool learns from one of them, such
//! as a running mean, can help with the next. That state passes along a chain of [`Turn`]s:
//!
//! ```text
//! spk2utt     ann a1 a2 a3
//!             bob b1 b2
//! state       none -> a1 -> a2 -> a3      none -> b1 -> b2
//! ```
//!
//! Threads may hold all five utterances at once. `a2` then waits for `a1`, while `b1` waits for nothing.

use std::sync::mpsc::{self, Receiver, Sender};

use super::{Entries, Entry, Job, MainTable, skip};
use crate::error::{Result, error};
use crate::io::{Decode, Key, TableLookup, Token, Tokens, is_read_specifier};

/// Finds the object that applies to an utterance: its own, its speaker's, or one that serves all.
pub struct SpeakerLookup<T> {
    /// `None` if one object serves all.
    table: Option<TableLookup<T>>,
    /// `None` if the table is by utterance.
    utt2spk: Option<Utt2Spk>,
    /// The key of the latest lookup. Neighbouring utterances mostly share a speaker, and a table with the option `o`
    /// (once) gives each key only once, so the answer is kept.
    latest_key: Option<Key>,
    /// What that lookup found, or the one object.
    object: Option<T>,
}

struct Utt2Spk {
    table: TableLookup<Token>,
    name: String,
}

impl Utt2Spk {
    fn open(job: &Job, rspecifier: &str) -> Result<Self> {
        Ok(Self {
            table: job.lookup(rspecifier)?,
            name: rspecifier.to_owned(),
        })
    }

    fn speaker_of(&mut self, utterance: &Key) -> Result<Key> {
        match self.table.get(utterance)? {
            Some(Token(speaker)) => Ok(speaker),
            None => Err(error!("--utt2spk has no speaker for it").in_file(&self.name)),
        }
    }
}

impl<T: Decode + Clone> SpeakerLookup<T> {
    /// Opens a table that is by speaker if there is a `utt2spk`, and else by utterance.
    pub fn open(job: &Job, rspecifier: &str, utt2spk: Option<&str>) -> Result<Self> {
        let utt2spk = utt2spk.map(|name| Utt2Spk::open(job, name)).transpose()?;
        Ok(Self {
            table: Some(job.lookup(rspecifier)?),
            utt2spk,
            latest_key: None,
            object: None,
        })
    }

    /// Like [`open`](Self::open), but `name` may also be a single file, whose object serves all utterances.
    pub fn table_or_file(job: &Job, name: &str, utt2spk: Option<&str>) -> Result<Self> {
        if is_read_specifier(name) {
            return Self::open(job, name, utt2spk);
        }
        Ok(Self {
            table: None,
            utt2spk: None,
            latest_key: None,
            object: Some(job.read(name)?),
        })
    }

    /// `None` if the table has nothing for the utterance. An utterance that `utt2spk` lacks is an error, as in Kaldi.
    pub fn get(&mut self, utterance: &Key) -> Result<Option<&T>> {
        let key = match &mut self.utt2spk {
            Some(utt2spk) => utt2spk.speaker_of(utterance)?,
            None => utterance.clone(),
        };
        if let Some(table) = &mut self.table
            && self.latest_key.as_ref() != Some(&key)
        {
            self.object = table.get(&key)?;
            self.latest_key = Some(key);
        }
        Ok(self.object.as_ref())
    }
}

/// An utterance's place in the line of those that use and update one speaker's state.
pub struct Turn<State> {
    from_previous: Option<Receiver<State>>,
    to_next: Option<Sender<State>>,
}

impl<State> Turn<State> {
    /// Waits for the speaker's earlier utterances, runs `work` on the state that they left, and passes the state on.
    /// A speaker's first utterance finds `None`.
    pub fn take<R>(mut self, work: impl FnOnce(&mut Option<State>) -> R) -> R {
        let mut state = self.wait();
        let result = work(&mut state);
        self.pass_on(state);
        result
    }

    fn wait(&mut self) -> Option<State> {
        self.from_previous.take()?.recv().ok()
    }

    /// Sends the state to the speaker's next utterance. With no state to send, the channel just
    /// closes, and that utterance finds `None`.
    fn pass_on(&mut self, state: Option<State>) {
        if let Some(to_next) = self.to_next.take()
            && let Some(state) = state
        {
            // After the speaker's last utterance nobody receives it.
            let _ = to_next.send(state);
        }
    }
}

/// An utterance that is skipped passes the state on unchanged.
impl<State> Drop for Turn<State> {
    fn drop(&mut self) {
        let state = self.wait();
        self.pass_on(state);
    }
}

/// An utterance's audio or features, and its turn with its speaker's state.
pub struct WithTurn<T, State> {
    pub object: T,
    pub turn: Turn<State>,
}

impl<T, State> WithTurn<T, State> {
    /// An utterance that is its speaker's only one.
    pub fn alone(object: T) -> Self {
        let turn = Turn {
            from_previous: None,
            to_next: None,
        };
        Self { object, turn }
    }
}

impl<T: Decode + Clone + Send + 'static, State: Send + 'static> Entries<WithTurn<T, State>> {
    /// The utterances of a table, in the order of `spk2utt`. Without one, each utterance is a speaker of its own.
    pub fn by_speaker(job: &Job, rspecifier: &str, spk2utt: Option<&str>) -> Result<Self> {
        let Some(spk2utt) = spk2utt else {
            let entries = Entries::open(job, rspecifier)?;
            return Ok(entries.then(|_, object| Ok(Some(WithTurn::alone(object)))));
        };
        let mut reader = Spk2UttReader {
            job: job.clone(),
            speakers: job.main_table(spk2utt)?,
            table: job.lookup(rspecifier)?,
            table_name: rspecifier.to_owned(),
            utterances: Vec::new().into_iter(),
            from_previous: None,
        };
        let entries = std::iter::from_fn(move || reader.next_entry().transpose());
        Ok(Self::new(rspecifier, entries))
    }
}

/// Walks through `spk2utt`, and looks up each utterance that it lists.
struct Spk2UttReader<T, State> {
    job: Job,
    speakers: MainTable<Tokens>,
    table: TableLookup<T>,
    table_name: String,
    /// What is left of the current speaker's list.
    utterances: std::vec::IntoIter<Key>,
    /// Where the current speaker's latest utterance will leave the state.
    from_previous: Option<Receiver<State>>,
}

impl<T: Decode + Clone, State> Spk2UttReader<T, State> {
    fn next_entry(&mut self) -> Result<Option<Entry<WithTurn<T, State>>>> {
        let Some(key) = self.next_utterance()? else {
            return Ok(None);
        };
        let object = match self.job.get_speech(&mut self.table, &key)? {
            Some(object) => Some(WithTurn {
                object,
                turn: self.next_turn(),
            }),
            None => skip(&key, format_args!("it is not in {}", self.table_name))?,
        };
        Ok(Some(Entry { key, object }))
    }

    /// Moves on to the next speaker, who starts without a state, when the current one's list is used up.
    fn next_utterance(&mut self) -> Result<Option<Key>> {
        loop {
            if let Some(key) = self.utterances.next() {
                return Ok(Some(key));
            }
            let Some(speaker) = self.speakers.next() else {
                return Ok(None);
            };
            let (_, Tokens(utterances)) = speaker?;
            self.utterances = utterances.into_iter();
            self.from_previous = None;
        }
    }

    fn next_turn(&mut self) -> Turn<State> {
        let (to_next, from_this) = mpsc::channel();
        Turn {
            from_previous: self.from_previous.replace(from_this),
            to_next: Some(to_next),
        }
    }
}
