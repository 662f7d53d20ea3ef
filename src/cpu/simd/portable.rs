//! Plain Rust on small arrays, for any CPU.

use std::ops::{Add, Div, Mul, Sub};

use super::dot::Format;
use super::{Simd, Vector};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Portable<const LANES: usize, const TILE_VECTORS: usize>;

#[derive(Clone, Copy)]
pub struct Lanes<const N: usize>([f32; N]);

impl<const N: usize> Lanes<N> {
    #[inline(always)]
    fn each(lane: impl Fn(usize) -> f32) -> Self {
        let mut lanes = [0.0; N];
        for (index, value) in lanes.iter_mut().enumerate() {
            *value = lane(index);
        }
        Self(lanes)
    }

    #[inline(always)]
    fn map_bits(self, change: impl Fn(u32) -> u32) -> Self {
        Self::each(|i| f32::from_bits(change(self.0[i].to_bits())))
    }
}

impl<const N: usize, const VECTORS: usize> Simd for Portable<N, VECTORS> {
    type V = Lanes<N>;
    const LANES: usize = N;
    const TILE_VECTORS: usize = VECTORS;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Lanes<N> {
        Lanes([value; N])
    }

    #[inline(always)]
    fn splat_double(self, value: f64) -> Lanes<N> {
        Lanes::each(|i| bytemuck::cast::<f64, [f32; 2]>(value)[i % 2])
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> Lanes<N> {
        // SAFETY: the caller vouches for N floats, and an array is aligned as its elements are.
        Lanes(unsafe { from.cast::<[f32; N]>().read() })
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<const N: usize> $operator for Lanes<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::each(|i| self.0[i].$method(other.0[i]))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<const N: usize> Vector for Lanes<N> {
    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        // SAFETY: as for `read`.
        unsafe { to.cast::<[f32; N]>().write(self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    #[inline(always)]
    fn mul_add_doubles(self, factor: Self, term: Self) -> Self {
        let double =
            |lanes: Self, i: usize| bytemuck::cast::<_, f64>([lanes.0[i & !1], lanes.0[i | 1]]);
        Self::each(|i| {
            bytemuck::cast::<_, [f32; 2]>(double(self, i) * double(factor, i) + double(term, i))
                [i % 2]
        })
    }

    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        self.if_less(bound, bound, self)
    }

    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        bound.if_less(self, bound, self)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self::each(|i| self.0[i].sqrt())
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self::each(|i| {
            if self.0[i] < other.0[i] {
                then.0[i]
            } else {
                otherwise.0[i]
            }
        })
    }

    #[inline(always)]
    fn and_bits(self, mask: u32) -> Self {
        self.map_bits(|bits| bits & mask)
    }

    #[inline(always)]
    fn or_bits(self, mask: u32) -> Self {
        self.map_bits(|bits| bits | mask)
    }

    #[inline(always)]
    fn into_exponent(self) -> Self {
        self.map_bits(|bits| bits << 23)
    }

    #[inline(always)]
    fn out_of_exponent(self) -> Self {
        self.map_bits(|bits| bits >> 23)
    }
}

impl<const N: usize, const VECTORS: usize> super::dot::Dot for Portable<N, VECTORS> {
    type S = Self;
    const FORMAT: Format = Format::Bytes { top: 255 };

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn dot(self, sum: Lanes<N>, inputs: Lanes<N>, weights: Lanes<N>) -> Lanes<N> {
        Lanes::each(|i| {
            let (inputs, weights) = (inputs.0[i].to_bits(), weights.0[i].to_bits());
            let product = |shift: u32| {
                i32::from((inputs >> shift) as u8) * i32::from((weights >> shift) as i8)
            };
            f32::from_bits(
                sum.0[i]
                    .to_bits()
                    .wrapping_add_signed(product(0) + product(8) + product(16) + product(24)),
            )
        })
    }

    #[inline(always)]
    fn to_float(self, sum: Lanes<N>) -> Lanes<N> {
        Lanes::each(|i| sum.0[i].to_bits() as i32 as f32)
    }
}

/// `vdpbf16ps` in plain Rust, so that tests cover the packing and rounding of bf16 on any CPU.
#[cfg(test)]
#[derive(Clone, Copy)]
pub struct EmulatedBf16;

#[cfg(test)]
impl super::dot::Dot for EmulatedBf16 {
    type S = Portable<16, 4>;
    const FORMAT: Format = Format::Bf16;

    fn simd(self) -> Self::S {
        Portable
    }

    /// The upper pair is added first, and subnormal values count as zero.
    fn dot(self, sum: Lanes<16>, inputs: Lanes<16>, weights: Lanes<16>) -> Lanes<16> {
        let flush = |value: f32| if value.is_subnormal() { 0.0 } else { value };
        let half =
            |word: f32, shift: u32| flush(f32::from_bits((word.to_bits() << shift) & 0xffff_0000));
        Lanes::each(|i| {
            let add = |sum: f32, shift: u32| {
                flush(half(inputs.0[i], shift).mul_add(half(weights.0[i], shift), sum))
            };
            add(add(flush(sum.0[i]), 0), 16)
        })
    }
}
