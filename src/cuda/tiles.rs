//! The kinds of tile that there are multiplies for. A *tile* is the rectangle of outputs that one
//! thread block computes. The sizes here must match those of the entries in `kernels/`.

use super::HalfKernel;
use super::kernels::{Kernel, Module};
use crate::real::Real;

/// The twin of the constant in `kernels/pipelined_tile.cuh`: the shared memory of its three slices.
pub const PIPELINE_BYTES: u32 = 90 * 1024;

/// A multiply's kernel, with the size of its tiles.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub kernel: Kernel,
    pub rows: usize,
    pub cols: usize,
}

impl Tiling {
    fn new(kernel: Kernel, rows: usize, cols: usize) -> Self {
        Self { kernel, rows, cols }
    }

    pub fn by_blocks<T: Real>() -> Self {
        Self::new(Module::Products.kernel_for::<T>("by_blocks"), 64, 64)
    }

    pub fn batch<T: Real>() -> Self {
        Self::new(Module::Products.kernel_for::<T>("batch"), 64, 64)
    }

    /// In f32 only.
    pub fn large_batch() -> Self {
        Self::new(Module::Products.kernel("batch_large"), 128, 128)
    }

    pub fn half_batch(kind: HalfKernel) -> Self {
        let rows = match kind {
            HalfKernel::Pipelined => 256,
            HalfKernel::Plain | HalfKernel::Staged => 128,
        };
        Self::new(kind.version_of("batch_f16"), rows, 128)
    }

    pub fn narrow_step() -> Self {
        Self::new(Module::Engine.kernel("step_linear_narrow"), 128, 64)
    }

    pub fn wide_step() -> Self {
        Self::new(Module::Engine.kernel("step_linear_wide"), 128, 128)
    }

    pub fn half_step(kind: HalfKernel) -> Self {
        Self::new(kind.version_of("step_linear_f16"), 128, 128)
    }
}
