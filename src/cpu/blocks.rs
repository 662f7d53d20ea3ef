//! Products in which one matrix is block-diagonal, shared among threads.
//!
//! Such a matrix is a list of [`DiagonalBlock`]s, whose elements lie in one slice of values. It can
//! be a factor, as in a layer's forward step, or the output, as in that layer's gradient.

use super::gemm::{self, apply_beta};
use super::{Cpu, Inputs, Isa, Linear, Product, RowsMut, Scratch, Sources, View, multiply};
use crate::error::Result;
use crate::ops::{Blend, Block, DiagonalBlock, Precision, Tap};
use crate::real::Real;
use crate::tuning;

fn element_count(block: &DiagonalBlock) -> usize {
    block.layout.rows * block.layout.cols
}

/// Blends `a * b` into `out`, where `b` is made of `blocks` of `values`.
pub fn multiply_by_blocks<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    a: View<T>,
    values: &[T],
    blocks: &[DiagonalBlock],
    out: RowsMut<T>,
) -> Result<()> {
    let multiply_adds = out.rows() * blocks.iter().map(element_count).sum::<usize>();
    let rows_per_thread = cpu.rows_per_thread(out.rows(), multiply_adds);

    // A layer's multiply is the faster, but it reads only rows of adjacent f32, at 32-bit offsets.
    let can_run_as_layer = !T::IS_DOUBLE
        && a.layout.col_stride == 1
        && !a.layout.is_empty()
        && a.layout.end().max(out.cols()) <= u32::MAX as usize;
    if can_run_as_layer {
        let layer = pack_as_layer(cpu.isa, blend.alpha, values, blocks)?;
        return run_layer(cpu, &layer, blend.beta, a, out, rows_per_thread);
    }

    // Otherwise each block is a dense product of its own.
    cpu.for_each(out.bands(rows_per_thread), |(first_row, mut band)| {
        let rows = band.rows();
        let mut scratch = gemm::Scratch::default();
        for block in blocks {
            let product = Product {
                a: a.part(first_row, rows, block.row, block.layout.rows),
                b: View {
                    values,
                    layout: block.layout,
                },
                blend,
                bias: None,
            };
            let columns = band.layout().part(0, rows, block.col, block.layout.cols);
            let out = RowsMut::new(band.as_mut_slice(), columns);
            gemm::multiply(cpu.isa, None, product, out, &mut scratch)?;
        }
        Ok(())
    })
}

/// Packs `alpha` times the blocks as a layer with one tap. `T` is f32.
fn pack_as_layer<T: Real>(
    isa: Isa,
    alpha: T,
    values: &[T],
    blocks: &[DiagonalBlock],
) -> Result<Linear> {
    let values: &[f32] = bytemuck::cast_slice(values);
    let (layouts, layer_blocks) = Block::of_diagonal(blocks);
    let weights: Vec<_> = layouts
        .into_iter()
        .map(|layout| View { values, layout })
        .collect();
    Linear::packed(isa, &weights, alpha.widen() as f32, &layer_blocks)
}

/// `out = layer(a) + beta * out`. `T` is f32.
fn run_layer<T: Real>(
    cpu: &Cpu,
    layer: &Linear,
    beta: T,
    a: View<T>,
    out: RowsMut<T>,
    rows_per_thread: usize,
) -> Result<()> {
    let offsets: Vec<u32> = (0..out.rows())
        .map(|row| a.layout.at(row, 0) as u32)
        .collect();
    let whole_row = Tap {
        column: 0,
        width: a.layout.cols,
        scale: 1.0,
        target: 0,
    };
    let inputs = Inputs {
        sources: Sources::whole(bytemuck::cast_slice(a.values)),
        taps: &[whole_row],
        offsets: &offsets,
        pitch: 0,
    };
    let no_operands = inputs.take_taps(0);

    cpu.for_each(out.bands(rows_per_thread), |(share_start, mut share)| {
        let layout = share.layout();
        let share = RowsMut::new(bytemuck::cast_slice_mut(share.as_mut_slice()), layout);
        let mut scratch = Scratch::default();
        for (band_start, mut band) in share.bands(layer.band_height(layout.rows)) {
            let accumulate = apply_beta(beta.widen() as f32, &mut band);
            let inputs = inputs.skip_rows(share_start + band_start);
            layer.multiply(
                inputs,
                accumulate,
                &[],
                no_operands,
                &mut band,
                &mut scratch,
            );
        }
        Ok(())
    })
}

