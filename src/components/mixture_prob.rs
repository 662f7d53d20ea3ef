//! `y = B x`, where each column of the block-diagonal `B` is a probability distribution.

use super::block_affine::times_blocks;
use super::{Layer, RATE, Stored, read_component};
use crate::error::Result;
use crate::matrix::Transpose::{No, Yes};
use crate::matrix::{BlockFile, BlockHeader, CuBlockMatrix, CuMatrix, Device};
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::{Component, Value, nnet2};

/// Shares each input's probability among the outputs of its block. Kaldi had this layer from 2013 to 2014.
#[derive(Debug)]
pub struct MixtureProb {
    weights: CuBlockMatrix,
    header: BlockHeader,
    /// The size of an [`update`](Layer::update).
    pub learning_rate: f32,
}

impl MixtureProb {
    /// A block has a row for each output and a column for each input. Columns are normalised only by an update.
    pub fn new(weights: CuBlockMatrix, learning_rate: f32) -> Self {
        Self {
            weights,
            header: BlockHeader::Bare,
            learning_rate,
        }
    }

    /// Reads one `MixtureProbComponent`. It is written again with the header that it had: a bare count, as Kaldi
    /// wrote, or `<CuBlockMatrix>`.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        let c = read_component(name, nnet2::Type::MixtureProb)?;
        let BlockFile { header, blocks } = c.blocks("<Params>");
        Ok(Self {
            weights: CuBlockMatrix::upload(device, blocks)?,
            header: *header,
            learning_rate: c.float(RATE),
        })
    }

    /// One row for each output.
    pub fn weights(&self) -> &CuBlockMatrix {
        &self.weights
    }
}

/// A row of ones, and the row of the sums of the columns of `blocks`. Their outer product spreads each sum again.
fn column_sums(blocks: &CuBlockMatrix) -> Result<(CuMatrix, CuMatrix)> {
    let mut ones = CuMatrix::zeros(blocks.device(), 1, blocks.rows())?;
    ones.fill(1.0)?;
    times_blocks(&ones, blocks, No).map(|sums| (ones, sums))
}

impl Layer for MixtureProb {
    fn input_dim(&self) -> usize {
        self.weights.cols()
    }

    fn output_dim(&self) -> usize {
        self.weights.rows()
    }

    fn propagate(&self, input: &CuMatrix) -> Result<CuMatrix> {
        times_blocks(input, &self.weights, Yes)
    }

    fn backprop(&self, _input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix> {
        times_blocks(output_derivative, &self.weights, No)
    }

    /// Each column is the softmax of its logarithms, and the step is taken in those, so it stays a distribution.
    fn update(&mut self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<()> {
        /// No logarithm grows by more at once, so that its exponential stays finite.
        const LARGEST_STEP: f32 = 40.0;
        let mut step = self.weights.try_clone()?;
        step.add_mat_mat(self.learning_rate, output_derivative, Yes, input, No, 0.0)?;
        let mut weighted = step.try_clone()?;
        weighted
            .all_values_mut()
            .mul_elements(&self.weights.all_values())?;
        // The derivative by a logarithm is p * (g - the mean of g under p). Here it is negated, to cap it with a floor.
        let (ones, means) = column_sums(&weighted)?;
        step.add_mat_mat(1.0, &ones, Yes, &means, No, -1.0)?;
        let mut factors = step.all_values_mut();
        factors.mul_elements(&self.weights.all_values())?;
        factors.apply_floor(-LARGEST_STEP)?;
        factors.scale(-1.0)?;
        factors.apply_exp()?;
        self.weights.all_values_mut().mul_elements(&factors)?;
        self.weights
            .all_values_mut()
            .apply_floor(LEAST_PROBABILITY)?;

        let (ones, mut sums) = column_sums(&self.weights)?;
        sums.apply_pow_abs(-1.0)?;
        step.add_mat_mat(1.0, &ones, Yes, &sums, No, 0.0)?;
        self.weights
            .all_values_mut()
            .mul_elements(&step.all_values())
    }
}

impl Stored for MixtureProb {
    fn component(&self) -> Result<Component> {
        let blocks = Value::Blocks(BlockFile {
            header: self.header,
            blocks: self.weights.download()?,
        });
        Ok(nnet2::component(
            nnet2::Type::MixtureProb,
            [(RATE, self.learning_rate.into()), ("<Params>", blocks)],
        ))
    }
}
