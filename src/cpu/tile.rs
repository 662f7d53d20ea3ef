//! The innermost loops of the packed multiply, which keep a tile of sums in registers.
//!
//! `pack.rs` explains tiles, panels, lines and strips with an example. Here a strip is cut into
//! tiles of [`TILE_ROWS`] rows, and one tile of fewer rows for the rest. Each shape of tile is
//! compiled separately, so that its loops unroll and every sum has a register. With AVX2:
//!
//! ```text
//! a strip of 14 rows by 13 columns = two tiles of 6 rows by 2 vectors + one of 2 rows by 2 vectors
//!                                    (5 lanes of each second vector are stored)
//! ```
//!
//! Every output is one chain of multiply-adds in the order of its inputs, whatever tile or thread
//! it falls in. That is why a result never depends on its batch.
//!
//! The f64 kernel reuses the f32 code: one f64 fills two f32 lanes. Widths and strides of the
//! weights and the output are therefore counted in f32 units. The depth, and positions in the
//! inputs, are counted in elements.

use std::ops::Range;

use super::prefetcher::Prefetcher;
use super::simd::{Isa, Simd, Vector};
use super::target::{Sums, Target};
use crate::ops::Run;
use crate::real::Real;
use crate::tuning::{self, TILE_UNROLL};

/// The rows of a full tile. With AVX2, 6 rows of 2 vectors, a line of weights and one input fill 15
/// of the 16 registers. [`multiply`] lists the heights up to this.
pub const TILE_ROWS: usize = 6;

/// The number of input columns that `runs` cover.
#[inline]
pub fn depth_of(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.width).sum()
}

/// Cuts `width` columns into nearly equal ranges of at most `max_width`, which is a multiple of 32.
pub fn cut_evenly(width: usize, max_width: usize) -> impl Iterator<Item = Range<usize>> {
    /// Cuts fall on whole cache lines, and on whole words of every precision, so they add no padding.
    const CUT_MULTIPLE: usize = 32;

    let count = width.div_ceil(max_width).max(1);
    let step = width.div_ceil(count).max(1).next_multiple_of(CUT_MULTIPLE);
    (0..width)
        .step_by(step)
        .map(move |start| start..width.min(start + step))
}

/// How many of `rows` to put in a band, if each row has `slab_floats` inputs in a slab.
///
/// It starts from as many rows as the cache holds. That is reduced so that all bands are about
/// equal, and then rounded up to whole tiles.
pub fn band_height(isa: Isa, rows: usize, slab_floats: usize) -> usize {
    let has_avx512_widths = isa.widths::<f32>().vector > 8;
    let cached_floats = if has_avx512_widths {
        tuning::BAND_INPUT_FLOATS_AVX512
    } else {
        tuning::BAND_INPUT_FLOATS
    };
    let max_height = cached_floats / slab_floats.max(tuning::MIN_BAND_ROW_FLOATS);
    let bands = rows.div_ceil(max_height).max(1);
    rows.div_ceil(bands)
        .next_multiple_of(TILE_ROWS)
        .max(TILE_ROWS)
}

/// The operands of one call of [`multiply`]: a band of input rows, and one slab of one panel.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    /// Tap `t` of row `r` begins at `inputs[t * target.rows + r]`.
    pub inputs: &'a [*const f32],
    /// The elements from one column of an input row to the next.
    pub input_step: usize,
    /// Which input columns meet which lines of the panel.
    pub runs: &'a [Run],
    pub panel: *const f32,
    /// The floats from one line of the panel to the next, for weights that are read where they lie.
    /// `None` for packed weights, whose lines are adjacent.
    pub line_step: Option<usize>,
    /// The weights of the next strip. They are only prefetched, so any address will do.
    pub next_weights: *const f32,
    pub target: Target<'a>,
}

/// Turns the size of a strip, known at run time, into the const parameters of `$kernel`.
///
/// It calls `$kernel::<$generics.., ROWS, VECTORS>($token, $strip, rows)` twice: for the rows that
/// fill tiles of the greatest of the `heights`, and for the rows that are left. `$token` is a
/// `Simd` or a `Dot`. Its `enter` compiles each shape as a function of its own, which has all the
/// registers to itself.
macro_rules! by_tile_shape {
    (
        $kernel:ident::<$($generics:ty),*>($token:ident, $strip:ident),
        simd: $simd:ty,
        heights: [$($height:literal),*]
    ) => {{
        macro_rules! run_shape {
            ($tile_rows:literal, $tile_vectors:literal, $rows:ident) => {
                $token.enter(
                    #[inline(always)]
                    || $kernel::<$($generics,)* $tile_rows, $tile_vectors>($token, $strip, $rows),
                )
            };
        }
        const MAX_HEIGHT: usize = [$($height),*].len();
        let rows_in_full_tiles = $strip.target.rows / MAX_HEIGHT * MAX_HEIGHT;
        for rows in [0..rows_in_full_tiles, rows_in_full_tiles..$strip.target.rows] {
            let height = rows.len().min(MAX_HEIGHT);
            let vectors = $strip.target.cols.div_ceil(<$simd>::LANES);
            match (height, vectors) {
                $(
                    ($height, 1) => run_shape!($height, 1, rows),
                    ($height, 2) => run_shape!($height, 2, rows),
                    // The guards keep wide shapes out of the code for narrow instruction sets.
                    ($height, 3) if const { <$simd>::TILE_VECTORS > 2 } => {
                        run_shape!($height, 3, rows)
                    }
                    ($height, 4) if const { <$simd>::TILE_VECTORS > 2 } => {
                        run_shape!($height, 4, rows)
                    }
                )*
                // No rows, or no columns.
                _ => {}
            }
        }
    }};
}
pub(super) use by_tile_shape;

