//! Reductions within a row: each output column is the sum, maximum or norm of a [`Group`] of input
//! columns. P-norm, max-pooling and mixture layers are made of these.
//!
//! Where each group is the one before it, moved right by one column, the outputs form a *sweep*. A
//! sweep is computed with vectors, as one pass over its outputs for each member of a group:
//!
//! ```text
//! groups {0, 4} {1, 5} {2, 6} {3, 7}     one sweep:  out[0..4] = max(in[0..4], in[4..8])
//! groups {0, 1} {2, 3} {4, 5} {6, 7}     no sweep:   a scalar loop for each output
//! ```

use super::maths::{self, combine, update};
use super::simd::{Isa, Simd, Vector, dispatch};
use super::{Inputs, RowsMut};
use crate::ops::{Binary, Group, Reduction, Unary};
use crate::tuning::{self, SCALAR_KERNEL_ROWS};

/// A reduction, with the kernel that suits its groups.
pub struct Reducer {
    groups: Vec<Group>,
    kernel: Kernel,
}

enum Kernel {
    Sweeps {
        op: SweepOp,
        /// The number of outputs in each sweep.
        lengths: Vec<usize>,
    },
    Scalar(ScalarOp),
    LogSum,
}

/// The reductions that have a vector kernel.
#[derive(Clone, Copy, PartialEq)]
enum SweepOp {
    Sum,
    Max,
    TwoNorm,
}

/// The reductions that have a scalar kernel.
#[derive(Clone, Copy)]
enum ScalarOp {
    Sum,
    Max,
    Norm(f32),
}

impl Reducer {
    pub fn new(reduction: Reduction, groups: Vec<Group>) -> Self {
        let sweeps_or_scalar = |op, scalar_op| match sweep_lengths(&groups) {
            Some(lengths) => Kernel::Sweeps { op, lengths },
            None => Kernel::Scalar(scalar_op),
        };
        let kernel = match reduction {
            Reduction::Sum => sweeps_or_scalar(SweepOp::Sum, ScalarOp::Sum),
            Reduction::Max => sweeps_or_scalar(SweepOp::Max, ScalarOp::Max),
            Reduction::Norm(2.0) => sweeps_or_scalar(SweepOp::TwoNorm, ScalarOp::Norm(2.0)),
            Reduction::Norm(power) => Kernel::Scalar(ScalarOp::Norm(power)),
            Reduction::LogSum => Kernel::LogSum,
        };
        Self { groups, kernel }
    }

    pub fn run(&self, isa: Isa, inputs: Inputs, out: &mut RowsMut) {
        let groups = &self.groups[..];
        match &self.kernel {
            Kernel::Sweeps { op, lengths } => dispatch!(isa, simd => for row in 0..out.rows() {
                reduce_sweeps(simd, *op, groups, lengths, inputs.row(0, row), out.row(row));
            }),
            Kernel::Scalar(op) => reduce_scalar(*op, groups, inputs, out),
            Kernel::LogSum => {
                let mut terms = vec![0.0; groups.iter().map(|group| group.count as usize).sum()];
                let mut sums = vec![0.0; groups.len()];
                dispatch!(isa, simd => for row in 0..out.rows() {
                    log_sum(simd, groups, inputs.row(0, row), out.row(row), &mut terms, &mut sums);
                });
            }
        }
    }
}

/// Cuts the outputs into sweeps. `None` if those are too short to gain from vectors.
fn sweep_lengths(groups: &[Group]) -> Option<Vec<usize>> {
    let is_next_in_sweep = |left: &Group, right: &Group| {
        *right
            == Group {
                start: left.start + 1,
                ..*left
            }
    };
    let lengths: Vec<usize> = groups
        .chunk_by(is_next_in_sweep)
        .map(<[Group]>::len)
        .collect();
    let are_long_enough = lengths.len() * tuning::MIN_MEAN_SWEEP_LENGTH <= groups.len();
    are_long_enough.then_some(lengths)
}

/// Reduces one row. Its outputs are cut into sweeps of these `lengths`.
#[inline(always)]
fn reduce_sweeps<S: Simd>(
    simd: S,
    op: SweepOp,
    groups: &[Group],
    lengths: &[usize],
    input: &[f32],
    out: &mut [f32],
) {
    let mut first_output = 0;
    for &length in lengths {
        let sweep = &mut out[first_output..][..length];
        sweep.fill(if op == SweepOp::Max {
            f32::NEG_INFINITY
        } else {
            0.0
        });
        for column in groups[first_output].columns() {
            let members = &input[column..];
            match op {
                SweepOp::Sum => update!(simd, sweep, sum, x in members => sum + x),
                SweepOp::Max => update!(simd, sweep, max, x in members => x.at_least(max)),
                SweepOp::TwoNorm => update!(simd, sweep, sum, x in members => x.mul_add(x, sum)),
            }
        }
        if op == SweepOp::TwoNorm {
            update!(simd, sweep, sum => sum.sqrt());
        }
        first_output += length;
    }
}

