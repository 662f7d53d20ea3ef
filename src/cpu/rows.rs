//! The engine's kernels other than the multiply. Each works on a *band*, some consecutive rows of
//! the output, a row at a time. Its inputs are *taps*: ranges of the columns of other nodes.

use super::maths::{self, combine, update};
use super::reduce::{self, Reducer};
use super::simd::{Isa, Simd, Vector, dispatch, prefetch};
use super::{Inputs, RowsMut, Sources};
use crate::ops::{Binary, Layout, Moments, RowOp, Stage, Tap, Unary};
use crate::tuning::SCALAR_KERNEL_ROWS;

/// Copies each tap, times its scale, to its target columns. Neighbouring taps with the same target
/// are summed.
pub fn copy_taps(isa: Isa, inputs: Inputs, out: &mut RowsMut) {
    dispatch!(isa, simd => for row in 0..out.rows() {
        copy_taps_of_row(simd, inputs, row, out.row(row));
    });
}

#[inline(always)]
fn copy_taps_of_row<S: Simd>(simd: S, inputs: Inputs, row: usize, out: &mut [f32]) {
    let mut previous_target = None;
    for (index, tap) in inputs.taps.iter().enumerate() {
        let op = if previous_target == Some(tap.target) {
            Binary::Add
        } else {
            Binary::Assign
        };
        previous_target = Some(tap.target);
        let columns = &mut out[tap.target..][..tap.width];
        combine(simd, op, columns, tap.scale, inputs.row(index, row));
    }
}

/// Applies `stages` in place. A row goes through all of them while it is in the first-level cache.
///
/// `operands` has a tap for each [`Stage::With`], in order.
pub fn apply_stages(isa: Isa, stages: &[Stage], operands: Inputs, out: &mut RowsMut) {
    if stages.is_empty() {
        return;
    }
    dispatch!(isa, simd => for row in 0..out.rows() {
        apply_stages_to_row(simd, stages, operands, row, out.row(row));
    });
}

#[inline(always)]
fn apply_stages_to_row<S: Simd>(
    simd: S,
    stages: &[Stage],
    operands: Inputs,
    row: usize,
    values: &mut [f32],
) {
    let mut next_tap = 0;
    for stage in stages {
        match stage {
            Stage::Map(function) => maths::map(simd, *function, values),
            Stage::Scale(factors) => combine(simd, Binary::Mul, values, 1.0, factors),
            Stage::Shift(terms) => combine(simd, Binary::Add, values, 1.0, terms),
            Stage::With(op) => {
                let scale = operands.taps[next_tap].scale;
                combine(simd, *op, values, scale, operands.row(next_tap, row));
                next_tap += 1;
            }
        }
    }
}

/// Sums frames over windows, for statistics pooling. Output row `r` holds the `moments` of the
/// input rows `bounds[r]..bounds[r + 1]`. They are added in that order and in f32, as in Kaldi.
pub fn sum_frames(isa: Isa, moments: Moments, bounds: &[u32], inputs: Inputs, out: &mut RowsMut) {
    dispatch!(isa, simd => for row in 0..out.rows() {
        let frames = bounds[row] as usize..bounds[row + 1] as usize;
        sum_window(simd, moments, inputs, frames, out.row(row));
    });
}

#[inline(always)]
fn sum_window<S: Simd>(
    simd: S,
    moments: Moments,
    inputs: Inputs,
    frames: std::ops::Range<usize>,
    out: &mut [f32],
) {
    out.fill(0.0);
    let mut first_sum = 0;
    if moments.count {
        out[0] = frames.len() as f32;
        first_sum = 1;
    }
    // `squares` is empty if they are not wanted.
    let (sums, squares) = out[first_sum..].split_at_mut(inputs.taps[0].width);
    for frame in frames {
        let values = inputs.row(0, frame);
        update!(simd, sums, sum, x in values => sum + x);
        update!(simd, squares, sum, x in values => sum + x * x);
    }
}

/// A [`RowOp`], prepared to run. It makes each output row from one input row.
pub enum RowKernel {
    Gather { columns: Vec<u32> },
    Reduce(Reducer),
    Softmax { sizes: Vec<u32>, log: bool },
    Normalize(Normalize),
    SumToOne,
    Chain(Box<Chain>),
}

/// Two kernels, of which the first keeps the width of its rows. Those rows stay in the cache.
pub struct Chain {
    first: RowKernel,
    /// Those of the first. They have no operands.
    stages: Vec<Stage>,
    second: RowKernel,
}

impl Chain {
    fn run(&self, isa: Isa, inputs: Inputs, out: &mut RowsMut) {
        let width = inputs.taps[0].width;
        let mut between = vec![0.0; SCALAR_KERNEL_ROWS * width];
        let offsets: [u32; SCALAR_KERNEL_ROWS] = std::array::from_fn(|row| (row * width) as u32);
        let whole_row = Tap {
            column: 0,
            ..inputs.taps[0]
        };
        for (first_row, mut out) in out.reborrow().bands(SCALAR_KERNEL_ROWS) {
            let mut rows = RowsMut::new(&mut between, Layout::dense(out.rows(), width));
            self.first.run(isa, inputs.skip_rows(first_row), &mut rows);
            apply_stages(isa, &self.stages, inputs.take_taps(0), &mut rows);
            let second_inputs = Inputs {
                sources: Sources::whole(&between),
                taps: &[whole_row],
                offsets: &offsets,
                pitch: 0,
                phases: &[],
            };
            self.second.run(isa, second_inputs, &mut out);
        }
    }
}

/// The fields of [`RowOp::Normalize`].
#[derive(Clone, Copy)]
pub struct Normalize {
    block: usize,
    rms: f32,
    floor: f32,
    append_log: bool,
}

