//! Reads long runs of binary values, such as the body of a matrix.
//!
//! A run that is larger than the reader's buffer goes from the source straight to its own memory.

use bytemuck::Pod;

use super::{BUFFER_BYTES, Reader};
use crate::cpu::memory;
use crate::error::{Error, Result, error};
use crate::io::source::Source;

impl Reader {
    /// Reads `count` values as they lie in memory.
    ///
    /// `count` comes from the file and may be corrupt, so memory is taken only for bytes that
    /// really follow.
    pub(crate) fn raw_values<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let start = self.position();
        let buffered_bytes = self.end - self.next;
        let Source::Regular(regular) = &mut self.source else {
            return self.fill_values(Vec::new(), count);
        };
        let available = regular.len.saturating_sub(start) / size_of::<T>() as u64;
        if available < count as u64 {
            return Err(truncated(count, available));
        }
        if count * size_of::<T>() < buffered_bytes + BUFFER_BYTES {
            return self.fill_values(memory::zeroed(count)?, count);
        }

        // The few bytes that are already buffered are read again, so that one call reads all.
        self.context.interrupt().check()?;
        let values: Vec<T> = memory::read_values(&regular.file, start, count)?;
        let bytes: &[u8] = bytemuck::cast_slice(&values);
        regular.position = start + bytes.len() as u64;
        if values.len() < count {
            return Err(truncated(count, values.len() as u64));
        }
        self.note_unbuffered_read(&bytes[buffered_bytes..]);
        Ok(values)
    }

    /// Like [`raw_values`](Self::raw_values), but adds them to `values`, which suits many short runs.
    #[cfg(feature = "search")]
    #[inline]
    pub(crate) fn append_values<T: Pod>(
        &mut self,
        values: &mut Vec<T>,
        count: usize,
    ) -> Result<()> {
        let mut left = count;
        while left > 0 {
            let bytes = self.take_units(size_of::<T>(), left)?;
            let arrived = bytes.len() / size_of::<T>();
            if arrived == 0 {
                return Err(truncated(count, (count - left) as u64));
            }
            values
                .try_reserve(arrived)
                .map_err(|_| error!("out of memory for {count} more values"))?;
            let records = bytes.chunks_exact(size_of::<T>());
            values.extend(records.map(bytemuck::pod_read_unaligned::<T>));
            left -= arrived;
        }
        Ok(())
    }

    /// Reads `count` values into `values`. If that is too short, it doubles as the bytes arrive.
    fn fill_values<T: Pod>(&mut self, mut values: Vec<T>, count: usize) -> Result<Vec<T>> {
        let value_bytes = size_of::<T>();
        let mut filled_bytes = 0;
        while filled_bytes / value_bytes < count {
            if filled_bytes == values.len() * value_bytes {
                let growth = values.len().max(BUFFER_BYTES).min(count - values.len());
                values
                    .try_reserve_exact(growth)
                    .map_err(|_| error!("out of memory for {count} values"))?;
                values.resize(values.len() + growth, T::zeroed());
            }
            let unfilled = &mut bytemuck::cast_slice_mut(&mut values)[filled_bytes..];
            let arrived = self.read_some(unfilled)?;
            if arrived == 0 {
                return Err(truncated(count, (filled_bytes / value_bytes) as u64));
            }
            filled_bytes += arrived;
        }
        Ok(values)
    }

    /// Reads what has arrived, waiting for at least one byte. Returns 0 only at the end.
    fn read_some(&mut self, into: &mut [u8]) -> Result<usize> {
        let is_buffer_empty = self.next == self.end;
        if is_buffer_empty && into.len() >= BUFFER_BYTES {
            let count = self.source.read(into, self.context.interrupt())?;
            self.note_unbuffered_read(&into[..count]);
            return Ok(count);
        }
        self.peek()?;
        let count = into.len().min(self.end - self.next);
        into[..count].copy_from_slice(self.take(count));
        Ok(count)
    }

    /// Consumes all that is buffered, and also `bytes`, which came next in the source.
    fn note_unbuffered_read(&mut self, bytes: &[u8]) {
        if let Some(recording) = &mut self.recording {
            recording.bytes.extend_from_slice(bytes);
        }
        self.empty_buffer_at(self.buffer_position + (self.end + bytes.len()) as u64);
        self.exhausted = bytes.is_empty();
        self.follows_large_read = true;
    }
}

pub(super) fn truncated(announced: usize, present: u64) -> Error {
    error!("truncated: {announced} values were announced, but the file ends after {present}")
}
