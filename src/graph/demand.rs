//! The times at which each node is needed, for all lengths of utterance at once.
//!
//! The ONNX export computes each node on one [`Grid`] of times. This module finds those grids by
//! walking back from the output: a node's grid is the union of what its readers ask of it. Take
//! `out(t)`, which reads `h(t - 3)` and `h(t + 3)`, and `h(t)`, which reads `x(t - 1)` and
//! `x(t + 1)`. With an output at every third frame:
//!
//! ```text
//! node   first   step   last
//! out      0      3     end
//! h       -3      3     end + 3
//! x       -4      1     end + 4
//! ```
//!
//! A grid may hold more times than are needed: above, `x` is never read at a multiple of 3. It may
//! also hold times that are not computable. It lacks a needed time only if that time is never
//! computable.
//!
//! The *end* stands for the utterance's length; `grid.rs` defines it.

use super::{Expr, Framing, Graph, Grid, Group, Node, NodeId, Op, Source, Time, Window, gcd};
use crate::error::{Result, bail, ensure};
use crate::limits;

/// A time further out than this counts as having no bound. It is well beyond any allowed context.
const FAR: i64 = 8 * limits::CONTEXT as i64;
/// The bounds in a cycle settle after one pass for each delay on a path through it. Real cycles
/// have one or two, so bounds that still move after this many passes are taken to move for ever.
const MAX_PASSES: usize = 32;

/// Bounds on where something is computable: never before `first`, and never later than `last`
/// frames after the end.
#[derive(Clone, Copy)]
struct Extent {
    first: i64,
    last: i64,
}

impl Extent {
    /// No bound. The numbers are beyond any time, yet leave room for shifts to be added.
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

    /// The smallest extent that holds both.
    fn hull(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }

    /// Drops the times of `grid` that lie outside this extent, but always leaves one.
    fn trim(self, grid: Grid) -> Grid {
        if grid.is_single() {
            return grid;
        }
        let too_early_by = (self.first - grid.first).max(0);
        let skipped_steps = (too_early_by + grid.step - 1) / grid.step;
        let first = grid.first + skipped_steps * grid.step;
        // An extent's `last` counts from the end, so a grid that is cut off there grows.
        let is_cut_off = grid.last > self.last;
        Grid {
            first,
            step: grid.step,
            last: grid.last.min(self.last).max(first),
            grows: grid.grows || is_cut_off,
        }
    }
}

/// The grid on which each node must be computed, for the outputs that `framing` wants.
pub struct Demand {
    pub framing: Framing,
    /// For each node. All the nodes of a cycle have the same grid.
    pub grids: Vec<Grid>,
    /// For each node, where it can be computable.
    extents: Vec<Extent>,
    /// Whether more frames may follow the end, as they do in a stream.
    is_open_ended: bool,
}

/// For each node, the union of what its readers have asked of it so far.
type Requests = [Option<Grid>];

impl Demand {
    /// Finds the grid of every node. Fails, naming the component, if a recurrence or a window has
    /// no grid that describes it.
    pub fn new(graph: &Graph, framing: Framing) -> Result<Self> {
        Self::find(graph, framing, false)
    }

    /// As [`Self::new`], where the end is that of the outputs so far. A grid then reaches as far
    /// as its readers look ahead, since the features may go on.
    pub fn of_stream(graph: &Graph, framing: Framing) -> Result<Self> {
        Self::find(graph, framing, true)
    }

    fn find(graph: &Graph, framing: Framing, is_open_ended: bool) -> Result<Self> {
        let node_count = graph.nodes.len();
        let mut demand = Self {
            framing,
            grids: vec![Grid::single(0); node_count],
            extents: vec![Extent::ALL; node_count],
            is_open_ended,
        };
        demand.find_extents(graph);

        let mut requests = vec![None; node_count];
        let output = Expr::whole(graph.output, graph.output_dim());
        demand.request(&output, framing.outputs(), &mut requests);
        // In reverse order, every reader of a group has asked before the group's grid is chosen.
        for group in graph.groups.iter().rev() {
            let name = &graph.nodes[group.nodes.start].name;
            demand
                .choose_grid(graph, group, &mut requests)
                .map_err(|error| error.in_component(name))?;
        }
        Ok(demand)
    }

    /// A grid that holds every time that is read when the times of `grid` are mapped by `time`.
    pub fn through(&self, grid: Grid, time: Time) -> Grid {
        let mut read = grid.through(time, self.framing);
        if let Time::Clamped(shift) = time
            && self.is_open_ended
        {
            read.last = read.first.max(grid.last + i64::from(shift.max(0)));
        }
        read
    }

