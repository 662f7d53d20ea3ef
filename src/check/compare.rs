//! Decides whether a device's values are close enough to those of an f64 loop.

use crate::error::{Result, ensure};
use crate::real::Real;

/// The tolerance for arithmetic in f32. It leaves room for the rounding of long sums.
pub const F32_TOLERANCE: f64 = 2e-4;
const F64_TOLERANCE: f64 = 1e-11;

/// The tolerance for arithmetic in `T`.
pub fn tolerance<T: Real>() -> f64 {
    if T::IS_DOUBLE {
        F64_TOLERANCE
    } else {
        F32_TOLERANCE
    }
}

/// Fails, naming `what` and the first element that differs, unless `got` is close to `wanted`.
///
/// `tolerance` is absolute for values near 0, and relative for large ones.
pub fn compare(what: &str, got: &[impl Real], wanted: &[f64], tolerance: f64) -> Result<()> {
    ensure!(
        got.len() == wanted.len(),
        "{what} has {} values, not {}",
        got.len(),
        wanted.len()
    );
    for (index, (&got, &wanted)) in got.iter().zip(wanted).enumerate() {
        ensure!(
            is_close(got.widen(), wanted, tolerance),
            "{what} gives {got} at element {index}, not {wanted}"
        );
    }
    Ok(())
}

fn is_close(got: f64, wanted: f64, tolerance: f64) -> bool {
    if wanted.is_nan() {
        return got.is_nan();
    }
    // A bound relative to infinity would admit any value.
    if wanted.is_infinite() {
        return got == wanted;
    }
    (got - wanted).abs() <= tolerance * (1.0 + wanted.abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(got: &[f32], wanted: &[f64]) -> bool {
        compare("x", got, wanted, 1e-4).is_ok()
    }

    #[test]
    fn close_values_match() {
        assert!(matches(&[1.0, 2.0001], &[1.0, 2.0]));
        assert!(matches(&[f32::NAN], &[f64::NAN]));
        assert!(matches(&[f32::INFINITY], &[f64::INFINITY]));
    }

    #[test]
    fn a_wrong_value_is_noticed() {
        assert!(!matches(&[1.0, 2.001], &[1.0, 2.0]));
        assert!(!matches(&[1.0], &[1.0, 2.0]));
        assert!(!matches(&[f32::NAN], &[0.0]));
        assert!(!matches(&[0.0], &[f64::NAN]));
        assert!(!matches(&[0.0], &[f64::INFINITY]));
        assert!(!matches(&[f32::INFINITY], &[f64::NEG_INFINITY]));
    }
}
