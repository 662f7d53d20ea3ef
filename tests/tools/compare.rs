//! Compares texts whose numbers may differ by rounding.

/// Asserts that words and lines are equal, and each number within `tolerance * (1 + |wanted|)`.
#[track_caller]
pub fn assert_close(name: &str, got: &str, wanted: &str, tolerance: f64) {
    assert!(
        !wanted.trim().is_empty(),
        "{name}: there is nothing to compare"
    );
    assert_eq!(
        got.lines().count(),
        wanted.lines().count(),
        "{name}: the number of lines differs"
    );
    for (got, wanted) in got.lines().zip(wanted.lines()) {
        assert!(
            lines_agree(got, wanted, tolerance),
            "{name}\n   got {got}\nwanted {wanted}"
        );
    }
}

/// The numbers among the words of a text.
pub fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect()
}

fn words(line: &str) -> Vec<&str> {
    line.split([' ', ',', '=', '(', ')', '[', ']'])
        .filter(|word| !word.is_empty())
        .collect()
}

fn lines_agree(got: &str, wanted: &str, tolerance: f64) -> bool {
    let got = words(got);
    let wanted = words(wanted);
    got.len() == wanted.len()
        && got
            .iter()
            .zip(wanted)
            .all(|(got, wanted)| words_agree(got, wanted, tolerance))
}

fn words_agree(got: &str, wanted: &str, tolerance: f64) -> bool {
    match (got.parse::<f64>(), wanted.parse::<f64>()) {
        (Ok(got), Ok(wanted)) if wanted.is_nan() => got.is_nan(),
        // Every number lies within an infinite tolerance.
        (Ok(got), Ok(wanted)) if wanted.is_infinite() => got == wanted,
        (Ok(got), Ok(wanted)) => (got - wanted).abs() <= tolerance * (1.0 + wanted.abs()),
        _ => got == wanted,
    }
}

#[test]
fn only_rounding_is_forgiven() {
    assert!(lines_agree("a=[ 1.001 inf nan ]", "a=[ 1 inf -nan ]", 1e-3));
    for (got, wanted) in [
        ("1.003", "1"),
        ("1", "inf"),
        ("-inf", "inf"),
        ("nan", "1"),
        ("1", "nan"),
        ("1", "1 1"),
        ("a", "b"),
    ] {
        assert!(!lines_agree(got, wanted, 1e-3), "{got} and {wanted}");
    }
}
