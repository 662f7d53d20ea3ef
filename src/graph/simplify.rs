//! Passes that remove nodes.
//!
//! Lowering makes a node for every small step, and each node costs a trip through memory. These
//! passes merge them:
//!
//! ```text
//! before    a = copy [x(t-1), x(t+1)]
//!           b = multiply a
//!           c = copy b, then add the bias
//!           d = copy c, then clamp at zero
//! after     d = multiply [x(t-1), x(t+1)], then add the bias, then clamp at zero
//! ```
//!
//! No pass changes which times are computable, nor any value beyond the order of a sum. A pass
//! leaves behind the nodes that it has bypassed, and the sort that follows drops them.

use super::order::sort;
use super::{Expr, Graph, Node, NodeId, Op, Window};
use crate::error::Result;
use crate::ops::{Binary, Moments, Stage};

/// The deepest expression that is copied into its readers. Expressions are walked recursively,
/// and once for every frame, so they are kept shallow.
const MAX_INLINED_DEPTH: usize = 12;

/// Runs all the passes of this file, and sorts the graph after each.
pub fn simplify(mut graph: Graph) -> Result<Graph> {
    // Twice, because a delayed tap in a cycle reads a later node, which the first pass has not
    // simplified by the time that it reaches the tap.
    graph = sort(inline_copies(graph))?;
    graph = sort(inline_copies(graph))?;
    graph = sort(dissolve_appends(graph))?;
    graph = sort(merge_windows(graph))?;
    sort(fuse_stages(graph))
}

/// Whether a node only lays its inputs side by side, with no stages after that.
fn is_plain_copy(node: &Node) -> bool {
    matches!(node.op, Op::Copy) && node.stages.is_empty()
}

/// Where a node only copies a single *tap* (a range of one node's columns), makes its readers use
/// that tap themselves.
fn inline_copies(mut graph: Graph) -> Graph {
    for reader in 0..graph.nodes.len() {
        // Cloned, because a node in a cycle may read itself.
        let mut exprs: Vec<Expr> = graph.nodes[reader].exprs().cloned().collect();
        for expr in &mut exprs {
            expr.for_each_tap(&mut |tap| {
                if let Some(inlined) = inlined_tap(&graph, tap) {
                    *tap = inlined;
                }
            });
        }
        for (old, new) in graph.nodes[reader].exprs_mut().zip(exprs) {
            *old = new;
        }
    }
    graph
}

/// An expression equal to `tap` that bypasses the node it reads, if that node only copies one tap.
fn inlined_tap(graph: &Graph, tap: &Expr) -> Option<Expr> {
    let Expr::Tap {
        node,
        column,
        width,
        scale,
    } = *tap
    else {
        return None;
    };
    let source = &graph.nodes[node];
    let [copied] = &source.inputs[..] else {
        return None;
    };
    if !is_plain_copy(source) || copied.leaves().len() != 1 || copied.depth() > MAX_INLINED_DEPTH {
        return None;
    }
    Some(copied.clone().narrowed(column, width).scaled(scale))
}

/// Where a multiply or a copy is the only reader of a plain copy, gives it that copy's inputs.
/// A splice is then read in place, and never built in memory.
fn dissolve_appends(mut graph: Graph) -> Graph {
    let use_counts = graph.use_counts();
    for reader in 0..graph.nodes.len() {
        let reader_is_copy = match graph.nodes[reader].op {
            Op::Copy => true,
            Op::Linear(_) => false,
            _ => continue,
        };
        // A copy of a single tap has been inlined, so as a rule a plain copy with one input is a
        // sum. A multiply cannot read a sum in place, and a sum that is left alone may yet be fused
        // with the node before it.
        let can_dissolve =
            |source: &Node| is_plain_copy(source) && (reader_is_copy || source.inputs.len() > 1);
        let mut inputs = Vec::new();
        for input in std::mem::take(&mut graph.nodes[reader].inputs) {
            match graph.sole_source(&input, &use_counts) {
                Some(source) if can_dissolve(&graph.nodes[source]) => {
                    inputs.append(&mut graph.nodes[source].inputs);
                }
                _ => inputs.push(input),
            }
        }
        graph.nodes[reader].inputs = inputs;
    }
    graph
}

/// Makes one window of two, where the first takes the moments of single frames and the second
/// only sums those. An x-vector's statistics extraction and pooling are such a pair.
fn merge_windows(mut graph: Graph) -> Graph {
    let use_counts = graph.use_counts();
    for reader in 0..graph.nodes.len() {
        let Op::Window(outer) = graph.nodes[reader].op else {
            continue;
        };
        let Some(source) = graph.sole_source(&graph.nodes[reader].inputs[0], &use_counts) else {
            continue;
        };
        let Op::Window(inner) = graph.nodes[source].op else {
            continue;
        };
        let outer_only_sums = outer.moments == Moments::default();
        let inner_takes_single_frames = inner.first == 0 && inner.last == 0 && inner.period == 1;
        if outer_only_sums && inner_takes_single_frames {
            graph.nodes[reader].op = Op::Window(Window {
                moments: inner.moments,
                ..outer
            });
            graph.nodes[reader].inputs = graph.nodes[source].inputs.clone();
        }
    }
    graph
}

/// Merges a copy into the node that it reads, by appending its stages to that node's.
///
/// If the copy reads a sum, as a bypass connection does, it merges with one of the terms. The
/// other terms become operands, which new stages add.
fn fuse_stages(mut graph: Graph) -> Graph {
    let use_counts = graph.use_counts();
    let group_of = graph.group_of();
    for reader in 0..graph.nodes.len() {
        let node = &graph.nodes[reader];
        if !matches!(node.op, Op::Copy) || node.inputs.len() != 1 {
            continue;
        }
        let mut terms = Vec::new();
        collect_terms(&node.inputs[0], &mut terms);

        let reader_is_in_cycle = graph.groups[group_of[reader]].is_cycle;
        let can_fuse_with = |source: NodeId| {
            // Work that can be done for all frames at once must not be drawn into a cycle.
            let would_enter_cycle = reader_is_in_cycle && group_of[source] != group_of[reader];
            !graph.nodes[source].is_source() && !would_enter_cycle
        };
        // The term that is computed last is chosen, since the others are ready by then.
        let chosen = terms
            .iter()
            .enumerate()
            .filter_map(|(index, term)| Some((index, graph.sole_source(term, &use_counts)?)))
            .filter(|&(_, source)| can_fuse_with(source))
            .max_by_key(|&(_, source)| source);
        let Some((term_index, source)) = chosen else {
            continue;
        };
        terms.remove(term_index);

        let mut fused = std::mem::take(&mut graph.nodes[source]);
        let copy = std::mem::take(&mut graph.nodes[reader]);
        for term in terms {
            fused.stages.push(Stage::With(Binary::Add));
            fused.operands.push(term);
        }
        fused.stages.extend(copy.stages);
        fused.operands.extend(copy.operands);
        graph.nodes[reader] = fused;
    }
    graph
}

/// Flattens nested sums. An expression that is no sum is its own only term.
fn collect_terms(expr: &Expr, terms: &mut Vec<Expr>) {
    match expr {
        Expr::Sum(inner_terms) => {
            for term in inner_terms {
                collect_terms(term, terms);
            }
        }
        _ => terms.push(expr.clone()),
    }
}
