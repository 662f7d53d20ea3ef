//! AVX2 with FMA: 16 registers of 8 lanes.
//!
//! [`Avx2`] is the *token* of this instruction set: an empty value whose existence proves that the
//! CPU has it. The methods are documented on their traits, [`Simd`] and [`Vector`].
//!
//! Every `unsafe` below is sound for the same reason: the token, and so any vector, exists only on
//! a CPU with AVX2 and FMA. A method that takes a pointer also relies on the `# Safety` section of
//! its trait.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "all have the same reason, given above"
)]

use std::arch::x86_64::{
    __m256, __m256i, _CMP_LT_OQ, _mm256_add_epi16, _mm256_add_epi32, _mm256_add_ps,
    _mm256_and_si256, _mm256_blendv_ps, _mm256_castpd_ps, _mm256_castps_pd, _mm256_castps_si256,
    _mm256_castsi256_ps, _mm256_cmp_ps, _mm256_cmpgt_epi32, _mm256_cvtepi32_ps, _mm256_div_ps,
    _mm256_dpbusd_avx_epi32, _mm256_fmadd_pd, _mm256_fmadd_ps, _mm256_loadu_ps, _mm256_madd_epi16,
    _mm256_maddubs_epi16, _mm256_maskload_ps, _mm256_maskstore_ps, _mm256_max_ps, _mm256_min_ps,
    _mm256_mul_ps, _mm256_or_si256, _mm256_permute4x64_epi64, _mm256_permutevar8x32_epi32,
    _mm256_permutevar8x32_ps, _mm256_set1_epi16, _mm256_set1_epi32, _mm256_set1_epi64x,
    _mm256_set1_pd, _mm256_set1_ps, _mm256_setr_epi32, _mm256_shuffle_epi8, _mm256_slli_epi32,
    _mm256_sqrt_ps, _mm256_srli_epi32, _mm256_storeu_ps, _mm256_sub_ps, _mm256_xor_si256,
};

use super::dot::{Format, dot_token};
use super::{Simd, Vector, operators};

/// Proof that the CPU has AVX2 and FMA. Its private field leaves `detect` as the only way to make
/// one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Avx2(());

/// One register. It holds 8 floats, or else the bits of 4 doubles or of 8 integers.
#[derive(Clone, Copy)]
pub struct F32x8(__m256);

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }
}

impl F32x8 {
    /// The same bits, as integers.
    #[inline(always)]
    fn to_bits(self) -> __m256i {
        unsafe { _mm256_castps_si256(self.0) }
    }

    /// The same bits, as floats.
    ///
    /// # Safety
    /// The CPU must have this instruction set.
    #[inline(always)]
    unsafe fn from_bits(bits: __m256i) -> Self {
        unsafe { Self(_mm256_castsi256_ps(bits)) }
    }
}

unsafe impl Simd for Avx2 {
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

    #[inline(always)]
    fn swap_lanes(self, value: F32x8, distance: usize) -> F32x8 {
        unsafe {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let sources = _mm256_xor_si256(lanes, _mm256_set1_epi32(distance as i32));
            F32x8(_mm256_permutevar8x32_ps(value.0, sources))
        }
    }

    // In this and the next, a shuffle gathers the low parts within each half of the register, and a
    // permutation joins the halves.
    #[inline(always)]
    fn store_bytes(self, value: F32x8, to: &mut [u8]) {
        let bytes = unsafe {
            let halves = _mm256_shuffle_epi8(value.to_bits(), _mm256_set1_epi32(0x0c08_0400));
            _mm256_permutevar8x32_epi32(halves, _mm256_setr_epi32(0, 4, 0, 0, 0, 0, 0, 0))
        };
        to[..8].copy_from_slice(&bytemuck::bytes_of(&bytes)[..8]);
    }

    #[inline(always)]
    fn store_shorts(self, value: F32x8, to: &mut [u16]) {
        let shorts = unsafe {
            let low_shorts = _mm256_set1_epi64x(0x0d0c_0908_0504_0100);
            _mm256_permute4x64_epi64::<0b10_00>(_mm256_shuffle_epi8(value.to_bits(), low_shorts))
        };
        to[..8].copy_from_slice(&bytemuck::cast_slice(&[shorts])[..8]);
    }
}

