//! The times at which each node is needed, for all lengths of utterance at once.
//!
//! A grid may hold more times than are needed, and some that are not computable. A needed time that it lacks is never
//! computable.

use std::ops::Range;

use super::grid::common_step;
use super::{Expr, Framing, Graph, Grid, NodeId, Op, Source, Time, Window};
use crate::error::{Result, bail, ensure};
use crate::limits;

/// Times further out than this count as having no bound.
const FAR: i64 = 8 * limits::CONTEXT as i64;
/// The bounds in a cycle settle after one pass for each delay on a path, and real cycles have one or two.
const MOST_PASSES: usize = 32;

/// Nothing is computable before `first`, or more than `last` after the end.
#[derive(Clone, Copy, PartialEq)]
struct Extent {
    first: i64,
    last: i64,
}

impl Extent {
    const ALL: Self = Self {
        first: -(1 << 50),
        last: 1 << 50,
    };

    fn overlap(self, other: Self) -> Self {
        Self {
            first: self.first.max(other.first),
            last: self.last.min(other.last),
        }
    }

    fn hull(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }

    fn trim(self, grid: Grid) -> Grid {
        if grid.is_single() {
            return grid;
        }
        let first =
            grid.first + ((self.first - grid.first).max(0) + grid.step - 1) / grid.step * grid.step;
        Grid {
            first,
            last: grid.last.min(self.last).max(first),
            grows: grid.grows || grid.last > self.last,
            ..grid
        }
    }
}

pub struct Demand {
    pub framing: Framing,
    /// For each node. All nodes of a cycle have the same.
    pub grids: Vec<Grid>,
    extents: Vec<Extent>,
}

/// A tap from one node of a cycle to another.
struct Link {
    reader: NodeId,
    source: NodeId,
    shift: i64,
}

impl Demand {
    pub fn new(graph: &Graph, framing: Framing) -> Result<Self> {
        let count = graph.nodes.len();
        let mut demand = Self {
            framing,
            grids: vec![Grid::single(0); count],
            extents: vec![Extent::ALL; count],
        };
        for group in &graph.groups {
            for _ in 0..if group.is_cycle { MOST_PASSES } else { 1 } {
                group
                    .nodes
                    .clone()
                    .for_each(|id| demand.extents[id] = demand.node_extent(graph, id));
            }
        }
        let mut needs = vec![None; count];
        demand.ask(
            &Expr::whole(graph.output, graph.output_dim()),
            framing.outputs(),
            &mut needs,
        );
        for group in graph.groups.iter().rev() {
            let asked = needs[group.nodes.clone()]
                .iter()
                .flatten()
                .copied()
                .reduce(Grid::union);
            let asked = asked.unwrap_or(Grid::single(0));
            let mut settle = || {
                let grid = if group.is_cycle {
                    demand.cycle_grid(graph, &group.nodes, asked)?
                } else {
                    asked
                };
                for id in group.nodes.clone() {
                    let node = &graph.nodes[id];
                    let read = match node.op {
                        Op::Window(window) => demand.summed(window, &node.inputs[0], grid)?,
                        _ => grid,
                    };
                    ensure!(
                        read.last - read.first <= FAR,
                        "it reads frames further apart than the limit of {FAR}"
                    );
                    node.inputs
                        .iter()
                        .for_each(|input| demand.ask(input, read, &mut needs));
                    node.operands
                        .iter()
                        .for_each(|operand| demand.ask(operand, grid, &mut needs));
                    demand.grids[id] = grid;
                }
                Ok(())
            };
            settle().map_err(|error: crate::Error| {
                error.in_component(&graph.nodes[group.nodes.start].name)
            })?;
        }
        Ok(demand)
    }

    /// The times of its input that a window sums, for its outputs on `grid`.
    pub fn summed(&self, window: Window, input: &Expr, grid: Grid) -> Result<Grid> {
        let step = i64::from(window.step);
        ensure!(
            window.period % window.step == 0 || common_step(grid.first, grid.step) % step == 0,
            "its output period is no multiple of its input period"
        );
        let first = grid.first + (-grid.first).rem_euclid(step) + i64::from(window.first);
        let last = first.max(grid.last + i64::from(window.last));
        Ok(self.extent(input).trim(Grid {
            first,
            step,
            last,
            grows: grid.grows,
        }))
    }

    fn node_extent(&self, graph: &Graph, id: NodeId) -> Extent {
        let node = &graph.nodes[id];
        let overlap = |exprs: &[Expr]| {
            exprs
                .iter()
                .map(|expr| self.extent(expr))
                .fold(Extent::ALL, Extent::overlap)
        };
        let inputs = overlap(&node.inputs);
        overlap(&node.operands).overlap(match node.op {
            Op::Source(Source::Features) => self.supplied(),
            Op::Window(window) => Extent {
                first: inputs.first - i64::from(window.last),
                last: inputs.last - i64::from(window.first),
            },
            _ => inputs,
        })
    }

