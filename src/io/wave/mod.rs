//! WAV files, whole or as they arrive.

mod header;

use self::header::Header;
use super::{Decode, Encode, Reader, Writer};
use crate::error::{Result, ensure, error};
use crate::log::warning;

/// The audio of a WAV file. Samples are on Kaldi's scale, from -32768 to 32767, whatever the file's encoding.
///
/// It is read from 8, 16, 24 and 32-bit PCM and from floats, and written as 16-bit PCM.
///
/// ```
/// let wave: jebena::io::Wave = jebena::io::read("testdata/digits/sample/sample1.wav")?;
/// assert_eq!((wave.sample_rate(), wave.channels()), (8000, 1));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Wave {
    sample_rate: u32,
    /// At least one, and all equally long.
    channels: Vec<Vec<f32>>,
}

impl Wave {
    pub(crate) fn mono(sample_rate: u32, samples: Vec<f32>) -> Self {
        Self {
            sample_rate,
            channels: vec![samples],
        }
    }

    /// Samples a second.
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

    pub(crate) fn seconds(&self) -> f32 {
        self.channels[0].len() as f32 / self.sample_rate as f32
    }
}

impl Decode for Wave {
    const HAS_MARK: bool = false;

    fn speech_seconds(&self) -> f64 {
        self.seconds().into()
    }

    fn decode(reader: &mut Reader) -> Result<Self> {
        let header = Header::read(reader)?;
        let mut channels = vec![Vec::new(); header.channels];
        channels
            .iter_mut()
            .for_each(|channel| channel.reserve_exact(header.likely_samples(reader)));
        while header.read_samples(reader, &mut channels)? {}
        ensure!(!channels[0].is_empty(), "the WAV file holds no samples");
        Ok(Self {
            sample_rate: header.sample_rate,
            channels,
        })
    }
}

impl Encode for Wave {
    fn has_mark(&self) -> bool {
        false
    }

    fn encode(&self, writer: &mut Writer) {
        let (channels, len) = (self.channels(), self.channels[0].len());
        let sizes = (
            u32::try_from(36 + 2 * channels * len),
            self.sample_rate.checked_mul(2 * channels as u32),
        );
        let (Ok(size), Some(byte_rate)) = sizes else {
            return writer.fail(error!(
                "{len} samples at {} Hz are too many for a WAV file",
                self.sample_rate
            ));
        };
        let pair = |low: usize, high: usize| (low | high << 16) as u32;
        let format = [
            16,
            pair(1, channels),
            self.sample_rate,
            byte_rate,
            pair(2 * channels, 16),
        ];
        let parts: [(&[u8], &[u32]); 3] = [
            (b"RIFF", &[size]),
            (b"WAVEfmt ", &format),
            (b"data", &[size - 36]),
        ];
        for (tag, numbers) in parts {
            writer.bytes(tag);
            writer.bytes(bytemuck::cast_slice(numbers));
        }
        let mut samples = vec![0i16; channels * len];
        for (index, channel) in self.channels.iter().enumerate() {
            samples
                .chunks_exact_mut(channels)
                .zip(channel)
                .for_each(|(all, &sample)| all[index] = sample as i16);
        }
        writer.bytes(bytemuck::cast_slice(&samples));
        let clipped = self
            .channels
            .iter()
            .flatten()
            .filter(|&&sample| sample <= -32769.0 || sample >= 32768.0)
            .count();
        if clipped > 0 {
            warning!("Clipped {clipped} of {} samples to 16 bits", samples.len());
        }
    }
}

/// One WAV file, whose samples are handed on as soon as they arrive.
pub struct WaveStream {
    reader: Reader,
    header: Header,
}

impl WaveStream {
    pub fn open(name: &str) -> Result<Self> {
        let mut reader = Reader::open(name)?;
        match Header::read(&mut reader) {
            Ok(header) => Ok(Self { reader, header }),
            Err(error) => reader.close(Err(error)),
        }
    }

    pub fn name(&self) -> &str {
        self.reader.name()
    }

    pub fn sample_rate(&self) -> u32 {
        self.header.sample_rate
    }

    pub fn channels(&self) -> usize {
        self.header.channels
    }

    /// Waits for some samples, or gives `None` at the end.
    pub fn next_piece(&mut self) -> Result<Option<Wave>> {
        let mut channels = vec![Vec::new(); self.channels()];
        match self.header.read_samples(&mut self.reader, &mut channels) {
            Ok(true) => Ok(Some(Wave {
                sample_rate: self.sample_rate(),
                channels,
            })),
            end => self.reader.close(end.map(|_| None)),
        }
    }
}
