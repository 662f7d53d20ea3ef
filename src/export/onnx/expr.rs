//! What a node reads: taps, changes of time, and choices.

use super::draft::Value;
use super::{Exporter, Rows};
use crate::error::{Result, error};
use crate::graph::{Expr, Grid, NodeId, Time};

impl Exporter<'_> {
    /// The values of each, and where all of them are computable.
    pub(super) fn read_all(
        &mut self,
        exprs: &[Expr],
        grid: Grid,
    ) -> Result<(Vec<Value>, Option<Value>)> {
        let (mut values, mut exists) = (Vec::new(), None);
        for expr in exprs {
            let rows = self.read(expr, grid)?;
            values.push(rows.values);
            exists = self.both(exists, rows.exists);
        }
        Ok((values, exists))
    }

    /// The rows at the times of `grid`. In a cycle, it is the one row of those that the step is at.
    pub(super) fn read(&mut self, expr: &Expr, grid: Grid) -> Result<Rows> {
        self.check_size()?;
        if let Some(cycle) = self.cycle.take_if(|cycle| !cycle.feeds(expr)) {
            let rows = self.read(expr, grid)?;
            self.cycle = Some(cycle);
            return Ok(self.scanned_rows(rows, expr.dim()));
        }
        Ok(match expr {
            &Expr::Tap {
                node,
                column,
                width,
                scale,
            } => {
                let rows = match self.cycle {
                    Some(_) => self.recall(node, grid)?,
                    None => self.take(self.computed(node)?, self.demand.grids[node], grid),
                };
                let values =
                    self.draft
                        .columns(rows.values, self.graph.nodes[node].dim, column, width);
                Rows {
                    values: if scale == 1.0 {
                        values
                    } else {
                        self.draft.with_float("Mul", values, scale)
                    },
                    ..rows
                }
            }
            Expr::At(time, inner) => self.read_at(*time, inner, grid)?,
            Expr::Sum(terms) => {
                let (terms, exists) = self.read_all(terms, grid)?;
                Rows {
                    values: terms[1..]
                        .iter()
                        .fold(terms[0], |sum, &term| self.draft.op("Add", &[sum, term])),
                    exists,
                }
            }
            Expr::Else(first, None) => {
                let rows = self.read(first, grid)?;
                Rows {
                    values: self.or_number(rows, 0.0),
                    exists: None,
                }
            }
            Expr::Else(first, Some(fallback)) => {
                let (first, fallback) = (self.read(first, grid)?, self.read(fallback, grid)?);
                first.exists.map_or(first, |exists| {
                    self.choose(
                        exists,
                        Rows {
                            exists: None,
                            ..first
                        },
                        fallback,
                    )
                })
            }
            Expr::Switch(arms) => {
                let mut chosen = self.read(&arms[0], grid)?;
                for (arm, phase) in arms.iter().zip(0..).skip(1) {
                    let (rows, is_its_turn) = (
                        self.read(arm, grid)?,
                        self.has_phase(grid, arms.len() as i64, phase),
                    );
                    let is_its_turn = self.scanned(is_its_turn, None);
                    chosen = self.choose(is_its_turn, rows, chosen);
                }
                chosen
            }
        })
    }

    pub(super) fn computed(&self, node: NodeId) -> Result<Rows> {
        self.rows[node].ok_or_else(|| error!("the delays in its recurrence cancel each other"))
    }

    fn read_at(&mut self, time: Time, inner: &Expr, grid: Grid) -> Result<Rows> {
        let held = grid.through(time, self.demand.framing);
        let rows = self.read(inner, held)?;
        Ok(match time {
            Time::Shift(_) => rows,
            Time::Floor(period) if grid.step % i64::from(period) == 0 => rows,
            Time::Floor(_) => self.nearest(rows, held, grid, 0),
            Time::Fixed(_) => self.on_each(rows, |this, row| this.spread(row, grid)),
            Time::Clamped(frames) => {
                let (rows, is_supplied) = (
                    self.nearest(rows, held, grid, frames.into()),
                    self.lies_in(grid, held),
                );
                Rows {
                    exists: self.both(rows.exists, is_supplied),
                    ..rows
                }
            }
        })
    }

    /// The values, with `number` in the rows that are not computable.
    pub(super) fn or_number(&mut self, rows: Rows, number: f32) -> Value {
        let Some(exists) = rows.exists else {
            return rows.values;
        };
        let number = self.draft.float(number);
        self.draft.op("Where", &[exists, rows.values, number])
    }

    fn choose(&mut self, mask: Value, then: Rows, otherwise: Rows) -> Rows {
        // Runtimes do not all have a Where for masks.
        let inverse = self.draft.op("Not", &[mask]);
        let [first, second] = [(inverse, then), (mask, otherwise)].map(|(is_unused, rows)| {
            rows.exists
                .map(|exists| self.draft.op("Or", &[is_unused, exists]))
        });
        Rows {
            values: self
                .draft
                .op("Where", &[mask, then.values, otherwise.values]),
            exists: self.both(first, second),
        }
    }
}
