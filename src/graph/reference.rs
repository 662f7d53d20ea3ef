//! A slow evaluator in f64, which defines what a graph computes.
//!
//! It follows the definitions one frame at a time, and uses no pass, schedule or kernel. All of
//! those are tested against it.

use std::collections::HashMap;
use std::ops::Range;

use super::expr::arm_index;
use super::{Expr, Graph, Linear, Node, NodeId, Op, Source, Supply, Window};
use crate::ops::{Reduction, RowOp, Stage};

/// How far beyond the supplied frames a window looks for computable rows. The graphs that are
/// tested have far less context than this.
const WINDOW_MARGIN: i32 = 200;

/// Evaluates one chunk of a graph as a [`Builder`](super::Builder) makes it, before any pass.
///
/// It recurses through time, so it suits only a few frames.
pub struct Reference<'a> {
    graph: &'a Graph,
    supply: Supply<'a>,
    /// The times at which there are features.
    supplied: Range<i32>,
    /// The answers so far, by node and time.
    computable: HashMap<(NodeId, i32), bool>,
    rows: HashMap<(NodeId, i32), Vec<f64>>,
}

impl<'a> Reference<'a> {
    pub fn new(graph: &'a Graph, supply: Supply<'a>, supplied: Range<i32>) -> Self {
        Self {
            graph,
            supply,
            supplied,
            computable: HashMap::new(),
            rows: HashMap::new(),
        }
    }

    /// The output at time `t`, or `None` if it is not computable.
    pub fn output(&mut self, t: i32) -> Option<Vec<f64>> {
        if !self.is_node_computable(self.graph.output, t) {
            return None;
        }
        Some(self.row(self.graph.output, t))
    }

    fn is_node_computable(&mut self, id: NodeId, t: i32) -> bool {
        if let Some(&known) = self.computable.get(&(id, t)) {
            return known;
        }
        let node = &self.graph.nodes[id];
        let is_computable = match &node.op {
            Op::Source(Source::Features) => self.supplied.contains(&t),
            Op::Source(Source::Ivector) => t == 0,
            Op::Source(source) => *source != Source::Absent,
            Op::Window(window) => !self.summed_frames(*window, &node.inputs[0], t).is_empty(),
            _ => node.exprs().all(|expr| self.is_expr_computable(expr, t)),
        };
        self.computable.insert((id, t), is_computable);
        is_computable
    }

    fn is_expr_computable(&mut self, expr: &Expr, t: i32) -> bool {
        match expr {
            Expr::Tap { node, .. } => self.is_node_computable(*node, t),
            Expr::At(time, inner) => time
                .apply(t, &self.supplied)
                .is_some_and(|t| self.is_expr_computable(inner, t)),
            Expr::Sum(terms) => terms.iter().all(|term| self.is_expr_computable(term, t)),
            Expr::Else(_, None) => true,
            Expr::Else(first, Some(fallback)) => {
                self.is_expr_computable(fallback, t) || self.is_expr_computable(first, t)
            }
            Expr::Switch(arms) => self.is_expr_computable(&arms[arm_index(arms, t)], t),
        }
    }

    /// The times of `input` that a window at `t` sums.
    fn summed_frames(&mut self, window: Window, input: &Expr, t: i32) -> Vec<i32> {
        if t % window.period != 0 {
            return Vec::new();
        }
        let searched = self.supplied.start - WINDOW_MARGIN..self.supplied.end + WINDOW_MARGIN;
        window
            .frames(t, &searched)
            .filter(|&frame| self.is_expr_computable(input, frame))
            .collect()
    }

    /// The value of an expression that is computable at `t`.
    fn value(&mut self, expr: &Expr, t: i32) -> Vec<f64> {
        match expr {
            &Expr::Tap {
                node,
                column,
                width,
                scale,
            } => {
                let row = self.row(node, t);
                let columns = &row[column..column + width];
                columns.iter().map(|x| x * f64::from(scale)).collect()
            }
            Expr::At(time, inner) => {
                let inner_time = time.apply(t, &self.supplied).unwrap_or(t);
                self.value(inner, inner_time)
            }
            Expr::Sum(terms) => {
                let mut sum = vec![0.0; expr.dim()];
                for term in terms {
                    combine(&mut sum, &self.value(term, t), |x, y| x + y);
                }
                sum
            }
            Expr::Else(first, _) if self.is_expr_computable(first, t) => self.value(first, t),
            Expr::Else(_, Some(fallback)) => self.value(fallback, t),
            Expr::Else(_, None) => vec![0.0; expr.dim()],
            Expr::Switch(arms) => self.value(&arms[arm_index(arms, t)], t),
        }
    }

    /// A node's inputs at `t`, side by side.
    fn input(&mut self, node: &Node, t: i32) -> Vec<f64> {
        let inputs = node.inputs.iter();
        inputs.flat_map(|input| self.value(input, t)).collect()
    }

