//! Cuts recordings into *stretches*, which threads recognise with no knowledge of each other.
//!
//! A line of `segments` is a stretch, and so is a short recording. A long one is cut at quiet
//! moments while it is read, so that it can use every core and need not fit in memory.
//!
//! ```text
//! 0 s                60 s      |    90 s
//! ..speech..speech...[speech.     .speech]..speech..      the quietest moment from 60 to 90 s
//! <------ first stretch ------>|<------ second ...
//! ```
//!
//! The cuts depend on the samples alone, so the words do not depend on the number of threads.

use std::iter;

use super::{ChannelChoice, Part, Recording, Signal};
use crate::error::{Result, ensure, error};
use crate::io::{Context, Key, Wave, WaveStream};
use crate::tuning;

/// The length of the moments whose loudness is compared. It is longer than the silence within a word.
const QUIET_SECONDS: f64 = 0.4;
/// Such a moment is made of this many blocks, and may begin at any block.
const BLOCKS_PER_MOMENT: usize = 20;

// How samples are taken from the audio.
#[derive(clap::Args, Clone, Copy)]
pub struct Input {
    /// The audio has no header, and is one channel of little-endian 16-bit samples at this rate
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    raw_rate: Option<u32>,
    #[command(flatten)]
    channels: ChannelChoice,
}

pub struct Stretch {
    pub samples: Vec<f32>,
    pub sample_rate: u32,
    /// Where it begins in its recording, in seconds.
    pub start: f64,
}

impl Stretch {
    pub fn seconds(&self) -> f64 {
        seconds(self.samples.len(), self.sample_rate)
    }
}

/// One step of the work. `T` is first a [`Stretch`], and then its words.
pub enum Step<T> {
    /// The next stretch of a recording that has no segments.
    Stretch(Result<T>),
    Segment(Part, Result<T>),
    /// A recording's last step, with its duration in seconds.
    End(Recording, Result<f64>),
}

impl<T> Step<T> {
    pub fn and_then<U>(self, work: impl FnOnce(T) -> Result<U>) -> Step<U> {
        match self {
            Self::Stretch(stretch) => Step::Stretch(stretch.and_then(work)),
            Self::Segment(part, stretch) => Step::Segment(part, stretch.and_then(work)),
            Self::End(recording, duration) => Step::End(recording, duration),
        }
    }
}

pub type Steps = Box<dyn Iterator<Item = Step<Stretch>> + Send>;

/// The steps of all recordings, in order. Audio is read only as they are asked for.
pub fn of(recordings: Vec<Recording>, context: &Context, input: Input) -> Steps {
    let context = context.clone();
    Box::new(recordings.into_iter().flat_map(move |recording| {
        let steps = if recording.has_segments() {
            of_segments(&recording, &context, input)
        } else {
            of_whole(&recording, &context, input)
        };
        steps.unwrap_or_else(|error| Box::new(iter::once(Step::End(recording, Err(error)))))
    }))
}

/// A step for each segment, and then the end.
pub fn of_segments(recording: &Recording, context: &Context, input: Input) -> Result<Steps> {
    ensure!(
        input.raw_rate.is_none(),
        "--raw-rate does not apply to a data directory with segments"
    );
    let wave = recording.read(context)?;
    let duration = seconds(wave.channel(0).len(), wave.sample_rate());
    let key = Key::new(&recording.name);
    // The command line's choice is made once, since it may warn.
    let mut chosen = None;
    let segments = recording.parts.clone().into_iter().map(move |part| {
        let signal = match (part.channel(), chosen) {
            (Some(channel), _) => Ok(Signal::Channel(channel)),
            (None, Some(signal)) => Ok(signal),
            (None, None) => {
                let choice = input.channels.among(&key, wave.channels());
                choice.inspect(|&signal| chosen = Some(signal))
            }
        };
        let stretch = signal.and_then(|signal| cut_segment(&wave, &part, signal));
        Step::Segment(part, stretch)
    });
    let end = Step::End(recording.clone(), Ok(duration));
    Ok(Box::new(segments.chain([end])))
}

fn cut_segment(wave: &Wave, part: &Part, signal: Signal) -> Result<Stretch> {
    if let Signal::Channel(channel) = signal {
        ensure!(
            channel < wave.channels(),
            "its recording has no channel {channel}"
        );
    }
    let range = part.samples(wave)?;
    Ok(Stretch {
        start: seconds(range.start, wave.sample_rate()),
        samples: signal.samples(&wave.slice(range)).into_owned(),
        sample_rate: wave.sample_rate(),
    })
}

