//! What the worker is told. `js/types.js` declares the same events.

use std::sync::Once;

use log::{Level, LevelFilter, Log, Metadata, Record};
use serde::Serialize;

#[link(wasm_import_module = "worker")]
unsafe extern "C" {
    /// Hands over an event's JSON, and the floats that go with it. The worker copies both.
    fn receive(json: *const u8, json_len: usize, floats: *const f32, float_count: usize);
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Event<'a> {
    Model {
        sample_rate: u32,
        frame_seconds: f64,
        phones: &'a [String],
    },
    Progress {
        stage: &'static str,
        fraction: f64,
    },
    Partial {
        text: &'a str,
    },
    Utterance {
        words: Vec<Word>,
    },
    /// Its floats are a row for each frame, with a column for each phone.
    Posteriors,
    Warning {
        message: String,
    },
    /// The call has failed.
    Error {
        message: String,
    },
    #[cfg(all(feature = "check", target_family = "wasm"))]
    Passed {
        name: String,
    },
}

#[derive(Serialize)]
pub struct Word {
    pub text: String,
    pub start: f64,
    pub end: f64,
    pub confidence: Option<f32>,
}

impl Event<'_> {
    pub fn send(&self) {
        self.send_with(&[]);
    }

    pub fn send_with(&self, floats: &[f32]) {
        let json = serde_json::to_vec(self).expect("an event is plain data");
        // SAFETY: the worker only reads the two slices, and only during the call.
        unsafe { receive(json.as_ptr(), json.len(), floats.as_ptr(), floats.len()) }
    }
}

/// Turns jebena's warnings, and the message of a panic, into events.
pub fn forward_diagnostics() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        if log::set_logger(&Logger).is_ok() {
            log::set_max_level(LevelFilter::Warn);
        }
        // A panic cannot be caught here. The trap that follows it would not tell the cause.
        std::panic::set_hook(Box::new(|panic| {
            let message = format!("an internal error: {panic}");
            Event::Error { message }.send();
        }));
    });
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Warn && metadata.target().starts_with("jebena")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let message = record.args().to_string();
            Event::Warning { message }.send();
        }
    }

    fn flush(&self) {}
}
