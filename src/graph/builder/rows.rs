//! Builds the operations that work across the columns of one row.

use super::{Builder, check_dim, check_dims_match};
use crate::error::{Result, bail, ensure};
use crate::graph::{Expr, Op};
use crate::ops::{Group, Reduction, RowOp};

/// The table entries that [`Builder::count_table`] counts for one group of a reduction: its start,
/// count and step.
const ENTRIES_PER_GROUP: usize = 3;

/// `count` columns of a reduction's input: `start`, `start + step`, and so on.
#[derive(Clone, Copy)]
pub struct ColumnGroup {
    pub start: usize,
    pub count: usize,
    pub step: usize,
}

impl ColumnGroup {
    /// `count` columns side by side, from `start` on.
    pub fn neighbours(start: usize, count: usize) -> Self {
        Self {
            start,
            count,
            step: 1,
        }
    }
}

impl Builder {
    /// Makes `dim` columns, of which column `c` is the input's column `column_of(c)`.
    pub fn gather(
        &mut self,
        input: Expr,
        dim: usize,
        column_of: impl Fn(usize) -> usize,
    ) -> Result<Expr> {
        check_dim(dim)?;
        self.count_table(&[dim])?;
        let input_dim = input.dim();
        let mut columns = Vec::with_capacity(dim);
        for column in (0..dim).map(column_of) {
            if column >= input_dim {
                bail!("the column index {column} is beyond the input's dimension of {input_dim}");
            }
            columns.push(column as u32);
        }
        self.push(dim, Op::Row(RowOp::Gather(columns)), vec![input])
    }

    /// Repeats each column `times` times: `a b` becomes `a a b b`.
    pub fn stretch(&mut self, input: Expr, times: usize) -> Result<Expr> {
        let dim = input.dim().saturating_mul(times);
        self.gather(input, dim, |column| column / times)
    }

    /// Makes `dim` columns, of which column `c` reduces the input's columns `group_of(c)`.
    /// `group_of` is called once for each column, in order.
    pub fn reduce(
        &mut self,
        input: Expr,
        reduction: Reduction,
        dim: usize,
        group_of: impl FnMut(usize) -> ColumnGroup,
    ) -> Result<Expr> {
        check_dim(dim)?;
        self.count_table(&[dim, ENTRIES_PER_GROUP])?;
        let mut groups = Vec::new();
        for ColumnGroup { start, count, step } in (0..dim).map(group_of) {
            let last = start.saturating_add(count.saturating_sub(1).saturating_mul(step));
            ensure!(
                last < input.dim(),
                "a group reaches column {last}, but the input's dimension is {}",
                input.dim()
            );
            groups.push(Group {
                start: start as u32,
                count: count as u32,
                // With one column or none, the step is not part of `last`. It is then unchecked,
                // and might not fit in 32 bits.
                step: if count > 1 { step as u32 } else { 1 },
            });
        }
        self.push(dim, Op::Row(RowOp::Reduce(reduction, groups)), vec![input])
    }

    /// `dim` zeros that exist at exactly the times at which `input` does. Each is a sum of no
    /// columns.
    ///
    /// A constant exists at all times. Adding these zeros limits it to the times of `input`.
    pub fn zeros_during(&mut self, input: Expr, dim: usize) -> Result<Expr> {
        self.reduce(input, Reduction::Sum, dim, |_| {
            ColumnGroup::neighbours(0, 0)
        })
    }

    /// Cuts the columns into `dim` equal groups of neighbours, and reduces each group.
    pub fn reduce_equally(
        &mut self,
        input: Expr,
        reduction: Reduction,
        dim: usize,
    ) -> Result<Expr> {
        ensure!(
            dim > 0 && input.dim().is_multiple_of(dim),
            "the output dimension {dim} does not divide the input's {}",
            input.dim()
        );
        let size = input.dim() / dim;
        self.reduce(input, reduction, dim, |group| {
            ColumnGroup::neighbours(group * size, size)
        })
    }

    /// Cuts the columns into groups of neighbours with these sizes, and sums each group.
    pub fn sum_groups(&mut self, input: Expr, sizes: &[usize]) -> Result<Expr> {
        check_dims_match("the list of groups", sizes.iter().sum(), input.dim())?;
        let mut next_start = 0;
        self.reduce(input, Reduction::Sum, sizes.len(), |group| {
            let start = next_start;
            next_start += sizes[group];
            ColumnGroup::neighbours(start, sizes[group])
        })
    }

    /// Cuts the columns into blocks with these sizes, and takes the softmax of each, or its log.
    pub fn softmax(&mut self, input: Expr, sizes: &[usize], log: bool) -> Result<Expr> {
        let dim = input.dim();
        check_dims_match("the list of blocks", sizes.iter().sum(), dim)?;
        let sizes = sizes.iter().map(|&size| size as u32).collect();
        self.push(dim, Op::Row(RowOp::Softmax { sizes, log }), vec![input])
    }

    /// Scales each `block` of columns to the root mean square `rms`. A block's mean square counts
    /// as at least `floor`. With `append_log`, each block is followed by the log of its old RMS.
    pub fn normalize(
        &mut self,
        input: Expr,
        block: usize,
        rms: f32,
        floor: f32,
        append_log: bool,
    ) -> Result<Expr> {
        let mut dim = input.dim();
        ensure!(
            block > 0 && dim.is_multiple_of(block),
            "a block of {block} does not divide the dimension {dim}"
        );
        if append_log {
            dim += dim / block;
        }
        let op = RowOp::Normalize {
            block,
            rms,
            floor,
            append_log,
        };
        self.push(dim, Op::Row(op), vec![input])
    }

    /// Divides each row by its sum, if that is positive.
    pub fn sum_to_one(&mut self, input: Expr) -> Result<Expr> {
        self.push(input.dim(), Op::Row(RowOp::SumToOne), vec![input])
    }
}
