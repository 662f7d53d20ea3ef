//! Keeps threads within the limits that `ulimit -v` and `ulimit -d` put on a process, as Grid Engine does on a job.
//!
//! Such a limit counts the addresses that are reserved, used or not, and a thread reserves many. It has a stack, and
//! glibc's `malloc` gives it an *arena*, a heap of its own. Sixteen idle threads thus fill 1 GiB. The next small
//! allocation fails, and Rust aborts. A result does not depend on the number of threads, so jebena starts fewer:
//!
//! ```text
//! ulimit -v 1000000        976 MiB, of which 30 are taken
//! half of the rest         473 MiB for threads; the other half is for the model and the data
//! a thread needs           64 (arena) + 2 (stack) + 20 (a batch) = 86 MiB, so 5 threads start
//! ```

use crate::os::memory::{Limit, set_max_arenas};
use crate::tuning;

/// The addresses that glibc reserves for an arena on a 64-bit system.
const ARENA_BYTES: usize = 64 << 20;
/// The stack that Rust gives a new thread.
const STACK_BYTES: usize = 2 << 20;

/// How many threads fit under the limits, and at least one. `None` if there is no limit.
pub(super) fn threads_that_fit() -> Option<usize> {
    let written_bytes = STACK_BYTES + tuning::CPU_BATCH_FLOATS * size_of::<f32>();
    let by_addresses = threads_within(Limit::AddressSpace, written_bytes + ARENA_BYTES);
    // The unused part of an arena cannot be written, so it does not count as data.
    let by_data = threads_within(Limit::Data, written_bytes);
    by_addresses.into_iter().chain(by_data).min()
}

fn threads_within(limit: Limit, bytes_per_thread: usize) -> Option<usize> {
    let free = limit.bytes()?.saturating_sub(limit.bytes_used());
    let for_threads = free / tuning::THREADS_SHARE_DIVISOR;
    Some((for_threads / bytes_per_thread).max(1))
}

/// Under a limit on addresses, makes threads share arenas, which leaves more room for the model and the data.
///
/// It changes `malloc` for the whole process, so it is for the command line, and never for a library call. It must come
/// before any thread starts. A user's own `MALLOC_ARENA_MAX` is left in force.
pub fn share_arenas_if_limited() {
    if let Some(limit) = Limit::AddressSpace.bytes()
        && std::env::var_os("MALLOC_ARENA_MAX").is_none()
    {
        let arenas = limit / tuning::ARENAS_SHARE_DIVISOR / ARENA_BYTES;
        set_max_arenas(arenas.max(1));
    }
}
