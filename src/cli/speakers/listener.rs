//! Reads a recording, and gives it to the speaker model: whole, or segment by segment.

use std::collections::HashMap;
use std::sync::Once;

use crate::cli::recordings::stretches::{self, Audio, Input, Step, Stretch};
use crate::cli::recordings::{Batch, Part, Recording};
use crate::error::{Result, error};
use crate::log::warning;
use crate::matrix::Matrix;
use crate::speaker::{DiarizationOptions, Diarizer, SpeakerModel};
use crate::transcript::Diarization;

/// The vector of a recording or a segment.
pub struct Embedding {
    pub name: String,
    pub vector: Vec<f32>,
}

pub struct Listener {
    pub model: SpeakerModel,
    pub options: DiarizationOptions,
    /// Each recording's number of speakers, if a file gives them.
    pub speaker_counts: Option<HashMap<String, usize>>,
    pub input: Input,
    pub batch: Batch,
    pub upsampling_warning: Once,
}

/// The features of a whole recording.
struct Frames {
    features: Matrix,
    seconds: f64,
}

impl Listener {
    pub fn diarize(&self, recording: &Recording) -> Result<Diarization> {
        let mut options = self.options.clone();
        if let Some(counts) = &self.speaker_counts {
            let count = counts.get(&recording.name);
            let count = count.ok_or_else(|| error!("--reco2num-spk has no line for it"))?;
            options.num_speakers = Some(*count);
        }

        let mut diarizer = Diarizer::new(&self.model, &options)?;
        let duration = if recording.has_segments() {
            self.for_each_segment(recording, |part, stretch| {
                // The times of the file, and not those of the nearest samples, place the windows.
                let segment = part.segment.as_ref();
                let start = segment.map_or(stretch.start, |segment| segment.start);
                let end = segment.and_then(|segment| segment.end);
                let end = end.unwrap_or(stretch.start + stretch.seconds());
                diarizer.add_segment(&stretch.samples, stretch.sample_rate, &(start..end))
            })?
        } else {
            let frames = self.frames_of(recording)?;
            diarizer.add_recording(&frames.features)?;
            frames.seconds
        };
        let prints = diarizer.finish()?;
        let diarization = prints.diarize(&self.model, &options, duration)?;
        if diarization.turns.is_empty() {
            warning!("Found no speech in {}", recording.name);
        }
        Ok(diarization)
    }

    /// That of the recording, or one for each of its segments.
    pub fn embed(&self, recording: &Recording) -> Result<Vec<Embedding>> {
        let mut embeddings = Vec::new();
        if recording.has_segments() {
            self.for_each_segment(recording, |part, stretch| {
                match self.model.embed(&stretch.samples, stretch.sample_rate) {
                    Ok(vector) => embeddings.push(Embedding {
                        name: part.name.clone(),
                        vector,
                    }),
                    Err(error) => self.batch.fail(&part.name, error),
                }
                Ok(())
            })?;
        } else {
            let frames = self.frames_of(recording)?;
            embeddings.push(Embedding {
                name: recording.name.clone(),
                vector: self.model.embed_speech(&frames.features)?,
            });
        }
        Ok(embeddings)
    }

    /// Returns the recording's seconds. A segment that cannot be cut out is a failure of its own.
    fn for_each_segment(
        &self,
        recording: &Recording,
        mut visit: impl FnMut(&Part, &Stretch) -> Result<()>,
    ) -> Result<f64> {
        let mut duration = 0.0;
        for step in stretches::of_segments(recording, &self.batch.job.context, self.input)? {
            match step {
                Step::Segment(part, Ok(stretch)) => {
                    self.note_rate(stretch.sample_rate);
                    self.batch.add_speech(stretch.seconds());
                    visit(&part, &stretch).map_err(|error| error.at_key(&part.name))?;
                }
                Step::Segment(part, Err(error)) => self.batch.fail(&part.name, error),
                Step::End(_, seconds) => duration = seconds?,
                // Only a recording without segments has these.
                Step::Stretch(_) => {}
            }
        }
        Ok(duration)
    }

    /// Reads a second at a time, since the features take far less memory than the samples.
    fn frames_of(&self, recording: &Recording) -> Result<Frames> {
        let mut audio = Audio::open(recording, &self.batch.job.context, self.input)?;
        let sample_rate = audio.sample_rate();
        self.note_rate(sample_rate);
        let extractor = &self.model.features;
        let mut stream = extractor.stream(sample_rate, b"")?;
        stream.judge_level_at_end();
        let mut values = Vec::new();
        loop {
            let len = audio.look_ahead(sample_rate as usize)?.len();
            if len == 0 {
                break;
            }
            stream.push(&audio.take(len), &mut values)?;
        }
        stream.finish(&mut values);
        self.batch.add_speech(audio.seconds_taken());
        Ok(Frames {
            features: Matrix::from_rows(extractor.dim(), values),
            seconds: audio.seconds_taken(),
        })
    }

    fn note_rate(&self, sample_rate: u32) {
        let model_rate = self.model.features.sample_rate();
        if sample_rate < model_rate {
            self.upsampling_warning.call_once(|| {
                warning!(
                    "Audio at {sample_rate} Hz lacks the high frequencies that this model of {model_rate} Hz expects, so voices will seem more alike"
                );
            });
        }
    }
}
