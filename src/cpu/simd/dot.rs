//! Dot products of narrow numbers, which the reduced precisions multiply with.
//!
//! Each 32-bit lane of a vector holds a *word*: four bytes, or two bf16 values. The dot product of
//! two words multiplies their values in pairs, and adds the products to the lane's sum:
//!
//! ```text
//! sum += x0 * w0 + x1 * w1 + x2 * w2 + x3 * w3     for the words [x0 x1 x2 x3] and [w0 w1 w2 w3]
//! ```
//!
//! Words and integer sums are stored in f32 variables, bit for bit, so that they need no vector
//! type, loads or broadcasts of their own.

use super::{Isa, Simd, portable::Portable};
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512};
use crate::ops::Precision;

/// What a word holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Four bytes. Inputs are unsigned, from 0 to `max_input`, and weights are signed.
    Bytes { max_input: u8 },
    /// Two bf16 values.
    #[cfg_attr(
        not(any(test, target_arch = "x86_64")),
        expect(dead_code, reason = "only AVX-512 has it")
    )]
    Bf16,
}

impl Format {
    pub const fn values_per_word(self) -> usize {
        match self {
            Self::Bytes { .. } => 4,
            Self::Bf16 => 2,
        }
    }
}

type VectorOf<D> = <<D as Dot>::S as Simd>::V;

/// The instructions for a dot product. A value of this type is a *token*, as with [`Simd`]: it
/// exists only on a CPU that can run them.
pub trait Dot: Copy {
    /// The instruction set whose vectors it works on.
    type S: Simd;
    const FORMAT: Format;
    /// The number of words in a *chain*. If it is above 1, [`dot`](Self::dot) sums in 16 bits, and
    /// [`add_chain`](Self::add_chain) must move that sum into 32 bits after so many words. If it is
    /// 1, `dot` sums in 32 bits itself.
    const CHAIN: usize = 1;

    fn simd(self) -> Self::S;

    /// As [`Simd::enter`], with the instructions of this dot product too.
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.simd().enter(work)
    }

    /// Adds to each lane of `sum` the dot product of that lane's two words.
    fn dot(
        self,
        sum: VectorOf<Self>,
        inputs: VectorOf<Self>,
        weights: VectorOf<Self>,
    ) -> VectorOf<Self>;

    /// Adds the 16-bit sums of a finished chain to the 32-bit `sum`. It is unused without chains.
    #[inline(always)]
    fn add_chain(self, sum: VectorOf<Self>, _chain: VectorOf<Self>) -> VectorOf<Self> {
        sum
    }

    /// Converts a finished sum to floats. Sums of bf16 are floats already.
    #[inline(always)]
    fn to_float(self, sum: VectorOf<Self>) -> VectorOf<Self> {
        sum
    }
}

/// A dot product that this CPU runs, with its token.
#[derive(Clone, Copy)]
pub enum AnyDot {
    #[cfg(target_arch = "x86_64")]
    Vnni(avx512::Vnni),
    #[cfg(target_arch = "x86_64")]
    Bf16(avx512::Bf16),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    Portable(Portable<4, 2>),
    /// This and the next have the shapes of AVX-512 in plain Rust, so that tests cover them
    /// anywhere.
    #[cfg(test)]
    WideBytes(Portable<16, 4>),
    #[cfg(test)]
    WideBf16(super::portable::EmulatedBf16),
}

impl AnyDot {
    /// The fastest dot product for `precision`. `None` if the multiply has to be in f32.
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
