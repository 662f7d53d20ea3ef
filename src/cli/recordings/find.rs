//! From the arguments of a command line to the recordings that they name.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::{Batch, Part, Recording, Source, names};
use crate::audio::Format;
use crate::error::{Error, Result, error};
use crate::io::data_dir::{self, Listed};
use crate::io::is_read_specifier;

/// A file in a folder with one of these endings is taken for audio, so that a damaged one is
/// reported. Any other is taken if its first bytes are those of audio.
const AUDIO_EXTENSIONS: [&str; 13] = [
    "aac", "aif", "aifc", "aiff", "flac", "m4a", "mp3", "mp4", "oga", "ogg", "opus", "sph", "wav",
];
/// Enough for [`Format::is_audio`].
const HEAD_BYTES: usize = 16;

/// A recording that does not have its final name yet.
pub struct Found {
    /// The name that it gets if no other recording wants the same.
    pub name: String,
    pub source: Source,
    pub parts: Vec<Part>,
}

pub fn recordings(batch: &Batch, arguments: &[String]) -> Result<Vec<Recording>> {
    let mut found = Vec::new();
    for argument in arguments {
        match of_argument(batch, argument) {
            Ok(more) => found.extend(more),
            // There is nothing to go on with, so the cause is the run's own error.
            Err(error) if arguments.len() == 1 => return Err(error),
            Err(error) => batch.fail(argument, error),
        }
    }
    // A file that is named twice is done once. A `wav.scp` may well give one file several keys.
    let mut files = HashSet::new();
    found.retain(|found| match &found.source {
        Source::File(path) => files.insert(path.clone()),
        Source::Extended(_) => true,
    });
    for path in &files {
        batch.job.context.protect(path)?;
    }
    Ok(names::assign(found))
}

fn of_argument(batch: &Batch, argument: &str) -> Result<Vec<Found>> {
    let context = &batch.job.context;
    let path = Path::new(argument);
    let stream = |name: &str| Found {
        name: name.to_owned(),
        source: Source::Extended(argument.to_owned()),
        parts: Vec::new(),
    };
    let found = if argument == "-" {
        vec![stream("stdin")]
    } else if path.join("wav.scp").is_file() {
        let fail = |key: &str, error| batch.fail(key, error);
        of_listed(data_dir::read(context, path, fail)?)
    } else if path.is_dir() {
        in_folder(batch, path)?
    } else if path.extension().is_some_and(|ending| ending == "scp") && path.exists() {
        of_listed(data_dir::read_script(context, argument)?)
    } else if path.exists() {
        vec![file(path.to_owned(), path.parent().unwrap_or(path))]
    } else if let Some(script) = argument.strip_prefix("scp:") {
        of_listed(data_dir::read_script(context, script)?)
    } else if argument.trim_end().ends_with('|') {
        vec![stream("pipe")]
    } else {
        return Err(not_found(argument));
    };
    if found.is_empty() {
        return Err(error!("it holds no recordings").in_file(argument));
    }
    Ok(found)
}

fn of_listed(recordings: Vec<Listed>) -> Vec<Found> {
    let found = |listed: Listed| Found {
        name: listed.name,
        source: Source::Extended(listed.location),
        parts: listed.parts,
    };
    recordings.into_iter().map(found).collect()
}

fn not_found(argument: &str) -> Error {
    let error = match fs::metadata(argument) {
        Err(cause) => Error::system("open it", cause),
        Ok(_) => error!("cannot open it"),
    };
    let error = error.in_file(argument);
    if argument.starts_with("--") {
        error.with_hint("options go before the arguments")
    } else if is_read_specifier(argument) {
        error.with_hint("the one kind of table that is taken here is scp:FILE")
    } else {
        error
    }
}

/// A file, which is named by its path below `folder`.
fn file(path: PathBuf, folder: &Path) -> Found {
    let below_folder = path.strip_prefix(folder).unwrap_or(&path);
    Found {
        name: below_folder.with_extension("").display().to_string(),
        source: Source::File(path),
        parts: Vec::new(),
    }
}

/// The audio files at any depth below `top`, sorted by path. Hidden files and folders are left out.
fn in_folder(batch: &Batch, top: &Path) -> Result<Vec<Found>> {
    let mut files = Vec::new();
    let mut unread = VecDeque::from([top.to_owned()]);
    let mut entered = HashSet::new();
    while let Some(folder) = unread.pop_front() {
        let entries = match enter(&folder, &mut entered) {
            Ok(entries) => entries,
            Err(error) if folder == top => return Err(error),
            Err(error) => {
                batch.fail(&folder.to_string_lossy(), error);
                continue;
            }
        };
        for path in entries {
            if path.is_dir() {
                unread.push_back(path);
            } else if is_audio(batch, &path) {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files.into_iter().map(|path| file(path, top)).collect())
}

/// The entries of a folder that are not hidden, sorted. There are none if the folder has been
/// `entered` before, by way of a link.
fn enter(folder: &Path, entered: &mut HashSet<PathBuf>) -> Result<Vec<PathBuf>> {
    let failed = |cause| Error::system("list it", cause).in_file(&folder.to_string_lossy());
    let real_path = fs::canonicalize(folder).map_err(failed)?;
    let mut entries = Vec::new();
    if !entered.insert(real_path) {
        return Ok(entries);
    }
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            entries.push(entry.path());
        }
    }
    entries.sort();
    Ok(entries)
}

fn is_audio(batch: &Batch, path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let has_audio_name = AUDIO_EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known));
    // Opening a FIFO would wait for ever. A link that leads nowhere is kept, to be reported.
    let is_special = path.exists() && !path.is_file();
    let begins_as_audio = || {
        let head = batch.job.context.first_bytes(path, HEAD_BYTES);
        head.is_some_and(|head| Format::is_audio(&head))
    };
    !is_special && (has_audio_name || begins_as_audio())
}
