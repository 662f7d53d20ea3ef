//! `jebena._native`: converts arrays and errors, and lets go of the interpreter while the library works.

mod arrays;
mod models;
mod tables;

use std::ffi::OsString;
use std::path::PathBuf;

use jebena::binding::{self, Fault, Scope};
use pyo3::exceptions::{PyOSError, PyPermissionError, PyValueError};
use pyo3::prelude::*;

/// Runs `work` without the interpreter's lock. It ends early if a signal's handler raises, as that of Ctrl-C does.
fn call<R: Send>(
    py: Python,
    allow_pipes: bool,
    work: impl FnOnce() -> jebena::Result<R> + Send,
) -> PyResult<R> {
    fn is_interrupted() -> bool {
        Python::attach(|py| {
            py.check_signals()
                .map_err(|raised| raised.restore(py))
                .is_err()
        })
    }
    let outcome = py.detach(|| {
        Scope {
            allow_pipes,
            is_interrupted,
        }
        .run(work)
    });
    if let Some(raised) = PyErr::take(py) {
        return Err(raised);
    }
    outcome.map_err(|error| match binding::fault(&error) {
        Fault::System(number) => PyOSError::new_err((number, error.to_string())),
        Fault::Pipe => PyPermissionError::new_err(format!("{error}; allow_pipes=True allows it")),
        Fault::Other => PyValueError::new_err(error.to_string()),
    })
}

/// The `jebena` command. `jebena link` makes links to `program`.
#[pyfunction]
fn main(py: Python, program: PathBuf, arguments: Vec<OsString>) -> u8 {
    py.detach(|| jebena::cli::main_of(program, arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::main;
    #[pymodule_export]
    use super::models::{AudioStream, FrameStream, Model, features};
    #[pymodule_export]
    use super::tables::{TableLookup, TableReader, TableWriter, read, read_wave, write};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
