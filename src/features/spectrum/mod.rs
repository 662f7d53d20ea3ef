//! Mel filter banks and cepstra.

mod dither;
mod mel;
mod options;
mod stream;

use std::fmt;
use std::sync::Arc;

pub use options::{FbankOptions, FeatureOptions, MfccOptions, SpectrumOptions, WindowType};
use realfft::{RealFftPlanner, RealToComplex};
pub use stream::FeatureStream;

use super::resample::Resampler;
use super::{CmvnStats, Projection};
use crate::cpu::Isa;
use crate::error::{Result, ensure, ensure_option};
use crate::interrupt::Interrupt;
use crate::io::Context;
use crate::io::options::{apply_words, check_values};
use crate::matrix::Matrix;
use crate::ops::{Stage, Unary};
use crate::random::Random;

/// Makes MFCCs or filter banks, as `compute-mfcc-feats` and `compute-fbank-feats` do. Cloning it is cheap.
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
    interrupt: Interrupt,
}

/// All that follows from the options, worked out once.
struct Plan {
    isa: Isa,
    options: FeatureOptions,
    shift: usize,
    window: Vec<f32>,
    fft: Arc<dyn RealToComplex<f32>>,
    filters: Projection,
    cosines: Option<Projection>,
}

impl FeatureExtractor {
    /// Cepstra, from Kaldi's words, such as `--num-ceps=20` or `--config=mfcc.conf`. Fails on an option that
    /// `compute-mfcc-feats` would refuse.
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

    /// From [`MfccOptions`] or [`FbankOptions`]. Fails on values that Kaldi's tool would refuse.
    pub fn new(options: impl Into<FeatureOptions>) -> Result<Self> {
        /// Neighbouring filters that share a pass over their frequencies: one vector of them, or a few.
        const BAND: usize = 16;
        let mut options = options.into();
        check_values(&mut options)?;
        let common = options.spectrum();
        let (window, shift, emphasis) = (
            common.window()?,
            common.shift()?,
            common.preemphasis_coefficient,
        );
        ensure_option!(
            (0.0..=1.0).contains(&emphasis),
            "`preemphasis_coefficient` must be 0 to 1, not {emphasis}"
        );
        let padded = common.padded(window.len())?;
        let log = [Unary::floor(f32::EPSILON), Unary::Log]
            .into_iter()
            .filter(|_| options.use_log())
            .map(Stage::Map);
        let filters = Projection::in_bands(&mel::filters(common, padded)?, BAND, log.collect())?;
        let cosines = match &options {
            FeatureOptions::Mfcc(mfcc) => Some(Projection::new(&mfcc.cosines()?, Vec::new())?),
            FeatureOptions::Fbank(_) => None,
        };
        let fft = RealFftPlanner::new().plan_fft_forward(padded);
        let plan = Plan {
            isa: Isa::chosen()?,
            options,
            shift,
            window,
            fft,
            filters,
            cosines,
        };
        Ok(Self {
            plan: Arc::new(plan),
            interrupt: Interrupt::default(),
        })
    }

    /// The same extractor, whose computations `interrupt` can end.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self {
            plan: self.plan.clone(),
            interrupt,
        }
    }

    pub(crate) fn options(&self) -> &FeatureOptions {
        &self.plan.options
    }

    pub(crate) fn warped(&self, factor: f32) -> Result<Self> {
        let mut options = self.options().clone();
        if std::mem::replace(&mut options.spectrum_mut().vtln_warp, factor) == factor {
            return Ok(self.clone());
        }
        Self::new(options)
    }

    /// The columns of the features.
    pub fn dim(&self) -> usize {
        let Plan {
            options,
            filters,
            cosines,
            ..
        } = &*self.plan;
        cosines.as_ref().map_or(
            filters.outputs + usize::from(options.use_energy()),
            |cosines| cosines.outputs,
        )
    }

    /// The sample rate that the features are made at: the option `sample_frequency`.
    pub fn sample_rate(&self) -> u32 {
        self.options().spectrum().sample_frequency as u32
    }

    /// A row for each frame of `samples`, which are on the scale of 16-bit integers.
    ///
    /// Fails if a sample is not finite, or if `sample_rate` is another and the options allow no resampling.
    pub fn compute(&self, samples: &[f32], sample_rate: u32) -> Result<Matrix> {
        self.compute_keyed(samples, sample_rate, b"")
    }

    /// `key` seeds the dither.
    pub(crate) fn compute_keyed(
        &self,
        samples: &[f32],
        sample_rate: u32,
        key: &[u8],
    ) -> Result<Matrix> {
        let mut stream = self.stream(sample_rate, key)?;
        let frames = samples.len() as f64 * f64::from(self.sample_rate())
            / f64::from(sample_rate)
            / self.plan.shift as f64;
        let (len, mut values) = ((frames as usize + 1) * self.dim(), Vec::new());
        ensure!(
            values.try_reserve_exact(len).is_ok(),
            "out of memory for {frames:.0} frames"
        );
        for piece in samples.chunks(1 << 16) {
            self.interrupt.check()?;
            stream.push(piece, &mut values)?;
        }
        stream.finish(&mut values);
        let mut features = Matrix::from_rows(self.dim(), values);
        if self.options().spectrum().subtract_mean && features.rows() > 0 {
            CmvnStats::of(&features, None)
                .normalizer(false, &[])?
                .apply(features.as_mut_slice());
        }
        Ok(features)
    }

    pub(crate) fn check_rate(&self, sample_rate: u32) -> Result<()> {
        let (common, wanted) = (
            self.options().spectrum(),
            self.options().spectrum().sample_frequency,
        );
        let (is_allowed, option) = match sample_rate as f32 > wanted {
            true => (common.allow_downsample, "allow_downsample"),
            false => (common.allow_upsample, "allow_upsample"),
        };
        ensure_option!(
            is_allowed || sample_rate as f32 == wanted,
            "the audio has a sample rate of {sample_rate} Hz, but `sample_frequency` is {wanted}; `{option}` resamples it"
        );
        Ok(())
    }

    /// Its frames do not have the utterance's mean subtracted.
    pub(crate) fn stream(&self, sample_rate: u32, key: &[u8]) -> Result<FeatureStream> {
        self.check_rate(sample_rate)?;
        let (from, to) = (sample_rate as usize, self.sample_rate() as usize);
        let resampler = (from != to)
            .then(|| Resampler::new(self.plan.isa, from, to))
            .transpose()?;
        Ok(FeatureStream::new(
            self.clone(),
            resampler,
            Random::new(Random::seed_of(key)),
        ))
    }
}

impl fmt::Debug for FeatureExtractor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FeatureExtractor")
            .field("options", self.options())
            .finish_non_exhaustive()
    }
}
