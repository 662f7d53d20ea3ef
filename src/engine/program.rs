//! An optimised graph, with what the planner and both back ends need to know of each node.

use std::sync::Arc;

use super::diagonal::split_diagonal_layers;
use super::mixtures::absorb_softmaxes;
use crate::error::Result;
use crate::graph::{Expr, Graph, Node, NodeId, Op, PlainReads, Reach, Source, Time};
use crate::matrix::{Device, Matrix};
use crate::ops::{Precision, Reduction, RowOp, Stage, Tap, Unary};
use crate::tuning;

/// All that is known of a model before any utterance is seen, apart from its weights.
pub struct Program {
    /// Its multiplies hold no weights. Those have gone to the back end.
    pub graph: Graph,
    pub reach: Reach,
    /// For each node.
    pub wiring: Vec<Wiring>,
    /// Every schedule needs these, so they are worked out once.
    pub plain_reads: PlainReads,
    /// For each node, the softmax that it computes before its own operation. See `mixtures.rs`.
    pub absorbed: Vec<Option<NodeId>>,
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
    pub multiply_adds: u64,
    /// The frames from one input to the next, if the node is a multiply outside any cycle whose
    /// inputs are evenly spaced frames of one node. Its rows then have *phases*: see
    /// [`phase_at`](Self::phase_at).
    pub spacing: Option<i64>,
    /// Whether an input is *raw*: it comes from a source, such as the features, with no
    /// nonlinearity on the way.
    has_raw_input: bool,
    /// Whether it has far more outputs than inputs, all of which are raw features. That leaves out the
    /// i-vector, and a GMM, which reads the features' squares too.
    widens_features: bool,
}

impl Wiring {
    /// The precision of this node's multiply, in a network that runs in `wanted`.
    ///
    /// The columns of raw features differ too much in scale to share a few bits. They are multiplied
    /// in f32, or in int16 where that saves much.
    pub fn precision(&self, wanted: Precision) -> Precision {
        match wanted {
            _ if !self.has_raw_input => wanted,
            Precision::Int16 | Precision::Int8 if self.widens_features => Precision::Int16,
            _ => Precision::F32,
        }
    }

    /// Whether the row for `frame` is the first (0) or the second (1) of two that lie one spacing
    /// apart, and so read some of the same rows. `None` if the node has no spacing.
    pub fn phase_at(&self, frame: i64) -> Option<u32> {
        Some(frame.div_euclid(self.spacing?).rem_euclid(2) as u32)
    }

    /// `is_raw` tells for each earlier node whether it comes from a source through no nonlinearity.
    fn new(graph: &Graph, node: &Node, is_raw: &[bool]) -> Self {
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
        let is_ivector = |id: NodeId| matches!(graph.nodes[id].op, Op::Source(Source::Ivector));
        let reads_only_features = sources[..inputs]
            .iter()
            .all(|&id| is_raw[id] && !is_ivector(id));
        let widens = node.dim >= tuning::MIN_RAW_LAYER_WIDENING * node.input_dim();
        let multiply_adds = match &node.op {
            Op::Linear(linear) => linear.multiply_adds_per_row(),
            _ => 0,
        };
        Self {
            spacing: None,
            widens_features: widens && reads_only_features,
            has_raw_input: sources[..inputs].iter().any(|&source| is_raw[source]),
            taps,
            sources,
            inputs,
            stride: row_stride(node.dim),
            multiply_adds,
        }
    }
}

/// The matrices of each node. A back end consumes them one node at a time, so a model is never in
/// memory twice.
pub type Weights = Vec<Vec<Arc<Matrix>>>;

impl Program {
    /// Describes an [optimised](Graph::optimize) graph, and takes its weights out for a back end.
    pub fn new(mut graph: Graph, device: &Device) -> Result<(Self, Weights)> {
        split_diagonal_layers(&mut graph);
        let absorbed = if device.is_gpu() {
            vec![None; graph.nodes.len()]
        } else {
            absorb_softmaxes(&mut graph)
        };
        let reach = graph.reach()?;
        let group_of = graph.group_of();
        let wiring = wire_nodes(&graph, &group_of);
        let freed_after = find_last_reads(&wiring, &group_of, graph.groups.len());
        let weights: Weights = graph.nodes.iter_mut().map(take_weights).collect();
        let matrices = weights.iter().flatten();
        let weight_count = matrices.map(|matrix| matrix.rows() * matrix.cols()).sum();
        let program = Self {
            plain_reads: PlainReads::new(&graph),
            graph,
            reach,
            wiring,
            absorbed,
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

fn wire_nodes(graph: &Graph, group_of: &[usize]) -> Vec<Wiring> {
    let mut is_raw = vec![false; graph.nodes.len()];
    let mut all_wiring = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        let mut wiring = Wiring::new(graph, node, &is_raw);
        if matches!(node.op, Op::Linear(_)) && !graph.groups[group_of[id]].is_cycle {
            wiring.spacing = even_spacing(&node.inputs);
        }
        is_raw[id] = (node.is_source() || wiring.has_raw_input) && !has_nonlinearity(node);
        all_wiring.push(wiring);
    }
    all_wiring
}

/// The frames from each of `inputs` to the next, if they are one expression at rising times that
/// lie equally far apart.
fn even_spacing(inputs: &[Expr]) -> Option<i64> {
    let unshifted = |input| match input {
        &Expr::At(Time::Shift(frames) | Time::Clamped(frames), ref inner) => {
            (i64::from(frames), &**inner)
        }
        _ => (0, input),
    };
    let (first_shift, first) = unshifted(inputs.first()?);
    let (second_shift, _) = unshifted(inputs.get(1)?);
    let spacing = second_shift - first_shift;
    let wanted = (0..inputs.len() as i64).map(|index| (first_shift + index * spacing, first));
    (spacing > 0 && inputs.iter().map(unshifted).eq(wanted)).then_some(spacing)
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
