//! One step of a plan: a node's kernel, with the rows that it reads and writes.

use super::operation::Operation;
use super::{StepKernel, args};
use crate::cuda::{Buffer, View};
use crate::error::Result;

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

    pub(super) fn address(self, index: usize) -> u64 {
        self.device.address(index)
    }

    fn entries(self, start: usize, count: usize) -> &'a [u32] {
        &self.host[start..start + count]
    }
}

/// Where one step reads and writes.
pub struct Launch<'a> {
    pub kernel: &'a StepKernel,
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
    /// A number for the recurrence that the step is part of, if any.
    pub cycle: Option<usize>,
}

impl Launch<'_> {
    /// The offset of the row that a tap reads, for each row of the step.
    pub(super) fn offsets_of(&self, tap: usize) -> &[u32] {
        let rows = self.out.layout.rows;
        self.offsets.entries(self.taps_at + tap * rows, rows)
    }

    /// Panics unless every row that the step reads or writes lies inside its buffer.
    pub(super) fn assert_inside_buffers(&self) {
        let out = self.out.layout;
        assert!(
            out.cols == self.kernel.dim && out.has_adjacent_columns(),
            "a step's output does not fit its node"
        );
        self.out.assert_inside_buffer();

        let largest = |entries: &[u32]| entries.iter().copied().fold(0, u32::max) as usize;
        let assert_rows_inside = |tap: usize, offsets: &[u32]| {
            let tap = self.kernel.taps[tap];
            let end = largest(offsets) + tap.column + tap.width;
            assert!(end <= self.memory.len(), "a step reads outside memory");
        };
        for tap in 0..self.kernel.taps.len() {
            assert_rows_inside(tap, self.offsets_of(tap));
        }
        if let Operation::SumFrames { .. } = self.kernel.operation {
            let frames = largest(self.offsets.entries(self.bounds_at, out.rows + 1));
            assert_rows_inside(0, self.offsets.entries(self.frames_at, frames));
        }
    }

    /// The arguments that every kernel takes.
    pub(super) fn common_args(&self) -> args::Step {
        let out = self.out.layout;
        let stages = &self.kernel.stages;
        args::Step {
            out: self.out.buffer.address(out.start),
            rows: out.rows as u64,
            cols: out.cols as u64,
            out_stride: out.row_stride as u64,
            memory: self.memory.address(0),
            offsets: self.offsets.address(self.taps_at),
            taps: self.kernel.device_taps.address(0),
            stages: stages.table.address(0),
            stage_count: stages.table.len() as u64,
            vectors: stages.vectors.address(0),
        }
    }
}