    fn supplied(&self) -> Extent {
        let Grid { first, last, .. } = self.framing.supplied();
        Extent { first, last }
    }

    fn extent(&self, expr: &Expr) -> Extent {
        let children = expr.children().map(|child| self.extent(child));
        let join = match expr {
            Expr::Tap { node, .. } => return self.extents[*node],
            Expr::At(Time::Fixed(_), _) | Expr::Else(_, None) => return Extent::ALL,
            Expr::At(Time::Clamped(_), _) => return self.supplied(),
            Expr::Sum(_) => Extent::overlap,
            _ => Extent::hull,
        };
        let Extent { first, last } = children.reduce(join).unwrap_or(Extent::ALL);
        match *expr {
            Expr::At(Time::Shift(frames), _) => Extent {
                first: first - i64::from(frames),
                last: last - i64::from(frames),
            },
            Expr::At(Time::Floor(period), _) => Extent {
                first,
                last: last + i64::from(period) - 1,
            },
            _ => Extent { first, last },
        }
    }

    fn ask(&self, expr: &Expr, grid: Grid, needs: &mut [Option<Grid>]) {
        match expr {
            Expr::Tap { node, .. } => {
                let grid = self.extents[*node].trim(grid);
                needs[*node] = Some(needs[*node].map_or(grid, |earlier| earlier.union(grid)));
            }
            Expr::At(time, inner) => self.ask(inner, grid.through(*time, self.framing), needs),
            _ => expr
                .children()
                .for_each(|child| self.ask(child, grid, needs)),
        }
    }

    /// Extends what is asked of a cycle to where its recurrence starts.
    fn cycle_grid(&self, graph: &Graph, members: &Range<NodeId>, asked: Grid) -> Result<Grid> {
        let mut links = Vec::new();
        for reader in members.clone() {
            let node = &graph.nodes[reader];
            ensure!(
                !matches!(node.op, Op::Window(_)),
                "its recurrence passes through a sum over frames"
            );
            node.exprs()
                .try_for_each(|expr| collect_links(expr, members, (reader, Some(0)), &mut links))?;
        }
        let is_forward = links.iter().all(|link| link.shift <= 0);
        ensure!(
            is_forward || links.iter().all(|link| link.shift >= 0),
            "its recurrence reads both past and future"
        );
        // Distances count against the direction of the recurrence.
        let distance = |first: i64, last: i64| if is_forward { -first } else { last };
        let bound = |id: NodeId| {
            Some(distance(self.extents[id].first, self.extents[id].last)).filter(|&far| far < FAR)
        };
        let nearest = distance(asked.first, asked.last);
        let mut furthest: Vec<i64> = members
            .clone()
            .map(|id| bound(id).unwrap_or(nearest))
            .collect();
        for _ in 0..MOST_PASSES {
            let before = furthest.clone();
            for link in links
                .iter()
                .rev()
                .filter(|link| bound(link.source).is_none())
            {
                let [reader, source] = [link.reader, link.source].map(|id| id - members.start);
                furthest[source] = furthest[source].max(furthest[reader] + link.shift.abs());
            }
            if furthest == before {
                let step = links
                    .iter()
                    .fold(asked.step, |step, link| common_step(step, link.shift))
                    .max(1);
                let more = furthest.into_iter().fold(nearest, i64::max) - nearest;
                return Ok(match is_forward {
                    true => Grid {
                        first: asked.first - more / step * step,
                        step,
                        ..asked
                    },
                    false => Grid {
                        last: asked.last + more,
                        step,
                        grows: true,
                        ..asked
                    },
                });
            }
        }
        bail!("its recurrence has no first frame, since all that it reads is optional")
    }
}

/// `shift` is that of the path so far, if the path is a plain shift.
fn collect_links(
    expr: &Expr,
    members: &Range<NodeId>,
    (reader, shift): (NodeId, Option<i64>),
    links: &mut Vec<Link>,
) -> Result<()> {
    let shift = match (expr, shift) {
        (&Expr::Tap { node, .. }, Some(shift)) if members.contains(&node) => {
            links.push(Link {
                reader,
                source: node,
                shift,
            });
            None
        }
        (Expr::Tap { node, .. }, None) if members.contains(node) => {
            bail!("its recurrence has no constant delay")
        }
        (&Expr::At(Time::Shift(frames), _), _) => shift.map(|shift| shift + i64::from(frames)),
        (Expr::At(..), _) => None,
        _ => shift,
    };
    expr.children()
        .try_for_each(|child| collect_links(child, members, (reader, shift), links))
}
