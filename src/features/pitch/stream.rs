//! From samples to pitch features, a piece at a time.

use super::PitchOptions;
use super::processing::Processor;
use super::tracker::{Pace, Tracker};
use crate::error::Result;

/// The pitch features of one utterance.
pub struct PitchStream {
    tracker: Tracker,
    processor: Processor,
}

impl PitchStream {
    /// `key` seeds the noise.
    pub fn new(options: &PitchOptions, pace: Pace, sample_rate: u32, key: &[u8]) -> Result<Self> {
        options.processing.check()?;
        Ok(Self {
            tracker: Tracker::new(&options.tracking, pace, sample_rate)?,
            processor: Processor::new(&options.processing, key),
        })
    }

    /// Takes more finite samples, and appends to `out` the features that the pace allows.
    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        self.tracker.push(samples, |tracker| {
            let track = tracker.track_from(self.processor.first_needed());
            self.processor.process(track, false, out);
            tracker.forget_before(self.processor.first_needed());
        });
    }

    /// Ends the utterance, and appends the rest of its features.
    pub fn finish(mut self, out: &mut Vec<f32>) {
        self.tracker.finish();
        let track = self.tracker.track_from(self.processor.first_needed());
        self.processor.process(track, true, out);
    }
}
