//! The block tables on the device, and the launches of `kernels/products.cu`.

use bytemuck::{Pod, Zeroable};

use super::codes::{Strided, typed};
use super::driver::WARP;
use super::{Buffer, Dense, Stream, View};
use crate::error::Result;
use crate::ops::{Binary, Block, DiagonalBlock, Layout, Precision, Run};
use crate::real::Real;

const TILE: usize = 64;
/// The side of a tile in a large dense product, and the rows of one in the engine.
pub(super) const LARGE_TILE: usize = 128;
const MOST_BLOCKS_IN_Y: usize = 65535;
/// A block of up to this many elements would leave nearly all of a tile idle.
const THIN: usize = 128;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Job {
    first: u32,
    thin: u32,
}

/// Uploads a table whose `wide` entries are a job each, and whose `thin` ones are a job for each warp of them.
fn upload_jobs<T: Pod>(
    stream: &Stream,
    mut wide: Vec<T>,
    thin: Vec<T>,
) -> Result<(Buffer<Job>, Buffer<T>)> {
    let end = wide.len() + thin.len();
    let jobs = (0..wide.len()).map(|first| (first, 0));
    let jobs = jobs.chain(
        (wide.len()..end)
            .step_by(WARP)
            .map(|first| (first, WARP.min(end - first))),
    );
    let jobs: Vec<_> = jobs
        .map(|(first, thin)| Job {
            first: first as u32,
            thin: thin as u32,
        })
        .collect();
    wide.extend(thin);
    Ok((stream.upload(&jobs)?, stream.upload(&wide)?))
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Panel {
    weights: u64,
    output_stride: u64,
    depth_stride: u64,
    outputs: u32,
    target: u32,
    first_run: u32,
    runs: u32,
}

/// The table for multiplying rows by blocks.
pub struct Panels {
    jobs: Buffer<Job>,
    panels: Buffer<Panel>,
    runs: Buffer<[u32; 4]>,
}

impl Panels {
    /// Each of the `weights` has one row for each output.
    pub fn new(stream: &Stream, weights: &[Layout], blocks: &[Block]) -> Result<Self> {
        let (mut wide, mut thin, mut runs) = (Vec::new(), Vec::new(), Vec::new());
        for block in blocks {
            let matrix = weights[block.weights];
            let (table, height) = if matrix.rows * matrix.cols <= THIN {
                (&mut thin, 1)
            } else {
                (&mut wide, TILE)
            };
            table.extend((0..matrix.rows).step_by(height).map(|first| Panel {
                weights: matrix.at(first, 0) as u64,
                output_stride: matrix.row_stride as u64,
                depth_stride: matrix.col_stride as u64,
                outputs: height.min(matrix.rows - first) as u32,
                target: (block.target + first) as u32,
                first_run: runs.len() as u32,
                runs: block.runs.len() as u32,
            }));
            runs.extend(block.runs.iter().map(
                |&Run {
                     tap,
                     column,
                     width,
                     depth,
                 }| [tap, column, width, depth].map(|size| size as u32),
            ));
        }
        let (jobs, panels) = upload_jobs(stream, wide, thin)?;
        Ok(Self {
            jobs,
            panels,
            runs: stream.upload(&runs)?,
        })
    }

    pub(super) fn addresses(&self) -> [u64; 3] {
        [
            self.jobs.address(0),
            self.panels.address(0),
            self.runs.address(0),
        ]
    }

    pub(super) fn grid(&self, rows: usize, tile_rows: usize) -> (usize, usize) {
        (
            self.jobs.len(),
            rows.div_ceil(tile_rows).min(MOST_BLOCKS_IN_Y),
        )
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct ByBlocks {
    out: Strided,
    a: Strided,
    blocks: u64,
    table: [u64; 3],
    alpha: f64,
    beta: f64,
}

/// `out = alpha * a * b + beta * out`, where `table` describes the blocks of `b`. The caller checks the shapes.
pub fn multiply_by_blocks<T: Real>(
    (alpha, beta): (T, T),
    a: View<T>,
    (b, table): (&Buffer<T>, &Panels),
    (out, layout): (&mut Buffer<T>, Layout),
) -> Result<()> {
    let args = ByBlocks {
        out: View {
            buffer: out,
            layout,
        }
        .strided(),
        a: a.strided(),
        blocks: b.address(0),
        table: table.addresses(),
        alpha: alpha.widen(),
        beta: beta.widen(),
    };
    // SAFETY: the views lie inside their buffers, and the table was made for `b`.
    unsafe {
        out.stream()
            .launch(typed::<T>("by_blocks"), table.grid(layout.rows, TILE), args)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Piece {
    out: u64,
    stride: u64,
    partial: u64,
    row: u32,
    col: u32,
    rows: u32,
    cols: u32,
}

/// The table for a product that is kept only inside blocks.
pub struct Pieces {
    jobs: Buffer<Job>,
    pieces: Buffer<Piece>,
    elements: usize,
}

impl Pieces {
    pub fn new(stream: &Stream, blocks: &[DiagonalBlock]) -> Result<Self> {
        Self::with_tiles(stream, blocks, TILE)
    }

    fn with_tiles(stream: &Stream, blocks: &[DiagonalBlock], tile: usize) -> Result<Self> {
        let (mut wide, mut thin, mut elements) = (Vec::new(), Vec::new(), 0);
        for &DiagonalBlock {
            row: top,
            col: left,
            layout,
        } in blocks
        {
            let (table, side) = if layout.rows * layout.cols <= THIN {
                (&mut thin, 1)
            } else {
                (&mut wide, tile)
            };
            for row in (0..layout.rows).step_by(side) {
                for col in (0..layout.cols).step_by(side) {
                    let (rows, cols) = (side.min(layout.rows - row), side.min(layout.cols - col));
                    table.push(Piece {
                        out: layout.at(row, col) as u64,
                        stride: layout.row_stride as u64,
                        partial: elements as u64,
                        row: (top + row) as u32,
                        col: (left + col) as u32,
                        rows: rows as u32,
                        cols: cols as u32,
                    });
                    elements += rows * cols;
                }
            }
        }
        let (jobs, pieces) = upload_jobs(stream, wide, thin)?;
        Ok(Self {
            jobs,
            pieces,
            elements,
        })
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct IntoBlocks {
    out: u64,
    partials: u64,
    bias: u64,
    a: Strided,
    b: Strided,
    jobs: u64,
    pieces: u64,
    elements: u64,
    splits: u64,
    split_depth: u64,
    alpha: f64,
    beta: f64,
}

/// `out = alpha * a * b + beta * out + bias`, with one bias for each column. The caller checks the shapes.
pub fn multiply<T: Real>(
    (scales, bias): ((T, T), Option<View<T>>),
    precision: Precision,
    sides: (View<T>, View<T>),
    (out, layout): (&mut Buffer<T>, Layout),
) -> Result<()> {
    let stream = out.stream().clone();
    let fills_gpu =
        (layout.rows / LARGE_TILE) * (layout.cols / LARGE_TILE) >= stream.gpu.multiprocessors;
    let (kernel, tile) = match precision {
        Precision::F16 if !T::IS_DOUBLE => (("into_large_tiles", "_f16"), LARGE_TILE),
        _ if !T::IS_DOUBLE && fills_gpu => (("into_large_tiles", "_f32"), LARGE_TILE),
        _ => (typed::<T>("into_blocks"), TILE),
    };
    let ours = |blend, out: &mut Buffer<T>, layout| {
        let table = Pieces::with_tiles(
            &stream,
            &[DiagonalBlock {
                row: 0,
                col: 0,
                layout,
            }],
            tile,
        )?;
        launch_pieces(kernel, blend, sides, (out, &table))
    };
    let went_to_blas = stream.gpu.with_blas(|blas| {
        let wins = blas.wins(&stream, precision, sides, |spare, layout| {
            ours(((T::one(), T::zero()), None), spare, layout)
        })?;
        if wins {
            blas.multiply(scales, precision, sides, (out, layout))
                .map(|()| true)
        } else {
            Ok(false)
        }
    })?;
    match (went_to_blas, bias) {
        (Some(true), Some(bias)) => {
            let each_row = View {
                layout: Layout {
                    rows: layout.rows,
                    row_stride: 0,
                    ..bias.layout
                },
                ..bias
            };
            Dense(out, layout).zip(Binary::Add, T::one(), Some(each_row))
        }
        (Some(true), None) => Ok(()),
        _ => ours((scales, bias), out, layout),
    }
}

/// `out = alpha * a * b + beta * out` inside the blocks that `table` describes. The caller checks the shapes.
pub fn multiply_into_blocks<T: Real>(
    scales: (T, T),
    a: View<T>,
    b: View<T>,
    out: (&mut Buffer<T>, &Pieces),
) -> Result<()> {
    launch_pieces(typed::<T>("into_blocks"), (scales, None), (a, b), out)
}

/// The table's tiles must be the kernel's.
fn launch_pieces<T: Real>(
    kernel: (&'static str, &'static str),
    ((alpha, beta), bias): ((T, T), Option<View<T>>),
    (a, b): (View<T>, View<T>),
    (out, table): (&mut Buffer<T>, &Pieces),
) -> Result<()> {
    const LEAST_SPLIT: usize = 64;
    let (stream, depth, jobs) = (out.stream(), a.layout.cols, table.jobs.len());
    let idle_share = (2 * stream.gpu.multiprocessors / jobs.max(1)).max(1);
    let split_depth = depth
        .div_ceil(idle_share)
        .max(LEAST_SPLIT)
        .next_multiple_of(32);
    let splits = depth.div_ceil(split_depth).max(1);
    let partials = (splits > 1)
        .then(|| stream.zeroed::<T>(splits * table.elements))
        .transpose()?;
    let args = IntoBlocks {
        out: out.address(0),
        partials: partials.as_ref().map_or(0, |partials| partials.address(0)),
        bias: bias.map_or(0, |bias| bias.strided().values),
        a: a.strided(),
        b: b.strided(),
        jobs: table.jobs.address(0),
        pieces: table.pieces.address(0),
        elements: table.elements as u64,
        splits: splits as u64,
        split_depth: split_depth as u64,
        alpha: alpha.widen(),
        beta: beta.widen(),
    };
    // SAFETY: the views lie inside their buffers, the table was made for `out`, and the stream frees in order.
    unsafe {
        stream.launch(kernel, (jobs, splits), args)?;
        stream.launch(
            typed::<T>("sum_splits"),
            (jobs, usize::from(splits > 1)),
            args,
        )
    }
}
