//! Symmetric and triangular matrices, which Kaldi stores as their lower triangle.

use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::real::Real;

#[derive(Clone, Debug, PartialEq)]
pub struct PackedMatrix<T> {
    size: usize,
    values: Vec<T>,
}

fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

impl<T: Real> PackedMatrix<T> {
    pub fn size(&self) -> usize {
        self.size
    }

    /// An element of the symmetric matrix.
    pub fn get(&self, row: usize, col: usize) -> T {
        self.values[triangle(row.max(col)) + row.min(col)]
    }
}

impl<T: Real> Decode for PackedMatrix<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if reader.is_binary() {
            let double = reader.precision("FP", "DP", "a packed matrix")?;
            let size = reader.count()?;
            return Ok(Self {
                size,
                values: reader.reals(triangle(size), double)?,
            });
        }
        let values = reader.bracketed_rows("a packed matrix", |_| Ok(()))?;
        let size = (2 * values.len()).isqrt();
        ensure!(
            triangle(size) == values.len(),
            "{} values do not make a triangle",
            values.len()
        );
        Ok(Self { size, values })
    }
}

impl<T: Real> Encode for PackedMatrix<T> {
    fn encode(&self, writer: &mut Writer) {
        if writer.is_binary() {
            writer.token(if T::IS_DOUBLE { "DP" } else { "FP" });
            writer.count(self.size);
            return writer.reals(&self.values);
        }
        writer.bytes(if self.size == 0 { b"[ " } else { b"[" });
        for row in 0..self.size {
            writer.newline();
            writer.reals(&self.values[triangle(row)..triangle(row + 1)]);
        }
        writer.bytes(b"]\n");
    }
}
