//! Common divisors and multiples, for combining periods and strides.

pub(crate) use num_integer::gcd;

/// The least common multiple of two positive numbers. It saturates, so that a caller can compare
/// the result with a limit.
pub(crate) fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b)
}

/// The greatest common divisor of two distances in time, whatever their signs.
pub(super) fn common_step(a: i64, b: i64) -> i64 {
    gcd(a.unsigned_abs() as usize, b.unsigned_abs() as usize) as i64
}
