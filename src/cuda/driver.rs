//! Devices, streams, memory and launches: all that touches the driver.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaSlice, CudaStream, DevicePtr, DeviceRepr,
    DriverError, LaunchConfig, PinnedHostSlice, PushKernelArg,
};

use super::blas::Blas;
use crate::error::{Cause, Error, Result, ensure, error};

pub const THREADS: usize = 256;
pub const WARP: usize = 32;
/// The PTX is compiled for this compute capability.
const OLDEST: (i32, i32) = (7, 5);

/// Each module, by the start of its kernels' names.
const MODULES: [(&str, &str); 4] = [
    ("sparse_", include_str!("../../kernels/sparse.ptx")),
    ("step_", include_str!("../../kernels/engine.ptx")),
    ("dense_", include_str!("../../kernels/dense.ptx")),
    ("", include_str!("../../kernels/products.ptx")),
];

fn failure(error: DriverError) -> Error {
    match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            error!("the GPU is out of memory").caused_by(Cause::DeviceMemory)
        }
        CUresult::CUDA_ERROR_NO_DEVICE => error!("the CUDA driver finds no GPU"),
        code => error!("the CUDA driver reports {code:?}"),
    }
}

pub struct Gpu {
    pub ordinal: usize,
    pub name: String,
    pub capability: (i32, i32),
    pub memory: usize,
    pub multiprocessors: usize,
    /// Looked for at the first plain product. It must go before the context does.
    blas: Mutex<Option<Option<Blas>>>,
    context: Arc<CudaContext>,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    modules: HashMap<&'static str, Arc<CudaModule>>,
    functions: HashMap<(&'static str, &'static str), CudaFunction>,
}

impl Gpu {
    pub fn count() -> Result<usize> {
        // SAFETY: this only opens the library. Without it, any other call of cudarc panics.
        let has_driver = unsafe { sys::is_culib_present() };
        ensure!(has_driver, "no CUDA driver (libcuda.so) is installed");
        Ok(CudaContext::device_count().map_err(failure)? as usize)
    }

    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let count = Self::count()?;
        ensure!(
            ordinal < count,
            "there is no GPU {ordinal}: the CUDA driver finds {count}"
        );
        let context = CudaContext::new(ordinal).map_err(failure)?;
        // SAFETY: a buffer is written by one stream only, and weights are synchronised before others read them.
        unsafe { context.disable_event_tracking() };
        let (name, capability) = (
            context.name().map_err(failure)?,
            context.compute_capability().map_err(failure)?,
        );
        ensure!(
            capability >= OLDEST,
            "{name} has compute capability {capability:?}, but the kernels need {OLDEST:?}"
        );
        let multiprocessors =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        let (multiprocessors, memory) = (
            multiprocessors.map_err(failure)? as usize,
            context.total_mem().map_err(failure)?,
        );
        let (blas, loaded) = Default::default();
        Ok(Arc::new(Self {
            ordinal,
            name,
            capability,
            memory,
            multiprocessors,
            blas,
            context,
            loaded,
        }))
    }

    /// The stream that all matrices on this GPU share, so their operations happen in the order of the calls.
    pub fn main_stream(self: &Arc<Self>) -> Stream {
        Stream {
            gpu: self.clone(),
            stream: self.context.default_stream(),
        }
    }

    pub fn new_stream(self: &Arc<Self>) -> Result<Stream> {
        Ok(Stream {
            gpu: self.clone(),
            stream: self.context.new_stream().map_err(failure)?,
        })
    }

    /// Runs `work` with cuBLAS, if that is installed.
    pub(super) fn with_blas<R>(
        &self,
        work: impl FnOnce(&mut Blas) -> Result<R>,
    ) -> Result<Option<R>> {
        let mut blas = self.blas.lock().unwrap_or_else(PoisonError::into_inner);
        self.context.bind_to_thread().map_err(failure)?;
        if blas.is_none() {
            *blas = Some(Blas::load()?);
        }
        blas.iter_mut().flatten().next().map(work).transpose()
    }

    fn function(&self, name: &'static str, suffix: &'static str) -> Result<CudaFunction> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = loaded.functions.get(&(name, suffix)) {
            return Ok(function.clone());
        }
        let (prefix, ptx) = MODULES
            .into_iter()
            .find(|(prefix, _)| name.starts_with(prefix))
            .unwrap_or_default();
        if !loaded.modules.contains_key(prefix) {
            loaded.modules.insert(
                prefix,
                self.context.load_module(ptx.into()).map_err(failure)?,
            );
        }
        self.context.bind_to_thread().map_err(failure)?;
        let function = loaded.modules[prefix]
            .load_function(&format!("{name}{suffix}"))
            .map_err(failure)?;
        loaded.functions.insert((name, suffix), function.clone());
        Ok(function)
    }
}

