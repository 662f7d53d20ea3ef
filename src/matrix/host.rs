//! The matrix that files, tables and callers exchange.

use std::ops::{Index, IndexMut, Range};

use super::compressed;
use super::sparse_file::{self, SparseFile};
use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Reader, Writer, parse_range, split_axes};
use crate::real::{Real, convert};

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
        (0..rows).for_each(|row| values.extend((0..cols).map(|col| value(row, col))));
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

    pub(crate) fn from_row(values: Vec<T>) -> Self {
        Self {
            rows: 1,
            cols: values.len(),
            values,
        }
    }

    /// Takes whole rows of `cols > 0` values.
    pub(crate) fn from_rows(cols: usize, values: Vec<T>) -> Self {
        debug_assert!(values.len().is_multiple_of(cols));
        Self {
            rows: values.len() / cols,
            cols,
            values,
        }
    }

    pub(crate) fn each_row(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.cols.max(1))
    }

    pub(crate) fn each_row_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        self.values.chunks_exact_mut(self.cols.max(1))
    }

    pub(crate) fn convert<U: Real>(&self) -> Matrix<U> {
        Matrix {
            rows: self.rows,
            cols: self.cols,
            values: convert(&self.values),
        }
    }

    pub(crate) fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let mut values = Vec::with_capacity(rows.len() * cols.len());
        rows.clone()
            .for_each(|row| values.extend(&self.row(row)[cols.clone()]));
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

impl<T: Real> Decode for Matrix<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if sparse_file::is_next(reader)? {
            return SparseFile::decode(reader)?.to_dense();
        }
        if !reader.is_binary() {
            let (mut rows, mut cols) = (0, 0);
            let values = reader.bracketed_rows("a matrix", |len| {
                ensure!(
                    rows == 0 || len == cols,
                    "row {} has {len} columns, but earlier rows have {cols}",
                    rows + 1
                );
                (rows, cols) = (rows + 1, len);
                Ok(())
            })?;
            return Self::new(rows, cols, values);
        }
        if let Some(matrix) = compressed::read(reader)? {
            return Self::new(matrix.rows, matrix.cols, convert(&matrix.values));
        }
        let double = reader.precision("FM", "DM", "a matrix")?;
        let (rows, cols) = (reader.count()?, reader.count()?);
        ensure!(
            rows == 0 || cols > 0,
            "a matrix cannot have {rows} rows and no columns"
        );
        Self::new(
            rows,
            if rows == 0 { 0 } else { cols },
            reader.reals(rows * cols, double)?,
        )
    }

    fn speech_seconds(&self) -> f64 {
        self.rows as f64 / 100.0
    }

    fn select(self, range: &str) -> Result<Self> {
        let (rows, cols) = split_axes(range);
        Ok(self.part(
            parse_range(rows, self.rows, true)?,
            parse_range(cols, self.cols, false)?,
        ))
    }
}

impl<T: Real> Encode for Matrix<T> {
    fn encode(&self, writer: &mut Writer) {
        writer.matrix(self.rows, self.cols, [self.as_slice()]);
    }
}
