//! The innermost loops of the reduced multiply, which keep a tile of sums in registers.
//!
//! They follow those of `cpu/tile.rs`, with a dot product of words in place of a multiply-add. At
//! the end of a slab the sums become floats. From there on both multiplies use `cpu/target.rs`.

use std::ops::Range;

use super::encode::{InputScales, WeightScales};
use super::lines_per_panel;
use crate::cpu::simd::dot::{Dot, Format};
use crate::cpu::simd::{Simd, Vector, prefetch};
use crate::cpu::target::{Sums, Target};
use crate::cpu::tile::{by_tile_shape, prefetch_step};

/// The operands of one call of [`multiply`]: a band of encoded rows, and one panel of a slab.
pub struct Strip<'a> {
    pub inputs: *const f32,
    /// The words from one row of `inputs` to the next.
    pub pitch: usize,
    /// The depth of the slab, in words.
    pub words: usize,
    /// One for each row.
    pub scales: &'a [InputScales],
    pub panel: *const f32,
    pub target: Target<'a>,
}

/// Multiplies the strip's inputs by its panel, applies the epilogue, and writes the target.
///
/// # Safety
/// - The target is valid for `D::S`, as [`Target`] defines it.
/// - `words` words are readable in `inputs` for each row of the target.
/// - The panel has a header and `words` lines, each of whole vectors that cover the target's
///   columns.
#[inline(always)]
pub unsafe fn multiply<D: Dot>(dot: D, strip: &Strip) {
    // SAFETY: the caller's promises, and the macro picks the shape that fits the rows and columns.
    unsafe {
        if const { D::CHAIN > 1 } {
            // A chain needs a second register for each sum, so tiles are half as high.
            by_tile_shape!(multiply_tiles::<D>(dot, strip), simd: D::S, heights: [1, 2, 3])
        } else {
            by_tile_shape!(multiply_tiles::<D>(dot, strip), simd: D::S, heights: [1, 2, 3, 4, 5, 6])
        }
    }
}

/// Computes some `rows` of a strip, in tiles of `ROWS` rows by `VECTORS` vectors.
///
/// # Safety
/// As for [`multiply`]. Besides, `rows` is a whole number of tiles inside the target, and the
/// target's columns end in the last of the `VECTORS` vectors.
#[inline(always)]
unsafe fn multiply_tiles<D: Dot, const ROWS: usize, const VECTORS: usize>(
    dot: D,
    strip: &Strip,
    rows: Range<usize>,
) {
    let simd = dot.simd();
    let line_len = VECTORS * D::S::LANES;
    let zeros = [[simd.splat(0.0); VECTORS]; ROWS];
    // The next panel follows this one.
    let mut next_weights = strip
        .panel
        .wrapping_add(lines_per_panel(strip.words) * line_len);
    let prefetch_step = prefetch_step(D::CHAIN * line_len, rows.len() / ROWS);

    for first_row in rows.step_by(ROWS) {
        // SAFETY: the caller's promises. The pointers move by at most `words` words and lines.
        unsafe {
            strip.target.prefetch::<D::S, ROWS, VECTORS>(first_row);
            let mut inputs = strip.inputs.add(first_row * strip.pitch);
            let mut lines = strip.panel.add(WeightScales::HEADER_LINES * line_len);
            let mut sums = zeros;
            for _ in 0..strip.words / D::CHAIN {
                prefetch(next_weights);
                // A chain is summed from zero in 16 bits. Without chains, the sums just go on.
                let mut chains = if D::CHAIN > 1 { zeros } else { sums };
                for word in 0..D::CHAIN {
                    let line = lines.add(word * line_len);
                    accumulate(dot, &mut chains, inputs.add(word), strip.pitch, line);
                }
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] = if D::CHAIN > 1 {
                            dot.add_chain(sums[row][vector], chains[row][vector])
                        } else {
                            chains[row][vector]
                        };
                    }
                }
                inputs = inputs.add(D::CHAIN);
                lines = lines.add(D::CHAIN * line_len);
                next_weights = next_weights.wrapping_add(prefetch_step);
            }

            let mut values = strip.target.start::<D::S, ROWS, VECTORS>(simd, first_row);
            let scales = &strip.scales[first_row..first_row + ROWS];
            add_decoded(dot, &mut values, &sums, scales, strip.panel);
            strip
                .target
                .finish::<D::S, f32, ROWS, VECTORS>(simd, first_row, values);
        }
    }
}

/// One word along the depth: adds to each sum the dot product of its row's and its column's words.
///
/// # Safety
/// `VECTORS` vectors are readable at `line`, and `ROWS` words at `inputs`, `pitch` apart.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
unsafe fn accumulate<D: Dot, const ROWS: usize, const VECTORS: usize>(
    dot: D,
    sums: &mut Sums<D::S, ROWS, VECTORS>,
    inputs: *const f32,
    pitch: usize,
    line: *const f32,
) {
    let simd = dot.simd();
    // SAFETY: the caller's promises.
    unsafe {
        let mut weights = [simd.splat(0.0); VECTORS];
        for vector in 0..VECTORS {
            weights[vector] = simd.read(line.add(vector * D::S::LANES));
        }
        for row in 0..ROWS {
            let input = simd.splat(*inputs.add(row * pitch));
            for vector in 0..VECTORS {
                sums[row][vector] = dot.dot(sums[row][vector], input, weights[vector]);
            }
        }
    }
}

/// Turns the finished `sums` of a slab into floats, by the formula in `encode.rs`, and adds them to
/// `values`. `scales` has those of the tile's rows.
///
/// # Safety
/// A header, with lines of `VECTORS` vectors, is readable at `panel`.
#[inline(always)]
unsafe fn add_decoded<D: Dot, const ROWS: usize, const VECTORS: usize>(
    dot: D,
    values: &mut Sums<D::S, ROWS, VECTORS>,
    sums: &Sums<D::S, ROWS, VECTORS>,
    scales: &[InputScales],
    panel: *const f32,
) {
    let simd = dot.simd();
    for vector in 0..VECTORS {
        let header = |line: usize| panel.wrapping_add((line * VECTORS + vector) * D::S::LANES);
        for row in 0..ROWS {
            let sum = dot.to_float(sums[row][vector]);
            let value = values[row][vector];
            values[row][vector] = match D::FORMAT {
                Format::Bf16 => value + sum,
                // SAFETY: the caller's promise.
                Format::Bytes { .. } => unsafe {
                    let InputScales { step, min, mean } = scales[row];
                    let sum_error = simd.read(header(WeightScales::SUM_ERROR_LINE));
                    let value = simd.splat(mean).mul_add(sum_error, value);
                    let rounded_sum = simd.read(header(WeightScales::ROUNDED_SUM_LINE));
                    let value = simd.splat(min).mul_add(rounded_sum, value);
                    let weight_step = simd.read(header(WeightScales::STEP_LINE));
                    (sum * weight_step).mul_add(simd.splat(step), value)
                },
            };
        }
    }
}
