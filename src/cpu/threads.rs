//! The CPU as a device: an instruction set and a pool of threads.

use std::sync::Arc;

use rayon::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::address_space::threads_that_fit;
use super::{ForkSafeMutex, Isa};
use crate::error::{Result, error};
use crate::log::warning;
use crate::{os, tuning};

/// A larger request is cut to this, so that a mistyped option cannot exhaust the system's threads.
const MAX_THREADS: usize = 1024;

pub struct Cpu {
    pub isa: Isa,
    pub threads: usize,
    /// Started on first use, so that work on one thread never starts another.
    pool: ForkSafeMutex<Option<StartedPool>>,
}

/// Threads do not survive a fork, so a pool serves only the process that started it.
struct StartedPool {
    process_id: u32,
    pool: Arc<ThreadPool>,
}

impl Drop for StartedPool {
    fn drop(&mut self) {
        // A child must never drop its parent's pool. That would take locks which the parent's
        // threads may have held at the fork.
        if self.process_id != os::process_id() {
            std::mem::forget(self.pool.clone());
        }
    }
}

/// A thread for each core that this process may run on, but no more than `OMP_NUM_THREADS`.
///
/// A script that starts a job for each core cannot pass an option to its tools, but it can set that
/// variable. It may list a number for each level of nesting, of which the first applies. Other
/// programs read it too, so a value that is no positive number is passed over.
fn default_threads() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let list = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
    let first = list.split(',').next().unwrap_or_default();
    match first.trim().parse::<usize>() {
        Ok(limit) if limit > 0 => cores.min(limit),
        _ => cores,
    }
}

impl Cpu {
    /// If `asked` is 0, there are [`default_threads`]. Under a limit on the process's memory there
    /// are only as many as fit.
    pub fn new(isa: Isa, asked: usize) -> Self {
        let wanted = if asked > 0 { asked } else { default_threads() };
        let mut threads = wanted.min(MAX_THREADS);
        if let Some(fitting) = threads_that_fit()
            && fitting < threads
        {
            threads = fitting;
            if asked > 0 {
                warning!(
                    "Using {threads} of {asked} threads, since no more fit the limit on this process's memory (ulimit)"
                );
            }
        }
        Self {
            isa,
            threads,
            pool: ForkSafeMutex::default(),
        }
    }

    /// The pool of threads. The first call in each process starts it.
    pub fn pool(&self) -> Result<Arc<ThreadPool>> {
        let mut slot = self.pool.lock();
        let process_id = os::process_id();
        if let Some(started) = slot.as_ref()
            && started.process_id == process_id
        {
            return Ok(started.pool.clone());
        }

        let pool = ThreadPoolBuilder::new()
            .num_threads(self.threads)
            .build()
            .map_err(|cause| error!("cannot start {} threads: {cause}", self.threads))?;
        let pool = Arc::new(pool);
        *slot = Some(StartedPool {
            process_id,
            pool: pool.clone(),
        });
        Ok(pool)
    }

    /// Runs `work` on every item, in any order, and stops at an error. With one item or one thread
    /// it runs on the caller's thread.
    pub fn for_each<T: Send>(
        &self,
        mut items: impl ExactSizeIterator<Item = T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        if self.threads == 1 || items.len() < 2 {
            return items.try_for_each(work);
        }
        let items: Vec<T> = items.collect();
        // Each item is a job of its own, so that any idle thread can take it.
        self.pool()?
            .install(|| items.into_par_iter().with_max_len(1).try_for_each(&work))
    }

    /// How many of a product's `rows` each thread gets, and never zero. One thread gets them all if
    /// the product has too few `multiply_adds` to be worth waking the others.
    pub(super) fn rows_per_thread(&self, rows: usize, multiply_adds: usize) -> usize {
        if multiply_adds < tuning::MIN_SHARED_MULTIPLY_ADDS {
            rows.max(1)
        } else {
            rows.div_ceil(self.threads).max(1)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_process_that_started_a_pool_drops_it() {
        let outlives_its_cpu = |is_inherited: bool| {
            let cpu = Cpu::new(Isa::available()[0], 1);
            let pool = Arc::downgrade(&cpu.pool().unwrap());
            if is_inherited {
                cpu.pool.lock().as_mut().unwrap().process_id += 1;
            }
            drop(cpu);
            pool.upgrade().is_some()
        };
        assert!(!outlives_its_cpu(false));
        assert!(outlives_its_cpu(true));
    }
}
