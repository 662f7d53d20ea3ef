//! The public `SpeakerModel`.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backend::Backend;
use super::diarize::{DiarizationOptions, Diarizer};
use super::folder::SpeakerFolder;
use super::pairs::PairScores;
use crate::error::{Result, ensure};
use crate::features::{FeatureExtractor, SlidingCmvnOptions, VadOptions};
use crate::interrupt::Interrupt;
use crate::io::Context;
use crate::io::options::apply_words;
use crate::log::verbose;
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;
use crate::pipeline::{Ivectors, Model, ModelOptions, Utterance};
use crate::transcript::Diarization;

/// Vosk makes no vector from fewer frames than this.
pub(crate) const MIN_SPEAKER_FRAMES: usize = 50;
/// Each frame loses the mean of this many frames around it, as in Kaldi's x-vector recipes.
const CMVN_WINDOW_FRAMES: u32 = 300;
/// Those recipes average the embeddings of chunks of this many frames.
const CHUNK_FRAMES: usize = 10_000;

/// How to open a [`SpeakerModel`]. Start from the default, since more options may come.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SpeakerOptions {
    /// The folder with `mean.vec`, and perhaps `transform.mat` and `plda`: its path, or its name if it lies in the
    /// network's folder. By default it is the network's folder, or else the only one near it with a `plda`.
    pub backend: Option<PathBuf>,
    /// Kaldi's options that override the folder's for its features, such as `--dither=0` or `--allow-upsample`.
    pub feature_options: Vec<String>,
    /// As in [`ModelOptions`].
    pub precision: Precision,
}

/// A model that describes a voice by a vector, compares voices, and tells who spoke when. Threads may share it, and
/// clones share its weights. `docs/speakers.md` describes its folders.
///
/// ```no_run
/// use jebena::io::{Context, Wave};
/// use jebena::{Device, DiarizationOptions, SpeakerModel};
///
/// let model = SpeakerModel::open("vosk-model-spk-0.4", &Device::cpu()?)?;
/// let embed = |name| {
///     let wave: Wave = Context::new().read(name)?;
///     model.embed(wave.channel(0), wave.sample_rate())
/// };
/// println!("{}", model.score(&embed("anna.wav")?, &embed("unknown.wav")?)?);
///
/// let call: Wave = Context::new().read("call.wav")?;
/// let mut options = DiarizationOptions::default();
/// options.num_speakers = Some(2);
/// let diarization = model.diarize(call.channel(0), call.sample_rate(), &options)?;
/// print!("{}", diarization.rttm("call"));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct SpeakerModel {
    pub(crate) features: FeatureExtractor,
    pub(crate) network: Model,
    pub(super) vad: VadOptions,
    pub(super) backend: Arc<Backend>,
    pub(super) interrupt: Interrupt,
}

impl SpeakerModel {
    /// Reads one of Vosk's speaker folders, the folder of a Kaldi x-vector network or of its recipe, or a zip file
    /// of any of those. Nothing in it is run as a command.
    pub fn open(folder: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::read(folder, device, Context::implicit())
    }

    /// As [`open`](Self::open), with the files of `context`.
    pub fn read(folder: impl AsRef<Path>, device: &Device, context: &Context) -> Result<Self> {
        Self::read_with(folder, device, &SpeakerOptions::default(), context)
    }

