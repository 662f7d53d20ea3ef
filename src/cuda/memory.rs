//! Memory on a GPU, and host memory that is pinned for copies to and from it.

use std::marker::PhantomData;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, DevicePtr, PinnedHostSlice};

use super::Stream;
use super::driver::driver_error;
use crate::error::Result;

/// An array on a GPU. It is copied and freed on the stream that made it, so it may be dropped while
/// kernels that use it are still queued on that stream.
pub struct Buffer<T> {
    bytes: CudaSlice<u8>,
    address: u64,
    len: usize,
    stream: Stream,
    element: PhantomData<T>,
}

/// Host memory that is never paged out, so that a GPU can copy from and to it while it computes.
pub struct Pinned<T> {
    /// Whole words, so that the memory is aligned for any element.
    words: PinnedHostSlice<u64>,
    len: usize,
    element: PhantomData<T>,
}

impl Stream {
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // Some drivers refuse an empty allocation.
        let size = len.max(1).saturating_mul(size_of::<T>());
        let bytes = self.raw.alloc_zeros(size).map_err(driver_error)?;
        let address = bytes.device_ptr(&self.raw).0;
        Ok(Buffer {
            bytes,
            address,
            len,
            stream: self.clone(),
            element: PhantomData,
        })
    }

    /// A new buffer with a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeroed(values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    /// `len` zeros in pinned memory.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        // cudarc's default asks for write-combined memory, which is slow for the host to read.
        const NO_FLAGS: u32 = 0;
        let word_count = (len * size_of::<T>()).div_ceil(size_of::<u64>()).max(1);
        let context = &self.gpu.context;
        // SAFETY: the memory is zeroed before anyone can read it.
        let words = unsafe { context.alloc_pinned_with_flags::<u64>(word_count, NO_FLAGS) };
        let mut words = words.map_err(driver_error)?;
        words.as_mut_slice().map_err(driver_error)?.fill(0);
        Ok(Pinned {
            words,
            len,
            element: PhantomData,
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

    /// Copies `values` to the elements from `start` on.
    ///
    /// From pinned memory the copy is only queued. That memory must then stay as it is until the
    /// stream is synchronised.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let source: &[u8] = bytemuck::cast_slice(values);
        if source.is_empty() {
            return Ok(());
        }
        let first_byte = start * size_of::<T>();
        let mut target = self.bytes.slice_mut(first_byte..first_byte + source.len());
        let stream = &self.stream.raw;
        stream
            .memcpy_htod(source, &mut target)
            .map_err(driver_error)
    }

    /// Fills `values` from the elements from `start` on. Waits for all that the stream has queued.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        let target: &mut [u8] = bytemuck::cast_slice_mut(values);
        if !target.is_empty() {
            let first_byte = start * size_of::<T>();
            let source = self.bytes.slice(first_byte..first_byte + target.len());
            let stream = &self.stream.raw;
            stream.memcpy_dtoh(&source, target).map_err(driver_error)?;
        }
        self.stream.synchronize()
    }

    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.stream.zeroed::<T>(self.len)?;
        let stream = &self.stream.raw;
        stream
            .memcpy_dtod(&self.bytes, &mut copy.bytes)
            .map_err(driver_error)?;
        Ok(copy)
    }
}

impl<T: Pod> Pinned<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn values(&mut self) -> Result<&mut [T]> {
        let words = self.words.as_mut_slice().map_err(driver_error)?;
        Ok(&mut bytemuck::cast_slice_mut(words)[..self.len])
    }
}
