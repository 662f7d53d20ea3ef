//! `y = B x + b`, where `B` is made of equal blocks.

use super::{Layer, RATE, Stored, read_component};
use crate::error::{Result, ensure};
use crate::matrix::Transpose::{No, Yes};
use crate::matrix::{CuBlockMatrix, CuMatrix, CuVector, Device, Matrix};
use crate::model::{Component, nnet2};

/// A layer whose weights are equal blocks along the diagonal: `y = B x + b`.
#[derive(Debug)]
pub struct BlockAffine {
    weights: CuBlockMatrix,
    bias: CuVector,
    /// The size of an [`update`](Layer::update).
    pub learning_rate: f32,
}

impl BlockAffine {
    /// Each block has one row for each of its outputs. Fails if the blocks differ in size, or `bias` does not fit.
    pub fn new(weights: CuBlockMatrix, bias: CuVector, learning_rate: f32) -> Result<Self> {
        let (count, largest) = (
            weights.num_blocks(),
            (weights.max_block_rows(), weights.max_block_cols()),
        );
        ensure!(
            (weights.rows(), weights.cols()) == (count * largest.0, count * largest.1),
            "the blocks of a {weights:?} differ in size"
        );
        super::check_bias(&bias, (weights.rows(), weights.device()))?;
        Ok(Self {
            weights,
            bias,
            learning_rate,
        })
    }

    /// Reads one `BlockAffineComponent`, or the weights and rate of its preconditioned kind.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        let c = read_component(name, nnet2::Type::BlockAffine)?;
        let (stack, count) = (c.matrix("<LinearParams>"), c.size("<NumBlocks>")?);
        let rows = stack.rows() / count;
        let blocks = (0..count)
            .map(|block| stack.part(block * rows..(block + 1) * rows, 0..stack.cols()))
            .collect();
        Self::new(
            CuBlockMatrix::from_host(device, blocks)?,
            CuVector::upload(device, c.vector("<BiasParams>"))?,
            c.float(RATE),
        )
    }

    /// One row for each output.
    pub fn weights(&self) -> &CuBlockMatrix {
        &self.weights
    }

    /// One value for each output.
    pub fn bias(&self) -> &CuVector {
        &self.bias
    }
}

/// `rows * op(blocks)`
pub(super) fn times_blocks(
    rows: &CuMatrix,
    blocks: &CuBlockMatrix,
    transpose: crate::Transpose,
) -> Result<CuMatrix> {
    let mut product = CuMatrix::zeros(
        blocks.device(),
        rows.rows(),
        if transpose == Yes {
            blocks.rows()
        } else {
            blocks.cols()
        },
    )?;
    product
        .add_mat_block(1.0, rows, No, blocks, transpose, 0.0)
        .map(|()| product)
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
        output.add_vec_to_rows(1.0, &self.bias).map(|()| output)
    }

    fn backprop(&self, _input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix> {
        times_blocks(output_derivative, &self.weights, No)
    }

    fn update(&mut self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<()> {
        self.weights
            .add_mat_mat(self.learning_rate, output_derivative, Yes, input, No, 1.0)?;
        self.bias
            .add_row_sum_mat(self.learning_rate, output_derivative, 1.0)
    }
}

impl Stored for BlockAffine {
    fn component(&self) -> Result<Component> {
        let stack = Matrix::new(
            self.weights.rows(),
            self.weights.max_block_cols(),
            self.weights.all_values().download()?.into_vec(),
        )?;
        let (count, bias) = (
            self.weights.num_blocks().into(),
            self.bias.download()?.into(),
        );
        let fields = [
            (RATE, self.learning_rate.into()),
            ("<NumBlocks>", count),
            ("<LinearParams>", stack.into()),
            ("<BiasParams>", bias),
        ];
        Ok(nnet2::component(nnet2::Type::BlockAffine, fields))
    }
}
