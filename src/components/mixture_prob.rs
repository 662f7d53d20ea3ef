//! nnet2's `MixtureProbComponent`: `y = B x`, where `B` is block-diagonal and each of its columns is
//! a probability distribution. Probabilities that go in therefore come out with the same total.
//!
//! ```text
//!     | 0.5  0.25  0 |        | 0.2 |        | 0.2 |
//! B = | 0.5  0.75  0 |    x = | 0.4 |    y = | 0.4 |
//!     | 0    0     1 |        | 0.4 |        | 0.4 |
//! ```
//!
//! Adding a gradient to `B` would spoil its columns. So an update treats each column `p` as the
//! softmax of its own logarithms, and takes the step in those:
//!
//! ```text
//! g     = the learning rate times the gradient with respect to p
//! step  = p * (g - sum(p * g))        the same, with respect to the logarithms
//! new p = p * exp(step), divided by its sum
//! ```

use super::{LEARNING_RATE, Layer, Stored, read_component, times_blocks};
use crate::error::Result;
use crate::matrix::Transpose::{No, Yes};
use crate::matrix::{BlockFile, BlockHeader, CuBlockMatrix, CuMatrix, Device};
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::{Component, Value, nnet2};

const BLOCKS: &str = "<Params>";

/// The most that one update adds to the logarithm of a weight. Its exponential must stay finite.
const LARGEST_STEP: f32 = 40.0;

/// Shares each input's probability among the outputs of its block. Kaldi had this layer from 2013 to 2014.
#[derive(Debug)]
pub struct MixtureProb {
    weights: CuBlockMatrix,
    /// The form that the weights had in their file, and are written in.
    header: BlockHeader,
    /// The factor by which an [`update`](Layer::update) scales the gradient.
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
        let component = read_component(name, nnet2::Type::MixtureProb)?;
        let BlockFile { header, blocks } = component.blocks(BLOCKS);
        Ok(Self {
            weights: CuBlockMatrix::upload(device, blocks)?,
            header: *header,
            learning_rate: component.float(LEARNING_RATE),
        })
    }

    /// The weights, with one row for each output.
    pub fn weights(&self) -> &CuBlockMatrix {
        &self.weights
    }
}

/// A row of ones, with one for each row of `blocks`.
///
/// Block matrices have no operations on columns, so products with this stand in for them. Times the
/// blocks, it sums each column. Its transpose times another row repeats that row down the blocks.
fn ones_for(blocks: &CuBlockMatrix) -> Result<CuMatrix> {
    let mut ones = CuMatrix::zeros(blocks.device(), 1, blocks.rows())?;
    ones.fill(1.0)?;
    Ok(ones)
}

/// Turns `gradient`, the `g` of this module's formulas, into `exp(step)`.
fn gradient_to_factors(gradient: &mut CuBlockMatrix, weights: &CuBlockMatrix) -> Result<()> {
    let ones = ones_for(weights)?;
    let mut weighted = gradient.try_clone()?;
    weighted
        .all_values_mut()
        .mul_elements(&weights.all_values())?;
    let column_means = times_blocks(&ones, &weighted, No)?;

    // This computes the negative of the step, because matrices have a floor but no ceiling.
    gradient.add_mat_mat(1.0, &ones, Yes, &column_means, No, -1.0)?;
    let mut values = gradient.all_values_mut();
    values.mul_elements(&weights.all_values())?;
    values.apply_floor(-LARGEST_STEP)?;
    values.scale(-1.0)?;
    values.apply_exp()
}

/// Divides each column of `weights` by its sum. `scratch` has the same shape, and is overwritten.
fn normalize_columns(weights: &mut CuBlockMatrix, scratch: &mut CuBlockMatrix) -> Result<()> {
    let ones = ones_for(weights)?;
    let mut reciprocal_sums = times_blocks(&ones, weights, No)?;
    reciprocal_sums.apply_pow_abs(-1.0)?;
    scratch.add_mat_mat(1.0, &ones, Yes, &reciprocal_sums, No, 0.0)?;
    weights.all_values_mut().mul_elements(&scratch.all_values())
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

    /// Takes the step in the logarithms of the weights, and normalises each column, so that it
    /// stays a distribution.
    fn update(&mut self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<()> {
        // One matrix of the weights' shape holds the gradient, and then the factors.
        let mut scratch = self.weights.try_clone()?;
        scratch.add_mat_mat(self.learning_rate, output_derivative, Yes, input, No, 0.0)?;
        gradient_to_factors(&mut scratch, &self.weights)?;

        let mut weights = self.weights.all_values_mut();
        weights.mul_elements(&scratch.all_values())?;
        // No later factor could revive a weight of exactly 0.
        weights.apply_floor(LEAST_PROBABILITY)?;
        normalize_columns(&mut self.weights, &mut scratch)
    }
}

impl Stored for MixtureProb {
    fn component(&self) -> Result<Component> {
        let blocks = BlockFile {
            header: self.header,
            blocks: self.weights.download()?,
        };
        let fields = [
            (LEARNING_RATE, self.learning_rate.into()),
            (BLOCKS, Value::Blocks(blocks)),
        ];
        Ok(nnet2::component(nnet2::Type::MixtureProb, fields))
    }
}
