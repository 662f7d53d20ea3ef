//! A linear step: weights packed once, inputs read in place through their taps, and a fused epilogue.

use super::epilogue::{Fused, Sink};
use super::pack::{pack, packed_len};
use super::reduced::{self, Reduced};
use super::rows::apply_stages;
use super::simd::dot::AnyDot;
use super::simd::{Isa, dispatch};
use super::tile::{self, Strip, TILE_ROWS};
use super::{Inputs, RowsMut, View};
use crate::cpu::memory::Aligned;
use crate::error::Result;
use crate::ops::{Block, Precision, Run, Stage};

/// Input columns that a tile sums before it returns to memory.
pub(super) const SLAB_DEPTH: usize = 640;
pub struct Linear {
    isa: Isa,
    wide: Wide,
    narrow: Narrow,
}

enum Wide {
    Floats(Floats),
    Reduced(Reduced),
}

struct Floats {
    packed: Aligned<f32>,
    blocks: Vec<WideBlock>,
    deepest_slab: usize,
}

struct WideBlock {
    /// Where its matrix starts in `packed`.
    start: usize,
    outputs: usize,
    depth: usize,
    target: usize,
    slabs: Vec<Vec<Run>>,
}

/// Blocks so small that they would leave most of a vector idle. Each output is a short scalar sum.
#[derive(Default)]
struct Narrow {
    /// The tap, and the outputs that read it.
    taps: Vec<(usize, Vec<NarrowOutput>)>,
    weights: Vec<f32>,
}

struct NarrowOutput {
    target: u32,
    column: u32,
    width: u32,
}

/// Memory that a thread reuses from one multiply to the next.
#[derive(Default)]
pub struct Scratch {
    pointers: Vec<*const f32>,
    reduced: reduced::Scratch,
}

/// Cuts runs into slabs of nearly equal depth. There is at least one, so that every output gets written.
pub(super) fn slabs(runs: &[Run]) -> Vec<Vec<Run>> {
    let total: usize = runs.iter().map(|run| run.width).sum();
    let depth = total
        .div_ceil(total.div_ceil(SLAB_DEPTH).max(1))
        .next_multiple_of(16);
    let (mut slabs, mut slab, mut room) = (Vec::new(), Vec::new(), depth);
    for &(mut run) in runs {
        while run.width > 0 {
            if room == 0 {
                slabs.push(std::mem::take(&mut slab));
                room = depth;
            }
            let width = run.width.min(room);
            slab.push(Run { width, ..run });
            run = Run {
                column: run.column + width,
                width: run.width - width,
                depth: run.depth + width,
                ..run
            };
            room -= width;
        }
    }
    slabs.push(slab);
    slabs
}

/// How many of `rows` to take at a time: whole tiles, evenly, and no more than the cache holds at this depth.
pub(super) fn band_height(isa: Isa, rows: usize, slab_depth: usize) -> usize {
    // The input stays in the second cache while every panel passes over it. CPUs with AVX-512 have twice the cache.
    let floats = if isa.widths().0 > 8 {
        84 << 10
    } else {
        42 << 10
    };
    let most = floats / slab_depth.max(256);
    rows.div_ceil(rows.div_ceil(most).max(1))
        .next_multiple_of(TILE_ROWS)
        .max(TILE_ROWS)
}

impl Linear {
    /// Packs `scale * weights`. Each matrix has one row for each output of the blocks that use it.
    pub fn new(
        isa: Isa,
        precision: Precision,
        weights: &[View<f32>],
        scale: f32,
        blocks: &[Block],
    ) -> Result<Self> {
        let (mut wide, mut narrow) = (Vec::new(), Narrow::default());
        for block in blocks {
            let matrix = weights[block.weights];
            match (&block.runs[..], matrix.layout.rows * matrix.layout.cols) {
                ([run], ..=16) => narrow.add(matrix, scale, block.target, *run),
                _ => wide.push(block),
            }
        }
        let dot = AnyDot::new(isa, precision).filter(|_| scale == 1.0);
        let wide = match dot
            .map(|dot| Reduced::new(dot, weights, &wide))
            .transpose()?
            .flatten()
        {
            Some(reduced) => Wide::Reduced(reduced),
            None => Wide::Floats(Floats::new(isa, weights, scale, &wide)?),
        };
        Ok(Self { isa, wide, narrow })
    }

    /// The rows to give [`run`](Self::run) at a time, out of `rows`.
    pub fn band_height(&self, rows: usize) -> usize {
        // Each small block reads a short piece of every row, and the CPU fetches ahead along only so many rows.
        let is_small = |block: &WideBlock| block.outputs * block.depth <= 1 << 14;
        if matches!(&self.wide, Wide::Floats(Floats { blocks, .. }) if blocks.len() > 1 && blocks.iter().all(is_small))
        {
            return 4 * TILE_ROWS;
        }
        band_height(
            self.isa,
            rows,
            if let Wide::Floats(floats) = &self.wide {
                floats.deepest_slab
            } else {
                reduced::SLAB_WORDS
            },
        )
    }

