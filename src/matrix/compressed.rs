//! Kaldi's three lossy forms of a matrix. The mix of f32 and f64 below is Kaldi's, and decides the last bit.

use super::Matrix;
use crate::error::{Result, bail, ensure};
use crate::io::{Encode, Reader, Writer, non_negative};

/// The byte codes at a column's minimum, quartiles and maximum.
const KNOTS: [u8; 4] = [0, 64, 192, 255];

/// From this many rows on, it pays to decode each column's 256 codes once.
const ROWS_FOR_TABLES: usize = 64;
/// Columns that are decoded side by side.
const GROUP: usize = 8;

pub struct CompressedMatrix {
    scale: Scale,
    rows: usize,
    cols: usize,
    codes: Codes,
}

#[derive(Clone, Copy)]
struct Scale {
    min: f32,
    range: f32,
}

enum Codes {
    /// `CM`: one byte a value, column after column, between each column's own quantiles.
    Quantiles(Vec<[u16; 4]>, Vec<u8>),
    /// `CM2`
    TwoBytes(Vec<u16>),
    /// `CM3`
    OneByte(Vec<u8>),
}

/// The values of `--compression-method`, from 1.
#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Automatic,
    SpeechFeature,
    TwoByteAuto,
    TwoByteInteger,
    OneByteAuto,
    OneByteInteger,
    OneByteZeroOne,
}

impl Compression {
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
}

impl Scale {
    fn spanning(values: &[f32]) -> Result<Self> {
        let min = values.iter().copied().fold(f32::INFINITY, f32::min);
        let mut max = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if max == min {
            max = (f64::from(min) + (1.0 + f64::from(min.abs()))) as f32;
        }
        ensure!(
            (max - min).is_finite(),
            "cannot compress values from {min} to {max}"
        );
        Ok(Self {
            min,
            range: max - min,
        })
    }

    fn encode(self, value: f32, top: u16) -> u16 {
        let share = ((value - self.min) / self.range).clamp(0.0, 1.0);
        (f64::from(share * f32::from(top)) + 0.499) as u16
    }

    fn decode_all<Code: Copy + Into<f32>>(self, codes: &[Code], top: u16) -> Vec<f32> {
        let step = (f64::from(self.range) * (1.0 / f64::from(top))) as f32;
        codes
            .iter()
            .map(|&code| self.min + code.into() * step)
            .collect()
    }

    fn decode_quantiles(self, codes: [u16; 4]) -> [f32; 4] {
        codes.map(|code| self.min + self.range * (1.0 / 65535.0) * f32::from(code))
    }

    /// Strictly increasing codes for the minimum, the quartiles and the maximum.
    fn encode_quantiles(self, column: &[f32]) -> [u16; 4] {
        let (mut sorted, n) = (column.to_vec(), column.len());
        let ranks = if n >= 5 {
            [0, n / 4, 3 * (n / 4), n - 1]
        } else {
            [0, 1, 2, 3]
        };
        let (mut codes, mut least) = ([0; 4], 0);
        for (index, rank) in ranks.into_iter().enumerate() {
            let value = (rank < n).then(|| *sorted.select_nth_unstable_by(rank, f32::total_cmp).1);
            codes[index] = value
                .map_or(0, |value| self.encode(value, u16::MAX))
                .clamp(least, 65532 + index as u16);
            least = codes[index].saturating_add(1);
        }
        codes
    }
}

fn encode_between(quantiles: [f32; 4], value: f32) -> u8 {
    let piece = usize::from(value >= quantiles[1]) + usize::from(value >= quantiles[2]);
    let (low, high, steps) = (
        quantiles[piece],
        quantiles[piece + 1],
        KNOTS[piece + 1] - KNOTS[piece],
    );
    let step = f64::from((value - low) / (high - low) * f32::from(steps)) + 0.5;
    // Quantiles that f32 cannot tell apart make this infinite, which Kaldi's conversion turns into the first step.
    KNOTS[piece]
        + if step < f64::from(i32::MAX) {
            (step as u8).min(steps)
        } else {
            0
        }
}

fn decode_in_piece(quantiles: [f32; 4], piece: usize, steps: f32) -> f32 {
    const STEP: [f64; 3] = [1.0 / 64.0, 1.0 / 128.0, 1.0 / 63.0];
    let (low, high) = (quantiles[piece], quantiles[piece + 1]);
    (f64::from(low) + f64::from((high - low) * steps) * STEP[piece]) as f32
}

fn decode_between(quantiles: [f32; 4], code: u8) -> f32 {
    let piece = usize::from(code > KNOTS[1]) + usize::from(code > KNOTS[2]);
    decode_in_piece(quantiles, piece, f32::from(code - KNOTS[piece]))
}

/// [`decode_between`] for every code, in loops that run on vectors.
fn decoding_table(quantiles: [f32; 4]) -> [f32; 256] {
    let mut table = [decode_between(quantiles, 0); 256];
    for piece in 0..3 {
        let codes = usize::from(KNOTS[piece]) + 1..usize::from(KNOTS[piece + 1]) + 1;
        for (steps, value) in table[codes].iter_mut().enumerate() {
            *value = decode_in_piece(quantiles, piece, (steps as i32 + 1) as f32);
        }
    }
    table
}

