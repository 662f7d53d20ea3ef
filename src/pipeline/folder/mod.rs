//! A model folder: from audio to scores, whole or live.

mod front_end;
mod settings;
mod stream;

use std::path::Path;

pub use front_end::{FrontEnd, Speaker};
pub use stream::AudioStream;

use super::Model;
use crate::error::Result;
use crate::features::FeatureExtractor;
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;

/// An nnet3 model with its features and i-vectors, from a Vosk folder or a Kaldi online folder. Threads may share it,
/// and clones share its weights.
///
/// Samples are on the scale of 16-bit integers, as in [`Wave`](crate::io::Wave).
///
/// ```
/// use jebena::io::{self, Wave};
/// use jebena::{Device, FolderOptions, ModelFolder};
///
/// let folder = ModelFolder::open("testdata/digits/chain", &Device::cpu()?, &FolderOptions::default())?;
/// let wave: Wave = io::read("testdata/digits/sample/sample1.wav")?;
/// let scores = folder.score(wave.channel(0), wave.sample_rate())?;
/// assert_eq!((scores.rows(), scores.cols()), (79, folder.model().output_dim()));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct ModelFolder {
    pub(crate) front_end: FrontEnd,
    pub(crate) model: Model,
}

/// How to run a [`ModelFolder`]. Start from the default, since more options may come.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FolderOptions {
    /// Kaldi's options that override the folder's for its features, such as `--dither=0` or `--allow-upsample`.
    pub feature_options: Vec<String>,
    /// The node to read in place of `output`. No priors are subtracted from it.
    pub output_node: Option<String>,
    /// As in [`ModelOptions`](super::ModelOptions).
    pub precision: Precision,
}

impl ModelFolder {
    /// Reads a folder, wherever it has been moved. Fails, naming it, on what is missing or not supported.
    pub fn open(
        folder: impl AsRef<Path>,
        device: &Device,
        options: &FolderOptions,
    ) -> Result<Self> {
        let (front_end, recipe) = FrontEnd::open(folder.as_ref(), options)?;
        let model = Model::from_recipe(recipe, device, options.precision);
        Ok(Self {
            front_end,
            model: model.map_err(|error| error.in_file(&folder.as_ref().to_string_lossy()))?,
        })
    }

    /// The network, with the folder's subsampling and priors.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// What makes the folder's features, before any online CMVN. It knows the sample rate that the folder wants.
    pub fn features(&self) -> &FeatureExtractor {
        &self.front_end.features
    }

    /// Scores one utterance as `jebena score` does. Fails where [`FeatureExtractor::compute`] does.
    pub fn score(&self, samples: &[f32], sample_rate: u32) -> Result<Matrix> {
        let features = self.features().compute(samples, sample_rate)?;
        let (features, ivectors) = self.front_end.adapt(features, &mut Speaker::default())?;
        self.model.score(features, ivectors)
    }

    /// Begins an utterance whose samples come a few at a time. Fails if the sample rate does not suit, or if the
    /// model looks ahead without bound.
    pub fn stream(&self, sample_rate: u32) -> Result<AudioStream> {
        AudioStream::new(self, sample_rate, b"")
    }
}
