//! A model folder: from audio to scores, whole or live.

mod config;
mod contents;
mod decoder_options;
#[cfg(feature = "search")]
mod decoding;
#[cfg(feature = "search")]
mod experiment;
mod layout;
#[cfg(feature = "search")]
mod online;
mod settings;
mod stream;
#[cfg(feature = "search")]
mod transforms;

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use contents::FolderContents;
pub use stream::AudioStream;
#[cfg(feature = "search")]
pub use {
    config::FrontEnd,
    decoding::DecodingFolder,
    layout::{Folder, Layout},
    online::{OnlineModel, OnlineStream},
    transforms::{Neighbours, Transforms},
};

use super::feeder::IvectorTiming;
use super::{Ivectors, Model, Utterance};
use crate::error::{Result, ensure, ensure_option};
use crate::features::{
    AddedPitch, CmvnStats, Columns, FeatureExtractor, FeatureOptions, IvectorExtractor,
    IvectorSpeaker, OnlineCmvn,
};
use crate::file::Family;
use crate::interrupt::Interrupt;
use crate::io::{Context, options};
use crate::log::option_warning;
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;

/// An nnet2 or nnet3 model with its features and i-vectors, from a Vosk folder or a Kaldi online folder. Threads may
/// share it, and clones share its weights.
///
/// A recurrent model keeps its state through each utterance, as it does in the folder's own decoder.
///
/// Samples are on the scale of 16-bit integers, as in [`Wave`](crate::io::Wave), unless
/// [`with_full_scale`](Self::with_full_scale) states another. A level that cannot be right is logged as a warning.
///
/// ```no_run
/// use jebena::io::{Context, Wave};
/// use jebena::{Device, FolderOptions, ModelFolder};
///
/// let folder = ModelFolder::open("vosk-model-small-en-us", &Device::cpu()?, &FolderOptions::default())?;
/// let wave: Wave = Context::new().read("speech.wav")?;
/// let scores = folder.score(wave.channel(0), wave.sample_rate())?;
/// assert_eq!(scores.cols(), folder.model().output_dim());
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct ModelFolder {
    features: FeatureExtractor,
    pitch: AddedPitch,
    /// Online CMVN of the network's input, which few folders have.
    cmvn: Option<Arc<OnlineCmvn>>,
    ivectors: Option<Arc<IvectorExtractor>>,
    /// Whether the i-vector is the last columns of each frame, as in nnet2. nnet3 has an input of its own for it.
    appends_ivectors: bool,
    pub(crate) model: Model,
}

/// How to open a [`ModelFolder`]. Start from the default, since more options may come.
///
/// [`FolderContents`] has all of a folder's options, as typed fields.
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

/// The CMVN and i-vector statistics that are carried from one utterance of a speaker to the next.
#[derive(Default)]
pub struct Speaker {
    cmvn: Option<CmvnStats>,
    ivector: Option<IvectorSpeaker>,
}

impl ModelFolder {
    /// Reads a folder or its zip file, as [`FolderContents::read`] does. If a file is missing or a setting is not
    /// supported, the error names it.
    pub fn open(
        folder: impl AsRef<Path>,
        device: &Device,
        options: &FolderOptions,
    ) -> Result<Self> {
        let context = Context::implicit();
        let mut contents = FolderContents::read(folder, context)?;
        options::apply_words(&mut contents.features, &options.feature_options, context)?;
        if let Some(node) = &options.output_node {
            contents.select_output(node);
        }
        contents.options.precision = options.precision;
        Self::new(contents, device).map_err(|error| error.in_kaldi_spelling())
    }

    /// Prepares a folder's contents for a device, and checks that its parts fit each other.
    pub fn new(contents: FolderContents, device: &Device) -> Result<Self> {
        let FolderContents {
            model,
            options,
            features,
            pitch,
            cmvn,
            ivectors,
            name,
            states_subsampling,
            ..
        } = contents;
        if !states_subsampling && options.frame_subsampling_factor == 1 && model.looks_like_chain()
        {
            option_warning!(
                "{name} seems to hold a chain model, which usually wants `frame_subsampling_factor`=3. Its \
                 configs give none, so there is an output for every frame"
            );
        }
        let prepare = || {
            let mut folder = Self {
                features: FeatureExtractor::new(features)?,
                pitch,
                cmvn,
                ivectors,
                appends_ivectors: model.family() == Family::Nnet2,
                model: Model::new(model, device, &options)?,
            };
            folder.check_dims()?;
            let ivector_delay = folder.ivector_timing().map_or(0, |timing| timing.delay);
            folder.model.carry_state(ivector_delay);
            Ok(folder)
        };
        prepare().map_err(|error: crate::Error| error.in_file(&name))
    }

