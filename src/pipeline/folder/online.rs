//! From audio to scores as Kaldi's online decoders go, for a search that answers with what is silence.
//!
//! ```text
//! samples -> features -> CMVN, transforms -> looped network -> scores -> search
//!               '------> i-vector ----------------^                        |
//!                           ^------------------ frame weights -------------'
//! ```
//!
//! Audio is taken in *steps*. Each step computes every chunk that it completes, with the i-vector of
//! all audio so far. So the scores depend on where the steps end, and the caller must choose those
//! places itself, whatever pieces the audio comes in.

use std::sync::Arc;

use super::transforms::{TransformStream, Transforms};
use super::{FolderContents, Speaker};
use crate::error::{Result, ensure, ensure_option};
use crate::features::{
    AddedPitch, Columns, FeatureExtractor, FrameWeights, IvectorExtractor, LiveIvector, OnlineCmvn,
    OnlineCmvnStream, PitchedStream,
};
use crate::matrix::Device;
use crate::pipeline::feed::{LoopedModel, LoopedStream, TakeScores};

/// A model of any family with its features. Threads may share it, and clones share its weights.
#[derive(Clone)]
pub struct OnlineModel {
    pub features: FeatureExtractor,
    pub network: LoopedModel,
    pitch: AddedPitch,
    cmvn: Option<Arc<OnlineCmvn>>,
    transforms: Arc<Transforms>,
    ivectors: Option<Arc<IvectorExtractor>>,
    /// The columns of a frame after the transforms.
    transformed_dim: usize,
}

impl OnlineModel {
    /// Prepares a folder's contents for a device, and checks that its parts fit each other.
    pub fn new(
        contents: FolderContents,
        transforms: Transforms,
        frames_per_chunk: usize,
        device: &Device,
    ) -> Result<Self> {
        ensure_option!(frames_per_chunk > 0, "`frames_per_chunk` must be positive");
        super::check_streamable(&contents.features)?;
        let features = FeatureExtractor::new(contents.features)?;
        let network =
            LoopedModel::of_any_kind(contents.model, device, &contents.options, frames_per_chunk)?;
        let model = Self {
            transformed_dim: transforms.output_dim(contents.pitch.columns(&features).total())?,
            features,
            pitch: contents.pitch,
            network,
            cmvn: contents.cmvn,
            transforms: Arc::new(transforms),
            ivectors: contents.ivectors,
        };
        model.check_dims()?;
        Ok(model)
    }

    /// Fails unless the network has an output for each of a transition model's pdfs.
    pub fn check_pdfs(&self, pdfs: usize) -> Result<()> {
        let outputs = self.network.model().output_dim();
        ensure!(
            outputs == pdfs,
            "the network has {outputs} outputs, but its transition model has {pdfs} pdfs"
        );
        Ok(())
    }

    /// The seconds from one output to the next.
    pub fn output_seconds(&self) -> f64 {
        self.features.frame_seconds() * self.network.subsampling() as f64
    }

    pub fn has_ivectors(&self) -> bool {
        self.ivectors.is_some()
    }

    /// Begins a stream. `key` seeds the dither, and names the audio in warnings. The weights of the
    /// last `revisable_frames` may be changed.
    pub fn stream(
        &self,
        sample_rate: u32,
        key: &[u8],
        revisable_frames: usize,
        speaker: Speaker,
    ) -> Result<OnlineStream> {
        let columns = self.pitch.columns(&self.features);
        let start_ivector =
            |extractor| LiveIvector::new(extractor, revisable_frames, speaker.ivector);
        Ok(OnlineStream {
            features: self.pitch.live_stream(&self.features, sample_rate, key)?,
            inputs: Inputs {
                columns,
                ivector: self.ivectors.as_ref().map(start_ivector),
                cmvn: self.cmvn.as_ref().map(|cmvn| cmvn.stream(speaker.cmvn)),
                transforms: self.transforms.clone(),
                transformed: TransformStream::new(&self.transforms, columns.total()),
            },
            network: self.network.stream(self.transformed_dim),
        })
    }

    fn check_dims(&self) -> Result<()> {
        let extractor = self.ivectors.as_deref();
        let ivector_dim = extractor.map_or(0, IvectorExtractor::dim);
        super::check_front_end(&self.features, &self.pitch, &self.cmvn, &self.ivectors)?;
        let wanted = self.network.ivector_dim();
        ensure!(
            wanted == 0 || wanted == ivector_dim,
            "the i-vectors have dimension {ivector_dim}, but the model takes {wanted}"
        );
        let dim = self.transformed_dim;
        let pitch = if self.pitch.dim() > 0 {
            " with their pitch"
        } else {
            ""
        };
        let wanted = self.network.model().input_dim().saturating_sub(ivector_dim);
        ensure!(
            dim == wanted,
            "the features have dimension {dim}{pitch}, but the model takes {wanted}"
        );
        Ok(())
    }
}

