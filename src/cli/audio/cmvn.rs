//! Tools that normalise the mean and variance of features, which Kaldi calls CMVN.

use clap::Parser;

use super::{nonempty_features, report, skip_if_empty};
use crate::cli::compute::warn_unless_finite;
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, SpeakerLookup, Tally, WithTurn, skip};
use crate::cli::{Binary, Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::features::{CmvnStats, NormOptions, OnlineCmvn, OnlineCmvnOptions, SlidingCmvnOptions};
use crate::io::{Key, TableLookup, Tokens, is_read_specifier, is_write_specifier};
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

/// Gathers the statistics of utterances, with each frame weighted if there is a table of weights.
struct Gatherer {
    weights: Option<TableLookup<Vec<f32>>>,
}

impl Gatherer {
    /// Skips an utterance whose weights are missing or of another length.
    fn stats_of(&mut self, key: &Key, features: &Matrix) -> Result<Option<CmvnStats>> {
        warn_unless_finite(key, features);
        let Some(table) = &mut self.weights else {
            return Ok(Some(CmvnStats::of(features, None)));
        };
        let Some(weights) = table.get(key)? else {
            return skip(key, format_args!("--weights has none for it"));
        };
        let frames = features.rows();
        if weights.len() != frames {
            return skip(
                key,
                format_args!("it has {frames} frames, but {} weights", weights.len()),
            );
        }
        Ok(Some(CmvnStats::of(features, Some(&weights))))
    }

    /// Adds an utterance to `total`, and returns `false` if it was skipped.
    /// Even a skipped one gives an empty `total` its dimension, as in Kaldi.
    fn add(&mut self, key: &Key, features: &Matrix, total: &mut Option<CmvnStats>) -> Result<bool> {
        let with_squares = true;
        let total = total.get_or_insert_with(|| CmvnStats::new(features.cols(), with_squares));
        total
            .check_dim(features.cols())
            .map_err(|error| error.at_key(key))?;
        let Some(stats) = self.stats_of(key, features)? else {
            return Ok(false);
        };
        total.add(1.0, &stats);
        Ok(true)
    }
}

impl ComputeStats {
    fn by_utterance(&self, job: &Job, mut gatherer: Gatherer) -> Result<Tally> {
        nonempty_features(job, &self.features)?
            .then(move |key, features| gatherer.stats_of(key, &features))
            .write(job, &self.output)
    }

    /// Writes the statistics of each speaker. The tally that it returns counts utterances, not
    /// speakers.
    fn by_speaker(&self, job: &Job, spk2utt: &str, mut gatherer: Gatherer) -> Result<Tally> {
        let mut table = job.lookup::<Matrix>(&self.features)?;
        let mut writer = job.create_table(&self.output)?;
        let mut tally = Tally::default();
        Entries::open(job, spk2utt)?.for_each(|speaker, Tokens(utterances)| {
            let mut total = None;
            for key in &utterances {
                let Some(features) = self.find_features(job, &mut table, key)? else {
                    tally.skipped += 1;
                    continue;
                };
                let is_added = gatherer
                    .add(key, &features, &mut total)
                    .map_err(|error| error.in_file(&self.features))?;
                tally.count(is_added);
            }
            match total {
                Some(total) => writer.write(speaker, &total)?,
                None => warning!("The speaker {speaker} has no frames, and gets no statistics"),
            }
            Ok(())
        })?;
        writer.finish()?;
        Ok(tally)
    }

    /// Skips an utterance that the table lacks, or that has no frames.
    fn find_features(
        &self,
        job: &Job,
        table: &mut TableLookup<Matrix>,
        key: &Key,
    ) -> Result<Option<Matrix>> {
        match job.get_speech(table, key)? {
            Some(features) => skip_if_empty(key, features),
            None => skip(key, format_args!("it is not in {}", self.features)),
        }
    }

    /// Writes the statistics of all utterances together, to a single file.
    fn global(&self, job: &Job, mut gatherer: Gatherer) -> Result<Tally> {
        let mut total = None;
        let mut tally = Tally::default();
        let read = nonempty_features(job, &self.features)?.for_each(|key, features| {
            tally.count(gatherer.add(key, &features, &mut total)?);
            Ok(())
        })?;
        tally.skipped += read.skipped;
        // Kaldi writes tables of statistics in f64, but these in f32.
        let matrix = match total {
            Some(total) => total.to_matrix().convert::<f32>(),
            None => Matrix::default(),
        };
        job.write(&self.output, &matrix, self.binary.encoding())?;
        Ok(tally)
    }
}

impl Tool for ComputeStats {
    fn run(self, job: &Job) -> Result<Outcome> {
        let spk2utt = given(&self.spk2utt);
        let writes_table = is_write_specifier(&self.output);
        ensure!(
            writes_table || spk2utt.is_none(),
            "--spk2utt needs a table to write, such as ark:{}",
            self.output
        );
        let weights = given(&self.weights)
            .map(|table| job.lookup(table))
            .transpose()?;
        let gatherer = Gatherer { weights };
        let tally = match spk2utt {
            Some(spk2utt) => self.by_speaker(job, spk2utt, gatherer)?,
            None if writes_table => self.by_utterance(job, gatherer)?,
            None => self.global(job, gatherer)?,
        };
        Ok(report(job, tally))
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
        let skipped_dims = norms.skipped()?;
        if !norms.norm_means {
            // There is nothing to normalise, so the statistics are not even opened.
            let tally = Entries::<Matrix>::open(job, &self.features)?.write(job, &self.output)?;
            return Ok(report(job, tally));
        }
        let name = self.stats;
        let utt2spk = given(&self.utt2spk);
        ensure!(
            is_read_specifier(&name) || utt2spk.is_none(),
            "--utt2spk needs a table of statistics, such as ark:{name}"
        );
        let mut table = SpeakerLookup::<CmvnStats>::table_or_file(job, &name, utt2spk)?;
        let normalize = move |key: &Key, mut features: Matrix| {
            let Some(stats) = table.get(key)? else {
                return skip(key, format_args!("{name} has no statistics for it"));
            };
            if features.rows() > 0 {
                stats.check_dim(features.cols())?;
            }
            let mut normalizer = stats
                .normalizer(norms.norm_vars, &skipped_dims)
                .map_err(|error| error.in_file(&name))?;
            if normalizer.floored > 0 {
                warning!(
                    "Flooring the variance of {} columns of {key}",
                    normalizer.floored
                );
            }
            if self.reverse {
                normalizer = normalizer.reversed();
            }
            normalizer.apply(features.as_mut_slice());
            Ok(Some(features))
        };
        let tally = Entries::open(job, &self.features)?
            .then(normalize)
            .write(job, &self.output)?;
        Ok(report(job, tally))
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
        let options = self.options.resolve(job)?;
        let cmvn = OnlineCmvn::open(options, &self.global_stats, &job.context)?;
        let normalize = move |_: &Key, utterance: WithTurn<Matrix, CmvnStats>| {
            let mut features = utterance.object;
            utterance
                .turn
                .take(|speaker_stats| cmvn.apply(&mut features, speaker_stats))?;
            Ok(Some(features))
        };
        let tally = Entries::by_speaker(job, &self.features, given(&self.spk2utt))?
            .then(normalize)
            .write(job, &self.output)?;
        Ok(report(job, tally))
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
        let normalize = move |key: &Key, features: Matrix| {
            let normalized = options.apply(&features);
            let floored = normalized.floored_frames;
            if floored > 0 && self.max_warnings != 0 {
                warning!("Flooring a variance at {floored} frames of {key}");
            }
            Ok(Some(normalized.features))
        };
        let tally = nonempty_features(job, &self.features)?
            .then(normalize)
            .write(job, &self.output)?;
        Ok(report(job, tally))
    }
}
