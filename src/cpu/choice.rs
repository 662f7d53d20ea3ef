//! Chooses the multiply for a layer, as the model loads.

use super::simd::dot::AnyDot;
use super::winograd::Winograd;
use super::{Isa, View, pruned, reduced, tile, tiny};
use crate::ops::{Block, Precision};
use crate::tuning;

/// The ways in which the CPU can multiply by a layer's weights.
pub enum Multiply {
    /// The packed multiply in f32, built by [`Linear::packed`](super::Linear::packed).
    ///
    /// It serves dense, block-diagonal and convolutional layers alike. They differ only in their
    /// list of blocks, and a dense layer has one.
    Packed,
    /// The packed multiply in a reduced precision, built by [`Linear::reduced`](super::Linear::reduced).
    Reduced(reduced::Plan),
    /// Winograd's multiply, in f32 or for this dot product, built by
    /// [`Linear::winograd`](super::Linear::winograd).
    Winograd(Option<AnyDot>),
    /// A sparse product in f32 that skips the zeros, built by [`Pruned::new`](super::Pruned::new).
    Sparse,
}

/// What the choice depends on.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    /// Each has one row for each output of the `blocks` that use it.
    pub weights: &'a [View<'a, f32>],
    pub blocks: &'a [Block],
    /// Whether its taps are evenly spaced frames of one node, so that its rows come with phases.
    pub has_phases: bool,
}

/// The fastest multiply for a layer that `precision` allows.
pub fn choose_multiply(isa: Isa, precision: Precision, layer: Layer) -> Multiply {
    let Layer {
        weights, blocks, ..
    } = layer;
    if is_faster_as_sparse(precision, weights, blocks) {
        return Multiply::Sparse;
    }

    // This is `None` for f32, and for a precision that this CPU lacks.
    let dot = AnyDot::new(isa, precision);
    // The sums of frames and of weights would add too much to the errors of int8 and bf16.
    let has_bits_to_spare = dot.is_none() || precision == Precision::Int16;
    if has_bits_to_spare && layer.has_phases && Winograd::suits(weights, blocks) {
        return Multiply::Winograd(dot);
    }
    let Some(dot) = dot else {
        return Multiply::Packed;
    };
    // Tiny blocks are scalar sums in f32 either way, so only the others decide. Each of those must
    // be large enough to repay the encoding of its inputs.
    let large_blocks = tiny::without_tiny_blocks(weights, blocks);
    let repays_encoding = |block: &&Block| {
        let outputs = weights[block.weights].layout.rows;
        let depth = tile::depth_of(&block.runs);
        outputs >= tuning::MIN_REDUCED_OUTPUTS && depth >= tuning::MIN_REDUCED_DEPTH
    };
    if large_blocks.is_empty() || !large_blocks.iter().all(repays_encoding) {
        return Multiply::Packed;
    }

    // Blocks that share a matrix but read different ranges of its columns, as at the edges of a
    // convolution, each need an encoded copy. That may take too much memory.
    let plan = reduced::Plan::new(dot, weights, &large_blocks);
    if plan.packed_len() > tuning::MAX_REDUCED_WORDS_PER_WEIGHT * weight_count(weights.iter()) {
        return Multiply::Packed;
    }
    Multiply::Reduced(plan)
}

/// Whether a sparse product would cost less than the dense one does in `precision`.
fn is_faster_as_sparse(precision: Precision, weights: &[View<f32>], blocks: &[Block]) -> bool {
    if !pruned::can_run(weights, blocks) {
        return false;
    }

    // Costs are for one frame, in dense f32 multiply-adds.
    let matrices = || blocks.iter().map(|block| &weights[block.weights]);
    let speedup = match precision {
        Precision::Int8 => tuning::INT8_SPEEDUP,
        Precision::Int16 | Precision::Bf16 => tuning::SIXTEEN_BIT_SPEEDUP,
        Precision::F32 | Precision::F16 => 1,
    };
    let dense_cost = weight_count(matrices()) / speedup;
    let outputs: usize = matrices().map(|matrix| matrix.layout.rows).sum();
    let inputs: usize = Block::tap_widths(blocks).iter().sum();
    let transposing_cost = tuning::SPARSE_COLUMN_COST * (inputs + outputs);
    let Some(budget) = dense_cost.checked_sub(transposing_cost) else {
        return false;
    };

    // A sparse matrix numbers its entries with a u32.
    let max_entries = budget / tuning::SPARSE_ENTRY_COST;
    max_entries <= u32::MAX as usize && has_at_most_nonzeros(weights, max_entries)
}

/// Whether at most `limit` of the weights are not zero. It stops at the row that passes the limit,
/// so most of a dense layer is never read.
fn has_at_most_nonzeros(weights: &[View<f32>], limit: usize) -> bool {
    let mut nonzeros = 0;
    for matrix in weights {
        for row in 0..matrix.layout.rows {
            nonzeros += (0..matrix.layout.cols)
                .filter(|&col| matrix.get(row, col) != 0.0)
                .count();
            if nonzeros > limit {
                return false;
            }
        }
    }
    true
}

fn weight_count<'a>(matrices: impl Iterator<Item = &'a View<'a, f32>>) -> usize {
    matrices.map(|matrix| matrix.layout.element_count()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::simd::portable::Portable;
    use crate::ops::{Layout, Run};

    /// The choice for a square layer in which every `spacing`-th weight is not zero.
    fn choose(precision: Precision, size: usize, spacing: usize) -> Multiply {
        let values: Vec<_> = (0..size * size)
            .map(|at| f32::from(at % spacing == 0))
            .collect();
        let weights = View {
            values: &values,
            layout: Layout::dense(size, size),
        };
        let block = Block {
            weights: 0,
            target: 0,
            runs: vec![Run::of_whole_matrix(0, size)],
        };
        let layer = Layer {
            weights: &[weights],
            blocks: &[block],
            has_phases: false,
        };
        choose_multiply(Isa::Portable(Portable), precision, layer)
    }

    #[test]
    fn only_a_large_layer_with_few_values_runs_as_sparse() {
        assert!(matches!(choose(Precision::F32, 300, 41), Multiply::Sparse));
        assert!(matches!(choose(Precision::F32, 300, 2), Multiply::Packed));
        assert!(matches!(choose(Precision::F32, 20, 41), Multiply::Packed));
    }

    #[test]
    fn a_reduced_precision_needs_a_large_layer_and_the_instructions() {
        assert!(matches!(
            choose(Precision::Int8, 300, 1),
            Multiply::Reduced(_)
        ));
        assert!(matches!(choose(Precision::Int8, 20, 1), Multiply::Packed));
        assert!(matches!(choose(Precision::Bf16, 300, 1), Multiply::Packed));
    }
}
