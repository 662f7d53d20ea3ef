//! Kaldi's sparse matrix: `SM` and a list of sparse rows, or in text `rows=2 dim=9 [ 1 0.4 ] dim=9 [ ]`.

use super::Matrix;
use crate::cpu::memory;
use crate::error::{Result, ensure, error};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::limits;
use crate::real::Real;

/// In compressed rows.
pub struct SparseFile<T> {
    pub cols: usize,
    pub starts: Vec<usize>,
    pub indexes: Vec<usize>,
    pub values: Vec<T>,
}

/// Whether a sparse matrix comes next.
pub fn is_next(reader: &mut Reader) -> Result<bool> {
    if reader.is_binary() {
        return reader.sees("SM");
    }
    reader.skip_space()?;
    reader.starts_with(b"rows=")
}

fn read_size(reader: &mut Reader, token: &str, name: &str) -> Result<usize> {
    if reader.is_binary() {
        reader.expect(token)?;
    } else if reader.skip_space()?.is_none() || !reader.eat_bytes(name.as_bytes())? {
        return Err(reader.expected(name));
    }
    reader.count()
}

fn write_size(writer: &mut Writer, token: &str, name: &str, size: usize) {
    if writer.is_binary() {
        writer.token(token)
    } else {
        writer.bytes(name.as_bytes())
    }
    writer.count(size);
}

impl<T: Real> SparseFile<T> {
    fn read_row(&mut self, reader: &mut Reader) -> Result<()> {
        let (dim, start) = (read_size(reader, "SV", "dim=")?, self.indexes.len());
        ensure!(
            self.starts.len() == 1 || dim == self.cols,
            "it has {dim} columns, but earlier rows have {}",
            self.cols
        );
        self.cols = dim;
        let count = if reader.is_binary() {
            Some(reader.count()?)
        } else {
            reader.expect("[").map(|()| None)?
        };
        while count
            .map_or_else(
                || reader.eat("]"),
                |count| Ok(self.indexes.len() == start + count),
            )
            .map(|end| !end)?
        {
            let index = reader.count()?;
            ensure!(
                index < dim,
                "the column {index} lies outside its {dim} columns"
            );
            ensure!(
                self.indexes[start..]
                    .last()
                    .is_none_or(|&last| last < index),
                "the column {index} is out of order"
            );
            self.indexes.push(index);
            self.values.push(reader.real()?);
        }
        self.starts.push(self.indexes.len());
        Ok(())
    }

    pub fn to_dense(&self) -> Result<Matrix<T>> {
        let (rows, cols, limit) = (self.starts.len() - 1, self.cols, limits::EXPANDED_WEIGHTS);
        ensure!(
            rows * cols <= limit,
            "written out, this sparse {rows}x{cols} matrix is beyond the limit of {limit} values"
        );
        ensure!(
            rows == 0 || cols > 0,
            "a matrix cannot have {rows} rows and no columns"
        );
        let mut values = memory::zeroed(rows * cols)?;
        for (row, bounds) in self.starts.windows(2).enumerate() {
            (bounds[0]..bounds[1])
                .for_each(|at| values[row * cols + self.indexes[at]] = self.values[at]);
        }
        Matrix::new(rows, cols, values)
    }
}

impl<T: Real> Decode for SparseFile<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut file = Self {
            cols: 0,
            starts: vec![0],
            indexes: Vec::new(),
            values: Vec::new(),
        };
        for row in 0..read_size(reader, "SM", "rows=")? {
            file.read_row(reader)
                .map_err(|cause| error!("row {} of a sparse matrix: {cause}", row + 1))?;
        }
        Ok(file)
    }
}

impl<T: Real> Encode for SparseFile<T> {
    fn encode(&self, writer: &mut Writer) {
        write_size(writer, "SM", "rows=", self.starts.len() - 1);
        for bounds in self.starts.windows(2) {
            write_size(writer, "SV", "dim=", self.cols);
            if writer.is_binary() {
                writer.count(bounds[1] - bounds[0])
            } else {
                writer.token("[")
            }
            for at in bounds[0]..bounds[1] {
                writer.count(self.indexes[at]);
                writer.real(self.values[at]);
            }
            if !writer.is_binary() {
                writer.token("]");
            }
        }
        writer.newline();
    }
}
