//! Turns floats into *words*: 32 bits that hold four bytes, two shorts or two bf16 values.
//!
//! A bf16 is the upper half of an f32, and needs nothing else.
//!
//! Shorts are multiples of a *step*, of which each row of inputs and each output has its own. A dot
//! product is at most the product of its two norms. So the step is chosen to keep each norm below
//! the square root of 2^31, and then no sum can overflow.
//!
//! Bytes need more. An input `x` becomes an unsigned byte `p`, and a weight `w` a signed byte `q`:
//!
//! ```text
//! x ~ min + input_step * p                 w ~ weight_step * q
//!
//! sum(x * w) ~ input_step * weight_step * sum(p * q)      the only sum made in the inner loop
//!            + min * rounded_sum                          rounded_sum = weight_step * sum(q)
//!            + mean * sum_error                           sum_error = sum(w) - rounded_sum
//! ```
//!
//! The third term corrects the rounding of the weights exactly for inputs that all equal their
//! mean. So an error in a weight is multiplied only by an input's distance from the mean.

use crate::cpu::maths;
use crate::cpu::simd::dot::{Dot, Format};
use crate::cpu::simd::{Fold, MAX_LANES, Simd, Vector};

/// 1.5 * 2^23. The floats near it are exactly the integers, so adding it rounds a small value, and
/// leaves the result in the low bits, in two's complement.
const ROUNDER: f32 = 12_582_912.0;

/// The most values that are encoded together as shorts.
pub const MAX_SHORTS: usize = 4096;
/// The largest norm of a row of shorts before rounding. That adds at most half the square root of
/// [`MAX_SHORTS`], which leaves the norm below 46,340, the square root of 2^31.
const MAX_NORM: f32 = 46_300.0;

/// The `input_step`, `min` and `mean` of this module's formula, for one row of inputs.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct InputScales {
    pub step: f32,
    pub min: f32,
    pub mean: f32,
}

impl InputScales {
    pub const WORDS: usize = size_of::<Self>() / size_of::<f32>();
}

/// The `weight_step`, `rounded_sum` and `sum_error` of this module's formula, for one output. A
/// panel of packed weights begins with a *header* of three lines, one for each of them.
#[derive(Clone, Copy, Default)]
pub struct WeightScales {
    step: f32,
    rounded_sum: f32,
    sum_error: f32,
}

impl WeightScales {
    pub const STEP_LINE: usize = 0;
    pub const ROUNDED_SUM_LINE: usize = 1;
    pub const SUM_ERROR_LINE: usize = 2;
    pub const HEADER_LINES: usize = 3;

    pub fn into_header(self) -> [f32; Self::HEADER_LINES] {
        [self.step, self.rounded_sum, self.sum_error]
    }
}

/// Fills `$words` with the low bits of `$rounded`, for each vector `$x` of the `$parts` in turn.
/// `$store` says how many bits. The type of `$simd` must be called `S`. It is a macro because a
/// closure might be compiled without the instruction set.
macro_rules! fill_rounded {
    ($simd:ident.$store:ident, $parts:expr, $words:expr, |$x:ident| $rounded:expr) => {
        let mut unfilled = bytemuck::cast_slice_mut($words);
        for part in $parts {
            let (narrow, rest) = unfilled.split_at_mut(part.len());
            unfilled = rest;
            let mut vectors = part.chunks_exact(S::LANES);
            let mut places = narrow.chunks_exact_mut(S::LANES);
            for (values, place) in vectors.by_ref().zip(&mut places) {
                let $x = $simd.load(values);
                $simd.$store($rounded, place);
            }
            let last_places = places.into_remainder();
            if !last_places.is_empty() {
                let $x = $simd.load(vectors.remainder());
                let mut whole = [0; MAX_LANES];
                $simd.$store($rounded, &mut whole);
                last_places.copy_from_slice(&whole[..last_places.len()]);
            }
        }
    };
}

/// Encodes one row of inputs: the `parts`, of `depth` values in all, one after another.
///
/// Any bytes of `words` past them keep what they held, which is harmless, as their weights are
/// zero.
#[inline(always)]
pub fn inputs<'a, S: Simd, D: Dot<S = S>>(
    dot: D,
    parts: impl Iterator<Item = &'a [f32]> + Clone,
    depth: usize,
    words: &mut [f32],
) -> InputScales {
    let max_input = match D::FORMAT {
        Format::Bytes { max_input } => max_input,
        Format::Shorts => {
            return InputScales {
                step: fill_shorts(dot.simd(), parts, depth, words),
                ..InputScales::default()
            };
        }
        Format::Bf16 => {
            fill_bf16(parts, words);
            return InputScales::default();
        }
    };
    let simd = dot.simd();
    let Statistics { min, max, sum } = statistics(simd, parts.clone());
    let levels = f32::from(max_input);
    let range = greater(max - min, levels * f32::MIN_POSITIVE);
    let step = range / levels;
    let inverse_step = simd.splat(levels / range);
    fill_rounded!(simd.store_bytes, parts, words, |x| (x - simd.splat(min))
        .mul_add(inverse_step, simd.splat(ROUNDER)));
    InputScales {
        step,
        min,
        mean: sum / depth as f32,
    }
}

