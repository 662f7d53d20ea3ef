//! Streams, and the launch of a kernel on one.

use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::result::{self, stream::StreamKind};
use cudarc::driver::{DriverError, sys::CUstream};

use super::codes::{THREADS, WARP};
use super::context::{Context, Handle};
use super::kernels::Kernel;
use super::{Gpu, HalfKernel};
use crate::error::Result;
use crate::tuning;

/// A queue of work for a GPU. Its items run in order, while the host goes on.
#[derive(Clone)]
pub struct Stream {
    pub gpu: Arc<Gpu>,
    /// `None` is the context's default stream.
    own: Option<Arc<OwnStream>>,
    /// Set only by the checks. See [`forcing`](Self::forcing).
    pub(super) forced: Option<HalfKernel>,
}

struct OwnStream {
    handle: Handle<CUstream>,
    context: Arc<Context>,
}

impl Drop for OwnStream {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. The driver lets queued work finish.
        let destroy = || unsafe { result::stream::destroy(self.handle.0) };
        self.context.free(destroy);
    }
}

impl Gpu {
    /// The stream that all matrices on this GPU share, so that their operations happen in the
    /// order of the calls.
    pub fn main_stream(self: &Arc<Self>) -> Stream {
        Stream {
            gpu: self.clone(),
            own: None,
            forced: None,
        }
    }

    /// A stream whose work may overlap that of all others. It does not wait for the main one.
    pub fn new_stream(self: &Arc<Self>) -> Result<Stream> {
        let create = || result::stream::create(StreamKind::NonBlocking);
        let own = OwnStream {
            handle: Handle(self.context.call(create)?),
            context: self.context.clone(),
        };
        Ok(Stream {
            own: Some(Arc::new(own)),
            ..self.main_stream()
        })
    }
}

/// The number of thread blocks of a launch, along `blockIdx.x` and `blockIdx.y`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Grid {
    pub x: usize,
    pub y: usize,
}

impl Grid {
    pub fn is_empty(self) -> bool {
        self.x == 0 || self.y == 0
    }

    /// As the driver takes it. A grid that is too high goes on along `blockIdx.z`, which
    /// `multiply_panels` in `kernels/panels.cuh` allows for.
    pub fn dimensions(self) -> (u32, u32, u32) {
        const MAX_HEIGHT: usize = 65535;
        let layers = self.y.div_ceil(MAX_HEIGHT);
        (self.x as u32, self.y.div_ceil(layers) as u32, layers as u32)
    }
}

impl Stream {
    /// The same queue, on which every f16 multiply uses `kernel`, with no trial, and no product uses
    /// cuBLAS. That lets a check reach kernels that this GPU would not choose.
    pub fn forcing(&self, kernel: HalfKernel) -> Self {
        Self {
            forced: Some(kernel),
            ..self.clone()
        }
    }

    pub(super) fn handle(&self) -> CUstream {
        let own = self.own.as_ref();
        own.map_or(ptr::null_mut(), |own| own.handle.0)
    }

    /// Calls the driver with this stream's handle, in its context.
    pub(super) fn call<R>(
        &self,
        call: impl FnOnce(CUstream) -> Result<R, DriverError>,
    ) -> Result<R> {
        self.gpu.context.call(|| call(self.handle()))
    }

    /// Waits until all that is queued has run.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.call(|stream| unsafe { result::stream::synchronize(stream) })
    }

    /// Queues a kernel. An empty grid, which the driver would refuse, does nothing.
    ///
    /// # Safety
    /// `args` has the layout of the kernel's parameter, and all that the kernel reaches through it
    /// lies in live buffers.
    pub(super) unsafe fn launch(
        &self,
        kernel: Kernel,
        grid: Grid,
        mut args: impl Pod,
    ) -> Result<()> {
        if grid.is_empty() {
            return Ok(());
        }
        let function = self.gpu.code().function(kernel)?;
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        self.call(|stream| unsafe {
            result::launch_kernel(
                function,
                grid.dimensions(),
                (THREADS as u32, 1, 1),
                kernel.dynamic_shared_bytes(),
                stream,
                &mut [(&raw mut args).cast()],
            )
        })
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
