//! Runs a plan on a GPU.
//!
//! The weights are uploaded once. For each batch, the host copies the sources and the table of
//! offsets to the device, queues a kernel for each step, and copies the output back.
//!
//! Two batches are under way at a time, each with its own thread and [`Workspace`], so that the
//! copies of one overlap the kernels of the other.

use std::sync::Arc;

use bytemuck::Pod;

use super::Exchange;
use super::plan::Plan;
use super::profile::Profile;
use super::program::{Program, Weights, Wiring};
use super::scores::Stock;
use crate::cpu::{Cpu, Isa};
use crate::cuda::{Buffer, Launch, Offsets, Panels, Pinned, StepKernel, StepWiring, Stream, View};
use crate::error::{ErrorKind, Result};
use crate::graph::{Node, Op};
use crate::matrix::{CuBlockMatrix, Device, Matrix, Values};
use crate::ops::Precision;
use crate::tuning;

pub struct GpuBackend {
    /// The stream that the weights were uploaded on.
    main_stream: Stream,
    /// One for each node. A source has none, since the host fills its rows.
    kernels: Vec<Option<StepKernel>>,
    /// Those that no batch is using.
    workspaces: Stock<Workspace>,
    /// The threads that prepare the batches and queue their work.
    pub feeders: Cpu,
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
        for (id, matrices) in weights.into_iter().enumerate() {
            let node = &program.graph.nodes[id];
            let wiring = &program.wiring[id];
            let kernel = upload_node(device, stream, precision, node, wiring, matrices);
            kernels.push(kernel.map_err(|error| {
                error
                    .with_hint("the model does not fit")
                    .in_component(&node.name)
            })?);
        }
        // The batches read the weights from other streams, which do not wait for this one.
        stream.synchronize()?;
        Ok(Self {
            main_stream: stream.clone(),
            kernels,
            workspaces: Stock::default(),
            feeders: Cpu::new(Isa::available()[0], tuning::gpu::BATCHES_IN_FLIGHT),
        })
    }

    /// Runs one batch, and returns when its output is in host memory.
    pub fn run(
        &self,
        program: &Program,
        plan: &Plan,
        exchange: Exchange,
        profile: &Profile,
    ) -> Result<()> {
        let mut workspace = match self.workspaces.take() {
            Some(workspace) => workspace,
            None => Workspace::new(self.main_stream.gpu.new_stream()?),
        };
        let outcome = self.run_in(&mut workspace, program, plan, exchange, profile);
        // Pinned memory must outlive the copies from it, also after a failure.
        let synchronized = workspace.stream.synchronize();
        match &outcome {
            Ok(()) => self.workspaces.put(workspace),
            // The engine will try again with a smaller batch. Free the idle workspaces for it.
            Err(error) if error.kind() == ErrorKind::DeviceMemory => {
                while let Some(idle) = self.workspaces.take() {
                    drop(idle);
                }
            }
            Err(_) => {}
        }
        outcome.and(synchronized)
    }

    fn run_in(
        &self,
        workspace: &mut Workspace,
        program: &Program,
        plan: &Plan,
        exchange: Exchange,
        profile: &Profile,
    ) -> Result<()> {
        let stream = &workspace.stream;
        // The host fills only the start of working memory, but a live stream reads all of it back.
        let host_floats = if exchange.keep.is_some() {
            plan.memory
        } else {
            plan.supplied
        };
        let offset_count = plan.offsets.len();
        let output_floats = exchange.output.len();
        let memory = workspace.memory.reserve(stream, plan.memory, host_floats)?;
        let offsets = workspace
            .offsets
            .reserve(stream, offset_count, offset_count)?;
        let output = workspace
            .output
            .reserve(stream, output_floats, output_floats)?;

        (exchange.supply)(memory.host);
        memory.device.write(0, &memory.host[..plan.supplied])?;
        offsets.host.copy_from_slice(&plan.offsets);
        let offsets = Offsets::upload(offsets.host, offsets.device)?;

        for step in &plan.steps {
            let Some(kernel) = &self.kernels[step.node] else {
                continue;
            };
            let out_buffer = if step.node == program.graph.output {
                &*output.device
            } else {
                &*memory.device
            };
            let launch = Launch {
                memory: memory.device,
                offsets,
                out: View {
                    buffer: out_buffer,
                    layout: step.out,
                },
                taps_at: step.taps_at,
                bounds_at: step.bounds_at,
                frames_at: step.frames_at,
            };
            profile.time(step, || {
                kernel.launch(stream, &launch)?;
                // A launch only queues the kernel, so a profile must wait for it.
                if profile.is_on {
                    stream.synchronize()?;
                }
                Ok(())
            })?;
        }

        output.device.read(0, output.host)?;
        exchange.output.copy_from_slice(output.host);
        if let Some(keep) = exchange.keep {
            memory.device.read(0, memory.host)?;
            keep(memory.host);
        }
        Ok(())
    }
}

