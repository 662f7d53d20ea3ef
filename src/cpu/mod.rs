//! The CPU back end: matrix multiplies, vector maths and row kernels.
//!
//! It has two clients. The engine runs a network's layers, whose weights are known as the model
//! loads. The public matrices (`CuMatrix` and its kin) multiply operands that change with each
//! call.
//!
//! | files | job |
//! | --- | --- |
//! | `choice` | Chooses the multiply for a layer. |
//! | `linear`, `packed`, `tiny`, `reduced`, `winograd`, `prepared`, `sink` | A layer's multiply, with the stages fused into it. |
//! | `pruned` | A layer whose weights are mostly zeros. |
//! | `mixtures` | The few Gaussian mixtures that a search asks for. |
//! | `product`, `gemm`, `batch`, `blocks`, `sparse` | Dense, batched, block and sparse products of the public matrices. |
//! | `pack`, `tile`, `target`, `prefetcher` | The packed multiply beneath both clients. Start reading at `pack`. |
//! | `rows`, `reduce`, `dense`, `signal`, `maths` | Everything that is not a multiply. |
//! | `simd` | The instruction sets. |
//! | `views`, `memory` | Operands and buffers. |
//! | `threads`, `address_space`, `fork` | Threads, also under a limit on memory and after a fork. |

mod address_space;
mod batch;
mod blocks;
mod choice;
mod dense;
mod fork;
mod gemm;
mod linear;
mod maths;
pub mod memory;
#[cfg(feature = "search")]
mod mixtures;
mod pack;
mod packed;
mod prefetcher;
mod prepared;
mod product;
mod pruned;
mod reduce;
mod reduced;
mod rows;
mod signal;
mod simd;
mod sink;
mod sparse;
mod target;
mod threads;
mod tile;
mod tiny;
mod views;
mod winograd;

pub use address_space::share_arenas_if_limited;
pub use batch::multiply_batch;
pub use blocks::multiply_by_blocks;
pub use choice::{Layer, Multiply, choose_multiply};
pub use dense::{gather, map, row_sums, softmax, zip};
pub use fork::ForkSafeMutex;
pub use linear::{Linear, Scratch};
#[cfg(feature = "search")]
pub use mixtures::{ByFrame, Gaussians, MixtureKernel};
pub use product::{Product, multiply};
pub use pruned::Pruned;
pub use rows::{RowKernel, apply_stages, copy_taps, sum_frames};
pub use simd::Isa;
#[cfg(feature = "search")]
pub use simd::{prefetch, prefetch_near};
pub use sparse::{Orientation, SparseView, multiply_into_sparse, multiply_sparse};
pub use threads::Cpu;
pub use views::{Inputs, RowsMut, Sources, View};
