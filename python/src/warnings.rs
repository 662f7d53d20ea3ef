//! Turns what the library logs as a warning into a Python warning.
//!
//! The library works without the interpreter's lock, and cannot pass on the exception that a
//! warning filter may raise. So its warnings are kept until the call returns, and raised then.

use std::cell::RefCell;
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

thread_local! {
    /// The warnings of the call that this thread is making, or `None` outside a call.
    static OF_THIS_CALL: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// The warnings of the library's own threads, which the next call to return raises.
static OF_WORKERS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Python forks only while it holds the interpreter's lock. This function demands that lock too, so
/// a child process never finds the list locked by a thread that it lacks.
fn of_workers(_py: Python<'_>) -> MutexGuard<'_, Vec<String>> {
    OF_WORKERS.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Warn && metadata.target().starts_with("jebena")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = record.args().to_string();
        OF_THIS_CALL.with_borrow_mut(|messages| match messages {
            Some(messages) => messages.push(message),
            None => {
                // An interpreter that is shutting down has nobody to warn.
                Python::try_attach(|py| of_workers(py).push(message));
            }
        });
    }

    fn flush(&self) {}
}

/// Makes this the process's logger, unless it has one.
///
/// A process can choose its logger only once. This is therefore done at the first call and not on
/// import, which leaves the `jebena` command free to install its own.
pub fn install(_py: Python) {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

/// What some work returned, and the warnings that it logged on its thread.
pub struct Collected<R> {
    pub result: R,
    pub messages: Vec<String>,
}

/// Runs `work`, and keeps its warnings. Calls may nest, as when a signal's handler calls jebena.
pub fn collect<R>(work: impl FnOnce() -> R) -> Collected<R> {
    let outer = OF_THIS_CALL.replace(Some(Vec::new()));
    let result = work();
    let messages = OF_THIS_CALL.replace(outer).unwrap_or_default();
    Collected { result, messages }
}

/// Warns at the line that called jebena. Fails if a filter turns a warning into an exception.
pub fn raise(py: Python, mut messages: Vec<String>) -> PyResult<()> {
    messages.extend(mem::take(&mut *of_workers(py)));
    for message in messages {
        py.import("jebena._warnings")?
            .call_method1("warn", (message,))?;
    }
    Ok(())
}
