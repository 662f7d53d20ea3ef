//! The commands in names such as `gunzip -c feats.gz |` and `| gzip > feats.gz`.

use std::io::{self, Read, Write};
use std::process::{Child, Stdio};

use super::Context;
use crate::error::{Result, ensure, error};
use crate::os;

/// A running shell command, with a pipe to its input or from its output.
pub struct ShellCommand(Child);

impl ShellCommand {
    /// Starts a command whose output is read.
    pub fn to_read(context: &Context, command: &str) -> Result<Self> {
        Self::start(context, command, Stdio::inherit(), Stdio::piped())
    }

    /// Starts a command whose input is written.
    pub fn to_write(context: &Context, command: &str) -> Result<Self> {
        Self::start(context, command, Stdio::piped(), Stdio::inherit())
    }

    fn start(context: &Context, command: &str, stdin: Stdio, stdout: Stdio) -> Result<Self> {
        context.check_pipe(command)?;
        let child = os::shell(command)
            .stdin(stdin)
            .stdout(stdout)
            .spawn()
            .map_err(|cause| error!("cannot start the command \"{command}\": {cause}"))?;
        Ok(Self(child))
    }

    /// Reads from the command's output. Returns 0 once the pipe is closed.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0.stdout {
            Some(pipe) => pipe.read(buffer),
            None => Ok(0),
        }
    }

    /// Closes the pipe, waits for the command to end, and fails if the command did.
    pub fn finish(&mut self) -> Result<()> {
        // `wait` itself closes the pipe to the command's input.
        self.0.stdout = None;
        let status = self
            .0
            .wait()
            .map_err(|cause| error!("cannot wait for the pipe's command: {cause}"))?;
        ensure!(status.success(), "the pipe's command failed ({status})");
        Ok(())
    }
}

impl Write for ShellCommand {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0.stdin {
            Some(pipe) => pipe.write(bytes),
            None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for ShellCommand {
    fn drop(&mut self) {
        // A command whose output is left unread dies of the broken pipe, which is no failure.
        let _ = self.finish();
    }
}
