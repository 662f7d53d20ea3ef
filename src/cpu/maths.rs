//! exp, log and the functions built on them, and the loops that apply them to slices.
//!
//! All are written once against [`Simd`], with no branch on a lane's value: both sides of a
//! condition are computed, and [`Vector::if_less`] picks one.

use std::f32::consts::{LOG2_E, SQRT_2};

use super::simd::{Fold, Simd, Vector};
use crate::ops::{Binary, Unary};

/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
const LN2_HIGH: f32 = 355.0 / 512.0;
const LN2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;

/// The floats from 2^23 to 2^24 are exactly the integers, and their low bits count up from zero. So
/// adding 2^23 converts a float to an integer, and setting the low bits of 2^23 converts one back.
const TWO_TO_THE_23: f32 = 8_388_608.0;
/// What an f32 adds to its exponent before it stores it.
const EXPONENT_BIAS: f32 = 127.0;
const MANTISSA_BITS: u32 = 0x007f_ffff;
const SIGN_BIT: u32 = 0x8000_0000;

/// Horner's rule.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::V, highest_first: [f32; N]) -> S::V {
    let mut sum = simd.splat(highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = sum.mul_add(x, simd.splat(coefficient));
    }
    sum
}

/// `e^x`. Results below 2e-38 become zero.
///
/// With `x = n ln 2 + r` for an integer `n`, `e^x = 2^n e^r`. The rest `r` is small enough for a
/// short polynomial, and `2^n` is made by writing `n` into a float's exponent. It is computed as
/// `2^(n - 1) * 2 e^r`, since `n` can be 128, and 2^128 is not an f32.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::V) -> S::V {
    /// Twice the minimax polynomial of exp on [-ln 2 / 2, ln 2 / 2].
    const TWICE_EXP: [f32; 7] = [
        0.002_762_922_6,
        0.016_737_42,
        0.083_336_77,
        0.333_330_42,
        0.999_999_9,
        2.0,
        2.0,
    ];
    /// These give 0 and infinity, and keep `n` inside the exponent's 8 bits.
    const LOWEST: f32 = -87.5;
    const HIGHEST: f32 = 89.0;

    let x = x.at_least(simd.splat(LOWEST)).at_most(simd.splat(HIGHEST));
    let offset = simd.splat(TWO_TO_THE_23 + (EXPONENT_BIAS - 1.0));
    // The low bits of this are the stored exponent of 2^(n - 1).
    let offset_n = x.mul_add(simd.splat(LOG2_E), offset);
    let n = offset_n - offset;
    let rough_rest = n.mul_add(simd.splat(-LN2_HIGH), x);
    let rest = n.mul_add(simd.splat(-LN2_LOW), rough_rest);
    polynomial(simd, rest, TWICE_EXP) * offset_n.into_exponent()
}

/// The natural log. With `x = 2^n m`, it is `n ln 2 + log m`, and `m` is near 1.
#[inline(always)]
pub fn log<S: Simd>(simd: S, x: S::V) -> S::V {
    /// `log m = 2 atanh z = z (2 + 2/3 z^2 + 2/5 z^4 + ...)`, where `z = (m - 1) / (m + 1)`.
    const ATANH_SERIES: [f32; 5] = [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];

    let zero = simd.splat(0.0);
    let one = simd.splat(1.0);
    let infinity = simd.splat(f32::INFINITY);

    // A subnormal x is multiplied by 2^23 to make it normal, and 23 more comes off its exponent.
    let least_normal = simd.splat(f32::MIN_POSITIVE);
    let normal = x.if_less(least_normal, x * simd.splat(TWO_TO_THE_23), x);
    let offset = x.if_less(
        least_normal,
        simd.splat(TWO_TO_THE_23 + (EXPONENT_BIAS + 23.0)),
        simd.splat(TWO_TO_THE_23 + EXPONENT_BIAS),
    );
    let exponent = normal.out_of_exponent().or_bits(TWO_TO_THE_23.to_bits()) - offset;
    let mantissa = normal.and_bits(MANTISSA_BITS).or_bits(1f32.to_bits());

    // The mantissa moves from [1, 2) to [sqrt 2 / 2, sqrt 2). Then |z| < 0.172, and few terms
    // suffice.
    let root_two = simd.splat(SQRT_2);
    let exponent = mantissa.if_less(root_two, exponent, exponent + one);
    let mantissa = mantissa.if_less(root_two, mantissa, mantissa * simd.splat(0.5));
    let z = (mantissa - one) / (mantissa + one);
    let log_mantissa = z * polynomial(simd, z * z, ATANH_SERIES);
    let small_terms = exponent.mul_add(simd.splat(LN2_LOW), log_mantissa);
    let result = exponent.mul_add(simd.splat(LN2_HIGH), small_terms);

    let if_positive = x.if_less(infinity, result, x);
    // The subtraction gives minus infinity for zero, and NaN for NaN.
    let if_not_positive = x.if_less(zero, simd.splat(f32::NAN), x - infinity);
    zero.if_less(x, if_positive, if_not_positive)
}

