//! The register-blocked core of the reduced multiplies.

use super::encode::Scales;
use crate::cpu::simd::dot::{Dot, Format, VectorOf};
use crate::cpu::simd::{Simd, Vector, prefetch};
use crate::cpu::tile::{Target, by_tile_shape, finish, prefetch_ends, start};
use crate::real::Real;

/// Lines of a panel before its words: one for each of the [`Scales`].
pub const HEADER: usize = 3;

pub struct Strip<'a> {
    /// The encoded rows, `pitch` apart, with `words` each.
    pub inputs: *const f32,
    pub pitch: usize,
    pub words: usize,
    pub scales: &'a [Scales],
    pub panel: *const f32,
    pub target: Target<'a>,
}

/// # Safety
/// The target is as the f32 multiply needs it. The inputs hold each of its rows, and the panel is packed for `D`, the
/// target's columns and `words`, which is a multiple of `D::CHAIN`.
#[inline(always)]
pub unsafe fn multiply<D: Dot>(d: D, strip: &Strip) {
    // SAFETY: the caller's promises, for some of the rows.
    unsafe {
        // A chain needs a second register for each sum.
        if const { D::CHAIN > 1 } {
            by_tile_shape!(tiles::<D, f32>(d, strip), D::S, [1 2 3])
        } else {
            by_tile_shape!(tiles::<D, f32>(d, strip), D::S, [1 2 3 4 5 6])
        }
    }
}

#[inline(always)]
unsafe fn tiles<D: Dot, T: Real, const R: usize, const C: usize>(
    d: D,
    strip: &Strip,
    span: std::ops::Range<usize>,
) {
    let (s, lanes) = (d.simd(), D::S::LANES);
    let (width, zeros) = (C * lanes, [[s.splat(0.0); C]; R]);
    // The prefetches of all tiles together walk once over the next panel.
    let mut upcoming = strip.panel.wrapping_add((HEADER + strip.words) * width);
    let advance = (D::CHAIN * width).div_ceil(span.len() / R).min(16);
    for row in span.step_by(R) {
        // SAFETY: see `multiply`.
        unsafe {
            prefetch_ends::<D::S, R, C>(&strip.target, row);
            let (mut inputs, mut weights) = (
                strip.inputs.add(row * strip.pitch),
                strip.panel.add(HEADER * width),
            );
            let mut sums = zeros;
            for _ in 0..strip.words / D::CHAIN {
                prefetch(upcoming);
                let mut chains = if D::CHAIN > 1 { zeros } else { sums };
                for link in 0..D::CHAIN {
                    accumulate(
                        d,
                        &mut chains,
                        inputs.add(link),
                        strip.pitch,
                        weights.add(link * width),
                    );
                }
                for r in 0..R {
                    for c in 0..C {
                        sums[r][c] = if D::CHAIN > 1 {
                            d.widen(sums[r][c], chains[r][c])
                        } else {
                            chains[r][c]
                        };
                    }
                }
                (inputs, weights) = (inputs.add(D::CHAIN), weights.add(D::CHAIN * width));
                upcoming = upcoming.wrapping_add(advance);
            }
            let mut values = start::<D::S, R, C>(s, &strip.target, row);
            let scales = &strip.scales[row..row + R];
            for c in 0..C {
                let header = |line: usize| strip.panel.add(line * width + c * lanes);
                for r in 0..R {
                    let (sum, [step, least, mean]) = (d.to_float(sums[r][c]), scales[r]);
                    values[r][c] = match D::FORMAT {
                        Format::Bf16 => values[r][c] + sum,
                        Format::Bytes { .. } => {
                            let value = s.splat(mean).mul_add(s.read(header(2)), values[r][c]);
                            let value = s.splat(least).mul_add(s.read(header(1)), value);
                            (sum * s.read(header(0))).mul_add(s.splat(step), value)
                        }
                    };
                }
            }
            finish::<_, T, R, C>(s, &strip.target, row, values);
        }
    }
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
unsafe fn accumulate<D: Dot, const R: usize, const C: usize>(
    d: D,
    sums: &mut [[VectorOf<D>; C]; R],
    inputs: *const f32,
    pitch: usize,
    weights: *const f32,
) {
    let s = d.simd();
    // SAFETY: see `multiply`.
    unsafe {
        let mut line = [s.splat(0.0); C];
        for c in 0..C {
            line[c] = s.read(weights.add(c * D::S::LANES));
        }
        for r in 0..R {
            let input = s.splat(*inputs.add(r * pitch));
            for c in 0..C {
                sums[r][c] = d.dot(sums[r][c], input, line[c]);
            }
        }
    }
}
