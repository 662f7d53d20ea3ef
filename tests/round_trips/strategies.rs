//! Random objects to write.

use jebena::io::Encoding;
use jebena::{Matrix, Real};
use proptest::collection::vec;
use proptest::prelude::*;

pub fn encoding() -> impl Strategy<Value = Encoding> {
    prop_oneof![Just(Encoding::Binary), Just(Encoding::Text)]
}

/// Numbers of an everyday size, and every kind of f32: zeros, subnormals, infinities and NaN.
pub fn float() -> impl Strategy<Value = f32> + Clone {
    prop_oneof![-100f32..100.0, prop::num::f32::ANY]
}

pub fn double() -> impl Strategy<Value = f64> + Clone {
    prop_oneof![-100f64..100.0, prop::num::f64::ANY]
}

/// A matrix with at least one row and column.
pub fn filled_matrix<T: Real>(
    value: impl Strategy<Value = T> + Clone,
) -> impl Strategy<Value = Matrix<T>> {
    (1..8usize, 1..12usize).prop_flat_map(move |(rows, cols)| {
        vec(value.clone(), rows * cols)
            .prop_map(move |values| Matrix::new(rows, cols, values).unwrap())
    })
}

/// A matrix that is sometimes empty. In Kaldi's files an empty one has neither rows nor columns.
pub fn matrix<T: Real>(
    value: impl Strategy<Value = T> + Clone,
) -> impl Strategy<Value = Matrix<T>> {
    prop_oneof![1 => Just(Matrix::default()), 9 => filled_matrix(value)]
}

/// A table's key: any bytes but spaces and control characters, and not always UTF-8.
pub fn key() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![4 => b'!'..=b'~', 1 => 0x80..=0xfe_u8], 1..10)
}
