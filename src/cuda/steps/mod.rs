//! The engine's steps, which `kernels/engine.cu` computes.
//!
//! A [`StepKernel`] is made once for each node of the graph, and keeps on the device all that never
//! changes: the node's taps, its stages, and the tables or weights of its operation. A [`Launch`]
//! adds what differs from batch to batch: where the rows to read and to write lie. A [`StepQueue`]
//! turns the launches of a batch into calls of the driver.
//!
//! The bounds are checked in the same two parts. When a kernel is made, its operation and stages are
//! shown to stay inside one row of each tap. At a launch, those rows are shown to lie in memory.

mod args;
mod calls;
mod chain;
mod epilogue;
mod launch;
mod linear;
mod operation;
mod queue;
mod stages;
mod weights;

pub use launch::{Launch, Offsets};
pub use linear::Layer;
pub use queue::StepQueue;
pub use weights::HostMatrix;

use self::operation::Operation;
use self::stages::Stages;
use super::{Buffer, Stream};
use crate::error::Result;
use crate::ops::{Moments, RowOp, Stage, Tap};

/// What a node reads, and what is done to the result of its operation. A *tap* is a range of the
/// columns of another node.
#[derive(Clone, Copy)]
pub struct StepWiring<'a> {
    /// Those of the operation's inputs, then one for each stage that takes an operand.
    pub taps: &'a [Tap],
    /// How many of the taps are inputs.
    pub input_taps: usize,
    pub stages: &'a [Stage],
    /// The columns of the node's rows.
    pub dim: usize,
}

/// One node of the graph, with its tables on the device.
pub struct StepKernel {
    operation: Operation,
    stages: Stages,
    taps: Vec<Tap>,
    device_taps: Buffer<args::Tap>,
    dim: usize,
}

impl StepKernel {
    /// Lays the inputs side by side.
    pub fn copy(stream: &Stream, wiring: StepWiring) -> Result<Self> {
        Self::new(stream, wiring, Operation::copy(stream, wiring)?)
    }

    /// Sums the one input over windows of frames.
    pub fn sum_frames(stream: &Stream, wiring: StepWiring, moments: Moments) -> Result<Self> {
        Self::new(stream, wiring, Operation::sum_frames(wiring, moments))
    }

    /// Makes each row from one row of the one input.
    pub fn row(stream: &Stream, wiring: StepWiring, op: &RowOp) -> Result<Self> {
        Self::new(stream, wiring, Operation::row(stream, wiring, op)?)
    }

    fn new(stream: &Stream, wiring: StepWiring, operation: Operation) -> Result<Self> {
        let mut taps = Vec::new();
        for tap in wiring.taps {
            taps.push(args::Tap {
                column: tap.column as u32,
                width: tap.width as u32,
                target: tap.target as u32,
                scale: tap.scale,
            });
        }
        Ok(Self {
            operation,
            stages: Stages::upload(stream, wiring)?,
            taps: wiring.taps.to_vec(),
            device_taps: stream.upload(&taps)?,
            dim: wiring.dim,
        })
    }
}
