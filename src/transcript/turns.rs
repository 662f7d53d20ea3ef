//! Who spoke when, and its files.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use super::rows::one_field;
use super::{TextGrid, Transcript, Utterance, rounded};

/// A stretch of time in which one person speaks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// The speaker's number in this recording, from 1.
    pub speaker: usize,
    /// When it begins, in seconds.
    pub start: f64,
    /// When it ends, in seconds.
    pub end: f64,
}

impl Turn {
    /// The turn of this speaker.
    pub fn new(speaker: usize, start: f64, end: f64) -> Self {
        Self {
            speaker,
            start,
            end,
        }
    }
}

/// Who spoke when in one recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diarization {
    /// The recording's length in seconds.
    pub duration: f64,
    /// The turns in order. They do not overlap, and there may be pauses between them.
    pub turns: Vec<Turn>,
}

impl Diarization {
    /// The turns of a recording that lasts `duration` seconds.
    pub fn new(duration: f64, turns: Vec<Turn>) -> Self {
        Self { duration, turns }
    }

    /// Who speaks longest between two times, or else nearest to them. `None` if there are no turns.
    pub fn speaker_of(&self, start: f64, end: f64) -> Option<usize> {
        let first = self.turns.partition_point(|turn| turn.end <= start);
        let later = self.turns[first..].iter();
        let mut seconds = BTreeMap::new();
        for turn in later.take_while(|turn| turn.start < end) {
            *seconds.entry(turn.speaker).or_insert(0.0) +=
                turn.end.min(end) - turn.start.max(start);
        }
        let longest = seconds
            .into_iter()
            .max_by(|a, b| f64::total_cmp(&a.1, &b.1));
        if let Some((speaker, _)) = longest {
            return Some(speaker);
        }
        let neighbours = self.turns[first.saturating_sub(1)..].iter().take(2);
        let distance = |turn: &Turn| (turn.start - end).max(start - turn.end);
        let nearest = neighbours.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        Some(nearest.speaker)
    }

    /// The lines of NIST's RTTM format, for the recording `name` and the channel 1.
    pub fn rttm(&self, name: &str) -> String {
        let name = one_field(name);
        let line = |turn: &Turn| {
            let start = rounded(turn.start);
            let duration = rounded(turn.end - turn.start);
            let speaker = turn.speaker;
            format!("SPEAKER {name} 1 {start:.3} {duration:.3} <NA> <NA> {speaker} <NA> <NA>\n")
        };
        self.turns.iter().map(line).collect()
    }

    /// A TextGrid in Praat's long form, with the one tier `speakers`.
    pub fn textgrid(&self) -> String {
        TextGrid::of_turns(self).to_string()
    }
}

impl Transcript {
    /// Names the speaker of each utterance: `speaker1` for the first to say a word, and so on.
    ///
    /// An utterance is cut where the speaker of its words changes. One that has a name stays whole, and gets whoever
    /// speaks longest in it. One without words gets nobody.
    pub fn label_speakers(&mut self, diarization: &Diarization) {
        let mut numbers = HashMap::new();
        let mut label = |start: f64, end: f64| {
            let next = numbers.len() + 1;
            let speaker = diarization.speaker_of(start, end)?;
            Some(format!("speaker{}", numbers.entry(speaker).or_insert(next)))
        };
        for mut utterance in mem::take(&mut self.utterances) {
            if utterance.words.is_empty() {
                utterance.speaker = None;
                self.utterances.push(utterance);
            } else if utterance.name.is_some() {
                utterance.speaker = label(utterance.start, utterance.end);
                self.utterances.push(utterance);
            } else {
                self.utterances
                    .extend(cut_by_speaker(utterance, &mut label));
            }
        }
    }
}

/// Each piece ends where the first word of the next begins.
fn cut_by_speaker(
    whole: Utterance,
    mut label: impl FnMut(f64, f64) -> Option<String>,
) -> Vec<Utterance> {
    let mut pieces: Vec<Utterance> = Vec::new();
    for word in whole.words {
        let speaker = label(word.start, word.end);
        let start = match pieces.last_mut() {
            Some(piece) if piece.speaker == speaker => {
                piece.words.push(word);
                continue;
            }
            Some(piece) => {
                piece.end = word.start;
                word.start
            }
            None => whole.start,
        };
        pieces.push(Utterance {
            speaker,
            ..Utterance::new(start, whole.end, vec![word])
        });
    }
    pieces
}
