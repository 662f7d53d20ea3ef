//! Grids of times as tensors, and the moving of rows from one grid to another.
//!
//! The length of the utterance is unknown until the file is run. A [`Grid`] therefore gives its
//! last time relative to the utterance's *end*, which is the time of the last output frame. This
//! module writes the operators that find the end from the shape of the input, and from the end a
//! grid's times. A reader that wants other times than a node holds gets a `Slice` of its rows.
//!
//! Take 8 frames, subsampled by 3, and an output that reads a layer at the offsets -1, 0 and 1:
//!
//! ```text
//! the end                                        (8 - 1) / 3 * 3 = 6
//! the output's grid   0, 3 ... end                   0        3        6
//! the layer's grid    -1, 0 ... end + 1          -1  0  1  2  3  4  5  6  7
//! its rows                                        0  1  2  3  4  5  6  7  8
//! read at offset 1    1, 4 ... end + 1                  1        4        7
//! ```
//!
//! So the read at offset 1 is a `Slice` of every third row, from row 2 on. If a wanted time may
//! lie outside the layer's grid, a `Gather` takes the nearest row instead, and a mask marks it as
//! not computable.
//!
//! A single integer, such as a count, is a tensor of the shape `[1]` here.

use super::draft::Value;
use super::proto::Element;
use super::span::Span;
use super::{BATCH_AXIS, COLUMN_AXIS, Exporter, Rows, TIME_AXIS};
use crate::graph::{Framing, Grid};

/// Arithmetic on integer tensors. An operator that would change nothing is left out.
impl Exporter<'_> {
    pub(super) fn add_int(&mut self, integers: Value, term: i64) -> Value {
        if term == 0 {
            return integers;
        }
        self.draft.op_with_ints("Add", integers, &[term])
    }

    pub(super) fn multiply_int(&mut self, integers: Value, factor: i64) -> Value {
        if factor == 1 {
            return integers;
        }
        self.draft.op_with_ints("Mul", integers, &[factor])
    }

    /// Rounds towards zero. The divisor 0, which is the step of a grid of one time, counts as 1.
    pub(super) fn divide_int(&mut self, integers: Value, divisor: i64) -> Value {
        if divisor <= 1 {
            return integers;
        }
        self.draft.op_with_ints("Div", integers, &[divisor])
    }

    /// Divides integers that are not negative.
    pub(super) fn divide_rounding_up(&mut self, integers: Value, divisor: i64) -> Value {
        let raised = self.add_int(integers, divisor - 1);
        self.divide_int(raised, divisor)
    }

    /// The list 0, 1 ... `count` - 1.
    pub(super) fn indexes_below(&mut self, count: Value) -> Value {
        let zero = self.draft.int(0);
        let one = self.draft.int(1);
        let limit = self.draft.op_with_ints("Squeeze", count, &[0]);
        self.draft.op("Range", &[zero, limit, one])
    }

    /// Limits each index to the range from 0 to `last`.
    pub(super) fn clamp_indexes(&mut self, indexes: Value, last: Value) -> Value {
        let not_negative = self.draft.op_with_ints("Max", indexes, &[0]);
        self.draft.op("Min", &[not_negative, last])
    }

    /// Limits each index to the rows of `tensor`.
    pub(super) fn clamp_to_rows(&mut self, indexes: Value, tensor: Value) -> Value {
        let row_count = self.size_of(tensor, TIME_AXIS);
        let last_row = self.add_int(row_count, -1);
        self.clamp_indexes(indexes, last_row)
    }
}

