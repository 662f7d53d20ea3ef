//! Audio files, read whole as a [`Wave`] or piece by piece as a `WaveStream`.

use std::borrow::BorrowMut;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use byteorder::{ByteOrder, LittleEndian};

use super::{Context, Decode, Encode, Reader, Writer};
use crate::audio::{self, Decoder, Format, lock, pcm16_header};
use crate::error::{Error, Result, ensure, error};
use crate::log::warning;

/// The audio of a file. Samples are on Kaldi's scale, from -32768 to 32767, whatever the file's encoding.
///
/// It is read from WAV (PCM, floats, mu-law and A-law), RF64 and uncompressed SPHERE. The Cargo
/// feature `audio-formats` adds FLAC, MP3, Ogg Vorbis, AAC, M4A and AIFF. A file's content decides
/// its format, not its name. It is written as a WAV file of 16-bit PCM.
///
/// ```no_run
/// let wave: jebena::io::Wave = jebena::io::read("speech.wav")?;
/// assert_eq!((wave.sample_rate(), wave.channels()), (8000, 1));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Wave {
    sample_rate: u32,
    /// The samples of each channel. There is at least one channel, and all are equally long.
    channels: Vec<Vec<f32>>,
}

impl Wave {
    pub(crate) fn mono(sample_rate: u32, samples: Vec<f32>) -> Self {
        Self {
            sample_rate,
            channels: vec![samples],
        }
    }

    /// Samples per second.
    pub fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    /// The number of channels, which is at least 1.
    pub fn channels(&self) -> usize {
        self.channels.len()
    }

    /// The samples of one channel, counted from 0. Panics if there is no such channel.
    pub fn channel(&self, channel: usize) -> &[f32] {
        &self.channels[channel]
    }

    /// All channels mixed into one: each sample is the mean of theirs.
    pub fn mix(&self) -> Vec<f32> {
        let mut mixed = self.channels[0].clone();
        for samples in &self.channels[1..] {
            for (sum, sample) in mixed.iter_mut().zip(samples) {
                *sum += sample;
            }
        }
        let count = self.channels() as f32;
        for sum in &mut mixed {
            *sum /= count;
        }
        mixed
    }

    /// The same audio, with only these samples of each channel. Panics if it has too few.
    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        let slice = |samples: &Vec<f32>| samples[range.clone()].to_vec();
        Self {
            sample_rate: self.sample_rate,
            channels: self.channels.iter().map(slice).collect(),
        }
    }

    /// Audio of the same rate, with each channel changed. They must stay equally long.
    pub(crate) fn map_channels(&self, change: impl Fn(&[f32]) -> Result<Vec<f32>>) -> Result<Self> {
        let channels = self.channels.iter().map(|samples| change(samples));
        Ok(Self {
            sample_rate: self.sample_rate,
            channels: channels.collect::<Result<_>>()?,
        })
    }

    /// The number of samples in each channel.
    fn samples_per_channel(&self) -> usize {
        self.channels[0].len()
    }

    /// The duration.
    pub(crate) fn seconds(&self) -> f32 {
        self.samples_per_channel() as f32 / self.sample_rate as f32
    }

    /// The samples in the order of a file, with the channels taking turns.
    ///
    /// Each is rounded towards zero and clipped to 16 bits.
    fn interleave(&self) -> Vec<i16> {
        let mut interleaved = vec![0; self.channels() * self.samples_per_channel()];
        for (channel, samples) in self.channels.iter().enumerate() {
            let blocks = interleaved.chunks_exact_mut(self.channels());
            for (block, &sample) in blocks.zip(samples) {
                block[channel] = sample as i16;
            }
        }
        interleaved
    }

    /// The number of samples that do not fit 16 bits, even when rounded towards zero.
    fn count_clipped(&self) -> usize {
        let too_low = f32::from(i16::MIN) - 1.0;
        let too_high = f32::from(i16::MAX) + 1.0;
        let samples = self.channels.iter().flatten();
        samples
            .filter(|&&sample| sample <= too_low || sample >= too_high)
            .count()
    }
}

/// Shows the rate and the sizes, but not the samples.
impl fmt::Debug for Wave {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Wave")
            .field("sample_rate", &self.sample_rate)
            .field("channels", &self.channels())
            .field("samples_per_channel", &self.samples_per_channel())
            .finish_non_exhaustive()
    }
}

