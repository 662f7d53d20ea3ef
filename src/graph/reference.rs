//! A slow evaluator in f64 that follows the definitions frame by frame. Planner, passes and kernels all answer to it.

use std::collections::HashMap;
use std::ops::Range;

use super::{Expr, Graph, Linear, NodeId, Op, Source, Supply};
use crate::ops::{Reduction, RowOp, Stage};

/// How far beyond the supplied frames a window looks.
const HORIZON: i32 = 200;

/// For graphs as a [`Builder`](super::Builder) makes them, and few frames: it recurses through time.
pub struct Reference<'a> {
    graph: &'a Graph,
    supply: Supply<'a>,
    supplied: Range<i32>,
    exists: HashMap<(NodeId, i32), bool>,
    rows: HashMap<(NodeId, i32), Vec<f64>>,
}

impl<'a> Reference<'a> {
    pub fn new(graph: &'a Graph, supply: Supply<'a>, supplied: Range<i32>) -> Self {
        Self {
            graph,
            supply,
            supplied,
            exists: HashMap::new(),
            rows: HashMap::new(),
        }
    }

    pub fn output(&mut self, t: i32) -> Option<Vec<f64>> {
        self.node_exists(self.graph.output, t)
            .then(|| self.row(self.graph.output, t))
    }

    fn window_frames(&mut self, id: NodeId, t: i32) -> Vec<i32> {
        let node = &self.graph.nodes[id];
        let Op::Window(window) = node.op else {
            return Vec::new();
        };
        let frames = window.frames(
            t,
            &(self.supplied.start - HORIZON..self.supplied.end + HORIZON),
        );
        frames
            .filter(|&frame| t % window.period == 0 && self.expr_exists(&node.inputs[0], frame))
            .collect()
    }

    fn node_exists(&mut self, id: NodeId, t: i32) -> bool {
        if let Some(&known) = self.exists.get(&(id, t)) {
            return known;
        }
        let node = &self.graph.nodes[id];
        let exists = match &node.op {
            Op::Source(Source::Features) => self.supplied.contains(&t),
            Op::Source(Source::Ivector) => t == 0,
            Op::Source(source) => *source != Source::Absent,
            Op::Window(_) => !self.window_frames(id, t).is_empty(),
            _ => node.exprs().all(|expr| self.expr_exists(expr, t)),
        };
        self.exists.insert((id, t), exists);
        exists
    }

    fn expr_exists(&mut self, expr: &Expr, t: i32) -> bool {
        match expr {
            Expr::Tap { node, .. } => self.node_exists(*node, t),
            Expr::At(time, inner) => time
                .apply(t, &self.supplied)
                .is_some_and(|t| self.expr_exists(inner, t)),
            Expr::Sum(terms) => terms.iter().all(|term| self.expr_exists(term, t)),
            Expr::Else(_, None) => true,
            Expr::Else(first, Some(fallback)) => {
                self.expr_exists(fallback, t) || self.expr_exists(first, t)
            }
            Expr::Switch(arms) => {
                self.expr_exists(&arms[t.rem_euclid(arms.len() as i32) as usize], t)
            }
        }
    }

    fn value(&mut self, expr: &Expr, t: i32) -> Vec<f64> {
        match expr {
            &Expr::Tap {
                node,
                column,
                width,
                scale,
            } => self.row(node, t)[column..][..width]
                .iter()
                .map(|x| x * f64::from(scale))
                .collect(),
            Expr::At(time, inner) => self.value(inner, time.apply(t, &self.supplied).unwrap_or(t)),
            Expr::Sum(terms) => terms.iter().fold(vec![0.0; expr.dim()], |sum, term| {
                zip(sum, self.value(term, t), |x, y| x + y)
            }),
            Expr::Else(first, _) if self.expr_exists(first, t) => self.value(first, t),
            Expr::Else(_, Some(fallback)) => self.value(fallback, t),
            Expr::Else(_, None) => vec![0.0; expr.dim()],
            Expr::Switch(arms) => self.value(&arms[t.rem_euclid(arms.len() as i32) as usize], t),
        }
    }

    fn input(&mut self, id: NodeId, t: i32) -> Vec<f64> {
        self.graph.nodes[id]
            .inputs
            .iter()
            .flat_map(|input| self.value(input, t))
            .collect()
    }

