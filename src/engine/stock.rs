//! A pool of buffers, workspaces or searches that threads reuse.

use crate::cpu::ForkSafeMutex;

/// Things that are costly to make, waiting to be used again by any thread.
pub struct Stock<T>(ForkSafeMutex<Vec<T>>);

impl<T> Default for Stock<T> {
    fn default() -> Self {
        Self(ForkSafeMutex::default())
    }
}

impl<T> Stock<T> {
    /// The item that was put back last, and so is the likeliest to be in the caches.
    pub fn take(&self) -> Option<T> {
        self.0.lock().pop()
    }

    pub fn put(&self, item: T) {
        self.0.lock().push(item);
    }
}
