//! Reads and writes the chunks of a WAV file that surround its samples.
//!
//! A chunk is a tag of four letters, a 32-bit size, and that many bytes, padded to an even length.
//! The whole file is one chunk that holds the others:
//!
//! ```text
//! "RIFF" size "WAVE"     "RIFX" in a file whose numbers are big-endian
//!   "fmt " size ...      the encoding, channels, sample rate, and bits in a sample
//!   "LIST" size ...      any other chunks, which are skipped
//!   "data" size ...      the samples, in blocks that hold one sample of every channel
//!   "id3 " size ...      more chunks to skip
//! ```
//!
//! A program that writes into a pipe cannot go back to fill in the sizes, and leaves placeholders.
//! The samples then run to the end of the stream.

use byteorder::{BigEndian, ByteOrder, LittleEndian};

use super::foreign::{FFMPEG, needs_conversion, not_wave};
use super::samples::{SampleFormat, SampleType};
use crate::error::{Result, bail, ensure, error};
use crate::io::Reader;
use crate::log::warning;

// The encodings that a fmt chunk can name.
const PCM: u16 = 1;
const MICROSOFT_ADPCM: u16 = 2;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
const IMA_ADPCM: u16 = 0x11;
const MP3: u16 = 0x55;
/// The fmt chunk is a longer one, which names the true encoding further on.
const EXTENSIBLE: u16 = 0xfffe;

/// The bytes of a chunk's tag and size.
const CHUNK_HEADER_BYTES: u64 = 8;
const FORMAT_BYTES: u32 = 16;
const EXTENSIBLE_FORMAT_BYTES: u32 = 40;
/// The length of the header that jebena writes: everything before the first sample.
const WRITTEN_HEADER_BYTES: usize = 44;
/// The most bytes of samples for which memory is reserved before they have arrived.
const TRUSTED_BYTES: u64 = 1 << 22;

/// What a file says about its samples, and where they end.
pub struct Header {
    pub format: SampleFormat,
    /// `None` if the sizes are placeholders.
    ends: Option<Ends>,
}

/// Positions in the reader's stream, which may be an archive of many WAV files.
#[derive(Clone, Copy)]
struct Ends {
    samples: u64,
    file: u64,
}

impl Header {
    /// Reads up to the first sample.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let start = reader.position();
        let is_big_endian = reader.eat_bytes(b"RIFX")?;
        if !is_big_endian && !reader.eat_bytes(b"RIFF")? {
            return Err(not_wave(reader));
        }
        let file_size = read_u32(reader, is_big_endian)?;
        if read_field(reader)? != *b"WAVE" {
            let problem = "expected a WAV file, found another kind of RIFF file";
            return Err(needs_conversion(reader, problem, FFMPEG));
        }

        let mut format = None;
        let data_size = loop {
            let tag = read_field(reader)?;
            let size = read_u32(reader, is_big_endian)?;
            if tag == *b"data" {
                break size;
            }
            let chunk_end = reader.position() + u64::from(size);
            if tag == *b"fmt " {
                format = Some(read_format(reader, size, is_big_endian)?);
            }
            skip_to(reader, chunk_end)?;
            if size % 2 == 1 {
                skip_padding(reader)?;
            }
        };
        let Some(format) = format else {
            bail!("the WAV file's samples come before its fmt chunk");
        };

        if are_placeholders(file_size, data_size) {
            return Ok(Self { format, ends: None });
        }
        let ends = Some(Ends {
            samples: reader.position() + u64::from(data_size),
            file: start + CHUNK_HEADER_BYTES + u64::from(file_size),
        });
        Ok(Self { format, ends })
    }

    /// How many samples to reserve for each channel: those announced, up to [`TRUSTED_BYTES`].
    pub fn samples_to_reserve(&self, reader: &Reader) -> usize {
        let Some(ends) = self.ends else {
            return 0;
        };
        let announced_bytes = ends.samples - reader.position();
        announced_bytes.min(TRUSTED_BYTES) as usize / self.format.block_bytes
    }

    /// Waits for at least one sample, and appends all that have arrived to their channels.
    ///
    /// When there are no more, it reads to the end of the WAV file and returns false.
    pub fn read_samples(&self, reader: &mut Reader, channels: &mut [Vec<f32>]) -> Result<bool> {
        let bytes_left = match self.ends {
            Some(ends) => (ends.samples - reader.position()) as usize,
            None => usize::MAX,
        };
        let blocks_left = bytes_left / self.format.block_bytes;
        if blocks_left > 0 {
            let blocks = reader.take_units(self.format.block_bytes, blocks_left)?;
            if !blocks.is_empty() {
                for (channel, samples) in channels.iter_mut().enumerate() {
                    self.format.append_channel(blocks, channel, samples)?;
                }
                return Ok(true);
            }
        }
        self.finish(reader, blocks_left)?;
        Ok(false)
    }

    /// Reads to the end of the WAV file, where the next entry of an archive may begin.
    ///
    /// `missing` counts the samples that were announced but did not come.
    fn finish(&self, reader: &mut Reader, missing: usize) -> Result<()> {
        let Some(ends) = self.ends else {
            return skip_to(reader, u64::MAX);
        };
        if missing > 0 {
            warning!(
                "{} is truncated: {missing} of its samples are missing",
                reader.name()
            );
        }
        skip_to(reader, ends.samples)?;
        skip_last_chunks(reader, ends.file, self.format.is_big_endian)
    }
}

