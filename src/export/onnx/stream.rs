//! Which outputs one call of a streaming file gives.
//!
//! A call is like a push to a [`FrameStream`](crate::FrameStream). It takes any number of frames, and
//! gives the outputs that no later frame can change. All that follows from the number of frames so
//! far. With a period of 3 and a lookahead of 4, as in the example of [`pace`](super::pace):
//!
//! ```text
//! frames so far    outputs are done before    origin    advance    outputs
//!       4                    0                  -6         0       none
//!       8                    6                  -6        12       0 3
//!       9                    6                   6         0       none
//!      10, the last         12                   6         6       6 9
//! ```
//!
//! Each stream of a batch has its own origin and advance. The tensors have rows for the largest
//! advance, and for at least one period, so that no operator meets an empty one. A stream's caches move
//! on by its own advance, so the rows beyond that are computed again in the next call.

use super::draft::Value;
use super::pace::Pace;
use super::signal::Signal;
use super::{BATCH_AXIS, Exporter};

/// The call that is being written. Unless noted, a value has an integer for each stream.
#[derive(Clone, Copy)]
pub struct Stream {
    pub pace: Pace,
    /// The time in the utterance that the call counts from. It is a multiple of the period.
    pub origin: Value,
    /// The next call's origin, less this one's.
    pub advance: Value,
    /// The end of the grids of this call, which all streams share.
    pub end: Value,
    /// The rows of the output that belong to the warm-up.
    skipped_outputs: Value,
    /// The rows after those that the call gives.
    pub output_counts: Value,
}

/// Where a call stands in each utterance.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The frames, or the samples, that earlier calls took.
    pub before: Value,
    /// The same, with those of this call.
    pub after: Value,
    /// Booleans: whether the utterance ends with this call.
    pub is_last: Value,
}

impl Exporter<'_> {
    /// Makes the file a streaming one, whose call takes the rows `frames`.
    pub(super) fn start_stream(&mut self, pace: Pace, frames: Value, progress: Progress) {
        let Pace { period, stride, .. } = pace;
        let done_before = self.done_time(pace, progress.before);
        let done_if_open = self.done_time(pace, progress.after);
        let all_periods = self.divide_rounding_up(progress.after, period);
        let done_if_last = self.multiply_int(all_periods, period);
        let done = self
            .draft
            .op("Where", &[progress.is_last, done_if_last, done_if_open]);

        let origin = self.origin_after(pace, done_before);
        let next_origin = self.origin_after(pace, done);
        let advance = self.draft.op("Sub", &[next_origin, origin]);
        let computed = self.largest(advance);
        let computed = self.draft.op_with_ints("Max", computed, &[period]);

        // The last period may reach past the utterance's last output.
        let given_until = self.draft.op("Min", &[done, progress.after]);
        let given = self.draft.op("Sub", &[given_until, done_before]);
        let given = self.draft.op_with_ints("Max", given, &[0]);
        let skipped = self.draft.op("Sub", &[done_before, origin]);
        self.stream = Some(Stream {
            pace,
            origin,
            advance,
            end: self.add_int(computed, -period),
            skipped_outputs: self.divide_int(skipped, stride),
            output_counts: self.divide_rounding_up(given, stride),
        });
        self.frames = self.with_past(frames, self.cutter.input_dim, progress, pace.kept_frames);
    }

    /// The rows of `values` that the call gives, out of all that it computes of the output.
    pub(super) fn given_outputs(&mut self, stream: Stream, values: Value) -> Value {
        let row_count = self.largest(stream.output_counts);
        let rows = self.indexes_below(row_count);
        let rows = self.draft.op("Add", &[rows, stream.skipped_outputs]);
        let rows = self.clamp_to_rows(rows, values);
        self.draft.gather_for_each(values, rows)
    }

    /// The rows `new` of `dim` columns, after the `kept` latest ones of earlier calls.
    pub(super) fn with_past(
        &mut self,
        new: Value,
        dim: usize,
        progress: Progress,
        kept: i64,
    ) -> Signal {
        let new_counts = self.draft.op("Sub", &[progress.after, progress.before]);
        Signal {
            rows: self.cache_input(new, dim, new_counts, kept),
            lengths: Some(progress.after),
            first: Some(self.add_int(progress.before, -kept)),
        }
    }

    /// The largest of the streams' integers.
    pub(super) fn largest(&mut self, integers: Value) -> Value {
        self.draft.reduce_op("ReduceMax", integers, BATCH_AXIS)
    }

    /// The time before which all outputs are given, once so many frames of an utterance have come.
    fn done_time(&mut self, pace: Pace, frame_count: Value) -> Value {
        // If the utterance ended here, frames beyond its last output's context would go unused.
        let end = self.end_of(frame_count);
        let used_count = self.add_int(end, self.demand.framing.supplied().last + 1);
        let certain_count = self.draft.op("Min", &[frame_count, used_count]);

        // A period is complete with its last output, which lies one stride before the next period.
        let reached = self.add_int(certain_count, pace.stride - 1 - pace.lookahead);
        let reached = self.draft.op_with_ints("Max", reached, &[0]);
        let periods = self.divide_int(reached, pace.period);
        self.multiply_int(periods, pace.period)
    }

    /// The origin of the call that follows the outputs before the time `done`.
    fn origin_after(&mut self, pace: Pace, done: Value) -> Value {
        let has_begun = self.draft.op_with_ints("Greater", done, &[0]);
        let first_origin = self.draft.ints(&[-pace.warm_up]);
        self.draft.op("Where", &[has_begun, done, first_origin])
    }
}
