//! Matrices: in ordinary memory, in Kaldi's compact forms, and on a [`Device`].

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
mod storage;
mod tensor;
mod vector;

pub use block::CuBlockMatrix;
pub(crate) use block_file::{BlockFile, BlockHeader};
pub(crate) use compressed::{CompressedMatrix, Compression};
pub use dense::{CuMatrix, CuSubMatrix, CuSubMatrixMut, Transpose};
pub(crate) use device::Backend;
pub use device::Device;
pub(crate) use foreign::{HtkMatrix, SphinxMatrix};
pub use host::Matrix;
pub use object::Object;
pub(crate) use packed::PackedMatrix;
pub use pending::PendingProduct;
pub use sparse::{CuSparseMatrix, SparseFormat};
pub(crate) use storage::Values;
pub use storage::{Readable, Storage, Writable};
pub use tensor::{CuTensor, Pairing};
pub use vector::CuVector;
