//! Ways out: other formats for a model, and views of a file.

mod inspect;
mod nnet3;
mod onnx;
mod parameters;
mod weights;

pub use inspect::inspect;
pub use nnet3::to_nnet3;
pub use onnx::to_onnx;
pub use weights::{load_weights, to_safetensors, weights};

use crate::error::Result;
use crate::io::{self, Encoding};

/// Writes a file of another format by its extended name. A regular file is replaced only once the new one is whole.
pub fn write_bytes(name: &str, bytes: &[u8]) -> Result<()> {
    io::write_with(name, Encoding::Text, |writer| writer.bytes(bytes))
}
