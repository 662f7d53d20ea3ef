//! The time that each node's steps take, for `--profile`.

use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::plan::Step;
use super::program::Program;
use crate::error::excerpt;
use crate::graph::Op;
use crate::ops::RowOp;

const NANOSECONDS_PER_MILLISECOND: f64 = 1e6;

/// Totals for each node, to which any thread may add.
pub struct Profile {
    /// Nothing is timed or counted until this is set.
    pub is_on: bool,
    totals: Vec<Totals>,
}

#[derive(Default)]
struct Totals {
    nanoseconds: AtomicU64,
    rows: AtomicU64,
}

impl Profile {
    pub fn new(program: &Program) -> Self {
        let nodes = &program.graph.nodes;
        Self {
            is_on: false,
            totals: nodes.iter().map(|_| Totals::default()).collect(),
        }
    }

    /// Runs `work`, which carries out `step`, and adds its time and rows to the step's node.
    pub fn time<R>(&self, step: &Step, work: impl FnOnce() -> R) -> R {
        let start = self.is_on.then(Instant::now);
        let outcome = work();
        if let Some(start) = start {
            let nanoseconds = start.elapsed().as_nanos() as u64;
            let totals = &self.totals[step.node];
            totals.nanoseconds.fetch_add(nanoseconds, Relaxed);
            totals.rows.fetch_add(step.out.rows as u64, Relaxed);
        }
        outcome
    }

    /// How many rows of a node have been computed.
    pub fn rows(&self, node: usize) -> u64 {
        self.totals[node].rows.load(Relaxed)
    }

    /// A table with a line for each node that is computed, and one for their sum.
    pub fn report(&self, program: &Program) -> String {
        let mut text = format!(
            "{:<32} {:<10} {:>15} {:>9} {:>10} {:>8}\n",
            "step", "operation", "size", "rows", "ms", "Gflop/s"
        );
        let mut total_nanoseconds = 0.0;
        let mut total_flops = 0.0;
        for (id, node) in program.graph.nodes.iter().enumerate() {
            let Some(mut operation) = operation_name(&node.op) else {
                continue;
            };
            if program.absorbed.contains(&Some(id)) {
                continue;
            }
            if program.absorbed[id].is_some() {
                operation = "softmax+";
            }
            let rows = self.rows(id);
            let nanoseconds = self.totals[id].nanoseconds.load(Relaxed) as f64;
            let flops = 2.0 * rows as f64 * program.wiring[id].multiply_adds as f64;
            total_nanoseconds += nanoseconds;
            total_flops += flops;

            let name = excerpt(node.name.as_bytes());
            let size = format!("{} -> {}", node.input_dim(), node.dim);
            let milliseconds = nanoseconds / NANOSECONDS_PER_MILLISECOND;
            // One flop in a nanosecond is one Gflop/s.
            let speed = if flops > 0.0 {
                format!("{:.1}", flops / nanoseconds)
            } else {
                "-".to_owned()
            };
            let _ = writeln!(
                text,
                "{name:<32} {operation:<10} {size:>15} {rows:>9} {milliseconds:>10.2} {speed:>8}"
            );
        }
        let milliseconds = total_nanoseconds / NANOSECONDS_PER_MILLISECOND;
        let speed = total_flops / total_nanoseconds.max(1.0);
        let _ = writeln!(
            text,
            "{:<69} {milliseconds:>10.2} {speed:>8.1}",
            "all steps"
        );
        text
    }
}

/// What the report calls an operation. `None` for a source, which has no step.
fn operation_name(op: &Op) -> Option<&'static str> {
    match op {
        Op::Source(_) => None,
        Op::Copy => Some("pointwise"),
        Op::Linear(_) => Some("linear"),
        Op::Window(_) => Some("window"),
        Op::Row(RowOp::Gather(_)) => Some("gather"),
        Op::Row(RowOp::Reduce(..)) => Some("reduce"),
        Op::Row(RowOp::Softmax { .. }) => Some("softmax"),
        Op::Row(RowOp::Normalize { .. } | RowOp::SumToOne) => Some("normalize"),
    }
}
