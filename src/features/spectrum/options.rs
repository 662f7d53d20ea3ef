//! Kaldi's options for filter banks and cepstra.

use std::f64::consts::{PI, SQRT_2, TAU};

use crate::error::{Result, ensure_option};
use crate::io::options::{Field, Options, named_values, options};
use crate::limits;
use crate::matrix::Matrix;

/// The weights that taper each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowType {
    /// A raised cosine that does not reach zero.
    Hamming,
    /// A raised cosine that does.
    Hanning,
    /// Kaldi's own: the Hanning window to the power of 0.85.
    Povey,
    /// No tapering.
    Rectangular,
    /// Half a period of a sine.
    Sine,
    /// A sum of two cosines, with the constant `blackman_coeff`.
    Blackman,
}

named_values!(WindowType {
    Hamming => "hamming",
    Hanning => "hanning",
    Povey => "povey",
    Rectangular => "rectangular",
    Sine => "sine",
    Blackman => "blackman",
});

options! {
    /// What filter banks and cepstra have in common: the frames, their window and the mel filters.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct SpectrumOptions {
        /// The sample rate that the features are made at.
        pub sample_frequency: f32 = 16000.0 => "HZ",
        /// Resample audio of a higher rate.
        pub allow_downsample: bool = false,
        /// Resample audio of a lower rate.
        pub allow_upsample: bool = false,
        /// The length of a frame.
        pub frame_length: f32 = 25.0 => "MS",
        /// The time from one frame to the next.
        pub frame_shift: f32 = 10.0 => "MS",
        /// Make only frames that lie wholly in the audio; if false, mirror its ends.
        pub snip_edges: bool = true,
        /// Add noise of this deviation, seeded by the utterance's key.
        pub dither: f32 = 1.0 => "DEVIATION",
        /// Subtract each frame's mean.
        pub remove_dc_offset: bool = true,
        /// Subtract this much of the sample before.
        pub preemphasis_coefficient: f32 = 0.97 => "SHARE",
        /// The window on each frame.
        pub window_type: WindowType = WindowType::Povey => "NAME",
        /// The constant of the Blackman window.
        pub blackman_coeff: f32 = 0.42 => "X",
        /// Pad each frame with zeros to a power of two.
        pub round_to_power_of_two: bool = true,
        /// The number of triangular filters.
        pub num_mel_bins: usize = 23 => "N",
        /// Where the first filter begins.
        pub low_freq: f32 = 20.0 => "HZ",
        /// Where the last filter ends; 0 or less counts from half the sample rate.
        pub high_freq: f32 = 0.0 => "HZ",
        /// Warp the frequencies by this factor (VTLN).
        pub vtln_warp: f32 = 1.0 => "FACTOR",
        /// The lower bend of the warping.
        pub vtln_low: f32 = 100.0 => "HZ",
        /// The upper bend of the warping; a negative one counts from half the sample rate.
        pub vtln_high: f32 = -500.0 => "HZ",
        /// The least energy.
        pub energy_floor: f32 = 0.0 => "ENERGY",
        /// Take the energy before pre-emphasis and the window.
        pub raw_energy: bool = true,
        /// Put the energy, or C0, last.
        pub htk_compat: bool = false,
        /// Subtract the utterance's mean from its features.
        pub subtract_mean: bool = false,
        // Kaldi's, with no effect on the features.
        max_feature_vectors: i32 = -1,
        debug_mel: bool = false,
    }
}

options! {
    /// The options of `compute-mfcc-feats`, with Kaldi's names and defaults.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct MfccOptions {
        /// The number of cepstra, with C0.
        pub num_ceps: usize = 13 => "N",
        /// Give the log of the energy in place of C0.
        pub use_energy: bool = true,
        /// How much higher cepstra are scaled up; 0 for not at all.
        pub cepstral_lifter: f32 = 22.0 => "X",
    }
    including {
        /// The frames and the mel filters.
        pub spectrum: SpectrumOptions,
    }
}

options! {
    /// The options of `compute-fbank-feats`, with Kaldi's names and defaults.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct FbankOptions {
        /// Add a column with the log of the energy.
        pub use_energy: bool = false,
        /// Take the log of each filter's output.
        pub use_log_fbank: bool = true,
        /// Filter the power, not the magnitude.
        pub use_power: bool = true,
    }
    including {
        /// The frames and the mel filters.
        pub spectrum: SpectrumOptions,
    }
}

/// The options of either kind of features.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FeatureOptions {
    /// Mel-frequency cepstra.
    Mfcc(MfccOptions),
    /// Mel filter banks.
    Fbank(FbankOptions),
}

impl From<MfccOptions> for FeatureOptions {
    fn from(options: MfccOptions) -> Self {
        Self::Mfcc(options)
    }
}

