//! Large buffers. Faulting them in 4 KiB at a time would cost more than reading a model does.

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;

use bytemuck::Pod;

use crate::error::{Error, Result, error};

const CACHE_LINE: usize = 64;

pub(crate) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let mut buffer = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| no_room::<T>(len))?;
    prefer_huge_pages(&mut buffer);
    Ok(buffer)
}

/// The `len` values at `offset` of a regular file, or those that it has. The memory is not zeroed first.
pub(crate) fn read_values<T: Pod>(file: &File, offset: u64, len: usize) -> Result<Vec<T>> {
    let mut values = Vec::<T>::new();
    values
        .try_reserve_exact(len)
        .map_err(|_| no_room::<T>(len))?;
    let room = &mut values.spare_capacity_mut()[..len];
    prefer_huge_pages(room);
    let (start, bytes, mut filled) = (room.as_mut_ptr().cast::<u8>(), size_of_val(room), 0);
    while filled < bytes {
        let (count, at) = (
            (bytes - filled).min(1 << 30),
            (offset + filled as u64) as libc::off_t,
        );
        // SAFETY: the range lies inside `room`, and the system only writes to it.
        match unsafe { libc::pread(file.as_raw_fd(), start.add(filled).cast(), count, at) } {
            0 => break,
            got @ 1.. => filled += got as usize,
            _ => match std::io::Error::last_os_error() {
                cause if cause.kind() == ErrorKind::Interrupted => {}
                cause => return Err(Error::system("read it", &cause)),
            },
        }
    }
    // SAFETY: these values have been filled, and any bytes make a `Pod`.
    unsafe { values.set_len(filled / size_of::<T>()) };
    Ok(values)
}

fn no_room<T>(len: usize) -> Error {
    error!(
        "out of memory: no room for {len} values of {} bytes",
        size_of::<T>()
    )
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}

#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let whole = size_of_val(buffer).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range lies inside `buffer`, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

/// Returns to the system the holes that packing a model leaves in the heap.
pub(crate) fn release_unused() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// A zeroed buffer that starts on a cache line, so that no vector load straddles two.
#[derive(Default)]
pub(crate) struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Pod> Aligned<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let storage = zeroed::<T>(len + CACHE_LINE / size_of::<T>())?;
        Ok(Self {
            start: storage.as_ptr().align_offset(CACHE_LINE),
            storage,
            len,
        })
    }

    /// Makes room for `len` values. The old ones may be lost.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if self.len < len {
            (self.storage, self.start, self.len) = (Vec::new(), 0, 0);
            // The slack spares a somewhat larger batch from faulting all anew.
            *self = Self::zeroed(len + len / 8)?;
        }
        Ok(())
    }
}

impl<T> std::ops::Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.len]
    }
}

impl<T> std::ops::DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.len]
    }
}
