//! An optimised graph, with what the planner and both back ends need to know of each node.

use std::sync::Arc;

use super::diagonal::split_diagonal_layers;
use crate::error::Result;
use crate::graph::{Graph, Node, NodeId, Op, Reach};
use crate::matrix::Matrix;
use crate::ops::{Precision, Reduction, RowOp, Stage, Tap, Unary};
use crate::tuning;

/// All that is known of a model before any utterance is seen, apart from its weights.
pub struct Program {
    /// Its multiplies hold no weights. Those have gone to the back end.
    pub graph: Graph,
    pub reach: Reach,
    /// For each node.
    pub wiring: Vec<Wiring>,
    /// The number of weights in all the multiplies.
    pub weight_count: usize,
    /// For each node, the index of its group.
    pub group_of: Vec<usize>,
    /// For each group, the nodes that no later group reads. Their memory is free once it has run.
    pub freed_after: Vec<Vec<NodeId>>,
}

/// A node's expressions, flattened for the kernels.
///
/// A *tap* is a range of the columns of another node. Which row is read depends on the time, and is
/// in the plan.
pub struct Wiring {
    /// One for each leaf: those of the inputs, then those of the operands.
    pub taps: Vec<Tap>,
    /// For each tap, the node that it reads.
    pub sources: Vec<NodeId>,
    /// How many of the taps belong to the inputs. Each of the rest is one operand.
    pub inputs: usize,
    /// The floats from one of this node's rows to the next, in working memory.
    pub stride: usize,
    /// The work of one row, if the node is a multiply.
    pub multiply_adds: usize,
    /// Whether an input is *raw*: it comes from a source, such as the features, with no
    /// nonlinearity on the way.
    has_raw_input: bool,
}

impl Wiring {
    /// The precision of this node's multiply, in a network that runs in `wanted`.
    ///
    /// Raw features are always multiplied in f32. Their columns differ too much in scale to share
    /// a few bits.
    pub fn precision(&self, wanted: Precision) -> Precision {
        if self.has_raw_input {
            Precision::F32
        } else {
            wanted
        }
    }

    /// `is_raw` tells for each earlier node whether it comes from a source through no nonlinearity.
    fn new(node: &Node, is_raw: &[bool]) -> Self {
        let mut taps = Vec::new();
        let mut sources = Vec::new();
        let mut target = 0;
        for expr in node.exprs() {
            for leaf in expr.leaves() {
                taps.push(Tap {
                    column: leaf.column,
                    width: leaf.width,
                    scale: leaf.scale,
                    target,
                });
                sources.push(leaf.node);
            }
            target += expr.dim();
        }
        let inputs = taps.len() - node.operands.len();
        Self {
            has_raw_input: sources[..inputs].iter().any(|&source| is_raw[source]),
            taps,
            sources,
            inputs,
            stride: row_stride(node.dim),
            multiply_adds: multiply_adds_per_row(node),
        }
    }
}

/// The matrices of each node. A back end consumes them one node at a time, so a model is never in
/// memory twice.
pub type Weights = Vec<Vec<Arc<Matrix>>>;

impl Program {
    /// Describes an [optimised](Graph::optimize) graph, and takes its weights out for a back end.
    pub fn new(mut graph: Graph) -> Result<(Self, Weights)> {
        split_diagonal_layers(&mut graph);
        let reach = graph.reach()?;
        let group_of = graph.group_of();
        let wiring = wire_nodes(&graph);
        let freed_after = find_last_reads(&wiring, &group_of, graph.groups.len());
        let weights: Weights = graph.nodes.iter_mut().map(take_weights).collect();
        let matrices = weights.iter().flatten();
        let weight_count = matrices.map(|matrix| matrix.rows() * matrix.cols()).sum();
        let program = Self {
            graph,
            reach,
            wiring,
            weight_count,
            group_of,
            freed_after,
        };
        Ok((program, weights))
    }

    /// Whether a step computes this node's rows into working memory. The host writes those of the
    /// sources, and the output has a buffer of its own.
    pub fn is_intermediate(&self, node: NodeId) -> bool {
        node != self.graph.output && !self.graph.nodes[node].is_source()
    }

    pub fn is_in_cycle(&self, node: NodeId) -> bool {
        self.graph.groups[self.group_of[node]].is_cycle
    }

    /// The nodes that are sources, in order.
    pub fn source_nodes(&self) -> impl Iterator<Item = NodeId> {
        let nodes = &self.graph.nodes;
        (0..nodes.len()).filter(|&id| nodes[id].is_source())
    }

    /// The floats in the longest row of any node.
    pub fn widest_row(&self) -> usize {
        let strides = self.wiring.iter().map(|wiring| wiring.stride);
        strides.max().unwrap_or(0)
    }
}

fn wire_nodes(graph: &Graph) -> Vec<Wiring> {
    let mut is_raw = vec![false; graph.nodes.len()];
    let mut all_wiring = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        let wiring = Wiring::new(node, &is_raw);
        is_raw[id] = (node.is_source() || wiring.has_raw_input) && !has_nonlinearity(node);
        all_wiring.push(wiring);
    }
    all_wiring
}

/// For each group, the nodes of which it is the last reader.
fn find_last_reads(wiring: &[Wiring], group_of: &[usize], group_count: usize) -> Vec<Vec<NodeId>> {
    let mut last_reader = group_of.to_vec();
    for (reader, wiring) in wiring.iter().enumerate() {
        for &source in &wiring.sources {
            last_reader[source] = last_reader[source].max(group_of[reader]);
        }
    }
    let mut nodes_by_group = vec![Vec::new(); group_count];
    for (node, group) in last_reader.into_iter().enumerate() {
        nodes_by_group[group].push(node);
    }
    nodes_by_group
}

fn take_weights(node: &mut Node) -> Vec<Arc<Matrix>> {
    match &mut node.op {
        Op::Linear(linear) => std::mem::take(&mut linear.weights),
        _ => Vec::new(),
    }
}

fn multiply_adds_per_row(node: &Node) -> usize {
    let Op::Linear(linear) = &node.op else {
        return 0;
    };
    let mut multiply_adds = 0;
    for block in &linear.blocks {
        let inputs: usize = block.runs.iter().map(|run| run.width).sum();
        multiply_adds += linear.weights[block.weights].rows() * inputs;
    }
    multiply_adds
}

/// The floats from one row of `dim` columns to the next. Each row starts on a cache line. A
/// multiple of a large power of two would map all rows to the same few sets of the cache, so such a
/// stride is made longer.
fn row_stride(dim: usize) -> usize {
    let stride = dim.next_multiple_of(tuning::ROW_ALIGNMENT_FLOATS);
    if stride.is_multiple_of(tuning::CROWDED_STRIDE_FLOATS) {
        stride + tuning::ROW_ALIGNMENT_FLOATS
    } else {
        stride
    }
}

/// Whether a node applies an activation function, after which its columns are alike in scale.
fn has_nonlinearity(node: &Node) -> bool {
    let is_nonlinear_stage = |stage: &Stage| match stage {
        Stage::Map(Unary::Times(_) | Unary::Plus(_)) => false,
        Stage::Map(_) => true,
        Stage::Scale(_) | Stage::Shift(_) | Stage::With(_) => false,
    };
    let is_nonlinear_op = match node.op {
        Op::Row(RowOp::Softmax { .. }) => true,
        Op::Row(RowOp::Reduce(reduction, _)) => reduction != Reduction::Sum,
        _ => false,
    };
    is_nonlinear_op || node.stages.iter().any(is_nonlinear_stage)
}
