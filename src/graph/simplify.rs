//! Passes that remove nodes. None changes a value beyond the order of a sum, or which times are computable.

use std::sync::Arc;

use super::order::sort;
use super::{Expr, Graph, Node, NodeId, Op, Window};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::ops::{Binary, Group, Moments, RowOp, Stage};

/// Expressions are walked recursively, and for every frame, so they are kept shallow.
const DEEPEST_INLINED: usize = 12;

pub fn simplify(mut graph: Graph) -> Result<Graph> {
    // The second round sees through what a cycle's delayed taps read, which the first had not reached yet.
    for _ in 0..2 {
        graph = sort(see_through_copies(graph))?;
    }
    for pass in [dissolve_appends, merge_windows, fuse_stages] {
        graph = sort(pass(graph))?;
    }
    Ok(graph)
}

fn is_plain_copy(node: &Node) -> bool {
    matches!(node.op, Op::Copy) && node.stages.is_empty()
}

/// A tap of a node that merely is another tap becomes that tap.
fn see_through_copies(mut graph: Graph) -> Graph {
    for reader in 0..graph.nodes.len() {
        let mut exprs: Vec<Expr> = graph.nodes[reader].exprs().cloned().collect();
        for expr in &mut exprs {
            expr.for_each_tap(&mut |tap| {
                if let Expr::Tap {
                    node,
                    column,
                    width,
                    scale,
                } = *tap
                    && is_plain_copy(&graph.nodes[node])
                    && let [inner] = &graph.nodes[node].inputs[..]
                    && inner.leaves().len() == 1
                    && inner.depth() <= DEEPEST_INLINED
                {
                    *tap = inner.clone().narrowed(column, width).scaled(scale);
                }
            });
        }
        graph.nodes[reader]
            .exprs_mut()
            .zip(exprs)
            .for_each(|(old, new)| *old = new);
    }
    graph
}

/// The node of which `expr` is all columns, at the same time and unscaled, if nothing else reads that node.
fn sole_source(graph: &Graph, uses: &[usize], expr: &Expr) -> Option<NodeId> {
    match *expr {
        Expr::Tap {
            node,
            width,
            scale: 1.0,
            ..
        } if width == graph.nodes[node].dim && uses[node] == 1 => Some(node),
        _ => None,
    }
}

/// A multiply or a copy takes the parts of a splice or a sum as its own inputs.
fn dissolve_appends(mut graph: Graph) -> Graph {
    let uses = graph.uses();
    for reader in 0..graph.nodes.len() {
        if !matches!(graph.nodes[reader].op, Op::Copy | Op::Linear(_)) {
            continue;
        }
        let mut inputs = Vec::new();
        for input in std::mem::take(&mut graph.nodes[reader].inputs) {
            // A multiply cannot read a sum in place, and a sum left alone may yet fuse with what comes before it.
            let is_copy = matches!(graph.nodes[reader].op, Op::Copy);
            let dissolves = |&source: &NodeId| {
                is_plain_copy(&graph.nodes[source])
                    && (is_copy || graph.nodes[source].inputs.len() > 1)
            };
            match sole_source(&graph, &uses, &input).filter(dissolves) {
                Some(source) => inputs.append(&mut graph.nodes[source].inputs),
                None => inputs.push(input),
            }
        }
        graph.nodes[reader].inputs = inputs;
    }
    graph
}

/// Pooling the statistics of single frames takes the statistics of the frames themselves.
fn merge_windows(mut graph: Graph) -> Graph {
    let uses = graph.uses();
    for reader in 0..graph.nodes.len() {
        if let Op::Window(outer) = graph.nodes[reader].op
            && outer.moments == Moments::default()
            && let Some(source) = sole_source(&graph, &uses, &graph.nodes[reader].inputs[0])
            && let Op::Window(Window {
                first: 0,
                last: 0,
                period: 1,
                moments,
                ..
            }) = graph.nodes[source].op
        {
            graph.nodes[reader].op = Op::Window(Window { moments, ..outer });
            graph.nodes[reader].inputs = graph.nodes[source].inputs.clone();
        }
    }
    graph
}

