//! Large buffers.
//!
//! Running out of memory here is an error, where `vec!` would abort. Each buffer also asks for huge
//! pages, because faulting it in 4 KiB at a time would cost more than reading a model does.

use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::error::{Error, Result, error};
pub(crate) use crate::os::memory::release_unused;
use crate::{os, tuning};

/// The bytes in a cache line.
pub(crate) const CACHE_LINE: usize = 64;
pub(super) const FLOATS_PER_CACHE_LINE: usize = CACHE_LINE / size_of::<f32>();

/// A vector of `len` zeros.
pub(crate) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let mut buffer =
        bytemuck::allocation::try_zeroed_vec(len).map_err(|()| out_of_memory::<T>(len))?;
    os::memory::prefer_huge_pages(&mut buffer);
    Ok(buffer)
}

/// An empty vector with room for `len` values.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values
        .try_reserve_exact(len)
        .map_err(|_| out_of_memory::<T>(len))?;
    os::memory::prefer_huge_pages(values.spare_capacity_mut());
    Ok(values)
}

/// Makes room for `additional` more values.
pub(crate) fn reserve<T>(values: &mut Vec<T>, additional: usize) -> Result<()> {
    let len = values.len().saturating_add(additional);
    values
        .try_reserve(additional)
        .map_err(|_| out_of_memory::<T>(len))
}

/// Maps `len` bytes of a regular file, from byte `offset`, for reading.
#[cfg(feature = "search")]
pub(crate) fn map(file: &File, offset: u64, len: usize) -> std::io::Result<memmap2::Mmap> {
    // SAFETY: the file must not change while it is mapped. The caller claims it against this
    // process's outputs, and `docs/graphs.md` asks the same of other programs.
    let mapping = unsafe {
        memmap2::MmapOptions::new()
            .offset(offset)
            .len(len)
            .map(file)?
    };
    // Graphs are read at random, so huge pages save many misses of the TLB.
    os::memory::prefer_huge_pages_for_file(&mapping);
    Ok(mapping)
}

/// Reads `len` values from byte `offset` of a regular file, or fewer if the file ends first. It
/// saves the pass that would zero the memory before it is read into.
pub(crate) fn read_values<T: Pod>(file: &File, offset: u64, len: usize) -> Result<Vec<T>> {
    let mut values = with_capacity::<T>(len)?;
    let room = &mut values.spare_capacity_mut()[..len];
    let start = room.as_mut_ptr().cast::<MaybeUninit<u8>>();
    // SAFETY: these are the bytes of `room`, which need not be initialised either.
    let room = unsafe { std::slice::from_raw_parts_mut(start, size_of_val(room)) };
    let bytes_read =
        os::fill_at(file, offset, room).map_err(|cause| Error::system("read it", cause))?;
    // SAFETY: `fill_at` initialised that many bytes, and any bytes make a valid `Pod`.
    unsafe { values.set_len(bytes_read / size_of::<T>()) };
    Ok(values)
}

fn out_of_memory<T>(len: usize) -> Error {
    error!(
        "out of memory: no room for {len} values of {} bytes",
        size_of::<T>()
    )
}

/// A buffer that starts on a cache line, so that no vector load straddles two lines.
#[derive(Default)]
pub(crate) struct Aligned<T> {
    /// One cache line longer than the buffer, which leaves room to align it.
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Pod> Aligned<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let storage = zeroed::<T>(len.saturating_add(CACHE_LINE / size_of::<T>()))?;
        let start = storage.as_ptr().align_offset(CACHE_LINE);
        Ok(Self {
            storage,
            start,
            len,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The start of the buffer. Unlike a slice of it, this leaves earlier pointers valid.
    pub fn as_raw(&mut self) -> *mut T {
        self.storage.as_mut_ptr().wrapping_add(self.start)
    }

    /// As [`reserve`](Self::reserve), for scratch memory of a size that no input decides. It is too
    /// small for its allocation to be worth an error.
    pub fn reserve_scratch(&mut self, len: usize) {
        if self.len < len {
            self.storage = vec![T::zeroed(); len + CACHE_LINE / size_of::<T>()];
            self.start = self.storage.as_ptr().align_offset(CACHE_LINE);
            self.len = len;
        }
    }

    /// Makes the buffer at least `len` values long. If it has to grow, its contents are lost.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if self.len < len {
            // The old buffer is freed first, so that both never exist at once.
            *self = Self {
                storage: Vec::new(),
                start: 0,
                len: 0,
            };
            let slack = len / tuning::VALUES_PER_SPARE_VALUE;
            *self = Self::zeroed(len.saturating_add(slack))?;
        }
        Ok(())
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.len]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.len]
    }
}