/// The log of the sum of the exponentials of each group, as `max + log(sum(exp(x - max)))`.
///
/// Groups are too short to fill vectors. So the terms of the whole row are gathered into `terms`,
/// and their exponentials are taken together. So are the logs of the `sums`. Both are scratch
/// memory.
#[inline(always)]
fn log_sum<S: Simd>(
    simd: S,
    groups: &[Group],
    input: &[f32],
    out: &mut [f32],
    terms: &mut [f32],
    sums: &mut [f32],
) {
    let mut unfilled_terms = terms.iter_mut();
    for (group, out) in groups.iter().zip(&mut *out) {
        // A finite start keeps `x - max` from being NaN in a group that is all minus infinity.
        let mut max = f32::MIN;
        for column in group.columns() {
            max = if input[column] > max {
                input[column]
            } else {
                max
            };
        }
        *out = max;
        for (column, term) in group.columns().zip(&mut unfilled_terms) {
            *term = input[column] - max;
        }
    }
    maths::map(simd, Unary::Exp, terms);

    let mut unused_terms = terms.iter();
    for (group, sum) in groups.iter().zip(&mut *sums) {
        *sum = unused_terms.by_ref().take(group.count as usize).sum();
    }
    maths::map(simd, Unary::Log, sums);
    combine(simd, Binary::Add, out, 1.0, sums);
}

/// Reduces each group with a scalar loop. It takes a few rows at once, so that they share the cost
/// of finding each column, and of the mispredicted branch at the end of each group.
fn reduce_scalar(op: ScalarOp, groups: &[Group], inputs: Inputs, out: &mut RowsMut) {
    let grouped_rows = out.rows() / SCALAR_KERNEL_ROWS * SCALAR_KERNEL_ROWS;
    for first_row in (0..grouped_rows).step_by(SCALAR_KERNEL_ROWS) {
        reduce_rows::<SCALAR_KERNEL_ROWS>(op, groups, inputs, first_row, out);
    }
    for row in grouped_rows..out.rows() {
        reduce_rows::<1>(op, groups, inputs, row, out);
    }
}

/// The first tap's `N` rows from `first_row` on. The compiler can see that they are equally long,
/// so one bounds check serves them all.
#[inline(always)]
pub fn input_rows<'a, const N: usize>(inputs: Inputs<'a>, first_row: usize) -> [&'a [f32]; N] {
    let rows: [&[f32]; N] = std::array::from_fn(|row| inputs.row(0, first_row + row));
    rows.map(|row| &row[..rows[0].len()])
}

fn reduce_rows<const N: usize>(
    op: ScalarOp,
    groups: &[Group],
    inputs: Inputs,
    first_row: usize,
    out: &mut RowsMut,
) {
    let rows = ScalarRows::<N> {
        groups,
        inputs: input_rows(inputs, first_row),
        out: out.rows_from(first_row),
    };
    let unchanged = |result| result;
    match op {
        ScalarOp::Sum => rows.fold(0.0, |sum, x| sum + x, unchanged),
        ScalarOp::Max => rows.fold(f32::NEG_INFINITY, f32::max, unchanged),
        ScalarOp::Norm(0.0) => rows.fold(0.0, |count, x| count + f32::from(x != 0.0), unchanged),
        ScalarOp::Norm(1.0) => rows.fold(0.0, |sum, x| sum + x.abs(), unchanged),
        ScalarOp::Norm(2.0) => rows.fold(0.0, |sum, x| sum + x * x, f32::sqrt),
        ScalarOp::Norm(f32::INFINITY) => rows.fold(0.0, |max, x| x.abs().max(max), unchanged),
        ScalarOp::Norm(power) => {
            // In f64, since a high power overflows f32 long before its root would.
            let power = f64::from(power);
            let add_power = |sum: f64, x: f32| sum + f64::from(x.abs()).powf(power);
            let root = |sum: f64| sum.powf(1.0 / power) as f32;
            rows.fold(0.0, add_power, root);
        }
    }
}

/// `N` rows that are reduced side by side.
struct ScalarRows<'a, const N: usize> {
    groups: &'a [Group],
    inputs: [&'a [f32]; N],
    out: [&'a mut [f32]; N],
}

impl<const N: usize> ScalarRows<'_, N> {
    /// Folds each group with `add`, starting from `initial`, and stores what `finish` makes of
    /// that.
    #[inline(always)]
    fn fold<T: Copy>(self, initial: T, add: impl Fn(T, f32) -> T, finish: impl Fn(T) -> f32) {
        let Self {
            groups,
            inputs,
            out,
        } = self;
        // Cutting the rows to length here takes their bounds checks out of the loop.
        let mut out = out.map(|row| &mut row[..groups.len()]);
        for (output, group) in groups.iter().enumerate() {
            let mut totals = [initial; N];
            for column in group.columns() {
                for (total, input) in totals.iter_mut().zip(&inputs) {
                    *total = add(*total, input[column]);
                }
            }
            for (out, &total) in out.iter_mut().zip(&totals) {
                out[output] = finish(total);
            }
        }
    }
}
