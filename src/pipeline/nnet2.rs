//! What `nnet-compute` and `nnet-am-compute` compute.

use std::collections::BTreeSet;

use super::cutter::Policy;
use super::{Cutter, ModelOptions, Recipe};
use crate::engine::Chunk;
use crate::error::{Result, ensure, ensure_option};
use crate::graph::{Builder, FrameContext, Source};
use crate::limits;
use crate::matrix::Matrix;
use crate::model::NetworkFile;
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::nnet2::Nnet;
use crate::ops::Unary;

pub fn recipe(model: NetworkFile<Nnet>, options: &ModelOptions) -> Result<Recipe> {
    let nnet = &model.network;
    let input_dim = nnet.input_dim()?;
    let mut graph = Builder::default();
    let features = graph.source(Source::Features, input_dim)?;
    let mut signal = nnet.lower(&mut graph, features)?;
    if options.output.divide_by_priors {
        let priors = model.priors();
        ensure_option!(
            priors.len() == signal.dim(),
            "`divide_by_priors` needs a prior for each of {} outputs, but the model has {}",
            signal.dim(),
            priors.len()
        );
        let reciprocals: Vec<f32> = priors.iter().map(|prior| prior.recip()).collect();
        signal = graph.scale(signal, &reciprocals)?;
        signal = graph.sum_to_one(signal)?;
    }
    if options.output.apply_log {
        signal = graph.map(signal, &[Unary::floor(LEAST_PROBABILITY), Unary::Log])?;
    }
    let policy = Policy::Nnet2(Nnet2Chunking {
        context: nnet.context(),
        pad: options.chunking.pad_input,
        size: options.chunking.chunk_size.unwrap_or(0).min(limits::FRAMES),
        constant: nnet.constant_splice(),
    });
    Ok(Recipe {
        graph: graph.finish(signal)?,
        cutter: Cutter {
            input_dim,
            ivector_dim: 0,
            policy,
        },
    })
}

#[derive(Clone)]
pub(super) struct Nnet2Chunking {
    pub context: FrameContext,
    pad: bool,
    size: usize,
    /// See [`Nnet::constant_splice`].
    constant: Option<(usize, Vec<Vec<i32>>)>,
}

impl Nnet2Chunking {
    /// Chunks change nothing, but for one slip of Kaldi's, which `features` may get extra rows to reproduce.
    pub fn cut(&self, features: &mut Matrix) -> Result<Vec<Chunk>> {
        let frames = features.rows();
        let FrameContext { left, right } = self.context;
        let (first, outputs) = if self.pad {
            (0, frames as i32)
        } else {
            (left, frames as i32 - left - right)
        };
        let (outputs, mut extra_rows) = (outputs.max(0) as usize, Vec::new());
        let size = if self.constant.is_some() && self.pad && self.size > 0 {
            self.size
        } else {
            outputs.max(1)
        };
        let cut = |start: usize| {
            let mut chunk = Chunk::spanning(frames, start..outputs.min(start + size), self.context);
            chunk.origin += i64::from(first);
            if let Some(rows) = self.slipped_rows(features, &chunk) {
                let start = frames + extra_rows.len() / features.cols();
                (chunk.frames, chunk.origin) =
                    (start..start + rows.rows(), start as i64 + i64::from(left));
                extra_rows.extend(rows.into_vec());
            }
            chunk
        };
        let chunks = (0..outputs).step_by(size).map(cut).collect();
        if !extra_rows.is_empty() {
            *features = Matrix::new(
                frames + extra_rows.len() / features.cols(),
                features.cols(),
                [features.as_slice(), &extra_rows].concat(),
            )?;
        }
        Ok(chunks)
    }

    /// A splice's n-th output takes its constant columns from the n-th input. In a chunk that is shorter than the gaps
    /// of later splices, some frames are never output, so those columns come from earlier frames than they should.
    /// Returns the row that each supplied row takes them from.
    fn constant_sources(&self, outputs: usize) -> Option<Vec<usize>> {
        let width = self.context.total();
        let (_, later) = self
            .constant
            .as_ref()
            .filter(|_| (outputs as i32) < width)?;
        let needed = later.iter().fold(
            (0..outputs as i32).collect::<BTreeSet<_>>(),
            |times, context| {
                times
                    .iter()
                    .flat_map(|t| context.iter().map(move |offset| t + offset))
                    .collect()
            },
        );
        let (earliest, mut sources) = (
            *needed.first()?,
            Vec::from_iter(0..outputs + width as usize),
        );
        needed
            .iter()
            .enumerate()
            .for_each(|(rank, t)| sources[(t - earliest) as usize] = rank);
        Some(sources)
    }

    fn slipped_rows(&self, features: &Matrix, chunk: &Chunk) -> Option<Matrix> {
        let sources = self.constant_sources(chunk.shape.outputs)?;
        let varying = features.cols() - self.constant.as_ref()?.0;
        let frame = |row: usize| {
            (chunk.origin + i64::from(chunk.shape.supplied.start) + row as i64)
                .clamp(0, features.rows() as i64 - 1) as usize
        };
        Some(Matrix::from_fn(
            sources.len(),
            features.cols(),
            |row, col| features[(frame(if col < varying { row } else { sources[row] }), col)],
        ))
    }

    /// If any row slips: the number of constant columns, and how far each supplied row slips at each length of
    /// utterance. The last length and the last row never do.
    pub fn slips(&self) -> Result<Option<(usize, Vec<Vec<i64>>)>> {
        const WIDEST: usize = 500;
        let Some((constant, [_, ..])) = self
            .constant
            .as_ref()
            .map(|(dim, later)| (*dim, &later[..]))
        else {
            return Ok(None);
        };
        let width = self.context.total() as usize;
        ensure!(
            width <= WIDEST,
            "a context of {width} frames around constant columns is beyond the limit of {WIDEST}"
        );
        let at_length = |frames: usize| {
            let sources = self.constant_sources(frames).unwrap_or_default();
            (0..=2 * width)
                .map(|row| {
                    sources
                        .get(row)
                        .map_or(0, |&source| source as i64 - row as i64)
                })
                .collect()
        };
        let table: Vec<Vec<i64>> = (0..=width).map(at_length).collect();
        Ok(table
            .iter()
            .flatten()
            .any(|&slip| slip != 0)
            .then_some((constant, table)))
    }
}
