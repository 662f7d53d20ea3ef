//! `jebena transcribe`: from recordings to their words.

mod files;
mod live;
mod voices;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Instant;

use clap::Parser;

use self::voices::{VoiceArguments, Voices};
use super::compute::{EngineOptions, Session, with_default_for_words};
use super::recordings::stretches::{self, Input};
use super::recordings::{Batch, Output, format_parser};
use super::{Job, Outcome, Tool, given};
use crate::error::{Result, ensure, excerpt};
use crate::log::{log, warning};
use crate::recognizer::{Recognition, Recognizer, RecognizerModel, RecognizerOptions};
use crate::transcript::{Format, Utterance};

/// Recognise the words in recordings
#[derive(Parser)]
#[command(mut_arg("precision", with_default_for_words))]
pub struct Transcribe {
    /// What to write
    #[arg(long, default_value = "text", value_parser = format_parser(), ignore_case = true)]
    format: Format,
    /// Write a file for each recording into this folder, and nothing to standard output
    #[arg(long, value_name = "DIR")]
    output_dir: Option<String>,
    /// Leave out each recording whose file is already in --output-dir
    #[arg(long)]
    skip_existing: bool,
    /// The folder with HCLG.fst and words.txt, if the model does not hold them
    #[arg(long, value_name = "DIR")]
    graph: Option<String>,
    /// Expect only the phrases in this file, one on each line; the model needs HCLr.fst
    #[arg(long, value_name = "FILE")]
    grammar: Option<String>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    voices: VoiceArguments,
    #[command(flatten)]
    engine: EngineOptions,
    /// A Vosk or Kaldi model folder, or its zip file
    model: String,
    /// Audio files, folders of them, Kaldi data directories, wav.scp files, or - for standard input
    #[arg(required = true)]
    audio: Vec<String>,
}

// Values that replace the model folder's own.
#[derive(clap::Args)]
struct Overrides {
    /// In place of the folder's beam; a wider one is slower, and misses less
    #[arg(long, value_name = "COST")]
    beam: Option<f32>,
    /// In place of the folder's limit on the search's states in a frame
    #[arg(long, value_name = "N")]
    max_active: Option<u32>,
    /// In place of the folder's beam for the lattice, from which confidences come
    #[arg(long, value_name = "COST")]
    lattice_beam: Option<f32>,
    /// In place of the folder's weight of the acoustic model against the graph
    #[arg(long, value_name = "SCALE")]
    acoustic_scale: Option<f32>,
    /// In place of the folder's deviation of the noise that is added
    #[arg(long, value_name = "DEVIATION")]
    dither: Option<f32>,
}

impl Tool for Transcribe {
    fn run(self, job: &Job) -> Result<Outcome> {
        let start = Instant::now();
        ensure!(
            !self.skip_existing || given(&self.output_dir).is_some(),
            "--skip-existing needs --output-dir"
        );
        let session = self.engine.start_for_words(job)?;
        let listener = self.load(job, &session)?;

        let batch = Batch::new(job);
        let mut recordings = batch.find_share(&self.audio)?;
        let mut output = match given(&self.output_dir) {
            Some(folder) => Output::folder(job, self.format, folder)?,
            None => Output::standard(job, self.format, &recordings)?,
        };
        if self.skip_existing {
            output.destination.drop_done(&mut recordings);
        }
        if listener.voices.is_some() {
            output.name_speakers();
        }
        // Speakers are known only at the end of the recording.
        let can_be_live = output.can_grow() && listener.voices.is_none();

        batch.expect(recordings.len());
        let seconds = match &recordings[..] {
            [only] if only.is_standard_input() && can_be_live => {
                live::transcribe(&batch, &listener, self.input, only, &output)?
            }
            _ => {
                let stretches = stretches::of(recordings, &job.context, self.input);
                let threads = self.engine.threads()?;
                files::transcribe(&batch, &listener, stretches, threads, &output)?
            }
        };
        log!(
            "Done {} recordings, failed for {}; {seconds:.1} s of audio in {:.2} s",
            batch.done(),
            batch.failed(),
            start.elapsed().as_secs_f64()
        );
        session.print_profile(job, listener.model.network());
        batch.finish()
    }
}

