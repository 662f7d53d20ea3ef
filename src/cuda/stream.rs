//! Streams, and the launch of a kernel on one.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};

use super::Gpu;
use super::codes::{THREADS, WARP};
use super::driver::{Kernel, driver_error};
use crate::error::Result;
use crate::tuning;

/// A queue of work for a GPU. Its items run in order, while the host goes on.
#[derive(Clone)]
pub struct Stream {
    pub gpu: Arc<Gpu>,
    pub(super) raw: Arc<CudaStream>,
}

impl Gpu {
    /// The stream that all matrices on this GPU share, so that their operations happen in the
    /// order of the calls.
    pub fn main_stream(self: &Arc<Self>) -> Stream {
        Stream {
            gpu: self.clone(),
            raw: self.context.default_stream(),
        }
    }

    /// A stream whose work may overlap that of all others.
    pub fn new_stream(self: &Arc<Self>) -> Result<Stream> {
        Ok(Stream {
            gpu: self.clone(),
            raw: self.context.new_stream().map_err(driver_error)?,
        })
    }
}

/// The number of thread blocks of a launch, along `blockIdx.x` and `blockIdx.y`.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub x: usize,
    pub y: usize,
}

/// Lets cudarc pass any plain struct to a kernel.
#[repr(transparent)]
struct Argument<T>(T);

// SAFETY: `Pod` promises plain data with a C layout.
unsafe impl<T: Pod> DeviceRepr for Argument<T> {}

impl Stream {
    /// Waits until all that is queued has run.
    pub fn synchronize(&self) -> Result<()> {
        self.raw.synchronize().map_err(driver_error)
    }

    /// Queues a kernel. An empty grid, which the driver would refuse, does nothing.
    ///
    /// # Safety
    /// `args` has the layout of the kernel's struct, and all that the kernel reaches through it
    /// lies in live buffers.
    pub(super) unsafe fn launch<A: Pod>(&self, kernel: Kernel, grid: Grid, args: A) -> Result<()> {
        if grid.x == 0 || grid.y == 0 {
            return Ok(());
        }
        let function = self.gpu.function(kernel)?;
        let args = Argument(args);
        let config = LaunchConfig {
            grid_dim: (grid.x as u32, grid.y as u32, 1),
            block_dim: (THREADS as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut builder = self.raw.launch_builder(&function);
        builder.arg(&args);
        // SAFETY: the caller's promise.
        unsafe { builder.launch(config) }.map_err(driver_error)?;
        Ok(())
    }

    /// The grid for a kernel that uses `for_each_element`. It has a thread for each element, up to
    /// the number that fills the GPU. Beyond that, a thread takes several.
    pub(super) fn grid_for_elements(&self, elements: usize) -> Grid {
        let max_blocks = tuning::gpu::BLOCKS_PER_MULTIPROCESSOR * self.gpu.multiprocessors;
        Grid {
            x: elements.div_ceil(THREADS).min(max_blocks),
            y: 1,
        }
    }

    /// The grid for a kernel that uses `for_each_by_warp`, in which a warp of 32 threads takes each
    /// item.
    pub(super) fn grid_for_warps(&self, items: usize) -> Grid {
        self.grid_for_elements(items * WARP)
    }
}