    /// As [`read`](Self::read), with options.
    pub fn read_with(
        folder: impl AsRef<Path>,
        device: &Device,
        options: &SpeakerOptions,
        context: &Context,
    ) -> Result<Self> {
        let path = folder.as_ref();
        let context = context.clone().allow_pipes(false);
        SpeakerFolder::open(path, &context)
            .and_then(|folder| Self::from_folder(&folder, device, options, &context))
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

    /// The same model, whose work `interrupt` can end.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self {
            features: self.features.with_interrupt(interrupt.clone()),
            network: self.network.with_interrupt(interrupt.clone()),
            interrupt,
            ..self.clone()
        }
    }

    /// The length of a vector.
    pub fn dim(&self) -> usize {
        self.backend.dim()
    }

    /// Whether its scores are a PLDA's log-likelihood ratios. If not, they are cosines.
    pub fn has_plda(&self) -> bool {
        self.backend.plda.is_some()
    }

    /// The vector of a recording of one speaker, whose samples are on the scale of 16-bit integers. Its length is the
    /// root of its dimension. Frames that are too quiet for speech are left out.
    ///
    /// Fails where [`FeatureExtractor::compute`] does, and on less than half a second of speech.
    pub fn embed(&self, samples: &[f32], sample_rate: u32) -> Result<Vec<f32>> {
        self.embed_speech(&self.features.compute(samples, sample_rate)?)
    }

    /// How alike the voices of two of the model's vectors are. Higher is more alike; see [`has_plda`](Self::has_plda).
    ///
    /// Fails on a vector of another dimension.
    pub fn score(&self, a: &[f32], b: &[f32]) -> Result<f32> {
        Ok(self.backend.score(a, b)? as f32)
    }

    /// Who spoke when in a recording. Whatever is loud enough counts as speech.
    ///
    /// Fails where [`FeatureExtractor::compute`] does, and on options that make no sense.
    pub fn diarize(
        &self,
        samples: &[f32],
        sample_rate: u32,
        options: &DiarizationOptions,
    ) -> Result<Diarization> {
        let mut diarizer = Diarizer::new(self, options)?;
        diarizer.add_recording(&self.features.compute(samples, sample_rate)?)?;
        let duration = samples.len() as f64 / f64::from(sample_rate);
        diarizer.finish()?.diarize(self, options, duration)
    }

    /// The same, when the speech is known to lie in `segments`, whose times are in seconds. They may be those of a
    /// recogniser's utterances, for example. One that is shorter than 0.1 s is passed over.
    ///
    /// Also fails on a segment that does not lie in the recording. One may end up to 0.5 s after it.
    pub fn diarize_segments(
        &self,
        samples: &[f32],
        sample_rate: u32,
        segments: &[Range<f64>],
        options: &DiarizationOptions,
    ) -> Result<Diarization> {
        self.features.check_rate(sample_rate)?;
        let mut diarizer = Diarizer::new(self, options)?;
        for segment in segments {
            diarizer.add_segment_of(samples, sample_rate, segment)?;
        }
        let duration = samples.len() as f64 / f64::from(sample_rate);
        diarizer.finish()?.diarize(self, options, duration)
    }

    /// What [`score`](Self::score) gives for each pair of `vectors`, with each prepared only once.
    pub(crate) fn score_all(&self, vectors: &[&[f32]]) -> Result<PairScores> {
        let vectors = Matrix::new(vectors.len(), self.dim(), vectors.concat())?;
        let all_energy = 1.0;
        self.backend.score_pairs(&vectors, all_energy)
    }

    /// The vector of those `frames` of the model's features that are loud enough for speech.
    pub(crate) fn embed_speech(&self, frames: &Matrix) -> Result<Vec<f32>> {
        // As in Kaldi's recipes, the pauses still count in the mean that each frame loses.
        let normalized = normalize(frames);
        let mut speech = Vec::new();
        for (frame, mark) in normalized.each_row().zip(self.vad.apply(frames)) {
            if mark != 0.0 {
                speech.extend(frame);
            }
        }
        self.embed_normalized(Matrix::from_rows(self.features.dim(), speech))
    }

    /// The vector of all `frames`.
    pub(crate) fn embed_frames(&self, frames: &Matrix) -> Result<Vec<f32>> {
        self.embed_normalized(normalize(frames))
    }

    fn embed_normalized(&self, frames: Matrix) -> Result<Vec<f32>> {
        ensure!(
            frames.rows() >= MIN_SPEAKER_FRAMES,
            "a speaker's vector needs {MIN_SPEAKER_FRAMES} frames of speech, but the audio has {}",
            frames.rows()
        );
        let utterance = Utterance::new(frames, Ivectors::None);
        self.backend.prepare(self.network.compute_one(utterance)?)
    }

    fn from_folder(
        folder: &SpeakerFolder,
        device: &Device,
        options: &SpeakerOptions,
        context: &Context,
    ) -> Result<Self> {
        let mut mfcc = folder.mfcc()?;
        mfcc.spectrum.allow_downsample = true;
        apply_words(&mut mfcc, &options.feature_options, context)?;
        let features = FeatureExtractor::new(mfcc)?;

        let mut run = ModelOptions {
            xvector: true,
            precision: options.precision,
            ..ModelOptions::default()
        };
        run.chunking.chunk_size = folder.frames_in("max_chunk_size")?.or(Some(CHUNK_FRAMES));
        let min_chunk_size = folder.frames_in("min_chunk_size")?;
        run.chunking.min_chunk_size = min_chunk_size.or(Some(MIN_SPEAKER_FRAMES));
        let network = Model::new(folder.read_network()?, device, &run)?;
        ensure!(
            features.dim() == network.input_dim(),
            "the features have dimension {}, but the network takes {}",
            features.dim(),
            network.input_dim()
        );

        let backend = match folder.backend(options.backend.as_deref())? {
            Some(folder) => {
                verbose!("Taking the back end from {}", folder.shown_path());
                Backend::read(&folder, network.output_dim())?
            }
            None => Backend::untrained(network.output_dim()),
        };
        Ok(Self {
            features,
            network,
            vad: folder.vad()?,
            backend: Arc::new(backend),
            interrupt: Interrupt::default(),
        })
    }
}

/// Subtracts from each frame the mean of those around it.
pub(super) fn normalize(frames: &Matrix) -> Matrix {
    let normalized = SlidingCmvnOptions::centred(CMVN_WINDOW_FRAMES).apply(frames);
    normalized.features
}

impl fmt::Debug for SpeakerModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpeakerModel")
            .field("features", &self.features)
            .field("dim", &self.dim())
            .field("has_plda", &self.has_plda())
            .finish_non_exhaustive()
    }
}
