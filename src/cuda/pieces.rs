//! Computes a batch of products in one launch. `kernels/batch.cuh` has the device code.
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
//! The pieces of unequal products are listed in a table. Those of equal ones, and so of a single
//! product, are worked out by the kernel.
//!
//! Four thread blocks would leave most of a GPU idle. So the depth (the inner dimension) is then
//! *split* too. Each split writes partial sums, and a second kernel adds them in a fixed order.

use bytemuck::{Pod, Zeroable};

use super::codes::{Blend, Strided, WARP};
use super::jobs::{self, JobTable};
use super::kernels::Module;
use super::stream::Grid;
use super::tiles::Tiling;
use super::{Buffer, Product, Stream, View};
use crate::error::Result;
use crate::ops::{self, Placement};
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
struct EqualProducts {
    out_start: u64,
    out_stride: u64,
    piece_count: u64,
    rows: u32,
    cols: u32,
    piece_rows: u32,
    piece_cols: u32,
    a_repeats: u32,
    b_count: u32,
}
const _: () = assert!(size_of::<EqualProducts>() == 48);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BatchPieces {
    jobs: u64,
    table: u64,
    equal: EqualProducts,
}
const _: () = assert!(size_of::<BatchPieces>() == 64);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BatchOutput {
    pieces: BatchPieces,
    values: u64,
    bias: u64,
    blend: Blend,
    partials: u64,
    elements: u64,
    splits: u64,
}
const _: () = assert!(size_of::<BatchOutput>() == 120);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BatchArgs {
    out: BatchOutput,
    a: Strided,
    b: Strided,
    split_depth: u64,
}
const _: () = assert!(size_of::<BatchArgs>() == 208);

/// The most rows and columns of a piece.
#[derive(Clone, Copy)]
struct PieceSize {
    rows: usize,
    cols: usize,
}

impl PieceSize {
    const FOR_LANES: Self = Self { rows: 1, cols: 1 };

