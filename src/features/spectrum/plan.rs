//! All that follows from the options and not from the audio, worked out once for an extractor.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};

use super::options::{FeatureOptions, SpectrumOptions, WindowType};
use super::output::Output;
use crate::cpu::Isa;
use crate::error::{Result, ensure_option};
use crate::io::options::check_values;
use crate::limits;

/// A window needs a first and a last sample.
const MIN_FRAME_LEN: usize = 2;

/// The checked options, and the tables that they lead to.
pub struct Plan {
    pub isa: Isa,
    pub options: FeatureOptions,
    /// The samples from the start of one frame to the start of the next.
    pub frame_shift: usize,
    /// A weight for each sample of a frame.
    pub window: Vec<f32>,
    pub fft: Arc<dyn RealToComplex<f32>>,
    pub output: Output,
}

impl Plan {
    /// Fails on values that Kaldi's tool would refuse.
    pub fn new(mut options: FeatureOptions) -> Result<Self> {
        check_values(&mut options)?;
        let spectrum = options.spectrum();
        let frame_len = samples_in(
            spectrum,
            "frame_length",
            spectrum.frame_length,
            MIN_FRAME_LEN,
        )?;
        let frame_shift = samples_in(spectrum, "frame_shift", spectrum.frame_shift, 1)?;
        let preemphasis = spectrum.preemphasis_coefficient;
        ensure_option!(
            (0.0..=1.0).contains(&preemphasis),
            "`preemphasis_coefficient` must be 0 to 1, not {preemphasis}"
        );
        let fft_len = fft_len(spectrum, frame_len)?;
        Ok(Self {
            isa: Isa::chosen()?,
            frame_shift,
            window: window(spectrum, frame_len),
            fft: RealFftPlanner::new().plan_fft_forward(fft_len),
            output: Output::new(&options, fft_len)?,
            options,
        })
    }

    /// The columns of the features.
    pub fn dim(&self) -> usize {
        self.output.dim()
    }

    /// The samples of one frame.
    pub fn frame_len(&self) -> usize {
        self.window.len()
    }

    /// The values of one frame's spectrum that the features are made from.
    pub fn spectrum_len(&self) -> usize {
        self.output.spectrum_len(self.fft.len())
    }

    /// Where a frame begins in the audio.
    ///
    /// Without `snip_edges`, frame 0 is centred on the middle of the first shift. It then begins
    /// before the audio does, and the result is negative.
    pub fn first_sample(&self, frame: usize) -> isize {
        let start = (frame * self.frame_shift) as isize;
        if self.options.spectrum().snip_edges {
            return start;
        }
        let centre = start + (self.frame_shift / 2) as isize;
        centre - (self.frame_len() / 2) as isize
    }

    /// The frames of an utterance that has this many samples in all.
    pub fn total_frames(&self, sample_count: usize) -> usize {
        if self.options.spectrum().snip_edges {
            self.frames_ending_within(sample_count)
        } else {
            // One frame for each shift, to the nearest whole number.
            (sample_count + self.frame_shift / 2) / self.frame_shift
        }
    }

    /// The frames that can be computed from this many samples, whether or not more follow.
    pub fn ready_frames(&self, sample_count: usize) -> usize {
        self.frames_ending_within(sample_count)
            .min(self.total_frames(sample_count))
    }

    fn frames_ending_within(&self, sample_count: usize) -> usize {
        let first_frame_end = self.first_sample(0) + self.frame_len() as isize;
        match sample_count.checked_add_signed(-first_frame_end) {
            Some(later_samples) => 1 + later_samples / self.frame_shift,
            None => 0,
        }
    }
}

/// The whole samples in a time, which is the value of `option`. Fails if they are too few or many.
fn samples_in(
    options: &SpectrumOptions,
    option: &str,
    milliseconds: f32,
    min_samples: usize,
) -> Result<usize> {
    let sample_rate = options.sample_frequency;
    let samples = (f64::from(sample_rate) * 0.001 * f64::from(milliseconds)) as usize;
    ensure_option!(
        sample_rate >= 1.0 && (min_samples..=limits::FRAME_SAMPLES).contains(&samples),
        "`{option}`={milliseconds} at `sample_frequency`={sample_rate} is {samples} samples, not \
         {min_samples} to the limit of {}",
        limits::FRAME_SAMPLES
    );
    Ok(samples)
}

/// The length of a frame once it is padded with zeros for the Fourier transform.
fn fft_len(options: &SpectrumOptions, frame_len: usize) -> Result<usize> {
    if options.round_to_power_of_two {
        return Ok(frame_len.next_power_of_two());
    }
    ensure_option!(
        frame_len.is_multiple_of(2),
        "`round_to_power_of_two`=false needs an even number of samples in a frame, not {frame_len}"
    );
    Ok(frame_len)
}

/// The weight of each sample of a frame. Each window is a function of an angle that makes one full
/// turn from the first sample to the last.
fn window(options: &SpectrumOptions, frame_len: usize) -> Vec<f32> {
    let blackman = f64::from(options.blackman_coeff);
    let weight_at = |angle: f64| match options.window_type {
        WindowType::Hamming => 0.54 - 0.46 * angle.cos(),
        WindowType::Hanning => 0.5 - 0.5 * angle.cos(),
        WindowType::Povey => (0.5 - 0.5 * angle.cos()).powf(0.85),
        WindowType::Rectangular => 1.0,
        WindowType::Sine => (0.5 * angle).sin(),
        WindowType::Blackman => {
            blackman - 0.5 * angle.cos() + (0.5 - blackman) * (2.0 * angle).cos()
        }
    };
    let angle_per_sample = TAU / (frame_len - 1) as f64;
    (0..frame_len)
        .map(|sample| weight_at(angle_per_sample * sample as f64) as f32)
        .collect()
}