    /// The times of `input` that a window sums, to give its outputs on `grid`.
    pub fn summed(&self, window: Window, input: &Expr, grid: Grid) -> Result<Grid> {
        let step = i64::from(window.step);
        // The frames of all outputs lie on one grid only if each output is a multiple of the step.
        let outputs_are_aligned =
            window.period % window.step == 0 || gcd(grid.first, grid.step) % step == 0;
        ensure!(
            outputs_are_aligned,
            "its output period is no multiple of its input period"
        );
        let first_aligned_output = grid.first + (-grid.first).rem_euclid(step);
        let first = first_aligned_output + i64::from(window.first);
        let frames = Grid {
            first,
            step,
            last: first.max(grid.last + i64::from(window.last)),
            grows: grid.grows,
        };
        Ok(self.extent_of_expr(input).trim(frames))
    }

    /// Narrows the extent of each node, from the sources to the output.
    fn find_extents(&mut self, graph: &Graph) {
        for group in &graph.groups {
            let passes = if group.is_cycle { MAX_PASSES } else { 1 };
            for _ in 0..passes {
                for id in group.nodes.clone() {
                    self.extents[id] = self.extent_of_node(&graph.nodes[id]);
                }
            }
        }
    }

    fn extent_of_node(&self, node: &Node) -> Extent {
        let of_inputs = self.extent_of_all(&node.inputs);
        let of_op = match node.op {
            Op::Source(Source::Features) => self.extent_of_features(),
            // A window needs only one of its frames.
            Op::Window(window) => Extent {
                first: of_inputs.first - i64::from(window.last),
                last: of_inputs.last - i64::from(window.first),
            },
            _ => of_inputs,
        };
        of_op.overlap(self.extent_of_all(&node.operands))
    }

    fn extent_of_features(&self) -> Extent {
        let Grid { first, last, .. } = self.framing.supplied();
        let last = if self.is_open_ended {
            Extent::ALL.last
        } else {
            last
        };
        Extent { first, last }
    }

    /// Where all of `exprs` can be computable at once.
    fn extent_of_all(&self, exprs: &[Expr]) -> Extent {
        exprs
            .iter()
            .map(|expr| self.extent_of_expr(expr))
            .fold(Extent::ALL, Extent::overlap)
    }

    fn extent_of_expr(&self, expr: &Expr) -> Extent {
        let of_children = expr.children().map(|child| self.extent_of_expr(child));
        match expr {
            Expr::Tap { node, .. } => self.extents[*node],
            Expr::At(Time::Fixed(_), _) | Expr::Else(_, None) => Extent::ALL,
            Expr::At(Time::Clamped(_), _) => self.extent_of_features(),
            Expr::At(Time::Shift(frames), inner) => {
                let inner = self.extent_of_expr(inner);
                Extent {
                    first: inner.first - i64::from(*frames),
                    last: inner.last - i64::from(*frames),
                }
            }
            Expr::At(Time::Floor(period), inner) => {
                let inner = self.extent_of_expr(inner);
                Extent {
                    first: inner.first,
                    last: inner.last + i64::from(*period) - 1,
                }
            }
            Expr::Sum(_) => of_children.reduce(Extent::overlap).unwrap_or(Extent::ALL),
            Expr::Else(_, Some(_)) | Expr::Switch(_) => {
                of_children.reduce(Extent::hull).unwrap_or(Extent::ALL)
            }
        }
    }

    /// Asks each node that `expr` reads for the times that `expr` needs on `grid`.
    fn request(&self, expr: &Expr, grid: Grid, requests: &mut Requests) {
        match expr {
            Expr::Tap { node, .. } => {
                let wanted = self.extents[*node].trim(grid);
                requests[*node] = match requests[*node] {
                    Some(earlier) => Some(earlier.union(wanted)),
                    None => Some(wanted),
                };
            }
            Expr::At(time, inner) => {
                self.request(inner, self.through(grid, *time), requests);
            }
            _ => {
                for child in expr.children() {
                    self.request(child, grid, requests);
                }
            }
        }
    }

    /// Gives a group the grid that meets all requests to it, and makes the group's own requests.
    fn choose_grid(&mut self, graph: &Graph, group: &Group, requests: &mut Requests) -> Result<()> {
        let of_members = requests[group.nodes.clone()].iter().flatten().copied();
        let mut grid = of_members.reduce(Grid::union).unwrap_or(Grid::single(0));
        if group.is_cycle {
            grid = self.extend_to_start(&Recurrence::new(graph, group)?, grid)?;
        }
        for id in group.nodes.clone() {
            let node = &graph.nodes[id];
            let input_grid = match node.op {
                Op::Window(window) => self.summed(window, &node.inputs[0], grid)?,
                _ => grid,
            };
            ensure!(
                input_grid.last - input_grid.first <= FAR,
                "it reads frames further apart than the limit of {FAR}"
            );
            for input in &node.inputs {
                self.request(input, input_grid, requests);
            }
            for operand in &node.operands {
                self.request(operand, grid, requests);
            }
            self.grids[id] = grid;
        }
        Ok(())
    }

