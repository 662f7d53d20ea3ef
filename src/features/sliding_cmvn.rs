//! Normalises each frame by a window of its own utterance.

use std::ops::Range;

use super::CmvnStats;
use crate::error::{Result, ensure_option};
use crate::io::options::options;
use crate::matrix::Matrix;

options! {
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

impl SlidingCmvnOptions {
    pub fn check(&self) -> Result<()> {
        ensure_option!(self.cmn_window > 0, "`cmn_window` must be positive");
        Ok(())
    }

    /// Neither end ever moves back from one frame to the next.
    fn window(&self, frame: usize, frames: usize) -> Range<usize> {
        let len = self.cmn_window as usize;
        let start = frame.saturating_sub(if self.center { len / 2 } else { len });
        let end = if self.center {
            start + len
        } else {
            (frame + 1).max(self.min_cmn_window as usize)
        };
        start.saturating_sub(end.saturating_sub(frames))..end.min(frames)
    }

    /// Also counts the frames at which a variance was too small to divide by.
    pub fn apply(&self, features: &Matrix) -> (Matrix, usize) {
        const LEAST_VARIANCE: f64 = 1e-10;
        let (mut stats, mut held) = (CmvnStats::new(features.cols(), self.norm_vars), 0..0);
        let (mut normalized, mut floored) = (features.clone(), 0);
        for (index, frame) in normalized.each_row_mut().enumerate() {
            let window = self.window(index, features.rows());
            (held.start..window.start).for_each(|old| stats.add_frame(-1.0, features.row(old)));
            (held.end..window.end).for_each(|new| stats.add_frame(1.0, features.row(new)));
            held = window;
            let (share, mut is_floored) = (stats.count.recip(), false);
            if !self.norm_vars {
                frame
                    .iter_mut()
                    .zip(&stats.sums)
                    .for_each(|(x, sum)| *x = (f64::from(*x) - share * sum) as f32);
            } else if held.len() == 1 {
                frame.fill(0.0);
            } else {
                for ((x, sum), squares) in frame.iter_mut().zip(&stats.sums).zip(&stats.squares) {
                    let (mean, mean_square) = (share * sum, share * squares);
                    let variance = mean_square - mean * mean;
                    is_floored |= variance < LEAST_VARIANCE;
                    *x = ((f64::from(*x) - mean) / variance.max(LEAST_VARIANCE).sqrt()) as f32;
                }
            }
            floored += usize::from(is_floored);
        }
        (normalized, floored)
    }
}
