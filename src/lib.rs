//! Reads, copies and runs Kaldi acoustic models, with Kaldi's numbers, on the CPU or on CUDA.
//!
//! - [`ModelFolder`] goes from audio to scores, whole or live.
//! - [`Model`] runs a network of any family, or a GMM, on features, which [`FeatureExtractor`] makes.
//! - [`io`] reads and writes Kaldi's files and tables.
//! - [`CuMatrix`], [`CuVector`], [`CuBlockMatrix`], [`CuSparseMatrix`] and [`CuTensor`] do arithmetic on a [`Device`].
//! - [`components`] has a few layers built on those, with gradients.
//!
//! `docs/architecture.md` says how the modules fit together.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]
#![deny(unsafe_code)]

#[cfg(target_endian = "big")]
compile_error!("Kaldi's binary files are little-endian, and are read as they lie in memory");

#[doc(hidden)]
#[allow(missing_docs)]
pub mod binding;
mod check;
#[doc(hidden)]
pub mod cli;
pub mod components;
#[allow(unsafe_code)]
mod cpu;
#[allow(unsafe_code)]
mod cuda;
mod engine;
mod error;
mod export;
mod features;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod graph;
pub mod io;
mod limits;
mod log;
mod matrix;
mod model;
mod ops;
mod pipeline;
mod progress;
mod random;
mod real;
mod tuning;

pub use error::{Error, Result};
pub use features::FeatureExtractor;
pub use matrix::{
    CuBlockMatrix, CuMatrix, CuSparseMatrix, CuSubMatrix, CuSubMatrixMut, CuTensor, CuVector,
    Device, Matrix, Pairing, PendingProduct, Readable, SparseFormat, Storage, Transpose, Writable,
};
pub use ops::Precision;
pub use pipeline::{AudioStream, FolderOptions, FrameStream, Model, ModelFolder, ModelOptions};
pub use real::Real;
