//! Multiplies frames by a fixed matrix, such as the mel filters, the cosine transform or an LDA.
//!
//! It uses the engine's kernel, in which a frame's result does not depend on the other frames of
//! its batch. That is why features do not depend on how a stream is cut.

use std::ops::Range;

use crate::cpu::{Inputs, Isa, Linear, RowsMut, Scratch, Sources, View, memory};
use crate::error::{Result, ensure};
use crate::matrix::Matrix;
use crate::ops::{Block, Layout, Run, Stage, Tap};

/// A matrix that is packed for the CPU's kernel, and what follows the multiply.
pub struct Projection {
    linear: Linear,
    /// Applied to each output in turn, such as a bias or a logarithm.
    stages: Vec<Stage>,
    /// The values of one input frame.
    inputs: usize,
    /// The values of one output frame.
    pub outputs: usize,
}

impl Projection {
    /// `weights` has a row for each output, and a column for each input.
    pub fn new(weights: &Matrix, stages: Vec<Stage>) -> Result<Self> {
        Self::in_bands(weights, weights.rows(), stages)
    }

    /// As [`new`](Self::new), for a matrix whose non-zero weights lie near a diagonal.
    ///
    /// The rows are cut into bands of `band_height`. Each band skips the columns at its left and
    /// right that hold only zeros.
    pub fn in_bands(weights: &Matrix, band_height: usize, stages: Vec<Stage>) -> Result<Self> {
        let outputs = weights.rows();
        let inputs = weights.cols();
        let whole = Layout::dense(outputs, inputs);
        let mut views = Vec::new();
        let mut blocks = Vec::new();
        for first_row in (0..outputs).step_by(band_height) {
            let rows = first_row..outputs.min(first_row + band_height);
            let columns = used_columns(weights, rows.clone());
            blocks.push(Block {
                weights: views.len(),
                target: first_row,
                runs: vec![Run {
                    tap: 0,
                    column: columns.start,
                    width: columns.len(),
                    depth: 0,
                }],
            });
            views.push(View {
                values: weights.as_slice(),
                layout: whole.part(first_row, rows.len(), columns.start, columns.len()),
            });
        }
        Ok(Self {
            linear: Linear::packed(Isa::chosen()?, &views, 1.0, &blocks)?,
            stages,
            inputs,
            outputs,
        })
    }

    /// One of Kaldi's transforms, for frames of dimension `dim`. If the matrix has one column more
    /// than that, the last is an offset.
    pub fn transform(matrix: &Matrix, dim: usize) -> Result<Self> {
        let rows = matrix.rows();
        let cols = matrix.cols();
        let has_offset = cols == dim + 1;
        ensure!(
            rows > 0 && dim > 0 && (cols == dim || has_offset),
            "a {rows}x{cols} transform does not fit features of dimension {dim}"
        );
        let mut stages = Vec::new();
        if has_offset {
            let offset = matrix.each_row().map(|row| row[dim]).collect();
            stages.push(Stage::Shift(offset));
        }
        Self::new(&matrix.part(0..rows, 0..dim), stages)
    }

    /// Fills `out` with output frames. Their inputs begin `step` values apart in `input`.
    ///
    /// A step shorter than an input frame makes the inputs overlap, which splices frames without
    /// copying them.
    pub fn apply(&self, input: &[f32], step: usize, out: &mut [f32]) {
        let taps = [Tap {
            column: 0,
            width: self.inputs,
            scale: 1.0,
            target: 0,
        }];
        let frames = out.len() / self.outputs;
        // The kernel finds the inputs of a batch of frames by 32-bit offsets.
        let addressable_frames = u32::MAX as usize / step;
        let batch_frames = self.linear.band_height(frames);
        let batch_frames = batch_frames.min(addressable_frames).max(1);
        let offsets: Vec<u32> = (0..batch_frames.min(frames))
            .map(|frame| (frame * step) as u32)
            .collect();

        let mut scratch = Scratch::default();
        let out = RowsMut::new(out, Layout::dense(frames, self.outputs));
        for (first_frame, mut batch) in out.bands(batch_frames) {
            let inputs = Inputs {
                sources: Sources::whole(&input[first_frame * step..]),
                taps: &taps,
                offsets: &offsets,
                pitch: 0,
                phases: &[],
            };
            let accumulate = false;
            // No stage here has an operand, so these are never read.
            let operands = inputs;
            self.linear.multiply(
                inputs,
                accumulate,
                &self.stages,
                operands,
                &mut batch,
                &mut scratch,
            );
        }
    }

    /// The projection of each row of `frames`, which must have a column for each input.
    pub fn of(&self, frames: &Matrix) -> Result<Matrix> {
        let mut values = memory::zeroed(frames.rows() * self.outputs)?;
        self.apply(frames.as_slice(), self.inputs, &mut values);
        Ok(Matrix::from_rows(self.outputs, values))
    }
}

/// The columns from the first to the last in which any of `rows` has a non-zero weight. If all are
/// zero it is the first column, since the kernel needs at least one.
fn used_columns(weights: &Matrix, rows: Range<usize>) -> Range<usize> {
    let is_used = |&column: &usize| rows.clone().any(|row| weights[(row, column)] != 0.0);
    let first = (0..weights.cols()).find(is_used).unwrap_or(0);
    let last = (0..weights.cols()).rfind(is_used).unwrap_or(0);
    first..last + 1
}
