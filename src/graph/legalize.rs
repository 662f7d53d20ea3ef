//! Brings nodes into the form that kernels take. Only a copy sums and scales its inputs; anything else reads plain taps.

use super::order::sort;
use super::{Expr, Graph, Node, Op};
use crate::error::Result;
use crate::ops::{Block, Run};

pub fn legalize(mut graph: Graph) -> Result<Graph> {
    for id in 0..graph.nodes.len() {
        let mut node = std::mem::take(&mut graph.nodes[id]);
        let mut materialize = |expr: &mut Expr, may_scale: bool| {
            if !matches!(expr.leaves()[..], [leaf] if may_scale || leaf.scale == 1.0) {
                *expr = graph.push(Node {
                    name: node.name.clone(),
                    dim: expr.dim(),
                    inputs: vec![expr.clone()],
                    ..Node::default()
                });
            }
        };
        if !matches!(node.op, Op::Copy) {
            node.inputs
                .iter_mut()
                .for_each(|input| materialize(input, false));
        }
        node.operands
            .iter_mut()
            .for_each(|operand| materialize(operand, true));
        if let Op::Linear(linear) = &mut node.op {
            let mut starts = vec![0];
            node.inputs
                .iter()
                .enumerate()
                .for_each(|(tap, input)| starts.push(starts[tap] + input.dim()));
            linear
                .blocks
                .iter_mut()
                .for_each(|block| cut_by_tap(block, &starts));
        }
        graph.nodes[id] = node;
    }
    sort(graph)
}

/// `starts` holds the first column of each tap, and the end of the last.
fn cut_by_tap(block: &mut Block, starts: &[usize]) {
    for Run {
        mut column,
        width,
        mut depth,
        ..
    } in std::mem::take(&mut block.runs)
    {
        let end = column + width;
        while column < end {
            let tap = starts.partition_point(|&start| start <= column) - 1;
            let width = end.min(starts[tap + 1]) - column;
            block.runs.push(Run {
                tap,
                column: column - starts[tap],
                width,
                depth,
            });
            (column, depth) = (column + width, depth + width);
        }
    }
}
