//! The audio at the tracker's low sample rate: its frames, and its loudness.

use super::TrackingOptions;
use super::lags::Lags;
use crate::cpu::Isa;
use crate::error::Result;
use crate::features::resample::{Resampler, Resampling};
use crate::tuning;

/// Sums over the first `count` samples.
#[derive(Default)]
struct Moments {
    count: usize,
    sum: f64,
    sum_of_squares: f64,
}

pub struct Signal {
    resampler: Resampler,
    snip_edges: bool,
    preemphasis: f32,
    /// The samples from number `dropped` on.
    samples: Vec<f32>,
    dropped: usize,
    moments: Moments,
    has_ended: bool,
}

impl Signal {
    pub fn new(isa: Isa, options: &TrackingOptions, sample_rate: u32) -> Result<Self> {
        let input_rate = sample_rate as usize;
        let output_rate = options.resample_frequency as usize;
        let highest_frequency = 0.5 * input_rate.min(output_rate) as f64;
        let resampling = Resampling::with_filter(
            options.lowpass_filter_width.into(),
            f64::from(options.lowpass_cutoff) / highest_frequency,
        );
        Ok(Self {
            resampler: Resampler::new(isa, resampling, input_rate, output_rate)?,
            snip_edges: options.snip_edges,
            preemphasis: options.preemphasis_coefficient,
            samples: Vec::new(),
            dropped: 0,
            moments: Moments::default(),
            has_ended: false,
        })
    }

    pub fn push(&mut self, samples: &[f32]) {
        // The resampler copies what it is given.
        for piece in samples.chunks(tuning::FEATURE_PIECE_SAMPLES) {
            self.resampler.push(piece, &mut self.samples);
        }
    }

    pub fn finish(&mut self) {
        self.resampler.finish(&mut self.samples);
        self.has_ended = true;
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The number of samples so far.
    pub fn len(&self) -> usize {
        self.dropped + self.samples.len()
    }

    /// The number of frames that can be measured. Once the audio has ended, silence stands in for
    /// the lags that reach past it.
    pub fn frames(&self, lags: &Lags) -> usize {
        let needed = if self.has_ended {
            lags.frame_len
        } else {
            lags.span()
        };
        if self.len() < needed {
            return 0;
        }
        if self.snip_edges {
            return (self.len() - needed) / lags.frame_shift + 1;
        }
        let last_centre = if self.has_ended {
            self.len()
        } else {
            self.len() - needed / 2
        };
        (last_centre + lags.frame_shift / 2) / lags.frame_shift
    }

    /// Where the span of a frame starts, which may be before the audio.
    fn start_of(&self, lags: &Lags, frame: usize) -> isize {
        let start = (frame * lags.frame_shift) as isize;
        if self.snip_edges {
            return start;
        }
        start + (lags.frame_shift / 2) as isize - (lags.span() / 2) as isize
    }

    /// Where it ends, within the audio.
    pub fn end_of(&self, lags: &Lags, frame: usize) -> usize {
        let end = lags
            .span()
            .saturating_add_signed(self.start_of(lags, frame));
        end.min(self.len())
    }

    /// The span of a frame, with zeros where it lies outside the audio.
    pub fn span(&self, lags: &Lags, frame: usize) -> Vec<f32> {
        let start = self.start_of(lags, frame);
        let end = self.end_of(lags, frame);
        let first = (start.max(0) as usize).min(end);
        let mut span = vec![0.0; start.min(0).unsigned_abs()];
        let mut previous = None;
        for &sample in &self.samples[first - self.dropped..end - self.dropped] {
            span.push(sample - self.preemphasis * previous.unwrap_or(sample));
            previous = Some(sample);
        }
        span.resize(lags.span(), 0.0);
        span
    }

    /// The variance of the samples before `end`, or of more if more were asked for before.
    pub fn variance_before(&mut self, end: usize) -> f64 {
        let moments = &mut self.moments;
        while moments.count < end {
            let sample = f64::from(self.samples[moments.count - self.dropped]);
            moments.sum += sample;
            moments.sum_of_squares += sample * sample;
            moments.count += 1;
        }
        let count = moments.count.max(1) as f64;
        moments.sum_of_squares / count - (moments.sum / count).powi(2)
    }

    /// Drops the samples that no frame from this one on needs.
    pub fn drop_before(&mut self, lags: &Lags, frame: usize) {
        let start = self.start_of(lags, frame).max(0) as usize;
        let first_needed = start.min(self.moments.count);
        self.samples.drain(..first_needed - self.dropped);
        self.dropped = first_needed;
    }
}
