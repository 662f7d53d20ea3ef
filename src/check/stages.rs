//! Checks a multiply together with each usual sequence of stages, and with an unusual one. The back
//! ends have straight code for the usual ones.

use std::sync::Arc;

use super::compare::{F32_TOLERANCE, compare};
use super::graphs::defined_output;
use super::operands::pick;
use crate::engine::{Chunk, Engine, Utterance};
use crate::error::{Result, bail};
use crate::graph::{Builder, Expr, FrameContext, Graph, Source, Term};
use crate::io::Key;
use crate::matrix::{Device, Matrix};
use crate::ops::{Precision, Unary};
use crate::random::Random;

#[derive(Clone, Copy)]
enum Stage {
    Bias,
    Scale,
    Map(Unary),
    /// Adds half of another node.
    Bypass,
}

const SEQUENCES: [&[Stage]; 6] = {
    use Stage::*;
    [
        &[Bias, Map(Unary::RELU), Scale, Bias, Bypass],
        &[],
        &[Bias, Bypass, Map(Unary::Sigmoid), Scale],
        &[Bypass, Bias, Map(Unary::Tanh), Bypass],
        &[Map(Unary::Times(0.5)), Map(Unary::Plus(1.0))],
        &[Bias, Map(Unary::SoftHinge), Scale, Bypass],
    ]
};

pub const CASES: u64 = SEQUENCES.len() as u64;

pub fn layer(device: &Device, case: u64) -> Result<()> {
    layer_in(Precision::F32, device, case)
}

#[cfg(feature = "cuda")]
pub fn layer_in_f16(device: &Device, case: u64) -> Result<()> {
    layer_in(Precision::F16, device, case)
}

fn layer_in(precision: Precision, device: &Device, case: u64) -> Result<()> {
    let random = &mut Random::new(case);
    let dim = pick(random, &[36, 37, 64]);
    // A GPU gives the first and the fourth its widest tiles, and the third a lane job.
    let outputs = [400, 90, 1][case as usize % 3] + case as usize % 2;
    let frames = 100 + random.below(50);
    let graph = make_graph(
        random,
        dim,
        outputs,
        SEQUENCES[case as usize % SEQUENCES.len()],
    )?;
    let context = FrameContext { left: 0, right: 1 };
    let utterance = Utterance {
        key: Key::new("check"),
        features: exact_in_f16(random, frames, dim),
        ivectors: Matrix::default(),
        chunks: vec![Chunk::spanning(frames, 0..frames, context)],
    };
    let Some(wanted) = defined_output(&graph, &utterance) else {
        bail!("the f64 evaluator finds no output for the layer")
    };
    let got = Engine::new(graph, device, precision)?.compute(utterance)?;
    compare("the layer", got.as_slice(), &wanted, F32_TOLERANCE)
}

/// Small multiples of 1/16, so that one tolerance serves every precision.
fn exact_in_f16(random: &mut Random, rows: usize, cols: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |_, _| random.below(17) as f32 / 16.0 - 0.5)
}

/// A layer over two frames. One of its two runs starts at an odd column and an odd depth.
fn make_graph(random: &mut Random, dim: usize, outputs: usize, stages: &[Stage]) -> Result<Graph> {
    const ODD_START: usize = 3;

    let mut builder = Builder::default();
    let features = builder.source(Source::Features, dim)?;
    // A layer that reads the features with no nonlinearity between would run in f32.
    let hidden = builder.map(features.clone(), &[Unary::floor(-0.25)])?;
    let spliced = builder.append(vec![hidden.shifted(1), hidden])?;
    let terms = [
        Term {
            column: 0,
            width: dim,
            depth: 0,
        },
        Term {
            column: dim + ODD_START,
            width: dim - ODD_START,
            depth: dim + ODD_START,
        },
    ];
    let weights = Arc::new(exact_in_f16(random, outputs, 2 * dim));
    let mut value = builder.convolve(spliced, &weights, Vec::new(), 1, |_| terms)?;

    let other = builder.gather(features, outputs, |column| column % dim)?;
    for stage in stages {
        value = match *stage {
            Stage::Bias => builder.shift(value, random.gaussians(outputs, 1.0))?,
            Stage::Scale => builder.scale(value, random.gaussians(outputs, 1.0))?,
            Stage::Map(function) => builder.map(value, &[function])?,
            Stage::Bypass => {
                builder.append(vec![Expr::Sum(vec![value, other.clone().scaled(0.5)])])?
            }
        };
    }
    builder.finish(value)
}
