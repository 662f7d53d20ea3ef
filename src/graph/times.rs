//! At which times each node is computable, given the times at which features are supplied.
//!
//! The answer is a table with a flag for each node and time, filled from the sources to the output.
//! A row is *computable* if all that it must read is. The scheduler needs the table because an
//! *optional* input, such as nnet3's `IfDefined`, is read only where it is computable. An nnet3
//! model's context is found from it too.
//!
//! ```text
//! time                                     -1  0  1  2  3  4  5
//! x, supplied at 0..5                       .  #  #  #  #  #  .
//! h(t) reads x(t-1), x(t+1)                 .  .  #  #  #  .  .
//! r(t) reads h(t), IfDefined(r(t-1))        .  .  #  #  #  .  .
//! ```
//!
//! Here `r(1)` reads zeros in place of `r(0)`, and that is where the recurrence starts.

use std::ops::Range;

use super::expr::arm_index;
use super::{Expr, Graph, Group, Node, NodeId, Op, PlainRead, Reach, Source, Time, Window};
use crate::error::{Result, ensure};
use crate::limits;

const ALL_TIMES: Range<i32> = i32::MIN..i32::MAX;

fn overlap(one: Range<i32>, other: Range<i32>) -> Range<i32> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// Which rows of each node are computable, for one chunk.
pub struct Computable {
    /// The times that the table covers. All others count as not computable.
    pub span: Range<i32>,
    /// The work that the table took: an upper bound on how often a tap was looked at.
    pub steps: usize,
    /// The times at which there are features.
    supplied: Range<i32>,
    /// The times at which there is an i-vector.
    ivector_times: Range<i32>,
    /// For each node, a flag for each time of `span`.
    flags: Vec<Vec<bool>>,
    /// For each node, a range outside which it is not computable. Only that range is searched,
    /// which saves most of the span in a model with a wide context.
    bounds: Vec<Range<i32>>,
}

/// For each node of a graph, a [`PlainRead`] for each of its taps, if they are all plain.
pub struct PlainReads(Vec<Option<Vec<PlainRead>>>);

impl PlainReads {
    pub fn new(graph: &Graph) -> Self {
        Self(graph.nodes.iter().map(Node::plain_reads).collect())
    }

    pub fn of(&self, node: NodeId) -> Option<&[PlainRead]> {
        self.0[node].as_deref()
    }
}

impl Computable {
    /// Fills a table that is exact for the times in `wanted`, and for all that those depend on.
    pub fn new(
        graph: &Graph,
        reach: Reach,
        supplied: Range<i32>,
        ivector_times: Range<i32>,
        wanted: Range<i32>,
    ) -> Result<Self> {
        let plain_reads = PlainReads::new(graph);
        Self::with_plain_reads(graph, &plain_reads, reach, supplied, ivector_times, wanted)
    }

    /// As [`new`](Self::new), for a caller that makes many tables and keeps the graph's reads.
    pub fn with_plain_reads(
        graph: &Graph,
        plain_reads: &PlainReads,
        reach: Reach,
        supplied: Range<i32>,
        ivector_times: Range<i32>,
        wanted: Range<i32>,
    ) -> Result<Self> {
        // A computable row may lie `reach.frames` outside the features, and read as far again. Time
        // 0 is always covered, since i-vectors and constants are read there.
        let margin = 2 * reach.frames as i32 + 1;
        let start = supplied.start.min(wanted.start).min(0) - margin;
        let end = supplied.end.max(wanted.end).max(1) + margin;
        let span = start..end;

        let node_count = graph.nodes.len();
        ensure!(
            span.len().saturating_mul(node_count) <= limits::PLAN_ENTRIES,
            "{node_count} nodes over {} frames are more than the limit of {} in one chunk",
            span.len(),
            limits::PLAN_ENTRIES
        );
        let mut table = Self {
            flags: (0..node_count).map(|_| vec![false; span.len()]).collect(),
            bounds: vec![span.clone(); node_count],
            span,
            steps: 0,
            supplied,
            ivector_times,
        };
        for group in &graph.groups {
            table.fill_group(graph, plain_reads, group)?;
        }
        Ok(table)
    }

