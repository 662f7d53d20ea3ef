//! A line of a `segments` file, which says where an utterance lies in its recording.
//!
//! ```text
//! call1-a  call1  0.5  3.2  0      from 0.5 to 3.2 s of channel 0 of the recording call1
//! talk-b   talk   60   -1          from 60 s to the end of a recording with one channel
//! ```

use std::ops::Range;
use std::str::FromStr;

use super::{Key, Wave};
use crate::error::{Result, bail, ensure, error, excerpt};

/// The END that stands for the end of the recording.
const END_OF_RECORDING: f64 = -1.0;
/// How far a segment may run past the end of its recording, unless an option says otherwise.
pub const MAX_OVERSHOOT_SECONDS: f32 = 0.5;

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
    pub fn end_within(&self, wave: &Wave) -> f64 {
        let duration = f64::from(wave.seconds());
        self.end.map_or(duration, |end| end.min(duration))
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
