//! What `nnet-compute` and `nnet-am-compute` compute.
//!
//! Where an utterance is cut changes nothing in nnet2, with one exception. A network's first splice may have *constant
//! columns*, usually an i-vector, which it passes on unspliced. Kaldi fills them in the splice's n-th output row from
//! the n-th input row. That is right while the outputs are consecutive in time. In a very short chunk they are not,
//! since the later splices need only some times. The columns then come from too early a frame, and the distance is
//! called a *slip*. Here is a chunk of one output, where the only later splice has the offsets -2 and 2:
//!
//! ```text
//! time                            -2  -1   0   1   2
//! input row                        0   1   2   3   4
//! output row of the first splice   0   .   .   .   1      only -2 and 2 are needed
//! constant columns from input row  0   .   .   .   1      row 4 would be right
//! slip                             0   0   0   0  -3
//! ```
//!
//! To match Kaldi, such a chunk reads a copy of its frames in which the constant columns have been moved in this way.

use std::collections::BTreeSet;

use super::cutter::Policy;
use super::{Cutter, LoweredModel, ModelOptions, OutputOptions};
use crate::engine::Chunk;
use crate::error::{Result, ensure, ensure_option};
use crate::graph::{Builder, FrameContext, Function, Graph, Source, Weights};
use crate::limits;
use crate::matrix::Matrix;
use crate::model::NetworkFile;
use crate::model::layers::{self, LEAST_PROBABILITY};
use crate::model::nnet2::{ConstantSplice, Nnet};
use crate::ops::Unary;

/// The widest context for which a table of slips is made. The table grows with its square.
const MAX_SLIP_TABLE_CONTEXT: usize = 500;

pub fn lower_model(model: NetworkFile<Nnet>, options: &ModelOptions) -> Result<LoweredModel> {
    let nnet = &model.network;
    let graph = lower(&model, &options.output)?;
    let chunk_size = options.chunking.chunk_size.filter(|&size| size > 0);
    let chunking = Nnet2Chunking {
        context: nnet.context(),
        pad: options.chunking.pad_input,
        chunk_size: chunk_size.map(|size| size.min(limits::FRAMES)),
        constant_splice: nnet.constant_splice(),
    };
    let cutter = Cutter {
        input_dim: nnet.input_dim()?,
        ivector_dim: 0,
        policy: Policy::Nnet2(chunking),
    };
    Ok(LoweredModel { graph, cutter })
}

/// The graph of the network, followed by the priors and the logarithm.
fn lower(model: &NetworkFile<Nnet>, output: &OutputOptions) -> Result<Graph> {
    ensure_option!(
        !(output.use_priors && output.divide_by_priors),
        "`use_priors` and `divide_by_priors` would apply the priors twice"
    );
    let mut graph = Builder::default();
    let features = graph.source(Source::Features, model.network.input_dim()?)?;
    let mut signal = model.network.lower(&mut graph, features)?;
    if output.divide_by_priors {
        let priors = priors_for("divide_by_priors", model, signal.dim())?;
        signal = graph.scale(signal, priors.map(Function::Reciprocal))?;
        signal = graph.sum_to_one(signal)?;
    }
    if output.apply_log || output.use_priors {
        signal = graph.map(signal, &[Unary::floor(LEAST_PROBABILITY), Unary::Log])?;
    }
    if output.use_priors {
        let priors = priors_for("use_priors", model, signal.dim())?;
        signal = layers::subtract_logs(&mut graph, signal, &priors)?;
    }
    graph.finish(signal)
}

/// The model's priors, which `option` asks for. Fails unless there is one for each output.
fn priors_for(option: &str, model: &NetworkFile<Nnet>, outputs: usize) -> Result<Weights> {
    let priors = model.prior_weights();
    ensure_option!(
        priors.len() == outputs,
        "`{option}` needs a prior for each of {outputs} outputs, but the model has {}",
        priors.len()
    );
    Ok(priors)
}

/// How nnet2's tools pad and cut an utterance.
#[derive(Clone)]
pub(super) struct Nnet2Chunking {
    pub context: FrameContext,
    /// Whether the first and the last frame are repeated, so that every frame has an output.
    pad: bool,
    /// The outputs in a chunk. `None` takes the utterance whole.
    chunk_size: Option<usize>,
    constant_splice: Option<ConstantSplice>,
}

/// The slips of a network, for an export that must reproduce them in an utterance of any length.
pub struct Slips {
    /// How many of the last columns of a frame slip.
    pub constant_dim: usize,
    /// A row for each length of utterance, and in it the slip of each frame of the padded utterance. The last row and
    /// the last column are zeros, and stand for all later ones.
    pub table: Vec<Vec<i64>>,
}

