//! The tools that make features from audio.

use clap::Parser;

use super::{Threads, report, skip_for_error};
use crate::cli::flags::{Flags, Selection};
use crate::cli::job::{Entries, Job, SpeakerLookup, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::features::{
    FbankOptions, FeatureExtractor, FeatureOptions, MfccOptions, PlpOptions, SpectrogramOptions,
};
use crate::io::{Key, Wave};
use crate::log::warning;
use crate::matrix::{HtkFile, HtkHeader, Matrix};

/// Compute mel-frequency cepstra from audio
#[derive(Parser)]
pub struct Mfcc {
    #[command(flatten)]
    options: Flags<MfccOptions>,
    #[command(flatten)]
    warps: Warps,
    #[command(flatten)]
    extraction: Extraction,
}

impl Tool for Mfcc {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.extraction.run(job, options.into(), &self.warps)
    }
}

/// Compute mel filter banks from audio
#[derive(Parser)]
pub struct Fbank {
    #[command(flatten)]
    options: Flags<FbankOptions>,
    #[command(flatten)]
    warps: Warps,
    #[command(flatten)]
    extraction: Extraction,
}

impl Tool for Fbank {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.extraction.run(job, options.into(), &self.warps)
    }
}

/// Compute cepstra by perceptual linear prediction (PLP) from audio
#[derive(Parser)]
pub struct Plp {
    #[command(flatten)]
    options: Flags<PlpOptions>,
    #[command(flatten)]
    warps: Warps,
    #[command(flatten)]
    extraction: Extraction,
}

impl Tool for Plp {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.extraction.run(job, options.into(), &self.warps)
    }
}

/// Compute the log of the power at each frequency from audio
#[derive(Parser)]
pub struct Spectrogram {
    #[command(flatten)]
    options: Flags<SpectrogramOptions, WithoutFilters>,
    #[command(flatten)]
    extraction: Extraction,
}

struct WithoutFilters;

impl Selection for WithoutFilters {
    const NAMES: Option<&[&[&str]]> = Some(&[
        &["sample_frequency", "allow_downsample", "allow_upsample"],
        &["frame_length", "frame_shift", "snip_edges"],
        &["dither", "remove_dc_offset", "preemphasis_coefficient"],
        &["window_type", "blackman_coeff", "round_to_power_of_two"],
        &["energy_floor", "raw_energy", "return_raw_fft"],
        &["subtract_mean", "max_feature_vectors"],
    ]);
}

impl Tool for Spectrogram {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.extraction.run(job, options.into(), &Warps::default())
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

// For the tools that have mel filters.
#[derive(clap::Args, Default)]
struct Warps {
    /// A table of warp factors in place of --vtln-warp, by utterance, or by speaker with --utt2spk
    #[arg(long, value_name = "TABLE")]
    vtln_map: Option<String>,
    /// A table of each utterance's speaker
    #[arg(long, value_name = "TABLE")]
    utt2spk: Option<String>,
}

// The arguments that all these tools share.
#[derive(clap::Args)]
struct Extraction {
    #[command(flatten)]
    channel: Channel,
    /// Skip shorter audio
    #[arg(long, default_value_t = 0.0, value_name = "SECONDS")]
    min_duration: f32,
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
    fn run(self, job: &Job, options: FeatureOptions, warps: &Warps) -> Result<Outcome> {
        let header = htk_header(&options);
        let mut preparer = self.preparer(job, options, warps)?;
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
                Format::Htk => writer.write(key, &HtkFile { header, features })?,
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

    fn preparer(&self, job: &Job, mut options: FeatureOptions, warps: &Warps) -> Result<Preparer> {
        let vtln_map = given(&warps.vtln_map);
        let utt2spk = given(&warps.utt2spk);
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

/// The header that Kaldi writes. It is not always true: only a spectrogram's follows the frame shift.
fn htk_header(options: &FeatureOptions) -> HtkHeader {
    let first_column = if options.use_energy() {
        HtkHeader::WITH_ENERGY
    } else {
        HtkHeader::WITH_C0
    };
    let kind = match options {
        FeatureOptions::Mfcc(_) => HtkHeader::MFCC | first_column,
        FeatureOptions::Fbank(_) => HtkHeader::FBANK | first_column,
        FeatureOptions::Plp(_) => HtkHeader::PLP | HtkHeader::WITH_C0,
        FeatureOptions::Spectrogram(_) => HtkHeader::FBANK | HtkHeader::WITH_C0,
    };
    let milliseconds = match options {
        FeatureOptions::Spectrogram(options) => options.spectrum.frame_shift,
        _ => 10.0,
    };
    let units_per_millisecond = HtkHeader::TEN_MILLISECONDS / 10;
    HtkHeader {
        frame_period: (milliseconds * units_per_millisecond as f32) as i32,
        kind,
    }
}
