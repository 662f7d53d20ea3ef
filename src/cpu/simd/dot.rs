//! Dot products of narrow numbers, which the reduced precisions multiply with.
//!
//! Each 32-bit lane of a vector holds a *word*: four bytes, or two bf16 values. Words and integer sums travel as the
//! bits of floats, so that they need no loads and broadcasts of their own.

use super::{Isa, Simd, portable::Portable};
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512};
use crate::ops::Precision;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Unsigned inputs from 0 to `top`, times signed weights.
    Bytes { top: u8 },
    #[cfg_attr(
        not(any(test, target_arch = "x86_64")),
        expect(dead_code, reason = "only AVX-512 has it")
    )]
    Bf16,
}

impl Format {
    pub const fn per_word(self) -> usize {
        if let Self::Bf16 = self { 2 } else { 4 }
    }
}

pub type VectorOf<D> = <<D as Dot>::S as Simd>::V;

pub trait Dot: Copy {
    type S: Simd;
    const FORMAT: Format;
    /// Words whose products are summed in 16 bits before [`widen`](Self::widen); 1 if `dot` sums in 32 at once.
    const CHAIN: usize = 1;

    fn simd(self) -> Self::S;

    /// As [`Simd::enter`], with the instructions of this dot product too.
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.simd().enter(work)
    }

    fn dot(
        self,
        sum: VectorOf<Self>,
        inputs: VectorOf<Self>,
        weights: VectorOf<Self>,
    ) -> VectorOf<Self>;

    #[inline(always)]
    fn widen(self, sum: VectorOf<Self>, _chain: VectorOf<Self>) -> VectorOf<Self> {
        sum
    }

    /// The value of a finished sum.
    #[inline(always)]
    fn to_float(self, sum: VectorOf<Self>) -> VectorOf<Self> {
        sum
    }
}

/// A dot product that this CPU runs.
#[derive(Clone, Copy)]
pub enum AnyDot {
    #[cfg(target_arch = "x86_64")]
    Vnni(avx512::Vnni),
    #[cfg(target_arch = "x86_64")]
    Bf16(avx512::Bf16),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    Portable(Portable<4, 2>),
    #[cfg(test)]
    WideBytes(Portable<16, 4>),
    #[cfg(test)]
    WideBf16(super::portable::EmulatedBf16),
}

impl AnyDot {
    /// `None` means f32.
    pub fn new(isa: Isa, precision: Precision) -> Option<Self> {
        match (precision, isa) {
            #[cfg(target_arch = "x86_64")]
            (Precision::Bf16, Isa::Avx512(simd)) => avx512::Bf16::detect(simd).map(Self::Bf16),
            #[cfg(target_arch = "x86_64")]
            (Precision::Int8, Isa::Avx512(simd)) => avx512::Vnni::detect(simd)
                .map(Self::Vnni)
                .or_else(|| Avx2::detect().map(Self::Avx2)),
            #[cfg(target_arch = "x86_64")]
            (Precision::Int8, Isa::Avx2(simd)) => Some(Self::Avx2(simd)),
            #[cfg(test)]
            (Precision::Bf16, Isa::Wide(_)) => Some(Self::WideBf16(super::portable::EmulatedBf16)),
            #[cfg(test)]
            (Precision::Int8, Isa::Wide(simd)) => Some(Self::WideBytes(simd)),
            (Precision::Int8, _) => Some(Self::Portable(Portable)),
            (Precision::F32 | Precision::Bf16 | Precision::F16, _) => None,
        }
    }
}

/// Evaluates `$body` with `$dot` bound to the token in `$any`, compiled for its instructions.
macro_rules! dispatch_dot {
    ($any:expr, $dot:ident => $body:expr) => {{
        use $crate::cpu::simd::dot::{AnyDot, Dot};
        match $any {
            #[cfg(target_arch = "x86_64")]
            AnyDot::Vnni($dot) => Dot::enter(
                $dot,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            AnyDot::Bf16($dot) => Dot::enter(
                $dot,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            AnyDot::Avx2($dot) => Dot::enter(
                $dot,
                #[inline(always)]
                || $body,
            ),
            AnyDot::Portable($dot) => Dot::enter(
                $dot,
                #[inline(always)]
                || $body,
            ),
            #[cfg(test)]
            AnyDot::WideBytes($dot) => Dot::enter(
                $dot,
                #[inline(always)]
                || $body,
            ),
            #[cfg(test)]
            AnyDot::WideBf16($dot) => Dot::enter(
                $dot,
                #[inline(always)]
                || $body,
            ),
        }
    }};
}
pub(in crate::cpu) use dispatch_dot;
