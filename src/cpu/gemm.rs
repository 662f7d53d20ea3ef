//! A dense product of strided matrices, on one thread.

use super::linear::{SLAB_DEPTH, band_height};
use super::pack::{pack, pack_tiles, packed_len, widths};
use super::simd::{Isa, dispatch};
use super::tile::{self, Epilogue, Strip, TILE_ROWS, Target};
use super::{RowsMut, View, zip};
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
        Self { alpha, beta, bias: None }
    }
}

/// Memory that a thread reuses from one product to the next.
#[derive(Default)]
pub(super) struct Scratch<T> {
    packed: Aligned<T>,
    pointers: Vec<*const f32>,
}

/// Applies `beta` ahead of a product, and says whether that must then add to `out`.
pub(super) fn apply_beta<T: Real>(beta: T, out: &mut RowsMut<T>) -> bool {
    if !beta.is_zero() && !beta.is_one() {
        zip(Binary::Mul, beta, None, out.reborrow());
    }
    !beta.is_zero()
}

pub(super) fn multiply<T: Real>(
    isa: Isa,
    Blend { alpha, beta, bias }: Blend<T>,
    (a, b): (View<T>, View<T>),
    mut out: RowsMut<T>,
    Scratch { packed, pointers }: &mut Scratch<T>,
) -> Result<()> {
    let (layout, depth) = (out.layout(), a.layout.cols);
    if layout.is_empty() || depth == 0 {
        zip(if beta.is_zero() { Binary::Assign } else { Binary::Mul }, beta, None, out.reborrow());
        if let Some(values) = bias {
            let layout = Layout { row_stride: 0, ..layout };
            zip(Binary::Add, T::one(), Some(View { values, layout }), out);
        }
        return Ok(());
    }
    assert!(a.layout.rows == layout.rows && b.layout.cols == layout.cols && b.layout.rows == depth);
    assert!(a.layout.end() <= a.values.len() && bias.is_none_or(|bias| bias.len() == layout.cols));
    let (accumulate, words) = (apply_beta(beta, &mut out), size_of::<T>() / size_of::<f32>());
    let (out, (lanes, tile)) = (out.as_mut_slice(), widths::<T>(isa));
    // Divisions would be much of a small product's time.
    let slab = if depth <= SLAB_DEPTH { depth } else { depth.div_ceil(depth.div_ceil(SLAB_DEPTH)) };
    let height = if layout.rows <= 6 * TILE_ROWS { 6 * TILE_ROWS } else { band_height(isa, layout.rows, words * slab) };
    // Packing gains nothing on a `b` that is one panel as it lies, or that is small.
    let is_compact = b.layout.row_stride <= tile || words * b.layout.row_stride * depth <= SMALL;
    let is_in_place = is_compact && alpha.is_one() && b.layout.col_stride == 1 && layout.cols & (lanes - 1) == 0;
    let panel_step = is_in_place.then_some(words * b.layout.row_stride);
    let panels_len = if is_in_place { 0 } else { packed_len::<T>(isa, layout.cols, slab) };
    // A transposed `a` would cost a cache line for every step of every tile, so each band of it is packed too.
    let is_turned = a.layout.col_stride != 1;
    packed.reserve(panels_len + if is_turned { height * slab } else { 0 })?;
    let (packed, band) = packed.split_at_mut(panels_len);
    let floats = |values: &[T]| values.as_ptr().cast::<f32>();
    for column in (0..depth).step_by(slab) {
        let width = slab.min(depth - column);
        let part = b.layout.part(column, width, 0, layout.cols);
        let panels = if is_in_place {
            &b.values[part.start..part.end()]
        } else {
            pack(isa, b.with(part.transposed()), alpha, packed);
            &*packed
        };
        let (runs, input_step) = ([Run { tap: 0, column: 0, width, depth: 0 }], if is_turned { TILE_ROWS } else { 1 });
        let bias = bias.filter(|_| column + width == depth);
        for row in (0..layout.rows).step_by(height) {
            pointers.clear();
            let part = a.with(a.layout.part(row, height.min(layout.rows - row), column, width));
            if is_turned {
                pack_tiles(part, band);
                let start = |row| row / TILE_ROWS * TILE_ROWS * width + row % TILE_ROWS;
                pointers.extend((0..part.layout.rows).map(|row| floats(&band[start(row)..])));
            } else {
                let first = a.values[part.layout.start..].as_ptr();
                pointers.extend((0..part.layout.rows).map(|row| first.wrapping_add(row * a.layout.row_stride).cast()));
            }
            for first in (0..layout.cols).step_by(tile) {
                let target = Target {
                    out: out[layout.at(row, first)..].as_mut_ptr().cast(),
                    stride: words * layout.row_stride,
                    rows: pointers.len(),
                    cols: words * tile.min(layout.cols - first),
                    resume: accumulate || column > 0,
                    epilogue: Epilogue { bias: bias.map(|bias| floats(&bias[first..])), ..Epilogue::default() },
                };
                let panel = floats(&panels[if is_in_place { first } else { first * width }..]);
                let upcoming = panel.wrapping_add(words * tile.min(layout.cols) * width);
                let strip = Strip { inputs: pointers, input_step, runs: &runs, panel, panel_step, upcoming, target };
                // SAFETY: the assertions above keep the rows of `a` inside its slice, and the panel is whole.
                dispatch!(isa, s => unsafe { tile::multiply::<_, T>(s, &strip) });
            }
        }
    }
    Ok(())
}
