//! The CUDA back end. The driver is loaded at run time, and the kernels are the committed PTX of `kernels/`.
//!
//! Every kernel takes one struct of 8-byte fields. Its twin here must match it field for field.

mod blas;
mod codes;
mod dense;
mod driver;
mod products;
mod sparse;
mod steps;

pub use dense::{Dense, View};
pub use driver::{Buffer, Gpu, Pinned, Stream};
pub use products::{Panels, Pieces, multiply, multiply_by_blocks, multiply_into_blocks};
pub use sparse::{SparseLines, multiply_into_sparse, multiply_sparse};
pub use steps::{Launch, StepKernel};
