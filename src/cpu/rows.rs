//! Kernels that work a row at a time.

use super::maths::{self, combine, update};
use super::simd::{Isa, Simd, Vector, dispatch};
use super::{Inputs, RowsMut};
use crate::ops::{Binary, Group, Moments, Reduction, RowOp, Stage, Unary};

/// Lays the taps side by side, and sums those that share a target.
pub fn copy_taps(isa: Isa, inputs: Inputs, out: &mut RowsMut) {
    dispatch!(isa, s => for row in 0..out.rows {
        let mut last_target = None;
        for (index, tap) in inputs.taps.iter().enumerate() {
            let op = if last_target.replace(tap.target) == Some(tap.target) { Binary::Add } else { Binary::Assign };
            combine(s, op, &mut out.row(row)[tap.target..][..tap.width], tap.scale, inputs.row(index, row));
        }
    });
}

pub fn apply_stages(isa: Isa, stages: &[Stage], operands: Inputs, out: &mut RowsMut) {
    if stages.is_empty() {
        return;
    }
    dispatch!(isa, s => for row in 0..out.rows {
        let (values, mut operand) = (out.row(row), 0);
        for stage in stages {
            let (op, scale, others) = match stage {
                Stage::Map(function) => {
                    maths::map(s, *function, values);
                    continue;
                }
                Stage::Scale(factors) => (Binary::Mul, 1.0, &factors[..]),
                Stage::Shift(terms) => (Binary::Add, 1.0, &terms[..]),
                Stage::With(op) => {
                    operand += 1;
                    (*op, operands.taps[operand - 1].scale, operands.row(operand - 1, row))
                }
            };
            combine(s, op, values, scale, others);
        }
    });
}

/// Output row `r` sums the input rows `bounds[r]..bounds[r + 1]`, in that order and in f32, as Kaldi does.
pub fn sum_frames(isa: Isa, moments: Moments, bounds: &[u32], inputs: Inputs, out: &mut RowsMut) {
    dispatch!(isa, s => for row in 0..out.rows {
        let frames = bounds[row] as usize..bounds[row + 1] as usize;
        out.row(row).fill(0.0);
        let (count, sums) = out.row(row).split_at_mut(usize::from(moments.count));
        count.fill(frames.len() as f32);
        let (sums, squares) = sums.split_at_mut(inputs.taps[0].width);
        for frame in frames {
            add_moments(s, inputs.row(0, frame), sums, squares);
        }
    });
}

#[inline(always)]
fn add_moments<S: Simd>(s: S, frame: &[f32], sums: &mut [f32], squares: &mut [f32]) {
    update!(s, sums, sum, x in frame => sum + x);
    update!(s, squares, sum, x in frame => sum + x * x);
}

/// A [`RowOp`], with what can be worked out ahead.
pub struct RowKernel {
    op: RowOp,
    /// How many outputs of a reduction, one after another, have groups that lie side by side. Those run as vectors.
    sweeps: Vec<usize>,
}

impl RowKernel {
    pub fn new(op: RowOp) -> Self {
        let mut sweeps = Vec::new();
        if let RowOp::Reduce(Reduction::Sum | Reduction::Max | Reduction::Norm(2.0), groups) = &op {
            sweeps.extend(
                groups
                    .chunk_by(|a, b| {
                        Group {
                            start: a.start + 1,
                            ..*a
                        } == *b
                    })
                    .map(<[Group]>::len),
            );
            if sweeps.len() * 4 > groups.len() {
                sweeps.clear();
            }
        }
        Self { op, sweeps }
    }

    pub fn run(&self, isa: Isa, inputs: Inputs, out: &mut RowsMut) {
        if let RowOp::Reduce(Reduction::LogSum, groups) = &self.op {
            return log_sum(isa, groups, inputs, out);
        }
        // Scalar kernels take four rows at once, which then share each index and each mispredicted loop.
        let is_scalar =
            matches!(self.op, RowOp::Gather(_) | RowOp::Reduce(..)) && self.sweeps.is_empty();
        let fours = if is_scalar { out.rows / 4 * 4 } else { 0 };
        for first in (0..fours).step_by(4) {
            self.run_scalar::<4>(
                std::array::from_fn(|row| inputs.row(0, first + row)),
                out.rows_from(first),
            );
        }
        dispatch!(isa, s => for row in fours..out.rows {
            self.run_row(s, inputs.row(0, row), out.row(row));
        });
    }

    fn run_scalar<const N: usize>(&self, inputs: [&[f32]; N], out: [&mut [f32]; N]) {
        let inputs = inputs.map(|row| &row[..inputs[0].len()]);
        match &self.op {
            RowOp::Gather(columns) => {
                let mut out = out.map(|row| &mut row[..columns.len()]);
                for (at, &column) in columns.iter().enumerate() {
                    out.iter_mut()
                        .zip(inputs)
                        .for_each(|(out, input)| out[at] = input[column as usize]);
                }
            }
            RowOp::Reduce(reduction, groups) => reduce_singly(*reduction, groups, inputs, out),
            _ => unreachable!("the others run on vectors"),
        }
    }

