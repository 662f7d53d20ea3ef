//! Reads, copies and runs Kaldi acoustic models, with Kaldi's numbers, on the CPU or on CUDA.
//!
//! - [`ModelFile`] is a model of any family as data: read, describe, edit, upgrade, export and write it.
//! - [`Model`] runs one on features, which [`FeatureExtractor`] makes.
//! - [`ModelFolder`] goes from audio to scores, whole or live.
//! - [`Recognizer`] goes from audio to words, whole or live, with a [`RecognizerModel`].
//! - [`Aligner`] finds when each word and phone of a known text was said, with a [`Dictionary`].
//! - [`search`] finds words in scores, by a graph of [`fst`], and gives a [`lattice`].
//! - [`SpeakerModel`] compares voices, and tells who spoke when.
//! - [`io`] reads and writes Kaldi's files and tables.
//! - [`CuMatrix`], [`CuVector`], [`CuBlockMatrix`], [`CuSparseMatrix`] and [`CuTensor`] do arithmetic on a [`Device`].
//! - [`components`] has a few layers built on those, with gradients.
//!
//! The library prints nothing. Its warnings go to the [`log`](::log) crate, and so show if the program has a logger.
//!
//! # Cargo features
//!
//! All are on by default. With none, the crate still reads, edits, writes and runs models.
//!
//! - `audio-formats`: FLAC, MP3, Ogg Vorbis, AAC and AIFF, through symphonia, which is under the MPL-2.0.
//! - `cuda`: GPUs.
//! - `export`: ONNX, safetensors and conversion to nnet3.
//! - `search`: graphs, lattices, recognition, alignment and speakers.
//! - `cli`: the `jebena` command. It needs `export` and `search`.
//!
//! `docs/architecture.md` says how the modules fit together.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]
#![deny(unsafe_code)]
// Some of the inner modules' functions have no caller but the tools. The full build finds what is really unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, unused_macros))]

#[cfg(target_endian = "big")]
compile_error!("Kaldi's binary files are little-endian, and are read as they lie in memory");

#[cfg(feature = "search")]
mod adaptation;
#[cfg(feature = "search")]
mod aligner;
mod audio;
#[doc(hidden)]
pub mod binding;
#[cfg(any(test, feature = "cli", target_family = "wasm"))]
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod components;
#[allow(unsafe_code)]
mod cpu;
#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
mod cuda;
mod engine;
mod error;
#[cfg(feature = "export")]
mod export;
mod features;
mod file;
#[cfg(feature = "search")]
pub mod fst;
#[cfg(all(any(test, fuzzing), feature = "cli"))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "search")]
mod gop;
mod graph;
mod interrupt;
pub mod io;
#[cfg(feature = "search")]
pub mod lattice;
#[cfg(feature = "search")]
mod lexicon;
mod limits;
mod log;
mod matrix;
mod model;
mod ops;
#[allow(unsafe_code)]
mod os;
mod pipeline;
mod random;
mod real;
#[cfg(feature = "search")]
mod recognizer;
#[cfg(feature = "search")]
pub mod search;
#[cfg(feature = "search")]
mod speaker;
#[cfg(feature = "search")]
pub mod transcript;
mod tuning;

#[cfg(feature = "search")]
pub use aligner::{Aligner, AlignerOptions, Alignment, Speech};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "export")]
pub use export::OnnxOptions;
pub use features::{
    FbankOptions, FeatureExtractor, FeatureOptions, MfccOptions, PlpOptions, SpectrogramOptions,
    SpectrumOptions, WindowType,
};
pub use file::{ComponentInfo, Edit, Family, ModelFile, TransitionModel, Weight};
pub use interrupt::Interrupt;
pub use io::options::Options;
#[cfg(feature = "search")]
pub use lexicon::Dictionary;
pub use matrix::{
    CuBlockMatrix, CuMatrix, CuSparseMatrix, CuSubMatrix, CuSubMatrixMut, CuTensor, CuVector,
    Device, Matrix, Object, Pairing, PendingProduct, Readable, SparseFormat, Storage, Transpose,
    Writable,
};
pub use ops::Precision;
pub use pipeline::{
    AudioStream, ChunkOptions, FolderContents, FolderOptions, FrameStream, Ivectors, Model,
    ModelFolder, ModelOptions, OutputOptions, Utterance,
};
pub use real::Real;
#[cfg(feature = "search")]
pub use recognizer::{
    Alternative, EndpointOptions, EndpointRule, Recognition, Recognizer, RecognizerModel,
    RecognizerOptions, SpeakerVector,
};
#[cfg(feature = "search")]
pub use speaker::{DiarizationOptions, SpeakerModel, SpeakerOptions};

/// Runs the README's Rust example as a doctest.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
