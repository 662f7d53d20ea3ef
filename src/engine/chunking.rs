//! Cuts an utterance into chunks where Kaldi's nnet3 tools do.
//!
//! A recurrence starts anew in each chunk, a pooling layer sees only its own chunk, and each chunk
//! has its own online i-vector. So Kaldi's output depends on where it cuts, and matching that
//! output means cutting in the same places. For 10 outputs in chunks of 4:
//!
//! ```text
//! nnet3-compute          [0 1 2 3]  [4 5 6 7]  [8 9]
//! nnet3-compute-batch    [0 1 2 3]  [4 5 6 7]  [6 7 8 9]    6 and 7 serve only as context
//! ```

use std::ops::Range;

use super::{Chunk, Shape};
use crate::error::{Result, ensure};
use crate::graph::{FrameContext, Reach};

/// How far beyond the last online i-vector, in frames, `nnet3-compute` accepts a chunk's middle.
/// The features and the i-vectors may have been made with slightly different framing.
const IVECTOR_TOLERANCE_FRAMES: usize = 50;

/// Which i-vectors an utterance has.
#[derive(Clone, Copy)]
pub enum Ivectors {
    /// One for the whole utterance, or none.
    Fixed,
    /// `rows` of them, one for every `period` frames.
    Online { rows: usize, period: usize },
}

/// The chunks of `nnet3-compute`, or of `nnet3-compute-batch`.
#[derive(Clone)]
pub struct Chunking {
    /// The model's own context.
    pub context: FrameContext,
    /// The frames from one output to the next.
    pub subsampling: usize,
    /// A multiple of the subsampling and of the model's *modulus*, Kaldi's word for the period at
    /// which a network's pattern in time repeats.
    pub frames_per_chunk: usize,
    /// Context beyond the model's own, which lets a recurrence warm up.
    pub extra: FrameContext,
    /// Replaces `extra` on the left of the first chunk, and on the right of the last.
    pub extra_at_edges: FrameContext,
    /// Whether all chunks have one size, as in `nnet3-compute-batch`. The last then overlaps the
    /// one before it, and an utterance that is shorter than a chunk is padded.
    pub equal_chunks: bool,
    /// With `equal_chunks`: whether such a short utterance keeps its own length instead.
    pub short_keeps_length: bool,
}

/// Where Kaldi places a chunk. It may cover more outputs than are taken from it.
struct Placement {
    /// The outputs that it covers, counted from the start of the utterance.
    outputs: Range<usize>,
    /// The frames that it is given from its first output on, not counting context.
    frames: usize,
}

impl Chunking {
    /// The chunks of an utterance with `frame_count` frames, for a graph with this `reach`. Fails
    /// if the online i-vectors end too early.
    pub fn cut(&self, frame_count: usize, ivectors: Ivectors, reach: Reach) -> Result<Vec<Chunk>> {
        let stride = self.subsampling;
        let total_outputs = frame_count.div_ceil(stride);
        // Where the cuts change nothing, one chunk saves computing the context again and again.
        let cuts_change_nothing = reach.is_exact
            && matches!(ivectors, Ivectors::Fixed)
            && self.frames_per_chunk.is_multiple_of(reach.period);
        let chunk_outputs = if cuts_change_nothing {
            total_outputs
        } else {
            self.frames_per_chunk / stride
        };

        let mut chunks = Vec::new();
        for first in (0..total_outputs).step_by(chunk_outputs) {
            let taken = first..total_outputs.min(first + chunk_outputs);
            let placement = self.place(taken.clone(), chunk_outputs, total_outputs);
            let shape = Shape {
                supplied: self.supplied_times(&placement, total_outputs),
                first_output: ((taken.start - placement.outputs.start) * stride) as i32,
                outputs: taken.len(),
                stride,
            };
            chunks.push(Chunk {
                frames: 0..frame_count,
                origin: (placement.outputs.start * stride) as i64,
                ivector: self.ivector_row(&placement, ivectors)?,
                shape,
            });
        }
        Ok(chunks)
    }

