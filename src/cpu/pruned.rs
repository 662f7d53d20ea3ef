//! A layer whose weights are mostly zeros, run as a sparse product.
//!
//! The layer computes `inputs * weights^T`, with a row for each frame. The sparse kernel wants the
//! sparse matrix on the left, so this computes the transpose, `weights * inputs^T`. Each lane of a
//! vector is then a different frame, so a weight is loaded once and multiplies [`PANEL_WIDTH`]
//! frames.

use super::sparse::{
    Orientation, PANEL_WIDTH, PanelLine, PanelSource, SparseRows, SparseView, multiply_band,
};
use super::{Inputs, Isa, RowsMut, View};
use crate::error::Result;
use crate::ops::{Blend, Block, SparseLines};
use crate::tuning;

/// A layer's weights that are not zero.
pub struct Pruned {
    /// For each output, the input columns whose weights are not zero. They are counted across all
    /// taps, laid side by side.
    lines: SparseLines,
    values: Vec<f32>,
    /// The index of each tap's first column, and at the end the number of columns.
    tap_starts: Vec<usize>,
}

/// Whether a layer has the form that [`Pruned`] needs.
pub fn can_run(weights: &[View<f32>], blocks: &[Block]) -> bool {
    // The blocks of a convolution share their weights, which a list of entries would repeat.
    let shares_weights = weights.len() != blocks.len();
    let reads_nothing = blocks.iter().all(|block| block.runs.is_empty());
    if shares_weights || reads_nothing {
        return false;
    }
    // Line `n` makes output column `n`, so the blocks must fill the output in order.
    let mut next_output = 0;
    for block in blocks {
        if block.target != next_output {
            return false;
        }
        next_output += weights[block.weights].layout.rows;
    }
    true
}

impl Pruned {
    /// The rows to give [`run`](Self::run) at a time.
    pub const BAND_HEIGHT: usize = tuning::SPARSE_BAND_PANELS * PANEL_WIDTH;

    /// Lists the weights that are not zero.
    ///
    /// # Panics
    /// If the layer cannot run as a sparse product. [`choose_multiply`](super::choose_multiply)
    /// never chooses this for such a layer.
    pub fn new(weights: &[View<f32>], blocks: &[Block]) -> Self {
        assert!(
            can_run(weights, blocks),
            "this layer cannot run as a sparse product"
        );
        let mut tap_starts = vec![0];
        for (tap, width) in Block::tap_widths(blocks).into_iter().enumerate() {
            tap_starts.push(tap_starts[tap] + width);
        }

        let lines = SparseLines {
            starts: vec![0],
            entries: Vec::new(),
        };
        let mut pruned = Self {
            lines,
            values: Vec::new(),
            tap_starts,
        };
        for block in blocks {
            let matrix = weights[block.weights];
            for output in 0..matrix.layout.rows {
                pruned.push_line(block, matrix, output);
            }
        }
        pruned
    }

    /// Appends the line for row `output` of a block's `matrix`.
    fn push_line(&mut self, block: &Block, matrix: View<f32>, output: usize) {
        for run in &block.runs {
            let first_index = self.tap_starts[run.tap] + run.column;
            for k in 0..run.width {
                let value = matrix.get(output, run.depth + k);
                if value != 0.0 {
                    let index = (first_index + k) as u32;
                    let position = self.values.len() as u32;
                    self.lines.entries.push([index, position]);
                    self.values.push(value);
                }
            }
        }
        self.lines.starts.push(self.values.len() as u32);
    }

    /// Writes the product of one band of `inputs` to `out`.
    pub fn run(&self, isa: Isa, inputs: Inputs, out: &mut RowsMut) -> Result<()> {
        let matrix = SparseView {
            lines: &self.lines,
            values: Some(&self.values[..]),
        };
        let weights = SparseRows {
            matrix,
            first_row: 0,
        };
        let frames = TransposedInputs {
            inputs,
            tap_starts: &self.tap_starts,
        };
        multiply_band(
            isa,
            Blend::overwriting(),
            weights,
            &frames,
            out.reborrow(),
            Orientation::Transposed,
        )
    }
}

/// A layer's inputs as a matrix with a row for each column of each tap, and a column for each
/// frame.
struct TransposedInputs<'a> {
    inputs: Inputs<'a>,
    tap_starts: &'a [usize],
}

impl PanelSource<f32> for TransposedInputs<'_> {
    fn rows(&self) -> usize {
        self.tap_starts[self.tap_starts.len() - 1]
    }

    #[inline]
    fn fill(&self, first_frame: usize, frames: usize, panel: &mut [PanelLine<f32>]) {
        // Each frame writes to every line, so a few lines are finished while they are cached.
        const PIECE: usize = tuning::LINES_FILLED_TOGETHER;
        for (tap, bounds) in self.tap_starts.windows(2).enumerate() {
            let tap_lines = &mut panel[bounds[0]..bounds[1]];
            for (piece, lines) in tap_lines.chunks_mut(PIECE).enumerate() {
                // The `min` lets the compiler drop the bounds check of `line[frame]`.
                for frame in 0..frames.min(PANEL_WIDTH) {
                    let values = &self.inputs.row(tap, first_frame + frame)[piece * PIECE..];
                    for (line, &value) in lines.iter_mut().zip(values) {
                        line[frame] = value;
                    }
                }
            }
        }
    }
}
