//! AVX2 with FMA: 16 registers of 8 lanes.
//!
//! Every `unsafe` block below rests on one fact: the token, and so any vector, exists only on a CPU with both.
//! One that takes a pointer also rests on the promise that its trait asks of the caller.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "all have the same reason, given above"
)]

use std::arch::x86_64::*;

use super::dot::Format;
use super::{Simd, Vector, operators};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Avx2(());

#[derive(Clone, Copy)]
pub struct F32x8(__m256);

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }
}

impl Simd for Avx2 {
    type V = F32x8;
    const LANES: usize = 8;
    const TILE_VECTORS: usize = 2;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma")]
        fn compiled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        unsafe { compiled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x8 {
        unsafe { F32x8(_mm256_set1_ps(value)) }
    }

    #[inline(always)]
    fn splat_double(self, value: f64) -> F32x8 {
        unsafe { F32x8(_mm256_castpd_ps(_mm256_set1_pd(value))) }
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32x8 {
        unsafe { F32x8(_mm256_loadu_ps(from)) }
    }

    #[inline(always)]
    unsafe fn read_first(self, from: *const f32, count: usize) -> F32x8 {
        unsafe { F32x8(_mm256_maskload_ps(from, first_lanes(count))) }
    }
}

operators!(F32x8: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl Vector for F32x8 {
    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        unsafe { _mm256_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    unsafe fn write_first(self, to: *mut f32, count: usize) {
        unsafe { _mm256_maskstore_ps(to, first_lanes(count), self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        unsafe { Self(_mm256_fmadd_ps(self.0, factor.0, term.0)) }
    }

    #[inline(always)]
    fn mul_add_doubles(self, factor: Self, term: Self) -> Self {
        unsafe {
            let (x, factor, term) = (
                _mm256_castps_pd(self.0),
                _mm256_castps_pd(factor.0),
                _mm256_castps_pd(term.0),
            );
            Self(_mm256_castpd_ps(_mm256_fmadd_pd(x, factor, term)))
        }
    }

    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        unsafe { Self(_mm256_max_ps(bound.0, self.0)) }
    }

    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        unsafe { Self(_mm256_min_ps(bound.0, self.0)) }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        unsafe { Self(_mm256_sqrt_ps(self.0)) }
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        unsafe {
            Self(_mm256_blendv_ps(
                otherwise.0,
                then.0,
                _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0),
            ))
        }
    }

    #[inline(always)]
    fn and_bits(self, mask: u32) -> Self {
        unsafe {
            Self(_mm256_castsi256_ps(_mm256_and_si256(
                _mm256_castps_si256(self.0),
                _mm256_set1_epi32(mask as i32),
            )))
        }
    }

    #[inline(always)]
    fn or_bits(self, mask: u32) -> Self {
        unsafe {
            Self(_mm256_castsi256_ps(_mm256_or_si256(
                _mm256_castps_si256(self.0),
                _mm256_set1_epi32(mask as i32),
            )))
        }
    }

    #[inline(always)]
    fn into_exponent(self) -> Self {
        unsafe {
            Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(
                _mm256_castps_si256(self.0),
            )))
        }
    }

    #[inline(always)]
    fn out_of_exponent(self) -> Self {
        unsafe {
            Self(_mm256_castsi256_ps(_mm256_srli_epi32::<23>(
                _mm256_castps_si256(self.0),
            )))
        }
    }
}

#[inline(always)]
unsafe fn first_lanes(count: usize) -> __m256i {
    unsafe {
        _mm256_cmpgt_epi32(
            _mm256_set1_epi32(count as i32),
            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
        )
    }
}

/// `vpmaddubsw` saturates, so inputs have 7 bits. Summing four of its results in 16 bits spares three widenings.
impl super::dot::Dot for Avx2 {
    type S = Self;
    const FORMAT: Format = Format::Bytes { top: 127 };
    const CHAIN: usize = 4;

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn dot(self, sum: F32x8, inputs: F32x8, weights: F32x8) -> F32x8 {
        unsafe {
            let pairs = _mm256_maddubs_epi16(
                _mm256_castps_si256(inputs.0),
                _mm256_castps_si256(weights.0),
            );
            in_order(_mm256_add_epi16(_mm256_castps_si256(sum.0), pairs))
        }
    }

    #[inline(always)]
    fn widen(self, sum: F32x8, chain: F32x8) -> F32x8 {
        unsafe {
            let wide = _mm256_madd_epi16(_mm256_castps_si256(chain.0), _mm256_set1_epi16(1));
            in_order(_mm256_add_epi32(_mm256_castps_si256(sum.0), wide))
        }
    }

    #[inline(always)]
    fn to_float(self, sum: F32x8) -> F32x8 {
        unsafe { F32x8(_mm256_cvtepi32_ps(_mm256_castps_si256(sum.0))) }
    }
}

/// Costs no instruction. Without it the compiler regroups integer sums into trees, which spill from the registers.
#[inline]
#[target_feature(enable = "avx2")]
fn in_order(mut sum: __m256i) -> F32x8 {
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags))
    };
    F32x8(_mm256_castsi256_ps(sum))
}
