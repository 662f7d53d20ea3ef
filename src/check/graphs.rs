//! Random graphs: what the engine makes of them, planned, fused, tiled and batched, against their definitions.

use std::sync::Arc;

use super::compare;
use crate::engine::{Chunk, Engine, Live, Shape, Utterance};
use crate::error::{Result, ensure};
use crate::graph::reference::Reference;
use crate::graph::{Builder, Expr, Graph, Noise, Source, Term, Time, Window};
use crate::io::Key;
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;
use crate::ops::{Binary, Moments, Reduction, Unary};
use crate::random::Random;

/// The kinds of layer. Case `n` ends in kind `n mod KINDS`, so that this many cases reach them all.
pub const KINDS: u64 = 18;
const FEATURES: usize = 5;
const IVECTOR: usize = 3;

struct Maker {
    graph: Builder,
    random: Random,
    /// The features first.
    values: Vec<Expr>,
}

impl Maker {
    fn weights(&mut self, rows: usize, cols: usize) -> Arc<Matrix> {
        Arc::new(Matrix::from_fn(rows, cols, |_, _| {
            self.random.gaussian() / (cols as f32).sqrt()
        }))
    }

    fn offset(&mut self) -> i32 {
        self.random.below(7) as i32 - 3
    }

    fn dim(&mut self) -> usize {
        let most = [6, 6, 40, 90][self.random.below(4)];
        1 + self.random.below(most)
    }

    fn affine(&mut self, x: Expr, dim: usize) -> Result<Expr> {
        let (weights, bias) = (self.weights(dim, x.dim()), self.random.gaussians(dim, 0.3));
        self.graph.affine(x, &weights, &bias)
    }

    /// `dim` columns made of earlier values, by a descriptor of at most this depth.
    fn input(&mut self, dim: usize, depth: usize) -> Result<Expr> {
        let kind = if depth == 0 {
            99
        } else {
            self.random.below(20)
        };
        let mut inner = || self.input(dim, depth - 1);
        Ok(match kind {
            0 | 1 => Expr::Sum(vec![inner()?, inner()?.scaled(-0.5)]),
            2 => inner()?.or_zero(),
            3 => Expr::Else(Box::new(inner()?), Some(Box::new(inner()?))),
            4 => Expr::Switch(vec![inner()?, inner()?]),
            5 => inner()?.at(Time::Floor(2 + self.random.below(2) as i32)),
            6 => inner()?.at(Time::Clamped(self.offset())),
            7 if depth == 1 => inner()?.at(Time::Fixed(self.offset())),
            8..=11 => inner()?.at(Time::Shift(self.offset())),
            _ => {
                let value = self.values[self.random.below(self.values.len())].clone();
                match value.dim().checked_sub(dim) {
                    Some(spare) => value.columns(self.random.below(spare + 1), dim)?,
                    None => self.affine(value, dim)?,
                }
            }
        })
    }