impl Decode for Wave {
    const HAS_MARK: bool = false;

    fn speech_seconds(&self) -> f64 {
        self.seconds().into()
    }

    fn decode(reader: &mut Reader) -> Result<Self> {
        let format = recognise(reader)?;
        let mut decoder = Decoder::open(format, Arc::new(Mutex::new(reader)))?;
        let mut channels = vec![Vec::new(); decoder.channels()];
        for samples in &mut channels {
            samples.reserve_exact(decoder.samples_to_reserve());
        }
        // Each call appends one buffer's or one packet's worth of samples.
        while decoder.read_samples(&mut channels)? {}
        ensure!(
            !channels[0].is_empty(),
            "the {} file holds no samples",
            format.name()
        );
        Ok(Self {
            sample_rate: decoder.sample_rate(),
            channels,
        })
    }
}

/// The length of an audio file, whose samples are counted but not kept.
///
/// With `TRUSTS_HEADER`, a file whose header gives the length is read no further. So a slow decoder
/// in a pipe need not run to its end.
pub struct AudioLength<const TRUSTS_HEADER: bool> {
    pub seconds: f32,
}

impl<const TRUSTS_HEADER: bool> Decode for AudioLength<TRUSTS_HEADER> {
    const HAS_MARK: bool = false;

    fn speech_seconds(&self) -> f64 {
        self.seconds.into()
    }

    fn decode(reader: &mut Reader) -> Result<Self> {
        // In an archive, the next entry begins only after the samples.
        let may_stop_early = TRUSTS_HEADER && reader.position() == 0;
        let format = recognise(reader)?;
        let mut decoder = Decoder::open(format, Arc::new(Mutex::new(reader)))?;
        let samples = match decoder.announced_samples() {
            Some(samples) if may_stop_early => samples,
            _ => count_samples(&mut decoder)?,
        };
        ensure!(samples > 0, "the {} file holds no samples", format.name());
        Ok(Self {
            seconds: samples as f32 / decoder.sample_rate() as f32,
        })
    }
}

/// Reads to the end, and counts the samples of one channel.
fn count_samples(decoder: &mut Decoder) -> Result<usize> {
    let mut channels = vec![Vec::new(); decoder.channels()];
    let mut count = 0;
    loop {
        let has_more = decoder.read_samples(&mut channels)?;
        count += channels[0].len();
        if !has_more {
            return Ok(count);
        }
        channels.iter_mut().for_each(Vec::clear);
    }
}

/// The format of the audio that comes next.
fn recognise(reader: &mut Reader) -> Result<Format> {
    // Further on, the reader is inside what the caller took for an archive.
    if reader.position() == 0 {
        reader.expect_audio();
    }
    match Format::recognise(reader)? {
        Some(format) => Ok(format),
        None => Err(not_audio(reader)),
    }
}

/// The error for bytes of no known audio format.
fn not_audio(reader: &mut Reader) -> Error {
    const WANTED: &str = "a WAV file or other audio";
    let is_first = reader.position() == 0;
    if !is_first || reader.looks_like_text() || is_known_kind(reader) {
        return reader.expected(WANTED);
    }
    let problem = format!("expected {WANTED}, found no header of a known format");
    audio::suggest_headerless(reader, &problem)
}

/// Whether the file is of a kind that errors can name.
///
/// Bare samples often begin with two bytes that look like UTF-16's mark or like an MP3 frame.
fn is_known_kind(reader: &mut Reader) -> bool {
    let is_weak_signature = matches!(reader.peek(), Ok(Some(0xfe | 0xff)));
    !is_weak_signature && matches!(reader.kind_ahead(), Ok(Some(_)))
}

/// A reader, owned or borrowed, is the input of the audio decoders.
impl<R: BorrowMut<Reader> + Send> audio::Input for R {
    fn name(&self) -> &str {
        Reader::name(self.borrow())
    }

    fn position(&self) -> u64 {
        Reader::position(self.borrow())
    }

    fn look_ahead(&mut self, count: usize) -> Result<&[u8]> {
        Reader::look_ahead(self.borrow_mut(), count)
    }

