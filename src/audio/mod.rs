//! Turns the bytes of an audio file into samples.
//!
//! A file is known by its first bytes, never by its name. Nothing here seeks, so a pipe is as good
//! as a file, and samples come out as soon as their bytes have arrived.
//!
//! ```text
//!                            ┌─ WAV, RF64, SPHERE: our own readers ─────┐
//! Input ─ Format::recognise ─┤                                          ├─ Decoder::read_samples
//!                            └─ FLAC, MP3, Ogg, AAC, AIFF: symphonia ───┘
//! ```
//!
//! Samples are floats on Kaldi's scale, that of 16-bit integers, whatever the file's encoding.

#[cfg(feature = "audio-formats")]
mod compressed;
mod format;
mod frame_header;
mod input;
mod samples;
mod sphere;
mod wav;

use std::fmt::Display;

pub use self::format::Format;
pub use self::input::{Input, SharedInput, lock};
pub use self::wav::pcm16_header;
use crate::error::{Error, Result};

/// Converts almost any audio to WAV. In this and other commands, `FILE` stands for the input.
const FFMPEG: &str = "ffmpeg -v error -i FILE -f wav -";

/// Reads the samples of one file, piece by piece.
pub struct Decoder<'a> {
    input: SharedInput<'a>,
    kind: Kind<'a>,
    sample_rate: u32,
    channels: usize,
}

enum Kind<'a> {
    Wav(wav::Header),
    Sphere(sphere::Header),
    #[cfg_attr(not(feature = "audio-formats"), allow(dead_code))]
    Compressed(Box<compressed::Decoder<'a>>),
}

impl<'a> Decoder<'a> {
    /// Reads up to the first sample of an input for which [`Format::recognise`] gave `format`.
    pub fn open(format: Format, input: SharedInput<'a>) -> Result<Self> {
        let kind = match format {
            Format::Wav => Kind::Wav(wav::Header::read(&mut *lock(&input))?),
            Format::Sphere => Kind::Sphere(sphere::Header::read(&mut *lock(&input))?),
            Format::Unsupported(name) => return Err(unsupported(&*lock(&input), name)),
            _ => Kind::Compressed(Box::new(compressed::Decoder::open(format, &input)?)),
        };
        let (sample_rate, channels) = match &kind {
            Kind::Wav(header) => (header.format.sample_rate, header.format.channels),
            Kind::Sphere(header) => (header.format.sample_rate, header.format.channels),
            Kind::Compressed(decoder) => (decoder.sample_rate(), decoder.channels()),
        };
        Ok(Self {
            input,
            kind,
            sample_rate,
            channels,
        })
    }

    /// Reads an input that has no header, as one channel of little-endian 16-bit samples.
    pub fn raw(sample_rate: u32, input: SharedInput<'a>) -> Self {
        Self {
            input,
            kind: Kind::Wav(wav::Header::of_raw_samples(sample_rate)),
            sample_rate,
            channels: 1,
        }
    }

    pub fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    /// The number of channels, which is at least 1.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The samples of each channel that are still to come, if a WAV or SPHERE header says so.
    pub fn announced_samples(&self) -> Option<usize> {
        match &self.kind {
            Kind::Wav(header) => header.announced_samples(&*lock(&self.input)),
            Kind::Sphere(header) => header.samples_left,
            Kind::Compressed(_) => None,
        }
    }

    /// How many samples are worth reserving for each channel, before any has been read.
    pub fn samples_to_reserve(&self) -> usize {
        match &self.kind {
            Kind::Wav(header) => header.samples_to_reserve(&*lock(&self.input)),
            Kind::Sphere(_) | Kind::Compressed(_) => 0,
        }
    }

    /// Waits for at least one sample, and appends those that are ready to their channels.
    ///
    /// When there are no more, it reads to the end of the file and returns false.
    pub fn read_samples(&mut self, channels: &mut [Vec<f32>]) -> Result<bool> {
        match &mut self.kind {
            Kind::Wav(header) => header.read_samples(&mut *lock(&self.input), channels),
            Kind::Sphere(header) => header.read_samples(&mut *lock(&self.input), channels),
            Kind::Compressed(decoder) => decoder.read_samples(channels),
        }
    }
}

/// The error for a format that jebena knows by sight only.
fn unsupported(input: &dyn Input, name: &str) -> Error {
    let problem = format!("jebena does not decode {name} audio");
    needs_conversion(input, problem, FFMPEG)
}

/// An error whose hint is to read the file through `command`.
fn needs_conversion(input: &dyn Input, problem: impl Display, command: &str) -> Error {
    let name = input.name();
    let is_pipe = name.trim_end().ends_with('|');
    let is_file = name != "standard input" && !is_pipe;
    let command = if is_file {
        command.replace("FILE", name)
    } else {
        command.to_owned()
    };
    let hint = format!("read it through a pipe: \"{command} |\"");
    Error::new(problem).with_tool_hint(hint, "convert it to WAV or FLAC first")
}

/// The error for bytes that begin with no known header, and so may be bare samples.
pub fn suggest_headerless(input: &dyn Input, problem: &str) -> Error {
    let problem = format!(
        "{problem}. ffmpeg converts most other formats. If this is headerless (raw) audio, its rate and encoding must be stated"
    );
    let command = "sox -t raw -r 16000 -e signed -b 16 -c 1 FILE -t wav -";
    needs_conversion(input, problem, command)
}

/// Without symphonia, each of its formats is refused by name.
#[cfg(not(feature = "audio-formats"))]
mod compressed {
    use super::{FFMPEG, Format, Result, SharedInput, lock, needs_conversion};

    /// No value of this type can exist.
    pub struct Decoder<'a>(&'a std::convert::Infallible);

    impl<'a> Decoder<'a> {
        pub fn open(format: Format, input: &SharedInput<'a>) -> Result<Self> {
            let name = format.name();
            let problem = format!("{name} audio needs jebena's Cargo feature audio-formats");
            Err(needs_conversion(&*lock(input), problem, FFMPEG))
        }

        pub fn sample_rate(&self) -> u32 {
            match *self.0 {}
        }

        pub fn channels(&self) -> usize {
            match *self.0 {}
        }

        pub fn read_samples(&mut self, _channels: &mut [Vec<f32>]) -> Result<bool> {
            match *self.0 {}
        }
    }
}
