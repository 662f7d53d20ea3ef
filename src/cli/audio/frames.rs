//! Tools that extend, transform and select the frames of features.

use clap::Parser;

use super::{nonempty, report};
use crate::cli::flags::Flags;
use crate::cli::job::{Job, SpeakerLookup, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::features::{DeltaOptions, Projection, SpliceOptions, VadOptions};
use crate::io::Key;
use crate::log::warning;
use crate::matrix::Matrix;

/// Append to each frame its derivatives over time
#[derive(Parser)]
pub struct AddDeltas {
    #[command(flatten)]
    options: Flags<DeltaOptions>,
    /// First keep only this many columns; 0 keeps all
    #[arg(long, default_value_t = 0, value_name = "N")]
    truncate: usize,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for AddDeltas {
    fn run(self, job: &Job) -> Result<Outcome> {
        let (deltas, kept) = (self.options.resolve(job)?.deltas()?, self.truncate);
        let extend = move |_: &Key, features: Matrix| {
            ensure!(
                kept <= features.cols(),
                "--truncate={kept} is beyond the dimension of {}",
                features.cols()
            );
            deltas
                .apply(&if kept == 0 {
                    features
                } else {
                    features.part(0..features.rows(), 0..kept)
                })
                .map(Some)
        };
        report(
            job,
            nonempty(job, &self.features)?
                .then(extend)
                .write(job, &self.output)?,
        );
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}

/// Join each frame with its neighbours
#[derive(Parser)]
pub struct Splice {
    #[command(flatten)]
    options: Flags<SpliceOptions>,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for Splice {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        let splice = move |_: &Key, features| options.apply(&features).map(Some);
        report(
            job,
            nonempty(job, &self.features)?
                .then(splice)
                .write(job, &self.output)?,
        );
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}

/// Multiply each frame by a matrix, which may have one more column as an offset
#[derive(Parser)]
pub struct Transform {
    /// A table of each utterance's speaker, if the transforms are by speaker
    #[arg(long, value_name = "TABLE")]
    utt2spk: Option<String>,
    /// A table, or a single file for all utterances
    transform: String,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for Transform {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut table =
            SpeakerLookup::<Matrix>::table_or_file(job, &self.transform, given(&self.utt2spk))?;
        // Packed anew only when it changes.
        let mut latest: Option<(Matrix, usize, Result<Projection>)> = None;
        let transform = move |key: &Key, features: Matrix| {
            let (name, dim) = (&self.transform, features.cols());
            let Some(matrix) = table.get(key)? else {
                return skip(key, format_args!("{name} has no transform for it"));
            };
            latest.take_if(|(old, old_dim, _)| (&*old, *old_dim) != (matrix, dim));
            match latest
                .get_or_insert_with(|| (matrix.clone(), dim, Projection::transform(matrix, dim)))
            {
                (_, _, Ok(projection)) => projection.of(&features).map(Some),
                (_, _, Err(error)) => skip(key, format_args!("{error}")),
            }
        };
        Ok(report(
            job,
            nonempty(job, &self.features)?
                .then(transform)
                .write(job, &self.output)?,
        ))
    }
}

/// Mark each frame as voiced (1) or not (0), by the energy in its first column
#[derive(Parser)]
pub struct ComputeVad {
    #[command(flatten)]
    options: Flags<VadOptions>,
    /// Write nothing for an utterance without a voiced frame
    #[arg(long)]
    omit_unvoiced_utts: bool,
    /// The table to read
    features: String,
    /// The table of vectors to write
    output: String,
}

impl Tool for ComputeVad {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        options.check()?;
        let (entries, mut writer, mut unvoiced) = (
            nonempty(job, &self.features)?,
            job.create_table(&self.output)?,
            0,
        );
        let mut tally = entries.for_each(|key, features| {
            let marks = options.apply(&features);
            if !marks.contains(&1.0) {
                warning!("No frame of {key} is voiced");
                unvoiced += 1;
                if self.omit_unvoiced_utts {
                    return Ok(());
                }
            }
            writer.write(key, &marks).and_then(|()| writer.flush())
        })?;
        (tally.done, tally.skipped) = (tally.done - unvoiced, tally.skipped + unvoiced);
        writer.finish().map(|()| report(job, tally))
    }
}

/// Keep the frames that are marked as voiced
#[derive(Parser)]
pub struct SelectVoiced {
    /// The table to read
    features: String,
    /// A table of vectors, with 1 or 0 for each frame
    vad: String,
    /// The table to write
    output: String,
}

impl Tool for SelectVoiced {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut table = job.lookup::<Vec<f32>>(&self.vad)?;
        let select = move |key: &Key, features: Matrix| {
            let (name, frames) = (&self.vad, features.rows());
            let Some(marks) = table.get(key)? else {
                return skip(key, format_args!("it is not in {name}"));
            };
            if marks.len() != frames {
                return skip(
                    key,
                    format_args!("it has {frames} frames, but {name} marks {}", marks.len()),
                );
            }
            ensure!(
                marks.iter().all(|mark| [0.0, 1.0].contains(mark)),
                "{name} has marks other than 0 and 1"
            );
            let voiced: Vec<_> = features
                .each_row()
                .zip(marks)
                .filter(|&(_, mark)| mark == 1.0)
                .map(|(row, _)| row)
                .collect();
            if voiced.is_empty() {
                return skip(key, format_args!("no frame is voiced"));
            }
            Ok(Some(Matrix::from_rows(features.cols(), voiced.concat())))
        };
        Ok(report(
            job,
            nonempty(job, &self.features)?
                .then(select)
                .write(job, &self.output)?,
        ))
    }
}
