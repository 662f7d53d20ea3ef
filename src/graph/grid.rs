//! Evenly spaced times in an utterance whose length is not known yet.
//!
//! An exported model must take any length, so it cannot list its times as a schedule does. Instead
//! the length enters through one number, the *end*, which is 0 for the shortest utterance. For a
//! model with an output for each frame, the end is the time of the last output. A [`Grid`] starts
//! at a fixed time, and may stop at a fixed distance from the end:
//!
//! ```text
//! Grid { first: -3, step: 3, last: 4, grows: true }
//!
//! end = 0    -3 0 3         stops at 0 + 4
//! end = 6    -3 0 3 6 9     stops at 6 + 4
//! ```

use super::{FrameContext, Time, gcd};

/// The times `first`, `first + step` ... that do not pass `last`. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub first: i64,
    /// 0 for a single time.
    pub step: i64,
    pub last: i64,
    /// Whether `last` counts from the end, so that a longer utterance has more times.
    pub grows: bool,
}

/// How a whole utterance is presented to a graph as one chunk.
#[derive(Clone, Copy)]
pub enum Framing {
    /// An output every `stride` frames, from time 0 to the end. The first and last frames are
    /// repeated to fill the context.
    Frames {
        context: FrameContext,
        stride: usize,
    },
    /// One output, at time 0. A short utterance is padded on both sides to `min_frames` frames. The
    /// end is the number of frames beyond that minimum.
    Embedding { min_frames: usize },
}

impl Framing {
    /// The times at which there are features, padding included.
    pub fn supplied(self) -> Grid {
        match self {
            Self::Frames { context, .. } => Grid {
                first: -i64::from(context.left),
                step: 1,
                last: i64::from(context.right),
                grows: true,
            },
            Self::Embedding { min_frames } => Grid {
                first: 0,
                step: 1,
                last: min_frames as i64 - 1,
                grows: true,
            },
        }
    }

    /// The times at which the output is wanted.
    pub fn outputs(self) -> Grid {
        match self {
            Self::Frames { stride, .. } => Grid {
                first: 0,
                step: stride as i64,
                last: 0,
                grows: true,
            },
            Self::Embedding { .. } => Grid::single(0),
        }
    }
}

impl Grid {
    /// The time `t` alone.
    pub fn single(t: i64) -> Self {
        Self {
            first: t,
            step: 0,
            last: t,
            grows: false,
        }
    }

    pub fn is_single(self) -> bool {
        self.step == 0
    }

    fn shifted(self, frames: i64) -> Self {
        Self {
            first: self.first + frames,
            last: self.last + frames,
            ..self
        }
    }

    /// Whether `other` starts no earlier and stops no later, at every length of utterance. The
    /// steps are not compared.
    pub fn spans(self, other: Self) -> bool {
        let grows_enough = self.grows || !other.grows;
        self.first <= other.first && other.last <= self.last && grows_enough
    }

    /// The smallest grid that holds both.
    pub(super) fn union(self, other: Self) -> Self {
        // The step must divide both steps, and also lead from one grid's times to the other's.
        let shared_step = gcd(self.step, other.step);
        Self {
            first: self.first.min(other.first),
            step: gcd(shared_step, self.first - other.first),
            last: self.last.max(other.last),
            grows: self.grows || other.grows,
        }
    }

    /// A grid that holds every time that is read when these times are mapped by `time`.
    pub fn through(self, time: Time, framing: Framing) -> Self {
        match time {
            Time::Shift(frames) => self.shifted(frames.into()),
            Time::Floor(period) => self.rounded_down(period.into()),
            Time::Fixed(t) => Self::single(t.into()),
            Time::Clamped(_) => framing.supplied(),
        }
    }

    /// A grid that holds each of these times, rounded down to a multiple of `period`.
    fn rounded_down(self, period: i64) -> Self {
        let excess = self.first.rem_euclid(period);
        if self.step % period == 0 {
            // Every time is rounded down by the same amount.
            return self.shifted(-excess);
        }
        Self {
            first: self.first - excess,
            step: period,
            ..self
        }
    }
}
