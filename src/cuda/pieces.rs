//! Computes a batch of products in one launch of `kernels/products.cu`.
//!
//! Each product of the batch has a [`Placement`]. Its output is cut into *pieces* of at most one
//! tile, and a thread block computes a piece. With tiles of 64, an output of 100 x 70 is:
//!
//! ```text
//!                columns 0..64   columns 64..70
//! rows 0..64     piece 0         piece 1
//! rows 64..100   piece 2         piece 3
//! ```
//!
//! Four thread blocks would leave most of a GPU idle. So the depth (the inner dimension) is then
//! *split* too. Each split writes partial sums, and a second kernel adds them in a fixed order.

use bytemuck::{Pod, Zeroable};

use super::codes::{Blend, Strided};
use super::driver::{Kernel, Module};
use super::jobs::{self, JobTable, LARGE_TILE, TILE};
use super::stream::Grid;
use super::{Buffer, Product, Stream, View};
use crate::error::Result;
use crate::ops::Placement;
use crate::real::Real;
use crate::tuning;

/// A kernel walks the depth in *slices*, of at most this many steps. A split begins at a multiple
/// of this number. That wastes no part of a slice, and keeps the kernels' 16-byte loads aligned.
const SPLIT_ALIGNMENT: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Piece {
    out_start: u64,
    out_stride: u64,
    partial_start: u64,
    a_matrix: u32,
    a_row: u32,
    b_matrix: u32,
    b_col: u32,
    rows: u32,
    cols: u32,
}
const _: () = assert!(size_of::<Piece>() == 48);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BatchOutput {
    jobs: u64,
    pieces: u64,
    values: u64,
    bias: u64,
    blend: Blend,
    partials: u64,
    elements: u64,
    splits: u64,
}
const _: () = assert!(size_of::<BatchOutput>() == 72);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BatchArgs {
    out: BatchOutput,
    a: Strided,
    b: Strided,
    split_depth: u64,
}
const _: () = assert!(size_of::<BatchArgs>() == 160);

/// The kinds of tile that there are kernels for.
#[derive(Clone, Copy)]
pub(super) enum Tiling {
    /// 64 x 64, in f32 or f64.
    Small,
    /// 128 x 128, in f32 only.
    Large,
    /// 128 x 128 on tensor cores, for f32 values only.
    LargeF16,
}

impl Tiling {
    fn side(self) -> usize {
        match self {
            Self::Small => TILE,
            Self::Large | Self::LargeF16 => LARGE_TILE,
        }
    }

    fn kernel<T: Real>(self) -> Kernel {
        let name = match self {
            Self::Small => return Module::Products.kernel_for::<T>("batch"),
            Self::Large => "batch_large_f32",
            Self::LargeF16 => "batch_large_f16",
        };
        assert!(!T::IS_DOUBLE, "there are no large tiles of f64");
        Module::Products.kernel(name)
    }
}

/// How much of its operands and its output a batch touches. A launch compares this with the sizes
/// of their buffers.
#[derive(Default)]
struct BatchReach {
    last_a_matrix: usize,
    a_rows: usize,
    last_b_matrix: usize,
    b_cols: usize,
    out_end: usize,
}

impl BatchReach {
    fn include(&mut self, placement: &Placement) {
        let out = placement.out;
        assert!(
            out.has_adjacent_columns(),
            "a product's output needs adjacent columns"
        );
        self.last_a_matrix = self.last_a_matrix.max(placement.a_matrix);
        self.a_rows = self.a_rows.max(placement.a_row + out.rows);
        self.last_b_matrix = self.last_b_matrix.max(placement.b_matrix);
        self.b_cols = self.b_cols.max(placement.b_col + out.cols);
        self.out_end = self.out_end.max(out.end());
    }

    fn assert_inside<T: Real>(&self, product: Product<T>, out: &Buffer<T>) {
        let Product { mut a, mut b, .. } = product;
        let depth = a.layout.cols;
        a.layout = a.layout.in_stack(self.last_a_matrix);
        b.layout = b.layout.in_stack(self.last_b_matrix);
        a.resized(self.a_rows, depth).assert_inside_buffer();
        b.resized(depth, self.b_cols).assert_inside_buffer();
        assert!(
            self.out_end <= out.len(),
            "a product lies outside its output"
        );
    }
}

/// The pieces of a batch of products, on the device.
pub struct Pieces {
    table: JobTable<Piece>,
    tiling: Tiling,
    /// The outputs of all pieces together.
    elements: usize,
    reach: BatchReach,
}

impl Pieces {
    pub fn new(stream: &Stream, batch: &[Placement]) -> Result<Self> {
        Self::with_tiling(stream, batch, Tiling::Small)
    }

