//! Tools that estimate fMLLR transforms.

use clap::{Args, Parser};

use super::Gmm;
use crate::adaptation::{FmllrOptions, FmllrStats, GaussianPosteriors};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, write_now};
use crate::cli::{Outcome, Tool, given};
use crate::error::Result;
use crate::io::number::show;
use crate::io::{Decode, Key, Posteriors, TableLookup, TableWriter, Tokens};
use crate::log::{log, verbose, warning};
use crate::matrix::Matrix;
use crate::random::Random;

/// Posteriors of transition-ids, or of Gaussians.
trait AnyPosteriors: Decode + Clone {
    /// What Kaldi's summary calls them.
    const NAME: &str;

    fn frames(&self) -> usize;

    fn into_gaussians(self, gmm: &Gmm, features: &Matrix) -> Result<GaussianPosteriors>;
}

impl AnyPosteriors for Posteriors {
    const NAME: &str = "posts";

    fn frames(&self) -> usize {
        self.frame_count()
    }

    fn into_gaussians(self, gmm: &Gmm, features: &Matrix) -> Result<GaussianPosteriors> {
        let computed = GaussianPosteriors::compute(&gmm.mixtures, &gmm.ids, features, &self)?;
        Ok(computed.posteriors)
    }
}

impl AnyPosteriors for GaussianPosteriors {
    const NAME: &str = "gposts";

    fn frames(&self) -> usize {
        self.frame_count()
    }

    fn into_gaussians(self, _: &Gmm, _: &Matrix) -> Result<GaussianPosteriors> {
        Ok(self)
    }
}

/// Finds the posteriors of utterances, and counts the outcomes.
struct PosteriorTable<P> {
    name: String,
    table: TableLookup<P>,
    found: usize,
    missing: usize,
    other_errors: usize,
}

impl<P: AnyPosteriors> PosteriorTable<P> {
    fn open(job: &Job, rspecifier: &str) -> Result<Self> {
        Ok(Self {
            name: rspecifier.to_owned(),
            table: job.lookup(rspecifier)?,
            found: 0,
            missing: 0,
            other_errors: 0,
        })
    }

    /// Skips an utterance whose posteriors are missing, or of another length than its features.
    fn get(&mut self, key: &Key, features: &Matrix) -> Result<Option<P>> {
        let Some(posteriors) = self.table.get(key)? else {
            warning!("Skipping {key}: it is not in {}", self.name);
            self.missing += 1;
            return Ok(None);
        };
        if posteriors.frames() != features.rows() {
            warning!(
                "Skipping {key}: it has {} frames, but posteriors for {}",
                features.rows(),
                posteriors.frames()
            );
            self.other_errors += 1;
            return Ok(None);
        }
        self.found += 1;
        Ok(Some(posteriors))
    }

    /// `what` names the posteriors.
    fn report(&self, what: &str) {
        log!(
            "Done {} files, {} with no {what}, {} with other errors.",
            self.found,
            self.missing,
            self.other_errors
        );
    }
}

/// Share the posteriors of transition-ids among the Gaussians of their pdfs
#[derive(Parser)]
pub struct ToGaussians {
    /// Round each share that is smaller than this to it or to 0, at random and without bias
    #[arg(long, default_value_t = 0.0, value_name = "SHARE")]
    rand_prune: f32,
    model: String,
    /// The table to read
    features: String,
    /// A table of posteriors of transition-ids
    posteriors: String,
    /// The table to write
    output: String,
}