/// Multiplies the strip's inputs by its panel, applies the epilogue, and writes the target.
///
/// # Safety
/// - The target is valid for `S`, as [`Target`] defines it.
/// - For each run and each row of the target, `inputs` has a pointer, from which the run's columns
///   can be read as elements of type `T`.
/// - At each depth of each run, the panel has a line of whole vectors that covers the target's
///   columns.
#[inline(always)]
pub unsafe fn multiply<S: Simd, T: Real>(simd: S, strip: &Strip) {
    // SAFETY: the caller's promises, and the macro picks the shape that fits the rows and columns.
    unsafe {
        by_tile_shape!(multiply_tiles::<S, T>(simd, strip), simd: S, heights: [1, 2, 3, 4, 5, 6])
    }
}

/// Computes some `rows` of a strip, in tiles of `ROWS` rows by `VECTORS` vectors.
///
/// # Safety
/// As for [`multiply`]. Besides, `rows` is a whole number of tiles inside the target, and the
/// target's columns end in the last of the `VECTORS` vectors.
#[inline(always)]
unsafe fn multiply_tiles<S: Simd, T: Real, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    strip: &Strip,
    rows: Range<usize>,
) {
    let target = &strip.target;
    let line_len = VECTORS * S::LANES;
    let line_step = strip.line_step.unwrap_or(line_len);
    // The loop is unrolled only if both steps are constants. With steps in variables,
    // the addresses would spill from the registers.
    let has_constant_steps = strip.input_step == 1 && line_step == line_len;
    let mut prefetcher = Prefetcher::new(
        strip.next_weights,
        TILE_UNROLL * line_len,
        rows.len() / ROWS,
    );

    for row in rows.step_by(ROWS) {
        // SAFETY: the caller's promises. Pointers move only by the columns and depths of the runs.
        unsafe {
            prefetcher.begin_tile::<S, ROWS, VECTORS>(target, row);
            if !has_constant_steps {
                prefetcher.flush::<S, VECTORS>();
            }
            let mut sums = target.start::<S, ROWS, VECTORS>(simd, row);
            for run in strip.runs {
                let first_input = strip.inputs.as_ptr().add(run.tap * target.rows + row);
                let inputs = first_input.cast::<[*const f32; ROWS]>().read();

                let unrolled = if has_constant_steps {
                    run.width / TILE_UNROLL * TILE_UNROLL
                } else {
                    0
                };
                let mut column = run.column;
                let mut line = strip.panel.add(run.depth * line_step);
                while column < run.column + unrolled {
                    prefetcher.turn::<S, VECTORS>();
                    for k in 0..TILE_UNROLL {
                        let line = line.add(k * line_len);
                        accumulate::<S, T, ROWS, VECTORS>(
                            simd,
                            &mut sums,
                            inputs,
                            column + k,
                            line,
                        );
                    }
                    column += TILE_UNROLL;
                    line = line.add(TILE_UNROLL * line_len);
                }

                // The rest of the run, a column at a time.
                let mut position = column * strip.input_step;
                for _ in unrolled..run.width {
                    accumulate::<S, T, ROWS, VECTORS>(simd, &mut sums, inputs, position, line);
                    position += strip.input_step;
                    line = line.wrapping_add(line_step);
                }
            }
            target.finish::<S, T, ROWS, VECTORS>(simd, row, sums);
        }
    }
}

/// One step along the depth: `sums[r] += inputs[r][position] * line`, for each row `r` of a tile.
///
/// # Safety
/// `VECTORS` vectors are readable at `line`, and a `T` at `position` of each of the `inputs`.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
unsafe fn accumulate<S: Simd, T: Real, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    sums: &mut Sums<S, ROWS, VECTORS>,
    inputs: [*const f32; ROWS],
    position: usize,
    line: *const f32,
) {
    // SAFETY: the caller's promises.
    unsafe {
        let mut weights = [simd.splat(0.0); VECTORS];
        for vector in 0..VECTORS {
            weights[vector] = simd.read(line.add(vector * S::LANES));
        }
        for row in 0..ROWS {
            let element = inputs[row].cast::<T>().add(position);
            let input = if T::IS_DOUBLE {
                simd.splat_double(*element.cast())
            } else {
                simd.splat(*element.cast())
            };
            for vector in 0..VECTORS {
                let sum = sums[row][vector];
                sums[row][vector] = if T::IS_DOUBLE {
                    input.mul_add_doubles(weights[vector], sum)
                } else {
                    input.mul_add(weights[vector], sum)
                };
            }
        }
    }
}
