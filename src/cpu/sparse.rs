//! Products in which one matrix is sparse.
//!
//! A row of `sparse * dense` is a weighted sum of the few rows of `dense` that the sparse row
//! names. The dense matrix is taken [`PANEL_WIDTH`] columns at a time, and copied into a *panel*. A
//! panel is contiguous whatever the matrix's strides, it stays in a cache while every sparse row
//! reads it, and one row's sums over it fit in registers. With a width of 2:
//!
//! ```text
//! sparse      dense       first panel    columns 0 and 1 of the product
//!
//! 5 . 7       a b c d     a b            5 * [a b] + 7 * [i j]
//! . 2 .       e f g h     e f            2 * [e f]
//!             i j k l     i j
//! ```
//!
//! `dense * sparse` is the transpose of `sparse^T * dense^T`, so the same kernel computes it, and
//! only stores its sums the other way round. See [`Orientation`].

use super::memory::{Aligned, CACHE_LINE};
use super::simd::{dispatch, prefetch};
use super::{Cpu, Isa, RowsMut, View};
use crate::error::Result;
use crate::ops::{Blend, Layout, SparseLines};
use crate::real::Real;
use crate::tuning;

pub(super) const PANEL_WIDTH: usize = tuning::SPARSE_PANEL_WIDTH;

/// One row of a panel.
pub(super) type PanelLine<T> = [T; PANEL_WIDTH];

/// A sparse matrix, by rows.
#[derive(Clone, Copy)]
pub struct SparseView<'a, T> {
    pub lines: &'a SparseLines,
    /// `None` if every element that is present is 1.
    pub values: Option<&'a [T]>,
}

/// Whether an output receives a product or the transpose of that product.
#[derive(Clone, Copy, PartialEq)]
pub enum Orientation {
    Plain,
    Transposed,
}

/// The rows of a sparse matrix from `first_row` on.
#[derive(Clone, Copy)]
pub(super) struct SparseRows<'a, T> {
    pub matrix: SparseView<'a, T>,
    pub first_row: usize,
}

/// The dense side of a sparse product, which can copy its columns into a panel.
pub(super) trait PanelSource<T> {
    fn rows(&self) -> usize;

    /// Copies `width` columns, from `first_col` on, to the start of each line of `panel`. The rest
    /// of a line may hold anything, since its sums are never stored.
    fn fill(&self, first_col: usize, width: usize, panel: &mut [PanelLine<T>]);
}

impl<T: Real> PanelSource<T> for View<'_, T> {
    fn rows(&self) -> usize {
        self.layout.rows
    }

    #[inline]
    fn fill(&self, first_col: usize, width: usize, panel: &mut [PanelLine<T>]) {
        let col_stride = self.layout.col_stride;
        for (row, line) in panel.iter_mut().enumerate() {
            let values = &self.values[self.layout.at(row, first_col)..];
            if let Some(whole_line) = values.first_chunk()
                && col_stride == 1
            {
                // A copy of constant length is fastest, even if it takes more than `width`.
                *line = *whole_line;
            } else {
                for col in 0..width {
                    line[col] = values[col * col_stride];
                }
            }
        }
    }
}

/// `out = alpha * product + beta * out`, where the product is `sparse * dense` or its transpose.
/// Each thread takes a band of the rows of `out`.
pub fn multiply_sparse<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    sparse: SparseView<T>,
    dense: View<T>,
    out: RowsMut<T>,
    orientation: Orientation,
) -> Result<()> {
    let multiply_adds = sparse.lines.entries.len() * dense.layout.cols;
    let band_height = cpu.rows_per_thread(out.rows(), multiply_adds);
    cpu.for_each(
        out.bands(band_height),
        |(first_row, band)| match orientation {
            // The band's rows come from some rows of the sparse matrix.
            Orientation::Plain => {
                let sparse = SparseRows {
                    matrix: sparse,
                    first_row,
                };
                multiply_band(cpu.isa, blend, sparse, &dense, band, orientation)
            }
            // The band's rows come from some columns of the dense matrix.
            Orientation::Transposed => {
                let sparse = SparseRows {
                    matrix: sparse,
                    first_row: 0,
                };
                let dense = dense.part(0, dense.layout.rows, first_row, band.rows());
                multiply_band(cpu.isa, blend, sparse, &dense, band, orientation)
            }
        },
    )
}

/// Blends `sparse * dense`, or its transpose, into `out`, on this thread. The size of `out` says
/// how many rows of `sparse` and how many columns of `dense` take part.
pub(super) fn multiply_band<T: Real>(
    isa: Isa,
    blend: Blend<T>,
    sparse: SparseRows<T>,
    dense: &impl PanelSource<T>,
    mut out: RowsMut<T>,
    orientation: Orientation,
) -> Result<()> {
    let layout = match orientation {
        Orientation::Plain => out.layout(),
        Orientation::Transposed => out.layout().transposed(),
    };
    let out = out.as_mut_slice();
    let mut panel_memory = Aligned::<T>::zeroed(dense.rows() * PANEL_WIDTH)?;
    let (panel, _) = panel_memory.as_chunks_mut::<PANEL_WIDTH>();
    let mut sums = [[T::zero(); PANEL_WIDTH]; tuning::SPARSE_ROWS_STORED_TOGETHER];

    for first_col in (0..layout.cols).step_by(PANEL_WIDTH) {
        let width = PANEL_WIDTH.min(layout.cols - first_col);
        dense.fill(first_col, width, panel);
        let layout = layout.part(0, layout.rows, first_col, width);
        let target = PanelTarget {
            layout,
            blend,
            orientation,
        };
        dispatch!(isa, _simd => multiply_panel(sparse, panel, target, out, &mut sums));
    }
    Ok(())
}