/// Audio on its way through an [`OnlineModel`]. Its memory does not grow.
pub struct OnlineStream {
    features: PitchedStream,
    inputs: Inputs,
    network: LoopedStream,
}

/// What lies between the features and the network.
struct Inputs {
    columns: Columns,
    ivector: Option<LiveIvector>,
    cmvn: Option<OnlineCmvnStream>,
    transforms: Arc<Transforms>,
    transformed: TransformStream,
}

impl Inputs {
    /// Takes more features, and returns the frames that are then ready for the network.
    fn push(&mut self, mut frames: Vec<f32>, is_last: bool) -> Result<Vec<f32>> {
        if let Some(ivector) = &mut self.ivector {
            ivector.push(&self.columns.without_pitch(&frames));
            if is_last {
                ivector.flush();
            }
        }
        if let Some(cmvn) = &mut self.cmvn {
            cmvn.normalize(&mut frames);
        }
        self.transformed.push(&self.transforms, frames, is_last)
    }

    /// It is empty for a model that takes none.
    fn newest_ivector(&mut self) -> Vec<f32> {
        match &mut self.ivector {
            Some(ivector) => ivector.estimate().to_vec(),
            None => Vec::new(),
        }
    }

    fn into_speaker(self) -> Speaker {
        Speaker {
            cmvn: self.cmvn.map(OnlineCmvnStream::finish),
            ivector: self.ivector.map(LiveIvector::into_speaker),
        }
    }
}

impl OnlineStream {
    /// Fails if a step would refuse any of these samples.
    pub fn check(&self, samples: &[f32]) -> Result<()> {
        self.features.check(samples)
    }

    /// Leaves any warning that the audio is too quiet to its end.
    pub fn judge_level_at_end(&mut self) {
        self.features.judge_level_at_end();
    }

    /// The frames that the i-vector can be made from so far. `None` if the model takes no i-vector.
    pub fn ivector_frames(&self) -> Option<usize> {
        self.inputs.ivector.as_ref().map(LiveIvector::frames)
    }

    /// Says how much the latest frames count in the i-vector.
    pub fn reweigh(&mut self, weights: &FrameWeights) {
        if let Some(ivector) = &mut self.inputs.ivector {
            ivector.reweigh(weights);
        }
    }

    /// See [`LiveIvector::fade_past`].
    pub fn fade_past(&mut self) {
        if let Some(ivector) = &mut self.inputs.ivector {
            ivector.fade_past();
        }
    }

    /// Takes one step of audio.
    pub fn step(&mut self, samples: &[f32], take: TakeScores) -> Result<()> {
        let frames = self.frames_of(samples)?;
        self.network
            .push(&frames, &mut |_| self.inputs.newest_ivector(), take)
    }

    /// The first half of a short step, which ends before the network computes.
    pub fn accept(&mut self, samples: &[f32]) -> Result<()> {
        let frames = self.frames_of(samples)?;
        self.network
            .accept(&frames, &mut |_| self.inputs.newest_ivector())
    }

    /// The network, from which the second half takes the scores.
    pub fn network(&mut self) -> &mut LoopedStream {
        &mut self.network
    }

    fn frames_of(&mut self, samples: &[f32]) -> Result<Vec<f32>> {
        let mut frames = Vec::new();
        self.features.push(samples, &mut frames)?;
        self.inputs.push(frames, false)
    }

    /// Takes the last step, and returns what the audio has told of its speaker.
    pub fn finish(mut self, samples: &[f32], take: TakeScores) -> Result<Speaker> {
        let mut frames = Vec::new();
        self.features.push(samples, &mut frames)?;
        self.features.finish(&mut frames);
        let frames = self.inputs.push(frames, true)?;
        let ivector = self.inputs.newest_ivector();
        self.network
            .finish(&frames, &mut |_| ivector.clone(), take)?;
        Ok(self.inputs.into_speaker())
    }

    /// Ends the stream without its remaining scores, and returns what it has told of its speaker.
    pub fn abandon(self) -> Speaker {
        self.inputs.into_speaker()
    }
}
