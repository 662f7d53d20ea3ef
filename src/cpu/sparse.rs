//! Products with a sparse matrix.

use super::product::rows_for_each_thread;
use super::simd::{dispatch, prefetch};
use super::{Cpu, Isa, RowsMut, View};
use crate::cpu::memory::Aligned;
use crate::error::Result;
use crate::ops::{Blend, SparseLines};
use crate::real::Real;

/// Columns of the dense matrix whose sums stay in registers.
pub const PANEL: usize = 32;

#[inline(always)]
fn blend<T: Real>((alpha, beta): (T, T), sum: T, out: &mut T) {
    Blend { alpha, beta }.apply(sum, out);
}

/// A sparse matrix, by rows.
#[derive(Clone, Copy)]
pub struct SparseView<'a, T> {
    pub lines: &'a SparseLines,
    /// `None` if every element that is present is 1.
    pub values: Option<&'a [T]>,
}

/// Whether an output receives a product or the transpose of that product.
#[derive(Clone, Copy, PartialEq)]
pub enum Orientation {
    Plain,
    Transposed,
}

/// Blends `sparse * dense`, or its transpose, into `out`.
pub fn multiply_sparse<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    SparseView { lines, values }: SparseView<T>,
    dense: View<T>,
    out: RowsMut<T>,
    orientation: Orientation,
) -> Result<()> {
    let scales = (blend.alpha, blend.beta);
    let is_turned = orientation == Orientation::Transposed;
    let share = rows_for_each_thread(cpu, out.rows, lines.entries.len() * dense.layout.cols);
    cpu.for_each(out.bands(share), |(first, band)| {
        let (top, left) = if is_turned { (0, first) } else { (first, 0) };
        let fill = |col: usize, width: usize, panel: &mut [[T; PANEL]]| {
            for (row, line) in panel.iter_mut().enumerate() {
                let values = &dense.values[dense.layout.at(row, left + col)..];
                match values.first_chunk() {
                    Some(adjacent) if dense.layout.col_stride == 1 => *line = *adjacent,
                    _ => (0..width).for_each(|at| line[at] = values[at * dense.layout.col_stride]),
                }
            }
        };
        multiply_band(
            cpu.isa,
            scales,
            (values, lines, top),
            (dense.layout.rows, fill),
            (band, is_turned),
        )
    })
}

/// One thread's part of [`multiply_sparse`], from line `top` on. `fill` copies some columns of the dense matrix, of
/// `depth` rows, into a panel, which is contiguous whatever their strides, and small enough for a cache.
pub(super) fn multiply_band<T: Real>(
    isa: Isa,
    scales: (T, T),
    (values, lines, top): (Option<&[T]>, &SparseLines, usize),
    (depth, fill): (usize, impl Fn(usize, usize, &mut [[T; PANEL]])),
    (mut out, is_turned): (RowsMut<T>, bool),
) -> Result<()> {
    /// Lines whose sums are turned together, so that each store fills a cache line.
    const LINES: usize = 16;
    let layout = if is_turned {
        out.layout().transposed()
    } else {
        out.layout()
    };
    let (out, mut panel) = (out.as_mut_slice(), Aligned::<T>::zeroed(depth * PANEL)?);
    let ((panel, _), mut sums) = (panel.as_chunks_mut::<PANEL>(), [[T::zero(); PANEL]; LINES]);
    for col in (0..layout.cols).step_by(PANEL) {
        let width = PANEL.min(layout.cols - col);
        fill(col, width, panel);
        dispatch!(isa, _s => for first in (0..layout.rows).step_by(LINES) {
            let sums = &mut sums[..LINES.min(layout.rows - first)];
            for (row, sums) in (first..).zip(&mut *sums) {
                // Rows may lie too far apart for the CPU to guess.
                let later = out.as_ptr().wrapping_add(layout.at(row + 2, col));
                (0..=PANEL).step_by(64 / size_of::<T>()).for_each(|at| prefetch(later.wrapping_add(at)));
                *sums = combine(lines.line(top + row), values, panel);
                if !is_turned {
                    out[layout.at(row, col)..][..width].iter_mut().zip(sums).for_each(|(out, sum)| blend(scales, *sum, out));
                }
            }
            for at in 0..if is_turned { width } else { 0 } {
                let out = out[layout.at(first, col + at)..].iter_mut();
                out.zip(&*sums).for_each(|(out, sums)| blend(scales, sums[at], out));
            }
        });
    }
    Ok(())
}

#[inline(always)]
fn combine<T: Real>(
    entries: &[[u32; 2]],
    values: Option<&[T]>,
    panel: &[[T; PANEL]],
) -> [T; PANEL] {
    let mut sums = [T::zero(); PANEL];
    for &[index, position] in entries {
        let value = values.map_or(T::one(), |values| values[position as usize]);
        sums.iter_mut()
            .zip(&panel[index as usize])
            .for_each(|(sum, &x)| *sum += value * x);
    }
    sums
}

/// Blends into each element the dot product of row `line` of the first side and row `index` of the second. The
/// elements lie in the order of `lines`.
pub fn multiply_into_sparse<T: Real>(
    cpu: &Cpu,
    Blend { alpha, beta }: Blend<T>,
    a: View<T>,
    b: View<T>,
    values: &mut [T],
    lines: &SparseLines,
) -> Result<()> {
    let scales = (alpha, beta);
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
        values
            .iter_mut()
            .enumerate()
            .for_each(|(col, value)| *value = view.get(row, col));
    }
    Ok(copy)
}

#[inline(always)]
fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest), mut sums) = (
        a.as_chunks::<PANEL>(),
        b.as_chunks::<PANEL>(),
        [T::zero(); PANEL],
    );
    for (a, b) in a.iter().zip(b) {
        (0..PANEL).for_each(|at| sums[at] += a[at] * b[at]);
    }
    a_rest
        .iter()
        .zip(b_rest)
        .map(|(&a, &b)| a * b)
        .chain(sums)
        .sum()
}
