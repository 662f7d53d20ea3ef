//! Every call that this back end makes to the operating system through `libc`.
//!
//! A port to a system that is not Unix needs another [`open_once`] and [`read_at`]. The other two
//! functions are only hints, and do nothing where the system lacks them.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What a file is opened for.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    /// A missing file is created. One that exists keeps its contents.
    Write,
}

/// Opens a file, and fails with `Interrupted` if a signal arrives meanwhile.
///
/// Opening a FIFO waits for its other end. The standard library goes on waiting after a signal, so
/// Ctrl-C could not end that wait.
pub fn open_once(path: &Path, access: Access) -> io::Result<File> {
    /// Anyone may read and write a new file, as far as the umask allows.
    const MODE: libc::c_uint = 0o666;

    let path = CString::new(path.as_os_str().as_bytes())?;
    let flags = match access {
        Access::Read => libc::O_RDONLY,
        Access::Write => libc::O_WRONLY | libc::O_CREAT,
    };
    // SAFETY: `path` ends in a zero byte, and outlives the call.
    let descriptor = unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, MODE) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

/// Reads from `offset` of `file` until `buffer` is full or the file ends, and returns the number of
/// bytes read. That many bytes at the start of `buffer` are then initialised.
///
/// The standard library's `read_at` takes only initialised memory, which costs a pass to zero it.
pub fn read_at<T>(file: &File, offset: u64, buffer: &mut [MaybeUninit<T>]) -> io::Result<usize> {
    /// Some systems refuse a read of 2 GiB or more.
    const MAX_BYTES_PER_CALL: usize = 1 << 30;

    let total = size_of_val(buffer);
    let start = buffer.as_mut_ptr().cast::<u8>();
    let mut filled = 0;
    while filled < total {
        let wanted = (total - filled).min(MAX_BYTES_PER_CALL);
        let position = (offset + filled as u64) as libc::off_t;
        // SAFETY: the `wanted` bytes from `filled` on lie inside `buffer`, and are only written.
        let outcome =
            unsafe { libc::pread(file.as_raw_fd(), start.add(filled).cast(), wanted, position) };
        match outcome {
            0 => break,
            count @ 1.. => filled += count as usize,
            _ => {
                let cause = io::Error::last_os_error();
                if cause.kind() != io::ErrorKind::Interrupted {
                    return Err(cause);
                }
            }
        }
    }
    Ok(filled)
}

/// Asks the system to back `buffer` with 2 MiB pages, as far as whole ones fit inside it.
#[cfg(target_os = "linux")]
pub fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;

    let start = buffer.as_mut_ptr().cast::<u8>();
    let bytes_before_first_page = start.align_offset(HUGE_PAGE);
    let pages = size_of_val(buffer).saturating_sub(bytes_before_first_page) / HUGE_PAGE;
    if pages > 0 {
        // SAFETY: the pages lie inside `buffer`, and this advice changes no contents.
        unsafe {
            let first_page = start.add(bytes_before_first_page);
            libc::madvise(first_page.cast(), pages * HUGE_PAGE, libc::MADV_HUGEPAGE);
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prefer_huge_pages<T>(_buffer: &mut [T]) {}

/// Returns the heap's free pages to the system. Packing a model frees its original weights, and
/// glibc would otherwise keep the holes that they leave.
pub fn release_unused() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
