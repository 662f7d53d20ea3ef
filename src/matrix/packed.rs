//! Symmetric and triangular matrices, which Kaldi *packs*: it stores only their lower triangle, row
//! after row.
//!
//! ```text
//! 1 2 4
//! 2 3 5    is stored as    1  2 3  4 5 6
//! 4 5 6
//! ```

use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::real::Real;

/// The lower triangle of a `size` by `size` matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct PackedMatrix<T> {
    size: usize,
    values: Vec<T>,
}

/// The number of values in the first `rows` rows of a triangle, which is where the next row starts.
fn triangle_len(rows: usize) -> usize {
    // With 32 bits, a file's size could overflow.
    rows.saturating_mul(rows + 1) / 2
}

impl<T: Real> PackedMatrix<T> {
    /// The number of rows, and of columns.
    pub fn size(&self) -> usize {
        self.size
    }

    /// An element of the symmetric matrix. One above the diagonal is read from its mirror image.
    pub fn get(&self, row: usize, col: usize) -> T {
        let stored_row = row.max(col);
        let stored_col = row.min(col);
        self.values[triangle_len(stored_row) + stored_col]
    }
}

impl<T: Real> Decode for PackedMatrix<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if reader.is_binary() {
            let is_double = reader.precision("FP", "DP", "a packed matrix")?;
            let size = reader.count()?;
            let values = reader.reals(triangle_len(size), is_double)?;
            return Ok(Self { size, values });
        }
        // Text gives no size, and its lines may break anywhere. A triangle of size n has
        // n (n + 1) / 2 values, and the root of n (n + 1) rounds down to n.
        let values = reader.bracketed_rows("a packed matrix", |_row_len| Ok(()))?;
        let size = (2 * values.len()).isqrt();
        ensure!(
            triangle_len(size) == values.len(),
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
            writer.reals(&self.values);
            return;
        }
        writer.bytes(if self.size == 0 { b"[ " } else { b"[" });
        for row in 0..self.size {
            writer.newline();
            writer.reals(&self.values[triangle_len(row)..triangle_len(row + 1)]);
        }
        writer.bytes(b"]\n");
    }
}