    fn row(&mut self, id: NodeId, t: i32) -> Vec<f64> {
        if let Some(row) = self.rows.get(&(id, t)) {
            return row.clone();
        }
        let node = &self.graph.nodes[id];
        let mut row = match &node.op {
            Op::Source(source) => {
                let mut row = vec![0.0; node.dim];
                source.fill(&self.supply, t, &mut row);
                widen(&row)
            }
            Op::Copy => self.input(id, t),
            Op::Linear(linear) => multiply(linear, &self.input(id, t), node.dim),
            Op::Row(op) => row_op(op, &self.input(id, t)),
            Op::Window(window) => {
                self.window_frames(id, t)
                    .into_iter()
                    .fold(vec![0.0; node.dim], |sum, frame| {
                        let values = self.input(id, frame);
                        let squares = values
                            .iter()
                            .map(|x| x * x)
                            .filter(|_| window.moments.squares);
                        let moments = window
                            .moments
                            .count
                            .then_some(1.0)
                            .into_iter()
                            .chain(values.iter().copied())
                            .chain(squares);
                        zip(sum, moments.collect(), |x, y| x + y)
                    })
            }
        };
        let mut operands = 0..;
        for stage in &node.stages {
            row = match stage {
                Stage::Map(function) => row.into_iter().map(|x| function.apply(x)).collect(),
                Stage::Scale(factors) => zip(row, widen(factors), |x, y| x * y),
                Stage::Shift(terms) => zip(row, widen(terms), |x, y| x + y),
                Stage::With(op) => zip(
                    row,
                    self.value(&node.operands[operands.next().unwrap_or(0)], t),
                    |x, y| op.apply(x, y),
                ),
            };
        }
        self.rows.insert((id, t), row.clone());
        row
    }
}

fn widen(values: &[f32]) -> Vec<f64> {
    crate::real::convert(values)
}

fn zip(left: Vec<f64>, right: Vec<f64>, op: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    left.into_iter().zip(right).map(|(x, y)| op(x, y)).collect()
}

fn multiply(linear: &Linear, input: &[f64], dim: usize) -> Vec<f64> {
    let mut out = vec![0.0; dim];
    for block in &linear.blocks {
        let weights = &linear.weights[block.weights];
        for (row, run) in
            (0..weights.rows()).flat_map(|row| block.runs.iter().map(move |run| (row, run)))
        {
            for k in 0..run.width {
                out[block.target + row] +=
                    f64::from(weights[(row, run.depth + k)]) * input[run.column + k];
            }
        }
    }
    out
}

fn row_op(op: &RowOp, input: &[f64]) -> Vec<f64> {
    let mut out = Vec::new();
    match op {
        RowOp::Gather(columns) => out.extend(columns.iter().map(|&column| input[column as usize])),
        RowOp::Reduce(reduction, groups) => out.extend(groups.iter().map(|group| {
            let values = group.columns().map(|column| input[column]);
            match *reduction {
                Reduction::Sum => values.sum(),
                Reduction::Max => values.fold(f64::NEG_INFINITY, f64::max),
                Reduction::LogSum => {
                    let top = values.clone().fold(f64::MIN, f64::max);
                    top + values.map(|x| (x - top).exp()).sum::<f64>().ln()
                }
                Reduction::Norm(0.0) => values.filter(|&x| x != 0.0).count() as f64,
                Reduction::Norm(f32::INFINITY) => values.map(f64::abs).fold(0.0, f64::max),
                Reduction::Norm(p) => values
                    .map(|x| x.abs().powf(p.into()))
                    .sum::<f64>()
                    .powf(1.0 / f64::from(p)),
            }
        })),
        RowOp::Softmax { sizes, log } => {
            for &size in sizes {
                let block = &input[out.len()..][..size as usize];
                let log_shares = block.iter().map(|x| {
                    -block
                        .iter()
                        .map(|other| (other - x).exp())
                        .sum::<f64>()
                        .ln()
                });
                out.extend(
                    log_shares.map(|log_share| if *log { log_share } else { log_share.exp() }),
                );
            }
        }
        &RowOp::Normalize {
            block,
            rms,
            floor,
            append_log,
        } => {
            for values in input.chunks(block) {
                let root = (values.iter().map(|x| x * x).sum::<f64>() / block as f64)
                    .max(floor.into())
                    .sqrt();
                out.extend(
                    values
                        .iter()
                        .map(|x| x * f64::from(rms) / root)
                        .chain(append_log.then(|| root.ln())),
                );
            }
        }
        RowOp::SumToOne => {
            let sum: f64 = input.iter().sum();
            out.extend(input.iter().map(|x| if sum > 0.0 { x / sum } else { *x }));
        }
    }
    out
}
