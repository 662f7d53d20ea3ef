//! exp, log and what is built on them, written once for every instruction set, and the loops that apply them.

use super::simd::{Simd, Vector};
use crate::ops::{Binary, Unary};

/// ln 2 in two parts, the first with so few bits that its product with an exponent is exact.
const LN2_HIGH: f32 = 355.0 / 512.0;
const LN2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
/// Floats from here to twice this are the integers, so adding it rounds, and leaves the result in the low bits.
const INTEGERS: f32 = 8_388_608.0;

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(s: S, x: S::V, highest_first: [f32; N]) -> S::V {
    let mut sum = s.splat(highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = sum.mul_add(x, s.splat(coefficient));
    }
    sum
}

/// Results below 2e-38 become zero.
#[inline(always)]
pub fn exp<S: Simd>(s: S, x: S::V) -> S::V {
    // Twice the minimax polynomial of exp on [-ln 2 / 2, ln 2 / 2]. The exponent's bias of 126 halves it again,
    // which keeps 2^128 out of the calculation.
    const DOUBLED: [f32; 7] = [
        0.002_762_922_6,
        0.016_737_42,
        0.083_336_77,
        0.333_330_42,
        0.999_999_9,
        2.0,
        2.0,
    ];
    let x = x.at_least(s.splat(-87.5)).at_most(s.splat(89.0));
    let bias = s.splat(INTEGERS + 126.0);
    let biased = x.mul_add(s.splat(std::f32::consts::LOG2_E), bias);
    let exponent = biased - bias;
    let rest = exponent.mul_add(s.splat(-LN2_LOW), exponent.mul_add(s.splat(-LN2_HIGH), x));
    polynomial(s, rest, DOUBLED) * biased.into_exponent()
}

