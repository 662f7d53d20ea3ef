//! The operations that make each output row from one input row: multiplies, row operations and
//! stages. None of them looks at times or masks.
//!
//! An `input` is a tensor `[batch, times, dim]`. To work on blocks of columns, its rows are
//! reshaped into matrices, `[batch, times, blocks, columns of a block]`, and flattened afterwards.

use std::sync::Arc;

use super::COLUMN_AXIS;
use super::draft::{Draft, Value};
use super::proto::Element;
use crate::error::{Result, ensure};
use crate::graph::{Linear, gcd};
use crate::limits;
use crate::matrix::Matrix;
use crate::ops::{Binary, Block, Group, Reduction, RowOp, Stage, Unary};

// The two axes of a row that has been reshaped into a matrix.
const OUTER_AXIS: i64 = 2;
const INNER_AXIS: i64 = 3;

/// Says how to make a matrix out of the columns of an input row, for a `Gather` to carry out.
///
/// The input is cut into *pieces* of equal width, and the table lists the pieces of each row of the
/// matrix. The index one past the input's last piece stands for a piece of padding.
///
/// ```text
/// input, in pieces of 2    table    matrix, with . for padding
/// a b | c d | e f          0 1      a b c d
///                          2 3      e f . .
/// ```
struct GatherTable {
    /// The indexes, row after row.
    indexes: Vec<i64>,
    rows: usize,
    pieces_per_row: usize,
    piece_width: usize,
    /// The number of pieces in the input.
    input_pieces: usize,
}

impl GatherTable {
    /// A table of nothing but padding, for a matrix of `rows` by `cols`. `piece_width` divides both
    /// `cols` and `input_dim`.
    fn new(rows: usize, cols: usize, input_dim: usize, piece_width: usize) -> Result<Self> {
        let pieces_per_row = cols / piece_width;
        let input_pieces = input_dim / piece_width;
        let limit = limits::DERIVED_ENTRIES;
        ensure!(
            rows.saturating_mul(pieces_per_row) <= limit,
            "it needs a table of more columns than the limit of {limit}"
        );
        Ok(Self {
            indexes: vec![input_pieces as i64; rows * pieces_per_row],
            rows,
            pieces_per_row,
            piece_width,
            input_pieces,
        })
    }

    /// The table of a convolution, in which each [`Block`] is one position of the filters. It has a
    /// row for each block, with the input columns that the filters cover there: its *patch*.
    fn of_patches(blocks: &[Block], patch_dim: usize, input_dim: usize) -> Result<Self> {
        // The widest pieces that no run cuts through give the shortest table.
        let mut piece_width = gcd(input_dim, patch_dim);
        for run in blocks.iter().flat_map(|block| &block.runs) {
            for size in [run.column, run.width, run.depth] {
                piece_width = gcd(piece_width, size);
            }
        }
        let mut table = Self::new(blocks.len(), patch_dim, input_dim, piece_width)?;
        for (row, block) in blocks.iter().enumerate() {
            for run in &block.runs {
                let first_place = run.depth / piece_width;
                let first_piece = run.column / piece_width;
                for offset in 0..run.width / piece_width {
                    table.set(row, first_place + offset, first_piece + offset);
                }
            }
        }
        Ok(table)
    }

    /// A row for each group, with its columns. Smaller groups are padded to the size of the largest.
    fn of_groups(groups: &[Group], input_dim: usize) -> Result<Self> {
        let sizes = groups.iter().map(|group| group.count as usize);
        let largest = sizes.fold(1, usize::max);
        let mut table = Self::new(groups.len(), largest, input_dim, 1)?;
        for (row, group) in groups.iter().enumerate() {
            for (place, column) in group.columns().enumerate() {
                table.set(row, place, column);
            }
        }
        Ok(table)
    }

    fn set(&mut self, row: usize, place: usize, piece: usize) {
        self.indexes[row * self.pieces_per_row + place] = piece as i64;
    }

    fn has_padding(&self) -> bool {
        self.indexes.contains(&(self.input_pieces as i64))
    }

