//! Prints what jebena logs to standard error, under Vosk's levels.

use std::ffi::c_int;
use std::io::Write;
use std::sync::Once;

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::boundary::guard;

struct Logger;

/// Installs the logger, unless that has been done.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        if log::set_logger(&Logger).is_ok() {
            log::set_max_level(LevelFilter::Info);
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_set_log_level(level: c_int) {
    guard("vosk_set_log_level", || {
        log::set_max_level(match level {
            ..=-3 => LevelFilter::Off,
            -2 => LevelFilter::Error,
            -1 => LevelFilter::Warn,
            0 => LevelFilter::Info,
            1 => LevelFilter::Debug,
            2.. => LevelFilter::Trace,
        });
        Ok(())
    });
}

impl Log for Logger {
    /// Shows only this crate's messages and jebena's, and not those of the crates that they use.
    fn enabled(&self, metadata: &Metadata) -> bool {
        let target = metadata.target();
        target.starts_with("jebena") || target.starts_with("vosk")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let severity = match record.level() {
            Level::Error => "ERROR",
            Level::Warn => "WARNING",
            Level::Info => "LOG",
            Level::Debug => "VLOG[1]",
            Level::Trace => "VLOG[2]",
        };
        let line = format!("{severity} (VoskAPI:jebena) {}\n", record.args());
        // A closed standard error leaves nowhere to report to.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    fn flush(&self) {}
}
