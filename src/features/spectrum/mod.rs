//! Spectrograms, mel filter banks and cepstra.
//!
//! The audio is cut into overlapping frames, and each becomes one row of features. With Kaldi's
//! defaults at 16 kHz, a frame begins every 160 samples and goes through these steps:
//!
//! ```text
//! 400 samples     dither, remove the mean, pre-emphasise, apply the window     frame.rs
//! 256 powers      pad to 512 samples, and take the Fourier transform           frame.rs
//!  23 energies    sum under the mel filters, and take the log: a filter bank   mel.rs
//!  13 cepstra     take the cosine transform: MFCCs                             output.rs
//! ```
//!
//! A spectrogram is the log of the powers. `plp.rs` has another way from the filters to cepstra.
//! `plan.rs` works out all that follows from the options, and `stream.rs` runs the steps.

mod dither;
mod frame;
mod mel;
mod options;
mod output;
mod plan;
mod plp;
#[cfg(feature = "export")]
mod steps;
mod stream;

use std::fmt;
use std::sync::Arc;

pub use options::{
    FbankOptions, FeatureOptions, MfccOptions, PlpOptions, SpectrogramOptions, SpectrumOptions,
    WindowType,
};
#[cfg(feature = "export")]
pub use steps::MelSteps;
pub use stream::FeatureStream;

use self::plan::Plan;
use super::CmvnStats;
use super::level::SampleScale;
use super::resample::Resampling;
use crate::error::{Result, ensure, ensure_option};
use crate::interrupt::Interrupt;
use crate::io::Context;
use crate::io::options::apply_words;
use crate::matrix::Matrix;
use crate::tuning;

/// Makes MFCCs, filter banks, PLP cepstra or spectrograms, as `compute-mfcc-feats` and its siblings
/// do. Cloning it is cheap.
///
/// Dither is on by default, as in Kaldi, and is the same on every call.
///
/// ```
/// use jebena::{FeatureExtractor, MfccOptions};
///
/// let mut options = MfccOptions::default();
/// options.num_ceps = 20;
/// options.spectrum.sample_frequency = 8000.0;
/// let mfcc = FeatureExtractor::new(options)?;
///
/// let one_second: Vec<f32> = (0..8000).map(|at| 5000.0 * (at as f32).sin()).collect();
/// let features = mfcc.compute(&one_second, 8000)?;
/// assert_eq!((features.rows(), features.cols()), (98, 20));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct FeatureExtractor {
    plan: Arc<Plan>,
    scale: SampleScale,
    resampling: Resampling,
    interrupt: Interrupt,
}

impl FeatureExtractor {
    /// Cepstra, from Kaldi's words, such as `--num-ceps=20` or `--config=mfcc.conf`. Fails on an
    /// option that `compute-mfcc-feats` would refuse.
    pub fn mfcc(options: &[&str]) -> Result<Self> {
        Self::from_words(MfccOptions::default().into(), options)
    }

    /// Filter banks, from Kaldi's words. Fails on an option that `compute-fbank-feats` would refuse.
    pub fn fbank(options: &[&str]) -> Result<Self> {
        Self::from_words(FbankOptions::default().into(), options)
    }

    fn from_words(mut options: FeatureOptions, words: &[&str]) -> Result<Self> {
        apply_words(&mut options, words, Context::implicit())?;
        Self::new(options).map_err(|error| error.in_kaldi_spelling())
    }

    /// From [`MfccOptions`], [`FbankOptions`], [`PlpOptions`] or [`SpectrogramOptions`]. Fails on
    /// values that Kaldi's tool would refuse.
    pub fn new(options: impl Into<FeatureOptions>) -> Result<Self> {
        Ok(Self {
            plan: Arc::new(Plan::new(options.into())?),
            scale: SampleScale::default(),
            resampling: Resampling::KALDI,
            interrupt: Interrupt::default(),
        })
    }

