//! The packed multiply of two strided matrices, in f32 or f64. `pack.rs` explains its words.
//!
//! `a` plays the part of the inputs, and the transpose of `b` that of the weights. The rows of `b`
//! are packed a range at a time, which is a *slab*. Each *band* of the rows of `a` is then
//! multiplied by that slab.

use super::memory::Aligned;
use super::pack::{pack, pack_inputs, packed_input_start, packed_len};
use super::simd::{Isa, dispatch, floats_per_element};
use super::target::{Epilogue, Target};
use super::tile::{self, Strip, TILE_ROWS};
use super::{Cpu, Product, RowsMut, View, zip};
use crate::error::Result;
use crate::ops::{Binary, Layout, Run};
use crate::real::Real;
use crate::tuning;

/// Memory that a thread reuses from one product to the next.
#[derive(Default)]
pub struct Scratch<T> {
    packed_b: Aligned<T>,
    band: BandScratch<T>,
}

/// The memory for one band of `a`: a packed copy if it needs one, and where each row starts.
#[derive(Default)]
struct BandScratch<T> {
    packed_a: Aligned<T>,
    row_starts: Vec<*const f32>,
}

/// Computes `product` into `out`, with the threads of `shared` or else on this thread.
///
/// # Panics
/// If the sizes do not match, or an operand leaves its buffer.
pub fn multiply<T: Real>(
    isa: Isa,
    shared: Option<&Cpu>,
    product: Product<T>,
    mut out: RowsMut<T>,
    scratch: &mut Scratch<T>,
) -> Result<()> {
    let Product { a, b, blend, bias } = product;
    let rows = out.rows();
    let cols = out.cols();
    let depth = a.layout.cols;
    if rows == 0 || depth == 0 {
        blend_empty_product(blend.beta, bias, out);
        return Ok(());
    }
    assert!(a.layout.rows == rows && b.layout.cols == cols && b.layout.rows == depth);
    assert!(bias.is_none_or(|bias| bias.len() == cols));
    assert!(a.is_in_bounds() && b.is_in_bounds());

    let slab_depth = slab_depth(depth);
    let rows_per_thread = shared.map_or(rows, |cpu| rows.div_ceil(cpu.threads));
    let band_height = if rows_per_thread <= tuning::MAX_SINGLE_BAND_TILES * TILE_ROWS {
        rows_per_thread
    } else {
        tile::band_height(isa, rows_per_thread, floats_per_element::<T>() * slab_depth)
    };
    // Alpha is applied while `b` is packed, so any alpha but 1 needs packing.
    let reads_b_in_place = blend.alpha.is_one() && is_as_good_as_packed::<T>(isa, b.layout);

    for slab_start in (0..depth).step_by(slab_depth) {
        let slab_len = slab_depth.min(depth - slab_start);
        let b_rows = b.part(slab_start, slab_len, 0, cols);
        let weights = if reads_b_in_place {
            &b.values[b_rows.layout.start..b_rows.layout.end()]
        } else {
            pack_slab(
                isa,
                shared,
                b_rows.transposed(),
                blend.alpha,
                &mut scratch.packed_b,
            )?
        };
        let is_first = slab_start == 0;
        let is_last = slab_start + slab_len == depth;
        let slab = Slab {
            isa,
            weights,
            line_step: reads_b_in_place.then_some(floats_per_element::<T>() * b.layout.row_stride),
            beta: if is_first { blend.beta } else { T::one() },
            bias: if is_last { bias } else { None },
        };

        let bands = out.reborrow().bands(band_height);
        let a_band = |first_row, height| a.part(first_row, height, slab_start, slab_len);
        if let Some(cpu) = shared {
            cpu.for_each(bands, |(first_row, band)| {
                let a = a_band(first_row, band.rows());
                // SAFETY: the assertions above cover the sizes and bounds. The weights were just
                // packed, or else `is_as_good_as_packed` found their rows to be whole vectors.
                unsafe { slab.multiply(a, band, &mut BandScratch::default()) }
            })?;
        } else {
            for (first_row, band) in bands {
                let a = a_band(first_row, band.rows());
                // SAFETY: as in the other branch.
                unsafe { slab.multiply(a, band, &mut scratch.band) }?;
            }
        }
    }
    Ok(())
}

/// `out = beta * out + bias`, which is all that is left of a product with no terms.
fn blend_empty_product<T: Real>(beta: T, bias: Option<&[T]>, mut out: RowsMut<T>) {
    // Assigning the zero also clears a NaN, which multiplying by it would keep.
    let op = if beta.is_zero() {
        Binary::Assign
    } else {
        Binary::Mul
    };
    zip(op, beta, None, out.reborrow());
    if let Some(values) = bias {
        let layout = Layout {
            row_stride: 0,
            ..out.layout()
        };
        zip(Binary::Add, T::one(), Some(View { values, layout }), out);
    }
}

/// Multiplies `out` by `beta` ahead of a product. Returns whether the product must then be added to
/// `out`. If not, `beta` is zero, and the product must overwrite it.
#[inline]
pub fn apply_beta<T: Real>(beta: T, out: &mut RowsMut<T>) -> bool {
    if !beta.is_zero() && !beta.is_one() {
        zip(Binary::Mul, beta, None, out.reborrow());
    }
    !beta.is_zero()
}

/// The depth of each slab, if `depth` is cut evenly into as few as possible.
#[inline]
fn slab_depth(depth: usize) -> usize {
    // A shortcut: the divisions below would be much of a small product's time.
    if depth <= tuning::MAX_SLAB_DEPTH {
        return depth;
    }
    let slab_count = depth.div_ceil(tuning::MAX_SLAB_DEPTH);
    depth.div_ceil(slab_count)
}

