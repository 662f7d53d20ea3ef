//! CMVN by a window that slides over the utterance, as speaker recognition uses it.
//!
//! No statistics come from outside the utterance. A window that would pass one of its ends is moved
//! back inside. For 10 frames, with `cmn_window` 4 and `min_cmn_window` 3, the windows are:
//!
//! ```text
//! frame    centred    not centred
//!   0       0..4         0..3
//!   5       3..7         1..6
//!   9       6..10        5..10
//! ```

use std::ops::Range;

use super::CmvnStats;
use crate::error::{Result, ensure_option};
use crate::io::options::options;
use crate::matrix::Matrix;

/// Kaldi raises a smaller variance to this before it divides by the root.
const VARIANCE_FLOOR: f64 = 1e-10;

options! {
    /// The options of `apply-cmvn-sliding`.
    #[derive(Clone, Copy, Debug)]
    pub struct SlidingCmvnOptions {
        /// The length of the window.
        cmn_window: u32 = 600 => "FRAMES",
        /// Unless it is centred, the window covers at least this many frames at the start.
        min_cmn_window: u32 = 100 => "FRAMES",
        /// Normalise the variance too.
        norm_vars: bool = false,
        /// Centre the window on each frame, where it would otherwise end.
        center: bool = false,
    }
}

/// The result of [`SlidingCmvnOptions::apply`].
pub struct Normalized {
    pub features: Matrix,
    /// The frames at which a variance was too small to divide by.
    pub floored_frames: usize,
}

impl SlidingCmvnOptions {
    /// Subtracts the mean of so many frames around each one.
    pub fn centred(frames: u32) -> Self {
        Self {
            cmn_window: frames,
            center: true,
            ..Self::default()
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure_option!(self.cmn_window > 0, "`cmn_window` must be positive");
        Ok(())
    }

    /// Normalises each frame of an utterance by its window.
    pub fn apply(&self, features: &Matrix) -> Normalized {
        let mut normalized = features.clone();
        let mut floored_frames = 0;
        let mut stats = CmvnStats::new(features.cols(), self.norm_vars);
        let mut previous_window = 0..0;
        for (index, frame) in normalized.each_row_mut().enumerate() {
            let window = self.window(index, features.rows());
            for leaving in previous_window.start..window.start {
                stats.add_frame(-1.0, features.row(leaving));
            }
            for entering in previous_window.end..window.end {
                stats.add_frame(1.0, features.row(entering));
            }

            if !self.norm_vars {
                subtract_mean(frame, &stats);
            } else if window.len() == 1 {
                // A single frame is its own mean, and has no variance.
                frame.fill(0.0);
            } else {
                let was_floored = standardize(frame, &stats);
                floored_frames += usize::from(was_floored);
            }
            previous_window = window;
        }
        Normalized {
            features: normalized,
            floored_frames,
        }
    }

    /// The frames that normalise `frame`, in an utterance of `frames`.
    ///
    /// Neither end moves back from one frame to the next, so running sums can follow the window.
    fn window(&self, frame: usize, frames: usize) -> Range<usize> {
        let len = self.cmn_window as usize;
        let wanted = if self.center {
            let start = frame.saturating_sub(len / 2);
            start..start + len
        } else {
            let end = (frame + 1).max(self.min_cmn_window as usize);
            frame.saturating_sub(len)..end
        };
        let overhang = wanted.end.saturating_sub(frames);
        wanted.start.saturating_sub(overhang)..wanted.end - overhang
    }
}

fn subtract_mean(frame: &mut [f32], stats: &CmvnStats) {
    let inverse_count = stats.count.recip();
    for (value, sum) in frame.iter_mut().zip(&stats.sums) {
        *value = (f64::from(*value) - inverse_count * sum) as f32;
    }
}

/// Subtracts the mean and divides by the deviation. Returns whether any variance was floored.
fn standardize(frame: &mut [f32], stats: &CmvnStats) -> bool {
    let inverse_count = stats.count.recip();
    let mut was_floored = false;
    for ((value, sum), squares) in frame.iter_mut().zip(&stats.sums).zip(&stats.squares) {
        let mean = inverse_count * sum;
        let variance = inverse_count * squares - mean * mean;
        was_floored |= variance < VARIANCE_FLOOR;
        let deviation = variance.max(VARIANCE_FLOOR).sqrt();
        *value = ((f64::from(*value) - mean) / deviation) as f32;
    }
    was_floored
}
