//! `jebena speakers`: from recordings to who spoke when, or to their voices' vectors and scores.

mod listener;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Instant;

use clap::Parser;

use self::listener::{Embedding, Listener};
use super::compute::{EngineOptions, Session};
use super::flags::Flags;
use super::job::{Entries, Entry};
use super::recordings::stretches::Input;
use super::recordings::{Batch, Destination, Recording};
use super::{Job, Outcome, Tool, given};
use crate::error::{Result, ensure, error};
use crate::io::Key;
use crate::io::data_dir;
use crate::io::number::{FILE_DIGITS, show_digits};
use crate::log::log;
use crate::speaker::{DiarizationOptions, SpeakerModel, SpeakerOptions};
use crate::transcript::one_field;

/// Tell who spoke when in recordings, or compare their voices
#[derive(Parser)]
pub struct Speakers {
    /// What to write: who spoke when, each recording's vector, or the score of each pair of recordings
    #[arg(long, default_value = "rttm", ignore_case = true)]
    format: Format,
    /// Write a file for each recording into this folder, and nothing to standard output
    #[arg(long, value_name = "DIR")]
    output_dir: Option<String>,
    /// Leave out each recording whose file is already in --output-dir
    #[arg(long)]
    skip_existing: bool,
    #[command(flatten)]
    options: Flags<DiarizationOptions>,
    /// A file with a recording and its number of speakers on each line
    #[arg(long, value_name = "FILE")]
    reco2num_spk: Option<String>,
    /// The folder with mean.vec, transform.mat and plda, if the model has several
    #[arg(long, value_name = "DIR")]
    backend: Option<String>,
    /// In place of the folder's deviation of the noise that is added
    #[arg(long, value_name = "DEVIATION")]
    dither: Option<f32>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    engine: EngineOptions,
    /// A Vosk speaker folder, a Kaldi x-vector folder, or its zip file
    model: String,
    /// Audio files, folders of them, Kaldi data directories, wav.scp files, or - for standard input
    #[arg(required = true)]
    audio: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Rttm,
    Textgrid,
    Embeddings,
    Scores,
}

impl Format {
    /// `None` if a recording has no file of its own.
    fn extension(self) -> Option<&'static str> {
        match self {
            Self::Rttm => Some("rttm"),
            Self::Textgrid => Some("TextGrid"),
            Self::Embeddings => Some("ark"),
            Self::Scores => None,
        }
    }
}

impl Tool for Speakers {
    fn run(self, job: &Job) -> Result<Outcome> {
        let start = Instant::now();
        let options = self.options.resolve(job)?;
        self.check(job, &options)?;
        let session = self.engine.start(job)?;
        let batch = Batch::new(job);
        let listener = Listener {
            model: self.load(job, &session)?,
            options,
            speaker_counts: self.read_speaker_counts(job)?,
            input: self.input,
            batch: batch.clone(),
            upsampling_warning: Once::new(),
        };

        let mut recordings = batch.find_share(&self.audio)?;
        let destination = self.destination(job, &recordings)?;
        if self.skip_existing {
            destination.drop_done(&mut recordings);
        }
        batch.expect(recordings.len());
        let model = listener.model.clone();
        let mut to_score = Vec::new();
        let findings = examine_all(listener, recordings, self.format, self.engine.threads()?)?;
        for entry in findings {
            let Some(Examined { recording, finding }) = entry?.object else {
                continue;
            };
            match finding {
                Ok(Finding::Text(text)) => destination.deliver(&batch, &recording, Ok(text))?,
                Ok(Finding::ToScore(embeddings)) => {
                    to_score.extend(embeddings);
                    batch.count(&recording.name, Ok(()))?;
                }
                Err(error) => destination.deliver(&batch, &recording, Err(error))?,
            }
        }
        if self.format == Format::Scores {
            print_scores(&model, &to_score, &destination)?;
        }

        log!(
            "Done {} recordings, failed for {}; in {:.2} s",
            batch.done(),
            batch.failed(),
            start.elapsed().as_secs_f64()
        );
        session.print_profile(job, &model.network);
        batch.finish()
    }
}

impl Speakers {
    fn check(&self, job: &Job, options: &DiarizationOptions) -> Result<()> {
        options.check()?;
        let has_counts = given(&self.reco2num_spk).is_some();
        ensure!(
            !self.skip_existing || given(&self.output_dir).is_some(),
            "--skip-existing needs --output-dir"
        );
        ensure!(
            !has_counts || (options.num_speakers.is_none() && options.threshold.is_none()),
            "--reco2num-spk takes the place of --num-speakers and --threshold"
        );
        ensure!(
            matches!(self.format, Format::Rttm | Format::Textgrid)
                || (*options == DiarizationOptions::default() && !has_counts),
            "the options that tell who spoke when apply only to --format=rttm and textgrid"
        );
        ensure!(
            self.format != Format::Scores || job.shard().is_none(),
            "--format=scores compares all recordings, so --shard cannot divide them"
        );
        Ok(())
    }

