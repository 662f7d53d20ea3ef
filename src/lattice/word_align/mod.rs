//! Word alignment: gives each arc of a lattice exactly the frames of its word.
//!
//! In a lattice from the search, a word's label may lie anywhere near its frames. Alignment keeps
//! the paths and their costs, and moves the boundaries of the arcs. With a letter for each frame:
//!
//! ```text
//! before:   ──one: ssw──> ──two: wann──> ──(none): ttuus──>
//! after:    ──(silence): ss──> ──one: wwann──> ──two: ttuu──> ──(silence): s──>
//! ```
//!
//! `expansion.rs` walks the lattice, and asks a *segmenter* where words end. One segmenter knows that
//! from the phones' positions in words (`boundaries.rs`), and one from pronunciations (`lexicon.rs`).

mod boundaries;
mod expansion;
mod lexicon;
mod phones;
mod queue;
mod spans;
#[cfg(test)]
mod tests;

pub use boundaries::WordBoundaries;
pub(crate) use lexicon::AlignLexicon;
pub(crate) use spans::WordSpan;

use super::Lattice;
use crate::io::options::options;

options! {
    /// How [`Lattice::align_words`] reads a lattice, and labels the result.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct WordAlignOptions {
        /// The word for the arcs of silence.
        pub silence_label: u32 = 0 => "WORD",
        /// The word for the last arc of a path that stops inside a word, before the word's label.
        pub partial_word_label: u32 = 0 => "WORD",
        /// Whether an HMM state's self-loops come after the transition that leaves it, as in nearly all graphs.
        pub reorder: bool = true,
        /// If positive, give up after 1000 states plus this many for each state of the lattice.
        pub max_expand: f32 = 0.0 => "FACTOR",
    }
}

impl WordAlignOptions {
    /// The number of states at which alignment gives up, if the lattice has `size` states.
    fn max_states(&self, size: usize) -> usize {
        /// Leaves room for very small lattices.
        const SPARE_STATES: f32 = 1000.0;
        if self.max_expand > 0.0 {
            (SPARE_STATES + self.max_expand * size as f32) as usize
        } else {
            usize::MAX
        }
    }
}

/// The result of [`Lattice::align_words`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AlignedLattice {
    /// Each arc is one word or one phone of silence. It is empty if no path could be aligned.
    pub lattice: Lattice,
    /// The first thing that was found wrong, in words. The lattice of an unfinished utterance mostly
    /// has the flaw that it stops inside a word, and is still good to use.
    pub flaw: Option<&'static str>,
}
