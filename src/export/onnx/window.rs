//! Sums over frames.

use super::draft::Value;
use super::proto::Element;
use super::{Exporter, Rows};
use crate::error::Result;
use crate::graph::{Expr, Grid, Window};

impl Exporter<'_> {
    pub(super) fn window(&mut self, window: Window, input: &Expr, grid: Grid) -> Result<Rows> {
        let held = self.demand.summed(window, input, grid)?;
        let rows = self.read(input, held)?;
        let values = self.or_number(rows, 0.0);
        let exists = rows.exists.unwrap_or_else(|| {
            let always = self.draft.flag(true);
            self.spread(always, held)
        });
        let ones = self.draft.cast(exists, Element::Float);
        let bounds = [window.first - 1, window.last]
            .map(|offset| self.rows_up_to(held, grid, offset.into()));
        let count = self.sums(ones, grid, bounds);
        let mut parts = Vec::new();
        if window.moments.count {
            let zero = self.constant_row(&[0.0]);
            parts.push(self.draft.op("Add", &[count, zero]));
        }
        parts.push(self.sums(values, grid, bounds));
        if window.moments.squares {
            let squares = self.draft.op("Mul", &[values, values]);
            parts.push(self.sums(squares, grid, bounds));
        }
        let has_frames = self.draft.with_float("Greater", count, 0.0);
        let is_due = (window.period > 1).then(|| self.has_phase(grid, window.period.into(), 0));
        Ok(Rows {
            values: self.draft.side_by_side(&parts),
            exists: self.both(Some(has_frames), is_due),
        })
    }

    /// For each time of `grid` plus `offset`, how many rows of `held` are not later.
    fn rows_up_to(&mut self, held: Grid, grid: Grid, offset: i64) -> Value {
        let (times, count) = (self.times(grid), self.count(held));
        let lengths = self.plus(times, offset - held.first + held.step);
        let rows = self.steps_in(lengths, held.step);
        self.clamp(rows, count)
    }

    /// For each time of `grid`, the sum of the rows from its start to before its end.
    fn sums(&mut self, x: Value, grid: Grid, [starts, ends]: [Value; 2]) -> Value {
        // Differences of running sums cost the same at any width, but would cancel in single precision. A single sum
        // starts at the first row, and adding in Kaldi's order and precision gives Kaldi's deviation of a constant.
        let precision = if grid.is_single() {
            Element::Float
        } else {
            Element::Double
        };
        let x = self.draft.with_ints("Pad", x, &[0, 1, 0, 0, 0, 0]);
        let (x, axis) = (
            self.draft.cast(x, precision),
            self.draft.constant(Element::Int64, &[], &[1i64]),
        );
        let running = self.draft.op("CumSum", &[x, axis]);
        let pair = [ends, starts].map(|indexes| self.draft.gather(running, indexes, 1));
        let sums = self.draft.op("Sub", &pair);
        self.draft.cast(sums, Element::Float)
    }
}
