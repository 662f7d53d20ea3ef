//! `CuVector`, a vector on a device. Inside, it is a matrix of one row.

use super::{CuMatrix, CuSubMatrixMut, Device, Matrix, Readable, Transpose};
use crate::error::{Result, ensure};
use crate::io::{self, Encoding};
use crate::real::Real;

/// A vector on a [`Device`]. Seen [as a row](Self::as_row_mut), it has all the operations of a matrix.
#[derive(Debug)]
pub struct CuVector<T: Real = f32>(CuMatrix<T>);

impl<T: Real> CuVector<T> {
    /// A vector of zeros.
    pub fn zeros(device: &Device, dim: usize) -> Result<Self> {
        CuMatrix::zeros(device, 1, dim).map(Self)
    }

    /// A copy of `values` on `device`.
    pub fn upload(device: &Device, values: &[T]) -> Result<Self> {
        let row = Matrix::from_row(values.to_vec());
        CuMatrix::from_host(device, row).map(Self)
    }

    /// Reads a Kaldi vector in any encoding and precision, by its extended file name.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        Self::upload(device, &io::read::<Vec<T>>(name)?)
    }

    /// A copy on the same device. Fails if that has no room.
    pub fn try_clone(&self) -> Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// The number of elements.
    pub fn dim(&self) -> usize {
        self.0.cols()
    }

    /// Where the vector lives.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// A copy in ordinary memory.
    pub fn download(&self) -> Result<Vec<T>> {
        Ok(self.0.download()?.into_vec())
    }

    /// Writes a Kaldi vector to an extended file name.
    pub fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        io::write(name, &self.download()?, encoding)
    }

    /// The vector as a matrix of one row.
    pub fn as_row(&self) -> &CuMatrix<T> {
        &self.0
    }

    /// The vector as a mutable matrix of one row.
    pub fn as_row_mut(&mut self) -> CuSubMatrixMut<'_, T> {
        CuMatrix::over(&mut self.0.storage, self.0.layout)
    }

    /// `self = alpha * (the rows of matrix added up) + beta * self`. With `beta` 0, `self` is never read.
    pub fn add_row_sum_mat(
        &mut self,
        alpha: T,
        matrix: &CuMatrix<T, impl Readable<T>>,
        beta: T,
    ) -> Result<()> {
        ensure!(
            matrix.cols() == self.dim(),
            "the rows of a {matrix:?} do not fit a vector of {}",
            self.dim()
        );
        // Each element of the result is the sum of one column, which is one row of the transpose.
        let transposed = matrix.operand(Transpose::Yes);
        self.0.storage.row_sums(alpha, transposed, beta)
    }

    /// `self = alpha * (the columns of matrix added up) + beta * self`. With `beta` 0, `self` is never read.
    pub fn add_col_sum_mat(
        &mut self,
        alpha: T,
        matrix: &CuMatrix<T, impl Readable<T>>,
        beta: T,
    ) -> Result<()> {
        ensure!(
            matrix.rows() == self.dim(),
            "the columns of a {matrix:?} do not fit a vector of {}",
            self.dim()
        );
        // Each element of the result is the sum of one row.
        let rows = matrix.operand(Transpose::No);
        self.0.storage.row_sums(alpha, rows, beta)
    }
}
