//! Diagnostics on standard error, with the prefixes that Kaldi's recipes search for.
//!
//! The library is silent until a tool has introduced itself.

use std::fmt::Arguments;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

static TOOL: OnceLock<&'static str> = OnceLock::new();
static VERBOSITY: AtomicI32 = AtomicI32::new(0);

pub(crate) fn speak_as(tool: &'static str) {
    TOOL.get_or_init(|| tool);
}

pub(crate) fn set_verbosity(level: i32) {
    VERBOSITY.store(level, Ordering::Relaxed);
}

pub(crate) fn verbosity() -> i32 {
    VERBOSITY.load(Ordering::Relaxed)
}

/// Writes at once, so that the lines of tools in one pipeline do not mix.
pub(crate) fn print(text: &str) {
    // A closed standard error leaves nowhere to report to.
    crate::progress::around(|| drop(std::io::stderr().write_all(text.as_bytes())));
}

pub(crate) fn emit(severity: &str, text: Arguments) {
    if let Some(tool) = TOOL.get() {
        print(&format!("{severity} ({tool}) {text}\n"));
    }
}

macro_rules! log {
    ($($text:tt)*) => { $crate::log::emit("LOG", format_args!($($text)*)) };
}
macro_rules! warning {
    ($($text:tt)*) => { $crate::log::emit("WARNING", format_args!($($text)*)) };
}
macro_rules! verbose {
    ($($text:tt)*) => {
        if $crate::log::verbosity() >= 1 {
            $crate::log::emit("VLOG[1]", format_args!($($text)*))
        }
    };
}
pub(crate) use {log, verbose, warning};
