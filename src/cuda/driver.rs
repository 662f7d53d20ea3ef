//! Opens a GPU, and loads the kernels into it as they are first needed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, DriverError};

use super::blas::{Blas, LazyBlas};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::real::Real;

/// The compute capability that `scripts/ptx.py` compiles for, as major and minor version.
const MIN_CAPABILITY: (i32, i32) = (7, 5);

pub(super) fn driver_error(error: DriverError) -> Error {
    match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            error!("the GPU is out of memory").of_kind(ErrorKind::DeviceMemory)
        }
        CUresult::CUDA_ERROR_NO_DEVICE => error!("the CUDA driver finds no GPU"),
        code => error!("the CUDA driver reports {code:?}"),
    }
}

/// A `.cu` file of `kernels/`. The driver compiles a whole module when one of its kernels is first
/// used, so a program pays only for those that it needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Module {
    Dense,
    Engine,
    Products,
    Sparse,
}

impl Module {
    fn ptx(self) -> &'static str {
        match self {
            Self::Dense => include_str!("../../kernels/dense.ptx"),
            Self::Engine => include_str!("../../kernels/engine.ptx"),
            Self::Products => include_str!("../../kernels/products.ptx"),
            Self::Sparse => include_str!("../../kernels/sparse.ptx"),
        }
    }

    /// The kernel of exactly this name.
    pub fn kernel(self, name: &'static str) -> Kernel {
        Kernel {
            module: self,
            name,
            suffix: "",
        }
    }

    /// The kernel `name_f32` or `name_f64`, whichever computes in `T`.
    pub fn kernel_for<T: Real>(self, name: &'static str) -> Kernel {
        Kernel {
            module: self,
            name,
            suffix: if T::IS_DOUBLE { "_f64" } else { "_f32" },
        }
    }
}

/// Identifies a kernel. The suffix is kept apart so that a launch builds no string.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kernel {
    module: Module,
    name: &'static str,
    suffix: &'static str,
}

/// One open GPU.
pub struct Gpu {
    pub ordinal: usize,
    pub name: String,
    /// The major and minor version of its compute capability.
    pub capability: (i32, i32),
    /// In bytes.
    pub memory: usize,
    pub multiprocessors: usize,
    /// Declared before `context`, because it must be dropped first.
    blas: Mutex<LazyBlas>,
    pub(super) context: Arc<CudaContext>,
    loaded: Mutex<LoadedCode>,
}

#[derive(Default)]
struct LoadedCode {
    modules: HashMap<Module, Arc<CudaModule>>,
    functions: HashMap<Kernel, CudaFunction>,
}

impl Gpu {
    /// The number of GPUs. Fails if there is no working driver.
    pub fn count() -> Result<usize> {
        // Without the library, any other call of cudarc panics.
        // SAFETY: this only opens the library.
        let has_driver = unsafe { sys::is_culib_present() };
        ensure!(has_driver, "no CUDA driver (libcuda.so) is installed");
        let count = CudaContext::device_count().map_err(driver_error)?;
        Ok(count as usize)
    }

    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let count = Self::count()?;
        ensure!(
            ordinal < count,
            "there is no GPU {ordinal}: the CUDA driver finds {count}"
        );
        let context = CudaContext::new(ordinal).map_err(driver_error)?;
        // cudarc would otherwise record an event for every use of a buffer, to order the streams.
        // SAFETY: only one stream writes a buffer. Weights are shared, but their stream is
        // synchronised before another reads them.
        unsafe { context.disable_event_tracking() };

        let name = context.name().map_err(driver_error)?;
        let capability = context.compute_capability().map_err(driver_error)?;
        ensure!(
            capability >= MIN_CAPABILITY,
            "{name} has compute capability {capability:?}, but the kernels need {MIN_CAPABILITY:?}"
        );
        let multiprocessors = context
            .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
            .map_err(driver_error)?;
        Ok(Arc::new(Self {
            ordinal,
            name,
            capability,
            memory: context.total_mem().map_err(driver_error)?,
            multiprocessors: multiprocessors as usize,
            blas: Mutex::default(),
            context,
            loaded: Mutex::default(),
        }))
    }

    /// Runs `work` with cuBLAS. Returns `None` if that is not installed, or is turned off.
    pub(super) fn with_blas<R>(
        &self,
        work: impl FnOnce(&mut Blas) -> Result<R>,
    ) -> Result<Option<R>> {
        let mut blas = self.blas.lock().unwrap_or_else(PoisonError::into_inner);
        self.context.bind_to_thread().map_err(driver_error)?;
        match blas.get()? {
            Some(blas) => Ok(Some(work(blas)?)),
            None => Ok(None),
        }
    }

    /// The driver's handle of a kernel, which is loaded if this is its first use.
    pub(super) fn function(&self, kernel: Kernel) -> Result<CudaFunction> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = loaded.functions.get(&kernel) {
            return Ok(function.clone());
        }
        let module = match loaded.modules.entry(kernel.module) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let ptx = kernel.module.ptx().into();
                entry.insert(self.context.load_module(ptx).map_err(driver_error)?)
            }
        };
        self.context.bind_to_thread().map_err(driver_error)?;
        let name = format!("{}{}", kernel.name, kernel.suffix);
        let function = module.load_function(&name).map_err(driver_error)?;
        loaded.functions.insert(kernel, function.clone());
        Ok(function)
    }
}
