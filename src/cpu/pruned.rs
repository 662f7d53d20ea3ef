//! A linear step whose weights are mostly zeros, as a sparse product.

use super::sparse::{PANEL, multiply_band};
use super::{Inputs, Isa, RowsMut, View};
use crate::error::Result;
use crate::ops::{Block, Precision, SparseLines};

/// In dense f32 multiply-adds: what a sparse one costs, and what it costs to turn one input or output into a panel and
/// back. `cargo bench --bench pruned` measures the outcome.
const ENTRY_COST: usize = 4;
const COLUMN_COST: usize = 60;

pub struct Pruned {
    lines: SparseLines,
    values: Vec<f32>,
    /// The first place of each tap among the inputs, and their number.
    tap_starts: Vec<usize>,
}

impl Pruned {
    /// `None` if the dense multiply in this precision is faster.
    pub fn new(precision: Precision, weights: &[View<f32>], blocks: &[Block]) -> Option<Self> {
        let runs = || blocks.iter().flat_map(|block| &block.runs);
        let mut tap_starts = vec![0; runs().map(|run| run.tap + 2).max()?];
        runs().for_each(|run| {
            tap_starts[run.tap + 1] = tap_starts[run.tap + 1].max(run.column + run.width)
        });
        (1..tap_starts.len()).for_each(|tap| tap_starts[tap] += tap_starts[tap - 1]);
        let outputs_of = |block: &Block| weights[block.weights].layout.rows;
        let dense: usize = blocks
            .iter()
            .map(|block| outputs_of(block) * weights[block.weights].layout.cols)
            .sum();
        let speed = match precision {
            Precision::Int8 => 3,
            Precision::Bf16 => 2,
            _ => 1,
        };
        let columns = tap_starts.last()? + blocks.iter().map(outputs_of).sum::<usize>();
        let most = (dense / speed).checked_sub(COLUMN_COST * columns)? / ENTRY_COST;
        // A convolution's blocks share their weights, which a list of entries would repeat. A first count spares a
        // dense layer the list.
        let rows = weights
            .iter()
            .flat_map(|matrix| (0..matrix.layout.rows).map(move |row| (matrix, row)));
        let mut counts = rows.map(|(matrix, row)| {
            (0..matrix.layout.cols)
                .filter(|&k| matrix.get(row, k) != 0.0)
                .count()
        });
        if weights.len() != blocks.len() || most > u32::MAX as usize {
            return None;
        }
        counts.try_fold(most, usize::checked_sub)?;

        let (mut lines, mut values) = (
            SparseLines {
                starts: vec![0],
                entries: Vec::new(),
            },
            Vec::new(),
        );
        for block in blocks {
            if block.target != lines.count() {
                return None;
            }
            for output in 0..outputs_of(block) {
                for (run, k) in block
                    .runs
                    .iter()
                    .flat_map(|run| (0..run.width).map(move |k| (run, k)))
                {
                    let value = weights[block.weights].get(output, run.depth + k);
                    if value != 0.0 {
                        lines.entries.push([
                            (tap_starts[run.tap] + run.column + k) as u32,
                            values.len() as u32,
                        ]);
                        values.push(value);
                    }
                }
                lines.starts.push(values.len() as u32);
            }
        }
        Some(Self {
            lines,
            values,
            tap_starts,
        })
    }

    pub fn run(&self, isa: Isa, inputs: Inputs, out: &mut RowsMut) -> Result<()> {
        let fill = |first: usize, frames: usize, panel: &mut [[f32; PANEL]]| {
            for (tap, bounds) in self.tap_starts.windows(2).enumerate() {
                // A few columns at a time, so that the lines being filled stay in the first cache.
                for (piece, lines) in panel[bounds[0]..bounds[1]].chunks_mut(64).enumerate() {
                    for frame in 0..frames.min(PANEL) {
                        let values = &inputs.row(tap, first + frame)[64 * piece..];
                        lines
                            .iter_mut()
                            .zip(values)
                            .for_each(|(line, &value)| line[frame] = value);
                    }
                }
            }
        };
        let (depth, sparse) = (
            self.tap_starts[self.tap_starts.len() - 1],
            (Some(&self.values[..]), &self.lines, 0),
        );
        multiply_band(
            isa,
            (1.0, 0.0),
            sparse,
            (depth, fill),
            (out.reborrow(), true),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::{Layout, Run};

    #[test]
    fn only_a_large_layer_with_few_values_runs_as_sparse() {
        let is_sparse = |size: usize, one_in: usize| {
            let values: Vec<_> = (0..size * size)
                .map(|at| f32::from(at % one_in == 0))
                .collect();
            let block = Block {
                weights: 0,
                target: 0,
                runs: vec![Run {
                    tap: 0,
                    column: 0,
                    width: size,
                    depth: 0,
                }],
            };
            Pruned::new(
                Precision::F32,
                &[View {
                    values: &values,
                    layout: Layout::dense(size, size),
                }],
                &[block],
            )
            .is_some()
        };
        assert_eq!(
            [is_sparse(300, 41), is_sparse(300, 2), is_sparse(20, 41)],
            [true, false, false]
        );
    }
}
