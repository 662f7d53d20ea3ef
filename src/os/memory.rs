//! Hints about memory, and the limits on it. A hint does nothing where the system lacks it.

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

/// The same for a mapped file.
#[cfg(feature = "search")]
pub fn prefer_huge_pages_for_file(mapping: &memmap2::Mmap) {
    #[cfg(target_os = "linux")]
    let _ = mapping.advise(memmap2::Advice::HugePage);
    #[cfg(not(target_os = "linux"))]
    let _ = mapping;
}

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
    #[cfg(unix)]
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

    #[cfg(not(unix))]
    pub fn bytes(self) -> Option<usize> {
        None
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
