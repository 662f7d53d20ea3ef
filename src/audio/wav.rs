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
//!
//! A file that may pass 4 GiB begins with "RF64" or "BW64". Its two sizes are placeholders too, and
//! a "ds64" chunk gives them in 64 bits.

use byteorder::{BigEndian, ByteOrder, LittleEndian};

use super::samples::{SampleFormat, SampleType};
use super::{FFMPEG, Input, needs_conversion};
use crate::error::{Result, bail, ensure, error};
use crate::log::warning;

// The encodings that a fmt chunk can name.
const PCM: u16 = 1;
const MICROSOFT_ADPCM: u16 = 2;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
const IMA_ADPCM: u16 = 0x11;
const GSM: u16 = 0x31;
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

/// A 64-bit size of this or more stands for "unknown", as does 0.
const LONG_PLACEHOLDER: u64 = 1 << 62;

/// What a file says about its samples, and where they end.
pub struct Header {
    pub format: SampleFormat,
    /// `None` if the sizes are placeholders.
    ends: Option<Ends>,
}

/// Positions in the input's stream, which may be an archive of many WAV files.
#[derive(Clone, Copy)]
struct Ends {
    samples: u64,
    file: u64,
}

/// The sizes of the outermost chunk and of the data chunk.
struct Sizes {
    file: u64,
    data: u64,
}

impl Sizes {
    /// Reads the first fields of a ds64 chunk.
    fn read_long(input: &mut dyn Input) -> Result<Self> {
        Ok(Self {
            file: LittleEndian::read_u64(&read_field::<8>(input)?),
            data: LittleEndian::read_u64(&read_field::<8>(input)?),
        })
    }
}

impl Header {
    /// What a header would say of one channel of 16-bit samples that run to the end of the input.
    pub fn of_raw_samples(sample_rate: u32) -> Self {
        let format = SampleFormat {
            sample_rate,
            channels: 1,
            sample_type: SampleType::Signed16,
            block_bytes: SampleType::Signed16.bytes(),
            is_big_endian: false,
        };
        Self { format, ends: None }
    }

    /// Reads up to the first sample, of an input that begins with one of WAV's signatures.
    pub fn read(input: &mut dyn Input) -> Result<Self> {
        let start = input.position();
        let signature = read_field::<4>(input)?;
        let is_big_endian = signature == *b"RIFX";
        let file_size = read_u32(input, is_big_endian)?;
        if read_field(input)? != *b"WAVE" {
            let problem = "expected a WAV file, found another kind of RIFF file";
            return Err(needs_conversion(input, problem, FFMPEG));
        }

        let mut format = None;
        let mut long_sizes = None;
        let data_size = loop {
            let tag = read_field(input)?;
            let size = read_u32(input, is_big_endian)?;
            if tag == *b"data" {
                break size;
            }
            let chunk_end = input.position() + u64::from(size);
            if tag == *b"fmt " {
                format = Some(read_format(input, size, is_big_endian)?);
            } else if tag == *b"ds64" {
                long_sizes = Some(Sizes::read_long(input)?);
            }
            input.skip_to(chunk_end)?;
            if size % 2 == 1 {
                skip_padding(input)?;
            }
        };
        let Some(format) = format else {
            bail!("the WAV file's samples come before its fmt chunk");
        };

        let sizes = if are_placeholders(file_size, data_size) {
            long_sizes.filter(|sizes| (1..LONG_PLACEHOLDER).contains(&sizes.data))
        } else {
            Some(Sizes {
                file: file_size.into(),
                data: data_size.into(),
            })
        };
        let ends = sizes.map(|sizes| Ends {
            samples: input.position() + sizes.data,
            file: (start + CHUNK_HEADER_BYTES).saturating_add(sizes.file),
        });
        Ok(Self { format, ends })
    }

    /// The samples of each channel that are still to come, unless the sizes are placeholders.
    pub fn announced_samples(&self, input: &dyn Input) -> Option<usize> {
        let bytes = self.ends?.samples - input.position();
        Some(bytes as usize / self.format.block_bytes)
    }

    /// How many samples to reserve for each channel: those announced, up to [`TRUSTED_BYTES`].
    pub fn samples_to_reserve(&self, input: &dyn Input) -> usize {
        let announced = self.announced_samples(input).unwrap_or(0);
        announced.min(TRUSTED_BYTES as usize / self.format.block_bytes)
    }

    /// Waits for at least one sample, and appends all that have arrived to their channels.
    ///
    /// When there are no more, it reads to the end of the WAV file and returns false.
    pub fn read_samples(&self, input: &mut dyn Input, channels: &mut [Vec<f32>]) -> Result<bool> {
        let bytes_left = match self.ends {
            Some(ends) => (ends.samples - input.position()) as usize,
            None => usize::MAX,
        };
        let blocks_left = bytes_left / self.format.block_bytes;
        if self.format.read_blocks(input, blocks_left, channels)? > 0 {
            return Ok(true);
        }
        self.finish(input, blocks_left)?;
        Ok(false)
    }

