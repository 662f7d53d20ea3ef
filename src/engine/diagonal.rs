//! Finds layers that are stored as dense but whose weights are block-diagonal, and multiplies by
//! the blocks alone.
//!
//! Pruning, or a conversion from a block layer, can leave a matrix that is zero outside some
//! blocks along its diagonal. The rows are scanned from the top. A row starts a new block if all
//! its non-zero values lie to the right of the block so far:
//!
//! ```text
//! # # . . . .      block 0: rows 0..3, columns 0..3
//! . # # . . .
//! . . . . . .      a row of zeros joins the block above it
//! . . . . # #      block 1: rows 3..5, columns 4..6
//! . . . . # .
//! ```
//!
//! Each block is then a small dense matrix. Column 3 above is never read.

use std::ops::Range;
use std::sync::Arc;

use crate::graph::{Graph, Linear, Op};
use crate::matrix::Matrix;
use crate::ops::{Block, Run};
use crate::tuning;

/// Where a block lies in a weight matrix.
#[derive(Default)]
struct Rectangle {
    rows: Range<usize>,
    cols: Range<usize>,
}

/// Replaces each dense multiply by its diagonal blocks, where that saves enough work.
pub fn split_diagonal_layers(graph: &mut Graph) {
    for node in &mut graph.nodes {
        if let Op::Linear(linear) = &mut node.op
            && let Some(in_blocks) = split(linear)
        {
            *linear = in_blocks;
        }
    }
}

/// The same multiply as blocks, if it is dense and the blocks are worth having.
fn split(linear: &Linear) -> Option<Linear> {
    let [matrix] = &linear.weights[..] else {
        return None;
    };
    let [dense_block] = &linear.blocks[..] else {
        return None;
    };
    let rectangles = find_rectangles(matrix);
    if !saves_enough_work(&rectangles, matrix) {
        return None;
    }

    let mut weights = Vec::new();
    let mut blocks = Vec::new();
    for Rectangle { rows, cols } in rectangles {
        let runs = dense_block.runs.iter();
        blocks.push(Block {
            weights: weights.len(),
            target: dense_block.target + rows.start,
            runs: runs.filter_map(|run| clip_run(run, &cols)).collect(),
        });
        weights.push(Arc::new(matrix.part(rows, cols)));
    }
    Some(Linear { weights, blocks })
}

/// Rectangles that share out all the rows of `matrix`, and hold all its non-zero values.
fn find_rectangles(matrix: &Matrix) -> Vec<Rectangle> {
    let mut rectangles = Vec::new();
    let mut current = Rectangle::default();
    for row in 0..matrix.rows() {
        if let Some(cols) = non_zero_columns(matrix.row(row)) {
            if current.cols.is_empty() {
                current.cols = cols;
            } else if cols.start >= current.cols.end {
                rectangles.push(current);
                current = Rectangle {
                    rows: row..row,
                    cols,
                };
            } else {
                current.cols.start = current.cols.start.min(cols.start);
                current.cols.end = current.cols.end.max(cols.end);
            }
        }
        current.rows.end = row + 1;
    }
    rectangles.push(current);
    rectangles
}

/// The columns from the first non-zero value to the last.
fn non_zero_columns(values: &[f32]) -> Option<Range<usize>> {
    let first = values.iter().position(|&value| value != 0.0)?;
    let last = values.iter().rposition(|&value| value != 0.0)?;
    Some(first..last + 1)
}

fn saves_enough_work(rectangles: &[Rectangle], matrix: &Matrix) -> bool {
    let mut block_work = 0;
    for Rectangle { rows, cols } in rectangles {
        block_work += rows.len().next_multiple_of(tuning::DIAGONAL_BLOCK_ROWS) * cols.len();
    }
    let dense_work = matrix.rows() * matrix.cols();
    // A matrix of nothing but zeros has no block, and stays dense.
    block_work > 0 && block_work as f64 <= tuning::MAX_DIAGONAL_WORK * dense_work as f64
}

/// The part of `run` that meets the weights' columns `cols`, as a run of the matrix that holds
/// those columns alone.
fn clip_run(run: &Run, cols: &Range<usize>) -> Option<Run> {
    let start = run.depth.max(cols.start);
    let end = (run.depth + run.width).min(cols.end);
    if start >= end {
        return None;
    }
    Some(Run {
        tap: run.tap,
        column: run.column + (start - run.depth),
        width: end - start,
        depth: start - cols.start,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Splits a 64 x 80 layer that is non-zero where `is_set(row, col)`.
    fn split_layer(is_set: impl Fn(usize, usize) -> bool) -> Option<Linear> {
        let weights = Matrix::from_fn(64, 80, |row, col| f32::from(is_set(row, col)));
        split(&Linear::dense(weights))
    }

    #[test]
    fn each_block_keeps_its_own_inputs_and_outputs() {
        // The last row of each block is all zeros.
        let linear = split_layer(|row, col| row / 16 == col / 20 && row % 16 != 15).unwrap();
        assert_eq!(linear.weights.len(), 4);
        assert_eq!(linear.blocks.len(), 4);
        for (index, block) in linear.blocks.iter().enumerate() {
            let weights = &linear.weights[block.weights];
            assert_eq!((weights.rows(), weights.cols()), (16, 20));
            assert_eq!(block.target, 16 * index);
            let inputs = Run {
                tap: 0,
                column: 20 * index,
                width: 20,
                depth: 0,
            };
            assert_eq!(block.runs, [inputs]);
        }
    }

    #[test]
    fn a_layer_stays_dense_where_blocks_save_no_work() {
        assert!(split_layer(|row, col| (row + col) % 7 == 0).is_none());
        assert!(split_layer(|_, _| false).is_none());
    }
}
