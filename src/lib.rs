mod cpu;
mod cuda;
mod engine;
mod error;
mod graph;
pub mod io;
mod limits;
mod log;
mod matrix;
mod memory;
mod ops;
mod random;
mod real;
pub use error::{Error, Result};
pub use matrix::{
    CuBlockMatrix, CuMatrix, CuSubMatrix, CuSubMatrixMut, CuVector, Device, Matrix, Readable, Storage, Transpose,
    Writable,
};
pub use real::Real;
#[doc(hidden)]
pub mod cli;
mod model;
mod pipeline;
