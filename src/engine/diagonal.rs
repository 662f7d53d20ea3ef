//! Finds the dense layers whose weights are zero outside some blocks along the diagonal, and multiplies by those alone.

use std::ops::Range;
use std::sync::Arc;

use crate::graph::{Graph, Linear, Op};
use crate::matrix::Matrix;
use crate::ops::{Block, Run};

/// The blocks must leave at most this share of the work. `cargo bench --bench pruned` measures the outcome.
const MOST_WORK: f64 = 0.7;
/// Kernels make this many outputs at once, so a block of fewer costs as much.
const LANES: usize = 16;

pub fn find_blocks(graph: &mut Graph) {
    for node in &mut graph.nodes {
        if let Op::Linear(linear) = &mut node.op
            && let Some(blocks) = split(linear)
        {
            *linear = blocks;
        }
    }
}

/// The rows and columns of each block. A row begins a new one if all its values lie beyond the last.
fn spans(matrix: &Matrix) -> Vec<(Range<usize>, Range<usize>)> {
    let mut spans = vec![(0..0, 0..0)];
    for row in 0..matrix.rows() {
        let (values, last) = (matrix.row(row), spans.len() - 1);
        let (rows, cols): &mut (Range<usize>, Range<usize>) = &mut spans[last];
        if let Some(start) = values.iter().position(|&value| value != 0.0) {
            let end = 1 + values
                .iter()
                .rposition(|&value| value != 0.0)
                .unwrap_or(start);
            if cols.end > 0 && start >= cols.end {
                spans.push((row..row + 1, start..end));
                continue;
            }
            *cols = if cols.end == 0 {
                start..end
            } else {
                cols.start.min(start)..cols.end.max(end)
            };
        }
        rows.end = row + 1;
    }
    spans
}

fn split(linear: &Linear) -> Option<Linear> {
    let ([matrix], [whole]) = (&linear.weights[..], &linear.blocks[..]) else {
        return None;
    };
    let spans = spans(matrix);
    let work: usize = spans
        .iter()
        .map(|(rows, cols)| rows.len().next_multiple_of(LANES) * cols.len())
        .sum();
    if work == 0 || work as f64 > MOST_WORK * matrix.as_slice().len() as f64 {
        return None;
    }
    let block = |(index, (rows, cols)): (usize, (Range<usize>, Range<usize>))| {
        let inside = |run: &Run| {
            let (start, end) = (
                run.depth.max(cols.start),
                (run.depth + run.width).min(cols.end),
            );
            let column = run.column + (start - run.depth);
            (start < end).then(|| Run {
                tap: run.tap,
                column,
                width: end - start,
                depth: start - cols.start,
            })
        };
        let weights = Matrix::from_fn(rows.len(), cols.len(), |row, col| {
            matrix[(rows.start + row, cols.start + col)]
        });
        let runs = whole.runs.iter().filter_map(inside).collect();
        (
            Arc::new(weights),
            Block {
                weights: index,
                target: whole.target + rows.start,
                runs,
            },
        )
    };
    let (weights, blocks) = spans.into_iter().enumerate().map(block).unzip();
    Some(Linear { weights, blocks })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_found_only_where_they_save_work() {
        let shapes = |is_set: fn(usize, usize) -> bool| {
            let weights = vec![Arc::new(Matrix::from_fn(64, 80, |row, col| {
                f32::from(is_set(row, col))
            }))];
            let runs = vec![Run {
                tap: 0,
                column: 0,
                width: 80,
                depth: 0,
            }];
            let found = split(&Linear {
                weights,
                blocks: vec![Block {
                    weights: 0,
                    target: 0,
                    runs,
                }],
            })?;
            Some(
                found
                    .weights
                    .iter()
                    .map(|block| (block.rows(), block.cols()))
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(
            shapes(|row, col| row / 16 == col / 20 && row % 16 != 15),
            Some(vec![(16, 20); 4])
        );
        assert_eq!(shapes(|row, col| (row + col) % 7 == 0), None);
        assert_eq!(shapes(|_, _| false), None);
    }
}
