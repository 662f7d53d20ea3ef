//! Lays weights out as the multiply reads them: in panels one tile wide, each a row of vectors for every input column.

use std::ops::Range;

use super::simd::prefetch;
use super::tile::TILE_ROWS;
use super::{Isa, View};
use crate::ops::Layout;

/// The floats that [`pack`] fills.
pub fn packed_len(isa: Isa, outputs: usize, depth: usize) -> usize {
    outputs.next_multiple_of(isa.widths().0) * depth
}

/// Packs `scale * weights`, which has one row for each output. The last panel is as narrow as whole vectors allow.
pub fn pack(isa: Isa, weights: View<f32>, scale: f32, packed: &mut [f32]) {
    /// Columns transposed at a time, so that what is written stays in the first cache.
    const BAND: usize = 64;
    let ((lanes, tile), layout) = (isa.widths(), weights.layout);
    let depth = layout.cols;
    if layout.row_stride == 1 {
        return pack_columns(weights, scale, (lanes, tile), packed);
    }
    for first in (0..layout.rows).step_by(tile) {
        let outputs = tile.min(layout.rows - first);
        let width = outputs.next_multiple_of(lanes);
        let panel = &mut packed[first * depth..][..width * depth];
        if outputs < width {
            panel.fill(0.0);
        }
        for (index, band) in panel.chunks_mut(BAND * width).enumerate() {
            // Four rows at a time, which compilers turn into shuffles.
            let fours = if layout.col_stride == 1 { outputs / 4 * 4 } else { 0 };
            for output in (0..fours).step_by(4) {
                let row = |row| &weights.values[layout.at(first + output + row, index * BAND)..][..band.len() / width];
                let (a, b, c, d) = (row(0), row(1), row(2), row(3));
                for (k, line) in band.chunks_exact_mut(width).enumerate() {
                    line[output..output + 4].copy_from_slice(&[a[k], b[k], c[k], d[k]].map(|value| scale * value));
                }
            }
            for output in fours..outputs {
                let values =
                    weights.values[layout.at(first + output, index * BAND)..].iter().step_by(layout.col_stride);
                band.chunks_exact_mut(width).zip(values).for_each(|(line, value)| line[output] = scale * value);
            }
        }
    }
}

/// Column `k` of a matrix whose rows are adjacent. It asks for a later one, which may lie too far off for the CPU to guess.
#[inline(always)]
fn column<'a>(View { values, layout }: View<'a, f32>, rows: &Range<usize>, k: usize) -> &'a [f32] {
    const AHEAD: usize = 8;
    rows.clone().step_by(16).for_each(|row| prefetch(values.as_ptr().wrapping_add(layout.at(row, k + AHEAD))));
    &values[layout.at(rows.start, k)..][..rows.len()]
}

/// [`pack`] for transposed weights. It fills a few panels at a time, so that it reads several cache lines on end.
fn pack_columns(weights: View<f32>, scale: f32, (lanes, tile): (usize, usize), packed: &mut [f32]) {
    const SWEEP: usize = 128;
    assert!(SWEEP.is_multiple_of(tile) && tile.is_multiple_of(8));
    let (outputs, depth) = (weights.layout.rows, weights.layout.cols);
    for rows in (0..outputs).step_by(SWEEP).map(|first| first..outputs.min(first + SWEEP)) {
        let (whole, panels) = (rows.len() / tile, &mut packed[rows.start * depth..]);
        for k in 0..depth {
            let values = column(weights, &rows, k);
            for index in 0..whole {
                let to = panels[(index * depth + k) * tile..][..tile].as_chunks_mut::<8>().0;
                let eights = values[index * tile..][..tile].as_chunks::<8>().0;
                to.iter_mut().zip(eights).for_each(|(to, eight)| *to = eight.map(|value| scale * value));
            }
            if let rest @ [_, ..] = &values[whole * tile..] {
                let width = rest.len().next_multiple_of(lanes);
                let padded = rest.iter().chain(std::iter::repeat(&0.0));
                let line = &mut panels[whole * tile * depth + k * width..][..width];
                line.iter_mut().zip(padded).for_each(|(to, value)| *to = scale * value);
            }
        }
    }
}

/// Packs transposed inputs: for each tile of rows, and for each column, [`TILE_ROWS`] floats.
pub fn pack_tiles(inputs: View<f32>, packed: &mut [f32]) {
    let ((lines, _), Layout { rows, cols: depth, .. }) = (packed.as_chunks_mut::<TILE_ROWS>(), inputs.layout);
    assert!(inputs.layout.row_stride == 1, "a matrix has adjacent rows or adjacent columns");
    for k in 0..depth {
        let (tiles, rest) = column(inputs, &(0..rows), k).as_chunks::<TILE_ROWS>();
        tiles.iter().enumerate().for_each(|(tile, values)| lines[tile * depth + k] = *values);
        rest.iter().enumerate().for_each(|(row, &value)| lines[tiles.len() * depth + k][row] = value);
    }
}