    /// Whether the matrix is the whole input, laid out with these strides. A reshape then does the
    /// work of the `Gather`.
    fn is_strided_input(&self, row_stride: usize, place_stride: usize) -> bool {
        self.indexes.len() == self.input_pieces
            && self.indexes.iter().enumerate().all(|(entry, &piece)| {
                let row = entry / self.pieces_per_row;
                let place = entry % self.pieces_per_row;
                piece as usize == row * row_stride + place * place_stride
            })
    }
}

/// Rearranging the columns of a row.
impl Draft {
    /// Gives each row the shape `row_shape`.
    pub fn reshape_rows(&mut self, input: Value, row_shape: &[usize]) -> Value {
        // To `Reshape`, a size of 0 means that the axis stays as it is.
        let mut shape = vec![0, 0];
        shape.extend(row_shape.iter().map(|&size| size as i64));
        self.op_with_ints("Reshape", input, &shape)
    }

    /// Turns each row into the matrix that `table` describes, with `padding` in its gaps.
    fn gather_matrix(&mut self, mut input: Value, table: &GatherTable, padding: f32) -> Value {
        let mut piece_count = table.input_pieces;
        if table.has_padding() {
            // `Pad` takes the amounts before each of the three axes, and then those after.
            let amounts = self.ints(&[0, 0, 0, 0, 0, table.piece_width as i64]);
            let padding = self.float(padding);
            input = self.op("Pad", &[input, amounts, padding]);
            piece_count += 1;
        }
        let pieces = self.reshape_rows(input, &[piece_count, table.piece_width]);
        let indexes = self.ints(&table.indexes);
        let picked = self.gather(pieces, indexes, OUTER_AXIS);
        let cols = table.pieces_per_row * table.piece_width;
        self.reshape_rows(picked, &[table.rows, cols])
    }
}

/// Multiplies.
impl Draft {
    /// Multiplies rows of `dim` columns by a dense, block-diagonal or convolutional layer.
    pub fn multiply(&mut self, input: Value, dim: usize, linear: &Linear) -> Result<Value> {
        let mut products = Vec::new();
        // Neighbouring blocks that share their weights are the positions of one convolution.
        let share_weights = |left: &Block, right: &Block| left.weights == right.weights;
        for blocks in linear.blocks.chunk_by(share_weights) {
            let weights = &linear.weights[blocks[0].weights];
            if weights.rows() == 0 {
                continue;
            }
            if let [block] = blocks
                && let [run] = block.runs[..]
                && run.width == weights.cols()
            {
                let columns = self.columns(input, dim, run.column..run.column + run.width);
                let weights = self.transposed_weights(weights);
                products.push(self.op("MatMul", &[columns, weights]));
            } else {
                products.push(self.convolve(input, dim, weights, blocks)?);
            }
        }
        Ok(self.side_by_side(&products))
    }

    /// Gathers the patch of each block, and multiplies them all by `filters` at once.
    fn convolve(
        &mut self,
        input: Value,
        dim: usize,
        filters: &Arc<Matrix>,
        blocks: &[Block],
    ) -> Result<Value> {
        let table = GatherTable::of_patches(blocks, filters.cols(), dim)?;
        let patches = self.gather_matrix(input, &table, 0.0);
        let weights = self.transposed_weights(filters);
        let product = self.op("MatMul", &[patches, weights]);
        Ok(self.reshape_rows(product, &[blocks.len() * filters.rows()]))
    }
}

