//! Tells speech from silence by the energy in the first column of the features.

use crate::error::{Result, ensure};
use crate::io::options::finite;
use crate::matrix::Matrix;

#[derive(clap::Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub struct VadOptions {
    /// The constant part of the threshold on the log of the energy
    #[arg(long, default_value_t = 5.0, value_name = "X", value_parser = finite)]
    vad_energy_threshold: f32,
    /// The threshold also has this share of the utterance's mean
    #[arg(long, default_value_t = 0.5, value_name = "SHARE", value_parser = finite)]
    vad_energy_mean_scale: f32,
    /// The frames to each side that vote
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    vad_frames_context: u32,
    /// The share of them that must be above the threshold
    #[arg(long, default_value_t = 0.6, value_name = "SHARE", value_parser = finite)]
    vad_proportion_threshold: f32,
}

impl VadOptions {
    pub fn check(&self) -> Result<()> {
        let share = self.vad_proportion_threshold;
        ensure!(
            self.vad_energy_mean_scale >= 0.0,
            "--vad-energy-mean-scale cannot be negative"
        );
        ensure!(
            0.0 < share && share < 1.0,
            "--vad-proportion-threshold must lie between 0 and 1, not {share}"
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
