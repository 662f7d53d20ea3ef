//! The feature files of two other toolkits, HTK and Sphinx. Both hold a short header and then
//! f32 values, frame after frame. All their numbers are big-endian.

use byteorder::{BigEndian, ByteOrder};

use super::Matrix;
use crate::error::{Result, ensure, error};
use crate::io::{Decode, Encode, Reader, Writer, non_negative};

// The "parameter kind" in an HTK header is a basic kind in its low six bits, and flags above them.
const HTK_BASIC_KIND: u16 = 0o77;
const HTK_COMPRESSED: u16 = 0o2000;
const HTK_VECTOR_QUANTISED: u16 = 0o40000;
/// The basic kinds whose values are 16-bit integers: WAVEFORM, IREFC and DISCRETE.
const HTK_INTEGER_KINDS: [u16; 3] = [0, 5, 10];

/// A Sphinx file does not give the size of a frame. Kaldi assumes this one.
const SPHINX_DIM: usize = 13;

/// Features from an HTK file.
#[derive(Debug)]
pub struct HtkMatrix(Matrix);

/// Features from a Sphinx file.
#[derive(Debug)]
pub struct SphinxMatrix(Matrix);

fn read_frames(reader: &mut Reader, frames: usize, dim: usize) -> Result<Matrix> {
    let mut values = reader.raw_values::<f32>(frames * dim)?;
    BigEndian::from_slice_f32(&mut values);
    Matrix::new(frames, dim, values)
}

impl Decode for HtkMatrix {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        let frames = non_negative(i32::from_be_bytes(reader.array()?))?;
        let _frame_period = i32::from_be_bytes(reader.array()?);
        let frame_bytes = usize::from(u16::from_be_bytes(reader.array()?));
        let kind = u16::from_be_bytes(reader.array()?);
        let basic_kind = kind & HTK_BASIC_KIND;
        ensure!(
            kind & (HTK_COMPRESSED | HTK_VECTOR_QUANTISED) == 0,
            "compressed and vector-quantised HTK features are not supported"
        );
        ensure!(
            !HTK_INTEGER_KINDS.contains(&basic_kind),
            "HTK files of kind {basic_kind} hold integers, not features"
        );
        ensure!(
            frame_bytes > 0 && frame_bytes.is_multiple_of(size_of::<f32>()),
            "an HTK frame of {frame_bytes} bytes does not hold floats"
        );
        let dim = frame_bytes / size_of::<f32>();
        read_frames(reader, frames, dim).map(Self)
    }
}

impl Decode for SphinxMatrix {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        let count = non_negative(i32::from_be_bytes(reader.array()?))?;
        ensure!(
            count.is_multiple_of(SPHINX_DIM),
            "a Sphinx file holds frames of {SPHINX_DIM} values, but this one announces {count} values"
        );
        read_frames(reader, count / SPHINX_DIM, SPHINX_DIM).map(Self)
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

/// What an HTK file says of its features, beside their size.
#[derive(Clone, Copy)]
pub struct HtkHeader {
    /// The time from one frame to the next, in units of 100 ns.
    pub frame_period: i32,
    /// The parameter kind.
    pub kind: u16,
}

impl HtkHeader {
    pub const TEN_MILLISECONDS: i32 = 100_000;
    // Basic kinds, and flags.
    pub const MFCC: u16 = 0o6;
    pub const FBANK: u16 = 0o7;
    pub const USER: u16 = 0o11;
    pub const PLP: u16 = 0o13;
    pub const WITH_ENERGY: u16 = 0o100;
    pub const WITH_C0: u16 = 0o20000;
}

/// Features to be written as an HTK file.
pub struct HtkFile {
    pub header: HtkHeader,
    pub features: Matrix,
}

impl Encode for HtkFile {
    fn has_mark(&self) -> bool {
        false
    }

    fn encode(&self, writer: &mut Writer) {
        let rows = self.features.rows();
        // In Kaldi a matrix without rows has no columns.
        let cols = if rows == 0 { 0 } else { self.features.cols() };
        let frames = i32::try_from(rows);
        let frame_bytes = i16::try_from(cols * size_of::<f32>());
        let (Ok(frames), Ok(frame_bytes)) = (frames, frame_bytes) else {
            writer.fail(error!(
                "a {rows}x{cols} matrix is too large for an HTK file"
            ));
            return;
        };
        writer.bytes(&frames.to_be_bytes());
        writer.bytes(&self.header.frame_period.to_be_bytes());
        writer.bytes(&frame_bytes.to_be_bytes());
        writer.bytes(&self.header.kind.to_be_bytes());
        for value in self.features.as_slice() {
            writer.bytes(&value.to_be_bytes());
        }
    }
}
