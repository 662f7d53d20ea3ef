//! What every exported function does at the boundary: it reads C's arguments, and catches failures.

use std::ffi::{CStr, CString, c_char, c_int};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Result, anyhow, ensure};

use crate::logging;

/// Runs the body of the C function `name`. After an error or a panic it logs the cause, and gives `None`.
pub fn guard<T>(name: &str, body: impl FnOnce() -> Result<T>) -> Option<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        logging::start();
        body().inspect_err(|error| log::error!("{name}: {error}"))
    }));
    // Rust has printed the message of a panic by now.
    outcome.ok()?.ok()
}

/// Locks an object. One that a panic has left half changed is not used again.
pub fn lock<T>(object: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    let unusable =
        |_| anyhow!("an earlier call failed within this object, so it can only be freed");
    object.lock().map_err(unusable)
}

/// A string argument, which messages call `what`.
///
/// # Safety
///
/// `pointer` is null, or points at a string that ends in a zero byte and outlives the result.
pub unsafe fn string<'a>(pointer: *const c_char, what: &str) -> Result<&'a [u8]> {
    ensure!(!pointer.is_null(), "{what} is null");
    // SAFETY: The pointer is not null, and the caller promises the rest.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// A path argument.
///
/// # Safety
///
/// As for [`string`].
pub unsafe fn path<'a>(pointer: *const c_char) -> Result<&'a Path> {
    // SAFETY: The caller promises the same.
    let bytes = unsafe { string(pointer, "the path") }?;
    jebena::binding::path_from_bytes(bytes).ok_or_else(|| anyhow!("the path is not UTF-8"))
}

/// The bytes of an array argument. It need not be aligned, since some bindings pass any buffer.
///
/// # Safety
///
/// `pointer` is null, or points at `length` values that outlive the result.
pub unsafe fn array<'a, T>(pointer: *const T, length: c_int) -> Result<&'a [u8]> {
    ensure!(length >= 0, "the length is {length}");
    if length == 0 {
        return Ok(&[]);
    }
    ensure!(!pointer.is_null(), "the audio is null");
    let byte_count = length as usize * size_of::<T>();
    // SAFETY: The pointer is not null, bytes need no alignment, and the caller promises the length.
    Ok(unsafe { std::slice::from_raw_parts(pointer.cast(), byte_count) })
}

/// Samples from 16-bit integers. As in Vosk, an odd last byte is dropped.
pub fn from_shorts(bytes: &[u8]) -> Vec<f32> {
    let (shorts, _) = bytes.as_chunks();
    let to_sample = |&short| f32::from(i16::from_ne_bytes(short));
    shorts.iter().map(to_sample).collect()
}

pub fn from_floats(bytes: &[u8]) -> Vec<f32> {
    let (floats, _) = bytes.as_chunks();
    floats.iter().copied().map(f32::from_ne_bytes).collect()
}

/// Vosk takes a sample rate as a float.
pub fn sample_rate(rate: f32) -> Result<u32> {
    ensure!(
        (1.0..u32::MAX as f32).contains(&rate),
        "the sample rate cannot be {rate} Hz"
    );
    Ok(rate.round() as u32)
}

/// A string for C. Any zero byte is left out, since it would end the string.
pub fn c_string(text: impl Into<Vec<u8>>) -> CString {
    let mut bytes = text.into();
    bytes.retain(|&byte| byte != 0);
    CString::new(bytes).unwrap_or_default()
}
