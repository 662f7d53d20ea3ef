//! A dense product of strided matrices: `b` is packed a slab at a time, and bands of `a` pass over it.

use super::linear::{SLAB_DEPTH, band_height};
use super::pack::{pack, pack_tiles, packed_len, widths};
use super::simd::{Isa, dispatch};
use super::tile::{self, Epilogue, Strip, TILE_ROWS, Target};
use super::{Cpu, RowsMut, View, zip};
use crate::cpu::memory::Aligned;
use crate::error::Result;
use crate::ops::{Binary, Layout, Run};
use crate::real::Real;

/// Floats of `b` up to which packing it costs more than it gains: 32 x 32 is faster in place, and 64 x 64 is not.
const SMALL: usize = 2 << 10;

/// `out = alpha * product + beta * out + bias`, with one bias for each column.
#[derive(Clone, Copy)]
pub struct Blend<'a, T> {
    pub alpha: T,
    pub beta: T,
    pub bias: Option<&'a [T]>,
}

impl<T> From<(T, T)> for Blend<'_, T> {
    fn from((alpha, beta): (T, T)) -> Self {
        Self {
            alpha,
            beta,
            bias: None,
        }
    }
}

/// Memory that a thread reuses from one product to the next.
#[derive(Default)]
pub(super) struct Scratch<T> {
    packed: Aligned<T>,
    band: BandScratch<T>,
}

#[derive(Default)]
struct BandScratch<T> {
    turned: Aligned<T>,
    pointers: Vec<*const f32>,
}

/// Applies `beta` ahead of a product, and says whether that must then add to `out`.
#[inline]
pub(super) fn apply_beta<T: Real>(beta: T, out: &mut RowsMut<T>) -> bool {
    if !beta.is_zero() && !beta.is_one() {
        zip(Binary::Mul, beta, None, out.reborrow());
    }
    !beta.is_zero()
}

/// Runs on this thread, or on those of `shared`.
pub(super) fn multiply<T: Real>(
    (isa, shared): (Isa, Option<&Cpu>),
    Blend { alpha, beta, bias }: Blend<T>,
    (a, b): (View<T>, View<T>),
    mut out: RowsMut<T>,
    Scratch {
        packed,
        band: scratch,
    }: &mut Scratch<T>,
) -> Result<()> {
    let (layout, depth) = (out.layout(), a.layout.cols);
    if layout.is_empty() || depth == 0 {
        zip(
            if beta.is_zero() {
                Binary::Assign
            } else {
                Binary::Mul
            },
            beta,
            None,
            out.reborrow(),
        );
        if let Some(values) = bias {
            let layout = Layout {
                row_stride: 0,
                ..layout
            };
            zip(Binary::Add, T::one(), Some(View { values, layout }), out);
        }
        return Ok(());
    }
    assert!(a.layout.rows == layout.rows && b.layout.cols == layout.cols && b.layout.rows == depth);
    assert!(a.layout.end() <= a.values.len() && bias.is_none_or(|bias| bias.len() == layout.cols));
    let (words, (lanes, tile)) = (size_of::<T>() / size_of::<f32>(), widths::<T>(isa));
    // Divisions would be much of a small product's time.
    let deepest = if depth <= SLAB_DEPTH {
        depth
    } else {
        depth.div_ceil(depth.div_ceil(SLAB_DEPTH))
    };
    let rows = shared.map_or(layout.rows, |cpu| layout.rows.div_ceil(cpu.threads));
    let height = if rows <= 6 * TILE_ROWS {
        rows
    } else {
        band_height(isa, rows, words * deepest)
    };
    // Packing gains nothing on a `b` that is one panel as it lies, or that is small.
    let is_compact = b.layout.row_stride <= tile || words * b.layout.row_stride * depth <= SMALL;
    let is_in_place =
        is_compact && alpha.is_one() && b.layout.col_stride == 1 && layout.cols & (lanes - 1) == 0;
    for column in (0..depth).step_by(deepest) {
        let width = deepest.min(depth - column);
        let part = b.layout.part(column, width, 0, layout.cols);
        let slab = Slab {
            isa,
            panels: match is_in_place {
                true => &b.values[part.start..part.end()],
                false => pack_slab((isa, shared), b.with(part.transposed()), alpha, packed)?,
            },
            step: is_in_place.then_some(words * b.layout.row_stride),
            beta: if column == 0 { beta } else { T::one() },
            bias: bias.filter(|_| column + width == depth),
        };
        let inputs = |row, rows| a.with(a.layout.part(row, rows, column, width));
        let mut bands = out.reborrow().bands(height);
        match shared {
            None => {
                bands.try_for_each(|(row, out)| slab.multiply(inputs(row, out.rows), out, scratch))
            }
            Some(cpu) => cpu.for_each(bands, |(row, out)| {
                slab.multiply(inputs(row, out.rows), out, &mut BandScratch::default())
            }),
        }?;
    }
    Ok(())
}

