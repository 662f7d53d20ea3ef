//! The operations of the public dense matrices, other than products.
//!
//! Functions of f32 values use the engine's vector kernels. Those of f64 values use plain loops.

use super::simd::{Isa, dispatch};
use super::{RowsMut, View, maths, rows};
use crate::ops::{Binary, Blend, Unary};
use crate::real::Real;

/// The same slice, if `T` is f32.
fn as_f32<T: Real>(values: &mut [T]) -> Option<&mut [f32]> {
    if T::IS_DOUBLE {
        None
    } else {
        Some(bytemuck::cast_slice_mut(values))
    }
}

/// Applies `function` to every element.
pub fn map<T: Real>(isa: Isa, function: Unary, mut out: RowsMut<T>) {
    for row in 0..out.rows() {
        let values = out.row(row);
        if let Some(values) = as_f32(values) {
            dispatch!(isa, simd => maths::map(simd, function, values));
        } else {
            for value in values {
                *value = T::narrow(function.apply(value.widen()));
            }
        }
    }
}

/// `out = out <op> (scale * other)`, element by element. Without `other`, `out = out <op> scale`.
pub fn zip<T: Real>(op: Binary, scale: T, other: Option<View<T>>, mut out: RowsMut<T>) {
    for row in 0..out.rows() {
        let values = out.row(row);
        match other {
            None => {
                for value in values {
                    *value = op.apply(*value, scale);
                }
            }
            // Adjacent columns are read as a slice, so that the loop runs on vectors.
            Some(other) if other.layout.col_stride == 1 => {
                let others = &other.values[other.layout.at(row, 0)..];
                for (value, &other) in values.iter_mut().zip(others) {
                    *value = op.apply(*value, scale * other);
                }
            }
            Some(other) => {
                for (col, value) in values.iter_mut().enumerate() {
                    *value = op.apply(*value, scale * other.get(row, col));
                }
            }
        }
    }
}

/// Replaces each row with its softmax or, if `log` is set, with the log of that.
pub fn softmax<T: Real>(isa: Isa, log: bool, mut out: RowsMut<T>) {
    // The vector kernel does not work in place, so it reads a copy of the row.
    let mut input = Vec::new();
    for row in 0..out.rows() {
        let values = out.row(row);
        if let Some(values) = as_f32(values) {
            values.clone_into(&mut input);
            dispatch!(isa, simd => rows::softmax(simd, &input, values, log));
        } else {
            scalar_softmax(values, log);
        }
    }
}

fn scalar_softmax<T: Real>(values: &mut [T], log: bool) {
    // Subtracting the maximum keeps the exponentials from overflowing.
    let max = values.iter().copied().fold(T::neg_infinity(), T::max);
    let sum: T = values.iter().map(|&value| (value - max).exp()).sum();
    let log_sum = sum.ln();
    for value in values {
        let log_probability = *value - max - log_sum;
        *value = if log {
            log_probability
        } else {
            log_probability.exp()
        };
    }
}

/// `out[r] = alpha * (sum of row r) + beta * out[r]`
pub fn row_sums<T: Real>(alpha: T, input: View<T>, beta: T, out: &mut [T]) {
    let blend = Blend { alpha, beta };
    for (row, out) in out.iter_mut().enumerate() {
        let mut sum = T::zero();
        for col in 0..input.layout.cols {
            sum += input.get(row, col);
        }
        blend.apply(sum, out);
    }
}

/// Copies to `out` the rows of `input` that `indexes` names or, unless `of_rows`, the columns.
pub fn gather<T: Real>(indexes: &[u32], of_rows: bool, input: View<T>, mut out: RowsMut<T>) {
    for row in 0..out.rows() {
        for (col, value) in out.row(row).iter_mut().enumerate() {
            *value = if of_rows {
                input.get(indexes[row] as usize, col)
            } else {
                input.get(row, indexes[col] as usize)
            };
        }
    }
}
