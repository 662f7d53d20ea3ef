//! `jebena score`: from audio to a model folder's scores.

use std::cell::RefCell;
use std::path::Path;

use clap::Parser;

use super::skip_for_error;
use crate::cli::compute::{EngineOptions, Hooks, NoHooks, Session};
use crate::cli::job::{Entries, Entry, Job, WithTurn};
use crate::cli::recordings::{ChannelChoice, Signal};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Error, Result, ensure};
use crate::io::{Encode, Key, Wave, WaveStream, Writer, is_read_specifier};
use crate::log::warning;
use crate::matrix::Matrix;
use crate::pipeline::{AudioStream, FolderContents, ModelFolder, Speaker};

/// Score audio with a Vosk or Kaldi online model folder
#[derive(Parser)]
pub struct Score {
    /// Score one audio file while it arrives; text is written frame by frame
    #[arg(long)]
    stream: bool,
    /// In place of the folder's deviation of the noise that is added
    #[arg(long, value_name = "DEVIATION")]
    dither: Option<f32>,
    /// Resample audio of a higher rate, whatever the folder says
    #[arg(long)]
    allow_downsample: bool,
    /// Resample audio of a lower rate, whatever the folder says
    #[arg(long)]
    allow_upsample: bool,
    #[command(flatten)]
    channels: ChannelChoice,
    /// A table of each speaker's utterances, so that earlier ones help later ones
    #[arg(long, value_name = "TABLE")]
    spk2utt: Option<String>,
    /// Read this node, which may be any inner layer, in place of `output`
    #[arg(long, value_name = "NAME")]
    output_node: Option<String>,
    #[command(flatten)]
    engine: EngineOptions,
    /// A Vosk or Kaldi online model folder, or its zip file
    model_dir: String,
    /// An audio file, whose stem is the key; - for standard input; or a table of audio files
    input: String,
    /// The table to write
    output: String,
}

/// The key for a single audio file: its stem, with `_` for each character that a key cannot hold.
/// Standard input and a command's output have no name, and get `-`.
fn key_of(file: &str) -> Key {
    let is_command = file.contains('|');
    let stem = Path::new(file).file_stem().and_then(|stem| stem.to_str());
    let is_forbidden =
        |character: char| character.is_ascii_whitespace() || character.is_ascii_control();
    match stem {
        Some(stem) if !is_command => Key::new(stem.replace(is_forbidden, "_")),
        _ => Key::new("-"),
    }
}

impl Tool for Score {
    fn run(self, job: &Job) -> Result<Outcome> {
        let is_table = is_read_specifier(&self.input);
        ensure!(
            !is_table || !self.stream,
            "--stream takes one WAV file or -, not the table {}",
            self.input
        );
        ensure!(
            is_table || given(&self.spk2utt).is_none(),
            "--spk2utt needs a table of WAV files, such as scp:wav.scp"
        );
        if !is_table {
            job.refuse_shard(&self.input)?;
        }
        let contents = self.read_folder(job)?;
        let session = self.engine.start(job)?;
        let folder = load(contents, &session)?;
        if self.stream {
            self.score_live(job, &folder, &session)
        } else {
            self.score_whole(job, &folder, &session, is_table)
        }
    }
}

/// Prepares the folder's model for the session's device and precision.
fn load(mut contents: FolderContents, session: &Session) -> Result<ModelFolder> {
    contents.options.precision = session.precision;
    let mut folder = ModelFolder::new(contents, &session.device)?;
    session.prepare(&mut folder.model)?;
    Ok(folder)
}

impl Score {
    /// The folder, with what the command line overrides.
    fn read_folder(&self, job: &Job) -> Result<FolderContents> {
        let mut contents = FolderContents::read(&self.model_dir, &job.context)?;
        let spectrum = contents.features.spectrum_mut();
        spectrum.dither = self.dither.unwrap_or(spectrum.dither);
        spectrum.allow_downsample |= self.allow_downsample;
        spectrum.allow_upsample |= self.allow_upsample;
        if let Some(node) = given(&self.output_node) {
            contents.select_output(node);
        }
        Ok(contents)
    }

