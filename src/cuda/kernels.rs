//! Names the kernels, and loads them into a GPU as they are first needed.

use std::collections::HashMap;
use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use cudarc::driver::result;
use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUmodule};

use super::context::{Context, Handle};
use super::tiles::PIPELINE_BYTES;
use crate::error::{Result, error};
use crate::real::Real;

/// A `.cu` file of `kernels/`. The driver compiles a whole module when it is loaded, so a program
/// pays only for those that it needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Module {
    Dense,
    Engine,
    Halves,
    Pipelined,
    Products,
    Sparse,
}

impl Module {
    pub const ALL: [Self; 6] = [
        Self::Dense,
        Self::Engine,
        Self::Halves,
        Self::Pipelined,
        Self::Products,
        Self::Sparse,
    ];

    fn ptx(self) -> &'static str {
        match self {
            Self::Dense => include_str!("../../kernels/dense.ptx"),
            Self::Engine => include_str!("../../kernels/engine.ptx"),
            Self::Halves => include_str!("../../kernels/halves.ptx"),
            Self::Pipelined => include_str!("../../kernels/pipelined.ptx"),
            Self::Products => include_str!("../../kernels/products.ptx"),
            Self::Sparse => include_str!("../../kernels/sparse.ptx"),
        }
    }

    /// The compute capability that `scripts/ptx.py` compiles it for, as major and minor version.
    pub fn least_capability(self) -> (i32, i32) {
        match self {
            Self::Pipelined => (8, 0),
            _ => (7, 5),
        }
    }

    /// The names of all its kernels. They are read from the PTX, so that none can be left out.
    pub fn kernel_names(self) -> impl Iterator<Item = &'static str> {
        let entries = self.ptx().split(".entry ").skip(1);
        entries.filter_map(|entry| Some(entry.split_once('(')?.0))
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
    pub module: Module,
    pub name: &'static str,
    pub suffix: &'static str,
}

impl Kernel {
    /// The shared memory that its launch must ask for, beyond what it declares.
    pub fn dynamic_shared_bytes(self) -> u32 {
        match self.module {
            Module::Pipelined => PIPELINE_BYTES,
            _ => 0,
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.suffix)
    }
}

/// The modules and kernels that are in one GPU.
pub(super) struct LoadedCode {
    context: Arc<Context>,
    modules: HashMap<Module, Handle<CUmodule>>,
    functions: HashMap<Kernel, Handle<CUfunction>>,
}

impl LoadedCode {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            modules: HashMap::new(),
            functions: HashMap::new(),
        }
    }

    pub fn module(&mut self, module: Module) -> Result<CUmodule> {
        if let Some(handle) = self.modules.get(&module) {
            return Ok(handle.0);
        }
        let ptx = CString::new(module.ptx()).expect("PTX is text");
        // SAFETY: the text ends with a zero byte.
        let load = || unsafe { result::module::load_data(ptx.as_ptr().cast()) };
        let handle = self.context.call(load).map_err(|cause| {
            error!("the GPU cannot load jebena's kernels: {cause}").of_kind(cause.kind())
        })?;
        self.modules.insert(module, Handle(handle));
        Ok(handle)
    }

    /// The driver's handle of a kernel that is about to be launched.
    pub fn function(&mut self, kernel: Kernel) -> Result<CUfunction> {
        if let Some(handle) = self.functions.get(&kernel) {
            return Ok(handle.0);
        }
        let module = self.module(kernel.module)?;
        let name = CString::new(kernel.to_string()).expect("a name is text");
        // SAFETY: the module stays loaded as long as this value lives.
        let function = self.context.call(|| unsafe {
            let function = result::module::get_function(module, name)?;
            // A launch is refused more than 48 KiB, unless the kernel has been allowed it.
            result::function::set_function_attribute(
                function,
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                kernel.dynamic_shared_bytes() as i32,
            )?;
            Ok(function)
        })?;
        self.functions.insert(kernel, Handle(function));
        Ok(function)
    }

    pub fn has_launched(&self, name: &str) -> bool {
        let mut kernels = self.functions.keys();
        kernels.any(|kernel| kernel.to_string() == name)
    }
}

impl Drop for LoadedCode {
    fn drop(&mut self) {
        self.context.free(|| {
            // A matrix may have been dropped while its kernels were still queued.
            result::ctx::synchronize()?;
            for module in self.modules.values() {
                // SAFETY: nothing runs or launches its kernels any more.
                unsafe { result::module::unload(module.0)? };
            }
            Ok(())
        });
    }
}
