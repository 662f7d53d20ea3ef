//! Checks the row, column and element operations of `CuMatrix` and `CuVector`.

use super::compare::{compare, tolerance};
use super::operands::{Padded, random_matrix};
use crate::error::Result;
use crate::matrix::{CuSubMatrixMut, CuVector, Device, Matrix, Transpose};
use crate::random::Random;
use crate::real::{Real, convert};

/// The scalar for every operation that takes one.
const SCALAR: f64 = 0.5;

/// Runs operations in place, each on a fresh copy of one matrix.
struct Checker<'a> {
    device: &'a Device,
    random: Random,
    initial: &'a Matrix<f64>,
}

/// The second operands, which fit the matrix of a [`Checker`].
struct Others {
    matrix: Matrix<f64>,
    /// One value for each column, and one for each row.
    per_col: Vec<f64>,
    per_row: Vec<f64>,
}

pub fn operations<T: Real>(device: &Device, case: u64) -> Result<()> {
    let mut random = Random::new(case);
    let rows = 1 + random.below(20);
    let cols = 1 + random.below(80);
    let initial = random_matrix(&mut random, rows, cols);
    let others = Others {
        matrix: random_matrix(&mut random, rows, cols),
        per_col: random_matrix(&mut random, 1, cols).into_vec(),
        per_row: random_matrix(&mut random, 1, rows).into_vec(),
    };
    let mut checker = Checker {
        device,
        random,
        initial: &initial,
    };
    checker.with_scalars::<T>()?;
    checker.with_matrices::<T>(&others.matrix)?;
    checker.with_vectors::<T>(&others)?;
    checker.functions::<T>()?;
    checker.softmaxes::<T>()?;
    checker.gathers::<T>(&others.matrix)?;
    checker.sums::<T>(&others)
}

