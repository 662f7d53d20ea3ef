//! The packed multiply, and its first step: copying the weights into the order it reads them in.
//!
//! The multiply computes `out[row][output] = sum over k of input[row][k] * weights[output][k]`. The
//! range of `k` is its *depth*. A plain loop loads two numbers for each multiply-add, so it waits
//! on memory. This one keeps a *tile* of `out`, a few rows by a few vectors, in registers. For each
//! `k` it loads one weight for each of the tile's columns and one input for each of its rows, and
//! multiplies every pair. With AVX2 that is 8 loads for 12 vector multiply-adds.
//!
//! The weights for one `k` must then be adjacent, which they are not in a model file. So they are
//! *packed* into *panels*. A panel holds the outputs of one tile's width, as one *line* for each
//! `k`. Take vectors of 2 values, tiles of 2 vectors, 5 outputs and a depth of 3:
//!
//! ```text
//! weights, a row for each output        packed, in the order of memory
//!
//!     a0 a1 a2                          panel 0    a0 b0 c0 d0    line for k = 0
//!     b0 b1 b2                                     a1 b1 c1 d1
//!     c0 c1 c2                                     a2 b2 c2 d2
//!     d0 d1 d2                          panel 1    e0 0           padded to a whole vector
//!     e0 e1 e2                                     e1 0
//!                                                  e2 0
//!
//! a tile of two input rows, x and y, passes down panel 0:
//!
//!     k = 0    sums of x += x0 * [a0 b0 c0 d0]    sums of y += y0 * [a0 b0 c0 d0]
//!     k = 1    sums of x += x1 * [a1 b1 c1 d1]    sums of y += y1 * [a1 b1 c1 d1]
//!     k = 2    sums of x += x2 * [a2 b2 c2 d2]    sums of y += y2 * [a2 b2 c2 d2]
//! ```
//!
//! The loops around the tile keep its operands in the caches:
//!
//! ```text
//! for each band, a run of rows       its inputs stay in the second-level cache
//!   for each slab, a range of k      later slabs go on from the sums in `out`
//!     for each panel                 a band by a panel is a strip: one call of `tile::multiply`
//!       for each tile of the strip   all read the same weights, which stay cached
//! ```
//!
//! `packed.rs` runs those loops for a layer, whose weights are packed once. `gemm.rs` runs them for
//! two arbitrary matrices, with the slabs outermost, since it packs each slab as it comes to it.

use std::ops::Range;

use super::memory::CACHE_LINE;
use super::simd::{Widths, prefetch};
use super::tile::TILE_ROWS;
use super::{Isa, View};
use crate::real::Real;
use crate::tuning;

/// The number of values that [`pack`] fills.
pub fn packed_len<T: Real>(isa: Isa, outputs: usize, depth: usize) -> usize {
    outputs.next_multiple_of(isa.widths::<T>().vector) * depth
}

/// Packs `scale * weights`, which has one row for each output, into the start of `packed`.
///
/// The panel whose first output is `n` starts at `n * depth`.
pub fn pack<T: Real>(isa: Isa, weights: View<T>, scale: T, packed: &mut [T]) {
    let widths = isa.widths::<T>();
    if weights.layout.row_stride == 1 {
        return pack_transposed(weights, scale, widths, packed);
    }
    let depth = weights.layout.cols;
    for first_output in (0..weights.layout.rows).step_by(widths.tile) {
        let outputs = widths.tile.min(weights.layout.rows - first_output);
        let line_len = outputs.next_multiple_of(widths.vector);
        let panel = &mut packed[first_output * depth..][..line_len * depth];
        let rows = weights.part(first_output, outputs, 0, depth);
        fill_panel(rows, |value| scale * value, line_len, panel);
    }
}

/// Makes line `k` of `panel` from column `k` of `weights`, each value of which goes through
/// `convert`.
#[inline(always)]
pub fn fill_panel<T: Real>(
    weights: View<T>,
    convert: impl Fn(T) -> T + Copy,
    line_len: usize,
    panel: &mut [T],
) {
    let outputs = weights.layout.rows;
    if outputs < line_len {
        panel.fill(T::zero());
    }
    // Each output writes to every line, so a few lines are finished while they are cached.
    let pieces = panel.chunks_mut(tuning::LINES_FILLED_TOGETHER * line_len);
    for (index, lines) in pieces.enumerate() {
        let first_line = index * tuning::LINES_FILLED_TOGETHER;
        let piece = weights.part(0, outputs, first_line, lines.len() / line_len);
        fill_lines(piece, convert, line_len, lines);
    }
}

#[inline(always)]
fn fill_lines<T: Real>(
    weights: View<T>,
    convert: impl Fn(T) -> T + Copy,
    line_len: usize,
    lines: &mut [T],
) {
    let View { values, layout } = weights;
    // Rows that are slices go four at a time, which compilers turn into vector shuffles.
    let outputs_in_fours = if layout.col_stride == 1 {
        layout.rows / 4 * 4
    } else {
        0
    };
    for output in (0..outputs_in_fours).step_by(4) {
        let row = |offset| &values[layout.at(output + offset, 0)..][..layout.cols];
        let rows = [row(0), row(1), row(2), row(3)];
        for (k, line) in lines.chunks_exact_mut(line_len).enumerate() {
            let four = [rows[0][k], rows[1][k], rows[2][k], rows[3][k]];
            line[output..output + 4].copy_from_slice(&four.map(convert));
        }
    }
    for output in outputs_in_fours..layout.rows {
        let row = values[layout.at(output, 0)..]
            .iter()
            .step_by(layout.col_stride);
        for (line, &value) in lines.chunks_exact_mut(line_len).zip(row) {
            line[output] = convert(value);
        }
    }
}

