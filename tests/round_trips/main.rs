//! What a writer writes, its reader reads back: on random objects, through the public API.
//!
//! A binary file returns every bit. A text file keeps seven digits of each number.

mod objects;
mod strategies;
mod tables;
mod waves;

use jebena::io::Encoding;
use jebena::{Matrix, Real};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

/// Rounding to seven digits moves a number by up to 5e-7 of itself, and rounding those digits to
/// a float by at most as much again.
const TEXT_TOLERANCE: f64 = 1e-6;

/// Every run tries the same cases. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose others.
fn config() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A folder for the files of one case.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }
}

/// Asserts that `read` is what a file in this encoding keeps of `written`.
#[track_caller]
fn assert_values_kept<T: Real>(read: &[T], written: &[T], encoding: Encoding) {
    assert_eq!(read.len(), written.len());
    for (&read, &written) in read.iter().zip(written) {
        if encoding == Encoding::Binary {
            assert_eq!(bytemuck::bytes_of(&read), bytemuck::bytes_of(&written));
        } else if written.is_nan() {
            assert!(read.is_nan(), "NaN came back as {read}");
        } else {
            assert_eq!(read.is_sign_negative(), written.is_sign_negative());
            let read: f64 = read.into();
            approx::assert_relative_eq!(
                read,
                written.into(),
                epsilon = 0.0,
                max_relative = TEXT_TOLERANCE
            );
        }
    }
}

#[track_caller]
fn assert_matrix_kept<T: Real>(read: &Matrix<T>, written: &Matrix<T>, encoding: Encoding) {
    assert_eq!(read.rows(), written.rows());
    assert_eq!(read.cols(), written.cols());
    assert_values_kept(read.as_slice(), written.as_slice(), encoding);
}