fn pack_slab<'a, T: Real>(
    (isa, shared): (Isa, Option<&Cpu>),
    weights: View<T>,
    scale: T,
    packed: &'a mut Aligned<T>,
) -> Result<&'a [T]> {
    let Layout {
        rows: outputs,
        cols: depth,
        ..
    } = weights.layout;
    let len = packed_len::<T>(isa, outputs, depth);
    packed.reserve(len)?;
    if let Some(cpu) = shared {
        let share = outputs
            .div_ceil(cpu.threads)
            .next_multiple_of(widths::<T>(isa).1);
        cpu.for_each(
            packed[..len].chunks_mut(share * depth).enumerate(),
            |(index, panels)| {
                let first = index * share;
                pack(
                    isa,
                    weights.with(
                        weights
                            .layout
                            .part(first, share.min(outputs - first), 0, depth),
                    ),
                    scale,
                    panels,
                );
                Ok(())
            },
        )?;
    } else {
        pack(isa, weights, scale, packed);
    }
    Ok(&packed[..len])
}

/// Some rows of `b`, as the tiles read them.
struct Slab<'a, T> {
    isa: Isa,
    panels: &'a [T],
    /// Floats from one row to the next, unless they are packed.
    step: Option<usize>,
    beta: T,
    bias: Option<&'a [T]>,
}

impl<T: Real> Slab<'_, T> {
    /// `a` has a column for each of the slab's rows, and `out` for each of its columns.
    #[inline(always)]
    fn multiply(
        &self,
        a: View<T>,
        mut out: RowsMut<T>,
        scratch: &mut BandScratch<T>,
    ) -> Result<()> {
        let (
            &Self {
                isa,
                panels,
                step: panel_step,
                beta,
                bias,
            },
            BandScratch { turned, pointers },
        ) = (self, scratch);
        let (resume, layout, width) = (apply_beta(beta, &mut out), out.layout(), a.layout.cols);
        let (out, words, tile) = (
            out.as_mut_slice(),
            size_of::<T>() / size_of::<f32>(),
            widths::<T>(isa).1,
        );
        let floats = |values: &[T]| values.as_ptr().cast::<f32>();
        // A transposed `a` would cost a cache line for every step of every tile, so it is packed too.
        let is_turned = a.layout.col_stride != 1;
        pointers.clear();
        if is_turned {
            turned.reserve(layout.rows.next_multiple_of(TILE_ROWS) * width)?;
            pack_tiles(a, turned);
            let start = |row| row / TILE_ROWS * TILE_ROWS * width + row % TILE_ROWS;
            pointers.extend((0..layout.rows).map(|row| floats(&turned[start(row)..])));
        } else {
            let first = a.values[a.layout.start..].as_ptr();
            pointers.extend(
                (0..layout.rows).map(|row| first.wrapping_add(row * a.layout.row_stride).cast()),
            );
        }
        let (runs, input_step) = (
            [Run {
                tap: 0,
                column: 0,
                width,
                depth: 0,
            }],
            if is_turned { TILE_ROWS } else { 1 },
        );
        for first in (0..layout.cols).step_by(tile) {
            let target = Target {
                out: out[first..].as_mut_ptr().cast(),
                stride: words * layout.row_stride,
                rows: layout.rows,
                cols: words * tile.min(layout.cols - first),
                resume,
                epilogue: Epilogue {
                    bias: bias.map(|bias| floats(&bias[first..])),
                    ..Epilogue::default()
                },
            };
            let panel = floats(
                &panels[if panel_step.is_some() {
                    first
                } else {
                    first * width
                }..],
            );
            let upcoming = panel.wrapping_add(words * tile.min(layout.cols) * width);
            let strip = Strip {
                inputs: pointers,
                input_step,
                runs: &runs,
                panel,
                panel_step,
                upcoming,
                target,
            };
            // SAFETY: the assertions of `multiply` keep the rows of `a` inside its slice, and the panel is whole.
            dispatch!(isa, s => unsafe { tile::multiply::<_, T>(s, &strip) });
        }
        Ok(())
    }
}
