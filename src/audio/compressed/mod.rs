//! Decodes FLAC, MP3, Ogg Vorbis, AAC and AIFF with symphonia, and holds it to the whole file.
//!
//! symphonia's demuxer cuts a file into packets, and its codec turns each packet into samples.
//! Around them, `feed` checks the bytes that go in, and this module counts the samples that come out.

mod feed;
mod mp4;
mod track;

use std::io::{self, Cursor};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};

use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::formats::{FormatOptions, FormatReader};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;
use symphonia::default::formats::{
    AdtsReader, AiffReader, FlacReader, IsoMp4Reader, MpaReader, OggReader,
};

use self::feed::{Feed, Report};
use self::track::Track;
use super::{FFMPEG, Format, SharedInput, lock, needs_conversion};
use crate::error::{Error, Result, ensure, error};
use crate::limits;

/// Why symphonia or a check around it gave up.
enum Failure {
    Symphonia(SymphoniaError),
    Check(Error),
}

impl From<SymphoniaError> for Failure {
    fn from(error: SymphoniaError) -> Self {
        Self::Symphonia(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Check(error)
    }
}

/// Reads the samples of one file, a packet at a time.
pub struct Decoder<'a> {
    origin: Origin<'a>,
    demuxer: Box<dyn FormatReader + 'a>,
    track: Track,
    /// The packets of all tracks so far.
    packets: u64,
    /// The bytes of the audio track's packets so far.
    packet_bytes: u64,
    /// The samples of all channels so far.
    samples: u64,
}

/// The file that is being decoded, as far as errors need it.
#[derive(Clone)]
struct Origin<'a> {
    format: Format,
    input: SharedInput<'a>,
    report: Arc<Mutex<Report>>,
}

impl<'a> Decoder<'a> {
    /// Reads the file's header. An MP4 file is read whole, since its index may be at its end.
    pub fn open(format: Format, input: &SharedInput<'a>) -> Result<Self> {
        let origin = Origin {
            format,
            input: input.clone(),
            report: Arc::default(),
        };
        origin.guard(|| Self::start(origin.clone()))
    }

    fn start(origin: Origin<'a>) -> Result<Self, Failure> {
        let format = origin.format;
        let demuxer;
        let mut track;
        if format == Format::Mp4 {
            let file = Arc::new(lock(&origin.input).take_rest()?);
            mp4::check_complete(&file)?;
            demuxer = open_demuxer(format, Cursor::new(SharedFile(file.clone())))?;
            track = Track::open(format, &*demuxer)?;
            if let Some(edit) = mp4::find_edit(&file, track.id, track.sample_rate) {
                track.apply(edit);
            }
        } else {
            let feed = Feed::new(origin.input.clone(), format, origin.report.clone());
            demuxer = open_demuxer(format, ReadOnlySource::new(feed))?;
            track = Track::open(format, &*demuxer)?;
        }
        Ok(Self {
            origin,
            demuxer,
            track,
            packets: 0,
            packet_bytes: 0,
            samples: 0,
        })
    }

    pub fn sample_rate(&self) -> u32 {
        self.track.sample_rate
    }

    pub fn channels(&self) -> usize {
        self.track.channels
    }

