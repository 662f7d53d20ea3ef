//! Kaldi's options for filter banks and cepstra.

use std::f64::consts::{PI, SQRT_2, TAU};

use clap::{Args, ValueEnum};

use crate::error::{Result, ensure};
use crate::io::options::finite;
use crate::limits;
use crate::matrix::Matrix;

#[derive(Clone, Copy, ValueEnum)]
enum WindowType {
    Hamming,
    Hanning,
    Povey,
    Rectangular,
    Sine,
    Blackman,
}

#[derive(Args, Clone)]
#[command(about = None, long_about = None)]
pub struct CommonOptions {
    /// The sample rate that the features are made at
    #[arg(long, default_value_t = 16000.0, value_name = "HZ", value_parser = finite)]
    pub sample_frequency: f32,
    /// Resample audio of a higher rate
    #[arg(long)]
    pub allow_downsample: bool,
    /// Resample audio of a lower rate
    #[arg(long)]
    pub allow_upsample: bool,
    /// The length of a frame
    #[arg(long, default_value_t = 25.0, value_name = "MS", value_parser = finite)]
    frame_length: f32,
    /// The time from one frame to the next
    #[arg(long, default_value_t = 10.0, value_name = "MS", value_parser = finite)]
    frame_shift: f32,
    /// Make only frames that lie wholly in the audio; if false, mirror its ends
    #[arg(long, default_value_t = true)]
    pub snip_edges: bool,
    /// Add noise of this deviation, seeded by the utterance's key
    #[arg(long, default_value_t = 1.0, value_name = "DEVIATION", value_parser = finite)]
    pub dither: f32,
    /// Subtract each frame's mean
    #[arg(long, default_value_t = true)]
    pub remove_dc_offset: bool,
    /// Subtract this much of the sample before
    #[arg(long, default_value_t = 0.97, value_name = "SHARE", value_parser = finite)]
    pub preemphasis_coefficient: f32,
    /// The window on each frame
    #[arg(long, default_value = "povey", value_name = "NAME")]
    window_type: WindowType,
    /// The constant of the Blackman window
    #[arg(long, default_value_t = 0.42, value_name = "X", value_parser = finite)]
    blackman_coeff: f32,
    /// Pad each frame with zeros to a power of two
    #[arg(long, default_value_t = true)]
    round_to_power_of_two: bool,
    /// The number of triangular filters
    #[arg(long, default_value_t = 23, value_name = "N")]
    pub num_mel_bins: usize,
    /// Where the first filter begins
    #[arg(long, default_value_t = 20.0, value_name = "HZ", value_parser = finite)]
    pub low_freq: f32,
    /// Where the last filter ends; 0 or less counts from half the sample rate
    #[arg(long, default_value_t = 0.0, value_name = "HZ", value_parser = finite)]
    pub high_freq: f32,
    /// Warp the frequencies by this factor (VTLN)
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR", value_parser = finite)]
    pub vtln_warp: f32,
    /// The lower bend of the warping
    #[arg(long, default_value_t = 100.0, value_name = "HZ", value_parser = finite)]
    pub vtln_low: f32,
    /// The upper bend of the warping; a negative one counts from half the sample rate
    #[arg(long, default_value_t = -500.0, value_name = "HZ", value_parser = finite)]
    pub vtln_high: f32,
    /// The least energy
    #[arg(long, default_value_t = 0.0, value_name = "ENERGY", value_parser = finite)]
    pub energy_floor: f32,
    /// Take the energy before pre-emphasis and the window
    #[arg(long, default_value_t = true)]
    pub raw_energy: bool,
    /// Put the energy, or C0, last
    #[arg(long)]
    pub htk_compat: bool,
    /// Subtract the utterance's mean from its features
    #[arg(long)]
    pub subtract_mean: bool,
    // Kaldi's, with no effect on the features.
    #[arg(long, hide = true)]
    max_feature_vectors: Option<i32>,
    #[arg(long, hide = true)]
    debug_mel: bool,
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct MfccOptions {
    /// The number of cepstra, with C0
    #[arg(long, default_value_t = 13, value_name = "N")]
    num_ceps: usize,
    /// Give the log of the energy in place of C0
    #[arg(long, default_value_t = true)]
    use_energy: bool,
    /// How much higher cepstra are scaled up; 0 for not at all
    #[arg(long, default_value_t = 22.0, value_name = "X", value_parser = finite)]
    cepstral_lifter: f32,
    #[command(flatten)]
    common: CommonOptions,
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct FbankOptions {
    /// Add a column with the log of the energy
    #[arg(long)]
    use_energy: bool,
    /// Take the log of each filter's output
    #[arg(long, default_value_t = true)]
    use_log_fbank: bool,
    /// Filter the power, not the magnitude
    #[arg(long, default_value_t = true)]
    use_power: bool,
    #[command(flatten)]
    common: CommonOptions,
}

/// Either kind.
#[derive(Clone)]
pub struct FeatureOptions {
    pub common: CommonOptions,
    pub use_energy: bool,
    pub(super) use_log: bool,
    pub(super) use_power: bool,
    /// Their number and their lifter.
    pub cepstra: Option<(usize, f32)>,
}

impl From<MfccOptions> for FeatureOptions {
    fn from(
        MfccOptions {
            num_ceps,
            use_energy,
            cepstral_lifter,
            common,
        }: MfccOptions,
    ) -> Self {
        Self {
            common,
            use_energy,
            use_log: true,
            use_power: true,
            cepstra: Some((num_ceps, cepstral_lifter)),
        }
    }
}

impl From<FbankOptions> for FeatureOptions {
    fn from(
        FbankOptions {
            use_energy,
            use_log_fbank,
            use_power,
            common,
        }: FbankOptions,
    ) -> Self {
        Self {
            common,
            use_energy,
            use_log: use_log_fbank,
            use_power,
            cepstra: None,
        }
    }
}

impl CommonOptions {
    fn samples_in(&self, option: &str, milliseconds: f32, least: usize) -> Result<usize> {
        let samples = (f64::from(self.sample_frequency) * 0.001 * f64::from(milliseconds)) as usize;
        ensure!(
            self.sample_frequency >= 1.0 && (least..=limits::FRAME_SAMPLES).contains(&samples),
            "--{option}={milliseconds} at --sample-frequency={} is {samples} samples, not {least} to the limit of {}",
            self.sample_frequency,
            limits::FRAME_SAMPLES
        );
        Ok(samples)
    }

    pub(super) fn shift(&self) -> Result<usize> {
        self.samples_in("frame-shift", self.frame_shift, 1)
    }

    pub(super) fn window(&self) -> Result<Vec<f32>> {
        let (len, constant) = (
            self.samples_in("frame-length", self.frame_length, 2)?,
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
        ensure!(
            self.round_to_power_of_two || len.is_multiple_of(2),
            "--round-to-power-of-two=false needs an even number of samples in a frame, not {len}"
        );
        Ok(if self.round_to_power_of_two {
            len.next_power_of_two()
        } else {
            len
        })
    }
}

impl FeatureOptions {
    /// The cosine transform, with the lifter and HTK's order folded in.
    pub(super) fn cosines(&self, count: usize, lifter: f32) -> Result<Matrix> {
        let (bins, lifter) = (self.common.num_mel_bins, f64::from(lifter));
        ensure!(
            (1..=bins).contains(&count),
            "--num-ceps must be 1 to --num-mel-bins, which is {bins}, not {count}"
        );
        let first = usize::from(self.common.htk_compat);
        Ok(Matrix::from_fn(count, bins, |row, bin| {
            let order = ((row + first) % count) as f64;
            let lift = if lifter == 0.0 {
                1.0
            } else {
                1.0 + 0.5 * lifter * (PI * order / lifter).sin()
            };
            let norm = if order == 0.0 && !self.common.htk_compat {
                1.0
            } else {
                SQRT_2
            } / (bins as f64).sqrt();
            (lift * norm * (PI / bins as f64 * (bin as f64 + 0.5) * order).cos()) as f32
        }))
    }
}
