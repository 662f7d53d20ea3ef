//! Reorders the outputs of a multiply, so that the reduction after it runs on whole vectors.
//!
//! A p-norm or maxout layer reduces groups of neighbouring columns, which SIMD instructions do
//! badly. A multiply can give its outputs in any order at no cost, once the rows of its weights
//! are permuted. So the groups are interleaved:
//!
//! ```text
//! before    a0 a1  b0 b1  c0 c1      three reductions of two neighbours
//! after     a0 b0 c0  a1 b1 c1       one reduction of two vectors, element by element
//! ```

use std::sync::Arc;

use super::{Graph, Node, NodeId, Op};
use crate::matrix::Matrix;
use crate::ops::{Group, RowOp, Stage};

/// Interleaves the groups of every reduction whose input can be permuted.
pub fn reorder_weights(mut graph: Graph) -> Graph {
    let use_counts = graph.use_counts();
    for reader in 0..graph.nodes.len() {
        let Op::Row(RowOp::Reduce(reduction, groups)) = &graph.nodes[reader].op else {
            continue;
        };
        let group_size = groups[0].count;
        let group_count = groups.len() as u32;
        if !are_equal_neighbours(groups)
            || graph.nodes[reader].input_dim() != (group_size * group_count) as usize
        {
            continue;
        }
        let Some(producers) = permutable_producers(&graph, reader, &use_counts) else {
            continue;
        };

        let interleaved = (0..group_count).map(|start| Group {
            start,
            count: group_size,
            step: group_count,
        });
        graph.nodes[reader].op = Op::Row(RowOp::Reduce(*reduction, interleaved.collect()));
        let old_column_of = |new_column: usize| {
            let group = new_column % group_count as usize;
            let member = new_column / group_count as usize;
            group * group_size as usize + member
        };
        for producer in producers {
            permute_outputs(&mut graph.nodes[producer], old_column_of);
        }
    }
    graph
}

/// Whether the groups are runs of neighbouring columns, of one size, end to end from column 0.
fn are_equal_neighbours(groups: &[Group]) -> bool {
    let size = groups[0].count;
    groups.iter().enumerate().all(|(index, group)| {
        group.start == index as u32 * size && group.count == size && group.step == 1
    })
}

/// The nodes whose columns must be permuted in order to permute the input of `reader`, if that
/// can be done. They are a multiply of one block, and perhaps a softmax of the whole row after it.
/// Nothing else may read them, and they may have no operands, which would keep the old order.
fn permutable_producers(
    graph: &Graph,
    reader: NodeId,
    use_counts: &[usize],
) -> Option<Vec<NodeId>> {
    let input_of = |id: NodeId| graph.sole_source(&graph.nodes[id].inputs[0], use_counts);
    let mut earliest = input_of(reader)?;
    let mut producers = vec![earliest];
    if let Op::Row(RowOp::Softmax { sizes, .. }) = &graph.nodes[earliest].op
        && sizes.len() == 1
    {
        earliest = input_of(earliest)?;
        producers.push(earliest);
    }
    let Op::Linear(linear) = &graph.nodes[earliest].op else {
        return None;
    };
    let has_operands = |&id: &NodeId| !graph.nodes[id].operands.is_empty();
    if linear.blocks.len() != 1 || producers.iter().any(has_operands) {
        return None;
    }
    Some(producers)
}

/// Permutes all that a node holds for each output column: scales, biases and rows of weights.
fn permute_outputs(node: &mut Node, old_column_of: impl Fn(usize) -> usize) {
    for stage in &mut node.stages {
        if let Stage::Scale(values) | Stage::Shift(values) = stage {
            *values = (0..values.len())
                .map(|column| values[old_column_of(column)])
                .collect();
        }
    }
    if let Op::Linear(linear) = &mut node.op {
        let old = &linear.weights[0];
        let rows: Vec<&[f32]> = (0..old.rows())
            .map(|row| old.row(old_column_of(row)))
            .collect();
        let permuted = Matrix::from_rows(old.cols(), rows.concat());
        linear.weights[0] = Arc::new(permuted);
    }
}
