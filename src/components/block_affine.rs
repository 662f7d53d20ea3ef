//! The layer of equal diagonal blocks, nnet2's `BlockAffineComponent`.
//!
//! A file holds the blocks stacked on top of each other, as one matrix without the zeros:
//!
//! ```text
//! weights    a b 0 0        stack    a b
//!            0 0 c d                 c d
//! ```

use super::{
    BIAS, LEARNING_RATE, Layer, Stored, WEIGHTS, check_bias, read_component, times_blocks,
};
use crate::error::{Result, ensure};
use crate::matrix::Transpose::{No, Yes};
use crate::matrix::{CuBlockMatrix, CuMatrix, CuVector, Device, Matrix};
use crate::model::{Component, nnet2};

const BLOCK_COUNT: &str = "<NumBlocks>";

/// A layer whose weights are equal blocks along the diagonal: `y = B x + b`.
#[derive(Debug)]
pub struct BlockAffine {
    weights: CuBlockMatrix,
    bias: CuVector,
    /// The factor by which an [`update`](Layer::update) scales the gradient.
    pub learning_rate: f32,
}

impl BlockAffine {
    /// Each block has one row for each of its outputs. Fails if the blocks differ in size, or `bias` does not fit.
    pub fn new(weights: CuBlockMatrix, bias: CuVector, learning_rate: f32) -> Result<Self> {
        // The total is the count times the largest only if all are as large as the largest.
        let count = weights.num_blocks();
        let are_equally_tall = weights.rows() == count * weights.max_block_rows();
        let are_equally_wide = weights.cols() == count * weights.max_block_cols();
        ensure!(
            are_equally_tall && are_equally_wide,
            "the blocks of a {weights:?} differ in size"
        );
        check_bias(&bias, weights.rows(), weights.device())?;
        Ok(Self {
            weights,
            bias,
            learning_rate,
        })
    }

    /// Reads one `BlockAffineComponent`, or the weights and rate of its preconditioned kind.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        let component = read_component(name, nnet2::Type::BlockAffine)?;
        let stack = component.matrix(WEIGHTS);
        let count = component.size(BLOCK_COUNT)?;
        // `read_component` has checked that the count is positive and divides the rows.
        let block_rows = stack.rows() / count;
        let mut blocks = Vec::new();
        for index in 0..count {
            let top = index * block_rows;
            blocks.push(stack.part(top..top + block_rows, 0..stack.cols()));
        }
        let weights = CuBlockMatrix::from_host(device, blocks)?;
        let bias = CuVector::upload(device, component.vector(BIAS))?;
        Self::new(weights, bias, component.float(LEARNING_RATE))
    }

    /// The weights, with one row for each output.
    pub fn weights(&self) -> &CuBlockMatrix {
        &self.weights
    }

    /// The bias, with one value for each output.
    pub fn bias(&self) -> &CuVector {
        &self.bias
    }
}

impl Layer for BlockAffine {
    fn input_dim(&self) -> usize {
        self.weights.cols()
    }

    fn output_dim(&self) -> usize {
        self.weights.rows()
    }

    fn propagate(&self, input: &CuMatrix) -> Result<CuMatrix> {
        let mut output = times_blocks(input, &self.weights, Yes)?;
        output.add_vec_to_rows(1.0, &self.bias)?;
        Ok(output)
    }

    fn backprop(&self, _input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix> {
        times_blocks(output_derivative, &self.weights, No)
    }

    fn update(&mut self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<()> {
        // A weight's gradient is the sum, over the frames, of its input times its output's
        // derivative. A bias's gradient is the sum of that derivative alone.
        let rate = self.learning_rate;
        self.weights
            .add_mat_mat(rate, output_derivative, Yes, input, No, 1.0)?;
        self.bias.add_row_sum_mat(rate, output_derivative, 1.0)
    }
}

impl Stored for BlockAffine {
    fn component(&self) -> Result<Component> {
        // The blocks lie one after another in memory and are equally wide, so they form the stack.
        let values = self.weights.all_values().download()?.into_vec();
        let stack = Matrix::new(self.weights.rows(), self.weights.max_block_cols(), values)?;
        let fields = [
            (LEARNING_RATE, self.learning_rate.into()),
            (BLOCK_COUNT, self.weights.num_blocks().into()),
            (WEIGHTS, stack.into()),
            (BIAS, self.bias.download()?.into()),
        ];
        Ok(nnet2::component(nnet2::Type::BlockAffine, fields))
    }
}
