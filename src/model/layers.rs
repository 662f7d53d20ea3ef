//! Layers that several families have under different names, as pieces of graph.

use std::sync::Arc;

use super::Component;
use crate::cpu::memory;
use crate::error::{Result, ensure};
use crate::graph::{Builder, ColumnGroup, Expr, Noise, Term};
use crate::limits;
use crate::matrix::{CuMatrix, Device, Matrix, Transpose};
use crate::ops::{Reduction, Unary};

/// What Kaldi keeps probabilities above before it takes their log.
pub const LEAST_PROBABILITY: f32 = 1e-20;
/// 2^-66, the floor of the mean square in Kaldi's normalisation.
pub const LEAST_MEAN_SQUARE: f32 = 1.355_252_7e-20;

/// A window that slides along one axis, without padding.
#[derive(Clone, Copy)]
pub struct Slide {
    pub len: usize,
    pub size: usize,
    pub step: usize,
}

impl Slide {
    pub fn new([len, size, step]: [usize; 3]) -> Result<Self> {
        ensure!(
            (1..=len).contains(&size) && step > 0,
            "a window of {size} does not fit an axis of {len}"
        );
        Ok(Self { len, size, step })
    }

    pub fn positions(self) -> usize {
        1 + (self.len - self.size) / self.step
    }
}

/// How many times `part` goes into `whole`, which it must divide.
pub fn quotient(whole: usize, part: usize) -> Result<usize> {
    ensure!(
        whole > 0 && whole.is_multiple_of(part),
        "dimension mismatch: {part} does not divide {whole}"
    );
    Ok(whole / part)
}

pub fn product(sizes: &[usize]) -> Result<usize> {
    let product = sizes
        .iter()
        .fold(1usize, |product, &size| product.saturating_mul(size));
    ensure!(
        product <= limits::DIM,
        "the sizes {sizes:?} make a dimension beyond the limit of {}",
        limits::DIM
    );
    Ok(product)
}

/// A matrix that is written out in full, where a component implied most of it.
pub fn expanded(rows: usize, cols: usize) -> Result<Matrix> {
    let limit = limits::EXPANDED_WEIGHTS;
    ensure!(
        rows.saturating_mul(cols) <= limit,
        "its equivalent needs a {rows}x{cols} matrix, beyond the limit of {limit} weights"
    );
    Matrix::new(rows, cols, memory::zeroed(rows * cols)?)
}

pub fn softmax(graph: &mut Builder, x: Expr, log: bool) -> Result<Expr> {
    let dim = x.dim();
    graph.softmax(x, &[dim], log)
}

pub fn floored_softmax(graph: &mut Builder, x: Expr) -> Result<Expr> {
    let shares = softmax(graph, x, false)?;
    graph.map(shares, &[Unary::floor(LEAST_PROBABILITY)])
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    Max,
    Average,
}

/// Reduces windows along several axes. The input's columns run by these axes in order, then by `inner` channels.
pub fn pool(
    graph: &mut Builder,
    mut x: Expr,
    axes: &[Slide],
    mut inner: usize,
    pooling: Pooling,
) -> Result<Expr> {
    let is_max = pooling == Pooling::Max;
    for axis in axes.iter().rev() {
        let (outer, positions) = (quotient(x.dim(), axis.len * inner)?, axis.positions());
        x = graph.reduce(
            x,
            if is_max {
                Reduction::Max
            } else {
                Reduction::Sum
            },
            outer * positions * inner,
            |column| {
                let (line, channel) = (column / inner, column % inner);
                let first_line = line / positions * axis.len + line % positions * axis.step;
                ColumnGroup {
                    start: first_line * inner + channel,
                    count: axis.size,
                    step: inner,
                }
            },
        )?;
        inner *= positions;
    }
    let area: usize = axes.iter().map(|axis| axis.size).product();
    graph.map(
        x,
        &[if is_max {
            Unary::floor(-1e20)
        } else {
            Unary::Times(1.0 / area as f32)
        }],
    )
}

/// Filters along the frequency axis of spliced frames, each frame `axis.len` wide.
pub fn convolve_1d(
    graph: &mut Builder,
    x: Expr,
    axis: Slide,
    filters: &Arc<Matrix>,
    bias: &[f32],
) -> Result<Expr> {
    let frames = quotient(x.dim(), axis.len)?;
    ensure!(
        filters.cols() == frames * axis.size,
        "the filters have {} columns, not {frames} x {}",
        filters.cols(),
        axis.size
    );
    graph.convolve(x, filters, bias, axis.positions(), |position| {
        (0..frames).map(move |frame| Term {
            column: frame * axis.len + position * axis.step,
            width: axis.size,
            depth: frame * axis.size,
        })
    })
}

/// Filters over two axes and all channels. The input runs by x, y, channel, or else by x, channel, y.
pub fn convolve_2d(
    graph: &mut Builder,
    mut x: Expr,
    [across, down]: [Slide; 2],
    channels_last: bool,
    filters: &Arc<Matrix>,
    bias: &[f32],
) -> Result<Expr> {
    let (dim, channels) = (x.dim(), quotient(x.dim(), across.len * down.len)?);
    let width = down.size * channels;
    ensure!(
        filters.cols() == across.size * width,
        "the filters have {} columns, not {} x {width}",
        filters.cols(),
        across.size
    );
    if !channels_last {
        let plane = down.len * channels;
        x = graph.gather(x, dim, |column| {
            column / plane * plane + column % channels * down.len + column % plane / channels
        })?;
    }
    graph.convolve(
        x,
        filters,
        bias,
        across.positions() * down.positions(),
        |position| {
            let (left, top) = (
                position / down.positions() * across.step,
                position % down.positions() * down.step,
            );
            (0..across.size).map(move |line| Term {
                column: ((left + line) * down.len + top) * channels,
                width,
                depth: line * width,
            })
        },
    )
}

