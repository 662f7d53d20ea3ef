//! The CPU as a device: an instruction set and a pool of threads.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Isa;
use crate::error::{Result, error};

const MOST_THREADS: usize = 1024;

pub struct Cpu {
    pub isa: Isa,
    pub threads: usize,
    /// With the process that started it: threads do not survive a fork.
    pool: Mutex<Option<(u32, Arc<ThreadPool>)>>,
}

impl Cpu {
    /// With 0 `threads`, their number follows the affinity mask.
    pub fn new(isa: Isa, threads: usize) -> Self {
        let threads = if threads > 0 {
            threads
        } else {
            std::thread::available_parallelism().map_or(1, usize::from)
        };
        Self {
            isa,
            threads: threads.min(MOST_THREADS),
            pool: Mutex::default(),
        }
    }

    pub fn pool(&self) -> Result<Arc<ThreadPool>> {
        let (mut slot, process) = (
            self.pool.lock().unwrap_or_else(PoisonError::into_inner),
            std::process::id(),
        );
        if let Some((_, pool)) = slot.as_ref().filter(|(owner, _)| *owner == process) {
            return Ok(pool.clone());
        }
        let pool = ThreadPoolBuilder::new().num_threads(self.threads).build();
        let pool = Arc::new(
            pool.map_err(|cause| error!("cannot start {} threads: {cause}", self.threads))?,
        );
        // Dropping the parent's pool would take locks that its threads may have held at the fork.
        std::mem::forget(slot.replace((process, pool.clone())));
        Ok(pool)
    }

    /// Runs `work` on every item, sharing them among the threads if there are several of both.
    pub fn for_each<T: Send>(
        &self,
        items: impl ExactSizeIterator<Item = T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        use rayon::prelude::*;
        if self.threads == 1 || items.len() < 2 {
            return items.into_iter().try_for_each(work);
        }
        let items: Vec<T> = items.collect();
        self.pool()?
            .install(|| items.into_par_iter().with_max_len(1).try_for_each(&work))
    }
}
