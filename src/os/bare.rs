//! No operating system, as in a browser. Files come from memory, and all else fails with `Unsupported`.
//!
//! See `unix.rs` for each function's job.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, ErrorKind::Unsupported};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::FileStatus;
pub use super::not_unix::{
    new_file_permissions, open_once, path_from_bytes, process_id, read_uninitialised_at,
};

pub const RESERVED_IN_NAMES: &[char] = &[];

pub trait Stream {}

impl Stream for io::Stdin {}
impl Stream for io::Stdout {}

pub fn duplicate(_stream: impl Stream) -> io::Result<File> {
    Err(Unsupported.into())
}

pub fn write_standard_output(_output: &File, _bytes: &[u8]) -> io::Result<usize> {
    Err(Unsupported.into())
}

pub fn read_at(_file: &File, _offset: u64, _buffer: &mut [u8]) -> io::Result<usize> {
    Err(Unsupported.into())
}

pub fn status(_file: &File) -> io::Result<Option<FileStatus>> {
    Err(Unsupported.into())
}

pub fn status_of_path(_path: &Path) -> Option<FileStatus> {
    None
}

pub fn names_stream(_path: &Path) -> bool {
    false
}

pub fn link_to_file(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(Unsupported.into())
}

pub fn with_forward_slashes(name: &str) -> Cow<'_, str> {
    Cow::Borrowed(name)
}

pub fn disk_full() -> io::Error {
    io::ErrorKind::StorageFull.into()
}

/// The standard library refuses to start it.
pub fn shell(command_line: &str) -> Command {
    Command::new(command_line)
}

pub fn now() -> Option<Instant> {
    None
}
