//! Splits a multiply whose taps need not all be computed equally often.

use std::sync::Arc;

use super::order::sort;
use super::{Expr, Graph, Linear, Node, NodeId, Op, Time};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::ops::{Binary, Block, Run, Stage};

pub fn hoist(mut graph: Graph) -> Result<Graph> {
    // The taps that do not depend on a cycle are multiplied for all frames at once, ahead of it.
    let group_of = graph.group_of();
    for node in 0..graph.nodes.len() {
        if graph.groups[group_of[node]].is_cycle {
            split(&mut graph, node, None, |input| {
                input
                    .leaves()
                    .iter()
                    .all(|leaf| group_of[leaf.node] != group_of[node])
            })?;
        }
    }
    // An i-vector is multiplied once for a whole chunk.
    for node in 0..graph.nodes.len() {
        split(&mut graph, node, Some(Time::Fixed(0)), is_same_at_all_times)?;
    }
    sort(graph)
}

fn is_same_at_all_times(expr: &Expr) -> bool {
    match expr {
        Expr::At(Time::Fixed(_), _) => true,
        Expr::Tap { .. } | Expr::Switch(_) => false,
        _ => expr.children().all(is_same_at_all_times),
    }
}

/// Moves the inputs that `leaves` picks to a multiply of their own, which is read at `time` and added.
fn split(
    graph: &mut Graph,
    id: NodeId,
    time: Option<Time>,
    leaves: impl Fn(&Expr) -> bool,
) -> Result<()> {
    let node = &mut graph.nodes[id];
    let Op::Linear(Linear { weights, blocks }) = &node.op else {
        return Ok(());
    };
    let dim = node.inputs.iter().map(Expr::dim).sum();
    let is_dense = matches!(&blocks[..], [block] if block.runs == [Run { tap: 0, column: 0, width: dim, depth: 0 }]);
    let leaving: Vec<bool> = node.inputs.iter().map(leaves).collect();
    if !is_dense || !leaving.contains(&true) || !leaving.contains(&false) {
        return Ok(());
    }
    let part = |side: bool| -> Result<_> {
        let (mut inputs, mut columns, mut start) = (Vec::new(), Vec::new(), 0);
        for (input, &leaves) in node.inputs.iter().zip(&leaving) {
            if leaves == side {
                inputs.push(input.clone());
                columns.push(start..start + input.dim());
            }
            start += input.dim();
        }
        let width = columns.iter().map(|range| range.len()).sum();
        let mut values = crate::cpu::memory::zeroed(node.dim * width)?;
        values.clear();
        for row in 0..node.dim {
            columns
                .iter()
                .for_each(|range| values.extend_from_slice(&weights[0].row(row)[range.clone()]));
        }
        let matrix = Matrix::new(node.dim, width, values)?;
        let block = Block {
            weights: 0,
            target: 0,
            runs: vec![Run {
                tap: 0,
                column: 0,
                width,
                depth: 0,
            }],
        };
        Ok((
            inputs,
            Op::Linear(Linear {
                weights: vec![Arc::new(matrix)],
                blocks: vec![block],
            }),
        ))
    };
    let ((inputs, op), staying) = (part(true)?, part(false)?);
    (node.inputs, node.op) = staying;
    let mut hoisted = Node {
        name: node.name.clone(),
        dim: node.dim,
        op,
        inputs,
        ..Node::default()
    };
    if let Some(Stage::Shift(_)) = node.stages.first() {
        hoisted.stages.push(node.stages.remove(0));
    }
    let hoisted = graph.push(hoisted);
    graph.nodes[id].stages.insert(0, Stage::With(Binary::Add));
    graph.nodes[id]
        .operands
        .insert(0, time.into_iter().fold(hoisted, Expr::at));
    Ok(())
}
