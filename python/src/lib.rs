//! `jebena._native`: converts arrays and errors, and lets go of the interpreter while the library works.

mod aligner;
mod arrays;
mod call;
mod closable;
mod data_dir;
mod engine;
mod features;
mod lattices;
mod models;
mod recognizer;
mod source;
mod speaker;
mod streams;
mod tables;
mod training;
mod warnings;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// The `jebena` command. `jebena link` makes links to `program`.
#[pyfunction]
fn main(py: Python, program: PathBuf, arguments: Vec<OsString>) -> PyResult<u8> {
    let status = py.detach(|| jebena::cli::main_of(program, arguments));
    // The command prints its own warnings, unless an earlier call has claimed the process's logger.
    warnings::raise(py, Vec::new())?;
    Ok(status)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::aligner::Aligner;
    #[pymodule_export]
    use super::data_dir::{Recording, read_data_dir};
    #[pymodule_export]
    use super::features::FeatureExtractor;
    #[pymodule_export]
    use super::lattices::Lattice;
    #[pymodule_export]
    use super::main;
    #[pymodule_export]
    use super::models::Model;
    #[pymodule_export]
    use super::recognizer::{Recognizer, RecognizerModel};
    #[pymodule_export]
    use super::speaker::{Diarization, SpeakerModel};
    #[pymodule_export]
    use super::streams::{AudioStream, FrameStream};
    #[pymodule_export]
    use super::tables::{
        TableLookup, TableReader, TableWriter, read, read_symbols, read_wave, write,
    };
    #[pymodule_export]
    use super::training::read_weights;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
