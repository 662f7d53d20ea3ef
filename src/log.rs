//! Diagnostics, sent through the `log` crate.
//!
//! The library prints nothing itself. The command line installs a logger that prints lines as Kaldi does, and the
//! Python package one that raises warnings.

/// The target of warnings that name options in backquotes, which the command line respells as it does in errors.
pub(crate) const ABOUT_OPTIONS: &str = "jebena::options";

/// Kaldi's `LOG`: what was done.
macro_rules! log_line {
    ($($text:tt)*) => { ::log::info!($($text)*) };
}

/// Kaldi's `WARNING`: the result may not be what the user wants.
macro_rules! warning {
    ($($text:tt)*) => { ::log::warn!($($text)*) };
}

/// A warning that names options by their fields, in backquotes.
macro_rules! option_warning {
    ($($text:tt)*) => { ::log::warn!(target: $crate::log::ABOUT_OPTIONS, $($text)*) };
}

/// Kaldi's `VLOG[1]`: detail that `--verbose=1` shows.
macro_rules! verbose {
    ($($text:tt)*) => { ::log::debug!($($text)*) };
}
pub(crate) use {log_line as log, option_warning, verbose, warning};
