//! How late results would have been, had the audio been spoken while it was decoded.

use std::time::Instant;

use crate::io::Key;
use crate::io::number::show;
use crate::log::log;

/// The clock of one utterance. It skips the time in which a live decoder would wait for audio.
pub struct Timer {
    start: Instant,
    waited: f64,
    audio: f64,
}

impl Timer {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
            waited: 0.0,
            audio: 0.0,
        }
    }

    /// Moves the clock on to when so many seconds have been spoken, unless it is past that.
    pub fn wait_for_audio(&mut self, seconds: f64) {
        let now = self.start.elapsed().as_secs_f64() + self.waited;
        self.waited += (seconds - now).max(0.0);
        self.audio = seconds;
    }

    pub fn stop(self) -> Times {
        Times {
            audio: self.audio,
            working: self.start.elapsed().as_secs_f64(),
            waiting: self.waited,
        }
    }
}

/// In seconds.
#[derive(Clone, Copy, Default)]
pub struct Times {
    audio: f64,
    working: f64,
    waiting: f64,
}

impl Times {
    /// From the end of the audio to its result.
    fn delay(self) -> f64 {
        self.working + self.waiting - self.audio
    }
}

/// The sums over all utterances.
#[derive(Default)]
pub struct TimingStats {
    total: Times,
    utterances: usize,
    longest_delay: f64,
    most_delayed_utterance: String,
}

impl TimingStats {
    pub fn add(&mut self, key: &Key, times: Times) {
        self.total.audio += times.audio;
        self.total.working += times.working;
        self.total.waiting += times.waiting;
        self.utterances += 1;
        if times.delay() > self.longest_delay {
            self.longest_delay = times.delay();
            self.most_delayed_utterance = key.to_string();
        }
    }

    /// Logs Kaldi's lines.
    pub fn log(&self, is_online: bool) {
        let Times {
            audio,
            working,
            waiting,
        } = self.total;
        if !is_online {
            log!(
                "Timing stats: real-time factor for offline decoding was {} = {} seconds  / {} seconds.",
                show(working / audio),
                show(working),
                show(audio)
            );
            return;
        }
        log!(
            "Timing stats: real-time factor was {} (note: this cannot be less than one.)",
            show((working + waiting) / audio)
        );
        let mean_delay = self.total.delay() / self.utterances as f64;
        log!("Average delay was {} seconds.", show(mean_delay));
        log!(
            "Percentage of time spent idling was {}",
            show(100.0 * waiting / audio)
        );
        log!(
            "Longest delay was {} seconds for utterance '{}'",
            show(self.longest_delay),
            self.most_delayed_utterance
        );
    }
}
