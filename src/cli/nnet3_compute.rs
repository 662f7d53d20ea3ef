//! The nnet3 tools that run a model.

use clap::Parser;

use super::compute::{Habits, Run};
use super::{Outcome, Tool, given};
use crate::engine::{Scores, XvectorChunking};
use crate::error::{Result, ensure};
use crate::io::{Key, TableLookup, TableWriter, Token};
use crate::log::warning;
use crate::matrix::Matrix;
use crate::model::nnet3::Nnet;
use crate::model::{Form, ModelFile};
use crate::pipeline::{ChunkOptions, IvectorInput, Nnet3Options};

/// These steer Kaldi's compiler and its GPU allocator.
#[rustfmt::skip]
const TUNING: &[&str] = &[
    "optimization.optimize", "optimization.consolidate-model-update", "optimization.propagate-in-place",
    "optimization.backprop-in-place", "optimization.extend-matrices", "optimization.optimize-row-ops",
    "optimization.split-row-ops", "optimization.convert-addition", "optimization.remove-assignments",
    "optimization.allow-left-merge", "optimization.allow-right-merge", "optimization.initialize-undefined",
    "optimization.move-sizing-commands", "optimization.allocate-from-other", "optimization.min-deriv-time",
    "optimization.max-deriv-time", "optimization.max-deriv-time-relative", "optimization.snip-row-ops",
    "optimization.memory-compression-level", "computation.debug", "debug-computation",
    "cuda-use-tensor-cores", "cuda-use-tf32-compute", "cuda-cache-memory", "cuda-memory-proportion",
];

/// Run an nnet3 network on features
#[derive(Parser)]
pub struct Compute {
    /// Read this node, which may be any inner layer, in place of `output`
    #[arg(long, value_name = "NAME")]
    output_node: Option<String>,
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
    /// Subtract the logs of the acoustic model's priors
    #[arg(long)]
    use_priors: bool,
    /// Multiply the output by this, after the priors
    #[arg(long, default_value_t = 1.0)]
    acoustic_scale: f32,
    /// Take the exponential of the output, last of all
    #[arg(long)]
    apply_exp: bool,
    /// Give an output for every so many frames; 3 for chain models
    #[arg(long, default_value_t = 1, value_name = "N")]
    frame_subsampling_factor: usize,
    /// The length of the chunks that recurrence, pooling and online i-vectors see
    #[arg(long, default_value_t = 50, value_name = "FRAMES")]
    frames_per_chunk: usize,
    /// More frames before each chunk, for recurrent models
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    extra_left_context: usize,
    /// More frames after each chunk, for recurrent models
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    extra_right_context: usize,
    /// In place of --extra-left-context for the first chunk; -1 for the same
    #[arg(long, default_value_t = -1, value_name = "FRAMES")]
    extra_left_context_initial: i32,
    /// In place of --extra-right-context for the last chunk; -1 for the same
    #[arg(long, default_value_t = -1, value_name = "FRAMES")]
    extra_right_context_final: i32,
    #[command(flatten)]
    run: Run,
}

enum IvectorTables {
    None,
    Fixed {
        ivectors: TableLookup<Vec<f32>>,
        speakers: Option<Box<TableLookup<Token>>>,
    },
    Online {
        ivectors: TableLookup<Matrix>,
        period: usize,
    },
}

impl Habits for IvectorTables {
    fn admit(&mut self, key: &Key, features: &Matrix) -> Result<Option<IvectorInput>> {
        let found = match self {
            _ if features.rows() == 0 => Some(IvectorInput::None),
            Self::None => Some(IvectorInput::None),
            Self::Fixed {
                ivectors,
                speakers: None,
            } => ivectors.get(key)?.map(IvectorInput::Fixed),
            Self::Fixed {
                ivectors,
                speakers: Some(speakers),
            } => {
                let Some(Token(speaker)) = speakers.get(key)? else {
                    crate::error::bail!("--utt2spk has no speaker for {key}")
                };
                ivectors.get(speaker)?.map(IvectorInput::Fixed)
            }
            Self::Online { ivectors, period } => ivectors
                .get(key)?
                .map(|rows| IvectorInput::Online(rows, *period)),
        };
        if found.is_none() {
            warning!("No iVector available for utterance {key}");
        }
        Ok(found)
    }
}

impl Compute {
    fn ivector_tables(&self) -> Result<IvectorTables> {
        Ok(
            match (given(&self.ivectors), given(&self.online_ivectors)) {
                (None, None) => IvectorTables::None,
                (Some(table), None) => {
                    let speakers = given(&self.utt2spk)
                        .map(TableLookup::open)
                        .transpose()?
                        .map(Box::new);
                    IvectorTables::Fixed {
                        ivectors: TableLookup::open(table)?,
                        speakers,
                    }
                }
                (fixed, Some(table)) => {
                    ensure!(
                        fixed.is_none(),
                        "--ivectors and --online-ivectors cannot be used together"
                    );
                    ensure!(
                        self.online_ivector_period > 0,
                        "--online-ivectors needs --online-ivector-period, which is usually 10"
                    );
                    IvectorTables::Online {
                        ivectors: TableLookup::open(table)?,
                        period: self.online_ivector_period as usize,
                    }
                }
            },
        )
    }

