//! Where results go: all to standard output, or each recording's to a file of its own in a folder.

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::{Batch, Recording};
use crate::cli::Job;
use crate::error::{Error, Result};
use crate::log::log;

pub struct Destination {
    job: Job,
    /// `None` for standard output.
    folder: Option<PathBuf>,
    extension: &'static str,
}

impl Destination {
    pub fn standard(job: &Job) -> Self {
        if !std::io::stdout().is_terminal() {
            job.progress.make_way_for_standard_output();
        }
        Self {
            job: job.clone(),
            folder: None,
            extension: "",
        }
    }

    /// A folder, which is made if it does not exist.
    pub fn folder(job: &Job, folder: impl AsRef<Path>, extension: &'static str) -> Result<Self> {
        make_folder(folder.as_ref())?;
        Ok(Self {
            job: job.clone(),
            folder: Some(folder.as_ref().to_owned()),
            extension,
        })
    }

    pub fn is_standard(&self) -> bool {
        self.folder.is_none()
    }

    /// The recording's own file, or `None` for standard output.
    pub fn path(&self, recording: &Recording) -> Option<PathBuf> {
        let stem = self.folder.as_ref()?.join(&recording.output_stem);
        let mut path = stem.into_os_string();
        path.push(".");
        path.push(self.extension);
        Some(path.into())
    }

    /// Whether the recording's file is there already. A file appears only once it is whole.
    pub fn has(&self, recording: &Recording) -> bool {
        self.path(recording).is_some_and(|path| path.is_file())
    }

    /// Leaves out each recording whose file is there already.
    pub fn drop_done(&self, recordings: &mut Vec<Recording>) {
        let found = recordings.len();
        recordings.retain(|recording| !self.has(recording));
        log!("{} of {found} are already done", found - recordings.len());
    }

    /// A file that the run has read is never written over.
    pub fn write(&self, recording: &Recording, text: &str) -> Result<()> {
        let Some(path) = self.path(recording) else {
            return self.print(text);
        };
        make_folder(path.parent().unwrap_or(Path::new("")))?;
        self.job.context.write_file(&path, text.as_bytes())
    }

    /// Writes a recording's result or reports its failure. If standard output fails, that ends the run.
    pub fn deliver(
        &self,
        batch: &Batch,
        recording: &Recording,
        text: Result<String>,
    ) -> Result<()> {
        let outcome = match text {
            Ok(text) if self.is_standard() => Ok(self.print(&text)?),
            Ok(text) => self.write(recording, &text),
            Err(error) => Err(error),
        };
        batch.count(&recording.name, outcome).map(drop)
    }

    /// Writes to standard output, which may be the terminal that shows the progress bar.
    pub fn print(&self, text: &str) -> Result<()> {
        let mut outcome = Ok(());
        let write = || outcome = self.job.context.write_bytes("-", text.as_bytes());
        self.job.progress.suspend(write);
        outcome
    }
}

/// Makes a folder and those above it, unless they exist.
pub fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|cause| Error::system("make the folder", cause).in_file(&folder.to_string_lossy()))
}
