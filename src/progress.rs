//! The progress bar of a tool on a terminal. The library shows none.

use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// A shorter run shows nothing.
const DELAY: Duration = Duration::from_secs(1);

struct Progress {
    start: Instant,
    speech_seconds: f64,
    bar: Option<ProgressBar>,
}

static PROGRESS: Mutex<Option<Progress>> = Mutex::new(None);

fn progress() -> MutexGuard<'static, Option<Progress>> {
    PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start() {
    let is_watched = std::io::stderr().is_terminal();
    *progress() = is_watched.then(|| Progress {
        start: Instant::now(),
        speech_seconds: 0.0,
        bar: None,
    });
}

pub fn stop() {
    progress()
        .take()
        .and_then(|progress| progress.bar)
        .inspect(|bar| bar.finish_and_clear());
}

pub fn add_speech(seconds: f64) {
    progress()
        .iter_mut()
        .for_each(|progress| progress.speech_seconds += seconds);
}

/// How far the main table has been read, in any unit. A pipe has no `total`.
pub fn advance(done: u64, total: Option<u64>) {
    let mut progress = progress();
    let Some(Progress {
        start,
        speech_seconds,
        bar,
    }) = progress.as_mut().filter(|all| all.start.elapsed() > DELAY)
    else {
        return;
    };
    let bar = bar.get_or_insert_with(|| {
        let template = if total.is_some() {
            "{wide_bar} {percent:>3}% {msg}"
        } else {
            "{spinner} {msg}"
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        ProgressBar::new(total.unwrap_or(u64::MAX)).with_style(style)
    });
    bar.set_position(done);
    if *speech_seconds > 0.0 {
        bar.set_message(format!(
            "{:.0} times real time",
            *speech_seconds / start.elapsed().as_secs_f64()
        ));
    }
}

/// Takes the bar out of the way of a line of the log.
pub fn around(print: impl FnOnce()) {
    match progress()
        .as_ref()
        .and_then(|progress| progress.bar.as_ref())
    {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}
