//! The register-blocked core of the multiply. In f64 each value takes two lanes, and sizes still count floats, but
//! for those along the inputs.
//!
//! Every output is one chain of multiply-adds in the order of its inputs, whatever tile or thread it falls in.
//! That is why a result never depends on its batch.

use super::simd::{Simd, Vector, prefetch};
use crate::ops::Run;
use crate::real::Real;

pub const TILE_ROWS: usize = 6;
const UNROLL: usize = 4;

/// What happens to the sums before they leave the registers, in this order. Pointers are to the strip's first column.
/// f64 has only the bias.
#[derive(Clone, Copy, Default)]
pub struct Epilogue<'a> {
    pub bias: Option<*const f32>,
    pub floor: Option<f32>,
    pub scale: Option<*const f32>,
    pub shift: Option<*const f32>,
    /// A factor, one pointer for each row, and the strip's first column in those rows.
    pub bypass: Option<(f32, &'a [*const f32], usize)>,
}

/// One panel's width of all the output rows at hand.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub out: *mut f32,
    pub stride: usize,
    pub rows: usize,
    pub cols: usize,
    /// Whether to go on from the sums in `out`, which is not read otherwise.
    pub resume: bool,
    pub epilogue: Epilogue<'a>,
}

#[derive(Clone, Copy)]
pub struct Strip<'a> {
    /// Where tap `t` of row `r` begins: `inputs[t * rows + r]`.
    pub inputs: &'a [*const f32],
    /// Values from one column of an input to the next.
    pub input_step: usize,
    pub runs: &'a [Run],
    pub panel: *const f32,
    /// Floats from the weights of one input column to the next, unless they are packed.
    pub panel_step: Option<usize>,
    /// The weights that the next strip will want; they are fetched meanwhile.
    pub upcoming: *const f32,
    pub target: Target<'a>,
}

