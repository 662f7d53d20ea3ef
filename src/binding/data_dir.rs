//! A Kaldi data directory as one list of utterances.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use crate::error::{Result, error};
use crate::io::segment::{MAX_OVERSHOOT_SECONDS, Segment};
use crate::io::{Context, Key, Wave, data_dir};

/// All that a data directory says of one utterance.
pub struct DataUtterance {
    pub key: String,
    /// The key in `wav.scp`.
    pub recording: String,
    /// The extended file name that `wav.scp` gives.
    pub location: String,
    pub start: f64,
    /// `None` for the end of the recording.
    pub end: Option<f64>,
    pub channel: Option<usize>,
    pub speaker: Option<String>,
    pub text: Option<String>,
}

/// The utterances, recording by recording. Fails on the first line that cannot be used.
pub fn read_data_dir(context: &Context, folder: &Path) -> Result<Vec<DataUtterance>> {
    let mut first_error = None;
    let recordings = data_dir::read(context, folder, |_, error| {
        first_error.get_or_insert(error);
    })?;
    if let Some(error) = first_error {
        return Err(error);
    }

    let mut texts = read_texts(context, &folder.join("text"))?;
    let mut utterances = Vec::new();
    for recording in recordings {
        for part in recording.parts {
            let segment = part.segment.as_ref();
            utterances.push(DataUtterance {
                recording: recording.name.clone(),
                location: recording.location.clone(),
                start: segment.map_or(0.0, |segment| segment.start),
                end: segment.and_then(|segment| segment.end),
                channel: part.channel(),
                text: texts.remove(&part.name),
                speaker: part.speaker,
                key: part.name,
            });
        }
    }
    Ok(utterances)
}

/// The text of each utterance. There are none if the file is absent.
fn read_texts(context: &Context, path: &Path) -> Result<HashMap<String, String>> {
    let mut texts = HashMap::new();
    if !path.exists() {
        return Ok(texts);
    }
    for line in data_dir::read_lines(context, path)? {
        if texts.insert(line.key, line.value).is_some() {
            let error = error!("the key is listed twice").at_line(line.number);
            return Err(error.in_file(&path.to_string_lossy()));
        }
    }
    Ok(texts)
}

/// The samples of `wave` that `extract-segments` takes. Fails if the recording is too short.
pub fn segment_samples(
    wave: &Wave,
    recording: &str,
    start: f64,
    end: Option<f64>,
) -> Result<Range<usize>> {
    let segment = Segment {
        recording: Key::new(recording),
        start,
        end,
        channel: None,
    };
    segment.check_within(wave, MAX_OVERSHOOT_SECONDS)?;
    match end {
        Some(_) => Ok(segment.samples(wave)),
        // A duration in seconds is rounded, which could lose the last samples of a long recording.
        None => Ok(segment.samples(wave).start..wave.channel(0).len()),
    }
}
