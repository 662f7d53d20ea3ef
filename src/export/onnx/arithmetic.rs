//! The operations that make each row from one row.

use std::sync::Arc;

use super::draft::{Draft, Value};
use super::proto::Element;
use crate::error::{Result, ensure};
use crate::graph::{Linear, gcd};
use crate::limits;
use crate::matrix::Matrix;
use crate::ops::{Binary, Block, Group, Reduction, RowOp, Stage, Unary};

/// A table of `rows` lists of `width` indexes, all `filler` so far.
fn index_table(rows: usize, width: usize, filler: usize) -> Result<Vec<i64>> {
    let limit = limits::DERIVED_ENTRIES;
    ensure!(
        rows.saturating_mul(width) <= limit,
        "it needs a table of more columns than the limit of {limit}"
    );
    Ok(vec![filler as i64; rows * width])
}

impl Draft {
    /// Gives each row this shape.
    fn shaped(&mut self, x: Value, row: &[usize]) -> Value {
        let shape: Vec<i64> = [0, 0].iter().chain(row).map(|&size| size as i64).collect();
        self.with_ints("Reshape", x, &shape)
    }

    /// Picks pieces of `unit` columns by a table with `rows` rows. The piece after the last is all `filler`.
    fn pieces(
        &mut self,
        mut x: Value,
        [mut dim, unit]: [usize; 2],
        table: &[i64],
        rows: usize,
        filler: f32,
    ) -> Value {
        if table.contains(&((dim / unit) as i64)) {
            let (pads, filler) = (self.ints(&[0, 0, 0, 0, 0, unit as i64]), self.float(filler));
            (x, dim) = (self.op("Pad", &[x, pads, filler]), dim + unit);
        }
        let (x, indexes) = (self.shaped(x, &[dim / unit, unit]), self.ints(table));
        let picked = self.gather(x, indexes, 2);
        self.shaped(picked, &[rows, table.len() / rows * unit])
    }

    pub fn multiply(
        &mut self,
        x: Value,
        dim: usize,
        Linear { weights, blocks }: &Linear,
    ) -> Result<Value> {
        let mut parts = Vec::new();
        for blocks in blocks.chunk_by(|left, right| left.weights == right.weights) {
            let matrix = &weights[blocks[0].weights];
            match blocks {
                _ if matrix.rows() == 0 => {}
                [Block { runs, .. }] if runs.len() == 1 && runs[0].width == matrix.cols() => {
                    let factors = [
                        self.columns(x, dim, runs[0].column, runs[0].width),
                        self.weights(matrix),
                    ];
                    parts.push(self.op("MatMul", &factors));
                }
                _ => parts.push(self.convolve(x, dim, matrix, blocks)?),
            }
        }
        Ok(self.side_by_side(&parts))
    }

    /// Lays out the patch of each block, and multiplies them all at once.
    fn convolve(
        &mut self,
        x: Value,
        dim: usize,
        filters: &Arc<Matrix>,
        blocks: &[Block],
    ) -> Result<Value> {
        let sizes = blocks
            .iter()
            .flat_map(|block| &block.runs)
            .flat_map(|run| [run.column, run.width, run.depth]);
        let unit = sizes.fold(gcd(dim, filters.cols()), gcd);
        let width = filters.cols() / unit;
        let mut table = index_table(blocks.len(), width, dim / unit)?;
        for (patch, block) in table.chunks_mut(width.max(1)).zip(blocks) {
            for run in &block.runs {
                let pieces = &mut patch[run.depth / unit..][..run.width / unit];
                pieces
                    .iter_mut()
                    .zip(run.column / unit..)
                    .for_each(|(index, piece)| *index = piece as i64);
            }
        }
        let factors = [
            self.pieces(x, [dim, unit], &table, blocks.len(), 0.0),
            self.weights(filters),
        ];
        let product = self.op("MatMul", &factors);
        Ok(self.shaped(product, &[blocks.len() * filters.rows()]))
    }

    pub fn row_op(&mut self, x: Value, dim: usize, op: &RowOp) -> Result<Value> {
        Ok(match op {
            RowOp::Gather(columns) => {
                let columns = self.ints(
                    &columns
                        .iter()
                        .map(|&column| column.into())
                        .collect::<Vec<_>>(),
                );
                self.gather(x, columns, 2)
            }
            RowOp::Reduce(reduction, groups) => self.reduce_groups(x, dim, *reduction, groups)?,
            RowOp::Softmax { sizes, log } => {
                let (mut parts, mut start) = (Vec::new(), 0);
                for equal in sizes.chunk_by(u32::eq) {
                    let (count, size) = (equal.len(), equal[0] as usize);
                    let blocks = self.columns(x, dim, start, count * size);
                    let blocks = if count > 1 {
                        self.shaped(blocks, &[count, size])
                    } else {
                        blocks
                    };
                    let shares = self.op(if *log { "LogSoftmax" } else { "Softmax" }, &[blocks]);
                    parts.push(if count > 1 {
                        self.shaped(shares, &[count * size])
                    } else {
                        shares
                    });
                    start += count * size;
                }
                self.side_by_side(&parts)
            }
            &RowOp::Normalize {
                block,
                rms,
                floor,
                append_log,
            } => {
                let blocks = self.shaped(x, &[dim / block, block]);
                let sums = self.with_ints("ReduceSumSquare", blocks, &[3]);
                let steps = [
                    Unary::Times(1.0 / block as f32),
                    Unary::floor(floor),
                    Unary::AbsPow(0.5),
                ];
                let root = steps.into_iter().fold(sums, |x, step| self.map(x, step));
                let rms = self.float(rms);
                let factor = self.op("Div", &[rms, root]);
                let mut y = self.op("Mul", &[blocks, factor]);
                if append_log {
                    let log = self.op("Log", &[root]);
                    y = self.op_with("Concat", &[y, log], "axis", 3);
                }
                self.shaped(y, &[dim + usize::from(append_log) * dim / block])
            }
            RowOp::SumToOne => {
                let (sum, one) = (self.with_ints("ReduceSum", x, &[2]), self.float(1.0));
                let is_positive = self.with_float("Greater", sum, 0.0);
                let divisor = self.op("Where", &[is_positive, sum, one]);
                self.op("Div", &[x, divisor])
            }
        })
    }

