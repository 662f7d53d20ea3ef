//! Grids of times as tensors, and the moving of rows from one grid to another. Sizes are lists of one number.

use super::draft::Value;
use super::proto::Element;
use super::{Exporter, Rows};
use crate::graph::{Framing, Grid};

impl Exporter<'_> {
    fn input_size(&mut self, axis: i64) -> Value {
        let (shape, axis) = (
            self.draft.op("Shape", &[self.features]),
            self.draft.ints(&[axis]),
        );
        self.draft.gather(shape, axis, 0)
    }

    pub(super) fn frames(&mut self) -> Value {
        self.input_size(1)
    }

    pub(super) fn plus(&mut self, x: Value, term: i64) -> Value {
        if term == 0 {
            x
        } else {
            self.draft.with_ints("Add", x, &[term])
        }
    }

    fn times_by(&mut self, x: Value, factor: i64) -> Value {
        if factor == 1 {
            x
        } else {
            self.draft.with_ints("Mul", x, &[factor])
        }
    }

    /// Rounds towards zero. The step of a single time counts as 1.
    pub(super) fn steps_in(&mut self, x: Value, step: i64) -> Value {
        if step <= 1 {
            x
        } else {
            self.draft.with_ints("Div", x, &[step])
        }
    }

    /// Keeps indexes from 0 to `last`.
    pub(super) fn clamp(&mut self, indexes: Value, last: Value) -> Value {
        let indexes = self.draft.with_ints("Max", indexes, &[0]);
        self.draft.op("Min", &[indexes, last])
    }

    fn end(&mut self) -> Value {
        let frames = self.frames();
        match self.demand.framing {
            Framing::Frames { stride, .. } => {
                let last = self.plus(frames, -1);
                let strides = self.steps_in(last, stride as i64);
                self.times_by(strides, stride as i64)
            }
            Framing::Embedding { least } => {
                let excess = self.plus(frames, -(least as i64));
                self.draft.with_ints("Max", excess, &[0])
            }
        }
    }

    /// The time that `grid` does not pass, plus `more`.
    fn last(&mut self, grid: Grid, more: i64) -> Value {
        if !grid.grows {
            return self.draft.ints(&[grid.last + more]);
        }
        let end = self.end();
        self.plus(end, grid.last + more)
    }

    pub(super) fn count(&mut self, grid: Grid) -> Value {
        let length = self.last(grid, grid.step.max(1) - grid.first);
        self.steps_in(length, grid.step)
    }

    pub(super) fn times(&mut self, grid: Grid) -> Value {
        let [first, step] = [grid.first, grid.step.max(1)]
            .map(|time| self.draft.constant(Element::Int64, &[], &[time]));
        let limit = self.last(grid, 1);
        let limit = self.draft.with_ints("Squeeze", limit, &[0]);
        self.draft.op("Range", &[first, limit, step])
    }

    /// Repeats one row at all times of `grid`.
    pub(super) fn spread(&mut self, row: Value, grid: Grid) -> Value {
        if grid.is_single() {
            return row;
        }
        let (count, one) = (self.count(grid), self.draft.ints(&[1]));
        let shape = self.draft.op_with("Concat", &[one, count, one], "axis", 0);
        self.draft.op("Expand", &[row, shape])
    }

    /// One row of these values for each utterance.
    pub(super) fn constant_row(&mut self, values: &[f32]) -> Value {
        let (batch, rest) = (
            self.input_size(0),
            self.draft.ints(&[1, values.len() as i64]),
        );
        let (row, shape) = (
            self.draft.floats(values),
            self.draft.op_with("Concat", &[batch, rest], "axis", 0),
        );
        self.draft.op("Expand", &[row, shape])
    }

    fn as_mask(&mut self, flags: Value) -> Value {
        self.draft.with_ints("Unsqueeze", flags, &[0, 2])
    }

    pub(super) fn both(&mut self, first: Option<Value>, second: Option<Value>) -> Option<Value> {
        match (first, second) {
            (Some(first), Some(second)) if first != second => {
                Some(self.draft.op("And", &[first, second]))
            }
            _ => first.or(second),
        }
    }

    /// Which times of `grid` lie between the first and the last of `bounds`.
    pub(super) fn lies_in(&mut self, grid: Grid, bounds: Grid) -> Option<Value> {
        if bounds.spans(grid) {
            return None;
        }
        let (times, last) = (self.times(grid), self.last(bounds, 0));
        let has_begun = self
            .draft
            .with_ints("GreaterOrEqual", times, &[bounds.first]);
        let goes_on = self.draft.op("LessOrEqual", &[times, last]);
        let is_inside = self.draft.op("And", &[has_begun, goes_on]);
        Some(self.as_mask(is_inside))
    }

    /// Which times of `grid` leave the remainder `phase`.
    pub(super) fn has_phase(&mut self, grid: Grid, period: i64, phase: i64) -> Value {
        let times = self.times(grid);
        let phases = self.draft.with_ints("Mod", times, &[period]);
        let has_it = self.draft.with_ints("Equal", phases, &[phase]);
        self.as_mask(has_it)
    }

    pub(super) fn on_each(
        &mut self,
        rows: Rows,
        mut change: impl FnMut(&mut Self, Value) -> Value,
    ) -> Rows {
        Rows {
            values: change(self, rows.values),
            exists: rows.exists.map(|mask| change(self, mask)),
        }
    }

    /// For each time of `grid` plus `shift`, the last row of `held` that is not later, or else its first.
    pub(super) fn nearest(&mut self, rows: Rows, held: Grid, grid: Grid, shift: i64) -> Rows {
        let (times, count) = (self.times(grid), self.count(held));
        let (since, last) = (self.plus(times, shift - held.first), self.plus(count, -1));
        let indexes = self.steps_in(since, held.step);
        let indexes = self.clamp(indexes, last);
        self.on_each(rows, |this, tensor| this.draft.gather(tensor, indexes, 1))
    }

    /// The rows at the times of `grid`. Those that `held` lacks are not computable.
    pub(super) fn take(&mut self, rows: Rows, held: Grid, grid: Grid) -> Rows {
        if held == grid {
            return rows;
        }
        if let is_inside @ Some(_) = self.lies_in(grid, held) {
            let rows = self.nearest(rows, held, grid, 0);
            return Rows {
                exists: self.both(rows.exists, is_inside),
                ..rows
            };
        }
        let (start, stride) = (
            (grid.first - held.first) / held.step.max(1),
            (grid.step / held.step.max(1)).max(1),
        );
        let count = self.count(grid);
        let length = self.times_by(count, stride);
        let end = self.plus(length, start);
        let [start, axis, stride] = [start, 1, stride].map(|number| self.draft.ints(&[number]));
        self.on_each(rows, |this, tensor| {
            this.draft.op("Slice", &[tensor, start, end, axis, stride])
        })
    }
}
