//! A layer's blocks that are too small for the packed multiply, which would leave most lanes of its
//! vectors idle. Each of their outputs is a short scalar sum.

use super::{Inputs, RowsMut, View};
use crate::ops::{Block, Run};
use crate::tuning;

/// Whether a block has only a few weights, and reads one run of adjacent columns.
fn is_tiny(weights: &[View<f32>], block: &Block) -> bool {
    let layout = weights[block.weights].layout;
    block.runs.len() == 1 && layout.element_count() <= tuning::MAX_TINY_BLOCK_ELEMENTS
}

/// The blocks that [`TinyBlocks`] leaves to the packed multiply.
pub fn without_tiny_blocks<'a>(weights: &[View<f32>], blocks: &'a [Block]) -> Vec<&'a Block> {
    blocks
        .iter()
        .filter(|block| !is_tiny(weights, block))
        .collect()
}

/// The tiny blocks of a layer, as one list of outputs.
#[derive(Default)]
pub struct TinyBlocks {
    groups: Vec<TapGroup>,
    /// The weights of every output of every group, in order.
    weights: Vec<f32>,
}

/// Consecutive outputs that read the same tap, and so share one look-up of its row.
struct TapGroup {
    tap: usize,
    outputs: Vec<Output>,
}

/// Output column `target` is a weighted sum of `width` of the tap's columns, from `column` on. A
/// layer may have thousands of these, so they are kept small.
struct Output {
    target: u32,
    column: u32,
    width: u32,
}

impl TinyBlocks {
    /// Takes those of `blocks` that are tiny, with their weights times `scale`.
    pub fn new(weights: &[View<f32>], scale: f32, blocks: &[Block]) -> Self {
        let mut tiny = Self::default();
        for block in blocks {
            if is_tiny(weights, block) {
                tiny.add(weights[block.weights], scale, block.target, block.runs[0]);
            }
        }
        tiny
    }

    fn add(&mut self, matrix: View<f32>, scale: f32, first_target: usize, run: Run) {
        if self.groups.last().is_none_or(|group| group.tap != run.tap) {
            self.groups.push(TapGroup {
                tap: run.tap,
                outputs: Vec::new(),
            });
        }
        let last_group = self.groups.len() - 1;
        for row in 0..matrix.layout.rows {
            let weights = (0..run.width).map(|k| scale * matrix.get(row, run.depth + k));
            self.weights.extend(weights);
            self.groups[last_group].outputs.push(Output {
                target: (first_target + row) as u32,
                column: run.column as u32,
                width: run.width as u32,
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Writes these blocks' columns of `out`, or adds to them if `accumulate` is set.
    pub fn run(&self, inputs: Inputs, accumulate: bool, out: &mut RowsMut) {
        for row in 0..out.rows() {
            let values = out.row(row);
            let mut unused_weights = &self.weights[..];
            for group in &self.groups {
                let input = inputs.row(group.tap, row);
                for output in &group.outputs {
                    let (weights, rest) = unused_weights.split_at(output.width as usize);
                    unused_weights = rest;

                    let value = &mut values[output.target as usize];
                    let mut sum = if accumulate { *value } else { 0.0 };
                    for (weight, input) in weights.iter().zip(&input[output.column as usize..]) {
                        sum += weight * input;
                    }
                    *value = sum;
                }
            }
        }
    }
}