/// Whether the tiles can read the rows of `b` where they lie, and packing would gain nothing.
#[inline]
fn is_as_good_as_packed<T: Real>(isa: Isa, b: Layout) -> bool {
    let widths = isa.widths::<T>();
    // A vector's width is a power of two, so the mask gives the remainder without a division.
    let has_whole_vectors = b.col_stride == 1 && b.cols & (widths.vector - 1) == 0;
    let is_one_panel = b.row_stride <= widths.tile;
    let floats = floats_per_element::<T>() * b.row_stride * b.rows;
    has_whole_vectors && (is_one_panel || floats <= tuning::MAX_UNPACKED_FLOATS)
}

/// Packs `scale * weights` into `packed`. Each thread of `shared` packs some whole panels.
fn pack_slab<'a, T: Real>(
    isa: Isa,
    shared: Option<&Cpu>,
    weights: View<T>,
    scale: T,
    packed: &'a mut Aligned<T>,
) -> Result<&'a [T]> {
    let outputs = weights.layout.rows;
    let depth = weights.layout.cols;
    let len = packed_len::<T>(isa, outputs, depth);
    packed.reserve(len)?;
    if let Some(cpu) = shared {
        let outputs_per_thread = outputs
            .div_ceil(cpu.threads)
            .next_multiple_of(isa.widths::<T>().tile);
        let shares = packed[..len].chunks_mut(outputs_per_thread * depth);
        cpu.for_each(shares.enumerate(), |(index, panels)| {
            let first_output = index * outputs_per_thread;
            let count = outputs_per_thread.min(outputs - first_output);
            pack(
                isa,
                weights.part(first_output, count, 0, depth),
                scale,
                panels,
            );
            Ok(())
        })?;
    } else {
        pack(isa, weights, scale, packed);
    }
    Ok(&packed[..len])
}

/// Some rows of `b`, in a form that the tiles can read.
struct Slab<'a, T> {
    isa: Isa,
    /// Packed panels, or the rows as they lie in `b`.
    weights: &'a [T],
    /// In the second case, the floats from one row to the next.
    line_step: Option<usize>,
    beta: T,
    bias: Option<&'a [T]>,
}

impl<T: Real> Slab<'_, T> {
    /// `out = a * slab + beta * out + bias`, for one band of rows.
    ///
    /// # Safety
    /// `a` lies inside its buffer, and has as many rows as `out`. The slab has a row for each
    /// column of `a`. It and the bias have a column for each column of `out`. The weights are
    /// packed for `isa`, or else their rows are whole vectors of it.
    #[inline(always)]
    unsafe fn multiply(
        &self,
        a: View<T>,
        mut out: RowsMut<T>,
        scratch: &mut BandScratch<T>,
    ) -> Result<()> {
        let resume = apply_beta(self.beta, &mut out);
        let input_step = scratch.find_rows(a)?;
        let depth = a.layout.cols;
        let runs = [Run::of_whole_matrix(0, depth)];

        let layout = out.layout();
        let out = out.as_mut_slice();
        let tile_width = self.isa.widths::<T>().tile;
        let floats = floats_per_element::<T>();
        let panel_floats = floats * tile_width.min(layout.cols) * depth;
        for first_col in (0..layout.cols).step_by(tile_width) {
            let bias = self.bias.map(|bias| as_float_pointer(&bias[first_col..]));
            let target = Target {
                out: out[first_col..].as_mut_ptr().cast(),
                stride: floats * layout.row_stride,
                rows: layout.rows,
                cols: floats * tile_width.min(layout.cols - first_col),
                resume,
                epilogue: Epilogue {
                    bias,
                    ..Epilogue::default()
                },
                picked: None,
            };
            let is_packed = self.line_step.is_none();
            let panel_start = if is_packed {
                first_col * depth
            } else {
                first_col
            };
            let panel = as_float_pointer(&self.weights[panel_start..]);
            let strip = Strip {
                inputs: &scratch.row_starts,
                input_step,
                runs: &runs,
                panel,
                line_step: self.line_step,
                next_weights: panel.wrapping_add(panel_floats),
                target,
            };
            // SAFETY: `RowsMut` vouches for the output, and the caller for the rest.
            dispatch!(self.isa, simd => unsafe { tile::multiply::<_, T>(simd, &strip) });
        }
        Ok(())
    }
}

impl<T: Real> BandScratch<T> {
    /// Fills `row_starts` with a pointer to each row of `a`, and returns the number of elements
    /// from one column of such a row to the next.
    #[inline(always)]
    fn find_rows(&mut self, a: View<T>) -> Result<usize> {
        let layout = a.layout;
        self.row_starts.clear();
        if layout.col_stride == 1 {
            let first = a.values[layout.start..].as_ptr();
            let start_of = |row| first.wrapping_add(row * layout.row_stride).cast::<f32>();
            self.row_starts.extend((0..layout.rows).map(start_of));
            return Ok(1);
        }
        // A transposed `a` would cost a cache line for every step of every tile, so it is packed
        // too.
        self.packed_a
            .reserve(layout.rows.next_multiple_of(TILE_ROWS) * layout.cols)?;
        pack_inputs(a, &mut self.packed_a);
        let start_of =
            |row| as_float_pointer(&self.packed_a[packed_input_start(row, layout.cols)..]);
        self.row_starts.extend((0..layout.rows).map(start_of));
        Ok(TILE_ROWS)
    }
}

/// The tiles address f64 values through f32 pointers too.
#[inline(always)]
fn as_float_pointer<T: Real>(values: &[T]) -> *const f32 {
    values.as_ptr().cast()
}
