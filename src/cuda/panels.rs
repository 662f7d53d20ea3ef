//! The table that multiplies rows by blocks of weights, for `kernels/panels.cuh`.
//!
//! A [`Block`] says which input columns (its *runs*) meet which weight matrix, and where the
//! outputs go. Here each block is cut into *panels*, which are at most as wide as a *tile*, the
//! part of the output that one thread block computes. All panels of a block share its runs. With
//! tiles of 64, a layer with 150 outputs that reads 40 columns of each of two taps is:
//!
//! ```text
//! panel   outputs    runs       run   tap   columns   weight columns
//! 0       0..64      0..2       0     0     0..40     0..40
//! 1       64..128    0..2       1     1     0..40     40..80
//! 2       128..150   0..2
//! ```

use bytemuck::{Pod, Zeroable};

use super::codes::{Blend, Strided};
use super::jobs::{self, JobTable};
use super::stream::Grid;
use super::tiles::Tiling;
use super::{Buffer, Stream, View, ViewMut};
use crate::error::Result;
use crate::ops::{self, Block, DiagonalBlock, Layout};
use crate::real::Real;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Panel {
    weights_start: u64,
    output_stride: u64,
    depth_stride: u64,
    outputs: u32,
    first_output: u32,
    first_run: u32,
    run_count: u32,
}
const _: () = assert!(size_of::<Panel>() == 40);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Run {
    tap: u32,
    column: u32,
    width: u32,
    depth: u32,
}
const _: () = assert!(size_of::<Run>() == 16);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct PanelTable {
    jobs: u64,
    job_count: u64,
    panels: u64,
    runs: u64,
}
const _: () = assert!(size_of::<PanelTable>() == 32);

/// How much of its inputs, output and weights a kernel touches when it follows a table. A launch
/// compares this with the sizes of its buffers.
pub(super) struct PanelReach {
    /// The columns that are read, for each tap.
    pub input_cols: Vec<usize>,
    pub output_cols: usize,
    weights: usize,
}

impl PanelReach {
    fn of(matrices: &[Layout], blocks: &[Block]) -> Self {
        let mut output_cols = 0;
        let mut weights = 0;
        for block in blocks {
            let matrix = matrices[block.weights];
            output_cols = output_cols.max(block.target + matrix.rows);
            for run in &block.runs {
                let run_weights = matrix.part(0, matrix.rows, run.depth, run.width);
                weights = weights.max(run_weights.end());
            }
        }
        Self {
            input_cols: Block::tap_widths(blocks),
            output_cols,
            weights,
        }
    }
}

/// The panels and runs of some blocks, on the device.
pub struct Panels {
    panels: JobTable<Panel>,
    runs: Buffer<Run>,
    pub(super) reach: PanelReach,
    pub(super) tiling: Tiling,
}

impl Panels {
    /// The table of a block-diagonal matrix of `T`, for [`multiply_by_blocks`].
    pub fn of_diagonal<T: Real>(stream: &Stream, diagonal: &[DiagonalBlock]) -> Result<Self> {
        let (matrices, blocks) = Block::of_diagonal(diagonal);
        Self::new(stream, &matrices, &blocks, Tiling::by_blocks::<T>())
    }

    /// `matrices` says where each weight matrix lies in one buffer. Each has a row for each output.
    pub(super) fn new(
        stream: &Stream,
        matrices: &[Layout],
        blocks: &[Block],
        tiling: Tiling,
    ) -> Result<Self> {
        let mut for_tiles = Vec::new();
        let mut for_lanes = Vec::new();
        let mut runs = Vec::new();
        for block in blocks {
            let matrix = matrices[block.weights];
            if jobs::suits_lanes(matrix) {
                for_lanes.extend(cut_into_panels(block, matrix, runs.len(), 1));
            } else {
                for_tiles.extend(cut_into_panels(block, matrix, runs.len(), tiling.cols));
            }
            runs.extend(block.runs.iter().map(|run| Run {
                tap: run.tap as u32,
                column: run.column as u32,
                width: run.width as u32,
                depth: run.depth as u32,
            }));
        }
        Ok(Self {
            panels: JobTable::upload(stream, for_tiles, for_lanes)?,
            runs: stream.upload(&runs)?,
            reach: PanelReach::of(matrices, blocks),
            tiling,
        })
    }

    /// The table as a kernel's argument. Panics if it reaches beyond `weights`.
    pub(super) fn table_for<T: Pod>(&self, weights: &Buffer<T>) -> PanelTable {
        assert!(
            self.reach.weights <= weights.len(),
            "a block lies outside its weights"
        );
        PanelTable {
            jobs: self.panels.jobs.address(0),
            job_count: self.panels.jobs.len() as u64,
            panels: self.panels.entries.address(0),
            runs: self.runs.address(0),
        }
    }

    /// The grid of a launch: a thread block for each job (see `jobs.rs`) and each tile of rows.
    pub(super) fn grid(&self, rows: usize) -> Grid {
        Grid {
            x: self.panels.jobs.len(),
            y: rows.div_ceil(self.tiling.rows),
        }
    }
}

/// Panels of at most `width` outputs, for a block whose runs begin at `first_run` in the table.
fn cut_into_panels(
    block: &Block,
    matrix: Layout,
    first_run: usize,
    width: usize,
) -> impl Iterator<Item = Panel> {
    (0..matrix.rows).step_by(width).map(move |output| Panel {
        weights_start: matrix.at(output, 0) as u64,
        output_stride: matrix.row_stride as u64,
        depth_stride: matrix.col_stride as u64,
        outputs: width.min(matrix.rows - output) as u32,
        first_output: (block.target + output) as u32,
        first_run: first_run as u32,
        run_count: block.runs.len() as u32,
    })
}

/// A block-diagonal matrix: the values of its blocks, and the table that describes them.
#[derive(Clone, Copy)]
pub struct BlockWeights<'a, T> {
    pub values: &'a Buffer<T>,
    pub panels: &'a Panels,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct ByBlocksArgs {
    out: Strided,
    a: Strided,
    b_values: u64,
    b_table: PanelTable,
    blend: Blend,
}
const _: () = assert!(size_of::<ByBlocksArgs>() == 136);

/// `out = alpha * a * b + beta * out`
pub fn multiply_by_blocks<T: Real>(
    blend: ops::Blend<T>,
    a: View<T>,
    b: BlockWeights<T>,
    out: ViewMut<T>,
) -> Result<()> {
    assert!(
        out.layout.has_adjacent_columns(),
        "a product's output needs adjacent columns"
    );
    let rows = out.layout.rows;
    let reach = &b.panels.reach;
    // The kernel reads `a` for every tap.
    let input_cols = reach.input_cols.iter().copied().max().unwrap_or(0);
    let args = ByBlocksArgs {
        out: out.as_view().resized(rows, reach.output_cols).strided(),
        a: a.resized(rows, input_cols).strided(),
        b_values: b.values.address(0),
        b_table: b.panels.table_for(b.values),
        blend: blend.into(),
    };
    let kernel = b.panels.tiling.kernel;
    let grid = b.panels.grid(rows);
    // SAFETY: `strided` and `table_for` checked all three buffers as far as the table reaches.
    unsafe { out.buffer.stream().launch(kernel, grid, args) }
}
