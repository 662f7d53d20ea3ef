//! A batch of products, shared among threads.
//!
//! Each product has a [`Placement`], which says what it takes of the two operands and where its
//! result goes. The products of two tensors are such a batch. So is a product that is wanted only
//! inside the blocks of a block-diagonal matrix, as a layer's gradient is.
//!
//! The *depth* of a product is its inner dimension: the columns of `a`. A *slab* is a range of it.

use super::gemm;
use super::{Cpu, Isa, Product, RowsMut, View, multiply};
use crate::error::Result;
use crate::ops::{Blend, Placement, Precision};
use crate::real::Real;
use crate::tuning;

/// Blends each product of `batch` into `values`, where the outputs lie in the order of the list.
/// Each operand is a *stack* of equal matrices, one after another in memory, and `a` and `b` are
/// the first of each.
pub fn multiply_batch<T: Real>(
    cpu: &Cpu,
    blend: Blend<T>,
    a: View<T>,
    b: View<T>,
    values: &mut [T],
    batch: &[Placement],
) -> Result<()> {
    let stacks = Product {
        a,
        b,
        blend,
        bias: None,
    };
    if let [only] = batch {
        let out = RowsMut::new(values, only.out);
        return multiply(cpu, placed(stacks, only), Precision::F32, out);
    }

    // Where products read neighbouring pieces of the same rows of `b`, all of them take a few rows
    // (a slab) before any takes more. Each cache line of `b` is then fetched once.
    let depth = a.layout.cols;
    let takes_part_of_rows = |placement: &Placement| placement.out.cols < b.layout.cols;
    let slab_depth = if batch.iter().any(takes_part_of_rows) {
        tuning::INTO_BLOCKS_SLAB_DEPTH
    } else {
        depth.max(1)
    };

    let rows = batch.iter().map(|placement| placement.out.rows).sum();
    let outputs = batch.iter().map(|placement| placement.out.element_count());
    let multiply_adds = depth * outputs.sum::<usize>();
    let rows_per_thread = cpu.rows_per_thread(rows, multiply_adds);
    if rows_per_thread >= rows {
        return multiply_share(cpu.isa, stacks, slab_depth, values, batch);
    }
    let shares = share_out(values, batch, rows_per_thread);
    cpu.for_each(shares.into_iter(), |share| {
        multiply_share(cpu.isa, stacks, slab_depth, share.values, &share.batch)
    })
}

/// The one product that `placement` picks from two stacks.
#[inline]
fn placed<'a, T: Real>(mut stacks: Product<'a, T>, placement: &Placement) -> Product<'a, T> {
    stacks.a.layout = placement.left(stacks.a.layout);
    stacks.b.layout = placement.right(stacks.b.layout);
    stacks
}

/// One thread's work in [`multiply_batch`].
fn multiply_share<T: Real>(
    isa: Isa,
    stacks: Product<T>,
    slab_depth: usize,
    values: &mut [T],
    batch: &[Placement],
) -> Result<()> {
    let is_tiny =
        |placement: &&Placement| placement.out.element_count() <= tuning::MAX_TINY_BLOCK_ELEMENTS;
    multiply_tiny_products(stacks, values, batch.iter().filter(is_tiny));

    let depth = stacks.a.layout.cols;
    let mut scratch = gemm::Scratch::default();
    // A product of depth 0 still goes through the loop once, to multiply the output by beta.
    for slab_start in (0..depth.max(1)).step_by(slab_depth) {
        let slab_len = slab_depth.min(depth - slab_start);
        let mut blend = stacks.blend;
        if slab_start > 0 {
            blend.beta = T::one();
        }
        for placement in batch.iter().filter(|placement| !is_tiny(placement)) {
            let Product { a, b, .. } = placed(stacks, placement);
            let slab = Product {
                a: a.part(0, a.layout.rows, slab_start, slab_len),
                b: b.part(slab_start, slab_len, 0, b.layout.cols),
                blend,
                bias: None,
            };
            let out = RowsMut::new(values, placement.out);
            gemm::multiply(isa, None, slab, out, &mut scratch)?;
        }
    }
    Ok(())
}

