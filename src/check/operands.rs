//! Random operands for the checks of `out = alpha * op(a) * op(b) + beta * out` and its kin.
//! `op` either transposes a matrix or leaves it as it is.

use std::ops::Range;

use super::compare::{compare, tolerance};
use crate::error::{Result, ensure};
use crate::matrix::{CuMatrix, CuSubMatrix, CuSubMatrixMut, Device, Matrix, Transpose};
use crate::random::Random;
use crate::real::Real;

/// One of `choices`, at random.
pub fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())]
}

/// Gaussian values. They are drawn in f32, so that f32 and f64 both hold them exactly.
pub fn random_matrix(random: &mut Random, rows: usize, cols: usize) -> Matrix<f64> {
    Matrix::from_fn(rows, cols, |_, _| random.gaussian().into())
}

/// What to store so that `op`, given by `transpose`, turns it into `matrix`.
pub fn stored_form(matrix: &Matrix<f64>, transpose: Transpose) -> Matrix<f64> {
    match transpose {
        Transpose::No => matrix.clone(),
        Transpose::Yes => matrix.transposed(),
    }
}

/// One element of `a * b`: the slow loop that every product is compared with.
pub fn product_at(a: &Matrix<f64>, b: &Matrix<f64>, row: usize, col: usize) -> f64 {
    (0..a.cols()).map(|k| a[(row, k)] * b[(k, col)]).sum()
}

/// The nearest value that f16 holds.
pub fn nearest_f16(value: f32) -> f64 {
    half::f16::from_f32(value).into()
}

/// Whether each side of a product is transposed.
#[derive(Clone, Copy)]
pub struct Transposes {
    pub a: Transpose,
    pub b: Transpose,
}

impl Transposes {
    /// The number of combinations. That many cases in a row go through them all.
    pub const COUNT: u64 = 4;

    pub fn of_case(case: u64) -> Self {
        let choices = [Transpose::No, Transpose::Yes];
        Self {
            a: choices[case as usize % 2],
            b: choices[case as usize / 2 % 2],
        }
    }
}

/// The variant of a product that `case` checks. Consecutive cases keep one variant until they have
/// tried it with all [`Transposes`].
pub fn variant_of_case<T>(variants: &[T], case: u64) -> &T {
    &variants[(case / Transposes::COUNT) as usize % variants.len()]
}

/// The factors in `out = alpha * product + beta * out`.
pub struct Scales {
    pub alpha: f64,
    pub beta: f64,
}

impl Scales {
    /// Kernels treat an alpha of 1 and a beta of 0 or 1 specially, so those are among the choices.
    pub fn random(random: &mut Random) -> Self {
        Self {
            alpha: pick(random, &[1.0, -0.75]),
            beta: pick(random, &[0.0, 1.0, -0.5]),
        }
    }

    /// Values for `out` to start with. With beta 0 a kernel must not read them, so they are NaN,
    /// which would show in the result.
    pub fn initial_output(&self, random: &mut Random, rows: usize, cols: usize) -> Matrix<f64> {
        if self.beta == 0.0 {
            Matrix::from_fn(rows, cols, |_, _| f64::NAN)
        } else {
            random_matrix(random, rows, cols)
        }
    }

    /// The final value of an element of `out` that started as `initial`.
    pub fn blend(&self, product: f64, initial: f64) -> f64 {
        if self.beta == 0.0 {
            self.alpha * product
        } else {
            self.alpha * product + self.beta * initial
        }
    }
}

/// A matrix on a device, inside a larger one. The margin gives it a stride and an unaligned start,
/// and shows whether a kernel reads or writes out of bounds.
pub struct Padded<T: Real> {
    whole: CuMatrix<T>,
    /// Where the matrix lies in `whole`.
    rows: Range<usize>,
    cols: Range<usize>,
}

impl<T: Real> Padded<T> {
    /// The value of the margin: large enough to spoil any sum that reads it, and exact in f32.
    const FILLER: f64 = 1e6;
    const WIDEST_MARGIN: usize = 2;

    /// Uploads the [`stored_form`] of `matrix`, with margins of random widths.
    pub fn new(
        device: &Device,
        random: &mut Random,
        matrix: &Matrix<f64>,
        transpose: Transpose,
    ) -> Result<Self> {
        let stored = stored_form(matrix, transpose);
        let top = random.below(Self::WIDEST_MARGIN + 1);
        let left = random.below(Self::WIDEST_MARGIN + 1);
        let right = random.below(Self::WIDEST_MARGIN + 1);
        let bottom = 1;
        let rows = top..top + stored.rows();
        let cols = left..left + stored.cols();
        let whole = Matrix::from_fn(rows.end + bottom, cols.end + right, |row, col| {
            if rows.contains(&row) && cols.contains(&col) {
                stored[(row - top, col - left)]
            } else {
                Self::FILLER
            }
        });
        Ok(Self {
            whole: CuMatrix::upload(device, &whole.convert())?,
            rows,
            cols,
        })
    }

    pub fn view(&self) -> Result<CuSubMatrix<'_, T>> {
        self.whole.range(self.rows.clone(), self.cols.clone())
    }

    pub fn view_mut(&mut self) -> Result<CuSubMatrixMut<'_, T>> {
        self.whole.range_mut(self.rows.clone(), self.cols.clone())
    }

    /// Fails, naming `what`, unless each element is close to `wanted(row, col)` and the margin is
    /// exactly as it started.
    pub fn expect(&self, what: &str, wanted: impl Fn(usize, usize) -> f64) -> Result<()> {
        let whole = self.whole.download()?;
        for row in 0..whole.rows() {
            for (col, value) in whole.row(row).iter().enumerate() {
                let is_inside = self.rows.contains(&row) && self.cols.contains(&col);
                ensure!(
                    is_inside || value.widen() == Self::FILLER,
                    "{what} writes {value} outside its matrix"
                );
            }
        }
        let got = whole.part(self.rows.clone(), self.cols.clone());
        let wanted = Matrix::from_fn(got.rows(), got.cols(), wanted);
        compare(what, got.as_slice(), wanted.as_slice(), tolerance::<T>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_write_outside_the_matrix_is_noticed() -> Result<()> {
        let ones = Matrix::from_fn(2, 3, |_, _| 1.0);
        let mut random = Random::new(0);
        let mut padded = Padded::<f32>::new(&Device::cpu()?, &mut random, &ones, Transpose::No)?;
        padded.expect("nothing", |_, _| 1.0)?;

        let below = padded.rows.end;
        let mut margin = padded.whole.range_mut(below..below + 1, 0..1)?;
        margin.add_scalar(1.0)?;
        assert!(padded.expect("a stray sum", |_, _| 1.0).is_err());
        Ok(())
    }
}