/// [`pack`] for weights that are stored transposed, so that each line is a plain copy of adjacent
/// values. It fills a few panels side by side, so that each read covers several cache lines.
fn pack_transposed<T: Real>(weights: View<T>, scale: T, widths: Widths, packed: &mut [T]) {
    const GROUP: usize = tuning::OUTPUTS_PACKED_TOGETHER;
    let tile = widths.tile;
    assert!(GROUP.is_multiple_of(tile) && tile.is_multiple_of(4));
    let depth = weights.layout.cols;
    for first_output in (0..weights.layout.rows).step_by(GROUP) {
        let outputs = first_output..weights.layout.rows.min(first_output + GROUP);
        let full_panels = outputs.len() / tile;
        let panels = &mut packed[first_output * depth..];
        for k in 0..depth {
            let values = adjacent_column(weights, &outputs, k);
            for panel in 0..full_panels {
                // Copy four values at a time. `tile` is not a constant, but a copy of a constant
                // length compiles to vector instructions.
                let (line, _) = panels[(panel * depth + k) * tile..][..tile].as_chunks_mut::<4>();
                let (fours, _) = values[panel * tile..][..tile].as_chunks::<4>();
                for (to, four) in line.iter_mut().zip(fours) {
                    *to = four.map(|value| scale * value);
                }
            }
            let rest = &values[full_panels * tile..];
            if !rest.is_empty() {
                let line_len = rest.len().next_multiple_of(widths.vector);
                let line = &mut panels[full_panels * tile * depth + k * line_len..][..line_len];
                let padded = rest.iter().copied().chain(std::iter::repeat(T::zero()));
                for (to, value) in line.iter_mut().zip(padded) {
                    *to = scale * value;
                }
            }
        }
    }
}

/// Packs inputs that are stored transposed, so that a tile reads them in the order of memory.
///
/// Each [`TILE_ROWS`] rows become one line for each column. [`packed_input_start`] finds a row.
pub fn pack_inputs<T: Real>(inputs: View<T>, packed: &mut [T]) {
    assert!(
        inputs.layout.row_stride == 1,
        "a matrix has adjacent rows or adjacent columns"
    );
    let (lines, _) = packed.as_chunks_mut::<TILE_ROWS>();
    let rows = 0..inputs.layout.rows;
    let depth = inputs.layout.cols;
    for k in 0..depth {
        let (full_tiles, rest) = adjacent_column(inputs, &rows, k).as_chunks::<TILE_ROWS>();
        for (tile, values) in full_tiles.iter().enumerate() {
            lines[tile * depth + k] = *values;
        }
        for (row, &value) in rest.iter().enumerate() {
            lines[full_tiles.len() * depth + k][row] = value;
        }
    }
}

/// Where [`pack_inputs`] puts the first value of `row`. The others follow [`TILE_ROWS`] apart.
#[inline(always)]
pub fn packed_input_start(row: usize, depth: usize) -> usize {
    let tile = row / TILE_ROWS;
    tile * TILE_ROWS * depth + row % TILE_ROWS
}

/// Some `rows` of column `col`, in a matrix whose row stride is 1. It also prefetches them in a
/// later column, which may lie too far away for the hardware's own prefetcher.
#[inline(always)]
fn adjacent_column<'a, T>(matrix: View<'a, T>, rows: &Range<usize>, col: usize) -> &'a [T] {
    let View { values, layout } = matrix;
    let later_col = col + tuning::PACK_PREFETCH_COLUMNS;
    for row in rows.clone().step_by(CACHE_LINE / size_of::<T>()) {
        prefetch(values.as_ptr().wrapping_add(layout.at(row, later_col)));
    }
    &values[layout.at(rows.start, col)..][..rows.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::simd::portable::Portable;
    use crate::ops::Layout;

    /// The module's example: in f64 the portable vectors hold 2 values, and a tile 2 vectors.
    #[test]
    fn either_storage_order_packs_into_the_same_padded_panels() {
        let by_rows = [10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42, 50, 51, 52].map(f64::from);
        let by_cols = [10, 20, 30, 40, 50, 11, 21, 31, 41, 51, 12, 22, 32, 42, 52].map(f64::from);
        let wanted = [
            10, 20, 30, 40, 11, 21, 31, 41, 12, 22, 32, 42, 50, 0, 51, 0, 52, 0,
        ];
        let plain = View {
            values: &by_rows,
            layout: Layout::dense(5, 3),
        };
        let transposed = View {
            values: &by_cols,
            layout: Layout::dense(3, 5).transposed(),
        };

        let isa = Isa::Portable(Portable);
        for weights in [plain, transposed] {
            let mut packed = vec![f64::NAN; packed_len::<f64>(isa, 5, 3)];
            pack(isa, weights, 1.0, &mut packed);
            assert_eq!(packed, wanted.map(f64::from));
        }
    }
}
