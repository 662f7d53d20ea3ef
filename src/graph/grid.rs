//! Evenly spaced times in an utterance whose length is not known yet.
//!
//! The length enters through one number, the *end*, which is 0 for the shortest utterance.

use super::Time;
use super::reach::gcd;

/// The times `first`, `first + step` ... that do not pass `last`. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub first: i64,
    /// 0 for a single time.
    pub step: i64,
    pub last: i64,
    /// Whether `last` counts from the end.
    pub grows: bool,
}

/// How an utterance is presented to a graph as one chunk.
#[derive(Clone, Copy)]
pub enum Framing {
    /// An output every `stride` frames, the last of them at the end. The edge frames repeat to fill the context.
    Frames { context: (i32, i32), stride: usize },
    /// One output, at time 0. An utterance is padded on both sides to `least` frames, and the end counts those beyond.
    Embedding { least: usize },
}

impl Framing {
    pub fn supplied(self) -> Grid {
        let (first, last) = match self {
            Self::Frames {
                context: (left, right),
                ..
            } => (-i64::from(left), right.into()),
            Self::Embedding { least } => (0, least as i64 - 1),
        };
        Grid {
            first,
            step: 1,
            last,
            grows: true,
        }
    }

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

pub(super) fn common_step(a: i64, b: i64) -> i64 {
    gcd(a.unsigned_abs() as usize, b.unsigned_abs() as usize) as i64
}

impl Grid {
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

    /// Whether, at every length, `other` begins no earlier and stops no later.
    pub fn spans(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last && (self.grows || !other.grows)
    }

    /// The smallest grid that holds both.
    pub(super) fn union(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            step: common_step(common_step(self.step, other.step), self.first - other.first),
            last: self.last.max(other.last),
            grows: self.grows || other.grows,
        }
    }

    /// A grid that holds what `time` maps these times to.
    pub fn through(self, time: Time, framing: Framing) -> Self {
        match time {
            Time::Shift(frames) => self.shifted(frames.into()),
            Time::Floor(period) => {
                let (period, excess) = (i64::from(period), self.first.rem_euclid(period.into()));
                match self.step % period {
                    0 => self.shifted(-excess),
                    _ => Self {
                        first: self.first - excess,
                        step: period,
                        ..self
                    },
                }
            }
            Time::Fixed(t) => Self::single(t.into()),
            Time::Clamped(_) => framing.supplied(),
        }
    }
}
