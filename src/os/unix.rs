//! Linux, macOS and the other Unix systems.

use std::borrow::Cow;
use std::ffi::{CString, OsStr};
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::mem::MaybeUninit;
pub use std::os::fd::AsFd as Stream;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::{Access, FileId, FileStatus, Owner};

/// The files of the versions of cuBLAS whose signatures `cuda/blas.rs` declares, the preferred one first.
#[cfg(feature = "cuda")]
pub const CUBLAS_LIBRARIES: [&str; 2] = ["libcublas.so.13", "libcublas.so.12"];

/// The characters that a file's name cannot hold, besides separators and control characters.
pub const RESERVED_IN_NAMES: &[char] = &[];

/// Anyone may read and write a new file, as far as the umask allows.
const NEW_FILE_MODE: u32 = 0o666;

/// Opens a file, and fails with `Interrupted` if a signal arrives meanwhile.
///
/// Opening a FIFO waits for its other end. The standard library goes on waiting after a signal, so
/// Ctrl-C could not end that wait.
pub fn open_once(path: &Path, access: Access) -> io::Result<File> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let flags = match access {
        Access::Read => libc::O_RDONLY,
        Access::Write => libc::O_WRONLY | libc::O_CREAT,
    };
    // SAFETY: `path` ends in a zero byte, and outlives the call.
    let descriptor = unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, NEW_FILE_MODE) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

/// A file of its own for a standard stream.
pub fn duplicate(stream: impl Stream) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Writes to a [`duplicate`] of standard output.
pub fn write_standard_output(mut output: &File, bytes: &[u8]) -> io::Result<usize> {
    output.write(bytes)
}

/// Reads from `offset`, wherever the file's own position is.
pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// The same, and initialises as many bytes as it returns.
pub fn read_uninitialised_at(
    file: &File,
    offset: u64,
    buffer: &mut [MaybeUninit<u8>],
) -> io::Result<usize> {
    let start = buffer.as_mut_ptr().cast();
    // SAFETY: the bytes are those of `buffer`, and are only written.
    let count =
        unsafe { libc::pread(file.as_raw_fd(), start, buffer.len(), offset as libc::off_t) };
    usize::try_from(count).map_err(|_| io::Error::last_os_error())
}

pub fn status(file: &File) -> io::Result<Option<FileStatus>> {
    Ok(status_from(&file.metadata()?))
}

pub fn status_of_path(path: &Path) -> Option<FileStatus> {
    status_from(&path.metadata().ok()?)
}

fn status_from(metadata: &Metadata) -> Option<FileStatus> {
    metadata.is_file().then(|| FileStatus {
        id: FileId {
            device: metadata.dev(),
            inode: metadata.ino(),
        },
        len: metadata.len(),
        hard_links: metadata.nlink(),
        owner: Some(Owner {
            user: metadata.uid(),
            group: metadata.gid(),
        }),
    })
}

/// What a temporary file must be made with, to have the permissions of any other new file.
pub fn new_file_permissions() -> Option<Permissions> {
    Some(Permissions::from_mode(NEW_FILE_MODE))
}

/// Whether `path` names a stream, such as `/dev/stdout`, even if a regular file lies behind it.
pub fn names_stream(path: &Path) -> bool {
    let prefixes = ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"];
    prefixes.iter().any(|prefix| path.starts_with(prefix))
}

/// Makes a symbolic link.
pub fn link_to_file(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// The path that a table's key or a C string spells. `None` if the system can have no such name.
pub fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    Some(Path::new(OsStr::from_bytes(bytes)))
}

/// A file's name, with `/` for each of the system's separators.
pub fn with_forward_slashes(name: &str) -> Cow<'_, str> {
    Cow::Borrowed(name)
}

/// The system's own error for a full disk.
pub fn disk_full() -> io::Error {
    io::Error::from_raw_os_error(libc::ENOSPC)
}

/// Runs a command line in the system's shell.
pub fn shell(command_line: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command_line);
    shell
}

/// A number that changes in the child of a fork.
pub fn process_id() -> u32 {
    std::process::id()
}

/// `None` if there is no clock.
pub fn now() -> Option<Instant> {
    Some(Instant::now())
}
