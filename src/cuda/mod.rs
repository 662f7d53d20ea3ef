//! The CUDA back end. The driver is loaded at run time and the kernels are the committed PTX of
//! `kernels/`, so neither building nor running needs the CUDA toolkit.
//!
//! Work is queued on a [`Stream`], and reads and writes [`Buffer`]s. Each kernel takes one struct
//! of arguments. That struct, and each entry of a table, is declared twice under one name: in
//! `kernels/`, and here with `#[repr(C)]`. Both sides assert the same size. The Rust struct is
//! called the *twin* of the CUDA one. Where that has a pointer, its twin has a `u64`: an address on
//! the device.
//!
//! A kernel checks no bounds. So each function that launches one first asserts that all it will
//! touch lies inside its buffers. A failed assertion is a bug in the caller, which has already
//! compared the shapes that its user gave.

mod blas;
mod codes;
mod context;
mod dense;
mod gpu;
mod graph;
mod halves;
mod jobs;
mod kernels;
mod memory;
mod panels;
mod pieces;
mod products;
mod sparse;
mod steps;
mod stream;
mod tiles;
mod trust;
mod views;

pub use gpu::Gpu;
pub use memory::{Buffer, Pinned};
pub use panels::{BlockWeights, Panels, multiply_by_blocks};
pub use pieces::{Pieces, multiply_batch, multiply_equal};
pub use products::multiply;
pub use sparse::{SparseLines, multiply_into_sparse, multiply_sparse};
pub use steps::{HostMatrix, Launch, Layer, Offsets, StepKernel, StepQueue, StepWiring};
pub use stream::Stream;
pub use trust::HalfKernel;
pub use views::{Product, View, ViewMut};
