//! All that differs between operating systems.
//!
//! Each system has one file, and each of those defines the names that are exported below. They are documented in
//! `unix.rs`. `bare.rs` is for WebAssembly in a browser, which has no files, processes, threads or clock.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "bare.rs")]
mod system;

#[cfg(not(unix))]
mod not_unix;

pub mod memory;

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

#[cfg(feature = "cuda")]
pub use system::CUBLAS_LIBRARIES;
pub use system::{
    RESERVED_IN_NAMES, disk_full, duplicate, link_to_file, names_stream, new_file_permissions, now,
    open_once, path_from_bytes, process_id, read_at, shell, with_forward_slashes,
    write_standard_output,
};

/// What a file is opened for.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    /// A missing file is created. One that exists keeps its contents.
    Write,
}

/// A regular file, under any of its names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// `None` unless there is a regular file at `path`.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        Some(FileStatus::of_path(path.as_ref())?.id)
    }

    /// The regular file behind a standard stream, if the shell has redirected it.
    pub fn of_stream(stream: impl system::Stream) -> Option<Self> {
        let file = duplicate(stream).ok()?;
        Some(FileStatus::of(&file).ok()??.id)
    }
}

/// What the system knows of a regular file.
pub struct FileStatus {
    pub id: FileId,
    pub len: u64,
    pub hard_links: u64,
    /// `None` on a system that does not tell.
    pub owner: Option<Owner>,
}

#[derive(PartialEq)]
pub struct Owner {
    user: u32,
    group: u32,
}

impl FileStatus {
    /// `None` for a pipe or a device, whose bytes an output cannot destroy.
    pub fn of(file: &File) -> io::Result<Option<Self>> {
        system::status(file)
    }

    /// `None` also if nothing is there. Links are followed.
    pub fn of_path(path: &Path) -> Option<Self> {
        system::status_of_path(path)
    }
}

/// Reads from `offset` of `file` until `buffer` is full or the file ends, and returns the number of
/// bytes read. That many bytes at the start of `buffer` are then initialised.
///
/// [`read_at`] takes only initialised memory, which costs a pass to zero it.
pub fn fill_at(file: &File, offset: u64, buffer: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    /// Some systems refuse a read of 2 GiB or more.
    const MAX_BYTES_PER_CALL: usize = 1 << 30;

    let mut filled = 0;
    while filled < buffer.len() {
        let wanted = (buffer.len() - filled).min(MAX_BYTES_PER_CALL);
        let room = &mut buffer[filled..][..wanted];
        match system::read_uninitialised_at(file, offset + filled as u64, room) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(filled)
}
