//! Timed words and phones, and the files that hold them.
//!
//! A [`Transcript`] is all that was said in one recording. It is a list of [`Utterance`]s, each of
//! which is a list of [`Word`]s. All times are in seconds from the start of the recording.
//! A [`Diarization`] says only who spoke when.
//!
//! ```
//! use jebena::transcript::{Format, Transcript, Utterance, Word};
//!
//! let words = vec![Word::new("hello", 0.3, 0.72), Word::new("world", 0.78, 1.5)];
//! let transcript = Transcript::new("greeting", 2.0, vec![Utterance::new(0.0, 2.0, words)]);
//! assert_eq!(
//!     transcript.render(Format::Srt),
//!     "1\n00:00:00,300 --> 00:00:01,500\nhello world\n\n"
//! );
//! ```

mod cues;
mod format;
mod json;
mod rows;
mod subtitles;
mod textgrid;
mod turns;

pub use format::Format;
pub(crate) use format::Renderer;
pub(crate) use rows::{csv_field, one_field};
pub(crate) use textgrid::{TextGrid, Tier};
pub use turns::{Diarization, Turn};

/// A phone, and when it was said.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Phone {
    /// The phone's name.
    pub text: String,
    /// When it begins, in seconds.
    pub start: f64,
    /// When it ends, in seconds.
    pub end: f64,
    /// Its goodness of pronunciation, if that was computed. 0 is the best, and lower is worse.
    pub gop: Option<f32>,
}

impl Phone {
    /// A phone without a score.
    pub fn new(text: impl Into<String>, start: f64, end: f64) -> Self {
        Self {
            text: text.into(),
            start,
            end,
            gop: None,
        }
    }
}

/// A word, and when it was said.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Word {
    /// The word's spelling.
    pub text: String,
    /// When it begins, in seconds.
    pub start: f64,
    /// When it ends, in seconds.
    pub end: f64,
    /// The probability that the word is right, if it was recognised and that was computed.
    pub confidence: Option<f32>,
    /// Its phones in order, if they were aligned. Silence belongs to no word.
    pub phones: Vec<Phone>,
}

impl Word {
    /// A word without a confidence or phones.
    pub fn new(text: impl Into<String>, start: f64, end: f64) -> Self {
        Self {
            text: text.into(),
            start,
            end,
            confidence: None,
            phones: Vec::new(),
        }
    }

    /// Moves the word and its phones later by `seconds`.
    pub fn shift(&mut self, seconds: f64) {
        self.start += seconds;
        self.end += seconds;
        for phone in &mut self.phones {
            phone.start += seconds;
            phone.end += seconds;
        }
    }
}

/// A stretch of one speaker's speech.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Utterance {
    /// Its own name, such as its key in a Kaldi `segments` file.
    pub name: Option<String>,
    /// Who speaks, if that is known.
    pub speaker: Option<String>,
    /// When it begins, in seconds. There may be silence before its first word.
    pub start: f64,
    /// When it ends, in seconds.
    pub end: f64,
    /// Its words in order.
    pub words: Vec<Word>,
}

impl Utterance {
    /// An utterance without a name or a speaker.
    pub fn new(start: f64, end: f64, words: Vec<Word>) -> Self {
        Self {
            name: None,
            speaker: None,
            start,
            end,
            words,
        }
    }

    /// The words, with a space between each two.
    pub fn text(&self) -> String {
        join(&self.words)
    }

    /// Moves the utterance and its words later by `seconds`.
    pub fn shift(&mut self, seconds: f64) {
        self.start += seconds;
        self.end += seconds;
        for word in &mut self.words {
            word.shift(seconds);
        }
    }
}

/// What was said in one recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// The recording's name.
    pub name: String,
    /// The recording's length in seconds.
    pub duration: f64,
    /// The utterances. Those of different speakers may overlap.
    pub utterances: Vec<Utterance>,
}

impl Transcript {
    /// The transcript of a recording that lasts `duration` seconds.
    pub fn new(name: impl Into<String>, duration: f64, utterances: Vec<Utterance>) -> Self {
        Self {
            name: name.into(),
            duration,
            utterances,
        }
    }

    /// The words of all utterances.
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.utterances
            .iter()
            .flat_map(|utterance| &utterance.words)
    }

    /// All words, with a space between each two.
    pub fn text(&self) -> String {
        join(self.words())
    }

    /// The contents of a file that holds this transcript alone.
    pub fn render(&self, format: Format) -> String {
        Renderer::for_one_recording(format).render(self)
    }

    /// Each speaker once, in the order of their first utterances. `None` is an unknown speaker.
    fn speakers(&self) -> Vec<Option<&str>> {
        let mut seen = std::collections::HashSet::new();
        self.utterances
            .iter()
            .map(|utterance| utterance.speaker.as_deref())
            .filter(|speaker| seen.insert(*speaker))
            .collect()
    }
}

pub(crate) fn join<'a>(words: impl IntoIterator<Item = &'a Word>) -> String {
    let texts: Vec<&str> = words.into_iter().map(|word| word.text.as_str()).collect();
    texts.join(" ")
}

/// Seconds as a whole number of microseconds, so that times which differ only by rounding are
/// equal. Anything negative is 0.
fn microseconds(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}

/// Seconds to the microsecond, so that a sum such as 0.1 + 0.2 prints as 0.3.
pub(crate) fn rounded(seconds: f64) -> f64 {
    microseconds(seconds) as f64 / 1e6
}

#[cfg(test)]
mod tests;
