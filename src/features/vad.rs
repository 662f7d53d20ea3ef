//! Tells speech from silence by the energy in the first column of the features.

use crate::error::{Result, ensure_option};
use crate::io::options::options;
use crate::matrix::Matrix;

options! {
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

    /// 1 for each voiced frame, and 0 for the others.
    pub fn apply(&self, features: &Matrix) -> Vec<f32> {
        let (frames, context) = (features.rows(), self.vad_frames_context as usize);
        let mut threshold = self.vad_energy_threshold;
        if self.vad_energy_mean_scale != 0.0 {
            let total: f64 = features.each_row().map(|frame| f64::from(frame[0])).sum();
            threshold += self.vad_energy_mean_scale * total as f32 / frames as f32;
        }
        let mut loud_before = vec![0];
        for (index, frame) in features.each_row().enumerate() {
            loud_before.push(loud_before[index] + usize::from(frame[0] > threshold));
        }
        let vote = |frame: usize| {
            let (start, end) = (
                frame.saturating_sub(context),
                frames.min(frame + context + 1),
            );
            let loud = loud_before[end] - loud_before[start];
            f32::from(loud as f32 >= (end - start) as f32 * self.vad_proportion_threshold)
        };
        (0..frames).map(vote).collect()
    }
}
