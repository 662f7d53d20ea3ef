//! Runs a plan on the CPU: one step after another, each cut into bands of rows that threads can
//! share.

use std::cell::RefCell;
use std::sync::Arc;

use super::plan::{Plan, Step};
use super::profile::Profile;
use super::program::{Program, Weights, Wiring};
use super::{Exchange, Stock};
use crate::cpu::memory::Aligned;
use crate::cpu::{self, Cpu, Inputs, Isa, Multiply, RowsMut, Sources, View};
use crate::error::Result;
use crate::graph::{Node, NodeId, Op};
use crate::matrix::{Backend, CuBlockMatrix, Device, Matrix};
use crate::ops::{Block, Moments, Precision, RowOp};
use crate::tuning;

/// A program's kernels, with their weights packed.
pub struct CpuBackend {
    device: Device,
    /// One for each node of the graph.
    kernels: Vec<Kernel>,
    /// The working memory of finished batches, which later ones reuse.
    workspaces: Stock<Aligned<f32>>,
}

/// A node's operation, ready to run.
enum Kernel {
    Copy,
    Linear(cpu::Linear),
    Pruned(cpu::Pruned),
    Row(cpu::RowKernel),
    SumFrames(Moments),
}

thread_local! {
    /// Any thread of the pool may take a band, so the multiply's scratch memory is kept by thread.
    /// It carries nothing from one call to the next.
    static SCRATCH: RefCell<cpu::Scratch> = RefCell::default();
}

impl CpuBackend {
    /// Prepares a kernel for each node. The threads share the nodes, since packing takes time.
    pub fn new(
        device: &Device,
        cpu: &Cpu,
        precision: Precision,
        program: &Program,
        weights: Weights,
    ) -> Result<Self> {
        let mut kernels: Vec<_> = weights.iter().map(|_| Kernel::Copy).collect();
        let jobs = kernels.iter_mut().zip(weights).enumerate();
        cpu.for_each(jobs, |(node, (kernel, matrices))| {
            *kernel = match &program.graph.nodes[node].op {
                Op::Source(_) | Op::Copy => Kernel::Copy,
                Op::Row(op) => Kernel::Row(row_kernel(program, node, op)),
                Op::Window(window) => Kernel::SumFrames(window.moments),
                Op::Linear(linear) => {
                    let wiring = &program.wiring[node];
                    Kernel::for_layer(device, cpu.isa, precision, wiring, matrices, &linear.blocks)?
                }
            };
            Ok(())
        })?;
        Ok(Self {
            device: device.clone(),
            kernels,
            workspaces: Stock::default(),
        })
    }

    pub fn cpu(&self) -> &Cpu {
        match self.device.backend() {
            Backend::Cpu(cpu) => cpu,
            #[cfg(feature = "cuda")]
            Backend::Gpu(_) => unreachable!("the device is the CPU"),
        }
    }

    /// Runs one batch. `exchange` supplies its inputs, and receives its output.
    pub fn run(
        &self,
        program: &Program,
        plan: &Plan,
        exchange: Exchange,
        profile: &Profile,
    ) -> Result<()> {
        let mut memory = self.workspaces.take().unwrap_or_default();
        memory.reserve(plan.memory)?;
        (exchange.supply)(&mut memory);
        for step in &plan.steps {
            // The last node writes straight into the caller's buffer.
            let (sources, out) = if step.node == program.graph.output {
                (
                    Sources::whole(&memory),
                    RowsMut::new(exchange.output, step.out),
                )
            } else {
                Sources::around(&mut memory, step.out)
            };
            profile.time(step, || self.run_step(program, plan, step, sources, out))?;
        }
        if let Some(keep) = exchange.keep {
            keep(&memory);
        }
        self.workspaces.put(memory);
        Ok(())
    }

