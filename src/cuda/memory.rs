//! Memory on a GPU, and host memory that is pinned for copies to and from it.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::slice;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::result;

use super::Stream;
use super::context::{Context, Handle};
use crate::error::Result;
use crate::tuning;

/// An array on a GPU. It is copied and freed on the stream that made it, so it may be dropped while
/// kernels that use it are still queued on that stream.
pub struct Buffer<T> {
    address: u64,
    len: usize,
    stream: Stream,
    element: PhantomData<T>,
}

/// Host memory that is never paged out, so that a GPU can copy from and to it while it computes.
pub struct Pinned<T> {
    values: Handle<*mut T>,
    len: usize,
    context: Arc<Context>,
}

/// The bytes to allocate for `len` values. Some drivers refuse an empty allocation.
fn allocation_size<T>(len: usize) -> usize {
    len.max(1).saturating_mul(size_of::<T>())
}

impl Stream {
    /// A buffer whose values are arbitrary, for a caller that writes each before it is read.
    pub(super) fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let size = allocation_size::<T>(len);
        // SAFETY: any bytes make a valid `Pod`.
        let address = self.call(|stream| unsafe {
            if self.gpu.has_memory_pool {
                result::malloc_async(stream, size)
            } else {
                result::malloc_sync(size)
            }
        })?;
        Ok(Buffer {
            address,
            len,
            stream: self.clone(),
            element: PhantomData,
        })
    }

    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.scratch(len)?;
        let size = allocation_size::<T>(len);
        // SAFETY: that is the size of the allocation.
        self.call(|stream| unsafe { result::memset_d8_async(buffer.address, 0, size, stream) })?;
        Ok(buffer)
    }

    /// A new buffer with a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.scratch(values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    /// The buffer in `slot`, which is replaced if it has fewer than `len` values. The old one is
    /// freed first, so the two never take memory at once.
    pub fn reserve<'a, T: Pod>(
        &self,
        slot: &'a mut Option<Buffer<T>>,
        len: usize,
    ) -> Result<&'a mut Buffer<T>> {
        slot.take_if(|buffer| buffer.len < len);
        Ok(match slot {
            Some(buffer) => buffer,
            None => slot.insert(self.scratch(len)?),
        })
    }

    /// At least `len` values in pinned memory: `old` if that is long enough, and otherwise zeros.
    pub fn pinned<T: Pod>(&self, old: Option<Pinned<T>>, len: usize) -> Result<Pinned<T>> {
        // Write-combined memory would be slow for the host to read.
        const NO_FLAGS: u32 = 0;

        if let Some(old) = old.filter(|old| old.len >= len) {
            return Ok(old);
        }
        let len = len.saturating_add(len / tuning::gpu::PINNED_HEADROOM_DIVISOR);
        let size = allocation_size::<T>(len);
        // SAFETY: the driver's memory starts on a page, and is zeroed before anyone can read it.
        let values = self.call(|_| unsafe {
            let values: *mut T = result::malloc_host(size, NO_FLAGS)?.cast();
            values.write_bytes(0, len);
            Ok(values)
        })?;
        Ok(Pinned {
            values: Handle(values),
            len,
            context: self.gpu.context.clone(),
        })
    }
}

impl<T: Pod> Buffer<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The device's address of element `index`.
    pub(super) fn address(&self, index: usize) -> u64 {
        self.address + (index * size_of::<T>()) as u64
    }

    /// The address of `count` elements from `start` on. Panics if the buffer lacks any of them.
    fn address_of_range(&self, start: usize, count: usize) -> u64 {
        assert!(start + count <= self.len, "a copy lies outside its buffer");
        self.address(start)
    }

    /// Copies `values` to the elements from `start` on.
    ///
    /// From pinned memory the copy is only queued. That memory must then stay as it is until the
    /// stream is synchronised.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let target = self.address_of_range(start, values.len());
        // SAFETY: the range was checked, and the driver takes a copy of memory that is not pinned.
        let copy = |stream| unsafe { result::memcpy_htod_async(target, values, stream) };
        self.stream.call(copy)
    }

    /// Fills `values` from the elements from `start` on. Waits for all that the stream has queued.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        if !values.is_empty() {
            let source = self.address_of_range(start, values.len());
            // SAFETY: the range was checked, and the copy is waited for while `values` is borrowed.
            let copy = |stream| unsafe { result::memcpy_dtoh_async(values, source, stream) };
            self.stream.call(copy)?;
        }
        self.stream.synchronize()
    }

    /// Queues a copy of a `range` of another buffer of this stream to the start of this one.
    pub(super) fn copy_from(&mut self, other: &Self, range: Range<usize>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let source = other.address_of_range(range.start, range.len());
        let target = self.address_of_range(0, range.len());
        let size = range.len() * size_of::<T>();
        // SAFETY: both ranges were checked.
        let copy = |stream| unsafe { result::memcpy_dtod_async(target, source, size, stream) };
        self.stream.call(copy)
    }

    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.stream.scratch(self.len)?;
        copy.copy_from(self, 0..self.len)?;
        Ok(copy)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let gpu = &self.stream.gpu;
        let stream = self.stream.handle();
        // SAFETY: either way, the memory is freed only after all that the stream has queued.
        gpu.context.free(|| unsafe {
            if gpu.has_memory_pool {
                return result::free_async(self.address, stream);
            }
            result::stream::synchronize(stream)?;
            result::free_sync(self.address)
        });
    }
}

impl<T: Pod> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the allocation holds `len` initialised values.
        unsafe { slice::from_raw_parts(self.values.0, self.len) }
    }
}

impl<T: Pod> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.values.0, self.len) }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: its owner has waited for the copies that use it.
        let free = || unsafe { result::free_host(self.values.0.cast()) };
        self.context.free(free);
    }
}
