//! Scratch memory for rows of inputs that a multiply cannot read where they lie, because it must
//! encode or transform them first.

use super::memory::{Aligned, FLOATS_PER_CACHE_LINE};
use crate::tuning;

/// Equally long rows, which are added one by one. A row stays in place until the next
/// [`restart`](Self::restart), so the kernels may keep a pointer to it.
#[derive(Default)]
pub struct PreparedRows {
    values: Aligned<f32>,
    /// The floats from one row to the next.
    pitch: usize,
    count: usize,
}

impl PreparedRows {
    /// Drops all rows, and makes room for `rows` of `len` floats.
    pub fn restart(&mut self, rows: usize, len: usize) {
        // Rows that lie an odd number of cache lines apart spread over all the sets of the cache.
        let cache_lines = len.div_ceil(FLOATS_PER_CACHE_LINE) | 1;
        self.pitch = cache_lines * FLOATS_PER_CACHE_LINE;
        self.count = 0;
        self.values.reserve_scratch(rows * self.pitch);
    }

    /// Has `fill` write the next row, and returns where that starts.
    ///
    /// # Panics
    /// If there is no room for it.
    #[inline(always)]
    pub fn add(&mut self, fill: impl FnOnce(&mut [f32])) -> *const f32 {
        let start = self.count * self.pitch;
        self.count += 1;
        assert!(start + self.pitch <= self.values.len(), "too many rows");
        // SAFETY: the row lies in the buffer, and nothing else refers to it. A slice of the whole
        // buffer would end the validity of the pointers to earlier rows.
        unsafe {
            let row = self.values.as_raw().add(start);
            fill(std::slice::from_raw_parts_mut(row, self.pitch));
            row
        }
    }
}

/// The place of `key` among the last few of `keys`.
///
/// Rows are sorted by time, so those that read the same frame lie close together. To miss a match
/// only costs the work of preparing that frame again.
pub fn find_recent<K: PartialEq>(keys: &[K], key: &K) -> Option<usize> {
    let start = keys.len().saturating_sub(tuning::RECENT_ROWS_COMPARED);
    let place = keys[start..].iter().rposition(|known| known == key)?;
    Some(start + place)
}