    #[inline(always)]
    fn run_row<S: Simd>(&self, s: S, input: &[f32], out: &mut [f32]) {
        match &self.op {
            RowOp::Gather(_) => self.run_scalar([input], [out]),
            RowOp::Reduce(..) if self.sweeps.is_empty() => self.run_scalar([input], [out]),
            RowOp::Reduce(reduction, groups) => {
                let mut at = 0;
                for &len in &self.sweeps {
                    reduce_sweep(s, *reduction, groups[at], input, &mut out[at..][..len]);
                    at += len;
                }
            }
            RowOp::Softmax { sizes, log } => {
                let mut at = 0;
                for &size in sizes {
                    softmax(
                        s,
                        &input[at..][..size as usize],
                        &mut out[at..][..size as usize],
                        *log,
                    );
                    at += size as usize;
                }
            }
            &RowOp::Normalize {
                block,
                rms,
                floor,
                append_log,
            } => {
                for (input, out) in input
                    .chunks(block)
                    .zip(out.chunks_mut(block + usize::from(append_log)))
                {
                    let mean_square = maths::sum_of_squares(s, input) / block as f32;
                    let root = if mean_square < floor {
                        floor
                    } else {
                        mean_square
                    }
                    .sqrt();
                    combine(s, Binary::Assign, &mut out[..block], rms / root, input);
                    if append_log {
                        out[block] = root.ln();
                    }
                }
            }
            RowOp::SumToOne => {
                let sum = maths::sum(s, input);
                combine(
                    s,
                    Binary::Assign,
                    out,
                    if sum > 0.0 { 1.0 / sum } else { 1.0 },
                    input,
                );
            }
        }
    }
}

#[inline(always)]
pub(super) fn softmax<S: Simd>(s: S, input: &[f32], out: &mut [f32], log: bool) {
    let top = s.splat(maths::max(s, input));
    update!(s, out, _old, x in input => maths::exp(s, x - top));
    let sum = maths::sum(s, out);
    if log {
        let log_sum = s.splat(sum.ln());
        update!(s, out, _old, x in input => x - top - log_sum);
    } else {
        maths::map(s, Unary::Times(1.0 / sum), out);
    }
}

/// Groups are short, so the exponentials of a whole row are gathered and taken together.
fn log_sum(isa: Isa, groups: &[Group], inputs: Inputs, out: &mut RowsMut) {
    let mut terms = vec![0.0; groups.iter().map(|group| group.count as usize).sum()];
    let mut sums = vec![0.0; groups.len()];
    dispatch!(isa, s => for row in 0..out.rows {
        let (input, tops, mut slots) = (inputs.row(0, row), out.row(row), terms.iter_mut());
        for (group, top) in groups.iter().zip(&mut *tops) {
            *top = group.columns().fold(f32::MIN, |top, column| if input[column] > top { input[column] } else { top });
            group.columns().zip(&mut slots).for_each(|(column, slot)| *slot = input[column] - *top);
        }
        maths::map(s, Unary::Exp, &mut terms);
        let mut terms = terms.iter();
        groups.iter().zip(&mut sums).for_each(|(group, sum)| *sum = terms.by_ref().take(group.count as usize).sum());
        maths::map(s, Unary::Log, &mut sums);
        combine(s, Binary::Add, tops, 1.0, &sums);
    });
}

#[inline(always)]
fn reduce_sweep<S: Simd>(s: S, reduction: Reduction, first: Group, input: &[f32], out: &mut [f32]) {
    out.fill(if reduction == Reduction::Max {
        f32::NEG_INFINITY
    } else {
        0.0
    });
    for column in first.columns() {
        match reduction {
            Reduction::Sum => update!(s, out, sum, x in input[column..] => sum + x),
            Reduction::Max => update!(s, out, top, x in input[column..] => x.at_least(top)),
            Reduction::Norm(_) => update!(s, out, sum, x in input[column..] => x.mul_add(x, sum)),
            Reduction::LogSum => unreachable!("it has a kernel of its own"),
        }
    }
    if let Reduction::Norm(_) = reduction {
        update!(s, out, sum => sum.sqrt());
    }
}

#[inline(always)]
fn reduce_singly<const N: usize>(
    reduction: Reduction,
    groups: &[Group],
    inputs: [&[f32]; N],
    out: [&mut [f32]; N],
) {
    let same = |x| x;
    match reduction {
        Reduction::Sum => fold_groups(groups, inputs, out, 0.0, |sum, x| sum + x, same),
        Reduction::Max => fold_groups(groups, inputs, out, f32::NEG_INFINITY, f32::max, same),
        Reduction::LogSum => unreachable!("it has a kernel of its own"),
        Reduction::Norm(0.0) => fold_groups(
            groups,
            inputs,
            out,
            0.0,
            |count, x| count + f32::from(x != 0.0),
            same,
        ),
        Reduction::Norm(1.0) => fold_groups(groups, inputs, out, 0.0, |sum, x| sum + x.abs(), same),
        Reduction::Norm(2.0) => {
            fold_groups(groups, inputs, out, 0.0, |sum, x| sum + x * x, f32::sqrt)
        }
        Reduction::Norm(f32::INFINITY) => {
            fold_groups(groups, inputs, out, 0.0, |top, x| x.abs().max(top), same)
        }
        // In f64, since a high power overflows long before its root would.
        Reduction::Norm(p) => {
            let add = |sum: f64, x: f32| sum + f64::from(x.abs()).powf(p.into());
            fold_groups(groups, inputs, out, 0.0, add, |sum| {
                sum.powf(1.0 / f64::from(p)) as f32
            });
        }
    }
}

#[inline(always)]
fn fold_groups<const N: usize, T: Copy>(
    groups: &[Group],
    inputs: [&[f32]; N],
    out: [&mut [f32]; N],
    empty: T,
    add: impl Fn(T, f32) -> T,
    finish: impl Fn(T) -> f32,
) {
    let mut out = out.map(|row| &mut row[..groups.len()]);
    for (at, group) in groups.iter().enumerate() {
        let mut sums = [empty; N];
        for column in group.columns() {
            sums.iter_mut()
                .zip(inputs)
                .for_each(|(sum, input)| *sum = add(*sum, input[column]));
        }
        out.iter_mut()
            .zip(sums)
            .for_each(|(out, sum)| out[at] = finish(sum));
    }
}
