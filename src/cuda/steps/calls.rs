//! Pairs each step of a batch with its kernel, its grid and its arguments.

use std::ops::Range;

use bytemuck::Pod;

use super::chain::Chain;
use super::operation::Operation;
use super::{Launch, args};
use crate::cuda::kernels::{Kernel, Module};
use crate::cuda::stream::Grid;
use crate::cuda::{Buffer, Stream};
use crate::ops::Reduction;

/// The launch of one kernel.
pub struct Call {
    pub kernel: Kernel,
    pub grid: Grid,
    /// Where its arguments lie in [`Calls::arguments`].
    pub args: Range<usize>,
    /// See [`Launch::cycle`].
    pub cycle: Option<usize>,
}

/// The calls that compute some steps. Each kernel gets its own struct. It stays inside the rows that
/// it is given, as was asserted when its operation was made, and those rows have been checked.
#[derive(Default)]
pub struct Calls {
    pub list: Vec<Call>,
    /// Those of all calls, end to end, in words that align any struct.
    pub arguments: Vec<u64>,
}

fn engine_kernel(name: &'static str) -> Kernel {
    Module::Engine.kernel(name)
}

impl Calls {
    /// Panics unless every row that the steps read or write lies inside its buffer.
    pub fn new(stream: &Stream, mut launches: &[Launch]) -> Self {
        launches.iter().for_each(Launch::assert_inside_buffers);
        let mut calls = Self::default();
        while !launches.is_empty() {
            let taken = calls.add_first(stream, launches);
            launches = &launches[taken..];
        }
        calls.list.retain(|call| !call.grid.is_empty());
        calls
    }

    fn add(&mut self, kernel: Kernel, grid: Grid, launch: &Launch, args: impl Pod) {
        let start = self.arguments.len();
        self.list.push(Call {
            kernel,
            grid,
            args: start..start,
            cycle: launch.cycle,
        });
        self.add_to_last(args);
    }

    /// Appends a struct to the arguments of the last call.
    fn add_to_last(&mut self, args: impl Pod) {
        self.arguments
            .extend_from_slice(bytemuck::cast_slice(&[args]));
        if let Some(call) = self.list.last_mut() {
            call.args.end = self.arguments.len();
        }
    }

    /// Adds the first step, with any that can share its call. Returns how many steps that is.
    fn add_first(&mut self, stream: &Stream, launches: &[Launch]) -> usize {
        let launch = &launches[0];
        let step = launch.common_args();
        let rows = launch.out.layout.rows;
        let by_elements = stream.grid_for_elements(rows * launch.kernel.dim);
        match &launch.kernel.operation {
            Operation::Linear(linear) => {
                let panels = &linear.panels;
                self.add(
                    panels.tiling.kernel,
                    panels.grid(rows),
                    launch,
                    linear.args(step),
                );
                if step.stage_count > 0 {
                    self.add(engine_kernel("step_stages"), by_elements, launch, step);
                }
            }
            Operation::Copy { .. } => {
                let chain = Chain::longest(launches);
                let args = args::ChainArgs {
                    rows: rows as u64,
                    period: chain.period as u64,
                    copies: chain.copies.len() as u64,
                };
                let grid = stream.grid_for_elements(rows * chain.period);
                self.add(engine_kernel("step_copies"), grid, launch, args);
                for &copy in &chain.copies {
                    self.add_to_last(copy);
                }
                return chain.copies.len();
            }
            Operation::Gather { columns } => {
                let args = args::GatherStepArgs {
                    step,
                    columns: columns.address(0),
                };
                self.add(engine_kernel("step_gather"), by_elements, launch, args);
            }
            Operation::Reduce { groups, reduction } => {
                let args = reduce_args(step, groups, *reduction);
                self.add(engine_kernel("step_reduce"), by_elements, launch, args);
            }
            Operation::Softmax { starts, take_log } => {
                let blocks = starts.len() - 1;
                let args = args::SoftmaxStepArgs {
                    step,
                    starts: starts.address(0),
                    blocks: blocks as u64,
                    take_log: (*take_log).into(),
                };
                let grid = stream.grid_for_warps(rows * blocks);
                self.add(engine_kernel("step_softmax"), grid, launch, args);
            }
            &Operation::Normalize {
                block_dim,
                blocks,
                append_log,
                target_rms,
                min_mean_square,
            } => {
                let args = args::NormalizeStepArgs {
                    step,
                    block_dim: block_dim as u64,
                    append_log: append_log.into(),
                    target_rms,
                    min_mean_square,
                };
                let grid = stream.grid_for_warps(rows * blocks);
                self.add(engine_kernel("step_normalize"), grid, launch, args);
            }
            Operation::SumToOne => {
                self.add(
                    engine_kernel("step_sum_to_one"),
                    stream.grid_for_warps(rows),
                    launch,
                    step,
                );
            }
            Operation::SumFrames { has_count } => {
                let args = args::SumFramesStepArgs {
                    step,
                    bounds: launch.offsets.address(launch.bounds_at),
                    frames: launch.offsets.address(launch.frames_at),
                    count_cols: (*has_count).into(),
                };
                self.add(engine_kernel("step_sum_frames"), by_elements, launch, args);
            }
        }
        1
    }
}

fn reduce_args(
    step: args::Step,
    groups: &Buffer<args::Group>,
    reduction: Reduction,
) -> args::ReduceStepArgs {
    let with = |reduction, p| args::ReduceStepArgs {
        step,
        groups: groups.address(0),
        reduction,
        p,
    };
    match reduction {
        Reduction::Sum => with(args::GROUP_SUM, 0.0),
        Reduction::Max => with(args::GROUP_MAX, 0.0),
        Reduction::Norm(p) => with(args::GROUP_NORM, p),
        Reduction::LogSum => with(args::GROUP_LOG_SUM, 0.0),
    }
}
