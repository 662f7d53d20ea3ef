//! Vectors of floats, with one file for each instruction set. Kernels are written once, against
//! [`Simd`].
//!
//! Running an instruction that the CPU lacks is undefined behaviour. So each instruction set has a
//! *token*, such as `Avx2`: an empty value that can be made only on a CPU that has the
//! instructions. A vector can be made only from a token. Holding either proves that its operations
//! are safe.
//!
//! ```text
//! #[inline(always)]
//! fn double<S: Simd>(simd: S, values: &mut [f32]) {        a kernel takes a token
//!     let x = simd.load(values);
//!     simd.store(x + x, values);
//! }
//!
//! dispatch!(isa, simd => double(simd, values));            an `Isa` holds one of the tokens
//! ```
//!
//! `dispatch!` compiles its body once for each instruction set, in a function that enables that
//! set. Only code that is inlined there can use the instructions directly. That is why kernels, and
//! all that they call, are `#[inline(always)]`.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod dot;
mod isa;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;
#[cfg(target_feature = "simd128")]
pub mod simd128;

use std::ops::{Add, Div, Mul, Sub};

pub(super) use self::isa::dispatch;
pub use self::isa::{Isa, Widths, floats_per_element};

/// The floats in the widest vector.
pub const MAX_LANES: usize = 16;
/// The floats in a row of the widest tile.
pub const MAX_TILE_WIDTH: usize = 4 * MAX_LANES;

/// The token of an instruction set, which makes its vectors.
///
/// # Safety
/// A value of this type exists only on a CPU that has the instructions. `V` holds exactly `LANES`
/// floats, which is a power of two from 2 to [`MAX_LANES`]. `TILE_VECTORS` is from 2 to 4.
pub unsafe trait Simd: Copy + Send + Sync {
    type V: Vector;
    /// The floats in a vector.
    const LANES: usize;
    /// The width, in vectors, of a *tile*: the block of outputs whose sums the multiply keeps in
    /// registers. It is as many as the registers have room for.
    const TILE_VECTORS: usize;

    /// Runs `work` inside a function of its own that is compiled for this instruction set. `work`
    /// gains from that only if it is `#[inline(always)]`.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    /// A vector with `value` in every lane.
    fn splat(self, value: f32) -> Self::V;

    /// A vector with the bits of `value` in every pair of lanes, for the f64 multiply.
    fn splat_double(self, value: f64) -> Self::V;

    /// Reads a whole vector, which need not be aligned.
    ///
    /// # Safety
    /// `LANES` floats must be readable at `from`.
    unsafe fn read(self, from: *const f32) -> Self::V;

    /// Reads `count` floats into the first lanes. The other lanes are zero.
    ///
    /// # Safety
    /// `count` must be at most `LANES`, and that many floats must be readable at `from`.
    #[inline(always)]
    unsafe fn read_first(self, from: *const f32, count: usize) -> Self::V {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `from`, and `lanes` holds any vector.
        unsafe {
            from.copy_to_nonoverlapping(lanes.as_mut_ptr(), count.min(Self::LANES));
            self.read(lanes.as_ptr())
        }
    }

    /// Reads the start of `from`. If that is shorter than a vector, the other lanes are zero.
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

    /// Writes `value` to the start of `to`, or as many of its lanes as fit there.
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

    /// Moves each lane to the one whose number differs by the bit `distance`.
    #[inline(always)]
    fn swap_lanes(self, value: Self::V, distance: usize) -> Self::V {
        let mut lanes = [0.0; MAX_LANES];
        self.store(value, &mut lanes);
        let mut swapped = lanes;
        for lane in 0..Self::LANES {
            swapped[lane] = lanes[lane ^ distance];
        }
        self.load(&swapped)
    }

    /// Combines all lanes into one value: the upper half with the lower half, again and again.
    #[inline(always)]
    fn fold_lanes(self, mut value: Self::V, fold: Fold) -> f32 {
        for level in (0..Self::LANES.ilog2()).rev() {
            let other = self.swap_lanes(value, 1 << level);
            value = match fold {
                Fold::Sum => value + other,
                Fold::Min => value.at_most(other),
                Fold::Max => value.at_least(other),
            };
        }
        let mut lanes = [0.0; MAX_LANES];
        self.store(value, &mut lanes);
        lanes[0]
    }

    /// Writes the low byte of each lane to the start of `to`.
    ///
    /// # Panics
    /// If that is shorter than `LANES`.
    #[inline(always)]
    fn store_bytes(self, value: Self::V, to: &mut [u8]) {
        let mut lanes = [0.0; MAX_LANES];
        self.store(value, &mut lanes);
        for (byte, lane) in to[..Self::LANES].iter_mut().zip(lanes) {
            *byte = lane.to_bits() as u8;
        }
    }

    /// The same for the low 16 bits.
    #[inline(always)]
    fn store_shorts(self, value: Self::V, to: &mut [u16]) {
        let mut lanes = [0.0; MAX_LANES];
        self.store(value, &mut lanes);
        for (short, lane) in to[..Self::LANES].iter_mut().zip(lanes) {
            *short = lane.to_bits() as u16;
        }
    }
}

/// How [`Simd::fold_lanes`] combines two values.
#[derive(Clone, Copy)]
pub enum Fold {
    Sum,
    Min,
    Max,
}

/// A vector of floats. Every operation works lane by lane.
pub trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Writes the whole vector, to an address that need not be aligned.
    ///
    /// # Safety
    /// A whole vector must be writable at `to`.
    unsafe fn write(self, to: *mut f32);

    /// Writes the first `count` lanes.
    ///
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

    /// `self * factor + term`. It rounds once where the CPU has an instruction for it, and twice in
    /// the portable code.
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// The same, with each pair of lanes taken as one f64.
    fn mul_add_doubles(self, factor: Self, term: Self) -> Self;

    /// The greater of the two. It is NaN if `self` is.
    fn at_least(self, bound: Self) -> Self;

    /// The lesser of the two. It is NaN if `self` is.
    fn at_most(self, bound: Self) -> Self;

    fn sqrt(self) -> Self;

    /// `if self < other { then } else { otherwise }`. A comparison with NaN is false.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;

    /// Keeps only the bits that are set in `mask`.
    fn and_bits(self, mask: u32) -> Self;

    /// Sets the bits that are set in `mask`.
    fn or_bits(self, mask: u32) -> Self;

    /// Shifts the bits left by 23, which moves an integer from the low bits into the exponent.
    fn into_exponent(self) -> Self;

    /// Shifts the bits right by 23, which moves the sign and the exponent into the low bits.
    fn out_of_exponent(self) -> Self;

    /// Takes the bits as a signed integer, and gives the nearest float.
    fn integer_to_float(self) -> Self;
}

/// Implements the four arithmetic operators with intrinsics.
#[cfg(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    target_feature = "simd128"
))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            #[allow(unused_unsafe, reason = "WebAssembly's intrinsics are safe")]
            fn $method(self, other: Self) -> Self {
                // SAFETY: a vector exists only where its instruction set does.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}
#[cfg(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    target_feature = "simd128"
))]
use operators;

/// Asks for the cache line at `at` to be fetched into the second-level cache. Any address will do,
/// since nothing is read. It does nothing on CPUs other than x86-64.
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

/// The same, into the first-level cache, for a line that is about to be read. The search branches on
/// what it reads, and a wrong guess is found out sooner from there.
#[cfg(feature = "search")]
#[inline(always)]
pub fn prefetch_near<T>(at: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as above.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(at.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = at;
}