    fn of_tile(tiling: Tiling) -> Self {
        Self {
            rows: tiling.rows,
            cols: tiling.cols,
        }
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

    fn assert_inside<T: Real>(&self, product: Product<T, impl Pod>, out: &Buffer<T>) {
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

/// The pieces of a batch of products.
pub struct Pieces {
    argument: BatchPieces,
    /// What `argument` points to, if the pieces are listed.
    _table: Option<JobTable<Piece>>,
    job_count: usize,
    tiling: Tiling,
    may_split: bool,
    /// The outputs of all pieces together.
    elements: usize,
    reach: BatchReach,
}

impl Pieces {
    /// Uploads the table of any products of `T`.
    pub fn listed<T: Real>(stream: &Stream, batch: &[Placement]) -> Result<Self> {
        let tiling = Tiling::batch::<T>();
        let mut for_tiles = Vec::new();
        let mut for_lanes = Vec::new();
        let mut elements = 0;
        let mut reach = BatchReach::default();
        for placement in batch.iter().filter(|placement| !placement.out.is_empty()) {
            if jobs::suits_lanes(placement.out) {
                cut_into_pieces(
                    placement,
                    PieceSize::FOR_LANES,
                    &mut elements,
                    &mut for_lanes,
                );
            } else {
                cut_into_pieces(
                    placement,
                    PieceSize::of_tile(tiling),
                    &mut elements,
                    &mut for_tiles,
                );
            }
            reach.include(placement);
        }
        let table = JobTable::upload(stream, for_tiles, for_lanes)?;
        Ok(Self {
            argument: BatchPieces {
                jobs: table.jobs.address(0),
                table: table.entries.address(0),
                equal: EqualProducts::zeroed(),
            },
            job_count: table.jobs.len(),
            _table: Some(table),
            tiling,
            may_split: true,
            elements,
            reach,
        })
    }

    pub(super) fn equal(products: ops::EqualProducts, tiling: Tiling) -> Self {
        let out = products.first_out;
        let is_for_lanes = jobs::suits_lanes(out);
        let size = if is_for_lanes {
            PieceSize::FOR_LANES
        } else {
            PieceSize::of_tile(tiling)
        };
        let piece_count =
            products.count * out.rows.div_ceil(size.rows) * out.cols.div_ceil(size.cols);
        let mut reach = BatchReach::default();
        if piece_count > 0 {
            // The last product has the last matrix of each stack.
            reach.include(&products.placement(products.count - 1));
        }
        let equal = EqualProducts {
            out_start: out.start as u64,
            out_stride: out.row_stride as u64,
            piece_count: piece_count as u64,
            rows: out.rows as u32,
            cols: out.cols as u32,
            piece_rows: size.rows as u32,
            piece_cols: size.cols as u32,
            a_repeats: products.a_repeats as u32,
            b_count: products.b_count as u32,
        };
        Self {
            argument: BatchPieces {
                jobs: 0,
                table: 0,
                equal,
            },
            _table: None,
            job_count: if is_for_lanes {
                piece_count.div_ceil(WARP)
            } else {
                piece_count
            },
            tiling,
            may_split: true,
            elements: products.count * out.rows * out.cols,
            reach,
        }
    }

    /// The same pieces, each of which is computed over the whole depth.
    pub(super) fn without_splits(self) -> Self {
        Self {
            may_split: false,
            ..self
        }
    }

    /// `out = alpha * a * b + beta * out + bias` for each piece. `bias` is one row, with a value for
    /// each column of `b`. The operands must be of the type that the tiling's kernel reads.
    pub(super) fn multiply<T: Real>(
        &self,
        product: Product<T, impl Pod>,
        bias: Option<View<T>>,
        out: &mut Buffer<T>,
    ) -> Result<()> {
        if self.job_count == 0 {
            return Ok(());
        }
        self.reach.assert_inside(product, out);
        let bias_address = match bias {
            Some(bias) => {
                assert!(bias.layout.has_adjacent_columns(), "a bias has no gaps");
                bias.resized(1, self.reach.b_cols).strided().values
            }
            None => 0,
        };

        let stream = out.stream();
        let depth = product.a.layout.cols;
        let split_depth = if self.may_split {
            split_depth(depth, self.job_count, stream.gpu.multiprocessors)
        } else {
            depth.max(1)
        };
        let splits = depth.div_ceil(split_depth).max(1);
        let partials = if splits > 1 {
            Some(stream.scratch::<T>(splits * self.elements)?)
        } else {
            None
        };

        let output = BatchOutput {
            pieces: self.argument,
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
            x: self.job_count,
            y: splits,
        };
        // SAFETY: all buffers were checked as far as the pieces reach, the pieces were cut for this
        // kernel's tiles, and `partials` has room for each split.
        unsafe { stream.launch(self.tiling.kernel, grid, args)? };
        if splits > 1 {
            let kernel = Module::Products.kernel_for::<T>("sum_splits");
            // SAFETY: as above. The stream frees `partials` only after this kernel has run.
            unsafe { stream.launch(kernel, Grid { y: 1, ..grid }, output)? };
        }
        Ok(())
    }
}

/// Adds to `pieces` those of one product, each at most of this `size`. `elements` counts the
/// outputs of all pieces so far, which gives each its own place among the partial sums.
fn cut_into_pieces(
    placement: &Placement,
    size: PieceSize,
    elements: &mut usize,
    pieces: &mut Vec<Piece>,
) {
    let out = placement.out;
    for row in (0..out.rows).step_by(size.rows) {
        for col in (0..out.cols).step_by(size.cols) {
            let rows = size.rows.min(out.rows - row);
            let cols = size.cols.min(out.cols - col);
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

/// `out = alpha * a * b + beta * out` for each of `products`.
pub fn multiply_equal<T: Real>(
    product: Product<T>,
    products: ops::EqualProducts,
    out: &mut Buffer<T>,
) -> Result<()> {
    Pieces::equal(products, Tiling::batch::<T>()).multiply(product, None, out)
}