    /// The same folder, whose computations and streams `interrupt` can end.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self {
            features: self.features.with_interrupt(interrupt.clone()),
            model: self.model.with_interrupt(interrupt),
            ..self.clone()
        }
    }

    /// The same folder, for samples that lie between `-full_scale` and `full_scale`: 1 for the floats of most audio
    /// libraries. See [`FeatureExtractor::with_full_scale`].
    pub fn with_full_scale(&self, full_scale: f32) -> Result<Self> {
        Ok(Self {
            features: self.features.with_full_scale(full_scale)?,
            ..self.clone()
        })
    }

    /// The network, with the folder's subsampling and priors. If it is recurrent, it keeps its state through each
    /// utterance, and computes those of a list one after another.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The extractor of the folder's features, before any pitch and any online CMVN. It also gives
    /// the sample rate that the folder expects.
    pub fn features(&self) -> &FeatureExtractor {
        &self.features
    }

    /// Scores one utterance as `jebena score` does. Fails where [`FeatureExtractor::compute`] does.
    pub fn score(&self, samples: &[f32], sample_rate: u32) -> Result<Matrix> {
        self.model.compute_one(self.inputs(samples, sample_rate)?)
    }

    /// What [`score`](Self::score) gives the [`model`](Self::model): the features, with any pitch and online CMVN, and
    /// the online i-vectors. An nnet2 model has its i-vectors in the last columns of the features.
    pub fn inputs(&self, samples: &[f32], sample_rate: u32) -> Result<Utterance> {
        let features = self.raw_features(samples, sample_rate, b"")?;
        self.adapt(features, &mut Speaker::default())
    }

    /// The features of [`inputs`](Self::inputs). It makes no i-vectors, unless they are part of those.
    pub(crate) fn input_features(&self, samples: &[f32], sample_rate: u32) -> Result<Matrix> {
        if self.appends_ivectors {
            return Ok(self.inputs(samples, sample_rate)?.features);
        }
        let mut features = self.raw_features(samples, sample_rate, b"")?;
        self.normalize(&mut features, &mut Speaker::default())?;
        Ok(features)
    }

    /// Begins an utterance whose samples come a few at a time. Fails if the sample rate does not suit, or if the
    /// model looks ahead without bound.
    pub fn stream(&self, sample_rate: u32) -> Result<AudioStream> {
        AudioStream::new(self, sample_rate, b"")
    }

    /// A whole utterance's features, with any pitch. `key` seeds their noise, and names it in warnings.
    pub(crate) fn raw_features(
        &self,
        samples: &[f32],
        sample_rate: u32,
        key: &[u8],
    ) -> Result<Matrix> {
        self.pitch
            .compute(&self.features, samples, sample_rate, key)
    }

    /// The network's inputs, from a whole utterance's raw features. `speaker` is read, and brought up to date.
    pub(crate) fn adapt(&self, mut features: Matrix, speaker: &mut Speaker) -> Result<Utterance> {
        let Some(extractor) = &self.ivectors else {
            self.normalize(&mut features, speaker)?;
            return Ok(Utterance::new(features, Ivectors::None));
        };
        let for_each_frame = self.appends_ivectors;
        let without_pitch = match self.columns().without_pitch(features.as_slice()) {
            Cow::Borrowed(_) => Cow::Borrowed(&features),
            Cow::Owned(values) => Cow::Owned(Matrix::from_rows(self.features.dim(), values)),
        };
        let rows = extractor.extract(
            &without_pitch,
            None,
            for_each_frame,
            &mut speaker.ivector,
            &self.model.interrupt,
        )?;
        self.normalize(&mut features, speaker)?;
        if self.appends_ivectors {
            return Ok(Utterance::new(
                side_by_side(&features, &rows),
                Ivectors::None,
            ));
        }
        let period = extractor.period();
        Ok(Utterance::new(features, Ivectors::Online { rows, period }))
    }

    /// Applies the folder's online CMVN, if it has any.
    fn normalize(&self, features: &mut Matrix, speaker: &mut Speaker) -> Result<()> {
        if let Some(cmvn) = &self.cmvn {
            cmvn.apply(features, &mut speaker.cmvn)?;
        }
        Ok(())
    }

    fn columns(&self) -> Columns {
        self.pitch.columns(&self.features)
    }

    fn ivector_timing(&self) -> Option<IvectorTiming> {
        let extractor = self.ivectors.as_ref()?;
        Some(IvectorTiming {
            dim: extractor.dim(),
            period: extractor.period(),
            delay: extractor.frames_for(0) - 1,
        })
    }

    fn check_dims(&self) -> Result<()> {
        self.check_model_inputs()?;
        check_front_end(&self.features, &self.pitch, &self.cmvn, &self.ivectors)
    }

    /// Fails unless the features and the i-vectors have the sizes that the model takes.
    fn check_model_inputs(&self) -> Result<()> {
        let columns = self.columns();
        let dim = columns.total();
        let input_dim = self.model.input_dim();
        let ivector_dim = self.ivector_timing().map_or(0, |timing| timing.dim);
        if self.appends_ivectors {
            ensure!(
                dim + ivector_dim == input_dim,
                "the folder's features have dimension {columns} and its i-vectors {ivector_dim}, but its nnet2 model \
                 takes {input_dim} for both together"
            );
            return Ok(());
        }
        ensure!(
            dim == input_dim,
            "the folder's features have dimension {columns}, but its model takes {input_dim}"
        );
        let wanted = self.model.ivector_dim();
        ensure!(
            wanted == 0 || self.ivectors.is_some(),
            "the model needs i-vectors, but the folder has no extractor"
        );
        ensure!(
            ivector_dim == wanted,
            "the folder's i-vectors have dimension {ivector_dim}, but its model takes {wanted}"
        );
        Ok(())
    }
}

