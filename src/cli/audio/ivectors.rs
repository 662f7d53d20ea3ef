//! The tool that makes online i-vectors.

use std::sync::Once;

use clap::Parser;

use super::{Threads, report, unless_empty};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, Turn, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::Result;
use crate::features::{IvectorExtractor, IvectorOptions, IvectorSpeaker};
use crate::interrupt::Interrupt;
use crate::io::Key;
use crate::log::warning;
use crate::matrix::Matrix;

/// Estimate an i-vector every few frames, from the frames so far
#[derive(Parser)]
pub struct Extract {
    #[command(flatten)]
    options: Flags<IvectorOptions>,
    /// Give a row for each frame, not for each period
    #[arg(long)]
    repeat: bool,
    /// A table of vectors with a weight for each frame
    #[arg(long, value_name = "TABLE")]
    frame_weights_rspecifier: Option<String>,
    /// How far the number of weights may be from that of the frames
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    length_tolerance: usize,
    #[command(flatten)]
    threads: Threads,
    /// A table of each speaker's utterances, so that earlier ones help later ones
    spk2utt: String,
    /// A table of features that are not normalised
    features: String,
    /// The table to write
    output: String,
}

impl Tool for Extract {
    fn run(self, job: &Job) -> Result<Outcome> {
        const PITCH_COLUMNS: usize = 3;
        let extractor = IvectorExtractor::open(self.options.resolve(job)?, &job.context)?;
        let mut table = given(&self.frame_weights_rspecifier)
            .map(|table| job.lookup::<Vec<f32>>(table))
            .transpose()?;
        let (dim, first_pitch) = (extractor.feature_dim(), Once::new());
        let admit = move |key: &Key, (features, turn): (Matrix, Turn<IvectorSpeaker>)| {
            let Some(mut features) = unless_empty(key, features)? else {
                return Ok(None);
            };
            let frames = features.rows();
            if features.cols() == dim + PITCH_COLUMNS {
                first_pitch.call_once(|| {
                    warning!("Leaving out the last {PITCH_COLUMNS} columns, which must be pitch")
                });
                features = features.part(0..frames, 0..dim);
            }
            match table.as_mut().map(|table| table.get(key)).transpose()? {
                Some(None) => skip(
                    key,
                    format_args!("--frame-weights-rspecifier has no weights for it"),
                ),
                Some(Some(weights)) if weights.len().abs_diff(frames) > self.length_tolerance => {
                    skip(
                        key,
                        format_args!(
                            "it has {frames} frames, but {} weights; see --length-tolerance",
                            weights.len()
                        ),
                    )
                }
                weights => Ok(Some((features, weights.flatten(), turn))),
            }
        };
        let admitted = Entries::by_speaker(job, &self.features, Some(&self.spk2utt))?.then(admit);
        let ivectors = admitted.in_parallel(
            self.threads.count()?,
            move |_, (features, weights, turn)| {
                turn.take(|speaker| {
                    extractor.extract(
                        &features,
                        weights,
                        self.repeat,
                        speaker,
                        &Interrupt::default(),
                    )
                })
                .map(Some)
            },
        )?;
        Ok(report(job, ivectors.write(job, &self.output)?))
    }
}
