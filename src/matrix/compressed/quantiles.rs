//! The codes of the `CM` form, which spends half of them on the middle half of a column's values.
//!
//! A column's header gives four *quantiles*: its minimum, its lower and upper quartiles, and its
//! maximum. They cut the column's range into three *segments*, each with equal steps of its own:
//!
//! ```text
//! quantile    minimum     25%            75%      maximum
//! value         -9        -1              1          20
//! code           0 ------ 64 ----------- 192 ------- 255
//! step              8/64       2/128          19/63
//!
//! 0.5 lies three quarters through the middle segment, so its code is 64 + 96 = 160.
//! ```

use super::scale::Scale;
use crate::matrix::Matrix;
use crate::tuning::{DECODED_COLUMNS_AT_ONCE, MIN_ROWS_FOR_DECODING_TABLES};

/// A column's four quantiles, as two-byte codes on the [`Scale`] of the whole matrix.
pub type ColumnHeader = [u16; 4];

/// The one-byte code at each quantile. Segment `s` lies between quantiles `s` and `s + 1`.
const QUANTILE_CODES: [u8; 4] = [0, 64, 192, 255];

/// The fraction of each segment that one step covers.
const STEP_FRACTIONS: [f64; 3] = [1.0 / 64.0, 1.0 / 128.0, 1.0 / 63.0];

/// The header of a column. Its codes strictly increase, so that no segment is empty.
pub fn header_of(column: &[f32], scale: Scale) -> ColumnHeader {
    let len = column.len();
    // Where each quantile would stand if the column were sorted.
    let ranks = if len >= 5 {
        [0, len / 4, 3 * (len / 4), len - 1]
    } else {
        [0, 1, 2, 3]
    };
    let mut values = column.to_vec();
    let mut header = [0; 4];
    let mut least_code = 0;
    for (index, rank) in ranks.into_iter().enumerate() {
        let code = if rank < len {
            let (_, quantile, _) = values.select_nth_unstable_by(rank, f32::total_cmp);
            scale.encode_u16(*quantile)
        } else {
            least_code
        };
        // Leave a code for each quantile that follows.
        let greatest_code = u16::MAX - (3 - index as u16);
        header[index] = code.clamp(least_code, greatest_code);
        least_code = header[index].saturating_add(1);
    }
    header
}

/// The values of one column's quantiles.
#[derive(Clone, Copy)]
pub struct Quantiles([f32; 4]);

impl Quantiles {
    pub fn from_header(header: ColumnHeader, scale: Scale) -> Self {
        Self(header.map(|code| scale.decode_quantile(code)))
    }

    /// The code nearest to `value`.
    pub fn encode(self, value: f32) -> u8 {
        // Counts the quartiles that the value has reached. Branches would be mispredicted here.
        let segment = usize::from(value >= self.0[1]) + usize::from(value >= self.0[2]);
        let low = self.0[segment];
        let high = self.0[segment + 1];
        let first_code = QUANTILE_CODES[segment];
        let segment_steps = QUANTILE_CODES[segment + 1] - first_code;

        let fraction = (value - low) / (high - low);
        let steps = f64::from(fraction * f32::from(segment_steps)) + 0.5;
        if steps < f64::from(i32::MAX) {
            first_code + (steps as u8).min(segment_steps)
        } else {
            // `low` and `high` are equal in f32, so `steps` is infinite or NaN. Kaldi's conversion
            // to an integer then gives the segment's first code.
            first_code
        }
    }

    fn decode(self, code: u8) -> f32 {
        let segment = usize::from(code > QUANTILE_CODES[1]) + usize::from(code > QUANTILE_CODES[2]);
        self.value_in_segment(segment, f32::from(code - QUANTILE_CODES[segment]))
    }

    /// The value that lies `steps` steps into `segment`.
    fn value_in_segment(self, segment: usize, steps: f32) -> f32 {
        let low = self.0[segment];
        let high = self.0[segment + 1];
        (f64::from(low) + f64::from((high - low) * steps) * STEP_FRACTIONS[segment]) as f32
    }

    /// [`decode`](Self::decode) for every code. One loop for each segment lets the compiler use SIMD.
    fn decoding_table(self) -> [f32; 256] {
        let mut table = [self.decode(0); 256];
        for segment in 0..STEP_FRACTIONS.len() {
            // The code at a quantile belongs to the segment that it ends.
            let start = usize::from(QUANTILE_CODES[segment]) + 1;
            let end = usize::from(QUANTILE_CODES[segment + 1]) + 1;
            for (index, value) in table[start..end].iter_mut().enumerate() {
                // SIMD converts an i32 to a float, but not a usize.
                let steps = (index as i32 + 1) as f32;
                *value = self.value_in_segment(segment, steps);
            }
        }
        table
    }
}

/// Decodes `codes`, which go column after column, into values that go row after row.
pub fn decode_matrix(quantiles: &[Quantiles], codes: &[u8], rows: usize) -> Vec<f32> {
    if rows >= MIN_ROWS_FOR_DECODING_TABLES {
        return decode_by_tables(quantiles, codes, rows);
    }
    let value = |row, col: usize| quantiles[col].decode(codes[col * rows + row]);
    Matrix::from_fn(rows, quantiles.len(), value).into_vec()
}

/// Decodes each column's 256 codes once, and then looks its values up. It takes a group of
/// neighbouring columns at a time, so that it writes a run of each row and not single values.
fn decode_by_tables(quantiles: &[Quantiles], codes: &[u8], rows: usize) -> Vec<f32> {
    const GROUP: usize = DECODED_COLUMNS_AT_ONCE;
    let cols = quantiles.len();
    let mut values = vec![0.0; codes.len()];
    for (group_index, group) in quantiles.chunks(GROUP).enumerate() {
        let first_col = group_index * GROUP;
        // A short last group repeats its last column, so that loops over a group have a fixed length.
        let member = |index: usize| index.min(group.len() - 1);
        let tables: [[f32; 256]; GROUP] =
            std::array::from_fn(|index| group[member(index)].decoding_table());
        let columns: [&[u8]; GROUP] =
            std::array::from_fn(|index| &codes[(first_col + member(index)) * rows..][..rows]);

        for (row, out) in (0..rows).zip(values.chunks_exact_mut(cols)) {
            let decoded: [f32; GROUP] =
                std::array::from_fn(|index| tables[index][usize::from(columns[index][row])]);
            match out[first_col..].first_chunk_mut() {
                Some(whole_group) => *whole_group = decoded,
                None => out[first_col..].copy_from_slice(&decoded[..group.len()]),
            }
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXAMPLE: Quantiles = Quantiles([-9.0, -1.0, 1.0, 20.0]);

    #[test]
    fn every_code_survives_decoding_and_encoding() {
        assert_eq!(EXAMPLE.encode(0.5), 160);
        let table = EXAMPLE.decoding_table();
        for code in 0..=u8::MAX {
            assert_eq!(table[usize::from(code)], EXAMPLE.decode(code));
            assert_eq!(EXAMPLE.encode(EXAMPLE.decode(code)), code);
        }
    }
}
