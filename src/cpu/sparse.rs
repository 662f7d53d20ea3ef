//! Products with a sparse matrix.

use super::product::rows_for_each_thread;
use super::simd::dispatch;
use super::{Cpu, RowsMut, View};
use crate::error::Result;
use crate::memory::Aligned;
use crate::ops::{Layout, SparseLines};
use crate::real::Real;

/// Columns of the dense matrix whose sums stay in registers.
const PANEL: usize = 32;

#[inline(always)]
fn blend<T: Real>((alpha, beta): (T, T), sum: T, out: &mut T) {
    *out = if beta.is_zero() { alpha * sum } else { alpha * sum + beta * *out };
}

/// Blends `sparse * dense` into `out`, or into its transpose if `is_turned`. Without values, all are 1.
pub fn multiply_sparse<T: Real>(
    cpu: &Cpu,
    scales: (T, T),
    (values, lines): (Option<&[T]>, &SparseLines),
    dense: View<T>,
    (out, is_turned): (RowsMut<T>, bool),
) -> Result<()> {
    let share = rows_for_each_thread(cpu, out.rows, lines.entries.len() * dense.layout.cols);
    cpu.for_each(out.bands(share), |(first, mut band)| {
        let layout = Layout { row_stride: band.stride, ..Layout::dense(band.rows, band.cols) };
        let (layout, top, left) = if is_turned { (layout.transposed(), 0, first) } else { (layout, first, 0) };
        // A copy of one panel is contiguous whatever the strides, and small enough for a cache.
        let (out, mut panel) = (band.as_mut_slice(), Aligned::<T>::zeroed(dense.layout.rows * PANEL)?);
        let (panel, _) = panel.as_chunks_mut::<PANEL>();
        for col in (0..layout.cols).step_by(PANEL) {
            let width = PANEL.min(layout.cols - col);
            for (row, line) in panel.iter_mut().enumerate() {
                line[..width].iter_mut().enumerate().for_each(|(at, value)| *value = dense.get(row, left + col + at));
            }
            dispatch!(cpu.isa, _s => for row in 0..layout.rows {
                let sums = combine(lines.line(top + row), values, panel);
                if is_turned {
                    (0..width).for_each(|at| blend(scales, sums[at], &mut out[layout.at(row, col + at)]));
                } else {
                    out[layout.at(row, col)..][..width].iter_mut().zip(sums).for_each(|(out, sum)| blend(scales, sum, out));
                }
            });
        }
        Ok(())
    })
}

#[inline(always)]
fn combine<T: Real>(entries: &[[u32; 2]], values: Option<&[T]>, panel: &[[T; PANEL]]) -> [T; PANEL] {
    let mut sums = [T::zero(); PANEL];
    for &[index, position] in entries {
        let value = values.map_or(T::one(), |values| values[position as usize]);
        sums.iter_mut().zip(&panel[index as usize]).for_each(|(sum, &x)| *sum += value * x);
    }
    sums
}

/// Blends into each element the dot product of row `line` of the first side and row `index` of the second. The
/// elements lie in the order of `lines`.
pub fn multiply_into_sparse<T: Real>(
    cpu: &Cpu,
    scales: (T, T),
    (a, b): (View<T>, View<T>),
    (values, lines): (&mut [T], &SparseLines),
) -> Result<()> {
    let (depth, a, b) = (a.layout.cols, contiguous(a)?, contiguous(b)?);
    let share = rows_for_each_thread(cpu, values.len(), values.len() * depth);
    cpu.for_each(values.chunks_mut(share).enumerate(), |(part, values)| {
        let mut line = 0;
        dispatch!(cpu.isa, _s => for (at, value) in (part * share..).zip(values) {
            while lines.starts[line + 1] as usize <= at {
                line += 1;
            }
            blend(scales, dot(&a[line * depth..][..depth], &b[lines.entries[at][0] as usize * depth..][..depth]), value);
        });
        Ok(())
    })
}

fn contiguous<T: Real>(view: View<T>) -> Result<Aligned<T>> {
    let mut copy = Aligned::zeroed(view.layout.rows * view.layout.cols)?;
    for (row, values) in copy.chunks_mut(view.layout.cols.max(1)).enumerate() {
        values.iter_mut().enumerate().for_each(|(col, value)| *value = view.get(row, col));
    }
    Ok(copy)
}

#[inline(always)]
fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<PANEL>(), b.as_chunks::<PANEL>(), [T::zero(); PANEL]);
    for (a, b) in a.iter().zip(b) {
        (0..PANEL).for_each(|at| sums[at] += a[at] * b[at]);
    }
    a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b).chain(sums).sum()
}
