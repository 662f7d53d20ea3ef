//! Arithmetic on sizes that come from a file. Each function fails where the plain operation could
//! panic, overflow or ask for too much memory.

use crate::cpu::memory;
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::Matrix;

/// `whole / part`. Fails unless that is a positive whole number.
pub fn quotient(whole: usize, part: usize) -> Result<usize> {
    ensure!(
        whole > 0 && whole.is_multiple_of(part),
        "dimension mismatch: {part} does not divide {whole}"
    );
    Ok(whole / part)
}

/// The product of `sizes`. Fails if it is too large for a dimension.
pub fn checked_dim(sizes: &[usize]) -> Result<usize> {
    let product = sizes.iter().copied().fold(1, usize::saturating_mul);
    ensure!(
        product <= limits::DIM,
        "the sizes {sizes:?} make a dimension beyond the limit of {}",
        limits::DIM
    );
    Ok(product)
}

/// A matrix of zeros, for weights that a file implies but does not hold, such as the dense form of a convolution.
///
/// The length of the file does not bound such a matrix, so a limit does.
pub fn bounded_zeros(rows: usize, cols: usize) -> Result<Matrix> {
    let limit = limits::EXPANDED_WEIGHTS;
    ensure!(
        rows.saturating_mul(cols) <= limit,
        "its equivalent needs a {rows}x{cols} matrix, beyond the limit of {limit} weights"
    );
    Matrix::new(rows, cols, memory::zeroed(rows * cols)?)
}
