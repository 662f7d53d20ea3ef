//! What a node reads: columns of other nodes, perhaps at other times.
//!
//! An expression is a small tree, much like one part of an nnet3 descriptor. Each leaf is a *tap*:
//! a range of one node's columns, times a scale. The inner nodes change the time that is read, add
//! their children, or choose among them. All the taps of one expression have the same width.
//!
//! ```text
//! descriptor    Sum(Scale(0.5, a), IfDefined(Offset(b, -3)))
//! expression    Sum[Tap(a, scale 0.5), Else(At(Shift(-3), Tap(b)), None)]
//!
//! at time 7     0.5 * a(7) + b(4)
//! at time 1     0.5 * a(1)            if b(-2) is not computable
//! ```
//!
//! There is no `Append`, because a node lays its inputs side by side.

use std::ops::Range;

use super::NodeId;

/// Maps the reader's time to the time that is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    /// Adds this many frames: nnet3's `Offset`.
    Shift(i32),
    /// Rounds down to a multiple of this period: nnet3's `Round`.
    Floor(i32),
    /// Reads this time, whatever the reader's: nnet3's `ReplaceIndex`.
    Fixed(i32),
    /// A shift that stops at the first and last supplied frames, as nnet1's splices do. It is not
    /// computable outside the supplied frames.
    Clamped(i32),
}

impl Time {
    /// The time that a reader at `t` reads, if there is one. `supplied` holds the features' times.
    pub fn apply(self, t: i32, supplied: &Range<i32>) -> Option<i32> {
        match self {
            Self::Shift(frames) => Some(t.saturating_add(frames)),
            Self::Floor(period) => Some(t.saturating_sub(t.rem_euclid(period))),
            Self::Fixed(fixed) => Some(fixed),
            Self::Clamped(frames) if supplied.contains(&t) => {
                Some((t + frames).clamp(supplied.start, supplied.end - 1))
            }
            Self::Clamped(_) => None,
        }
    }
}

/// A row for each time, made from the rows of nodes.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// `width` columns of `node`, from `column` on, times `scale`.
    Tap {
        node: NodeId,
        column: usize,
        width: usize,
        scale: f32,
    },
    /// The inner expression, at another time.
    At(Time, Box<Expr>),
    /// Computable where all its terms are.
    Sum(Vec<Expr>),
    /// The first expression where that is computable, and the fallback elsewhere: nnet3's
    /// `Failover`. With no fallback it gives zeros there, which is nnet3's `IfDefined`.
    Else(Box<Expr>, Option<Box<Expr>>),
    /// At time `t`, the arm whose index is `t` modulo the number of arms.
    Switch(Vec<Expr>),
}

/// The index of the arm that an [`Expr::Switch`] reads at time `t`.
pub(super) fn arm_index(arms: &[Expr], t: i32) -> usize {
    t.rem_euclid(arms.len() as i32) as usize
}

/// A tap, with a summary of the path from the expression's root down to it.
#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub node: NodeId,
    pub column: usize,
    pub width: usize,
    pub scale: f32,
    /// The most that the time read can differ from the reader's, or from 0 if it is fixed.
    pub distance: usize,
    /// Whether it reads the same time whatever the reader's time is.
    pub is_fixed: bool,
    /// Whether it is the first choice of an [`Expr::Else`], so that the reader can do without it.
    pub is_optional: bool,
}

/// A tap that is read at every time, through nothing but shifts and fixed times. Most are. They can
/// be followed for a whole range of times at once, with no walk down the expression for each.
#[derive(Clone, Copy)]
pub struct PlainRead {
    pub node: NodeId,
    /// The time that a reader at time 0 reads.
    pub time: i32,
    /// Whether every other reader reads that time too. If not, the time moves with the reader's.
    pub is_fixed: bool,
}

/// The part of a [`Leaf`] that builds up on the way down to its tap.
#[derive(Clone, Copy, Default)]
struct Path {
    distance: usize,
    is_fixed: bool,
    is_optional: bool,
    is_clamped: bool,
}

impl Path {
    fn through(mut self, time: Time) -> Self {
        match time {
            Time::Shift(frames) => self.distance += frames.unsigned_abs() as usize,
            Time::Clamped(frames) => {
                self.distance += frames.unsigned_abs() as usize;
                self.is_clamped = true;
            }
            Time::Floor(period) => self.distance += period as usize - 1,
            Time::Fixed(t) => {
                // A fixed time makes the shifts above it irrelevant, unless a clamped shift is
                // among them. That is computable only at a time that has features, so the distance
                // to it must still count.
                let above = if self.is_clamped { self.distance } else { 0 };
                self.distance = above.max(t.unsigned_abs() as usize);
                self.is_fixed = true;
            }
        }
        self
    }
}

impl Expr {
    /// All `dim` columns of a node, unscaled.
    pub fn whole(node: NodeId, dim: usize) -> Self {
        Self::Tap {
            node,
            column: 0,
            width: dim,
            scale: 1.0,
        }
    }

