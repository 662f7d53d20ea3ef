//! The chunks of a WAV file, and the encodings of its samples.

use crate::error::{Error, Result, bail, ensure, error};
use crate::io::Reader;
use crate::log::warning;

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xfffe;
const FULL_SCALE: f32 = 32768.0;

#[derive(Clone, Copy)]
enum Sample {
    Unsigned8,
    Signed16,
    Signed24,
    Signed32,
    Float32,
    Float64,
}

/// What a file says about its samples, and how many are still to come.
pub struct Header {
    pub sample_rate: u32,
    pub channels: usize,
    sample: Sample,
    /// Bytes for one sample of every channel.
    block: usize,
    is_big_endian: bool,
    /// The positions at which the samples and the file end. A program that writes into a pipe cannot know them.
    ends: Option<(u64, u64)>,
}

fn convertible(reader: &Reader, problem: impl std::fmt::Display, command: &str) -> Error {
    let is_file = reader.name() != "standard input" && !reader.name().trim_end().ends_with('|');
    let command = command.replace("FILE", if is_file { reader.name() } else { "FILE" });
    Error::new(problem).with_hint(format_args!("read it through a pipe: \"{command} |\""))
}

const FFMPEG: &str = "ffmpeg -v error -i FILE -f wav -";

/// Says what stands where a WAV file should.
fn not_wave(reader: &mut Reader) -> Error {
    let len = (0..12)
        .take_while(|&ahead| matches!(reader.peek_at(ahead), Ok(Some(_))))
        .count();
    let (format, command) = match reader.ahead(len) {
        [b'f', b'L', b'a', b'C', ..] => ("FLAC", "flac -cds FILE"),
        [b'N', b'I', b'S', b'T', b'_', ..] => ("NIST SPHERE", "sph2pipe -f wav -p FILE"),
        [0xff, 0xf1 | 0xf9, ..] => ("AAC", FFMPEG),
        [b'I', b'D', b'3', ..] | [0xff, 0xe2..=0xfd, ..] => ("MP3", FFMPEG),
        [b'O', b'g', b'g', b'S', ..] => ("Ogg", FFMPEG),
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => ("MP4", FFMPEG),
        [0x1a, 0x45, 0xdf, 0xa3, ..] => ("WebM", FFMPEG),
        [b'F', b'O', b'R', b'M', ..] => ("AIFF", FFMPEG),
        [b'R', b'F', b'6', b'4', ..] => ("RF64", FFMPEG),
        _ => return reader.expected("a WAV file, which begins with RIFF"),
    };
    convertible(
        reader,
        format_args!("expected a WAV file, found {format} audio"),
        command,
    )
}

fn skip_to(reader: &mut Reader, position: u64) -> Result<()> {
    while reader.position() < position
        && !reader
            .take_units(1, (position - reader.position()) as usize)?
            .is_empty()
    {}
    Ok(())
}

/// A field of the header, turned so that its least byte comes first.
fn field<const N: usize>(reader: &mut Reader, is_big_endian: bool) -> Result<[u8; N]> {
    if reader.peek_at(N - 1)?.is_none() {
        return Err(
            error!("truncated: the file ends inside its WAV header").with_hint("it has no samples")
        );
    }
    let mut bytes = reader.array()?;
    if is_big_endian {
        bytes.reverse();
    }
    Ok(bytes)
}

