//! Lays a layer's weight matrices end to end for the device, in f32 or in f16.
//!
//! The f16 kernels copy weights 16 bytes at a time, so the weights of every run must start at a
//! multiple of 8 values. Each row is therefore cut where any run starts, and each *span* between two
//! cuts is padded. For two taps of 10 columns:
//!
//! ```text
//! depth in the model     0..10    10..20
//! depth on the device    0..10    16..26     and the next row starts at 32
//! ```
//!
//! A run that crosses a cut, as one of a convolution may, becomes several.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use crate::cuda::halves::{HALVES_PER_COPY, Half};
use crate::ops::{Block, Layout, Run};

/// A weight matrix in host memory, with a row for each output.
#[derive(Clone, Copy)]
pub struct HostMatrix<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub cols: usize,
}

/// Weights that are ready to upload.
pub struct Packed<T> {
    pub values: Vec<T>,
    /// Where each matrix lies in `values`.
    pub matrices: Vec<Layout>,
    /// The layer's blocks, whose runs count depths as they lie in `values`.
    pub blocks: Vec<Block>,
}

pub fn in_f32(matrices: &[HostMatrix], blocks: &[Block]) -> Packed<f32> {
    let mut values = Vec::new();
    let mut layouts = Vec::new();
    for matrix in matrices {
        layouts.push(Layout {
            start: values.len(),
            ..Layout::dense(matrix.rows, matrix.cols)
        });
        values.extend_from_slice(matrix.values);
    }
    Packed {
        values,
        matrices: layouts,
        blocks: blocks.to_vec(),
    }
}

/// The depths `start..end` of a matrix, which lie from `packed_start` on in a packed row.
struct Span {
    start: usize,
    end: usize,
    packed_start: usize,
}

impl Span {
    fn packed_end(&self) -> usize {
        (self.packed_start + self.end - self.start).next_multiple_of(HALVES_PER_COPY)
    }
}

pub fn in_f16(matrices: &[HostMatrix], blocks: &[Block]) -> Packed<Half> {
    let spans = spans_of_each(matrices, blocks);
    let mut values: Vec<Half> = Vec::new();
    let mut layouts = Vec::new();
    for (matrix, spans) in matrices.iter().zip(&spans) {
        let layout = Layout {
            start: values.len(),
            ..Layout::dense(matrix.rows, spans.last().map_or(0, Span::packed_end))
        };
        values.resize(layout.start + layout.rows * layout.cols, 0);
        for row in 0..matrix.rows {
            for span in spans {
                let source = &matrix.values[row * matrix.cols..][span.start..span.end];
                let target = &mut values[layout.at(row, span.packed_start)..][..source.len()];
                target
                    .reinterpret_cast_mut::<half::f16>()
                    .convert_from_f32_slice(source);
            }
        }
        layouts.push(layout);
    }

    let pack_block = |block: &Block| {
        let runs = block.runs.iter();
        Block {
            runs: runs
                .flat_map(|&run| cut_run(run, &spans[block.weights]))
                .collect(),
            ..*block
        }
    };
    Packed {
        values,
        matrices: layouts,
        blocks: blocks.iter().map(pack_block).collect(),
    }
}

/// For each matrix, its spans in order.
fn spans_of_each(matrices: &[HostMatrix], blocks: &[Block]) -> Vec<Vec<Span>> {
    let mut cuts: Vec<Vec<usize>> = matrices.iter().map(|matrix| vec![matrix.cols]).collect();
    for block in blocks {
        cuts[block.weights].extend(block.runs.iter().map(|run| run.depth));
    }
    let spans_between = |mut cuts: Vec<usize>| {
        cuts.sort_unstable();
        cuts.dedup();
        let mut spans: Vec<Span> = Vec::new();
        for pair in cuts.windows(2) {
            spans.push(Span {
                start: pair[0],
                end: pair[1],
                packed_start: spans.last().map_or(0, Span::packed_end),
            });
        }
        spans
    };
    cuts.into_iter().map(spans_between).collect()
}

/// The part of a run that lies in each span. The run starts where one of them does.
fn cut_run(run: Run, spans: &[Span]) -> impl Iterator<Item = Run> {
    let end = run.depth + run.width;
    let first = spans.partition_point(|span| span.start < run.depth);
    let covered = spans[first..]
        .iter()
        .take_while(move |span| span.start < end);
    covered.map(move |span| Run {
        tap: run.tap,
        column: run.column + (span.start - run.depth),
        width: span.end.min(end) - span.start,
        depth: span.packed_start,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_starts_aligned_and_keeps_its_weights() {
        let values: Vec<f32> = (0..40).map(|value| value as f32).collect();
        let matrix = HostMatrix {
            values: &values,
            rows: 2,
            cols: 20,
        };
        let block_of = |depth, width| Block {
            weights: 0,
            target: 0,
            runs: vec![Run {
                tap: 0,
                column: 100,
                width,
                depth,
            }],
        };
        let blocks = [block_of(0, 20), block_of(3, 10), block_of(11, 2)];
        let packed = in_f16(&[matrix], &blocks);

        for (block, original) in packed.blocks.iter().zip(&blocks) {
            let original = original.runs[0];
            let mut column = original.column;
            for run in &block.runs {
                let start = packed.matrices[0].at(1, run.depth);
                assert_eq!(start % HALVES_PER_COPY, 0);
                assert_eq!(run.column, column);
                let got = packed.values[start..][..run.width].reinterpret_cast::<half::f16>();
                let depth = original.depth + column - original.column;
                assert_eq!(got.to_f32_vec(), values[20 + depth..][..run.width]);
                column += run.width;
            }
            assert_eq!(column, original.column + original.width);
        }
    }
}
