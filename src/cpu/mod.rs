//! The CPU back end: a packed multiply, vector maths and row kernels. All SIMD `unsafe` is in this folder.

mod dense;
mod epilogue;
mod gemm;
mod linear;
mod maths;
pub mod memory;
mod pack;
mod product;
mod pruned;
mod reduced;
mod rows;
mod signal;
mod simd;
mod sparse;
mod threads;
mod tile;
mod views;

pub use dense::{gather, map, row_sums, softmax, zip};
pub use linear::{Linear, Scratch};
pub use product::{Product, multiply, multiply_by_blocks, multiply_into_blocks};
pub use pruned::Pruned;
pub use rows::{RowKernel, apply_stages, copy_taps, sum_frames};
pub use simd::Isa;
pub use sparse::{Orientation, PANEL, SparseView, multiply_into_sparse, multiply_sparse};
pub use threads::Cpu;
pub use views::{Inputs, RowsMut, Sources, View};
