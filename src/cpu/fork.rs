//! A lock that still works in a child process, such as a worker of Python's `multiprocessing`.
//!
//! A fork copies the memory but only the calling thread. A lock that another thread held at that
//! moment stays locked in the child for ever. So each process gets a lock of its own, and on first
//! use a child moves the value over from its parent's:
//!
//! ```text
//! process 100: [lock, value]
//! process 101: [lock, -    ] -> [lock, value]     the lock was free at the fork
//! process 102: [held, value] -> [lock, default]   it was held, so the value may be half changed
//! ```

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};

use crate::os;

/// A mutex for a value that can start again from its default, as a cache can.
///
/// It ignores poisoning, so each change must leave the value valid.
#[derive(Debug)]
pub struct ForkSafeMutex<T: Default> {
    process_id: u32,
    value: Mutex<T>,
    /// Set only in a descendant of that process.
    successor: OnceLock<Box<Self>>,
}

impl<T: Default> ForkSafeMutex<T> {
    fn new(value: T) -> Self {
        Self {
            process_id: os::process_id(),
            value: Mutex::new(value),
            successor: OnceLock::new(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        if self.successor.get().is_none() && self.process_id == os::process_id() {
            return self.value.lock().unwrap_or_else(PoisonError::into_inner);
        }
        let inherit = || match self.value.try_lock() {
            Ok(mut value) => Box::new(Self::new(std::mem::take(&mut *value))),
            Err(_) => Box::default(),
        };
        self.successor.get_or_init(inherit).lock()
    }
}

impl<T: Default> Default for ForkSafeMutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Default> Drop for ForkSafeMutex<T> {
    fn drop(&mut self) {
        // Only a thread that was lost in a fork can still hold the lock. What it left half changed
        // is not fit to be dropped.
        let is_held = matches!(self.value.try_lock(), Err(TryLockError::WouldBlock));
        if is_held {
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A lock as a child finds it: made by some other process.
    fn inherited(value: u32) -> ForkSafeMutex<u32> {
        let mut lock = ForkSafeMutex::new(value);
        lock.process_id += 1;
        lock
    }

    #[test]
    fn a_child_keeps_a_value_that_was_free() {
        let lock = inherited(7);
        *lock.lock() += 1;
        assert_eq!(*lock.lock(), 8);
    }

    #[test]
    fn a_child_does_not_wait_for_a_lock_that_was_held() {
        let lock = inherited(7);
        let _held_by_a_lost_thread = lock.value.lock().unwrap();
        assert_eq!(*lock.lock(), 0);
    }
}
