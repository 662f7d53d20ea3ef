//! Vectors as small arrays in plain Rust, for any CPU. The compiler may still find instructions for
//! them.

use std::ops::{Add, Div, Mul, Sub};

use super::dot::Format;
use super::{MAX_LANES, Simd, Vector};

/// The token (see [`Simd`]) of the plain Rust code. Any CPU runs that, so anyone may make one. The
/// widths are parameters so that tests can imitate AVX-512.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Portable<const LANES: usize, const TILE_VECTORS: usize>;

#[derive(Clone, Copy)]
pub struct Lanes<const N: usize>([f32; N]);

impl<const N: usize> Lanes<N> {
    /// The vector whose lane `n` is `value_of(n)`.
    #[inline(always)]
    fn from_fn(value_of: impl Fn(usize) -> f32) -> Self {
        let mut lanes = [0.0; N];
        for (index, value) in lanes.iter_mut().enumerate() {
            *value = value_of(index);
        }
        Self(lanes)
    }

    /// The f64 in the pair of lanes that `lane` belongs to.
    #[inline(always)]
    fn double_at(self, lane: usize) -> f64 {
        bytemuck::cast([self.0[lane & !1], self.0[lane | 1]])
    }

    #[inline(always)]
    fn map_bits(self, change: impl Fn(u32) -> u32) -> Self {
        Self::from_fn(|lane| f32::from_bits(change(self.0[lane].to_bits())))
    }
}

/// The half of `value` that `lane` holds, when a pair of lanes holds it.
#[inline(always)]
fn half_of_double(value: f64, lane: usize) -> f32 {
    bytemuck::cast::<f64, [f32; 2]>(value)[lane % 2]
}

// SAFETY: it needs no special instructions, and a shape that the trait forbids does not compile.
unsafe impl<const N: usize, const VECTORS: usize> Simd for Portable<N, VECTORS> {
    type V = Lanes<N>;
    const LANES: usize = {
        assert!(N.is_power_of_two() && N >= 2 && N <= MAX_LANES);
        N
    };
    const TILE_VECTORS: usize = {
        assert!(VECTORS >= 2 && VECTORS <= 4);
        VECTORS
    };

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
        Lanes::from_fn(|lane| half_of_double(value, lane))
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> Lanes<N> {
        // SAFETY: the caller vouches for N floats, and an array is aligned as its elements are.
        Lanes(unsafe { from.cast::<[f32; N]>().read() })
    }
}

/// Implements arithmetic operators lane by lane.
macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<const N: usize> $operator for Lanes<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|lane| self.0[lane].$method(other.0[lane]))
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
        Self::from_fn(|lane| {
            let result = self.double_at(lane) * factor.double_at(lane) + term.double_at(lane);
            half_of_double(result, lane)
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
        Self::from_fn(|lane| self.0[lane].sqrt())
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self::from_fn(|lane| {
            if self.0[lane] < other.0[lane] {
                then.0[lane]
            } else {
                otherwise.0[lane]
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

    #[inline(always)]
    fn integer_to_float(self) -> Self {
        Self::from_fn(|lane| self.0[lane].to_bits() as i32 as f32)
    }
}

impl<const N: usize, const VECTORS: usize> super::dot::Dot for Portable<N, VECTORS> {
    type S = Self;
    const FORMAT: Format = Format::Bytes { max_input: 255 };

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn dot(self, sum: Lanes<N>, inputs: Lanes<N>, weights: Lanes<N>) -> Lanes<N> {
        Lanes::from_fn(|lane| {
            let input_word = inputs.0[lane].to_bits();
            let weight_word = weights.0[lane].to_bits();
            let product = |shift: u32| {
                let input = (input_word >> shift) as u8;
                let weight = (weight_word >> shift) as i8;
                i32::from(input) * i32::from(weight)
            };
            let dot = product(0) + product(8) + product(16) + product(24);
            f32::from_bits(sum.0[lane].to_bits().wrapping_add_signed(dot))
        })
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
        let upper = |word: f32| flush(f32::from_bits(word.to_bits() & 0xffff_0000));
        let lower = |word: f32| flush(f32::from_bits(word.to_bits() << 16));
        Lanes::from_fn(|lane| {
            let input_word = inputs.0[lane];
            let weight_word = weights.0[lane];
            let sum = flush(sum.0[lane]);
            let sum = flush(upper(input_word).mul_add(upper(weight_word), sum));
            flush(lower(input_word).mul_add(lower(weight_word), sum))
        })
    }
}
