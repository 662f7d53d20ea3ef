//! The one graph that every model is lowered to. It knows no model family.
//!
//! A node is a sequence of rows indexed by time. Its row at `t` is `op` applied to its `inputs` at `t`, laid side by
//! side, and then its `stages`. That row exists, or is *computable*, if all of those inputs and operands are.

mod builder;
mod demand;
mod expr;
mod grid;
mod hoist;
mod legalize;
mod order;
mod reach;
pub mod reference;
mod simplify;
mod source;
mod times;

use std::ops::Range;
use std::sync::Arc;

pub use builder::{Builder, Term, check_dim};
pub use demand::Demand;
pub use expr::{Expr, Leaf, Time};
pub use grid::{Framing, Grid};
pub use reach::Reach;
pub(crate) use reach::{gcd, lcm};
pub use source::{Noise, Source, Supply};
pub use times::Computable;

use crate::error::Result;
use crate::matrix::Matrix;
use crate::ops::{Block, Moments, RowOp, Stage};

pub type NodeId = usize;

/// Nodes are sorted: each reads only earlier ones, or ones in its own cycle.
#[derive(Clone)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub output: NodeId,
    /// Runs of nodes that are computed together: one node, or all of a cycle.
    pub groups: Vec<Group>,
}

#[derive(Clone)]
pub struct Group {
    pub nodes: Range<NodeId>,
    pub is_cycle: bool,
}

#[derive(Clone, Default)]
pub struct Node {
    /// The component that it came from, for messages and profiles.
    pub name: Arc<str>,
    pub dim: usize,
    pub op: Op,
    pub inputs: Vec<Expr>,
    pub stages: Vec<Stage>,
    /// One for each [`Stage::With`], in order.
    pub operands: Vec<Expr>,
}

#[derive(Clone, Default)]
pub enum Op {
    Source(Source),
    #[default]
    Copy,
    Linear(Linear),
    Row(RowOp),
    Window(Window),
}

/// The runs of its blocks all name tap 0, which stands for the whole input, until `legalize` cuts them by tap.
#[derive(Clone)]
pub struct Linear {
    pub weights: Vec<Arc<Matrix>>,
    pub blocks: Vec<Block>,
}

/// Sums those frames among `t + first`, `t + first + step` ... `t + last` that exist. At least one must.
#[derive(Clone, Copy, PartialEq)]
pub struct Window {
    pub first: i32,
    pub last: i32,
    pub step: i32,
    /// Only multiples of this are computable.
    pub period: i32,
    pub moments: Moments,
}

impl Window {
    pub const UTTERANCE: Self = Self {
        first: -(1 << 30),
        last: 1 << 30,
        step: 1,
        period: 1,
        moments: Moments {
            count: false,
            squares: false,
        },
    };

    /// The window's frames at `t` that lie in `within`.
    pub fn frames(self, t: i32, within: &Range<i32>) -> impl Iterator<Item = i32> + use<> {
        let (first, step) = (i64::from(t) + i64::from(self.first), i64::from(self.step));
        let skipped = ((i64::from(within.start) - first).max(0) + step - 1) / step;
        let end = (i64::from(t) + i64::from(self.last) + 1).min(within.end.into());
        (first + skipped * step..end)
            .step_by(step as usize)
            .map(|frame| frame as i32)
    }
}

impl Node {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.inputs.iter().chain(&self.operands)
    }

    fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.inputs.iter_mut().chain(&mut self.operands)
    }

    /// Those of the inputs, then those of the operands.
    pub fn leaves(&self) -> Vec<Leaf> {
        self.exprs().flat_map(Expr::leaves).collect()
    }
}

impl Graph {
    pub fn output_dim(&self) -> usize {
        self.nodes[self.output].dim
    }

    /// Merges nodes, and leaves the weights as they are.
    pub fn simplify(self) -> Result<Self> {
        simplify::simplify(self)
    }

    /// Simplifies, and reorders and splits weights where that saves work.
    pub fn fuse(self) -> Result<Self> {
        hoist::hoist(simplify::reorder_weights(self.simplify()?))
    }

    /// Fuses, and leaves every node in a form that the kernels take.
    pub fn optimize(self) -> Result<Self> {
        legalize::legalize(self.fuse()?)
    }

    /// How many leaves read each node. Being the output counts as one.
    fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.nodes.len()];
        self.nodes
            .iter()
            .flat_map(Node::leaves)
            .for_each(|leaf| uses[leaf.node] += 1);
        uses[self.output] += 1;
        uses
    }

    /// The index of each node's group.
    pub fn group_of(&self) -> Vec<usize> {
        self.groups
            .iter()
            .enumerate()
            .flat_map(|(index, group)| group.nodes.clone().map(move |_| index))
            .collect()
    }

    /// Adds a node, and returns all its columns. The graph must be sorted again afterwards.
    fn push(&mut self, node: Node) -> Expr {
        let all = Expr::whole(self.nodes.len(), node.dim);
        self.nodes.push(node);
        all
    }
}