/// Blends `a * b` into a block-diagonal matrix, and computes only what falls inside its `blocks`.
/// Those lie in `values` in the order of the list.
pub fn multiply_into_blocks<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    a: View<T>,
    b: View<T>,
    values: &mut [T],
    blocks: &[DiagonalBlock],
) -> Result<()> {
    let whole = Product {
        a,
        b,
        blend,
        bias: None,
    };
    if let [block] = blocks {
        let out = RowsMut::new(values, block.layout);
        return multiply(cpu, inside_block(whole, block), Precision::F32, out);
    }

    // Where blocks read neighbouring pieces of the same rows of `b`, all of them take a few rows
    // before any takes more. Each cache line of `b` is then fetched once.
    let depth = a.layout.cols;
    let blocks_share_rows = blocks.iter().any(|block| block.layout.cols < b.layout.cols);
    let slab_depth = if blocks_share_rows {
        tuning::INTO_BLOCKS_SLAB_DEPTH
    } else {
        depth.max(1)
    };

    let rows = blocks.iter().map(|block| block.layout.rows).sum();
    let multiply_adds = depth * blocks.iter().map(element_count).sum::<usize>();
    let rows_per_thread = cpu.rows_per_thread(rows, multiply_adds);
    if rows_per_thread >= rows {
        return multiply_into_share(cpu.isa, whole, slab_depth, values, blocks);
    }
    let shares = share_out(values, blocks, rows_per_thread);
    cpu.for_each(shares.into_iter(), |share| {
        multiply_into_share(cpu.isa, whole, slab_depth, share.values, &share.blocks)
    })
}

/// The rows of `a` and the columns of `b` whose product falls inside `block`.
#[inline]
fn inside_block<'a, T: Real>(product: Product<'a, T>, block: &DiagonalBlock) -> Product<'a, T> {
    let depth = product.a.layout.cols;
    Product {
        a: product.a.part(block.row, block.layout.rows, 0, depth),
        b: product.b.part(0, depth, block.col, block.layout.cols),
        ..product
    }
}

/// One thread's work in [`multiply_into_blocks`].
fn multiply_into_share<T: Real>(
    isa: Isa,
    product: Product<T>,
    slab_depth: usize,
    values: &mut [T],
    blocks: &[DiagonalBlock],
) -> Result<()> {
    let is_tiny = |block: &&DiagonalBlock| element_count(block) <= tuning::MAX_TINY_BLOCK_ELEMENTS;
    multiply_into_tiny_blocks(product, values, blocks.iter().filter(is_tiny));

    let Product { a, b, blend, .. } = product;
    let depth = a.layout.cols;
    let mut scratch = gemm::Scratch::default();
    // A product of depth 0 still takes one turn, which applies beta.
    for slab_start in (0..depth.max(1)).step_by(slab_depth) {
        let slab_len = slab_depth.min(depth - slab_start);
        let beta = if slab_start == 0 {
            blend.beta
        } else {
            T::one()
        };
        let slab = Product {
            a: a.part(0, a.layout.rows, slab_start, slab_len),
            b: b.part(slab_start, slab_len, 0, b.layout.cols),
            blend: Blend { beta, ..blend },
            bias: None,
        };
        for block in blocks.iter().filter(|block| !is_tiny(block)) {
            let out = RowsMut::new(values, block.layout);
            gemm::multiply(isa, None, inside_block(slab, block), out, &mut scratch)?;
        }
    }
    Ok(())
}

