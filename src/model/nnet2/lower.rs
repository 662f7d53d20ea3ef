//! Lowers nnet2 components: adds to a graph the nodes that compute each one.
//!
//! Each function takes the expression for a component's input, and returns that for its output.

use std::f64::consts::PI;
use std::sync::Arc;

use super::{Nnet, Type};
use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr, Noise, Weights};
use crate::matrix::Matrix;
use crate::model::Component;
use crate::model::layers::{
    self, LEAST_MEAN_SQUARE, LEAST_PROBABILITY, Pooling, Slide, checked_dim, quotient,
};
use crate::ops::{Binary, Reduction, Unary};

// The columns of a piecewise-linear component's parameters. See `piecewise_linear`.
pub(super) const CONSTANT_COLUMN: usize = 0;
pub(super) const SLOPE_COLUMN: usize = 1;
pub(super) const FIRST_KNOT_COLUMN: usize = 2;

impl Nnet {
    /// Adds the whole network to `graph`, and returns its output. It fails if any sizes disagree.
    pub fn lower(&self, graph: &mut Builder, input: Expr) -> Result<Expr> {
        let mut output = input;
        for (number, component) in self.components.iter().enumerate() {
            output = lower_numbered(component, number, graph, output)?;
        }
        Ok(output)
    }
}

/// Lowers one component of a network, and names its nodes and its errors by its `number`.
pub(super) fn lower_numbered(
    component: &Component,
    number: usize,
    graph: &mut Builder,
    input: Expr,
) -> Result<Expr> {
    let label = component.label(number);
    graph.set_name(&label);
    lower_component(component, graph, input).map_err(|error| error.in_component(&label))
}

/// The number of columns that a component takes. Some types state it, and for the others it follows
/// from their parameters.
pub(super) fn input_dim(component: &Component) -> Result<usize> {
    let dim = match Type::of(component) {
        Type::Power
        | Type::Pnorm
        | Type::Maxout
        | Type::Maxpooling
        | Type::Splice
        | Type::PowerExpand => component.size("<InputDim>")?,
        Type::Sigmoid
        | Type::Tanh
        | Type::Softmax
        | Type::LogSoftmax
        | Type::RectifiedLinear
        | Type::Normalize
        | Type::SoftHinge
        | Type::SqrtSoftHinge
        | Type::Scale
        | Type::Dct
        | Type::SpliceMax
        | Type::Dropout
        | Type::AdditiveNoise
        | Type::Reduce
        | Type::InformationBottleneck => component.size("<Dim>")?,
        Type::BlockAffine | Type::BlockAffinePreconditioned => {
            let block_cols = component.matrix("<LinearParams>").cols();
            checked_dim(&[component.size("<NumBlocks>")?, block_cols])?
        }
        Type::SumGroup => component.size_list("<Sizes>", 1)?.iter().sum(),
        Type::Permute => component.ints("<Reorder>").len(),
        Type::FixedLinear => component.matrix("<CuMatrix>").cols(),
        Type::FixedScale => component.vector("<Scales>").len(),
        Type::FixedBias => component.vector("<Bias>").len(),
        Type::MixtureProb => {
            let blocks = &component.blocks("<Params>").blocks;
            blocks.iter().map(Matrix::cols).sum()
        }
        Type::PiecewiseLinear => component.matrix("<Params>").rows(),
        Type::Convolutional1d => {
            let filter_dim = component.matrix("<FilterParams>").cols();
            let frames = quotient(filter_dim, component.size("<PatchDim>")?)?;
            checked_dim(&[frames, component.size("<PatchStride>")?])?
        }
        Type::Affine
        | Type::AffinePreconditioned
        | Type::AffinePreconditionedOnline
        | Type::FixedAffine
        | Type::AffineA
        | Type::AffineModified
        | Type::AffinePreconInput
        | Type::MaxAffine => component.matrix("<LinearParams>").cols(),
    };
    Ok(dim)
}

