//! The one graph that every model is lowered to. It knows no model family.
//!
//! A *node* is a sequence of rows, indexed by time. Its row at time `t` is made in three steps: its
//! `inputs` at `t` are laid side by side, its `op` is applied to them, and its `stages` then change
//! the result element by element. An input is an [`Expr`]: columns of other nodes, perhaps at other
//! times. Each range of one node's columns in it is a *tap*. A TDNN layer is one node:
//!
//! ```text
//! inputs   x(t - 1), x(t), x(t + 1)
//! op       multiply by the weights
//! stages   add the bias, clamp at zero
//! ```
//!
//! A row is *computable* if everything that it reads is. Given frames 0 to 9 of `x`, the layer
//! above is computable at times 1 to 8.
//!
//! A [`Builder`] makes a graph, and [`Graph::optimize`] prepares it for the engine. [`Reach`],
//! [`Computable`] and [`Demand`] tell how it depends on time. [`reference`] defines its values.

mod builder;
mod context;
mod demand;
mod expr;
mod grid;
mod hoist;
mod integers;
mod legalize;
mod order;
mod reach;
pub mod reference;
mod reorder;
mod simplify;
mod source;
mod times;
mod weights;
mod window;

use std::ops::Range;
use std::sync::Arc;

pub use builder::{Builder, ColumnGroup, Declared, Term, check_dim};
pub use context::FrameContext;
pub use demand::Demand;
pub use expr::{Expr, Leaf, PlainRead, Time};
pub use grid::{Framing, Grid};
pub(crate) use integers::{gcd, lcm};
pub use reach::Reach;
pub use source::{Noise, Source, Supply};
pub use times::{Computable, PlainReads};
pub use weights::{Formula, Function, Weights};
pub use window::Window;

use crate::error::Result;
use crate::matrix::Matrix;
use crate::ops::{Block, RowOp, Run, Stage};

/// An index into [`Graph::nodes`]. Sorting the graph, as every pass does, changes it.
pub type NodeId = usize;

/// A network with one output.
#[derive(Clone)]
pub struct Graph {
    /// Sorted: each node reads only earlier nodes, or nodes of its own cycle.
    pub nodes: Vec<Node>,
    pub output: NodeId,
    /// Covers `nodes`, in order.
    pub groups: Vec<Group>,
    /// Whether a run fails if its output holds NaN or infinity.
    pub requires_finite_output: bool,
    /// The matrices of multiplies that have a [`Formula`]. Empty unless the model is traced.
    /// [`simplify`](Self::simplify) leaves this true, but the other passes make new matrices.
    pub traced: Vec<Weights>,
}

/// Nodes that are computed together: either one node, or all the nodes of a cycle.
///
/// A cycle is a recurrence. Its nodes read each other's rows, at least once at another time.
#[derive(Clone)]
pub struct Group {
    pub nodes: Range<NodeId>,
    pub is_cycle: bool,
}

/// A sequence of rows, and how each row is computed.
#[derive(Clone, Default)]
pub struct Node {
    /// The name of the component that it came from, for messages and profiles.
    pub name: Arc<str>,
    /// The number of columns in a row.
    pub dim: usize,
    pub op: Op,
    /// Laid side by side, these are the input of `op`.
    pub inputs: Vec<Expr>,
    /// Element-by-element work on the result of `op`, in order.
    pub stages: Vec<Stage>,
    /// The second argument of each [`Stage::With`], in order.
    pub operands: Vec<Expr>,
}

/// What a node does to its inputs, before its stages.
#[derive(Clone, Default)]
pub enum Op {
    /// Has no inputs. Its rows come from outside the graph.
    Source(Source),
    /// Passes the inputs on unchanged.
    #[default]
    Copy,
    /// Multiplies by weights.
    Linear(Linear),
    /// Works across the columns of one row, as a softmax does.
    Row(RowOp),
    /// Sums its one input over a range of frames.
    Window(Window),
}

/// A dense, block-diagonal or convolutional multiply. Each block makes some of the output columns.
///
/// Until [`Graph::optimize`], every run of a block names tap 0 and counts columns across all the
/// node's inputs. After it, a run names one input and counts columns within that input.
#[derive(Clone)]
pub struct Linear {
    /// Each matrix has one row for each output column of a block that uses it.
    pub weights: Vec<Arc<Matrix>>,
    pub blocks: Vec<Block>,
}

