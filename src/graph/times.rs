//! Which times are computable from the frames supplied, and so how much context a model has.

use std::ops::Range;

use super::{Expr, Graph, Node, NodeId, Op, Source, Time, Window};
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

pub(crate) fn lcm(a: usize, b: usize) -> usize {
    let (mut divisor, mut rest) = (a, b);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (a / divisor).saturating_mul(b)
}

fn period_of(expr: &Expr) -> usize {
    let own = match expr {
        Expr::At(Time::Floor(period), _) => *period as usize,
        Expr::Switch(arms) => arms.len(),
        _ => 1,
    };
    expr.children().map(period_of).fold(own, lcm)
}

impl Graph {
    pub fn reach(&self) -> Result<Reach> {
        let mut cycles = self.groups.iter().filter(|group| group.is_cycle).map(|group| group.nodes.clone()).peekable();
        let has_cycle = cycles.peek().is_some();
        let count = self.nodes.len();
        // For each node: how far it strays, that with all its windows, and whether it follows the features or the i-vector.
        let (mut strays, mut with_windows) = (vec![0usize; count], vec![0usize; count]);
        let (mut varies, mut is_anchored) = (vec![false; count], vec![false; count]);
        let (mut is_local, mut is_exact) = (!has_cycle, true);
        for (id, node) in self.nodes.iter().enumerate() {
            varies[id] = matches!(node.op, Op::Source(Source::Features | Source::Noise(..)));
            is_anchored[id] = matches!(node.op, Op::Source(Source::Ivector));
            for leaf in node.leaves() {
                strays[id] = strays[id].max(strays[leaf.node].saturating_add(leaf.distance));
                with_windows[id] = with_windows[id].max(with_windows[leaf.node].saturating_add(leaf.distance));
                is_local &= !(leaf.is_fixed && varies[leaf.node]);
                is_exact &= !leaf.is_optional;
                varies[id] |= varies[leaf.node] && !leaf.is_fixed;
                is_anchored[id] |= is_anchored[leaf.node] && !leaf.is_fixed;
            }
            if let Op::Window(window) = node.op {
                // A window skips the frames that do not exist, so only what feeds it needs times beyond the supplied ones.
                strays[id] = with_windows[id];
                // One that is wider than any context stands for the whole chunk.
                let extent = window.first.unsigned_abs().max(window.last.unsigned_abs()) as usize;
                with_windows[id] += if extent < limits::CONTEXT { extent } else { 0 };
                is_local = false;
            }
            if let Some(cycle) = cycles.next_if(|cycle| cycle.end == id + 1) {
                // A path may enter a cycle anywhere, and take any of its delays before it leaves.
                let leaves = self.nodes[cycle.clone()].iter().flat_map(Node::leaves);
                let turn: usize = leaves.filter(|leaf| leaf.node >= cycle.start).map(|leaf| leaf.distance).sum();
                for distances in [&mut strays[cycle.clone()], &mut with_windows[cycle]] {
                    distances.fill(distances.iter().max().map_or(0, |most| most.saturating_add(turn)));
                }
            }
        }
        let frames = strays.into_iter().max().unwrap_or(0);
        let period = self.nodes.iter().flat_map(Node::exprs).map(period_of).fold(1, lcm);
        ensure!(
            frames.max(period) <= limits::CONTEXT,
            "the model's context or period is beyond the limit of {} frames",
            limits::CONTEXT
        );
        is_local &= !is_anchored[self.output];
        Ok(Reach { frames, is_local, is_exact: is_exact && is_local, period, has_cycle })
    }
}

pub struct Computable {
    pub supplied: Range<i32>,
    /// The times that were looked at. All others count as not computable.
    pub span: Range<i32>,
    nodes: Vec<Vec<bool>>,
}