fn lower_component(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dim = input_dim(component)?;
    ensure!(
        input.dim() == dim,
        "dimension mismatch: it takes {dim} columns, but gets {}",
        input.dim()
    );
    match Type::of(component) {
        Type::Affine
        | Type::AffinePreconditioned
        | Type::AffinePreconditionedOnline
        | Type::FixedAffine
        | Type::AffineA
        | Type::AffineModified
        | Type::AffinePreconInput => {
            let weights = component.weights("<LinearParams>");
            graph.affine(input, weights, component.weights("<BiasParams>"))
        }
        Type::BlockAffine | Type::BlockAffinePreconditioned => {
            block_affine(component, graph, input)
        }
        Type::FixedLinear => graph.linear(input, component.weights("<CuMatrix>")),
        Type::FixedScale => graph.scale(input, component.weights("<Scales>")),
        Type::FixedBias => graph.shift(input, component.weights("<Bias>")),
        Type::Scale => graph.map(input, &[Unary::Times(component.float("<Scale>"))]),
        Type::MixtureProb => mixture(component, graph, input),
        Type::Dct => dct(component, graph, input),
        Type::Convolutional1d => convolution(component, graph, input),
        Type::MaxAffine => max_affine(component, graph, input),

        Type::Sigmoid => graph.map(input, &[Unary::Sigmoid]),
        Type::Tanh => graph.map(input, &[Unary::Tanh]),
        Type::RectifiedLinear => graph.map(input, &[Unary::RELU]),
        Type::SoftHinge => graph.map(input, &[Unary::SoftHinge]),
        Type::SqrtSoftHinge => graph.map(input, &[Unary::SoftHinge, Unary::AbsPow(0.5)]),
        Type::Power => graph.map(input, &[Unary::AbsPow(component.float("<Power>"))]),
        Type::PowerExpand => power_expand(component, graph, &input),
        Type::PiecewiseLinear => piecewise_linear(component, graph, &input),

        Type::Softmax => layers::floored_softmax(graph, input),
        Type::LogSoftmax => {
            let logs = layers::softmax(graph, input, true)?;
            graph.map(logs, &[Unary::floor(LEAST_PROBABILITY.ln())])
        }
        Type::Normalize => graph.normalize(input, dim, 1.0, LEAST_MEAN_SQUARE, false),
        Type::Pnorm => pnorm(component, graph, input),
        Type::Maxout => graph.reduce_equally(input, Reduction::Max, component.size("<OutputDim>")?),
        Type::Maxpooling => max_pooling(component, graph, input),
        Type::SumGroup => graph.sum_groups(input, &component.size_list("<Sizes>", 1)?),
        Type::Reduce => graph.sum_groups(input, &reduce_group_sizes(component)?),

        Type::Permute => permute(component, graph, input),
        Type::Splice => splice(component, graph, &input),
        Type::SpliceMax => splice_max(component, graph, &input),

        Type::Dropout => dropout(component, graph, input),
        Type::AdditiveNoise => {
            // Kaldi's noise is uniform here, whatever the field's name suggests.
            let noise = graph.noise(Noise::Uniform, dim)?;
            graph.add(input, noise.scaled(component.float("<Stddev>")))
        }
        Type::InformationBottleneck => information_bottleneck(component, graph, input),
    }
}

fn block_affine(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let stacked_weights = component.weights("<LinearParams>");
    let products = graph.stacked_blocks(input, &stacked_weights, component.size("<NumBlocks>")?)?;
    graph.shift(products, component.weights("<BiasParams>"))
}

/// Multiplies by the block-diagonal matrix of a `MixtureProbComponent`. If each block is one row of
/// ones, it sums groups of columns instead, which gives the same.
fn mixture(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    // Training would change the ones.
    if !component.is_traced()
        && let Some(sizes) = mixture_group_sizes(component)
    {
        return graph.sum_groups(input, &sizes);
    }
    graph.block_diagonal(input, component.list_of_weights("<Params>"))
}

/// The width of each block of a mixture, if all are one row of ones and so only sum their columns.
///
/// Kaldi's mixing up, which splits each pdf into several outputs, makes such blocks.
pub(super) fn mixture_group_sizes(mixture: &Component) -> Option<Vec<usize>> {
    let mut sizes = Vec::new();
    for block in &mixture.blocks("<Params>").blocks {
        let is_sum = block.rows() == 1 && block.as_slice().iter().all(|&weight| weight == 1.0);
        if !is_sum {
            return None;
        }
        sizes.push(block.cols());
    }
    Some(sizes)
}

/// The groups that a `ReduceComponent` sums. Each has `<N>` columns, but the last may have fewer.
pub(super) fn reduce_group_sizes(reduce: &Component) -> Result<Vec<usize>> {
    let dim = reduce.size("<Dim>")?;
    let group_size = reduce.size("<N>")?;
    let starts = (0..dim).step_by(group_size);
    Ok(starts.map(|start| group_size.min(dim - start)).collect())
}

