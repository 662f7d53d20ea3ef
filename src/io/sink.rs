//! Where bytes go: a file, standard output or a command.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::Context;
use super::name::OutputName;
use super::shell::ShellCommand;
use super::source::retry_after_signals;
use crate::cpu::{Access, open_once};
use crate::error::{Error, ErrorKind, Result};

pub enum Sink {
    File(File),
    /// Takes the place of `target` when finished, and vanishes otherwise.
    Replacement {
        draft: NamedTempFile,
        target: PathBuf,
    },
    /// Held as a file, because the standard handle searches all that it writes for line ends.
    Stdout(File),
    Pipe(ShellCommand),
    Memory(Vec<u8>),
}

fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|about| about.is_file())
}

impl Sink {
    pub fn open(context: &Context, name: &OutputName, replace_when_whole: bool) -> Result<Self> {
        let sink = match *name {
            OutputName::Stdout => io::stdout()
                .as_fd()
                .try_clone_to_owned()
                .map(|handle| Self::Stdout(handle.into())),
            OutputName::Pipe(command) => Ok(Self::Pipe(ShellCommand::to_write(context, command)?)),
            OutputName::File(path) if replace_when_whole => Self::replacement(Path::new(path)),
            OutputName::File(path) => {
                let open = || open_once(Path::new(path), Access::Write);
                retry_after_signals(context.interrupt(), open)?.and_then(|file| {
                    if is_regular(&file) {
                        file.set_len(0)?;
                    }
                    Ok(Self::File(file))
                })
            }
        };
        sink.map_err(|cause| Error::system("open it for writing", cause))
    }

    /// A file that takes the place of `path` once it is whole.
    pub fn replacing(path: &Path) -> Result<Self> {
        Self::replacement(path).map_err(|cause| Error::system("open it for writing", cause))
    }

    fn replacement(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        // `/dev/stdout` may lead to a regular file, which the shell holds open.
        let is_special = path.starts_with("/dev/fd")
            || path.starts_with("/proc")
            || path == Path::new("/dev/stdout");
        let is_dangling_link = existing.is_none() && path.is_symlink();
        if is_special || is_dangling_link || existing.as_ref().is_some_and(|about| !about.is_file())
        {
            return File::create(path).map(Self::File);
        }
        // `final.mdl` is often a link, which must stay one.
        let target = if existing.is_some() {
            fs::canonicalize(path)?
        } else {
            std::path::absolute(path)?
        };
        let folder = target.parent().unwrap_or(Path::new("/"));
        let ordinary = Permissions::from_mode(0o666);
        let draft = tempfile::Builder::new()
            .prefix(".jebena-")
            .permissions(ordinary)
            .tempfile_in(folder)?;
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
            Self::Memory(held) => held.write_all(bytes),
            Self::Replacement { draft, .. } => draft.as_file_mut().write_all(bytes),
            Self::Pipe(shell) => shell.write_all(bytes),
        };
        outcome.map_err(|cause| self.failure(cause))
    }

    /// Leaves all of `bytes` in a file, or none.
    pub fn write_whole(&mut self, bytes: &[u8]) -> Result<()> {
        let Self::File(file) = self else {
            return self.write(bytes);
        };
        let Some(start) = file.stream_position().ok().filter(|_| is_regular(file)) else {
            return self.write(bytes);
        };
        // One attempt only: past a limit on the size, a second one would end the process.
        let written = file
            .write(bytes)
            .map_err(|cause| Error::system("write", cause))?;
        if written < bytes.len() {
            let undone = file
                .set_len(start)
                .and_then(|()| file.seek(SeekFrom::Start(start)));
            undone.map_err(|cause| Error::system("take back a write that was cut short", cause))?;
            return Err(Error::system(
                "write",
                io::Error::from_raw_os_error(libc::ENOSPC),
            ));
        }
        Ok(())
    }

    fn failure(&mut self, cause: io::Error) -> Error {
        let is_closed = cause.kind() == io::ErrorKind::BrokenPipe;
        let error = Error::system("write", cause);
        match self {
            Self::Stdout(_) if is_closed => error.of_kind(ErrorKind::ClosedOutput),
            Self::Pipe(shell) => shell.finish().err().unwrap_or(error),
            _ => error,
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::File(_) | Self::Stdout(_) | Self::Memory(_) => Ok(()),
            Self::Pipe(mut shell) => shell.finish(),
            Self::Replacement { draft, target } => {
                // After a power cut the name must not lead to bytes that never reached the disk, with the old ones gone.
                let synced = if target.exists() {
                    draft.as_file().sync_all()
                } else {
                    Ok(())
                };
                let placed = synced.and_then(|()| Ok(draft.persist(target)?));
                placed
                    .map(drop)
                    .map_err(|cause| Error::system("put the new file in place", cause))
            }
        }
    }
}
