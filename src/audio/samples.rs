//! Converts the bytes of uncompressed samples to floats on Kaldi's scale, that of 16-bit integers.

use byteorder::{ByteOrder, LittleEndian};

use super::Input;
use crate::error::{Result, ensure, error};

/// What a float sample of 1.0 becomes.
pub const FULL_SCALE: f32 = 32768.0;
/// The 8-bit sample that means silence.
const SILENCE_8_BITS: f32 = 128.0;
/// The factor from the 8-bit scale up to the 16-bit one, and from that up to the 24-bit one.
const ONE_BYTE: f32 = 256.0;
/// The factor from the 16-bit scale up to the 32-bit one.
const TWO_BYTES: f32 = 65536.0;

/// How one sample is stored.
#[derive(Clone, Copy)]
pub enum SampleType {
    Unsigned8,
    Signed8,
    Signed16,
    Signed24,
    Signed32,
    Float32,
    Float64,
    /// The logarithmic bytes of telephony in America and Japan, from the standard G.711.
    MuLaw,
    /// The logarithmic bytes of telephony elsewhere, from the same standard.
    ALaw,
}

impl SampleType {
    /// The size of one sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::Unsigned8 | Self::Signed8 | Self::MuLaw | Self::ALaw => 1,
            Self::Signed16 => 2,
            Self::Signed24 => 3,
            Self::Signed32 | Self::Float32 => 4,
            Self::Float64 => 8,
        }
    }
}

/// How a file's samples are laid out. They come in blocks, each with one sample of every channel.
#[derive(Clone, Copy)]
pub struct SampleFormat {
    pub sample_rate: u32,
    pub channels: usize,
    pub sample_type: SampleType,
    pub block_bytes: usize,
    pub is_big_endian: bool,
}

impl SampleFormat {
    /// Waits for one block, and appends up to `most` that have arrived to their channels.
    ///
    /// It returns their number, which is 0 only at the end of the input or if `most` is.
    pub fn read_blocks(
        &self,
        input: &mut dyn Input,
        most: usize,
        channels: &mut [Vec<f32>],
    ) -> Result<usize> {
        if most == 0 {
            return Ok(0);
        }
        let blocks = input.take_units(self.block_bytes, most)?;
        if !blocks.is_empty() {
            for (channel, samples) in channels.iter_mut().enumerate() {
                self.append_channel(blocks, channel, samples)?;
            }
        }
        Ok(blocks.len() / self.block_bytes)
    }

    /// Appends to `out` the samples of one channel of `blocks`, which holds one whole block or more.
    fn append_channel(&self, blocks: &[u8], channel: usize, out: &mut Vec<f32>) -> Result<()> {
        let old_len = out.len();
        reserve(out, blocks.len() / self.block_bytes)?;
        match self.sample_type {
            SampleType::Unsigned8 => self.convert(blocks, channel, out, from_unsigned8),
            SampleType::Signed8 => self.convert(blocks, channel, out, from_signed8),
            SampleType::Signed16 => self.convert(blocks, channel, out, from_signed16),
            SampleType::Signed24 => self.convert(blocks, channel, out, from_signed24),
            SampleType::Signed32 => self.convert(blocks, channel, out, from_signed32),
            SampleType::Float32 => self.convert(blocks, channel, out, from_float32),
            SampleType::Float64 => self.convert(blocks, channel, out, from_float64),
            SampleType::MuLaw => self.convert(blocks, channel, out, from_mu_law),
            SampleType::ALaw => self.convert(blocks, channel, out, from_a_law),
        }
        if matches!(self.sample_type, SampleType::Float32 | SampleType::Float64) {
            check_finite(&out[old_len..])?;
        }
        Ok(())
    }

    /// Appends `to_float` of each sample of one channel. It is given the bytes in little-endian order.
    fn convert<const BYTES: usize>(
        &self,
        blocks: &[u8],
        channel: usize,
        out: &mut Vec<f32>,
        to_float: impl Fn([u8; BYTES]) -> f32,
    ) {
        let (samples, _) = blocks.as_chunks::<BYTES>();
        if self.channels == 1 && !self.is_big_endian {
            // The common case has a loop of its own, which the compiler can vectorise.
            out.extend(samples.iter().map(|&sample| to_float(sample)));
            return;
        }
        let of_channel = samples[channel..].iter().step_by(self.channels).copied();
        out.extend(of_channel.map(|mut sample| {
            if self.is_big_endian {
                sample.reverse();
            }
            to_float(sample)
        }));
    }
}

