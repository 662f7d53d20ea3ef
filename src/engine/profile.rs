//! The time that each node's steps take.

use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::plan::Step;
use super::program::Program;
use crate::error::excerpt;
use crate::graph::Op;
use crate::ops::RowOp;

pub struct Profile {
    pub is_on: bool,
    /// Nanoseconds and rows, for each node.
    totals: Vec<[AtomicU64; 2]>,
}

impl Profile {
    pub fn new(program: &Program) -> Self {
        Self {
            is_on: false,
            totals: program.wiring.iter().map(|_| Default::default()).collect(),
        }
    }

    pub fn time<R>(&self, step: &Step, work: impl FnOnce() -> R) -> R {
        let start = self.is_on.then(Instant::now);
        let outcome = work();
        if let Some(start) = start {
            let [nanoseconds, rows] = &self.totals[step.node];
            nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            rows.fetch_add(step.out.rows as u64, Relaxed);
        }
        outcome
    }

    #[cfg(test)]
    pub fn rows(&self, node: usize) -> u64 {
        self.totals[node][1].load(Relaxed)
    }

    pub fn report(&self, program: &Program) -> String {
        let mut text = format!(
            "{:<32} {:<10} {:>15} {:>9} {:>10} {:>8}\n",
            "step", "operation", "size", "rows", "ms", "Gflop/s"
        );
        let (mut all_time, mut all_flops) = (0.0, 0.0);
        for ((node, wiring), [nanoseconds, rows]) in program
            .graph
            .nodes
            .iter()
            .zip(&program.wiring)
            .zip(&self.totals)
        {
            let operation = match node.op {
                Op::Source(_) => continue,
                Op::Copy => "pointwise",
                Op::Linear(_) => "linear",
                Op::Window(_) => "window",
                Op::Row(RowOp::Gather(_)) => "gather",
                Op::Row(RowOp::Reduce(..)) => "reduce",
                Op::Row(RowOp::Softmax { .. }) => "softmax",
                Op::Row(RowOp::Normalize { .. } | RowOp::SumToOne) => "normalize",
            };
            let (time, rows) = (nanoseconds.load(Relaxed) as f64, rows.load(Relaxed));
            let flops = 2.0 * rows as f64 * wiring.multiply_adds as f64;
            let size = format!(
                "{} -> {}",
                node.inputs.iter().map(|input| input.dim()).sum::<usize>(),
                node.dim
            );
            let speed = if flops > 0.0 {
                format!("{:.1}", flops / time)
            } else {
                "-".to_owned()
            };
            let name = excerpt(node.name.as_bytes());
            let _ = writeln!(
                text,
                "{name:<32} {operation:<10} {size:>15} {rows:>9} {:>10.2} {speed:>8}",
                time / 1e6
            );
            (all_time, all_flops) = (all_time + time, all_flops + flops);
        }
        let _ = writeln!(
            text,
            "{:<69} {:>10.2} {:>8.1}",
            "all steps",
            all_time / 1e6,
            all_flops / all_time.max(1.0)
        );
        text
    }
}
