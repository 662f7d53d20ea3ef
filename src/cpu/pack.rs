//! Lays weights out as the multiply reads them: in panels one tile wide, each a row of vectors for every input column.

use super::{Isa, View};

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
    for first in (0..layout.rows).step_by(tile) {
        let outputs = tile.min(layout.rows - first);
        let width = outputs.next_multiple_of(lanes);
        let panel = &mut packed[first * depth..][..width * depth];
        if outputs < width {
            panel.fill(0.0);
        }
        if layout.row_stride == 1 {
            for (k, line) in panel.chunks_exact_mut(width).enumerate() {
                let values = &weights.values[layout.at(first, k)..][..outputs];
                line.iter_mut().zip(values).for_each(|(to, value)| *to = scale * value);
            }
            continue;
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
