//! Whatever numbers a table holds, for a caller that does not know their kind.

use super::{CompressedMatrix, Compression, Matrix};
use crate::error::{Result, bail};
use crate::io::{Decode, Encode, Reader, Writer};

/// With the type that it is stored with. Text is single precision.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Object {
    Matrix(Matrix),
    DoubleMatrix(Matrix<f64>),
    Vector(Vec<f32>),
    DoubleVector(Vec<f64>),
    Integers(Vec<i32>),
}

impl Object {
    /// Reads a matrix or a vector, unless integers or words come next.
    pub(crate) fn array(reader: &mut Reader) -> Result<Option<Self>> {
        if reader.is_binary() {
            return Ok(Some(match () {
                _ if reader.peek()? == Some(4) => return Ok(None),
                _ if reader.sees("FV")? => Self::Vector(reader.vector()?),
                _ if reader.sees("DV")? => Self::DoubleVector(reader.vector()?),
                _ if reader.sees("DM")? => Self::DoubleMatrix(Matrix::decode(reader)?),
                _ => Self::Matrix(Matrix::decode(reader)?),
            }));
        }
        let is_array =
            !reader.at_line_end()? && (reader.sees_bracket()? || reader.starts_with(b"rows=")?);
        if !is_array {
            return Ok(None);
        }
        let may_be_vector = reader.sees_values_after_bracket()?;
        let matrix = Matrix::decode(reader)?;
        Ok(Some(if may_be_vector && matrix.rows() == 1 {
            Self::Vector(matrix.into_vec())
        } else {
            Self::Matrix(matrix)
        }))
    }

    /// As `copy-feats --compress` stores it.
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
        Self::array(reader)?.map_or_else(|| Decode::decode(reader).map(Self::Integers), Ok)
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