impl Header {
    /// Reads up to the first sample.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let (start, is_big_endian) = (reader.position(), reader.eat_bytes(b"RIFX")?);
        if !is_big_endian && !reader.eat_bytes(b"RIFF")? {
            return Err(not_wave(reader));
        }
        let file_size = u32::from_le_bytes(field(reader, is_big_endian)?);
        if field(reader, false)? != *b"WAVE" {
            return Err(convertible(
                reader,
                "expected a WAV file, found another kind of RIFF file",
                FFMPEG,
            ));
        }
        let mut header = None;
        loop {
            let (tag, size) = (
                field(reader, false)?,
                u32::from_le_bytes(field(reader, is_big_endian)?),
            );
            let end = reader.position() + u64::from(size);
            if tag == *b"data" {
                let Some(header) = header else {
                    bail!("the WAV file's samples come before its fmt chunk")
                };
                // sox, ffmpeg and arecord each have their own "as long as can be".
                let is_unknown = matches!(size, 0 | 0x7fff_0000..=0x8000_0000 | 0xffff_0000..)
                    || matches!(file_size, 0 | u32::MAX);
                return Ok(Self {
                    ends: (!is_unknown).then_some((end, start + 8 + u64::from(file_size))),
                    ..header
                });
            }
            if tag == *b"fmt " {
                header = Some(Self::read_format(reader, size, is_big_endian)?);
            }
            skip_to(reader, end)?;
            // Some writers leave out the byte that pads a chunk.
            if size % 2 == 1 {
                reader.eat_bytes(&[0])?;
            }
        }
    }

    fn read_format(reader: &mut Reader, size: u32, is_big_endian: bool) -> Result<Self> {
        let short = |reader: &mut Reader| field(reader, is_big_endian).map(u16::from_le_bytes);
        let long = |reader: &mut Reader| field(reader, is_big_endian).map(u32::from_le_bytes);
        ensure!(
            size >= 16,
            "the WAV file's fmt chunk has {size} bytes, where 16 are needed"
        );
        let (mut encoding, channels) = (short(reader)?, usize::from(short(reader)?));
        let (sample_rate, _byte_rate) = (long(reader)?, long(reader)?);
        let (block, bits) = (usize::from(short(reader)?), short(reader)?);
        if encoding == EXTENSIBLE {
            ensure!(
                size >= 40,
                "the WAV file's extensible fmt chunk has {size} bytes, where 40 are needed"
            );
            field::<8>(reader, false)?;
            encoding = long(reader)? as u16;
        }
        let sample = match (encoding, bits.div_ceil(8)) {
            (PCM, 1) => Sample::Unsigned8,
            (PCM, 2) => Sample::Signed16,
            (PCM, 3) => Sample::Signed24,
            (PCM, 4) => Sample::Signed32,
            (FLOAT, 4) => Sample::Float32,
            (FLOAT, 8) => Sample::Float64,
            _ => {
                let name = match encoding {
                    2 | 0x11 => "ADPCM".to_owned(),
                    6 => "A-law".to_owned(),
                    7 => "mu-law".to_owned(),
                    0x55 => "MP3".to_owned(),
                    _ => format!("{bits}-bit samples of format {encoding}"),
                };
                return Err(convertible(
                    reader,
                    format_args!("the WAV file holds {name}, not PCM or floats"),
                    FFMPEG,
                ));
            }
        };
        ensure!(
            channels > 0 && sample_rate > 0,
            "the WAV file has {channels} channels at {sample_rate} Hz"
        );
        ensure!(
            block == channels * usize::from(bits.div_ceil(8)),
            "the WAV file's blocks of {block} bytes do not hold {channels} channels of {bits} bits"
        );
        Ok(Self {
            sample_rate,
            channels,
            sample,
            block,
            is_big_endian,
            ends: None,
        })
    }

    /// The samples of each channel, as far as the header may be trusted with memory.
    pub fn likely_samples(&self, reader: &Reader) -> usize {
        const TRUSTED_BYTES: u64 = 1 << 22;
        self.ends.map_or(0, |(end, _)| {
            (end - reader.position()).min(TRUSTED_BYTES) as usize / self.block
        })
    }

    /// Appends the samples that have arrived, waiting for one at least. At their end it returns false.
    pub fn read_samples(&self, reader: &mut Reader, channels: &mut [Vec<f32>]) -> Result<bool> {
        let left = self
            .ends
            .map_or(usize::MAX, |(end, _)| (end - reader.position()) as usize)
            / self.block;
        let bytes = if left == 0 {
            &[]
        } else {
            reader.take_units(self.block, left)?
        };
        if bytes.is_empty() {
            self.read_rest(reader, left)?;
            return Ok(false);
        }
        for (index, channel) in channels.iter_mut().enumerate() {
            let (old, count) = (channel.len(), bytes.len() / self.block);
            channel
                .try_reserve(count)
                .map_err(|_| error!("out of memory after {old} samples"))?;
            match self.sample {
                Sample::Unsigned8 => self.decode(bytes, index, channel, |[byte]| {
                    (f32::from(byte) - 128.0) * 256.0
                }),
                Sample::Signed16 => {
                    self.decode(bytes, index, channel, |x| i16::from_le_bytes(x).into())
                }
                Sample::Signed24 => {
                    self.decode(bytes, index, channel, |[a, b, c]| {
                        i32::from_le_bytes([0, a, b, c]) as f32 / 65536.0
                    });
                }
                Sample::Signed32 => self.decode(bytes, index, channel, |x| {
                    i32::from_le_bytes(x) as f32 / 65536.0
                }),
                Sample::Float32 => self.decode(bytes, index, channel, |x| {
                    f32::from_le_bytes(x) * FULL_SCALE
                }),
                Sample::Float64 => self.decode(bytes, index, channel, |x| {
                    f64::from_le_bytes(x) as f32 * FULL_SCALE
                }),
            }
            if let Sample::Float32 | Sample::Float64 = self.sample {
                ensure!(
                    channel[old..].iter().all(|x| x.is_finite()),
                    "a sample is infinite, or no number"
                );
            }
        }
        Ok(true)
    }

    fn decode<const N: usize>(
        &self,
        bytes: &[u8],
        channel: usize,
        out: &mut Vec<f32>,
        value: impl Fn([u8; N]) -> f32,
    ) {
        let samples = bytes.as_chunks::<N>().0;
        // The common case on its own, where it runs on vectors.
        if self.channels == 1 && !self.is_big_endian {
            return out.extend(samples.iter().map(|&sample| value(sample)));
        }
        out.extend(
            samples[channel..]
                .iter()
                .step_by(self.channels)
                .map(|&(mut sample)| {
                    if self.is_big_endian {
                        sample.reverse();
                    }
                    value(sample)
                }),
        );
    }

    /// Passes the chunks after the samples, since the next entry of an archive may follow them.
    fn read_rest(&self, reader: &mut Reader, missing: usize) -> Result<()> {
        let Some((samples_end, end)) = self.ends else {
            return skip_to(reader, u64::MAX);
        };
        if missing > 0 {
            warning!(
                "{} is truncated: {missing} of its samples are missing",
                reader.name()
            );
        }
        skip_to(reader, samples_end)?;
        loop {
            if reader.position() < end {
                reader.eat_bytes(&[0])?;
            }
            // A file's size is often wrong, so only what looks like a chunk inside it counts as one.
            if reader.position() + 8 > end || reader.peek_at(7)?.is_none() {
                return Ok(());
            }
            let size = bytemuck::pod_read_unaligned(&reader.ahead(8)[4..]);
            let size = if self.is_big_endian {
                u32::from_be_bytes(size)
            } else {
                u32::from_le_bytes(size)
            };
            let chunk_end = reader.position() + 8 + u64::from(size);
            if chunk_end > end {
                return Ok(());
            }
            skip_to(reader, chunk_end)?;
        }
    }
}
