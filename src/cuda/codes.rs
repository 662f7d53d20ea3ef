//! How operations and matrices are written in a kernel's arguments. Each struct and number here
//! must match its declaration in `kernels/common.cuh`.

use bytemuck::{Pod, Zeroable};

use crate::ops::{self, Binary, Unary};
use crate::real::Real;

/// The threads in each thread block of every kernel.
pub const THREADS: usize = 256;
/// The threads of a warp, which run in step. They are called its lanes.
pub const WARP: usize = 32;

/// A matrix in device memory.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Strided {
    pub values: u64,
    pub rows: u64,
    pub cols: u64,
    pub row_stride: u64,
    pub col_stride: u64,
}
const _: () = assert!(size_of::<Strided>() == 40);

/// A function of one value, with its parameters.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Function {
    code: i32,
    parameter: f32,
    /// The upper limit of a clamp.
    upper: f32,
}
const _: () = assert!(size_of::<Function>() == 12);

impl From<Unary> for Function {
    fn from(function: Unary) -> Self {
        let coded = |code, parameter| Self {
            code,
            parameter,
            upper: 0.0,
        };
        match function {
            Unary::Sigmoid => coded(0, 0.0),
            Unary::Tanh => coded(1, 0.0),
            Unary::Exp => coded(2, 0.0),
            Unary::Log => coded(3, 0.0),
            Unary::SoftHinge => coded(4, 0.0),
            Unary::AbsPow(power) => coded(5, power),
            Unary::Clamp(lower, upper) => Self {
                upper,
                ..coded(6, lower)
            },
            Unary::Above(threshold) => coded(7, threshold),
            Unary::Times(factor) => coded(8, factor),
            Unary::Plus(term) => coded(9, term),
        }
    }
}

/// The operation's number in the kernels' `enum Binary`.
pub fn binary(op: Binary) -> i32 {
    match op {
        Binary::Add => 0,
        Binary::Mul => 1,
        Binary::Max => 2,
        Binary::Assign => 3,
    }
}

/// `out = alpha * result + beta * out`. Both are f64, so that one struct serves both precisions.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Blend {
    alpha: f64,
    beta: f64,
}
const _: () = assert!(size_of::<Blend>() == 16);

impl<T: Real> From<ops::Blend<T>> for Blend {
    fn from(blend: ops::Blend<T>) -> Self {
        Self {
            alpha: blend.alpha.widen(),
            beta: blend.beta.widen(),
        }
    }
}
