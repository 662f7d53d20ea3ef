//! A fixed matrix applied to frames with the engine's kernel, so a frame's result does not depend on its neighbours.

use crate::cpu::{Inputs, Isa, Linear, RowsMut, Scratch, Sources, View};
use crate::error::{Result, ensure};
use crate::matrix::Matrix;
use crate::ops::{Block, Layout, Run, Stage, Tap};

pub struct Projection {
    linear: Linear,
    stages: Vec<Stage>,
    inputs: usize,
    pub outputs: usize,
}

impl Projection {
    /// `weights` has a row for each output.
    pub fn new(weights: &Matrix, stages: Vec<Stage>) -> Result<Self> {
        Self::in_bands(weights, weights.rows(), stages)
    }

    /// Each `height` rows of `weights` skip the columns at their sides that hold only zeros.
    pub fn in_bands(weights: &Matrix, height: usize, stages: Vec<Stage>) -> Result<Self> {
        let (outputs, inputs) = (weights.rows(), weights.cols());
        let (mut views, mut blocks) = (Vec::new(), Vec::new());
        for target in (0..outputs).step_by(height) {
            let rows = height.min(outputs - target);
            let is_used =
                |&col: &usize| (target..target + rows).any(|row| weights[(row, col)] != 0.0);
            let column = (0..inputs).find(is_used).unwrap_or(0);
            let width = (0..inputs).rfind(is_used).unwrap_or(0) + 1 - column;
            blocks.push(Block {
                weights: views.len(),
                target,
                runs: vec![Run {
                    tap: 0,
                    column,
                    width,
                    depth: 0,
                }],
            });
            let layout = Layout::dense(outputs, inputs).part(target, rows, column, width);
            views.push(View {
                values: weights.as_slice(),
                layout,
            });
        }
        Ok(Self {
            linear: Linear::packed(Isa::chosen()?, &views, 1.0, &blocks)?,
            stages,
            inputs,
            outputs,
        })
    }

    /// Kaldi's transform of frames of dimension `dim`: linear, or with an offset in one more column.
    pub fn transform(matrix: &Matrix, dim: usize) -> Result<Self> {
        let (rows, cols) = (matrix.rows(), matrix.cols());
        ensure!(
            rows > 0 && dim > 0 && (cols == dim || cols == dim + 1),
            "a {rows}x{cols} transform does not fit features of dimension {dim}"
        );
        let offset =
            (cols > dim).then(|| Stage::Shift(matrix.each_row().map(|row| row[dim]).collect()));
        Self::new(&matrix.part(0..rows, 0..dim), Vec::from_iter(offset))
    }

    /// Fills `out` with rows. Their inputs begin `step` values apart, and overlap if frames are spliced.
    pub fn apply(&self, input: &[f32], step: usize, out: &mut [f32]) {
        let taps = [Tap {
            column: 0,
            width: self.inputs,
            scale: 1.0,
            target: 0,
        }];
        let (rows, mut scratch) = (out.len() / self.outputs, Scratch::default());
        let height = self
            .linear
            .band_height(rows)
            .min(u32::MAX as usize / step)
            .max(1);
        let offsets: Vec<u32> = (0..height.min(rows))
            .map(|row| (row * step) as u32)
            .collect();
        for (first, mut band) in RowsMut::new(out, Layout::dense(rows, self.outputs)).bands(height)
        {
            let sources = Sources::whole(&input[first * step..]);
            let inputs = Inputs {
                sources,
                taps: &taps,
                offsets: &offsets,
                pitch: 0,
            };
            self.linear
                .multiply(inputs, false, &self.stages, inputs, &mut band, &mut scratch);
        }
    }

    pub fn of(&self, frames: &Matrix) -> Result<Matrix> {
        let mut values = crate::cpu::memory::zeroed(frames.rows() * self.outputs)?;
        self.apply(frames.as_slice(), self.inputs, &mut values);
        Ok(Matrix::from_rows(self.outputs, values))
    }
}