#[derive(Clone)]
pub struct Stream {
    pub gpu: Arc<Gpu>,
    stream: Arc<CudaStream>,
}

#[repr(transparent)]
struct Argument<T>(T);

// SAFETY: plain data with a C layout.
unsafe impl<T: Pod> DeviceRepr for Argument<T> {}

impl Stream {
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // Some drivers refuse an empty allocation.
        let bytes = self
            .stream
            .alloc_zeros(len.max(1).saturating_mul(size_of::<T>()))
            .map_err(failure)?;
        let address = bytes.device_ptr(&self.stream).0;
        Ok(Buffer {
            bytes,
            address,
            len,
            stream: self.clone(),
            element: PhantomData,
        })
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeroed(values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        // Whole words, so that the memory is aligned for any element. No flags: write-combined memory is slow to read.
        // SAFETY: the memory is zeroed before anyone can read it.
        let mut words = unsafe {
            self.gpu
                .context
                .alloc_pinned_with_flags::<u64>((len * size_of::<T>()).div_ceil(8).max(1), 0)
        }
        .map_err(failure)?;
        words.as_mut_slice().map_err(failure)?.fill(0);
        Ok(Pinned {
            words,
            len,
            element: PhantomData,
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().map_err(failure)
    }

    /// Queues `blocks` blocks of threads, if that is any.
    ///
    /// # Safety
    /// `args` is the twin of the kernel's struct, and all that the kernel reaches through it lies in live buffers.
    pub(super) unsafe fn launch<A: Pod>(
        &self,
        (name, suffix): (&'static str, &'static str),
        blocks: (usize, usize),
        args: A,
    ) -> Result<()> {
        if blocks.0 == 0 || blocks.1 == 0 {
            return Ok(());
        }
        let (function, args) = (self.gpu.function(name, suffix)?, Argument(args));
        let grid_dim = (blocks.0 as u32, blocks.1 as u32, 1);
        let config = LaunchConfig {
            grid_dim,
            block_dim: (THREADS as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the caller's promise.
        unsafe {
            self.stream
                .launch_builder(&function)
                .arg(&args)
                .launch(config)
        }
        .map(drop)
        .map_err(failure)
    }

    /// A grid for kernels that loop until `threads` threads' worth of work is done.
    pub(super) fn grid_for(&self, threads: usize) -> (usize, usize) {
        (
            threads.div_ceil(THREADS).min(8 * self.gpu.multiprocessors),
            1,
        )
    }
}

/// Memory on a GPU, tied to the stream that made it.
pub struct Buffer<T> {
    bytes: CudaSlice<u8>,
    address: u64,
    len: usize,
    stream: Stream,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    pub(super) fn address(&self, index: usize) -> u64 {
        self.address + (index * size_of::<T>()) as u64
    }

    /// From pinned memory the copy is only queued, so that memory must stay as it is until the stream is synchronised.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let values: &[u8] = bytemuck::cast_slice(values);
        if values.is_empty() {
            return Ok(());
        }
        let start = start * size_of::<T>();
        self.stream
            .stream
            .memcpy_htod(
                values,
                &mut self.bytes.slice_mut(start..start + values.len()),
            )
            .map_err(failure)
    }

    /// Waits for all that the stream has queued.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        let (start, values): (_, &mut [u8]) =
            (start * size_of::<T>(), bytemuck::cast_slice_mut(values));
        if !values.is_empty() {
            self.stream
                .stream
                .memcpy_dtoh(&self.bytes.slice(start..start + values.len()), values)
                .map_err(failure)?;
        }
        self.stream.synchronize()
    }

    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.stream.zeroed::<T>(self.len)?;
        self.stream
            .stream
            .memcpy_dtod(&self.bytes, &mut copy.bytes)
            .map_err(failure)?;
        Ok(copy)
    }
}

/// Host memory that a GPU can copy from and to while it computes.
pub struct Pinned<T> {
    words: PinnedHostSlice<u64>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Pinned<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn values(&mut self) -> Result<&mut [T]> {
        Ok(&mut bytemuck::cast_slice_mut(self.words.as_mut_slice().map_err(failure)?)[..self.len])
    }
}
