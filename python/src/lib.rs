//! `jebena._native`: converts arrays and errors, and lets go of the interpreter while the library works.

mod arrays;
mod call;
mod closable;
mod models;
mod streams;
mod tables;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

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
    use super::models::{Model, features};
    #[pymodule_export]
    use super::streams::{AudioStream, FrameStream};
    #[pymodule_export]
    use super::tables::{TableLookup, TableReader, TableWriter, read, read_wave, write};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
