//! `jebena score`: from audio to a model folder's scores.

use std::cell::RefCell;
use std::path::Path;

use clap::Parser;

use super::spectra::Channel;
use crate::cli::compute::{EngineOptions, Hooks, NoHooks, Session};
use crate::cli::job::{Entries, Job, Turn, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::io::{Encode, Key, Wave, WaveStream, Writer, is_read_specifier};
use crate::log::warning;
use crate::pipeline::{AudioStream, FolderContents, ModelFolder, Speaker};

/// Score audio with a Vosk or Kaldi online model folder
#[derive(Parser)]
pub struct Score {
    /// Score one WAV file while it arrives; text is written frame by frame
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
    channel: Channel,
    /// A table of each speaker's utterances, so that earlier ones help later ones
    #[arg(long, value_name = "TABLE")]
    spk2utt: Option<String>,
    /// Read this node, which may be any inner layer, in place of `output`
    #[arg(long, value_name = "NAME")]
    output_node: Option<String>,
    #[command(flatten)]
    engine: EngineOptions,
    /// With am/final.mdl and conf/model.conf, or with conf/online.conf
    model_dir: String,
    /// A WAV file, whose stem is the key; - for standard input; or a table of WAV files
    input: String,
    /// The table to write
    output: String,
}

/// A command's output has no name, like standard input.
fn key_of(file: &str) -> Key {
    let stem = Path::new(file)
        .file_stem()
        .filter(|_| !file.contains('|'))
        .and_then(|stem| stem.to_str());
    Key::new(stem.unwrap_or("-").replace(
        |c: char| c.is_ascii_whitespace() || c.is_ascii_control(),
        "_",
    ))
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

    fn score_whole(
        &self,
        job: &Job,
        folder: &ModelFolder,
        session: &Session,
        is_table: bool,
    ) -> Result<Outcome> {
        let waves = match is_table {
            true => Entries::by_speaker(job, &self.input, given(&self.spk2utt))?,
            false => {
                let only = (
                    key_of(&self.input),
                    Some((job.read(&self.input)?, Turn::default())),
                );
                Entries::new(&self.input, [Ok(only)].into_iter())
            }
        };
        let channel = self.channel;
        let front_end = folder.clone();
        let prepare = move |key: &Key, (wave, turn): (Wave, Turn<Speaker>)| {
            let samples = match channel.of(key, &wave, front_end.features()) {
                Err(error) if is_table => {
                    return skip(key, format_args!("{}", error.in_kaldi_spelling()));
                }
                channel => wave.channel(channel?),
            };
            let features =
                front_end
                    .features()
                    .compute_keyed(samples, wave.sample_rate(), key.as_bytes())?;
            turn.take(|speaker| front_end.adapt(features, speaker.get_or_insert_default()))
                .map(Some)
        };
        session.score(
            job,
            folder.model(),
            waves.in_parallel(self.engine.threads()?, prepare)?,
            &self.output,
            NoHooks::write,
        )
    }

    fn score_live(&self, job: &Job, folder: &ModelFolder, session: &Session) -> Result<Outcome> {
        let key = key_of(&self.input);
        let mut audio = WaveStream::open(&job.context, &self.input)?;
        let channel = folder
            .features()
            .check_rate(audio.sample_rate())
            .and_then(|()| self.channel.among(&key, audio.channels()));
        let channel = channel.map_err(|error| error.in_file(audio.name()))?;
        let stream = AudioStream::new(folder, audio.sample_rate(), key.as_bytes());
        let (mut stream, mut values) = (
            Some(stream.map_err(|error| error.in_file(&self.model_dir))?),
            0,
        );
        let next = || {
            let mut open = stream.take()?;
            let scores = match audio.next_piece().transpose() {
                None => open.finish(),
                Some(piece) => {
                    let scores = piece.and_then(|piece| open.push(piece.channel(channel)));
                    stream = Some(open);
                    scores
                }
            };
            Some(
                scores
                    .map(|scores| scores.into_vec())
                    .inspect(|scores| values += scores.len()),
            )
        };
        let mut writer = job.create_table(&self.output)?;
        writer.write(
            &key,
            &Growing {
                cols: folder.model.output_dim(),
                pieces: RefCell::new(std::iter::from_fn(next)),
            },
        )?;
        writer.finish()?;
        session.print_profile(job, folder.model());
        if values == 0 {
            warning!("The audio is too short to give any output");
        }
        Ok(job.outcome(values))
    }
}

/// A matrix that is computed while it is written.
struct Growing<Pieces> {
    cols: usize,
    pieces: RefCell<Pieces>,
}

impl<Pieces: Iterator<Item = Result<Vec<f32>>>> Encode for Growing<Pieces> {
    fn encode(&self, writer: &mut Writer) {
        writer.growing_matrix(self.cols, &mut *self.pieces.borrow_mut());
    }
}