impl From<FbankOptions> for FeatureOptions {
    fn from(options: FbankOptions) -> Self {
        Self::Fbank(options)
    }
}

impl Options for FeatureOptions {
    fn fields(&mut self) -> Vec<Field<'_>> {
        match self {
            Self::Mfcc(options) => options.fields(),
            Self::Fbank(options) => options.fields(),
        }
    }
}

impl FeatureOptions {
    /// The options that both kinds have.
    pub fn spectrum(&self) -> &SpectrumOptions {
        match self {
            Self::Mfcc(options) => &options.spectrum,
            Self::Fbank(options) => &options.spectrum,
        }
    }

    /// The same, to be changed.
    pub fn spectrum_mut(&mut self) -> &mut SpectrumOptions {
        match self {
            Self::Mfcc(options) => &mut options.spectrum,
            Self::Fbank(options) => &mut options.spectrum,
        }
    }

    pub(crate) fn use_energy(&self) -> bool {
        match self {
            Self::Mfcc(options) => options.use_energy,
            Self::Fbank(options) => options.use_energy,
        }
    }

    /// Cepstra are always made from the logs of the filters' outputs.
    pub(super) fn use_log(&self) -> bool {
        match self {
            Self::Mfcc(_) => true,
            Self::Fbank(options) => options.use_log_fbank,
        }
    }

    /// Cepstra are always made from the power spectrum.
    pub(super) fn use_power(&self) -> bool {
        match self {
            Self::Mfcc(_) => true,
            Self::Fbank(options) => options.use_power,
        }
    }
}

impl SpectrumOptions {
    fn samples_in(&self, option: &str, milliseconds: f32, least: usize) -> Result<usize> {
        let samples = (f64::from(self.sample_frequency) * 0.001 * f64::from(milliseconds)) as usize;
        ensure_option!(
            self.sample_frequency >= 1.0 && (least..=limits::FRAME_SAMPLES).contains(&samples),
            "`{option}`={milliseconds} at `sample_frequency`={} is {samples} samples, not {least} to the limit of {}",
            self.sample_frequency,
            limits::FRAME_SAMPLES
        );
        Ok(samples)
    }

    pub(super) fn shift(&self) -> Result<usize> {
        self.samples_in("frame_shift", self.frame_shift, 1)
    }

    pub(super) fn window(&self) -> Result<Vec<f32>> {
        let (len, constant) = (
            self.samples_in("frame_length", self.frame_length, 2)?,
            f64::from(self.blackman_coeff),
        );
        let weight = |angle: f64| match self.window_type {
            WindowType::Hamming => 0.54 - 0.46 * angle.cos(),
            WindowType::Hanning => 0.5 - 0.5 * angle.cos(),
            WindowType::Povey => (0.5 - 0.5 * angle.cos()).powf(0.85),
            WindowType::Rectangular => 1.0,
            WindowType::Sine => (0.5 * angle).sin(),
            WindowType::Blackman => {
                constant - 0.5 * angle.cos() + (0.5 - constant) * (2.0 * angle).cos()
            }
        };
        Ok((0..len)
            .map(|at| weight(TAU / (len - 1) as f64 * at as f64) as f32)
            .collect())
    }

    pub(super) fn padded(&self, len: usize) -> Result<usize> {
        ensure_option!(
            self.round_to_power_of_two || len.is_multiple_of(2),
            "`round_to_power_of_two`=false needs an even number of samples in a frame, not {len}"
        );
        Ok(if self.round_to_power_of_two {
            len.next_power_of_two()
        } else {
            len
        })
    }
}

impl MfccOptions {
    /// The cosine transform, with the lifter and HTK's order folded in.
    pub(super) fn cosines(&self) -> Result<Matrix> {
        let count = self.num_ceps;
        let bins = self.spectrum.num_mel_bins;
        let lifter = f64::from(self.cepstral_lifter);
        ensure_option!(
            (1..=bins).contains(&count),
            "`num_ceps` must be 1 to `num_mel_bins`, which is {bins}, not {count}"
        );
        let first = usize::from(self.spectrum.htk_compat);
        Ok(Matrix::from_fn(count, bins, |row, bin| {
            let order = ((row + first) % count) as f64;
            let lift = if lifter == 0.0 {
                1.0
            } else {
                1.0 + 0.5 * lifter * (PI * order / lifter).sin()
            };
            let norm = if order == 0.0 && !self.spectrum.htk_compat {
                1.0
            } else {
                SQRT_2
            } / (bins as f64).sqrt();
            (lift * norm * (PI / bins as f64 * (bin as f64 + 0.5) * order).cos()) as f32
        }))
    }
}
