//! A sparse matrix as Kaldi's files hold it: a list of rows, each with its dimension and the column
//! and value of each stored element.
//!
//! ```text
//! matrix    0  0.4  0  7
//!           0  0    0  0
//!
//! text      rows=2 dim=4 [ 1 0.4 3 7 ] dim=4 [ ]
//! binary    SM 2   SV 4 2  1 0.4 3 7   SV 4 0        (a row's second number counts its elements)
//! ```

use std::ops::Range;

use super::Matrix;
use crate::cpu::memory;
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::limits;
use crate::real::Real;

/// A sparse matrix in compressed sparse row (CSR) form.
pub struct SparseFile<T> {
    pub cols: usize,
    /// Row `r` has the elements `starts[r]..starts[r + 1]`.
    pub starts: Vec<usize>,
    /// The column of each element. They rise within a row.
    pub indexes: Vec<usize>,
    pub values: Vec<T>,
}

/// What stands before a size in each encoding.
struct SizeLabel {
    binary_token: &'static str,
    /// The number follows this with no space.
    text_prefix: &'static str,
}

/// Opens the matrix, and gives its number of rows.
const ROWS: SizeLabel = SizeLabel {
    binary_token: "SM",
    text_prefix: "rows=",
};

/// Opens a row, and gives its number of columns.
const DIM: SizeLabel = SizeLabel {
    binary_token: "SV",
    text_prefix: "dim=",
};

impl SizeLabel {
    /// Reads the label and its size.
    fn read(&self, reader: &mut Reader) -> Result<usize> {
        if reader.is_binary() {
            reader.expect(self.binary_token)?;
        } else {
            reader.skip_space()?;
            if !reader.eat_bytes(self.text_prefix.as_bytes())? {
                return Err(reader.expected(self.text_prefix));
            }
        }
        reader.count()
    }

    fn write(&self, writer: &mut Writer, size: usize) {
        if writer.is_binary() {
            writer.token(self.binary_token);
        } else {
            writer.bytes(self.text_prefix.as_bytes());
        }
        writer.count(size);
    }
}

/// Whether a sparse matrix comes next.
pub fn is_next(reader: &mut Reader) -> Result<bool> {
    if reader.is_binary() {
        return reader.sees(ROWS.binary_token);
    }
    reader.skip_space()?;
    reader.starts_with(ROWS.text_prefix.as_bytes())
}

impl<T: Real> SparseFile<T> {
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where the elements of `row` lie in `indexes` and `values`.
    fn elements_of(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// Reads one more row.
    fn read_row(&mut self, reader: &mut Reader) -> Result<()> {
        let dim = DIM.read(reader)?;
        ensure!(
            self.rows() == 0 || dim == self.cols,
            "it has {dim} columns, but earlier rows have {}",
            self.cols
        );
        self.cols = dim;
        if reader.is_binary() {
            for _ in 0..reader.count()? {
                self.read_element(reader)?;
            }
        } else {
            reader.expect("[")?;
            while !reader.eat("]")? {
                self.read_element(reader)?;
            }
        }
        self.starts.push(self.indexes.len());
        Ok(())
    }

    /// Reads one more element of the row that is not finished yet.
    fn read_element(&mut self, reader: &mut Reader) -> Result<()> {
        let col = reader.count()?;
        ensure!(
            col < self.cols,
            "the column {col} lies outside its {} columns",
            self.cols
        );
        let row_start = self.starts[self.rows()];
        if let Some(&previous) = self.indexes[row_start..].last() {
            ensure!(previous < col, "the column {col} is out of order");
        }
        self.indexes.push(col);
        self.values.push(reader.real()?);
        Ok(())
    }

    /// A tiny file can describe a huge matrix, or an archive of many. So the dense size is limited,
    /// and must also be in proportion to the rows and elements that the file spends bytes on.
    fn check_dense_size(&self) -> Result<()> {
        let rows = self.rows();
        let cols = self.cols;
        let dense_len = rows.saturating_mul(cols);
        let limit = limits::EXPANDED_WEIGHTS;
        ensure!(
            dense_len <= limit,
            "written out, this sparse {rows}x{cols} matrix is beyond the limit of {limit} values"
        );
        ensure!(
            cols <= limits::DIM,
            "this sparse {rows}x{cols} matrix is beyond the limit of {} columns",
            limits::DIM
        );
        let expansion = if dense_len <= limits::SMALL_SPARSE_VALUES {
            limits::SMALL_SPARSE_EXPANSION
        } else {
            limits::SPARSE_EXPANSION
        };
        let stored = rows + self.values.len();
        ensure!(
            dense_len <= stored.saturating_mul(expansion),
            "written out, this sparse {rows}x{cols} matrix is beyond the limit of {expansion} values for each row or element that it stores"
        );
        Ok(())
    }

    /// The matrix with its zeros written out.
    pub fn to_dense(&self) -> Result<Matrix<T>> {
        self.check_dense_size()?;
        let rows = self.rows();
        let cols = self.cols;
        ensure!(
            rows == 0 || cols > 0,
            "a matrix cannot have {rows} rows and no columns"
        );
        let mut dense = memory::zeroed(rows * cols)?;
        for row in 0..rows {
            for element in self.elements_of(row) {
                dense[row * cols + self.indexes[element]] = self.values[element];
            }
        }
        Matrix::new(rows, cols, dense)
    }
}

/// Adds the row to an error in a file's contents. Any other, such as an interrupt, must keep its kind.
fn in_row(cause: Error, row: usize) -> Error {
    if cause.kind() != ErrorKind::InvalidInput {
        return cause;
    }
    error!("row {row} of a sparse matrix: {cause}")
}

impl<T: Real> Decode for SparseFile<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let rows = ROWS.read(reader)?;
        let mut matrix = Self {
            cols: 0,
            starts: vec![0],
            indexes: Vec::new(),
            values: Vec::new(),
        };
        for row in 1..=rows {
            matrix
                .read_row(reader)
                .map_err(|cause| in_row(cause, row))?;
        }
        Ok(matrix)
    }
}

impl<T: Real> Encode for SparseFile<T> {
    fn encode(&self, writer: &mut Writer) {
        ROWS.write(writer, self.rows());
        for row in 0..self.rows() {
            let elements = self.elements_of(row);
            DIM.write(writer, self.cols);
            if writer.is_binary() {
                writer.count(elements.len());
            } else {
                writer.token("[");
            }
            for element in elements {
                writer.count(self.indexes[element]);
                writer.real(self.values[element]);
            }
            if !writer.is_binary() {
                writer.token("]");
            }
        }
        writer.newline();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupt_inside_a_row_stays_an_interrupt() {
        let interrupt = error!("interrupted").of_kind(ErrorKind::Interrupted);
        assert_eq!(in_row(interrupt, 2).kind(), ErrorKind::Interrupted);
        let malformed = in_row(error!("no bracket"), 2);
        assert_eq!(
            malformed.to_string(),
            "row 2 of a sparse matrix: no bracket"
        );
    }
}
