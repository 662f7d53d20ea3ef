//! Left and right context: how many frames before and after its own an output is made from.

use super::{Expr, Graph, Op, Source, Time};

/// Numbers of frames on the two sides of a frame, or of a chunk.
///
/// With `left: 2` and `right: 1`, the output at time `t` reads frames `t - 2` to `t + 1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameContext {
    pub left: i32,
    pub right: i32,
}

impl FrameContext {
    pub const NONE: Self = Self { left: 0, right: 0 };

    /// The frames on both sides together.
    pub fn total(self) -> i32 {
        self.left + self.right
    }

    /// This context with `extra` added to each side.
    pub fn plus(self, extra: Self) -> Self {
        Self {
            left: self.left + extra.left,
            right: self.right + extra.right,
        }
    }

    /// The smallest context that holds both.
    pub fn union(self, other: Self) -> Self {
        Self {
            left: self.left.max(other.left),
            right: self.right.max(other.right),
        }
    }

    /// The context of a node whose row at `t` reads, at `t + frames`, a node with this context. A
    /// side may become negative.
    fn shifted(self, frames: i32) -> Self {
        Self {
            left: self.left.saturating_sub(frames),
            right: self.right.saturating_add(frames),
        }
    }
}

impl Graph {
    /// The context that the graph's splices add up to. Recurrence and pooling do not count.
    pub fn spliced_context(&self) -> FrameContext {
        // `None` for a node that does not need the features.
        let mut contexts = vec![None; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate() {
            contexts[id] = match node.op {
                Op::Source(Source::Features) => Some(FrameContext::NONE),
                _ => widest_context(node.exprs(), &contexts),
            };
        }
        let of_output = contexts[self.output].unwrap_or_default();
        of_output.union(FrameContext::NONE)
    }
}

/// The context that `expr` splices, given that of each node. `None` if it needs no features.
fn context_of(expr: &Expr, of_nodes: &[Option<FrameContext>]) -> Option<FrameContext> {
    match expr {
        Expr::Tap { node, .. } => of_nodes[*node],
        Expr::At(Time::Shift(frames) | Time::Clamped(frames), inner) => {
            Some(context_of(inner, of_nodes)?.shifted(*frames))
        }
        Expr::Else(_, None) => None,
        _ => widest_context(expr.children(), of_nodes),
    }
}

fn widest_context<'a>(
    exprs: impl Iterator<Item = &'a Expr>,
    of_nodes: &[Option<FrameContext>],
) -> Option<FrameContext> {
    exprs
        .filter_map(|expr| context_of(expr, of_nodes))
        .reduce(FrameContext::union)
}
