//! Where bytes go: a file, standard output or a command.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tempfile::NamedTempFile;

use super::name::OutputName;
use super::source::Shell;
use crate::error::{Cause, Error, Result, error};

pub enum Sink {
    File(File),
    /// Takes the place of `target` when finished, and vanishes otherwise.
    Replacement {
        draft: NamedTempFile,
        target: PathBuf,
    },
    /// Held as a file, because the standard handle searches all that it writes for line ends.
    Stdout(File),
    Pipe(Shell),
}

impl Sink {
    pub fn open(name: &OutputName, replace_when_whole: bool) -> Result<Self> {
        let sink = match *name {
            OutputName::Stdout => io::stdout().as_fd().try_clone_to_owned().map(|handle| Self::Stdout(handle.into())),
            OutputName::Pipe(command) => Ok(Self::Pipe(Shell::start(command, Stdio::piped(), Stdio::inherit())?)),
            OutputName::File(path) if replace_when_whole => Self::replacement(Path::new(path)),
            OutputName::File(path) => File::create(path).map(Self::File),
        };
        sink.map_err(|cause| error!("cannot open it for writing: {cause}"))
    }

    fn replacement(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        // `/dev/stdout` may lead to a regular file, which the shell holds open.
        let is_special = path.starts_with("/dev/fd") || path.starts_with("/proc") || path == Path::new("/dev/stdout");
        let is_dangling_link = existing.is_none() && path.is_symlink();
        if is_special || is_dangling_link || existing.as_ref().is_some_and(|about| !about.is_file()) {
            return File::create(path).map(Self::File);
        }
        // `final.mdl` is often a link, which must stay one.
        let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let folder = target.parent().unwrap_or(Path::new("/"));
        let ordinary = Permissions::from_mode(0o666);
        let draft = tempfile::Builder::new().prefix(".jebena-").permissions(ordinary).tempfile_in(folder)?;
        if let Some(about) = existing {
            // Renaming needs no right to the file itself, so ask for that right as an ordinary write would.
            File::options().write(true).open(&target)?;
            draft.as_file().set_permissions(about.permissions())?;
        }
        Ok(Self::Replacement { draft, target })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let outcome = match self {
            Self::File(file) | Self::Stdout(file) => file.write_all(bytes),
            Self::Replacement { draft, .. } => draft.as_file_mut().write_all(bytes),
            Self::Pipe(shell) => shell.0.stdin.as_mut().map_or(Ok(()), |pipe| pipe.write_all(bytes)),
        };
        outcome.map_err(|cause| self.failure(&cause))
    }

    fn failure(&mut self, cause: &io::Error) -> Error {
        let error = error!("cannot write: {cause}");
        match self {
            Self::Stdout(_) if cause.kind() == io::ErrorKind::BrokenPipe => error.caused_by(Cause::ClosedStdout),
            Self::Pipe(shell) => shell.finish().err().unwrap_or(error),
            _ => error,
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::File(_) | Self::Stdout(_) => Ok(()),
            Self::Pipe(mut shell) => shell.finish(),
            Self::Replacement { draft, target } => {
                draft.persist(target).map(drop).map_err(|cause| error!("cannot put the new file in place: {cause}"))
            }
        }
    }
}
