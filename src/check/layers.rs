//! Makes random graphs, layer by layer, from every operation and expression that a graph can hold.
//!
//! A graph is a chain of one to five layers. Each reads the layer before it. Some also read a random
//! *descriptor*, which is nnet3's word for an expression over earlier values at other times:
//!
//! ```text
//! h1  = sigmoid(clamp(2 * features))                                    Kind::Saturation
//! h2  = W [ Sum(h1 at t-2, -0.5 * ivector), h1 ] + b                    Kind::Affine
//! out = tanh(U [ h2, out at t-1, features ] + c + 0.3 * (out at t-3))   Kind::Recurrence
//! ```

use std::sync::Arc;

use super::operands::pick;
use crate::error::Result;
use crate::graph::{
    Builder, ColumnGroup, Declared, Expr, Graph, Noise, Source, Term, Time, Window,
};
use crate::matrix::Matrix;
use crate::ops::{Binary, Moments, Reduction, Unary};
use crate::random::Random;

pub const FEATURE_DIM: usize = 5;
pub const IVECTOR_DIM: usize = 3;
const MOST_LAYERS: usize = 5;

/// How many functions deep a descriptor may be.
const DESCRIPTOR_DEPTH: usize = 2;

#[derive(Clone, Copy)]
enum Kind {
    /// An affine layer over several descriptors, side by side.
    Affine,
    /// The same with so many inputs that a kernel takes them in several passes.
    DeepAffine,
    /// Affine, ReLU, scale, shift and a bypass, as in a TDNN-F. These fuse into one node.
    Residual,
    BlockDiagonal,
    Convolution,
    /// A chain of transcendental functions.
    Functions,
    /// A scale, a clamp and a sigmoid.
    Saturation,
    /// A sum, product or maximum, element by element.
    Binary,
    Gather,
    /// An affine layer whose neighbouring outputs are pooled. The optimiser reorders its weights.
    Pooling,
    /// The same with a softmax before the pooling.
    SoftmaxPooling,
    /// Pools groups of columns that overlap and have gaps.
    StridedPooling,
    BlockSoftmax,
    Normalize,
    SumToOne,
    Dropout,
    /// Sums over windows of frames, as in statistics pooling.
    Statistics,
    Recurrence,
    /// One with several element-by-element nodes in a row, as an LSTM has.
    GatedRecurrence,
}

const KINDS: [Kind; 19] = [
    Kind::Affine,
    Kind::DeepAffine,
    Kind::Residual,
    Kind::BlockDiagonal,
    Kind::Convolution,
    Kind::Functions,
    Kind::Saturation,
    Kind::Binary,
    Kind::Gather,
    Kind::Pooling,
    Kind::SoftmaxPooling,
    Kind::StridedPooling,
    Kind::BlockSoftmax,
    Kind::Normalize,
    Kind::SumToOne,
    Kind::Dropout,
    Kind::Statistics,
    Kind::Recurrence,
    Kind::GatedRecurrence,
];

/// The number of kinds of layer. In this many consecutive cases, each kind is the last layer once.
pub const KIND_COUNT: u64 = KINDS.len() as u64;

const REDUCTIONS: [Reduction; 5] = [
    Reduction::Sum,
    Reduction::Max,
    Reduction::Norm(2.0),
    Reduction::Norm(3.0),
    Reduction::LogSum,
];

/// A graph, with what its maker knows about it.
pub struct RandomGraph {
    pub graph: Graph,
    /// Whether a recurrence reads its own later frames, as half of a BLSTM does.
    pub runs_backward: bool,
}

/// The graph of `case`, whose number sets the kind of the last layer.
pub fn make_graph(case: u64, random: &mut Random) -> Result<RandomGraph> {
    let mut builder = Builder::default();
    let features = builder.source(Source::Features, FEATURE_DIM)?;
    let ivector = builder.source(Source::Ivector, IVECTOR_DIM)?;
    let constant = builder.filled(0.25, 4)?;
    let mut maker = Maker {
        builder,
        random,
        features: features.clone(),
        values: vec![features.clone(), ivector.at(Time::Fixed(0)), constant],
        runs_backward: false,
    };

    let mut hidden = features;
    for _ in 0..maker.random.below(MOST_LAYERS) {
        let kind = pick(maker.random, &KINDS);
        hidden = maker.layer(kind, hidden)?;
        maker.values.push(hidden.clone());
    }
    let output = maker.layer(KINDS[case as usize % KINDS.len()], hidden)?;
    Ok(RandomGraph {
        graph: maker.builder.finish(output)?,
        runs_backward: maker.runs_backward,
    })
}