impl Nnet2Chunking {
    /// The chunks of an utterance. A chunk that slips reads a copy of its frames, which is appended to `features`.
    pub fn cut(&self, features: &mut Matrix) -> Result<Vec<Chunk>> {
        let frames = features.rows();
        let dim = features.cols();
        let outputs = self.outputs_for(frames);
        let chunk_size = match self.chunk_size {
            Some(size) if self.pad && self.constant_splice.is_some() => size,
            // One chunk. Without constant columns, cutting would not change the output, and without
            // padding Kaldi does not cut.
            _ => outputs.max(1),
        };

        let mut chunks = Vec::new();
        let mut copies = Vec::new();
        for first in (0..outputs).step_by(chunk_size) {
            let end = outputs.min(first + chunk_size);
            let mut chunk = Chunk::spanning(frames, first..end, self.context);
            if !self.pad {
                chunk.origin += i64::from(self.context.left);
            }
            if let Some(copy) = self.slipped_copy(features, &chunk) {
                let first_row = frames + copies.len() / dim;
                chunk.frames = first_row..first_row + copy.rows();
                chunk.origin = first_row as i64 + i64::from(self.context.left);
                copies.extend(copy.into_vec());
            }
            chunks.push(chunk);
        }
        if !copies.is_empty() {
            let rows = frames + copies.len() / dim;
            *features = Matrix::new(rows, dim, [features.as_slice(), &copies].concat())?;
        }
        Ok(chunks)
    }

    /// The number of outputs for so many frames. Without padding, the frames at the edges serve
    /// only as context.
    fn outputs_for(&self, frames: usize) -> usize {
        if self.pad {
            return frames;
        }
        (frames as i32 - self.context.total()).max(0) as usize
    }

    /// For each input row of a chunk with so many outputs, the row that its constant columns come from. `None` if
    /// there are no such columns, or if the chunk is too long to slip.
    fn constant_sources(&self, outputs: usize) -> Option<Vec<usize>> {
        let splice = self.constant_splice.as_ref()?;
        let context_frames = self.context.total();
        if outputs as i32 >= context_frames {
            return None;
        }
        // The times at which the first splice must give an output.
        let mut needed: BTreeSet<i32> = (0..outputs as i32).collect();
        for offsets in &splice.later_offsets {
            let mut earlier = BTreeSet::new();
            for time in needed {
                earlier.extend(offsets.iter().map(|offset| time + offset));
            }
            needed = earlier;
        }

        let earliest = *needed.first()?;
        let mut sources = Vec::from_iter(0..outputs + context_frames as usize);
        for (output_row, time) in needed.into_iter().enumerate() {
            sources[(time - earliest) as usize] = output_row;
        }
        Some(sources)
    }

    /// The input rows of a chunk that may slip, with their constant columns moved.
    fn slipped_copy(&self, features: &Matrix, chunk: &Chunk) -> Option<Matrix> {
        let sources = self.constant_sources(chunk.shape.outputs)?;
        let varying_dim = features.cols() - self.constant_splice.as_ref()?.constant_dim;
        let first_frame = chunk.origin + i64::from(chunk.shape.supplied.start);
        let last_frame = features.rows() as i64 - 1;
        let value = |row: usize, col: usize| {
            let source = if col < varying_dim { row } else { sources[row] };
            let frame = (first_frame + source as i64).clamp(0, last_frame);
            features[(frame as usize, col)]
        };
        Some(Matrix::from_fn(sources.len(), features.cols(), value))
    }

    /// The slips in whole utterances of every length, or `None` if no frame ever slips.
    pub fn slips(&self) -> Result<Option<Slips>> {
        let Some(splice) = &self.constant_splice else {
            return Ok(None);
        };
        if splice.later_offsets.is_empty() {
            return Ok(None);
        }
        let context_frames = self.context.total() as usize;
        ensure!(
            context_frames <= MAX_SLIP_TABLE_CONTEXT,
            "a context of {context_frames} frames around constant columns is beyond the limit of \
             {MAX_SLIP_TABLE_CONTEXT}"
        );

        let mut table = Vec::new();
        for frames in 0..=context_frames {
            let sources = self.constant_sources(frames).unwrap_or_default();
            let mut slips = vec![0; 2 * context_frames + 1];
            for (row, source) in sources.into_iter().enumerate() {
                slips[row] = source as i64 - row as i64;
            }
            table.push(slips);
        }
        if table.iter().flatten().all(|&slip| slip == 0) {
            return Ok(None);
        }
        Ok(Some(Slips {
            constant_dim: splice.constant_dim,
            table,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_the_module_slips_by_three() -> Result<()> {
        let chunking = Nnet2Chunking {
            context: FrameContext { left: 2, right: 2 },
            pad: true,
            chunk_size: None,
            constant_splice: Some(ConstantSplice {
                constant_dim: 1,
                later_offsets: vec![vec![-2, 2]],
            }),
        };
        let table = chunking.slips()?.unwrap().table;
        assert_eq!(table[1], [0, 0, 0, 0, -3, 0, 0, 0, 0]);
        assert_eq!(table[4], [0; 9]);
        Ok(())
    }
}
