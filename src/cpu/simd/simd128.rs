//! WebAssembly's SIMD128: 4 lanes, in whatever registers the browser finds for them.
//!
//! A browser refuses a whole module that has an instruction which it lacks, so nothing is detected at run time. This
//! file is compiled only with `-C target-feature=+simd128`. The methods are documented on their traits, [`Simd`] and
//! [`Vector`].

use std::arch::wasm32::{
    f32x4_add, f32x4_convert_i32x4, f32x4_div, f32x4_lt, f32x4_mul, f32x4_pmax, f32x4_pmin,
    f32x4_splat, f32x4_sqrt, f32x4_sub, f64x2_add, f64x2_mul, f64x2_splat, i32x4_add,
    i32x4_dot_i16x8, u32x4_shl, u32x4_shr, u32x4_splat, v128, v128_and, v128_bitselect, v128_load,
    v128_or, v128_store,
};

use super::dot::{Dot, Format};
use super::{Simd, Vector, operators};

/// The token (see [`Simd`]) of SIMD128. Anyone may make one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Simd128;

#[derive(Clone, Copy)]
pub struct F32x4(v128);

// SAFETY: the module runs, so the browser has the instructions. A `v128` holds four floats.
unsafe impl Simd for Simd128 {
    type V = F32x4;
    const LANES: usize = 4;
    /// On x86-64 a browser has 16 registers, as AVX2 does.
    const TILE_VECTORS: usize = 2;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4 {
        F32x4(f32x4_splat(value))
    }

    #[inline(always)]
    fn splat_double(self, value: f64) -> F32x4 {
        F32x4(f64x2_splat(value))
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32x4 {
        // SAFETY: the caller vouches for four floats, and this load needs no alignment.
        F32x4(unsafe { v128_load(from.cast()) })
    }
}

operators!(F32x4:
    Add add f32x4_add,
    Sub sub f32x4_sub,
    Mul mul f32x4_mul,
    Div div f32x4_div
);

impl Vector for F32x4 {
    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        // SAFETY: as for `read`.
        unsafe { v128_store(to.cast(), self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    #[inline(always)]
    fn mul_add_doubles(self, factor: Self, term: Self) -> Self {
        Self(f64x2_add(f64x2_mul(self.0, factor.0), term.0))
    }

    /// `pmax` and `pmin` give their first operand unless the second is beyond it, and so keep its NaN.
    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        Self(f32x4_pmax(self.0, bound.0))
    }

    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        Self(f32x4_pmin(self.0, bound.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(f32x4_sqrt(self.0))
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(v128_bitselect(
            then.0,
            otherwise.0,
            f32x4_lt(self.0, other.0),
        ))
    }

    #[inline(always)]
    fn and_bits(self, mask: u32) -> Self {
        Self(v128_and(self.0, u32x4_splat(mask)))
    }

    #[inline(always)]
    fn or_bits(self, mask: u32) -> Self {
        Self(v128_or(self.0, u32x4_splat(mask)))
    }

    #[inline(always)]
    fn into_exponent(self) -> Self {
        Self(u32x4_shl(self.0, 23))
    }

    #[inline(always)]
    fn out_of_exponent(self) -> Self {
        Self(u32x4_shr(self.0, 23))
    }

    #[inline(always)]
    fn integer_to_float(self) -> Self {
        Self(f32x4_convert_i32x4(self.0))
    }
}

/// Its only dot product is of shorts.
impl Dot for Simd128 {
    type S = Self;
    const FORMAT: Format = Format::Shorts;

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn dot(self, sum: F32x4, inputs: F32x4, weights: F32x4) -> F32x4 {
        F32x4(i32x4_add(sum.0, i32x4_dot_i16x8(inputs.0, weights.0)))
    }
}
