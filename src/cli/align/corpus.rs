//! Pairs each recording of a corpus with its utterances: who says what, and where in the audio.
//!
//! ```text
//! anna/take1.wav, anna/take1.lab       one utterance, whose speaker is the folder
//! talk.wav, talk.TextGrid              a speaker for each tier, an utterance for each label
//! wav.scp, text, segments, utt2spk     a Kaldi data directory
//! ```

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::cli::recordings::{Batch, Part, Recording};
use crate::error::{Result, error, excerpt};
use crate::io::Context;
use crate::io::data_dir;
use crate::log::warning;
use crate::transcript::{TextGrid, Tier};

/// The endings of transcripts, in any case. If a recording has several, the first counts. That
/// keeps an earlier alignment, which is a TextGrid, from being taken for the transcript.
const ENDINGS: [&str; 3] = ["lab", "txt", TEXTGRID];
const TEXTGRID: &str = "textgrid";

pub struct Corpus {
    pub recordings: Vec<Transcribed>,
    /// How many recordings and utterances were left out for lack of a transcript.
    pub untranscribed: usize,
    pub unreadable: Vec<Unreadable>,
}

/// A recording whose transcript cannot be read.
pub struct Unreadable {
    pub recording: String,
    /// With the file and the cause.
    pub problem: String,
}

/// A recording with at least one utterance.
pub struct Transcribed {
    pub recording: Recording,
    pub utterances: Vec<Line>,
    /// The files beside it that have its name and a transcript's ending. None is written over.
    pub transcript_files: Vec<PathBuf>,
}

/// One utterance.
pub struct Line {
    /// Its key in a data directory. Other utterances have no name of their own.
    pub key: Option<String>,
    pub speaker: String,
    pub text: String,
    /// In seconds.
    pub start: f64,
    /// `None` for the end of the recording.
    pub end: Option<f64>,
    pub channel: Channel,
}

#[derive(Clone, Copy)]
pub enum Channel {
    /// Counted from 0.
    Numbered(usize),
    /// That of the later half of a TextGrid's speakers: the second of two, and otherwise the first.
    RightIfStereo,
}

impl Line {
    fn whole_recording(speaker: String, text: String) -> Self {
        Self {
            key: None,
            speaker,
            text,
            start: 0.0,
            end: None,
            channel: Channel::Numbered(0),
        }
    }
}

impl Transcribed {
    /// What messages call one of its utterances.
    pub fn name_of(&self, line: &Line) -> String {
        let recording = &self.recording.name;
        match (&line.key, line.end) {
            (Some(key), _) => key.clone(),
            (None, Some(_)) => format!("{recording} ({} at {:.2} s)", line.speaker, line.start),
            (None, None) => recording.clone(),
        }
    }
}

/// Finds the recordings that `argument` names. One without a transcript gets a warning, and one
/// whose transcript cannot be read counts as a failure. It fails if none is left.
pub fn read(batch: &Batch, argument: &str, speaker_characters: Option<u32>) -> Result<Corpus> {
    let context = &batch.job.context;
    let recordings = batch.find(&[argument.to_owned()])?;
    let is_data_dir = recordings
        .iter()
        .any(|recording| !recording.parts.is_empty());
    let mut reader = Reader {
        context,
        speaker_characters,
        texts: HashMap::new(),
        listings: HashMap::new(),
        untranscribed: 0,
    };
    if is_data_dir {
        reader.read_texts(&Path::new(argument).join("text"))?;
    }

    let mut transcribed = Vec::new();
    let mut unreadable = Vec::new();
    for recording in recordings {
        let transcript_files = reader.files_beside(&recording)?;
        let utterances = if is_data_dir {
            Ok(reader.of_parts(&recording.parts))
        } else {
            reader.of_files(&recording, &transcript_files)
        };
        match utterances {
            Ok(utterances) if utterances.is_empty() => {}
            Ok(utterances) => transcribed.push(Transcribed {
                recording,
                utterances,
                transcript_files,
            }),
            Err(error) => {
                let problem = error.to_string();
                batch.fail(&recording.name, error);
                unreadable.push(Unreadable {
                    recording: recording.name,
                    problem,
                });
            }
        }
    }
    if transcribed.is_empty() {
        let hint = if is_data_dir {
            "the file `text` needs a line for each utterance"
        } else {
            "each needs a .lab, .txt or .TextGrid file of the same name beside it"
        };
        let error = error!("no recording has a transcript that can be used");
        return Err(error.with_hint(hint).in_file(argument));
    }
    Ok(Corpus {
        recordings: transcribed,
        untranscribed: reader.untranscribed,
        unreadable,
    })
}

struct Reader<'a> {
    context: &'a Context,
    speaker_characters: Option<u32>,
    /// The transcripts of a data directory, by key.
    texts: HashMap<String, String>,
    /// For each folder that has been listed, its transcripts by their names without the ending.
    listings: HashMap<PathBuf, HashMap<OsString, Vec<PathBuf>>>,
    untranscribed: usize,
}

