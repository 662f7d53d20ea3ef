//! What each nnet2 component computes.

use std::f64::consts::PI;
use std::sync::Arc;

use super::{Nnet, Type};
use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr, Noise};
use crate::matrix::Matrix;
use crate::model::Component;
use crate::model::layers::{
    self, LEAST_MEAN_SQUARE, LEAST_PROBABILITY, Pooling, Slide, product, quotient,
};
use crate::ops::{Binary, Reduction, Unary};

impl Nnet {
    pub fn lower(&self, graph: &mut Builder, x: Expr) -> Result<Expr> {
        self.lower_each(graph, x, drop)
    }

    /// Tells `lowered` the dimension of each component's output.
    pub(super) fn lower_each(
        &self,
        graph: &mut Builder,
        mut x: Expr,
        mut lowered: impl FnMut(usize),
    ) -> Result<Expr> {
        for (number, c) in self.components.iter().enumerate() {
            graph.set_name(&c.label(number));
            let checked = || {
                let input = input_dim(c)?;
                ensure!(
                    x.dim() == input,
                    "dimension mismatch: it takes {input} columns, but gets {}",
                    x.dim()
                );
                lower(c, graph, x)
            };
            x = checked().map_err(|error| error.in_component(c.label(number)))?;
            lowered(x.dim());
        }
        Ok(x)
    }
}

pub(super) fn input_dim(c: &Component) -> Result<usize> {
    Ok(match Type::of(c) {
        Type::Power
        | Type::Pnorm
        | Type::Maxout
        | Type::Maxpooling
        | Type::Splice
        | Type::PowerExpand => c.size("<InputDim>")?,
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
        | Type::InformationBottleneck => c.size("<Dim>")?,
        Type::BlockAffine | Type::BlockAffinePreconditioned => {
            product(&[c.size("<NumBlocks>")?, c.matrix("<LinearParams>").cols()])?
        }
        Type::SumGroup => c.size_list("<Sizes>", 1)?.iter().sum(),
        Type::Permute => c.ints("<Reorder>").len(),
        Type::FixedLinear => c.matrix("<CuMatrix>").cols(),
        Type::FixedScale => c.vector("<Scales>").len(),
        Type::FixedBias => c.vector("<Bias>").len(),
        Type::MixtureProb => c.blocks("<Params>").blocks.iter().map(Matrix::cols).sum(),
        Type::PiecewiseLinear => c.matrix("<Params>").rows(),
        Type::Convolutional1d => product(&[
            quotient(c.matrix("<FilterParams>").cols(), c.size("<PatchDim>")?)?,
            c.size("<PatchStride>")?,
        ])?,
        Type::Affine
        | Type::AffinePreconditioned
        | Type::AffinePreconditionedOnline
        | Type::FixedAffine
        | Type::AffineA
        | Type::AffineModified
        | Type::AffinePreconInput
        | Type::MaxAffine => c.matrix("<LinearParams>").cols(),
    })
}

