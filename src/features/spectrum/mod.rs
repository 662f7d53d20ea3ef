//! Mel filter banks and cepstra.

mod dither;
mod mel;
mod options;
mod stream;

use std::sync::Arc;

pub use options::{FbankOptions, FeatureOptions, MfccOptions};
use realfft::{RealFftPlanner, RealToComplex};
pub use stream::FeatureStream;

use super::resample::Resampler;
use super::{CmvnStats, Projection};
use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::io::options::{Others, parse};
use crate::io::scope;
use crate::matrix::Matrix;
use crate::ops::{Stage, Unary};
use crate::random::Random;

/// Makes MFCCs or filter banks, as `compute-mfcc-feats` and `compute-fbank-feats` do. Cloning it is cheap.
///
/// Options are Kaldi's, with Kaldi's defaults, and may include `--config=FILE`. Dither is on by default, and is the
/// same on every call.
///
/// ```
/// use jebena::FeatureExtractor;
/// use jebena::io::{self, Wave};
///
/// let wave: Wave = io::read("testdata/digits/sample/sample1.wav")?;
/// let mfcc = FeatureExtractor::mfcc(&["--sample-frequency=8000", "--num-ceps=20", "--dither=0"])?;
/// let features = mfcc.compute(wave.channel(0), wave.sample_rate())?;
/// assert_eq!((features.rows(), features.cols()), (236, 20));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct FeatureExtractor(Arc<Plan>);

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
    /// Cepstra. Fails on an option that `compute-mfcc-feats` would refuse.
    pub fn mfcc(options: &[&str]) -> Result<Self> {
        Self::new(parse::<MfccOptions>(options, Others::Refused)?.into())
    }

    /// Filter banks. Fails on an option that `compute-fbank-feats` would refuse.
    pub fn fbank(options: &[&str]) -> Result<Self> {
        Self::new(parse::<FbankOptions>(options, Others::Refused)?.into())
    }

    pub(crate) fn new(options: FeatureOptions) -> Result<Self> {
        /// Neighbouring filters that share a pass over their frequencies: one vector of them, or a few.
        const BAND: usize = 16;
        let common = &options.common;
        let (window, shift, emphasis) = (
            common.window()?,
            common.shift()?,
            common.preemphasis_coefficient,
        );
        ensure!(
            (0.0..=1.0).contains(&emphasis),
            "--preemphasis-coefficient must be 0 to 1, not {emphasis}"
        );
        let padded = common.padded(window.len())?;
        let log = [Unary::floor(f32::EPSILON), Unary::Log]
            .into_iter()
            .filter(|_| options.use_log)
            .map(Stage::Map);
        let filters = Projection::in_bands(&mel::filters(common, padded)?, BAND, log.collect())?;
        let cosines = options
            .cepstra
            .map(|(count, lifter)| Projection::new(&options.cosines(count, lifter)?, vec![]));
        let fft = RealFftPlanner::new().plan_fft_forward(padded);
        Ok(Self(Arc::new(Plan {
            isa: Isa::chosen()?,
            cosines: cosines.transpose()?,
            options,
            shift,
            window,
            fft,
            filters,
        })))
    }

    pub(crate) fn options(&self) -> &FeatureOptions {
        &self.0.options
    }

    pub(crate) fn warped(&self, factor: f32) -> Result<Self> {
        let mut options = self.options().clone();
        if std::mem::replace(&mut options.common.vtln_warp, factor) == factor {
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
        } = &*self.0;
        cosines.as_ref().map_or(
            filters.outputs + usize::from(options.use_energy),
            |cosines| cosines.outputs,
        )
    }

    /// The value of `--sample-frequency`.
    pub fn sample_rate(&self) -> u32 {
        self.options().common.sample_frequency as u32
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
            / self.0.shift as f64;
        let (len, mut values) = ((frames as usize + 1) * self.dim(), Vec::new());
        ensure!(
            values.try_reserve_exact(len).is_ok(),
            "out of memory for {frames:.0} frames"
        );
        for piece in samples.chunks(1 << 16) {
            scope::check_interrupt()?;
            stream.push(piece, &mut values)?;
        }
        stream.finish(&mut values);
        let mut features = Matrix::from_rows(self.dim(), values);
        if self.options().common.subtract_mean && features.rows() > 0 {
            CmvnStats::of(&features, None)
                .normalizer(false, &[])?
                .apply(features.as_mut_slice());
        }
        Ok(features)
    }

    pub(crate) fn check_rate(&self, sample_rate: u32) -> Result<()> {
        let (common, wanted) = (
            &self.options().common,
            self.options().common.sample_frequency,
        );
        let (is_allowed, option) = match sample_rate as f32 > wanted {
            true => (common.allow_downsample, "--allow-downsample"),
            false => (common.allow_upsample, "--allow-upsample"),
        };
        ensure!(
            is_allowed || sample_rate as f32 == wanted,
            "the audio has a sample rate of {sample_rate} Hz, but --sample-frequency is {wanted}; {option}=true resamples it"
        );
        Ok(())
    }

    /// Its frames do not have the utterance's mean subtracted.
    pub(crate) fn stream(&self, sample_rate: u32, key: &[u8]) -> Result<FeatureStream> {
        self.check_rate(sample_rate)?;
        let (from, to) = (sample_rate as usize, self.sample_rate() as usize);
        let resampler = (from != to)
            .then(|| Resampler::new(self.0.isa, from, to))
            .transpose()?;
        Ok(FeatureStream::new(
            self.clone(),
            resampler,
            Random::new(Random::seed_of(key)),
        ))
    }
}
