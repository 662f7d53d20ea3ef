//! What Kaldi's looped and online decoders compute.
//!
//! A *looped* computation keeps each layer's rows from chunk to chunk, so it is a stream. Its chunks matter only for
//! online i-vectors, and for when outputs appear. Chunk `n` reads the frames before `(n + 1) * chunk + right context`,
//! and brings the i-vector of that frame. The network's first layer changes to a new i-vector at each multiple of the
//! chunk length, and takes the one of the first chunk that reads that time. With chunks of 30 frames, and a right
//! context of 12:
//!
//! ```text
//! chunk                        0        1        2
//! reads the frames             0..42    42..72   72..102
//! brings the i-vector of       42       72       102
//! which serves the times       0..60    60..90   90..120
//! ```
//!
//! To change i-vectors at exactly those times, an nnet3 network is made to read one from the last columns of each
//! frame, as nnet2 networks do.

use super::{ScoreSink, Windows};
use crate::error::{Error, Result};
use crate::file::{Family, ModelFile};
use crate::graph::{Framing, lcm};
use crate::io::Key;
use crate::limits;
use crate::matrix::Device;
use crate::model::{AnyModel, Network, NetworkFile};
use crate::pipeline::cutter::Policy;
use crate::pipeline::{Cut, Cutter, FrameStream, Ivectors, Model, ModelOptions, Utterance};
use crate::tuning;

/// Is given the scores of each output frame in turn.
pub type TakeScores<'a> = &'a mut dyn FnMut(&[f32]) -> Result<()>;

/// Is given a frame's number, and returns the i-vector as it is known at that frame or later.
pub type IvectorAt<'a> = &'a mut dyn FnMut(usize) -> Vec<f32>;

/// A model whose recurrences keep their state through an utterance. Threads may share it.
#[derive(Clone)]
pub struct LoopedModel {
    /// Its input is a frame, followed by any i-vector.
    model: Model,
    /// Checks an utterance against the inputs that the network has in its file.
    checker: Cutter,
    subsampling: usize,
    frames_per_chunk: usize,
    right_context: usize,
}

impl LoopedModel {
    /// Fails unless `file` is an nnet3 model that can stream.
    pub fn new(file: ModelFile, device: &Device, options: &ModelOptions) -> Result<Self> {
        if file.family() != Family::Nnet3 {
            return Err(file.blame(Error::new("expected an nnet3 model")));
        }
        let looped = Self::of_any_kind(file, device, options, options.chunking.frames_per_chunk)?;
        looped.model.stream()?;
        Ok(looped)
    }

    /// For a model of any family. One that cannot stream, such as a bidirectional LSTM, is computed
    /// in overlapping windows.
    pub fn of_any_kind(
        mut file: ModelFile,
        device: &Device,
        options: &ModelOptions,
        frames_per_chunk: usize,
    ) -> Result<Self> {
        let mut ivector_dim = 0;
        let mut modulus = 1;
        if let AnyModel::Neural(NetworkFile {
            network: Network::Nnet3(nnet),
            ..
        }) = &mut file.model
        {
            ivector_dim = nnet.input_dim("ivector").unwrap_or(0);
            modulus = nnet.modulus();
            nnet.read_ivector_from_frames();
        }
        let model = Model::new(file, device, options)?;
        let right_context = match model.cutter.framing() {
            Framing::Frames { context, .. } => context.right.max(0) as usize,
            Framing::Embedding { .. } => 0,
        };
        let subsampling = options.frame_subsampling_factor;
        let asked = frames_per_chunk.clamp(1, limits::FRAMES);
        Ok(Self {
            checker: Cutter {
                input_dim: model.input_dim() - ivector_dim,
                ivector_dim,
                policy: Policy::Whole,
            },
            model,
            subsampling,
            frames_per_chunk: asked.next_multiple_of(lcm(subsampling, modulus)),
            right_context,
        })
    }

    /// The model that it runs, whose profile may be started and reported.
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn model_mut(&mut self) -> &mut Model {
        &mut self.model
    }

    /// The length of the i-vector that has an input of its own in the model's file, or 0.
    pub fn ivector_dim(&self) -> usize {
        self.checker.ivector_dim
    }

    /// The frames from one output to the next.
    pub fn subsampling(&self) -> usize {
        self.subsampling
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
        let mut ivector_at = |frame: usize| match checked.ivectors.rows().checked_sub(1) {
            Some(last_row) => checked.ivectors.row(last_row.min(frame / period)).to_vec(),
            None => Vec::new(),
        };
        let mut take = |scores: &[f32]| sink.take_frame(scores);
        let feature_dim = self.checker.input_dim;
        let stream = self.stream(feature_dim);
        stream.finish(checked.features.as_slice(), &mut ivector_at, &mut take)
    }

    /// Begins an utterance whose frames have `feature_dim` columns. I-vectors fill the rest of the input.
    pub fn stream(&self, feature_dim: usize) -> LoopedStream {
        let network = match self.model.stream() {
            Ok(stream) => Computation::Stream(Box::new(stream)),
            Err(_) => {
                let margin = self.model.engine.reach().frames + tuning::WINDOW_WARM_UP_FRAMES;
                let windows = Windows::new(self.model.input_dim(), margin, self.subsampling);
                Computation::Windows {
                    windows,
                    scores: Vec::new(),
                }
            }
        };
        LoopedStream {
            looped: self.clone(),
            network,
            feature_dim,
            held: Vec::new(),
            last_frame: Vec::new(),
            ivector: Vec::new(),
            frames_given: 0,
            outputs_given: 0,
        }
    }

