//! Splits a dense multiply when some of its inputs can be multiplied more cheaply on their own.
//!
//! A multiply of inputs side by side is a sum of multiplies, one for each input. To *hoist* inputs
//! is to move their term into a node of its own, whose result the original node adds. It pays in
//! two cases:
//!
//! ```text
//! recurrence   h(t) = tanh([W U] [x(t), h(t-1)] + b)
//!  becomes     p(t) = W x(t) + b                 all frames in one multiply, before the cycle
//!              h(t) = tanh(U h(t-1) + p(t))      frame by frame
//!
//! i-vector     y(t) = [W V] [x(t), ivector(0)] + b
//!  becomes     p(0) = V ivector(0) + b           once for a chunk
//!              y(t) = W x(t) + p(0)
//! ```

use std::ops::Range;
use std::sync::Arc;

use super::order::sort;
use super::{Expr, Graph, Linear, Node, NodeId, Op, Time};
use crate::cpu::memory;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::ops::{Binary, Run, Stage};

/// Hoists out of each cycle the inputs that do not depend on it, and then out of every multiply
/// the inputs that do not change with time.
pub fn hoist(mut graph: Graph) -> Result<Graph> {
    let group_of = graph.group_of();
    for (id, &group) in group_of.iter().enumerate() {
        if !graph.groups[group].is_cycle {
            continue;
        }
        let is_outside_cycle = |input: &Expr| {
            let leaves = input.leaves();
            leaves.iter().all(|leaf| group_of[leaf.node] != group)
        };
        hoist_inputs(&mut graph, id, is_outside_cycle, Time::Shift(0))?;
    }
    for id in 0..graph.nodes.len() {
        hoist_inputs(&mut graph, id, is_same_at_all_times, Time::Fixed(0))?;
    }
    sort(graph)
}

fn is_same_at_all_times(expr: &Expr) -> bool {
    match expr {
        Expr::At(Time::Fixed(_), _) => true,
        Expr::Tap { .. } | Expr::Switch(_) => false,
        // Whatever it reads, a clamped shift is computable only at the supplied times.
        Expr::At(Time::Clamped(_), _) => false,
        _ => expr.children().all(is_same_at_all_times),
    }
}

/// Moves the inputs that `should_hoist` picks to a new multiply, which node `id` reads at
/// `read_at` and adds. Does nothing unless the node is a dense multiply with inputs of both kinds.
fn hoist_inputs(
    graph: &mut Graph,
    id: NodeId,
    should_hoist: impl Fn(&Expr) -> bool,
    read_at: Time,
) -> Result<()> {
    let node = &mut graph.nodes[id];
    let Some(weights) = dense_weights(node).cloned() else {
        return Ok(());
    };
    let mut hoisted = Part::default();
    let mut staying = Part::default();
    let mut first_column = 0;
    for input in &node.inputs {
        let part = if should_hoist(input) {
            &mut hoisted
        } else {
            &mut staying
        };
        part.inputs.push(input.clone());
        part.columns.push(first_column..first_column + input.dim());
        first_column += input.dim();
    }
    if hoisted.inputs.is_empty() || staying.inputs.is_empty() {
        return Ok(());
    }

    // This drops the node's own reference, so that the hoisted part can take the weights' memory over.
    node.op = staying.copy_multiply(&weights)?;
    let mut new_node = Node {
        name: node.name.clone(),
        dim: node.dim,
        op: hoisted.take_multiply(weights)?,
        inputs: hoisted.inputs,
        ..Node::default()
    };
    node.inputs = staying.inputs;
    // The bias moves too, since the new node is the cheaper place to add it.
    if let Some(Stage::Shift(_)) = node.stages.first() {
        new_node.stages.push(node.stages.remove(0));
    }

    let hoisted_product = graph.push(new_node).at(read_at);
    let node = &mut graph.nodes[id];
    node.stages.insert(0, Stage::With(Binary::Add));
    node.operands.insert(0, hoisted_product);
    Ok(())
}

/// The matrix of a node that multiplies its whole input by one matrix.
fn dense_weights(node: &Node) -> Option<&Arc<Matrix>> {
    let Op::Linear(linear) = &node.op else {
        return None;
    };
    match &linear.blocks[..] {
        [block] if block.runs == [Run::of_whole_matrix(0, node.input_dim())] => {
            Some(&linear.weights[0])
        }
        _ => None,
    }
}

/// Some of a multiply's inputs.
#[derive(Default)]
struct Part {
    inputs: Vec<Expr>,
    /// For each input, the columns of the weights that multiply it.
    columns: Vec<Range<usize>>,
}

impl Part {
    /// The multiply of these inputs alone, by their columns of `weights`.
    fn copy_multiply(&self, weights: &Matrix) -> Result<Op> {
        let width = self.width();
        let mut values = memory::with_capacity(weights.rows() * width)?;
        for row in 0..weights.rows() {
            for columns in &self.columns {
                values.extend_from_slice(&weights.row(row)[columns.clone()]);
            }
        }
        let matrix = Matrix::new(weights.rows(), width, values)?;
        Ok(Op::Linear(Linear::dense(matrix)))
    }

    /// The same, in the memory of `weights` if nothing else uses them. That spares an LSTM's large
    /// matrix the page faults of a copy.
    fn take_multiply(&self, weights: Arc<Matrix>) -> Result<Op> {
        let weights = match Arc::try_unwrap(weights) {
            Ok(weights) => weights,
            Err(shared) => return self.copy_multiply(&shared),
        };
        let rows = weights.rows();
        let cols = weights.cols();
        let mut values = weights.into_vec();
        let mut filled = 0;
        for row_start in (0..rows).map(|row| row * cols) {
            for columns in &self.columns {
                values.copy_within(row_start + columns.start..row_start + columns.end, filled);
                filled += columns.len();
            }
        }
        values.truncate(filled);
        values.shrink_to_fit();
        let matrix = Matrix::new(rows, self.width(), values)?;
        Ok(Op::Linear(Linear::dense(matrix)))
    }

    fn width(&self) -> usize {
        self.columns.iter().map(Range::len).sum()
    }
}
