//! The tool that makes online i-vectors.

use clap::Parser;

use super::{Threads, report, skip_if_empty};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, WithTurn, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::Result;
use crate::features::{IvectorExtractor, IvectorOptions, IvectorSpeaker};
use crate::interrupt::Interrupt;
use crate::io::{Key, TableLookup};
use crate::log::warning;
use crate::matrix::Matrix;

/// Kaldi's recipes append this many columns of pitch to features, but train the extractor without them.
const PITCH_COLUMNS: usize = 3;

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
        let extractor = IvectorExtractor::open(self.options.resolve(job)?, &job.context)?;
        let weights = given(&self.frame_weights_rspecifier)
            .map(|table| job.lookup(table))
            .transpose()?;
        let mut preparer = Preparer {
            feature_dim: extractor.feature_dim(),
            weights,
            length_tolerance: self.length_tolerance,
            has_warned_of_pitch: false,
        };
        let prepare = move |key: &Key, utterance: WithTurn<Matrix, IvectorSpeaker>| {
            let WithTurn {
                object: features,
                turn,
            } = utterance;
            let prepared = preparer.prepare(key, features)?;
            Ok(prepared.map(|object| WithTurn { object, turn }))
        };
        let extract = move |_: &Key, utterance: WithTurn<WeightedFeatures, IvectorSpeaker>| {
            let WeightedFeatures { features, weights } = utterance.object;
            let interrupt = Interrupt::default();
            let ivectors = utterance.turn.take(|speaker| {
                extractor.extract(&features, weights, self.repeat, speaker, &interrupt)
            })?;
            Ok(Some(ivectors))
        };
        let tally = Entries::by_speaker(job, &self.features, Some(&self.spk2utt))?
            .then(prepare)
            .in_parallel(self.threads.count()?, extract)?
            .write(job, &self.output)?;
        Ok(report(job, tally))
    }
}

/// An utterance as the extractor takes it.
struct WeightedFeatures {
    features: Matrix,
    /// How much each frame counts. With `None` all count in full.
    weights: Option<Vec<f32>>,
}

/// The work before extraction, which must see the utterances in order since it looks them up in a table.
struct Preparer {
    feature_dim: usize,
    weights: Option<TableLookup<Vec<f32>>>,
    length_tolerance: usize,
    has_warned_of_pitch: bool,
}

impl Preparer {
    /// Skips an utterance that has no frames, or whose weights are missing or of another length.
    fn prepare(&mut self, key: &Key, features: Matrix) -> Result<Option<WeightedFeatures>> {
        let Some(features) = skip_if_empty(key, features)? else {
            return Ok(None);
        };
        let features = self.without_pitch(features);
        let Some(table) = &mut self.weights else {
            return Ok(Some(WeightedFeatures {
                features,
                weights: None,
            }));
        };
        let Some(weights) = table.get(key)? else {
            return skip(
                key,
                format_args!("--frame-weights-rspecifier has no weights for it"),
            );
        };
        let frames = features.rows();
        let count = weights.len();
        if count.abs_diff(frames) > self.length_tolerance {
            return skip(
                key,
                format_args!("it has {frames} frames, but {count} weights; see --length-tolerance"),
            );
        }
        Ok(Some(WeightedFeatures {
            features,
            weights: Some(weights),
        }))
    }

    fn without_pitch(&mut self, features: Matrix) -> Matrix {
        if features.cols() != self.feature_dim + PITCH_COLUMNS {
            return features;
        }
        if !self.has_warned_of_pitch {
            warning!("Leaving out the last {PITCH_COLUMNS} columns, which must be pitch");
            self.has_warned_of_pitch = true;
        }
        features.part(0..features.rows(), 0..self.feature_dim)
    }
}