/// Whether the sizes stand for "unknown". sox, ffmpeg and arecord each use different values.
fn are_placeholders(file_size: u32, data_size: u32) -> bool {
    matches!(data_size, 0 | 0x7fff_0000..=0x8000_0000 | 0xffff_0000..)
        || matches!(file_size, 0 | u32::MAX)
}

/// Reads the fields of a fmt chunk of `size` bytes. The caller skips what is left of it.
fn read_format(reader: &mut Reader, size: u32, is_big_endian: bool) -> Result<SampleFormat> {
    ensure!(
        size >= FORMAT_BYTES,
        "the WAV file's fmt chunk has {size} bytes, where {FORMAT_BYTES} are needed"
    );
    let mut encoding = read_u16(reader, is_big_endian)?;
    let channels = usize::from(read_u16(reader, is_big_endian)?);
    let sample_rate = read_u32(reader, is_big_endian)?;
    let _byte_rate = read_u32(reader, is_big_endian)?;
    let block_bytes = usize::from(read_u16(reader, is_big_endian)?);
    let bits = read_u16(reader, is_big_endian)?;
    if encoding == EXTENSIBLE {
        ensure!(
            size >= EXTENSIBLE_FORMAT_BYTES,
            "the WAV file's extensible fmt chunk has {size} bytes, where {EXTENSIBLE_FORMAT_BYTES} are needed"
        );
        // The extension's size, the valid bits and the speaker positions are of no use here.
        read_field::<8>(reader)?;
        // A GUID follows, whose first field is the encoding.
        encoding = read_u32(reader, is_big_endian)? as u16;
    }

    let sample_bytes = usize::from(bits.div_ceil(8));
    let Some(sample_type) = sample_type(encoding, sample_bytes) else {
        let name = encoding_name(encoding, bits);
        let problem = format!("the WAV file holds {name}, not PCM or floats");
        return Err(needs_conversion(reader, problem, FFMPEG));
    };
    ensure!(
        channels > 0 && sample_rate > 0,
        "the WAV file has {channels} channels at {sample_rate} Hz"
    );
    ensure!(
        block_bytes == channels * sample_bytes,
        "the WAV file's blocks of {block_bytes} bytes do not hold {channels} channels of {bits} bits"
    );
    Ok(SampleFormat {
        sample_rate,
        channels,
        sample_type,
        block_bytes,
        is_big_endian,
    })
}

/// `None` for the samples that jebena cannot read.
fn sample_type(encoding: u16, sample_bytes: usize) -> Option<SampleType> {
    match (encoding, sample_bytes) {
        (PCM, 1) => Some(SampleType::Unsigned8),
        (PCM, 2) => Some(SampleType::Signed16),
        (PCM, 3) => Some(SampleType::Signed24),
        (PCM, 4) => Some(SampleType::Signed32),
        (FLOAT, 4) => Some(SampleType::Float32),
        (FLOAT, 8) => Some(SampleType::Float64),
        _ => None,
    }
}

/// What an error calls an encoding that jebena cannot read.
fn encoding_name(encoding: u16, bits: u16) -> String {
    match encoding {
        MICROSOFT_ADPCM | IMA_ADPCM => "ADPCM".to_owned(),
        A_LAW => "A-law".to_owned(),
        MU_LAW => "mu-law".to_owned(),
        MP3 => "MP3".to_owned(),
        _ => format!("{bits}-bit samples of format {encoding}"),
    }
}

