//! The tools that make features from audio.

use clap::Parser;

use super::{Threads, report, skip_for_error};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, SpeakerLookup, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure, error};
use crate::features::{FbankOptions, FeatureExtractor, FeatureOptions, MfccOptions};
use crate::io::{Encode, Key, Wave, Writer};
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
        let options = self.options.resolve(job)?;
        self.extraction.run(job, options.into())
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
        let options = self.options.resolve(job)?;
        self.extraction.run(job, options.into())
    }
}

// `--channel`, for every tool that reads audio.
#[derive(clap::Args, Clone, Copy)]
pub struct Channel {
    /// The channel to take, counted from 0; -1 expects only one
    #[arg(long, default_value_t = -1, value_name = "N", value_parser = clap::value_parser!(i32).range(-1..))]
    channel: i32,
}

impl Channel {
    /// The channel to take from audio that has this many. If none was chosen it is the first, with a warning if there
    /// are others.
    pub fn among(self, key: &Key, channels: usize) -> Result<usize> {
        let Ok(chosen) = usize::try_from(self.channel) else {
            if channels > 1 {
                warning!("Taking the first of the {channels} channels of {key}; see --channel");
            }
            return Ok(0);
        };
        ensure!(
            chosen < channels,
            "there is no --channel={chosen} among its {channels}, which count from 0"
        );
        Ok(chosen)
    }

    /// The channel of `wave` to make features from. It fails too if `extractor` cannot take the wave's sample rate.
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

// The arguments that compute-mfcc-feats and compute-fbank-feats share.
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
    /// A table of audio files
    audio: String,
    /// The table to write
    features: String,
}

impl Extraction {
    fn run(self, job: &Job, options: FeatureOptions) -> Result<Outcome> {
        let kind = HtkFeatures::kind_of(&options);
        let mut preparer = self.preparer(job, options)?;
        let entries = Entries::open(job, &self.audio)?
            .then(move |key, wave| preparer.prepare(key, wave))
            .in_parallel(self.threads.count()?, |key, audio| {
                audio.extract(key).map(Some)
            })?;

        let mut writer = job.create_table(&self.features)?;
        let mut durations = given(&self.write_utt2dur)
            .map(|table| job.create_table(table))
            .transpose()?;
        let tally = entries.for_each(|key, Extracted { features, seconds }| {
            match self.output_format {
                Format::Kaldi => writer.write(key, &features)?,
                Format::Htk => writer.write(key, &HtkFeatures { features, kind })?,
            }
            writer.flush()?;
            if let Some(durations) = &mut durations {
                durations.write(key, &f64::from(seconds))?;
            }
            Ok(())
        })?;
        writer.finish()?;
        if let Some(durations) = durations {
            durations.finish()?;
        }
        Ok(report(job, tally))
    }

    fn preparer(&self, job: &Job, mut options: FeatureOptions) -> Result<Preparer> {
        let vtln_map = given(&self.vtln_map);
        let utt2spk = given(&self.utt2spk);
        ensure!(
            utt2spk.is_none() || vtln_map.is_some(),
            "--utt2spk has no use without --vtln-map"
        );
        if vtln_map.is_some() {
            // The table replaces --vtln-warp. Reset that, so that a bad value which is never used
            // causes no error.
            options.spectrum_mut().vtln_warp = 1.0;
        }
        let extractor = FeatureExtractor::new(options)?;
        let warp_factors = vtln_map
            .map(|table| SpeakerLookup::open(job, table, utt2spk))
            .transpose()?;
        Ok(Preparer {
            channel: self.channel,
            min_duration: self.min_duration,
            warp_factors,
            extractor,
        })
    }
}

/// The work before extraction, which must see the utterances in order since it looks them up in a table.
struct Preparer {
    channel: Channel,
    min_duration: f32,
    /// The factors of vocal tract length normalisation (VTLN), which stretches the frequency axis for each speaker.
    warp_factors: Option<SpeakerLookup<f32>>,
    /// Set to the latest warp factor, which the next utterance is likely to share.
    extractor: FeatureExtractor,
}

