//! `jebena score`: from audio to a model folder's scores.

use std::cell::RefCell;
use std::path::Path;

use clap::Parser;

use super::spectra::Channel;
use crate::cli::compute::{EngineOptions, Habits, Loaded, Plain};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::io::{
    self, Encode, Entries, Key, Shard, TableWriter, Turn, Wave, WaveStream, Writer,
    is_read_specifier, skip,
};
use crate::log::warning;
use crate::pipeline::{AudioStream, FolderOptions, FrontEnd, ModelFolder, Speaker};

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
    fn run(self) -> Result<Outcome> {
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
            Shard::refuse(&self.input)?;
        }
        let overrides = [
            self.dither.map(|dither| format!("--dither={dither}")),
            self.allow_downsample
                .then(|| "--allow-downsample".to_owned()),
            self.allow_upsample.then(|| "--allow-upsample".to_owned()),
        ];
        let options = FolderOptions {
            feature_options: overrides.into_iter().flatten().collect(),
            output_node: given(&self.output_node).map(str::to_owned),
            ..FolderOptions::default()
        };
        let (front_end, recipe) = FrontEnd::open(Path::new(&self.model_dir), &options)?;
        let loaded = self.engine.load(&self.model_dir, || Ok(recipe))?;
        if self.stream {
            self.score_live(front_end, &loaded)
        } else {
            self.score_whole(front_end, &loaded, is_table)
        }
    }
}

impl Score {
    fn score_whole(&self, front_end: FrontEnd, loaded: &Loaded, is_table: bool) -> Result<Outcome> {
        let waves = match is_table {
            true => Entries::by_speaker(&self.input, given(&self.spk2utt))?,
            false => {
                let only = (
                    key_of(&self.input),
                    Some((io::read(&self.input)?, Turn::default())),
                );
                Entries::new(&self.input, [Ok(only)].into_iter())
            }
        };
        let channel = self.channel;
        let prepare = move |key: &Key, (wave, turn): (Wave, Turn<Speaker>)| {
            let samples = match channel.of(key, &wave, &front_end.features) {
                Err(error) if is_table => return skip(key, format_args!("{error}")),
                channel => wave.channel(channel?),
            };
            let features =
                front_end
                    .features
                    .compute_keyed(samples, wave.sample_rate(), key.as_bytes())?;
            turn.take(|speaker| front_end.adapt(features, speaker.get_or_insert_default()))
                .map(Some)
        };
        loaded.score(
            waves.in_parallel(self.engine.threads()?, prepare)?,
            &self.output,
            Plain::write,
        )
    }

    fn score_live(&self, front_end: FrontEnd, loaded: &Loaded) -> Result<Outcome> {
        let (folder, key) = (
            ModelFolder {
                front_end,
                model: loaded.model.clone(),
            },
            key_of(&self.input),
        );
        let mut audio = WaveStream::open(&self.input)?;
        let channel = folder
            .features()
            .check_rate(audio.sample_rate())
            .and_then(|()| self.channel.among(&key, audio.channels()));
        let channel = channel.map_err(|error| error.in_file(audio.name()))?;
        let stream = AudioStream::new(&folder, audio.sample_rate(), key.as_bytes());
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
        let mut writer = TableWriter::create(&self.output)?;
        writer.write(
            &key,
            &Growing {
                cols: folder.model.output_dim(),
                pieces: RefCell::new(std::iter::from_fn(next)),
            },
        )?;
        writer.finish()?;
        loaded.print_profile();
        if values == 0 {
            warning!("The audio is too short to give any output");
        }
        Ok(Outcome::after(values))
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
