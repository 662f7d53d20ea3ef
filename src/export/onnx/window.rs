//! Sums over a window of frames, as statistics pooling needs them.
//!
//! The sum over a window is the difference of two running sums, which costs the same at any width.
//! The running sums begin with a zero, so entry n is the sum of the first n rows. A window that
//! reaches past either end of the input is cut off there.
//!
//! For the window from `t - 1` to `t + 1`, on an input of one column:
//!
//! ```text
//! t                                 0   1   2   3   4
//! input                             1   2   3   4   5
//! running sums                  0   1   3   6  10  15
//! start: rows up to t - 2           0   0   1   2   3
//! end:   rows up to t + 1           2   3   4   5   5
//! running[end] - running[start]     3   6   9  12   9
//! ```
//!
//! Rows that are not computable count as zeros. The number of frames in a window is the same sum,
//! taken over the input's mask.

use super::draft::Value;
use super::proto::Element;
use super::span::Span;
use super::{Exporter, Rows, TIME_AXIS};
use crate::error::Result;
use crate::graph::{Expr, Grid, Window};

/// The rows of the input that each output sums. Both lists have one index for each output.
#[derive(Clone, Copy)]
struct RowRanges {
    starts: Value,
    /// One past the last row.
    ends: Value,
}

impl Exporter<'_> {
    /// The moments of `input` over `window`, at the times of `span`.
    pub(super) fn window(&mut self, window: Window, input: &Expr, span: Span) -> Result<Rows> {
        let input_span = self.span_summed(window, input, span)?;
        let mut rows = self.read(input, input_span)?;
        let is_own = self.mask_of_own_rows(input_span);
        rows.mask = self.and_masks(rows.mask, is_own);

        let grid = span.part;
        let input_grid = input_span.part;
        let values = self.fill_masked(rows, 0.0);
        let ones = self.ones_where_computable(rows, input_grid);
        let ranges = RowRanges {
            starts: self.rows_up_to(input_grid, grid, i64::from(window.first - 1)),
            ends: self.rows_up_to(input_grid, grid, i64::from(window.last)),
        };
        let frame_counts = self.sum_ranges(ones, ranges, grid);

        let mut moments = Vec::new();
        if window.moments.count {
            // The counts come from a mask, which utterances may share. Adding a row of zeros
            // repeats them for each utterance of the batch.
            let zero = self.constant_row(&[0.0]);
            moments.push(self.draft.op("Add", &[frame_counts, zero]));
        }
        moments.push(self.sum_ranges(values, ranges, grid));
        if window.moments.squares {
            let squares = self.draft.op("Mul", &[values, values]);
            moments.push(self.sum_ranges(squares, ranges, grid));
        }

        // An output is computable if its window has a frame, and its time is a multiple of the
        // period.
        let has_frames = self.draft.op_with_float("Greater", frame_counts, 0.0);
        let is_on_period = if window.period > 1 {
            Some(self.mask_of_phase(grid, window.period.into(), 0))
        } else {
            None
        };
        Ok(Rows {
            values: self.draft.side_by_side(&moments),
            mask: self.and_masks(Some(has_frames), is_on_period),
        })
    }

    /// The mask of `rows` as floats: 1 for a computable row, and 0 for any other.
    fn ones_where_computable(&mut self, rows: Rows, grid: Grid) -> Value {
        let mask = rows.mask.unwrap_or_else(|| {
            let always = self.mask_row(true);
            self.repeat_row(always, grid)
        });
        self.draft.cast(mask, Element::Float)
    }

    /// For each time `t` of `grid`, how many times of `input_grid` are not later than `t + offset`.
    fn rows_up_to(&mut self, input_grid: Grid, grid: Grid, offset: i64) -> Value {
        let times = self.times(grid);
        let row_count = self.time_count(input_grid);
        let spans = self.add_int(times, offset - input_grid.first + input_grid.step);
        let rows = self.divide_int(spans, input_grid.step);
        self.clamp_indexes(rows, row_count)
    }

    /// For each time of `grid`, the sum of the rows of `input` in its range.
    fn sum_ranges(&mut self, input: Value, ranges: RowRanges, grid: Grid) -> Value {
        // Subtracting two long running sums would lose most digits of an f32, so they are f64. If
        // there is only one window, it starts at the first row and nothing is subtracted. Its sum
        // stays in f32, to round as Kaldi does. That matters for a constant column, whose standard
        // deviation comes from rounding errors alone.
        let precision = if grid.is_single() {
            Element::Float
        } else {
            Element::Double
        };
        // `Pad` takes the amounts before each of the three axes, and then those after.
        let after_zero_row = self.draft.op_with_ints("Pad", input, &[0, 1, 0, 0, 0, 0]);
        let terms = self.draft.cast(after_zero_row, precision);
        let axis = self.draft.int(TIME_AXIS);
        let running = self.draft.op("CumSum", &[terms, axis]);

        let at_ends = self.draft.gather(running, ranges.ends, TIME_AXIS);
        let at_starts = self.draft.gather(running, ranges.starts, TIME_AXIS);
        let sums = self.draft.op("Sub", &[at_ends, at_starts]);
        self.draft.cast(sums, Element::Float)
    }
}