impl Preparer {
    /// Skips audio that is too short, has no usable warp factor, or has the wrong sample rate or too few channels.
    fn prepare(&mut self, key: &Key, wave: Wave) -> Result<Option<PreparedAudio>> {
        let seconds = wave.seconds();
        if seconds < self.min_duration {
            return skip(
                key,
                format_args!("its {seconds} s are less than --min-duration"),
            );
        }
        if let Some(warp_factors) = &mut self.warp_factors {
            let Some(&factor) = warp_factors.get(key)? else {
                return skip(key, format_args!("--vtln-map has no factor for it"));
            };
            match self.extractor.warped(factor) {
                Ok(warped) => self.extractor = warped,
                Err(error) => return skip_for_error(key, error),
            }
        }
        match self.channel.of(key, &wave, &self.extractor) {
            Ok(channel) => Ok(Some(PreparedAudio {
                extractor: self.extractor.clone(),
                wave,
                channel,
            })),
            Err(error) => skip_for_error(key, error),
        }
    }
}

/// All that a thread needs to make one utterance's features.
struct PreparedAudio {
    extractor: FeatureExtractor,
    wave: Wave,
    channel: usize,
}

struct Extracted {
    features: Matrix,
    /// The length of the audio.
    seconds: f32,
}

impl PreparedAudio {
    /// Makes the features. The key seeds the dither, so the features do not depend on which thread
    /// or shard makes them.
    fn extract(&self, key: &Key) -> Result<Extracted> {
        let samples = self.wave.channel(self.channel);
        let features =
            self.extractor
                .compute_keyed(samples, self.wave.sample_rate(), key.as_bytes())?;
        Ok(Extracted {
            features,
            seconds: self.wave.seconds(),
        })
    }
}

/// Features in HTK's format: a header of 12 bytes and then the values, all big-endian.
struct HtkFeatures {
    features: Matrix,
    /// HTK's parameter kind: a code for the type of feature, and a bit for each qualifier.
    kind: u16,
}

impl HtkFeatures {
    const MFCC: u16 = 0o6;
    const FBANK: u16 = 0o7;
    const WITH_ENERGY: u16 = 0o100;
    const WITH_C0: u16 = 0o20000;
    /// 10 ms, in units of 100 ns. Kaldi writes it whatever the frame shift is.
    const FRAME_PERIOD: i32 = 100_000;

    fn kind_of(options: &FeatureOptions) -> u16 {
        let base = if matches!(options, FeatureOptions::Mfcc(_)) {
            Self::MFCC
        } else {
            Self::FBANK
        };
        let qualifier = if options.use_energy() {
            Self::WITH_ENERGY
        } else {
            Self::WITH_C0
        };
        base | qualifier
    }
}

impl Encode for HtkFeatures {
    fn has_mark(&self) -> bool {
        false
    }

    fn encode(&self, writer: &mut Writer) {
        let rows = self.features.rows();
        // In Kaldi a matrix without rows has no columns.
        let cols = if rows == 0 { 0 } else { self.features.cols() };
        let frames = i32::try_from(rows);
        let frame_bytes = i16::try_from(cols * size_of::<f32>());
        let (Ok(frames), Ok(frame_bytes)) = (frames, frame_bytes) else {
            writer.fail(error!(
                "a {rows}x{cols} matrix is too large for an HTK file"
            ));
            return;
        };
        writer.bytes(&frames.to_be_bytes());
        writer.bytes(&Self::FRAME_PERIOD.to_be_bytes());
        writer.bytes(&frame_bytes.to_be_bytes());
        writer.bytes(&self.kind.to_be_bytes());
        for value in self.features.as_slice() {
            writer.bytes(&value.to_be_bytes());
        }
    }
}
