//! Aligns one round of groups, and writes their files. Each step is shared among all threads:
//!
//! ```text
//! by recording    decode the audio, and make each utterance's features and graph
//! by speaker      adapt the model, and align each utterance
//! by recording    write the file
//! ```

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::audio;
use super::corpus::{Line, Transcribed};
use super::groups::Group;
use super::report::{Outcome, Report};
use crate::aligner::{Aligner, Alignment, Prepared, Sound};
use crate::cli::recordings::{Batch, Output};
use crate::error::{Error, Result};
use crate::os::FileId;
use crate::transcript::{Transcript, Utterance};

/// What the output's name gains where it would be that of a transcript.
const SUFFIX_BESIDE_TRANSCRIPT: &str = "_aligned";

/// What all rounds share.
pub struct Run<'a> {
    pub aligner: &'a Aligner,
    pub batch: &'a Batch,
    pub output: &'a Output,
}

/// A recording on its way through a round.
struct Item<'a> {
    /// The index of its group in the round.
    group: usize,
    transcribed: &'a Transcribed,
    /// In seconds, once the audio has been read.
    duration: f64,
    /// One for each utterance, in order, once they have been aligned.
    outcomes: Vec<Outcome>,
}

/// Which utterance of a round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    item: usize,
    line: usize,
}

/// The utterances that one speaker has in one group.
#[derive(Default)]
struct Speaker {
    places: Vec<Place>,
    utterances: Vec<Result<Prepared>>,
}

impl Run<'_> {
    /// It fails only on what ends the whole run.
    pub fn align(&self, round: &[Group], report: &mut Report) -> Result<()> {
        let mut items = Vec::new();
        for (group, Group { recordings, .. }) in round.iter().enumerate() {
            items.extend(recordings.iter().map(|transcribed| Item {
                group,
                transcribed,
                duration: 0.0,
                outcomes: Vec::new(),
            }));
        }

        let each_item = items.par_iter_mut().with_max_len(1);
        let prepared: Vec<_> = each_item.map(|item| self.prepare(item)).collect();
        let each_speaker = by_speaker(&items, prepared, report)
            .into_par_iter()
            .with_max_len(1);
        let mut outcomes: Vec<(Place, Outcome)> = each_speaker
            .flat_map_iter(|speaker| self.align_speaker(speaker, &items))
            .collect();
        outcomes.sort_by_key(|(place, _)| *place);
        for (place, outcome) in outcomes {
            items[place.item].outcomes.push(outcome);
        }

        // The next file would fail in the same way, so a full disk ends the run.
        items.par_iter().try_for_each(|item| self.write(item))?;
        for item in &items {
            for (line, outcome) in item.transcribed.utterances.iter().zip(&item.outcomes) {
                report.add(item.transcribed, line, outcome);
            }
        }
        Ok(())
    }

    /// Reads a recording. If that fails, all its utterances have their outcome, and none is returned.
    fn prepare(&self, item: &mut Item) -> Vec<Result<Prepared>> {
        let transcribed = item.transcribed;
        let lines = &transcribed.utterances;
        match audio::hear(self.aligner, transcribed, &self.batch.job.context) {
            Ok(heard) => {
                item.duration = heard.duration;
                let prepare = |(sound, line): (Result<Sound>, &Line)| {
                    self.aligner.prepare(sound?, &line.text)
                };
                heard
                    .sounds
                    .into_par_iter()
                    .zip(lines)
                    .map(prepare)
                    .collect()
            }
            Err(error) => {
                item.outcomes = vec![Outcome::Failed(error.to_string()); lines.len()];
                self.batch.fail(&transcribed.recording.name, error);
                Vec::new()
            }
        }
    }

    fn align_speaker(&self, speaker: Speaker, items: &[Item]) -> Vec<(Place, Outcome)> {
        let finish = |index: usize, result| {
            let place = speaker.places[index];
            let transcribed = items[place.item].transcribed;
            (
                place,
                self.count(transcribed, &transcribed.utterances[place.line], result),
            )
        };
        self.aligner.align_prepared(speaker.utterances, finish)
    }

    /// Reports a failure at once, and moves the progress bar.
    fn count(&self, transcribed: &Transcribed, line: &Line, result: Result<Alignment>) -> Outcome {
        let name = transcribed.name_of(line);
        let in_transcript = |error: Error| match transcribed.transcript_files.first() {
            Some(file) => error.in_file(&file.to_string_lossy()),
            None => error.in_file(&transcribed.recording.source.to_string()),
        };
        let result = result.map_err(|error| in_transcript(error).in_kaldi_spelling());
        let problem = result.as_ref().err().map(Error::to_string);
        match self.batch.count(&name, result) {
            Ok(Some(alignment)) => {
                self.batch.add_speech(alignment.duration);
                Outcome::Aligned(alignment)
            }
            _ => Outcome::Failed(problem.unwrap_or_default()),
        }
    }

    /// Writes the utterances that were aligned, if there are any.
    fn write(&self, item: &Item) -> Result<()> {
        let mut utterances = Vec::new();
        for (line, outcome) in item.transcribed.utterances.iter().zip(&item.outcomes) {
            if let Outcome::Aligned(alignment) = outcome {
                let mut utterance =
                    Utterance::new(0.0, alignment.duration, alignment.words.clone());
                utterance.name = line.key.clone();
                utterance.speaker = Some(line.speaker.clone());
                utterance.shift(line.start);
                utterances.push(utterance);
            }
        }
        if utterances.is_empty() {
            return Ok(());
        }

        let mut recording = item.transcribed.recording.clone();
        let output = self.output.path(&recording).unwrap_or_default();
        let mut transcripts = item.transcribed.transcript_files.iter();
        if let Some(existing) = FileId::of_path(output)
            && transcripts.any(|transcript| FileId::of_path(transcript) == Some(existing))
        {
            recording
                .output_stem
                .as_mut_os_string()
                .push(SUFFIX_BESIDE_TRANSCRIPT);
        }
        let transcript = Transcript::new(&recording.name, item.duration, utterances);
        self.output.write(&recording, &transcript)
    }
}

/// Sorts the utterances of all items by their group and their speaker, and counts unknown words.
fn by_speaker(
    items: &[Item],
    prepared: Vec<Vec<Result<Prepared>>>,
    report: &mut Report,
) -> Vec<Speaker> {
    let mut speakers: BTreeMap<(usize, &str), Speaker> = BTreeMap::new();
    for (index, (item, utterances)) in items.iter().zip(prepared).enumerate() {
        for (line, utterance) in utterances.into_iter().enumerate() {
            if let Ok(prepared) = &utterance {
                report.count_unknown_words(prepared.unknown_words());
            }
            let name = item.transcribed.utterances[line].speaker.as_str();
            let speaker = speakers.entry((item.group, name)).or_default();
            speaker.places.push(Place { item: index, line });
            speaker.utterances.push(utterance);
        }
    }
    speakers.into_values().collect()
}
