//! Checks an utterance against a model, and cuts it as that model's tool does.

use super::nnet2::Nnet2Chunking;
use crate::engine::{Chunk, Chunking, Ivectors, Utterance, XvectorChunking};
use crate::error::{Result, bail, ensure};
use crate::graph::{Framing, Graph, Reach};
use crate::io::Key;
use crate::limits;
use crate::matrix::Matrix;

#[derive(Clone)]
pub struct Cutter {
    pub input_dim: usize,
    /// 0 if the model takes none.
    pub ivector_dim: usize,
    pub(super) policy: Policy,
}

#[derive(Clone)]
pub(super) enum Policy {
    Whole,
    Nnet2(Nnet2Chunking),
    Chunks(Chunking, Reach),
    Xvector(XvectorChunking),
}

pub enum IvectorInput {
    None,
    Fixed(Vec<f32>),
    /// One row for each period of frames.
    Online(Matrix, usize),
}

pub enum Cut {
    Ready(Utterance),
    /// It would have no output.
    TooShort,
}

impl Cutter {
    /// For an utterance that is one chunk, and padded.
    pub fn framing(&self) -> Framing {
        match &self.policy {
            Policy::Whole => Framing::Frames {
                context: (0, 0),
                stride: 1,
            },
            Policy::Nnet2(chunking) => Framing::Frames {
                context: chunking.context,
                stride: 1,
            },
            Policy::Chunks(
                Chunking {
                    context,
                    extra_at_edges: extra,
                    subsampling,
                    ..
                },
                _,
            ) => Framing::Frames {
                context: ((context.0 + extra.0) as i32, (context.1 + extra.1) as i32),
                stride: *subsampling,
            },
            Policy::Xvector(chunking) => Framing::Embedding {
                least: chunking.least.max(1),
            },
        }
    }

    /// The frames to the left and to the right that an output of `graph` is made from.
    pub fn context(&self, graph: &Graph) -> (i32, i32) {
        match (&self.policy, self.framing()) {
            (Policy::Nnet2(_) | Policy::Chunks(..), Framing::Frames { context, .. }) => context,
            _ => graph.spliced_context(),
        }
    }

    /// See [`Nnet2Chunking::slips`].
    pub fn slips(&self) -> Result<Option<(usize, Vec<Vec<i64>>)>> {
        if let Policy::Nnet2(chunking) = &self.policy {
            chunking.slips()
        } else {
            Ok(None)
        }
    }

    pub fn cut(&self, key: &Key, features: Matrix, ivectors: IvectorInput) -> Result<Cut> {
        self.cut_unnamed(key, features, ivectors)
            .map_err(|error| error.at_key(key))
    }

    fn cut_unnamed(&self, key: &Key, mut features: Matrix, ivectors: IvectorInput) -> Result<Cut> {
        let (frames, dim) = (features.rows(), features.cols());
        if frames == 0 {
            return Ok(Cut::TooShort);
        }
        ensure!(
            dim == self.input_dim,
            "the features have dimension {dim}, but the model takes {}",
            self.input_dim
        );
        ensure!(
            frames <= limits::FRAMES,
            "{frames} frames are more than the limit of {}",
            limits::FRAMES
        );
        let (ivectors, timing) = match ivectors {
            IvectorInput::None => (Matrix::default(), Ivectors::Fixed),
            IvectorInput::Fixed(values) => (Matrix::from_row(values), Ivectors::Fixed),
            IvectorInput::Online(matrix, period) => {
                let rows = matrix.rows();
                (matrix, Ivectors::Online { rows, period })
            }
        };
        match (ivectors.cols(), self.ivector_dim) {
            (0, 0) => {
                ensure!(
                    matches!(timing, Ivectors::Fixed),
                    "the model takes no i-vector, but online i-vectors were given"
                );
            }
            (0, wanted) => {
                bail!(
                    "the model needs an i-vector of dimension {wanted} for its node ivector, but none was given"
                )
            }
            (given, 0) => {
                bail!("the model takes no i-vector, but one of dimension {given} was given")
            }
            (given, wanted) => {
                ensure!(
                    given == wanted,
                    "the i-vector has dimension {given}, but the model's node ivector takes {wanted}"
                );
            }
        }
        let chunks = match &self.policy {
            Policy::Whole => vec![Chunk::spanning(frames, 0..frames, (0, 0))],
            Policy::Nnet2(chunking) => chunking.cut(&mut features)?,
            Policy::Chunks(chunking, reach) => chunking.cut(frames, timing, *reach)?,
            Policy::Xvector(chunking) => chunking.cut(frames),
        };
        Ok(if chunks.is_empty() {
            Cut::TooShort
        } else {
            Cut::Ready(Utterance {
                key: key.clone(),
                features,
                ivectors,
                chunks,
            })
        })
    }
}
