//! Where transcripts go: all to standard output, or each to a file of its own in a folder.

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::Recording;
use crate::cli::Job;
use crate::error::{Error, Result, ensure};
use crate::transcript::{Format, Renderer, Transcript};

/// Parses `--format`. Use it with `ignore_case = true`.
pub fn format_parser() -> impl TypedValueParser<Value = Format> {
    let values =
        Format::ALL.map(|format| PossibleValue::new(format.name()).aliases(format.alias()));
    PossibleValuesParser::new(values).try_map(|name| name.parse::<Format>())
}

/// It may be shared between threads.
pub struct Output {
    job: Job,
    format: Format,
    destination: Destination,
}

enum Destination {
    Standard(Mutex<Renderer>),
    Folder(PathBuf),
}

impl Output {
    /// Standard output, for these `recordings`. It fails if the format has room for only one.
    ///
    /// A line of text begins with its recording's name, unless that is standard input.
    pub fn standard(job: &Job, format: Format, recordings: &[Recording]) -> Result<Self> {
        ensure!(
            recordings.len() <= 1 || format.holds_several_recordings(),
            "--format={format} holds one recording, but there are {}; --output-dir=DIR gives each its own file",
            recordings.len()
        );
        let renderer = match recordings {
            [only] if only.is_standard_input() => Renderer::for_one_recording(format),
            _ => Renderer::for_named_recordings(format),
        };
        if !std::io::stdout().is_terminal() {
            job.progress.make_way_for_standard_output();
        }
        Ok(Self {
            job: job.clone(),
            format,
            destination: Destination::Standard(Mutex::new(renderer)),
        })
    }

    /// A folder, which is made if it does not exist.
    pub fn folder(job: &Job, format: Format, folder: impl AsRef<Path>) -> Result<Self> {
        make_folder(folder.as_ref())?;
        Ok(Self {
            job: job.clone(),
            format,
            destination: Destination::Folder(folder.as_ref().to_owned()),
        })
    }

    /// The recording's own file, or `None` for standard output.
    pub fn path(&self, recording: &Recording) -> Option<PathBuf> {
        let Destination::Folder(folder) = &self.destination else {
            return None;
        };
        let mut path = folder.join(&recording.output_stem).into_os_string();
        path.push(".");
        path.push(self.format.extension());
        Some(path.into())
    }

    /// Whether the recording's file is there already. A file appears only once it is whole.
    pub fn has(&self, recording: &Recording) -> bool {
        self.path(recording).is_some_and(|path| path.is_file())
    }

    /// Whether [`write`](Self::write) may be given one recording in several parts.
    pub fn can_grow(&self) -> bool {
        matches!(self.destination, Destination::Standard(_)) && self.format.can_grow()
    }

    /// Writes a recording's transcript. A file that the run has read is never written over.
    pub fn write(&self, recording: &Recording, transcript: &Transcript) -> Result<()> {
        if let Destination::Standard(renderer) = &self.destination {
            let mut renderer = renderer.lock().unwrap_or_else(PoisonError::into_inner);
            return self.print(&renderer.render(transcript));
        }
        let path = self.path(recording).unwrap_or_default();
        make_folder(path.parent().unwrap_or(Path::new("")))?;
        let text = transcript.render(self.format);
        self.job.context.write_file(&path, text.as_bytes())
    }

    /// Writes to standard output, which may be the terminal that shows the progress bar.
    fn print(&self, text: &str) -> Result<()> {
        let mut outcome = Ok(());
        let write = || outcome = self.job.context.write_bytes("-", text.as_bytes());
        self.job.progress.suspend(write);
        outcome
    }
}

fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|cause| Error::system("make the folder", cause).in_file(&folder.to_string_lossy()))
}
