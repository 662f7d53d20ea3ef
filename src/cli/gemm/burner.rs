//! Repeats one product of random matrices, R = alpha A B + beta C, and verifies each result.
//!
//! The first result is checked on the host in f64. To avoid a second product of cubic cost, both sides are multiplied by
//! a vector s of random signs (Freivalds' check), so that only products of a matrix and a vector remain:
//!
//! ```text
//! R s  =  alpha A (B s) + beta C s        to within rounding
//! ```
//!
//! No sign is 0, so every element of R takes part. Each later result must equal the first, bit for bit.

use std::time::Instant;

use super::{Gemm, NumberType};
use crate::cpu::memory;
use crate::error::{Result, bail, ensure};
use crate::matrix::{CuMatrix, CuSubMatrix, Device, Matrix, Product, Transpose};
use crate::ops::{Blend, Precision};
use crate::random::Random;
use crate::real::Real;

/// How many times its expected rounding error a result may be off.
const ROUNDING_MARGIN: f64 = 4.0;
/// Tensor cores truncate their sums, and those errors do not cancel. So the error bound for f16 is
/// multiplied by `1 + sqrt(k) / TRUNCATION_SCALE`, where k is the inner dimension.
const TRUNCATION_SCALE: f64 = 32.0;

/// The shape of an operand as the product sees it, and how the command line wants it stored.
struct OperandShape {
    rows: usize,
    cols: usize,
    transposed: bool,
    /// Elements from one stored row to the next. `None` leaves no padding.
    stride: Option<usize>,
    /// The option that gives the stride. Its name also seeds the values, so that the operands differ.
    stride_option: &'static str,
}

/// A random operand as it is stored, with the padding after each row.
struct Operand<T: Real> {
    host: Matrix<T>,
    on_device: CuMatrix<T>,
    /// The elements of a stored row, without its padding.
    width: usize,
    transpose: Transpose,
}

impl<T: Real> Operand<T> {
    /// The values lie between -1 and 1, and are exact in `number_type`.
    fn random(device: &Device, number_type: NumberType, shape: OperandShape) -> Result<Self> {
        let mut rows = shape.rows;
        let mut width = shape.cols;
        let mut transpose = Transpose::No;
        if shape.transposed {
            std::mem::swap(&mut rows, &mut width);
            transpose = Transpose::Yes;
        }
        let option = shape.stride_option;
        let stride = shape.stride.unwrap_or(width);
        ensure!(
            stride >= width,
            "--{option} is {stride}, but a stored row has {width} elements"
        );

        let mut random = Random::new(Random::seed_of(option.as_bytes()));
        let mut values = memory::zeroed(rows.saturating_mul(stride))?;
        values.fill_with(|| {
            let mut value = random.uniform() * 2.0 - 1.0;
            if number_type == NumberType::F16 {
                value = half::f16::from_f32(value).to_f32();
            }
            T::narrow(f64::from(value))
        });
        let host = Matrix::new(rows, stride, values)?;
        Ok(Self {
            on_device: CuMatrix::upload(device, &host)?,
            host,
            width,
            transpose,
        })
    }

    /// The stored matrix on the device, without its padding.
    fn view(&self) -> Result<CuSubMatrix<'_, T>> {
        self.on_device.range(0..self.host.rows(), 0..self.width)
    }

    /// The operand, as the product sees it, times a vector.
    fn times(&self, vector: &[f64]) -> Vec<f64> {
        if self.transpose == Transpose::No {
            return matrix_times_vector(&self.host, vector);
        }
        let mut sums = vec![0.0; self.width];
        for (row, factor) in vector.iter().enumerate() {
            for (sum, value) in sums.iter_mut().zip(self.host.row(row)) {
                *sum += factor * value.widen();
            }
        }
        sums
    }
}

/// Columns beyond the length of the vector are padding, and are left out.
fn matrix_times_vector<T: Real>(matrix: &Matrix<T>, vector: &[f64]) -> Vec<f64> {
    let mut sums = Vec::with_capacity(matrix.rows());
    for row in matrix.each_row() {
        let products = row
            .iter()
            .zip(vector)
            .map(|(value, factor)| value.widen() * factor);
        sums.push(products.sum());
    }
    sums
}

/// The matrices of one burn-in.
pub struct Burner<'a, T: Real> {
    options: &'a Gemm,
    a: Operand<T>,
    b: Operand<T>,
    c: Operand<T>,
    result: CuMatrix<T>,
    first_result: CuMatrix<T>,
    /// For each element, the sum of its absolute differences from the first result. It stays on the device, so that
    /// checking needs few downloads.
    differences: CuMatrix<T>,
}

