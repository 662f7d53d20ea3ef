//! Cuts recordings as a `segments` file says.

use clap::Parser;

use super::report;
use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Outcome, Tool};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::io::{Key, Wave};

/// Cut segments out of recordings
#[derive(Parser)]
pub struct Extract {
    #[command(flatten)]
    margins: Margins,
    /// A table of WAV files
    recordings: String,
    /// A file with lines of SEGMENT RECORDING START END [CHANNEL], in seconds; an END of -1 is the recording's
    segments: String,
    /// The table of WAV files to write
    output: String,
}

#[derive(clap::Args, Clone, Copy)]
struct Margins {
    /// Skip shorter segments
    #[arg(long, default_value_t = 0.1, value_name = "SECONDS")]
    min_segment_length: f32,
    /// Skip a segment that ends more than this after its recording
    #[arg(long, default_value_t = 0.5, value_name = "SECONDS")]
    max_overshoot: f32,
}

struct Segment {
    recording: Key,
    start: f64,
    /// `None` for the end of the recording.
    end: Option<f64>,
    channel: Option<usize>,
}

impl Segment {
    /// From the words after its name.
    fn parse(words: &[&[u8]]) -> Result<Self> {
        fn number<T: std::str::FromStr>(word: &[u8], what: &str) -> Result<T> {
            let number = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
            number.ok_or_else(|| error!("expected {what}, found {}", excerpt(word)))
        }
        let (&[recording, start, end], channel @ ([] | [_])) = words.split_at(words.len().min(3))
        else {
            bail!(
                "expected SEGMENT RECORDING START END [CHANNEL], found {} words",
                words.len() + 1
            )
        };
        let (start, end): (f64, f64) = (
            number(start, "a start in seconds")?,
            number(end, "an end in seconds")?,
        );
        ensure!(
            start >= 0.0 && (end > start || end == -1.0),
            "a segment cannot run from {start} to {end} s"
        );
        let channel = channel
            .first()
            .map(|word| number(word, "a channel, counted from 0"))
            .transpose()?;
        Ok(Self {
            recording: Key::new(recording),
            start,
            end: (end != -1.0).then_some(end),
            channel,
        })
    }

    fn cut(&self, key: &Key, wave: &Wave, margins: Margins) -> Result<Option<Wave>> {
        let (
            Self {
                recording, start, ..
            },
            length,
        ) = (self, f64::from(wave.seconds()));
        if *start > length
            || self
                .end
                .is_some_and(|end| end > f64::from(wave.seconds() + margins.max_overshoot))
        {
            return skip(
                key,
                format_args!("it lies beyond the {} s of {recording}", wave.seconds()),
            );
        }
        let end = self.end.map_or(length, |end| end.min(length));
        let sample = |time: f64| {
            ((time * f64::from(wave.sample_rate()) + 0.5) as usize).min(wave.channel(0).len())
        };
        if end - start < margins.min_segment_length.into() || sample(*start) == sample(end) {
            return skip(
                key,
                format_args!(
                    "its {:.3} s are too short; see --min-segment-length",
                    end - start
                ),
            );
        }
        let channels = wave.channels();
        ensure!(
            self.channel.is_some() || channels == 1,
            "{recording} has {channels} channels, so the segment must name one"
        );
        match self.channel.unwrap_or(0) {
            channel if channel >= channels => {
                skip(key, format_args!("{recording} has no channel {channel}"))
            }
            channel => Ok(Some(Wave::mono(
                wave.sample_rate(),
                wave.channel(channel)[sample(*start)..sample(end)].to_vec(),
            ))),
        }
    }
}

impl Tool for Extract {
    fn run(self, job: &Job) -> Result<Outcome> {
        let (mut recordings, name) = (job.lookup::<Wave>(&self.recordings)?, self.segments.clone());
        let lines = job.context.read_byte_lines(&self.segments)?;
        let total = lines.len() as u64;
        let dealing = job.clone();
        let segments = lines
            .into_iter()
            .zip(1..)
            .filter_map(move |(line, number)| {
                let words: Vec<_> = line
                    .split(u8::is_ascii_whitespace)
                    .filter(|word| !word.is_empty())
                    .collect();
                let key = Key::new(words.first().filter(|_| dealing.takes_next_entry())?);
                dealing.progress.advance(number as u64, Some(total));
                let segment = Segment::parse(&words[1..])
                    .map_err(|error| error.at_line(number).in_file(&name));
                Some(
                    segment
                        .map(Some)
                        .or_else(|error| skip(&key, format_args!("{error}")))
                        .map(|segment| (key, segment)),
                )
            });
        // A recording's segments mostly follow each other.
        let mut latest: Option<(Key, Option<Wave>)> = None;
        let cutting = job.clone();
        let cut = move |key: &Key, segment: Segment| {
            latest.take_if(|(recording, _)| *recording != segment.recording);
            let (_, wave) = match &mut latest {
                Some(latest) => latest,
                none => none.insert((
                    segment.recording.clone(),
                    cutting.get_speech(&mut recordings, &segment.recording)?,
                )),
            };
            match wave {
                Some(wave) => segment.cut(key, wave, self.margins),
                None => skip(
                    key,
                    format_args!("there is no recording {}", segment.recording),
                ),
            }
        };
        report(
            job,
            Entries::new(&self.segments, segments)
                .then(cut)
                .write(job, &self.output)?,
        );
        // As in Kaldi, even if no segment was cut.
        Ok(Outcome::Done)
    }
}