impl Tool for ToGaussians {
    const IGNORED: &[&[&str]] = &[&["binary"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let gmm = Gmm::read(job, &self.model)?;
        let utterances = Entries::<Matrix>::open(job, &self.features)?;
        let mut table = PosteriorTable::<Posteriors>::open(job, &self.posteriors)?;
        let mut writer = job.create_table(&self.output)?;
        let mut log_likelihood = 0.0;
        let mut weight = 0.0;
        utterances.for_each(|key, features| {
            let Some(posteriors) = table.get(key, &features)? else {
                return Ok(());
            };
            let computed =
                GaussianPosteriors::compute(&gmm.mixtures, &gmm.ids, &features, &posteriors)?;
            verbose!(
                "Average like for this file is {} over {} frames.",
                show(computed.log_likelihood / computed.weight),
                show(computed.weight)
            );
            log_likelihood += computed.log_likelihood;
            weight += computed.weight;

            let mut gaussians = computed.posteriors;
            if self.rand_prune > 0.0 {
                let mut random = Random::new(Random::seed_of(key.as_bytes()));
                gaussians = gaussians.randomly_pruned(self.rand_prune, &mut random);
            }
            write_now(&mut writer, key, &gaussians)
        })?;
        writer.finish()?;
        table.report("posteriors");
        log!(
            "Overall avg like per frame (Gaussian only) = {} over {} frames.",
            show(log_likelihood / weight),
            show(weight)
        );
        Ok(job.outcome(table.found))
    }
}

/// Estimate the fMLLR transform of each speaker or utterance, from posteriors of transition-ids
#[derive(Parser)]
pub struct Estimate {
    #[command(flatten)]
    arguments: EstimateArguments,
}

impl Tool for Estimate {
    fn run(self, job: &Job) -> Result<Outcome> {
        self.arguments.run::<Posteriors>(job)
    }
}

/// Estimate the fMLLR transform of each speaker or utterance, from posteriors of Gaussians
#[derive(Parser)]
pub struct EstimateFromGaussians {
    #[command(flatten)]
    arguments: EstimateArguments,
}

impl Tool for EstimateFromGaussians {
    fn run(self, job: &Job) -> Result<Outcome> {
        self.arguments.run::<GaussianPosteriors>(job)
    }
}

#[derive(Args)]
struct EstimateArguments {
    #[command(flatten)]
    options: Flags<FmllrOptions>,
    /// A table of each speaker's utterances, for a transform by speaker
    #[arg(long, value_name = "TABLE")]
    spk2utt: Option<String>,
    /// The GMM to adapt to
    model: String,
    /// The table to read
    features: String,
    /// A table of posteriors
    posteriors: String,
    /// The table to write
    transforms: String,
}

impl EstimateArguments {
    fn run<P: AnyPosteriors>(&self, job: &Job) -> Result<Outcome> {
        let mut estimator = Estimator::<P> {
            options: self.options.resolve(job)?,
            gmm: Gmm::read(job, &self.model)?,
            posteriors: PosteriorTable::open(job, &self.posteriors)?,
            improvement: 0.0,
            count: 0.0,
        };
        match given(&self.spk2utt) {
            Some(spk2utt) => self.by_speaker(job, spk2utt, &mut estimator)?,
            None => self.by_utterance(job, &mut estimator)?,
        }
        estimator.posteriors.report(P::NAME);
        log!(
            "Overall fMLLR auxf impr per frame is {} over {} frames.",
            show(estimator.improvement / estimator.count),
            show(estimator.count)
        );
        Ok(job.outcome(estimator.posteriors.found))
    }

    fn by_utterance<P: AnyPosteriors>(
        &self,
        job: &Job,
        estimator: &mut Estimator<P>,
    ) -> Result<()> {
        let utterances = Entries::<Matrix>::open(job, &self.features)?;
        let mut writer = job.create_table(&self.transforms)?;
        utterances.for_each(|key, features| {
            let mut stats = FmllrStats::new(estimator.gmm.mixtures.dim())?;
            if estimator.add(key, &features, &mut stats)? {
                estimator.write("utterance", key, &stats, &mut writer)?;
            }
            Ok(())
        })?;
        writer.finish()
    }

    /// A speaker none of whose utterances can be used gets the identity.
    fn by_speaker<P: AnyPosteriors>(
        &self,
        job: &Job,
        spk2utt: &str,
        estimator: &mut Estimator<P>,
    ) -> Result<()> {
        let speakers = Entries::open(job, spk2utt)?;
        let mut table = job.lookup::<Matrix>(&self.features)?;
        let mut writer = job.create_table(&self.transforms)?;
        speakers.for_each(|speaker, Tokens(utterances)| {
            let mut stats = FmllrStats::new(estimator.gmm.mixtures.dim())?;
            for key in &utterances {
                let Some(features) = job.get_speech(&mut table, key)? else {
                    warning!("Skipping {key}: it is not in {}", self.features);
                    estimator.posteriors.other_errors += 1;
                    continue;
                };
                let added = estimator.add(key, &features, &mut stats);
                added.map_err(|error| error.at_key(key).in_file(&self.features))?;
            }
            estimator.write("speaker", speaker, &stats, &mut writer)
        })?;
        writer.finish()
    }
}

struct Estimator<P> {
    options: FmllrOptions,
    gmm: Gmm,
    posteriors: PosteriorTable<P>,
    /// The sum over all transforms so far.
    improvement: f64,
    /// The frames of those transforms.
    count: f64,
}

impl<P: AnyPosteriors> Estimator<P> {
    /// Adds an utterance to `stats`, and returns false if it was skipped.
    fn add(&mut self, key: &Key, features: &Matrix, stats: &mut FmllrStats) -> Result<bool> {
        let Some(posteriors) = self.posteriors.get(key, features)? else {
            return Ok(false);
        };
        let gaussians = posteriors.into_gaussians(&self.gmm, features)?;
        stats.add(&self.gmm.mixtures, features, &gaussians)?;
        Ok(true)
    }

    /// Estimates and writes a transform. `owner` says what `key` is the name of.
    fn write(
        &mut self,
        owner: &str,
        key: &Key,
        stats: &FmllrStats,
        writer: &mut TableWriter,
    ) -> Result<()> {
        let fmllr = stats.estimate(&self.options);
        let count = show(fmllr.count);
        if let Some(reason) = fmllr.refusal {
            warning!("The {count} frames of {key} get the identity transform: {reason}");
        }
        log!(
            "For {owner} {key}, auxf-impr from fMLLR is {}, over {count} frames.",
            show(fmllr.improvement / fmllr.count)
        );
        self.improvement += fmllr.improvement;
        self.count += fmllr.count;
        write_now(writer, key, &fmllr.transform)
    }
}