fn lower(c: &Component, graph: &mut Builder, x: Expr) -> Result<Expr> {
    let dim = x.dim();
    match Type::of(c) {
        Type::Sigmoid => graph.map(x, &[Unary::Sigmoid]),
        Type::Tanh => graph.map(x, &[Unary::Tanh]),
        Type::RectifiedLinear => graph.map(x, &[Unary::RELU]),
        Type::SoftHinge => graph.map(x, &[Unary::SoftHinge]),
        Type::SqrtSoftHinge => graph.map(x, &[Unary::SoftHinge, Unary::AbsPow(0.5)]),
        Type::Power => graph.map(x, &[Unary::AbsPow(c.float("<Power>"))]),
        Type::Scale => graph.map(x, &[Unary::Times(c.float("<Scale>"))]),
        Type::Softmax => layers::floored_softmax(graph, x),
        Type::LogSoftmax => {
            let logs = layers::softmax(graph, x, true)?;
            graph.map(logs, &[Unary::floor(LEAST_PROBABILITY.ln())])
        }
        Type::Normalize => graph.normalize(x, dim, 1.0, LEAST_MEAN_SQUARE, false),
        Type::Pnorm => {
            ensure!(c.float("<P>") >= 0.0, "<P> cannot be {}", c.float("<P>"));
            graph.reduce_equally(x, Reduction::Norm(c.float("<P>")), c.size("<OutputDim>")?)
        }
        Type::Maxout => graph.reduce_equally(x, Reduction::Max, c.size("<OutputDim>")?),
        Type::Maxpooling => {
            let [size, stride, output] = c.sizes(["<PoolSize>", "<PoolStride>", "<OutputDim>"])?;
            ensure!(
                dim == output * size,
                "dimension mismatch: pools of {size} do not make {output} outputs from {dim}"
            );
            layers::pool(
                graph,
                x,
                &[Slide::new([quotient(dim, stride)?, size, size])?],
                stride,
                Pooling::Max,
            )
        }
        Type::SumGroup => graph.sum_groups(x, &c.size_list("<Sizes>", 1)?),
        Type::Reduce => graph.sum_groups(x, &reduced_sizes(c)?),
        Type::BlockAffine | Type::BlockAffinePreconditioned => {
            let y = graph.stacked_blocks(x, c.matrix("<LinearParams>"), c.size("<NumBlocks>")?)?;
            graph.shift(y, c.vector("<BiasParams>"))
        }
        Type::MixtureProb => match group_sizes(c) {
            Some(sizes) => graph.sum_groups(x, &sizes),
            None => graph.block_diagonal(
                x,
                c.blocks("<Params>")
                    .blocks
                    .iter()
                    .cloned()
                    .map(Arc::new)
                    .collect(),
            ),
        },
        Type::Permute => {
            let mut sources = vec![usize::MAX; dim];
            for (source, target) in c.size_list("<Reorder>", 0)?.into_iter().enumerate() {
                ensure!(
                    sources.get(target) == Some(&usize::MAX),
                    "<Reorder> is no permutation of {dim} columns, because of {target}"
                );
                sources[target] = source;
            }
            graph.gather(x, dim, |column| sources[column])
        }
        Type::Dct => dct(c, graph, x),
        Type::FixedLinear => graph.linear(x, c.matrix("<CuMatrix>")),
        Type::FixedScale => graph.scale(x, c.vector("<Scales>")),
        Type::FixedBias => graph.shift(x, c.vector("<Bias>")),
        Type::Splice => {
            let (offsets, constant) = (
                c.offsets("<Context>")?,
                c.size_or_zero("<ConstComponentDim>")?,
            );
            let varying = x.columns(0, dim.saturating_sub(constant))?;
            let mut parts: Vec<_> = offsets
                .iter()
                .map(|&offset| varying.shifted(offset))
                .collect();
            if constant > 0 {
                parts.push(x.columns(dim - constant, constant)?.shifted(offsets[0]));
            }
            graph.append(parts)
        }
        Type::SpliceMax => {
            let offsets = c.offsets("<Context>")?;
            let first = graph.append(vec![x.shifted(offsets[0])])?;
            offsets[1..].iter().try_fold(first, |top, &offset| {
                graph.combine(top, Binary::Max, x.shifted(offset))
            })
        }
        Type::Dropout if c.has("<DropoutScale>") => layers::dropout(
            graph,
            x,
            c.float("<DropoutProportion>"),
            c.float("<DropoutScale>"),
        ),
        Type::Dropout => {
            let kept = (c.float("<DropoutProportion>") * dim as f32) as usize;
            ensure!(
                (1..=dim).contains(&kept),
                "it would keep {kept} of {dim} inputs"
            );
            let mask = graph.noise(Noise::Choose(kept), dim)?;
            graph.mul(x, mask.scaled(dim as f32 / kept as f32))
        }
        Type::AdditiveNoise => {
            let noise = graph.noise(Noise::Uniform, dim)?;
            graph.add(x, noise.scaled(c.float("<Stddev>")))
        }
        Type::InformationBottleneck => bottleneck_noise(graph, x, c.float("<NoiseProportion>")),
        Type::Convolutional1d => {
            let axis = Slide::new(c.sizes(["<PatchStride>", "<PatchDim>", "<PatchStep>"])?)?;
            let frames = dim / axis.len;
            let x = if c.flag("<AppendedConv>") {
                graph.gather(x, dim, |column| {
                    column % axis.len * frames + column / axis.len
                })?
            } else {
                x
            };
            layers::convolve_1d(
                graph,
                x,
                axis,
                c.matrix("<FilterParams>"),
                c.vector("<BiasParams>"),
            )
        }
        Type::PowerExpand => {
            let (mut parts, mut power) = (vec![x.clone()], x.clone());
            for _ in 1..c.size("<MaxPower>")? {
                power = graph.mul(power, x.clone())?;
                parts.push(power.clone().scaled(c.float("<HigherPowerScale>")));
            }
            graph.append(parts)
        }
        Type::PiecewiseLinear => piecewise_linear(c, graph, x),
        Type::MaxAffine => {
            let (weights, bias) = (c.matrix("<LinearParams>"), c.matrix("<BiasParams>"));
            let terms = graph.gather(x, weights.as_slice().len(), |column| column % dim)?;
            let terms = graph.scale(terms, weights.as_slice())?;
            let terms = graph.shift(terms, bias.as_slice())?;
            graph.reduce_equally(terms, Reduction::Max, weights.rows())
        }
        // The many affine types differ only in how they were trained.
        Type::Affine
        | Type::AffinePreconditioned
        | Type::AffinePreconditionedOnline
        | Type::FixedAffine
        | Type::AffineA
        | Type::AffineModified
        | Type::AffinePreconInput => {
            graph.affine(x, c.matrix("<LinearParams>"), c.vector("<BiasParams>"))
        }
    }
}

