//! Finds the softmaxes that the CPU runs inside the reduction which follows them.
//!
//! An nnet2 model ends in a softmax over its mixture components, and a sum over those of each pdf. The
//! softmax is the widest node by far. As a step of its own, its rows would go out to main memory and
//! come back. So the reduction is made to read the softmax's input, and computes a few rows of the
//! softmax just before it needs them. Nothing reads the softmax's node then, so it gets no rows.

use crate::graph::{Expr, Graph, NodeId, Op};
use crate::ops::RowOp;

/// Rewires each such reduction. Returns, for each node, the softmax that it has taken in.
pub fn absorb_softmaxes(graph: &mut Graph) -> Vec<Option<NodeId>> {
    let use_counts = graph.use_counts();
    let group_of = graph.group_of();
    let mut absorbed = vec![None; graph.nodes.len()];
    for id in 0..graph.nodes.len() {
        let node = &graph.nodes[id];
        if matches!(node.op, Op::Row(RowOp::Reduce(..)))
            && !graph.groups[group_of[id]].is_cycle
            && let Some(source) = graph.sole_source(&node.inputs[0], &use_counts)
            && let softmax = &graph.nodes[source]
            && matches!(softmax.op, Op::Row(RowOp::Softmax { .. }))
            && matches!(softmax.inputs[..], [Expr::Tap { .. }])
            && softmax.operands.is_empty()
        {
            graph.nodes[id].inputs = softmax.inputs.clone();
            absorbed[id] = Some(source);
        }
    }
    absorbed
}
