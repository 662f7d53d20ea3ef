//! Tools that extend, transform and select the frames of features.

use clap::Parser;

use super::{nonempty_features, report};
use crate::cli::flags::Flags;
use crate::cli::job::{Job, SpeakerLookup, skip, write_now};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::features::{DeltaOptions, Projection, SpliceOptions, VadOptions};
use crate::io::Key;
use crate::log::warning;
use crate::matrix::Matrix;

/// The marks that voice activity detection (VAD) gives a frame.
const VOICED: f32 = 1.0;
const UNVOICED: f32 = 0.0;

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
        let deltas = self.options.resolve(job)?.deltas()?;
        let kept_cols = self.truncate;
        let add_deltas = move |_: &Key, mut features: Matrix| {
            ensure!(
                kept_cols <= features.cols(),
                "--truncate={kept_cols} is beyond the dimension of {}",
                features.cols()
            );
            if kept_cols > 0 {
                features = features.part(0..features.rows(), 0..kept_cols);
            }
            Ok(Some(deltas.apply(&features)?))
        };
        let tally = nonempty_features(job, &self.features)?
            .then(add_deltas)
            .write(job, &self.output)?;
        report(job, tally);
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
        let splice = move |_: &Key, features: Matrix| Ok(Some(options.apply(&features)?));
        let tally = nonempty_features(job, &self.features)?
            .then(splice)
            .write(job, &self.output)?;
        report(job, tally);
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
        let name = self.transform;
        let mut transforms =
            SpeakerLookup::<Matrix>::table_or_file(job, &name, given(&self.utt2spk))?;
        let mut latest: Option<PackedTransform> = None;
        let transform = move |key: &Key, features: Matrix| {
            let Some(matrix) = transforms.get(key)? else {
                return skip(key, format_args!("{name} has no transform for it"));
            };
            let feature_dim = features.cols();
            let packed = match &mut latest {
                Some(packed) if packed.feature_dim == feature_dim && packed.matrix == *matrix => {
                    packed
                }
                outdated => outdated.insert(PackedTransform::new(matrix, feature_dim)),
            };
            match &packed.projection {
                Ok(projection) => Ok(Some(projection.of(&features)?)),
                Err(error) => skip(key, format_args!("{error}")),
            }
        };
        let tally = nonempty_features(job, &self.features)?
            .then(transform)
            .write(job, &self.output)?;
        Ok(report(job, tally))
    }
}

/// A transform in the layout that the multiply reads. It is kept, since neighbouring utterances mostly share one.
struct PackedTransform {
    matrix: Matrix,
    feature_dim: usize,
    /// An error if the matrix does not fit features of that dimension.
    projection: Result<Projection>,
}

impl PackedTransform {
    fn new(matrix: &Matrix, feature_dim: usize) -> Self {
        Self {
            matrix: matrix.clone(),
            feature_dim,
            projection: Projection::transform(matrix, feature_dim),
        }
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
        let entries = nonempty_features(job, &self.features)?;
        let mut writer = job.create_table(&self.output)?;
        let mut unvoiced = 0;
        let mut tally = entries.for_each(|key, features| {
            let marks = options.apply(&features);
            if !marks.contains(&VOICED) {
                warning!("No frame of {key} is voiced");
                unvoiced += 1;
                if self.omit_unvoiced_utts {
                    return Ok(());
                }
            }
            write_now(&mut writer, key, &marks)
        })?;
        writer.finish()?;
        // An utterance with no voiced frame counts as failed, even if its marks were written.
        tally.done -= unvoiced;
        tally.skipped += unvoiced;
        Ok(report(job, tally))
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
        let name = self.vad;
        let mut vad = job.lookup::<Vec<f32>>(&name)?;
        let select = move |key: &Key, features: Matrix| {
            let Some(marks) = vad.get(key)? else {
                return skip(key, format_args!("it is not in {name}"));
            };
            let frames = features.rows();
            if marks.len() != frames {
                return skip(
                    key,
                    format_args!("it has {frames} frames, but {name} marks {}", marks.len()),
                );
            }
            ensure!(
                marks.iter().all(|&mark| mark == VOICED || mark == UNVOICED),
                "{name} has marks other than 0 and 1"
            );
            if !marks.contains(&VOICED) {
                return skip(key, format_args!("no frame is voiced"));
            }
            Ok(Some(voiced_frames(&features, &marks)))
        };
        let tally = nonempty_features(job, &self.features)?
            .then(select)
            .write(job, &self.output)?;
        Ok(report(job, tally))
    }
}

fn voiced_frames(features: &Matrix, marks: &[f32]) -> Matrix {
    let mut voiced = Vec::new();
    for (frame, &mark) in features.each_row().zip(marks) {
        if mark == VOICED {
            voiced.push(frame);
        }
    }
    Matrix::from_rows(features.cols(), voiced.concat())
}