    fn take_units(&mut self, unit: usize, most: usize) -> Result<&[u8]> {
        Reader::take_units(self.borrow_mut(), unit, most)
    }

    #[cfg(feature = "audio-formats")]
    fn check_interrupt(&self) -> Result<()> {
        Reader::check_interrupt(self.borrow())
    }
}

impl Encode for Wave {
    fn has_mark(&self) -> bool {
        false
    }

    fn encode(&self, writer: &mut Writer) {
        let len = self.samples_per_channel();
        let Some(header) = pcm16_header(self.sample_rate, self.channels(), len) else {
            writer.fail(error!(
                "{len} samples at {} Hz are too many for a WAV file",
                self.sample_rate
            ));
            return;
        };
        writer.bytes(&header);

        let mut samples = self.interleave();
        LittleEndian::from_slice_i16(&mut samples);
        writer.bytes(bytemuck::cast_slice(&samples));

        let clipped = self.count_clipped();
        if clipped > 0 {
            warning!("Clipped {clipped} of {} samples to 16 bits", samples.len());
        }
    }
}

/// Reads one audio file in pieces, each as soon as it arrives, as from a microphone through a pipe.
pub struct WaveStream {
    name: String,
    /// Shared with the decoder.
    reader: Arc<Mutex<Reader>>,
    decoder: Decoder<'static>,
}

impl WaveStream {
    /// Opens an extended file name, and reads up to the first sample.
    pub fn open(context: &Context, name: &str) -> Result<Self> {
        Self::open_name(context, name, None)
    }

    /// The same. With a `raw_rate` the file has no header, and is one channel of 16-bit samples.
    pub fn open_name(context: &Context, name: &str, raw_rate: Option<u32>) -> Result<Self> {
        Self::new(Reader::open(context, name)?, raw_rate)
    }

    /// The same for a path, in which no character has a special meaning.
    pub fn open_path(context: &Context, path: &Path, raw_rate: Option<u32>) -> Result<Self> {
        Self::new(Reader::open_path(context, path)?, raw_rate)
    }

    fn new(reader: Reader, raw_rate: Option<u32>) -> Result<Self> {
        let name = reader.name().to_owned();
        let reader = Arc::new(Mutex::new(reader));
        let decoder = match raw_rate {
            Some(sample_rate) => Ok(Decoder::raw(sample_rate, reader.clone())),
            None => {
                let format = recognise(&mut lock(&reader));
                format.and_then(|format| Decoder::open(format, reader.clone()))
            }
        };
        match decoder {
            Ok(decoder) => Ok(Self {
                name,
                reader,
                decoder,
            }),
            Err(error) => lock(&reader).close(Err(error)),
        }
    }

    /// The file's name, as messages show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many bytes of the file have been read.
    pub fn position(&self) -> u64 {
        lock(&self.reader).position()
    }

    /// Samples per second.
    pub fn sample_rate(&self) -> u32 {
        self.decoder.sample_rate()
    }

    /// The number of channels, which is at least 1.
    pub fn channels(&self) -> usize {
        self.decoder.channels()
    }

    /// Waits for at least one sample, and returns those that are ready, or `None` at the end.
    ///
    /// The end and an error both close the reader, which reports a pipe whose command failed.
    pub fn next_piece(&mut self) -> Result<Option<Wave>> {
        let mut channels = vec![Vec::new(); self.channels()];
        match self.decoder.read_samples(&mut channels) {
            Ok(true) => Ok(Some(Wave {
                sample_rate: self.sample_rate(),
                channels,
            })),
            Ok(false) => lock(&self.reader).close(Ok(None)),
            Err(error) => lock(&self.reader).close(Err(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mix_is_the_mean_of_the_channels() {
        let wave = Wave {
            sample_rate: 8000,
            channels: vec![vec![1.0, -4.0], vec![2.0, 4.0]],
        };
        assert_eq!(wave.mix(), [1.5, 0.0]);
    }

    #[test]
    fn debug_leaves_out_the_samples() {
        let wave = Wave::mono(8000, vec![0.0; 4000]);
        assert_eq!(
            format!("{wave:?}"),
            "Wave { sample_rate: 8000, channels: 1, samples_per_channel: 4000, .. }"
        );
    }
}