    /// Appends the samples of the next packet that has any. Returns false at the end.
    pub fn read_samples(&mut self, channels: &mut [Vec<f32>]) -> Result<bool> {
        self.origin.clone().guard(|| {
            while let Some(packet) = self.next_packet()? {
                let mut count = 0;
                if packet.track_id == self.track.id {
                    self.packet_bytes += packet.data.len() as u64;
                    count = self.track.decode(&packet, channels)?;
                }
                self.count_packet(count)?;
                if count > 0 {
                    return Ok(true);
                }
            }
            self.check_complete()?;
            Ok(false)
        })
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, Failure> {
        loop {
            match self.demuxer.next_packet() {
                // Ogg files may be joined end to end, and each part has a codec of its own.
                Err(SymphoniaError::ResetRequired) => {
                    let next = Track::open(self.origin.format, &*self.demuxer)?;
                    self.track.check_layout(next.sample_rate, next.channels)?;
                    self.track = next;
                }
                Err(error) if is_early_end(&error) && self.track.has_placeholder_length => {
                    return Ok(None);
                }
                packet => return Ok(packet?),
            }
        }
    }

    /// Keeps the time and the memory that a file takes in proportion to its size.
    fn count_packet(&mut self, samples_per_channel: usize) -> Result<()> {
        self.packets += 1;
        self.samples += (samples_per_channel * self.channels()) as u64;
        let input = lock(&self.origin.input);
        let bytes = input.position();
        ensure!(
            self.packets <= bytes,
            "the file is damaged: it has more packets than bytes"
        );
        ensure!(
            self.samples <= limits::AUDIO_SAMPLES + bytes * limits::AUDIO_SAMPLES_PER_BYTE,
            "{bytes} bytes decode to more than the limit of {} samples for each",
            limits::AUDIO_SAMPLES_PER_BYTE
        );
        input.check_interrupt()
    }

    fn check_complete(&self) -> Result<()> {
        self.track.check_complete()?;
        ensure!(
            self.packet_bytes >= lock(&self.origin.report).flac_bytes,
            "the file is truncated or damaged: its last FLAC frame fails its checksum"
        );
        Ok(())
    }
}

impl Origin<'_> {
    /// Runs a step that calls symphonia, and turns each way in which that can fail into an error.
    ///
    /// Damaged input can make symphonia panic. The caller stops at an error, so nothing that the
    /// panic left half done is used again.
    fn guard<T>(&self, step: impl FnOnce() -> Result<T, Failure>) -> Result<T> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(step));
        if let Some(error) = lock(&self.report).error.take() {
            return Err(error);
        }
        let name = self.format.name();
        match outcome {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(Failure::Check(error))) => Err(error),
            Ok(Err(Failure::Symphonia(error))) => Err(self.explain(&error)),
            Err(_) => Err(error!("the {name} file is damaged: its decoder gave up")),
        }
    }

    fn explain(&self, error: &SymphoniaError) -> Error {
        let name = self.format.name();
        let problem = match error {
            SymphoniaError::Unsupported(what) => {
                format!("jebena does not decode this kind of {name} file ({what})")
            }
            _ if is_early_end(error) => {
                return error!("the {name} file is truncated or damaged: its audio ends early");
            }
            _ => format!("the {name} file is damaged ({error})"),
        };
        needs_conversion(&*lock(&self.input), problem, FFMPEG)
    }
}

fn is_early_end(error: &SymphoniaError) -> bool {
    matches!(error, SymphoniaError::IoError(cause) if cause.kind() == io::ErrorKind::UnexpectedEof)
}

/// Opens the demuxer of a known format. symphonia's own probe would search the file for any format.
fn open_demuxer<'a>(
    format: Format,
    source: impl MediaSource + 'a,
) -> Result<Box<dyn FormatReader + 'a>, SymphoniaError> {
    let stream = MediaSourceStream::new(Box::new(source), Default::default());
    let options = FormatOptions::default();
    Ok(match format {
        Format::Aiff => Box::new(AiffReader::try_new(stream, options)?),
        Format::Flac => Box::new(FlacReader::try_new(stream, options)?),
        Format::Mp3 => Box::new(MpaReader::try_new(stream, options)?),
        Format::Aac => Box::new(AdtsReader::try_new(stream, options)?),
        Format::Mp4 => Box::new(IsoMp4Reader::try_new(stream, options)?),
        Format::Ogg => Box::new(OggReader::try_new(stream, options)?),
        Format::Wav | Format::Sphere | Format::Unsupported(_) => {
            return Err(SymphoniaError::Unsupported("no demuxer"));
        }
    })
}

/// The bytes of an MP4 file, which both symphonia and `mp4` read.
struct SharedFile(Arc<Vec<u8>>);

impl AsRef<[u8]> for SharedFile {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
