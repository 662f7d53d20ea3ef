//! The speaker's vector of an utterance, from the frames that its best path takes for speech.

use super::silence::Silence;
use crate::error::Result;
use crate::features::{FeatureExtractor, FeatureStream};
use crate::matrix::Matrix;
use crate::search::Search;
use crate::speaker::{MIN_SPEAKER_FRAMES, SpeakerModel};

/// As in Vosk, only the last this many outputs of an utterance count.
const VOICE_OUTPUTS: usize = 500;

/// What a [`SpeakerModel`] makes of an utterance.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SpeakerVector {
    /// As [`SpeakerModel::embed`] gives them.
    pub values: Vec<f32>,
    /// The frames of speech that they were made from.
    pub frames: usize,
}

/// The latest frames of a speaker model's features, in one stream.
pub struct VoiceFrames {
    model: SpeakerModel,
    /// `None` after the end of the stream.
    features: Option<FeatureStream>,
    frames: Vec<f32>,
    /// The number of the first of `frames`, counted from the start of the stream.
    first_frame: usize,
    /// How many of these frames one output of the acoustic model lasts.
    frames_per_output: f64,
}

impl VoiceFrames {
    /// Begins `start` seconds into a stream. `features` are the model's, for the caller's samples.
    pub fn new(
        model: &SpeakerModel,
        features: &FeatureExtractor,
        sample_rate: u32,
        start: f64,
        output_seconds: f64,
    ) -> Result<Self> {
        Ok(Self {
            model: model.clone(),
            features: Some(features.stream(sample_rate, b"")?),
            frames: Vec::new(),
            first_frame: (start / features.frame_seconds()).round() as usize,
            frames_per_output: output_seconds / features.frame_seconds(),
        })
    }

    /// Takes more samples, when the search has come as far as `next_output` of the stream.
    pub fn push(&mut self, samples: &[f32], next_output: usize) -> Result<()> {
        let dim = self.model.features.dim();
        let oldest_needed = self.frame_of(next_output.saturating_sub(VOICE_OUTPUTS));
        let stale = oldest_needed.saturating_sub(self.first_frame);
        let stale = stale.min(self.frames.len() / dim);
        self.frames.drain(..stale * dim);
        self.first_frame += stale;
        match &mut self.features {
            Some(features) => features.push(samples, &mut self.frames),
            None => Ok(()),
        }
    }

    pub fn flush(&mut self) {
        if let Some(features) = self.features.take() {
            features.finish(&mut self.frames);
        }
    }

    /// The vector of the search that began at `first_output`. `None` if it has too little speech.
    pub fn vector(
        &self,
        search: &Search,
        first_output: usize,
        silence: &Silence,
    ) -> Result<Option<SpeakerVector>> {
        let dim = self.model.features.dim();
        let ids: Vec<u32> = search
            .best_alignment_backwards()
            .take(VOICE_OUTPUTS)
            .collect();
        let first = first_output + search.frames() - ids.len();
        let mut speech = Vec::new();
        for (output, &id) in (first..).zip(ids.iter().rev()) {
            if !silence.has(id) {
                let place = |output| {
                    let frame = self.frame_of(output).saturating_sub(self.first_frame);
                    self.frames.len().min(frame * dim)
                };
                speech.extend(&self.frames[place(output)..place(output + 1)]);
            }
        }
        let speech = Matrix::from_rows(dim, speech);
        if speech.rows() < MIN_SPEAKER_FRAMES {
            return Ok(None);
        }
        Ok(Some(SpeakerVector {
            values: self.model.embed_frames(&speech)?,
            frames: speech.rows(),
        }))
    }

    fn frame_of(&self, output: usize) -> usize {
        (output as f64 * self.frames_per_output).round() as usize
    }
}
