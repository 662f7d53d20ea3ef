//! Which times are computable from the frames supplied, and so how much context a model has.

use std::ops::Range;

use super::{Expr, Graph, Node, NodeId, Op, Reach, Source, Time, Window};
use crate::error::{Result, ensure};
use crate::limits;

const ALL_TIMES: Range<i32> = i32::MIN..i32::MAX;

fn overlap(one: Range<i32>, other: Range<i32>) -> Range<i32> {
    one.start.max(other.start)..one.end.min(other.end)
}

pub struct Computable {
    pub supplied: Range<i32>,
    /// The times that were looked at. All others count as not computable.
    pub span: Range<i32>,
    /// The work that it took: how often a tap was looked at, at most.
    pub steps: usize,
    nodes: Vec<Vec<bool>>,
    /// No node is computable outside its hull. That spares a model with a wide context most of the span.
    hulls: Vec<Range<i32>>,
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
        let span = supplied.start.min(wanted.start).min(0) - margin
            ..supplied.end.max(wanted.end).max(1) + margin;
        let (entries, limit) = (
            span.len().saturating_mul(graph.nodes.len()),
            limits::PLAN_ENTRIES,
        );
        ensure!(
            entries <= limit,
            "{} nodes over {} frames are more than the limit of {limit} in one chunk",
            graph.nodes.len(),
            span.len()
        );
        let nodes = graph
            .nodes
            .iter()
            .map(|_| vec![false; span.len()])
            .collect();
        let mut times = Self {
            nodes,
            hulls: vec![span.clone(); graph.nodes.len()],
            supplied,
            span,
            steps: 0,
        };
        for group in &graph.groups {
            // Nothing ever stops being computable, so a cycle settles.
            for is_forward in [true, false].into_iter().cycle() {
                let mut grew = false;
                for id in group.nodes.clone() {
                    grew |= times.sweep(id, &graph.nodes[id], &ivector, is_forward)?;
                }
                if !(grew && group.is_cycle) {
                    break;
                }
            }
        }
        Ok(times)
    }

    pub fn check_steps(steps: usize) -> Result<()> {
        let limit = limits::PLAN_STEPS;
        ensure!(
            steps <= limit,
            "finding the frames that can be computed takes more steps than the limit of {limit}"
        );
        Ok(())
    }

    fn hull(&self, expr: &Expr) -> Range<i32> {
        match *expr {
            Expr::Tap { node, .. } => self.hulls[node].clone(),
            Expr::At(Time::Shift(frames), ref inner) => {
                let Range { start, end } = self.hull(inner);
                start.saturating_sub(frames)..end.saturating_sub(frames)
            }
            Expr::At(Time::Floor(period), ref inner) => {
                let Range { start, end } = self.hull(inner);
                start..end.saturating_add(period)
            }
            Expr::At(Time::Clamped(_), _) => self.supplied.clone(),
            Expr::Sum(ref terms) => terms
                .iter()
                .map(|term| self.hull(term))
                .fold(ALL_TIMES, overlap),
            _ => ALL_TIMES,
        }
    }

    /// Returns whether any time was added.
    fn sweep(
        &mut self,
        id: NodeId,
        node: &Node,
        ivector: &Range<i32>,
        is_forward: bool,
    ) -> Result<bool> {
        let own = match node.op {
            Op::Source(Source::Features) => self.supplied.clone(),
            Op::Window(_) => ALL_TIMES,
            _ => node
                .exprs()
                .map(|expr| self.hull(expr))
                .fold(ALL_TIMES, overlap),
        };
        self.hulls[id] = overlap(own, self.span.clone());
        let (mut grew, hull) = (false, self.hulls[id].clone());
        self.steps += hull.len() * node.leaves().len().max(1);
        Self::check_steps(self.steps)?;
        for t in (0..hull.len() as i32).map(|step| {
            if is_forward {
                hull.start + step
            } else {
                hull.end - 1 - step
            }
        }) {
            let index = (t - self.span.start) as usize;
            let is_new = !self.nodes[id][index]
                && node.operands.iter().all(|operand| self.expr(operand, t))
                && match &node.op {
                    Op::Source(Source::Features) => self.supplied.contains(&t),
                    Op::Source(Source::Ivector) => ivector.contains(&t),
                    Op::Source(source) => *source != Source::Absent,
                    Op::Window(window) => {
                        t % window.period == 0
                            && self.frames(*window, &node.inputs[0], t).next().is_some()
                    }
                    _ => node.inputs.iter().all(|input| self.expr(input, t)),
                };
            self.nodes[id][index] |= is_new;
            grew |= is_new;
        }
        Ok(grew)
    }

    pub fn node(&self, id: NodeId, t: i32) -> bool {
        self.span.contains(&t) && self.nodes[id][(t - self.span.start) as usize]
    }

    fn expr(&self, expr: &Expr, t: i32) -> bool {
        match expr {
            Expr::Tap { node, .. } => self.node(*node, t),
            Expr::At(time, inner) => time
                .apply(t, &self.supplied)
                .is_some_and(|t| self.expr(inner, t)),
            Expr::Sum(terms) => terms.iter().all(|term| self.expr(term, t)),
            Expr::Else(first, fallback) => fallback
                .as_ref()
                .is_none_or(|fallback| self.expr(fallback, t) || self.expr(first, t)),
            Expr::Switch(arms) => self.expr(&arms[t.rem_euclid(arms.len() as i32) as usize], t),
        }
    }

    /// The times that a window at `t` sums.
    pub fn frames(&self, window: Window, input: &Expr, t: i32) -> impl Iterator<Item = i32> {
        window
            .frames(t, &overlap(self.hull(input), self.span.clone()))
            .filter(move |&frame| self.expr(input, frame))
    }

    /// Tells `read` the node and time of each leaf in turn, or `None` for a leaf that is not used at `t`.
    pub fn resolve(&self, expr: &Expr, t: Option<i32>, read: &mut impl FnMut(NodeId, Option<i32>)) {
        match expr {
            Expr::Tap { node, .. } => read(*node, t),
            Expr::At(time, inner) => {
                self.resolve(inner, t.and_then(|t| time.apply(t, &self.supplied)), read)
            }
            Expr::Sum(terms) => terms.iter().for_each(|term| self.resolve(term, t, read)),
            Expr::Else(first, fallback) => {
                let of_first = t.filter(|&t| self.expr(first, t));
                self.resolve(first, of_first, read);
                fallback
                    .iter()
                    .for_each(|fallback| self.resolve(fallback, t.xor(of_first), read));
            }
            Expr::Switch(arms) => {
                for (index, arm) in arms.iter().enumerate() {
                    self.resolve(
                        arm,
                        t.filter(|t| t.rem_euclid(arms.len() as i32) == index as i32),
                        read,
                    );
                }
            }
        }
    }
}
