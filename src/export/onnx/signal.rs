//! The frames or samples that the file is given, where each utterance may have a length of its own.
//!
//! The tensors are sized for the padded length. An utterance's *own* rows are those that it would
//! have alone. They come first, since a grid starts at the same time whatever the length, and they
//! hold the same values. The rows after them may hold anything:
//!
//! ```text
//! a layer's grid, for 6 padded frames    -1  0  1  2  3  4  5  6
//! the utterance of 6 frames               #  #  #  #  #  #  #  #
//! the utterance of 3 frames               #  #  #  #  #  .  .  .
//! ```
//!
//! Most operators never take a later row into an own one. The few that could ask this module: the
//! padding of the features, the masks, sums over frames, and recurrences.
//!
//! An integer for each utterance is a tensor `[batch, 1]`. It broadcasts with a list of times, to
//! `[batch, times]`.

use super::draft::Value;
use super::span::Span;
use super::{BATCH_AXIS, Exporter, TIME_AXIS};

#[derive(Clone, Copy)]
pub struct Signal {
    /// `[batch, frames, dim]`, or `[batch, samples, 1]`.
    pub rows: Value,
    /// The length of each utterance, or in a stream its length so far. `None` if all fill `rows`.
    pub lengths: Option<Value>,
    /// In a stream, where `rows` begins in each utterance.
    pub first: Option<Value>,
}

impl Exporter<'_> {
    /// Whether each utterance has its own length, and so its own masks.
    pub(super) fn has_own_lengths(&self) -> bool {
        self.frames.lengths.is_some()
    }

    /// The length of each utterance. An empty one counts as 1, so that every index is valid.
    pub(super) fn own_length(&mut self, signal: Signal) -> Value {
        match signal.lengths {
            Some(lengths) => self.draft.op_with_ints("Max", lengths, &[1]),
            None => self.size_of(signal.rows, TIME_AXIS),
        }
    }

    /// The rows at `indexes`, which count from the start of the utterance. One outside the utterance
    /// gets its first or last row.
    pub(super) fn signal_at(&mut self, signal: Signal, indexes: Value) -> Value {
        let length = self.own_length(signal);
        let last = self.add_int(length, -1);
        let mut indexes = self.clamp_indexes(indexes, last);
        if let Some(first) = signal.first {
            indexes = self.draft.op("Sub", &[indexes, first]);
            indexes = self.clamp_to_rows(indexes, signal.rows);
        }
        match signal.lengths {
            Some(_) => self.draft.gather_for_each(signal.rows, indexes),
            None => self.draft.gather(signal.rows, indexes, TIME_AXIS),
        }
    }

    /// Repeats a mask that all utterances share, if each has its own. The masks of one file then
    /// have one shape, which the states of a `Scan` need.
    pub(super) fn mask_for_each(&mut self, mask: Value) -> Value {
        if !self.has_own_lengths() {
            return mask;
        }
        let batch_size = self.size_of(self.frames.rows, BATCH_AXIS);
        let ones = self.draft.ints(&[1, 1]);
        let shape = self.draft.concat(&[batch_size, ones], 0);
        self.draft.op("Expand", &[mask, shape])
    }

    /// True for each utterance's own rows of `span`. In a stream, the rows of the warm-up that lie
    /// before the utterance's grid are not its own either.
    pub(super) fn mask_of_own_rows(&mut self, span: Span) -> Option<Value> {
        let has_others = self.has_own_lengths() && span.whole.grows;
        has_others.then(|| self.mask_between_ends(span, span.whole))
    }
}
