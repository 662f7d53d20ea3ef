//! Builds multiplies: dense, block-diagonal and convolutional. All three are one [`Op::Linear`].

use std::sync::Arc;

use super::{Builder, check_dim, check_dims_match};
use crate::error::{Result, ensure};
use crate::graph::{Expr, Linear, Op, Weights};
use crate::matrix::Matrix;
use crate::ops::{Block, Run};

/// The table entries that [`Builder::count_table`] counts for each run and block of a convolution:
/// about their sizes in machine words.
const ENTRIES_PER_RUN: usize = 4;
const ENTRIES_PER_BLOCK: usize = 8;

/// Part of what a filter covers at one position. The `width` input columns from `column` on are
/// multiplied by the filter's columns from `depth` on.
#[derive(Clone, Copy)]
pub struct Term {
    pub column: usize,
    pub width: usize,
    pub depth: usize,
}

impl Builder {
    /// Multiplies by `weights`, which has one row for each output column.
    pub fn linear(&mut self, input: Expr, weights: impl Into<Weights>) -> Result<Expr> {
        self.block_diagonal(input, vec![weights])
    }

    /// Multiplies by `weights`, and adds `bias`.
    pub fn affine(
        &mut self,
        input: Expr,
        weights: impl Into<Weights>,
        bias: impl Into<Weights>,
    ) -> Result<Expr> {
        let product = self.linear(input, weights)?;
        self.shift(product, bias)
    }

    /// Multiplies consecutive ranges of the input's columns, each by its own matrix.
    pub fn block_diagonal(
        &mut self,
        input: Expr,
        weights: Vec<impl Into<Weights>>,
    ) -> Result<Expr> {
        let weights: Vec<_> = weights
            .into_iter()
            .map(|block| self.matrix_of(block.into()))
            .collect();
        let mut blocks = Vec::new();
        let mut input_columns = 0;
        let mut output_columns = 0;
        for (index, matrix) in weights.iter().enumerate() {
            blocks.push(Block {
                weights: index,
                target: output_columns,
                runs: vec![Run::of_whole_matrix(input_columns, matrix.cols())],
            });
            input_columns += matrix.cols();
            output_columns += matrix.rows();
        }
        ensure!(
            input_columns == input.dim(),
            "dimension mismatch: the weights have {input_columns} columns, but the input has {}",
            input.dim()
        );
        let linear = Linear { weights, blocks };
        self.push(output_columns, Op::Linear(linear), vec![input])
    }

    /// A block-diagonal multiply whose `count` equal blocks lie one above the other in `stack`.
    pub fn stacked_blocks(&mut self, input: Expr, stack: &Weights, count: usize) -> Result<Expr> {
        ensure!(
            count > 0 && stack.rows() >= count && stack.rows().is_multiple_of(count),
            "{} rows do not make {count} equal blocks",
            stack.rows()
        );
        let block_rows = stack.rows() / count;
        let mut weights = Vec::new();
        for block in 0..count {
            let rows = block * block_rows..(block + 1) * block_rows;
            weights.push(stack.part(rows, 0..stack.cols()));
        }
        self.block_diagonal(input, weights)
    }

    /// Applies `filters`, one to a row, at each of `positions`. The outputs of the positions lie
    /// side by side. `bias` has a value for each filter, or is empty.
    ///
    /// `terms_at(position)` says which input columns the filters cover there. A filter's column
    /// that is in no term adds nothing, which is how padding with zeros is expressed.
    pub fn convolve<Terms: IntoIterator<Item = Term>>(
        &mut self,
        input: Expr,
        filters: impl Into<Weights>,
        bias: impl Into<Weights>,
        positions: usize,
        terms_at: impl Fn(usize) -> Terms,
    ) -> Result<Expr> {
        let filters = self.matrix_of(filters.into());
        let bias = bias.into();
        let dim = positions.saturating_mul(filters.rows());
        check_dim(dim)?;
        let mut blocks = Vec::new();
        for position in 0..positions {
            let runs = self.runs_of(terms_at(position), input.dim(), filters.cols())?;
            self.count_table(&[ENTRIES_PER_BLOCK])?;
            blocks.push(Block {
                weights: 0,
                target: position * filters.rows(),
                runs,
            });
        }
        let weights = vec![filters.clone()];
        let product = self.push(dim, Op::Linear(Linear { weights, blocks }), vec![input])?;
        if bias.is_empty() {
            return Ok(product);
        }
        check_dims_match("the bias", bias.len(), filters.rows())?;
        let bias_at_all_positions = self.repeated(&bias, dim)?;
        self.shift(product, bias_at_all_positions)
    }

    /// The matrix for a multiply. If it has a formula, the graph keeps that.
    fn matrix_of(&mut self, weights: Weights) -> Arc<Matrix> {
        let matrix = weights.matrix().clone();
        if weights.is_traced() {
            self.traced.push(weights);
        }
        matrix
    }

    /// Checks the terms of one position, and joins neighbouring terms into longer runs.
    fn runs_of(
        &mut self,
        terms: impl IntoIterator<Item = Term>,
        input_dim: usize,
        filter_dim: usize,
    ) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = Vec::new();
        for term in terms {
            self.count_table(&[ENTRIES_PER_RUN])?;
            let fits_input = term.column.saturating_add(term.width) <= input_dim;
            let fits_filter = term.depth.saturating_add(term.width) <= filter_dim;
            ensure!(
                fits_input && fits_filter,
                "filters of {filter_dim} columns and an input of {input_dim} do not fit the \
                 convolution's sizes"
            );
            if let Some(last) = runs.last_mut()
                && last.column + last.width == term.column
                && last.depth + last.width == term.depth
            {
                last.width += term.width;
            } else {
                runs.push(Run {
                    tap: 0,
                    column: term.column,
                    width: term.width,
                    depth: term.depth,
                });
            }
        }
        Ok(runs)
    }
}
