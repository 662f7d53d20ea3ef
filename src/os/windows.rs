//! Windows. See `unix.rs` for each function's job.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
pub use std::os::windows::io::AsHandle as Stream;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Component, Path, Prefix};
use std::process::Command;
use std::time::Instant;

use windows_sys::Win32::Foundation::ERROR_DISK_FULL;
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_TYPE_DISK, GetFileInformationByHandle, GetFileType,
};

pub use super::not_unix::{
    new_file_permissions, open_once, path_from_bytes, process_id, read_uninitialised_at,
};
use super::{FileId, FileStatus};

#[cfg(feature = "cuda")]
pub const CUBLAS_LIBRARIES: [&str; 2] = ["cublas64_13.dll", "cublas64_12.dll"];

pub const RESERVED_IN_NAMES: &[char] = &['<', '>', ':', '"', '|', '?', '*'];

pub fn duplicate(stream: impl Stream) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

pub fn write_standard_output(mut output: &File, bytes: &[u8]) -> io::Result<usize> {
    if !output.is_terminal() {
        return output.write(bytes);
    }
    // A console would read the bytes in its own code page. The standard handle converts them from UTF-8.
    let mut console = io::stdout().lock();
    let count = console.write(bytes)?;
    console.flush()?;
    Ok(count)
}

pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

/// Stable Rust does not tell a file's identity here.
pub fn status(file: &File) -> io::Result<Option<FileStatus>> {
    let handle = file.as_raw_handle();
    // SAFETY: the handle is open as long as `file` is.
    if unsafe { GetFileType(handle) } != FILE_TYPE_DISK {
        return Ok(None);
    }
    let mut information = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: as above, and `information` is a valid place for the answer.
    if unsafe { GetFileInformationByHandle(handle, &mut information) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let join = |high: u32, low: u32| u64::from(high) << u32::BITS | u64::from(low);
    Ok(Some(FileStatus {
        id: FileId {
            device: information.dwVolumeSerialNumber.into(),
            inode: join(information.nFileIndexHigh, information.nFileIndexLow),
        },
        len: join(information.nFileSizeHigh, information.nFileSizeLow),
        hard_links: information.nNumberOfLinks.into(),
        owner: None,
    }))
}

pub fn status_of_path(path: &Path) -> Option<FileStatus> {
    /// Asks for neither reading nor writing, which another program may have barred.
    const NO_ACCESS: u32 = 0;

    // Opening a named pipe would use up a connection to it.
    if names_stream(path) {
        return None;
    }
    // A folder cannot be opened this way.
    let file = File::options().access_mode(NO_ACCESS).open(path).ok()?;
    status(&file).ok()?
}

/// The full paths of `NUL`, `CON` and named pipes begin with `\\.\`.
pub fn names_stream(path: &Path) -> bool {
    let full_path = std::path::absolute(path).unwrap_or_default();
    match full_path.components().next() {
        Some(Component::Prefix(prefix)) => matches!(prefix.kind(), Prefix::DeviceNS(_)),
        _ => false,
    }
}

/// It needs Developer Mode or an administrator.
pub fn link_to_file(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
}

pub fn with_forward_slashes(name: &str) -> Cow<'_, str> {
    Cow::Owned(name.replace('\\', "/"))
}

pub fn disk_full() -> io::Error {
    io::Error::from_raw_os_error(ERROR_DISK_FULL as i32)
}

pub fn shell(command_line: &str) -> Command {
    let mut shell = Command::new("cmd");
    // cmd has its own rules for quotes. With /S it takes off the outer pair, and leaves all others.
    shell.args(["/D", "/S", "/C"]);
    shell.raw_arg(format!("\"{command_line}\""));
    shell
}

pub fn now() -> Option<Instant> {
    Some(Instant::now())
}
