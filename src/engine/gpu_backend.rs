//! Runs a plan on a GPU. Weights are uploaded once, and only a batch's sources and output cross the bus.
//!
//! Two batches are under way at a time, each on its own stream, so that the copies of one overlap the other's kernels.

use std::sync::Arc;

use bytemuck::Pod;

use super::Exchange;
use super::plan::Plan;
use super::profile::Profile;
use super::program::{Program, Weights};
use super::scores::Stock;
use crate::cpu::{Cpu, Isa};
use crate::cuda::{Buffer, Launch, Panels, Pinned, StepKernel, Stream};
use crate::error::{Cause, Result};
use crate::graph::Op;
use crate::matrix::{CuBlockMatrix, Device, Values};
use crate::ops::Precision;

pub struct GpuBackend {
    main: Stream,
    /// `None` for sources.
    kernels: Vec<Option<StepKernel>>,
    workspaces: Stock<Workspace>,
    /// The threads that feed the streams.
    pub feeders: Cpu,
}

struct Workspace {
    stream: Stream,
    memory: Mirror<f32>,
    offsets: Mirror<u32>,
    output: Mirror<f32>,
}

/// A buffer on the device, and pinned memory for the part of it that the host sees.
struct Mirror<T>(Option<Buffer<T>>, Option<Pinned<T>>);

impl<T: Pod> Mirror<T> {
    fn reserve(
        &mut self,
        stream: &Stream,
        len: usize,
        shared: usize,
    ) -> Result<(&mut Buffer<T>, &mut [T])> {
        let buffer = self.0.take().filter(|buffer| buffer.len() >= len);
        let buffer = self
            .0
            .insert(buffer.map_or_else(|| stream.zeroed(len), Ok)?);
        // Pinning is slow, so it leaves room to grow.
        let pinned = self.1.take().filter(|pinned| pinned.len() >= shared);
        let pinned = self
            .1
            .insert(pinned.map_or_else(|| stream.pinned(shared + shared / 4), Ok)?);
        Ok((buffer, &mut pinned.values()?[..shared]))
    }
}

impl GpuBackend {
    pub fn new(
        device: &Device,
        stream: &Stream,
        precision: Precision,
        program: &Program,
        weights: Weights,
    ) -> Result<Self> {
        let mut kernels = Vec::new();
        for ((node, wiring), weights) in
            program.graph.nodes.iter().zip(&program.wiring).zip(weights)
        {
            let precision = wiring.precision(precision);
            let wiring = (&wiring.taps[..], wiring.inputs, &node.stages[..]);
            let kernel = || match &node.op {
                Op::Source(_) => Ok(None),
                Op::Copy => StepKernel::copy(stream, wiring).map(Some),
                Op::Row(op) => StepKernel::row(stream, wiring, op).map(Some),
                Op::Window(window) => {
                    StepKernel::sum_frames(stream, wiring, window.moments).map(Some)
                }
                Op::Linear(linear) => {
                    let weights = CuBlockMatrix::from_host(
                        device,
                        weights.into_iter().map(Arc::unwrap_or_clone).collect(),
                    )?;
                    let (Values::Gpu(values), layouts) = weights.into_parts() else {
                        unreachable!("the device is a GPU")
                    };
                    StepKernel::linear(
                        stream,
                        wiring,
                        values,
                        Panels::new(stream, &layouts, &linear.blocks)?,
                        precision,
                    )
                    .map(Some)
                }
            };
            kernels.push(kernel().map_err(|error| {
                error
                    .with_hint("the model does not fit")
                    .in_component(&node.name)
            })?);
        }
        stream.synchronize()?;
        Ok(Self {
            main: stream.clone(),
            kernels,
            workspaces: Stock::default(),
            feeders: Cpu::new(Isa::available()[0], 2),
        })
    }

    pub fn run(
        &self,
        program: &Program,
        plan: &Plan,
        exchange: Exchange,
        profile: &Profile,
    ) -> Result<()> {
        let mut workspace = match self.workspaces.take() {
            Some(workspace) => workspace,
            None => {
                let stream = self.main.gpu.new_stream()?;
                Workspace {
                    stream,
                    memory: Mirror(None, None),
                    offsets: Mirror(None, None),
                    output: Mirror(None, None),
                }
            }
        };
        let outcome = self.run_in(&mut workspace, (program, plan), exchange, profile);
        // Pinned memory must outlive the copies from it, also after a failure.
        let finished = workspace.stream.synchronize();
        match &outcome {
            Ok(()) => self.workspaces.put(workspace),
            Err(error) if error.cause() == Cause::DeviceMemory => {
                while self.workspaces.take().is_some() {}
            }
            Err(_) => {}
        }
        outcome.and(finished)
    }

    fn run_in(
        &self,
        workspace: &mut Workspace,
        (program, plan): (&Program, &Plan),
        Exchange {
            supply,
            keep,
            output,
        }: Exchange,
        profile: &Profile,
    ) -> Result<()> {
        let (stream, shared) = (
            &workspace.stream,
            if keep.is_some() {
                plan.memory
            } else {
                plan.supplied
            },
        );
        let (memory, staged) = workspace.memory.reserve(stream, plan.memory, shared)?;
        let (offsets, staged_offsets) =
            workspace
                .offsets
                .reserve(stream, plan.offsets.len(), plan.offsets.len())?;
        let (result, staged_result) =
            workspace
                .output
                .reserve(stream, output.len(), output.len())?;
        supply(staged);
        memory.write(0, &staged[..plan.supplied])?;
        staged_offsets.copy_from_slice(&plan.offsets);
        offsets.write(0, staged_offsets)?;
        for step in &plan.steps {
            let Some(kernel) = &self.kernels[step.node] else {
                continue;
            };
            let out = (
                if step.node == program.graph.output {
                    &*result
                } else {
                    &*memory
                },
                step.out,
            );
            let launch = Launch {
                memory,
                offsets,
                out,
                taps_at: step.taps_at,
                bounds_at: step.bounds_at,
                frames_at: step.frames_at,
            };
            profile.time(step, || {
                kernel.launch(stream, &launch)?;
                if profile.is_on {
                    stream.synchronize()
                } else {
                    Ok(())
                }
            })?;
        }
        result.read(0, staged_result)?;
        output.copy_from_slice(staged_result);
        if let Some(keep) = keep {
            memory.read(0, staged)?;
            keep(staged);
        }
        Ok(())
    }
}