operators!(F32x8:
    Add add _mm256_add_ps,
    Sub sub _mm256_sub_ps,
    Mul mul _mm256_mul_ps,
    Div div _mm256_div_ps
);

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
            let value = _mm256_castps_pd(self.0);
            let factor = _mm256_castps_pd(factor.0);
            let term = _mm256_castps_pd(term.0);
            Self(_mm256_castpd_ps(_mm256_fmadd_pd(value, factor, term)))
        }
    }

    // If either operand is NaN, the maximum and the minimum give the second. So `self` goes second.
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
            let is_less = _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0);
            Self(_mm256_blendv_ps(otherwise.0, then.0, is_less))
        }
    }

    #[inline(always)]
    fn and_bits(self, mask: u32) -> Self {
        unsafe {
            let mask = _mm256_set1_epi32(mask as i32);
            Self::from_bits(_mm256_and_si256(self.to_bits(), mask))
        }
    }

    #[inline(always)]
    fn or_bits(self, mask: u32) -> Self {
        unsafe {
            let mask = _mm256_set1_epi32(mask as i32);
            Self::from_bits(_mm256_or_si256(self.to_bits(), mask))
        }
    }

    #[inline(always)]
    fn into_exponent(self) -> Self {
        unsafe { Self::from_bits(_mm256_slli_epi32::<23>(self.to_bits())) }
    }

    #[inline(always)]
    fn out_of_exponent(self) -> Self {
        unsafe { Self::from_bits(_mm256_srli_epi32::<23>(self.to_bits())) }
    }

    #[inline(always)]
    fn integer_to_float(self) -> Self {
        unsafe { Self(_mm256_cvtepi32_ps(self.to_bits())) }
    }
}

/// A mask that selects the first `count` lanes.
///
/// # Safety
/// The CPU must have AVX2.
#[inline(always)]
unsafe fn first_lanes(count: usize) -> __m256i {
    unsafe {
        let lane_numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lane_numbers)
    }
}

dot_token!(
    /// AVX2 has no dot product of four bytes. `vpmaddubsw` sums two products into 16 bits, and would
    /// saturate on inputs of 8 bits, so inputs have 7. Its results are added up in 16 bits over a
    /// *chain* of four calls of `dot`, and only then widened to 32 bits. That saves three of every
    /// four widenings.
    Bytes: Avx2, is_x86_feature_detected!("avx2", "fma"), {
    const FORMAT: Format = Format::Bytes { max_input: 127 };
    const CHAIN: usize = 4;

    #[inline(always)]
    fn dot(self, sum: F32x8, inputs: F32x8, weights: F32x8) -> F32x8 {
        unsafe {
            let pair_sums = _mm256_maddubs_epi16(inputs.to_bits(), weights.to_bits());
            keep_in_order(_mm256_add_epi16(sum.to_bits(), pair_sums))
        }
    }

    #[inline(always)]
    fn add_chain(self, sum: F32x8, chain: F32x8) -> F32x8 {
        unsafe {
            // A multiply-add by ones adds each lane's two 16-bit sums into 32 bits.
            let widened = _mm256_madd_epi16(chain.to_bits(), _mm256_set1_epi16(1));
            keep_in_order(_mm256_add_epi32(sum.to_bits(), widened))
        }
    }
});

dot_token!(
    /// `vpmaddwd` multiplies two pairs of shorts, and another instruction adds them up.
    Shorts: Avx2, is_x86_feature_detected!("avx2", "fma"), {
    const FORMAT: Format = Format::Shorts;

    #[inline(always)]
    fn dot(self, sum: F32x8, inputs: F32x8, weights: F32x8) -> F32x8 {
        unsafe {
            let products = _mm256_madd_epi16(inputs.to_bits(), weights.to_bits());
            keep_in_order(_mm256_add_epi32(sum.to_bits(), products))
        }
    }
});

dot_token!(
    /// AVX-VNNI has the dot products of AVX-512 VNNI, for these shorter vectors.
    VnniBytes: Avx2, is_x86_feature_detected!("avx2", "fma", "avxvnni"), {
    const FORMAT: Format = Format::Bytes { max_input: 255 };

    #[inline(always)]
    fn dot(self, sum: F32x8, inputs: F32x8, weights: F32x8) -> F32x8 {
        unsafe {
            let sum = _mm256_dpbusd_avx_epi32(sum.to_bits(), inputs.to_bits(), weights.to_bits());
            F32x8::from_bits(sum)
        }
    }
});

dot_token!(
    /// The same for shorts.
    VnniShorts: Avx2, is_x86_feature_detected!("avx2", "fma", "avxvnni"), {
    const FORMAT: Format = Format::Shorts;

    #[inline(always)]
    fn dot(self, sum: F32x8, inputs: F32x8, weights: F32x8) -> F32x8 {
        unsafe { F32x8(fused_dot_of_shorts(sum.0, inputs.0, weights.0)) }
    }
});

/// This is assembly, since the compiler splits the intrinsic into a multiply and an addition.
#[inline]
#[target_feature(enable = "avx2,avxvnni")]
fn fused_dot_of_shorts(mut sum: __m256, inputs: __m256, weights: __m256) -> __m256 {
    unsafe {
        std::arch::asm!(
            "{{vex}} vpdpwssd {0}, {1}, {2}",
            inout(ymm_reg) sum,
            in(ymm_reg) inputs,
            in(ymm_reg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

/// Passes `sum` through an empty piece of assembly, which the compiler cannot see through. Without
/// it, the compiler regroups integer sums into trees, which spill from the registers.
#[inline]
#[target_feature(enable = "avx2")]
fn keep_in_order(mut sum: __m256i) -> F32x8 {
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags))
    };
    F32x8(_mm256_castsi256_ps(sum))
}