/// Skips the chunks that follow the samples.
///
/// The file's size is often wrong, and skipping to `file_end` could then eat the next entry of an
/// archive. So this skips only what looks like a chunk that ends inside the file.
fn skip_last_chunks(reader: &mut Reader, file_end: u64, is_big_endian: bool) -> Result<()> {
    let header_len = CHUNK_HEADER_BYTES as usize;
    loop {
        if reader.position() < file_end {
            skip_padding(reader)?;
        }
        let body_start = reader.position() + CHUNK_HEADER_BYTES;
        if body_start > file_end || reader.peek_at(header_len - 1)?.is_none() {
            return Ok(());
        }
        let (_tag, size) = reader.ahead(header_len).split_at(4);
        let chunk_end = body_start + u64::from(decode_u32(size, is_big_endian));
        if chunk_end > file_end {
            return Ok(());
        }
        skip_to(reader, chunk_end)?;
    }
}

/// Skips the zero that pads a chunk, if it is there. Some writers leave it out.
fn skip_padding(reader: &mut Reader) -> Result<()> {
    reader.eat_bytes(&[0])?;
    Ok(())
}

/// Discards bytes up to `position`, or to the end of the stream if that comes first.
fn skip_to(reader: &mut Reader, position: u64) -> Result<()> {
    while reader.position() < position {
        let distance = (position - reader.position()) as usize;
        let skipped = reader.take_units(1, distance)?;
        if skipped.is_empty() {
            break;
        }
    }
    Ok(())
}

/// Reads the bytes of one field of the header.
fn read_field<const BYTES: usize>(reader: &mut Reader) -> Result<[u8; BYTES]> {
    if reader.peek_at(BYTES - 1)?.is_none() {
        let error = error!("truncated: the file ends inside its WAV header");
        return Err(error.with_hint("it has no samples"));
    }
    reader.array()
}

fn read_u16(reader: &mut Reader, is_big_endian: bool) -> Result<u16> {
    let bytes = read_field::<2>(reader)?;
    if is_big_endian {
        Ok(BigEndian::read_u16(&bytes))
    } else {
        Ok(LittleEndian::read_u16(&bytes))
    }
}

fn read_u32(reader: &mut Reader, is_big_endian: bool) -> Result<u32> {
    let bytes = read_field::<4>(reader)?;
    Ok(decode_u32(&bytes, is_big_endian))
}

fn decode_u32(bytes: &[u8], is_big_endian: bool) -> u32 {
    if is_big_endian {
        BigEndian::read_u32(bytes)
    } else {
        LittleEndian::read_u32(bytes)
    }
}

/// The header of a file of 16-bit PCM with `len` samples in each channel.
///
/// It is `None` if a size or a rate does not fit its field.
pub fn pcm16_header(
    sample_rate: u32,
    channels: usize,
    len: usize,
) -> Option<[u8; WRITTEN_HEADER_BYTES]> {
    let channels = u16::try_from(channels).ok()?;
    let block_bytes = channels.checked_mul(2)?;
    let byte_rate = sample_rate.checked_mul(u32::from(block_bytes))?;
    let data_size = u32::try_from(len * usize::from(block_bytes)).ok()?;
    // The file's size does not count its own tag and size.
    let file_size =
        data_size.checked_add(WRITTEN_HEADER_BYTES as u32 - CHUNK_HEADER_BYTES as u32)?;

    let mut header = [0; WRITTEN_HEADER_BYTES];
    header[0..4].copy_from_slice(b"RIFF");
    LittleEndian::write_u32(&mut header[4..8], file_size);
    header[8..12].copy_from_slice(b"WAVE");

    header[12..16].copy_from_slice(b"fmt ");
    LittleEndian::write_u32(&mut header[16..20], FORMAT_BYTES);
    LittleEndian::write_u16(&mut header[20..22], PCM);
    LittleEndian::write_u16(&mut header[22..24], channels);
    LittleEndian::write_u32(&mut header[24..28], sample_rate);
    LittleEndian::write_u32(&mut header[28..32], byte_rate);
    LittleEndian::write_u16(&mut header[32..34], block_bytes);
    LittleEndian::write_u16(&mut header[34..36], i16::BITS as u16);

    header[36..40].copy_from_slice(b"data");
    LittleEndian::write_u32(&mut header[40..44], data_size);
    Some(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_the_canonical_header() {
        let header = pcm16_header(8000, 2, 3).unwrap();
        let expected = b"RIFF\x30\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0\x40\x1f\0\0\0\x7d\0\0\
                         \x04\0\x10\0data\x0c\0\0\0";
        assert_eq!(&header, expected);
    }

    #[test]
    fn refuses_sizes_that_do_not_fit_their_fields() {
        assert_eq!(pcm16_header(8000, 1, 1 << 31), None);
        assert_eq!(pcm16_header(8000, 1 << 15, 1), None);
        assert_eq!(pcm16_header(u32::MAX, 1, 1), None);
    }
}