    /// Reads to the end of the WAV file, where the next entry of an archive may begin.
    ///
    /// `missing` counts the samples that were announced but did not come.
    fn finish(&self, input: &mut dyn Input, missing: usize) -> Result<()> {
        let Some(ends) = self.ends else {
            return input.skip_to(u64::MAX);
        };
        if missing > 0 {
            warning!(
                "{} is truncated: {missing} of its samples are missing",
                input.name()
            );
        }
        input.skip_to(ends.samples)?;
        skip_last_chunks(input, ends.file, self.format.is_big_endian)
    }
}

/// Whether the sizes stand for "unknown". sox, ffmpeg and arecord each use different values.
fn are_placeholders(file_size: u32, data_size: u32) -> bool {
    matches!(data_size, 0 | 0x7fff_0000..=0x8000_0000 | 0xffff_0000..)
        || matches!(file_size, 0 | u32::MAX)
}

/// Reads the fields of a fmt chunk of `size` bytes. The caller skips what is left of it.
fn read_format(input: &mut dyn Input, size: u32, is_big_endian: bool) -> Result<SampleFormat> {
    ensure!(
        size >= FORMAT_BYTES,
        "the WAV file's fmt chunk has {size} bytes, where {FORMAT_BYTES} are needed"
    );
    let mut encoding = read_u16(input, is_big_endian)?;
    let channels = usize::from(read_u16(input, is_big_endian)?);
    let sample_rate = read_u32(input, is_big_endian)?;
    let _byte_rate = read_u32(input, is_big_endian)?;
    let block_bytes = usize::from(read_u16(input, is_big_endian)?);
    let bits = read_u16(input, is_big_endian)?;
    if encoding == EXTENSIBLE {
        ensure!(
            size >= EXTENSIBLE_FORMAT_BYTES,
            "the WAV file's extensible fmt chunk has {size} bytes, where {EXTENSIBLE_FORMAT_BYTES} are needed"
        );
        // The extension's size, the valid bits and the speaker positions are of no use here.
        read_field::<8>(input)?;
        // A GUID follows, whose first field is the encoding.
        encoding = read_u32(input, is_big_endian)? as u16;
    }

    let sample_bytes = usize::from(bits.div_ceil(8));
    let Some(sample_type) = sample_type(encoding, sample_bytes) else {
        let name = encoding_name(encoding, bits);
        let problem = format!("the WAV file holds {name}, not PCM, floats, mu-law or A-law");
        return Err(needs_conversion(input, problem, FFMPEG));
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
        (MU_LAW, 1) => Some(SampleType::MuLaw),
        (A_LAW, 1) => Some(SampleType::ALaw),
        _ => None,
    }
}

/// What an error calls an encoding that jebena cannot read.
fn encoding_name(encoding: u16, bits: u16) -> String {
    match encoding {
        MICROSOFT_ADPCM | IMA_ADPCM => "ADPCM".to_owned(),
        GSM => "GSM".to_owned(),
        MP3 => "MP3".to_owned(),
        _ => format!("{bits}-bit samples of format {encoding}"),
    }
}

/// Skips the chunks that follow the samples.
///
/// The file's size is often wrong, and skipping to `file_end` could then eat the next entry of an
/// archive. So this skips only what looks like a chunk that ends inside the file.
fn skip_last_chunks(input: &mut dyn Input, file_end: u64, is_big_endian: bool) -> Result<()> {
    let header_len = CHUNK_HEADER_BYTES as usize;
    loop {
        if input.position() < file_end {
            skip_padding(input)?;
        }
        let body_start = input.position() + CHUNK_HEADER_BYTES;
        if body_start > file_end {
            return Ok(());
        }
        let header = input.look_ahead(header_len)?;
        if header.len() < header_len {
            return Ok(());
        }
        let (_tag, size) = header.split_at(4);
        let chunk_end = body_start + u64::from(decode_u32(size, is_big_endian));
        if chunk_end > file_end {
            return Ok(());
        }
        input.skip_to(chunk_end)?;
    }
}

/// Skips the zero that pads a chunk, if it is there. Some writers leave it out.
fn skip_padding(input: &mut dyn Input) -> Result<()> {
    input.eat(&[0])?;
    Ok(())
}

/// Reads the bytes of one field of the header.
fn read_field<const BYTES: usize>(input: &mut dyn Input) -> Result<[u8; BYTES]> {
    let Ok(field) = input.take_units(BYTES, 1)?.try_into() else {
        let error = error!("truncated: the file ends inside its WAV header");
        return Err(error.with_hint("it has no samples"));
    };
    Ok(field)
}

fn read_u16(input: &mut dyn Input, is_big_endian: bool) -> Result<u16> {
    let bytes = read_field::<2>(input)?;
    if is_big_endian {
        Ok(BigEndian::read_u16(&bytes))
    } else {
        Ok(LittleEndian::read_u16(&bytes))
    }
}

fn read_u32(input: &mut dyn Input, is_big_endian: bool) -> Result<u32> {
    let bytes = read_field::<4>(input)?;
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