    fn reduce_groups(
        &mut self,
        x: Value,
        dim: usize,
        reduction: Reduction,
        groups: &[Group],
    ) -> Result<Value> {
        let (count, size) = (
            groups.len(),
            groups
                .iter()
                .map(|group| group.count as usize)
                .fold(1, usize::max),
        );
        let filler = if matches!(reduction, Reduction::Max | Reduction::LogSum) {
            f32::NEG_INFINITY
        } else {
            0.0
        };
        let mut table = index_table(count, size, dim)?;
        for (members, group) in table.chunks_mut(size).zip(groups) {
            members
                .iter_mut()
                .zip(group.columns())
                .for_each(|(index, column)| *index = column as i64);
        }
        let lies_as = |place: &dyn Fn(usize) -> usize| {
            table.len() == dim
                && table
                    .iter()
                    .enumerate()
                    .all(|(at, &column)| column as usize == place(at))
        };
        let (members, axis) = if lies_as(&|at| at) {
            (self.shaped(x, &[count, size]), 3)
        } else if lies_as(&|at| at % size * count + at / size) {
            (self.shaped(x, &[size, count]), 2)
        } else {
            (self.pieces(x, [dim, 1], &table, count, filler), 3)
        };
        let (before, kind, after) = match reduction {
            Reduction::Sum => (vec![], "ReduceSum", None),
            Reduction::Max => (vec![], "ReduceMax", None),
            Reduction::LogSum => (vec![], "ReduceLogSumExp", None),
            Reduction::Norm(0.0) => (
                vec![Unary::AbsPow(1.0), Unary::Above(0.0)],
                "ReduceSum",
                None,
            ),
            Reduction::Norm(2.0) => (vec![], "ReduceL2", None),
            Reduction::Norm(f32::INFINITY) => (vec![Unary::AbsPow(1.0)], "ReduceMax", None),
            Reduction::Norm(p) => (
                vec![Unary::AbsPow(p)],
                "ReduceSum",
                Some(Unary::AbsPow(p.recip())),
            ),
        };
        let inputs = [
            before
                .into_iter()
                .fold(members, |x, step| self.map(x, step)),
            self.ints(&[axis]),
        ];
        let reduced = self.op_with(kind, &inputs, "keepdims", 0);
        Ok(after.map_or(reduced, |step| self.map(reduced, step)))
    }

    pub fn stages(&mut self, x: Value, stages: &[Stage], operands: Vec<Value>) -> Value {
        let mut operands = operands.into_iter();
        stages.iter().fold(x, |x, stage| {
            let (op, y) = match stage {
                Stage::Map(function) => return self.map(x, *function),
                Stage::Scale(factors) => (Binary::Mul, self.floats(factors)),
                Stage::Shift(terms) => (Binary::Add, self.floats(terms)),
                Stage::With(op) => (
                    *op,
                    operands.next().expect("each such stage has an operand"),
                ),
            };
            match op {
                Binary::Add => self.op("Add", &[x, y]),
                Binary::Mul => self.op("Mul", &[x, y]),
                Binary::Max => self.op("Max", &[x, y]),
                Binary::Assign => y,
            }
        })
    }

    fn map(&mut self, x: Value, function: Unary) -> Value {
        match function {
            Unary::Sigmoid => self.op("Sigmoid", &[x]),
            Unary::Tanh => self.op("Tanh", &[x]),
            Unary::Exp => self.op("Exp", &[x]),
            Unary::Log => self.op("Log", &[x]),
            Unary::SoftHinge => self.op("Softplus", &[x]),
            Unary::AbsPow(power) => self.abs_pow(x, power),
            Unary::RELU => self.op("Relu", &[x]),
            Unary::Clamp(low, high) => {
                let [low, high] = [low, high].map(|bound| self.float(bound));
                self.op("Clip", &[x, low, high])
            }
            Unary::Above(threshold) => {
                let is_above = self.with_float("Greater", x, threshold);
                self.cast(is_above, Element::Float)
            }
            Unary::Times(factor) => self.with_float("Mul", x, factor),
            Unary::Plus(term) => self.with_float("Add", x, term),
        }
    }

    fn abs_pow(&mut self, x: Value, power: f32) -> Value {
        let size = self.op("Abs", &[x]);
        let raised = match power {
            1.0 => size,
            0.5 => self.op("Sqrt", &[size]),
            -1.0 => self.op("Reciprocal", &[size]),
            _ => self.with_float("Pow", size, power),
        };
        if power >= 0.0 {
            return raised;
        }
        let is_zero = self.with_float("Equal", size, 0.0);
        self.op("Where", &[is_zero, size, raised])
    }
}