    /// The number of columns.
    pub fn dim(&self) -> usize {
        match self {
            Self::Tap { width, .. } => *width,
            _ => self.children().next().map_or(0, Self::dim),
        }
    }

    /// This expression, read at another time. A mapping that changes nothing is dropped, and two
    /// shifts become one.
    pub fn at(self, time: Time) -> Self {
        match (time, self) {
            (Time::Shift(0) | Time::Floor(1), expr) => expr,
            (Time::Shift(outer), Self::At(Time::Shift(inner), expr)) => {
                expr.at(Time::Shift(outer.saturating_add(inner)))
            }
            (time, expr) => Self::At(time, Box::new(expr)),
        }
    }

    /// At time `t`, this expression's row at `t + frames`.
    pub fn shifted(&self, frames: i32) -> Self {
        self.clone().at(Time::Shift(frames))
    }

    /// This expression where it is computable, and zeros elsewhere.
    pub fn or_zero(self) -> Self {
        Self::Else(Box::new(self), None)
    }

    /// This expression times `factor`, which is folded into the scale of each tap.
    pub fn scaled(mut self, factor: f32) -> Self {
        self.for_each_tap(&mut |tap| {
            if let Self::Tap { scale, .. } = tap {
                *scale *= factor;
            }
        });
        self
    }

    /// `len` of its columns, from `start` on. The caller has checked that they exist;
    /// [`columns`](Self::columns) does the check.
    pub(super) fn narrowed(mut self, start: usize, len: usize) -> Self {
        self.for_each_tap(&mut |tap| {
            if let Self::Tap { column, width, .. } = tap {
                *column += start;
                *width = len;
            }
        });
        self
    }

    /// The expressions directly below this one, from left to right.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let leading: &[Self] = match self {
            Self::Tap { .. } => &[],
            Self::At(_, child) | Self::Else(child, _) => std::slice::from_ref(child),
            Self::Sum(children) | Self::Switch(children) => children,
        };
        let fallback = match self {
            Self::Else(_, fallback) => fallback.as_deref(),
            _ => None,
        };
        leading.iter().chain(fallback)
    }

    /// The number of levels in the tree. A bare tap has one.
    pub(super) fn depth(&self) -> usize {
        1 + self.children().map(Self::depth).max().unwrap_or(0)
    }

    /// Calls `change` on each tap. It may replace the tap by any expression, whose own taps are
    /// then not visited.
    pub(super) fn for_each_tap(&mut self, change: &mut impl FnMut(&mut Self)) {
        match self {
            Self::Tap { .. } => change(self),
            Self::At(_, inner) => inner.for_each_tap(change),
            Self::Sum(children) | Self::Switch(children) => {
                for child in children {
                    child.for_each_tap(change);
                }
            }
            Self::Else(first, fallback) => {
                first.for_each_tap(change);
                if let Some(fallback) = fallback {
                    fallback.for_each_tap(change);
                }
            }
        }
    }

    /// Appends one read for each tap, from left to right. Returns `None` if any is not plain.
    /// `above` says at which time this expression is read. Its `node` is ignored.
    pub(super) fn collect_plain_reads(
        &self,
        above: PlainRead,
        reads: &mut Vec<PlainRead>,
    ) -> Option<()> {
        match self {
            &Self::Tap { node, .. } => reads.push(PlainRead { node, ..above }),
            Self::At(Time::Shift(frames), inner) => {
                let time = above.time.saturating_add(*frames);
                inner.collect_plain_reads(PlainRead { time, ..above }, reads)?;
            }
            &Self::At(Time::Fixed(time), ref inner) => {
                let fixed = PlainRead {
                    time,
                    is_fixed: true,
                    ..above
                };
                inner.collect_plain_reads(fixed, reads)?;
            }
            Self::Sum(terms) => {
                for term in terms {
                    term.collect_plain_reads(above, reads)?;
                }
            }
            Self::At(..) | Self::Else(..) | Self::Switch(_) => return None,
        }
        Some(())
    }

    /// One leaf for each tap, from left to right.
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.collect_leaves(Path::default(), &mut leaves);
        leaves
    }

    fn collect_leaves(&self, path: Path, leaves: &mut Vec<Leaf>) {
        match self {
            &Self::Tap {
                node,
                column,
                width,
                scale,
            } => leaves.push(Leaf {
                node,
                column,
                width,
                scale,
                distance: path.distance,
                is_fixed: path.is_fixed,
                is_optional: path.is_optional,
            }),
            Self::At(time, inner) => inner.collect_leaves(path.through(*time), leaves),
            Self::Sum(children) | Self::Switch(children) => {
                for child in children {
                    child.collect_leaves(path, leaves);
                }
            }
            Self::Else(first, fallback) => {
                let optional_path = Path {
                    is_optional: true,
                    ..path
                };
                first.collect_leaves(optional_path, leaves);
                if let Some(fallback) = fallback {
                    fallback.collect_leaves(path, leaves);
                }
            }
        }
    }
}
