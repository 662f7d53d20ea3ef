//! The two tools that make one i-vector for a whole utterance or speaker.

use std::sync::Arc;

use clap::Parser;

use super::{Threads, nonempty_features};
use crate::cli::job::{Entries, Job, Tally, skip, write_now};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::features::{BackgroundModel, Estimate, WholeExtractor};
use crate::io::{Key, Posteriors, TableLookup, Tokens};
use crate::log::{log, warning};
use crate::matrix::Matrix;

/// Give each frame its likeliest Gaussians in a background model, with their posteriors
#[derive(Parser)]
pub struct GetPosteriors {
    /// The most Gaussians for a frame
    #[arg(long, default_value_t = 50)]
    n: usize,
    /// Leave out lower posteriors, and scale the others up
    #[arg(long, default_value_t = 0.0, value_name = "X")]
    min_post: f32,
    /// One mixture with diagonal covariances, such as final.dubm
    model: String,
    /// The table to read
    features: String,
    /// The table to write
    posteriors: String,
}

impl Tool for GetPosteriors {
    fn run(self, job: &Job) -> Result<Outcome> {
        let Self { n, min_post, .. } = self;
        ensure!(n > 0, "--n must be at least 1");
        ensure!(
            (0.0..1.0).contains(&min_post),
            "--min-post must be from 0 to less than 1, not {min_post}"
        );
        let model: BackgroundModel = job.read(&self.model)?;
        let share = move |key: &Key, features: Matrix| {
            let dim = features.cols();
            if dim != model.dim() {
                return skip(
                    key,
                    format_args!("it has dimension {dim}, but the model has {}", model.dim()),
                );
            }
            model.share(&features, n, min_post).map(Some)
        };
        let entries = nonempty_features(job, &self.features)?.then(share);
        let mut writer = job.create_table(&self.posteriors)?;
        let mut log_likelihood = 0.0;
        let mut frames = 0;
        let tally = entries.for_each(|key, sharing| {
            log_likelihood += sharing.log_likelihood;
            frames += sharing.posteriors.frame_count();
            write_now(&mut writer, key, &sharing.posteriors)
        })?;
        writer.finish()?;
        log!(
            "Done {} files, {} with errors, average UBM log-likelihood is {:.4} over {frames} frames.",
            tally.done,
            tally.skipped,
            log_likelihood / frames.max(1) as f64
        );
        Ok(job.outcome(tally.done))
    }
}

/// Estimate one i-vector for each utterance or speaker, from the posteriors of Gaussians
#[derive(Parser)]
pub struct Extract {
    /// How much each frame counts against the prior
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    acoustic_weight: f32,
    /// If positive, the most that all frames together count
    #[arg(long, default_value_t = 0.0, value_name = "X")]
    max_count: f64,
    /// Log how much better the i-vectors explain the frames than the prior's mean does
    #[arg(long, default_value_t = true)]
    compute_objf_change: bool,
    /// A table of each speaker's utterances, for one i-vector a speaker
    #[arg(long, value_name = "TABLE")]
    spk2utt: Option<String>,
    #[command(flatten)]
    threads: Threads,
    /// Such as final.ie
    extractor: String,
    /// A table of features, spliced and projected as the extractor's were
    features: String,
    /// A table, as from gmm-global-get-post
    posteriors: String,
    /// The table of vectors to write
    output: String,
}

impl Tool for Extract {
    const IGNORED: &[&[&str]] = &[&["num-threads-total"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let extractor = Arc::new(job.read(&self.extractor)?);
        let posteriors = PosteriorTable {
            table: job.lookup(&self.posteriors)?,
            name: self.posteriors.clone(),
        };
        let estimates = match given(&self.spk2utt) {
            Some(spk2utt) => self.by_speaker(job, spk2utt, extractor, posteriors)?,
            None => self.by_utterance(job, extractor, posteriors)?,
        };

        let mut writer = job.create_table(&self.output)?;
        let mut frames = 0.0;
        let mut improvement = 0.0;
        let Tally { done, skipped } = estimates.for_each(|key, estimate| {
            frames += estimate.count;
            improvement += estimate.improvement;
            write_now(&mut writer, key, &estimate.ivector)
        })?;
        writer.finish()?;
        log!("Done {done} i-vectors, {skipped} with errors.  Total (weighted) frames {frames:.2}");
        if self.compute_objf_change && frames > 0.0 {
            log!(
                "Overall average objective-function change from estimating ivector was {:.4} per \
                 frame over {frames:.2} (weighted) frames.",
                improvement / frames
            );
        }
        Ok(job.outcome(done))
    }
}

impl Extract {
    fn by_utterance(
        &self,
        job: &Job,
        extractor: Arc<WholeExtractor>,
        mut posteriors: PosteriorTable,
    ) -> Result<Entries<Estimate>> {
        let weight = self.acoustic_weight;
        let max_count = self.max_count;
        let estimate = move |_: &Key, utterance: Utterance| {
            let mut stats = extractor.new_stats();
            extractor.add(
                &mut stats,
                &utterance.features,
                &utterance.posteriors,
                weight,
            )?;
            extractor.estimate(&stats, max_count).map(Some)
        };
        Entries::open(job, &self.features)?
            .then(move |key, features| posteriors.pair_with(key, features))
            .in_parallel(self.threads.count()?, estimate)
    }

    fn by_speaker(
        &self,
        job: &Job,
        spk2utt: &str,
        extractor: Arc<WholeExtractor>,
        mut posteriors: PosteriorTable,
    ) -> Result<Entries<Estimate>> {
        let weight = self.acoustic_weight;
        let max_count = self.max_count;
        let name = self.features.clone();
        let mut table = job.lookup::<Matrix>(&name)?;
        let speakers = Entries::open(job, spk2utt)?;
        let job = job.clone();
        let estimate = move |speaker: &Key, Tokens(utterances)| {
            let mut stats = extractor.new_stats();
            for key in &utterances {
                let Some(features) = job.get_speech(&mut table, key)? else {
                    warning!("Skipping {key}: it is not in {name}");
                    continue;
                };
                if let Some(utterance) = posteriors.pair_with(key, features)? {
                    extractor
                        .add(
                            &mut stats,
                            &utterance.features,
                            &utterance.posteriors,
                            weight,
                        )
                        .map_err(|error| error.at_key(key).in_file(&name))?;
                }
            }
            let estimate = extractor.estimate(&stats, max_count)?;
            if estimate.count == 0.0 {
                return skip(speaker, format_args!("no frame of this speaker counts"));
            }
            Ok(Some(estimate))
        };
        Ok(speakers.then(estimate))
    }
}

struct Utterance {
    features: Matrix,
    posteriors: Posteriors,
}

struct PosteriorTable {
    table: TableLookup<Posteriors>,
    name: String,
}

impl PosteriorTable {
    /// Skips an utterance whose posteriors are missing, or of another length.
    fn pair_with(&mut self, key: &Key, features: Matrix) -> Result<Option<Utterance>> {
        let name = &self.name;
        let Some(posteriors) = self.table.get(key)? else {
            return skip(key, format_args!("it is not in {name}"));
        };
        let frames = features.rows();
        let count = posteriors.frame_count();
        if count != frames {
            return skip(
                key,
                format_args!("it has {frames} frames, but {count} in {name}"),
            );
        }
        Ok(Some(Utterance {
            features,
            posteriors,
        }))
    }
}
