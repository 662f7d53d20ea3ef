//! Tools that normalise the mean and variance of features.

use clap::Parser;

use super::{nonempty, report, unless_empty};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, SpeakerLookup, Tally, Turn, skip};
use crate::cli::{Binary, Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::features::{CmvnStats, NormOptions, OnlineCmvn, OnlineCmvnOptions, SlidingCmvnOptions};
use crate::io::{self, Key, TableLookup, Tokens, is_write_specifier};
use crate::log::warning;
use crate::matrix::Matrix;

/// Gather the statistics that normalise features: by utterance, by speaker, or of all
#[derive(Parser)]
pub struct ComputeStats {
    #[command(flatten)]
    binary: Binary,
    /// A table of each speaker's utterances
    #[arg(long, value_name = "TABLE")]
    spk2utt: Option<String>,
    /// A table of vectors with a weight for each frame
    #[arg(long, value_name = "TABLE")]
    weights: Option<String>,
    /// The table to read
    features: String,
    /// A table, or a single file for the statistics of all
    output: String,
}

struct Weights(Option<TableLookup<Vec<f32>>>);

impl Weights {
    fn stats(&mut self, key: &Key, features: &Matrix) -> Result<Option<CmvnStats>> {
        match self.0.as_mut().map(|table| table.get(key)).transpose()? {
            Some(None) => skip(key, format_args!("--weights has none for it")),
            Some(Some(weights)) if weights.len() != features.rows() => skip(
                key,
                format_args!(
                    "it has {} frames, but {} weights",
                    features.rows(),
                    weights.len()
                ),
            ),
            weights => Ok(Some(CmvnStats::of(features, weights.flatten().as_deref()))),
        }
    }

    /// Returns whether the utterance counted. Even if not, it gives `total` its dimension, as in Kaldi.
    fn add(&mut self, key: &Key, features: &Matrix, total: &mut Option<CmvnStats>) -> Result<bool> {
        let total = total.get_or_insert_with(|| CmvnStats::new(features.cols(), true));
        total
            .check_dim(features.cols())
            .map_err(|error| error.at_key(key))?;
        Ok(self
            .stats(key, features)?
            .map(|stats| total.add(1.0, &stats))
            .is_some())
    }
}

impl ComputeStats {
    fn by_speaker(&self, job: &Job, spk2utt: &str, mut weights: Weights) -> Result<Tally> {
        let (mut table, mut tally) = (job.lookup::<Matrix>(&self.features)?, Tally::default());
        let mut writer = job.create_table(&self.output)?;
        Entries::open(job, spk2utt)?.for_each(|speaker, Tokens(utterances)| {
            let mut total = None;
            for key in &utterances {
                let features = match job.get_speech(&mut table, key)? {
                    Some(features) => unless_empty(key, features)?,
                    None => skip(key, format_args!("it is not in {}", self.features))?,
                };
                let added = features.map_or(Ok(false), |features| {
                    weights.add(key, &features, &mut total)
                });
                tally.count(added.map_err(|error| error.in_file(&self.features))?);
            }
            if total.is_none() {
                warning!("The speaker {speaker} has no frames, and gets no statistics");
            }
            total
                .iter()
                .try_for_each(|total| writer.write(speaker, total))
        })?;
        writer.finish().map(|()| tally)
    }

    fn of_all(&self, job: &Job, mut weights: Weights) -> Result<Tally> {
        let (mut total, mut tally) = (None, Tally::default());
        let add = |key: &Key, features| {
            weights
                .add(key, &features, &mut total)
                .map(|added| tally.count(added))
        };
        let empty = nonempty(job, &self.features)?.for_each(add)?.skipped;
        // Kaldi keeps only these in f32.
        let matrix = total.map_or_else(Matrix::default, |total| total.to_matrix().convert::<f32>());
        job.write(&self.output, &matrix, self.binary.encoding())?;
        Ok(Tally {
            skipped: tally.skipped + empty,
            ..tally
        })
    }
}

impl Tool for ComputeStats {
    fn run(self, job: &Job) -> Result<Outcome> {
        let (spk2utt, is_table) = (given(&self.spk2utt), is_write_specifier(&self.output));
        ensure!(
            is_table || spk2utt.is_none(),
            "--spk2utt needs a table to write, such as ark:{}",
            self.output
        );
        let mut weights = Weights(
            given(&self.weights)
                .map(|table| job.lookup(table))
                .transpose()?,
        );
        Ok(report(
            job,
            match spk2utt {
                Some(spk2utt) => self.by_speaker(job, spk2utt, weights)?,
                None if is_table => nonempty(job, &self.features)?
                    .then(move |key, features| weights.stats(key, &features))
                    .write(job, &self.output)?,
                None => self.of_all(job, weights)?,
            },
        ))
    }
}

/// Normalise features by given statistics
#[derive(Parser)]
pub struct Apply {
    /// A table of each utterance's speaker, if the statistics are by speaker
    #[arg(long, value_name = "TABLE")]
    utt2spk: Option<String>,
    #[command(flatten)]
    norms: Flags<NormOptions>,
    /// Give normalised features the mean and variance of the statistics
    #[arg(long)]
    reverse: bool,
    /// A table, or a single file for all utterances
    stats: String,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for Apply {
    fn run(self, job: &Job) -> Result<Outcome> {
        let norms = self.norms.resolve(job)?;
        let skipped = norms.skipped()?;
        if !norms.norm_means {
            return Ok(report(
                job,
                Entries::<Matrix>::open(job, &self.features)?.write(job, &self.output)?,
            ));
        }
        let (utt2spk, name) = (given(&self.utt2spk), self.stats.clone());
        ensure!(
            io::is_read_specifier(&name) || utt2spk.is_none(),
            "--utt2spk needs a table of statistics, such as ark:{name}"
        );
        let mut table = SpeakerLookup::<CmvnStats>::table_or_file(job, &name, utt2spk)?;
        let apply = move |key: &Key, mut features: Matrix| {
            let Some(stats) = table.get(key)? else {
                return skip(key, format_args!("{name} has no statistics for it"));
            };
            if features.rows() > 0 {
                stats.check_dim(features.cols())?;
            }
            let normalizer = stats
                .normalizer(norms.norm_vars, &skipped)
                .map_err(|error| error.in_file(&name))?;
            if normalizer.floored > 0 {
                warning!(
                    "Flooring the variance of {} columns of {key}",
                    normalizer.floored
                );
            }
            if self.reverse {
                normalizer.reversed()
            } else {
                normalizer
            }
            .apply(features.as_mut_slice());
            Ok(Some(features))
        };
        Ok(report(
            job,
            Entries::open(job, &self.features)?
                .then(apply)
                .write(job, &self.output)?,
        ))
    }
}

/// Normalise each frame by those before it, as an online decoder does
#[derive(Parser)]
pub struct ApplyOnline {
    #[command(flatten)]
    options: Flags<OnlineCmvnOptions>,
    /// A table of each speaker's utterances, so that earlier ones help later ones
    #[arg(long, value_name = "TABLE")]
    spk2utt: Option<String>,
    /// The statistics of all speakers
    global_stats: String,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for ApplyOnline {
    fn run(self, job: &Job) -> Result<Outcome> {
        let cmvn = OnlineCmvn::open(self.options.resolve(job)?, &self.global_stats, &job.context)?;
        let apply = move |_: &Key, (mut features, turn): (Matrix, Turn<CmvnStats>)| {
            turn.take(|speaker| cmvn.apply(&mut features, speaker))
                .map(|()| Some(features))
        };
        Ok(report(
            job,
            Entries::by_speaker(job, &self.features, given(&self.spk2utt))?
                .then(apply)
                .write(job, &self.output)?,
        ))
    }
}

/// Normalise each frame by a window of its utterance
#[derive(Parser)]
pub struct ApplySliding {
    #[command(flatten)]
    options: Flags<SlidingCmvnOptions>,
    /// With 0, do not warn of variances that are too small
    #[arg(long, default_value_t = 5, value_name = "N")]
    max_warnings: i32,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for ApplySliding {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        options.check()?;
        let apply = move |key: &Key, features| {
            let (normalized, floored) = options.apply(&features);
            if floored > 0 && self.max_warnings != 0 {
                warning!("Flooring a variance at {floored} frames of {key}");
            }
            Ok(Some(normalized))
        };
        Ok(report(
            job,
            nonempty(job, &self.features)?
                .then(apply)
                .write(job, &self.output)?,
        ))
    }
}