    fn layer(&mut self, kind: u64, last: Expr) -> Result<Expr> {
        let (dim, size) = (self.dim(), 1 + self.random.below(4));
        let (x, other) = (last.clone(), self.input(last.dim(), 2)?);
        let reduction = [
            Reduction::Sum,
            Reduction::Max,
            Reduction::Norm(2.0),
            Reduction::Norm(3.0),
            Reduction::LogSum,
        ][self.random.below(5)];
        match kind {
            0 | 1 => {
                // A deep enough input takes several slabs.
                let mut parts: Vec<_> = (0..size)
                    .map(|_| self.input(dim, 2))
                    .collect::<Result<_>>()?;
                parts.extend(vec![
                    x;
                    if kind == 1 {
                        600 / last.dim().max(30)
                    } else {
                        1
                    }
                ]);
                let spliced = self.graph.append(parts)?;
                self.affine(spliced, dim)
            }
            2 => {
                let (y, [scales, shifts]) = (
                    self.affine(x, last.dim())?,
                    [1.0, 0.3].map(|size| self.random.gaussians(last.dim(), size)),
                );
                let y = self.graph.map(y, &[Unary::RELU])?;
                let y = self.graph.scale(y, &scales)?;
                let y = self.graph.shift(y, &shifts)?;
                self.graph
                    .append(vec![Expr::Sum(vec![other.scaled(0.66), y])])
            }
            3 => {
                let blocks: Vec<_> = (0..2 * size)
                    .map(|index| self.weights(1 + index * index, 1 + dim / (1 + index)))
                    .collect();
                let x = self.affine(x, blocks.iter().map(|block| block.cols()).sum())?;
                self.graph.block_diagonal(x, blocks)
            }
            4 => {
                let (x, filters, bias) = (
                    self.affine(x, 12)?,
                    self.weights(dim, 3 * size),
                    self.random.gaussians(dim, 1.0),
                );
                let terms = |position: usize| {
                    (position..3).map(move |part| Term {
                        column: 4 * (part - position),
                        width: size,
                        depth: part * size,
                    })
                };
                self.graph.convolve(x, (&filters, &bias), 4, terms)
            }
            5 => self.graph.map(
                x,
                &[
                    Unary::SoftHinge,
                    Unary::Plus(0.1),
                    Unary::Log,
                    Unary::Tanh,
                    Unary::Exp,
                    Unary::AbsPow(1.5),
                ],
            ),
            6 => self.graph.map(
                x,
                &[Unary::Times(2.0), Unary::Clamp(-1.0, 1.5), Unary::Sigmoid],
            ),
            7 => self
                .graph
                .combine(x, [Binary::Add, Binary::Mul, Binary::Max][size % 3], other),
            8 => self
                .graph
                .gather(x, dim, |column| (7 * column + size) % last.dim()),
            9 | 10 => {
                let y = self.affine(x, dim * size)?;
                let y = if kind == 10 {
                    self.graph.softmax(y, &[dim * size], false)?
                } else {
                    y
                };
                self.graph.reduce_equally(y, reduction, dim)
            }
            11 => self.graph.reduce(x, reduction, dim, |group| {
                [
                    group % last.dim(),
                    (last.dim() - group % last.dim()).div_ceil(size),
                    size,
                ]
            }),
            12 => {
                let y = self.affine(x, dim + size)?;
                self.graph.softmax(y, &[dim, size], size % 2 == 0)
            }
            13 => {
                let y = self.affine(x, dim * size)?;
                self.graph.normalize(y, dim, 0.5, 0.1, size % 2 == 0)
            }
            14 => {
                let y = self.graph.map(x, &[Unary::Sigmoid])?;
                self.graph.sum_to_one(y)
            }
            15 => {
                let noise = self.graph.noise(
                    if size % 2 == 0 {
                        Noise::Uniform
                    } else {
                        Noise::Choose(1)
                    },
                    last.dim(),
                )?;
                let mask = self.graph.map(noise, &[Unary::Above(0.5)])?;
                self.graph.mul(x, mask)
            }
            16 => {
                let moments = Moments {
                    count: dim % 2 == 0,
                    squares: dim % 3 == 0,
                };
                let window = |first, last, moments| Window {
                    first,
                    last,
                    step: 1 + size as i32 / 4,
                    period: 1,
                    moments,
                };
                let x = self.graph.window(x, window(0, size as i32 / 3, moments))?;
                let sums = self.graph.window(
                    x,
                    window(-2 * size as i32, dim as i32 % 4, Moments::default()),
                )?;
                self.graph.map(sums, &[Unary::Times(0.1)])
            }
            _ => {
                // The features bound the recurrence, which would otherwise have no start.
                let ((id, state), direction) =
                    (self.graph.declare(dim)?, if dim % 2 == 0 { 1 } else { -1 });
                let pasts =
                    [size as i32, 3].map(|delay| state.shifted(direction * delay).or_zero());
                let joined =
                    self.graph
                        .append(vec![x, pasts[0].clone(), self.values[0].clone()])?;
                let sum = self.affine(joined, dim)?;
                let new = self.graph.map(
                    Expr::Sum(vec![sum, pasts[1].clone().scaled(0.3)]),
                    &[Unary::Tanh],
                )?;
                self.graph.define(id, new).map(|()| state)
            }
        }
    }
}

fn make(case: u64) -> Result<(Graph, Random)> {
    let mut graph = Builder::default();
    let (features, ivector) = (
        graph.source(Source::Features, FEATURES)?,
        graph.source(Source::Ivector, IVECTOR)?,
    );
    let values = vec![
        features.clone(),
        ivector.at(Time::Fixed(0)),
        graph.filled(0.25, 4)?,
    ];
    let (mut maker, mut last) = (
        Maker {
            graph,
            random: Random::new(case),
            values,
        },
        features,
    );
    for remaining in (0..=maker.random.below(5)).rev() {
        let kind = if remaining == 0 {
            case % KINDS
        } else {
            maker.random.next() % KINDS
        };
        last = maker.layer(kind, last)?;
        maker.values.push(last.clone());
    }
    Ok((maker.graph.finish(last)?, maker.random))
}

