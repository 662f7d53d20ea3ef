//! Cuts recordings as a `segments` file says.

use clap::Parser;

use super::{report, skip_for_error};
use crate::cli::job::{Entries, Entry, Job, skip};
use crate::cli::{Outcome, Tool};
use crate::error::{Result, ensure};
use crate::fst::text::split_fields;
use crate::io::segment::{MAX_OVERSHOOT_SECONDS, Segment};
use crate::io::{Key, TableLookup, Wave};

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

impl Segment {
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
            let words: Vec<&[u8]> = split_fields(&line).collect();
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
