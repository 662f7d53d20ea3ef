//! Turns floats into words: bytes with their own range, or bf16.

use crate::cpu::simd::dot::{Dot, Format};
use crate::cpu::simd::{Simd, Vector};

/// Adding this leaves the nearest integer in the low bits of a float.
const ROUNDER: f32 = 12_582_912.0;

/// The three numbers that undo the quantising of a row of inputs, or of an output's weights. A product is
/// `inputs[0] * weights[0] * (the sum of the bytes' products) + inputs[1] * weights[1] + inputs[2] * weights[2]`.
///
/// Inputs have their step, minimum and mean; weights their step, their rounded sum, and what rounding took from the
/// sum. With the third term, an error in the weights meets only the inputs' spread about their mean.
pub type Scales = [f32; 3];

#[inline(always)]
fn to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let nearest_even = bits.wrapping_add(0x7fff + ((bits >> 16) & 1));
    (if value.is_nan() {
        bits | 0x40_0000
    } else {
        nearest_even
    } >> 16) as u16
}

#[inline(always)]
fn fill_bf16<'a>(parts: impl Iterator<Item = &'a [f32]>, words: &mut [f32]) {
    let mut rest: &mut [u16] = bytemuck::cast_slice_mut(words);
    for part in parts {
        let halves;
        (halves, rest) = rest.split_at_mut(part.len());
        halves
            .iter_mut()
            .zip(part)
            .for_each(|(half, &value)| *half = to_bf16(value));
    }
    rest.fill(0);
}

/// The least value, the greatest, and the sum, which is not finite if any value is not.
#[inline(always)]
fn statistics<'a, S: Simd>(s: S, parts: impl Iterator<Item = &'a [f32]>) -> [f32; 3] {
    let mut tail = [f32::INFINITY, f32::NEG_INFINITY, 0.0];
    // Two sets, since each addition waits for the one before.
    let mut sets = [[s.splat(tail[0]), s.splat(tail[1]), s.splat(0.0)]; 2];
    for part in parts {
        let pairs = part.chunks_exact(2 * S::LANES);
        for &x in pairs.remainder() {
            tail = [
                if x < tail[0] { x } else { tail[0] },
                if x > tail[1] { x } else { tail[1] },
                tail[2] + x,
            ];
        }
        for pair in pairs {
            for (index, set) in sets.iter_mut().enumerate() {
                let x = s.load(&pair[index * S::LANES..]);
                *set = [set[0].at_most(x), set[1].at_least(x), set[2] + x];
            }
        }
    }
    let [a, b] = sets;
    [
        s.fold_lanes(a[0].at_most(b[0]).at_most(s.splat(tail[0])), |x, y| {
            if x < y { x } else { y }
        }),
        s.fold_lanes(a[1].at_least(b[1]).at_least(s.splat(tail[1])), |x, y| {
            if x > y { x } else { y }
        }),
        s.fold_lanes(a[2] + b[2], |x, y| x + y) + tail[2],
    ]
}

/// Encodes `parts`, `depth` values in all, side by side. Bytes past them stay as they are: their weights are zero.
#[inline(always)]
pub fn inputs<'a, D: Dot>(
    d: D,
    parts: impl Iterator<Item = &'a [f32]> + Clone,
    depth: usize,
    words: &mut [f32],
) -> Scales {
    let Format::Bytes { top } = D::FORMAT else {
        fill_bf16(parts, words);
        return Scales::default();
    };
    let [least, most, sum] = statistics(d.simd(), parts.clone());
    let step = ((most - least) / f32::from(top)).max(f32::MIN_POSITIVE);
    let (inverse, mut rest) = (step.recip(), bytemuck::cast_slice_mut::<f32, u8>(words));
    for part in parts {
        let bytes;
        (bytes, rest) = rest.split_at_mut(part.len());
        bytes
            .iter_mut()
            .zip(part)
            .for_each(|(byte, x)| *byte = ((x - least) * inverse + ROUNDER).to_bits() as u8);
    }
    [step, least, sum / depth as f32]
}

/// Encodes one output's weights, which zeros pad to the length of `words`.
#[inline(always)]
pub fn weights<D: Dot>(d: D, values: &[f32], words: &mut [f32]) -> Scales {
    let Format::Bytes { top } = D::FORMAT else {
        fill_bf16([values].into_iter(), words);
        return Scales::default();
    };
    let [least, most, sum] = statistics(d.simd(), [values].into_iter());
    let mut step = (most.max(-least) / 127.0).max(f32::MIN_POSITIVE);
    if D::CHAIN > 1 {
        // Half a word of each link of a chain shares 16 bits, and rounding may add a half to each of those weights.
        let room = (usize::from(i16::MAX.unsigned_abs()) / usize::from(top) - D::CHAIN) as f32;
        let mut greatest = [0.0f32; 2];
        for chain in values.chunks_exact(4 * D::CHAIN) {
            let (mut signed, mut sizes) = ([0.0f32; 4], [0.0f32; 4]);
            for word in chain.chunks_exact(4) {
                (0..4).for_each(|i| {
                    (signed[i], sizes[i]) = (signed[i] + word[i], sizes[i] + word[i].abs())
                });
            }
            for (half, greatest) in greatest.iter_mut().enumerate() {
                // Twice the sum of the positive weights or of the negative ones, whichever is larger.
                let twice = sizes[2 * half]
                    + sizes[2 * half + 1]
                    + (signed[2 * half] + signed[2 * half + 1]).abs();
                *greatest = if twice > *greatest { twice } else { *greatest };
            }
        }
        step = step.max(greatest[0].max(greatest[1]) / 2.0 / room);
    }
    let (inverse, bytes) = (step.recip(), bytemuck::cast_slice_mut::<f32, i8>(words));
    bytes
        .iter_mut()
        .zip(values)
        .for_each(|(byte, value)| *byte = (value * inverse + ROUNDER).to_bits() as i8);
    let rounded = step * bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>() as f32;
    [step, rounded, sum - rounded]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bf16_rounds_to_the_nearest_and_ties_to_even() {
        let cases = [
            (0x3f80_7fff, 0x3f80),
            (0x3f80_8000, 0x3f80),
            (0x3f80_8001, 0x3f81),
            (0xbf81_8000, 0xbf82),
        ];
        cases
            .iter()
            .for_each(|&(bits, half)| assert_eq!(to_bf16(f32::from_bits(bits)), half, "{bits:x}"));
        assert_eq!(to_bf16(f32::MAX), 0x7f80);
        assert_eq!(to_bf16(f32::from_bits(0x7f80_0001)), 0x7fc0);
    }
}
