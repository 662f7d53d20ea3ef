//! Converts the bytes of a WAV file's samples to floats on Kaldi's scale, that of 16-bit integers.

use byteorder::{ByteOrder, LittleEndian};

use crate::error::{Result, ensure, error};

/// What a float sample of 1.0 becomes.
const FULL_SCALE: f32 = 32768.0;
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
    Signed16,
    Signed24,
    Signed32,
    Float32,
    Float64,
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
    /// Appends to `out` the samples of one channel of `blocks`, which holds one whole block or more.
    pub fn append_channel(&self, blocks: &[u8], channel: usize, out: &mut Vec<f32>) -> Result<()> {
        let old_len = out.len();
        out.try_reserve(blocks.len() / self.block_bytes)
            .map_err(|_| error!("out of memory after {old_len} samples"))?;
        match self.sample_type {
            SampleType::Unsigned8 => self.convert(blocks, channel, out, from_unsigned8),
            SampleType::Signed16 => self.convert(blocks, channel, out, from_signed16),
            SampleType::Signed24 => self.convert(blocks, channel, out, from_signed24),
            SampleType::Signed32 => self.convert(blocks, channel, out, from_signed32),
            SampleType::Float32 => self.convert(blocks, channel, out, from_float32),
            SampleType::Float64 => self.convert(blocks, channel, out, from_float64),
        }
        if matches!(self.sample_type, SampleType::Float32 | SampleType::Float64) {
            ensure!(
                out[old_len..].iter().all(|sample| sample.is_finite()),
                "a sample is infinite, or no number"
            );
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_of_sample_has_the_scale_of_16_bits() {
        assert_eq!(from_unsigned8([0x40]), -16384.0);
        assert_eq!(from_signed16([0, 0xc0]), -16384.0);
        assert_eq!(from_signed24([0x80, 0, 0xc0]), -16383.5);
        assert_eq!(from_signed32([0, 0x80, 0, 0xc0]), -16383.5);
        assert_eq!(from_float32((-0.5f32).to_le_bytes()), -16384.0);
        assert_eq!(from_float64((-0.5f64).to_le_bytes()), -16384.0);
    }
}