    /// The same extractor, whose computations `interrupt` can end.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self {
            interrupt,
            ..self.clone()
        }
    }

    /// The same extractor, for samples that lie between `-full_scale` and `full_scale`. Fails unless
    /// that is a positive number.
    ///
    /// It is 1 for the floats of most audio libraries, and 2<sup>31</sup> for 32-bit integers.
    /// Without this call it is 32768, as in Kaldi. Stating 32768 turns off the warning about audio
    /// that is as quiet as floats between -1 and 1 would be.
    ///
    /// ```
    /// use jebena::{FeatureExtractor, MfccOptions};
    ///
    /// let mfcc = FeatureExtractor::new(MfccOptions::default())?;
    /// let floats: Vec<f32> = (0..1600).map(|at| 0.2 * (at as f32).sin()).collect();
    /// let scaled: Vec<f32> = floats.iter().map(|sample| 32768.0 * sample).collect();
    /// let features = mfcc.with_full_scale(1.0)?.compute(&floats, 16000)?;
    /// assert_eq!(features.as_slice(), mfcc.compute(&scaled, 16000)?.as_slice());
    /// # Ok::<(), jebena::Error>(())
    /// ```
    pub fn with_full_scale(&self, full_scale: f32) -> Result<Self> {
        Ok(Self {
            scale: SampleScale::stated(full_scale)?,
            ..self.clone()
        })
    }

    /// The same extractor, which resamples as the Montreal Forced Aligner does.
    pub(crate) fn with_steep_resampling(self) -> Self {
        Self {
            resampling: Resampling::STEEP,
            ..self
        }
    }

    pub(crate) fn options(&self) -> &FeatureOptions {
        &self.plan.options
    }

    /// The same extractor with another VTLN warp factor. The filters are made again only if it
    /// differs.
    pub(crate) fn warped(&self, factor: f32) -> Result<Self> {
        if self.options().spectrum().vtln_warp == factor {
            return Ok(self.clone());
        }
        let mut options = self.options().clone();
        options.spectrum_mut().vtln_warp = factor;
        Ok(Self {
            plan: Arc::new(Plan::new(options)?),
            ..self.clone()
        })
    }

    /// The columns of the features.
    pub fn dim(&self) -> usize {
        self.plan.dim()
    }

    /// The sample rate that the features are made at: the option `sample_frequency`.
    pub fn sample_rate(&self) -> u32 {
        self.options().spectrum().sample_frequency as u32
    }

    /// The time from one frame to the next.
    pub(crate) fn frame_seconds(&self) -> f64 {
        self.plan.frame_shift as f64 / f64::from(self.sample_rate())
    }

    /// A row for each frame of `samples`.
    ///
    /// The samples are on the scale of 16-bit integers, unless
    /// [`with_full_scale`](Self::with_full_scale) has stated another. A warning is logged if their
    /// level cannot be right for that scale.
    ///
    /// Fails if a sample is not finite, or if `sample_rate` is not the extractor's and the options
    /// allow no resampling.
    pub fn compute(&self, samples: &[f32], sample_rate: u32) -> Result<Matrix> {
        self.compute_keyed(samples, sample_rate, b"")
    }

    /// As [`compute`](Self::compute). The utterance's `key` seeds the dither, and names it in
    /// warnings.
    pub(crate) fn compute_keyed(
        &self,
        samples: &[f32],
        sample_rate: u32,
        key: &[u8],
    ) -> Result<Matrix> {
        let mut stream = self.stream(sample_rate, key)?;
        stream.judge_level_at_end();
        let mut values = self.reserve_features(samples.len(), sample_rate)?;
        for piece in samples.chunks(tuning::SAMPLES_BETWEEN_INTERRUPTS) {
            self.interrupt.check()?;
            stream.push(piece, &mut values)?;
        }
        stream.finish(&mut values);

        let mut features = Matrix::from_rows(self.dim(), values);
        if self.options().spectrum().subtract_mean && features.rows() > 0 {
            let normalizer = CmvnStats::of(&features, None).normalizer(false, &[])?;
            normalizer.apply(features.as_mut_slice());
        }
        Ok(features)
    }

    /// An empty vector with room for the features of this many samples. Reserving it at once turns
    /// a lack of memory into an error, where a growing vector would abort.
    fn reserve_features(&self, sample_count: usize, sample_rate: u32) -> Result<Vec<f32>> {
        let resampled_count =
            sample_count as f64 * f64::from(self.sample_rate()) / f64::from(sample_rate);
        let frames = resampled_count / self.plan.frame_shift as f64;
        let mut values = Vec::new();
        let reserved = values.try_reserve_exact((frames as usize + 1) * self.dim());
        ensure!(reserved.is_ok(), "out of memory for {frames:.0} frames");
        Ok(values)
    }

    /// Fails if audio of this rate needs a resampling that the options do not allow.
    pub(crate) fn check_rate(&self, sample_rate: u32) -> Result<()> {
        let options = self.options().spectrum();
        let given = sample_rate as f32;
        let wanted = options.sample_frequency;
        let require = |is_allowed: bool, option: &str| {
            ensure_option!(
                is_allowed,
                "the audio has a sample rate of {sample_rate} Hz, but `sample_frequency` is \
                 {wanted}; `{option}` resamples it"
            );
            Ok(())
        };
        if given > wanted {
            require(options.allow_downsample, "allow_downsample")
        } else if given < wanted {
            require(options.allow_upsample, "allow_upsample")
        } else {
            Ok(())
        }
    }

    /// Begins an utterance whose samples come a few at a time. It ignores `subtract_mean`, which
    /// needs the whole utterance. `key` is as in [`compute_keyed`](Self::compute_keyed).
    pub(crate) fn stream(&self, sample_rate: u32, key: &[u8]) -> Result<FeatureStream> {
        self.check_rate(sample_rate)?;
        FeatureStream::new(self, sample_rate, key)
    }
}

impl fmt::Debug for FeatureExtractor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FeatureExtractor")
            .field("options", self.options())
            .finish_non_exhaustive()
    }
}