/// Element-wise work, and the addition of a bypass, join the stages of the node that they follow.
fn fuse_stages(mut graph: Graph) -> Graph {
    let (uses, group_of) = (graph.uses(), graph.group_of());
    for reader in 0..graph.nodes.len() {
        let (Op::Copy, [input]) = (&graph.nodes[reader].op, &graph.nodes[reader].inputs[..]) else {
            continue;
        };
        let mut terms = Vec::new();
        collect_terms(input, &mut terms);
        // Work that can be done for all frames at once must not be drawn into a cycle.
        let in_cycle = graph.groups[group_of[reader]].is_cycle;
        let fusable = |&source: &NodeId| {
            !matches!(graph.nodes[source].op, Op::Source(_))
                && (!in_cycle || group_of[source] == group_of[reader])
        };
        let candidates = terms.iter().enumerate().filter_map(|(index, term)| {
            Some((sole_source(&graph, &uses, term).filter(fusable)?, index))
        });
        let Some((source, index)) = candidates.max() else {
            continue;
        };
        terms.remove(index);
        let (mut fused, later) = (
            std::mem::take(&mut graph.nodes[source]),
            std::mem::take(&mut graph.nodes[reader]),
        );
        fused.stages.extend(
            terms
                .iter()
                .map(|_| Stage::With(Binary::Add))
                .chain(later.stages),
        );
        fused
            .operands
            .extend(terms.into_iter().chain(later.operands));
        graph.nodes[reader] = fused;
    }
    graph
}

fn collect_terms(expr: &Expr, terms: &mut Vec<Expr>) {
    match expr {
        Expr::Sum(inner) => inner.iter().for_each(|term| collect_terms(term, terms)),
        _ => terms.push(expr.clone()),
    }
}

/// A multiply produces its outputs in any order for free. So where neighbours are reduced in equal groups, it puts
/// like members of all groups side by side, and the reduction runs on whole vectors.
pub fn reorder_weights(mut graph: Graph) -> Graph {
    let uses = graph.uses();
    for reader in 0..graph.nodes.len() {
        let Op::Row(RowOp::Reduce(reduction, groups)) = &graph.nodes[reader].op else {
            continue;
        };
        let (size, count) = (groups[0].count, groups.len() as u32);
        let are_equal_neighbours = (0..count).all(|index| {
            groups[index as usize]
                == Group {
                    start: index * size,
                    count: size,
                    step: 1,
                }
        });
        let Some(mut source) = sole_source(&graph, &uses, &graph.nodes[reader].inputs[0]) else {
            continue;
        };
        if !are_equal_neighbours || graph.nodes[source].dim != (size * count) as usize {
            continue;
        }
        let mut chain = vec![source];
        if matches!(&graph.nodes[source].op, Op::Row(RowOp::Softmax { sizes, .. }) if sizes.len() == 1)
        {
            let Some(earlier) = sole_source(&graph, &uses, &graph.nodes[source].inputs[0]) else {
                continue;
            };
            source = earlier;
            chain.push(source);
        }
        let is_dense =
            matches!(&graph.nodes[source].op, Op::Linear(linear) if linear.blocks.len() == 1);
        if !is_dense
            || chain
                .iter()
                .any(|&node| !graph.nodes[node].operands.is_empty())
        {
            continue;
        }
        let groups = (0..count)
            .map(|start| Group {
                start,
                count: size,
                step: count,
            })
            .collect();
        graph.nodes[reader].op = Op::Row(RowOp::Reduce(*reduction, groups));
        let old_column =
            |column: usize| column % count as usize * size as usize + column / count as usize;
        chain
            .into_iter()
            .for_each(|node| permute_outputs(&mut graph.nodes[node], old_column));
    }
    graph
}

fn permute_outputs(node: &mut Node, old_column: impl Fn(usize) -> usize) {
    for stage in &mut node.stages {
        if let Stage::Scale(values) | Stage::Shift(values) = stage {
            *values = (0..values.len())
                .map(|column| values[old_column(column)])
                .collect();
        }
    }
    if let Op::Linear(linear) = &mut node.op {
        let old = &linear.weights[0];
        linear.weights[0] = Arc::new(Matrix::from_fn(old.rows(), old.cols(), |row, col| {
            old[(old_column(row), col)]
        }));
    }
}
