//! Where bytes come from: a file, standard input, a command or memory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use bytemuck::Pod;

use super::Context;
use super::files::SharedBytes;
use super::name::InputName;
use crate::cpu::memory;
use crate::error::{Error, Result, bail, ensure, error};
use crate::interrupt::Interrupt;

pub enum Source {
    /// `len` is known for regular files only.
    File {
        file: File,
        path: String,
        len: Option<u64>,
        /// Kept here, because forked processes share the one that the system keeps.
        position: u64,
    },
    Stdin,
    Memory(io::Cursor<SharedBytes>),
    Pipe(Shell),
}

impl Source {
    pub fn open(context: &Context, name: &InputName) -> Result<Self> {
        match *name {
            InputName::Stdin => Ok(Self::Stdin),
            InputName::Pipe(command) => {
                Shell::start(context, command, Stdio::inherit(), Stdio::piped()).map(Self::Pipe)
            }
            InputName::File { path, .. } => Self::file(Path::new(path)),
        }
    }

    pub fn file(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy().into_owned();
        let file =
            File::open(path).map_err(|cause| Error::system("open it", cause).in_file(&name))?;
        let regular = file.metadata().ok().filter(|metadata| metadata.is_file());
        Ok(Self::File {
            file,
            path: name,
            len: regular.map(|metadata| metadata.len()),
            position: 0,
        })
    }

    /// Returns 0 only at the end.
    pub fn read(&mut self, buffer: &mut [u8], interrupt: &Interrupt) -> Result<usize> {
        interrupt.check()?;
        loop {
            let outcome = match self {
                Self::File {
                    file,
                    len: Some(_),
                    position,
                    ..
                } => file
                    .read_at(buffer, *position)
                    .inspect(|&count| *position += count as u64),
                Self::File { file, .. } => file.read(buffer),
                Self::Memory(bytes) => bytes.read(buffer),
                Self::Stdin => io::stdin().read(buffer),
                Self::Pipe(shell) => shell
                    .0
                    .stdout
                    .as_mut()
                    .map_or(Ok(0), |pipe| pipe.read(buffer)),
            };
            match outcome {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {
                    interrupt.check_now()?
                }
                outcome => return outcome.map_err(|cause| Error::system("read it", cause)),
            }
        }
    }

    /// Up to `count` values from byte `start` of a regular file. Reading goes on after them.
    pub fn values_at<T: Pod>(&mut self, start: u64, count: usize) -> Result<Vec<T>> {
        let Self::File {
            file,
            len: Some(_),
            position,
            ..
        } = self
        else {
            bail!("it is not a regular file")
        };

        let values = memory::read_values(file, start, count)?;
        *position = start + size_of_val(&values[..]) as u64;
        Ok(values)
    }
}

/// A running shell command.
pub struct Shell(pub Child);

impl Shell {
    pub fn start(context: &Context, command: &str, stdin: Stdio, stdout: Stdio) -> Result<Self> {
        context.check_pipe(command)?;
        let child = Command::new("/bin/sh")
            .arg("-c")
            .arg(command)
            .stdin(stdin)
            .stdout(stdout)
            .spawn();
        Ok(Self(child.map_err(|cause| {
            error!("cannot start the command \"{command}\": {cause}")
        })?))
    }

    /// Closes our end of the pipe and waits for the command's verdict.
    pub fn finish(&mut self) -> Result<()> {
        self.0.stdout = None;
        let status = self
            .0
            .wait()
            .map_err(|cause| error!("cannot wait for the pipe's command: {cause}"))?;
        ensure!(status.success(), "the pipe's command failed ({status})");
        Ok(())
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        // A command that we walk away from dies of its broken pipe, which is no fault of its own.
        let _ = self.finish();
    }
}
