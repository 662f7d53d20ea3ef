//! AVX-512: 32 registers of 16 lanes.
//!
//! [`Avx512`] is the *token* of this instruction set: an empty value whose existence proves that
//! the CPU has it. The methods are documented on their traits, [`Simd`] and [`Vector`].
//!
//! Every `unsafe` below is sound for the same reason: the token, and so any vector, exists only on
//! a CPU with AVX-512F. A method that takes a pointer also relies on the `# Safety` section of its
//! trait.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "all have the same reason, given above"
)]

use std::arch::x86_64::{
    __m512, __m512bh, __m512i, __mmask16, _CMP_LT_OQ, _mm512_add_epi32, _mm512_add_ps,
    _mm512_and_si512, _mm512_castpd_ps, _mm512_castps_pd, _mm512_castps_si512, _mm512_castsi512_ps,
    _mm512_cmp_ps_mask, _mm512_cvtepi32_epi8, _mm512_cvtepi32_epi16, _mm512_cvtepi32_ps,
    _mm512_div_ps, _mm512_dpbf16_ps, _mm512_dpbusd_epi32, _mm512_fmadd_pd, _mm512_fmadd_ps,
    _mm512_loadu_ps, _mm512_madd_epi16, _mm512_mask_blend_ps, _mm512_mask_storeu_ps,
    _mm512_maskz_loadu_ps, _mm512_max_ps, _mm512_min_ps, _mm512_mul_ps, _mm512_or_si512,
    _mm512_permutexvar_ps, _mm512_set1_epi32, _mm512_set1_pd, _mm512_set1_ps, _mm512_setr_epi32,
    _mm512_slli_epi32, _mm512_sqrt_ps, _mm512_srli_epi32, _mm512_storeu_ps, _mm512_sub_ps,
    _mm512_xor_si512,
};

use super::dot::{Format, dot_token};
use super::{Simd, Vector, operators};

/// Proof that the CPU has AVX-512F. Its private field leaves `detect` as the only way to make one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Avx512(());

/// One register. It holds 16 floats, or else the bits of 8 doubles or of 16 integers.
#[derive(Clone, Copy)]
pub struct F32x16(__m512);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx512f").then_some(Self(()))
    }
}

impl F32x16 {
    /// The same bits, as integers.
    #[inline(always)]
    fn to_bits(self) -> __m512i {
        unsafe { _mm512_castps_si512(self.0) }
    }

    /// The same bits, as floats.
    ///
    /// # Safety
    /// The CPU must have this instruction set.
    #[inline(always)]
    unsafe fn from_bits(bits: __m512i) -> Self {
        unsafe { Self(_mm512_castsi512_ps(bits)) }
    }
}

unsafe impl Simd for Avx512 {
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

    #[inline(always)]
    fn swap_lanes(self, value: F32x16, distance: usize) -> F32x16 {
        unsafe {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let sources = _mm512_xor_si512(lanes, _mm512_set1_epi32(distance as i32));
            F32x16(_mm512_permutexvar_ps(sources, value.0))
        }
    }

    #[inline(always)]
    fn store_bytes(self, value: F32x16, to: &mut [u8]) {
        let bytes = unsafe { _mm512_cvtepi32_epi8(value.to_bits()) };
        to[..16].copy_from_slice(bytemuck::bytes_of(&bytes));
    }

    #[inline(always)]
    fn store_shorts(self, value: F32x16, to: &mut [u16]) {
        let shorts = unsafe { _mm512_cvtepi32_epi16(value.to_bits()) };
        to[..16].copy_from_slice(bytemuck::cast_slice(&[shorts]));
    }
}