/// Fails unless the pitch, the online CMVN and the i-vector extractor fit these features.
fn check_front_end(
    features: &FeatureExtractor,
    pitch: &AddedPitch,
    cmvn: &Option<Arc<OnlineCmvn>>,
    ivectors: &Option<Arc<IvectorExtractor>>,
) -> Result<()> {
    pitch.check(features)?;
    let dim = features.dim();
    if let Some(cmvn) = cmvn {
        cmvn.global.check_dim(dim + pitch.dim())?;
    }
    if let Some(extractor) = ivectors {
        ensure!(
            extractor.feature_dim() == dim,
            "the folder's features have dimension {dim}, but its i-vector extractor takes {}",
            extractor.feature_dim()
        );
    }
    Ok(())
}

fn check_streamable(features: &FeatureOptions) -> Result<()> {
    ensure_option!(
        !features.spectrum().subtract_mean,
        "`subtract_mean` needs the whole utterance, so these features cannot stream"
    );
    Ok(())
}

/// Each row of `left`, followed by the same row of `right`.
fn side_by_side(left: &Matrix, right: &Matrix) -> Matrix {
    let cols = left.cols() + right.cols();
    let mut values = Vec::with_capacity(left.rows() * cols);
    for row in 0..left.rows() {
        values.extend(left.row(row));
        values.extend(right.row(row));
    }
    Matrix::from_rows(cols, values)
}

impl fmt::Debug for ModelFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelFolder")
            .field("features", &self.features)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;
    use crate::interrupt::POLLING;

    #[test]
    fn an_interrupt_ends_features_ivectors_and_the_network() -> Result<()> {
        let folder = ModelFolder::open(
            "testdata/digits/chain",
            &Device::cpu()?,
            &FolderOptions::default(),
        )?;
        let interrupted = folder.with_interrupt(Interrupt::when(|| true));
        std::thread::sleep(2 * POLLING);

        let samples = [1.0; 8000];
        let features = folder.features.compute(&samples, 8000)?;
        let utterance = folder.adapt(features.clone(), &mut Speaker::default())?;
        let errors = [
            interrupted.features.compute(&samples, 8000).unwrap_err(),
            interrupted
                .adapt(features, &mut Speaker::default())
                .unwrap_err(),
            interrupted.model.compute_one(utterance).unwrap_err(),
        ];
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::Interrupted);
        }
        Ok(())
    }
}
