//! Shares products among threads: dense ones, and those in which one matrix is block-diagonal.

use std::ops::Range;

use super::gemm::{self, Blend, apply_beta};
use super::{Cpu, Inputs, Linear, RowsMut, Scratch, Sources, View};
use crate::cpu::memory;
use crate::error::Result;
use crate::ops::{self, Block, DiagonalBlock, Layout, Precision, Tap};
use crate::real::Real;

/// Blocks of up to this many elements are not worth packing for.
const TINY: usize = 16;
/// Multiply-adds below which waking other threads costs more than it gains.
const WORTH_SHARING: usize = 1 << 20;
/// Columns of `b` below which each thread packs its own copy sooner than it waits for the others.
const WORTH_PACKING_TOGETHER: usize = 512;

fn single<'a, T: Real>(view: View<'a, T>) -> View<'a, f32> {
    View {
        values: bytemuck::cast_slice(view.values),
        layout: view.layout,
    }
}

pub(super) fn rows_for_each_thread(cpu: &Cpu, rows: usize, work: usize) -> usize {
    if work < WORTH_SHARING {
        rows.max(1)
    } else {
        rows.div_ceil(cpu.threads).max(1)
    }
}

/// Blends `a * b` into `out`. In f16 the operands are rounded to that first; any other precision is that of `T`.
pub fn multiply<T: Real>(
    cpu: &Cpu,
    product: Product<T>,
    precision: Precision,
    out: RowsMut<T>,
) -> Result<()> {
    let Product { a, b, blend, bias } = product;
    let blend = Blend {
        alpha: blend.alpha,
        beta: blend.beta,
        bias,
    };
    multiply_views(cpu, blend, precision, (a, b), out)
}

/// The operands of `out = alpha * a * b + beta * out + bias`.
#[derive(Clone, Copy)]
pub struct Product<'a, T> {
    pub a: View<'a, T>,
    pub b: View<'a, T>,
    pub blend: ops::Blend<T>,
    /// One term for each column of the output.
    pub bias: Option<&'a [T]>,
}

fn multiply_views<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    precision: Precision,
    (a, b): (View<T>, View<T>),
    out: RowsMut<T>,
) -> Result<()> {
    if precision == Precision::F16 {
        let [left, right] = [a, b].map(|view| nearest_halves(view.values));
        let sides = (
            View { values: &left, ..a },
            View {
                values: &right,
                ..b
            },
        );
        return multiply_views(cpu, blend, Precision::F32, sides, out);
    }
    let depth = a.layout.cols;
    if let Some(parts) = parts_of_a_flat_product(cpu, out.layout(), depth) {
        return multiply_in_parts(cpu, blend, (a, b), parts, out);
    }
    let share = rows_for_each_thread(cpu, out.rows, (out.rows * out.cols).saturating_mul(depth));
    let run = |shared: Option<&Cpu>, rows: Layout, out: RowsMut<T>| {
        gemm::multiply(
            (cpu.isa, shared),
            blend,
            (a.with(rows), b),
            out,
            &mut gemm::Scratch::default(),
        )
    };
    if share < out.rows && out.cols >= WORTH_PACKING_TOGETHER {
        // The threads meet after each slab, which is quick from inside their pool.
        return cpu.pool()?.install(|| run(Some(cpu), a.layout, out));
    }
    cpu.for_each(out.bands(share), |(first, band)| {
        run(None, a.layout.part(first, band.rows, 0, depth), band)
    })
}

fn nearest_halves<T: Real>(values: &[T]) -> Vec<T> {
    values
        .iter()
        .map(|value| T::narrow(half::f16::from_f32(value.widen() as f32).to_f32().into()))
        .collect()
}

