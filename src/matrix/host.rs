//! `Matrix`, the plain matrix in ordinary memory that files, tables and callers exchange.

use std::ops::{Index, IndexMut, Range};

use super::compressed;
use super::sparse_file::{self, SparseFile};
use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Reader, Writer, parse_range, split_axes};
use crate::real::{Real, convert};

/// Kaldi's usual frame shift is 10 ms. A matrix does not record its own.
pub(crate) const FRAMES_PER_SECOND: u64 = 100;

/// A matrix in ordinary memory, row after row with no gaps. Features have one row for each frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix<T: Real = f32> {
    rows: usize,
    cols: usize,
    values: Vec<T>,
}

impl<T: Real> Matrix<T> {
    /// Takes `values` row after row. Fails unless there are `rows * cols` of them.
    pub fn new(rows: usize, cols: usize, values: Vec<T>) -> Result<Self> {
        ensure!(
            rows.checked_mul(cols) == Some(values.len()),
            "{} values do not make a {rows}x{cols} matrix",
            values.len()
        );
        Ok(Self { rows, cols, values })
    }

    /// The matrix whose element at `(row, col)` is `value(row, col)`.
    pub fn from_fn(rows: usize, cols: usize, mut value: impl FnMut(usize, usize) -> T) -> Self {
        let mut values = Vec::with_capacity(rows * cols);
        for row in 0..rows {
            values.extend((0..cols).map(|col| value(row, col)));
        }
        Self { rows, cols, values }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// One row. Panics if there is no such row.
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.cols..][..self.cols]
    }

    /// All values, row after row.
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// All values, row after row.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// All values, row after row, without a copy.
    pub fn into_vec(self) -> Vec<T> {
        self.values
    }

    /// A matrix of one row.
    pub(crate) fn from_row(values: Vec<T>) -> Self {
        Self {
            rows: 1,
            cols: values.len(),
            values,
        }
    }

    /// A matrix of as many rows as `values` holds. It must hold whole rows, and `cols` must not be 0.
    pub(crate) fn from_rows(cols: usize, values: Vec<T>) -> Self {
        debug_assert!(values.len().is_multiple_of(cols));
        Self {
            rows: values.len() / cols,
            cols,
            values,
        }
    }

    /// The rows, in order. A matrix without columns yields none.
    pub(crate) fn each_row(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.cols.max(1))
    }

    pub(crate) fn each_row_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        self.values.chunks_exact_mut(self.cols.max(1))
    }

    /// A copy in the precision `U`.
    pub(crate) fn convert<U: Real>(&self) -> Matrix<U> {
        Matrix {
            rows: self.rows,
            cols: self.cols,
            values: convert(&self.values),
        }
    }

    /// A copy of some rows and columns, which must lie in the matrix.
    pub(crate) fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let mut values = Vec::with_capacity(rows.len() * cols.len());
        for row in rows.clone() {
            values.extend(&self.row(row)[cols.clone()]);
        }
        Self {
            rows: rows.len(),
            cols: cols.len(),
            values,
        }
    }

    pub(crate) fn transposed(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |row, col| self[(col, row)])
    }
}

impl<T: Real> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (row, col): (usize, usize)) -> &T {
        &self.row(row)[col]
    }
}

impl<T: Real> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut T {
        &mut self.values[row * self.cols..][..self.cols][col]
    }
}

/// Reads any of Kaldi's forms of a matrix: text or binary, of either precision, compressed or sparse.
impl<T: Real> Decode for Matrix<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if sparse_file::is_next(reader)? {
            return SparseFile::decode(reader)?.to_dense();
        }
        if !reader.is_binary() {
            return read_text(reader);
        }
        if let Some(matrix) = compressed::read(reader)? {
            return Ok(matrix.convert());
        }
        read_binary(reader)
    }

    fn speech_seconds(&self) -> f64 {
        self.rows as f64 / FRAMES_PER_SECOND as f64
    }

    fn select(self, range: &str) -> Result<Self> {
        let axes = split_axes(range);
        // As in Kaldi, a range of frames may end just past the last one. A range of columns may not.
        let rows = parse_range(axes.rows, self.rows, true)?;
        let cols = parse_range(axes.cols, self.cols, false)?;
        Ok(self.part(rows, cols))
    }
}

/// Reads values between brackets, one row to a line. The first row sets the number of columns.
fn read_text<T: Real>(reader: &mut Reader) -> Result<Matrix<T>> {
    let mut rows = 0;
    let mut cols = 0;
    let values = reader.bracketed_rows("a matrix", |row_len| {
        rows += 1;
        ensure!(
            rows == 1 || row_len == cols,
            "row {rows} has {row_len} columns, but earlier rows have {cols}"
        );
        cols = row_len;
        Ok(())
    })?;
    Matrix::new(rows, cols, values)
}

/// Reads `FM` (f32) or `DM` (f64), the two sizes, and the values row after row.
fn read_binary<T: Real>(reader: &mut Reader) -> Result<Matrix<T>> {
    let is_double = reader.precision("FM", "DM", "a matrix")?;
    let rows = reader.count()?;
    let cols = reader.count()?;
    if rows == 0 {
        // Kaldi has one empty matrix, of no rows and no columns.
        return Ok(Matrix::default());
    }
    ensure!(cols > 0, "a matrix cannot have {rows} rows and no columns");
    let values = reader.reals(rows * cols, is_double)?;
    Matrix::new(rows, cols, values)
}

impl<T: Real> Encode for Matrix<T> {
    fn encode(&self, writer: &mut Writer) {
        writer.matrix(self.rows, self.cols, [self.as_slice()]);
    }
}
