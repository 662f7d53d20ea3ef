//! What `nnet3-latgen-faster-looped` computes.
//!
//! A *looped* computation keeps each layer's rows from chunk to chunk, so it is a stream. Its chunks matter only for
//! online i-vectors. Chunk `n` reads the frames before `(n + 1) * chunk + right context`, and brings the i-vector of
//! that frame. The network's first layer changes to a new i-vector at each multiple of the chunk length, and takes the
//! one of the first chunk that reads that time. With chunks of 30 frames, and a right context of 12:
//!
//! ```text
//! chunk                        0        1        2
//! reads the frames             0..42    42..72   72..102
//! brings the i-vector of       42       72       102
//! which serves the times       0..60    60..90   90..120
//! ```
//!
//! To change i-vectors at exactly those times, the network is made to read one from the last columns of each frame.

use super::ScoreSink;
use crate::error::Result;
use crate::file::ModelFile;
use crate::graph::lcm;
use crate::io::Key;
use crate::limits;
use crate::matrix::{Device, Matrix};
use crate::model::{AnyModel, Network, NetworkFile};
use crate::pipeline::cutter::Policy;
use crate::pipeline::{Cut, Cutter, Ivectors, Model, ModelOptions, Utterance};
use crate::tuning;

/// An nnet3 network whose recurrences keep their state through an utterance. Threads may share it.
pub struct LoopedModel {
    /// Its input is a frame, followed by an i-vector.
    model: Model,
    /// Checks an utterance against the inputs that the network has in its file.
    checker: Cutter,
    subsampling: usize,
    frames_per_chunk: usize,
    right_context: usize,
}

impl LoopedModel {
    /// Fails unless `file` is an nnet3 model that can stream.
    pub fn new(mut file: ModelFile, device: &Device, options: &ModelOptions) -> Result<Self> {
        let AnyModel::Neural(NetworkFile {
            network: Network::Nnet3(nnet),
            ..
        }) = &mut file.model
        else {
            return Err(file.blame(crate::Error::new("expected an nnet3 model")));
        };
        let checker = Cutter {
            input_dim: nnet.input_dim("input").unwrap_or(0),
            ivector_dim: nnet.input_dim("ivector").unwrap_or(0),
            policy: Policy::Whole,
        };
        let right_context = nnet.context()?.right as usize;
        let modulus = nnet.modulus();
        nnet.read_ivector_from_frames();

        let model = Model::new(file, device, options)?;
        model.stream()?;
        let subsampling = options.frame_subsampling_factor;
        let asked = options.chunking.frames_per_chunk.min(limits::FRAMES);
        Ok(Self {
            model,
            checker,
            subsampling,
            frames_per_chunk: asked.next_multiple_of(lcm(subsampling, modulus)),
            right_context,
        })
    }

    /// The stream that it runs, whose profile may be started and reported.
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn model_mut(&mut self) -> &mut Model {
        &mut self.model
    }

    /// Gives `sink` the scores of each output frame.
    pub fn feed(&self, key: &Key, utterance: Utterance, sink: &mut dyn ScoreSink) -> Result<()> {
        let period = match utterance.ivectors {
            Ivectors::Online { period, .. } => period,
            Ivectors::Fixed(_) | Ivectors::None => usize::MAX,
        };
        let Cut::Ready(checked) = self.checker.cut(key, utterance)? else {
            return Ok(());
        };
        let frames = checked.features.rows();
        let mut outputs_due = frames.div_ceil(self.subsampling);
        let mut give = |scores: Matrix| -> Result<()> {
            let count = scores.rows().min(outputs_due);
            outputs_due -= count;
            (0..count).try_for_each(|row| sink.take_frame(scores.row(row)))
        };

        // The stream would pad with copies of the last frame, but the i-vector may still change after that frame.
        let padded_frames = frames + self.right_context;
        let mut stream = self.model.stream()?;
        for first in (0..padded_frames).step_by(tuning::LOOPED_FRAMES_PER_PUSH) {
            let end = padded_frames.min(first + tuning::LOOPED_FRAMES_PER_PUSH);
            let mut input = Vec::new();
            for time in first..end {
                input.extend(checked.features.row(time.min(frames - 1)));
                if let Some(last_row) = checked.ivectors.rows().checked_sub(1) {
                    let row = self.ivector_frame(time) / period;
                    input.extend(checked.ivectors.row(row.min(last_row)));
                }
            }
            give(stream.push(&Matrix::from_rows(self.model.input_dim(), input))?)?;
        }
        give(stream.finish()?)
    }

    /// The frame whose i-vector serves `time`.
    fn ivector_frame(&self, time: usize) -> usize {
        let changed_at = time - time % self.frames_per_chunk;
        let chunk = changed_at.saturating_sub(self.right_context) / self.frames_per_chunk;
        (chunk + 1) * self.frames_per_chunk + self.right_context
    }
}
