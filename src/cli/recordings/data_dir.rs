//! Kaldi's data directories. Each file has a line for each key.
//!
//! ```text
//! wav.scp     call1 audio/call1.wav       a recording, and its extended file name
//! segments    call1-a call1 0.5 3.2       optional: an utterance, and where it lies
//! utt2spk     call1-a anna                optional: an utterance, and its speaker
//! ```

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::find::Found;
use super::{Batch, Part, Source};
use crate::cli::audio::segments::Segment;
use crate::error::{Result, ensure, error};
use crate::io::Context;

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
pub(super) fn read_script(batch: &Batch, name: &str) -> Result<Vec<Found>> {
    let mut keys = HashSet::new();
    let mut recordings = Vec::new();
    for (key, location) in batch.job.context.read_script(name)? {
        if !keys.insert(key.clone()) {
            return Err(error!("the key is listed twice").at_key(key).in_file(name));
        }
        recordings.push(Found {
            name: key.to_string(),
            source: Source::Extended(location),
            parts: Vec::new(),
        });
    }
    Ok(recordings)
}

/// The recordings of a data directory that have an utterance.
pub(super) fn read(batch: &Batch, folder: &Path) -> Result<Vec<Found>> {
    let mut recordings = read_script(batch, &folder.join("wav.scp").to_string_lossy())?;
    let segments = folder.join("segments");
    if segments.exists() {
        add_segments(batch, &segments, &mut recordings)?;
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
        let lines = read_lines(&batch.job.context, &utt2spk)?.into_iter();
        let speakers: HashMap<String, String> = lines.map(|line| (line.key, line.value)).collect();
        for part in recordings.iter_mut().flat_map(|found| &mut found.parts) {
            part.speaker = speakers.get(&part.name).cloned();
        }
    }
    Ok(recordings)
}

/// Gives each recording its utterances. A line that cannot be used is a failure of its own.
fn add_segments(batch: &Batch, path: &Path, recordings: &mut [Found]) -> Result<()> {
    let mut by_name: HashMap<String, &mut Found> = HashMap::new();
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
    for line in read_lines(&batch.job.context, path)? {
        if let Err(error) = add(&line) {
            let error = error.at_line(line.number).in_file(&path.to_string_lossy());
            batch.fail(&line.key, error);
        }
    }
    Ok(())
}
