//! How Python calls the library: without the interpreter's lock, open to Ctrl-C, and with errors as exceptions.

use std::error::Error as _;
use std::io;
use std::sync::LazyLock;

use jebena::io::Context;
use jebena::{Error, ErrorKind, Interrupt};
use pyo3::exceptions::{PyOSError, PyPermissionError, PyValueError};
use pyo3::prelude::*;

use crate::warnings;

/// Runs `work` while other Python threads go on, and then raises its warnings.
pub fn call<R: Send>(py: Python, work: impl FnOnce() -> jebena::Result<R> + Send) -> PyResult<R> {
    warnings::install(py);
    let outcome = py.detach(|| warnings::collect(work));
    // What a signal's handler raised during the work; see `on_signals`.
    if let Some(raised) = PyErr::take(py) {
        return Err(raised);
    }
    warnings::raise(py, outcome.messages)?;
    outcome.result.map_err(to_exception)
}

/// Ends work if a signal's handler raises, as that of Ctrl-C does. [`call`] then passes the exception on.
pub fn on_signals() -> Interrupt {
    Interrupt::when(|| {
        Python::attach(|py| match py.check_signals() {
            Ok(()) => false,
            Err(raised) => {
                raised.restore(py);
                true
            }
        })
    })
}

/// The rules for the files of one call, or of one table.
pub fn context(allow_pipes: bool) -> Context {
    // All contexts descend from this one, so that a writer knows of every table that the program is reading.
    static ROOT: LazyLock<Context> = LazyLock::new(Context::new);
    ROOT.clone()
        .allow_pipes(allow_pipes)
        .with_interrupt(on_signals())
}

fn to_exception(error: Error) -> PyErr {
    let system_error = error
        .source()
        .and_then(|source| source.downcast_ref::<io::Error>());
    if let Some(number) = system_error.and_then(io::Error::raw_os_error) {
        // Python chooses the subclass, such as FileNotFoundError, by the number.
        return PyOSError::new_err((number, error.to_string()));
    }
    match error.kind() {
        ErrorKind::PipeRefused => {
            PyPermissionError::new_err(format!("{error}; allow_pipes=True allows it"))
        }
        _ => PyValueError::new_err(error.to_string()),
    }
}
