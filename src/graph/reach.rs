//! How far a graph reaches in time, and whether its work may be cut into tiles.
//!
//! The engine would like to cut a long chunk into short *tiles*, and compute each from the frames
//! near it. That gives the same values only if every output depends on nearby frames alone. The
//! *radius* of a node bounds how near: it is the largest sum of time offsets on any path from the
//! node to a source. Signs are ignored, so a radius can be larger than the true context.
//!
//! ```text
//! x                              radius 0
//! h(t) reads x(t-2), x(t+1)      radius 2
//! y(t) reads h(t), h(t+3)        radius 5, and local: y(100) needs only frames in 95..=105
//! r(t) reads y(t), r(t-1)        not local: r(100) depends on every earlier frame
//! ```

use super::{Expr, Graph, Group, Node, Op, Source, Time, lcm};
use crate::error::{Result, ensure};
use crate::limits;

/// How a graph depends on time.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The largest radius of any node. It counts one trip round each cycle. It leaves out the last
    /// window on a path, if that window's input ends where the features do.
    pub frames: usize,
    /// Whether a long chunk may be cut into tiles. That takes two things: an output depends only
    /// on features within `frames` of it, and shifting the features by a multiple of `period`
    /// shifts the outputs alike.
    pub is_local: bool,
    /// Whether the graph is local and has no optional input, such as nnet3's `IfDefined`. More
    /// context then changes nothing, so neighbouring chunks may be merged.
    pub is_exact: bool,
    /// The number of frames after which all roundings and switches of time repeat.
    pub period: usize,
    pub has_cycle: bool,
}

/// How one node depends on time.
#[derive(Clone, Copy, Default)]
struct Dependence {
    /// The node's radius, as [`Reach::frames`] counts it.
    radius: usize,
    /// Its radius with every window of finite width counted.
    radius_with_windows: usize,
    /// Whether its rows change with time, because they are made from the features or from noise.
    varies: bool,
    /// Whether it reads the i-vector by a relative time. The i-vector exists only at time 0, so
    /// such a node cannot be shifted.
    is_tied_to_time_zero: bool,
    /// Whether it stops being computable where the features end, give or take its radius.
    is_bounded: bool,
}

impl Graph {
    /// How the graph depends on time. Fails if the radius or the period is beyond
    /// [`limits::CONTEXT`].
    pub fn reach(&self) -> Result<Reach> {
        let has_cycle = self.groups.iter().any(|group| group.is_cycle);
        let mut is_local = !has_cycle;
        let mut has_optional_tap = false;
        let mut dependences = vec![Dependence::default(); self.nodes.len()];
        for group in &self.groups {
            for id in group.nodes.clone() {
                let node = &self.nodes[id];
                if matches!(node.op, Op::Window(_)) {
                    is_local = false;
                }
                for leaf in node.leaves() {
                    // Every output, however late, would read this one frame.
                    if leaf.is_fixed && dependences[leaf.node].varies {
                        is_local = false;
                    }
                    has_optional_tap |= leaf.is_optional;
                }
                dependences[id] = dependence_of(node, &dependences);
            }
            if group.is_cycle {
                self.add_trip_round_cycle(group, &mut dependences);
            }
        }
        if dependences[self.output].is_tied_to_time_zero {
            is_local = false;
        }

        let radii = dependences.iter().map(|dependence| dependence.radius);
        let frames = radii.max().unwrap_or(0);
        let all_exprs = self.nodes.iter().flat_map(Node::exprs);
        let period = all_exprs.map(period_of).fold(1, lcm);
        ensure!(
            frames.max(period) <= limits::CONTEXT,
            "the model's context or period is beyond the limit of {} frames",
            limits::CONTEXT
        );
        Ok(Reach {
            frames,
            is_local,
            is_exact: is_local && !has_optional_tap,
            period,
            has_cycle,
        })
    }

    /// Gives every node of a cycle the cycle's largest radius, plus all its delays. A path may
    /// enter the cycle anywhere, and take any of those delays before it leaves.
    fn add_trip_round_cycle(&self, cycle: &Group, dependences: &mut [Dependence]) {
        let trip: usize = self.delays_within(cycle).sum();
        let members = &mut dependences[cycle.nodes.clone()];
        let mut radius = 0;
        let mut radius_with_windows = 0;
        for member in members.iter() {
            radius = member.radius.max(radius);
            radius_with_windows = member.radius_with_windows.max(radius_with_windows);
        }
        for member in members {
            member.radius = radius + trip;
            member.radius_with_windows = radius_with_windows + trip;
        }
    }
}

/// Derives a node's dependence from those of the nodes that it reads.
fn dependence_of(node: &Node, of_nodes: &[Dependence]) -> Dependence {
    let is_features = matches!(node.op, Op::Source(Source::Features));
    let has_bounded_input = any_is_bounded(&node.inputs, of_nodes);
    let mut own = Dependence {
        radius: 0,
        radius_with_windows: 0,
        varies: is_features || matches!(node.op, Op::Source(Source::Noise(..))),
        is_tied_to_time_zero: matches!(node.op, Op::Source(Source::Ivector)),
        is_bounded: is_features || has_bounded_input || any_is_bounded(&node.operands, of_nodes),
    };
    for leaf in node.leaves() {
        let source = of_nodes[leaf.node];
        let radius = source.radius.saturating_add(leaf.distance);
        let radius_with_windows = source.radius_with_windows.saturating_add(leaf.distance);
        own.radius = own.radius.max(radius);
        own.radius_with_windows = own.radius_with_windows.max(radius_with_windows);
        if !leaf.is_fixed {
            own.varies |= source.varies;
            own.is_tied_to_time_zero |= source.is_tied_to_time_zero;
        }
    }
    if let Op::Window(window) = node.op {
        let input_radius = own.radius_with_windows;
        if !window.is_unbounded() {
            own.radius_with_windows += window.radius();
        }
        // A window skips frames that do not exist. If its input ends with the features, there is
        // nothing to find further out, however wide the window is.
        own.radius = if has_bounded_input {
            input_radius
        } else {
            own.radius_with_windows
        };
    }
    own
}

/// Whether `expr` stops being computable where the features end, give or take its radius.
fn is_bounded(expr: &Expr, of_nodes: &[Dependence]) -> bool {
    match expr {
        Expr::Tap { node, .. } => of_nodes[*node].is_bounded,
        Expr::At(Time::Fixed(_), _) | Expr::Else(_, None) => false,
        Expr::Sum(terms) => any_is_bounded(terms, of_nodes),
        _ => expr.children().all(|child| is_bounded(child, of_nodes)),
    }
}

fn any_is_bounded(exprs: &[Expr], of_nodes: &[Dependence]) -> bool {
    exprs.iter().any(|expr| is_bounded(expr, of_nodes))
}

/// The number of frames after which the roundings and switches in `expr` all repeat.
fn period_of(expr: &Expr) -> usize {
    let own = match expr {
        Expr::At(Time::Floor(period), _) => *period as usize,
        Expr::Switch(arms) => arms.len(),
        _ => 1,
    };
    expr.children().map(period_of).fold(own, lcm)
}