impl Reader<'_> {
    fn leave_out(&mut self, name: &str, reason: &str) {
        self.untranscribed += 1;
        warning!("Leaving out {}: {reason}", excerpt(name.as_bytes()));
    }

    fn read_texts(&mut self, path: &Path) -> Result<()> {
        for line in data_dir::read_lines(self.context, path)? {
            if self.texts.insert(line.key, line.value).is_some() {
                let error = error!("the key is listed twice").at_line(line.number);
                return Err(error.in_file(&path.to_string_lossy()));
            }
        }
        Ok(())
    }

    /// The utterances of a data directory. One without a speaker is its own.
    fn of_parts(&mut self, parts: &[Part]) -> Vec<Line> {
        let mut lines = Vec::new();
        for part in parts {
            let Some(text) = self
                .texts
                .remove(&part.name)
                .filter(|text| !text.is_empty())
            else {
                self.leave_out(&part.name, "the file `text` has no transcript for it");
                continue;
            };
            let speaker = self.speaker_in_name(&part.name).or(part.speaker.clone());
            lines.push(Line {
                key: Some(part.name.clone()),
                speaker: speaker.unwrap_or_else(|| part.name.clone()),
                text,
                start: part.segment.as_ref().map_or(0.0, |segment| segment.start),
                end: part.segment.as_ref().and_then(|segment| segment.end),
                channel: Channel::Numbered(part.channel().unwrap_or(0)),
            });
        }
        lines
    }

    /// The transcripts beside a recording, in the order of [`ENDINGS`].
    fn files_beside(&mut self, recording: &Recording) -> Result<Vec<PathBuf>> {
        let Some(path) = recording.path() else {
            return Ok(Vec::new());
        };
        let listing = self.listings.entry(folder_of(path).to_owned());
        let listing = listing.or_insert_with_key(|folder| list_transcripts(self.context, folder));
        let files = listing.get(path.file_stem().unwrap_or_default());
        let files = files.cloned().unwrap_or_default();
        for file in &files {
            // A transcript that is not read may be an earlier alignment, corrected by hand.
            self.context.protect(file)?;
        }
        Ok(files)
    }

    /// The utterances in the first of a recording's transcripts.
    fn of_files(&mut self, recording: &Recording, files: &[PathBuf]) -> Result<Vec<Line>> {
        let (Some(audio), Some(file)) = (recording.path(), files.first()) else {
            let source = recording.source.to_string();
            self.leave_out(
                &source,
                "it has no transcript: no .lab, .txt or .TextGrid of its name",
            );
            return Ok(Vec::new());
        };
        let mut lines = if has_ending(file, TEXTGRID) {
            of_tiers(TextGrid::read(self.context, file)?.tiers)
        } else {
            let text = self.context.read_text_file(file)?;
            vec![Line::whole_recording(self.speaker_of(audio), text)]
        };
        lines.retain(|line| !line.text.trim().is_empty());
        if lines.is_empty() {
            self.leave_out(&file.to_string_lossy(), "the transcript is empty");
        }
        Ok(lines)
    }

    fn speaker_in_name(&self, name: &str) -> Option<String> {
        Some(
            name.chars()
                .take(self.speaker_characters? as usize)
                .collect(),
        )
    }

    fn speaker_of(&self, audio: &Path) -> String {
        let stem = audio.file_stem().unwrap_or_default().to_string_lossy();
        self.speaker_in_name(&stem).unwrap_or_else(|| {
            // A folder such as `.` has its name only in its full path.
            let folder = folder_of(audio);
            let full_path = || std::fs::canonicalize(folder).ok();
            let name = folder.file_name().map(OsString::from);
            let name = name.or_else(|| full_path()?.file_name().map(OsString::from));
            name.unwrap_or_default().to_string_lossy().into_owned()
        })
    }
}

fn folder_of(file: &Path) -> &Path {
    let parent = file
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

fn has_ending(file: &Path, ending: &str) -> bool {
    file.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(ending))
}

fn list_transcripts(context: &Context, folder: &Path) -> HashMap<OsString, Vec<PathBuf>> {
    let entries = context.entries(folder);
    let mut by_stem: HashMap<OsString, Vec<PathBuf>> = HashMap::new();
    for ending in ENDINGS {
        // Opening a FIFO would wait for ever.
        for file in entries
            .iter()
            .filter(|file| has_ending(file, ending) && file.is_file())
        {
            let stem = file.file_stem().unwrap_or_default();
            by_stem
                .entry(stem.to_owned())
                .or_default()
                .push(file.clone());
        }
    }
    by_stem
}

/// Each interval of each speaker's tier.
fn of_tiers(tiers: Vec<Tier>) -> Vec<Line> {
    let speakers: Vec<&Tier> = tiers
        .iter()
        .filter(|tier| is_speaker(tier, &tiers))
        .collect();
    let mut lines = Vec::new();
    for (index, tier) in speakers.iter().enumerate() {
        let channel = if 2 * index >= speakers.len() {
            Channel::RightIfStereo
        } else {
            Channel::Numbered(0)
        };
        for interval in &tier.intervals {
            lines.push(Line {
                key: None,
                speaker: tier.name.trim().to_owned(),
                text: interval.text.clone(),
                start: interval.start.max(0.0),
                end: Some(interval.end),
                channel,
            });
        }
    }
    lines
}

/// A tier is a speaker's unless it holds notes, or the words or phones of an earlier alignment.
fn is_speaker(tier: &Tier, all: &[Tier]) -> bool {
    let name = tier.name.trim();
    let has_phones = |prefix: &str| {
        let mut prefixes = all
            .iter()
            .filter_map(|other| other.name.trim().strip_suffix("phones"));
        prefixes.any(|other| other == prefix)
    };
    let is_alignment =
        name.ends_with("phones") || name.strip_suffix("words").is_some_and(has_phones);
    !is_alignment && !name.eq_ignore_ascii_case("notes")
}