impl<'a, T: Real> Burner<'a, T> {
    /// Makes the operands, and computes and verifies the first result.
    pub fn new(options: &'a Gemm, device: &Device) -> Result<Self> {
        let operand = |shape| Operand::<T>::random(device, options.number_type, shape);
        let a = operand(OperandShape {
            rows: options.m,
            cols: options.k,
            transposed: options.transpose_a,
            stride: options.lda,
            stride_option: "lda",
        })?;
        let b = operand(OperandShape {
            rows: options.k,
            cols: options.n,
            transposed: options.transpose_b,
            stride: options.ldb,
            stride_option: "ldb",
        })?;
        let c = operand(OperandShape {
            rows: options.m,
            cols: options.n,
            transposed: false,
            stride: options.ldc,
            stride_option: "ldc",
        })?;
        let result_stride = c.host.cols();
        let zeros = || CuMatrix::zeros(device, options.m, result_stride);
        let mut burner = Self {
            options,
            a,
            b,
            c,
            result: zeros()?,
            first_result: zeros()?,
            differences: zeros()?,
        };
        burner.multiply()?;
        burner.verify_first(&burner.result.download()?)?;
        burner
            .first_result
            .copy_from_mat(&burner.result, Transpose::No)?;
        Ok(burner)
    }

    /// Computes the result anew, and returns the seconds that it took.
    pub fn multiply(&mut self) -> Result<f64> {
        let options = self.options;
        let device = self.result.device().clone();
        self.result
            .copy_from_mat(&self.c.on_device, Transpose::No)?;
        device.synchronize()?;

        let start = Instant::now();
        if options.copy_each_time {
            self.a.on_device = CuMatrix::upload(&device, &self.a.host)?;
            self.b.on_device = CuMatrix::upload(&device, &self.b.host)?;
        }
        let precision = match options.number_type {
            NumberType::F16 => Precision::F16,
            NumberType::F32 | NumberType::F64 => Precision::F32,
        };
        let a = self.a.view()?;
        let b = self.b.view()?;
        let product = Product {
            blend: Blend {
                alpha: T::narrow(options.alpha),
                beta: T::narrow(options.beta),
            },
            a: a.operand(self.a.transpose),
            b: b.operand(self.b.transpose),
        };
        let mut out = self.result.range_mut(0..options.m, 0..options.n)?;
        out.multiply(product, None, precision)?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Freivalds' check, which the top of this file explains.
    fn verify_first(&self, result: &Matrix<T>) -> Result<()> {
        let options = self.options;
        let mut random = Random::new(0);
        let signs: Vec<f64> = (0..options.n)
            .map(|_| if random.below(2) == 0 { 1.0 } else { -1.0 })
            .collect();
        let from_product = self.a.times(&self.b.times(&signs));
        let from_c = self.c.times(&signs);
        let bound = self.error_bound();
        for (row, found) in matrix_times_vector(result, &signs).into_iter().enumerate() {
            let difference =
                (found - options.alpha * from_product[row] - options.beta * from_c[row]).abs();
            ensure!(
                difference <= bound,
                "wrong result: row {row} of the first product is off by {difference:e}"
            );
        }
        Ok(())
    }

    /// How far rounding may move one element of the result times the signs.
    ///
    /// An element of the result is rounded k times, each time relative to a sum of about sqrt(k). Those errors add up as
    /// a random walk, and so do the errors of the n elements of a row.
    fn error_bound(&self) -> f64 {
        let &Gemm {
            n, k, alpha, beta, ..
        } = self.options;
        let roundings = alpha.abs() * (k + n) as f64 + beta.abs() * n as f64;
        let mut bound = ROUNDING_MARGIN * T::epsilon().widen() * (n as f64).sqrt() * roundings;
        if self.options.number_type == NumberType::F16 {
            bound *= 1.0 + (k as f64).sqrt() / TRUNCATION_SCALE;
        }
        bound
    }

    /// Adds the latest result's differences from the first to those so far. That overwrites the result.
    pub fn compare_with_first(&mut self) -> Result<()> {
        self.result
            .add_mat(-T::one(), &self.first_result, Transpose::No)?;
        self.result.apply_pow_abs(1.0)?;
        self.differences
            .add_mat(T::one(), &self.result, Transpose::No)
    }

    /// Fails if any result so far has differed from the first.
    pub fn verify_later_ones(&self) -> Result<()> {
        let differences = self.differences.download()?;
        let values = differences.as_slice();
        if let Some(index) = values.iter().position(|value| !value.is_zero()) {
            let row = index / differences.cols();
            let col = index % differences.cols();
            bail!("wrong result: row {row}, column {col} differed from the first product's");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn a_planted_wrong_value_fails_the_verification() {
        let command_line = "gemm --m=70 --n=50 --k=300 --transpose-b --ldb=303 --beta=0.5";
        let options = Gemm::parse_from(command_line.split(' '));
        let mut burner = Burner::<f32>::new(&options, &Device::cpu().unwrap()).unwrap();
        for planted in [0.0, 0.01] {
            let is_right = planted == 0.0;
            burner.multiply().unwrap();
            burner
                .result
                .range_mut(3..4, 7..8)
                .unwrap()
                .add_scalar(planted)
                .unwrap();
            let result = burner.result.download().unwrap();
            assert_eq!(burner.verify_first(&result).is_ok(), is_right);
            burner.compare_with_first().unwrap();
            assert_eq!(burner.verify_later_ones().is_ok(), is_right);
        }
        let message = burner.verify_later_ones().unwrap_err().to_string();
        assert!(message.contains("row 3, column 7"));
    }
}
