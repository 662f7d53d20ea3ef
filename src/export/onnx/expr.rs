//! Writes an [`Expr`], which is what a node reads: columns of other nodes, at other times, summed or
//! chosen among.

use super::cycle::Content;
use super::draft::Value;
use super::span::Span;
use super::{Exporter, Rows};
use crate::error::{Result, ensure, error};
use crate::graph::{Expr, NodeId, Time};

/// The rows of several expressions, on one grid.
pub struct RowsOfEach {
    /// One tensor for each expression.
    pub values: Vec<Value>,
    /// True where all of them are computable.
    pub mask: Option<Value>,
}

impl Exporter<'_> {
    pub(super) fn read_all(&mut self, exprs: &[Expr], span: Span) -> Result<RowsOfEach> {
        let mut values = Vec::new();
        let mut mask = None;
        for expr in exprs {
            let rows = self.read(expr, span)?;
            values.push(rows.values);
            mask = self.and_masks(mask, rows.mask);
        }
        Ok(RowsOfEach { values, mask })
    }

    /// Reads `exprs`, and joins their columns into one tensor.
    pub(super) fn read_side_by_side(&mut self, exprs: &[Expr], span: Span) -> Result<Rows> {
        let parts = self.read_all(exprs, span)?;
        Ok(Rows {
            values: self.draft.side_by_side(&parts.values),
            mask: parts.mask,
        })
    }

    /// The rows of `expr` at the times of `span`. In a cycle, only the row of the current step.
    pub(super) fn read(&mut self, expr: &Expr, span: Span) -> Result<Rows> {
        self.check_size()?;

        // What does not depend on the cycle is computed before it, for all times at once. The cycle
        // is set aside while that is written.
        if let Some(cycle) = self.cycle.take_if(|cycle| !cycle.is_read_by(expr)) {
            let rows = self.read(expr, span)?;
            self.cycle = Some(cycle);
            return Ok(self.current_rows(rows, expr.dim()));
        }

        match expr {
            &Expr::Tap {
                node,
                column,
                width,
                scale,
            } => {
                let rows = self.read_node(node, span)?;
                let dim = self.graph.nodes[node].dim;
                let mut values = self.draft.columns(rows.values, dim, column..column + width);
                if scale != 1.0 {
                    values = self.draft.op_with_float("Mul", values, scale);
                }
                Ok(Rows { values, ..rows })
            }
            Expr::At(time, inner) => self.read_at(*time, inner, span),
            Expr::Sum(terms) => self.read_sum(terms, span),
            Expr::Else(first, None) => {
                let rows = self.read(first, span)?;
                let values = self.fill_masked(rows, 0.0);
                Ok(Rows { values, mask: None })
            }
            Expr::Else(first, Some(fallback)) => self.read_with_fallback(first, fallback, span),
            Expr::Switch(arms) => self.read_switch(arms, span),
        }
    }

    /// The rows of a node that has been written already.
    ///
    /// A cycle's nodes are sorted so that a read without a delay finds its node written. That fails
    /// only if the read has offsets that add up to zero.
    pub(super) fn written_rows(&self, node: NodeId) -> Result<Rows> {
        self.node_rows[node].ok_or_else(|| error!("the delays in its recurrence cancel each other"))
    }

    /// All columns of `node`, at the times of `span`.
    fn read_node(&mut self, node: NodeId, span: Span) -> Result<Rows> {
        if self.cycle.is_some() {
            return self.read_member(node, span.whole);
        }
        let rows = self.written_rows(node)?;
        let held = self.span_of_node(node);
        if !self.is_streamed(held) {
            return Ok(self.select_rows(rows, held, span));
        }
        ensure!(
            self.is_streamed(span),
            "it reads one row of a layer that is also read at each frame, and so cannot stream"
        );
        let selected = if span.part.first < held.part.first {
            self.recall_rows(rows, self.graph.nodes[node].dim, held.part, span.part)
        } else {
            self.slice_rows(rows, held.part, span.part)
        };
        let is_held = self.mask_within(span, held.whole);
        let mask = self.and_masks(selected.mask, is_held);
        Ok(Rows { mask, ..selected })
    }

    /// For each time of `span`, the row of `inner` at the time that `time` maps it to.
    fn read_at(&mut self, time: Time, inner: &Expr, span: Span) -> Result<Rows> {
        let inner_span = self.span_through(span, time);
        let rows = self.read(inner, inner_span)?;
        Ok(match time {
            // In these two cases `inner_span` is `span` shifted, so the rows match one to one.
            Time::Shift(_) => rows,
            Time::Floor(period) if span.part.step % i64::from(period) == 0 => rows,

            Time::Floor(_) => self.nearest_rows(rows, inner_span.part, span.part, 0),
            Time::Fixed(_) => self.map_rows(rows, |this, row| this.repeat_row(row, span.part)),
            Time::Clamped(shift) => {
                let nearest = self.clamped_rows(rows, inner_span, span, shift.into());
                let is_supplied = self.mask_within(span, self.demand.framing.supplied());
                let mask = self.and_masks(nearest.mask, is_supplied);
                Rows { mask, ..nearest }
            }
        })
    }

    fn read_sum(&mut self, terms: &[Expr], span: Span) -> Result<Rows> {
        let terms = self.read_all(terms, span)?;
        let mut sum = terms.values[0];
        for &term in &terms.values[1..] {
            sum = self.draft.op("Add", &[sum, term]);
        }
        Ok(Rows {
            values: sum,
            mask: terms.mask,
        })
    }

    /// The rows of `first` where they are computable, and those of `fallback` elsewhere.
    fn read_with_fallback(&mut self, first: &Expr, fallback: &Expr, span: Span) -> Result<Rows> {
        let first = self.read(first, span)?;
        let fallback = self.read(fallback, span)?;
        let Some(first_is_computable) = first.mask else {
            return Ok(first);
        };
        // `first` is chosen only where it is computable, so it needs no mask of its own.
        let first = Rows {
            mask: None,
            ..first
        };
        Ok(self.choose(first_is_computable, first, fallback))
    }

    /// At time `t`, the row of arm number `t mod arms.len()`.
    fn read_switch(&mut self, arms: &[Expr], span: Span) -> Result<Rows> {
        let mut chosen = self.read(&arms[0], span)?;
        for (phase, arm) in arms.iter().enumerate().skip(1) {
            let rows = self.read(arm, span)?;
            let uses_arm = self.mask_of_phase(span.part, arms.len() as i64, phase as i64);
            let uses_arm = self.current_row(uses_arm, Content::Mask);
            chosen = self.choose(uses_arm, rows, chosen);
        }
        Ok(chosen)
    }

    /// The values of `rows`, with `filler` in the rows that are not computable.
    pub(super) fn fill_masked(&mut self, rows: Rows, filler: f32) -> Value {
        let Some(mask) = rows.mask else {
            return rows.values;
        };
        let filler = self.draft.float(filler);
        self.draft.op("Where", &[mask, rows.values, filler])
    }

    /// The rows of `if_true` where `condition` holds, and those of `if_false` elsewhere.
    fn choose(&mut self, condition: Value, if_true: Rows, if_false: Rows) -> Rows {
        // Not every runtime has `Where` for booleans, so the mask is written in logic: a row is
        // computable if each side is either not chosen or computable.
        let negation = self.draft.op("Not", &[condition]);
        let true_side = if_true
            .mask
            .map(|mask| self.draft.op("Or", &[negation, mask]));
        let false_side = if_false
            .mask
            .map(|mask| self.draft.op("Or", &[condition, mask]));

        let values = self
            .draft
            .op("Where", &[condition, if_true.values, if_false.values]);
        let mask = self.and_masks(true_side, false_side);
        Rows { values, mask }
    }
}
