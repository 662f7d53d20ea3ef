//! Large buffers. Faulting them in 4 KiB at a time would cost more than reading a model does.

use bytemuck::Pod;

use crate::error::{Result, error};

const CACHE_LINE: usize = 64;

pub(crate) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let buffer = bytemuck::allocation::try_zeroed_vec(len)
        .map_err(|()| error!("out of memory: no room for {len} values of {} bytes", size_of::<T>()))?;
    #[cfg(target_os = "linux")]
    prefer_huge_pages(bytemuck::cast_slice(&buffer));
    Ok(buffer)
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages(bytes: &[u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE);
    let whole = bytes.len().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range lies inside `bytes`, and this advice changes no contents.
        unsafe { libc::madvise(bytes[skipped..].as_ptr().cast_mut().cast(), whole, libc::MADV_HUGEPAGE) };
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
        Ok(Self { start: storage.as_ptr().align_offset(CACHE_LINE), storage, len })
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