/// Reads the first `runs * run_len` columns as `runs` runs, and gives the first column of each run,
/// then the second of each, and so on. Two runs of three turn `a b c d e f` into `a d b e c f`.
fn transpose_columns(
    graph: &mut Builder,
    input: Expr,
    runs: usize,
    run_len: usize,
) -> Result<Expr> {
    graph.gather(input, runs * run_len, |column| {
        let run = column % runs;
        let place_in_run = column / runs;
        run * run_len + place_in_run
    })
}

/// A discrete cosine transform of each block of `<DctDim>` columns, of which it keeps the first
/// `<DctKeepDim>` coefficients.
///
/// With `<Reorder>`, the blocks are interleaved in both the input and the output.
fn dct(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dim = input.dim();
    let size = component.size("<DctDim>")?;
    let kept = component.size("<DctKeepDim>")?;
    let blocks = quotient(dim, size)?;
    ensure!(kept <= size, "it cannot keep {kept} of {size} coefficients");
    graph.count_table(&[kept, size])?;
    let basis = Weights::from(Arc::new(dct_basis(kept, size)));
    let no_bias = Weights::from(Vec::new());
    if !component.flag("<Reorder>") {
        return layers::repeat_filters(graph, input, basis, no_bias, blocks);
    }

    // Kaldi reorders the input as if each block had only `kept` columns. If that is fewer than
    // `size`, the remaining columns count as zeros.
    let mut parts = vec![transpose_columns(graph, input, kept, blocks)?];
    if kept < size {
        parts.push(graph.filled(0.0, dim - blocks * kept)?);
    }
    let by_block = graph.append(parts)?;
    let coefficients = layers::repeat_filters(graph, by_block, basis, no_bias, blocks)?;
    transpose_columns(graph, coefficients, blocks, kept)
}

/// The first `rows` rows of the orthonormal DCT-II of `size` points.
fn dct_basis(rows: usize, size: usize) -> Matrix {
    Matrix::from_fn(rows, size, |frequency, point| {
        let weight = if frequency == 0 { 1.0 } else { 2.0 };
        let normaliser = (weight / size as f64).sqrt();
        let angle = PI / size as f64 * (point as f64 + 0.5) * frequency as f64;
        (normaliser * angle.cos()) as f32
    })
}

/// Filters along frequency. The input is spliced frames, each `<PatchStride>` columns wide.
fn convolution(component: &Component, graph: &mut Builder, mut input: Expr) -> Result<Expr> {
    let axis = Slide::new(component.sizes(["<PatchStride>", "<PatchDim>", "<PatchStep>"])?)?;
    if component.flag("<AppendedConv>") {
        // The input comes from another convolution, so it is ordered by position and then by
        // filter. Each of those filters plays the part of a frame.
        let frames = input.dim() / axis.len;
        input = transpose_columns(graph, input, axis.len, frames)?;
    }
    let filters = component.weights("<FilterParams>");
    layers::convolve_1d(
        graph,
        input,
        axis,
        filters,
        component.weights("<BiasParams>"),
    )
}

/// Output `i` is the largest of `weights[i][j] * input[j] + bias[i][j]` over all `j`.
fn max_affine(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dim = input.dim();
    let weights = component.weights("<LinearParams>");
    let bias = component.weights("<BiasParams>");
    let repeated = graph.gather(input, weights.len(), |column| column % dim)?;
    let products = graph.scale(repeated, &weights)?;
    let terms = graph.shift(products, bias)?;
    graph.reduce_equally(terms, Reduction::Max, weights.rows())
}

/// The input, followed by each of its higher powers times `<HigherPowerScale>`.
fn power_expand(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let scale = component.float("<HigherPowerScale>");
    let mut parts = vec![input.clone()];
    let mut power = input.clone();
    for _ in 2..=component.size("<MaxPower>")? {
        power = graph.mul(power, input.clone())?;
        parts.push(power.clone().scaled(scale));
    }
    graph.append(parts)
}

/// `constant + slope * x + sum over k of weight[k] * |x - knot[k]|`.
///
/// Each input column has its own row of parameters: the constant, the slope, and the weights.
fn piecewise_linear(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let parameters = component.weights("<Params>");
    let knots = knots(&parameters)?;
    let sloped = graph.scale(input.clone(), parameters.column(SLOPE_COLUMN))?;
    let mut sum = graph.shift(sloped, parameters.column(CONSTANT_COLUMN))?;
    for (index, knot) in knots.into_iter().enumerate() {
        let distance = graph.map(input.clone(), &[Unary::Plus(-knot), Unary::AbsPow(1.0)])?;
        let term = graph.scale(distance, parameters.column(FIRST_KNOT_COLUMN + index))?;
        sum = graph.add(sum, term)?;
    }
    Ok(sum)
}

