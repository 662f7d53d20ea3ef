//! Cuts recordings as a `segments` file says.
//!
//! ```text
//! call1-a  call1  0.5  3.2  0      from 0.5 to 3.2 s of channel 0 of the recording call1
//! talk-b   talk   60   -1          from 60 s to the end of a recording with one channel
//! ```

use std::ops::Range;
use std::str::FromStr;

use clap::Parser;

use super::{report, skip_for_error};
use crate::cli::job::{Entries, Entry, Job, skip};
use crate::cli::{Outcome, Tool};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::io::{Key, TableLookup, Wave};

/// The END that stands for the end of the recording.
const END_OF_RECORDING: f64 = -1.0;
/// How far a segment may run past the end of its recording, unless an option says otherwise.
pub const MAX_OVERSHOOT_SECONDS: f32 = 0.5;

/// Cut segments out of recordings
#[derive(Parser)]
pub struct Extract {
    #[command(flatten)]
    limits: Limits,
    /// A table of audio files
    recordings: String,
    /// A file with lines of SEGMENT RECORDING START END [CHANNEL], in seconds; an END of -1 is the recording's
    segments: String,
    /// The table of WAV files to write
    output: String,
}

#[derive(clap::Args, Clone, Copy)]
struct Limits {
    /// Skip shorter segments
    #[arg(long, default_value_t = 0.1, value_name = "SECONDS")]
    min_segment_length: f32,
    /// Skip a segment that ends more than this after its recording
    #[arg(long, default_value_t = MAX_OVERSHOOT_SECONDS, value_name = "SECONDS")]
    max_overshoot: f32,
}

/// One line of a `segments` file, with times in seconds.
#[derive(Clone, Debug)]
pub struct Segment {
    pub recording: Key,
    pub start: f64,
    /// `None` for the end of the recording.
    pub end: Option<f64>,
    pub channel: Option<usize>,
}

impl Segment {
    /// Parses the words after the segment's own key.
    pub fn parse(words: &[&[u8]]) -> Result<Self> {
        let (&[recording, start, end] | &[recording, start, end, _]) = words else {
            bail!(
                "expected SEGMENT RECORDING START END [CHANNEL], found {} words",
                words.len() + 1
            )
        };
        let start: f64 = parse_number(start, "a start in seconds")?;
        let end: f64 = parse_number(end, "an end in seconds")?;
        let runs_to_end = end == END_OF_RECORDING;
        ensure!(
            start >= 0.0 && (end > start || runs_to_end),
            "a segment cannot run from {start} to {end} s"
        );
        let channel = match words {
            [_, _, _, channel] => Some(parse_number(channel, "a channel, counted from 0")?),
            _ => None,
        };
        Ok(Self {
            recording: Key::new(recording),
            start,
            end: if runs_to_end { None } else { Some(end) },
            channel,
        })
    }

    /// Fails if it begins after its recording, or ends more than `max_overshoot` seconds after it.
    pub fn check_within(&self, wave: &Wave, max_overshoot: f32) -> Result<()> {
        let duration = wave.seconds();
        let latest_end = f64::from(duration + max_overshoot);
        ensure!(
            self.start <= f64::from(duration) && self.end.is_none_or(|end| end <= latest_end),
            "it lies beyond the {duration} s of {}",
            self.recording
        );
        Ok(())
    }

    /// The samples of its recording that it covers.
    pub fn samples(&self, wave: &Wave) -> Range<usize> {
        let start = nearest_sample(wave, self.start);
        start..nearest_sample(wave, self.end_within(wave)).max(start)
    }

    /// Its end, or that of its recording if that is sooner.
    fn end_within(&self, wave: &Wave) -> f64 {
        let duration = f64::from(wave.seconds());
        self.end.map_or(duration, |end| end.min(duration))
    }

