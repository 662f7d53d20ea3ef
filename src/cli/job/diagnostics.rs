//! Lines on standard error, with the prefixes that Kaldi's recipes search for.

use std::io::Write;

use ::log::{Level, LevelFilter, Log, Metadata, Record};

use super::Job;
use super::progress::Progress;
use crate::error::kaldi_spelling;
use crate::log::ABOUT_OPTIONS;

/// Prints what the library logs, as `WARNING (tool) text`.
struct KaldiLogger {
    tool: &'static str,
    progress: Progress,
}

impl Job {
    /// From now on, what the library logs is printed under the name of this tool.
    pub fn start_log(&self, tool: &'static str) {
        let logger = KaldiLogger {
            tool,
            progress: self.progress.clone(),
        };
        // A program that has its own logger, and then runs a tool, keeps that logger.
        if ::log::set_boxed_logger(Box::new(logger)).is_ok() {
            ::log::set_max_level(match self.verbose {
                ..=0 => LevelFilter::Info,
                1 => LevelFilter::Debug,
                2.. => LevelFilter::Trace,
            });
            hide_decoder_panics();
        }
    }

    /// Prints text to standard error as it is.
    pub fn report(&self, text: &str) {
        print(&self.progress, text);
    }
}

/// Keeps Rust from printing a panic of symphonia, which `audio` catches and reports as a damaged file.
fn hide_decoder_panics() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let source_file = panic.location().map_or("", |place| place.file());
        if !source_file.contains("/symphonia-") {
            print_panic(panic);
        }
    }));
}

/// Writes the text in one piece, so that the lines of tools in one pipeline do not mix.
fn print(progress: &Progress, text: &str) {
    progress.suspend(|| {
        // A closed standard error leaves nowhere to report to.
        let _ = std::io::stderr().write_all(text.as_bytes());
    });
}

impl Log for KaldiLogger {
    /// Shows only jebena's own messages, and not those of the crates that it uses.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("jebena")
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
        let mut text = record.args().to_string();
        if record.target() == ABOUT_OPTIONS {
            text = kaldi_spelling(&text);
        }
        print(
            &self.progress,
            &format!("{severity} ({}) {text}\n", self.tool),
        );
    }

    fn flush(&self) {}
}