/// The points at which a piecewise-linear function bends. They are evenly spaced from -1 to 1, and
/// the middle one is 0.
pub(super) fn knots(parameters: &Matrix) -> Result<Vec<f32>> {
    let count = parameters.cols().saturating_sub(FIRST_KNOT_COLUMN);
    ensure!(
        count >= 3 && count % 2 == 1,
        "its rows must have an odd number of knots, at least 3, not {count}"
    );
    let intervals = (count - 1) as f32;
    let knots = (0..count).map(|index| -1.0 + 2.0 * index as f32 / intervals);
    Ok(knots.collect())
}

fn pnorm(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let exponent = component.float("<P>");
    ensure!(exponent >= 0.0, "<P> cannot be {exponent}");
    let groups = component.size("<OutputDim>")?;
    graph.reduce_equally(input, Reduction::Norm(exponent), groups)
}

/// Pools along one axis, with no overlap. Each position on it has `<PoolStride>` channels, which
/// stay apart.
fn max_pooling(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dim = input.dim();
    let size = component.size("<PoolSize>")?;
    let channels = component.size("<PoolStride>")?;
    let output_dim = component.size("<OutputDim>")?;
    ensure!(
        dim == output_dim * size,
        "dimension mismatch: pools of {size} do not make {output_dim} outputs from {dim}"
    );
    let len = quotient(dim, channels)?;
    let axis = Slide::new([len, size, size])?;
    layers::pool(graph, input, &[axis], channels, Pooling::Max)
}

/// `<Reorder>` says where each column goes. A gather needs the inverse: where each comes from.
fn permute(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    const UNASSIGNED: usize = usize::MAX;
    let dim = input.dim();
    let targets = component.size_list("<Reorder>", 0)?;
    let mut sources = vec![UNASSIGNED; dim];
    for (source, target) in targets.into_iter().enumerate() {
        ensure!(
            target < dim && sources[target] == UNASSIGNED,
            "<Reorder> is no permutation of {dim} columns, because of {target}"
        );
        sources[target] = source;
    }
    graph.gather(input, dim, |column| sources[column])
}

/// The frames at several offsets, side by side.
///
/// The last `<ConstComponentDim>` columns are taken to be the same in all those frames. They appear
/// once, at the end, from the frame at the first offset.
fn splice(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let offsets = component.offsets("<Context>")?;
    let constant_dim = component.size_or_zero("<ConstComponentDim>")?;
    let varying_dim = input.dim().saturating_sub(constant_dim);
    let varying = input.columns(0, varying_dim)?;
    let mut parts = Vec::new();
    for &offset in offsets {
        parts.push(varying.shifted(offset));
    }
    if constant_dim > 0 {
        let constant = input.columns(varying_dim, constant_dim)?;
        parts.push(constant.shifted(offsets[0]));
    }
    graph.append(parts)
}

/// The largest value of each column among the frames at several offsets.
fn splice_max(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let offsets = component.offsets("<Context>")?;
    let mut largest = graph.append(vec![input.shifted(offsets[0])])?;
    for &offset in &offsets[1..] {
        largest = graph.combine(largest, Binary::Max, input.shifted(offset))?;
    }
    Ok(largest)
}

fn dropout(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let proportion = component.float("<DropoutProportion>");
    if component.has("<DropoutScale>") {
        return layers::dropout(graph, input, proportion, component.float("<DropoutScale>"));
    }
    // In the early form, which has no `<DropoutScale>`, `proportion` is the share of each frame
    // that is kept. Exactly that many values are kept, and they are scaled up to preserve the mean.
    let dim = input.dim();
    let kept = (proportion * dim as f32) as usize;
    ensure!(
        (1..=dim).contains(&kept),
        "it would keep {kept} of {dim} inputs"
    );
    let mask = graph.noise(Noise::Choose(kept), dim)?;
    graph.mul(input, mask.scaled(dim as f32 / kept as f32))
}

/// Adds uniform noise, times the frame's root mean square and the root of `<NoiseProportion>`.
fn information_bottleneck(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let proportion = component.float("<NoiseProportion>");
    if proportion == 0.0 {
        return Ok(input);
    }
    let dim = input.dim();
    let length = graph.reduce_equally(input.clone(), Reduction::Norm(2.0), 1)?;
    let length = graph.stretch(length, dim)?;
    let noise = graph.noise(Noise::Uniform, dim)?;
    let noise = graph.mul(length, noise)?;
    graph.add(input, noise.scaled((proportion / dim as f32).sqrt()))
}
