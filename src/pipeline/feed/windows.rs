//! Runs a computation that wants a whole utterance on frames that arrive a few at a time.
//!
//! Each call computes a *window*: the new frames with a *margin* on both sides, whose outputs are
//! dropped. If no output looks further than the margin, the result is that of the whole utterance.
//! With a margin of 2:
//!
//! ```text
//! frames pushed    window    outputs kept
//! 0..5             0..5      0..3
//! 5..9             1..9      3..7
//! the end          5..9      7..9
//! ```

use crate::error::Result;
use crate::matrix::Matrix;

pub struct Windows {
    dim: usize,
    /// In frames, and a multiple of the stride.
    margin: usize,
    /// The frames from one output to the next.
    stride: usize,
    /// The next window, as far as it has come.
    frames: Vec<f32>,
    /// How many of its frames are only the left margin.
    frames_done: usize,
}

impl Windows {
    pub fn new(dim: usize, margin: usize, stride: usize) -> Self {
        Self {
            dim,
            margin: margin.next_multiple_of(stride),
            stride,
            frames: Vec::new(),
            frames_done: 0,
        }
    }

    /// Takes more frames, and returns the outputs that then have their margin, or all if `is_last`.
    pub fn push(
        &mut self,
        frames: &[f32],
        is_last: bool,
        compute: impl FnOnce(Matrix) -> Result<Matrix>,
    ) -> Result<Vec<f32>> {
        self.frames.extend(frames);
        let mut end = self.frames.len() / self.dim;
        if !is_last {
            end = end.saturating_sub(self.margin) / self.stride * self.stride;
        }
        if end <= self.frames_done {
            return Ok(Vec::new());
        }
        let outputs = compute(Matrix::from_rows(self.dim, self.frames.clone()))?;
        let rows = outputs.each_row().take(end.div_ceil(self.stride));
        let kept = rows.skip(self.frames_done / self.stride).flatten();

        let stale = end.saturating_sub(self.margin);
        self.frames.drain(..stale * self.dim);
        self.frames_done = end - stale;
        Ok(kept.copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::SpliceOptions;

    #[test]
    fn any_pieces_give_the_outputs_of_the_whole() -> Result<()> {
        let splice = SpliceOptions {
            left_context: 2,
            right_context: 1,
        };
        let frames: Vec<f32> = (0..23).map(|frame| frame as f32).collect();
        for stride in 1..=3 {
            let compute = |window: Matrix| {
                let spliced = splice.apply(&window)?;
                let values = spliced.each_row().step_by(stride).flatten();
                Ok(Matrix::from_rows(4, values.copied().collect()))
            };
            let whole = compute(Matrix::from_rows(1, frames.clone()))?;
            for piece_len in 1..=frames.len() {
                let mut windows = Windows::new(1, 2, stride);
                let mut outputs = Vec::new();
                for piece in frames.chunks(piece_len) {
                    outputs.extend(windows.push(piece, false, compute)?);
                }
                outputs.extend(windows.push(&[], true, compute)?);
                assert_eq!(outputs, whole.as_slice(), "{stride} {piece_len}");
            }
        }
        Ok(())
    }
}
