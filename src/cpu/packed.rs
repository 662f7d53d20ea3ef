//! The packed multiply of a layer in f32: its weights in panels, and the loops over slabs and
//! panels.
//!
//! A *panel* holds the weights of a few neighbouring outputs, as one *line* for each input column.
//! A *slab* is a range of input columns that are summed in one pass. A *band* is some input rows,
//! and a *strip* is one band times one slab of one panel. `pack.rs` has an example.

use super::memory::{Aligned, FLOATS_PER_CACHE_LINE};
use super::pack::{pack, packed_len};
use super::simd::{Widths, dispatch};
use super::sink::{Sink, SlabPosition};
use super::tile::{self, Strip, TILE_ROWS, depth_of};
use super::{Inputs, Isa, View};
use crate::error::Result;
use crate::ops::{Block, Run};
use crate::tuning;

/// A layer's blocks, apart from those of `tiny.rs`, with their weights packed for `isa`.
pub struct PackedBlocks {
    isa: Isa,
    /// The panels of every matrix. Blocks that share a matrix, as in a convolution, share them.
    panels: Aligned<f32>,
    blocks: Vec<PackedBlock>,
    max_slab_depth: usize,
}

/// One block: `outputs` output columns, made by a matrix of `depth` columns.
struct PackedBlock {
    /// Where the first panel of its matrix starts in `panels`.
    start: usize,
    outputs: usize,
    depth: usize,
    /// Its first column in the layer's output.
    target: usize,
    /// The runs of each slab.
    slabs: Vec<Vec<Run>>,
}

impl PackedBlocks {
    /// Packs `scale` times each of `weights` that one of `blocks` uses.
    pub fn new(isa: Isa, weights: &[View<f32>], scale: f32, blocks: &[&Block]) -> Result<Self> {
        let mut matrix_starts = vec![None; weights.len()];
        let mut total_len = 0;
        let mut packed_blocks = Vec::new();
        for block in blocks {
            let layout = weights[block.weights].layout;
            let start = *matrix_starts[block.weights].get_or_insert(total_len);
            total_len = total_len.max(start + packed_len::<f32>(isa, layout.rows, layout.cols));
            packed_blocks.push(PackedBlock {
                start,
                outputs: layout.rows,
                depth: layout.cols,
                target: block.target,
                slabs: cut_into_slabs(&block.runs),
            });
        }

        let mut panels = Aligned::zeroed(total_len)?;
        for (&matrix, start) in weights.iter().zip(matrix_starts) {
            if let Some(start) = start {
                pack(isa, matrix, scale, &mut panels[start..]);
            }
        }

        // No slab of a block is deeper than its first.
        let slab_depths = packed_blocks.iter().map(|block| depth_of(&block.slabs[0]));
        let max_slab_depth = slab_depths.max().unwrap_or(0);
        Ok(Self {
            isa,
            panels,
            blocks: packed_blocks,
            max_slab_depth,
        })
    }

    /// How many of `rows` to multiply at a time.
    pub fn band_height(&self, rows: usize) -> usize {
        let is_small =
            |block: &PackedBlock| block.outputs * block.depth <= tuning::MAX_SMALL_BLOCK_WEIGHTS;
        if self.blocks.len() > 1 && self.blocks.iter().all(is_small) {
            tuning::SMALL_BLOCK_BAND_TILES * TILE_ROWS
        } else {
            tile::band_height(self.isa, rows, self.max_slab_depth)
        }
    }

    /// Multiplies one band of `inputs` into `sink`. `input_rows` is scratch memory.
    pub fn run(&self, inputs: Inputs, sink: &mut Sink, input_rows: &mut Vec<*const f32>) {
        input_rows.clear();
        for tap in 0..inputs.taps.len() {
            input_rows.extend((0..sink.rows()).map(|row| inputs.row(tap, row).as_ptr()));
        }

        let widths = self.isa.widths::<f32>();
        for block in &self.blocks {
            let panels = self.panels[block.start..].as_ptr();
            for (slab, runs) in block.slabs.iter().enumerate() {
                assert!(
                    runs.iter().all(|run| block.holds(run, inputs)),
                    "a run lies outside its tap or its weights"
                );
                let position = SlabPosition::new(slab, block.slabs.len());
                for first_output in (0..block.outputs).step_by(widths.tile) {
                    let cols = widths.tile.min(block.outputs - first_output);
                    let next_weights = block.next_strip_start(widths, slab, first_output);
                    let strip = Strip {
                        inputs: input_rows,
                        input_step: 1,
                        runs,
                        panel: panels.wrapping_add(block.line_start(widths, first_output, 0)),
                        line_step: None,
                        next_weights: panels.wrapping_add(next_weights),
                        target: sink.target(block.target + first_output, cols, position),
                    };
                    // SAFETY: the sink checks the target. Each input pointer comes from a slice as
                    // long as its tap, `new` packed the panel for this instruction set, and the
                    // assertion keeps the runs inside both.
                    dispatch!(self.isa, simd => unsafe { tile::multiply::<_, f32>(simd, &strip) });
                }
            }
        }
    }
}

impl PackedBlock {
    /// Whether `run` lies inside its tap and inside this block's weights.
    #[inline]
    fn holds(&self, run: &Run, inputs: Inputs) -> bool {
        run.column.saturating_add(run.width) <= inputs.taps[run.tap].width
            && run.depth.saturating_add(run.width) <= self.depth
    }

    /// Where a line of the panel that begins with `first_output` lies among this block's panels.
    #[inline]
    fn line_start(&self, widths: Widths, first_output: usize, line: usize) -> usize {
        let outputs = widths.tile.min(self.outputs - first_output);
        first_output * self.depth + line * outputs.next_multiple_of(widths.vector)
    }

    /// Where the weights lie that are read after this slab of this panel, for prefetching.
    #[inline]
    fn next_strip_start(&self, widths: Widths, slab: usize, first_output: usize) -> usize {
        let first_line = |runs: &[Run]| runs.first().map_or(0, |run| run.depth);
        let next_output = first_output + widths.tile;
        if next_output < self.outputs {
            // The same slab of the next panel.
            self.line_start(widths, next_output, first_line(&self.slabs[slab]))
        } else if let Some(next_slab) = self.slabs.get(slab + 1) {
            // The next slab of the first panel.
            self.line_start(widths, 0, first_line(next_slab))
        } else {
            // The end of this matrix, where that of the next block begins.
            self.line_start(widths, first_output, self.depth)
        }
    }
}

/// Groups `runs` into slabs that cover nearly equal numbers of input columns, and cuts a run in two
/// where a slab ends.
///
/// There is always one slab, even if it is empty, so that the block's outputs get written.
fn cut_into_slabs(runs: &[Run]) -> Vec<Vec<Run>> {
    let total_depth = depth_of(runs);
    let slab_count = total_depth.div_ceil(tuning::MAX_SLAB_DEPTH).max(1);
    let slab_depth = total_depth
        .div_ceil(slab_count)
        .next_multiple_of(FLOATS_PER_CACHE_LINE);

    let mut slabs = Vec::new();
    let mut slab = Vec::new();
    let mut room = slab_depth;
    for &run in runs {
        let mut rest = run;
        while rest.width > 0 {
            if room == 0 {
                slabs.push(std::mem::take(&mut slab));
                room = slab_depth;
            }
            let width = rest.width.min(room);
            slab.push(Run { width, ..rest });
            rest.column += width;
            rest.depth += width;
            rest.width -= width;
            room -= width;
        }
    }
    slabs.push(slab);
    slabs
}