/// Makes room for `more` samples. A lack of memory is an error, where a `Vec` would abort.
pub fn reserve(samples: &mut Vec<f32>, more: usize) -> Result<()> {
    samples
        .try_reserve(more)
        .map_err(|_| error!("out of memory after {} samples", samples.len()))
}

pub fn check_finite(samples: &[f32]) -> Result<()> {
    ensure!(
        samples.iter().all(|sample| sample.is_finite()),
        "a sample is infinite, or no number"
    );
    Ok(())
}

#[inline]
fn from_signed8([byte]: [u8; 1]) -> f32 {
    f32::from(byte as i8) * ONE_BYTE
}

#[inline]
fn from_unsigned8([byte]: [u8; 1]) -> f32 {
    (f32::from(byte) - SILENCE_8_BITS) * ONE_BYTE
}

#[inline]
fn from_signed16(bytes: [u8; 2]) -> f32 {
    f32::from(LittleEndian::read_i16(&bytes))
}

#[inline]
fn from_signed24(bytes: [u8; 3]) -> f32 {
    LittleEndian::read_i24(&bytes) as f32 / ONE_BYTE
}

#[inline]
fn from_signed32(bytes: [u8; 4]) -> f32 {
    LittleEndian::read_i32(&bytes) as f32 / TWO_BYTES
}

#[inline]
fn from_float32(bytes: [u8; 4]) -> f32 {
    LittleEndian::read_f32(&bytes) * FULL_SCALE
}

#[inline]
fn from_float64(bytes: [u8; 8]) -> f32 {
    LittleEndian::read_f64(&bytes) as f32 * FULL_SCALE
}

/// The byte is a tiny float with all bits inverted: a sign, 3 bits of exponent and 4 of mantissa.
#[inline]
fn from_mu_law([byte]: [u8; 1]) -> f32 {
    /// The encoder adds this to each magnitude, so that all have a leading 1 in the same place.
    const BIAS: i16 = 0x84;
    let bits = !byte;
    let exponent = (bits >> 4) & 0b111;
    let mantissa = i16::from(bits & 0b1111);
    let magnitude = (((mantissa << 3) + BIAS) << exponent) - BIAS;
    f32::from(if bits & 0x80 == 0 {
        magnitude
    } else {
        -magnitude
    })
}

/// The byte has the fields of mu-law, but only every other bit is inverted.
#[inline]
fn from_a_law([byte]: [u8; 1]) -> f32 {
    /// A byte stands for the middle of a range of values.
    const HALF_STEP: i16 = 8;
    /// Every exponent but 0 implies this bit above the mantissa.
    const LEADING_ONE: i16 = 0x100;
    let bits = byte ^ 0b0101_0101;
    let exponent = (bits >> 4) & 0b111;
    let mut magnitude = (i16::from(bits & 0b1111) << 4) + HALF_STEP;
    if exponent > 0 {
        magnitude = (magnitude + LEADING_ONE) << (exponent - 1);
    }
    f32::from(if bits & 0x80 == 0 {
        -magnitude
    } else {
        magnitude
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn telephone_bytes_have_the_values_of_the_standard() {
        let mu_law = [0x00, 0x7e, 0xff, 0xef, 0x80].map(|byte| from_mu_law([byte]));
        assert_eq!(mu_law, [-32124.0, -8.0, 0.0, 132.0, 32124.0]);
        let a_law = [0x2a, 0x55, 0xd5, 0xc5, 0xaa].map(|byte| from_a_law([byte]));
        assert_eq!(a_law, [-32256.0, -8.0, 8.0, 264.0, 32256.0]);
    }

    #[test]
    fn every_type_of_sample_has_the_scale_of_16_bits() {
        assert_eq!(from_unsigned8([0x40]), -16384.0);
        assert_eq!(from_signed8([0xc0]), -16384.0);
        assert_eq!(from_signed16([0, 0xc0]), -16384.0);
        assert_eq!(from_signed24([0x80, 0, 0xc0]), -16383.5);
        assert_eq!(from_signed32([0, 0x80, 0, 0xc0]), -16383.5);
        assert_eq!(from_float32((-0.5f32).to_le_bytes()), -16384.0);
        assert_eq!(from_float64((-0.5f64).to_le_bytes()), -16384.0);
    }
}