    /// Fails if `steps`, which may be summed over several tables, is beyond the limit.
    pub fn check_steps(steps: usize) -> Result<()> {
        ensure!(
            steps <= limits::PLAN_STEPS,
            "finding the frames that can be computed takes more steps than the limit of {}",
            limits::PLAN_STEPS
        );
        Ok(())
    }

    /// Whether node `id` is computable at time `t`.
    pub fn is_node_computable(&self, id: NodeId, t: i32) -> bool {
        self.span.contains(&t) && self.flags[id][(t - self.span.start) as usize]
    }

    /// The times that a window at `t` sums: those of its frames at which `input` is computable.
    pub fn summed_frames(&self, window: Window, input: &Expr, t: i32) -> impl Iterator<Item = i32> {
        let candidates = overlap(self.bounds_of_expr(input), self.span.clone());
        window
            .frames(t, &candidates)
            .filter(move |&frame| self.is_expr_computable(input, frame))
    }

    /// Works out what `expr` reads at time `t`, and calls `read` once for each tap, from left to
    /// right, with the tap's node and the time that it reads.
    ///
    /// The time is `None` for a tap in a branch that is not taken. Such taps are still reported,
    /// so that the calls always line up with [`Expr::leaves`].
    pub fn resolve(&self, expr: &Expr, t: Option<i32>, read: &mut impl FnMut(NodeId, Option<i32>)) {
        match expr {
            Expr::Tap { node, .. } => read(*node, t),
            Expr::At(time, inner) => {
                let inner_time = t.and_then(|t| time.apply(t, &self.supplied));
                self.resolve(inner, inner_time, read);
            }
            Expr::Sum(terms) => {
                for term in terms {
                    self.resolve(term, t, read);
                }
            }
            Expr::Else(first, fallback) => {
                let takes_first = t.is_some_and(|t| self.is_expr_computable(first, t));
                self.resolve(first, if takes_first { t } else { None }, read);
                if let Some(fallback) = fallback {
                    self.resolve(fallback, if takes_first { None } else { t }, read);
                }
            }
            Expr::Switch(arms) => {
                let taken = t.map(|t| arm_index(arms, t));
                for (index, arm) in arms.iter().enumerate() {
                    self.resolve(arm, if taken == Some(index) { t } else { None }, read);
                }
            }
        }
    }

    /// Fills the flags of a group. A cycle is swept until nothing changes, which must happen
    /// because flags are only ever set. The direction alternates, so that a recurrence in either
    /// direction spreads over the whole chunk in few sweeps.
    fn fill_group(&mut self, graph: &Graph, plain_reads: &PlainReads, group: &Group) -> Result<()> {
        let mut is_forward = true;
        loop {
            let mut changed = false;
            for id in group.nodes.clone() {
                changed |= self.sweep(id, &graph.nodes[id], plain_reads.of(id), is_forward)?;
            }
            if !group.is_cycle || !changed {
                return Ok(());
            }
            is_forward = !is_forward;
        }
    }

    /// Flags the times at which a node has become computable. Returns whether there were any.
    fn sweep(
        &mut self,
        id: NodeId,
        node: &Node,
        plain_reads: Option<&[PlainRead]>,
        is_forward: bool,
    ) -> Result<bool> {
        let bounds = overlap(self.bounds_of_node(node), self.span.clone());
        self.bounds[id] = bounds.clone();
        let tap_count = match plain_reads {
            Some(reads) => reads.len(),
            None => node.leaves().len(),
        };
        self.steps += bounds.len() * tap_count.max(1);
        Self::check_steps(self.steps)?;

        if let Some(reads) = plain_reads {
            return Ok(self.sweep_at_once(id, reads, bounds));
        }

        let mut changed = false;
        for offset in 0..bounds.len() as i32 {
            let t = if is_forward {
                bounds.start + offset
            } else {
                bounds.end - 1 - offset
            };
            let index = (t - self.span.start) as usize;
            if !self.flags[id][index] && self.has_all_that_it_reads(node, t) {
                self.flags[id][index] = true;
                changed = true;
            }
        }
        Ok(changed)
    }

