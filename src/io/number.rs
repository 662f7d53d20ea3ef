//! Numbers as text, exactly as C's `%g` prints them.

use std::io::Write;

/// Significant digits in Kaldi's text files.
pub const FILE_DIGITS: usize = 7;

/// A number as C++ streams show it by default.
pub fn show(value: impl Into<f64>) -> String {
    show_digits(value, 6)
}

pub fn show_digits(value: impl Into<f64>, digits: usize) -> String {
    let mut text = Vec::new();
    push_general(&mut text, value.into(), digits);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends `%.{digits}g`, for 1 to 9 digits.
pub fn push_general(out: &mut Vec<u8>, value: f64, digits: usize) {
    if value.is_sign_negative() {
        out.push(b'-');
    }
    if value == 0.0 || !value.is_finite() {
        let word = if value == 0.0 {
            "0"
        } else if value.is_nan() {
            "nan"
        } else {
            "inf"
        };
        return out.extend(word.bytes());
    }
    let (mut mantissa, exponent) =
        round_quickly(value.abs(), digits).unwrap_or_else(|| round(value.abs(), digits));
    let mut figures = [b'0'; 9];
    for figure in figures[..digits].iter_mut().rev() {
        *figure += (mantissa % 10) as u8;
        mantissa /= 10;
    }
    let significant = figures
        .iter()
        .rposition(|&figure| figure != b'0')
        .map_or(1, |last| last + 1);
    if (-4..0).contains(&exponent) {
        out.extend(&b"0.000"[..(1 - exponent) as usize]);
        return out.extend(&figures[..significant]);
    }
    let is_plain = (0..digits as i32).contains(&exponent);
    let point = if is_plain { exponent as usize + 1 } else { 1 };
    out.extend(&figures[..point]);
    if significant > point {
        out.push(b'.');
        out.extend(&figures[point..significant]);
    }
    if !is_plain {
        let _ = write!(out, "e{exponent:+03}");
    }
}

/// The leading digits and the decimal exponent, where one multiplication leaves no doubt about them.
fn round_quickly(value: f64, digits: usize) -> Option<(u32, i32)> {
    const POWERS: [f64; 23] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
        1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
    ];
    let scale = |exponent: i32| {
        Some(value * POWERS.get(usize::try_from(digits as i32 - 1 - exponent).ok()?)?)
    };
    let binary_exponent = (value.to_bits() >> 52) as i32 - 1023;
    let mut exponent = (binary_exponent * 1233) >> 12; // 1233 / 4096 is log10(2)
    if scale(exponent)? >= POWERS[digits] {
        exponent += 1;
    }
    let scaled = scale(exponent)?;
    let fraction = scaled - f64::from(scaled as u32);
    let is_clear = (fraction - 0.5).abs() > 1e-5
        && (POWERS[digits - 1]..POWERS[digits] - 1.0).contains(&scaled);
    is_clear.then_some(((scaled + 0.5) as u32, exponent))
}

fn round(value: f64, digits: usize) -> (u32, i32) {
    let text = format!("{value:.*e}", digits - 1);
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    (
        mantissa.replace('.', "").parse().unwrap_or_default(),
        exponent.parse().unwrap_or_default(),
    )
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
        for _ in 0..200_000 {
            let (value, digits) = (
                f64::from(f32::from_bits(random.next() as u32 >> 1)),
                1 + random.below(9),
            );
            if let Some(quick) = round_quickly(value, digits).filter(|_| value.is_normal()) {
                assert_eq!(quick, round(value, digits), "{value}");
            }
        }
    }
}
