//! Whether a graph can stream, and how its nodes keep in step if it does.
//!
//! A stream advances by whole *periods*, after which all subsampling and rounding of time repeat. For
//! each period, a node computes the latest rows that the period's outputs read. Take `out(t)`, which
//! reads `h(t - 3)` and `h(t + 3)`, and `h(t)`, which reads `x(t - 1)` to `x(t + 1)`. With an output
//! at every third frame, the period is 3:
//!
//! ```text
//! origin     x            h     out
//!   -6       -4 -3 -2    -3     -6      warm-up
//!   -3       -1  0  1     0     -3      warm-up
//!    0        2  3  4     3      0      needs frame 4, so the lookahead is 4
//!    3        5  6  7     6      3
//! ```
//!
//! The first output needs more than one period of the lower nodes. So the call that gives it starts
//! earlier, by the *warm-up*, and drops the outputs before time 0.

use crate::error::{Result, ensure};
use crate::graph::{Demand, Graph, Grid, Node, Op, Source, lcm};
use crate::limits;

/// All in frames.
#[derive(Clone, Copy)]
pub struct Pace {
    /// From one output to the next.
    pub stride: i64,
    pub period: i64,
    /// The output at `t` waits for the frame at `t + lookahead`.
    pub lookahead: i64,
    /// A multiple of the period.
    pub warm_up: i64,
    /// How many of the latest frames a later call may still read.
    pub kept_frames: i64,
}

impl Pace {
    /// `demand` is that of a stream.
    pub fn new(graph: &Graph, demand: &Demand) -> Result<Self> {
        let stride = demand.framing.outputs().step;
        let mut pace = Self {
            stride,
            period: period_of(graph, stride as usize)? as i64,
            lookahead: 0,
            warm_up: 0,
            kept_frames: 0,
        };
        let mut earliest_frame = 0;
        for (node, &grid) in graph.nodes.iter().zip(&demand.grids) {
            let part = pace.part_of(grid);
            let periods = (part.first - grid.first + pace.period - 1) / pace.period;
            pace.warm_up = pace.warm_up.max(periods * pace.period);
            if matches!(node.op, Op::Source(Source::Features)) {
                pace.lookahead = pace.lookahead.max(grid.last);
                earliest_frame = earliest_frame.min(part.first);
            }
        }
        // After a call, fewer frames than a period and its lookahead lie beyond the next origin.
        pace.kept_frames = pace.period + pace.lookahead - earliest_frame;
        Ok(pace)
    }

    /// The times of `whole` that a call computes, counted from its origin. The end of this grid is
    /// 0 for a call of one period.
    pub fn part_of(self, whole: Grid) -> Grid {
        if !whole.grows {
            return whole;
        }
        let last_output = self.period - self.stride;
        let reached = Grid {
            last: whole.last + last_output,
            ..whole
        };
        let last = last_time_of(reached);
        Grid {
            first: last - self.period + whole.step,
            last,
            ..whole
        }
    }
}

/// The latest time in step with `grid` that does not pass its bound, where the end is 0.
pub fn last_time_of(grid: Grid) -> i64 {
    grid.last - (grid.last - grid.first).rem_euclid(grid.step)
}

/// A multiple of the step of every grid.
fn period_of(graph: &Graph, stride: usize) -> Result<usize> {
    let mut period = lcm(stride, graph.reach()?.period);
    for node in &graph.nodes {
        if let Op::Window(window) = node.op {
            period = lcm(period, lcm(window.period as usize, window.step as usize));
        }
    }
    ensure!(
        period <= limits::CONTEXT,
        "its period is beyond the limit of {} frames",
        limits::CONTEXT
    );
    Ok(period)
}

/// Fails, naming the component, if a node needs rows that no cache of a fixed size could hold.
pub fn check_locality(graph: &Graph) -> Result<()> {
    // For each node, whether it is made from the features.
    let mut varies = vec![false; graph.nodes.len()];
    for group in &graph.groups {
        let nodes = &graph.nodes[group.nodes.clone()];
        let group_varies = nodes.iter().any(|node| {
            matches!(node.op, Op::Source(Source::Features))
                || node.leaves().iter().any(|leaf| varies[leaf.node])
        });
        varies[group.nodes.clone()].fill(group_varies);
        for node in nodes {
            check_node(node, &varies).map_err(|error| error.in_component(&node.name))?;
        }
    }
    Ok(())
}

fn check_node(node: &Node, varies: &[bool]) -> Result<()> {
    if let Op::Window(window) = node.op {
        ensure!(!window.is_unbounded(), "it sums over the whole utterance");
    }
    let reads_fixed_frame = node
        .leaves()
        .iter()
        .any(|leaf| leaf.is_fixed && varies[leaf.node]);
    ensure!(
        !reads_fixed_frame,
        "it reads one frame for the whole utterance"
    );
    Ok(())
}