    /// [`sweep`](Self::sweep) for a node whose reads are all plain. Within its `bounds`, each shifted
    /// time lies in the table.
    fn sweep_at_once(&mut self, id: NodeId, reads: &[PlainRead], bounds: Range<i32>) -> bool {
        let is_missing =
            |read: &PlainRead| read.is_fixed && !self.is_node_computable(read.node, read.time);
        if bounds.is_empty() || reads.iter().any(is_missing) {
            return false;
        }
        let index_of = |time: i32| (time - self.span.start) as usize;
        let mut flags = vec![true; bounds.len()];
        for read in reads.iter().filter(|read| !read.is_fixed) {
            let source_flags = &self.flags[read.node][index_of(bounds.start + read.time)..];
            for (flag, source_flag) in flags.iter_mut().zip(source_flags) {
                *flag &= source_flag;
            }
        }
        let old_flags = &mut self.flags[id][index_of(bounds.start)..index_of(bounds.end)];
        let changed = *old_flags != flags;
        old_flags.copy_from_slice(&flags);
        changed
    }

    fn has_all_that_it_reads(&self, node: &Node, t: i32) -> bool {
        if !self.are_all_computable(&node.operands, t) {
            return false;
        }
        match &node.op {
            Op::Source(Source::Features) => self.supplied.contains(&t),
            Op::Source(Source::Ivector) => self.ivector_times.contains(&t),
            Op::Source(Source::Absent) => false,
            Op::Source(Source::Constant(_) | Source::Noise(..)) => true,
            Op::Window(window) if t % window.period != 0 => false,
            Op::Window(window) => {
                let mut frames = self.summed_frames(*window, &node.inputs[0], t);
                frames.next().is_some()
            }
            Op::Copy | Op::Linear(_) | Op::Row(_) => self.are_all_computable(&node.inputs, t),
        }
    }

    fn are_all_computable(&self, exprs: &[Expr], t: i32) -> bool {
        exprs.iter().all(|expr| self.is_expr_computable(expr, t))
    }

    fn is_expr_computable(&self, expr: &Expr, t: i32) -> bool {
        match expr {
            Expr::Tap { node, .. } => self.is_node_computable(*node, t),
            Expr::At(time, inner) => time
                .apply(t, &self.supplied)
                .is_some_and(|t| self.is_expr_computable(inner, t)),
            Expr::Sum(terms) => self.are_all_computable(terms, t),
            Expr::Else(_, None) => true,
            Expr::Else(first, Some(fallback)) => {
                self.is_expr_computable(fallback, t) || self.is_expr_computable(first, t)
            }
            Expr::Switch(arms) => self.is_expr_computable(&arms[arm_index(arms, t)], t),
        }
    }

    /// A range outside which `node` is not computable. It need not be tight.
    fn bounds_of_node(&self, node: &Node) -> Range<i32> {
        match node.op {
            Op::Source(Source::Features) => self.supplied.clone(),
            Op::Window(_) => ALL_TIMES,
            _ => node
                .exprs()
                .map(|expr| self.bounds_of_expr(expr))
                .fold(ALL_TIMES, overlap),
        }
    }

    /// A range outside which `expr` is not computable. It need not be tight.
    fn bounds_of_expr(&self, expr: &Expr) -> Range<i32> {
        match expr {
            Expr::Tap { node, .. } => self.bounds[*node].clone(),
            Expr::At(Time::Shift(frames), inner) => {
                let Range { start, end } = self.bounds_of_expr(inner);
                start.saturating_sub(*frames)..end.saturating_sub(*frames)
            }
            Expr::At(Time::Floor(period), inner) => {
                let Range { start, end } = self.bounds_of_expr(inner);
                start..end.saturating_add(*period)
            }
            Expr::At(Time::Clamped(_), _) => self.supplied.clone(),
            Expr::Sum(terms) => terms
                .iter()
                .map(|term| self.bounds_of_expr(term))
                .fold(ALL_TIMES, overlap),
            Expr::At(Time::Fixed(_), _) | Expr::Else(..) | Expr::Switch(_) => ALL_TIMES,
        }
    }
}
