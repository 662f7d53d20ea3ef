//! The softmax layer, nnet2's `SoftmaxComponent`.

use super::{Layer, Stored};
use crate::error::{Result, ensure};
use crate::matrix::{CuMatrix, CuVector, Transpose};
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::{Component, nnet2};

/// Turns each frame into probabilities, none under 1e-20. It has nothing to update.
#[derive(Debug)]
pub struct Softmax {
    dim: usize,
}

impl Softmax {
    /// A softmax for frames of `dim` values.
    pub fn new(dim: usize) -> Self {
        Self { dim }
    }
}

impl Layer for Softmax {
    fn input_dim(&self) -> usize {
        self.dim
    }

    fn output_dim(&self) -> usize {
        self.dim
    }

    fn propagate(&self, input: &CuMatrix) -> Result<CuMatrix> {
        ensure!(
            input.cols() == self.dim,
            "a {input:?} does not fit a softmax of {}",
            self.dim
        );
        let mut output = input.try_clone()?;
        output.softmax_per_row()?;
        output.apply_floor(LEAST_PROBABILITY)?;
        Ok(output)
    }

    fn backprop(&self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix> {
        // For a frame with the output p and the output derivative d, this is p * d - p * sum(p * d).
        let output = self.propagate(input)?;
        let mut derivative = output_derivative.try_clone()?;
        derivative.mul_elements(&output)?;

        let mut frame_sums = CuVector::zeros(input.device(), input.rows())?;
        frame_sums.add_col_sum_mat(1.0, &derivative, 0.0)?;
        let mut correction = output;
        correction.mul_rows_vec(&frame_sums)?;
        derivative.add_mat(-1.0, &correction, Transpose::No)?;
        Ok(derivative)
    }

    fn update(&mut self, _input: &CuMatrix, _output_derivative: &CuMatrix) -> Result<()> {
        Ok(())
    }
}

impl Stored for Softmax {
    fn component(&self) -> Result<Component> {
        let fields = [("<Dim>", self.dim.into())];
        Ok(nnet2::component(nnet2::Type::Softmax, fields))
    }
}
