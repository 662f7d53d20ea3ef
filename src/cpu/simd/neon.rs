//! NEON: 32 registers of 4 lanes.
//!
//! [`Neon`] is the *token* of this instruction set: an empty value whose existence proves that the
//! CPU has it. The methods are documented on their traits, [`Simd`] and [`Vector`].
//!
//! Every `unsafe` below is sound for the same reason: the token, and so any vector, exists only on
//! a CPU with NEON. A method that takes a pointer also relies on the `# Safety` section of its
//! trait.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "all have the same reason, given above"
)]

use std::arch::aarch64::{
    float32x4_t, vaddq_f32, vandq_u32, vbslq_f32, vcltq_f32, vcvtq_f32_s32, vdivq_f32, vdupq_n_f32,
    vdupq_n_f64, vdupq_n_u32, vfmaq_f32, vfmaq_f64, vld1q_f32, vmaxq_f32, vminq_f32,
    vmlal_laneq_s16, vmovn_s32, vmulq_f32, vorrq_u32, vreinterpretq_f32_f64, vreinterpretq_f32_s32,
    vreinterpretq_f32_u32, vreinterpretq_f64_f32, vreinterpretq_s16_f32, vreinterpretq_s32_f32,
    vreinterpretq_u32_f32, vshlq_n_u32, vshrn_n_s32, vshrq_n_u32, vsqrtq_f32, vst1q_f32, vsubq_f32,
};

use super::dot::{Format, dot_token};
use super::{Simd, Vector, operators};

/// Proof that the CPU has NEON. Its private field leaves `detect` as the only way to make one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neon(());

#[derive(Clone, Copy)]
pub struct F32x4(float32x4_t);

impl Neon {
    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

unsafe impl Simd for Neon {
    type V = F32x4;
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 4;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "neon")]
        fn compiled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        unsafe { compiled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4 {
        unsafe { F32x4(vdupq_n_f32(value)) }
    }

    #[inline(always)]
    fn splat_double(self, value: f64) -> F32x4 {
        unsafe { F32x4(vreinterpretq_f32_f64(vdupq_n_f64(value))) }
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32x4 {
        unsafe { F32x4(vld1q_f32(from)) }
    }
}

operators!(F32x4:
    Add add vaddq_f32,
    Sub sub vsubq_f32,
    Mul mul vmulq_f32,
    Div div vdivq_f32
);

impl Vector for F32x4 {
    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        unsafe { vst1q_f32(to, self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        unsafe { Self(vfmaq_f32(term.0, self.0, factor.0)) }
    }

    #[inline(always)]
    fn mul_add_doubles(self, factor: Self, term: Self) -> Self {
        unsafe {
            let value = vreinterpretq_f64_f32(self.0);
            let factor = vreinterpretq_f64_f32(factor.0);
            let term = vreinterpretq_f64_f32(term.0);
            Self(vreinterpretq_f32_f64(vfmaq_f64(term, value, factor)))
        }
    }

    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        unsafe { Self(vmaxq_f32(self.0, bound.0)) }
    }

    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        unsafe { Self(vminq_f32(self.0, bound.0)) }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        unsafe { Self(vsqrtq_f32(self.0)) }
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        unsafe { Self(vbslq_f32(vcltq_f32(self.0, other.0), then.0, otherwise.0)) }
    }

    #[inline(always)]
    fn and_bits(self, mask: u32) -> Self {
        unsafe {
            let bits = vreinterpretq_u32_f32(self.0);
            Self(vreinterpretq_f32_u32(vandq_u32(bits, vdupq_n_u32(mask))))
        }
    }

    #[inline(always)]
    fn or_bits(self, mask: u32) -> Self {
        unsafe {
            let bits = vreinterpretq_u32_f32(self.0);
            Self(vreinterpretq_f32_u32(vorrq_u32(bits, vdupq_n_u32(mask))))
        }
    }

    #[inline(always)]
    fn into_exponent(self) -> Self {
        unsafe {
            let bits = vreinterpretq_u32_f32(self.0);
            Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(bits)))
        }
    }

    #[inline(always)]
    fn out_of_exponent(self) -> Self {
        unsafe {
            let bits = vreinterpretq_u32_f32(self.0);
            Self(vreinterpretq_f32_u32(vshrq_n_u32::<23>(bits)))
        }
    }

    #[inline(always)]
    fn integer_to_float(self) -> Self {
        unsafe { Self(vcvtq_f32_s32(vreinterpretq_s32_f32(self.0))) }
    }
}

dot_token!(
    /// `sdot` multiplies four signed bytes by four others, and adds the products to 32 bits. Inputs
    /// are unsigned, so they have 7 bits.
    Bytes: Neon, is_aarch64_feature_detected!("neon", "dotprod"), {
    const FORMAT: Format = Format::Bytes { max_input: 127 };

    #[inline(always)]
    fn dot(self, sum: F32x4, inputs: F32x4, weights: F32x4) -> F32x4 {
        unsafe { F32x4(dot_of_bytes(sum.0, inputs.0, weights.0)) }
    }
});

/// This is assembly, since stable Rust lacks the intrinsic.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn dot_of_bytes(mut sum: float32x4_t, inputs: float32x4_t, weights: float32x4_t) -> float32x4_t {
    unsafe {
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sum,
            in(vreg) inputs,
            in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

dot_token!(
    /// NEON has no dot product of shorts. The first and the second shorts of the four words are
    /// sorted apart, and each four take one widening multiply-add. A tile's rows share that sorting.
    Shorts: Neon, is_aarch64_feature_detected!("neon"), {
    const FORMAT: Format = Format::Shorts;

    #[inline(always)]
    fn dot(self, sum: F32x4, inputs: F32x4, weights: F32x4) -> F32x4 {
        unsafe {
            let inputs = vreinterpretq_s16_f32(inputs.0);
            let weights = vreinterpretq_s32_f32(weights.0);
            let sum = vreinterpretq_s32_f32(sum.0);
            let sum = vmlal_laneq_s16::<0>(sum, vmovn_s32(weights), inputs);
            let sum = vmlal_laneq_s16::<1>(sum, vshrn_n_s32::<16>(weights), inputs);
            F32x4(vreinterpretq_f32_s32(sum))
        }
    }
});
