//! The stream of bytes from which audio is read.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Result, error};

/// A buffered stream that cannot go back. It waits for no byte that it has not been asked for.
pub trait Input: Send {
    /// The name that messages show.
    fn name(&self) -> &str;

    /// How many bytes come before the next one. The stream may be an archive of many files.
    fn position(&self) -> u64;

    /// The next `count` bytes, or all that are left if those are fewer. It consumes nothing.
    fn look_ahead(&mut self, count: usize) -> Result<&[u8]>;

    /// Waits for one `unit` of bytes, and consumes up to `most` whole units that have arrived.
    ///
    /// The result is empty only if less than a unit is left.
    fn take_units(&mut self, unit: usize, most: usize) -> Result<&[u8]>;

    /// Fails if the caller has cancelled the work. Waiting for bytes checks that by itself.
    #[cfg(feature = "audio-formats")]
    fn check_interrupt(&self) -> Result<()>;

    /// Consumes `bytes` if they come next.
    fn eat(&mut self, bytes: &[u8]) -> Result<bool> {
        for count in 1..=bytes.len() {
            if self.look_ahead(count)? != &bytes[..count] {
                return Ok(false);
            }
        }
        self.take_units(bytes.len(), 1)?;
        Ok(true)
    }

    /// Consumes all that is left. A lack of memory is an error, where a `Vec` would abort.
    fn take_rest(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let piece = self.take_units(1, usize::MAX)?;
            if piece.is_empty() {
                return Ok(bytes);
            }
            bytes
                .try_reserve(piece.len())
                .map_err(|_| error!("out of memory after {} bytes", bytes.len()))?;
            bytes.extend_from_slice(piece);
        }
    }

    /// Discards bytes up to `position`, or to the end of the stream if that comes first.
    fn skip_to(&mut self, position: u64) -> Result<()> {
        while self.position() < position {
            let distance = usize::try_from(position - self.position()).unwrap_or(usize::MAX);
            if self.take_units(1, distance)?.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

/// An input with more than one owner.
///
/// symphonia takes its source for good, while the caller still needs it to close a pipe and to say
/// where an error is.
pub type SharedInput<'a> = Arc<Mutex<dyn Input + 'a>>;

/// Locks a shared value, even if a panic in symphonia was caught while it was locked.
pub fn lock<T: ?Sized>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
