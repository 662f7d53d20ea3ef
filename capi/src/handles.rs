//! The objects that C holds.
//!
//! C sees a handle as a pointer, but it is only a number, by which a registry finds the object. No
//! number is given out twice, and each type has a registry of its own. So a handle that is null,
//! freed or of another type is simply not found.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Result, anyhow, ensure};

use crate::boundary::guard;

pub type Handle = *mut c_void;

/// Handles look like real addresses: aligned, and above the first pages. Go's runtime checks that.
const FIRST_HANDLE: usize = 1 << 16;
const HANDLE_STEP: usize = 16;

static NEXT_HANDLE: AtomicUsize = AtomicUsize::new(FIRST_HANDLE);

/// The live objects of one type.
pub struct Registry<T> {
    /// The type's name in the header.
    type_name: &'static str,
    objects: RwLock<BTreeMap<usize, Arc<T>>>,
}

impl<T> Registry<T> {
    pub const fn new(type_name: &'static str) -> Self {
        Self {
            type_name,
            objects: RwLock::new(BTreeMap::new()),
        }
    }

    /// The body of the constructor `name`: a handle for what `make` gives, or null if that fails.
    pub fn create(&self, name: &str, make: impl FnOnce() -> Result<T>) -> Handle {
        let number = guard(name, || {
            let object = Arc::new(make()?);
            let number = NEXT_HANDLE
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |number| {
                    number.checked_add(HANDLE_STEP)
                })
                .map_err(|_| anyhow!("all handles have been used"))?;
            let mut objects = self.objects.write().unwrap_or_else(PoisonError::into_inner);
            objects.insert(number, object);
            Ok(number)
        });
        number.map_or(ptr::null_mut(), ptr::without_provenance_mut)
    }

    /// The object of a handle. It lives until the result is dropped, even if another thread frees it.
    pub fn get(&self, handle: Handle) -> Result<Arc<T>> {
        ensure!(!handle.is_null(), "the {} is null", self.type_name);
        let objects = self.objects.read().unwrap_or_else(PoisonError::into_inner);
        let object = objects.get(&handle.addr()).cloned();
        object.ok_or_else(|| self.unknown_handle())
    }

    /// The body of the destructor `name`.
    pub fn free(&self, name: &str, handle: Handle) {
        if handle.is_null() {
            return;
        }
        guard(name, || {
            let mut objects = self.objects.write().unwrap_or_else(PoisonError::into_inner);
            let object = objects.remove(&handle.addr());
            // Dropping a model takes a while, and other threads need not wait for it.
            drop(objects);
            object.map(drop).ok_or_else(|| self.unknown_handle())
        });
    }

    fn unknown_handle(&self) -> anyhow::Error {
        anyhow!("the handle is no {}, or has been freed", self.type_name)
    }
}
