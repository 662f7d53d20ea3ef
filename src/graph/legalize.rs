//! Brings nodes into the form that the kernels take.
//!
//! Only the kernel of [`Op::Copy`] can sum and scale its inputs. Every other kernel reads each
//! input as one unscaled *tap* (a range of one node's columns), and every operand is one tap, which
//! may be scaled. An expression that is more than that gets a copy node of its own, which the
//! kernel then reads.

use std::sync::Arc;

use super::order::sort;
use super::{Expr, Graph, Node, Op};
use crate::error::Result;
use crate::ops::{Block, Run};

/// Adds the copy nodes that the kernels need, and cuts each multiply's runs where its inputs meet.
pub fn legalize(mut graph: Graph) -> Result<Graph> {
    for id in 0..graph.nodes.len() {
        // Taken out, so that it can be changed while nodes are added to the graph.
        let mut node = std::mem::take(&mut graph.nodes[id]);
        if !matches!(node.op, Op::Copy) {
            for input in &mut node.inputs {
                let is_legal = matches!(input.leaves()[..], [leaf] if leaf.scale == 1.0);
                if !is_legal {
                    *input = add_copy(&mut graph, &node.name, input);
                }
            }
        }
        for operand in &mut node.operands {
            if operand.leaves().len() != 1 {
                *operand = add_copy(&mut graph, &node.name, operand);
            }
        }
        if let Op::Linear(linear) = &mut node.op {
            let boundaries = column_boundaries(&node.inputs);
            for block in &mut linear.blocks {
                cut_runs_by_tap(block, &boundaries);
            }
        }
        graph.nodes[id] = node;
    }
    sort(graph)
}

/// Adds a node that holds the value of `expr`, and returns a plain tap of it.
fn add_copy(graph: &mut Graph, name: &Arc<str>, expr: &Expr) -> Expr {
    graph.push(Node {
        name: name.clone(),
        dim: expr.dim(),
        op: Op::Copy,
        inputs: vec![expr.clone()],
        ..Node::default()
    })
}

/// The first column of each input when they lie side by side, and then the end of the last.
fn column_boundaries(inputs: &[Expr]) -> Vec<usize> {
    let mut boundaries = vec![0];
    let mut end = 0;
    for input in inputs {
        end += input.dim();
        boundaries.push(end);
    }
    boundaries
}

/// Cuts runs that count columns across all inputs into runs that each lie within one tap.
///
/// With taps of 40 columns, a run over columns 30..50 becomes 30..40 of tap 0 and 0..10 of tap 1.
fn cut_runs_by_tap(block: &mut Block, boundaries: &[usize]) {
    for run in std::mem::take(&mut block.runs) {
        let end = run.column + run.width;
        let mut column = run.column;
        while column < end {
            let tap = boundaries.partition_point(|&boundary| boundary <= column) - 1;
            let width = end.min(boundaries[tap + 1]) - column;
            block.runs.push(Run {
                tap,
                column: column - boundaries[tap],
                width,
                depth: run.depth + (column - run.column),
            });
            column += width;
        }
    }
}
