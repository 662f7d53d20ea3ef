//! The nnet3 tools that run a model.

use clap::Parser;

use super::compute::{Hooks, Run};
use super::flags::{Flags, Selection};
use super::job::{Job, SpeakerLookup};
use super::{Outcome, Tool, given};
use crate::engine::Scores;
use crate::error::{Result, bail, ensure};
use crate::file::ModelFile;
use crate::io::{Key, TableLookup, TableWriter};
use crate::log::warning;
use crate::matrix::Matrix;
use crate::model::Expected;
use crate::pipeline::{Ivectors, ModelOptions, mean_embedding, names};

/// Options that tune Kaldi's compiler and its GPU allocator. They are accepted and ignored.
#[rustfmt::skip]
pub const TUNING: &[&str] = &[
    "optimization.optimize", "optimization.consolidate-model-update", "optimization.propagate-in-place",
    "optimization.backprop-in-place", "optimization.extend-matrices", "optimization.optimize-row-ops",
    "optimization.split-row-ops", "optimization.convert-addition", "optimization.remove-assignments",
    "optimization.allow-left-merge", "optimization.allow-right-merge", "optimization.initialize-undefined",
    "optimization.move-sizing-commands", "optimization.allocate-from-other", "optimization.min-deriv-time",
    "optimization.max-deriv-time", "optimization.max-deriv-time-relative", "optimization.snip-row-ops",
    "optimization.memory-compression-level", "computation.debug", "debug-computation",
    "cuda-use-tensor-cores", "cuda-use-tf32-compute", "cuda-cache-memory", "cuda-memory-proportion",
];

/// Options that size the minibatches of Kaldi's `-batch` tools. They are accepted and ignored.
pub const MINIBATCH_TUNING: &[&str] = &[
    "minibatch-size",
    "edge-minibatch-size",
    "partial-minibatch-factor",
];

struct ComputeFlags;

impl Selection for ComputeFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[names::NNET3_OUTPUT, names::NNET3_CHUNKS]);
}

/// Run an nnet3 network on features
#[derive(Parser)]
pub struct Compute {
    #[command(flatten)]
    options: Flags<ModelOptions, ComputeFlags>,
    #[command(flatten)]
    ivectors: IvectorFlags,
    #[command(flatten)]
    run: Run,
}

// The tables that give an nnet3 model its i-vectors.
#[derive(clap::Args)]
pub struct IvectorFlags {
    /// A table of i-vectors, by utterance, or by speaker with --utt2spk
    #[arg(long, value_name = "TABLE")]
    ivectors: Option<String>,
    /// A table of each utterance's speaker
    #[arg(long, value_name = "TABLE")]
    utt2spk: Option<String>,
    /// A table of matrices, with an i-vector for each period
    #[arg(long, value_name = "TABLE")]
    online_ivectors: Option<String>,
    /// The frames from one online i-vector to the next
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    online_ivector_period: i32,
}

/// Where each utterance's i-vectors come from.
pub enum IvectorTables {
    None,
    Fixed(Box<SpeakerLookup<Vec<f32>>>),
    Online {
        table: Box<TableLookup<Matrix>>,
        period: usize,
    },
}

impl Hooks for IvectorTables {
    fn admit(&mut self, key: &Key, features: &Matrix) -> Result<Option<Ivectors>> {
        // It is skipped later for having no frames, whatever its i-vectors are.
        if features.rows() == 0 {
            return Ok(Some(Ivectors::None));
        }
        let found = match self {
            Self::None => Some(Ivectors::None),
            Self::Fixed(table) => table.get(key)?.cloned().map(Ivectors::Fixed),
            Self::Online { table, period } => table.get(key)?.map(|rows| Ivectors::Online {
                rows,
                period: *period,
            }),
        };
        if found.is_none() {
            warning!("No iVector available for utterance {key}");
        }
        Ok(found)
    }
}