/// One element of a tiny block, by where its operands and its result lie in their slices.
struct TinyElement {
    a_row_start: usize,
    b_col_start: usize,
    position: usize,
}

/// Computes each element of the `blocks` as a scalar sum. All elements take a few steps along the
/// depth before any takes more, so that `a` and `b` come from memory only once.
fn multiply_into_tiny_blocks<'a, T: Real>(
    product: Product<T>,
    values: &mut [T],
    blocks: impl Iterator<Item = &'a DiagonalBlock>,
) {
    let Product { a, b, blend, .. } = product;
    let mut elements = Vec::new();
    for block in blocks {
        for row in 0..block.layout.rows {
            for col in 0..block.layout.cols {
                elements.push(TinyElement {
                    a_row_start: a.layout.at(block.row + row, 0),
                    b_col_start: b.layout.at(0, block.col + col),
                    position: block.layout.at(row, col),
                });
            }
        }
    }

    let depth = a.layout.cols;
    let a_step = a.layout.col_stride;
    let b_step = b.layout.row_stride;
    let mut sums = vec![T::zero(); elements.len()];
    for slab_start in (0..depth).step_by(tuning::TINY_BLOCK_SLAB_DEPTH) {
        let slab_end = depth.min(slab_start + tuning::TINY_BLOCK_SLAB_DEPTH);
        for (sum, element) in sums.iter_mut().zip(&elements) {
            let mut slab_sum = T::zero();
            for k in slab_start..slab_end {
                let a_value = a.values[element.a_row_start + k * a_step];
                let b_value = b.values[element.b_col_start + k * b_step];
                slab_sum += a_value * b_value;
            }
            *sum += slab_sum;
        }
    }

    for (sum, element) in sums.into_iter().zip(elements) {
        blend.apply(sum, &mut values[element.position]);
    }
}

/// The part of a block-diagonal output that one thread writes.
struct Share<'a, T> {
    values: &'a mut [T],
    /// Their layouts count from the start of these `values`.
    blocks: Vec<DiagonalBlock>,
}

/// Splits a block-diagonal output into shares of `rows_per_share` rows.
fn share_out<'a, T>(
    values: &'a mut [T],
    blocks: &[DiagonalBlock],
    rows_per_share: usize,
) -> Vec<Share<'a, T>> {
    let mut shares = Vec::new();
    let mut rest = values;
    let mut rest_start = 0;
    for mut blocks in group_rows(blocks, rows_per_share) {
        let end = blocks[blocks.len() - 1].layout.end();
        for block in &mut blocks {
            block.layout.start -= rest_start;
        }
        let (values, later_values) = rest.split_at_mut(end - rest_start);
        shares.push(Share { values, blocks });
        rest = later_values;
        rest_start = end;
    }
    shares
}

/// Puts the blocks into groups of `rows_per_group` rows, and cuts a block in two where a group
/// ends. No group is empty.
fn group_rows(blocks: &[DiagonalBlock], rows_per_group: usize) -> Vec<Vec<DiagonalBlock>> {
    let mut groups = Vec::new();
    let mut group = Vec::new();
    let mut room = rows_per_group;
    for block in blocks.iter().filter(|block| !block.layout.is_empty()) {
        let mut row = 0;
        while row < block.layout.rows {
            let height = room.min(block.layout.rows - row);
            group.push(DiagonalBlock {
                row: block.row + row,
                col: block.col,
                layout: block.layout.part(row, height, 0, block.layout.cols),
            });
            row += height;
            room -= height;
            if room == 0 {
                groups.push(std::mem::take(&mut group));
                room = rows_per_group;
            }
        }
    }
    if !group.is_empty() {
        groups.push(group);
    }
    groups
}
