//! Kaldi's compressed matrices, which store each value as a small integer, its *code*.
//!
//! There are three forms, named by the token that opens them in a file:
//!
//! ```text
//! CM3   one byte a value    code 0 is the matrix's minimum and 255 its maximum, in equal steps
//! CM2   two bytes a value   the same, from 0 to 65535
//! CM    one byte a value    each column has its own unequal steps; see quantiles.rs
//!
//! In CM3, with a minimum of -1 and a range of 2:   0.5  ->  code 191  ->  -1 + 191 * 2/255 = 0.498
//! ```
//!
//! The arithmetic in this folder mixes f32 and f64 just as Kaldi's does. That decides the last bit
//! of a value and sometimes a code, so it must not be tidied.

mod quantiles;
mod scale;

use self::quantiles::{ColumnHeader, Quantiles};
use self::scale::Scale;
use super::Matrix;
use crate::error::{Result, bail, ensure, excerpt};
use crate::io::{Encode, Reader, Writer, non_negative};

/// Kaldi writes these bytes after the header of an empty matrix, although it does not read them.
const EMPTY_MATRIX_TAIL: [u8; 4] = [0; 4];

/// [`Compression::Automatic`] uses `CM` from this many rows on. With fewer, the 8 bytes of a
/// column's header would cost as much as `CM` saves over `CM2`.
const MIN_ROWS_FOR_QUANTILES: usize = 9;

/// A matrix in one of the three forms, ready to be written.
pub struct CompressedMatrix {
    scale: Scale,
    rows: usize,
    cols: usize,
    codes: Codes,
}

enum Codes {
    /// `CM`. Unlike the other forms, its codes go column after column.
    Quantiles {
        headers: Vec<ColumnHeader>,
        codes: Vec<u8>,
    },
    /// `CM2`
    TwoBytes(Vec<u16>),
    /// `CM3`
    OneByte(Vec<u8>),
}

/// Kaldi's compression methods. Each chooses a form, and the range of values that its codes span.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compression {
    /// `SpeechFeature`, or `TwoByteAuto` for a matrix of few rows.
    Automatic,
    /// `CM`, over the range of the values.
    SpeechFeature,
    /// `CM2`, over the range of the values.
    TwoByteAuto,
    /// `CM2`, from -32768 to 32767, which keeps such integers exact.
    TwoByteInteger,
    /// `CM3`, over the range of the values.
    OneByteAuto,
    /// `CM3`, from 0 to 255, which keeps such integers exact.
    OneByteInteger,
    /// `CM3`, from 0 to 1.
    OneByteZeroOne,
}

impl Compression {
    /// The method that Kaldi's tools know by `number`.
    pub fn numbered(number: i32) -> Result<Self> {
        Ok(match number {
            1 => Self::Automatic,
            2 => Self::SpeechFeature,
            3 => Self::TwoByteAuto,
            4 => Self::TwoByteInteger,
            5 => Self::OneByteAuto,
            6 => Self::OneByteInteger,
            7 => Self::OneByteZeroOne,
            _ => bail!("the compression method must be 1 to 7, not {number}"),
        })
    }

    fn scale_for(self, values: &[f32]) -> Result<Scale> {
        Ok(match self {
            Self::TwoByteInteger => Scale::new(-32768.0, 65535.0),
            Self::OneByteInteger => Scale::new(0.0, 255.0),
            Self::OneByteZeroOne => Scale::new(0.0, 1.0),
            Self::Automatic | Self::SpeechFeature | Self::TwoByteAuto | Self::OneByteAuto => {
                Scale::spanning(values)?
            }
        })
    }

    fn encode(self, matrix: &Matrix, scale: Scale) -> Codes {
        let values = matrix.as_slice().iter();
        match self {
            Self::SpeechFeature => encode_by_quantiles(matrix, scale),
            Self::Automatic if matrix.rows() >= MIN_ROWS_FOR_QUANTILES => {
                encode_by_quantiles(matrix, scale)
            }
            Self::Automatic | Self::TwoByteAuto | Self::TwoByteInteger => {
                Codes::TwoBytes(values.map(|&value| scale.encode_u16(value)).collect())
            }
            Self::OneByteAuto | Self::OneByteInteger | Self::OneByteZeroOne => {
                Codes::OneByte(values.map(|&value| scale.encode_u8(value)).collect())
            }
        }
    }
}

fn encode_by_quantiles(matrix: &Matrix, scale: Scale) -> Codes {
    let mut headers = Vec::with_capacity(matrix.cols());
    let mut codes = Vec::with_capacity(matrix.as_slice().len());
    for column in matrix.transposed().each_row() {
        let header = quantiles::header_of(column, scale);
        // The codes must fit the quantiles as a reader will see them, after their own rounding.
        let quantiles = Quantiles::from_header(header, scale);
        codes.extend(column.iter().map(|&value| quantiles.encode(value)));
        headers.push(header);
    }
    Codes::Quantiles { headers, codes }
}