#[inline(always)]
pub fn log<S: Simd>(s: S, x: S::V) -> S::V {
    let (zero, one, infinity) = (s.splat(0.0), s.splat(1.0), s.splat(f32::INFINITY));
    let least_normal = s.splat(f32::MIN_POSITIVE);
    let normal = x.if_less(least_normal, x * s.splat(INTEGERS), x);
    let bias = x.if_less(
        least_normal,
        s.splat(INTEGERS + 150.0),
        s.splat(INTEGERS + 127.0),
    );
    let exponent = normal.out_of_exponent().or_bits(INTEGERS.to_bits()) - bias;
    let mantissa = normal.and_bits(0x007f_ffff).or_bits(1f32.to_bits());
    let root_two = s.splat(std::f32::consts::SQRT_2);
    let exponent = mantissa.if_less(root_two, exponent, exponent + one);
    let mantissa = mantissa.if_less(root_two, mantissa, mantissa * s.splat(0.5));
    // log m = 2 atanh z, whose series converges fast for |z| < 0.172.
    let z = (mantissa - one) / (mantissa + one);
    let series = z * polynomial(s, z * z, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    let result = exponent.mul_add(
        s.splat(LN2_HIGH),
        exponent.mul_add(s.splat(LN2_LOW), series),
    );
    zero.if_less(
        x,
        x.if_less(infinity, result, x),
        x.if_less(zero, s.splat(f32::NAN), x - infinity),
    )
}

#[inline(always)]
fn sigmoid<S: Simd>(s: S, x: S::V) -> S::V {
    s.splat(1.0) / (s.splat(1.0) + exp(s, s.splat(0.0) - x))
}

#[inline(always)]
fn tanh<S: Simd>(s: S, x: S::V) -> S::V {
    s.splat(1.0) - s.splat(2.0) / (s.splat(1.0) + exp(s, x + x))
}

#[inline(always)]
fn soft_hinge<S: Simd>(s: S, x: S::V) -> S::V {
    let power = exp(s, x);
    // Adding 1 would round a small power away.
    let series = power * polynomial(s, power, [-0.25, 1.0 / 3.0, -0.5, 1.0]);
    s.splat(10.0).if_less(
        x,
        x,
        power.if_less(s.splat(0.03), series, log(s, power + s.splat(1.0))),
    )
}

#[inline(always)]
pub fn abs<V: Vector>(x: V) -> V {
    x.and_bits(0x7fff_ffff)
}

/// Replaces each vector `$x` of a slice. A macro, since a closure might be compiled without the instruction set.
macro_rules! update {
    ($s:ident, $values:expr, $x:ident $(, $y:ident in $others:expr)? => $new:expr) => {{
        let values: &mut [f32] = $values;
        let whole = values.len() / S::LANES * S::LANES;
        $(let $y: &[f32] = &$others[..values.len()];)?
        let mut at = 0;
        while at < whole {
            // SAFETY: a whole vector lies at `at` in the values, and in the others, which are as long.
            let ($x, $($y)?) = unsafe { ($s.read(values.as_ptr().add(at)), $($s.read($y.as_ptr().add(at)))?) };
            let new = $new;
            // SAFETY: as above.
            unsafe { new.write(values.as_mut_ptr().add(at)) };
            at += S::LANES;
        }
        if whole < values.len() {
            let ($x, $($y)?) = ($s.load(&values[whole..]), $($s.load(&$y[whole..]))?);
            $s.store($new, &mut values[whole..]);
        }
    }};
}
pub(super) use update;

#[inline(always)]
pub fn map<S: Simd>(s: S, function: Unary, values: &mut [f32]) {
    let (zero, one) = (s.splat(0.0), s.splat(1.0));
    match function {
        Unary::Sigmoid => update!(s, values, x => sigmoid(s, x)),
        Unary::Tanh => update!(s, values, x => tanh(s, x)),
        Unary::Exp => update!(s, values, x => exp(s, x)),
        Unary::Log => update!(s, values, x => log(s, x)),
        Unary::SoftHinge => update!(s, values, x => soft_hinge(s, x)),
        Unary::AbsPow(0.0) => values.fill(1.0),
        Unary::AbsPow(1.0) => update!(s, values, x => abs(x)),
        Unary::AbsPow(2.0) => update!(s, values, x => x * x),
        Unary::AbsPow(0.5) => update!(s, values, x => abs(x).sqrt()),
        Unary::AbsPow(-1.0) => update!(s, values, x => zero.if_less(abs(x), one / abs(x), abs(x))),
        Unary::AbsPow(power) => {
            update!(s, values, x => zero.if_less(abs(x), exp(s, s.splat(power) * log(s, abs(x))), abs(x)));
        }
        Unary::Clamp(low, high) => {
            update!(s, values, x => x.at_least(s.splat(low)).at_most(s.splat(high)))
        }
        Unary::Above(threshold) => {
            update!(s, values, x => s.splat(threshold).if_less(x, one, zero))
        }
        Unary::Times(factor) => update!(s, values, x => x * s.splat(factor)),
        Unary::Plus(term) => update!(s, values, x => x + s.splat(term)),
    }
}

/// `values = values <op> scale * others`
#[inline(always)]
pub fn combine<S: Simd>(s: S, op: Binary, values: &mut [f32], scale: f32, others: &[f32]) {
    let scale = s.splat(scale);
    match op {
        Binary::Add => update!(s, values, x, y in others => y.mul_add(scale, x)),
        Binary::Mul => update!(s, values, x, y in others => x * (y * scale)),
        Binary::Max => update!(s, values, x, y in others => x.at_least(y * scale)),
        Binary::Assign => update!(s, values, _x, y in others => y * scale),
    }
}

#[inline(always)]
pub fn sum<S: Simd>(s: S, values: &[f32]) -> f32 {
    fold::<S, false>(s, values)
}

#[inline(always)]
pub fn sum_of_squares<S: Simd>(s: S, values: &[f32]) -> f32 {
    fold::<S, true>(s, values)
}

#[inline(always)]
fn fold<S: Simd, const SQUARES: bool>(s: S, values: &[f32]) -> f32 {
    // Four chains hide the latency of an addition.
    let mut sums = [s.splat(0.0); 4];
    let mut quads = values.chunks_exact(4 * S::LANES);
    for quad in &mut quads {
        for (index, sum) in sums.iter_mut().enumerate() {
            let x = s.load(&quad[index * S::LANES..]);
            *sum = if SQUARES {
                x.mul_add(x, *sum)
            } else {
                x + *sum
            };
        }
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for rest in quads.remainder().chunks(S::LANES) {
        let x = s.load(rest);
        sum = if SQUARES { x.mul_add(x, sum) } else { x + sum };
    }
    s.fold_lanes(sum, |a, b| a + b)
}

#[inline(always)]
pub fn max<S: Simd>(s: S, values: &[f32]) -> f32 {
    let mut tops = [s.splat(f32::NEG_INFINITY); 2];
    let mut pairs = values.chunks_exact(2 * S::LANES);
    for pair in &mut pairs {
        tops = [
            s.load(pair).at_least(tops[0]),
            s.load(&pair[S::LANES..]).at_least(tops[1]),
        ];
    }
    pairs
        .remainder()
        .iter()
        .copied()
        .fold(s.fold_lanes(tops[0].at_least(tops[1]), f32::max), f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::simd::{Isa, dispatch};

    fn mapped(isa: Isa, function: Unary, inputs: &[f32]) -> Vec<f32> {
        let mut values = inputs.to_vec();
        dispatch!(isa, s => map(s, function, &mut values));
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
                        (f64::from(got) - wanted).abs() <= 3e-7 * wanted.abs(),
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
        for isa in Isa::available() {
            for function in [
                Exp,
                Log,
                Sigmoid,
                Tanh,
                SoftHinge,
                Unary::RELU,
                AbsPow(-1.0),
                AbsPow(1.5),
                Above(0.0),
            ] {
                for (&x, got) in inputs.iter().zip(mapped(isa, function, &inputs)) {
                    let wanted = function.apply(x.into()) as f32;
                    let is_close =
                        (got - wanted).abs() <= 1e-6 * wanted.abs() && wanted.is_finite();
                    assert!(
                        is_close || got == wanted || got.is_nan() && wanted.is_nan(),
                        "{isa:?} {function:?}({x}) = {got}"
                    );
                }
            }
        }
    }
}
