//! Praat's TextGrids. A TextGrid is a list of *tiers*, and a tier divides the recording's whole
//! time into *intervals*, each with a text. Silence has an empty one.
//!
//! ```text
//!           0     0.3         0.72  0.78        1.5    2
//! words     |     |   hello   |     |   world   |      |
//! phones    |     |HH|AH|L|OW |     |W |ER|L| D |      |
//! ```

mod read;

use std::fmt;

use super::{Diarization, Transcript, Word, microseconds};

/// The least length of an interval, in microseconds. Praat allows none of no length.
const SHORTEST_INTERVAL: u64 = 1000;

/// The interval tiers of a TextGrid. It displays as a file in Praat's long form.
#[derive(Clone, Debug, PartialEq)]
pub struct TextGrid {
    pub start: f64,
    pub end: f64,
    pub tiers: Vec<Tier>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tier {
    pub name: String,
    pub intervals: Vec<Interval>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    pub start: f64,
    pub end: f64,
    pub text: String,
}

impl Interval {
    fn new(text: &str, start: f64, end: f64) -> Self {
        Self {
            start,
            end,
            text: text.to_owned(),
        }
    }
}

impl TextGrid {
    /// The tiers `words` and `phones`, or `SPEAKER - words` and `SPEAKER - phones` if there are
    /// several speakers. A transcript without phones gets no tiers for them.
    pub fn of(transcript: &Transcript) -> Self {
        let has_phones = transcript.words().any(|word| !word.phones.is_empty());
        let mut speakers = transcript.speakers();
        if speakers.is_empty() {
            speakers.push(None);
        }

        let mut tiers = Vec::new();
        for &speaker in &speakers {
            let prefix = match speaker {
                Some(speaker) if speakers.len() > 1 => format!("{speaker} - "),
                _ => String::new(),
            };
            let words = words_of(transcript, speaker);
            let labelled = words
                .iter()
                .map(|word| Interval::new(&word.text, word.start, word.end));
            tiers.push(Tier::tiled(format!("{prefix}words"), labelled));
            if has_phones {
                let phones = words.iter().flat_map(|word| &word.phones);
                let labelled =
                    phones.map(|phone| Interval::new(&phone.text, phone.start, phone.end));
                tiers.push(Tier::tiled(format!("{prefix}phones"), labelled));
            }
        }
        Self::filled(tiers, transcript.duration)
    }

    /// The one tier `speakers`, with the number of each turn's speaker.
    pub fn of_turns(diarization: &Diarization) -> Self {
        let turns = diarization.turns.iter();
        let labelled =
            turns.map(|turn| Interval::new(&turn.speaker.to_string(), turn.start, turn.end));
        let tier = Tier::tiled("speakers".to_owned(), labelled);
        Self::filled(vec![tier], diarization.duration)
    }

    /// Fills each tier with silence, to the end of the recording or of the longest tier.
    fn filled(mut tiers: Vec<Tier>, duration: f64) -> Self {
        let duration = seconds(microseconds(duration).max(SHORTEST_INTERVAL));
        let end = tiers.iter().map(Tier::end).fold(duration, f64::max);
        for tier in &mut tiers {
            tier.add_silence_until(end);
        }
        Self {
            start: 0.0,
            end,
            tiers,
        }
    }
}

/// One speaker's words, in the order of their starts.
fn words_of<'a>(transcript: &'a Transcript, speaker: Option<&str>) -> Vec<&'a Word> {
    let mut words = Vec::new();
    for utterance in &transcript.utterances {
        if utterance.speaker.as_deref() == speaker {
            words.extend(&utterance.words);
        }
    }
    words.sort_by(|a, b| a.start.total_cmp(&b.start));
    words
}

fn seconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1e6
}

impl Tier {
    /// A tier from time 0, with silence between the `labelled` intervals. One that overlaps the
    /// one before it starts later, so that no label is lost.
    fn tiled(name: String, labelled: impl Iterator<Item = Interval>) -> Self {
        let mut tier = Self {
            name,
            intervals: Vec::new(),
        };
        for mut interval in labelled {
            let start = microseconds(interval.start.max(tier.end()));
            let end = microseconds(interval.end).max(start.saturating_add(SHORTEST_INTERVAL));
            interval.start = seconds(start);
            interval.end = seconds(end);
            tier.add_silence_until(interval.start);
            tier.intervals.push(interval);
        }
        tier
    }

    fn end(&self) -> f64 {
        self.intervals.last().map_or(0.0, |interval| interval.end)
    }

    fn add_silence_until(&mut self, time: f64) {
        if time > self.end() {
            self.intervals.push(Interval::new("", self.end(), time));
        }
    }
}

/// Each line with a value ends in a space, as in Praat's own files.
impl fmt::Display for TextGrid {
    fn fmt(&self, file: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(file, "File type = \"ooTextFile\"")?;
        writeln!(file, "Object class = \"TextGrid\"\n")?;
        writeln!(file, "xmin = {} ", self.start)?;
        writeln!(file, "xmax = {} ", self.end)?;
        writeln!(file, "tiers? <exists> ")?;
        writeln!(file, "size = {} ", self.tiers.len())?;
        writeln!(file, "item []: ")?;
        for (tier, number) in self.tiers.iter().zip(1..) {
            writeln!(file, "    item [{number}]:")?;
            writeln!(file, "        class = \"IntervalTier\" ")?;
            writeln!(file, "        name = {} ", quoted(&tier.name))?;
            writeln!(file, "        xmin = {} ", self.start)?;
            writeln!(file, "        xmax = {} ", self.end)?;
            writeln!(file, "        intervals: size = {} ", tier.intervals.len())?;
            for (interval, number) in tier.intervals.iter().zip(1..) {
                writeln!(file, "        intervals [{number}]:")?;
                writeln!(file, "            xmin = {} ", interval.start)?;
                writeln!(file, "            xmax = {} ", interval.end)?;
                writeln!(file, "            text = {} ", quoted(&interval.text))?;
            }
        }
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}