    /// The frame whose i-vector serves `time`.
    fn ivector_frame(&self, time: usize) -> usize {
        let changed_at = time - time % self.frames_per_chunk;
        let chunk = changed_at.saturating_sub(self.right_context) / self.frames_per_chunk;
        (chunk + 1) * self.frames_per_chunk + self.right_context
    }
}

enum Computation {
    Stream(Box<FrameStream>),
    Windows {
        windows: Windows,
        /// Those that have not been taken.
        scores: Vec<f32>,
    },
}

/// One utterance on its way through a [`LoopedModel`].
pub struct LoopedStream {
    looped: LoopedModel,
    network: Computation,
    feature_dim: usize,
    /// The frames that wait for the rest of their chunk.
    held: Vec<f32>,
    last_frame: Vec<f32>,
    /// The i-vector that is appended to the frames at present.
    ivector: Vec<f32>,
    frames_given: usize,
    outputs_given: usize,
}

impl LoopedStream {
    /// Takes more frames, and computes each chunk that is then complete.
    pub fn push(&mut self, frames: &[f32], ivector_at: IvectorAt, take: TakeScores) -> Result<()> {
        for piece in frames.chunks(tuning::LOOPED_FRAMES_PER_PUSH * self.feature_dim) {
            self.accept(piece, ivector_at)?;
            self.take_scores(take)?;
        }
        Ok(())
    }

    /// The first half of a short push: the network accepts each chunk that the frames complete.
    pub fn accept(&mut self, frames: &[f32], ivector_at: IvectorAt) -> Result<()> {
        self.hold(frames);
        let chunk_len = self.looped.frames_per_chunk;
        let right_context = self.looped.right_context;
        let chunks = self.frames().saturating_sub(right_context) / chunk_len;
        if chunks == 0 {
            return Ok(());
        }
        self.give_frames_before(chunks * chunk_len + right_context, ivector_at)
    }

    /// The stream whose work may be shared with others between the two halves, if there is one.
    pub fn frame_stream(&mut self) -> Option<&mut FrameStream> {
        match &mut self.network {
            Computation::Stream(stream) => Some(stream),
            Computation::Windows { .. } => None,
        }
    }

    /// The second half: gives `take` the scores of all that has been accepted.
    pub fn take_scores(&mut self, take: TakeScores) -> Result<()> {
        let scores = match &mut self.network {
            Computation::Stream(stream) => stream.take_outputs()?.into_vec(),
            Computation::Windows { scores, .. } => std::mem::take(scores),
        };
        let mut rows = scores.chunks_exact(self.looped.model.output_dim());
        self.outputs_given += rows.len();
        rows.try_for_each(take)
    }

    /// Takes the last frames, and computes all that is still due.
    pub fn finish(mut self, frames: &[f32], ivector_at: IvectorAt, take: TakeScores) -> Result<()> {
        self.push(frames, ivector_at, take)?;
        let outputs = self.frames().div_ceil(self.looped.subsampling);
        if outputs == 0 {
            return Ok(());
        }
        // The network would pad with copies of the last frame, but the i-vector may still change after that frame.
        let padding = self.last_frame.repeat(self.looped.right_context);
        self.hold(&padding);
        self.give_frames_before(self.frames(), ivector_at)?;

        let model = &self.looped.model;
        let scores = match self.network {
            Computation::Stream(stream) => stream.finish()?.into_vec(),
            Computation::Windows {
                mut windows,
                mut scores,
            } => {
                scores.extend(windows.push(&[], true, |window| model.compute(&window, None))?);
                scores
            }
        };
        // The padding's own outputs are dropped.
        let rows = scores.chunks_exact(model.output_dim());
        rows.take(outputs - self.outputs_given).try_for_each(take)
    }

    fn frames(&self) -> usize {
        self.frames_given + self.held.len() / self.feature_dim
    }

    fn hold(&mut self, frames: &[f32]) {
        self.held.extend(frames);
        if let Some(last_frame) = frames.rchunks(self.feature_dim).next() {
            last_frame.clone_into(&mut self.last_frame);
        }
    }

    /// Has the network accept the held frames before `end`.
    fn give_frames_before(&mut self, end: usize, ivector_at: IvectorAt) -> Result<()> {
        let later = self
            .held
            .split_off((end - self.frames_given) * self.feature_dim);
        let due = std::mem::replace(&mut self.held, later);
        let input = self.with_ivectors(&due, ivector_at);
        let model = &self.looped.model;
        match &mut self.network {
            Computation::Stream(stream) => stream.accept(&input),
            Computation::Windows { windows, scores } => {
                scores.extend(windows.push(&input, false, |window| model.compute(&window, None))?);
                Ok(())
            }
        }
    }

    /// The next frames, each followed by its i-vector.
    fn with_ivectors(&mut self, frames: &[f32], ivector_at: IvectorAt) -> Vec<f32> {
        let mut input = Vec::new();
        for frame in frames.chunks_exact(self.feature_dim) {
            let time = self.frames_given;
            if time.is_multiple_of(self.looped.frames_per_chunk) {
                self.ivector = ivector_at(self.looped.ivector_frame(time));
            }
            input.extend(frame);
            input.extend(&self.ivector);
            self.frames_given += 1;
        }
        input
    }
}