impl CompressedMatrix {
    /// Fails if `matrix` holds NaN, or if `method` needs the range of the values and it is infinite.
    pub fn new(matrix: &Matrix, method: Compression) -> Result<Self> {
        let values = matrix.as_slice();
        if values.is_empty() {
            return Ok(Self::empty());
        }
        ensure!(
            !values.iter().any(|value| value.is_nan()),
            "cannot compress a matrix that holds NaN"
        );
        let scale = method.scale_for(values)?;
        Ok(Self {
            scale,
            rows: matrix.rows(),
            cols: matrix.cols(),
            codes: method.encode(matrix, scale),
        })
    }

    /// Whatever the method, Kaldi writes an empty matrix as a `CM` with a header of zeros.
    fn empty() -> Self {
        Self {
            scale: Scale::new(0.0, 0.0),
            rows: 0,
            cols: 0,
            codes: Codes::Quantiles {
                headers: Vec::new(),
                codes: Vec::new(),
            },
        }
    }

    /// The values that the codes stand for, row after row.
    fn decompress(&self) -> Vec<f32> {
        match &self.codes {
            Codes::TwoBytes(codes) => self.scale.decode_all(codes, u16::MAX),
            Codes::OneByte(codes) => self.scale.decode_all(codes, u8::MAX.into()),
            Codes::Quantiles { headers, codes } => {
                let columns: Vec<Quantiles> = headers
                    .iter()
                    .map(|&header| Quantiles::from_header(header, self.scale))
                    .collect();
                quantiles::decode_matrix(&columns, codes, self.rows)
            }
        }
    }
}

/// Reads and decompresses a compressed matrix, if one comes next in a binary file.
pub fn read(reader: &mut Reader) -> Result<Option<Matrix>> {
    if reader.peek()? != Some(b'C') {
        return Ok(None);
    }
    let token = reader.token()?;
    // Unlike most of Kaldi's numbers, these have no byte before them that gives their size.
    let min = f32::from_le_bytes(reader.array()?);
    let range = f32::from_le_bytes(reader.array()?);
    let rows = non_negative(i32::from_le_bytes(reader.array()?))?;
    let cols = non_negative(i32::from_le_bytes(reader.array()?))?;
    if cols == 0 {
        reader.eat_bytes(&EMPTY_MATRIX_TAIL)?;
        return Ok(Some(Matrix::default()));
    }
    // Where a usize has 32 bits, as in a browser, the product can overflow.
    let len = rows.saturating_mul(cols);
    let codes = match token.as_str() {
        "CM" => Codes::Quantiles {
            headers: reader.raw_values(cols)?,
            codes: reader.raw_values(len)?,
        },
        "CM2" => Codes::TwoBytes(reader.raw_values(len)?),
        "CM3" => Codes::OneByte(reader.raw_values(len)?),
        _ => bail!("expected a matrix, found {}", excerpt(token.as_bytes())),
    };
    if rows == 0 {
        // No bytes back the number of columns, so nothing may be sized by it.
        return Ok(Some(Matrix::default()));
    }
    let compressed = CompressedMatrix {
        scale: Scale::new(min, range),
        rows,
        cols,
        codes,
    };
    Ok(Some(Matrix::new(rows, cols, compressed.decompress())?))
}

impl Encode for CompressedMatrix {
    fn encode(&self, writer: &mut Writer) {
        if !writer.is_binary() {
            // Text has no compressed form. It holds the values that the codes stand for.
            writer.matrix(self.rows, self.cols, [&self.decompress()[..]]);
            return;
        }
        writer.token(match self.codes {
            Codes::Quantiles { .. } => "CM",
            Codes::TwoBytes(_) => "CM2",
            Codes::OneByte(_) => "CM3",
        });
        writer.bytes(&self.scale.min.to_le_bytes());
        writer.bytes(&self.scale.range.to_le_bytes());
        writer.bytes(&(self.rows as i32).to_le_bytes());
        writer.bytes(&(self.cols as i32).to_le_bytes());
        match &self.codes {
            Codes::Quantiles { codes, .. } if codes.is_empty() => writer.bytes(&EMPTY_MATRIX_TAIL),
            Codes::Quantiles { headers, codes } => {
                writer.bytes(bytemuck::cast_slice(headers));
                writer.bytes(codes);
            }
            Codes::TwoBytes(codes) => writer.bytes(bytemuck::cast_slice(codes)),
            Codes::OneByte(codes) => writer.bytes(codes),
        }
    }
}
