//! Every call that this back end makes to the operating system through `libc`.
//!
//! A port to a system that is not Unix needs another [`open_once`], [`read_at`] and [`Limit`]. The
//! other functions are only hints, and do nothing where the system lacks them.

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

/// Lets `malloc` make at most this many arenas, the heaps that it spreads threads over.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn set_max_arenas(count: usize) {
    let count = count.try_into().unwrap_or(libc::c_int::MAX);
    // SAFETY: it takes no pointer, and affects only arenas that are yet to be made.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, count);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn set_max_arenas(_count: usize) {}

/// A limit on the memory of this process.
#[derive(Clone, Copy)]
pub enum Limit {
    /// `ulimit -v`, which counts all addresses that are reserved.
    AddressSpace,
    /// `ulimit -d`, which counts the private memory that can be written.
    Data,
}

impl Limit {
    /// `None` if this limit is not set.
    pub fn bytes(self) -> Option<usize> {
        let resource = match self {
            Self::AddressSpace => libc::RLIMIT_AS,
            Self::Data => libc::RLIMIT_DATA,
        };
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: `limit` is a valid place for the answer.
        let status = unsafe { libc::getrlimit(resource, &mut limit) };
        if status != 0 || limit.rlim_cur == libc::RLIM_INFINITY {
            return None;
        }
        usize::try_from(limit.rlim_cur).ok()
    }

    /// The bytes that count against this limit at present, or 0 on a system that does not tell.
    pub fn bytes_used(self) -> usize {
        let label = match self {
            Self::AddressSpace => "VmSize:",
            Self::Data => "VmData:",
        };
        // Its lines look like `VmSize:    8204 kB`.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let value = status.lines().find_map(|line| line.strip_prefix(label));
        let number = value.unwrap_or_default().trim_end_matches("kB").trim();
        let kib: usize = number.parse().unwrap_or(0);
        kib * 1024
    }
}