    /// Places the chunk from which the outputs `taken` are taken.
    fn place(&self, taken: Range<usize>, chunk_outputs: usize, total_outputs: usize) -> Placement {
        let stride = self.subsampling;
        if !self.equal_chunks {
            return Placement {
                frames: (taken.len() - 1) * stride + 1,
                outputs: taken,
            };
        }
        if self.short_keeps_length && total_outputs <= chunk_outputs {
            return Placement {
                frames: taken.len() * stride,
                outputs: taken,
            };
        }
        let latest_start = total_outputs.saturating_sub(chunk_outputs);
        let start = taken.start.min(latest_start);
        Placement {
            frames: chunk_outputs * stride,
            outputs: start..start + chunk_outputs,
        }
    }

    /// The times of a chunk's features: its own frames, with context on both sides.
    fn supplied_times(&self, placement: &Placement, total_outputs: usize) -> Range<i32> {
        let mut extra = self.extra;
        if placement.outputs.start == 0 {
            extra.left = self.extra_at_edges.left;
        }
        if placement.outputs.end >= total_outputs {
            extra.right = self.extra_at_edges.right;
        }
        let context = self.context.plus(extra);
        -context.left..placement.frames as i32 + context.right
    }

    /// The i-vector that a chunk uses: the one for the frame at its middle, or else the last.
    /// The two tools round that middle differently, and only `nnet3-compute` checks it.
    fn ivector_row(&self, placement: &Placement, ivectors: Ivectors) -> Result<usize> {
        let Ivectors::Online { rows, period } = ivectors else {
            return Ok(0);
        };
        let last_row = rows - 1;
        if self.equal_chunks {
            let middle_output = placement.outputs.start + placement.outputs.len() / 2;
            let middle_frame = middle_output * self.subsampling;
            return Ok((middle_frame / period).min(last_row));
        }
        let first_frame = placement.outputs.start * self.subsampling;
        let middle_frame = first_frame + (placement.frames - 1) / 2;
        let wanted_row = middle_frame / period;
        let missing_rows = wanted_row.saturating_sub(last_row);
        ensure!(
            missing_rows * period <= IVECTOR_TOLERANCE_FRAMES,
            "{rows} rows of online i-vectors at a period of {period} are too few for frame \
             {middle_frame}"
        );
        Ok(wanted_row.min(last_row))
    }
}

/// The chunks of `nnet3-xvector-compute`. Each has one output, at time 0, and no context.
#[derive(Clone, Copy)]
pub struct XvectorChunking {
    /// The frames in a chunk. `None` makes the whole utterance one chunk.
    pub size: Option<usize>,
    /// The fewest frames that the network is given.
    pub min_frames: usize,
    /// Whether a chunk with fewer frames than that is padded. If not, it is dropped.
    pub pad: bool,
}

impl XvectorChunking {
    /// The chunks of an utterance with `frame_count` frames. There may be none.
    pub fn cut(self, frame_count: usize) -> Vec<Chunk> {
        let size = self.size.unwrap_or(frame_count).max(1);
        (0..frame_count)
            .step_by(size)
            .map(|first| first..frame_count.min(first + size))
            .filter(|frames| self.pad || frames.len() >= self.min_frames)
            .map(|frames| self.chunk_of(frames))
            .collect()
    }

    /// A chunk that sees only `frames`. Any padding repeats their edges, half on each side.
    fn chunk_of(self, frames: Range<usize>) -> Chunk {
        let padded_len = frames.len().max(self.min_frames);
        let left_padding = (padded_len - frames.len()) / 2;
        let shape = Shape {
            supplied: 0..padded_len as i32,
            first_output: 0,
            outputs: 1,
            stride: 1,
        };
        Chunk {
            origin: frames.start as i64 - left_padding as i64,
            frames,
            ivector: 0,
            shape,
        }
    }
}
