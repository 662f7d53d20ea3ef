//! A table or a stream that Python's threads may share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::call;

/// Something that threads take turns with, until it is closed.
///
/// Its lock is taken only after the interpreter's has been let go, so the two cannot deadlock.
pub struct Closable<T>(Mutex<Option<T>>);

impl<T: Send> Closable<T> {
    pub fn new(open: T) -> Self {
        Self(Mutex::new(Some(open)))
    }

    /// Lends it to `work`. Raises if it is closed.
    pub fn with<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut T) -> jebena::Result<R> + Send,
    ) -> PyResult<R> {
        let result = call(py, || self.lock().as_mut().map(work).transpose())?;
        result.ok_or_else(closed)
    }

    /// Closes it, and gives it to `finish`. Returns `None` if it was closed before.
    pub fn close<R: Send>(
        &self,
        py: Python,
        finish: impl FnOnce(T) -> jebena::Result<R> + Send,
    ) -> PyResult<Option<R>> {
        call(py, || self.lock().take().map(finish).transpose())
    }

    fn lock(&self) -> MutexGuard<'_, Option<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn closed() -> PyErr {
    PyValueError::new_err("it is already closed")
}
