//! Voice activity detection (VAD): tells speech from silence by the log of the energy, which is the
//! first column of the features.
//!
//! A frame is *loud* if its energy is above a threshold. It is *voiced* if enough of the frames
//! around it are loud.

use crate::error::{Result, ensure_option};
use crate::io::options::options;
use crate::matrix::Matrix;

options! {
    /// The options of `compute-vad`.
    #[derive(Clone, Copy, Debug)]
    pub struct VadOptions {
        /// The constant part of the threshold on the log of the energy.
        vad_energy_threshold: f32 = 5.0 => "X",
        /// The threshold also has this share of the utterance's mean.
        vad_energy_mean_scale: f32 = 0.5 => "SHARE",
        /// The frames to each side that vote.
        vad_frames_context: u32 = 0 => "FRAMES",
        /// The share of them that must be above the threshold.
        vad_proportion_threshold: f32 = 0.6 => "SHARE",
    }
}

impl VadOptions {
    /// Fails on values that Kaldi would refuse.
    pub fn check(&self) -> Result<()> {
        let share = self.vad_proportion_threshold;
        ensure_option!(
            self.vad_energy_mean_scale >= 0.0,
            "`vad_energy_mean_scale` cannot be negative"
        );
        ensure_option!(
            0.0 < share && share < 1.0,
            "`vad_proportion_threshold` must lie between 0 and 1, not {share}"
        );
        Ok(())
    }

    /// Returns 1 for each voiced frame, and 0 for the others.
    pub fn apply(&self, features: &Matrix) -> Vec<f32> {
        let frames = features.rows();
        let context = self.vad_frames_context as usize;
        let threshold = self.threshold(features);

        // With a running count, a window of any length takes one subtraction.
        let mut loud_before = vec![0];
        for (index, frame) in features.each_row().enumerate() {
            let is_loud = frame[0] > threshold;
            loud_before.push(loud_before[index] + usize::from(is_loud));
        }

        let mut decisions = Vec::with_capacity(frames);
        for frame in 0..frames {
            let start = frame.saturating_sub(context);
            let end = (frame + context + 1).min(frames);
            let loud_frames = loud_before[end] - loud_before[start];
            let needed = (end - start) as f32 * self.vad_proportion_threshold;
            let is_voiced = loud_frames as f32 >= needed;
            decisions.push(f32::from(is_voiced));
        }
        decisions
    }

    /// The log of the energy above which a frame of this utterance is loud.
    fn threshold(&self, features: &Matrix) -> f32 {
        if self.vad_energy_mean_scale == 0.0 {
            return self.vad_energy_threshold;
        }
        let total: f64 = features.each_row().map(|frame| f64::from(frame[0])).sum();
        let scaled_mean = self.vad_energy_mean_scale * total as f32 / features.rows() as f32;
        self.vad_energy_threshold + scaled_mean
    }
}
