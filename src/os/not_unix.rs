//! What Windows and a bare system do alike, with the standard library alone. See `unix.rs` for each function's job.

use std::fs::{File, Permissions};
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

use super::{Access, read_at};

/// There are no signals.
pub fn open_once(path: &Path, access: Access) -> io::Result<File> {
    match access {
        Access::Read => File::open(path),
        Access::Write => File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path),
    }
}

pub fn read_uninitialised_at(
    file: &File,
    offset: u64,
    buffer: &mut [MaybeUninit<u8>],
) -> io::Result<usize> {
    buffer.fill(MaybeUninit::new(0));
    // SAFETY: the bytes are those of `buffer`, and have just been initialised.
    let zeros = unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), buffer.len()) };
    read_at(file, offset, zeros)
}

/// A new file takes its permissions from its folder.
pub fn new_file_permissions() -> Option<Permissions> {
    None
}

/// Names are Unicode, so the bytes must be UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    str::from_utf8(bytes).ok().map(Path::new)
}

/// There are no forks.
pub fn process_id() -> u32 {
    0
}