/// Puts a node's tables and weight matrices on the device. A source needs no kernel.
fn upload_node(
    device: &Device,
    stream: &Stream,
    precision: Precision,
    node: &Node,
    wiring: &Wiring,
    matrices: Vec<Arc<Matrix>>,
) -> Result<Option<StepKernel>> {
    let step_wiring = StepWiring {
        taps: &wiring.taps,
        input_taps: wiring.inputs,
        stages: &node.stages,
        dim: node.dim,
    };
    let kernel = match &node.op {
        Op::Source(_) => return Ok(None),
        Op::Copy => StepKernel::copy(stream, step_wiring)?,
        Op::Row(op) => StepKernel::row(stream, step_wiring, op)?,
        Op::Window(window) => StepKernel::sum_frames(stream, step_wiring, window.moments)?,
        Op::Linear(linear) => {
            // A block matrix puts all the matrices into one buffer.
            let matrices = matrices.into_iter().map(Arc::unwrap_or_clone).collect();
            let (values, layouts) = CuBlockMatrix::from_host(device, matrices)?.into_parts();
            let Values::Gpu(values) = values else {
                unreachable!("the device is a GPU")
            };
            let panels = Panels::new(stream, &layouts, &linear.blocks)?;
            let precision = wiring.precision(precision);
            StepKernel::linear(stream, step_wiring, values, panels, precision)?
        }
    };
    Ok(Some(kernel))
}

/// The stream and the memory of one batch. Later batches reuse it.
struct Workspace {
    stream: Stream,
    memory: Mirror<f32>,
    offsets: Mirror<u32>,
    output: Mirror<f32>,
}

impl Workspace {
    fn new(stream: Stream) -> Self {
        Self {
            stream,
            memory: Mirror::default(),
            offsets: Mirror::default(),
            output: Mirror::default(),
        }
    }
}

/// A buffer on the device, and pinned memory for the part of it that the host reads or writes. Both
/// grow on demand.
#[derive(Default)]
struct Mirror<T> {
    device: Option<Buffer<T>>,
    host: Option<Pinned<T>>,
}

/// Both sides of a [`Mirror`], large enough for one batch.
struct Reserved<'a, T> {
    device: &'a mut Buffer<T>,
    host: &'a mut [T],
}

impl<T: Pod> Mirror<T> {
    /// Makes both sides at least this long. A side that is too small is freed before its successor
    /// is allocated, so the two never take memory at once. Its contents are lost.
    fn reserve(
        &mut self,
        stream: &Stream,
        device_len: usize,
        host_len: usize,
    ) -> Result<Reserved<'_, T>> {
        self.device.take_if(|buffer| buffer.len() < device_len);
        let device = match &mut self.device {
            Some(buffer) => buffer,
            vacant => vacant.insert(stream.zeroed(device_len)?),
        };
        self.host.take_if(|pinned| pinned.len() < host_len);
        let headroom = host_len / tuning::gpu::PINNED_HEADROOM_DIVISOR;
        let host = match &mut self.host {
            Some(pinned) => pinned,
            vacant => vacant.insert(stream.pinned(host_len + headroom)?),
        };
        Ok(Reserved {
            device,
            host: &mut host.values()?[..host_len],
        })
    }
}
