//! Batches in which each utterance has a length of its own.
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
//! padding of the features, the masks, sums over frames, and recurrences that start at the end.
//!
//! An integer for each utterance is a tensor `[batch, 1]`. It broadcasts with a list of times, to
//! `[batch, times]`.

use super::draft::Value;
use super::{BATCH_AXIS, COLUMN_AXIS, Exporter, Rows, TIME_AXIS};
use crate::graph::Grid;

impl Exporter<'_> {
    /// Adds the file's input `lengths`, and limits each to what the axis of time of `padded` holds.
    pub(super) fn add_lengths_input(&mut self, padded: Value) -> Value {
        let given = self.draft.named_value("lengths");
        let given = self.draft.op_with_ints("Unsqueeze", given, &[TIME_AXIS]);
        let padded_length = self.size_of(padded, TIME_AXIS);
        self.clamp_indexes(given, padded_length)
    }

    /// The number of frames in each utterance. An empty one counts as one frame, so that every
    /// index is valid.
    pub(super) fn own_frame_count(&mut self) -> Value {
        match self.lengths {
            Some(lengths) => self.draft.op_with_ints("Max", lengths, &[1]),
            None => self.frame_count(),
        }
    }

    /// Repeats a mask that all utterances share, if each has its own. The masks of one file then
    /// have one shape, which the states of a `Scan` need.
    pub(super) fn mask_for_each(&mut self, mask: Value) -> Value {
        if self.lengths.is_none() {
            return mask;
        }
        let batch_size = self.size_of(self.features, BATCH_AXIS);
        let ones = self.draft.ints(&[1, 1]);
        let shape = self.draft.concat(&[batch_size, ones], 0);
        self.draft.op("Expand", &[mask, shape])
    }

    /// True for each utterance's own rows of `grid`.
    pub(super) fn mask_of_own_rows(&mut self, grid: Grid) -> Option<Value> {
        let has_others = self.lengths.is_some() && grid.grows;
        has_others.then(|| self.mask_between_ends(grid, grid))
    }

    /// The rows `indexes` of `tensor`. If each utterance has its own length, it has its own indexes.
    pub(super) fn gather_own(&mut self, tensor: Value, indexes: Value) -> Value {
        if self.lengths.is_none() {
            return self.draft.gather(tensor, indexes, TIME_AXIS);
        }
        let indexes = self
            .draft
            .op_with_ints("Unsqueeze", indexes, &[COLUMN_AXIS]);
        self.draft
            .op_with_attribute("GatherND", &[tensor, indexes], "batch_dims", 1)
    }

    /// The number of outputs for so many frames.
    pub(super) fn output_count(&mut self, frames: Value, stride: i64) -> Value {
        let rounded_up = self.add_int(frames, stride - 1);
        self.divide_int(rounded_up, stride)
    }

    /// `values`, which has `row_count` rows, with zeros after each utterance's first `own_counts`.
    pub(super) fn zero_after(
        &mut self,
        values: Value,
        row_count: Value,
        own_counts: Value,
    ) -> Value {
        let rows = self.indexes_below(row_count);
        let is_own = self.draft.op("Less", &[rows, own_counts]);
        let mask = Some(self.draft.op_with_ints("Unsqueeze", is_own, &[COLUMN_AXIS]));
        self.fill_masked(Rows { values, mask }, 0.0)
    }
}
