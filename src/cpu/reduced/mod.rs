//! Multiplies in int8 or bf16.
//!
//! Each row of inputs is encoded by itself, so a result never depends on what shares its batch.

mod encode;
mod tile;

use std::collections::HashMap;

use self::encode::Scales;
use self::tile::{HEADER, Strip};
use super::epilogue::Sink;
use super::simd::Simd;
use super::simd::dot::{AnyDot, Dot, dispatch_dot};
use super::{Inputs, View};
use crate::cpu::memory::Aligned;
use crate::error::Result;
use crate::ops::{Block, Run};

/// Words of a row that are encoded together, so that a panel of them stays in the first cache.
pub const SLAB_WORDS: usize = 256;
/// Smaller blocks gain nothing.
const LEAST_DEPTH: usize = 32;
const LEAST_OUTPUTS: usize = 16;

pub struct Reduced {
    dot: AnyDot,
    packed: Aligned<f32>,
    slabs: Vec<Slab>,
}

/// Inputs of a block that share one range.
struct Slab {
    runs: Vec<Run>,
    words: usize,
    /// Where its panels start in `packed`.
    start: usize,
    target: usize,
    outputs: usize,
    is_first: bool,
    is_last: bool,
}

#[derive(Default)]
pub struct Scratch {
    words: Vec<f32>,
    scales: Vec<Scales>,
}

fn depth_of(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.width).sum()
}

/// Cuts long runs evenly, and joins short ones of one width: as a rule, those are frames of one layer.
fn group(runs: &[Run], most: usize) -> Vec<Vec<Run>> {
    let mut groups: Vec<Vec<Run>> = Vec::new();
    for &run in runs.iter().filter(|run| run.width > 0) {
        let piece = run
            .width
            .div_ceil(run.width.div_ceil(most))
            .next_multiple_of(32);
        for at in (0..run.width).step_by(piece) {
            let part = Run {
                column: run.column + at,
                depth: run.depth + at,
                width: piece.min(run.width - at),
                ..run
            };
            match groups.last_mut() {
                Some(last)
                    if last[0].width == part.width && (last.len() + 1) * part.width <= most / 2 =>
                {
                    last.push(part)
                }
                _ => groups.push(vec![part]),
            }
        }
    }
    groups
}

impl Reduced {
    /// `None` if the blocks are better left in f32.
    pub fn new(dot: AnyDot, weights: &[View<f32>], blocks: &[&Block]) -> Result<Option<Self>> {
        let pays = |block: &&Block| {
            depth_of(&block.runs) >= LEAST_DEPTH
                && weights[block.weights].layout.rows >= LEAST_OUTPUTS
        };
        if blocks.is_empty() || !blocks.iter().all(pays) {
            return Ok(None);
        }
        dispatch_dot!(dot, d => Self::pack(dot, d, weights, blocks))
    }

    #[inline(always)]
    fn pack<D: Dot>(
        dot: AnyDot,
        d: D,
        weights: &[View<f32>],
        blocks: &[&Block],
    ) -> Result<Option<Self>> {
        let (per_word, lanes) = (D::FORMAT.per_word(), D::S::LANES);
        // The blocks of a convolution share their panels.
        let (mut slabs, mut distinct, mut len) = (Vec::new(), HashMap::new(), 0);
        for block in blocks {
            let (groups, outputs) = (
                group(&block.runs, SLAB_WORDS * per_word),
                weights[block.weights].layout.rows,
            );
            let last = groups.len() - 1;
            for (index, runs) in groups.into_iter().enumerate() {
                let words = depth_of(&runs)
                    .div_ceil(per_word)
                    .next_multiple_of(D::CHAIN);
                let columns: Vec<_> = runs.iter().map(|run| (run.depth, run.width)).collect();
                let (start, _) = *distinct
                    .entry((block.weights, columns))
                    .or_insert((len, words));
                len = len.max(start + (HEADER + words) * outputs.next_multiple_of(lanes));
                let (is_first, is_last) = (index == 0, index == last);
                slabs.push(Slab {
                    runs,
                    words,
                    start,
                    target: block.target,
                    outputs,
                    is_first,
                    is_last,
                });
            }
        }
        if len
            > 2 * weights
                .iter()
                .map(|matrix| matrix.layout.rows * matrix.layout.cols)
                .sum::<usize>()
        {
            return Ok(None);
        }
        let (mut packed, tile) = (Aligned::zeroed(len)?, lanes * D::S::TILE_VECTORS);
        for ((matrix, columns), (start, words)) in distinct {
            let (
                View {
                    values: all,
                    layout,
                },
                mut encoded,
            ) = (weights[matrix], vec![0.0; words]);
            assert!(
                layout.col_stride == 1,
                "each output's weights lie side by side"
            );
            let mut values = Vec::new();
            for output in 0..layout.rows {
                values.clear();
                columns.iter().for_each(|&(depth, width)| {
                    values.extend(&all[layout.at(output, depth)..][..width])
                });
                values.resize(words * per_word, 0.0);
                let scales = encode::weights(d, &values, &mut encoded);
                let first = output / tile * tile;
                let width = tile.min(layout.rows - first).next_multiple_of(lanes);
                let lines = packed[start + first * (HEADER + words)..].chunks_exact_mut(width);
                scales
                    .iter()
                    .chain(&encoded)
                    .zip(lines)
                    .for_each(|(&word, line)| line[output - first] = word);
            }
        }
        Ok(Some(Self { dot, packed, slabs }))
    }

    pub fn run(&self, inputs: Inputs, sink: &mut Sink, scratch: &mut Scratch) {
        for slab in &self.slabs {
            dispatch_dot!(self.dot, d => self.run_slab(d, slab, inputs, sink, scratch));
        }
    }

    #[inline(always)]
    fn run_slab<D: Dot>(
        &self,
        d: D,
        slab: &Slab,
        inputs: Inputs,
        sink: &mut Sink,
        scratch: &mut Scratch,
    ) {
        // An odd number of cache lines apart, so that the rows spread over all cache sets.
        let (rows, depth, pitch) = (
            sink.rows(),
            depth_of(&slab.runs),
            (slab.words.div_ceil(16) | 1) * 16,
        );
        scratch
            .words
            .resize(scratch.words.len().max(rows * pitch), 0.0);
        scratch.scales.clear();
        for (row, words) in scratch.words.chunks_exact_mut(pitch).take(rows).enumerate() {
            let parts = slab
                .runs
                .iter()
                .map(|run| &inputs.row(run.tap, row)[run.column..][..run.width]);
            scratch
                .scales
                .push(encode::inputs(d, parts, depth, &mut words[..slab.words]));
        }
        let tile = D::S::LANES * D::S::TILE_VECTORS;
        for first in (0..slab.outputs).step_by(tile) {
            let strip = Strip {
                inputs: scratch.words.as_ptr(),
                pitch,
                words: slab.words,
                scales: &scratch.scales,
                panel: self.packed[slab.start + first * (HEADER + slab.words)..].as_ptr(),
                target: sink.target(
                    slab.target + first,
                    tile.min(slab.outputs - first),
                    slab.is_first,
                    slab.is_last,
                ),
            };
            // SAFETY: the sink checks the target, all rows were just encoded, and `pack` made this panel for `D`.
            unsafe { tile::multiply(d, &strip) };
        }
    }
}
