//! Joins two transforms of features into one.

use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::Matrix;

/// The transform that applies `b` and then `a`.
///
/// If `a` has one column more than `b` has rows, that column is an offset. It is added to the last
/// column of the product if `b` has an offset too, and otherwise becomes a new last column.
pub fn compose_transforms(a: &Matrix, b: &Matrix, b_is_affine: bool) -> Result<Matrix> {
    let a_is_affine = a.cols() == b.rows() + 1;
    ensure!(
        b.rows() > 0 && b.cols() > 0 && (a.cols() == b.rows() || a_is_affine),
        "a {}x{} transform cannot follow a {}x{} one",
        a.rows(),
        a.cols(),
        b.rows(),
        b.cols()
    );
    let cols = b.cols() + usize::from(a_is_affine && !b_is_affine);
    ensure!(
        a.rows().saturating_mul(cols) <= limits::EXPANDED_WEIGHTS,
        "a {}x{cols} transform has more values than the limit of {}",
        a.rows(),
        limits::EXPANDED_WEIGHTS
    );

    let mut values = Vec::with_capacity(a.rows() * cols);
    for a_row in a.each_row() {
        let mut sums = vec![0.0; cols];
        for (&factor, b_row) in a_row.iter().zip(b.each_row()) {
            for (sum, &value) in sums.iter_mut().zip(b_row) {
                *sum += f64::from(factor) * f64::from(value);
            }
        }
        if a_is_affine {
            sums[cols - 1] += f64::from(a_row[b.rows()]);
        }
        values.extend(sums.iter().map(|&sum| sum as f32));
    }
    Matrix::new(a.rows(), cols, values)
}
