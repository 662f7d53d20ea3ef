//! Where bytes come from: a file, standard input, a command or memory.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use super::Context;
use super::claim::InputClaim;
use super::files::SharedBytes;
use super::name::InputName;
use super::shell::ShellCommand;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::os::{self, Access, FileId, FileStatus, open_once};

pub enum Source {
    Regular(RegularFile),
    /// A file that can only be read in order, such as a FIFO or a terminal.
    Special(File),
    Stdin {
        /// The shell may have redirected a regular file to it.
        _claim: InputClaim,
    },
    Memory(Cursor<SharedBytes>),
    Pipe(ShellCommand),
}

/// A file on a disk, which can be read at any position.
pub struct RegularFile {
    pub file: File,
    /// Its size when it was opened.
    pub len: u64,
    /// Where the next read begins. The system's own position is not used, because forked
    /// processes share it.
    pub position: u64,
    pub id: FileId,
    _claim: InputClaim,
}

impl Source {
    /// Opens `name` at its start, whatever its offset. Every input of a context is opened here,
    /// and a regular file is claimed, so that no output destroys it.
    pub fn open(context: &Context, name: &InputName) -> Result<Self> {
        match *name {
            InputName::Stdin => Ok(Self::Stdin {
                _claim: context.claim_input(FileId::of_stream(io::stdin()))?,
            }),
            InputName::Pipe(command) => ShellCommand::to_read(context, command).map(Self::Pipe),
            InputName::File { path, .. } => Self::file(context, Path::new(path)),
        }
    }

    /// Opens a file by its path, and claims it if it is a regular one.
    pub fn file(context: &Context, path: &Path) -> Result<Self> {
        let file = retry_after_signals(context.interrupt(), || open_once(path, Access::Read))?
            .map_err(|cause| Error::system("open it", cause).in_file(&path.to_string_lossy()))?;
        match FileStatus::of(&file) {
            Ok(Some(status)) => Ok(Self::Regular(RegularFile {
                file,
                len: status.len,
                position: 0,
                id: status.id,
                _claim: context.claim_input(Some(status.id))?,
            })),
            _ => Ok(Self::Special(file)),
        }
    }

    /// The size in bytes, which is known only for a regular file.
    pub fn file_len(&self) -> Option<u64> {
        match self {
            Self::Regular(regular) => Some(regular.len),
            _ => None,
        }
    }

    /// Reads what has arrived, waiting for at least one byte. Returns 0 only at the end.
    pub fn read(&mut self, buffer: &mut [u8], interrupt: &Interrupt) -> Result<usize> {
        interrupt.check()?;
        retry_after_signals(interrupt, || self.read_once(buffer))?
            .map_err(|cause| Error::system("read it", cause))
    }

    fn read_once(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Regular(regular) => {
                let count = os::read_at(&regular.file, regular.position, buffer)?;
                regular.position += count as u64;
                Ok(count)
            }
            Self::Special(file) => file.read(buffer),
            Self::Stdin { .. } => io::stdin().read(buffer),
            Self::Memory(bytes) => bytes.read(buffer),
            Self::Pipe(command) => command.read(buffer),
        }
    }
}

/// Repeats a system call whenever a signal cuts it short, unless `interrupt` then ends the work.
///
/// The outer error is the interruption, and the inner one is the call's own.
pub fn retry_after_signals<T>(
    interrupt: &Interrupt,
    mut call: impl FnMut() -> io::Result<T>,
) -> Result<io::Result<T>> {
    loop {
        match call() {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => interrupt.check_now()?,
            outcome => return Ok(outcome),
        }
    }
}