impl Linear {
    /// The work of one row. It reads `weights`, so call it before the engine takes those out.
    pub fn multiply_adds_per_row(&self) -> u64 {
        let mut total = 0;
        for block in &self.blocks {
            let outputs = self.weights[block.weights].rows();
            let inputs: usize = block.runs.iter().map(|run| run.width).sum();
            total += outputs as u64 * inputs as u64;
        }
        total
    }

    /// Multiplies the whole input by one matrix.
    pub fn dense(weights: Matrix) -> Self {
        let block = Block {
            weights: 0,
            target: 0,
            runs: vec![Run::of_whole_matrix(0, weights.cols())],
        };
        Self {
            weights: vec![Arc::new(weights)],
            blocks: vec![block],
        }
    }
}

impl Node {
    /// Everything that the node reads: its inputs, then its operands.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.inputs.iter().chain(&self.operands)
    }

    fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.inputs.iter_mut().chain(&mut self.operands)
    }

    /// The leaves of the inputs, then those of the operands.
    pub fn leaves(&self) -> Vec<Leaf> {
        self.exprs().flat_map(Expr::leaves).collect()
    }

    /// One for each of its [leaves](Self::leaves), if they are all plain and one row of each is all
    /// that the node needs.
    fn plain_reads(&self) -> Option<Vec<PlainRead>> {
        if matches!(self.op, Op::Source(_) | Op::Window(_)) {
            return None;
        }
        let own_time = PlainRead {
            node: 0,
            time: 0,
            is_fixed: false,
        };
        let mut reads = Vec::new();
        for expr in self.exprs() {
            expr.collect_plain_reads(own_time, &mut reads)?;
        }
        Some(reads)
    }

    /// The number of columns of all the inputs together.
    pub fn input_dim(&self) -> usize {
        self.inputs.iter().map(Expr::dim).sum()
    }

    pub fn is_source(&self) -> bool {
        matches!(self.op, Op::Source(_))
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

    /// Simplifies, and then reorders and splits weights where that saves work.
    pub fn fuse(self) -> Result<Self> {
        let simplified = self.simplify()?;
        let reordered = reorder::reorder_weights(simplified);
        hoist::hoist(reordered)
    }

    /// Fuses, and then brings every node into a form that the kernels take.
    pub fn optimize(self) -> Result<Self> {
        legalize::legalize(self.fuse()?)
    }

    /// For each node, the index of its group.
    pub fn group_of(&self) -> Vec<usize> {
        let mut group_of = vec![0; self.nodes.len()];
        for (index, group) in self.groups.iter().enumerate() {
            group_of[group.nodes.clone()].fill(index);
        }
        group_of
    }

    /// The delay, in frames, of every tap from one node of `cycle` to another. Most are 0.
    pub fn delays_within(&self, cycle: &Group) -> impl Iterator<Item = usize> {
        self.nodes[cycle.nodes.clone()]
            .iter()
            .flat_map(Node::leaves)
            .filter(|leaf| cycle.nodes.contains(&leaf.node))
            .map(|leaf| leaf.distance)
    }

    /// For each node, how many taps read it. Being the output counts as one.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut use_counts = vec![0; self.nodes.len()];
        for leaf in self.nodes.iter().flat_map(Node::leaves) {
            use_counts[leaf.node] += 1;
        }
        use_counts[self.output] += 1;
        use_counts
    }

    /// The node that `expr` reads, if it reads all of that node, at the same time and unscaled,
    /// and nothing else reads that node. A pass may change or absorb such a node.
    pub fn sole_source(&self, expr: &Expr, use_counts: &[usize]) -> Option<NodeId> {
        let Expr::Tap {
            node, width, scale, ..
        } = *expr
        else {
            return None;
        };
        let is_whole = width == self.nodes[node].dim && scale == 1.0;
        (is_whole && use_counts[node] == 1).then_some(node)
    }

    /// Adds a node, and returns all its columns. The graph must be sorted again afterwards.
    fn push(&mut self, node: Node) -> Expr {
        let all_columns = Expr::whole(self.nodes.len(), node.dim);
        self.nodes.push(node);
        all_columns
    }
}