/// The sizes of a mixture's blocks, if each is a row of ones, as mix-up makes them.
pub(super) fn group_sizes(mixture: &Component) -> Option<Vec<usize>> {
    let is_ones =
        |block: &Matrix| block.rows() == 1 && block.as_slice().iter().all(|&weight| weight == 1.0);
    mixture
        .blocks("<Params>")
        .blocks
        .iter()
        .map(|block| is_ones(block).then_some(block.cols()))
        .collect()
}

pub(super) fn reduced_sizes(reduce: &Component) -> Result<Vec<usize>> {
    let [dim, size] = reduce.sizes(["<Dim>", "<N>"])?;
    Ok((0..dim)
        .step_by(size)
        .map(|start| size.min(dim - start))
        .collect())
}

/// Where a piecewise-linear function bends: evenly from -1 to 1. Each row of its parameters is `a, b, g...`.
pub(super) fn knots(parameters: &Matrix) -> Result<Vec<f32>> {
    let count = parameters.cols().saturating_sub(2);
    ensure!(
        count >= 3 && count % 2 == 1,
        "its rows must have an odd number of knots, at least 3, not {count}"
    );
    Ok((0..count)
        .map(|knot| -1.0 + 2.0 * knot as f32 / (count - 1) as f32)
        .collect())
}

fn piecewise_linear(c: &Component, graph: &mut Builder, x: Expr) -> Result<Expr> {
    let (knots, by_kind) = (
        knots(c.matrix("<Params>"))?,
        c.matrix("<Params>").transposed(),
    );
    let sloped = graph.scale(x.clone(), by_kind.row(1))?;
    let mut sum = graph.shift(sloped, by_kind.row(0))?;
    for (index, knot) in knots.into_iter().enumerate() {
        let distance = graph.map(x.clone(), &[Unary::Plus(-knot), Unary::AbsPow(1.0)])?;
        let term = graph.scale(distance, by_kind.row(2 + index))?;
        sum = graph.add(sum, term)?;
    }
    Ok(sum)
}

fn dct(c: &Component, graph: &mut Builder, x: Expr) -> Result<Expr> {
    let [dim, size, kept] = c.sizes(["<Dim>", "<DctDim>", "<DctKeepDim>"])?;
    let blocks = quotient(dim, size)?;
    ensure!(kept <= size, "it cannot keep {kept} of {size} coefficients");
    graph.reserve(&[kept, size])?;
    let basis = Arc::new(Matrix::from_fn(kept, size, |k, n| {
        let norm = (if k == 0 { 1.0 } else { 2.0 } / size as f64).sqrt();
        (norm * (PI / size as f64 * (n as f64 + 0.5) * k as f64).cos()) as f32
    }));
    if !c.flag("<Reorder>") {
        return layers::repeat_filters(graph, x, &basis, &[], blocks);
    }
    // Kaldi interleaves by the number of coefficients kept, so with fewer than all, the last inputs count as zeros.
    let interleaved = graph.gather(x, blocks * kept, |column| {
        column % kept * blocks + column / kept
    })?;
    let zeros = (kept < size)
        .then(|| graph.filled(0.0, dim - blocks * kept))
        .transpose()?;
    let x = graph.append([interleaved].into_iter().chain(zeros).collect())?;
    let y = layers::repeat_filters(graph, x, &basis, &[], blocks)?;
    graph.gather(y, blocks * kept, |column| {
        column % blocks * kept + column / blocks
    })
}

/// Adds uniform noise in proportion to the frame's rms.
fn bottleneck_noise(graph: &mut Builder, x: Expr, proportion: f32) -> Result<Expr> {
    if proportion == 0.0 {
        return Ok(x);
    }
    let (dim, norm) = (
        x.dim(),
        graph.reduce_equally(x.clone(), Reduction::Norm(2.0), 1)?,
    );
    let (level, noise) = (graph.stretch(norm, dim)?, graph.noise(Noise::Uniform, dim)?);
    let noise = graph.mul(level, noise)?;
    graph.add(x, noise.scaled((proportion / dim as f32).sqrt()))
}
