//! An optimised graph, with what the planner and both back ends want to know of each node.

use std::sync::Arc;

use crate::error::Result;
use crate::graph::{Graph, Node, NodeId, Op, Reach};
use crate::matrix::Matrix;
use crate::ops::{Precision, Reduction, RowOp, Stage, Tap, Unary};

pub struct Program {
    /// Its multiplies have given their weights away.
    pub graph: Graph,
    pub reach: Reach,
    pub wiring: Vec<Wiring>,
    pub weight_count: usize,
    pub group_of: Vec<usize>,
    /// For each group, the nodes that nothing reads after it.
    pub dying: Vec<Vec<NodeId>>,
}

pub struct Wiring {
    /// One for each leaf: those of the inputs, then those of the operands.
    pub taps: Vec<Tap>,
    /// The node that each tap reads.
    pub sources: Vec<NodeId>,
    pub inputs: usize,
    /// Floats from one row to the next in working memory.
    pub stride: usize,
    pub multiply_adds: usize,
    /// Whether an input comes from a source through no nonlinearity. The columns of such inputs differ too much in
    /// scale to share a few bits.
    reads_features: bool,
}

impl Wiring {
    /// What this node multiplies with in a network that uses `wanted`.
    pub fn precision(&self, wanted: Precision) -> Precision {
        if self.reads_features {
            Precision::F32
        } else {
            wanted
        }
    }
}

/// The matrices of each node. A back end takes them one node at a time, so a model is never in memory twice.
pub type Weights = Vec<Vec<Arc<Matrix>>>;

/// Rows start on cache lines, and never a power of two apart, which would crowd them into a few cache sets.
fn stride_for(dim: usize) -> usize {
    let stride = dim.next_multiple_of(16);
    if stride.is_multiple_of(128) {
        stride + 16
    } else {
        stride
    }
}

fn has_nonlinearity(node: &Node) -> bool {
    let bends = |stage: &Stage| matches!(stage, Stage::Map(map) if !matches!(map, Unary::Times(_) | Unary::Plus(_)));
    node.stages.iter().any(bends)
        || matches!(
            node.op,
            Op::Row(
                RowOp::Softmax { .. }
                    | RowOp::Reduce(Reduction::Max | Reduction::Norm(_) | Reduction::LogSum, _)
            )
        )
}

impl Program {
    pub fn new(mut graph: Graph) -> Result<(Self, Weights)> {
        super::diagonal::find_blocks(&mut graph);
        let (reach, group_of) = (graph.reach()?, graph.group_of());
        let (mut wiring, mut weights, mut last_read) = (Vec::new(), Vec::new(), group_of.clone());
        let mut is_raw = vec![false; graph.nodes.len()];
        for (id, node) in graph.nodes.iter_mut().enumerate() {
            let (mut taps, mut sources, mut target) = (Vec::new(), Vec::new(), 0);
            for expr in node.exprs() {
                for leaf in expr.leaves() {
                    taps.push(Tap {
                        column: leaf.column,
                        width: leaf.width,
                        scale: leaf.scale,
                        target,
                    });
                    sources.push(leaf.node);
                    last_read[leaf.node] = last_read[leaf.node].max(group_of[id]);
                }
                target += expr.dim();
            }
            let (mut multiply_adds, mut own) = (0, Vec::new());
            if let Op::Linear(linear) = &mut node.op {
                own = std::mem::take(&mut linear.weights);
                for block in &linear.blocks {
                    multiply_adds += own[block.weights].rows()
                        * block.runs.iter().map(|run| run.width).sum::<usize>();
                }
            }
            let inputs = taps.len() - node.operands.len();
            let reads_features = sources[..inputs].iter().any(|&source| is_raw[source]);
            is_raw[id] =
                (reads_features || matches!(node.op, Op::Source(_))) && !has_nonlinearity(node);
            wiring.push(Wiring {
                taps,
                sources,
                inputs,
                stride: stride_for(node.dim),
                multiply_adds,
                reads_features,
            });
            weights.push(own);
        }
        let mut dying = vec![Vec::new(); graph.groups.len()];
        last_read
            .into_iter()
            .enumerate()
            .for_each(|(node, group)| dying[group].push(node));
        let weight_count = weights
            .iter()
            .flatten()
            .map(|matrix| matrix.as_slice().len())
            .sum();
        Ok((
            Self {
                graph,
                reach,
                wiring,
                weight_count,
                group_of,
                dying,
            },
            weights,
        ))
    }

    /// Whether a node's rows are computed into working memory. Those of sources and of the output lie elsewhere.
    pub fn is_intermediate(&self, node: NodeId) -> bool {
        node != self.graph.output && !matches!(self.graph.nodes[node].op, Op::Source(_))
    }
}