    fn score(&self, equal_chunks: Option<bool>) -> Result<Outcome> {
        let extra = (self.extra_left_context, self.extra_right_context);
        let extra_at_edges = (
            self.extra_left_context_initial
                .try_into()
                .unwrap_or(extra.0),
            self.extra_right_context_final.try_into().unwrap_or(extra.1),
        );
        let chunks = ChunkOptions {
            subsampling: self.frame_subsampling_factor,
            frames_per_chunk: self.frames_per_chunk,
            extra,
            extra_at_edges,
            equal_chunks,
        };
        let recipe = || {
            let model = ModelFile::<Nnet>::open(
                &self.run.model,
                if self.use_priors {
                    Form::Acoustic
                } else {
                    Form::Either
                },
            )?;
            let options = Nnet3Options {
                output_node: given(&self.output_node).map(str::to_owned),
                priors: if self.use_priors {
                    model.priors().to_vec()
                } else {
                    Vec::new()
                },
                acoustic_scale: self.acoustic_scale,
                apply_exp: self.apply_exp,
            };
            options
                .recipe(model.network, chunks)
                .map_err(|error| error.in_file(&self.run.model))
        };
        self.run.score(recipe, self.ivector_tables()?)
    }
}

impl Tool for Compute {
    const IGNORED: &[&[&str]] = &[TUNING];

    fn run(self) -> Result<Outcome> {
        self.score(None)
    }
}

/// Run an nnet3 network on features, in chunks that are all equally long
#[derive(Parser)]
pub struct ComputeBatch {
    /// Do not pad an utterance that is shorter than a chunk
    #[arg(long)]
    ensure_exact_final_context: bool,
    #[command(flatten)]
    compute: Compute,
}

impl Tool for ComputeBatch {
    const IGNORED: &[&[&str]] = &[
        TUNING,
        &[
            "minibatch-size",
            "edge-minibatch-size",
            "partial-minibatch-factor",
        ],
    ];

    fn run(self) -> Result<Outcome> {
        self.compute.score(Some(self.ensure_exact_final_context))
    }
}

/// Compute one x-vector for each utterance
#[derive(Parser)]
pub struct Xvector {
    /// Read this node, which may be any inner layer, in place of `output`
    #[arg(long, value_name = "NAME")]
    output_node: Option<String>,
    /// Average the x-vectors of chunks this long; -1 takes the utterance whole
    #[arg(long, default_value_t = -1, value_name = "FRAMES")]
    chunk_size: i32,
    /// The least length of a chunk
    #[arg(long, default_value_t = 100, value_name = "FRAMES")]
    min_chunk_size: i32,
    /// Pad a shorter chunk with its edge frames, and do not drop it
    #[arg(long, default_value_t = true)]
    pad_input: bool,
    #[command(flatten)]
    run: Run,
}

struct Averaged;

impl Habits for Averaged {
    /// Chunks count by their length before padding.
    fn write(scores: &Scores, writer: &mut TableWriter) -> Result<()> {
        let (chunks, mut mean) = (&scores.utterance.chunks, vec![0f32; scores.cols]);
        for (chunk, row) in chunks
            .iter()
            .zip(scores.pieces().flat_map(|piece| piece.chunks(scores.cols)))
        {
            mean.iter_mut()
                .zip(row)
                .for_each(|(sum, value)| *sum += chunk.frames.len() as f32 * value);
        }
        let share = (chunks.iter().map(|chunk| chunk.frames.len()).sum::<usize>() as f32).recip();
        mean.iter_mut().for_each(|sum| *sum *= share);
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

    fn run(self) -> Result<Outcome> {
        ensure!(
            self.chunk_size == -1 || self.chunk_size > 0,
            "--chunk-size must be positive or -1, not {}",
            self.chunk_size
        );
        let chunking = XvectorChunking {
            size: self.chunk_size.try_into().ok(),
            least: self.min_chunk_size.max(0) as usize,
            pad: self.pad_input,
        };
        let (options, name) = (
            Nnet3Options {
                output_node: given(&self.output_node).map(str::to_owned),
                ..Nnet3Options::default()
            },
            &self.run.model,
        );
        let recipe = || {
            options
                .xvector_recipe(
                    ModelFile::<Nnet>::open(name, Form::Either)?.network,
                    chunking,
                )
                .map_err(|error| error.in_file(name))
        };
        self.run.score(recipe, Averaged)
    }
}
