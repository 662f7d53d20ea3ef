//! Runs a plan on a GPU.
//!
//! The weights are uploaded once. For each batch, the host copies the sources and the table of
//! offsets to the device, queues the steps, and copies the output back. The output lands in pinned
//! memory, and is written out from there.
//!
//! Two batches are under way at a time, each with its own thread and [`Workspace`], so that the
//! copies of one overlap the kernels of the other.

use std::sync::Arc;

use bytemuck::Pod;

use super::plan::{Plan, Step};
use super::profile::Profile;
use super::program::{Program, Weights};
use super::{Exchange, Stock};
use crate::cpu::{Cpu, Isa};
use crate::cuda::{
    Buffer, HostMatrix, Launch, Layer, Offsets, Pinned, StepKernel, StepQueue, StepWiring, Stream,
    View,
};
use crate::error::{ErrorKind, Result};
use crate::graph::{NodeId, Op};
use crate::matrix::Matrix;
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
    /// The threads that make the schedules of the next batch meanwhile.
    pub schedulers: Cpu,
}

impl GpuBackend {
    pub fn new(
        stream: &Stream,
        precision: Precision,
        program: &Program,
        weights: Weights,
    ) -> Result<Self> {
        let mut kernels = Vec::new();
        for (id, matrices) in weights.into_iter().enumerate() {
            let kernel = upload_node(stream, precision, program, id, &matrices);
            kernels.push(kernel.map_err(|error| {
                error
                    .with_hint("the model does not fit")
                    .in_component(&program.graph.nodes[id].name)
            })?);
        }
        // The batches read the weights from other streams, which do not wait for this one.
        stream.synchronize()?;
        const ALL_THREADS: usize = 0;
        let any_isa = Isa::available()[0];
        Ok(Self {
            main_stream: stream.clone(),
            kernels,
            workspaces: Stock::default(),
            feeders: Cpu::new(any_isa, tuning::gpu::BATCHES_IN_FLIGHT),
            schedulers: Cpu::new(any_isa, ALL_THREADS),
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
        let synchronized = workspace.queue.stream.synchronize();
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
        let stream = &workspace.queue.stream.clone();
        // The host fills only the start of working memory, but a live stream reads all of it back.
        let host_floats = if exchange.keep.is_some() {
            plan.memory
        } else {
            plan.supplied
        };
        let offset_count = plan.offsets.len();
        let memory = workspace.memory.reserve(stream, plan.memory, host_floats)?;
        let offsets = workspace
            .offsets
            .reserve(stream, offset_count, offset_count)?;
        let output = &*stream.reserve(&mut workspace.output, exchange.output.len())?;

        (exchange.supply)(memory.host);
        memory.device.write(0, &memory.host[..plan.supplied])?;
        offsets.host.copy_from_slice(&plan.offsets);
        let offsets = Offsets::upload(offsets.host, offsets.device)?;

        let launch_of = |step: &Step| {
            let is_output = step.node == program.graph.output;
            Some(Launch {
                kernel: self.kernels[step.node].as_ref()?,
                memory: memory.device,
                offsets,
                out: View {
                    buffer: if is_output { output } else { memory.device },
                    layout: step.out,
                },
                taps_at: step.taps_at,
                bounds_at: step.bounds_at,
                frames_at: step.frames_at,
                cycle: program
                    .is_in_cycle(step.node)
                    .then(|| program.group_of[step.node]),
            })
        };
        if profile.is_on {
            // A launch only queues its kernel, so a profile must wait for each.
            for step in &plan.steps {
                profile.time(step, || {
                    workspace.queue.push(launch_of(step).as_slice())?;
                    stream.synchronize()
                })?;
            }
        } else {
            let launches: Vec<Launch> = plan.steps.iter().filter_map(launch_of).collect();
            workspace.queue.push(&launches)?;
        }

        output.read(0, exchange.output)?;
        if let Some(keep) = exchange.keep {
            memory.device.read(0, memory.host)?;
            keep(memory.host);
        }
        Ok(())
    }
}

/// Puts a node's tables and weight matrices on the device. A source needs no kernel.
fn upload_node(
    stream: &Stream,
    precision: Precision,
    program: &Program,
    id: NodeId,
    matrices: &[Arc<Matrix>],
) -> Result<Option<StepKernel>> {
    let node = &program.graph.nodes[id];
    let wiring = &program.wiring[id];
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
            let matrices = matrices.iter().map(|matrix| HostMatrix {
                values: matrix.as_slice(),
                rows: matrix.rows(),
                cols: matrix.cols(),
            });
            let layer = Layer {
                matrices: &matrices.collect::<Vec<_>>(),
                blocks: &linear.blocks,
                precision: wiring.precision(precision),
                is_in_cycle: program.is_in_cycle(id),
            };
            StepKernel::linear(stream, step_wiring, layer)?
        }
    };
    Ok(Some(kernel))
}

/// The stream and the memory of one batch. Later batches reuse it.
struct Workspace {
    queue: StepQueue,
    memory: Mirror<f32>,
    offsets: Mirror<u32>,
    output: Option<Buffer<f32>>,
}

impl Workspace {
    fn new(stream: Stream) -> Self {
        Self {
            queue: StepQueue::new(stream),
            memory: Mirror::default(),
            offsets: Mirror::default(),
            output: None,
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
    /// Makes both sides at least this long. A side that must grow loses its contents.
    fn reserve(
        &mut self,
        stream: &Stream,
        device_len: usize,
        host_len: usize,
    ) -> Result<Reserved<'_, T>> {
        let device = stream.reserve(&mut self.device, device_len)?;
        let pinned = stream.pinned(self.host.take(), host_len)?;
        Ok(Reserved {
            device,
            host: &mut self.host.insert(pinned)[..host_len],
        })
    }
}