impl Checker<'_> {
    /// Runs `operation`, and expects `wanted(x, row, col)` in place of each element `x`.
    fn check<T: Real>(
        &mut self,
        name: &str,
        operation: &dyn Fn(&mut CuSubMatrixMut<T>) -> Result<()>,
        wanted: &dyn Fn(f64, usize, usize) -> f64,
    ) -> Result<()> {
        let mut out = self.upload(self.initial, Transpose::No)?;
        operation(&mut out.view_mut()?)?;
        out.expect(name, |row, col| wanted(self.initial[(row, col)], row, col))
    }

    fn upload<T: Real>(&mut self, matrix: &Matrix<f64>, transpose: Transpose) -> Result<Padded<T>> {
        Padded::new(self.device, &mut self.random, matrix, transpose)
    }

    fn with_scalars<T: Real>(&mut self) -> Result<()> {
        let scalar = T::narrow(SCALAR);
        self.check("fill", &|out| out.fill(scalar), &|_, _, _| SCALAR)?;
        self.check("scale", &|out| out.scale(scalar), &|x, _, _| SCALAR * x)?;
        self.check("add_scalar", &|out| out.add_scalar(scalar), &|x, _, _| {
            SCALAR + x
        })?;
        self.check("apply_floor", &|out| out.apply_floor(scalar), &|x, _, _| {
            x.max(SCALAR)
        })
    }

    fn with_matrices<T: Real>(&mut self, other: &Matrix<f64>) -> Result<()> {
        let scalar = T::narrow(SCALAR);
        let plain = self.upload::<T>(other, Transpose::No)?;
        let transposed = self.upload::<T>(other, Transpose::Yes)?;
        self.check(
            "copy_from_mat",
            &|out| out.copy_from_mat(&transposed.view()?, Transpose::Yes),
            &|_, row, col| other[(row, col)],
        )?;
        self.check(
            "add_mat",
            &|out| out.add_mat(scalar, &plain.view()?, Transpose::No),
            &|x, row, col| x + SCALAR * other[(row, col)],
        )?;
        self.check(
            "mul_elements",
            &|out| out.mul_elements(&plain.view()?),
            &|x, row, col| x * other[(row, col)],
        )
    }

    fn with_vectors<T: Real>(&mut self, others: &Others) -> Result<()> {
        let scalar = T::narrow(SCALAR);
        let per_col = CuVector::<T>::upload(self.device, &convert(&others.per_col))?;
        let per_row = CuVector::<T>::upload(self.device, &convert(&others.per_row))?;
        self.check(
            "add_vec_to_rows",
            &|out| out.add_vec_to_rows(scalar, &per_col),
            &|x, _, col| x + SCALAR * others.per_col[col],
        )?;
        self.check(
            "add_vec_to_cols",
            &|out| out.add_vec_to_cols(scalar, &per_row),
            &|x, row, _| x + SCALAR * others.per_row[row],
        )?;
        self.check(
            "mul_cols_vec",
            &|out| out.mul_cols_vec(&per_col),
            &|x, _, col| x * others.per_col[col],
        )?;
        self.check(
            "mul_rows_vec",
            &|out| out.mul_rows_vec(&per_row),
            &|x, row, _| x * others.per_row[row],
        )
    }

    fn functions<T: Real>(&mut self) -> Result<()> {
        let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
        self.check::<T>("apply_sigmoid", &|out| out.apply_sigmoid(), &|x, _, _| {
            sigmoid(x)
        })?;
        self.check::<T>("apply_tanh", &|out| out.apply_tanh(), &|x, _, _| x.tanh())?;
        self.check::<T>("apply_exp", &|out| out.apply_exp(), &|x, _, _| x.exp())?;
        self.check::<T>("apply_log", &|out| out.apply_log(), &|x, _, _| x.ln())?;
        self.check::<T>(
            "apply_pow_abs",
            &|out| out.apply_pow_abs(1.5),
            &|x, _, _| x.abs().powf(1.5),
        )
    }

    fn softmaxes<T: Real>(&mut self) -> Result<()> {
        let initial = self.initial;
        let sum_of_exps = |row| initial.row(row).iter().map(|x| x.exp()).sum::<f64>();
        self.check::<T>(
            "softmax_per_row",
            &|out| out.softmax_per_row(),
            &|x, row, _| x.exp() / sum_of_exps(row),
        )?;
        self.check::<T>(
            "log_softmax_per_row",
            &|out| out.log_softmax_per_row(),
            &|x, row, _| x - sum_of_exps(row).ln(),
        )
    }

    fn gathers<T: Real>(&mut self, source: &Matrix<f64>) -> Result<()> {
        let padded = self.upload::<T>(source, Transpose::No)?;
        let source_rows = self.random_indexes(source.rows());
        let source_cols = self.random_indexes(source.cols());
        self.check(
            "copy_rows",
            &|out| out.copy_rows(&padded.view()?, &source_rows),
            &|_, row, col| source[(source_rows[row], col)],
        )?;
        self.check(
            "copy_cols",
            &|out| out.copy_cols(&padded.view()?, &source_cols),
            &|_, row, col| source[(row, source_cols[col])],
        )
    }

    /// `len` indexes below `len`, which may repeat.
    fn random_indexes(&mut self, len: usize) -> Vec<usize> {
        (0..len).map(|_| self.random.below(len)).collect()
    }

    /// Checks the sum of a matrix's rows with beta 1, and the sum of its columns with beta 0.
    fn sums<T: Real>(&mut self, others: &Others) -> Result<()> {
        let scalar = T::narrow(SCALAR);
        let matrix = &others.matrix;
        let padded = self.upload::<T>(matrix, Transpose::No)?;

        let mut sums = CuVector::upload(self.device, &convert(&others.per_col))?;
        sums.add_row_sum_mat(scalar, &padded.view()?, T::one())?;
        let mut wanted = others.per_col.clone();
        for row in matrix.each_row() {
            for (sum, value) in wanted.iter_mut().zip(row) {
                *sum += SCALAR * value;
            }
        }
        compare(
            "add_row_sum_mat",
            &sums.download()?,
            &wanted,
            tolerance::<T>(),
        )?;

        // With beta 0 the vector must not be read, and NaN would show if it were.
        let mut sums = CuVector::upload(self.device, &vec![T::nan(); matrix.rows()])?;
        sums.add_col_sum_mat(scalar, &padded.view()?, T::zero())?;
        let wanted: Vec<f64> = matrix
            .each_row()
            .map(|row| SCALAR * row.iter().sum::<f64>())
            .collect();
        compare(
            "add_col_sum_mat",
            &sums.download()?,
            &wanted,
            tolerance::<T>(),
        )
    }
}
