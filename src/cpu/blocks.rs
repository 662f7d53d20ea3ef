//! The product with a block-diagonal matrix, as in a layer's forward step, shared among threads.
//!
//! Such a matrix is a list of [`DiagonalBlock`]s, whose elements lie in one slice of values.

use super::gemm::{self, apply_beta};
use super::{Cpu, Inputs, Isa, Linear, Product, RowsMut, Scratch, Sources, View};
use crate::error::Result;
use crate::ops::{Blend, Block, DiagonalBlock, Tap};
use crate::real::Real;

/// Blends `a * b` into `out`, where `b` is made of `blocks` of `values`.
pub fn multiply_by_blocks<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    a: View<T>,
    values: &[T],
    blocks: &[DiagonalBlock],
    out: RowsMut<T>,
) -> Result<()> {
    let weights = blocks.iter().map(|block| block.layout.element_count());
    let multiply_adds = out.rows() * weights.sum::<usize>();
    let rows_per_thread = cpu.rows_per_thread(out.rows(), multiply_adds);

    // The engine's multiply, `Linear`, is faster than a product for each block. But it reads only
    // rows of adjacent f32, at 32-bit offsets.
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

/// Packs `alpha` times the blocks as a layer that has one input. `T` is f32.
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
    let inputs = Inputs {
        sources: Sources::whole(bytemuck::cast_slice(a.values)),
        taps: &[Tap::of_whole_row(a.layout.cols)],
        offsets: &offsets,
        pitch: 0,
        phases: &[],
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
