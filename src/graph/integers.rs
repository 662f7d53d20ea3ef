//! Common divisors and multiples, for combining periods and strides.

/// The greatest common divisor. It is never negative, whatever the signs of its arguments.
pub(crate) use num_integer::gcd;

/// The least common multiple of two positive numbers. It saturates, so that a caller can compare
/// the result with a limit.
pub(crate) fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b)
}
