//! The feature files of HTK and Sphinx. Both are big-endian.

use super::Matrix;
use crate::error::{Result, ensure};
use crate::io::{Decode, Reader, non_negative};

pub struct HtkMatrix(Matrix);
pub struct SphinxMatrix(Matrix);

fn big_endian_matrix(reader: &mut Reader, rows: usize, cols: usize) -> Result<Matrix> {
    let values = reader.raw_values::<[u8; 4]>(rows * cols)?;
    Matrix::new(
        rows,
        cols,
        values.into_iter().map(f32::from_be_bytes).collect(),
    )
}

impl Decode for HtkMatrix {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        const COMPRESSED: u16 = 0o2000;
        const QUANTISED: u16 = 0o40000;
        const INTEGER_KINDS: [u16; 3] = [0, 5, 10];
        let frames = non_negative(i32::from_be_bytes(reader.array()?))?;
        let _period: [u8; 4] = reader.array()?;
        let frame_bytes = usize::from(u16::from_be_bytes(reader.array()?));
        let kind = u16::from_be_bytes(reader.array()?);
        ensure!(
            kind & (COMPRESSED | QUANTISED) == 0,
            "compressed and vector-quantised HTK features are not supported"
        );
        ensure!(
            !INTEGER_KINDS.contains(&(kind & 0o77)),
            "HTK files of kind {} hold integers, not features",
            kind & 0o77
        );
        ensure!(
            frame_bytes > 0 && frame_bytes % 4 == 0,
            "an HTK frame of {frame_bytes} bytes does not hold floats"
        );
        big_endian_matrix(reader, frames, frame_bytes / 4).map(Self)
    }
}

impl Decode for SphinxMatrix {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        const DIM: usize = 13;
        let count = non_negative(i32::from_be_bytes(reader.array()?))?;
        ensure!(
            count % DIM == 0,
            "a Sphinx file holds frames of {DIM} values, but this one announces {count} values"
        );
        big_endian_matrix(reader, count / DIM, DIM).map(Self)
    }
}

impl From<HtkMatrix> for Matrix {
    fn from(file: HtkMatrix) -> Self {
        file.0
    }
}

impl From<SphinxMatrix> for Matrix {
    fn from(file: SphinxMatrix) -> Self {
        file.0
    }
}
