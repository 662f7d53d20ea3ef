//! Cuts a layer's blocks into *slabs*, ranges of their input columns, for the multiply in a reduced
//! precision. It also finds room for their *panels*, the packed weights; `mod.rs` shows one.
//!
//! No weight is read here, so a plan tells cheaply how much memory a reduced precision would take.

use std::collections::HashMap;
use std::ops::Range;

use super::panels::{Panels, Shapes};
use crate::cpu::View;
use crate::cpu::simd::dot::AnyDot;
use crate::cpu::sink::SlabPosition;
use crate::cpu::tile::{cut_evenly, depth_of};
use crate::ops::{Block, Run};
use crate::tuning;

/// The slabs of a layer, and where their panels will lie, for one dot product.
pub struct Plan {
    pub(super) dot: AnyDot,
    /// A group is one slab, or slabs that read the same columns through several taps.
    pub(super) groups: Vec<Vec<Slab>>,
    /// Slabs that use the same weights, as the blocks of a convolution do, share one of these.
    pub(super) sources: Vec<PanelSource>,
    pub(super) packed_len: usize,
}

/// Some inputs of a block, which are encoded together and so share their scales.
pub(super) struct Slab {
    pub runs: Vec<Run>,
    pub panels: Panels,
    /// The block's first column in the layer's output.
    pub target: usize,
    pub position: SlabPosition,
}

/// Which weights the panels of a slab hold.
pub(super) struct PanelSource {
    pub matrix: usize,
    pub columns: Vec<Range<usize>>,
    pub panels: Panels,
}

impl Plan {
    pub fn new(dot: AnyDot, weights: &[View<f32>], blocks: &[&Block]) -> Self {
        let mut plan = Self {
            dot,
            groups: Vec::new(),
            sources: Vec::new(),
            packed_len: 0,
        };
        let shapes = Shapes::of(dot);
        let max_depth = tuning::REDUCED_SLAB_WORDS * shapes.format.values_per_word();
        let mut panels_by_weights = HashMap::new();
        for block in blocks {
            let outputs = weights[block.weights].layout.rows;
            let mut slabs = cut_into_slabs(&block.runs, max_depth);
            // This brings those together that may read the same frames.
            slabs.sort_by_key(|runs| runs[0].column);
            let slab_count = slabs.len();
            for (index, runs) in slabs.into_iter().enumerate() {
                let columns: Vec<_> = runs
                    .iter()
                    .map(|run| run.depth..run.depth + run.width)
                    .collect();
                let key = (block.weights, columns.clone());
                let panels = *panels_by_weights.entry(key).or_insert_with(|| {
                    let panels = shapes.add_panels(&mut plan.packed_len, outputs, depth_of(&runs));
                    plan.sources.push(PanelSource {
                        matrix: block.weights,
                        columns,
                        panels,
                    });
                    panels
                });
                plan.add_slab(Slab {
                    runs,
                    panels,
                    target: block.target,
                    position: SlabPosition::new(index, slab_count),
                });
            }
        }
        plan
    }

    /// The number of words in all the panels.
    pub fn packed_len(&self) -> usize {
        self.packed_len
    }

    fn add_slab(&mut self, slab: Slab) {
        if let Some(group) = self.groups.last_mut()
            && group.len() < tuning::MAX_TAPS_ENCODED_TOGETHER
            && let ([first], [run]) = (&group[0].runs[..], &slab.runs[..])
            && first.column == run.column
            && first.width == run.width
        {
            group.push(slab);
        } else {
            self.groups.push(vec![slab]);
        }
    }
}

/// Groups `runs` into slabs of at most `max_depth` values.
///
/// A long run is cut evenly. Short runs are joined, but only if they are equally wide. As a rule
/// those are frames of one layer, whose values have much the same range.
fn cut_into_slabs(runs: &[Run], max_depth: usize) -> Vec<Vec<Run>> {
    let mut slabs: Vec<Vec<Run>> = Vec::new();
    for run in runs {
        for columns in cut_evenly(run.width, max_depth) {
            let piece = Run {
                tap: run.tap,
                column: run.column + columns.start,
                depth: run.depth + columns.start,
                width: columns.len(),
            };
            if let Some(slab) = slabs.last_mut()
                && slab[0].width == piece.width
                && (slab.len() + 1) * piece.width <= tuning::MAX_JOINED_DEPTH
            {
                slab.push(piece);
            } else {
                slabs.push(vec![piece]);
            }
        }
    }
    slabs
}