/// Row operations.
impl Draft {
    /// Applies `op` to rows of `dim` columns.
    pub fn row_op(&mut self, input: Value, dim: usize, op: &RowOp) -> Result<Value> {
        Ok(match op {
            RowOp::Gather(columns) => {
                let columns: Vec<i64> = columns.iter().map(|&column| column.into()).collect();
                let columns = self.ints(&columns);
                self.gather(input, columns, COLUMN_AXIS)
            }
            RowOp::Reduce(reduction, groups) => {
                self.reduce_groups(input, dim, *reduction, groups)?
            }
            RowOp::Softmax { sizes, log } => self.softmax(input, dim, sizes, *log),
            &RowOp::Normalize {
                block,
                rms,
                floor,
                append_log,
            } => {
                let block_count = dim / block;
                let blocks = self.reshape_rows(input, &[block_count, block]);
                let input_rms = self.root_mean_square(blocks, block, floor);
                let target_rms = self.float(rms);
                let factor = self.op("Div", &[target_rms, input_rms]);
                let mut output = self.op("Mul", &[blocks, factor]);
                let mut output_dim = dim;
                if append_log {
                    let log_rms = self.op("Log", &[input_rms]);
                    output = self.concat(&[output, log_rms], INNER_AXIS);
                    output_dim += block_count;
                }
                self.reshape_rows(output, &[output_dim])
            }
            RowOp::SumToOne => self.sum_to_one(input),
        })
    }

    /// A separate softmax, or its log, on each block of columns. The blocks have these `sizes`.
    fn softmax(&mut self, input: Value, dim: usize, sizes: &[u32], log: bool) -> Value {
        let op_type = if log { "LogSoftmax" } else { "Softmax" };
        let mut parts = Vec::new();
        let mut start = 0;
        // Neighbouring blocks of one size share an operator, which works along the last axis.
        for equal_sizes in sizes.chunk_by(u32::eq) {
            let block_count = equal_sizes.len();
            let block_dim = equal_sizes[0] as usize;
            let width = block_count * block_dim;
            let columns = self.columns(input, dim, start..start + width);
            if block_count == 1 {
                parts.push(self.op(op_type, &[columns]));
            } else {
                let blocks = self.reshape_rows(columns, &[block_count, block_dim]);
                let outputs = self.op(op_type, &[blocks]);
                parts.push(self.reshape_rows(outputs, &[width]));
            }
            start += width;
        }
        self.side_by_side(&parts)
    }

    /// `sqrt(max(mean square, floor))` of each block of `block_dim` columns.
    fn root_mean_square(&mut self, blocks: Value, block_dim: usize, floor: f32) -> Value {
        let sum_of_squares = self.op_with_ints("ReduceSumSquare", blocks, &[INNER_AXIS]);
        let mean_square = self.map(sum_of_squares, Unary::Times(1.0 / block_dim as f32));
        let floored = self.map(mean_square, Unary::floor(floor));
        self.abs_pow(floored, 0.5)
    }

    /// Divides each row by its sum, if that is positive.
    fn sum_to_one(&mut self, input: Value) -> Value {
        let sum = self.op_with_ints("ReduceSum", input, &[COLUMN_AXIS]);
        let one = self.float(1.0);
        let is_positive = self.op_with_float("Greater", sum, 0.0);
        let divisor = self.op("Where", &[is_positive, sum, one]);
        self.op("Div", &[input, divisor])
    }

    /// Reduces each group of columns to one output column.
    fn reduce_groups(
        &mut self,
        input: Value,
        dim: usize,
        reduction: Reduction,
        groups: &[Group],
    ) -> Result<Value> {
        let table = GatherTable::of_groups(groups, dim)?;
        let group_count = table.rows;
        let group_size = table.pieces_per_row;

        // The groups follow each other, as in `a a a b b b`.
        if table.is_strided_input(group_size, 1) {
            let matrix = self.reshape_rows(input, &[group_count, group_size]);
            return Ok(self.reduce(matrix, reduction, INNER_AXIS));
        }
        // The groups are interleaved, as in `a b a b a b`.
        if table.is_strided_input(1, group_count) {
            let matrix = self.reshape_rows(input, &[group_size, group_count]);
            return Ok(self.reduce(matrix, reduction, OUTER_AXIS));
        }
        let neutral = match reduction {
            Reduction::Max | Reduction::LogSum => f32::NEG_INFINITY,
            Reduction::Sum | Reduction::Norm(_) => 0.0,
        };
        let matrix = self.gather_matrix(input, &table, neutral);
        Ok(self.reduce(matrix, reduction, INNER_AXIS))
    }