operators!(F32x16:
    Add add _mm512_add_ps,
    Sub sub _mm512_sub_ps,
    Mul mul _mm512_mul_ps,
    Div div _mm512_div_ps
);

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
            let value = _mm512_castps_pd(self.0);
            let factor = _mm512_castps_pd(factor.0);
            let term = _mm512_castps_pd(term.0);
            Self(_mm512_castpd_ps(_mm512_fmadd_pd(value, factor, term)))
        }
    }

    // If either operand is NaN, the maximum and the minimum give the second. So `self` goes second.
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
            let is_less = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0);
            Self(_mm512_mask_blend_ps(is_less, otherwise.0, then.0))
        }
    }

    #[inline(always)]
    fn and_bits(self, mask: u32) -> Self {
        unsafe {
            let mask = _mm512_set1_epi32(mask as i32);
            Self::from_bits(_mm512_and_si512(self.to_bits(), mask))
        }
    }

    #[inline(always)]
    fn or_bits(self, mask: u32) -> Self {
        unsafe {
            let mask = _mm512_set1_epi32(mask as i32);
            Self::from_bits(_mm512_or_si512(self.to_bits(), mask))
        }
    }

    #[inline(always)]
    fn into_exponent(self) -> Self {
        unsafe { Self::from_bits(_mm512_slli_epi32::<23>(self.to_bits())) }
    }

    #[inline(always)]
    fn out_of_exponent(self) -> Self {
        unsafe { Self::from_bits(_mm512_srli_epi32::<23>(self.to_bits())) }
    }

    #[inline(always)]
    fn integer_to_float(self) -> Self {
        unsafe { Self(_mm512_cvtepi32_ps(self.to_bits())) }
    }
}

/// A mask that selects the first `count` lanes, of 16.
#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

dot_token!(
    /// `vpdpbusd` multiplies four unsigned bytes by four signed ones, and adds the products to 32 bits.
    VnniBytes: Avx512, is_x86_feature_detected!("avx512f", "avx512bw", "avx512vnni"), {
    const FORMAT: Format = Format::Bytes { max_input: 255 };

    #[inline(always)]
    fn dot(self, sum: F32x16, inputs: F32x16, weights: F32x16) -> F32x16 {
        unsafe {
            let sum = _mm512_dpbusd_epi32(sum.to_bits(), inputs.to_bits(), weights.to_bits());
            F32x16::from_bits(sum)
        }
    }
});

dot_token!(
    /// `vpdpwssd` does the same for two pairs of shorts.
    VnniShorts: Avx512, is_x86_feature_detected!("avx512f", "avx512bw", "avx512vnni"), {
    const FORMAT: Format = Format::Shorts;

    #[inline(always)]
    fn dot(self, sum: F32x16, inputs: F32x16, weights: F32x16) -> F32x16 {
        unsafe { F32x16(fused_dot_of_shorts(sum.0, inputs.0, weights.0)) }
    }
});

/// This is assembly, since the compiler splits the intrinsic into a multiply and an addition, which
/// take twice as long.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn fused_dot_of_shorts(mut sum: __m512, inputs: __m512, weights: __m512) -> __m512 {
    unsafe {
        std::arch::asm!(
            "vpdpwssd {0}, {1}, {2}",
            inout(zmm_reg) sum,
            in(zmm_reg) inputs,
            in(zmm_reg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

dot_token!(
    /// Without VNNI, `vpmaddwd` multiplies two pairs of shorts, and another instruction adds them up.
    Shorts: Avx512, is_x86_feature_detected!("avx512f", "avx512bw"), {
    const FORMAT: Format = Format::Shorts;

    #[inline(always)]
    fn dot(self, sum: F32x16, inputs: F32x16, weights: F32x16) -> F32x16 {
        unsafe {
            let products = _mm512_madd_epi16(inputs.to_bits(), weights.to_bits());
            keep_in_order(_mm512_add_epi32(sum.to_bits(), products))
        }
    }
});

/// Passes `sum` through an empty piece of assembly, which the compiler cannot see through. Without
/// it, the compiler regroups integer sums into trees, which spill from the registers.
#[inline]
#[target_feature(enable = "avx512f")]
fn keep_in_order(mut sum: __m512i) -> F32x16 {
    unsafe {
        std::arch::asm!("/* {0} */", inout(zmm_reg) sum, options(nomem, nostack, preserves_flags))
    };
    F32x16(_mm512_castsi512_ps(sum))
}

dot_token!(
    /// `vdpbf16ps` multiplies two pairs of bf16, and adds the products to an f32.
    Bf16: Avx512, is_x86_feature_detected!("avx512f", "avx512bw", "avx512bf16"), {
    const FORMAT: Format = Format::Bf16;

    #[inline(always)]
    fn dot(self, sum: F32x16, inputs: F32x16, weights: F32x16) -> F32x16 {
        unsafe {
            let inputs = std::mem::transmute::<__m512, __m512bh>(inputs.0);
            let weights = std::mem::transmute::<__m512, __m512bh>(weights.0);
            F32x16(_mm512_dpbf16_ps(sum.0, inputs, weights))
        }
    }
});