/// `out = alpha * a * b + beta * out`, where `b` is made of `blocks` of `values`.
pub fn multiply_by_blocks<T: Real>(
    cpu: &Cpu,
    ops::Blend { alpha, beta }: ops::Blend<T>,
    a: View<T>,
    values: &[T],
    blocks: &[DiagonalBlock],
    out: RowsMut<T>,
) -> Result<()> {
    let work = out.rows
        * blocks
            .iter()
            .map(|block| block.layout.rows * block.layout.cols)
            .sum::<usize>();
    let share = rows_for_each_thread(cpu, out.rows, work);
    // The engine's kernel takes rows of adjacent f32 at 32-bit offsets.
    if T::IS_DOUBLE
        || a.layout.col_stride != 1
        || a.layout.is_empty()
        || a.layout.end().max(out.cols) > u32::MAX as usize
    {
        return cpu.for_each(out.bands(share), |(first, mut band)| {
            let (whole, mut scratch) = (band.layout(), gemm::Scratch::default());
            blocks.iter().try_for_each(|block| {
                let a = a.with(
                    a.layout
                        .part(first, whole.rows, block.row, block.layout.rows),
                );
                let out = RowsMut::new(
                    band.as_mut_slice(),
                    whole.part(0, whole.rows, block.col, block.layout.cols),
                );
                gemm::multiply(
                    (cpu.isa, None),
                    (alpha, beta).into(),
                    (
                        a,
                        View {
                            values,
                            layout: block.layout,
                        },
                    ),
                    out,
                    &mut scratch,
                )
            })
        });
    }
    let (weights, blocks) = Block::of_diagonal(blocks);
    let weights: Vec<_> = weights
        .into_iter()
        .map(|layout| single(View { values, layout }))
        .collect();
    let linear = Linear::new(
        cpu.isa,
        Precision::F32,
        &weights,
        alpha.widen() as f32,
        &blocks,
    )?;
    let offsets: Vec<u32> = (0..out.rows)
        .map(|row| a.layout.at(row, 0) as u32)
        .collect();
    let taps = [Tap {
        column: 0,
        width: a.layout.cols,
        scale: 1.0,
        target: 0,
    }];
    let inputs = Inputs {
        sources: Sources::whole(single(a).values),
        taps: &taps,
        offsets: &offsets,
        pitch: 0,
    };
    cpu.for_each(out.bands(share), |(first, mut share)| {
        let (layout, mut scratch) = (share.layout(), Scratch::default());
        let share = RowsMut::new(bytemuck::cast_slice_mut(share.as_mut_slice()), layout);
        for (row, mut band) in share.bands(linear.band_height(layout.rows)) {
            let accumulate = apply_beta(beta.widen() as f32, &mut band);
            linear.run(
                inputs.skip_rows(first + row),
                accumulate,
                (&[], inputs),
                &mut band,
                &mut scratch,
            );
        }
        Ok(())
    })
}

/// `out = alpha * a * b + beta * out` inside the `blocks` of `out`, which lie in order in `values`.
pub fn multiply_into_blocks<T: Real>(
    cpu: &Cpu,
    blend: ops::Blend<T>,
    a: View<T>,
    b: View<T>,
    values: &mut [T],
    blocks: &[DiagonalBlock],
) -> Result<()> {
    let scales = (blend.alpha, blend.beta);
    let depth = a.layout.cols;
    if let [block] = blocks {
        let a = a.with(a.layout.part(block.row, block.layout.rows, 0, depth));
        let b = b.with(b.layout.part(0, depth, block.col, block.layout.cols));
        return multiply_views(
            cpu,
            scales.into(),
            Precision::F32,
            (a, b),
            RowsMut::new(values, block.layout),
        );
    }
    // Where blocks read neighbouring pieces of the same rows of `b`, all take a few rows before any takes more.
    let slab = if blocks.iter().any(|block| block.layout.cols < b.layout.cols) {
        128
    } else {
        depth.max(1)
    };
    let is_tiny = |block: &&DiagonalBlock| block.layout.rows * block.layout.cols <= TINY;
    let run = |values: &mut [T], blocks: &[DiagonalBlock]| {
        multiply_into_tiny_blocks(scales, a, b, values, blocks.iter().filter(is_tiny));
        let mut scratch = gemm::Scratch::default();
        for first in (0..depth.max(1)).step_by(slab) {
            let (steps, scales) = (
                slab.min(depth - first),
                if first == 0 {
                    scales
                } else {
                    (scales.0, T::one())
                },
            );
            for block in blocks.iter().filter(|block| !is_tiny(block)) {
                let a = a.with(a.layout.part(block.row, block.layout.rows, first, steps));
                let b = b.with(b.layout.part(first, steps, block.col, block.layout.cols));
                gemm::multiply(
                    (cpu.isa, None),
                    scales.into(),
                    (a, b),
                    RowsMut::new(values, block.layout),
                    &mut scratch,
                )?;
            }
        }
        Ok(())
    };
    let rows = blocks.iter().map(|block| block.layout.rows).sum();
    let work = depth
        * blocks
            .iter()
            .map(|block| block.layout.rows * block.layout.cols)
            .sum::<usize>();
    match rows_for_each_thread(cpu, rows, work) {
        share if share >= rows => run(values, blocks),
        share => cpu.for_each(
            share_out(values, blocks, share).into_iter(),
            |(values, blocks)| run(values, &blocks),
        ),
    }
}

/// Each thread gets a run of `share` rows, which may begin and end inside a block, and the values that they span.
fn share_out<'a, T>(
    mut values: &'a mut [T],
    blocks: &[DiagonalBlock],
    share: usize,
) -> Vec<(&'a mut [T], Vec<DiagonalBlock>)> {
    let (mut shares, mut room) = (vec![Vec::new()], share);
    for block in blocks.iter().filter(|block| !block.layout.is_empty()) {
        let mut row = 0;
        while row < block.layout.rows {
            let (height, last) = (room.min(block.layout.rows - row), shares.len() - 1);
            let layout = block.layout.part(row, height, 0, block.layout.cols);
            shares[last].push(DiagonalBlock {
                row: block.row + row,
                col: block.col,
                layout,
            });
            (row, room) = (row + height, room - height);
            if room == 0 {
                shares.push(Vec::new());
                room = share;
            }
        }
    }
    let (mut jobs, mut taken) = (Vec::new(), 0);
    for mut blocks in shares {
        let Some(end) = blocks.last().map(|last| last.layout.end()) else {
            continue;
        };
        blocks
            .iter_mut()
            .for_each(|block| block.layout.start -= taken);
        let own;
        (own, values) = values.split_at_mut(end - taken);
        jobs.push((own, blocks));
        taken = end;
    }
    jobs
}