impl CompressedMatrix {
    pub fn new(matrix: &Matrix, method: Compression) -> Result<Self> {
        use Compression::*;
        let (rows, cols, values) = (matrix.rows(), matrix.cols(), matrix.as_slice());
        if values.is_empty() {
            let codes = Codes::Quantiles(Vec::new(), Vec::new());
            return Ok(Self {
                scale: Scale {
                    min: 0.0,
                    range: 0.0,
                },
                rows: 0,
                cols: 0,
                codes,
            });
        }
        ensure!(
            !values.iter().any(|value| value.is_nan()),
            "cannot compress a matrix that holds NaN"
        );
        let scale = match method {
            TwoByteInteger => Scale {
                min: -32768.0,
                range: 65535.0,
            },
            OneByteInteger => Scale {
                min: 0.0,
                range: 255.0,
            },
            OneByteZeroOne => Scale {
                min: 0.0,
                range: 1.0,
            },
            _ => Scale::spanning(values)?,
        };
        let codes = if method == SpeechFeature || method == Automatic && rows > 8 {
            let (mut headers, mut bytes) = (Vec::new(), Vec::with_capacity(values.len()));
            for column in matrix.transposed().as_slice().chunks(rows) {
                let header = scale.encode_quantiles(column);
                let quantiles = scale.decode_quantiles(header);
                bytes.extend(column.iter().map(|&value| encode_between(quantiles, value)));
                headers.push(header);
            }
            Codes::Quantiles(headers, bytes)
        } else if matches!(method, Automatic | TwoByteAuto | TwoByteInteger) {
            Codes::TwoBytes(
                values
                    .iter()
                    .map(|&value| scale.encode(value, u16::MAX))
                    .collect(),
            )
        } else {
            Codes::OneByte(
                values
                    .iter()
                    .map(|&value| scale.encode(value, 255) as u8)
                    .collect(),
            )
        };
        Ok(Self {
            scale,
            rows,
            cols,
            codes,
        })
    }

    fn values(&self) -> Vec<f32> {
        match &self.codes {
            Codes::TwoBytes(codes) => self.scale.decode_all(codes, u16::MAX),
            Codes::OneByte(codes) => self.scale.decode_all(codes, 255),
            Codes::Quantiles(headers, codes) => {
                let quantiles: Vec<_> = headers
                    .iter()
                    .map(|&header| self.scale.decode_quantiles(header))
                    .collect();
                if self.rows < ROWS_FOR_TABLES {
                    let value =
                        |row, col| decode_between(quantiles[col], codes[col * self.rows + row]);
                    return Matrix::from_fn(self.rows, self.cols, value).into_vec();
                }
                let mut values = vec![0.0; codes.len()];
                for (first, group) in (0..).step_by(GROUP).zip(quantiles.chunks(GROUP)) {
                    // A short last group repeats its last column, so that the loop over a group has a fixed length.
                    let member = |index: usize| index.min(group.len() - 1);
                    let tables: [_; GROUP] =
                        std::array::from_fn(|index| decoding_table(group[member(index)]));
                    let columns: [_; GROUP] = std::array::from_fn(|index| {
                        &codes[(first + member(index)) * self.rows..][..self.rows]
                    });
                    for (row, out) in (0..self.rows).zip(values.chunks_exact_mut(self.cols)) {
                        let decoded: [f32; GROUP] = std::array::from_fn(|index| {
                            tables[index][usize::from(columns[index][row])]
                        });
                        match out[first..].first_chunk_mut() {
                            Some(whole) => *whole = decoded,
                            None => out[first..].copy_from_slice(&decoded[..group.len()]),
                        }
                    }
                }
                values
            }
        }
    }
}

/// Reads and expands a compressed matrix, if one comes next.
pub fn read(reader: &mut Reader) -> Result<Option<Matrix>> {
    if reader.peek()? != Some(b'C') {
        return Ok(None);
    }
    let form = reader.token()?;
    let scale = Scale {
        min: f32::from_le_bytes(reader.array()?),
        range: f32::from_le_bytes(reader.array()?),
    };
    let rows = non_negative(i32::from_le_bytes(reader.array()?))?;
    let cols = non_negative(i32::from_le_bytes(reader.array()?))?;
    if cols == 0 {
        // Kaldi writes four more zero bytes after an empty matrix than it reads.
        reader.eat_bytes(&[0; 4])?;
        return Ok(Some(Matrix::default()));
    }
    let codes = match form.as_str() {
        "CM" => Codes::Quantiles(reader.raw_values(cols)?, reader.raw_values(rows * cols)?),
        "CM2" => Codes::TwoBytes(reader.raw_values(rows * cols)?),
        "CM3" => Codes::OneByte(reader.raw_values(rows * cols)?),
        _ => bail!(
            "expected a matrix, found {}",
            crate::error::excerpt(form.as_bytes())
        ),
    };
    Matrix::new(
        rows,
        cols,
        CompressedMatrix {
            scale,
            rows,
            cols,
            codes,
        }
        .values(),
    )
    .map(Some)
}

impl Encode for CompressedMatrix {
    fn encode(&self, writer: &mut Writer) {
        if !writer.is_binary() {
            return writer.matrix(self.rows, self.cols, [&self.values()[..]]);
        }
        let (token, headers, codes): (_, &[[u16; 4]], &[u8]) = match &self.codes {
            Codes::Quantiles(_, codes) if codes.is_empty() => ("CM", &[], &[0; 4]),
            Codes::Quantiles(headers, codes) => ("CM", headers, codes),
            Codes::TwoBytes(codes) => ("CM2", &[], bytemuck::cast_slice(codes)),
            Codes::OneByte(codes) => ("CM3", &[], codes),
        };
        writer.token(token);
        writer.reals(&[self.scale.min, self.scale.range]);
        writer.bytes(bytemuck::cast_slice(&[self.rows as i32, self.cols as i32]));
        writer.bytes(bytemuck::cast_slice(headers));
        writer.bytes(codes);
    }
}
