//! Vectors of floats, with one file for each instruction set. Kernels are written once, against [`Simd`].
//!
//! A token such as [`avx2::Avx2`] can be made only on a CPU that has the instructions, and a vector only from a
//! token. That is what makes the operations safe.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod dot;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;

use std::ops::{Add, Div, Mul, Sub};

use crate::error::{Result, error};
use crate::ops::Precision;

pub const MAX_LANES: usize = 16;

pub trait Simd: Copy + Send + Sync {
    type V: Vector;
    const LANES: usize;
    /// Vectors across a tile of the multiply: as many as the registers hold.
    const TILE_VECTORS: usize;

    /// Compiles `work`, which must be `#[inline(always)]`, as a function of its own for this instruction set.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::V;
    /// The f64 multiply keeps a value in each pair of lanes.
    fn splat_double(self, value: f64) -> Self::V;

    /// # Safety
    /// `LANES` floats must be readable at `from`.
    unsafe fn read(self, from: *const f32) -> Self::V;

    /// Reads `count <= LANES` floats; the other lanes are zero.
    ///
    /// # Safety
    /// `count` floats must be readable at `from`.
    #[inline(always)]
    unsafe fn read_first(self, from: *const f32, count: usize) -> Self::V {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `from`, and `lanes` holds any vector.
        unsafe {
            from.copy_to_nonoverlapping(lanes.as_mut_ptr(), count.min(Self::LANES));
            self.read(lanes.as_ptr())
        }
    }

    /// Loads as much of the start of `from` as fits.
    #[inline(always)]
    fn load(self, from: &[f32]) -> Self::V {
        // SAFETY: no more than `from.len()` floats are read.
        unsafe {
            if from.len() >= Self::LANES {
                self.read(from.as_ptr())
            } else {
                self.read_first(from.as_ptr(), from.len())
            }
        }
    }

    /// Stores as much as fits at the start of `to`.
    #[inline(always)]
    fn store(self, value: Self::V, to: &mut [f32]) {
        // SAFETY: no more than `to.len()` floats are written.
        unsafe {
            if to.len() >= Self::LANES {
                value.write(to.as_mut_ptr())
            } else {
                value.write_first(to.as_mut_ptr(), to.len())
            }
        }
    }

    #[inline(always)]
    fn fold_lanes(self, value: Self::V, combine: impl Fn(f32, f32) -> f32) -> f32 {
        let mut lanes = [0.0; MAX_LANES];
        self.store(value, &mut lanes);
        let mut half = Self::LANES / 2;
        while half > 0 {
            for lane in 0..half {
                lanes[lane] = combine(lanes[lane], lanes[lane + half]);
            }
            half /= 2;
        }
        lanes[0]
    }
}

pub trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// # Safety
    /// A whole vector must be writable at `to`.
    unsafe fn write(self, to: *mut f32);

    /// # Safety
    /// `count` floats, at most a vector of them, must be writable at `to`.
    #[inline(always)]
    unsafe fn write_first(self, to: *mut f32, count: usize) {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `to`, and `lanes` holds any vector.
        unsafe {
            self.write(lanes.as_mut_ptr());
            to.copy_from_nonoverlapping(lanes.as_ptr(), count.min(MAX_LANES));
        }
    }

    /// `self * factor + term`
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// The same on the f64 in each pair of lanes.
    fn mul_add_doubles(self, factor: Self, term: Self) -> Self;
    /// The greater one; NaN if `self` is.
    fn at_least(self, bound: Self) -> Self;
    /// The lesser one; NaN if `self` is.
    fn at_most(self, bound: Self) -> Self;
    fn sqrt(self) -> Self;
    /// `then` in the lanes where `self < other`.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    fn and_bits(self, mask: u32) -> Self;
    fn or_bits(self, mask: u32) -> Self;
    /// Shifts the bits left by 23, which moves an integer into the exponent.
    fn into_exponent(self) -> Self;
    /// Shifts the bits right by 23.
    fn out_of_exponent(self) -> Self;
}

/// Implements the four arithmetic operators with intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: a vector exists only where its instruction set does.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use operators;

/// An instruction set that this CPU runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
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
            Isa::Avx512($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2($simd) => $simd.enter(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon($simd) => $simd.enter(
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
pub(super) use dispatch;

impl Isa {
    /// Fastest first.
    pub fn available() -> Vec<Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
            Some(Self::Portable(portable::Portable)),
            #[cfg(test)]
            Some(Self::Wide(portable::Portable)),
        ];
        candidates.into_iter().flatten().collect()
    }

    /// The fastest one, or the one that `JEBENA_ISA` names.
    pub fn chosen() -> Result<Self> {
        let available = Self::available();
        let Some(wanted) = std::env::var_os("JEBENA_ISA").filter(|name| !name.is_empty()) else {
            return Ok(available[0]);
        };
        available
            .iter()
            .copied()
            .find(|isa| wanted.eq_ignore_ascii_case(isa.name()))
            .ok_or_else(|| {
                let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
                error!(
                    "JEBENA_ISA is {}, but this CPU runs only {}",
                    wanted.display(),
                    names.join(", ")
                )
            })
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Portable(_) => "portable",
            #[cfg(test)]
            Self::Wide(_) => "wide",
        }
    }

    /// What runs when `wanted` is asked for.
    pub fn precision(self, wanted: Precision) -> Precision {
        dot::AnyDot::new(self, wanted).map_or(Precision::F32, |_| wanted)
    }

    /// The lanes of a vector, and the columns of a tile.
    pub(super) fn widths(self) -> (usize, usize) {
        fn of<S: Simd>(_: S) -> (usize, usize) {
            (S::LANES, S::LANES * S::TILE_VECTORS)
        }
        dispatch!(self, simd => of(simd))
    }
}

/// Asks for a cache line. Any address will do.
#[inline(always)]
pub fn prefetch<T>(at: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(at.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = at;
}
