//! Writes transcripts to their destination, in a format.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::{Destination, Recording};
use crate::cli::Job;
use crate::error::{Result, ensure};
use crate::transcript::{Format, Renderer, Transcript};

/// Parses `--format`. Use it with `ignore_case = true`.
pub fn format_parser() -> impl TypedValueParser<Value = Format> {
    let values =
        Format::ALL.map(|format| PossibleValue::new(format.name()).aliases(format.alias()));
    PossibleValuesParser::new(values).try_map(|name| name.parse::<Format>())
}

/// It may be shared between threads.
pub struct Output {
    pub destination: Destination,
    format: Format,
    /// On standard output it goes on from one recording to the next. Each file starts from a copy.
    renderer: Mutex<Renderer>,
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
        Ok(Self {
            destination: Destination::standard(job),
            format,
            renderer: Mutex::new(renderer),
        })
    }

    /// A folder, which is made if it does not exist.
    pub fn folder(job: &Job, format: Format, folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            destination: Destination::folder(job, folder, format.extension())?,
            format,
            renderer: Mutex::new(Renderer::for_one_recording(format)),
        })
    }

    /// From now on a line of text names its speaker too.
    pub fn name_speakers(&mut self) {
        let renderer = self.renderer.get_mut();
        renderer
            .unwrap_or_else(PoisonError::into_inner)
            .names_speakers = true;
    }

    /// See [`Destination::path`].
    pub fn path(&self, recording: &Recording) -> Option<PathBuf> {
        self.destination.path(recording)
    }

    /// Whether [`write`](Self::write) may be given one recording in several parts.
    pub fn can_grow(&self) -> bool {
        self.destination.is_standard() && self.format.can_grow()
    }

    /// The next text for the destination.
    pub fn render(&self, transcript: &Transcript) -> String {
        let mut renderer = self.renderer.lock().unwrap_or_else(PoisonError::into_inner);
        if self.destination.is_standard() {
            renderer.render(transcript)
        } else {
            renderer.clone().render(transcript)
        }
    }

    /// Writes a recording's transcript. A file that the run has read is never written over.
    pub fn write(&self, recording: &Recording, transcript: &Transcript) -> Result<()> {
        self.destination.write(recording, &self.render(transcript))
    }
}
