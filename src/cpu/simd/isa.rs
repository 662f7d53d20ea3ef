//! Chooses an instruction set at run time.
//!
//! Each variant of [`Isa`] holds a *token*: an empty value that proves that the CPU has those
//! instructions. `mod.rs` explains how kernels use it.

#[cfg(target_arch = "aarch64")]
use super::neon;
#[cfg(target_feature = "simd128")]
use super::simd128;
use super::{Simd, dot, portable};
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};
use crate::error::{Result, error};
use crate::ops::Precision;
use crate::real::Real;

/// An instruction set that this CPU runs, with its token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    /// AVX-512 without its extensions. It is listed only on a CPU that has VNNI, so that the kernels
    /// of older CPUs can be checked and timed there.
    #[cfg(target_arch = "x86_64")]
    Avx512Plain(avx512::Avx512),
    /// AVX2, with the dot products of AVX-VNNI.
    #[cfg(target_arch = "x86_64")]
    AvxVnni(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    #[cfg(target_feature = "simd128")]
    Simd128(simd128::Simd128),
    Portable(portable::Portable<4, 2>),
    /// The shapes of AVX-512 in plain Rust, so that tests cover them on any CPU.
    #[cfg(test)]
    Wide(portable::Portable<16, 4>),
}

/// Evaluates `$body` with `$simd` bound to the token of `$isa`, compiled for that instruction set.
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $body:expr) => {{
        use $crate::cpu::simd::{Isa, Simd};
        match $isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512($simd) | Isa::Avx512Plain($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Isa::AvxVnni($simd) | Isa::Avx2($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_feature = "simd128")]
            Isa::Simd128($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
            Isa::Portable($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
            #[cfg(test)]
            Isa::Wide($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
        }
    }};
}
pub(in crate::cpu) use dispatch;

impl Isa {
    /// All that this CPU runs, the fastest first. There is always at least the portable one.
    pub fn available() -> Vec<Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx512::VnniShorts::detect().map(|dot| Self::Avx512Plain(dot::Dot::simd(dot))),
            #[cfg(target_arch = "x86_64")]
            avx2::VnniShorts::detect().map(|dot| Self::AvxVnni(dot::Dot::simd(dot))),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
            #[cfg(target_feature = "simd128")]
            Some(Self::Simd128(simd128::Simd128)),
            Some(Self::Portable(portable::Portable)),
            #[cfg(test)]
            Some(Self::Wide(portable::Portable)),
        ];
        candidates.into_iter().flatten().collect()
    }

    /// The one that the environment variable `JEBENA_ISA` names, or else the fastest.
    pub fn chosen() -> Result<Self> {
        let available = Self::available();
        let Some(wanted) = std::env::var_os("JEBENA_ISA").filter(|name| !name.is_empty()) else {
            return Ok(available[0]);
        };
        if let Some(&isa) = available
            .iter()
            .find(|isa| wanted.eq_ignore_ascii_case(isa.name()))
        {
            return Ok(isa);
        }
        let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
        Err(error!(
            "JEBENA_ISA is {}, but this CPU runs only {}",
            wanted.display(),
            names.join(", ")
        ))
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Plain(_) => "avx512-plain",
            #[cfg(target_arch = "x86_64")]
            Self::AvxVnni(_) => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            #[cfg(target_feature = "simd128")]
            Self::Simd128(_) => "simd128",
            Self::Portable(_) => "portable",
            #[cfg(test)]
            Self::Wide(_) => "wide",
        }
    }

    /// The precision that runs when `wanted` is asked for: f32, if this CPU has no kernel for that.
    pub fn precision(self, wanted: Precision) -> Precision {
        match dot::AnyDot::new(self, wanted) {
            Some(_) => wanted,
            None => Precision::F32,
        }
    }

    /// How many values of type `T` this instruction set takes at once.
    pub(in crate::cpu) fn widths<T: Real>(self) -> Widths {
        fn widths_of<S: Simd, T: Real>(_simd: S) -> Widths {
            let vector = S::LANES / floats_per_element::<T>();
            Widths {
                vector,
                tile: vector * S::TILE_VECTORS,
            }
        }
        dispatch!(self, simd => widths_of::<_, T>(simd))
    }
}

/// The widths of an instruction set, in elements.
#[derive(Clone, Copy)]
pub struct Widths {
    pub vector: usize,
    /// The columns of a full tile of the multiply, and so of a full panel.
    pub tile: usize,
}

/// The f32 lanes that one `T` fills: 1 for f32, and 2 for f64.
#[inline(always)]
pub const fn floats_per_element<T: Real>() -> usize {
    size_of::<T>() / size_of::<f32>()
}
