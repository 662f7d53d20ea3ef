//! The tools that make features from audio.

use clap::Parser;

use super::{Threads, report};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, SpeakerLookup, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, bail, ensure, error};
use crate::features::{FbankOptions, FeatureExtractor, FeatureOptions, MfccOptions};
use crate::io::{Encode, Key, TableWriter, Wave, Writer};
use crate::log::warning;
use crate::matrix::Matrix;

/// Compute mel-frequency cepstra from audio
#[derive(Parser)]
pub struct Mfcc {
    #[command(flatten)]
    options: Flags<MfccOptions>,
    #[command(flatten)]
    extraction: Extraction,
}

impl Tool for Mfcc {
    fn run(self, job: &Job) -> Result<Outcome> {
        self.extraction.run(job, self.options.resolve(job)?.into())
    }
}

/// Compute mel filter banks from audio
#[derive(Parser)]
pub struct Fbank {
    #[command(flatten)]
    options: Flags<FbankOptions>,
    #[command(flatten)]
    extraction: Extraction,
}

impl Tool for Fbank {
    fn run(self, job: &Job) -> Result<Outcome> {
        self.extraction.run(job, self.options.resolve(job)?.into())
    }
}

#[derive(clap::Args, Clone, Copy)]
pub struct Channel {
    /// The channel to take, counted from 0; -1 expects only one
    #[arg(long, default_value_t = -1, value_name = "N", value_parser = clap::value_parser!(i32).range(-1..))]
    channel: i32,
}

impl Channel {
    pub fn among(self, key: &Key, channels: usize) -> Result<usize> {
        match usize::try_from(self.channel) {
            Ok(channel) if channel < channels => return Ok(channel),
            Ok(channel) => {
                bail!("there is no --channel={channel} among its {channels}, which count from 0")
            }
            Err(_) if channels > 1 => {
                warning!("Taking the first of the {channels} channels of {key}; see --channel")
            }
            Err(_) => {}
        }
        Ok(0)
    }

    /// The channel to make features from, or why these features cannot be made of this audio.
    pub fn of(self, key: &Key, wave: &Wave, extractor: &FeatureExtractor) -> Result<usize> {
        extractor.check_rate(wave.sample_rate())?;
        self.among(key, wave.channels())
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Kaldi,
    Htk,
}

#[derive(clap::Args)]
struct Extraction {
    #[command(flatten)]
    channel: Channel,
    /// Skip shorter audio
    #[arg(long, default_value_t = 0.0, value_name = "SECONDS")]
    min_duration: f32,
    /// A table of warp factors in place of --vtln-warp, by utterance, or by speaker with --utt2spk
    #[arg(long, value_name = "TABLE")]
    vtln_map: Option<String>,
    /// A table of each utterance's speaker
    #[arg(long, value_name = "TABLE")]
    utt2spk: Option<String>,
    /// The form of each matrix
    #[arg(long, default_value = "kaldi", value_name = "FORMAT")]
    output_format: Format,
    /// Also write each utterance's seconds to this table
    #[arg(long, value_name = "TABLE")]
    write_utt2dur: Option<String>,
    #[command(flatten)]
    threads: Threads,
    /// A table of WAV files
    audio: String,
    /// The table to write
    features: String,
}

impl Extraction {
    fn run(self, job: &Job, mut options: FeatureOptions) -> Result<Outcome> {
        let (map, utt2spk) = (given(&self.vtln_map), given(&self.utt2spk));
        ensure!(
            utt2spk.is_none() || map.is_some(),
            "--utt2spk has no use without --vtln-map"
        );
        if map.is_some() {
            options.spectrum_mut().vtln_warp = 1.0;
        }
        let (kind, extractor) = (htk_kind(&options), FeatureExtractor::new(options)?);
        let mut warps = map
            .map(|map| SpeakerLookup::<f32>::open(job, map, utt2spk))
            .transpose()?;
        let (channel, min_duration, mut latest) = (self.channel, self.min_duration, extractor);
        let admit = move |key: &Key, wave: Wave| {
            if wave.seconds() < min_duration {
                return skip(
                    key,
                    format_args!("its {} s are less than --min-duration", wave.seconds()),
                );
            }
            if let Some(warps) = &mut warps {
                let Some(&warp) = warps.get(key)? else {
                    return skip(key, format_args!("--vtln-map has no factor for it"));
                };
                match latest.warped(warp) {
                    Ok(warped) => latest = warped,
                    Err(error) => return skip(key, format_args!("{}", error.in_kaldi_spelling())),
                }
            }
            match channel.of(key, &wave, &latest) {
                Ok(channel) => Ok(Some((latest.clone(), wave, channel))),
                Err(error) => skip(key, format_args!("{}", error.in_kaldi_spelling())),
            }
        };
        let compute = |key: &Key, (extractor, wave, channel): (FeatureExtractor, Wave, usize)| {
            Ok(Some((
                extractor.compute_keyed(
                    wave.channel(channel),
                    wave.sample_rate(),
                    key.as_bytes(),
                )?,
                wave.seconds(),
            )))
        };
        let entries = Entries::open(job, &self.audio)?
            .then(admit)
            .in_parallel(self.threads.count()?, compute)?;
        let mut writer = job.create_table(&self.features)?;
        let mut durations = given(&self.write_utt2dur)
            .map(|table| job.create_table(table))
            .transpose()?;
        let tally = entries.for_each(|key, (features, seconds)| {
            match self.output_format {
                Format::Kaldi => writer.write(key, &features)?,
                Format::Htk => writer.write(key, &Htk { features, kind })?,
            }
            writer.flush()?;
            durations
                .iter_mut()
                .try_for_each(|durations| durations.write(key, &f64::from(seconds)))
        })?;
        [writer]
            .into_iter()
            .chain(durations)
            .try_for_each(TableWriter::finish)?;
        Ok(report(job, tally))
    }
}

fn htk_kind(options: &FeatureOptions) -> u16 {
    let [mfcc, fbank, with_energy, with_c0] = [0o6, 0o7, 0o100, 0o20000];
    (if matches!(options, FeatureOptions::Mfcc(_)) {
        mfcc
    } else {
        fbank
    }) | if options.use_energy() {
        with_energy
    } else {
        with_c0
    }
}

struct Htk {
    features: Matrix,
    kind: u16,
}

impl Encode for Htk {
    fn has_mark(&self) -> bool {
        false
    }

    fn encode(&self, writer: &mut Writer) {
        /// In units of 100 ns. Kaldi writes it whatever the frame shift is.
        const PERIOD: i32 = 100_000;
        let (rows, cols) = (
            self.features.rows(),
            if self.features.rows() == 0 {
                0
            } else {
                self.features.cols()
            },
        );
        let (Ok(frames), Ok(frame_bytes)) = (i32::try_from(rows), i16::try_from(4 * cols)) else {
            return writer.fail(error!(
                "a {rows}x{cols} matrix is too large for an HTK file"
            ));
        };
        writer.bytes(&[frames.to_be_bytes(), PERIOD.to_be_bytes()].concat());
        writer.bytes(&[frame_bytes.to_be_bytes(), self.kind.to_be_bytes()].concat());
        self.features
            .as_slice()
            .iter()
            .for_each(|value| writer.bytes(&value.to_be_bytes()));
    }
}
