//! A layer's multiply, and the element-by-element stages that follow it.
//!
//! The weights are packed once, as the model loads. The inputs are not copied. Each is a *tap*:
//! some columns of another node's rows, which are read in place. A layer is a list of [`Block`]s,
//! each of which makes some output columns. A block's *runs* say which input columns meet which of
//! its weights. For example, a TDNN layer that splices frames `t - 1` and `t + 1`, of 40 values
//! each, has two taps and one block:
//!
//! ```text
//! run 0: tap 0 (frame t - 1), columns 0..40   meets the weights' columns  0..40
//! run 1: tap 1 (frame t + 1), columns 0..40   meets the weights' columns 40..80
//! ```
//!
//! Large blocks go to the packed multiply, in f32 (`packed.rs`) or in a reduced precision
//! (`reduced/`). A layer like the one above may share products between its rows (`winograd/`).
//! Blocks of only a few weights are scalar sums (`tiny.rs`).

use super::packed::PackedBlocks;
use super::reduced::{self, Reduced};
use super::rows::apply_stages;
use super::simd::dot::AnyDot;
use super::sink::{FusedStages, Sink};
use super::tiny::{self, TinyBlocks};
use super::winograd::{self, Winograd};
use super::{Inputs, Isa, RowsMut, View, tile};
use crate::error::Result;
use crate::ops::{Block, Stage};
use crate::tuning;

/// A layer's weights, ready to multiply with.
pub struct Linear {
    isa: Isa,
    large: LargeBlocks,
    tiny: TinyBlocks,
}

enum LargeBlocks {
    F32(PackedBlocks),
    Reduced(Reduced),
    Winograd(Winograd),
}

/// Memory that a thread reuses from one multiply to the next.
#[derive(Default)]
pub struct Scratch {
    input_rows: Vec<*const f32>,
    bypass_rows: Vec<*const f32>,
    reduced: reduced::Scratch,
    winograd: winograd::Scratch,
}

impl Linear {
    /// Packs `scale * weights` in f32. Each matrix has a row for each output of the blocks that use
    /// it.
    pub fn packed(isa: Isa, weights: &[View<f32>], scale: f32, blocks: &[Block]) -> Result<Self> {
        let large_blocks = tiny::without_tiny_blocks(weights, blocks);
        Ok(Self {
            isa,
            large: LargeBlocks::F32(PackedBlocks::new(isa, weights, scale, &large_blocks)?),
            tiny: TinyBlocks::new(weights, scale, blocks),
        })
    }

    /// Encodes and packs `weights` in a reduced precision, by the `plan` that
    /// [`choose_multiply`](super::choose_multiply) made for them and for `blocks`.
    pub fn reduced(
        isa: Isa,
        plan: reduced::Plan,
        weights: &[View<f32>],
        blocks: &[Block],
    ) -> Result<Self> {
        Ok(Self {
            isa,
            large: LargeBlocks::Reduced(Reduced::new(plan, weights)?),
            tiny: TinyBlocks::new(weights, 1.0, blocks),
        })
    }

    /// Packs the one matrix of a layer for which [`choose_multiply`](super::choose_multiply) chose
    /// Winograd's multiply. Its inputs must come with their phases.
    pub fn winograd(isa: Isa, dot: Option<AnyDot>, matrix: View<f32>, taps: usize) -> Result<Self> {
        Ok(Self {
            isa,
            large: LargeBlocks::Winograd(Winograd::new(isa, dot, matrix, taps)?),
            tiny: TinyBlocks::default(),
        })
    }

    /// How many of `rows` to give [`Self::multiply`] at a time, so that their inputs stay cached.
    pub fn band_height(&self, rows: usize) -> usize {
        match &self.large {
            LargeBlocks::F32(packed) => packed.band_height(rows),
            LargeBlocks::Reduced(_) => {
                tile::band_height(self.isa, rows, tuning::REDUCED_SLAB_WORDS)
            }
            LargeBlocks::Winograd(winograd) => winograd.band_height(rows),
        }
    }

    /// Writes the product to `out`, or adds it if `accumulate` is set, and then applies `stages`.
    ///
    /// `operands` has a tap for each [`Stage::With`], in order.
    pub fn multiply(
        &self,
        inputs: Inputs,
        accumulate: bool,
        stages: &[Stage],
        operands: Inputs,
        out: &mut RowsMut,
        scratch: &mut Scratch,
    ) {
        // The packed multiply can apply the first few stages while its sums are still in registers.
        // Tiny blocks cannot, so in a layer with any, every stage runs afterwards.
        let fused = if self.tiny.is_empty() {
            FusedStages::leading(stages)
        } else {
            FusedStages::default()
        };

        let mut sink = Sink::new(
            out.reborrow(),
            accumulate,
            &fused,
            operands,
            &mut scratch.bypass_rows,
        );
        match &self.large {
            LargeBlocks::F32(packed) => packed.run(inputs, &mut sink, &mut scratch.input_rows),
            LargeBlocks::Reduced(reduced) => reduced.run(inputs, &mut sink, &mut scratch.reduced),
            LargeBlocks::Winograd(winograd) => {
                winograd.run(inputs, &mut sink, &mut scratch.winograd)
            }
        }
        if !self.tiny.is_empty() {
            self.tiny.run(inputs, accumulate, out);
        }

        let other_operands = if fused.has_bypass {
            operands.skip_taps(1)
        } else {
            operands
        };
        apply_stages(self.isa, &stages[fused.count..], other_operands, out);
    }
}
