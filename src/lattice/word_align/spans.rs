//! The frames of each word along a single path.

use super::{WordAlignOptions, WordBoundaries};
use crate::error::{Result, error};
use crate::lattice::{Lattice, Path};
use crate::model::hmm::TransitionIds;

/// A word, or a silence, and its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WordSpan {
    /// Epsilon for silence.
    pub word: u32,
    pub first_frame: usize,
    pub frames: usize,
}

impl Lattice {
    /// The word and the frames of each arc, or `None` unless the lattice is exactly one path. The
    /// frames of the final weight are in no span. A word-aligned lattice has none.
    pub(crate) fn word_spans(&self) -> Option<Vec<WordSpan>> {
        let mut spans = Vec::new();
        let mut first_frame = 0;
        for arc in self.only_route()?.arcs {
            let frames = arc.weight.ids.frames();
            spans.push(WordSpan {
                word: arc.word,
                first_frame,
                frames,
            });
            first_frame += frames;
        }
        Some(spans)
    }
}

impl Path {
    /// The frames of each word, and of each phone of silence. If the path stops inside a word, that
    /// word gets the frames that there are.
    pub(crate) fn word_spans(
        &self,
        boundaries: &WordBoundaries,
        transitions: &TransitionIds,
    ) -> Result<Vec<WordSpan>> {
        let options = WordAlignOptions::default();
        let aligned = self
            .to_lattice()
            .align_words_with(boundaries, transitions, &options)?;
        let spans = aligned.lattice.word_spans();
        spans.ok_or_else(|| error!("the path cannot be cut into words"))
    }
}