#[inline(always)]
fn sigmoid<S: Simd>(simd: S, x: S::V) -> S::V {
    let one = simd.splat(1.0);
    one / (one + exp(simd, simd.splat(0.0) - x))
}

#[inline(always)]
fn tanh<S: Simd>(simd: S, x: S::V) -> S::V {
    let one = simd.splat(1.0);
    one - simd.splat(2.0) / (one + exp(simd, x + x))
}

/// `log(1 + e^x)`
#[inline(always)]
fn soft_hinge<S: Simd>(simd: S, x: S::V) -> S::V {
    /// Above this the result is `x` itself, by the definition in [`Unary::apply`].
    const LINEAR_FROM: f32 = 10.0;
    /// Adding 1 would round away much of a smaller `e^x`, so the series of `log(1 + p)` is used.
    const SERIES_UP_TO: f32 = 0.03;
    const LOG_1P_SERIES: [f32; 4] = [-0.25, 1.0 / 3.0, -0.5, 1.0];

    let power = exp(simd, x);
    let by_series = power * polynomial(simd, power, LOG_1P_SERIES);
    let by_log = log(simd, power + simd.splat(1.0));
    let curve = power.if_less(simd.splat(SERIES_UP_TO), by_series, by_log);
    simd.splat(LINEAR_FROM).if_less(x, x, curve)
}

#[inline(always)]
pub fn abs<V: Vector>(x: V) -> V {
    x.and_bits(!SIGN_BIT)
}

/// `1 / |x|`, and 0 for 0.
#[inline(always)]
fn abs_reciprocal<S: Simd>(simd: S, x: S::V) -> S::V {
    let size = abs(x);
    simd.splat(0.0).if_less(size, simd.splat(1.0) / size, size)
}

/// `|x|^power`, and 0 for 0.
#[inline(always)]
fn abs_power<S: Simd>(simd: S, x: S::V, power: f32) -> S::V {
    let size = abs(x);
    let result = exp(simd, simd.splat(power) * log(simd, size));
    simd.splat(0.0).if_less(size, result, size)
}

/// Replaces the values of a slice, a vector at a time.
///
/// ```text
/// update!(simd, values, x => x * x)                   squares each value
/// update!(simd, values, x, y in others => x + y)      adds `others`, and panics if it is shorter
/// ```
///
/// The type of `simd` must be called `S`. It is a macro because a closure that was not inlined
/// would be compiled without the instruction set.
macro_rules! update {
    ($simd:ident, $values:expr, $x:ident $(, $y:ident in $others:expr)* => $new:expr) => {{
        let values: &mut [f32] = $values;
        $(let $y: &[f32] = &$others[..values.len()];)*
        let whole_vectors_end = values.len() / S::LANES * S::LANES;
        let mut at = 0;
        while at < whole_vectors_end {
            // SAFETY: a whole vector lies at `at` in the values.
            let $x = unsafe { $simd.read(values.as_ptr().add(at)) };
            $(
                // SAFETY: the others are as long as the values.
                let $y = unsafe { $simd.read($y.as_ptr().add(at)) };
            )*
            let new = $new;
            // SAFETY: it goes where `$x` came from.
            unsafe { new.write(values.as_mut_ptr().add(at)) };
            at += S::LANES;
        }
        if whole_vectors_end < values.len() {
            let $x = $simd.load(&values[whole_vectors_end..]);
            $(let $y = $simd.load(&$y[whole_vectors_end..]);)*
            $simd.store($new, &mut values[whole_vectors_end..]);
        }
    }};
}
pub(super) use update;

/// Applies `function` to each of `values`.
#[inline(always)]
pub fn map<S: Simd>(simd: S, function: Unary, values: &mut [f32]) {
    match function {
        Unary::Sigmoid => update!(simd, values, x => sigmoid(simd, x)),
        Unary::Tanh => update!(simd, values, x => tanh(simd, x)),
        Unary::Exp => update!(simd, values, x => exp(simd, x)),
        Unary::Log => update!(simd, values, x => log(simd, x)),
        Unary::SoftHinge => update!(simd, values, x => soft_hinge(simd, x)),
        Unary::AbsPow(0.0) => values.fill(1.0),
        Unary::AbsPow(1.0) => update!(simd, values, x => abs(x)),
        Unary::AbsPow(2.0) => update!(simd, values, x => x * x),
        Unary::AbsPow(0.5) => update!(simd, values, x => abs(x).sqrt()),
        Unary::AbsPow(-1.0) => update!(simd, values, x => abs_reciprocal(simd, x)),
        Unary::AbsPow(power) => update!(simd, values, x => abs_power(simd, x, power)),
        Unary::Clamp(low, high) => {
            update!(simd, values, x => x.at_least(simd.splat(low)).at_most(simd.splat(high)))
        }
        Unary::Above(threshold) => {
            let zero = simd.splat(0.0);
            let one = simd.splat(1.0);
            update!(simd, values, x => simd.splat(threshold).if_less(x, one, zero))
        }
        Unary::Times(factor) => update!(simd, values, x => x * simd.splat(factor)),
        Unary::Plus(term) => update!(simd, values, x => x + simd.splat(term)),
    }
}