    /// Reduces `input` along `axis`, which the result lacks.
    fn reduce(&mut self, input: Value, reduction: Reduction, axis: i64) -> Value {
        match reduction {
            Reduction::Sum => self.reduce_op("ReduceSum", input, axis),
            Reduction::Max => self.reduce_op("ReduceMax", input, axis),
            Reduction::LogSum => self.reduce_op("ReduceLogSumExp", input, axis),
            Reduction::Norm(0.0) => {
                let magnitudes = self.op("Abs", &[input]);
                let is_nonzero = self.map(magnitudes, Unary::Above(0.0));
                self.reduce_op("ReduceSum", is_nonzero, axis)
            }
            Reduction::Norm(2.0) => self.reduce_op("ReduceL2", input, axis),
            Reduction::Norm(f32::INFINITY) => {
                let magnitudes = self.op("Abs", &[input]);
                self.reduce_op("ReduceMax", magnitudes, axis)
            }
            Reduction::Norm(power) => {
                let powers = self.abs_pow(input, power);
                let sum = self.reduce_op("ReduceSum", powers, axis);
                self.abs_pow(sum, power.recip())
            }
        }
    }

    /// The output of a reduction along `axis`, which the result lacks.
    pub fn reduce_op(&mut self, op_type: &'static str, input: Value, axis: i64) -> Value {
        let axes = self.ints(&[axis]);
        self.op_with_attribute(op_type, &[input, axes], "keepdims", 0)
    }
}

/// Element-by-element work.
impl Draft {
    /// Applies `stages` in turn. `operands` has one tensor for each [`Stage::With`].
    pub fn stages(&mut self, input: Value, stages: &[Stage], operands: Vec<Value>) -> Value {
        let mut operands = operands.into_iter();
        let mut result = input;
        for stage in stages {
            result = match stage {
                Stage::Map(function) => self.map(result, *function),
                Stage::Scale(factors) => {
                    let factors = self.floats(factors);
                    self.op("Mul", &[result, factors])
                }
                Stage::Shift(terms) => {
                    let terms = self.floats(terms);
                    self.op("Add", &[result, terms])
                }
                Stage::With(op) => {
                    let operand = operands.next().expect("each such stage has an operand");
                    self.combine(result, *op, operand)
                }
            };
        }
        result
    }

    fn combine(&mut self, left: Value, op: Binary, right: Value) -> Value {
        match op {
            Binary::Add => self.op("Add", &[left, right]),
            Binary::Mul => self.op("Mul", &[left, right]),
            Binary::Max => self.op("Max", &[left, right]),
            Binary::Assign => right,
        }
    }

    fn map(&mut self, input: Value, function: Unary) -> Value {
        match function {
            Unary::Sigmoid => self.op("Sigmoid", &[input]),
            Unary::Tanh => self.op("Tanh", &[input]),
            Unary::Exp => self.op("Exp", &[input]),
            Unary::Log => self.op("Log", &[input]),
            Unary::SoftHinge => self.op("Softplus", &[input]),
            Unary::AbsPow(power) => self.abs_pow(input, power),
            Unary::RELU => self.op("Relu", &[input]),
            Unary::Clamp(low, high) => {
                let low = self.float(low);
                let high = self.float(high);
                self.op("Clip", &[input, low, high])
            }
            Unary::Above(threshold) => {
                let is_above = self.op_with_float("Greater", input, threshold);
                self.cast(is_above, Element::Float)
            }
            Unary::Times(factor) => self.op_with_float("Mul", input, factor),
            Unary::Plus(term) => self.op_with_float("Add", input, term),
        }
    }

    /// `|input| ^ power`. Zero to a negative power is 0, as in Kaldi, and not infinity.
    fn abs_pow(&mut self, input: Value, power: f32) -> Value {
        let magnitude = self.op("Abs", &[input]);
        let raised = match power {
            1.0 => magnitude,
            0.5 => self.op("Sqrt", &[magnitude]),
            -1.0 => self.op("Reciprocal", &[magnitude]),
            _ => self.op_with_float("Pow", magnitude, power),
        };
        if power >= 0.0 {
            return raised;
        }
        let is_zero = self.op_with_float("Equal", magnitude, 0.0);
        self.op("Where", &[is_zero, magnitude, raised])
    }
}
