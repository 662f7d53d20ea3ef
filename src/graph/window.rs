//! Sums over a range of frames, from which statistics pooling and utterance averages are built.

use std::ops::Range;

use crate::limits;
use crate::ops::Moments;

/// The row at time `t` sums the input at `t + first`, `t + first + step` ... `t + last`.
///
/// Frames at which the input is not computable are skipped, but at least one must remain.
#[derive(Clone, Copy, PartialEq)]
pub struct Window {
    pub first: i32,
    pub last: i32,
    pub step: i32,
    /// Only times that are multiples of this are computable.
    pub period: i32,
    /// Whether the frames are also counted, and their squares summed.
    pub moments: Moments,
}

impl Window {
    /// Sums every frame, however long the utterance.
    pub const UTTERANCE: Self = Self {
        first: -(limits::FRAMES as i32),
        last: limits::FRAMES as i32,
        step: 1,
        period: 1,
        moments: Moments {
            count: false,
            squares: false,
        },
    };

    /// How many frames away from `t` the furthest summed frame lies.
    pub fn radius(self) -> usize {
        self.first.unsigned_abs().max(self.last.unsigned_abs()) as usize
    }

    /// Whether it is wider than any model's context may be, and so stands for "all frames".
    pub fn is_unbounded(self) -> bool {
        self.radius() >= limits::CONTEXT
    }

    /// Those frames of the window at time `t` that lie in `within`.
    pub fn frames(self, t: i32, within: &Range<i32>) -> impl Iterator<Item = i32> + use<> {
        // An unbounded window can overflow 32 bits until it is cut to `within`.
        let first = i64::from(t) + i64::from(self.first);
        let last = i64::from(t) + i64::from(self.last);
        let step = i64::from(self.step);
        let too_early_by = (i64::from(within.start) - first).max(0);
        let skipped_steps = (too_early_by + step - 1) / step;
        let start = first + skipped_steps * step;
        let end = (last + 1).min(within.end.into());
        (start..end)
            .step_by(step as usize)
            .map(|frame| frame as i32)
    }
}
