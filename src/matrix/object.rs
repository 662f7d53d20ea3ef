//! An entry of a table, for a caller that does not know beforehand what the table holds.

use super::{CompressedMatrix, Compression, Matrix};
use crate::error::{Result, bail};
use crate::io::{Decode, Encode, Reader, Writer};

/// A binary list of integers has no token. It opens with the size of one integer in bytes.
const INTEGER_SIZE_MARK: u8 = 4;

/// A matrix, a vector or a list of integers, in the precision that its file has. Text does not
/// record a precision, and is read as f32.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Object {
    /// A matrix of f32, or one that was compressed or sparse.
    Matrix(Matrix),
    /// A matrix of f64.
    DoubleMatrix(Matrix<f64>),
    /// A vector of f32.
    Vector(Vec<f32>),
    /// A vector of f64.
    DoubleVector(Vec<f64>),
    /// A list of integers, such as an alignment.
    Integers(Vec<i32>),
}

impl Object {
    /// Reads a matrix or a vector. Returns `None`, and leaves them unread, if integers or words
    /// come next.
    pub(crate) fn array(reader: &mut Reader) -> Result<Option<Self>> {
        if reader.is_binary() {
            Self::binary_array(reader)
        } else {
            Self::text_array(reader)
        }
    }

    fn binary_array(reader: &mut Reader) -> Result<Option<Self>> {
        if reader.peek()? == Some(INTEGER_SIZE_MARK) {
            return Ok(None);
        }
        let array = if reader.sees("FV")? {
            Self::Vector(reader.vector()?)
        } else if reader.sees("DV")? {
            Self::DoubleVector(reader.vector()?)
        } else if reader.sees("DM")? {
            Self::DoubleMatrix(Matrix::decode(reader)?)
        } else {
            Self::Matrix(Matrix::decode(reader)?)
        };
        Ok(Some(array))
    }

    fn text_array(reader: &mut Reader) -> Result<Option<Self>> {
        if reader.at_line_end()? {
            return Ok(None);
        }
        // A dense array opens with a bracket, and a sparse matrix with `rows=`.
        if !reader.sees_bracket()? && !reader.starts_with(b"rows=")? {
            return Ok(None);
        }
        // A vector differs from a matrix of one row only in that no new line follows its bracket.
        let may_be_vector = reader.sees_values_after_bracket()?;
        let matrix = Matrix::decode(reader)?;
        reader.refuse_more_brackets()?;
        if may_be_vector && matrix.rows() == 1 {
            Ok(Some(Self::Vector(matrix.into_vec())))
        } else {
            Ok(Some(Self::Matrix(matrix)))
        }
    }

    /// The matrix as `copy-feats --compress` stores it. Fails for anything but a matrix, and for a
    /// matrix with values that are not finite.
    pub fn compressed(&self) -> Result<impl Encode + use<>> {
        match self {
            Self::Matrix(matrix) => CompressedMatrix::new(matrix, Compression::Automatic),
            Self::DoubleMatrix(matrix) => {
                CompressedMatrix::new(&matrix.convert(), Compression::Automatic)
            }
            _ => bail!("only a matrix can be compressed"),
        }
    }
}

impl Decode for Object {
    fn decode(reader: &mut Reader) -> Result<Self> {
        match Self::array(reader)? {
            Some(array) => Ok(array),
            None => Ok(Self::Integers(Decode::decode(reader)?)),
        }
    }

    fn select(self, range: &str) -> Result<Self> {
        match self {
            Self::Matrix(matrix) => matrix.select(range).map(Self::Matrix),
            Self::DoubleMatrix(matrix) => matrix.select(range).map(Self::DoubleMatrix),
            Self::Vector(values) => values.select(range).map(Self::Vector),
            Self::DoubleVector(values) => values.select(range).map(Self::DoubleVector),
            Self::Integers(values) => values.select(range).map(Self::Integers),
        }
    }
}

impl Encode for Object {
    fn encode(&self, writer: &mut Writer) {
        match self {
            Self::Matrix(matrix) => matrix.encode(writer),
            Self::DoubleMatrix(matrix) => matrix.encode(writer),
            Self::Vector(values) => values.encode(writer),
            Self::DoubleVector(values) => values.encode(writer),
            Self::Integers(values) => values.encode(writer),
        }
    }
}
