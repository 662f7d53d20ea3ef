//! Where bytes go: a file, standard output, a command or memory.
//!
//! Every output is opened here, and is first checked against the context's claims.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::Context;
use super::claim::{OutputClaim, Replacement, WriteAs};
use super::draft::Draft;
use super::name::OutputName;
use super::shell::ShellCommand;
use super::source::retry_after_signals;
use super::table_file::TableFile;
use crate::error::{Error, ErrorKind, Result};
use crate::interrupt::Interrupt;
use crate::os::{self, Access, FileStatus, open_once};

pub struct Sink {
    destination: Destination,
    /// How many bytes the destination has taken, also of a write that failed midway.
    written: u64,
    interrupt: Interrupt,
}

enum Destination {
    /// A regular file that is written piece by piece.
    Table(TableFile),
    /// A regular file that appears whole or not at all.
    Draft {
        draft: Draft,
        allowed: Replacement,
    },
    /// A device or a FIFO.
    Special(File),
    Stdout {
        /// Held as a file, because the standard handle searches all that it writes for line ends.
        file: File,
        _claim: Option<Arc<OutputClaim>>,
    },
    Pipe(ShellCommand),
    Memory(Vec<u8>),
}

impl Sink {
    pub fn open(context: &Context, name: &OutputName, write_as: WriteAs) -> Result<Self> {
        let destination = match *name {
            OutputName::Stdout => Destination::stdout(context)?,
            OutputName::Pipe(command) => {
                Destination::Pipe(ShellCommand::to_write(context, command)?)
            }
            OutputName::File(path) => return Self::file(context, Path::new(path), write_as),
        };
        Ok(Self::new(destination, context.interrupt()))
    }

    pub fn file(context: &Context, path: &Path, write_as: WriteAs) -> Result<Self> {
        let is_whole_file = write_as != WriteAs::Stream;
        if is_whole_file && Draft::can_replace(path) {
            let allowed = check_path(context, path, write_as)?;
            let draft = Draft::beside(path).map_err(cannot_open)?;
            return Ok(Self::new(
                Destination::Draft { draft, allowed },
                context.interrupt(),
            ));
        }
        let mut destination = Destination::in_place(context, path)?;
        if is_whole_file && let Destination::Table(file) = &mut destination {
            file.begin()?;
        }
        Ok(Self::new(destination, context.interrupt()))
    }

    pub fn memory() -> Self {
        Self::new(Destination::Memory(Vec::new()), &Interrupt::default())
    }

    fn new(destination: Destination, interrupt: &Interrupt) -> Self {
        Self {
            destination,
            written: 0,
            interrupt: interrupt.clone(),
        }
    }

    /// All that was written, if the sink is in [`memory`](Self::memory).
    pub fn into_bytes(self) -> Option<Vec<u8>> {
        match self.destination {
            Destination::Memory(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The file, if it is a regular one that is written piece by piece.
    pub fn table_file(&mut self) -> Option<&mut TableFile> {
        match &mut self.destination {
            Destination::Table(file) => Some(file),
            _ => None,
        }
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    /// Writes all of `bytes`. After an error, some of them may have arrived.
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let count = self.write_some(bytes)?;
            bytes = &bytes[count..];
            if !bytes.is_empty() {
                // A signal shows as a short write, when it comes while a pipe is full.
                self.interrupt.check_now()?;
            }
        }
        Ok(())
    }

    /// Like [`write`](Self::write), but an error leaves none of `bytes` in a table's file.
    pub fn write_all_or_none(&mut self, bytes: &[u8]) -> Result<()> {
        if self.table_file().is_none() || bytes.is_empty() {
            return self.write(bytes);
        }
        let start = self.written;
        // There is one attempt only: at a limit on the file's size, a second would end the process.
        if self.write_some(bytes)? == bytes.len() {
            return Ok(());
        }
        self.cut_to(start)?;
        Err(Error::system("write", os::disk_full()))
    }

    /// Takes back all but the first `len` bytes of a table's file. Other sinks keep what they have.
    pub fn cut_to(&mut self, len: u64) -> Result<()> {
        if let Some(file) = self.table_file() {
            file.cut_to(len)
                .map_err(|cause| Error::system("take back a write that was cut short", cause))?;
            self.written = len;
        }
        Ok(())
    }

    /// Writes at least one of `bytes`, and returns how many.
    fn write_some(&mut self, bytes: &[u8]) -> Result<usize> {
        match retry_after_signals(&self.interrupt, || self.destination.write(bytes))? {
            Ok(0) => Err(self.explain(io::ErrorKind::WriteZero.into())),
            Ok(count) => {
                self.written += count as u64;
                Ok(count)
            }
            Err(cause) => Err(self.explain(cause)),
        }
    }

    fn explain(&mut self, cause: io::Error) -> Error {
        let is_closed = cause.kind() == io::ErrorKind::BrokenPipe;
        let error = Error::system("write", cause);
        match &mut self.destination {
            Destination::Stdout { .. } if is_closed => error.of_kind(ErrorKind::ClosedOutput),
            // The command's own failure says more than the broken pipe that it caused.
            Destination::Pipe(command) => command.finish().err().unwrap_or(error),
            _ => error,
        }
    }

    /// Waits for a command to succeed, or puts a whole file in place.
    pub fn finish(self) -> Result<()> {
        match self.destination {
            Destination::Pipe(mut command) => command.finish(),
            Destination::Draft { draft, allowed } => {
                allowed.check(draft.target(), draft.path())?;
                let failed = |cause| Error::system("put the new file in place", cause);
                if draft.target().exists() {
                    // Otherwise a power cut could lose the old bytes and the new ones together.
                    draft.file().sync_all().map_err(failed)?;
                }
                draft.put_in_place().map_err(failed)?;
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

impl Destination {
    fn stdout(context: &Context) -> Result<Self> {
        let file = os::duplicate(io::stdout()).map_err(cannot_open)?;
        let mut _claim = None;
        if let Some(status) = FileStatus::of(&file).map_err(cannot_open)? {
            let claims = context.claims();
            claims.check_output(&status, None, WriteAs::StandardOutput)?;
            _claim = Some(claims.claim_output(&status, None));
        }
        Ok(Self::Stdout { file, _claim })
    }

    /// Opens the file itself, and does not empty it.
    fn in_place(context: &Context, path: &Path) -> Result<Self> {
        check_path(context, path, WriteAs::Stream)?;
        let file = retry_after_signals(context.interrupt(), || open_once(path, Access::Write))?
            .map_err(cannot_open)?;
        let Some(status) = FileStatus::of(&file).map_err(cannot_open)? else {
            return Ok(Self::Special(file));
        };
        let claims = context.claims();
        let claim = claims.claim_output(&status, Some(path));
        Ok(Self::Table(TableFile::new(file, path, claims, claim)))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Table(file) => file.write(bytes),
            Self::Draft { draft, .. } => draft.file().write(bytes),
            Self::Special(file) => file.write(bytes),
            Self::Stdout { file, .. } => os::write_standard_output(file, bytes),
            Self::Pipe(command) => command.write(bytes),
            Self::Memory(held) => held.write(bytes),
        }
    }
}

/// Fails if `path` may not be written, and otherwise says what may take its place.
fn check_path(context: &Context, path: &Path, write_as: WriteAs) -> Result<Replacement> {
    match FileStatus::of_path(path) {
        Some(status) => context.claims().check_output(&status, Some(path), write_as),
        None => Ok(Replacement::Anything),
    }
}

fn cannot_open(cause: io::Error) -> Error {
    Error::system("open it for writing", cause)
}
