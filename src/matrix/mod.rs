//! Matrices: in ordinary memory, in Kaldi's compact forms, and on a [`Device`].
//!
//! [`Matrix`] is a plain array that files and callers exchange. The types that begin with `Cu` have
//! Kaldi's names and methods, and live on a device, which may be the CPU. Such a matrix is a
//! [`Storage`], its memory, with a `Layout` that says where in that memory each element lies. A view
//! borrows the storage and has a layout of its own, so neither a part nor a transpose copies a value:
//!
//! ```text
//! storage   1 2 3 4 5 6     start  rows  cols  row stride  column stride
//! matrix    1 2 3 / 4 5 6     0     2     3        3            1
//! a part    2 3 / 5 6         1     2     2        3            1
//! transpose 1 4 / 2 5 / 3 6   0     3     2        1            3
//! ```
//!
//! In the formulas of these files, `op(a)` is `a` or its transpose, as a [`Transpose`] says.

mod arithmetic;
mod block;
mod block_file;
mod compressed;
mod dense;
mod device;
mod foreign;
mod host;
mod object;
mod packed;
mod pending;
mod sparse;
mod sparse_file;
mod sparse_index;
mod storage;
mod tensor;
mod vector;

pub use block::CuBlockMatrix;
pub(crate) use block_file::{BlockFile, BlockHeader};
pub(crate) use compressed::{CompressedMatrix, Compression};
pub use dense::{CuMatrix, CuSubMatrix, CuSubMatrixMut, Transpose};
pub(crate) use device::Backend;
pub use device::Device;
pub(crate) use foreign::{HtkFile, HtkHeader, HtkMatrix, SphinxMatrix};
pub(crate) use host::FRAMES_PER_SECOND;
pub use host::Matrix;
pub use object::Object;
pub(crate) use packed::PackedMatrix;
pub use pending::PendingProduct;
pub use sparse::{CuSparseMatrix, SparseFormat};
pub(crate) use storage::{Product, Values};
pub use storage::{Readable, Storage, Writable};
pub use tensor::{CuTensor, Pairing};
pub use vector::CuVector;
