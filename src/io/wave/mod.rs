//! WAV files, read whole as a [`Wave`] or piece by piece as a `WaveStream`.

mod foreign;
mod header;
mod samples;

use std::fmt;

use byteorder::{ByteOrder, LittleEndian};

use self::header::{Header, pcm16_header};
use super::{Decode, Encode, Reader, Writer};
use crate::error::{Result, ensure, error};
use crate::log::warning;

/// The audio of a WAV file. Samples are on Kaldi's scale, from -32768 to 32767, whatever the file's encoding.
///
/// It is read from 8, 16, 24 and 32-bit PCM and from floats, and written as 16-bit PCM.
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
        let header = Header::read(reader)?;
        let mut channels = vec![Vec::new(); header.format.channels];
        for samples in &mut channels {
            samples.reserve_exact(header.samples_to_reserve(reader));
        }
        // Each call appends one buffer's worth of samples.
        while header.read_samples(reader, &mut channels)? {}
        ensure!(!channels[0].is_empty(), "the WAV file holds no samples");
        Ok(Self {
            sample_rate: header.format.sample_rate,
            channels,
        })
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

/// Reads one WAV file in pieces, each as soon as it arrives, as from a microphone through a pipe.
pub struct WaveStream {
    reader: Reader,
    header: Header,
}

impl WaveStream {
    /// Opens an extended file name, and reads up to the first sample.
    pub fn open(context: &super::Context, name: &str) -> Result<Self> {
        let mut reader = Reader::open(context, name)?;
        match Header::read(&mut reader) {
            Ok(header) => Ok(Self { reader, header }),
            Err(error) => reader.close(Err(error)),
        }
    }

    /// The file's name, as messages show it.
    pub fn name(&self) -> &str {
        self.reader.name()
    }

    pub fn sample_rate(&self) -> u32 {
        self.header.format.sample_rate
    }

    pub fn channels(&self) -> usize {
        self.header.format.channels
    }

    /// Waits for at least one sample, and returns all that have arrived, or `None` at the end.
    ///
    /// The end and an error both close the reader, which reports a pipe whose command failed.
    pub fn next_piece(&mut self) -> Result<Option<Wave>> {
        let mut channels = vec![Vec::new(); self.channels()];
        match self.header.read_samples(&mut self.reader, &mut channels) {
            Ok(true) => Ok(Some(Wave {
                sample_rate: self.sample_rate(),
                channels,
            })),
            Ok(false) => self.reader.close(Ok(None)),
            Err(error) => self.reader.close(Err(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_leaves_out_the_samples() {
        let wave = Wave::mono(8000, vec![0.0; 4000]);
        assert_eq!(
            format!("{wave:?}"),
            "Wave { sample_rate: 8000, channels: 1, samples_per_channel: 4000, .. }"
        );
    }
}
