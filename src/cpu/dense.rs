//! Element, row and column operations on strided matrices. f32 takes the engine's vector kernels.

use super::simd::{Isa, dispatch};
use super::{RowsMut, View, maths, rows};
use crate::ops::{Binary, Unary};
use crate::real::Real;

fn as_f32<T: Real>(values: &mut [T]) -> Option<&mut [f32]> {
    (!T::IS_DOUBLE).then(|| bytemuck::cast_slice_mut(values))
}

pub fn map<T: Real>(isa: Isa, function: Unary, mut out: RowsMut<T>) {
    for row in 0..out.rows {
        match as_f32(out.row(row)) {
            Some(values) => dispatch!(isa, s => maths::map(s, function, values)),
            None => out
                .row(row)
                .iter_mut()
                .for_each(|x| *x = T::narrow(function.apply(x.widen()))),
        }
    }
}

/// `out = out <op> scale * other`, where no `other` stands for ones.
pub fn zip<T: Real>(op: Binary, scale: T, other: Option<View<T>>, mut out: RowsMut<T>) {
    for row in 0..out.rows {
        let values = out.row(row).iter_mut();
        match other {
            None => values.for_each(|x| *x = op.apply(*x, scale)),
            Some(other) if other.layout.col_stride == 1 => {
                values
                    .zip(&other.values[other.layout.at(row, 0)..])
                    .for_each(|(x, &y)| *x = op.apply(*x, scale * y));
            }
            Some(other) => values
                .enumerate()
                .for_each(|(col, x)| *x = op.apply(*x, scale * other.get(row, col))),
        }
    }
}

pub fn softmax<T: Real>(isa: Isa, log: bool, mut out: RowsMut<T>) {
    let mut input = Vec::new();
    for row in 0..out.rows {
        let values = out.row(row);
        if let Some(values) = as_f32(values) {
            values.clone_into(&mut input);
            dispatch!(isa, s => rows::softmax(s, &input, values, log));
        } else {
            let top = values.iter().copied().fold(T::neg_infinity(), T::max);
            let log_sum = values.iter().map(|&x| (x - top).exp()).sum::<T>().ln();
            values.iter_mut().for_each(|x| {
                *x = if log {
                    *x - top - log_sum
                } else {
                    (*x - top - log_sum).exp()
                }
            });
        }
    }
}

/// `out[r] = alpha * (sum of row r) + beta * out[r]`
pub fn row_sums<T: Real>(alpha: T, input: View<T>, beta: T, out: &mut [T]) {
    for (row, out) in out.iter_mut().enumerate() {
        let sum = (0..input.layout.cols).fold(T::zero(), |sum, col| sum + input.get(row, col));
        *out = if beta.is_zero() {
            alpha * sum
        } else {
            alpha * sum + beta * *out
        };
    }
}

/// Takes the rows, or the columns, that `indexes` names.
pub fn gather<T: Real>(indexes: &[u32], of_rows: bool, input: View<T>, mut out: RowsMut<T>) {
    for row in 0..out.rows {
        for (col, x) in out.row(row).iter_mut().enumerate() {
            *x = if of_rows {
                input.get(indexes[row] as usize, col)
            } else {
                input.get(row, indexes[col] as usize)
            };
        }
    }
}
