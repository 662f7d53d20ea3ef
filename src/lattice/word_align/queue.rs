//! Queues of numbers that are cheap to copy, and share their storage.
//!
//! A queue is a range of one growing list. Taking from its front only shortens the range. Adding to
//! its back extends the range if that lies at the end of the list, and else copies it there first.
//! Along a single path no copy is ever made, however long the queue.

use std::ops::Range;

/// The base of the polynomial hash. Any large odd number would do.
const HASH_BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// A place in a [`QueueStore`].
#[derive(Clone, Copy, Default)]
pub(super) struct Queue {
    start: usize,
    len: usize,
    hash: u64,
}

impl Queue {
    /// Equal for queues with equal contents.
    pub fn hash(self) -> u64 {
        self.hash
    }

    /// Where its first `count` values lie in the store.
    pub fn front(self, count: usize) -> Range<usize> {
        self.start..self.start + count
    }
}

#[derive(Default)]
pub(super) struct QueueStore {
    values: Vec<u32>,
}

impl QueueStore {
    /// The number of values in the store.
    pub fn size(&self) -> usize {
        self.values.len()
    }

    pub fn contents(&self, queue: Queue) -> &[u32] {
        self.slice(queue.front(queue.len))
    }

    pub fn slice(&self, range: Range<usize>) -> &[u32] {
        &self.values[range]
    }

    /// `queue` with `values` added to its back.
    pub fn extended(&mut self, queue: Queue, values: &[u32]) -> Queue {
        if values.is_empty() {
            return queue;
        }
        let mut start = queue.start;
        if start + queue.len != self.values.len() {
            start = self.values.len();
            self.values.extend_from_within(queue.front(queue.len));
        }
        self.values.extend_from_slice(values);
        Queue {
            start,
            len: queue.len + values.len(),
            hash: extend_hash(queue.hash, values),
        }
    }

    /// `queue` without its first `count` values.
    pub fn shortened(&self, queue: Queue, count: usize) -> Queue {
        let len = queue.len - count;
        let front_hash = extend_hash(0, self.slice(queue.front(count)));
        let front_share = front_hash.wrapping_mul(HASH_BASE.wrapping_pow(len as u32));
        Queue {
            start: queue.start + count,
            len,
            hash: queue.hash.wrapping_sub(front_share),
        }
    }
}

fn extend_hash(hash: u64, values: &[u32]) -> u64 {
    values.iter().fold(hash, |hash, &value| {
        hash.wrapping_mul(HASH_BASE).wrapping_add(value.into())
    })
}
