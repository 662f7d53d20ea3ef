//! Turns the best path into words and phones with times.
//!
//! ```text
//! frames     0 ........ 14 ... 23 ... 42 ........ 62 ....
//! phones     SIL        N_B    AY_I   N_E         SIL
//! words                 nine, from 0.14 to 0.62 s
//! ```

use std::ops::Range;

use super::Aligner;
use super::graphs::{Script, TranscriptGraph};
use crate::error::{Result, error};
use crate::fst::EPSILON;
use crate::lattice::{Path, WordBoundaries};
use crate::lexicon::{Unit, lean_together};
use crate::model::hmm::{PhoneSpan, TransitionIds};
use crate::transcript::{Phone, Word, rounded};

/// Frames do not cover the last few samples. So a word that ends within this many frames of the
/// audio's end is taken to end with it.
const FRAMES_STRETCHED: f64 = 2.0;

/// The phones of a path, and the word that each belongs to.
pub struct Timeline {
    pub phones: Vec<PhoneSpan>,
    /// For each word of the script, its part of `phones`. None is empty.
    pub words: Vec<Range<usize>>,
    /// The goodness of pronunciation of each phone, if it has been scored.
    pub gops: Vec<Option<f32>>,
}

impl Aligner {
    pub(super) fn timeline(&self, script: &Script, path: &Path) -> Result<Timeline> {
        let ids = &self.shared.acoustics.ids;
        let phones = ids.split_into_phones(&path.alignment)?;
        let words = match &script.graph {
            TranscriptGraph::Compiled { units, .. } => words_by_units(path, units),
            TranscriptGraph::Composed { boundaries, .. } => {
                words_by_boundaries(path, &phones, boundaries, ids)?
            }
        };
        let is_usable = |word: &Range<usize>| !word.is_empty() && word.end <= phones.len();
        if words.len() != script.words.len() || !words.iter().all(is_usable) {
            return Err(
                error!("the aligned phones cannot be divided among the words")
                    .with_hint("the model's files do not fit each other"),
            );
        }
        Ok(Timeline {
            gops: vec![None; phones.len()],
            phones,
            words,
        })
    }

    /// The words of an utterance that lasts `duration` seconds. A clitic joins a word that it touches.
    pub(super) fn timed_words(
        &self,
        timeline: Timeline,
        script: &Script,
        duration: f64,
    ) -> Vec<Word> {
        let frame_seconds = self.shared.acoustics.frame_seconds;
        // Whole microseconds make 7 frames 0.07 s, and not 0.07000000000000001.
        let start_of = |frame: usize| rounded(frame as f64 * frame_seconds);
        let last_phone = timeline.words.last().map_or(0, |word| word.end - 1);
        let end_of = |index: usize| {
            let end = start_of(timeline.phones[index].frames.end);
            let is_at_end =
                index == last_phone && duration - end < FRAMES_STRETCHED * frame_seconds;
            if is_at_end { duration } else { end }
        };
        let timed_phone = |index: usize| {
            let span = &timeline.phones[index];
            let name = self.shared.phones.as_ref()?.name(span.phone)?;
            let mut phone = Phone::new(name, start_of(span.frames.start), end_of(index));
            phone.gop = timeline.gops[index];
            Some(phone)
        };

        let mut words: Vec<Word> = Vec::new();
        for (text, phones) in script.words.iter().zip(&timeline.words) {
            let start = start_of(timeline.phones[phones.start].frames.start);
            let mut word = Word::new(text, start, end_of(phones.end - 1));
            word.phones = phones.clone().filter_map(timed_phone).collect();
            match words.last_mut() {
                Some(last) if last.end == word.start && lean_together(&last.text, text) => {
                    last.text += text;
                    last.end = word.end;
                    last.phones.append(&mut word.phones);
                }
                _ => words.push(word),
            }
        }
        words
    }
}

/// The outputs of a compiled graph say how many phones each word and each silence has.
fn words_by_units(path: &Path, units: &[Unit]) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    let mut next_phone = 0;
    for &label in &path.words {
        let unit = units[label as usize - 1];
        if unit.is_word {
            words.push(next_phone..next_phone + unit.phone_count);
        }
        next_phone += unit.phone_count;
    }
    words
}

/// In a decoding graph, the phones themselves say where a word begins and ends.
fn words_by_boundaries(
    path: &Path,
    phones: &[PhoneSpan],
    boundaries: &WordBoundaries,
    ids: &TransitionIds,
) -> Result<Vec<Range<usize>>> {
    let phones_before = |frame| phones.partition_point(|phone| phone.frames.start < frame);
    let mut words = Vec::new();
    for span in path.word_spans(boundaries, ids)? {
        if span.word != EPSILON {
            let end = span.first_frame + span.frames;
            words.push(phones_before(span.first_frame)..phones_before(end));
        }
    }
    Ok(words)
}
