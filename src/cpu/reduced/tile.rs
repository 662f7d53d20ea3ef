//! The innermost loops of the reduced multiply, which keep a tile of sums in registers.
//!
//! They follow those of `cpu/tile.rs`, with a dot product of words in place of a multiply-add. At
//! the end of a slab the sums become floats. From there on both multiplies use `cpu/target.rs`.

use std::ops::Range;

use super::encode::{InputScales, WeightScales};
use crate::cpu::prefetcher::Prefetcher;
use crate::cpu::simd::dot::{Dot, Format};
use crate::cpu::simd::{Simd, Vector};
use crate::cpu::target::{Sums, Target};
use crate::cpu::tile::by_tile_shape;

/// The words in one turn of the innermost loop, which share a prefetch and a branch. Every depth is
/// padded to a multiple of it. Where there are chains, a turn is one chain.
pub const TURN_WORDS: usize = 4;

/// The operands of one call of [`multiply`]: a band of encoded rows, and one panel of a slab.
pub struct Strip<'a> {
    /// For each row of the target, its words, which its [`InputScales`] follow.
    pub inputs: &'a [*const f32],
    /// The depth of the slab, in words.
    pub words: usize,
    pub panel: *const f32,
    /// The panel of the next strip. It is only prefetched, so any address will do.
    pub next_weights: *const f32,
    pub target: Target<'a>,
}

/// Multiplies the strip's inputs by its panel, applies the epilogue, and writes the target.
///
/// # Safety
/// - The target is valid for `D::S`, as [`Target`] defines it.
/// - For each row of the target, `inputs` has a pointer to `words` words and their scales.
/// - `words` is a multiple of [`TURN_WORDS`].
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
    const { assert!(D::CHAIN == 1 || D::CHAIN == TURN_WORDS) };
    let simd = dot.simd();
    let line_len = VECTORS * D::S::LANES;
    let zeros = [[simd.splat(0.0); VECTORS]; ROWS];
    let mut prefetcher =
        Prefetcher::new(strip.next_weights, TURN_WORDS * line_len, rows.len() / ROWS);

    for first_row in rows.step_by(ROWS) {
        // SAFETY: the caller's promises. The pointers move by at most `words` words and lines.
        unsafe {
            prefetcher.begin_tile::<D::S, ROWS, VECTORS>(&strip.target, first_row);
            let first_input = strip.inputs.as_ptr().add(first_row);
            let inputs = first_input.cast::<[*const f32; ROWS]>().read();
            let mut lines = strip.panel.add(WeightScales::HEADER_LINES * line_len);
            let mut sums = zeros;
            let mut first_word = 0;
            while first_word < strip.words {
                prefetcher.turn::<D::S, VECTORS>();
                // A chain is summed from zero in 16 bits. Without chains, the sums just go on.
                let mut chains = if D::CHAIN > 1 { zeros } else { sums };
                for word in 0..TURN_WORDS {
                    let line = lines.add(word * line_len);
                    accumulate(dot, &mut chains, inputs, first_word + word, line);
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
                first_word += TURN_WORDS;
                lines = lines.add(TURN_WORDS * line_len);
            }

            decode(dot, &mut sums, inputs, strip);
            let target = &strip.target;
            target.add_start::<D::S, ROWS, VECTORS>(simd, first_row, &mut sums);
            target.finish::<D::S, f32, ROWS, VECTORS>(simd, first_row, sums);
        }
    }
}

/// One word along the depth: adds to each sum the dot product of its row's and its column's words.
///
/// # Safety
/// `VECTORS` vectors are readable at `line`, and a word at `position` of each of the `inputs`.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
unsafe fn accumulate<D: Dot, const ROWS: usize, const VECTORS: usize>(
    dot: D,
    sums: &mut Sums<D::S, ROWS, VECTORS>,
    inputs: [*const f32; ROWS],
    position: usize,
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
            let input = simd.splat(*inputs[row].add(position));
            for vector in 0..VECTORS {
                sums[row][vector] = dot.dot(sums[row][vector], input, weights[vector]);
            }
        }
    }
}

/// Turns the finished `sums` of a slab into floats, by the formulas in `encode.rs`.
///
/// # Safety
/// The strip's panel has lines of `VECTORS` vectors, and `inputs` are some of its rows.
#[inline(always)]
unsafe fn decode<D: Dot, const ROWS: usize, const VECTORS: usize>(
    dot: D,
    sums: &mut Sums<D::S, ROWS, VECTORS>,
    inputs: [*const f32; ROWS],
    strip: &Strip,
) {
    if D::FORMAT == Format::Bf16 {
        return;
    }
    let simd = dot.simd();
    for (sums, words) in sums.iter_mut().zip(inputs) {
        // SAFETY: the caller's promises.
        unsafe {
            let InputScales { step, min, mean } =
                words.add(strip.words).cast::<InputScales>().read();
            for (vector, sum) in sums.iter_mut().enumerate() {
                let header = |line: usize| strip.panel.add((line * VECTORS + vector) * D::S::LANES);
                let weight_step = simd.read(header(WeightScales::STEP_LINE));
                let mut value = sum.integer_to_float() * weight_step * simd.splat(step);
                if D::FORMAT != Format::Shorts {
                    let rounded_sum = simd.read(header(WeightScales::ROUNDED_SUM_LINE));
                    value = simd.splat(min).mul_add(rounded_sum, value);
                    let sum_error = simd.read(header(WeightScales::SUM_ERROR_LINE));
                    value = simd.splat(mean).mul_add(sum_error, value);
                }
                *sum = value;
            }
        }
    }
}
