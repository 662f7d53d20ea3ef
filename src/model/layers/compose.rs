//! Multiplies two affine components into one, for the edits that collapse a network.

use super::{bounded_zeros, quotient};
use crate::error::Result;
use crate::matrix::{CuMatrix, Device, Matrix, Transpose};
use crate::model::Component;

/// The parameters of one affine map that does the work of two.
pub struct Composed {
    pub weights: Matrix,
    pub bias: Vec<f32>,
}

/// `second` applied to the output of `first`. Both are affine components of nnet2 or nnet3.
///
/// `second` may read several frames of that output side by side. The result then reads as many frames of the input:
///
/// ```text
/// first     W x + b
/// second    [A B] y + c
/// result    [AW BW] x + (Ab + Bb + c)
/// ```
pub fn compose_affine(first: &Component, second: &Component) -> Result<Composed> {
    let second_weights = second.matrix("<LinearParams>");
    let weights = compose_weights(first.matrix("<LinearParams>"), second_weights)?;

    let mut bias = Vec::new();
    for (row, &own) in second.vector("<BiasParams>").iter().enumerate() {
        let first_bias = first.vector("<BiasParams>").iter().cycle();
        let carried: f64 = second_weights
            .row(row)
            .iter()
            .zip(first_bias)
            .map(|(&weight, &term)| f64::from(weight) * f64::from(term))
            .sum();
        bias.push((f64::from(own) + carried) as f32);
    }
    Ok(Composed { weights, bias })
}

fn compose_weights(first: &Matrix, second: &Matrix) -> Result<Matrix> {
    let inputs = first.cols();
    let hidden = first.rows();
    let outputs = second.rows();
    let frames = quotient(second.cols(), hidden)?;

    let device = Device::cpu_with_threads(1)?;
    let first = CuMatrix::upload(&device, first)?;
    let second = CuMatrix::upload(&device, second)?;
    let mut composed = CuMatrix::from_host(&device, bounded_zeros(outputs, frames * inputs)?)?;
    for frame in 0..frames {
        let factor = second.range(0..outputs, frame * hidden..(frame + 1) * hidden)?;
        let mut part = composed.range_mut(0..outputs, frame * inputs..(frame + 1) * inputs)?;
        part.add_mat_mat(1.0, &factor, Transpose::No, &first, Transpose::No, 0.0)?;
    }
    composed.download()
}