/// The random sizes of one layer. Each kind of layer uses them in its own way, and takes its
/// yes-or-no choices from their remainders.
#[derive(Clone, Copy)]
struct Sizes {
    /// From 1 to 90. Usually the dimension of the output.
    dim: usize,
    /// From 1 to 4: a number of parts, the size of a group, or a delay.
    count: usize,
}

/// A graph under construction.
struct Maker<'a> {
    builder: Builder,
    random: &'a mut Random,
    features: Expr,
    /// What a descriptor may read: the inputs, a constant, and the output of each layer so far.
    values: Vec<Expr>,
    runs_backward: bool,
}

impl Maker<'_> {
    /// Adds a layer that reads `input`, and returns its output.
    fn layer(&mut self, kind: Kind, input: Expr) -> Result<Expr> {
        // Half of the layers are narrower than one SIMD vector.
        let largest_dim = pick(self.random, &[6, 6, 40, 90]);
        let dim = 1 + self.random.below(largest_dim);
        let count = 1 + self.random.below(4);
        let sizes = Sizes { dim, count };
        let input_dim = input.dim();
        // A kind that does not read `other` leaves nodes that the builder must drop.
        let other = self.descriptor(input_dim, DESCRIPTOR_DEPTH)?;
        let reduction = pick(self.random, &REDUCTIONS);

        match kind {
            Kind::Affine => self.spliced_affine(vec![input], sizes),
            Kind::DeepAffine => {
                // Up to 600 columns, in at most 20 copies.
                let copies = 600 / input_dim.max(30);
                self.spliced_affine(vec![input; copies], sizes)
            }
            Kind::Residual => self.residual(input, other),
            Kind::BlockDiagonal => self.block_diagonal(input, sizes),
            Kind::Convolution => self.convolution(input, sizes),
            Kind::Functions => {
                let functions = [
                    Unary::SoftHinge,
                    Unary::Plus(0.1),
                    Unary::Log,
                    Unary::Tanh,
                    Unary::Exp,
                    Unary::AbsPow(1.5),
                ];
                self.builder.map(input, &functions)
            }
            Kind::Saturation => {
                let functions = [Unary::Times(2.0), Unary::Clamp(-1.0, 1.5), Unary::Sigmoid];
                self.builder.map(input, &functions)
            }
            Kind::Binary => {
                let op = [Binary::Add, Binary::Mul, Binary::Max][count % 3];
                self.builder.combine(input, op, other)
            }
            Kind::Gather => {
                let source_column = |column| (7 * column + count) % input_dim;
                self.builder.gather(input, dim, source_column)
            }
            Kind::Pooling => {
                let wide = self.affine(input, dim * count)?;
                self.builder.reduce_equally(wide, reduction, dim)
            }
            Kind::SoftmaxPooling => {
                let wide = self.affine(input, dim * count)?;
                let shares = self.builder.softmax(wide, &[dim * count], false)?;
                self.builder.reduce_equally(shares, reduction, dim)
            }
            Kind::StridedPooling => self.builder.reduce(input, reduction, dim, |group| {
                let start = group % input_dim;
                let members = (input_dim - start).div_ceil(count);
                ColumnGroup {
                    start,
                    count: members,
                    step: count,
                }
            }),
            Kind::BlockSoftmax => {
                let is_log = count.is_multiple_of(2);
                let scores = self.affine(input, dim + count)?;
                self.builder.softmax(scores, &[dim, count], is_log)
            }
            Kind::Normalize => {
                let rms = 0.5;
                let floor = 0.1;
                let append_log = count.is_multiple_of(2);
                let wide = self.affine(input, dim * count)?;
                self.builder.normalize(wide, dim, rms, floor, append_log)
            }
            Kind::SumToOne => {
                let positive = self.builder.map(input, &[Unary::Sigmoid])?;
                self.builder.sum_to_one(positive)
            }
            Kind::Dropout => self.dropout(input, sizes),
            Kind::Statistics => self.statistics(input, sizes),
            Kind::Recurrence => self.recurrence(input, sizes),
            Kind::GatedRecurrence => self.gated_recurrence(input, sizes),
        }
    }

    /// A random expression of `dim` columns over earlier values, at most `depth` functions deep.
    fn descriptor(&mut self, dim: usize, depth: usize) -> Result<Expr> {
        if depth == 0 {
            return self.earlier_value(dim);
        }
        // Each function has a share of these 20 numbers.
        let choice = self.random.below(20);
        let mut argument = || self.descriptor(dim, depth - 1);
        Ok(match choice {
            0 | 1 => Expr::Sum(vec![argument()?, argument()?.scaled(-0.5)]),
            2 => argument()?.or_zero(),
            3 => Expr::Else(Box::new(argument()?), Some(Box::new(argument()?))),
            4 => Expr::Switch(vec![argument()?, argument()?]),
            5 => argument()?.at(Time::Floor(2 + self.random.below(2) as i32)),
            6 => argument()?.at(Time::Clamped(self.time_offset())),
            7 if depth == 1 => argument()?.at(Time::Fixed(self.time_offset())),
            8..=11 => argument()?.at(Time::Shift(self.time_offset())),
            _ => self.earlier_value(dim)?,
        })
    }

    /// `dim` columns of an earlier value. One that is too narrow is widened by an affine layer.
    fn earlier_value(&mut self, dim: usize) -> Result<Expr> {
        let value = self.values[self.random.below(self.values.len())].clone();
        if value.dim() < dim {
            return self.affine(value, dim);
        }
        let first_column = self.random.below(value.dim() - dim + 1);
        value.columns(first_column, dim)
    }

    /// From -3 to 3 frames.
    fn time_offset(&mut self) -> i32 {
        self.random.below(7) as i32 - 3
    }

    /// Weights whose outputs are about as large as their inputs.
    fn weights(&mut self, rows: usize, cols: usize) -> Arc<Matrix> {
        let divisor = (cols as f32).sqrt();
        Arc::new(Matrix::from_fn(rows, cols, |_, _| {
            self.random.gaussian() / divisor
        }))
    }

    fn affine(&mut self, input: Expr, dim: usize) -> Result<Expr> {
        let weights = self.weights(dim, input.dim());
        let bias = self.random.gaussians(dim, 0.3);
        self.builder.affine(input, &weights, &bias)
    }

    /// An affine layer over a few descriptors and then `inputs`, side by side.
    fn spliced_affine(&mut self, inputs: Vec<Expr>, sizes: Sizes) -> Result<Expr> {
        let mut parts = Vec::new();
        for _ in 0..sizes.count {
            parts.push(self.descriptor(sizes.dim, DESCRIPTOR_DEPTH)?);
        }
        parts.extend(inputs);
        let spliced = self.builder.append(parts)?;
        self.affine(spliced, sizes.dim)
    }

    fn residual(&mut self, input: Expr, bypass: Expr) -> Result<Expr> {
        let dim = input.dim();
        let hidden = self.affine(input, dim)?;
        let scales = self.random.gaussians(dim, 1.0);
        let shifts = self.random.gaussians(dim, 0.3);
        let hidden = self.builder.map(hidden, &[Unary::RELU])?;
        let hidden = self.builder.scale(hidden, &scales)?;
        let hidden = self.builder.shift(hidden, &shifts)?;
        let sum = Expr::Sum(vec![bypass.scaled(0.66), hidden]);
        self.builder.append(vec![sum])
    }

    /// Each block is taller and narrower than the one before.
    fn block_diagonal(&mut self, input: Expr, sizes: Sizes) -> Result<Expr> {
        let blocks: Vec<_> = (0..2 * sizes.count)
            .map(|index| self.weights(1 + index * index, 1 + sizes.dim / (1 + index)))
            .collect();
        let total_cols = blocks.iter().map(|block| block.cols()).sum();
        let fitted = self.affine(input, total_cols)?;
        self.builder.block_diagonal(fitted, blocks)
    }

    /// Slides filters of three parts over an input of three patches. At each position one more part
    /// hangs over the edge, and at the last position all do.
    fn convolution(&mut self, input: Expr, sizes: Sizes) -> Result<Expr> {
        const PARTS: usize = 3;
        const PATCH_DIM: usize = 4;
        let part_dim = sizes.count;
        let patches = self.affine(input, PARTS * PATCH_DIM)?;
        let filters = self.weights(sizes.dim, PARTS * part_dim);
        let bias = self.random.gaussians(sizes.dim, 1.0);
        let terms_at = |position: usize| {
            (position..PARTS).map(move |part| Term {
                column: PATCH_DIM * (part - position),
                width: part_dim,
                depth: part * part_dim,
            })
        };
        self.builder
            .convolve(patches, &filters, &bias, PARTS + 1, terms_at)
    }

    fn dropout(&mut self, input: Expr, sizes: Sizes) -> Result<Expr> {
        let distribution = if sizes.count.is_multiple_of(2) {
            Noise::Uniform
        } else {
            Noise::Choose(1)
        };
        let noise = self.builder.noise(distribution, input.dim())?;
        let mask = self.builder.map(noise, &[Unary::Above(0.5)])?;
        self.builder.mul(input, mask)
    }

    /// Takes the moments of one or two frames, and adds those up over a wider window.
    fn statistics(&mut self, input: Expr, sizes: Sizes) -> Result<Expr> {
        let count = sizes.count as i32;
        let extraction = Window {
            first: 0,
            last: count / 3,
            step: 1 + count / 4,
            period: 1,
            moments: Moments {
                count: sizes.dim.is_multiple_of(2),
                squares: sizes.dim.is_multiple_of(3),
            },
        };
        let pooling = Window {
            first: -2 * count,
            last: sizes.dim as i32 % 4,
            moments: Moments::default(),
            ..extraction
        };
        let moments = self.builder.window(input, extraction)?;
        let sums = self.builder.window(moments, pooling)?;
        self.builder.map(sums, &[Unary::Times(0.1)])
    }

    /// A simple recurrent layer with two delays. Half of them run backward in time.
    fn recurrence(&mut self, input: Expr, sizes: Sizes) -> Result<Expr> {
        let runs_backward = sizes.dim.is_multiple_of(2);
        self.runs_backward |= runs_backward;
        let direction = if runs_backward { 1 } else { -1 };

        let Declared {
            id: state_node,
            value: state,
        } = self.builder.declare(sizes.dim)?;
        let fed_back = state.shifted(direction * sizes.count as i32).or_zero();
        let bypass = state.shifted(direction * 3).or_zero();
        // `input` may exist at all times, and then the recurrence would have no first frame.
        // Reading the features limits it to the times that they have.
        let joined = self
            .builder
            .append(vec![input, fed_back, self.features.clone()])?;
        let product = self.affine(joined, sizes.dim)?;
        let sum = Expr::Sum(vec![product, bypass.scaled(0.3)]);
        let new_state = self.builder.map(sum, &[Unary::Tanh])?;
        self.builder.define(state_node, new_state)?;
        Ok(state)
    }

    /// A GPU joins its last three nodes into one launch where it can. That depends on which columns,
    /// and which rows, each reads of the one before.
    fn gated_recurrence(&mut self, input: Expr, sizes: Sizes) -> Result<Expr> {
        let dim = sizes.dim;
        let runs_backward = sizes.count.is_multiple_of(2);
        self.runs_backward |= runs_backward;
        let direction = if runs_backward { 1 } else { -1 };
        let delay = pick(self.random, &[0, 0, 1]);
        let shift = pick(self.random, &[0, 1, dim / 2]);

        let Declared {
            id: state_node,
            value: state,
        } = self.builder.declare(dim)?;
        let fed_back = state.shifted(direction * 3).or_zero();
        let joined = self
            .builder
            .append(vec![input, fed_back, self.features.clone()])?;
        let product = self.affine(joined, 2 * dim)?;
        let [candidate, gate] = product.split([dim; 2])?;
        let cell = self
            .builder
            .map(Expr::Sum(vec![candidate, gate]), &[Unary::Tanh])?;
        let earlier_cell = cell.shifted(direction * delay).or_zero();
        let both = self.builder.append(vec![cell, earlier_cell])?;
        let both = self.builder.map(both, &[Unary::Sigmoid])?;
        let new_state = self
            .builder
            .mul(both.columns(shift, dim)?, both.columns(dim, dim)?)?;
        self.builder.define(state_node, new_state)?;
        Ok(state)
    }
}
