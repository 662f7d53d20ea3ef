//! Checks an utterance against a model, and cuts it into chunks as that model's tool does.

use super::Utterance;
use super::nnet2::{Nnet2Chunking, Slips};
use crate::engine::{self, Chunk, Chunking, XvectorChunking};
use crate::error::{Result, bail, ensure};
use crate::graph::{FrameContext, Framing, Graph, Reach};
use crate::io::Key;
use crate::limits;
use crate::matrix::Matrix;

/// The inputs that a model takes, and how its utterances are cut.
#[derive(Clone)]
pub struct Cutter {
    pub input_dim: usize,
    /// The length of the i-vector, or 0 if the model takes none.
    pub ivector_dim: usize,
    pub(super) policy: Policy,
}

/// The ways in which Kaldi's tools cut an utterance.
#[derive(Clone)]
pub(super) enum Policy {
    /// nnet1 and GMMs: one chunk, with no padding.
    Whole,
    Nnet2(Nnet2Chunking),
    /// nnet3: chunks with context on each side. The `Reach` says how far in time the graph reads.
    Chunks(Chunking, Reach),
    Xvector(XvectorChunking),
}

/// What a model is told about the speaker of an utterance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Ivectors {
    /// For a model that takes no i-vector.
    None,
    /// One i-vector for the whole utterance.
    Fixed(Vec<f32>),
    /// I-vectors that are renewed as the utterance goes on. Each chunk uses the one of its middle frame.
    Online {
        /// An i-vector in each row.
        rows: Matrix,
        /// The frames from one i-vector to the next, which is usually 10.
        period: usize,
    },
}

/// The result of cutting an utterance.
pub enum Cut {
    Ready(engine::Utterance),
    /// The utterance has too few frames to give any output.
    TooShort,
}

impl Cutter {
    /// How outputs line up with the frames of an utterance that is taken as one padded chunk.
    pub fn framing(&self) -> Framing {
        match &self.policy {
            Policy::Whole => Framing::Frames {
                context: FrameContext::NONE,
                stride: 1,
            },
            Policy::Nnet2(chunking) => Framing::Frames {
                context: chunking.context,
                stride: 1,
            },
            Policy::Chunks(chunking, _) => Framing::Frames {
                context: chunking.context.plus(chunking.extra_at_edges),
                stride: chunking.subsampling,
            },
            Policy::Xvector(chunking) => Framing::Embedding {
                min_frames: chunking.min_frames.max(1),
            },
        }
    }

    /// The frames to the left and to the right that an output of `graph` is made from.
    pub fn context(&self, graph: &Graph) -> FrameContext {
        match (&self.policy, self.framing()) {
            (Policy::Nnet2(_) | Policy::Chunks(..), Framing::Frames { context, .. }) => context,
            _ => graph.spliced_context(),
        }
    }

    /// Where nnet2 takes a splice's constant columns from too early a frame, which `nnet2.rs` calls
    /// a *slip* and explains. Other families have none.
    pub fn slips(&self) -> Result<Option<Slips>> {
        match &self.policy {
            Policy::Nnet2(chunking) => chunking.slips(),
            _ => Ok(None),
        }
    }

    /// Whether each chunk gives one embedding, and not a row for each frame.
    pub fn gives_embeddings(&self) -> bool {
        matches!(self.policy, Policy::Xvector(_))
    }

    /// Cuts an utterance into chunks. Fails if it does not fit the model. `key` seeds the
    /// components that stay random at inference.
    pub fn cut(&self, key: &Key, utterance: Utterance) -> Result<Cut> {
        let Utterance {
            mut features,
            ivectors,
        } = utterance;
        let frames = features.rows();
        if frames == 0 {
            return Ok(Cut::TooShort);
        }
        check_feature_dim(&features, self.input_dim)?;
        ensure!(
            frames <= limits::FRAMES,
            "{frames} frames are more than the limit of {}",
            limits::FRAMES
        );
        self.check_ivectors(&ivectors)?;

        let timing = match &ivectors {
            Ivectors::None | Ivectors::Fixed(_) => engine::Ivectors::Fixed,
            Ivectors::Online { rows, period } => engine::Ivectors::Online {
                rows: rows.rows(),
                period: *period,
            },
        };
        let chunks = match &self.policy {
            Policy::Whole => vec![Chunk::spanning(frames, 0..frames, FrameContext::NONE)],
            Policy::Nnet2(chunking) => chunking.cut(&mut features)?,
            Policy::Chunks(chunking, reach) => chunking.cut(frames, timing, *reach)?,
            Policy::Xvector(chunking) => chunking.cut(frames),
        };
        if chunks.is_empty() {
            return Ok(Cut::TooShort);
        }
        let ivectors = match ivectors {
            Ivectors::None => Matrix::default(),
            Ivectors::Fixed(values) => Matrix::from_row(values),
            Ivectors::Online { rows, .. } => rows,
        };
        Ok(Cut::Ready(engine::Utterance {
            key: key.clone(),
            features,
            ivectors,
            chunks,
        }))
    }

    fn check_ivectors(&self, ivectors: &Ivectors) -> Result<()> {
        let given = match ivectors {
            Ivectors::None => 0,
            Ivectors::Fixed(values) => values.len(),
            Ivectors::Online { rows, period } => {
                ensure!(
                    self.ivector_dim > 0,
                    "the model takes no i-vector, but online i-vectors were given"
                );
                ensure!(
                    rows.rows() > 0,
                    "the matrix of online i-vectors has no rows"
                );
                ensure!(
                    *period > 0,
                    "the period of online i-vectors must be positive"
                );
                rows.cols()
            }
        };
        let wanted = self.ivector_dim;
        if given == wanted {
            Ok(())
        } else if given == 0 {
            bail!(
                "the model needs an i-vector of dimension {wanted} for its node ivector, but none was given"
            )
        } else if wanted == 0 {
            bail!("the model takes no i-vector, but one of dimension {given} was given")
        } else {
            bail!("the i-vector has dimension {given}, but the model's node ivector takes {wanted}")
        }
    }
}

/// Fails unless each frame has the `input_dim` columns that a model takes.
pub(super) fn check_feature_dim(features: &Matrix, input_dim: usize) -> Result<()> {
    ensure!(
        features.cols() == input_dim,
        "the features have dimension {}, but the model takes {input_dim}",
        features.cols()
    );
    Ok(())
}

/// An utterance's x-vector: the mean of its chunks' embeddings, each weighted by its length before padding.
pub fn mean_embedding<'a>(
    chunks: &[Chunk],
    embeddings: impl Iterator<Item = &'a [f32]>,
    dim: usize,
) -> Vec<f32> {
    let mut sums = vec![0f32; dim];
    let mut total_frames = 0;
    for (chunk, embedding) in chunks.iter().zip(embeddings) {
        let frames = chunk.frames.len();
        total_frames += frames;
        for (sum, value) in sums.iter_mut().zip(embedding) {
            *sum += frames as f32 * value;
        }
    }
    let share = (total_frames as f32).recip();
    sums.iter().map(|sum| sum * share).collect()
}
