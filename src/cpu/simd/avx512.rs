//! AVX-512: 32 registers of 16 lanes.
//!
//! Every `unsafe` block below rests on one fact: the token, and so any vector, exists only on a CPU with AVX-512F.
//! One that takes a pointer also rests on the promise that its trait asks of the caller.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "all have the same reason, given above"
)]

use std::arch::x86_64::*;

use super::dot::Format;
use super::{Simd, Vector, operators};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Avx512(());

#[derive(Clone, Copy)]
pub struct F32x16(__m512);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx512f").then_some(Self(()))
    }
}

impl Simd for Avx512 {
    type V = F32x16;
    const LANES: usize = 16;
    const TILE_VECTORS: usize = 4;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f")]
        fn compiled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        unsafe { compiled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x16 {
        unsafe { F32x16(_mm512_set1_ps(value)) }
    }

    #[inline(always)]
    fn splat_double(self, value: f64) -> F32x16 {
        unsafe { F32x16(_mm512_castpd_ps(_mm512_set1_pd(value))) }
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32x16 {
        unsafe { F32x16(_mm512_loadu_ps(from)) }
    }

    #[inline(always)]
    unsafe fn read_first(self, from: *const f32, count: usize) -> F32x16 {
        unsafe { F32x16(_mm512_maskz_loadu_ps(first_lanes(count), from)) }
    }
}

operators!(F32x16: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Vector for F32x16 {
    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        unsafe { _mm512_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    unsafe fn write_first(self, to: *mut f32, count: usize) {
        unsafe { _mm512_mask_storeu_ps(to, first_lanes(count), self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        unsafe { Self(_mm512_fmadd_ps(self.0, factor.0, term.0)) }
    }

    #[inline(always)]
    fn mul_add_doubles(self, factor: Self, term: Self) -> Self {
        unsafe {
            let (x, factor, term) = (
                _mm512_castps_pd(self.0),
                _mm512_castps_pd(factor.0),
                _mm512_castps_pd(term.0),
            );
            Self(_mm512_castpd_ps(_mm512_fmadd_pd(x, factor, term)))
        }
    }

    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        unsafe { Self(_mm512_max_ps(bound.0, self.0)) }
    }

    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        unsafe { Self(_mm512_min_ps(bound.0, self.0)) }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        unsafe { Self(_mm512_sqrt_ps(self.0)) }
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        unsafe {
            Self(_mm512_mask_blend_ps(
                _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0),
                otherwise.0,
                then.0,
            ))
        }
    }

    #[inline(always)]
    fn and_bits(self, mask: u32) -> Self {
        unsafe {
            Self(_mm512_castsi512_ps(_mm512_and_si512(
                _mm512_castps_si512(self.0),
                _mm512_set1_epi32(mask as i32),
            )))
        }
    }

    #[inline(always)]
    fn or_bits(self, mask: u32) -> Self {
        unsafe {
            Self(_mm512_castsi512_ps(_mm512_or_si512(
                _mm512_castps_si512(self.0),
                _mm512_set1_epi32(mask as i32),
            )))
        }
    }

    #[inline(always)]
    fn into_exponent(self) -> Self {
        unsafe {
            Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(
                _mm512_castps_si512(self.0),
            )))
        }
    }

    #[inline(always)]
    fn out_of_exponent(self) -> Self {
        unsafe {
            Self(_mm512_castsi512_ps(_mm512_srli_epi32::<23>(
                _mm512_castps_si512(self.0),
            )))
        }
    }
}

#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

/// Defines the token of an extension, and the part of its `Dot` that all share.
macro_rules! extension {
    ($token:ident, $feature:tt, $format:expr, { $($methods:item)* }) => {
        #[derive(Clone, Copy)]
        pub struct $token(Avx512);

        impl $token {
            pub fn detect(simd: Avx512) -> Option<Self> {
                (is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!($feature)).then_some(Self(simd))
            }
        }

        impl super::dot::Dot for $token {
            type S = Avx512;
            const FORMAT: Format = $format;

            #[inline(always)]
            fn simd(self) -> Avx512 {
                self.0
            }

            #[inline(always)]
            fn enter<R>(self, work: impl FnOnce() -> R) -> R {
                #[inline(never)]
                #[target_feature(enable = "avx512f,avx512bw")]
                #[target_feature(enable = $feature)]
                fn compiled<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                unsafe { compiled(work) }
            }

            $(#[inline(always)] $methods)*
        }
    };
}

extension!(Vnni, "avx512vnni", Format::Bytes { top: 255 }, {
    fn dot(self, sum: F32x16, inputs: F32x16, weights: F32x16) -> F32x16 {
        unsafe {
            let (inputs, weights) = (
                _mm512_castps_si512(inputs.0),
                _mm512_castps_si512(weights.0),
            );
            F32x16(_mm512_castsi512_ps(_mm512_dpbusd_epi32(
                _mm512_castps_si512(sum.0),
                inputs,
                weights,
            )))
        }
    }

    fn to_float(self, sum: F32x16) -> F32x16 {
        unsafe { F32x16(_mm512_cvtepi32_ps(_mm512_castps_si512(sum.0))) }
    }
});

extension!(Bf16, "avx512bf16", Format::Bf16, {
    fn dot(self, sum: F32x16, inputs: F32x16, weights: F32x16) -> F32x16 {
        unsafe {
            let inputs = std::mem::transmute::<__m512, __m512bh>(inputs.0);
            F32x16(_mm512_dpbf16_ps(
                sum.0,
                inputs,
                std::mem::transmute::<__m512, __m512bh>(weights.0),
            ))
        }
    }
});