    /// The row of a node that is computable at `t`.
    fn row(&mut self, id: NodeId, t: i32) -> Vec<f64> {
        if let Some(known) = self.rows.get(&(id, t)) {
            return known.clone();
        }
        let node = &self.graph.nodes[id];
        let mut row = match &node.op {
            Op::Source(source) => {
                let mut row = vec![0.0; node.dim];
                source.fill(&self.supply, t, &mut row);
                widen(&row)
            }
            Op::Copy => self.input(node, t),
            Op::Linear(linear) => multiply(linear, &self.input(node, t), node.dim),
            Op::Row(op) => apply_row_op(op, &self.input(node, t)),
            Op::Window(window) => self.sum_window(node, *window, t),
        };
        self.apply_stages(node, t, &mut row);
        self.rows.insert((id, t), row.clone());
        row
    }

    fn sum_window(&mut self, node: &Node, window: Window, t: i32) -> Vec<f64> {
        let mut sum = vec![0.0; node.dim];
        for frame in self.summed_frames(window, &node.inputs[0], t) {
            let values = self.input(node, frame);
            let mut moments = Vec::new();
            if window.moments.count {
                moments.push(1.0);
            }
            moments.extend_from_slice(&values);
            if window.moments.squares {
                moments.extend(values.iter().map(|x| x * x));
            }
            combine(&mut sum, &moments, |x, y| x + y);
        }
        sum
    }

    fn apply_stages(&mut self, node: &Node, t: i32, row: &mut [f64]) {
        let mut next_operand = 0;
        for stage in &node.stages {
            match stage {
                Stage::Map(function) => {
                    for value in row.iter_mut() {
                        *value = function.apply(*value);
                    }
                }
                Stage::Scale(factors) => combine(row, &widen(factors), |x, y| x * y),
                Stage::Shift(terms) => combine(row, &widen(terms), |x, y| x + y),
                Stage::With(op) => {
                    let operand = self.value(&node.operands[next_operand], t);
                    next_operand += 1;
                    combine(row, &operand, |x, y| op.apply(x, y));
                }
            }
        }
    }
}

fn widen(values: &[f32]) -> Vec<f64> {
    crate::real::convert(values)
}

/// Sets `row[i]` to `op(row[i], other[i])`.
fn combine(row: &mut [f64], other: &[f64], op: impl Fn(f64, f64) -> f64) {
    for (value, &other_value) in row.iter_mut().zip(other) {
        *value = op(*value, other_value);
    }
}

fn multiply(linear: &Linear, input: &[f64], output_dim: usize) -> Vec<f64> {
    let mut output = vec![0.0; output_dim];
    for block in &linear.blocks {
        let weights = &linear.weights[block.weights];
        for row in 0..weights.rows() {
            for run in &block.runs {
                for offset in 0..run.width {
                    let weight = f64::from(weights[(row, run.depth + offset)]);
                    output[block.target + row] += weight * input[run.column + offset];
                }
            }
        }
    }
    output
}

fn apply_row_op(op: &RowOp, input: &[f64]) -> Vec<f64> {
    let mut output = Vec::new();
    match op {
        RowOp::Gather(columns) => {
            output.extend(columns.iter().map(|&column| input[column as usize]));
        }
        RowOp::Reduce(reduction, groups) => {
            for group in groups {
                let values = group.columns().map(|column| input[column]);
                output.push(reduce(*reduction, values));
            }
        }
        RowOp::Softmax { sizes, log } => {
            for &size in sizes {
                let block = &input[output.len()..][..size as usize];
                for &value in block {
                    let log_share = log_softmax(value, block);
                    output.push(if *log { log_share } else { log_share.exp() });
                }
            }
        }
        &RowOp::Normalize {
            block,
            rms,
            floor,
            append_log,
        } => {
            for values in input.chunks(block) {
                let mean_square = values.iter().map(|x| x * x).sum::<f64>() / block as f64;
                let input_rms = mean_square.max(floor.into()).sqrt();
                output.extend(values.iter().map(|x| x * f64::from(rms) / input_rms));
                if append_log {
                    output.push(input_rms.ln());
                }
            }
        }
        RowOp::SumToOne => {
            let sum: f64 = input.iter().sum();
            output.extend(input.iter().map(|&x| if sum > 0.0 { x / sum } else { x }));
        }
    }
    output
}

/// `log(exp(value) / sum(exp(block)))`, where `value` is one of `block`.
fn log_softmax(value: f64, block: &[f64]) -> f64 {
    let inverse_share: f64 = block.iter().map(|other| (other - value).exp()).sum();
    -inverse_share.ln()
}

fn reduce(reduction: Reduction, values: impl Iterator<Item = f64> + Clone) -> f64 {
    match reduction {
        Reduction::Sum => values.sum(),
        Reduction::Max => values.fold(f64::NEG_INFINITY, f64::max),
        Reduction::LogSum => {
            let largest = values.clone().fold(f64::MIN, f64::max);
            let scaled_sum: f64 = values.map(|x| (x - largest).exp()).sum();
            largest + scaled_sum.ln()
        }
        Reduction::Norm(0.0) => values.filter(|&x| x != 0.0).count() as f64,
        Reduction::Norm(f32::INFINITY) => values.map(f64::abs).fold(0.0, f64::max),
        Reduction::Norm(power) => {
            let power = f64::from(power);
            let sum_of_powers: f64 = values.map(|x| x.abs().powf(power)).sum();
            sum_of_powers.powf(1.0 / power)
        }
    }
}