    fn load(&self, job: &Job, session: &Session) -> Result<SpeakerModel> {
        let mut options = SpeakerOptions {
            backend: given(&self.backend).map(PathBuf::from),
            feature_options: vec!["--allow-upsample=true".to_owned()],
            precision: session.precision,
        };
        let dither = self.dither.map(|dither| format!("--dither={dither}"));
        options.feature_options.extend(dither);
        let mut model =
            SpeakerModel::read_with(&self.model, &session.device, &options, &job.context)?;
        session.prepare(&mut model.network)?;
        if model.has_plda() {
            log!("Voices are compared by the model's PLDA");
        } else {
            log!("Voices are compared by cosines, since the model has no PLDA");
        }
        Ok(model)
    }

    fn read_speaker_counts(&self, job: &Job) -> Result<Option<HashMap<String, usize>>> {
        let Some(name) = given(&self.reco2num_spk) else {
            return Ok(None);
        };
        let mut counts = HashMap::new();
        for line in data_dir::read_lines(&job.context, Path::new(name))? {
            let Some(count) = line.value.parse().ok().filter(|&count| count > 0) else {
                let error = error!("expected a number of speakers, of 1 or more");
                return Err(error.at_key(line.key).at_line(line.number).in_file(name));
            };
            counts.insert(line.key, count);
        }
        Ok(Some(counts))
    }

    fn destination(&self, job: &Job, recordings: &[Recording]) -> Result<Destination> {
        let Some(folder) = given(&self.output_dir) else {
            ensure!(
                self.format != Format::Textgrid || recordings.len() <= 1,
                "--format=textgrid holds one recording, but there are {}; --output-dir=DIR gives each its own file",
                recordings.len()
            );
            return Ok(Destination::standard(job));
        };
        match self.format.extension() {
            Some(extension) => Destination::folder(job, folder, extension),
            None => Err(error!(
                "--format=scores goes to standard output, and takes no --output-dir"
            )),
        }
    }
}

enum Finding {
    Text(String),
    /// They wait for those of the other recordings.
    ToScore(Vec<Embedding>),
}

/// It carries its failure as a value, since that must not end the run.
struct Examined {
    recording: Recording,
    finding: Result<Finding>,
}

/// Works on the recordings side by side. They come out in their order.
fn examine_all(
    listener: Listener,
    recordings: Vec<Recording>,
    format: Format,
    threads: usize,
) -> Result<Entries<Examined>> {
    let entries = recordings.into_iter().map(|recording| {
        Ok(Entry {
            key: Key::new(&recording.name),
            object: Some(recording),
        })
    });
    Entries::new("the audio", entries).in_parallel(threads, move |_, recording| {
        let finding = examine(&listener, &recording, format);
        Ok(Some(Examined { recording, finding }))
    })
}

fn examine(listener: &Listener, recording: &Recording, format: Format) -> Result<Finding> {
    Ok(match format {
        Format::Rttm => Finding::Text(listener.diarize(recording)?.rttm(&recording.name)),
        Format::Textgrid => Finding::Text(listener.diarize(recording)?.textgrid()),
        Format::Embeddings => Finding::Text(archive(&listener.embed(recording)?)),
        Format::Scores => Finding::ToScore(listener.embed(recording)?),
    })
}

/// The lines of a Kaldi archive in text.
fn archive(embeddings: &[Embedding]) -> String {
    let line = |embedding: &Embedding| {
        let values = embedding.vector.iter();
        let values: Vec<String> = values.map(|&x| show_digits(x, FILE_DIGITS)).collect();
        format!("{}  [ {} ]\n", one_field(&embedding.name), values.join(" "))
    };
    embeddings.iter().map(line).collect()
}

/// A line for each pair, as `ivector-plda-scoring` writes them.
fn print_scores(model: &SpeakerModel, all: &[Embedding], destination: &Destination) -> Result<()> {
    ensure!(
        all.len() >= 2,
        "--format=scores needs two voices or more, but has {}",
        all.len()
    );
    let vectors: Vec<&[f32]> = all.iter().map(|voice| voice.vector.as_slice()).collect();
    let scores = model.score_all(&vectors)?;
    let names: Vec<String> = all.iter().map(|voice| one_field(&voice.name)).collect();
    for (row, first) in names.iter().enumerate() {
        let mut lines = String::new();
        for (column, second) in names.iter().enumerate().skip(row + 1) {
            let score = show_digits(scores.get(row, column), FILE_DIGITS);
            lines += &format!("{first} {second} {score}\n");
        }
        destination.print(&lines)?;
    }
    Ok(())
}
