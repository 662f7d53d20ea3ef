//! Decodes the packets of a file's audio track, and drops the samples that its encoder added.
//!
//! An MP3 or AAC encoder works in whole frames, and needs some samples to start up. Its output is
//! therefore longer than its input, at both ends:
//!
//! ```text
//! decoded:   | delay |         the audio         | padding |
//!            0      1105                        9105      9216
//! ```

use std::ops::Range;

use symphonia::core::codecs::audio::well_known::{
    CODEC_ID_AAC, CODEC_ID_ALAC, CODEC_ID_MP3, CODEC_ID_OPUS, CODEC_ID_VORBIS,
};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::packet::Packet;

use super::Failure;
use super::mp4::Edit;
use crate::audio::Format;
use crate::audio::samples::{FULL_SCALE, check_finite, reserve};
use crate::error::{Result, ensure, error};

/// The bytes of samples that sox announces when it writes AIFF into a pipe, give or take a block.
const AIFF_PLACEHOLDER_BYTES: Range<u64> = 0x7eff_0000..0x7f01_0000;

/// The first audio track of a file. Positions count the decoded samples of one channel.
pub struct Track {
    pub id: u32,
    pub sample_rate: u32,
    pub channels: usize,
    /// Whether the header's length only stands for "unknown".
    pub has_placeholder_length: bool,
    format: Format,
    codec: Box<dyn AudioDecoder>,
    /// A lossy codec can overshoot the full scale. Its samples are clipped, as other decoders do.
    is_lossy: bool,
    /// Where the audio begins.
    delay: u64,
    /// What follows the audio. More may follow that, where MP3 files were joined.
    padding: Range<u64>,
    /// The position that the header promises to reach.
    announced: u64,
    position: u64,
    /// The latest packet's samples, by channel, between -1 and 1.
    decoded: Vec<Vec<f32>>,
}

impl Track {
    pub fn open(format: Format, demuxer: &dyn FormatReader) -> Result<Self, Failure> {
        let no_audio = || SymphoniaError::Unsupported("no audio track of a known codec");
        let track = demuxer.first_track(TrackType::Audio).ok_or_else(no_audio)?;
        let parameters = track.codec_params.as_ref().and_then(|any| any.audio());
        let codec = open_codec(format, parameters.ok_or_else(no_audio)?)?;

        // The codec has read its own header, which overrules the container's.
        let parameters = codec.codec_params();
        let sample_rate = parameters.sample_rate.unwrap_or(0);
        let channels = parameters.channels.as_ref().map_or(0, |set| set.count());
        if sample_rate == 0 || channels == 0 {
            return Err(error!("the file has {channels} channels at {sample_rate} Hz").into());
        }

        let len = track.num_frames.unwrap_or(0);
        let sample_bytes = u64::from(parameters.bits_per_sample.unwrap_or(8).div_ceil(8));
        let has_placeholder_length = format == Format::Aiff
            && AIFF_PLACEHOLDER_BYTES.contains(&(len * channels as u64 * sample_bytes));

        let mut delay = 0;
        let mut padding = 0..0;
        let mut announced = 0;
        match format {
            Format::Mp3 => {
                delay = u64::from(track.delay.unwrap_or(0));
                // An encoder that writes into a pipe leaves the length at 0.
                if len > 0 {
                    announced = delay + len;
                    padding = announced..announced + u64::from(track.padding.unwrap_or(0));
                }
            }
            Format::Flac | Format::Aiff if !has_placeholder_length => announced = len,
            // The others are checked by their structure.
            _ => {}
        }
        Ok(Self {
            id: track.id,
            sample_rate,
            channels,
            has_placeholder_length,
            format,
            is_lossy: [CODEC_ID_MP3, CODEC_ID_AAC, CODEC_ID_VORBIS].contains(&parameters.codec),
            codec,
            delay,
            padding,
            announced,
            position: 0,
            decoded: Vec::new(),
        })
    }

    /// Keeps only the part that an MP4 file's edit list names.
    pub fn apply(&mut self, edit: Edit) {
        self.delay = edit.start;
        if let Some(len) = edit.len {
            self.padding = edit.start.saturating_add(len)..u64::MAX;
        }
    }

    /// Appends a packet's audio to `channels`, and returns how many samples each has gained.
    pub fn decode(&mut self, packet: &Packet, channels: &mut [Vec<f32>]) -> Result<usize, Failure> {
        // symphonia drops a FLAC frame that fails its checksum, which leaves a gap in the times.
        if self.format == Format::Flac && packet.pts.get() as u64 != self.position {
            let position = self.position;
            let problem = "is missing or fails its checksum";
            return Err(error!(
                "the file is damaged: the FLAC frame at sample {position} {problem}"
            )
            .into());
        }
        let buffer = self.codec.decode(packet)?;
        let sample_rate = buffer.spec().rate();
        let len = buffer.frames() as u64;
        buffer.copy_to_vecs_planar(&mut self.decoded);
        self.check_layout(sample_rate, self.decoded.len())?;

        let start = self.position;
        self.position += len;
        let index_of = |position: u64| position.saturating_sub(start).min(len) as usize;
        let before_padding = index_of(self.delay)..index_of(self.padding.start.max(self.delay));
        let after_padding = index_of(self.padding.end.max(self.delay))..len as usize;
        let count = before_padding.len() + after_padding.len();
        self.append(before_padding, channels)?;
        self.append(after_padding, channels)?;
        Ok(count)
    }

    /// Appends a part of the latest packet, on the scale of 16-bit integers.
    fn append(&self, part: Range<usize>, channels: &mut [Vec<f32>]) -> Result<()> {
        for (decoded, out) in self.decoded.iter().zip(channels) {
            let old_len = out.len();
            reserve(out, part.len())?;
            out.extend(decoded[part.clone()].iter().map(|value| value * FULL_SCALE));
            let appended = &mut out[old_len..];
            check_finite(appended)?;
            if self.is_lossy {
                for sample in appended {
                    *sample = sample.clamp(i16::MIN.into(), i16::MAX.into());
                }
            }
        }
        Ok(())
    }

    /// Fails if a later part of the file has another rate, or another number of channels.
    pub fn check_layout(&self, sample_rate: u32, channels: usize) -> Result<()> {
        ensure!(
            sample_rate == self.sample_rate && channels == self.channels,
            "the audio changes from {} channels at {} Hz to {channels} at {sample_rate} Hz",
            self.channels,
            self.sample_rate
        );
        Ok(())
    }

    /// Fails if fewer samples have come than the header announced.
    pub fn check_complete(&self) -> Result<()> {
        ensure!(
            self.position >= self.announced,
            "truncated: {} of the {} file's samples are missing",
            self.announced - self.position,
            self.format.name()
        );
        Ok(())
    }
}

fn open_codec(
    format: Format,
    parameters: &AudioCodecParameters,
) -> Result<Box<dyn AudioDecoder>, SymphoniaError> {
    match parameters.codec {
        CODEC_ID_OPUS => return Err(SymphoniaError::Unsupported("Opus")),
        CODEC_ID_ALAC => return Err(SymphoniaError::Unsupported("Apple Lossless")),
        _ => {}
    }
    // symphonia's own trimming of MP3 would drop all but the first of several joined files.
    let options = AudioDecoderOptions::default().gapless(format == Format::Ogg);
    match symphonia::default::get_codecs().make_audio_decoder(parameters, &options) {
        Err(SymphoniaError::Unsupported(_)) if parameters.codec == CODEC_ID_AAC => Err(
            SymphoniaError::Unsupported("HE-AAC, or AAC with more than two channels"),
        ),
        codec => codec,
    }
}
