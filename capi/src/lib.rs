//! `libvosk.so`: the C interface of Vosk, on jebena's recogniser.
//!
//! `include/vosk_api.h` documents each function. Every one of them runs inside [`boundary::guard`],
//! which turns an error or a panic into a line on standard error and a return value. Objects cross
//! the boundary as numbers from a [`handles::Registry`], so a wrong handle is found and not followed.
//!
//! # Safety
//!
//! The functions that are `unsafe` take pointers to the caller's memory. A string must be null or
//! end in a zero byte, and audio must be null or as long as the caller says.

#![warn(clippy::undocumented_unsafe_blocks)]

mod answers;
mod batch;
mod boundary;
mod handles;
mod layout;
mod logging;
mod models;
mod recognizer;
mod text;