/// Where and how the product with one panel goes into the output.
#[derive(Clone, Copy)]
struct PanelTarget<T> {
    /// Where each element of that product lies. Its rows are adjacent if the output is transposed.
    layout: Layout,
    blend: Blend<T>,
    orientation: Orientation,
}

/// Blends `sparse * panel` into `out`. `sums` is scratch memory for a group of rows.
///
/// A transposed output is stored a group at a time, so that each store fills a cache line.
#[inline(always)]
fn multiply_panel<T: Real, const GROUP: usize>(
    sparse: SparseRows<T>,
    panel: &[PanelLine<T>],
    target: PanelTarget<T>,
    out: &mut [T],
    sums: &mut [PanelLine<T>; GROUP],
) {
    let PanelTarget {
        layout,
        blend,
        orientation,
    } = target;
    for first_row in (0..layout.rows).step_by(GROUP) {
        let group = &mut sums[..GROUP.min(layout.rows - first_row)];
        for (row, row_sums) in (first_row..).zip(&mut *group) {
            // Prefetch a later row of the output. The rows may lie too far apart for the hardware's
            // own prefetcher.
            let later_row = out
                .as_ptr()
                .wrapping_add(layout.at(row + tuning::SPARSE_PREFETCH_ROWS, 0));
            (0..=PANEL_WIDTH)
                .step_by(CACHE_LINE / size_of::<T>())
                .for_each(|col| prefetch(later_row.wrapping_add(col)));

            let entries = sparse.matrix.lines.line(sparse.first_row + row);
            *row_sums = weighted_sum(entries, sparse.matrix.values, panel);
            if orientation == Orientation::Plain {
                let out_row = &mut out[layout.at(row, 0)..][..layout.cols];
                for (out, &sum) in out_row.iter_mut().zip(&*row_sums) {
                    blend.apply(sum, out);
                }
            }
        }
        if orientation == Orientation::Transposed {
            for col in 0..layout.cols {
                let out_col = &mut out[layout.at(first_row, col)..];
                for (out, row_sums) in out_col.iter_mut().zip(&*group) {
                    blend.apply(row_sums[col], out);
                }
            }
        }
    }
}

/// The sum of the panel's lines that the `entries` of a sparse row name, each times its value. An
/// entry is a column of the sparse matrix, and then a position in `values`.
#[inline(always)]
fn weighted_sum<T: Real>(
    entries: &[[u32; 2]],
    values: Option<&[T]>,
    panel: &[PanelLine<T>],
) -> PanelLine<T> {
    let mut sums = [T::zero(); PANEL_WIDTH];
    for &[index, position] in entries {
        let value = values.map_or(T::one(), |values| values[position as usize]);
        for (sum, &element) in sums.iter_mut().zip(&panel[index as usize]) {
            *sum += value * element;
        }
    }
    sums
}

/// Blends `a * b^T` into a sparse matrix, and computes only the elements that it has.
///
/// The element at index `i` of line `n` is the dot product of row `n` of `a` and row `i` of `b`.
/// `values` holds the elements in the order of `lines`.
pub fn multiply_into_sparse<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    a: View<T>,
    b: View<T>,
    values: &mut [T],
    lines: &SparseLines,
) -> Result<()> {
    let depth = a.layout.cols;
    let a_rows = contiguous_copy(a)?;
    let b_rows = contiguous_copy(b)?;
    let share = cpu.rows_per_thread(values.len(), values.len() * depth);
    cpu.for_each(values.chunks_mut(share).enumerate(), |(part, values)| {
        let mut line = 0;
        dispatch!(cpu.isa, _simd => for (entry, value) in (part * share..).zip(values) {
            // Move on to the line that holds this entry.
            while lines.starts[line + 1] as usize <= entry {
                line += 1;
            }
            let [index, _position] = lines.entries[entry];
            let a_row = &a_rows[line * depth..][..depth];
            let b_row = &b_rows[index as usize * depth..][..depth];
            blend.apply(dot(a_row, b_row), value);
        });
        Ok(())
    })
}

/// The rows of `matrix`, one after another with no gaps.
fn contiguous_copy<T: Real>(matrix: View<T>) -> Result<Aligned<T>> {
    let Layout { rows, cols, .. } = matrix.layout;
    let mut copy = Aligned::zeroed(rows * cols)?;
    for (row, values) in copy.chunks_mut(cols.max(1)).enumerate() {
        for (col, value) in values.iter_mut().enumerate() {
            *value = matrix.get(row, col);
        }
    }
    Ok(copy)
}

/// A dot product in [`PANEL_WIDTH`] separate sums, which the compiler can keep in vectors.
#[inline(always)]
fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    let (a_chunks, a_rest) = a.as_chunks::<PANEL_WIDTH>();
    let (b_chunks, b_rest) = b.as_chunks::<PANEL_WIDTH>();
    let mut sums = [T::zero(); PANEL_WIDTH];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..PANEL_WIDTH {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let last_products = a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b);
    last_products.chain(sums).sum()
}