/// One output of a product that is too small for the packed multiply. It holds where its row of `a`
/// and its column of `b` start, and where its result goes.
struct TinyElement {
    a_row_start: usize,
    b_col_start: usize,
    position: usize,
}

/// Computes each output of the `batch` as a scalar sum. All outputs take a few steps along the
/// depth before any takes more, so that `a` and `b` come from memory only once.
fn multiply_tiny_products<'a, T: Real>(
    stacks: Product<T>,
    values: &mut [T],
    batch: impl Iterator<Item = &'a Placement>,
) {
    let Product { a, b, blend, .. } = stacks;
    let mut elements = Vec::new();
    for placement in batch {
        let left = placement.left(a.layout);
        let right = placement.right(b.layout);
        for row in 0..placement.out.rows {
            for col in 0..placement.out.cols {
                elements.push(TinyElement {
                    a_row_start: left.at(row, 0),
                    b_col_start: right.at(0, col),
                    position: placement.out.at(row, col),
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

/// The products that one thread computes, and the part of the output that they fill.
struct Share<'a, T> {
    values: &'a mut [T],
    /// Their outputs count from the start of these `values`.
    batch: Vec<Placement>,
}

/// Splits a batch into shares of about `rows_per_share` output rows.
fn share_out<'a, T>(
    values: &'a mut [T],
    batch: &[Placement],
    rows_per_share: usize,
) -> Vec<Share<'a, T>> {
    let mut shares = Vec::new();
    let mut rest = values;
    let mut rest_start = 0;
    for mut batch in group_rows(batch, rows_per_share) {
        let end = batch[batch.len() - 1].out.end();
        for placement in &mut batch {
            placement.out.start -= rest_start;
        }
        let (values, later_values) = rest.split_at_mut(end - rest_start);
        shares.push(Share { values, batch });
        rest = later_values;
        rest_start = end;
    }
    shares
}

/// Puts the products into groups of about `rows_per_group` output rows, and cuts a product in two
/// where a group ends. No group is empty.
///
/// No cut leaves a tiny piece. That would be summed in another order than the rest of its product,
/// and so the result would depend on the number of threads.
fn group_rows(batch: &[Placement], rows_per_group: usize) -> Vec<Vec<Placement>> {
    let mut groups = Vec::new();
    let mut group = Vec::new();
    let mut room = rows_per_group;
    for placement in batch.iter().filter(|placement| !placement.out.is_empty()) {
        let out = placement.out;
        let least_height = tuning::MAX_TINY_BLOCK_ELEMENTS / out.cols + 1;
        let mut row = 0;
        while row < out.rows {
            let rows_left = out.rows - row;
            let mut height = room.max(least_height);
            if rows_left < height + least_height {
                height = rows_left;
            }
            group.push(Placement {
                a_row: placement.a_row + row,
                out: out.part(row, height, 0, out.cols),
                ..*placement
            });
            row += height;
            room = room.saturating_sub(height);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::Layout;
    use crate::random::Random;

    /// Three threads would take 27 of the 80 rows each, which leaves a piece of 2 x 8.
    #[test]
    fn a_batch_does_not_depend_on_the_number_of_threads() {
        const PRODUCTS: usize = 10;
        const SIDE: usize = 8;
        const DEPTH: usize = 2000;

        let operands = Random::new(0).gaussians(PRODUCTS * SIDE * DEPTH, 1.0);
        let a = View {
            values: &operands,
            layout: Layout::dense(SIDE, DEPTH),
        };
        let b = View {
            values: &operands,
            layout: Layout::dense(DEPTH, SIDE),
        };
        let first_out = Layout::dense(SIDE, SIDE);
        let batch: Vec<_> = (0..PRODUCTS)
            .map(|index| Placement::of_matrices(index, index, first_out.in_stack(index)))
            .collect();
        let results_on = |threads| {
            let cpu = Cpu::new(Isa::available()[0], threads);
            let mut results = vec![f32::NAN; PRODUCTS * SIDE * SIDE];
            multiply_batch(&cpu, Blend::overwriting(), a, b, &mut results, &batch).unwrap();
            results
        };

        let on_one_thread = results_on(1);
        for threads in [3, 7, 40] {
            assert!(results_on(threads) == on_one_thread, "{threads} threads");
        }
    }
}