    /// The utterances of the table, or the one file.
    fn open_audio(&self, job: &Job, is_table: bool) -> Result<Entries<WithTurn<Wave, Speaker>>> {
        if is_table {
            return Entries::by_speaker(job, &self.input, given(&self.spk2utt));
        }
        let only = Entry {
            key: key_of(&self.input),
            object: Some(WithTurn::alone(job.read(&self.input)?)),
        };
        Ok(Entries::new(&self.input, std::iter::once(Ok(only))))
    }

    /// Scores each utterance once all of it has been read.
    fn score_whole(
        &self,
        job: &Job,
        folder: &ModelFolder,
        session: &Session,
        is_table: bool,
    ) -> Result<Outcome> {
        let channels = self.channels;
        let front_end = folder.clone();
        let make_features = move |key: &Key, utterance: WithTurn<Wave, Speaker>| {
            let WithTurn { object: wave, turn } = utterance;
            let extractor = front_end.features();
            let signal = extractor
                .check_rate(wave.sample_rate())
                .and_then(|()| channels.among(key, wave.channels()));
            let samples = match signal {
                Ok(signal) => signal.samples(&wave),
                Err(error) if is_table => return skip_for_error(key, error),
                Err(error) => return Err(error),
            };
            let features = front_end.raw_features(&samples, wave.sample_rate(), key.as_bytes())?;
            let adapted =
                turn.take(|speaker| front_end.adapt(features, speaker.get_or_insert_default()))?;
            Ok(Some(adapted))
        };
        let utterances = self
            .open_audio(job, is_table)?
            .in_parallel(self.engine.threads()?, make_features)?;
        if folder.model().carries_state() {
            let threads = self.engine.threads()?;
            return session.score_uncut(job, folder.model(), utterances, threads, &self.output);
        }
        session.score(
            job,
            folder.model(),
            utterances,
            &self.output,
            NoHooks::write,
        )
    }

    /// Scores one file piece by piece, while it arrives.
    fn score_live(&self, job: &Job, folder: &ModelFolder, session: &Session) -> Result<Outcome> {
        let key = key_of(&self.input);
        let audio = WaveStream::open(&job.context, &self.input)?;
        let in_audio = |error: Error| error.in_file(audio.name());
        folder
            .features()
            .check_rate(audio.sample_rate())
            .map_err(in_audio)?;
        let signal = self
            .channels
            .among(&key, audio.channels())
            .map_err(in_audio)?;
        let stream = AudioStream::new(folder, audio.sample_rate(), key.as_bytes())
            .map_err(|error| error.in_file(&self.model_dir))?;

        let scores = GrowingMatrix {
            cols: folder.model.output_dim(),
            pieces: RefCell::new(LiveScores {
                audio,
                signal,
                stream: Some(stream),
                value_count: 0,
            }),
        };
        let mut writer = job.create_table(&self.output)?;
        writer.write(&key, &scores)?;
        writer.finish()?;

        session.print_profile(job, folder.model());
        let value_count = scores.pieces.into_inner().value_count;
        if value_count == 0 {
            warning!("The audio is too short to give any output");
        }
        Ok(job.outcome(value_count))
    }
}

/// Yields the rows of scores that each piece of audio completes, and then those that the end of the audio completes.
struct LiveScores {
    audio: WaveStream,
    signal: Signal,
    /// `None` once the audio has ended.
    stream: Option<AudioStream>,
    /// How many scores have been yielded.
    value_count: usize,
}

impl LiveScores {
    fn next_scores(&mut self) -> Result<Option<Matrix>> {
        let Some(mut stream) = self.stream.take() else {
            return Ok(None);
        };
        let scores = match self.audio.next_piece()? {
            Some(piece) => {
                let scores = stream.push(&self.signal.samples(&piece))?;
                self.stream = Some(stream);
                scores
            }
            None => stream.finish()?,
        };
        self.value_count += scores.as_slice().len();
        Ok(Some(scores))
    }
}

impl Iterator for LiveScores {
    type Item = Result<Vec<f32>>;

    fn next(&mut self) -> Option<Self::Item> {
        let scores = self.next_scores().transpose()?;
        Some(scores.map(Matrix::into_vec))
    }
}

/// A matrix that is computed while it is written.
struct GrowingMatrix {
    cols: usize,
    /// In a cell, since [`Encode::encode`] takes `&self`.
    pieces: RefCell<LiveScores>,
}

impl Encode for GrowingMatrix {
    fn encode(&self, writer: &mut Writer) {
        writer.growing_matrix(self.cols, &mut *self.pieces.borrow_mut());
    }
}
