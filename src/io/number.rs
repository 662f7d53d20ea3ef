//! Numbers as text, exactly as C's `%g` prints them, so that text files match Kaldi's byte for byte.
//!
//! `%g` rounds to a number of significant digits and drops trailing zeros. It writes an exponent
//! only if that is below -4, or too large for the digits to reach the decimal point. With 7 digits:
//!
//! ```text
//! value        mantissa  exponent  text
//! 1200         1200000    3        1200
//! 0.000125     1250000   -4        0.000125
//! 0.0000125    1250000   -5        1.25e-05
//! 9999999.5    1000000    7        1e+07
//! ```

use std::io::Write;

/// Significant digits in Kaldi's text files.
pub const FILE_DIGITS: usize = 7;
/// Significant digits that a C++ stream shows by default, as in Kaldi's logs and `*-info` tools.
const STREAM_DIGITS: usize = 6;
/// The most digits whose mantissa always fits a `u32`.
const MAX_DIGITS: usize = 9;
/// The lowest exponent that `%g` spells with leading zeros.
const MIN_PLAIN_EXPONENT: i32 = -4;

/// The powers of ten that an `f64` holds exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// A positive number, rounded to some count of significant digits.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Rounded {
    /// The significant digits, read as one integer.
    mantissa: u32,
    /// The power of ten of the first digit.
    exponent: i32,
}

/// A number as C++ streams show it by default.
pub fn show(value: impl Into<f64>) -> String {
    show_digits(value, STREAM_DIGITS)
}

/// A number as `%.{digits}g` shows it, for 1 to 9 digits.
pub fn show_digits(value: impl Into<f64>, digits: usize) -> String {
    let mut text = Vec::new();
    push_general(&mut text, value.into(), digits);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends `value` in C's general format, `%.{digits}g`, for 1 to 9 digits.
pub fn push_general(out: &mut Vec<u8>, value: f64, digits: usize) {
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let magnitude = value.abs();
    if magnitude == 0.0 {
        out.push(b'0');
    } else if magnitude.is_nan() {
        out.extend(b"nan");
    } else if magnitude.is_infinite() {
        out.extend(b"inf");
    } else {
        let rounded =
            round_quickly(magnitude, digits).unwrap_or_else(|| round_exactly(magnitude, digits));
        push_rounded(out, rounded, digits);
    }
}

/// Appends a number that has been rounded to `digits` digits, in the notation that `%g` chooses.
#[inline]
fn push_rounded(out: &mut Vec<u8>, rounded: Rounded, digits: usize) {
    let exponent = rounded.exponent;
    let mut text = [b'0'; MAX_DIGITS];
    let mut remaining = rounded.mantissa;
    for digit in text[..digits].iter_mut().rev() {
        *digit += (remaining % 10) as u8;
        remaining /= 10;
    }
    let last_nonzero = text.iter().rposition(|&digit| digit != b'0');
    let significant = last_nonzero.map_or(1, |last| last + 1);

    if (MIN_PLAIN_EXPONENT..0).contains(&exponent) {
        let prefix_len = (1 - exponent) as usize;
        out.extend(&b"0.000"[..prefix_len]);
        out.extend(&text[..significant]);
        return;
    }

    let needs_exponent = !(0..digits as i32).contains(&exponent);
    let before_point = if needs_exponent {
        1
    } else {
        exponent as usize + 1
    };
    out.extend(&text[..before_point]);
    if significant > before_point {
        out.push(b'.');
        out.extend(&text[before_point..significant]);
    }
    if needs_exponent {
        // Writing to a `Vec` cannot fail.
        let _ = write!(out, "e{exponent:+03}");
    }
}

/// Rounds by multiplying with a power of ten, which is far quicker than [`round_exactly`].
///
/// The product is itself rounded. So this returns `None` where that error could change a digit,
/// and also where the power is not in [`POWERS_OF_TEN`].
fn round_quickly(value: f64, digits: usize) -> Option<Rounded> {
    /// A product below 1e9 is off by less than 1e-7, so one this far from a half rounds correctly.
    const TIE_MARGIN: f64 = 1e-5;

    // Moves `digits` digits in front of the decimal point, if the first has this exponent.
    let scale_for = |exponent: i32| {
        let power = usize::try_from(digits as i32 - 1 - exponent).ok()?;
        Some(value * POWERS_OF_TEN.get(power)?)
    };
    let mut exponent = estimate_exponent(value);
    if scale_for(exponent)? >= POWERS_OF_TEN[digits] {
        exponent += 1;
    }
    let scaled = scale_for(exponent)?;

    let fraction = scaled - f64::from(scaled as u32);
    let is_far_from_tie = (fraction - 0.5).abs() > TIE_MARGIN;
    // Stop at 99...9, above which rounding could carry into one more digit.
    let mantissas = POWERS_OF_TEN[digits - 1]..POWERS_OF_TEN[digits] - 1.0;
    if is_far_from_tie && mantissas.contains(&scaled) {
        let mantissa = (scaled + 0.5) as u32;
        Some(Rounded { mantissa, exponent })
    } else {
        None
    }
}

/// The decimal exponent of a positive number, from its binary exponent. It may be one too low.
#[inline]
fn estimate_exponent(value: f64) -> i32 {
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_BIAS: i32 = 1023;
    let binary_exponent = (value.to_bits() >> FRACTION_BITS) as i32 - EXPONENT_BIAS;
    // 1233 / 2^12 is close to log10(2).
    (binary_exponent * 1233) >> 12
}

/// Rounds through Rust's own formatting, which is exact and, like C's, sends ties to even.
fn round_exactly(value: f64, digits: usize) -> Rounded {
    let text = format!("{value:.*e}", digits - 1);
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    Rounded {
        mantissa: mantissa.replace('.', "").parse().unwrap_or_default(),
        exponent: exponent.parse().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn prints_as_c_does() {
        let cases = [
            (1e7, "1e+07"),
            (9_999_999.0, "9999999"),
            (9_999_999.5, "1e+07"),
            (1_048_576.5, "1048576"),
            (1_048_577.5, "1048578"),
            (0.0001, "0.0001"),
            (0.000_012_5, "1.25e-05"),
            (-0.0, "-0"),
            (1200.0, "1200"),
            (1e-300, "1e-300"),
            (f64::NEG_INFINITY, "-inf"),
            (-f64::NAN, "-nan"),
        ];
        for (value, wanted) in cases {
            assert_eq!(show_digits(value, 7), wanted);
        }
    }

    #[test]
    fn the_quick_rounding_is_the_exact_one() {
        let mut random = Random::new(1);
        let mut compared = 0;
        for _ in 0..200_000 {
            let positive_bits = random.next() as u32 >> 1;
            let value = f64::from(f32::from_bits(positive_bits));
            let digits = 1 + random.below(MAX_DIGITS);
            if !value.is_normal() {
                continue;
            }
            if let Some(quick) = round_quickly(value, digits) {
                assert_eq!(quick, round_exactly(value, digits), "{value}");
                compared += 1;
            }
        }
        // The table of powers covers about 23 of the 77 decades of an `f32`.
        assert!(
            compared > 40_000,
            "only {compared} values took the quick way"
        );
    }
}