    /// Writes the product to `out`, or adds it if `accumulate`, and then applies `stages`.
    pub fn run(
        &self,
        inputs: Inputs,
        accumulate: bool,
        after: (&[Stage], Inputs),
        out: &mut RowsMut,
        scratch: &mut Scratch,
    ) {
        let (stages, operands) = after;
        let fused = if self.narrow.taps.is_empty() {
            Fused::leading(stages)
        } else {
            Fused::default()
        };
        let (rows, pointers) = (out.rows, &mut scratch.pointers);
        pointers.clear();
        for tap in 0..inputs.taps.len() {
            pointers.extend((0..rows).map(|row| inputs.row(tap, row).as_ptr()));
        }
        if fused.bypass {
            pointers.extend((0..rows).map(|row| operands.row(0, row)[..out.cols].as_ptr()));
        }
        let (pointers, bypass_rows) = pointers.split_at(inputs.taps.len() * rows);
        let bypass = fused.bypass.then(|| (operands.taps[0].scale, bypass_rows));
        let mut sink = Sink {
            out,
            accumulate,
            fused: &fused,
            bypass,
        };
        match &self.wide {
            Wide::Floats(floats) => floats.run(self.isa, inputs, pointers, &mut sink),
            Wide::Reduced(reduced) => reduced.run(inputs, &mut sink, &mut scratch.reduced),
        }
        self.narrow.run(inputs, accumulate, out);
        apply_stages(
            self.isa,
            &stages[fused.count..],
            operands.skip_taps(usize::from(fused.bypass)),
            out,
        );
    }
}

impl Floats {
    fn new(isa: Isa, weights: &[View<f32>], scale: f32, wide: &[&Block]) -> Result<Self> {
        let (mut starts, mut len, mut blocks) = (vec![None; weights.len()], 0, Vec::new());
        for block in wide {
            let (outputs, depth) = (
                weights[block.weights].layout.rows,
                weights[block.weights].layout.cols,
            );
            let start = *starts[block.weights].get_or_insert(len);
            len = len.max(start + packed_len::<f32>(isa, outputs, depth));
            blocks.push(WideBlock {
                start,
                outputs,
                depth,
                target: block.target,
                slabs: slabs(&block.runs),
            });
        }
        let mut packed = Aligned::zeroed(len)?;
        for (&matrix, start) in weights.iter().zip(starts) {
            start
                .into_iter()
                .for_each(|start| pack(isa, matrix, scale, &mut packed[start..]));
        }
        let depths = blocks
            .iter()
            .map(|block| block.slabs[0].iter().map(|run| run.width).sum());
        Ok(Self {
            packed,
            deepest_slab: depths.max().unwrap_or(0),
            blocks,
        })
    }

    /// `pointers` has the start of each row of `inputs`, tap by tap.
    fn run(&self, isa: Isa, inputs: Inputs, pointers: &[*const f32], sink: &mut Sink) {
        let (lanes, tile) = isa.widths();
        for block in &self.blocks {
            let panel = |first: usize| {
                self.packed[block.start..]
                    .as_ptr()
                    .wrapping_add(first * block.depth)
            };
            let line = |first: usize| tile.min(block.outputs - first).next_multiple_of(lanes);
            for (index, runs) in block.slabs.iter().enumerate() {
                let fits = |run: &Run| {
                    run.column + run.width <= inputs.taps[run.tap].width
                        && run.depth + run.width <= block.depth
                };
                assert!(
                    runs.iter().all(fits),
                    "a run lies outside its tap or its weights"
                );
                let next_slab = block.slabs.get(index + 1);
                for first in (0..block.outputs).step_by(tile) {
                    let depth_of = |runs: &[Run]| runs.first().map_or(0, |run| run.depth);
                    let upcoming = match next_slab {
                        _ if first + tile < block.outputs => {
                            panel(first + tile).wrapping_add(depth_of(runs) * line(first + tile))
                        }
                        Some(runs) => panel(0).wrapping_add(depth_of(runs) * line(0)),
                        None => panel(first).wrapping_add(block.depth * line(first)),
                    };
                    let cols = tile.min(block.outputs - first);
                    let target =
                        sink.target(block.target + first, cols, index == 0, next_slab.is_none());
                    let (panel, panel_step) = (panel(first), None);
                    let strip = Strip {
                        inputs: pointers,
                        input_step: 1,
                        runs,
                        panel,
                        panel_step,
                        upcoming,
                        target,
                    };
                    // SAFETY: every pointer comes from a checked slice, the sink checks the target, and runs fit.
                    dispatch!(isa, s => unsafe { tile::multiply::<_, f32>(s, &strip) });
                }
            }
        }
    }
}

impl Narrow {
    fn add(&mut self, matrix: View<f32>, scale: f32, target: usize, run: Run) {
        if self.taps.last().is_none_or(|(tap, _)| *tap != run.tap) {
            self.taps.push((run.tap, Vec::new()));
        }
        let last = self.taps.len() - 1;
        for output in 0..matrix.layout.rows {
            self.weights
                .extend((0..run.width).map(|k| scale * matrix.get(output, run.depth + k)));
            let (target, column, width) = (
                (target + output) as u32,
                run.column as u32,
                run.width as u32,
            );
            self.taps[last].1.push(NarrowOutput {
                target,
                column,
                width,
            });
        }
    }

    fn run(&self, inputs: Inputs, accumulate: bool, out: &mut RowsMut) {
        for row in 0..if self.taps.is_empty() { 0 } else { out.rows } {
            let (values, mut weights) = (out.row(row), &self.weights[..]);
            for (tap, outputs) in &self.taps {
                let input = inputs.row(*tap, row);
                for output in outputs {
                    let (own, value);
                    ((own, weights), value) = (
                        weights.split_at(output.width as usize),
                        &mut values[output.target as usize],
                    );
                    let products = own
                        .iter()
                        .zip(&input[output.column as usize..])
                        .map(|(weight, x)| weight * x);
                    *value = products
                        .fold(if accumulate { *value } else { 0.0 }, |sum, product| {
                            sum + product
                        });
                }
            }
        }
    }
}