/// Encodes the weights of one output. `values` is padded with zeros to fill `words`.
#[inline(always)]
pub fn weights<D: Dot>(dot: D, values: &[f32], words: &mut [f32]) -> WeightScales {
    let Format::Bytes { max_input } = D::FORMAT else {
        // The other formats encode weights as they do inputs.
        return WeightScales {
            step: inputs(dot, [values].into_iter(), values.len(), words).step,
            ..WeightScales::default()
        };
    };
    let Statistics { min, max, sum } = statistics(dot.simd(), [values].into_iter());
    let mut step = (max.max(-min) / f32::from(i8::MAX)).max(f32::MIN_POSITIVE);
    if D::CHAIN > 1 {
        step = step.max(least_step_for_chains::<D>(values, max_input));
    }
    let inverse_step = step.recip();
    let bytes: &mut [i8] = bytemuck::cast_slice_mut(words);
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = (value * inverse_step + ROUNDER).to_bits() as i8;
    }
    let byte_sum: i32 = bytes.iter().map(|&byte| i32::from(byte)).sum();
    let rounded_sum = step * byte_sum as f32;
    WeightScales {
        step,
        rounded_sum,
        sum_error: sum - rounded_sum,
    }
}

/// The smallest step of the weights with which no 16-bit sum of a chain can overflow.
///
/// A chain of [`Dot::CHAIN`] words has two such sums: one of the first two bytes of each word, and
/// one of the last two. Inputs are never negative. So a sum is largest if `max_input` meets all its
/// positive weights, or all its negative ones, and zero meets the others.
#[inline(always)]
fn least_step_for_chains<D: Dot>(weights: &[f32], max_input: u8) -> f32 {
    const BYTES_PER_WORD: usize = 4;

    // For each half of a word, twice the largest magnitude that the weights of one sign add up to
    // in any chain.
    let mut largest = [0.0f32; 2];
    for chain in weights.chunks_exact(BYTES_PER_WORD * D::CHAIN) {
        let mut sums = [0.0f32; BYTES_PER_WORD];
        let mut abs_sums = [0.0f32; BYTES_PER_WORD];
        for word in chain.chunks_exact(BYTES_PER_WORD) {
            for byte in 0..BYTES_PER_WORD {
                sums[byte] += word[byte];
                abs_sums[byte] += word[byte].abs();
            }
        }
        for (half, largest) in largest.iter_mut().enumerate() {
            let sum = sums[2 * half] + sums[2 * half + 1];
            let abs_sum = abs_sums[2 * half] + abs_sums[2 * half + 1];
            // If the positive weights add up to p and the negative ones to -n, this is
            // (p + n) + |p - n|, which is 2 * max(p, n).
            *largest = greater(abs_sum + sum.abs(), *largest);
        }
    }

    // Rounding may add a half to each of a sum's `2 * CHAIN` bytes.
    let max_byte_sum = i16::MAX as usize / usize::from(max_input) - D::CHAIN;
    largest[0].max(largest[1]) / 2.0 / max_byte_sum as f32
}

/// Writes the `parts`, of `depth` values in all, one after another as shorts. Returns their step,
/// which is not finite if any value is not.
#[inline(always)]
fn fill_shorts<'a, S: Simd>(
    simd: S,
    parts: impl Iterator<Item = &'a [f32]> + Clone,
    depth: usize,
    words: &mut [f32],
) -> f32 {
    /// Outside these peaks, the squares would leave the range of f32.
    const SAFE_PEAKS: std::ops::Range<f32> = 1e-15..1e15;

    let Size { peak, squares } = size(simd, parts.clone());
    let step_for_norm = if SAFE_PEAKS.contains(&peak) || squares.is_nan() {
        squares.sqrt() * const { 1.0 / MAX_NORM }
    } else {
        peak / MAX_NORM * (depth as f32).sqrt()
    };
    let step_for_peak = greater(peak * const { 1.0 / i16::MAX as f32 }, f32::MIN_POSITIVE);
    let step = greater(step_for_peak, step_for_norm);
    let inverse_step = simd.splat(step.recip());
    fill_rounded!(simd.store_shorts, parts, words, |x| x
        .mul_add(inverse_step, simd.splat(ROUNDER)));
    step
}

/// How large some values are.
struct Size {
    /// The greatest magnitude.
    peak: f32,
    /// The sum of the squares.
    squares: f32,
}

