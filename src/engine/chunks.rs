//! How an utterance is cut. This is policy above the planner, because Kaldi's output depends on it.

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::graph::{Reach, Supply, lcm};
use crate::matrix::Matrix;
use crate::random::Random;

/// Features with a plan for cutting them. There is at least one chunk, and each has at least one output.
pub struct Utterance {
    pub key: crate::io::Key,
    pub features: Matrix,
    /// Rows for chunks to choose from; empty if the model takes none.
    pub ivectors: Matrix,
    pub chunks: Vec<Chunk>,
}

/// Frames that are computed with no knowledge of any others.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    /// The frames that may be read; supplied times beyond them repeat the nearest.
    pub frames: Range<usize>,
    /// The frame at time 0.
    pub origin: i64,
    pub ivector: usize,
    pub shape: Shape,
}

/// All that a schedule depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub supplied: Range<i32>,
    pub first_output: i32,
    pub outputs: usize,
    pub stride: usize,
}

impl Shape {
    pub fn times(&self) -> impl Iterator<Item = i32> + use<> {
        self.span().step_by(self.stride)
    }

    /// From the first output to just after the last.
    pub fn span(&self) -> Range<i32> {
        self.first_output..self.first_output + ((self.outputs - 1) * self.stride) as i32 + 1
    }
}

impl Utterance {
    pub fn supply(&self, chunk: &Chunk) -> Supply<'_> {
        let ivector = if self.ivectors.rows() == 0 {
            &[]
        } else {
            self.ivectors.row(chunk.ivector)
        };
        let seed = Random::seed_of(self.key.as_bytes());
        Supply {
            features: &self.features,
            frames: chunk.frames.clone(),
            origin: chunk.origin,
            ivector,
            seed,
        }
    }
}

impl Chunk {
    /// An output for each frame of `outputs`, with `context` to the left and right. The edges of `frames` repeat.
    pub fn spanning(frames: usize, outputs: Range<usize>, (left, right): (i32, i32)) -> Self {
        let shape = Shape {
            supplied: -left..outputs.len() as i32 + right,
            first_output: 0,
            outputs: outputs.len(),
            stride: 1,
        };
        Self {
            frames: 0..frames,
            origin: outputs.start as i64,
            ivector: 0,
            shape,
        }
    }

    /// Nearly equal tiles of about `most` outputs or fewer, where that provably changes nothing.
    pub fn tiles(&self, reach: Reach, most: usize) -> Vec<Self> {
        let Shape {
            outputs,
            stride,
            first_output,
            ..
        } = self.shape;
        if !reach.is_local {
            return vec![self.clone()];
        }
        let size = outputs
            .div_ceil(outputs.div_ceil(most))
            .next_multiple_of(lcm(reach.period, stride) / stride);
        let tile = |skipped: usize| {
            let (shift, margin) = ((skipped * stride) as i32, reach.frames as i32);
            let mut shape = Shape {
                outputs: size.min(outputs - skipped),
                ..self.shape.clone()
            };
            // Frames out of reach are dropped, so that the tiles of a long utterance share one schedule.
            let end = (self.shape.supplied.end - shift).min(shape.span().end + margin);
            shape.supplied = (self.shape.supplied.start - shift).max(first_output - margin)..end;
            Self {
                origin: self.origin + i64::from(shift),
                shape,
                ..self.clone()
            }
        };
        (0..outputs).step_by(size).map(tile).collect()
    }
}

/// Which i-vectors an utterance has.
#[derive(Clone, Copy)]
pub enum Ivectors {
    /// One, or none.
    Fixed,
    Online {
        rows: usize,
        period: usize,
    },
}

/// The chunks of `nnet3-compute`, or of `nnet3-compute-batch`.
#[derive(Clone)]
pub struct Chunking {
    pub context: (usize, usize),
    pub subsampling: usize,
    /// A multiple of the subsampling and of the model's modulus.
    pub frames_per_chunk: usize,
    pub extra: (usize, usize),
    /// In place of `extra` at the start and at the end of the utterance.
    pub extra_at_edges: (usize, usize),
    /// As in `nnet3-compute-batch`, with whether a short utterance keeps its own length.
    pub equal_chunks: Option<bool>,
}

impl Chunking {
    pub fn cut(&self, frames: usize, ivectors: Ivectors, reach: Reach) -> Result<Vec<Chunk>> {
        let (stride, outputs) = (self.subsampling, frames.div_ceil(self.subsampling));
        let is_mergeable = reach.is_exact
            && matches!(ivectors, Ivectors::Fixed)
            && self.frames_per_chunk.is_multiple_of(reach.period);
        let size = if is_mergeable {
            outputs
        } else {
            self.frames_per_chunk / stride
        };
        let chunk = |first: usize| {
            let used = size.min(outputs - first);
            // The outputs that the chunk pretends to have, and the frames that it gets from its first output on.
            let (begin, count, length) = match self.equal_chunks {
                None => (first, used, (used - 1) * stride + 1),
                Some(true) if outputs <= size => (0, used, used * stride),
                Some(_) => (first.min(outputs.saturating_sub(size)), size, size * stride),
            };
            let left = self.context.0
                + if begin == 0 {
                    self.extra_at_edges.0
                } else {
                    self.extra.0
                };
            let right = self.context.1
                + if begin + count >= outputs {
                    self.extra_at_edges.1
                } else {
                    self.extra.1
                };
            let ivector = match (ivectors, self.equal_chunks) {
                (Ivectors::Fixed, _) => 0,
                (Ivectors::Online { rows, period }, Some(_)) => {
                    ((begin + count / 2) * stride / period).min(rows - 1)
                }
                (Ivectors::Online { rows, period }, None) => {
                    const TOLERATED_FRAMES: usize = 50;
                    let middle = begin * stride + (length - 1) / 2;
                    let beyond = (middle / period).saturating_sub(rows - 1);
                    ensure!(
                        beyond * period <= TOLERATED_FRAMES,
                        "{rows} rows of online i-vectors at a period of {period} are too few for frame {middle}"
                    );
                    middle / period - beyond
                }
            };
            let shape = Shape {
                supplied: -(left as i32)..(length + right) as i32,
                first_output: ((first - begin) * stride) as i32,
                outputs: used,
                stride,
            };
            Ok(Chunk {
                frames: 0..frames,
                origin: (begin * stride) as i64,
                ivector,
                shape,
            })
        };
        (0..outputs).step_by(size).map(chunk).collect()
    }
}

/// The chunks of `nnet3-xvector-compute`. Each has one output, at time 0.
#[derive(Clone, Copy)]
pub struct XvectorChunking {
    pub size: Option<usize>,
    pub least: usize,
    /// Whether a chunk under `least` frames is padded, or dropped.
    pub pad: bool,
}

impl XvectorChunking {
    pub fn cut(self, frames: usize) -> Vec<Chunk> {
        let size = self.size.unwrap_or(frames).max(1);
        let parts = (0..frames)
            .step_by(size)
            .map(|first| first..frames.min(first + size));
        let chunk = |frames: Range<usize>| {
            let length = frames.len().max(self.least);
            let shape = Shape {
                supplied: 0..length as i32,
                first_output: 0,
                outputs: 1,
                stride: 1,
            };
            Chunk {
                origin: frames.start as i64 - (length - frames.len()) as i64 / 2,
                frames,
                ivector: 0,
                shape,
            }
        };
        parts
            .filter(|part| self.pad || part.len() >= self.least)
            .map(chunk)
            .collect()
    }
}