    /// Extends the grid that is requested of a cycle to the time where its recurrence starts.
    /// Each row depends on the rows before it, so all of those must be computed too.
    fn extend_to_start(&self, recurrence: &Recurrence, requested: Grid) -> Result<Grid> {
        ensure!(
            recurrence.is_forward || !self.is_open_ended,
            "its recurrence runs backward from the end"
        );
        let requested_depth = recurrence.depth_of(requested.first, requested.last);
        let extension = self.depth_of_start(recurrence, requested_depth)? - requested_depth;

        let mut step = requested.step;
        for link in &recurrence.links {
            step = gcd(step, link.shift);
        }
        let step = step.max(1);

        let mut grid = Grid { step, ..requested };
        if recurrence.is_forward {
            grid.first -= extension / step * step;
        } else {
            grid.last += extension;
            grid.grows = true;
        }
        Ok(grid)
    }

    /// The greatest [depth](Recurrence::depth_of) at which any node of a cycle is needed.
    ///
    /// A node with a bounded extent is needed as far as that bound. A node without one is needed
    /// as far as its readers are, plus their delays.
    fn depth_of_start(&self, recurrence: &Recurrence, requested_depth: i64) -> Result<i64> {
        let bound_of = |id: NodeId| {
            let extent = self.extents[id];
            let depth = recurrence.depth_of(extent.first, extent.last);
            (depth < FAR).then_some(depth)
        };
        let members = &recurrence.cycle.nodes;
        let mut depths: Vec<i64> = members
            .clone()
            .map(|id| bound_of(id).unwrap_or(requested_depth))
            .collect();
        for _ in 0..MAX_PASSES {
            let mut grew = false;
            for link in recurrence.links.iter().rev() {
                let needed_depth = depths[link.reader - members.start] + link.shift.abs();
                let source_depth = &mut depths[link.source - members.start];
                if bound_of(link.source).is_none() && needed_depth > *source_depth {
                    *source_depth = needed_depth;
                    grew = true;
                }
            }
            if !grew {
                return Ok(depths.into_iter().fold(requested_depth, i64::max));
            }
        }
        bail!("its recurrence has no first frame, since all that it reads is optional")
    }
}

/// A cycle whose delays are constant and all point the same way.
struct Recurrence<'a> {
    cycle: &'a Group,
    links: Vec<Link>,
    /// Whether it reads the past, and so runs from the start of the utterance to its end.
    is_forward: bool,
}

/// A tap within a cycle: `reader` at time `t` reads `source` at `t + shift`.
struct Link {
    reader: NodeId,
    source: NodeId,
    shift: i64,
}

impl<'a> Recurrence<'a> {
    fn new(graph: &Graph, cycle: &'a Group) -> Result<Self> {
        let mut recurrence = Self {
            cycle,
            links: Vec::new(),
            is_forward: true,
        };
        for reader in cycle.nodes.clone() {
            let node = &graph.nodes[reader];
            ensure!(
                !matches!(node.op, Op::Window(_)),
                "its recurrence passes through a sum over frames"
            );
            for expr in node.exprs() {
                recurrence.collect_links(reader, expr, Some(0))?;
            }
        }
        let reads_past = recurrence.links.iter().any(|link| link.shift < 0);
        let reads_future = recurrence.links.iter().any(|link| link.shift > 0);
        ensure!(
            !(reads_past && reads_future),
            "its recurrence reads both past and future"
        );
        recurrence.is_forward = !reads_future;
        Ok(recurrence)
    }

    /// Adds a link for each tap of `expr` that stays in the cycle. `shift` is the sum of the
    /// shifts above `expr`, or `None` if the time was mapped in any other way.
    fn collect_links(&mut self, reader: NodeId, expr: &Expr, shift: Option<i64>) -> Result<()> {
        match expr {
            &Expr::Tap { node: source, .. } if self.cycle.nodes.contains(&source) => {
                let Some(shift) = shift else {
                    bail!("its recurrence has no constant delay")
                };
                self.links.push(Link {
                    reader,
                    source,
                    shift,
                });
            }
            Expr::At(Time::Shift(frames), inner) => {
                let total = shift.map(|shift| shift + i64::from(*frames));
                self.collect_links(reader, inner, total)?;
            }
            Expr::At(_, inner) => self.collect_links(reader, inner, None)?,
            _ => {
                for child in expr.children() {
                    self.collect_links(reader, child, shift)?;
                }
            }
        }
        Ok(())
    }

    /// How far the times `first..=last` reach toward where the recurrence starts: before time 0
    /// for a forward recurrence, and after the end for a backward one.
    fn depth_of(&self, first: i64, last: i64) -> i64 {
        if self.is_forward { -first } else { last }
    }
}