#[inline(always)]
fn size<'a, S: Simd>(simd: S, parts: impl Iterator<Item = &'a [f32]>) -> Size {
    // Each addition waits for the one before it, so two sets are kept going side by side.
    let mut peaks = [simd.splat(0.0); 2];
    let mut squares = peaks;
    for part in parts {
        let pairs = part.chunks_exact(2 * S::LANES);
        // A short vector is padded with zeros, which change neither result.
        for rest in pairs.remainder().chunks(S::LANES) {
            let values = simd.load(rest);
            peaks[0] = peaks[0].at_least(maths::abs(values));
            squares[0] = values.mul_add(values, squares[0]);
        }
        for pair in pairs {
            for set in 0..2 {
                let values = simd.load(&pair[set * S::LANES..]);
                peaks[set] = peaks[set].at_least(maths::abs(values));
                squares[set] = values.mul_add(values, squares[set]);
            }
        }
    }
    Size {
        peak: simd.fold_lanes(peaks[0].at_least(peaks[1]), Fold::Max),
        squares: simd.fold_lanes(squares[0] + squares[1], Fold::Sum),
    }
}

/// Writes the `parts` one after another as bf16, and pads `words` with zeros.
#[inline(always)]
fn fill_bf16<'a>(parts: impl Iterator<Item = &'a [f32]>, words: &mut [f32]) {
    let mut unfilled: &mut [u16] = bytemuck::cast_slice_mut(words);
    for part in parts {
        let (halves, rest) = unfilled.split_at_mut(part.len());
        unfilled = rest;
        for (half, &value) in halves.iter_mut().zip(part) {
            *half = to_bf16(value);
        }
    }
    unfilled.fill(0);
}

/// The bits of the nearest bf16, with ties to even.
#[inline(always)]
fn to_bf16(value: f32) -> u16 {
    /// Set in a NaN, which would turn into infinity if all its mantissa were in the lower half.
    const QUIET_BIT: u32 = 0x40_0000;

    let bits = value.to_bits();
    let last_kept_bit = (bits >> 16) & 1;
    let rounded = bits.wrapping_add(0x7fff + last_kept_bit);
    let bits = if value.is_nan() {
        bits | QUIET_BIT
    } else {
        rounded
    };
    (bits >> 16) as u16
}

/// The range and the sum of some values: as scalars, or lane by lane as vectors.
#[derive(Clone, Copy)]
struct Statistics<T> {
    min: T,
    max: T,
    /// It is not finite if any value is not, which carries a NaN through to the product.
    sum: T,
}

#[inline(always)]
fn statistics<'a, S: Simd>(simd: S, parts: impl Iterator<Item = &'a [f32]>) -> Statistics<f32> {
    // Values at the end of a part that do not fill a pair of vectors go into `tail`.
    let mut tail = Statistics {
        min: f32::INFINITY,
        max: f32::NEG_INFINITY,
        sum: 0.0,
    };
    // Each addition waits for the one before it, so two sets are kept going side by side.
    let empty = Statistics {
        min: simd.splat(tail.min),
        max: simd.splat(tail.max),
        sum: simd.splat(0.0),
    };
    let mut sets = [empty; 2];
    for part in parts {
        let pairs = part.chunks_exact(2 * S::LANES);
        for &value in pairs.remainder() {
            tail.min = lesser(value, tail.min);
            tail.max = greater(value, tail.max);
            tail.sum += value;
        }
        for pair in pairs {
            for (index, set) in sets.iter_mut().enumerate() {
                let values = simd.load(&pair[index * S::LANES..]);
                set.min = set.min.at_most(values);
                set.max = set.max.at_least(values);
                set.sum = set.sum + values;
            }
        }
    }

    let [first, second] = sets;
    let mins = first.min.at_most(second.min).at_most(simd.splat(tail.min));
    let maxes = first
        .max
        .at_least(second.max)
        .at_least(simd.splat(tail.max));
    Statistics {
        min: simd.fold_lanes(mins, Fold::Min),
        max: simd.fold_lanes(maxes, Fold::Max),
        sum: simd.fold_lanes(first.sum + second.sum, Fold::Sum) + tail.sum,
    }
}

/// The minimum of two values. It compiles to one instruction, where `f32::min` takes several to
/// treat NaN specially.
#[inline(always)]
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The maximum, in the manner of [`lesser`]. It is NaN if `b` is.
#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bf16_rounds_to_the_nearest_and_ties_to_even() {
        let round = |bits| to_bf16(f32::from_bits(bits));
        assert_eq!(round(0x3f80_7fff), 0x3f80);
        assert_eq!(round(0x3f80_8000), 0x3f80);
        assert_eq!(round(0x3f80_8001), 0x3f81);
        assert_eq!(round(0xbf81_8000), 0xbf82);
        assert_eq!(to_bf16(f32::MAX), 0x7f80);
        assert_eq!(round(0x7f80_0001), 0x7fc0);
    }
}
