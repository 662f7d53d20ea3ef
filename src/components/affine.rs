//! `y = W x + b`

use super::{Layer, RATE, Stored, read_component};
use crate::error::Result;
use crate::matrix::Transpose::{No, Yes};
use crate::matrix::{CuMatrix, CuVector, Device};
use crate::model::{Component, nnet2};

/// A dense layer: `y = W x + b`.
#[derive(Debug)]
pub struct Affine {
    weights: CuMatrix,
    bias: CuVector,
    /// The size of an [`update`](Layer::update).
    pub learning_rate: f32,
}

impl Affine {
    /// `weights` has one row for each output. Fails if `bias` does not fit it.
    pub fn new(weights: CuMatrix, bias: CuVector, learning_rate: f32) -> Result<Self> {
        super::check_bias(&bias, (weights.rows(), weights.device()))?;
        Ok(Self {
            weights,
            bias,
            learning_rate,
        })
    }

    /// Reads one `AffineComponent`, or the weights and rate of any of its preconditioned kinds.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        let c = read_component(name, nnet2::Type::Affine)?;
        Self::new(
            CuMatrix::upload(device, c.matrix("<LinearParams>"))?,
            CuVector::upload(device, c.vector("<BiasParams>"))?,
            c.float(RATE),
        )
    }

    /// One row for each output.
    pub fn weights(&self) -> &CuMatrix {
        &self.weights
    }

    /// One value for each output.
    pub fn bias(&self) -> &CuVector {
        &self.bias
    }
}

impl Layer for Affine {
    fn input_dim(&self) -> usize {
        self.weights.cols()
    }

    fn output_dim(&self) -> usize {
        self.weights.rows()
    }

    fn propagate(&self, input: &CuMatrix) -> Result<CuMatrix> {
        let mut output = CuMatrix::zeros(self.weights.device(), input.rows(), self.output_dim())?;
        output
            .add_mat_mat_bias(1.0, (input, No), (&self.weights, Yes), 0.0, &self.bias)
            .map(|()| output)
    }

    fn backprop(&self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix> {
        let mut derivative = CuMatrix::zeros(self.weights.device(), input.rows(), input.cols())?;
        derivative
            .add_mat_mat(1.0, output_derivative, No, &self.weights, No, 0.0)
            .map(|()| derivative)
    }

    fn update(&mut self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<()> {
        self.weights
            .add_mat_mat(self.learning_rate, output_derivative, Yes, input, No, 1.0)?;
        self.bias
            .add_row_sum_mat(self.learning_rate, output_derivative, 1.0)
    }
}

impl Stored for Affine {
    fn component(&self) -> Result<Component> {
        let (weights, bias) = (
            self.weights.download()?.into(),
            self.bias.download()?.into(),
        );
        Ok(nnet2::component(
            nnet2::Type::Affine,
            [
                (RATE, self.learning_rate.into()),
                ("<LinearParams>", weights),
                ("<BiasParams>", bias),
            ],
        ))
    }
}