impl Transcribe {
    fn load(&self, job: &Job, session: &Session) -> Result<Listener> {
        let options = RecognizerOptions {
            graph: given(&self.graph).map(PathBuf::from),
            feature_options: self.overrides.of_features(),
            decoder_options: self.overrides.of_decoder(),
            precision: session.precision,
        };
        let mut model =
            RecognizerModel::read(&self.model, &session.device, &options, &job.context)?;
        session.prepare(model.network_mut())?;
        let mut listener = Listener {
            model,
            voices: self
                .voices
                .load(job, session, self.overrides.of_features())?,
            phrases: Arc::default(),
            upsampling_warning: Arc::new(Once::new()),
        };
        if let Some(file) = given(&self.grammar) {
            let text = job.context.read_text_file(Path::new(file))?;
            listener.phrases = listener
                .known_phrases(&text)
                .map_err(|error| error.in_file(file))?;
        }
        Ok(listener)
    }
}

impl Overrides {
    /// Audio of any rate is resampled, whatever the folder says.
    fn of_features(&self) -> Vec<String> {
        let options = [
            option("allow-downsample", Some(true)),
            option("allow-upsample", Some(true)),
            option("dither", self.dither),
        ];
        options.into_iter().flatten().collect()
    }

    fn of_decoder(&self) -> Vec<String> {
        let options = [
            option("beam", self.beam),
            option("max-active", self.max_active),
            option("lattice-beam", self.lattice_beam),
            option("acoustic-scale", self.acoustic_scale),
        ];
        options.into_iter().flatten().collect()
    }
}

/// An option as Kaldi spells it, if it has a value.
fn option(name: &str, value: Option<impl Display>) -> Option<String> {
    value.map(|value| format!("--{name}={value}"))
}

/// Makes the run's recognisers. Clones are cheap, and may go to other threads.
#[derive(Clone)]
struct Listener {
    model: RecognizerModel,
    /// `None` unless the words are labelled by speaker.
    voices: Option<Voices>,
    /// The grammar, or no phrases for the model's own.
    phrases: Arc<[String]>,
    upsampling_warning: Arc<Once>,
}

impl Listener {
    fn recognizer(&self, sample_rate: u32) -> Result<Recognizer> {
        let mut recognizer = Recognizer::new(&self.model, sample_rate)?;
        let model_rate = self.model.sample_rate();
        if sample_rate < model_rate {
            self.upsampling_warning.call_once(|| {
                warning!(
                    "Audio at {sample_rate} Hz lacks the high frequencies that this model of {model_rate} Hz expects, so more words will be wrong"
                );
            });
        }
        if !self.phrases.is_empty() {
            recognizer.set_grammar(&self.phrases)?;
        }
        Ok(recognizer)
    }

    /// The lines of a grammar file. Unknown words are dropped here, so that each is reported once
    /// and not for every recording.
    fn known_phrases(&self, text: &str) -> Result<Arc<[String]>> {
        ensure!(
            self.model.takes_grammars(),
            "--grammar needs a model with HCLr.fst, but this one's grammar is part of its HCLG.fst"
        );
        let mut phrases = Vec::new();
        for line in text.lines() {
            let (known, unknown): (Vec<&str>, Vec<&str>) = line
                .split_whitespace()
                .partition(|word| self.model.words().id(word).is_some());
            for word in unknown {
                warning!("The model lacks the word {}", excerpt(word.as_bytes()));
            }
            if !known.is_empty() {
                phrases.push(known.join(" "));
            }
        }
        ensure!(!phrases.is_empty(), "it holds no word that the model has");
        Ok(phrases.into())
    }
}

/// What was recognised, with no time after the audio's `duration`. The last frame may overhang it.
fn utterance_of(recognition: Recognition, duration: f64) -> Utterance {
    let mut words = recognition.words;
    for word in &mut words {
        word.start = word.start.min(duration);
        word.end = word.end.min(duration);
    }
    let end = recognition.end.min(duration);
    Utterance::new(recognition.start.min(end), end, words)
}