    /// Runs one step, a band of rows at a time. Threads that have no batch of their own take bands.
    fn run_step(
        &self,
        program: &Program,
        plan: &Plan,
        step: &Step,
        sources: Sources,
        out: RowsMut,
    ) -> Result<()> {
        let cpu = self.cpu();
        let kernel = &self.kernels[step.node];
        let wiring = &program.wiring[step.node];
        let stages = &program.graph.nodes[step.node].stages;
        let step_taps = Inputs {
            sources,
            taps: &wiring.taps,
            offsets: &plan.offsets[step.taps_at..],
            pitch: step.out.rows,
            phases: &plan.offsets[step.phases.clone()],
        };

        let band_height = kernel.band_height(&out);
        cpu.for_each(out.bands(band_height), |(first_row, mut band)| {
            // The first taps are the operation's inputs, and the rest are the operands of its
            // stages.
            let band_taps = step_taps.skip_rows(first_row);
            let inputs = band_taps.take_taps(wiring.inputs);
            let operands = band_taps.skip_taps(wiring.inputs);
            match kernel {
                Kernel::Linear(linear) => {
                    // This kernel applies the stages itself, since it can fuse some of them.
                    SCRATCH.with_borrow_mut(|scratch| {
                        let accumulate = false;
                        linear.multiply(inputs, accumulate, stages, operands, &mut band, scratch);
                    });
                    return Ok(());
                }
                Kernel::Pruned(pruned) => pruned.run(cpu.isa, inputs, &mut band)?,
                Kernel::Copy => cpu::copy_taps(cpu.isa, inputs, &mut band),
                Kernel::Row(row) => row.run(cpu.isa, inputs, &mut band),
                Kernel::SumFrames(moments) => {
                    // One table lists the frames of all windows. `bounds` gives each output row's
                    // range in that table.
                    let frames = Inputs {
                        offsets: &plan.offsets[step.frames_at..],
                        ..inputs
                    };
                    let bounds = &plan.offsets[step.bounds_at + first_row..];
                    cpu::sum_frames(cpu.isa, *moments, bounds, frames, &mut band);
                }
            }
            cpu::apply_stages(cpu.isa, stages, operands, &mut band);
            Ok(())
        })
    }
}

/// The kernel of a node whose operation is `op`, after any softmax that it has absorbed.
fn row_kernel(program: &Program, node: NodeId, op: &RowOp) -> cpu::RowKernel {
    let kernel = cpu::RowKernel::new(op.clone());
    match program.absorbed[node].map(|softmax| &program.graph.nodes[softmax]) {
        Some(Node {
            op: Op::Row(first),
            stages,
            ..
        }) => kernel.after(first.clone(), stages.clone()),
        _ => kernel,
    }
}

impl Kernel {
    /// Packs a layer's weights for the multiply that suits it, and frees the originals.
    fn for_layer(
        device: &Device,
        isa: Isa,
        precision: Precision,
        wiring: &Wiring,
        matrices: Vec<Arc<Matrix>>,
        blocks: &[Block],
    ) -> Result<Self> {
        let matrices = matrices.into_iter().map(Arc::unwrap_or_clone).collect();
        let (values, layouts) = CuBlockMatrix::from_host(device, matrices)?.into_parts();
        let Some(values) = values.into_host() else {
            unreachable!("the device is the CPU")
        };
        let weights: Vec<_> = layouts
            .into_iter()
            .map(|layout| View {
                values: &values,
                layout,
            })
            .collect();

        let layer = cpu::Layer {
            weights: &weights,
            blocks,
            has_phases: wiring.spacing.is_some() && blocks[0].runs.len() == wiring.inputs,
        };
        let linear = match cpu::choose_multiply(isa, wiring.precision(precision), layer) {
            Multiply::Packed => cpu::Linear::packed(isa, &weights, 1.0, blocks)?,
            Multiply::Reduced(plan) => cpu::Linear::reduced(isa, plan, &weights, blocks)?,
            Multiply::Winograd(dot) => cpu::Linear::winograd(isa, dot, weights[0], wiring.inputs)?,
            Multiply::Sparse => return Ok(Self::Pruned(cpu::Pruned::new(&weights, blocks))),
        };
        Ok(Self::Linear(linear))
    }

    /// How many rows of `out` to compute at a time.
    fn band_height(&self, out: &RowsMut) -> usize {
        match self {
            Self::Linear(linear) => linear.band_height(out.rows()),
            Self::Pruned(_) => cpu::Pruned::BAND_HEIGHT,
            Self::Copy | Self::Row(_) | Self::SumFrames(_) => {
                let rows_that_fit = tuning::ROW_KERNEL_BAND_FLOATS / out.cols();
                let rows = rows_that_fit.max(tuning::MIN_ROW_KERNEL_BAND_ROWS);
                rows.next_multiple_of(tuning::SCALAR_KERNEL_ROWS)
            }
        }
    }
}
