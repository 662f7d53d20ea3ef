//! Keeps schedules, since most chunks have the same shape as an earlier one.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Request, Schedule};
use crate::cpu::ForkSafeMutex;
use crate::engine::program::Program;
use crate::error::Result;
use crate::tuning;

/// The schedules of one program, shared among threads. When it is full, it starts again empty.
#[derive(Default)]
pub struct ScheduleCache(ForkSafeMutex<Contents>);

#[derive(Default)]
struct Contents {
    schedules: HashMap<Request, Arc<Schedule>>,
    /// The table entries of all the schedules and their requests.
    entries: usize,
}

impl ScheduleCache {
    /// The schedule for `request`, which is made if it is not here.
    pub fn get(&self, program: &Program, request: Request) -> Result<Arc<Schedule>> {
        if let Some(known) = self.0.lock().schedules.get(&request) {
            return Ok(known.clone());
        }
        // The lock is not held meanwhile. Two threads may make the same schedule, which is harmless.
        let schedule = Arc::new(Schedule::new(program, &request)?);
        let retained_times: usize = request.retained.iter().flatten().map(Vec::len).sum();

        let mut contents = self.0.lock();
        if contents.entries > tuning::SCHEDULE_CACHE_ENTRIES {
            *contents = Contents::default();
        }
        contents.entries += schedule.entries() + retained_times;
        contents.schedules.insert(request, schedule.clone());
        Ok(schedule)
    }
}
