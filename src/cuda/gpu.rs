//! Opens a GPU.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUdevice_attribute, CUmemPool_attribute};

use super::blas::LazyBlas;
use super::context::{Context, driver_error};
use super::kernels::{LoadedCode, Module};
use crate::error::{Result, ensure};
use crate::tuning;

/// One open GPU.
pub struct Gpu {
    pub ordinal: usize,
    pub name: String,
    /// The major and minor version of its compute capability.
    pub capability: (i32, i32),
    /// In bytes.
    pub memory: usize,
    pub multiprocessors: usize,
    /// Whether memory can be allocated and freed in the order of a stream, with no wait.
    pub(super) has_memory_pool: bool,
    pub(super) context: Arc<Context>,
    blas: Mutex<LazyBlas>,
    code: Mutex<LoadedCode>,
}

impl Gpu {
    /// The number of GPUs. Fails if there is no working driver.
    pub fn count() -> Result<usize> {
        // Without the library, any other call of cudarc panics.
        // SAFETY: this only opens the library.
        let has_driver = unsafe { sys::is_culib_present() };
        ensure!(has_driver, "no CUDA driver is installed");
        result::init().map_err(driver_error)?;
        let count = result::device::get_count().map_err(driver_error)?;
        Ok(count as usize)
    }

    /// Fails unless the GPU can run a model, so that a caller can still turn to the CPU.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        use CUdevice_attribute::*;

        let count = Self::count()?;
        ensure!(
            ordinal < count,
            "there is no GPU {ordinal}: the CUDA driver finds {count}"
        );
        let device = result::device::get(ordinal as i32).map_err(driver_error)?;
        // SAFETY: the driver gave out the device.
        let attribute = |name| unsafe { result::device::get_attribute(device, name) };
        let attribute = |name| attribute(name).map_err(driver_error);
        let name = result::device::get_name(device).map_err(driver_error)?;
        let capability = (
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        let needed = Module::Engine.least_capability();
        ensure!(
            capability >= needed,
            "{name} has compute capability {capability:?}, but the kernels need {needed:?}"
        );

        let context = Arc::new(Context::retain(device)?);
        let mut code = LoadedCode::new(context.clone());
        // A driver that is too old, or that has no compiler, shows only when it is given PTX.
        code.module(Module::Engine)?;
        let has_memory_pool = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? > 0;
        if has_memory_pool {
            keep_freed_memory(&context, device)?;
        }
        Ok(Arc::new(Self {
            ordinal,
            name,
            capability,
            // SAFETY: as above.
            memory: unsafe { result::device::total_mem(device) }.map_err(driver_error)?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            has_memory_pool,
            blas: Mutex::new(LazyBlas::new(context.clone())),
            code: Mutex::new(code),
            context,
        }))
    }

    pub(super) fn can_run(&self, module: Module) -> bool {
        self.capability >= module.least_capability()
    }

    /// The kernels that this GPU can run, but that have not been launched since it was opened.
    pub fn unlaunched_kernels(&self) -> Vec<&'static str> {
        let code = self.code();
        let modules = Module::ALL.into_iter();
        let runnable = modules.filter(|&module| self.can_run(module));
        let names = runnable.flat_map(Module::kernel_names);
        names.filter(|name| !code.has_launched(name)).collect()
    }

    pub(super) fn code(&self) -> MutexGuard<'_, LoadedCode> {
        self.code.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn blas(&self) -> MutexGuard<'_, LazyBlas> {
        self.blas.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// By default the pool returns all free memory to the system at each wait. A product that needs
/// scratch memory would then have it mapped anew every time.
fn keep_freed_memory(context: &Context, device: sys::CUdevice) -> Result<()> {
    let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    let mut bytes: u64 = 0;
    // SAFETY: the value of this attribute is a u64.
    context.call(|| unsafe {
        let pool = result::device::get_default_mem_pool(device)?;
        result::mem_pool::get_attribute(pool, threshold, (&raw mut bytes).cast())?;
        // Another library in the process may have asked for more.
        bytes = bytes.max(tuning::gpu::KEPT_POOL_BYTES);
        result::mem_pool::set_attribute(pool, threshold, (&raw mut bytes).cast())
    })
}
