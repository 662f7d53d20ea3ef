//! The functions that `js/worker.js` calls.
//!
//! Only numbers cross into WebAssembly. So for each name or run of bytes, the worker calls [`add_argument`] and fills
//! the memory that it returns. The next other call takes those *arguments*. All answers go back as [`Event`]s:
//!
//! ```text
//! add_argument(5), "a.zip"    add_argument(size), its bytes    add_file()
//! add_argument(5), "a.zip"    open()                           -> model, or error
//! ```
//!
//! On other targets nothing is exported, and the crate is only linted.

mod events;
mod session;

use std::cell::RefCell;

use anyhow::{Context, Result, anyhow};
use jebena::binding;
use jebena::io::MemoryFiles;

use crate::events::Event;
use crate::session::Session;

#[derive(Default)]
struct State {
    arguments: Vec<Vec<u8>>,
    /// The files of the model that is about to be opened.
    files: MemoryFiles,
    session: Option<Session>,
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
}

impl State {
    fn take_arguments<const N: usize>(&mut self) -> Result<[Vec<u8>; N]> {
        let arguments = std::mem::take(&mut self.arguments);
        let wrong_count = |given: Vec<_>| anyhow!("expected {N} arguments, found {}", given.len());
        arguments.try_into().map_err(wrong_count)
    }

    fn session(&mut self) -> Result<&mut Session> {
        self.session.as_mut().context("no model is open")
    }
}

/// Runs the body of an exported function, and reports its failure.
fn call(body: impl FnOnce(&mut State) -> Result<()>) {
    events::forward_diagnostics();
    if let Err(error) = STATE.with_borrow_mut(body) {
        let message = match error.downcast() {
            Ok(error) => binding::message_for_page(error),
            Err(other) => other.to_string(),
        };
        Event::Error { message }.send();
    }
}

/// Makes room for an argument. If there is none, it drops all arguments and returns null.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn add_argument(len: usize) -> *mut u8 {
    STATE.with_borrow_mut(|state| {
        let Ok(mut argument) = bytemuck::allocation::try_zeroed_vec(len) else {
            state.arguments.clear();
            return std::ptr::null_mut();
        };
        let start = argument.as_mut_ptr();
        state.arguments.push(argument);
        start
    })
}

/// Takes the path and the bytes of one of the model's files.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn add_file() {
    call(|state| {
        let [path, bytes] = state.take_arguments()?;
        state.files.insert(String::from_utf8(path)?, bytes);
        Ok(())
    });
}

/// Takes the path of the model's folder or zip file, among the files that have been added.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn open() {
    call(|state| {
        let [path] = state.take_arguments()?;
        let files = std::mem::take(&mut state.files);
        state.session = Some(Session::open(&String::from_utf8(path)?, files)?);
        Ok(())
    });
}

/// Takes the name and the bytes of an audio file.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn transcribe() {
    call(|state| {
        let [name, bytes] = state.take_arguments()?;
        let name = String::from_utf8(name)?;
        state.session()?.transcribe(&name, bytes)
    });
}

/// Begins live audio.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn listen(sample_rate: u32) {
    call(|state| state.session()?.listen(sample_rate));
}

/// Takes the next live samples, as floats from -1 to 1.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn push() {
    call(|state| {
        let [bytes] = state.take_arguments()?;
        let samples = bytemuck::pod_collect_to_vec(&bytes);
        state.session()?.push(samples)
    });
}

/// Ends live audio.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn finish() {
    call(|state| state.session()?.finish());
}

/// Checks the kernels against slow f64 loops.
#[cfg(all(feature = "check", target_family = "wasm"))]
#[unsafe(no_mangle)]
pub extern "C" fn check() {
    call(|_| {
        let device = jebena::Device::cpu()?;
        for check in binding::checks_for(&device) {
            let name = format!("{device}: {}", check.name);
            let outcome = check.run(&device, 0..check.cases);
            outcome.map_err(|error| anyhow!("{name}: {error}"))?;
            Event::Passed { name }.send();
        }
        Ok(())
    });
}
