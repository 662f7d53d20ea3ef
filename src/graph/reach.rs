//! How far a graph reaches in time, and whether its work may be cut into tiles.

use super::{Expr, Graph, Node, Op, Source, Time};
use crate::error::{Result, ensure};
use crate::limits;

/// How a graph depends on time.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The furthest that any path of taps strays, not counting further turns round a cycle or the last window on it.
    pub frames: usize,
    /// An output depends only on frames within `frames` of it, and shifts along with them by any multiple of
    /// `period`. So a long chunk may be cut into tiles.
    pub is_local: bool,
    /// Local, and every tap is required, so that more context changes nothing.
    pub is_exact: bool,
    pub period: usize,
    pub has_cycle: bool,
}

pub(crate) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

pub(crate) fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b)
}

fn period_of(expr: &Expr) -> usize {
    let own = match expr {
        Expr::At(Time::Floor(period), _) => *period as usize,
        Expr::Switch(arms) => arms.len(),
        _ => 1,
    };
    expr.children().map(period_of).fold(own, lcm)
}

/// What [`Graph::reach`] knows of one node.
#[derive(Clone, Copy, Default)]
struct Dependence {
    /// How far its taps stray, and how far with the widths of all windows.
    strays: usize,
    with_windows: usize,
    /// Whether it follows the time of the features, or of the i-vector.
    varies: bool,
    is_anchored: bool,
    /// Whether it ends where the features do, give or take how far it strays.
    is_bounded: bool,
}

fn is_bounded(expr: &Expr, nodes: &[Dependence]) -> bool {
    match expr {
        Expr::Tap { node, .. } => nodes[*node].is_bounded,
        Expr::At(Time::Fixed(_), _) | Expr::Else(_, None) => false,
        Expr::Sum(terms) => terms.iter().any(|term| is_bounded(term, nodes)),
        _ => expr.children().all(|child| is_bounded(child, nodes)),
    }
}

/// The frames to the left and right that `expr` splices, if it follows the features at all.
fn spliced(expr: &Expr, nodes: &[Option<(i32, i32)>]) -> Option<(i32, i32)> {
    let inner = widest(expr.children().map(|child| spliced(child, nodes)));
    match *expr {
        Expr::Tap { node, .. } => nodes[node],
        Expr::At(Time::Shift(frames) | Time::Clamped(frames), _) => {
            inner.map(|(left, right)| (left.saturating_sub(frames), right.saturating_add(frames)))
        }
        Expr::Else(_, None) => None,
        _ => inner,
    }
}

fn widest(contexts: impl Iterator<Item = Option<(i32, i32)>>) -> Option<(i32, i32)> {
    contexts
        .flatten()
        .reduce(|one, other| (one.0.max(other.0), one.1.max(other.1)))
}

impl Graph {
    /// The frames to the left and to the right that splices add up to. Recurrence and pooling do not count.
    pub fn spliced_context(&self) -> (i32, i32) {
        let mut nodes = vec![None; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate() {
            let own = matches!(node.op, Op::Source(Source::Features)).then_some((0, 0));
            nodes[id] = widest(node.exprs().map(|expr| spliced(expr, &nodes)).chain([own]));
        }
        nodes[self.output].map_or((0, 0), |(left, right)| (left.max(0), right.max(0)))
    }

    pub fn reach(&self) -> Result<Reach> {
        let has_cycle = self.groups.iter().any(|group| group.is_cycle);
        let (mut nodes, mut is_local, mut is_exact) = (
            vec![Dependence::default(); self.nodes.len()],
            !has_cycle,
            true,
        );
        for group in &self.groups {
            for id in group.nodes.clone() {
                let node = &self.nodes[id];
                let is_features = matches!(node.op, Op::Source(Source::Features));
                let mut own = Dependence {
                    varies: is_features || matches!(node.op, Op::Source(Source::Noise(..))),
                    is_anchored: matches!(node.op, Op::Source(Source::Ivector)),
                    is_bounded: is_features
                        || node.inputs.iter().any(|input| is_bounded(input, &nodes)),
                    ..Dependence::default()
                };
                for leaf in node.leaves() {
                    let source = nodes[leaf.node];
                    own.strays = own.strays.max(source.strays.saturating_add(leaf.distance));
                    own.with_windows = own
                        .with_windows
                        .max(source.with_windows.saturating_add(leaf.distance));
                    own.varies |= source.varies && !leaf.is_fixed;
                    own.is_anchored |= source.is_anchored && !leaf.is_fixed;
                    is_local &= !(leaf.is_fixed && source.varies);
                    is_exact &= !leaf.is_optional;
                }
                if let Op::Window(window) = node.op {
                    // A window skips the frames that do not exist, so its width need not be looked at where its
                    // input ends anyway. One that is wider than any context stands for the whole chunk.
                    let width =
                        window.first.unsigned_abs().max(window.last.unsigned_abs()) as usize;
                    let before = own.with_windows;
                    own.with_windows += if width < limits::CONTEXT { width } else { 0 };
                    (own.strays, is_local) = (
                        if own.is_bounded {
                            before
                        } else {
                            own.with_windows
                        },
                        false,
                    );
                }
                own.is_bounded |= node
                    .operands
                    .iter()
                    .any(|operand| is_bounded(operand, &nodes));
                nodes[id] = own;
            }
            if group.is_cycle {
                // A path may enter a cycle anywhere, and take any of its delays before it leaves.
                let leaves = self.nodes[group.nodes.clone()]
                    .iter()
                    .flat_map(Node::leaves);
                let turn: usize = leaves
                    .filter(|leaf| group.nodes.contains(&leaf.node))
                    .map(|leaf| leaf.distance)
                    .sum();
                let members = &mut nodes[group.nodes.clone()];
                let most = members.iter().fold((0, 0), |most, node| {
                    (node.strays.max(most.0), node.with_windows.max(most.1))
                });
                members.iter_mut().for_each(|node| {
                    (node.strays, node.with_windows) = (most.0 + turn, most.1 + turn)
                });
            }
        }
        let (frames, limit) = (
            nodes.iter().map(|node| node.strays).max().unwrap_or(0),
            limits::CONTEXT,
        );
        let period = self
            .nodes
            .iter()
            .flat_map(Node::exprs)
            .map(period_of)
            .fold(1, lcm);
        ensure!(
            frames.max(period) <= limit,
            "the model's context or period is beyond the limit of {limit} frames"
        );
        is_local &= !nodes[self.output].is_anchored;
        Ok(Reach {
            frames,
            is_local,
            is_exact: is_exact && is_local,
            period,
            has_cycle,
        })
    }
}