/// The sizes and times that depend on the input.
impl Exporter<'_> {
    /// The size of `tensor` along `axis`.
    pub(super) fn size_of(&mut self, tensor: Value, axis: i64) -> Value {
        let shape = self.draft.op("Shape", &[tensor]);
        let index = self.draft.ints(&[axis]);
        self.draft.gather(shape, index, 0)
    }

    /// The time of the last output frame. For an embedding, which has one output, it is the number
    /// of frames beyond the minimum. Either way it is 0 for the shortest utterance.
    pub(super) fn end_of(&mut self, frame_count: Value) -> Value {
        match self.demand.framing {
            Framing::Frames { stride, .. } => {
                let last_frame = self.add_int(frame_count, -1);
                let last_output = self.divide_int(last_frame, stride as i64);
                self.multiply_int(last_output, stride as i64)
            }
            Framing::Embedding { min_frames } => {
                let excess = self.add_int(frame_count, -(min_frames as i64));
                self.draft.op_with_ints("Max", excess, &[0])
            }
        }
    }

    /// The upper bound of the times of `grid`, plus `offset`.
    fn last_time_plus(&mut self, grid: Grid, offset: i64) -> Value {
        if !grid.grows {
            return self.draft.ints(&[grid.last + offset]);
        }
        let end = match self.stream {
            Some(stream) => stream.end,
            None => {
                let padded_length = self.size_of(self.frames.rows, TIME_AXIS);
                self.end_of(padded_length)
            }
        };
        self.add_int(end, grid.last + offset)
    }

    /// The upper bound of the times of `grid`, for each utterance's own length.
    fn own_last_time(&mut self, grid: Grid) -> Value {
        if !grid.grows {
            return self.draft.ints(&[grid.last]);
        }
        let frame_count = self.own_length(self.frames);
        let end = self.end_of(frame_count);
        self.add_int(end, grid.last)
    }

    /// The number of times in `grid`, which is `(last - first + step) / step`.
    pub(super) fn time_count(&mut self, grid: Grid) -> Value {
        let span = self.last_time_plus(grid, grid.step.max(1) - grid.first);
        self.divide_int(span, grid.step)
    }

    /// The list of the times of `grid`.
    pub(super) fn times(&mut self, grid: Grid) -> Value {
        // `Range` takes scalars, and stops before its limit.
        let first = self.draft.int(grid.first);
        let step = self.draft.int(grid.step.max(1));
        let limit = self.last_time_plus(grid, 1);
        let limit = self.draft.op_with_ints("Squeeze", limit, &[0]);
        self.draft.op("Range", &[first, limit, step])
    }

    /// The times of the rows of `span`, counted from the start of the utterance.
    pub(super) fn utterance_times(&mut self, span: Span) -> Value {
        let times = self.times(span.part);
        match self.stream {
            Some(stream) if span.whole.grows => self.draft.op("Add", &[times, stream.origin]),
            _ => times,
        }
    }
}

/// Masks, which have the shape `[1, times, 1]`, or `[batch, times, 1]` if each utterance has its own
/// length. `None` stands for one that is true everywhere.
impl Exporter<'_> {
    /// Gives the shape of a mask to a boolean for each time, or for each utterance and time.
    fn list_to_mask(&mut self, flags: Value) -> Value {
        let Some(lengths) = self.frames.lengths else {
            return self
                .draft
                .op_with_ints("Unsqueeze", flags, &[BATCH_AXIS, COLUMN_AXIS]);
        };
        let one_for_each = self.draft.op("Shape", &[lengths]);
        let flags = self.draft.op("Expand", &[flags, one_for_each]);
        self.draft.op_with_ints("Unsqueeze", flags, &[COLUMN_AXIS])
    }

    /// The mask of a single row.
    pub(super) fn mask_row(&mut self, is_computable: bool) -> Value {
        let mask = self
            .draft
            .constant(Element::Bool, &[1, 1, 1], &[u8::from(is_computable)]);
        self.mask_for_each(mask)
    }

    /// True where both masks are.
    pub(super) fn and_masks(
        &mut self,
        first: Option<Value>,
        second: Option<Value>,
    ) -> Option<Value> {
        match (first, second) {
            (Some(first), Some(second)) if first != second => {
                Some(self.draft.op("And", &[first, second]))
            }
            _ => first.or(second),
        }
    }

    /// True for the times of `span` that lie between the first and the last time of `bounds`.
    pub(super) fn mask_within(&mut self, span: Span, bounds: Grid) -> Option<Value> {
        let may_lie_outside = !bounds.spans(span.whole);
        may_lie_outside.then(|| self.mask_between_ends(span, bounds))
    }

    /// As [`Self::mask_within`], but it compares every row, and not only an utterance's own.
    pub(super) fn mask_between_ends(&mut self, span: Span, bounds: Grid) -> Value {
        let times = self.utterance_times(span);
        let last = self.own_last_time(bounds);
        let from_first = self
            .draft
            .op_with_ints("GreaterOrEqual", times, &[bounds.first]);
        let up_to_last = self.draft.op("LessOrEqual", &[times, last]);
        let is_within = self.draft.op("And", &[from_first, up_to_last]);
        self.list_to_mask(is_within)
    }

    /// True for the times `t` of `grid` with `t mod period == phase`.
    pub(super) fn mask_of_phase(&mut self, grid: Grid, period: i64, phase: i64) -> Value {
        let times = self.times(grid);
        let phases = self.draft.op_with_ints("Mod", times, &[period]);
        let has_phase = self.draft.op_with_ints("Equal", phases, &[phase]);
        self.list_to_mask(has_phase)
    }
}

