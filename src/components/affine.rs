//! The dense layer, nnet2's `AffineComponent`.

use super::{BIAS, LEARNING_RATE, Layer, Stored, WEIGHTS, check_bias, read_component};
use crate::error::Result;
use crate::matrix::Transpose::{No, Yes};
use crate::matrix::{CuMatrix, CuVector, Device};
use crate::model::{Component, nnet2};

/// A dense layer: `y = W x + b`.
#[derive(Debug)]
pub struct Affine {
    weights: CuMatrix,
    bias: CuVector,
    /// The factor by which an [`update`](Layer::update) scales the gradient.
    pub learning_rate: f32,
}

impl Affine {
    /// `weights` has one row for each output. Fails if `bias` does not fit it.
    pub fn new(weights: CuMatrix, bias: CuVector, learning_rate: f32) -> Result<Self> {
        check_bias(&bias, weights.rows(), weights.device())?;
        Ok(Self {
            weights,
            bias,
            learning_rate,
        })
    }

    /// Reads one `AffineComponent`, or the weights and rate of any of its preconditioned kinds.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        let component = read_component(name, nnet2::Type::Affine)?;
        let weights = CuMatrix::upload(device, component.matrix(WEIGHTS))?;
        let bias = CuVector::upload(device, component.vector(BIAS))?;
        Self::new(weights, bias, component.float(LEARNING_RATE))
    }

    /// The weights, with one row for each output.
    pub fn weights(&self) -> &CuMatrix {
        &self.weights
    }

    /// The bias, with one value for each output.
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
        // Frames are rows, so `W x` for all of them is the input times the transpose of `W`.
        let mut output = CuMatrix::zeros(self.weights.device(), input.rows(), self.output_dim())?;
        output.add_mat_mat_bias(1.0, (input, No), (&self.weights, Yes), 0.0, &self.bias)?;
        Ok(output)
    }

    fn backprop(&self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix> {
        let mut derivative = CuMatrix::zeros(self.weights.device(), input.rows(), input.cols())?;
        derivative.add_mat_mat(1.0, output_derivative, No, &self.weights, No, 0.0)?;
        Ok(derivative)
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

impl Stored for Affine {
    fn component(&self) -> Result<Component> {
        let fields = [
            (LEARNING_RATE, self.learning_rate.into()),
            (WEIGHTS, self.weights.download()?.into()),
            (BIAS, self.bias.download()?.into()),
        ];
        Ok(nnet2::component(nnet2::Type::Affine, fields))
    }
}
