//! Utterances, the chunks that they are computed in, and the tiles that a long chunk is cut into.
//!
//! A *frame* is a row of the utterance's features. A *time* counts frames from a chunk's origin,
//! so that chunks at different places can have the same [`Shape`] and share one schedule. Here is
//! the last chunk of a 10-frame utterance, for a model with 2 frames of context on each side and
//! an output at every third frame:
//!
//! ```text
//! frame        4   5   6   7   8   9   9   9      frames: 0..10, and the last one repeats
//! time        -2  -1   0   1   2   3   4   5      origin: 6, supplied: -2..6
//! outputs              ^           ^              first_output: 0, outputs: 2, stride: 3
//! ```
//!
//! Where chunks are cut can change the output, so `chunking.rs` follows Kaldi in that. A *tile* is
//! also a [`Chunk`], but is cut only where no value can change.

use std::ops::Range;

use crate::graph::{FrameContext, Reach, Supply, lcm};
use crate::io::Key;
use crate::matrix::Matrix;
use crate::random::Random;

/// Features, and the chunks to compute them in.
pub struct Utterance {
    pub key: Key,
    pub features: Matrix,
    /// One i-vector to a row, for the chunks to choose from. Empty if the model takes none.
    pub ivectors: Matrix,
    /// There is at least one. Their outputs, in this order, are the utterance's output.
    pub chunks: Vec<Chunk>,
}

/// Frames that are computed with no knowledge of any others.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    /// The frames that may be read. A supplied time beyond them repeats the nearest.
    pub frames: Range<usize>,
    /// The frame at time 0.
    pub origin: i64,
    /// The row of [`Utterance::ivectors`] that it uses.
    pub ivector: usize,
    pub shape: Shape,
}

/// The times of a chunk's input and output, which are all that its schedule depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The times at which there are features.
    pub supplied: Range<i32>,
    /// The time of the first output.
    pub first_output: i32,
    /// The number of outputs, which is at least 1.
    pub outputs: usize,
    /// The frames from one output to the next.
    pub stride: usize,
}

impl Shape {
    /// The time of each output.
    pub fn times(&self) -> impl Iterator<Item = i32> + use<> {
        self.span().step_by(self.stride)
    }

    /// The times from the first output to the last, both included.
    pub fn span(&self) -> Range<i32> {
        let last_output = self.first_output + ((self.outputs - 1) * self.stride) as i32;
        self.first_output..last_output + 1
    }
}

impl Utterance {
    /// What the graph's sources are filled from while `chunk` is computed.
    pub fn supply(&self, chunk: &Chunk) -> Supply<'_> {
        let ivector = if self.ivectors.rows() == 0 {
            &[]
        } else {
            self.ivectors.row(chunk.ivector)
        };
        Supply {
            features: &self.features,
            frames: chunk.frames.clone(),
            origin: chunk.origin,
            ivector,
            seed: Random::seed_of(self.key.as_bytes()),
        }
    }
}

impl Chunk {
    /// A chunk with an output for each frame in `outputs`, and with `context` supplied around
    /// them. The utterance has `frame_count` frames, of which the first and last repeat as needed.
    pub fn spanning(frame_count: usize, outputs: Range<usize>, context: FrameContext) -> Self {
        let shape = Shape {
            supplied: -context.left..outputs.len() as i32 + context.right,
            first_output: 0,
            outputs: outputs.len(),
            stride: 1,
        };
        Self {
            frames: 0..frame_count,
            origin: outputs.start as i64,
            ivector: 0,
            shape,
        }
    }

    /// Cuts the chunk into nearly equal tiles of about `max_outputs` outputs or fewer. If that
    /// could change a value, the only tile is the chunk itself.
    pub fn tiles(&self, reach: Reach, max_outputs: usize) -> Vec<Self> {
        if !reach.is_local {
            return vec![self.clone()];
        }
        let Shape {
            outputs, stride, ..
        } = self.shape;
        // Each tile must start a whole number of the graph's periods after the one before.
        let outputs_per_period = lcm(reach.period, stride) / stride;
        let tile_count = outputs.div_ceil(max_outputs);
        let tile_outputs = outputs
            .div_ceil(tile_count)
            .next_multiple_of(outputs_per_period);
        (0..outputs)
            .step_by(tile_outputs)
            .map(|first| self.tile(first..outputs.min(first + tile_outputs), reach))
            .collect()
    }

    /// The tile that computes these of the chunk's outputs. Its origin moves on with them.
    fn tile(&self, outputs: Range<usize>, reach: Reach) -> Self {
        let shift = (outputs.start * self.shape.stride) as i32;
        let mut shape = Shape {
            outputs: outputs.len(),
            ..self.shape.clone()
        };
        // Frames out of reach are not supplied, so the inner tiles of a chunk have the same shape.
        let radius = reach.frames as i32;
        let start = (self.shape.supplied.start - shift).max(shape.span().start - radius);
        let end = (self.shape.supplied.end - shift).min(shape.span().end + radius);
        shape.supplied = start..end;
        Self {
            origin: self.origin + i64::from(shift),
            shape,
            ..self.clone()
        }
    }
}
