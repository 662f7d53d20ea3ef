//! Runs a plan on the CPU.

use std::cell::RefCell;
use std::sync::Arc;

use super::Exchange;
use super::plan::{Plan, Step};
use super::profile::Profile;
use super::program::{Program, Weights};
use super::scores::Stock;
use crate::cpu::memory::Aligned;
use crate::cpu::{self, Cpu, Inputs, RowsMut, Sources, View};
use crate::error::Result;
use crate::graph::Op;
use crate::matrix::{Backend, CuBlockMatrix, Device, Values};
use crate::ops::{Moments, Precision};

/// Rows that the kernels other than the multiply take at a time.
const BAND: usize = 16;

pub struct CpuBackend {
    device: Device,
    kernels: Vec<Kernel>,
    workspaces: Stock<Aligned<f32>>,
}

enum Kernel {
    Copy,
    Linear(cpu::Linear),
    Pruned(cpu::Pruned),
    Row(cpu::RowKernel),
    SumFrames(Moments),
}

thread_local! {
    static SCRATCH: RefCell<cpu::Scratch> = RefCell::default();
}

impl CpuBackend {
    pub fn new(
        device: &Device,
        cpu: &Cpu,
        precision: Precision,
        program: &Program,
        weights: Weights,
    ) -> Result<Self> {
        let mut kernels: Vec<_> = weights.iter().map(|_| Kernel::Copy).collect();
        cpu.for_each(
            kernels.iter_mut().zip(weights).enumerate(),
            |(node, (kernel, weights))| {
                *kernel = match &program.graph.nodes[node].op {
                    Op::Source(_) | Op::Copy => Kernel::Copy,
                    Op::Row(op) => Kernel::Row(cpu::RowKernel::new(op.clone())),
                    Op::Window(window) => Kernel::SumFrames(window.moments),
                    Op::Linear(linear) => {
                        let weights = CuBlockMatrix::from_host(
                            device,
                            weights.into_iter().map(Arc::unwrap_or_clone).collect(),
                        )?;
                        let (Values::Host(values), layouts) = weights.into_parts() else {
                            unreachable!("the device is the CPU")
                        };
                        let views: Vec<_> = layouts
                            .into_iter()
                            .map(|layout| View {
                                values: &values,
                                layout,
                            })
                            .collect();
                        let precision = program.wiring[node].precision(precision);
                        match cpu::Pruned::new(precision, &views, &linear.blocks) {
                            Some(pruned) => Kernel::Pruned(pruned),
                            None => Kernel::Linear(cpu::Linear::new(
                                cpu.isa,
                                precision,
                                &views,
                                1.0,
                                &linear.blocks,
                            )?),
                        }
                    }
                };
                Ok(())
            },
        )?;
        Ok(Self {
            device: device.clone(),
            kernels,
            workspaces: Stock::default(),
        })
    }

    pub fn cpu(&self) -> &Cpu {
        let Backend::Cpu(cpu) = self.device.backend() else {
            unreachable!("the device is the CPU")
        };
        cpu
    }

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
            let (sources, out) = match step.node == program.graph.output {
                true => (
                    Sources::whole(&memory),
                    RowsMut::new(exchange.output, step.out),
                ),
                false => Sources::around(&mut memory, step.out),
            };
            profile.time(step, || self.run_step(program, plan, step, sources, out))?;
        }
        exchange.keep.into_iter().for_each(|keep| keep(&memory));
        self.workspaces.put(memory);
        Ok(())
    }

    /// Other threads take bands of the step's rows only if they have no batch of their own.
    fn run_step(
        &self,
        program: &Program,
        plan: &Plan,
        step: &Step,
        sources: Sources,
        out: RowsMut,
    ) -> Result<()> {
        let (cpu, kernel, wiring) = (
            self.cpu(),
            &self.kernels[step.node],
            &program.wiring[step.node],
        );
        let stages = &program.graph.nodes[step.node].stages;
        let all = Inputs {
            sources,
            taps: &wiring.taps,
            offsets: &plan.offsets[step.taps_at..],
            pitch: step.out.rows,
        };
        let height = match kernel {
            Kernel::Linear(linear) => linear.band_height(out.rows),
            Kernel::Pruned(_) => 2 * cpu::PANEL,
            _ => BAND.max((1 << 14) / out.cols).next_multiple_of(4),
        };
        cpu.for_each(out.bands(height), |(first, mut band)| {
            let all = all.skip_rows(first);
            let (inputs, operands) = (
                Inputs {
                    taps: &all.taps[..wiring.inputs],
                    ..all
                },
                all.skip_taps(wiring.inputs),
            );
            match kernel {
                Kernel::Linear(linear) => {
                    SCRATCH.with_borrow_mut(|scratch| {
                        linear.run(inputs, false, (stages, operands), &mut band, scratch)
                    });
                    return Ok(());
                }
                Kernel::Pruned(pruned) => pruned.run(cpu.isa, inputs, &mut band)?,
                Kernel::Copy => cpu::copy_taps(cpu.isa, inputs, &mut band),
                Kernel::Row(row) => row.run(cpu.isa, inputs, &mut band),
                Kernel::SumFrames(moments) => {
                    let frames = Inputs {
                        offsets: &plan.offsets[step.frames_at..],
                        ..inputs
                    };
                    cpu::sum_frames(
                        cpu.isa,
                        *moments,
                        &plan.offsets[step.bounds_at + first..],
                        frames,
                        &mut band,
                    );
                }
            }
            cpu::apply_stages(cpu.isa, stages, operands, &mut band);
            Ok(())
        })
    }
}