    /// Cuts the segment out of its recording. It is skipped if it is too short, or the recording does not hold it.
    fn cut(&self, key: &Key, wave: &Wave, limits: Limits) -> Result<Option<Wave>> {
        let recording = &self.recording;
        if let Err(error) = self.check_within(wave, limits.max_overshoot) {
            return skip_for_error(key, error);
        }

        let seconds = self.end_within(wave) - self.start;
        let samples = self.samples(wave);
        if seconds < f64::from(limits.min_segment_length) || samples.is_empty() {
            return skip(
                key,
                format_args!("its {seconds:.3} s are too short; see --min-segment-length"),
            );
        }

        let channels = wave.channels();
        ensure!(
            self.channel.is_some() || channels == 1,
            "{recording} has {channels} channels, so the segment must name one"
        );
        let channel = self.channel.unwrap_or(0);
        if channel >= channels {
            return skip(key, format_args!("{recording} has no channel {channel}"));
        }
        let samples = wave.channel(channel)[samples].to_vec();
        Ok(Some(Wave::mono(wave.sample_rate(), samples)))
    }
}

fn parse_number<T: FromStr>(word: &[u8], expected: &str) -> Result<T> {
    let number = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
    number.ok_or_else(|| error!("expected {expected}, found {}", excerpt(word)))
}

/// The index of the sample at a time, or the number of samples if that is less.
fn nearest_sample(wave: &Wave, seconds: f64) -> usize {
    let index = (seconds * f64::from(wave.sample_rate()) + 0.5) as usize;
    index.min(wave.channel(0).len())
}

/// The job's share of the lines of a `segments` file. A line that cannot be parsed is skipped, as in Kaldi.
fn read_segments(job: &Job, file: &str) -> Result<Entries<Segment>> {
    let lines = job.context.read_byte_lines(file)?;
    let line_count = lines.len() as u64;
    let job = job.clone();
    let name = file.to_owned();
    let entries = lines
        .into_iter()
        .zip(1..)
        .filter_map(move |(line, number)| {
            let words: Vec<&[u8]> = line
                .split(u8::is_ascii_whitespace)
                .filter(|word| !word.is_empty())
                .collect();
            // A blank line is no entry, so it is not dealt to any shard.
            let (key, fields) = words.split_first()?;
            if !job.takes_next_entry() {
                return None;
            }
            job.progress.advance(number as u64, Some(line_count));
            let key = Key::new(key);
            let segment = match Segment::parse(fields) {
                Ok(segment) => Ok(Some(segment)),
                Err(error) => skip_for_error(&key, error.at_line(number).in_file(&name)),
            };
            Some(segment.map(|object| Entry { key, object }))
        });
    Ok(Entries::new(file, entries))
}

/// The table of recordings. It keeps the latest one, since a recording's segments mostly follow each other.
struct Recordings {
    job: Job,
    table: TableLookup<Wave>,
    latest_key: Option<Key>,
    latest_wave: Option<Wave>,
}

impl Recordings {
    fn get(&mut self, key: &Key) -> Result<Option<&Wave>> {
        if self.latest_key.as_ref() != Some(key) {
            // A recording may be hours long, so the old one is freed before the new one is read.
            self.latest_key = None;
            self.latest_wave = None;
            self.latest_wave = self.job.get_speech(&mut self.table, key)?;
            self.latest_key = Some(key.clone());
        }
        Ok(self.latest_wave.as_ref())
    }
}

impl Tool for Extract {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut recordings = Recordings {
            job: job.clone(),
            table: job.lookup(&self.recordings)?,
            latest_key: None,
            latest_wave: None,
        };
        let cut = move |key: &Key, segment: Segment| {
            let recording = &segment.recording;
            match recordings.get(recording)? {
                Some(wave) => segment.cut(key, wave, self.limits),
                None => skip(key, format_args!("there is no recording {recording}")),
            }
        };
        let tally = read_segments(job, &self.segments)?
            .then(cut)
            .write(job, &self.output)?;
        report(job, tally);
        // As in Kaldi, it is no failure if no segment was cut.
        Ok(Outcome::Done)
    }
}