impl Computable {
    /// Exact for the times of `wanted` and all that those depend on.
    pub fn new(
        graph: &Graph,
        reach: Reach,
        supplied: Range<i32>,
        ivector: Range<i32>,
        wanted: Range<i32>,
    ) -> Result<Self> {
        let margin = 2 * reach.frames as i32 + 1;
        let span = supplied.start.min(wanted.start).min(0) - margin..supplied.end.max(wanted.end).max(1) + margin;
        let (entries, limit) = (span.len().saturating_mul(graph.nodes.len()), limits::PLAN_ENTRIES);
        ensure!(
            entries <= limit,
            "{} nodes over {} frames are more than the limit of {limit} in one chunk",
            graph.nodes.len(),
            span.len()
        );
        let mut times = Self { nodes: vec![vec![false; span.len()]; graph.nodes.len()], supplied, span };
        for group in &graph.groups {
            // Nothing ever stops being computable, so a cycle settles.
            let mut is_forward = true;
            while group
                .nodes
                .clone()
                .fold(false, |grew, id| times.sweep(id, &graph.nodes[id], &ivector, is_forward) | grew)
                && group.is_cycle
            {
                is_forward = !is_forward;
            }
        }
        Ok(times)
    }

    /// Returns whether any time was added.
    fn sweep(&mut self, id: NodeId, node: &Node, ivector: &Range<i32>, is_forward: bool) -> bool {
        let (mut grew, len) = (false, self.span.len());
        for index in (0..len).map(|step| if is_forward { step } else { len - 1 - step }) {
            let t = self.span.start + index as i32;
            let is_new = !self.nodes[id][index]
                && node.operands.iter().all(|operand| self.expr(operand, t))
                && match &node.op {
                    Op::Source(Source::Features) => self.supplied.contains(&t),
                    Op::Source(Source::Ivector) => ivector.contains(&t),
                    Op::Source(source) => *source != Source::Absent,
                    Op::Window(window) => {
                        t % window.period == 0 && self.frames(*window, &node.inputs[0], t).next().is_some()
                    }
                    _ => node.inputs.iter().all(|input| self.expr(input, t)),
                };
            self.nodes[id][index] |= is_new;
            grew |= is_new;
        }
        grew
    }

    pub fn node(&self, id: NodeId, t: i32) -> bool {
        self.span.contains(&t) && self.nodes[id][(t - self.span.start) as usize]
    }

    fn expr(&self, expr: &Expr, t: i32) -> bool {
        match expr {
            Expr::Tap { node, .. } => self.node(*node, t),
            Expr::At(time, inner) => self.expr(inner, time.apply(t, &self.supplied)),
            Expr::Sum(terms) => terms.iter().all(|term| self.expr(term, t)),
            Expr::Else(first, fallback) => {
                fallback.as_ref().is_none_or(|fallback| self.expr(fallback, t) || self.expr(first, t))
            }
            Expr::Switch(arms) => self.expr(&arms[t.rem_euclid(arms.len() as i32) as usize], t),
        }
    }

    /// The times that a window at `t` sums.
    pub fn frames(&self, window: Window, input: &Expr, t: i32) -> impl Iterator<Item = i32> {
        window.frames(t, &self.span).filter(move |&frame| self.expr(input, frame))
    }

    /// Tells `read` the node and time of each leaf in turn, or `None` for a leaf that is not used at `t`.
    pub fn resolve(&self, expr: &Expr, t: Option<i32>, read: &mut impl FnMut(NodeId, Option<i32>)) {
        match expr {
            Expr::Tap { node, .. } => read(*node, t),
            Expr::At(time, inner) => self.resolve(inner, t.map(|t| time.apply(t, &self.supplied)), read),
            Expr::Sum(terms) => terms.iter().for_each(|term| self.resolve(term, t, read)),
            Expr::Else(first, fallback) => {
                let of_first = t.filter(|&t| self.expr(first, t));
                self.resolve(first, of_first, read);
                fallback.iter().for_each(|fallback| self.resolve(fallback, t.xor(of_first), read));
            }
            Expr::Switch(arms) => {
                for (index, arm) in arms.iter().enumerate() {
                    self.resolve(arm, t.filter(|t| t.rem_euclid(arms.len() as i32) == index as i32), read);
                }
            }
        }
    }
}
