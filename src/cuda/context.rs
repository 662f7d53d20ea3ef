//! A GPU's context, through which every call of the driver passes.
//!
//! Nearly all calls act on the context that is *current* on the calling thread, and fail if there is
//! none. Any thread may use or drop a buffer, so each call makes the context current for its own
//! duration. That also leaves the thread as it was for other users of CUDA, such as PyTorch.

use std::ptr;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result};

use crate::error::{Error, ErrorKind, Result, error};

pub(super) fn driver_error(error: DriverError) -> Error {
    match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            error!("the GPU is out of memory").of_kind(ErrorKind::DeviceMemory)
        }
        CUresult::CUDA_ERROR_NO_DEVICE => error!("the CUDA driver finds no GPU"),
        code => error!("the CUDA driver reports {code:?}"),
    }
}

/// A handle that the driver gave out.
#[derive(Clone, Copy)]
pub(super) struct Handle<T>(pub T);

// SAFETY: the driver's handles may be used on any thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// A share of a device's primary context, the one that all libraries in a process use.
pub(super) struct Context {
    device: sys::CUdevice,
    handle: Handle<sys::CUcontext>,
}

/// Keeps a context current on this thread until it is dropped.
#[must_use]
pub(super) struct Current(());

impl Context {
    pub fn retain(device: sys::CUdevice) -> Result<Self> {
        // SAFETY: the driver checks the device's number.
        let handle = unsafe { result::primary_ctx::retain(device) }.map_err(driver_error)?;
        Ok(Self {
            device,
            handle: Handle(handle),
        })
    }

    pub fn make_current(&self) -> Result<Current> {
        // SAFETY: the context is retained.
        let status = unsafe { sys::cuCtxPushCurrent_v2(self.handle.0) };
        status.result().map_err(driver_error)?;
        Ok(Current(()))
    }

    /// Calls the driver in this context.
    pub fn call<R>(&self, call: impl FnOnce() -> Result<R, DriverError>) -> Result<R> {
        let _current = self.make_current()?;
        call().map_err(driver_error)
    }

    /// Frees something as its owner is dropped. That fails only in a context that an earlier error
    /// has ruined, and that error has been reported.
    pub fn free(&self, call: impl FnOnce() -> Result<(), DriverError>) {
        let _ = self.call(call);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all that was made in the context holds a share of this value, and so is gone.
        let _ = unsafe { result::primary_ctx::release(self.device) };
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let mut popped = ptr::null_mut();
        // SAFETY: `make_current` pushed a context on this thread.
        unsafe { sys::cuCtxPopCurrent_v2(&mut popped) };
    }
}