fn of_whole(recording: &Recording, context: &Context, input: Input) -> Result<Steps> {
    let mut audio = Audio::open(recording, context, input)?;
    let recording = recording.clone();
    let mut has_ended = false;
    Ok(Box::new(iter::from_fn(move || {
        if has_ended {
            return None;
        }
        let duration = match next_stretch(&mut audio) {
            Ok(Some(stretch)) => return Some(Step::Stretch(Ok(stretch))),
            Ok(None) => Ok(audio.seconds_taken()),
            Err(error) => Err(error),
        };
        has_ended = true;
        Some(Step::End(recording.clone(), duration))
    })))
}

/// `None` at the end of the audio.
fn next_stretch(audio: &mut Audio) -> Result<Option<Stretch>> {
    let sample_rate = audio.sample_rate();
    let shortest = tuning::SHORTEST_STRETCH_SECONDS * sample_rate as usize;
    let longest = tuning::LONGEST_STRETCH_SECONDS * sample_rate as usize;
    let start = audio.seconds_taken();

    // A cut must leave enough after it to be worth a stretch of its own.
    let enough_to_cut = longest + (longest - shortest);
    let ahead = audio.look_ahead(enough_to_cut)?;
    let len = if ahead.len() < enough_to_cut {
        ahead.len()
    } else {
        shortest + quietest_moment(&ahead[shortest..longest], sample_rate)
    };
    Ok((len > 0).then(|| Stretch {
        samples: audio.take(len),
        sample_rate,
        start,
    }))
}

/// The index of the sample in the middle of the moment with the least energy.
fn quietest_moment(samples: &[f32], sample_rate: u32) -> usize {
    let moment_len = (QUIET_SECONDS * f64::from(sample_rate)) as usize;
    let block_len = (moment_len / BLOCKS_PER_MOMENT).max(1);
    // Differences between neighbours leave out hum and any constant offset.
    let energy = |block: &[f32]| -> f64 {
        let differences = block.windows(2).map(|pair| f64::from(pair[1] - pair[0]));
        differences.map(|difference| difference * difference).sum()
    };
    let blocks: Vec<f64> = samples.chunks_exact(block_len).map(energy).collect();
    let moments = blocks.windows(BLOCKS_PER_MOMENT);
    let energies = moments.map(|moment| moment.iter().sum::<f64>());
    let quietest = energies.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
    quietest.map_or(0, |(first_block, _)| {
        (first_block + BLOCKS_PER_MOMENT / 2) * block_len
    })
}

/// The chosen channel of a recording, read as it is needed.
pub struct Audio {
    stream: WaveStream,
    signal: Signal,
    /// The samples that have been read, but not taken.
    ahead: Vec<f32>,
    taken: usize,
    has_ended: bool,
}

impl Audio {
    pub fn open(recording: &Recording, context: &Context, input: Input) -> Result<Self> {
        let stream = recording.open(context, input.raw_rate)?;
        let signal = input
            .channels
            .among(&Key::new(&recording.name), stream.channels())
            .map_err(|error| error.in_file(stream.name()))?;
        Ok(Self {
            stream,
            signal,
            ahead: Vec::new(),
            taken: 0,
            has_ended: false,
        })
    }

    pub fn sample_rate(&self) -> u32 {
        self.stream.sample_rate()
    }

    pub fn seconds_taken(&self) -> f64 {
        seconds(self.taken, self.sample_rate())
    }

    /// Waits for the next `count` samples. Only at the end of the audio are there fewer.
    pub fn look_ahead(&mut self, count: usize) -> Result<&[f32]> {
        while self.ahead.len() < count && !self.has_ended {
            match self.stream.next_piece()? {
                Some(piece) => self.ahead.extend(&*self.signal.samples(&piece)),
                None => self.has_ended = true,
            }
        }
        if self.taken == 0 && self.ahead.is_empty() {
            return Err(error!("it holds no samples").in_file(self.stream.name()));
        }
        Ok(&self.ahead[..count.min(self.ahead.len())])
    }

    /// Removes samples that [`look_ahead`](Self::look_ahead) has shown.
    pub fn take(&mut self, count: usize) -> Vec<f32> {
        self.taken += count;
        self.ahead.drain(..count).collect()
    }
}

fn seconds(samples: usize, sample_rate: u32) -> f64 {
    samples as f64 / f64::from(sample_rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_falls_in_the_long_pause_and_not_in_a_short_gap() {
        let mut samples: Vec<f32> = (0..80_000).map(|n| (n as f32).sin() * 1000.0).collect();
        samples[10_000..10_800].fill(0.0);
        samples[50_000..53_400].fill(2000.0);
        let cut = quietest_moment(&samples, 8000);
        assert!((51_500..51_900).contains(&cut), "{cut}");
    }
}
