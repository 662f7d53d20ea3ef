//! The progress bar of a tool on a terminal.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::os::FileId;

/// How long a run goes on before the bar appears.
const DELAY: Duration = Duration::from_secs(1);

/// Clones share one bar. It holds `None` once stopped, or if nobody is watching.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Option<Watched>>>);

struct Watched {
    start: Instant,
    speech_seconds: f64,
    /// `None` until the delay is over.
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn start() -> Self {
        let watched = Watched {
            start: Instant::now(),
            speech_seconds: 0.0,
            bar: None,
        };
        let is_watched = std::io::stderr().is_terminal();
        Self(Arc::new(Mutex::new(is_watched.then_some(watched))))
    }

    /// Removes the bar. It is not shown again.
    pub fn stop(&self) {
        if let Some(Watched { bar: Some(bar), .. }) = self.lock().take() {
            bar.finish_and_clear();
        }
    }

    /// Removes the bar unless standard output is a regular file. Otherwise the output goes to the
    /// same terminal, or to a tool that may show a bar of its own.
    pub fn make_way_for_standard_output(&self) {
        if FileId::of_stream(std::io::stdout()).is_none() {
            self.stop();
        }
    }

    /// Counts speech that has been read, from which the bar shows the speed.
    pub fn add_speech(&self, seconds: f64) {
        if let Some(watched) = &mut *self.lock() {
            watched.speech_seconds += seconds;
        }
    }

    /// Says how far the main table has been read, in any unit. A pipe has no `total`.
    pub fn advance(&self, done: u64, total: Option<u64>) {
        let Some(watched) = &mut *self.lock() else {
            return;
        };
        let elapsed = watched.start.elapsed();
        if elapsed <= DELAY {
            return;
        }
        let bar = watched.bar.get_or_insert_with(|| new_bar(total));
        bar.set_position(done);
        if watched.speech_seconds > 0.0 {
            let speed = watched.speech_seconds / elapsed.as_secs_f64();
            bar.set_message(format!("{speed:.0} times real time"));
        }
    }

    /// Takes the bar out of the way while `print` writes to the terminal.
    pub fn suspend(&self, print: impl FnOnce()) {
        match &*self.lock() {
            Some(Watched { bar: Some(bar), .. }) => bar.suspend(print),
            _ => print(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Watched>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn new_bar(total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{wide_bar} {percent:>3}% {msg}",
        None => "{spinner} {msg}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total.unwrap_or(u64::MAX)).with_style(style)
}
