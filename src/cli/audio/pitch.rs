//! The tools that make pitch features.

use clap::Parser;

use super::{Threads, report};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job};
use crate::cli::{Outcome, Tool};
use crate::error::{Result, ensure};
use crate::features::{PitchOptions, ProcessingOptions, TrackingOptions};
use crate::io::{Key, Wave};
use crate::log::warning;
use crate::matrix::Matrix;

/// Track the pitch of audio: each frame's NCCF, and its pitch in Hz
#[derive(Parser)]
pub struct Track {
    #[command(flatten)]
    options: Flags<TrackingOptions>,
    #[command(flatten)]
    tables: Tables,
}

impl Tool for Track {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        options.validate()?;
        let rate = options.sample_frequency as u32;
        self.tables
            .run(job, rate, move |_, samples| options.track(samples, rate))
    }
}

/// Make pitch features from audio
#[derive(Parser)]
pub struct TrackAndProcess {
    #[command(flatten)]
    options: Flags<PitchOptions>,
    #[command(flatten)]
    tables: Tables,
}

impl Tool for TrackAndProcess {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        options.validate()?;
        let rate = options.tracking.sample_frequency as u32;
        self.tables.run(job, rate, move |key, samples| {
            options.compute(samples, rate, key.as_bytes())
        })
    }
}

// The arguments of both tools that read audio.
#[derive(clap::Args)]
struct Tables {
    #[command(flatten)]
    threads: Threads,
    /// A table of audio files
    audio: String,
    /// The table to write
    features: String,
}

impl Tables {
    /// Writes what `compute` makes of the first channel of each recording.
    fn run(
        self,
        job: &Job,
        sample_rate: u32,
        compute: impl Fn(&Key, &[f32]) -> Result<Matrix> + Send + Sync + 'static,
    ) -> Result<Outcome> {
        let compute_entry = move |key: &Key, wave: Wave| {
            ensure!(
                wave.sample_rate() == sample_rate,
                "the audio is at {} Hz, but --sample-frequency is {sample_rate}",
                wave.sample_rate()
            );
            if wave.channels() > 1 {
                warning!(
                    "Taking the first of the {} channels of {key}",
                    wave.channels()
                );
            }
            let features = compute(key, wave.channel(0))?;
            if features.rows() == 0 {
                warning!("{key} is too short for a frame");
            }
            Ok(Some(features))
        };
        let entries =
            Entries::open(job, &self.audio)?.in_parallel(self.threads.count()?, compute_entry)?;
        let tally = entries.write(job, &self.features)?;
        Ok(report(job, tally))
    }
}

/// Turn pitch tracks into features
#[derive(Parser)]
pub struct Process {
    #[command(flatten)]
    options: Flags<ProcessingOptions>,
    /// Seeds the noise, together with each utterance's key
    #[arg(long, default_value_t = 0, value_name = "N")]
    srand: i32,
    /// The output of compute-kaldi-pitch-feats
    tracks: String,
    /// The table to write
    features: String,
}

impl Tool for Process {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        options.check()?;
        let srand = self.srand;
        let process = move |key: &Key, track: Matrix| {
            // By default the noise is that of compute-and-process-kaldi-pitch-feats.
            let mut seed = key.as_bytes().to_vec();
            if srand != 0 {
                seed.extend(srand.to_le_bytes());
            }
            options.process(&track, &seed).map(Some)
        };
        let tally = Entries::open(job, &self.tracks)?
            .then(process)
            .write(job, &self.features)?;
        Ok(report(job, tally))
    }
}
