//! Recognises stretches of audio side by side, and joins their words into transcripts.

use std::mem;

use super::voices::Voices;
use super::{Listener, utterance_of};
use crate::cli::job::{Entries, Entry};
use crate::cli::recordings::stretches::{Step, Steps, Stretch};
use crate::cli::recordings::{Batch, Output, Part, Recording};
use crate::error::{Error, Result};
use crate::io::Key;
use crate::speaker::Voiceprints;
use crate::transcript::{Transcript, Utterance};

/// The words of a stretch, with times from the start of its recording.
struct Heard {
    start: f64,
    end: f64,
    utterances: Vec<Utterance>,
    /// Their times count from the start of the stretch. There are none unless speakers are labelled.
    prints: Voiceprints,
}

/// Writes the transcript of each recording, in order. It returns the seconds of audio.
pub fn transcribe(
    batch: &Batch,
    listener: &Listener,
    steps: Steps,
    threads: usize,
    output: &Output,
) -> Result<f64> {
    // A step carries its own failure as a value, since that must not end the run.
    let entries = steps.map(|step| {
        Ok(Entry {
            key: Key::new("-"),
            object: Some(step),
        })
    });
    let voices = listener.voices.as_ref();
    let listener = listener.clone();
    let work = move |_: &Key, step: Step<Stretch>| {
        Ok(Some(
            step.and_then(|stretch| recognise(&listener, &stretch)),
        ))
    };

    let mut seconds = 0.0;
    let mut draft = Draft::default();
    for entry in Entries::new("the audio", entries).in_parallel(threads, work)? {
        let Some(mut step) = entry?.object else {
            continue;
        };
        if let Step::Stretch(Ok(heard)) | Step::Segment(_, Ok(heard)) = &mut step {
            draft
                .prints
                .append(mem::take(&mut heard.prints), heard.start);
            seconds += heard.end - heard.start;
            batch.add_speech(heard.end - heard.start);
        }
        match step {
            Step::Stretch(Ok(heard)) => draft.utterances.extend(heard.utterances),
            Step::Stretch(Err(error)) => draft.failure = draft.failure.or(Some(error)),
            Step::Segment(part, Ok(heard)) => draft.utterances.push(join(part, heard)),
            Step::Segment(part, Err(error)) => batch.fail(&part.name, error),
            Step::End(recording, duration) => {
                let transcript = mem::take(&mut draft).finish(&recording, duration, voices);
                let text = transcript.map(|transcript| output.render(&transcript));
                output.destination.deliver(batch, &recording, text)?;
            }
        }
    }
    Ok(seconds)
}

fn recognise(listener: &Listener, stretch: &Stretch) -> Result<Heard> {
    let recognizer = listener.recognizer(stretch.sample_rate)?;
    let mut utterances = Vec::new();
    for recognition in recognizer.transcribe(&stretch.samples)? {
        utterances.push(utterance_of(recognition, stretch.seconds()));
    }
    let prints = match &listener.voices {
        Some(voices) => voices.hear(stretch, &utterances)?,
        None => Voiceprints::default(),
    };
    for utterance in &mut utterances {
        utterance.shift(stretch.start);
    }
    Ok(Heard {
        start: stretch.start,
        end: stretch.start + stretch.seconds(),
        utterances,
        prints,
    })
}

/// A segment is one utterance, even if it has long pauses or no words.
fn join(part: Part, heard: Heard) -> Utterance {
    let utterances = heard.utterances.into_iter();
    let words = utterances.flat_map(|utterance| utterance.words).collect();
    Utterance {
        name: Some(part.name),
        speaker: part.speaker,
        ..Utterance::new(heard.start, heard.end, words)
    }
}

/// What is known of a recording whose last step has not come yet.
#[derive(Default)]
struct Draft {
    utterances: Vec<Utterance>,
    prints: Voiceprints,
    /// The first failure of a stretch. A transcript with a hole in it is not written.
    failure: Option<Error>,
}

impl Draft {
    fn finish(
        mut self,
        recording: &Recording,
        duration: Result<f64>,
        voices: Option<&Voices>,
    ) -> Result<Transcript> {
        if let Some(failure) = self.failure {
            return Err(failure.in_file(&recording.source.to_string()));
        }
        if let [whole] = &recording.parts[..] {
            for utterance in &mut self.utterances {
                utterance.speaker.clone_from(&whole.speaker);
            }
        }
        let mut transcript = Transcript::new(&recording.name, duration?, self.utterances);
        if let Some(voices) = voices {
            voices.label(&mut transcript, self.prints)?;
        }
        Ok(transcript)
    }
}
