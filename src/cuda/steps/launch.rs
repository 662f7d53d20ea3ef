//! Queues one step of a plan.

use super::operation::Operation;
use super::{StepKernel, args};
use crate::cuda::driver::Module;
use crate::cuda::jobs::LARGE_TILE;
use crate::cuda::{Buffer, Stream, View};
use crate::error::Result;
use crate::ops::{Precision, Reduction};

/// A plan's table of offsets on the device. It keeps the host's copy, in which a launch checks them.
#[derive(Clone, Copy)]
pub struct Offsets<'a> {
    host: &'a [u32],
    device: &'a Buffer<u32>,
}

impl<'a> Offsets<'a> {
    /// Copies `host` to the start of `device`.
    pub fn upload(host: &'a [u32], device: &'a mut Buffer<u32>) -> Result<Self> {
        device.write(0, host)?;
        Ok(Self { host, device })
    }

    /// The largest of the `count` entries from `start` on, or 0 if there are none.
    fn largest(self, start: usize, count: usize) -> usize {
        let entries = &self.host[start..start + count];
        entries.iter().copied().fold(0, u32::max) as usize
    }
}

/// Where one step reads and writes.
pub struct Launch<'a> {
    /// The working memory, in which the offsets count floats.
    pub memory: &'a Buffer<f32>,
    pub offsets: Offsets<'a>,
    /// The rows to write. This is a shared view, since most steps write to `memory` itself.
    pub out: View<'a, f32>,
    /// Where in `offsets` those of the taps begin: for each tap, one for each row of `out`.
    pub taps_at: usize,
    /// For a sum over frames, where in `offsets` the bounds of each row's frames begin.
    pub bounds_at: usize,
    /// For a sum over frames, where in `offsets` those of the frames begin.
    pub frames_at: usize,
}

impl StepKernel {
    /// Panics unless every row that the step reads or writes lies inside its buffer.
    fn assert_inside_buffers(&self, launch: &Launch) {
        let out = launch.out.layout;
        assert!(
            out.cols == self.dim && out.has_adjacent_columns(),
            "a step's output does not fit its node"
        );
        launch.out.assert_inside_buffer();

        let assert_rows_inside = |tap: usize, offsets_at: usize, rows: usize| {
            let end = launch.offsets.largest(offsets_at, rows) + self.tap_ends[tap];
            assert!(end <= launch.memory.len(), "a step reads outside memory");
        };
        for tap in 0..self.tap_ends.len() {
            assert_rows_inside(tap, launch.taps_at + tap * out.rows, out.rows);
        }
        if let Operation::SumFrames { .. } = self.operation {
            let frames = launch.offsets.largest(launch.bounds_at, out.rows + 1);
            assert_rows_inside(0, launch.frames_at, frames);
        }
    }

    /// The arguments that every kernel takes.
    fn common_args(&self, launch: &Launch) -> args::Step {
        let out = launch.out.layout;
        args::Step {
            out: launch.out.buffer.address(out.start),
            rows: out.rows as u64,
            cols: out.cols as u64,
            out_stride: out.row_stride as u64,
            memory: launch.memory.address(0),
            offsets: launch.offsets.device.address(launch.taps_at),
            taps: self.taps.address(0),
            stages: self.stages.table.address(0),
            stage_count: self.stages.table.len() as u64,
            vectors: self.stages.vectors.address(0),
        }
    }

    /// Queues the node's kernel for the rows of `launch`.
    pub fn launch(&self, stream: &Stream, launch: &Launch) -> Result<()> {
        self.assert_inside_buffers(launch);
        // SAFETY: that was just checked.
        unsafe { self.launch_unchecked(stream, launch) }
    }

    /// Pairs the operation with its kernel, arguments and grid.
    ///
    /// # Safety
    /// `launch` passes `assert_inside_buffers`.
    unsafe fn launch_unchecked(&self, stream: &Stream, launch: &Launch) -> Result<()> {
        let step = self.common_args(launch);
        let rows = launch.out.layout.rows;
        let kernel = |name| Module::Engine.kernel(name);
        let by_elements = stream.grid_for_elements(rows * self.dim);
        // SAFETY: each kernel gets its own struct. It stays inside the rows that it is given, as
        // was asserted when the operation was made, and the caller has checked those rows.
        unsafe {
            match &self.operation {
                Operation::Linear {
                    weights,
                    panels,
                    precision,
                } => {
                    let name = match precision {
                        Precision::F16 => "step_linear_f16",
                        _ => "step_linear_f32",
                    };
                    let args = args::LinearStepArgs {
                        step,
                        weights: weights.address(0),
                        table: panels.table_for(weights),
                    };
                    stream.launch(kernel(name), panels.grid(rows, LARGE_TILE), args)
                }
                Operation::Copy {
                    first_taps,
                    input_taps,
                } => {
                    let args = args::CopyStepArgs {
                        step,
                        first_taps: first_taps.address(0),
                        input_taps: *input_taps as u64,
                    };
                    stream.launch(kernel("step_copy"), by_elements, args)
                }
                Operation::Gather { columns } => {
                    let args = args::GatherStepArgs {
                        step,
                        columns: columns.address(0),
                    };
                    stream.launch(kernel("step_gather"), by_elements, args)
                }
                Operation::Reduce { groups, reduction } => {
                    let args = reduce_args(step, groups, *reduction);
                    stream.launch(kernel("step_reduce"), by_elements, args)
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
                    stream.launch(kernel("step_softmax"), grid, args)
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
                    stream.launch(kernel("step_normalize"), grid, args)
                }
                Operation::SumToOne => {
                    stream.launch(kernel("step_sum_to_one"), stream.grid_for_warps(rows), step)
                }
                Operation::SumFrames { has_count } => {
                    let args = args::SumFramesStepArgs {
                        step,
                        bounds: launch.offsets.device.address(launch.bounds_at),
                        frames: launch.offsets.device.address(launch.frames_at),
                        count_cols: (*has_count).into(),
                    };
                    stream.launch(kernel("step_sum_frames"), by_elements, args)
                }
            }
        }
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
