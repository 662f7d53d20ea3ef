//! Dot products of narrow numbers, which the reduced precisions multiply with.
//!
//! Each 32-bit lane of a vector holds a *word*: four bytes, two *shorts* of 16 bits, or two bf16
//! values. The dot product of two words multiplies their values in pairs, and adds the products to
//! the lane's sum:
//!
//! ```text
//! sum += x0 * w0 + x1 * w1 + x2 * w2 + x3 * w3     for the words [x0 x1 x2 x3] and [w0 w1 w2 w3]
//! ```
//!
//! Words and integer sums are stored in f32 variables, bit for bit, so that they need no vector
//! type, loads or broadcasts of their own.

#[cfg(target_arch = "aarch64")]
use super::neon;
use super::{Isa, Simd, portable::Portable};
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};
use crate::ops::Precision;

/// What a word holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Four bytes. Inputs are unsigned, from 0 to `max_input`, and weights are signed.
    Bytes { max_input: u8 },
    /// Two signed integers of 16 bits.
    Shorts,
    /// Two bf16 values.
    Bf16,
}

impl Format {
    pub const fn values_per_word(self) -> usize {
        match self {
            Self::Bytes { .. } => 4,
            Self::Shorts | Self::Bf16 => 2,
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

    /// Adds to each lane of `sum` the dot product of that lane's two words. All lanes of
    /// `inputs` hold the same word.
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
}

/// A dot product that this CPU runs, with its token.
#[derive(Clone, Copy)]
pub enum AnyDot {
    #[cfg(target_arch = "x86_64")]
    Avx512VnniBytes(avx512::VnniBytes),
    #[cfg(target_arch = "x86_64")]
    Avx512VnniShorts(avx512::VnniShorts),
    #[cfg(target_arch = "x86_64")]
    Avx512Shorts(avx512::Shorts),
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16(avx512::Bf16),
    #[cfg(target_arch = "x86_64")]
    AvxVnniBytes(avx2::VnniBytes),
    #[cfg(target_arch = "x86_64")]
    AvxVnniShorts(avx2::VnniShorts),
    #[cfg(target_arch = "x86_64")]
    Avx2Bytes(avx2::Bytes),
    #[cfg(target_arch = "x86_64")]
    Avx2Shorts(avx2::Shorts),
    #[cfg(target_arch = "aarch64")]
    NeonBytes(neon::Bytes),
    #[cfg(target_arch = "aarch64")]
    NeonShorts(neon::Shorts),
    #[cfg(target_feature = "simd128")]
    Simd128Shorts(super::simd128::Simd128),
    PortableBytes(Portable<4, 2>),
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
        match precision {
            Precision::Int8 => Self::of_bytes(isa).or(Some(Self::PortableBytes(Portable))),
            Precision::Int16 => Self::of_shorts(isa),
            Precision::Bf16 => Self::of_bf16(isa),
            Precision::F32 | Precision::F16 => None,
        }
    }

    fn of_bytes(isa: Isa) -> Option<Self> {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(_) => avx512::VnniBytes::detect()
                .map(Self::Avx512VnniBytes)
                .or_else(|| avx2::Bytes::detect().map(Self::Avx2Bytes)),
            #[cfg(target_arch = "x86_64")]
            Isa::AvxVnni(_) => avx2::VnniBytes::detect().map(Self::AvxVnniBytes),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512Plain(_) | Isa::Avx2(_) => avx2::Bytes::detect().map(Self::Avx2Bytes),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(_) => neon::Bytes::detect().map(Self::NeonBytes),
            #[cfg(test)]
            Isa::Wide(simd) => Some(Self::WideBytes(simd)),
            #[cfg(target_feature = "simd128")]
            Isa::Simd128(_) => None,
            Isa::Portable(_) => None,
        }
    }

    fn of_shorts(isa: Isa) -> Option<Self> {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(simd) => avx512::VnniShorts::detect()
                .map(Self::Avx512VnniShorts)
                .or_else(|| Self::of_shorts(Isa::Avx512Plain(simd))),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512Plain(_) => avx512::Shorts::detect().map(Self::Avx512Shorts),
            #[cfg(target_arch = "x86_64")]
            Isa::AvxVnni(_) => avx2::VnniShorts::detect().map(Self::AvxVnniShorts),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => avx2::Shorts::detect().map(Self::Avx2Shorts),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(_) => neon::Shorts::detect().map(Self::NeonShorts),
            #[cfg(target_feature = "simd128")]
            Isa::Simd128(simd) => Some(Self::Simd128Shorts(simd)),
            _ => None,
        }
    }

    fn of_bf16(isa: Isa) -> Option<Self> {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(_) => avx512::Bf16::detect().map(Self::Avx512Bf16),
            #[cfg(test)]
            Isa::Wide(_) => Some(Self::WideBf16(super::portable::EmulatedBf16)),
            _ => None,
        }
    }
}

/// Evaluates `$body` with `$dot` bound to the token in `$any`, compiled for its instructions.
macro_rules! dispatch_dot {
    ($any:expr, $dot:ident => $body:expr) => {
        dispatch_dot!($any, $dot => $body;
            #[cfg(target_arch = "x86_64")] Avx512VnniBytes,
            #[cfg(target_arch = "x86_64")] Avx512VnniShorts,
            #[cfg(target_arch = "x86_64")] Avx512Shorts,
            #[cfg(target_arch = "x86_64")] Avx512Bf16,
            #[cfg(target_arch = "x86_64")] AvxVnniBytes,
            #[cfg(target_arch = "x86_64")] AvxVnniShorts,
            #[cfg(target_arch = "x86_64")] Avx2Bytes,
            #[cfg(target_arch = "x86_64")] Avx2Shorts,
            #[cfg(target_arch = "aarch64")] NeonBytes,
            #[cfg(target_arch = "aarch64")] NeonShorts,
            #[cfg(target_feature = "simd128")] Simd128Shorts,
            PortableBytes,
            #[cfg(test)] WideBytes,
            #[cfg(test)] WideBf16
        )
    };
    ($any:expr, $dot:ident => $body:expr; $($(#[$condition:meta])? $variant:ident),*) => {{
        use $crate::cpu::simd::dot::{AnyDot, Dot};
        match $any {$(
            $(#[$condition])?
            AnyDot::$variant($dot) => Dot::enter(
                $dot,
                #[inline(always)]
                || $body,
            ),
        )*}
    }};
}
pub(in crate::cpu) use dispatch_dot;

/// Defines `$token`, which exists only on a CPU that has `$simd` and its extensions `$feature`, and
/// implements [`Dot`] for it with `$items`. `$detect` is the standard macro that finds a feature.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! dot_token {
    (
        $(#[$doc:meta])*
        $token:ident: $simd:ident, $detect:ident!($($feature:tt),+),
        { $($items:tt)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $token($simd);

        impl $token {
            pub fn detect() -> Option<Self> {
                let simd = $simd::detect()?;
                ($(std::arch::$detect!($feature))&&+).then_some(Self(simd))
            }
        }

        impl $crate::cpu::simd::dot::Dot for $token {
            type S = $simd;

            #[inline(always)]
            fn simd(self) -> $simd {
                self.0
            }

            #[inline(always)]
            fn enter<R>(self, work: impl FnOnce() -> R) -> R {
                #[inline(never)]
                $(#[target_feature(enable = $feature)])+
                fn compiled<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: the token proves that the CPU has these features.
                unsafe { compiled(work) }
            }

            $($items)*
        }
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use dot_token;
