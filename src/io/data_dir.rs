//! Kaldi's data directories. Each file has a line for each key.
//!
//! ```text
//! wav.scp     call1 audio/call1.wav       a recording, and its extended file name
//! segments    call1-a call1 0.5 3.2       optional: an utterance, and where it lies
//! utt2spk     call1-a anna                optional: an utterance, and its speaker
//! ```

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::segment::{MAX_OVERSHOOT_SECONDS, Segment};
use super::{Context, Wave};
use crate::error::{Error, Result, ensure, error};

/// A line of a `wav.scp`.
pub struct Listed {
    pub name: String,
    /// An extended file name.
    pub location: String,
    /// Its utterances. Empty if the `wav.scp` was read alone.
    pub parts: Vec<Part>,
}

/// An utterance of a Kaldi data directory.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    /// From `utt2spk`.
    pub speaker: Option<String>,
    /// From `segments`. Without that file an utterance is its whole recording.
    pub segment: Option<Segment>,
}

impl Part {
    /// Which samples of its recording it is. It fails if the recording is too short for that.
    pub fn samples(&self, wave: &Wave) -> Result<Range<usize>> {
        let Some(segment) = &self.segment else {
            return Ok(0..wave.channel(0).len());
        };
        segment.check_within(wave, MAX_OVERSHOOT_SECONDS)?;
        Ok(segment.samples(wave))
    }

    /// The channel that its line of `segments` names, if any.
    pub fn channel(&self) -> Option<usize> {
        self.segment.as_ref()?.channel
    }
}

/// A line of a file of a data directory.
pub struct Line {
    /// Counted from 1.
    pub number: usize,
    pub key: String,
    /// What follows the key, without white space around it.
    pub value: String,
}

/// The lines of a file such as `text` or `utt2spk`, apart from blank ones.
pub fn read_lines(context: &Context, path: &Path) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (line, number) in context.read_text_file(path)?.lines().zip(1..) {
        // Files that were joined with `cat` have their byte-order marks in the middle.
        let line = line.trim_start_matches('\u{feff}').trim_ascii();
        let is_space = |c: char| c.is_ascii_whitespace();
        let (key, value) = line.split_once(is_space).unwrap_or((line, ""));
        if !key.is_empty() {
            lines.push(Line {
                number,
                key: key.to_owned(),
                value: value.trim_ascii().to_owned(),
            });
        }
    }
    Ok(lines)
}

/// The recordings of a `wav.scp`.
pub fn read_script(context: &Context, name: &str) -> Result<Vec<Listed>> {
    let mut keys = HashSet::new();
    let mut recordings = Vec::new();
    for (key, location) in context.read_script(name)? {
        if !keys.insert(key.clone()) {
            return Err(error!("the key is listed twice").at_key(key).in_file(name));
        }
        recordings.push(Listed {
            name: key.to_string(),
            location,
            parts: Vec::new(),
        });
    }
    Ok(recordings)
}

/// The recordings of a data directory that have an utterance. For each line of `segments` that
/// cannot be used, `on_bad_line` gets the key and the error, and the reading goes on.
pub fn read(
    context: &Context,
    folder: &Path,
    on_bad_line: impl FnMut(&str, Error),
) -> Result<Vec<Listed>> {
    let mut recordings = read_script(context, &folder.join("wav.scp").to_string_lossy())?;
    let segments = folder.join("segments");
    if segments.exists() {
        add_segments(context, &segments, &mut recordings, on_bad_line)?;
        recordings.retain(|recording| !recording.parts.is_empty());
    } else {
        for recording in &mut recordings {
            recording.parts.push(Part {
                name: recording.name.clone(),
                speaker: None,
                segment: None,
            });
        }
    }

    let utt2spk = folder.join("utt2spk");
    if utt2spk.exists() {
        let lines = read_lines(context, &utt2spk)?.into_iter();
        let speakers: HashMap<String, String> = lines.map(|line| (line.key, line.value)).collect();
        for part in recordings.iter_mut().flat_map(|listed| &mut listed.parts) {
            part.speaker = speakers.get(&part.name).cloned();
        }
    }
    Ok(recordings)
}

/// Gives each recording its utterances.
fn add_segments(
    context: &Context,
    path: &Path,
    recordings: &mut [Listed],
    mut on_bad_line: impl FnMut(&str, Error),
) -> Result<()> {
    let mut by_name: HashMap<String, &mut Listed> = HashMap::new();
    for recording in recordings {
        by_name.insert(recording.name.clone(), recording);
    }
    let mut keys = HashSet::new();
    let mut add = |line: &Line| -> Result<()> {
        ensure!(keys.insert(line.key.clone()), "the key is listed twice");
        let words: Vec<&[u8]> = line
            .value
            .split_ascii_whitespace()
            .map(str::as_bytes)
            .collect();
        let segment = Segment::parse(&words)?;
        let Some(recording) = by_name.get_mut(&segment.recording.to_string()) else {
            return Err(error!("wav.scp has no recording {}", segment.recording));
        };
        recording.parts.push(Part {
            name: line.key.clone(),
            speaker: None,
            segment: Some(segment),
        });
        Ok(())
    };
    for line in read_lines(context, path)? {
        if let Err(error) = add(&line) {
            let error = error.at_line(line.number).in_file(&path.to_string_lossy());
            on_bad_line(&line.key, error);
        }
    }
    Ok(())
}
