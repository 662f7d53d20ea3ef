//! A bound on the work of algorithms whose result can be exponentially larger than their input.

use super::Lattice;
use crate::error::{Result, ensure};
use crate::limits;

/// The bytes that an algorithm may still write, counting those that it frees again.
pub(super) struct Budget {
    bytes_left: usize,
    /// What the lattice is undergoing, as in "word alignment".
    task: &'static str,
}

impl Budget {
    /// A budget in proportion to the size of `lattice`.
    pub fn of(lattice: &Lattice, task: &'static str) -> Self {
        let size = lattice.arc_count() + lattice.id_count();
        let share = size.saturating_mul(limits::LATTICE_WORK_PER_ELEMENT);
        Self {
            bytes_left: share.saturating_add(limits::LATTICE_WORK),
            task,
        }
    }

    /// Pays for `count` values of type `T`.
    pub fn spend<T>(&mut self, count: usize) -> Result<()> {
        let bytes = count.saturating_mul(size_of::<T>());
        ensure!(
            bytes <= self.bytes_left,
            "{} makes the lattice grow beyond the limit; check that the files match, and determinise or prune it first",
            self.task
        );
        self.bytes_left -= bytes;
        Ok(())
    }
}