/// Calls `$tiles::<_, _, ROWS, VECTORS>(s, strip, rows)` on the whole tiles of a strip, and then on the rest.
macro_rules! by_tile_shape {
    ($tiles:ident::<$token:ty, $element:ty>($s:ident, $strip:ident), $simd:ty, [$($rows:literal)*]) => {{
        const MOST_ROWS: usize = [$($rows),*].len();
        let whole = $strip.target.rows / MOST_ROWS * MOST_ROWS;
        for span in [0..whole, whole..$strip.target.rows] {
            match (span.len().min(MOST_ROWS), $strip.target.cols.div_ceil(<$simd>::LANES)) {
                $(($rows, 1) => $s.enter(#[inline(always)] || $tiles::<$token, $element, $rows, 1>($s, $strip, span)),
                ($rows, 2) => $s.enter(#[inline(always)] || $tiles::<$token, $element, $rows, 2>($s, $strip, span)),
                ($rows, 3) if const { <$simd>::TILE_VECTORS > 2 } => $s.enter(#[inline(always)] || $tiles::<$token, $element, $rows, 3>($s, $strip, span)),
                ($rows, 4) if const { <$simd>::TILE_VECTORS > 2 } => $s.enter(#[inline(always)] || $tiles::<$token, $element, $rows, 4>($s, $strip, span)),)*
                _ => {}
            }
        }
    }};
}
pub(super) use by_tile_shape;

/// # Safety
/// For every row of the target: the runs' columns are readable in the inputs, and its `cols` columns are writable in
/// `out` and readable in the epilogue. The panel has whole vectors for `cols` at each of the runs' depths.
#[inline(always)]
pub unsafe fn multiply<S: Simd, T: Real>(s: S, strip: &Strip) {
    // SAFETY: the caller's promises, for some of the rows.
    unsafe { by_tile_shape!(tiles::<S, T>(s, strip), S, [1 2 3 4 5 6]) }
}

#[inline(always)]
unsafe fn tiles<S: Simd, T: Real, const R: usize, const C: usize>(
    s: S,
    strip: &Strip,
    span: std::ops::Range<usize>,
) {
    let (target, width) = (&strip.target, C * S::LANES);
    let step = strip.panel_step.unwrap_or(width);
    // The prefetches of all tiles together walk once over the upcoming weights.
    let (mut upcoming, advance) = (
        strip.upcoming,
        (UNROLL * width).div_ceil(span.len() / R).min(16),
    );
    for row in span.step_by(R) {
        // SAFETY: see `multiply`. Input pointers are offset only by columns of their runs.
        unsafe {
            prefetch_ends::<S, R, C>(target, row);
            let mut sums = start::<S, R, C>(s, target, row);
            for run in strip.runs {
                let inputs = strip
                    .inputs
                    .as_ptr()
                    .add(run.tap * target.rows + row)
                    .cast::<[*const f32; R]>()
                    .read();
                // Unrolled only where the steps are constants: otherwise the addresses would spill from the registers.
                let unrolled = if (strip.input_step, step) == (1, width) {
                    run.width / UNROLL * UNROLL
                } else {
                    0
                };
                let (mut at, mut weights) = (run.column, strip.panel.add(run.depth * step));
                while at < run.column + unrolled {
                    prefetch(upcoming);
                    for k in 0..UNROLL {
                        accumulate::<S, T, R, C>(
                            s,
                            &mut sums,
                            inputs,
                            at + k,
                            weights.add(k * width),
                        );
                    }
                    (at, weights, upcoming) = (
                        at + UNROLL,
                        weights.add(UNROLL * width),
                        upcoming.wrapping_add(advance),
                    );
                }
                at *= strip.input_step;
                for _ in unrolled..run.width {
                    accumulate::<S, T, R, C>(s, &mut sums, inputs, at, weights);
                    (at, weights) = (at + strip.input_step, weights.wrapping_add(step));
                }
            }
            finish::<S, T, R, C>(s, target, row, sums);
        }
    }
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
unsafe fn accumulate<S: Simd, T: Real, const R: usize, const C: usize>(
    s: S,
    sums: &mut [[S::V; C]; R],
    inputs: [*const f32; R],
    at: usize,
    weights: *const f32,
) {
    // SAFETY: see `multiply`.
    unsafe {
        let mut line = [s.splat(0.0); C];
        for c in 0..C {
            line[c] = s.read(weights.add(c * S::LANES));
        }
        for r in 0..R {
            let value = inputs[r].cast::<T>().add(at);
            let input = if T::IS_DOUBLE {
                s.splat_double(*value.cast())
            } else {
                s.splat(*value.cast())
            };
            for c in 0..C {
                let sum = sums[r][c];
                sums[r][c] = if T::IS_DOUBLE {
                    input.mul_add_doubles(line[c], sum)
                } else {
                    input.mul_add(line[c], sum)
                };
            }
        }
    }
}

/// Vector `c` of `cols` columns; the last may be short.
#[inline(always)]
pub unsafe fn read_column<S: Simd, const C: usize>(
    s: S,
    from: *const f32,
    c: usize,
    cols: usize,
) -> S::V {
    // SAFETY: the caller vouches for `cols` floats.
    unsafe {
        let from = from.add(c * S::LANES);
        if c + 1 < C || cols == C * S::LANES {
            s.read(from)
        } else {
            s.read_first(from, cols - c * S::LANES)
        }
    }
}

/// Asks for the lines that a tile's end, and the next tile's start, will touch.
#[inline(always)]
pub fn prefetch_ends<S: Simd, const R: usize, const C: usize>(target: &Target, row: usize) {
    for r in 0..R {
        for line in (0..C * S::LANES).step_by(16) {
            prefetch(
                target.out.wrapping_add(
                    (row + r + usize::from(target.resume) * R) * target.stride + line,
                ),
            );
            if let Some((_, rows, column)) = target.epilogue.bypass {
                prefetch(rows[row + r].wrapping_add(column + line));
            }
        }
    }
}

/// The sums that a tile starts from.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
pub unsafe fn start<S: Simd, const R: usize, const C: usize>(
    s: S,
    target: &Target,
    row: usize,
) -> [[S::V; C]; R] {
    let mut sums = [[s.splat(0.0); C]; R];
    if target.resume {
        for r in 0..R {
            for c in 0..C {
                // SAFETY: see `multiply`.
                sums[r][c] = unsafe {
                    read_column::<S, C>(
                        s,
                        target.out.add((row + r) * target.stride),
                        c,
                        target.cols,
                    )
                };
            }
        }
    }
    sums
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
pub unsafe fn finish<S: Simd, T: Real, const R: usize, const C: usize>(
    s: S,
    target: &Target,
    row: usize,
    mut sums: [[S::V; C]; R],
) {
    let Target {
        out,
        stride,
        cols,
        epilogue,
        ..
    } = *target;
    macro_rules! each {
        (|$sum:ident, $r:ident, $c:ident| $new:expr) => {
            for $c in 0..C {
                for $r in 0..R {
                    let $sum = sums[$r][$c];
                    sums[$r][$c] = $new;
                }
            }
        };
    }
    // SAFETY: see `multiply`.
    unsafe {
        match epilogue.bias {
            Some(bias) if T::IS_DOUBLE => {
                each!(|sum, r, c| read_column::<S, C>(s, bias, c, cols)
                    .mul_add_doubles(s.splat_double(1.0), sum))
            }
            Some(bias) => each!(|sum, r, c| sum + read_column::<S, C>(s, bias, c, cols)),
            None => {}
        }
        if let Some(floor) = epilogue.floor {
            each!(|sum, r, c| sum.at_least(s.splat(floor)));
        }
        if let Some(scale) = epilogue.scale {
            each!(|sum, r, c| sum * read_column::<S, C>(s, scale, c, cols));
        }
        if let Some(shift) = epilogue.shift {
            each!(|sum, r, c| sum + read_column::<S, C>(s, shift, c, cols));
        }
        if let Some((factor, rows, column)) = epilogue.bypass {
            let rows = rows.as_ptr().add(row);
            each!(
                |sum, r, c| read_column::<S, C>(s, (*rows.add(r)).add(column), c, cols)
                    .mul_add(s.splat(factor), sum)
            );
        }
        for r in 0..R {
            for c in 0..C {
                let to = out.add((row + r) * stride + c * S::LANES);
                if c + 1 < C || cols == C * S::LANES {
                    sums[r][c].write(to)
                } else {
                    sums[r][c].write_first(to, cols - c * S::LANES)
                }
            }
        }
    }
}
