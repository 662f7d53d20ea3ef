//! A table or a stream that Python's threads may share, and that a forked child may inherit.
//!
//! A fork copies only the thread that calls it. If another thread was using the object just then, its lock stays
//! locked in the child for ever, and the object is half changed. So each process has a slot of its own, and a child
//! fills its slot on first use:
//!
//! ```text
//! the parent's slot was free    the child takes the object over
//! it was in use                 the child opens the object again if it can, and raises otherwise
//! ```

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::call::call;

/// Something that threads take turns with, until it is closed.
///
/// Its lock is taken only after the interpreter's has been let go, so the two cannot deadlock.
pub struct Closable<T> {
    slot: Slot<T>,
    reopen: Option<Reopen<T>>,
}

type Reopen<T> = Box<dyn Fn() -> jebena::Result<T> + Send + Sync>;

/// The object, as one process has it.
struct Slot<T> {
    process_id: u32,
    state: Mutex<State<T>>,
    /// Set only in a descendant of that process.
    successor: OnceLock<Box<Slot<T>>>,
}

enum State<T> {
    Open(T),
    Closed,
    /// Another thread was using it when this process was forked.
    Lost,
}

impl<T: Send> Closable<T> {
    pub fn new(open: T) -> Self {
        Self {
            slot: Slot::new(State::Open(open)),
            reopen: None,
        }
    }

    /// Gives a forked child a way to make the object anew, if the one that it inherits was in use.
    pub fn or_reopen(
        mut self,
        reopen: impl Fn() -> jebena::Result<T> + Send + Sync + 'static,
    ) -> Self {
        self.reopen = Some(Box::new(reopen));
        self
    }

    /// Lends it to `work`. Raises if it is closed.
    pub fn with<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut T) -> jebena::Result<R> + Send,
    ) -> PyResult<R> {
        call(py, || {
            let mut state = self.slot.lock();
            if let State::Lost = *state
                && let Some(reopen) = &self.reopen
            {
                *state = State::Open(reopen()?);
            }
            // The outer error is the library's, and the inner one is an exception.
            match &mut *state {
                State::Open(open) => work(open).map(Ok),
                State::Closed => Ok(Err(closed())),
                State::Lost => Ok(Err(lost())),
            }
        })?
    }

    /// Closes it, and gives it to `finish`. Returns `None` if it was not open.
    pub fn close<R: Send>(
        &self,
        py: Python,
        finish: impl FnOnce(T) -> jebena::Result<R> + Send,
    ) -> PyResult<Option<R>> {
        call(py, || {
            let mut state = self.slot.lock();
            match state.take() {
                State::Open(open) => finish(open).map(Some),
                State::Closed | State::Lost => Ok(None),
            }
        })
    }
}

impl<T> Slot<T> {
    fn new(state: State<T>) -> Self {
        Self {
            process_id: std::process::id(),
            state: Mutex::new(state),
            successor: OnceLock::new(),
        }
    }

    /// Locks this process's own slot.
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        if self.successor.get().is_none() && self.process_id == std::process::id() {
            return self.state.lock().unwrap_or_else(PoisonError::into_inner);
        }
        let inherit = || match self.state.try_lock() {
            Ok(mut state) => Box::new(Self::new(state.take())),
            Err(_) => Box::new(Self::new(State::Lost)),
        };
        self.successor.get_or_init(inherit).lock()
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        // Only a thread that was lost in a fork can still hold the lock. What it left is not fit to be dropped.
        let is_held = matches!(self.state.try_lock(), Err(TryLockError::WouldBlock));
        if is_held {
            std::mem::forget(std::mem::replace(&mut self.state, Mutex::new(State::Lost)));
        }
    }
}

impl<T> State<T> {
    /// Moves the state out, and leaves it closed.
    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Closed)
    }
}

pub fn closed() -> PyErr {
    PyValueError::new_err("it is already closed")
}

fn lost() -> PyErr {
    PyRuntimeError::new_err(
        "another thread was using it when this process was forked; open it again in this process",
    )
}