/// `values = values <op> (scale * others)`, element by element.
#[inline(always)]
pub fn combine<S: Simd>(simd: S, op: Binary, values: &mut [f32], scale: f32, others: &[f32]) {
    let scale = simd.splat(scale);
    match op {
        Binary::Add => update!(simd, values, x, y in others => y.mul_add(scale, x)),
        Binary::Mul => update!(simd, values, x, y in others => x * (y * scale)),
        Binary::Max => update!(simd, values, x, y in others => x.at_least(y * scale)),
        Binary::Assign => update!(simd, values, _x, y in others => y * scale),
    }
}

#[inline(always)]
pub fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    sum_terms::<S, false>(simd, values)
}

#[inline(always)]
pub fn sum_of_squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    sum_terms::<S, true>(simd, values)
}

/// The sum of the values or, if `SQUARES` is set, of their squares.
#[inline(always)]
fn sum_terms<S: Simd, const SQUARES: bool>(simd: S, values: &[f32]) -> f32 {
    // Each addition waits for the one before it, so four sums are kept going side by side.
    let mut sums = [simd.splat(0.0); 4];
    let mut quads = values.chunks_exact(4 * S::LANES);
    for quad in &mut quads {
        for (index, sum) in sums.iter_mut().enumerate() {
            let x = simd.load(&quad[index * S::LANES..]);
            *sum = if SQUARES {
                x.mul_add(x, *sum)
            } else {
                x + *sum
            };
        }
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for rest in quads.remainder().chunks(S::LANES) {
        let x = simd.load(rest);
        sum = if SQUARES { x.mul_add(x, sum) } else { x + sum };
    }
    simd.fold_lanes(sum, Fold::Sum)
}

/// The greatest of the values, or minus infinity if there are none.
#[inline(always)]
pub fn max<S: Simd>(simd: S, values: &[f32]) -> f32 {
    // Each comparison waits for the one before it, so two maxima are kept going side by side.
    let mut first_max = simd.splat(f32::NEG_INFINITY);
    let mut second_max = first_max;
    let mut pairs = values.chunks_exact(2 * S::LANES);
    for pair in &mut pairs {
        first_max = simd.load(pair).at_least(first_max);
        second_max = simd.load(&pair[S::LANES..]).at_least(second_max);
    }
    // The rest is scalar, since `load` would pad it with zeros, which might be the greatest.
    let max_of_pairs = simd.fold_lanes(first_max.at_least(second_max), Fold::Max);
    pairs
        .remainder()
        .iter()
        .copied()
        .fold(max_of_pairs, f32::max)
}

#[cfg(test)]
mod tests {
    use approx::relative_eq;

    use super::*;
    use crate::cpu::simd::{Isa, dispatch};

    fn mapped(isa: Isa, function: Unary, inputs: &[f32]) -> Vec<f32> {
        let mut values = inputs.to_vec();
        dispatch!(isa, simd => map(simd, function, &mut values));
        values
    }

    #[test]
    fn exp_and_log_are_within_a_few_last_bits() {
        let exponents: Vec<f32> = (-86_000..88_700).map(|step| step as f32 / 1000.0).collect();
        let positives: Vec<f32> = (1..f32::MAX.to_bits())
            .step_by(20_011)
            .map(f32::from_bits)
            .collect();
        for isa in Isa::available() {
            for (function, inputs) in [(Unary::Exp, &exponents), (Unary::Log, &positives)] {
                for (&x, got) in inputs.iter().zip(mapped(isa, function, inputs)) {
                    let wanted = function.apply(x.into());
                    assert!(
                        relative_eq!(f64::from(got), wanted, epsilon = 0.0, max_relative = 3e-7),
                        "{isa:?} {function:?}({x}) = {got}"
                    );
                }
            }
        }
    }

    #[test]
    fn special_values_follow_the_definitions() {
        use Unary::*;
        let inputs = [
            0.0,
            -1.0,
            200.0,
            -200.0,
            f32::INFINITY,
            f32::NEG_INFINITY,
            f32::NAN,
        ];
        let functions = [
            Exp,
            Log,
            Sigmoid,
            Tanh,
            SoftHinge,
            Unary::RELU,
            AbsPow(-1.0),
            AbsPow(1.5),
            Above(0.0),
        ];
        for isa in Isa::available() {
            for function in functions {
                for (&x, got) in inputs.iter().zip(mapped(isa, function, &inputs)) {
                    let wanted = function.apply(x.into()) as f32;
                    let is_close = relative_eq!(got, wanted, epsilon = 0.0, max_relative = 1e-6);
                    let both_are_nan = got.is_nan() && wanted.is_nan();
                    assert!(
                        is_close || both_are_nan,
                        "{isa:?} {function:?}({x}) = {got}"
                    );
                }
            }
        }
    }
}