impl IvectorFlags {
    pub fn open(&self, job: &Job) -> Result<IvectorTables> {
        match (given(&self.ivectors), given(&self.online_ivectors)) {
            (None, None) => Ok(IvectorTables::None),
            (Some(table), None) => {
                let table = SpeakerLookup::open(job, table, given(&self.utt2spk))?;
                Ok(IvectorTables::Fixed(Box::new(table)))
            }
            (None, Some(table)) => {
                ensure!(
                    self.online_ivector_period > 0,
                    "--online-ivectors needs --online-ivector-period, which is usually 10"
                );
                Ok(IvectorTables::Online {
                    table: Box::new(job.lookup(table)?),
                    period: self.online_ivector_period as usize,
                })
            }
            (Some(_), Some(_)) => bail!("--ivectors and --online-ivectors cannot be used together"),
        }
    }
}

impl Compute {
    fn score(&self, job: &Job, options: ModelOptions) -> Result<Outcome> {
        let expected = if options.output.use_priors {
            Expected::AcousticNnet3
        } else {
            Expected::Nnet3
        };
        let read_model = |name: &str| ModelFile::read_expecting(&job.context, name, expected);
        self.run
            .score(job, options, read_model, self.ivectors.open(job)?)
    }
}

impl Tool for Compute {
    const IGNORED: &[&[&str]] = &[TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        self.score(job, self.options.resolve(job)?)
    }
}

pub struct BatchFlags;

impl Selection for BatchFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[&["ensure_exact_final_context"]]);
}

/// Run an nnet3 network on features, in chunks that are all equally long
#[derive(Parser)]
pub struct ComputeBatch {
    #[command(flatten)]
    batch_options: Flags<ModelOptions, BatchFlags>,
    #[command(flatten)]
    compute: Compute,
}

impl Tool for ComputeBatch {
    const IGNORED: &[&[&str]] = &[TUNING, MINIBATCH_TUNING];

    fn run(self, job: &Job) -> Result<Outcome> {
        let mut options = self.compute.options.resolve(job)?;
        self.batch_options.apply(&mut options, job)?;
        options.chunking.equal_chunks = true;
        self.compute.score(job, options)
    }
}

/// The model's options in the decoders that keep its state through an utterance.
pub struct LoopedFlags;

impl Selection for LoopedFlags {
    const NAMES: Option<&[&[&str]]> =
        Some(&[&["frame_subsampling_factor", "extra_left_context_initial"]]);
}

struct XvectorFlags;

impl Selection for XvectorFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[&["output_node"], names::XVECTOR_CHUNKS]);
}

/// Compute one x-vector for each utterance
#[derive(Parser)]
pub struct Xvector {
    #[command(flatten)]
    options: Flags<ModelOptions, XvectorFlags>,
    #[command(flatten)]
    run: Run,
}

/// Writes the mean of an utterance's embeddings, as a vector.
struct Averaged;

impl Hooks for Averaged {
    fn write(scores: &Scores, writer: &mut TableWriter) -> Result<()> {
        let embeddings = scores.pieces().flat_map(|piece| piece.chunks(scores.cols));
        let mean = mean_embedding(&scores.utterance.chunks, embeddings, scores.cols);
        writer.write(&scores.utterance.key, &mean)
    }
}

impl Tool for Xvector {
    /// Kaldi accepts the options of `nnet3-compute` here, and does not use them either.
    #[rustfmt::skip]
    const IGNORED: &[&[&str]] = &[TUNING, &[
        "cached-compiler-in", "cached-compiler-out", "use-shortcut", "cache-capacity", "acoustic-scale",
        "frame-subsampling-factor", "frames-per-chunk", "extra-left-context", "extra-right-context",
        "extra-left-context-initial", "extra-right-context-final",
    ]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let mut options = self.options.resolve(job)?;
        options.xvector = true;
        let read_model =
            |name: &str| ModelFile::read_expecting(&job.context, name, Expected::Nnet3);
        self.run.score(job, options, read_model, Averaged)
    }
}