impl RowKernel {
    pub fn new(op: RowOp) -> Self {
        match op {
            RowOp::Gather(columns) => Self::Gather { columns },
            RowOp::Reduce(reduction, groups) => Self::Reduce(Reducer::new(reduction, groups)),
            RowOp::Softmax { sizes, log } => Self::Softmax { sizes, log },
            RowOp::Normalize {
                block,
                rms,
                floor,
                append_log,
            } => Self::Normalize(Normalize {
                block,
                rms,
                floor,
                append_log,
            }),
            RowOp::SumToOne => Self::SumToOne,
        }
    }

    /// This kernel, on what `first` and its `stages` make of the input. `first` must keep the width.
    pub fn after(self, first: RowOp, stages: Vec<Stage>) -> Self {
        Self::Chain(Box::new(Chain {
            first: Self::new(first),
            stages,
            second: self,
        }))
    }

    pub fn run(&self, isa: Isa, inputs: Inputs, out: &mut RowsMut) {
        match self {
            Self::Chain(chain) => chain.run(isa, inputs, out),
            Self::Gather { columns } => gather(columns, inputs, out),
            Self::Reduce(reducer) => reducer.run(isa, inputs, out),
            Self::Softmax { sizes, log } => dispatch!(isa, simd => for row in 0..out.rows() {
                softmax_in_blocks(simd, sizes, inputs.row(0, row), out.row(row), *log);
            }),
            Self::Normalize(options) => dispatch!(isa, simd => for row in 0..out.rows() {
                normalize(simd, *options, inputs.row(0, row), out.row(row));
            }),
            Self::SumToOne => dispatch!(isa, simd => for row in 0..out.rows() {
                sum_to_one(simd, inputs.row(0, row), out.row(row));
            }),
        }
    }
}

/// `out[c] = input[columns[c]]`. It takes a few rows at once, so that each entry of `columns` is
/// loaded once for all of them.
fn gather(columns: &[u32], inputs: Inputs, out: &mut RowsMut) {
    let grouped_rows = out.rows() / SCALAR_KERNEL_ROWS * SCALAR_KERNEL_ROWS;
    for first_row in (0..grouped_rows).step_by(SCALAR_KERNEL_ROWS) {
        gather_rows::<SCALAR_KERNEL_ROWS>(columns, inputs, first_row, out);
    }
    for row in grouped_rows..out.rows() {
        gather_rows::<1>(columns, inputs, row, out);
    }
}

fn gather_rows<const N: usize>(
    columns: &[u32],
    inputs: Inputs,
    first_row: usize,
    out: &mut RowsMut,
) {
    let input_rows = reduce::input_rows::<N>(inputs, first_row);
    // Cutting the rows to length here takes their bounds checks out of the loop.
    let mut out_rows = out
        .rows_from::<N>(first_row)
        .map(|row| &mut row[..columns.len()]);
    for (out_col, &input_col) in columns.iter().enumerate() {
        for (out, input) in out_rows.iter_mut().zip(&input_rows) {
            out[out_col] = input[input_col as usize];
        }
    }
}

/// A separate softmax over each run of columns, whose lengths are `sizes`.
#[inline(always)]
fn softmax_in_blocks<S: Simd>(simd: S, sizes: &[u32], input: &[f32], out: &mut [f32], log: bool) {
    let mut start = 0;
    for &size in sizes {
        let end = start + size as usize;
        softmax(simd, &input[start..end], &mut out[start..end], log);
        start = end;
    }
}

/// Writes to `out` the softmax of `input` or, if `log` is set, the log of that.
#[inline(always)]
pub(super) fn softmax<S: Simd>(simd: S, input: &[f32], out: &mut [f32], log: bool) {
    // Subtracting the maximum keeps the exponentials from overflowing.
    let max = simd.splat(maths::max(simd, input));
    // The next row mostly follows this one, and arrives while the exponentials are taken.
    let mut upcoming = input.as_ptr_range().end;
    update!(simd, out, _old, x in input => {
        upcoming = upcoming.wrapping_add(S::LANES);
        prefetch(upcoming);
        maths::exp(simd, x - max)
    });
    let sum = maths::sum(simd, out);
    if log {
        let log_sum = simd.splat(sum.ln());
        update!(simd, out, _old, x in input => x - max - log_sum);
    } else {
        maths::map(simd, Unary::Times(1.0 / sum), out);
    }
}

/// Scales each block of columns to the wanted root mean square, and may append the log of its own.
#[inline(always)]
fn normalize<S: Simd>(simd: S, options: Normalize, input: &[f32], out: &mut [f32]) {
    let Normalize {
        block,
        rms,
        floor,
        append_log,
    } = options;
    let out_block = if append_log { block + 1 } else { block };
    for (input, out) in input.chunks(block).zip(out.chunks_mut(out_block)) {
        let mean_square = maths::sum_of_squares(simd, input) / block as f32;
        // `f32::max` would replace a NaN with the floor.
        let floored = if mean_square < floor {
            floor
        } else {
            mean_square
        };
        let input_rms = floored.sqrt();
        combine(
            simd,
            Binary::Assign,
            &mut out[..block],
            rms / input_rms,
            input,
        );
        if append_log {
            out[block] = input_rms.ln();
        }
    }
}

/// Divides a row by its sum, if that is positive.
#[inline(always)]
fn sum_to_one<S: Simd>(simd: S, input: &[f32], out: &mut [f32]) {
    let sum = maths::sum(simd, input);
    let scale = if sum > 0.0 { 1.0 / sum } else { 1.0 };
    combine(simd, Binary::Assign, out, scale, input);
}