/// Some of a product's columns, summed over some of its inner dimension.
struct Part {
    cols: Range<usize>,
    depths: Range<usize>,
}

/// How to share a product with too few rows to share. A cut of the inner dimension changes the rounding, and so
/// follows from the shape alone, never from the number of threads.
fn parts_of_a_flat_product(
    cpu: &Cpu,
    Layout { rows, cols, .. }: Layout,
    depth: usize,
) -> Option<Vec<Part>> {
    const FEW: usize = 64;
    const LEAST_DEPTH: usize = 2048;
    if rows == 0 || cols == 0 {
        return None;
    }
    let cut = |len: usize, size: usize| {
        (0..len)
            .step_by(size)
            .map(move |first| first..len.min(first + size))
    };
    if rows.max(cols) <= FEW && depth >= 2 * LEAST_DEPTH {
        return Some(
            cut(depth, LEAST_DEPTH.max(depth / 64))
                .map(|depths| Part {
                    cols: 0..cols,
                    depths,
                })
                .collect(),
        );
    }
    let is_flat =
        cpu.threads > 1 && rows <= FEW && cols > FEW && rows * cols * depth >= WORTH_SHARING;
    let width = cols.div_ceil(cpu.threads).next_multiple_of(FEW);
    is_flat.then(|| {
        cut(cols, width)
            .map(|cols| Part {
                cols,
                depths: 0..depth,
            })
            .collect()
    })
}

/// Each part has a buffer of its own. The first of some columns starts from the old values; the rest are added in order.
fn multiply_in_parts<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    (a, b): (View<T>, View<T>),
    parts: Vec<Part>,
    mut out: RowsMut<T>,
) -> Result<()> {
    let rows = out.rows;
    let mut buffers: Vec<Vec<T>> = parts
        .iter()
        .map(|part| memory::zeroed(rows * part.cols.len()))
        .collect::<Result<_>>()?;
    for (Part { cols, .. }, buffer) in parts
        .iter()
        .zip(&mut buffers)
        .filter(|(part, _)| part.depths.start == 0 && !blend.beta.is_zero())
    {
        (0..rows).for_each(|row| {
            buffer[row * cols.len()..][..cols.len()].copy_from_slice(&out.row(row)[cols.clone()])
        });
    }
    cpu.for_each(
        parts.iter().zip(&mut buffers),
        |(Part { cols, depths }, buffer)| {
            let a = a.with(a.layout.part(0, rows, depths.start, depths.len()));
            let b = b.with(
                b.layout
                    .part(depths.start, depths.len(), cols.start, cols.len()),
            );
            let out = RowsMut::new(buffer, Layout::dense(rows, cols.len()));
            let bias = blend
                .bias
                .filter(|_| depths.start == 0)
                .map(|bias| &bias[cols.clone()]);
            gemm::multiply(
                (cpu.isa, None),
                Blend { bias, ..blend },
                (a, b),
                out,
                &mut gemm::Scratch::default(),
            )
        },
    )?;
    for (Part { cols, depths }, buffer) in parts.iter().zip(&buffers) {
        for row in 0..rows {
            let pairs = out.row(row)[cols.clone()]
                .iter_mut()
                .zip(&buffer[row * cols.len()..]);
            pairs
                .for_each(|(sum, &term)| *sum = if depths.start == 0 { term } else { *sum + term });
        }
    }
    Ok(())
}

/// Passes over all blocks for a few steps of the inner dimension at a time, so that `a` and `b` are read only once.
fn multiply_into_tiny_blocks<'a, T: Real>(
    (alpha, beta): (T, T),
    a: View<T>,
    b: View<T>,
    values: &mut [T],
    blocks: impl Iterator<Item = &'a DiagonalBlock>,
) {
    const STEPS: usize = 8;
    let mut elements = Vec::new();
    for block in blocks {
        for (row, col) in
            (0..block.layout.rows).flat_map(|row| (0..block.layout.cols).map(move |col| (row, col)))
        {
            elements.push((
                a.layout.at(block.row + row, 0),
                b.layout.at(0, block.col + col),
                block.layout.at(row, col),
            ));
        }
    }
    let mut sums = vec![T::zero(); elements.len()];
    let (depth, a_step, b_step) = (a.layout.cols, a.layout.col_stride, b.layout.row_stride);
    for first in (0..depth).step_by(STEPS) {
        for (sum, &(in_a, in_b, _)) in sums.iter_mut().zip(&elements) {
            let steps = first..depth.min(first + STEPS);
            *sum += steps.fold(T::zero(), |sum, k| {
                sum + a.values[in_a + k * a_step] * b.values[in_b + k * b_step]
            });
        }
    }
    for (sum, (.., at)) in sums.into_iter().zip(elements) {
        values[at] = if beta.is_zero() {
            alpha * sum
        } else {
            alpha * sum + beta * values[at]
        };
    }
}
