//! Cuts a layer's blocks into *slabs*, ranges of their input columns, for the multiply in int8 or
//! bf16. It also finds room for their *panels*, the packed weights; `mod.rs` shows one.
//!
//! No weight is read here, so a plan tells cheaply how much memory a reduced precision would take.

use std::collections::HashMap;
use std::ops::Range;

use super::lines_per_panel;
use crate::cpu::View;
use crate::cpu::simd::Simd;
use crate::cpu::simd::dot::{AnyDot, Dot, dispatch_dot};
use crate::cpu::sink::SlabPosition;
use crate::cpu::tile::depth_of;
use crate::ops::{Block, Run};
use crate::tuning;

/// The slabs of a layer, and where their panels will lie, for one dot product.
pub struct Plan {
    pub(super) dot: AnyDot,
    pub(super) slabs: Vec<Slab>,
    /// Slabs that use the same weights, as the blocks of a convolution do, share one of these.
    pub(super) distinct_panels: Vec<Panels>,
    pub(super) packed_len: usize,
}

/// Some inputs of a block, which are encoded together. In int8 they share one range of values.
pub(super) struct Slab {
    pub runs: Vec<Run>,
    /// The depth of the runs in words, padded to a multiple of [`Dot::CHAIN`].
    pub words: usize,
    /// Where its first panel starts among the packed words.
    pub start: usize,
    /// The block's first column in the layer's output.
    pub target: usize,
    pub outputs: usize,
    pub position: SlabPosition,
}

/// The panels of a slab: which weights they hold, and where they start.
pub(super) struct Panels {
    pub matrix: usize,
    pub columns: Vec<Range<usize>>,
    pub words: usize,
    pub start: usize,
}

impl Plan {
    pub fn new(dot: AnyDot, weights: &[View<f32>], blocks: &[&Block]) -> Self {
        let mut plan = Self {
            dot,
            slabs: Vec::new(),
            distinct_panels: Vec::new(),
            packed_len: 0,
        };
        dispatch_dot!(dot, dot => plan.add_blocks(dot, weights, blocks));
        plan
    }

    /// The number of words in all the panels.
    pub fn packed_len(&self) -> usize {
        self.packed_len
    }

    fn add_blocks<D: Dot>(&mut self, _dot: D, weights: &[View<f32>], blocks: &[&Block]) {
        let values_per_word = D::FORMAT.values_per_word();
        let mut start_by_weights = HashMap::new();
        for block in blocks {
            let outputs = weights[block.weights].layout.rows;
            let slabs = cut_into_slabs(&block.runs, tuning::REDUCED_SLAB_WORDS * values_per_word);
            let slab_count = slabs.len();
            for (index, runs) in slabs.into_iter().enumerate() {
                let words = depth_of(&runs)
                    .div_ceil(values_per_word)
                    .next_multiple_of(D::CHAIN);
                let columns: Vec<_> = runs
                    .iter()
                    .map(|run| run.depth..run.depth + run.width)
                    .collect();
                let key = (block.weights, columns.clone());
                let start = *start_by_weights.entry(key).or_insert_with(|| {
                    let start = self.packed_len;
                    self.packed_len +=
                        lines_per_panel(words) * outputs.next_multiple_of(D::S::LANES);
                    self.distinct_panels.push(Panels {
                        matrix: block.weights,
                        columns,
                        words,
                        start,
                    });
                    start
                });
                self.slabs.push(Slab {
                    runs,
                    words,
                    start,
                    target: block.target,
                    outputs,
                    position: SlabPosition::new(index, slab_count),
                });
            }
        }
    }
}

/// Groups `runs` into slabs of at most `max_depth` values.
///
/// A long run is cut evenly. Short runs are joined, up to half of `max_depth`, but only if they are
/// equally wide. As a rule those are frames of one layer, whose values have much the same range.
fn cut_into_slabs(runs: &[Run], max_depth: usize) -> Vec<Vec<Run>> {
    /// Cuts fall on whole words and chains of every format, so that they add no padding.
    const CUT_MULTIPLE: usize = 32;

    let mut slabs: Vec<Vec<Run>> = Vec::new();
    for run in runs.iter().filter(|run| run.width > 0) {
        let piece_count = run.width.div_ceil(max_depth);
        let piece_width = run
            .width
            .div_ceil(piece_count)
            .next_multiple_of(CUT_MULTIPLE);
        for offset in (0..run.width).step_by(piece_width) {
            let piece = Run {
                tap: run.tap,
                column: run.column + offset,
                depth: run.depth + offset,
                width: piece_width.min(run.width - offset),
            };
            if let Some(slab) = slabs.last_mut()
                && slab[0].width == piece.width
                && (slab.len() + 1) * piece.width <= max_depth / 2
            {
                slab.push(piece);
            } else {
                slabs.push(vec![piece]);
            }
        }
    }
    slabs
}