/// Making rows, and moving them between grids.
impl Exporter<'_> {
    /// A tensor `[batch, 1, dim]` that holds `values` for each utterance.
    pub(super) fn constant_row(&mut self, values: &[f32]) -> Value {
        let batch_size = self.size_of(self.frames.rows, BATCH_AXIS);
        let row_shape = self.draft.ints(&[1, values.len() as i64]);
        let row = self.draft.floats(values);
        let shape = self.draft.concat(&[batch_size, row_shape], 0);
        self.draft.op("Expand", &[row, shape])
    }

    /// Repeats one row, of values or of a mask, at all times of `grid`.
    pub(super) fn repeat_row(&mut self, row: Value, grid: Grid) -> Value {
        if grid.is_single() {
            return row;
        }
        let count = self.time_count(grid);
        // `Expand` broadcasts, so a size of 1 leaves that axis as it is.
        let one = self.draft.ints(&[1]);
        let shape = self.draft.concat(&[one, count, one], 0);
        self.draft.op("Expand", &[row, shape])
    }

    /// Applies `change` to the values, and to the mask if there is one.
    pub(super) fn map_rows(
        &mut self,
        rows: Rows,
        mut change: impl FnMut(&mut Self, Value) -> Value,
    ) -> Rows {
        Rows {
            values: change(self, rows.values),
            mask: rows.mask.map(|mask| change(self, mask)),
        }
    }

    /// For each time `t` of `wanted`, the latest of `rows` that is not later than `t + shift`, or
    /// the first row if all are later. `held` is the grid of `rows`.
    pub(super) fn nearest_rows(
        &mut self,
        rows: Rows,
        held: Grid,
        wanted: Grid,
        shift: i64,
    ) -> Rows {
        let times = self.times(wanted);
        let row_count = self.time_count(held);
        let since_first = self.add_int(times, shift - held.first);
        let last_row = self.add_int(row_count, -1);
        let indexes = self.divide_int(since_first, held.step);
        let indexes = self.clamp_indexes(indexes, last_row);
        self.map_rows(rows, |this, tensor| {
            this.draft.gather(tensor, indexes, TIME_AXIS)
        })
    }

    /// For each time `t` of `wanted`, the row at `t + shift`, or the utterance's first or last row if
    /// there is none. `held` is the span of `rows`, and has a row for each frame.
    pub(super) fn clamped_rows(
        &mut self,
        rows: Rows,
        held: Span,
        wanted: Span,
        shift: i64,
    ) -> Rows {
        if !self.has_own_lengths() {
            return self.nearest_rows(rows, held.part, wanted.part, shift);
        }
        // The models that have such shifts are not padded, so their first frame is at time 0.
        let times = self.utterance_times(wanted);
        let times = self.add_int(times, shift);
        let last_time = self.own_last_time(self.demand.framing.supplied());
        let mut indexes = self.clamp_indexes(times, last_time);
        if let Some(stream) = self.stream {
            let first_time = self.add_int(stream.origin, held.part.first);
            indexes = self.draft.op("Sub", &[indexes, first_time]);
            indexes = self.clamp_to_rows(indexes, rows.values);
        }
        self.map_rows(rows, |this, tensor| {
            this.draft.gather_for_each(tensor, indexes)
        })
    }

    /// The rows at the times of `wanted`. `held` is the span of `rows`, and a time beyond its ends
    /// is not computable. [`Demand`](crate::graph::Demand) ensures that it holds all the others.
    pub(super) fn select_rows(&mut self, rows: Rows, held: Span, wanted: Span) -> Rows {
        let is_held = self.mask_within(wanted, held.whole);
        if is_held.is_none() {
            return self.slice_rows(rows, held.part, wanted.part);
        }
        let nearest = self.nearest_rows(rows, held.part, wanted.part, 0);
        let mask = self.and_masks(nearest.mask, is_held);
        Rows { mask, ..nearest }
    }

    /// As [`Self::select_rows`], where every time of `wanted` is known to be held.
    pub(super) fn slice_rows(&mut self, rows: Rows, held: Grid, wanted: Grid) -> Rows {
        if held == wanted {
            return rows;
        }
        let held_step = held.step.max(1);
        let first_row = (wanted.first - held.first) / held_step;
        let row_step = (wanted.step / held_step).max(1);

        let count = self.time_count(wanted);
        let span = self.multiply_int(count, row_step);
        let end = self.add_int(span, first_row);
        let start = self.draft.ints(&[first_row]);
        let axis = self.draft.ints(&[TIME_AXIS]);
        let step = self.draft.ints(&[row_step]);
        self.map_rows(rows, |this, tensor| {
            this.draft.op("Slice", &[tensor, start, end, axis, step])
        })
    }
}
