//! The arguments of each decoder and aligner: those of a family of models, and those of a driver.
//!
//! Every tool uses all cores, so Kaldi's `-parallel` tools are other names for the same ones.

use clap::Parser;

use super::align::{Compiled, Order, Uncompiled};
use super::families::{Gmm, Nnet2, Nnet3, Nnet3Batch, Nnet3Looped, StoredScores};
use super::latgen::{Latgen, LookAhead};
use super::lattices::SEARCH_TUNING;
use crate::cli::flags::{Flags, Selection};
use crate::cli::nnet3_compute::{MINIBATCH_TUNING, TUNING};
use crate::cli::{Job, Outcome, Tool};
use crate::error::Result;
use crate::search::AlignOptions;

/// Bounds the results that wait for their turn in Kaldi's `-parallel` tools.
const QUEUE_TUNING: &[&str] = &["num-threads-total"];

/// Make lattices from stored scores
#[derive(Parser)]
pub struct LatgenMapped {
    #[command(flatten)]
    latgen: Latgen,
    #[command(flatten)]
    family: StoredScores,
}

impl Tool for LatgenMapped {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, QUEUE_TUNING, StoredScores::IGNORED];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.latgen.run(job, &self.family)
    }
}

/// Make lattices from features, with a GMM
#[derive(Parser)]
pub struct LatgenGmm {
    #[command(flatten)]
    latgen: Latgen,
    #[command(flatten)]
    family: Gmm,
}

impl Tool for LatgenGmm {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, QUEUE_TUNING, &["log-sum-exp-prune"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.latgen.run(job, &self.family)
    }
}

/// Make lattices from features, with an nnet2 model
#[derive(Parser)]
pub struct LatgenNnet2 {
    #[command(flatten)]
    latgen: Latgen,
    #[command(flatten)]
    family: Nnet2,
}

impl Tool for LatgenNnet2 {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, QUEUE_TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.latgen.run(job, &self.family)
    }
}

/// Make lattices from features, with an nnet3 model
#[derive(Parser)]
pub struct LatgenNnet3 {
    #[command(flatten)]
    latgen: Latgen,
    #[command(flatten)]
    family: Nnet3,
}

impl Tool for LatgenNnet3 {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, QUEUE_TUNING, TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.latgen.run(job, &self.family)
    }
}

/// Make lattices with an nnet3 model that keeps its state through each utterance
#[derive(Parser)]
pub struct LatgenLooped {
    #[command(flatten)]
    latgen: Latgen,
    #[command(flatten)]
    family: Nnet3Looped,
}

impl Tool for LatgenLooped {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.latgen.run(job, &self.family)
    }
}

/// Make lattices with an nnet3 model, in chunks that are all equally long
#[derive(Parser)]
pub struct LatgenBatch {
    #[command(flatten)]
    latgen: Latgen,
    #[command(flatten)]
    family: Nnet3Batch,
}

impl Tool for LatgenBatch {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, TUNING, MINIBATCH_TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.latgen.run(job, &self.family)
    }
}

/// Make lattices with an nnet3 model, and a lexicon graph and a grammar that are composed on the fly
#[derive(Parser)]
pub struct LatgenLookAhead {
    #[command(flatten)]
    look_ahead: LookAhead,
    #[command(flatten)]
    family: Nnet3,
}

impl Tool for LatgenLookAhead {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.look_ahead.run(job, &self.family)
    }
}

/// Align features with their transcripts, with a GMM
#[derive(Parser)]
pub struct AlignTranscripts {
    #[command(flatten)]
    options: Flags<AlignOptions>,
    #[command(flatten)]
    uncompiled: Uncompiled,
    #[command(flatten)]
    family: Gmm,
}

impl Tool for AlignTranscripts {
    const IGNORED: &[&[&str]] = &[&["rm-eps"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.uncompiled.run(job, &self.family, &options)
    }
}

/// Align stored scores with the graphs of their transcripts
#[derive(Parser)]
pub struct AlignMapped {
    #[command(flatten)]
    options: Flags<AlignOptions>,
    #[command(flatten)]
    compiled: Compiled,
    #[command(flatten)]
    family: StoredScores,
}

impl Tool for AlignMapped {
    /// Kaldi accepts `--binary`, and does not use it either.
    const IGNORED: &[&[&str]] = &[&["binary"], StoredScores::IGNORED];

    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.compiled
            .run(job, &self.family, &options, Order::Speech)
    }
}

/// Align features with the graphs of their transcripts, with a GMM
#[derive(Parser)]
pub struct AlignGmm {
    #[command(flatten)]
    options: Flags<AlignOptions>,
    #[command(flatten)]
    compiled: Compiled,
    #[command(flatten)]
    family: Gmm,
}

impl Tool for AlignGmm {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.compiled
            .run(job, &self.family, &options, Order::Graphs)
    }
}

/// Align features with the graphs of their transcripts, with an nnet2 model
#[derive(Parser)]
pub struct AlignNnet2 {
    #[command(flatten)]
    options: Flags<AlignOptions>,
    #[command(flatten)]
    compiled: Compiled,
    #[command(flatten)]
    family: Nnet2,
}

impl Tool for AlignNnet2 {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.compiled
            .run(job, &self.family, &options, Order::Graphs)
    }
}

struct AllButAcousticScale;

impl Selection for AllButAcousticScale {
    const NAMES: Option<&[&[&str]]> = Some(&[&[
        "transition_scale",
        "self_loop_scale",
        "beam",
        "retry_beam",
        "careful",
    ]]);
}

/// Align features with the graphs of their transcripts, with an nnet3 model
#[derive(Parser)]
pub struct AlignNnet3 {
    /// The weight of the acoustic model's scores, against the graph's costs; chain models want 1
    #[arg(long, default_value_t = 0.1, value_name = "SCALE")]
    acoustic_scale: f32,
    #[command(flatten)]
    options: Flags<AlignOptions, AllButAcousticScale>,
    #[command(flatten)]
    compiled: Compiled,
    #[command(flatten)]
    family: Nnet3,
}

impl Tool for AlignNnet3 {
    const IGNORED: &[&[&str]] = &[TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        let mut options = self.options.resolve(job)?;
        options.acoustic_scale = self.acoustic_scale;
        self.compiled
            .run(job, &self.family, &options, Order::Graphs)
    }
}
