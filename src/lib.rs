//! Reads, copies and runs Kaldi acoustic models, with Kaldi's numbers, on the CPU or on CUDA.
//!
//! - [`ModelFolder`] goes from audio to scores, whole or live.
//! - [`Model`] runs a network of any family on features, which [`FeatureExtractor`] makes.
//! - [`io`] reads and writes Kaldi's files and tables.
//! - [`CuMatrix`], [`CuVector`], [`CuBlockMatrix`], [`CuSparseMatrix`] and [`CuTensor`] do arithmetic on a [`Device`].
//! - [`components`] has a few layers built on those, with gradients.
//!
//! `docs/architecture.md` says how the modules fit together.

#![warn(missing_docs)]

#[cfg(target_endian = "big")]
compile_error!("Kaldi's binary files are little-endian, and are read as they lie in memory");

mod check;
#[doc(hidden)]
pub mod cli;
pub mod components;
mod cpu;
mod cuda;
mod engine;
mod error;
mod export;
mod features;
mod graph;
pub mod io;
mod limits;
mod log;
mod matrix;
mod memory;
mod model;
mod ops;
mod pipeline;
mod random;
mod real;

pub use error::{Error, Result};
pub use features::FeatureExtractor;
pub use matrix::{
    CuBlockMatrix, CuMatrix, CuSparseMatrix, CuSubMatrix, CuSubMatrixMut, CuTensor, CuVector, Device, Matrix, Pairing,
    Readable, SparseFormat, Storage, Transpose, Writable,
};
pub use ops::Precision;
pub use pipeline::{AudioStream, FolderOptions, FrameStream, Model, ModelFolder, ModelOptions};
pub use real::Real;
