//! Layers that several families have under different names, and the checked arithmetic on their sizes.
//!
//! Most functions here add nodes to a graph, and return the expression for the layer's output.

mod compose;
mod lstm;
mod sizes;
mod sliding;

pub use compose::{Composed, compose_affine};
pub use lstm::Lstm;
pub use sizes::{bounded_zeros, checked_dim, quotient};
pub use sliding::{LEAST_MAXIMUM, Pooling, Slide, convolve_1d, convolve_2d, pool, repeat_filters};

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr, Function, Noise, Weights};
use crate::ops::Unary;

/// The floor that Kaldi puts under a probability, so that its log is finite.
pub const LEAST_PROBABILITY: f32 = 1e-20;
/// 2^-66, the floor of the mean square in Kaldi's normalisation.
pub const LEAST_MEAN_SQUARE: f32 = 1.355_252_7e-20;

/// A softmax over the whole row, or its log.
pub fn softmax(graph: &mut Builder, input: Expr, log: bool) -> Result<Expr> {
    let dim = input.dim();
    graph.softmax(input, &[dim], log)
}

/// The softmax of nnet2 and nnet3, which gives nothing under [`LEAST_PROBABILITY`].
pub fn floored_softmax(graph: &mut Builder, input: Expr) -> Result<Expr> {
    let probabilities = softmax(graph, input, false)?;
    graph.map(probabilities, &[Unary::floor(LEAST_PROBABILITY)])
}

/// Subtracts from each column the log of its prior, which turns log-posteriors into scaled log-likelihoods.
pub fn subtract_logs(graph: &mut Builder, input: Expr, priors: &Weights) -> Result<Expr> {
    graph.shift(input, priors.map(Function::Log).map(Function::Times(-1.0)))
}

/// Scales a random `proportion` of the values by `dropped_scale`, and the others so that the mean scale is 1.
pub fn dropout(
    graph: &mut Builder,
    input: Expr,
    proportion: f32,
    dropped_scale: f32,
) -> Result<Expr> {
    ensure!(
        (0.0..1.0).contains(&proportion),
        "the dropout proportion must be at least 0 and less than 1, not {proportion}"
    );
    if proportion == 0.0 || dropped_scale == 1.0 {
        return Ok(input);
    }
    let kept_scale = (1.0 - proportion * dropped_scale) / (1.0 - proportion);
    let noise = graph.noise(Noise::Uniform, input.dim())?;
    // The first stage gives 0 for a dropped value and 1 for a kept one. The others map those to the two scales.
    let to_scales = [
        Unary::Above(proportion),
        Unary::Times(kept_scale - dropped_scale),
        Unary::Plus(dropped_scale),
    ];
    let mask = graph.map(noise, &to_scales)?;
    graph.mul(input, mask)
}
