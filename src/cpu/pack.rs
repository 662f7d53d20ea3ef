//! Lays weights out as the multiply reads them: in panels one tile wide, each a row of vectors for every input column.

use std::ops::Range;

use super::simd::prefetch;
use super::tile::TILE_ROWS;
use super::{Isa, View};
use crate::ops::Layout;
use crate::real::Real;

/// The values in a vector, and across a tile.
pub fn widths<T>(isa: Isa) -> (usize, usize) {
    let ((lanes, tile), words) = (isa.widths(), size_of::<T>() / size_of::<f32>());
    (lanes / words, tile / words)
}

/// The values that [`pack`] fills.
pub fn packed_len<T>(isa: Isa, outputs: usize, depth: usize) -> usize {
    outputs.next_multiple_of(widths::<T>(isa).0) * depth
}

/// Packs `scale * weights`, which has one row for each output. The last panel is as narrow as whole vectors allow.
pub fn pack<T: Real>(isa: Isa, weights: View<T>, scale: T, packed: &mut [T]) {
    /// Columns transposed at a time, so that what is written stays in the first cache.
    const BAND: usize = 64;
    let ((lanes, tile), layout) = (widths::<T>(isa), weights.layout);
    let depth = layout.cols;
    if layout.row_stride == 1 {
        return pack_columns(weights, scale, (lanes, tile), packed);
    }
    for first in (0..layout.rows).step_by(tile) {
        let outputs = tile.min(layout.rows - first);
        let width = outputs.next_multiple_of(lanes);
        let panel = &mut packed[first * depth..][..width * depth];
        if outputs < width {
            panel.fill(T::zero());
        }
        for (index, band) in panel.chunks_mut(BAND * width).enumerate() {
            // Four rows at a time, which compilers turn into shuffles.
            let fours = if layout.col_stride == 1 {
                outputs / 4 * 4
            } else {
                0
            };
            for output in (0..fours).step_by(4) {
                let row = |row| {
                    &weights.values[layout.at(first + output + row, index * BAND)..]
                        [..band.len() / width]
                };
                let (a, b, c, d) = (row(0), row(1), row(2), row(3));
                for (k, line) in band.chunks_exact_mut(width).enumerate() {
                    line[output..output + 4]
                        .copy_from_slice(&[a[k], b[k], c[k], d[k]].map(|value| scale * value));
                }
            }
            for output in fours..outputs {
                let values = weights.values[layout.at(first + output, index * BAND)..]
                    .iter()
                    .step_by(layout.col_stride);
                band.chunks_exact_mut(width)
                    .zip(values)
                    .for_each(|(line, &value)| line[output] = scale * value);
            }
        }
    }
}

/// Column `k` of a matrix whose rows are adjacent. It asks for a later one, which may lie too far off for the CPU to guess.
#[inline(always)]
fn column<'a, T>(View { values, layout }: View<'a, T>, rows: &Range<usize>, k: usize) -> &'a [T] {
    const AHEAD: usize = 8;
    rows.clone()
        .step_by(64 / size_of::<T>())
        .for_each(|row| prefetch(values.as_ptr().wrapping_add(layout.at(row, k + AHEAD))));
    &values[layout.at(rows.start, k)..][..rows.len()]
}

/// [`pack`] for transposed weights. It fills a few panels at a time, so that it reads several cache lines on end.
fn pack_columns<T: Real>(
    weights: View<T>,
    scale: T,
    (lanes, tile): (usize, usize),
    packed: &mut [T],
) {
    const SWEEP: usize = 128;
    assert!(SWEEP.is_multiple_of(tile) && tile.is_multiple_of(4));
    let (outputs, depth) = (weights.layout.rows, weights.layout.cols);
    for rows in (0..outputs)
        .step_by(SWEEP)
        .map(|first| first..outputs.min(first + SWEEP))
    {
        let (whole, panels) = (rows.len() / tile, &mut packed[rows.start * depth..]);
        for k in 0..depth {
            let values = column(weights, &rows, k);
            for index in 0..whole {
                let to = panels[(index * depth + k) * tile..][..tile]
                    .as_chunks_mut::<4>()
                    .0;
                let fours = values[index * tile..][..tile].as_chunks::<4>().0;
                to.iter_mut()
                    .zip(fours)
                    .for_each(|(to, four)| *to = four.map(|value| scale * value));
            }
            if let rest @ [_, ..] = &values[whole * tile..] {
                let width = rest.len().next_multiple_of(lanes);
                let padded = rest.iter().copied().chain(std::iter::repeat(T::zero()));
                let line = &mut panels[whole * tile * depth + k * width..][..width];
                line.iter_mut()
                    .zip(padded)
                    .for_each(|(to, value)| *to = scale * value);
            }
        }
    }
}

/// Packs transposed inputs: for each tile of rows, and for each column, [`TILE_ROWS`] values.
pub fn pack_tiles<T: Real>(inputs: View<T>, packed: &mut [T]) {
    let (
        (lines, _),
        Layout {
            rows, cols: depth, ..
        },
    ) = (packed.as_chunks_mut::<TILE_ROWS>(), inputs.layout);
    assert!(
        inputs.layout.row_stride == 1,
        "a matrix has adjacent rows or adjacent columns"
    );
    for k in 0..depth {
        let (tiles, rest) = column(inputs, &(0..rows), k).as_chunks::<TILE_ROWS>();
        tiles
            .iter()
            .enumerate()
            .for_each(|(tile, values)| lines[tile * depth + k] = *values);
        rest.iter()
            .enumerate()
            .for_each(|(row, &value)| lines[tiles.len() * depth + k][row] = value);
    }
}
