//! The public `SpeakerModel`.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Result, ensure, error};
use crate::features::{FeatureExtractor, MfccOptions, Projection, SlidingCmvnOptions};
use crate::file::ModelFile;
use crate::io::Context;
use crate::matrix::{Device, Matrix};
use crate::model::Expected;
use crate::pipeline::{Folder, Model, ModelOptions};

/// Vosk makes no vector from fewer frames than this.
pub(crate) const MIN_SPEAKER_FRAMES: usize = 50;
/// Each frame loses the mean of this many frames around it, as in Kaldi's x-vector recipes.
const CMVN_WINDOW_FRAMES: u32 = 300;
/// Those recipes average the embeddings of chunks of this many frames.
const CHUNK_FRAMES: usize = 10_000;

/// A model that describes a voice by a vector, from one of Vosk's speaker folders. Compare two
/// vectors by their cosine. Threads may share it, and clones share its weights.
///
/// ```no_run
/// use jebena::io::{Context, Wave};
/// use jebena::{Device, SpeakerModel};
///
/// let model = SpeakerModel::open("vosk-model-spk-0.4", &Device::cpu()?)?;
/// let wave: Wave = Context::new().read("speech.wav")?;
/// let vector = model.embed(wave.channel(0), wave.sample_rate())?;
/// assert_eq!(vector.len(), model.dim());
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct SpeakerModel {
    pub(crate) features: FeatureExtractor,
    network: Model,
    /// The mean of the network's output over all speakers.
    mean: Arc<[f32]>,
    transform: Arc<Projection>,
}

impl SpeakerModel {
    /// Reads a folder with `mfcc.conf`, `final.ext.raw`, `mean.vec` and `transform.mat`, or its zip
    /// file. Nothing in it is run as a command.
    pub fn open(folder: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::read(folder, device, Context::implicit())
    }

    /// As [`open`](Self::open), with the files of `context`.
    pub fn read(folder: impl AsRef<Path>, device: &Device, context: &Context) -> Result<Self> {
        let path = folder.as_ref();
        let context = context.clone().allow_pipes(false);
        Folder::holding("final.ext.raw", path, &context)
            .and_then(|folder| Self::from_folder(&folder, device))
            .map_err(|error| error.in_file(&path.to_string_lossy()))
    }

    /// The same model, for samples that lie between `-full_scale` and `full_scale`. See
    /// [`FeatureExtractor::with_full_scale`].
    pub fn with_full_scale(&self, full_scale: f32) -> Result<Self> {
        Ok(Self {
            features: self.features.with_full_scale(full_scale)?,
            ..self.clone()
        })
    }

    /// The length of a vector.
    pub fn dim(&self) -> usize {
        self.transform.outputs
    }

    /// The vector of a recording of one speaker, whose samples are on the scale of 16-bit integers.
    /// Its length is the root of its dimension. Pauses count like speech, so cut long ones out first.
    ///
    /// Fails where [`FeatureExtractor::compute`] does, and on less than half a second of audio.
    pub fn embed(&self, samples: &[f32], sample_rate: u32) -> Result<Vec<f32>> {
        self.embed_frames(&self.features.compute(samples, sample_rate)?)
    }

    /// The same from frames of the model's features.
    pub(crate) fn embed_frames(&self, frames: &Matrix) -> Result<Vec<f32>> {
        ensure!(
            frames.rows() >= MIN_SPEAKER_FRAMES,
            "a speaker's vector needs {MIN_SPEAKER_FRAMES} frames, but the audio has {}",
            frames.rows()
        );
        let normalized = SlidingCmvnOptions::centred(CMVN_WINDOW_FRAMES).apply(frames);
        let mut embedding = self.network.compute(&normalized.features, None)?;
        for (value, mean) in embedding.as_mut_slice().iter_mut().zip(&*self.mean) {
            *value -= mean;
        }
        let mut vector = self.transform.of(&embedding)?.into_vec();
        let squares: f32 = vector.iter().map(|value| value * value).sum();
        let root_mean_square = (squares / vector.len() as f32).sqrt();
        if root_mean_square > 0.0 {
            for value in &mut vector {
                *value /= root_mean_square;
            }
        }
        Ok(vector)
    }

    fn from_folder(folder: &Folder, device: &Device) -> Result<Self> {
        let context = &folder.context;
        let mut mfcc: MfccOptions = folder.config("mfcc.conf")?;
        mfcc.spectrum.allow_downsample = true;
        let features = FeatureExtractor::new(mfcc)?;

        let mut options = ModelOptions {
            xvector: true,
            ..ModelOptions::default()
        };
        options.chunking.chunk_size = Some(CHUNK_FRAMES);
        options.chunking.min_chunk_size = Some(MIN_SPEAKER_FRAMES);
        let network_name = folder.require(&["final.ext.raw"])?;
        let file = ModelFile::read_expecting(context, &network_name, Expected::Nnet3)?;
        let network = Model::new(file, device, &options)?;
        ensure!(
            features.dim() == network.input_dim(),
            "the features have dimension {}, but the network takes {}",
            features.dim(),
            network.input_dim()
        );

        let dim = network.output_dim();
        let mean_name = folder.require(&["mean.vec"])?;
        let mean: Vec<f32> = context.read(&mean_name)?;
        if mean.len() != dim {
            let error = error!("it has {} values, but the network gives {dim}", mean.len());
            return Err(error.in_file(&mean_name));
        }
        let transform_name = folder.require(&["transform.mat"])?;
        let transform = Projection::transform(&context.read(&transform_name)?, dim)
            .map_err(|error| error.in_file(&transform_name))?;
        Ok(Self {
            features,
            network,
            mean: mean.into(),
            transform: Arc::new(transform),
        })
    }
}

impl fmt::Debug for SpeakerModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpeakerModel")
            .field("features", &self.features)
            .field("dim", &self.dim())
            .finish_non_exhaustive()
    }
}
