//! How operations and matrices are spelled in a kernel's arguments. See `kernels/common.cuh`.

use bytemuck::{Pod, Zeroable};

use crate::ops::{Binary, Unary};
use crate::real::Real;

/// The function's number and its two parameters.
pub fn unary(function: Unary) -> (i32, f32, f32) {
    match function {
        Unary::Sigmoid => (0, 0.0, 0.0),
        Unary::Tanh => (1, 0.0, 0.0),
        Unary::Exp => (2, 0.0, 0.0),
        Unary::Log => (3, 0.0, 0.0),
        Unary::SoftHinge => (4, 0.0, 0.0),
        Unary::AbsPow(power) => (5, power, 0.0),
        Unary::Clamp(low, high) => (6, low, high),
        Unary::Above(threshold) => (7, threshold, 0.0),
        Unary::Times(factor) => (8, factor, 0.0),
        Unary::Plus(term) => (9, term, 0.0),
    }
}

pub fn binary(op: Binary) -> i32 {
    match op {
        Binary::Add => 0,
        Binary::Mul => 1,
        Binary::Max => 2,
        Binary::Assign => 3,
    }
}

/// The kernel of this name in `T`'s precision.
pub fn typed<T: Real>(name: &'static str) -> (&'static str, &'static str) {
    (name, if T::IS_DOUBLE { "_f64" } else { "_f32" })
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Strided {
    pub values: u64,
    pub rows: u64,
    pub cols: u64,
    pub row_stride: u64,
    pub col_stride: u64,
}
