//! The tools that score all pairs of a recording's segments, and cluster them.

use clap::Parser;

use super::Count;
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, bail, ensure};
use crate::interrupt::Interrupt;
use crate::io::{Key, Tokens};
use crate::log::{log, warning};
use crate::matrix::Matrix;
use crate::speaker::cluster::{ClusterOptions, FIRST_PASS_POINTS, cluster};
use crate::speaker::pairs::{PairScores, check_target_energy};
use crate::speaker::plda::{Plda, PldaOptions};
use crate::speaker::vectors::check_dim;

/// Score each pair of a recording's segments by a PLDA
#[derive(Parser)]
pub struct ScorePairs {
    #[command(flatten)]
    options: Flags<PldaOptions>,
    /// Keep the principal components that hold this share of each recording's variance
    #[arg(long, default_value_t = 0.5, value_name = "SHARE")]
    target_energy: f32,
    plda: String,
    /// A table of each recording's segments
    reco2utt: String,
    /// The table of the segments' vectors
    vectors: String,
    /// The table of matrices to write
    output: String,
}

impl Tool for ScorePairs {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        check_target_energy(self.target_energy)?;
        let plda: Plda = job.read(&self.plda)?;
        let name = self.vectors;
        let mut table = job.lookup::<Vec<f32>>(&name)?;
        let score = move |recording: &Key, Tokens(segments): Tokens| {
            if segments.is_empty() {
                return skip(recording, format_args!("it has no segments"));
            }
            let mut values = Vec::new();
            for segment in &segments {
                let Some(vector) = table.get(segment)? else {
                    bail!("{name} has no vector for {segment}");
                };
                check_vector(&vector, &plda)
                    .map_err(|error| error.at_key(segment).in_file(&name))?;
                values.extend(vector);
            }
            let vectors = Matrix::from_rows(plda.dim(), values);
            let scores = PairScores::by_plda(&vectors, &plda, self.target_energy, options)?;
            scores.to_matrix().map(Some)
        };
        let tally = Entries::open(job, &self.reco2utt)?
            .then(score)
            .write(job, &self.output)?;
        log!(
            "Processed {} recordings, {} had errors.",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}

fn check_vector(vector: &[f32], plda: &Plda) -> Result<()> {
    check_dim(vector, plda.dim(), "the PLDA has")?;
    ensure!(
        vector.iter().all(|value| value.is_finite()),
        "the vector holds NaN or infinity"
    );
    Ok(())
}

/// Label each recording's segments by speaker, from the scores of their pairs
#[derive(Parser)]
pub struct Cluster {
    /// Merge two clusters only if their mean score is at least this
    #[arg(long, default_value_t = 0.0, value_name = "SCORE")]
    threshold: f32,
    /// The matrices and the threshold are costs, so that less is more alike
    #[arg(long)]
    read_costs: bool,
    /// A table of each recording's number of speakers, in place of the threshold
    #[arg(long, value_name = "TABLE")]
    reco2num_spk_rspecifier: Option<String>,
    /// With that table, no speaker gets more than this share of the segments, if there is room for all
    #[arg(long, default_value_t = 1.0, value_name = "SHARE")]
    max_spk_fraction: f32,
    /// Cut a recording with more segments into runs, and first cluster each alone
    #[arg(long, default_value_t = FIRST_PASS_POINTS, value_name = "N")]
    first_pass_max_utterances: usize,
    /// The table of square matrices to read
    scores: String,
    /// A table of each recording's segments, in the order of the rows
    reco2utt: String,
    /// The table of labels to write, which count from 1 in each recording
    output: String,
}

impl Cluster {
    /// What turns a score into a cost.
    fn sign(&self) -> f32 {
        if self.read_costs { 1.0 } else { -1.0 }
    }

    fn options(&self, speakers: Option<Count>) -> ClusterOptions {
        let mut options = ClusterOptions::up_to_cost(self.sign() * self.threshold);
        if let Some(Count(speakers)) = speakers {
            options = ClusterOptions::down_to_count(speakers);
            let shares_with_room = 1.0 / speakers as f64..=1.0;
            if shares_with_room.contains(&self.max_spk_fraction.into()) {
                options.max_share = self.max_spk_fraction;
            }
        }
        options.first_pass_points = self.first_pass_max_utterances;
        options
    }
}

impl Tool for Cluster {
    fn run(self, job: &Job) -> Result<Outcome> {
        ensure!(
            self.first_pass_max_utterances > 0,
            "--first-pass-max-utterances must be 1 or more"
        );
        let recordings = Entries::<Matrix>::open(job, &self.scores)?;
        let mut reco2utt = job.lookup::<Tokens>(&self.reco2utt)?;
        let counts_name = given(&self.reco2num_spk_rspecifier);
        let mut counts = counts_name
            .map(|name| job.lookup::<Count>(name))
            .transpose()?;
        let mut writer = job.create_table(&self.output)?;

        recordings.for_each(|recording, scores| {
            let Some(Tokens(segments)) = reco2utt.get(recording)? else {
                bail!("{} has no segments for it", self.reco2utt);
            };
            let points = segments.len();
            ensure!(
                scores.rows() == points && scores.cols() == points,
                "its matrix is {}x{}, but {} lists {points} segments",
                scores.rows(),
                scores.cols(),
                self.reco2utt
            );
            if scores.as_slice().iter().any(|score| score.is_nan()) {
                warning!("The scores of {recording} hold NaN, and those pairs are never merged");
            }
            let mut speakers = None;
            if let Some(counts) = &mut counts {
                speakers = counts.get(recording)?;
                ensure!(
                    speakers.is_some(),
                    "{} has no number of speakers for it",
                    counts_name.unwrap_or_default()
                );
            }

            let cost = |a, b| self.sign() * scores[(a, b)];
            let labels = cluster(points, cost, self.options(speakers), &Interrupt::default())?;
            for (segment, label) in segments.iter().zip(labels) {
                writer.write(segment, &(label as i32 + 1))?;
            }
            writer.flush()
        })?;
        writer.finish()?;
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}
