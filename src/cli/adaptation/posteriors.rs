//! Tools that copy and weight posteriors.

use clap::Parser;

use crate::adaptation::SilenceWeight;
use crate::cli::alignments::{parse_phones, read_transition_ids};
use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Outcome, Tool};
use crate::error::Result;
use crate::io::{Key, Posteriors};
use crate::log::{log, warning};

/// Copy a table of posteriors
#[derive(Parser)]
pub struct Copy {
    /// Multiply each weight by this. With 0 the frames are left empty
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
    scale: f32,
    /// The table to read
    input: String,
    /// The table to write
    output: String,
}

impl Tool for Copy {
    fn run(self, job: &Job) -> Result<Outcome> {
        let scale = self.scale;
        let tally = Entries::<Posteriors>::open(job, &self.input)?
            .then(move |_, posteriors| Ok(Some(posteriors.scaled(|_| scale))))
            .write(job, &self.output)?;
        log!("Done copying {} posteriors.", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Sum the posteriors of each frame
#[derive(Parser)]
pub struct ToWeights {
    /// The table to read
    posteriors: String,
    /// The table of vectors to write
    weights: String,
}

impl Tool for ToWeights {
    fn run(self, job: &Job) -> Result<Outcome> {
        let sum_frames = |_: &Key, posteriors: Posteriors| {
            let mut weights = Vec::new();
            for frame in posteriors.frames() {
                // `sum` would give an empty frame -0.
                weights.push(
                    frame
                        .iter()
                        .fold(0.0, |sum, posterior| sum + posterior.weight),
                );
            }
            Ok(Some(weights))
        };
        let tally = Entries::open(job, &self.posteriors)?
            .then(sum_frames)
            .write(job, &self.weights)?;
        log!("Done converting {} posteriors to weights.", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Multiply the posteriors of each frame by that frame's weight
#[derive(Parser)]
pub struct Weight {
    /// How much the two lengths may differ. A frame without a weight gets 0
    #[arg(long, default_value_t = 2, value_name = "FRAMES")]
    length_tolerance: usize,
    /// The table to read
    posteriors: String,
    /// A table of vectors
    weights: String,
    /// The table to write
    output: String,
}

impl Tool for Weight {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut table = job.lookup::<Vec<f32>>(&self.weights)?;
        let tolerance = self.length_tolerance;
        let weight = move |key: &Key, posteriors: Posteriors| {
            let Some(weights) = table.get(key)? else {
                return skip(key, format_args!("it has no weights"));
            };
            let frames = posteriors.frame_count();
            if frames.abs_diff(weights.len()) > tolerance {
                return skip(
                    key,
                    format_args!("it has {frames} frames, but {} weights", weights.len()),
                );
            }
            Ok(Some(posteriors.scaled(|frame| {
                weights.get(frame).copied().unwrap_or(0.0)
            })))
        };
        let tally = Entries::open(job, &self.posteriors)?
            .then(weight)
            .write(job, &self.output)?;
        log!(
            "Scaled {} posteriors; errors on {}",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}

/// Multiply the posteriors of silence by a weight
#[derive(Parser)]
pub struct WeightSilence {
    /// Scale each frame as a whole, by as much as it would lose if its silence were scaled
    #[arg(long)]
    distribute: bool,
    /// With 0, silence is left out
    weight: f32,
    /// The numbers of the silence phones, such as 1:2:3
    phones: String,
    model: String,
    /// The table to read, with posteriors of transition-ids
    posteriors: String,
    /// The table to write
    output: String,
}

impl Tool for WeightSilence {
    fn run(self, job: &Job) -> Result<Outcome> {
        let silence = SilenceWeight {
            phones: parse_phones(&self.phones)?,
            weight: self.weight,
            distribute: self.distribute,
        };
        if silence.phones.is_empty() {
            warning!("No phones are given, so the posteriors stay as they are");
        }
        let ids = read_transition_ids(job, &self.model)?;
        let tally = Entries::open(job, &self.posteriors)?
            .then(move |_, posteriors| silence.apply(&ids, &posteriors).map(Some))
            .write(job, &self.output)?;
        log!("Done {} posteriors.", tally.done);
        Ok(job.outcome(tally.done))
    }
}