/// One filter bank on each of `count` equal parts of the input.
pub fn repeat_filters(
    graph: &mut Builder,
    x: Expr,
    filters: &Arc<Matrix>,
    bias: &[f32],
    count: usize,
) -> Result<Expr> {
    let width = filters.cols();
    graph.convolve(x, filters, bias, count, |part| {
        [Term {
            column: part * width,
            width,
            depth: 0,
        }]
    })
}

/// Scales a random share of the values by `low`, and the others so that the mean stays.
pub fn dropout(graph: &mut Builder, x: Expr, share: f32, low: f32) -> Result<Expr> {
    ensure!(
        (0.0..1.0).contains(&share),
        "the dropout proportion must be at least 0 and less than 1, not {share}"
    );
    if share == 0.0 || low == 1.0 {
        return Ok(x);
    }
    let (noise, high) = (
        graph.noise(Noise::Uniform, x.dim())?,
        (1.0 - share * low) / (1.0 - share),
    );
    let mask = graph.map(
        noise,
        &[
            Unary::Above(share),
            Unary::Times(high - low),
            Unary::Plus(low),
        ],
    )?;
    graph.mul(x, mask)
}

/// An LSTM's gates before their peepholes and nonlinearities, and the cell that came before.
pub struct Lstm<'a> {
    pub candidate: Expr,
    /// Input, forget, output.
    pub gates: [Expr; 3],
    pub peepholes: [&'a [f32]; 3],
    /// One more factor for each gate, in one column each.
    pub masks: Option<[Expr; 3]>,
    pub previous: Expr,
    /// 0 for none.
    pub clip: f32,
}

/// What an LSTM computes for one frame.
pub struct LstmStep {
    pub cell: Expr,
    pub output: Expr,
}

impl Lstm<'_> {
    pub fn lower(self, graph: &mut Builder) -> Result<LstmStep> {
        let gate = |graph: &mut Builder, index: usize, cell: &Expr| {
            let peeked = graph.scale(cell.clone(), self.peepholes[index])?;
            let sum = graph.add(peeked, self.gates[index].clone())?;
            let gate = graph.map(sum, &[Unary::Sigmoid])?;
            let Some(masks) = &self.masks else {
                return Ok(gate);
            };
            let mask = graph.stretch(masks[index].clone(), cell.dim())?;
            graph.mul(gate, mask)
        };
        let (input, forget) = (
            gate(graph, 0, &self.previous)?,
            gate(graph, 1, &self.previous)?,
        );
        let candidate = graph.map(self.candidate.clone(), &[Unary::Tanh])?;
        let (added, kept) = (
            graph.mul(candidate, input)?,
            graph.mul(forget, self.previous.clone())?,
        );
        let mut cell = graph.add(kept, added)?;
        if self.clip > 0.0 {
            cell = graph.map(cell, &[Unary::Clamp(-self.clip, self.clip)])?;
        }
        let (output, squashed) = (
            gate(graph, 2, &cell)?,
            graph.map(cell.clone(), &[Unary::Tanh])?,
        );
        Ok(LstmStep {
            cell,
            output: graph.mul(squashed, output)?,
        })
    }
}

pub struct Composed {
    pub weights: Matrix,
    pub bias: Vec<f32>,
}

/// The weights and bias of `second` after `first`, which may be applied to several spliced frames.
pub fn compose_affine(first: &Component, second: &Component) -> Result<Composed> {
    let [first, second] =
        [first, second].map(|c| (&**c.matrix("<LinearParams>"), c.vector("<BiasParams>")));
    let (inputs, middle, outputs) = (first.0.cols(), first.0.rows(), second.0.rows());
    let (frames, device) = (
        quotient(second.0.cols(), middle)?,
        Device::cpu_with_threads(1)?,
    );
    let (early, late) = (
        CuMatrix::upload(&device, first.0)?,
        CuMatrix::upload(&device, second.0)?,
    );
    let mut weights = CuMatrix::from_host(&device, expanded(outputs, frames * inputs)?)?;
    for frame in 0..frames {
        let late = late.range(0..outputs, frame * middle..(frame + 1) * middle)?;
        let mut part = weights.range_mut(0..outputs, frame * inputs..(frame + 1) * inputs)?;
        part.add_mat_mat(1.0, &late, Transpose::No, &early, Transpose::No, 0.0)?;
    }
    let bias = second.1.iter().enumerate().map(|(row, &own)| {
        let carried = second
            .0
            .row(row)
            .iter()
            .zip(first.1.iter().cycle())
            .map(|(&weight, &bias)| f64::from(weight) * f64::from(bias));
        (f64::from(own) + carried.sum::<f64>()) as f32
    });
    Ok(Composed {
        weights: weights.download()?,
        bias: bias.collect(),
    })
}
