//! The search of one utterance after another, in a stream.

use std::panic::AssertUnwindSafe;

use super::graph::Graph;
use super::results::Clock;
use super::voice::VoiceFrames;
use super::{Endpointer, Recognition, RecognizerModel};
use crate::error::Result;
use crate::search::Search;
use crate::speaker::SpeakerModel;

type ScoreWatcher = Box<dyn Fn(&[f32]) + Send + Sync>;

/// All that a recogniser has been told.
pub struct Setup {
    pub model: RecognizerModel,
    pub sample_rate: u32,
    /// The model's, unless a grammar has been set.
    pub graph: Graph,
    pub endpointer: Endpointer,
    pub max_alternatives: usize,
    pub speaker_model: Option<SpeakerModel>,
    pub score_watcher: Option<AssertUnwindSafe<ScoreWatcher>>,
}

impl Setup {
    /// The whole samples in so many seconds, and at least one.
    pub fn samples_in(&self, seconds: f64) -> usize {
        ((seconds * f64::from(self.sample_rate)) as usize).max(1)
    }

    pub fn seconds_of(&self, samples: u64) -> f64 {
        samples as f64 / f64::from(self.sample_rate)
    }

    /// Starts to gather the features of a speaker model, `start` seconds into a stream.
    pub fn voice(&self, model: &SpeakerModel, start: f64) -> Result<VoiceFrames> {
        let features = match self.model.full_scale {
            Some(full_scale) => model.features.with_full_scale(full_scale)?,
            None => model.features.clone(),
        };
        let output_seconds = self.model.acoustics.output_seconds();
        VoiceFrames::new(model, &features, self.sample_rate, start, output_seconds)
    }
}

/// The utterance that is being searched, and its place in its stream.
pub struct CurrentUtterance {
    pub search: Search,
    /// The stream's output at which the search began.
    pub first_output: usize,
    /// When the stream began, in seconds.
    stream_start: f64,
    pub voice: Option<VoiceFrames>,
}

impl CurrentUtterance {
    /// The first utterance of a stream that begins at time 0.
    pub fn new(setup: &Setup) -> Result<Self> {
        let mut utterance = Self {
            search: setup.model.search(&setup.graph)?,
            first_output: 0,
            stream_start: 0.0,
            voice: None,
        };
        utterance.begin_stream(setup, 0.0)?;
        Ok(utterance)
    }

    /// Forgets the stream, for another that begins at `start` seconds.
    pub fn begin_stream(&mut self, setup: &Setup, start: f64) -> Result<()> {
        self.first_output = 0;
        self.stream_start = start;
        let speaker_model = setup.speaker_model.as_ref();
        self.voice = speaker_model
            .map(|model| setup.voice(model, 0.0))
            .transpose()?;
        self.search.restart()
    }

    /// Forgets the utterance, for the next of the same stream.
    pub fn begin_next(&mut self) -> Result<()> {
        self.first_output = self.next_output();
        self.search.restart()
    }

    /// Searches the scores of the next frame.
    pub fn advance(&mut self, setup: &Setup, scores: &[f32]) -> Result<()> {
        self.search.advance_frame(scores)?;
        if let Some(watch) = &setup.score_watcher {
            (watch.0)(scores);
        }
        Ok(())
    }

    /// The stream's output that the search will take next.
    pub fn next_output(&self) -> usize {
        self.first_output + self.search.frames()
    }

    /// Gives the speaker model the stream's next samples.
    pub fn hear(&mut self, samples: &[f32], is_last: bool) -> Result<()> {
        let next_output = self.next_output();
        if let Some(voice) = &mut self.voice {
            voice.push(samples, next_output)?;
            if is_last {
                voice.flush();
            }
        }
        Ok(())
    }

    pub fn clock(&self, setup: &Setup) -> Clock {
        let frame_seconds = setup.model.acoustics.output_seconds();
        Clock {
            start: self.stream_start + self.first_output as f64 * frame_seconds,
            frame_seconds,
        }
    }

    /// What was said, if the utterance ends here. `None` if it has no frames, or no path.
    pub fn recognition(&self, setup: &Setup) -> Result<Option<Recognition>> {
        if self.search.frames() == 0 {
            return Ok(None);
        }
        let results = &setup.model.decoding.results;
        let mut recognition =
            results.recognition(&self.search, self.clock(setup), setup.max_alternatives)?;
        if let (Some(recognition), Some(voice)) = (&mut recognition, &self.voice) {
            let silence = &setup.endpointer.silence;
            recognition.speaker = voice.vector(&self.search, self.first_output, silence)?;
        }
        Ok(recognition)
    }
}
