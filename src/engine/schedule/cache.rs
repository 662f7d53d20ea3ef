//! Keeps schedules, since most chunks have the same shape as an earlier one.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Request, Schedule};
use crate::cpu::ForkSafeMutex;
use crate::engine::program::Program;
use crate::error::Result;

/// The schedules of one program, shared among threads.
///
/// It has two generations. When the young one is full, it becomes the old one, and the old one is
/// dropped. A schedule that is used moves to the young one, so those in steady use are never lost.
pub struct ScheduleCache {
    /// The table entries at which a generation is full.
    capacity: usize,
    generations: ForkSafeMutex<Generations>,
}

#[derive(Default)]
struct Generations {
    young: HashMap<Request, Arc<Schedule>>,
    /// The table entries of the young schedules and their requests.
    young_entries: usize,
    old: HashMap<Request, Arc<Schedule>>,
}

impl ScheduleCache {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            generations: ForkSafeMutex::default(),
        }
    }

    /// The schedule for `request`, which is made if it is not here.
    pub fn get(&self, program: &Program, request: Request) -> Result<Arc<Schedule>> {
        let mut generations = self.generations.lock();
        if let Some(known) = generations.young.get(&request) {
            return Ok(known.clone());
        }
        let old = generations.old.remove(&request);
        // The lock is not held meanwhile. Two threads may make the same schedule, which is harmless.
        drop(generations);
        let schedule = match old {
            Some(schedule) => schedule,
            None => Arc::new(Schedule::new(program, &request)?),
        };
        let retained_times: usize = request.retained.iter().flatten().map(Vec::len).sum();

        let mut generations = self.generations.lock();
        if generations.young_entries > self.capacity {
            generations.old = std::mem::take(&mut generations.young);
            generations.young_entries = 0;
        }
        generations.young_entries += schedule.entries() + retained_times;
        generations.young.insert(request, schedule.clone());
        Ok(schedule)
    }
}
