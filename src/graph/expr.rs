//! What a node reads: columns of other nodes, at other times.

use std::ops::Range;

use super::NodeId;

/// Maps the reader's time to the time that is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    Shift(i32),
    /// Rounds down to a multiple.
    Floor(i32),
    Fixed(i32),
    /// A shift that stops at the first and last supplied frame. It is not computable outside of them.
    Clamped(i32),
}

impl Time {
    pub fn apply(self, t: i32, supplied: &Range<i32>) -> Option<i32> {
        match self {
            Self::Shift(frames) => Some(t.saturating_add(frames)),
            Self::Floor(period) => Some(t.saturating_sub(t.rem_euclid(period))),
            Self::Fixed(t) => Some(t),
            Self::Clamped(frames) => supplied
                .contains(&t)
                .then(|| (t + frames).clamp(supplied.start, supplied.end - 1)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Tap {
        node: NodeId,
        column: usize,
        width: usize,
        scale: f32,
    },
    At(Time, Box<Expr>),
    Sum(Vec<Expr>),
    /// The first where it is computable, else the fallback, else zeros.
    Else(Box<Expr>, Option<Box<Expr>>),
    /// Arm `t mod arms`.
    Switch(Vec<Expr>),
}

/// A tap, with what the path to it does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Leaf {
    pub node: NodeId,
    pub column: usize,
    pub width: usize,
    pub scale: f32,
    /// The most that the time read can differ from the reader's, or from 0 if it is fixed.
    pub distance: usize,
    pub is_fixed: bool,
    /// Whether it is the first choice of an [`Expr::Else`].
    pub is_optional: bool,
}

impl Expr {
    pub fn whole(node: NodeId, dim: usize) -> Self {
        Self::Tap {
            node,
            column: 0,
            width: dim,
            scale: 1.0,
        }
    }

    pub fn dim(&self) -> usize {
        match self {
            Self::Tap { width, .. } => *width,
            _ => self.children().next().map_or(0, Self::dim),
        }
    }

    pub fn at(self, time: Time) -> Self {
        match (time, self) {
            (Time::Shift(0) | Time::Floor(1), expr) => expr,
            (Time::Shift(outer), Self::At(Time::Shift(inner), expr)) => {
                expr.at(Time::Shift(outer.saturating_add(inner)))
            }
            (time, expr) => Self::At(time, Box::new(expr)),
        }
    }

    pub fn shifted(&self, frames: i32) -> Self {
        self.clone().at(Time::Shift(frames))
    }

    pub fn or_zero(self) -> Self {
        Self::Else(Box::new(self), None)
    }

    pub fn scaled(mut self, factor: f32) -> Self {
        self.for_each_tap(&mut |tap| {
            if let Self::Tap { scale, .. } = tap {
                *scale *= factor;
            }
        });
        self
    }

    /// The caller has checked that these columns exist.
    pub(super) fn narrowed(mut self, start: usize, len: usize) -> Self {
        self.for_each_tap(&mut |tap| {
            if let Self::Tap { column, width, .. } = tap {
                (*column, *width) = (*column + start, len);
            }
        });
        self
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let (list, first, second): (&[Self], _, _) = match self {
            Self::Tap { .. } => (&[], None, None),
            Self::At(_, inner) => (&[], Some(&**inner), None),
            Self::Sum(list) | Self::Switch(list) => (list, None, None),
            Self::Else(first, fallback) => (&[], Some(&**first), fallback.as_deref()),
        };
        list.iter().chain(first).chain(second)
    }

    pub(super) fn depth(&self) -> usize {
        1 + self.children().map(Self::depth).max().unwrap_or(0)
    }

    /// `change` may replace the tap by any expression, which is not visited in turn.
    pub(super) fn for_each_tap(&mut self, change: &mut impl FnMut(&mut Self)) {
        match self {
            Self::Tap { .. } => change(self),
            Self::At(_, inner) => inner.for_each_tap(change),
            Self::Sum(list) | Self::Switch(list) => {
                list.iter_mut().for_each(|item| item.for_each_tap(change))
            }
            Self::Else(first, fallback) => {
                first.for_each_tap(change);
                fallback
                    .iter_mut()
                    .for_each(|fallback| fallback.for_each_tap(change));
            }
        }
    }

    /// From left to right.
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.collect_leaves(Leaf::default(), &mut leaves);
        leaves
    }

    fn collect_leaves(&self, mut path: Leaf, leaves: &mut Vec<Leaf>) {
        match *self {
            Self::Tap {
                node,
                column,
                width,
                scale,
            } => {
                return leaves.push(Leaf {
                    node,
                    column,
                    width,
                    scale,
                    ..path
                });
            }
            Self::At(Time::Shift(frames) | Time::Clamped(frames), _) => {
                path.distance += frames.unsigned_abs() as usize
            }
            Self::At(Time::Floor(period), _) => path.distance += period as usize - 1,
            Self::At(Time::Fixed(t), _) => {
                (path.distance, path.is_fixed) = (t.unsigned_abs() as usize, true)
            }
            _ => {}
        }
        for (index, child) in self.children().enumerate() {
            let is_optional = path.is_optional || index == 0 && matches!(self, Self::Else(..));
            child.collect_leaves(
                Leaf {
                    is_optional,
                    ..path
                },
                leaves,
            );
        }
    }
}