pub fn random_graph(device: &Device, case: u64) -> Result<()> {
    let (graph, mut random) = make(case)?;
    let (frames, stride, reach) = (1 + random.below(40), 1 + random.below(3), graph.reach()?);
    let features = Matrix::new(frames, FEATURES, random.gaussians(frames * FEATURES, 1.0))?;
    let ivectors = Matrix::new(3, IVECTOR, random.gaussians(3 * IVECTOR, 1.0))?;
    let mut chunk = |ivector| {
        let (outputs, left, right) = (
            1 + random.below(20),
            random.below(14) as i32,
            random.below(14) as i32,
        );
        let shape = Shape {
            supplied: -left..((outputs - 1) * stride) as i32 + 1 + right,
            first_output: 0,
            outputs,
            stride,
        };
        Chunk {
            frames: 0..frames,
            origin: random.below(frames) as i64,
            ivector,
            shape,
        }
    };
    let utterance = Utterance {
        key: Key::new("check"),
        features,
        ivectors,
        chunks: (0..3).map(&mut chunk).collect(),
    };
    let wanted = definition(&graph, &utterance);
    let chunks = utterance
        .chunks
        .iter()
        .flat_map(|chunk| chunk.tiles(reach, 7))
        .collect();
    match (
        Engine::new(graph, device, Precision::F32)?.compute(Utterance {
            chunks,
            ..utterance
        }),
        wanted,
    ) {
        (got, Some(wanted)) => compare("the graph", got?.as_slice(), &wanted, 2e-4),
        (got, None) => {
            ensure!(
                got.is_err_and(|error| error.to_string().contains("not computable")),
                "an output that is not computable was not refused"
            );
            Ok(())
        }
    }
}

/// However its frames arrive, a live run gives the very values of the whole utterance as one chunk.
pub fn live_graph(device: &Device, case: u64) -> Result<()> {
    let (graph, mut random) = make(case)?;
    let most = if device.is_gpu() { 30 } else { 400 };
    let (frames, stride, left, right) = (
        1 + random.below(most),
        1 + random.below(3),
        random.below(14),
        random.below(14),
    );
    let shape = |outputs: usize| {
        let supplied = -(left as i32)..((outputs - 1) * stride + 1 + right) as i32;
        Shape {
            supplied,
            first_output: 0,
            outputs,
            stride,
        }
    };
    let features = Matrix::new(frames, FEATURES, random.gaussians(frames * FEATURES, 1.0))?;
    let (ivector, engine) = (
        random.gaussians(IVECTOR, 1.0),
        Arc::new(Engine::new(graph, device, Precision::F32)?),
    );
    let chunks = vec![Chunk {
        frames: 0..frames,
        origin: 0,
        ivector: 0,
        shape: shape(frames.div_ceil(stride)),
    }];
    let ivectors = Matrix::from_row(ivector.clone());
    let whole = Utterance {
        key: Key::new("check"),
        features: features.clone(),
        ivectors,
        chunks,
    };
    let live = Live::new(
        engine.clone(),
        &shape(1),
        ivector,
        whole.supply(&whole.chunks[0]).seed,
    );
    // Some of these graphs run backward, and some have no output.
    let (Ok(mut live), Ok(wanted)) = (live, engine.compute(whole)) else {
        return Ok(());
    };
    let (mut got, mut rest, most) = (
        Vec::new(),
        features.as_slice(),
        [2, 12, 400][random.below(3)],
    );
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.len().min(FEATURES * random.below(most)));
        got.extend(
            live.push(&Matrix::new(
                piece.len() / FEATURES,
                FEATURES,
                piece.to_vec(),
            )?)?
            .into_vec(),
        );
    }
    got.extend(live.finish()?.into_vec());
    compare("the live graph", &got, wanted.convert().as_slice(), 0.0)
}

/// All output rows, or `None` if one is not computable.
pub fn definition(graph: &Graph, utterance: &Utterance) -> Option<Vec<f64>> {
    let mut values = Vec::new();
    for chunk in &utterance.chunks {
        let mut reference =
            Reference::new(graph, utterance.supply(chunk), chunk.shape.supplied.clone());
        chunk
            .shape
            .times()
            .try_for_each(|t| reference.output(t).map(|row| values.extend(row)))?;
    }
    Some(values)
}