    pub(super) fn with_tiling(
        stream: &Stream,
        batch: &[Placement],
        tiling: Tiling,
    ) -> Result<Self> {
        let mut for_tiles = Vec::new();
        let mut for_lanes = Vec::new();
        let mut elements = 0;
        let mut reach = BatchReach::default();
        for placement in batch.iter().filter(|placement| !placement.out.is_empty()) {
            if jobs::suits_lanes(placement.out) {
                cut_into_pieces(placement, 1, &mut elements, &mut for_lanes);
            } else {
                cut_into_pieces(placement, tiling.side(), &mut elements, &mut for_tiles);
            }
            reach.include(placement);
        }
        Ok(Self {
            table: JobTable::upload(stream, for_tiles, for_lanes)?,
            tiling,
            elements,
            reach,
        })
    }

    /// `out = alpha * a * b + beta * out + bias` for each piece. `bias` is one row, with a value for
    /// each column of `b`.
    pub(super) fn multiply<T: Real>(
        &self,
        product: Product<T>,
        bias: Option<View<T>>,
        out: &mut Buffer<T>,
    ) -> Result<()> {
        self.reach.assert_inside(product, out);
        let bias_address = match bias {
            Some(bias) => {
                assert!(bias.layout.has_adjacent_columns(), "a bias has no gaps");
                bias.resized(1, self.reach.b_cols).strided().values
            }
            None => 0,
        };

        let stream = out.stream();
        let job_count = self.table.jobs.len();
        let depth = product.a.layout.cols;
        let split_depth = split_depth(depth, job_count, stream.gpu.multiprocessors);
        let splits = depth.div_ceil(split_depth).max(1);
        let partials = if splits > 1 {
            Some(stream.zeroed::<T>(splits * self.elements)?)
        } else {
            None
        };

        let output = BatchOutput {
            jobs: self.table.jobs.address(0),
            pieces: self.table.entries.address(0),
            values: out.address(0),
            bias: bias_address,
            blend: product.blend.into(),
            partials: partials.as_ref().map_or(0, |partials| partials.address(0)),
            elements: self.elements as u64,
            splits: splits as u64,
        };
        let args = BatchArgs {
            out: output,
            a: product.a.strided(),
            b: product.b.strided(),
            split_depth: split_depth as u64,
        };
        let grid = Grid {
            x: job_count,
            y: splits,
        };
        // SAFETY: all buffers were checked as far as the pieces reach, the pieces were cut for this
        // kernel's tiles, and `partials` has room for each split.
        unsafe { stream.launch(self.tiling.kernel::<T>(), grid, args)? };
        if splits > 1 {
            let kernel = Module::Products.kernel_for::<T>("sum_splits");
            // SAFETY: as above. The stream frees `partials` only after this kernel has run.
            unsafe { stream.launch(kernel, Grid { y: 1, ..grid }, output)? };
        }
        Ok(())
    }
}

/// Adds to `pieces` those of one product, each at most `side` x `side`. `elements` counts the
/// outputs of all pieces so far, which gives each its own place among the partial sums.
fn cut_into_pieces(
    placement: &Placement,
    side: usize,
    elements: &mut usize,
    pieces: &mut Vec<Piece>,
) {
    let out = placement.out;
    for row in (0..out.rows).step_by(side) {
        for col in (0..out.cols).step_by(side) {
            let rows = side.min(out.rows - row);
            let cols = side.min(out.cols - col);
            pieces.push(Piece {
                out_start: out.at(row, col) as u64,
                out_stride: out.row_stride as u64,
                partial_start: *elements as u64,
                a_matrix: placement.a_matrix as u32,
                a_row: (placement.a_row + row) as u32,
                b_matrix: placement.b_matrix as u32,
                b_col: (placement.b_col + col) as u32,
                rows: rows as u32,
                cols: cols as u32,
            });
            *elements += rows * cols;
        }
    }
}

/// The depth of one split. A launch has a thread block for each job and each split, and this makes
/// about as many of those as the GPU runs at once.
fn split_depth(depth: usize, jobs: usize, multiprocessors: usize) -> usize {
    let resident_blocks = tuning::gpu::TILES_PER_MULTIPROCESSOR * multiprocessors;
    let wanted_splits = (resident_blocks / jobs.max(1)).max(1);
    depth
        .div_ceil(wanted_splits)
        .max(tuning::gpu::MIN_SPLIT_DEPTH)
        .next_multiple_of(SPLIT_ALIGNMENT)
}

/// `out = alpha * a * b + beta * out` for each product of the batch that `pieces` was made from.
pub fn multiply_batch<T: Real>(
    product: Product<T>,
    pieces: &Pieces,
    out: &mut Buffer<T>,
) -> Result<()> {
    pieces.multiply(product, None, out)
}
