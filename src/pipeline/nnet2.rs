//! What `nnet-compute` and `nnet-am-compute` compute.

use std::collections::BTreeSet;

use super::cutter::Policy;
use super::{Cutter, Recipe};
use crate::engine::Chunk;
use crate::error::{Result, ensure};
use crate::graph::{Builder, Source};
use crate::matrix::Matrix;
use crate::model::ModelFile;
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::nnet2::Nnet;
use crate::ops::Unary;

pub struct Nnet2Options {
    pub divide_by_priors: bool,
    pub apply_log: bool,
    pub pad_input: bool,
    /// 0 for none.
    pub chunk_size: usize,
}

impl Nnet2Options {
    pub fn recipe(self, model: ModelFile<Nnet>) -> Result<Recipe> {
        let (nnet, priors, mut graph) = (&model.network, model.priors(), Builder::default());
        let (input_dim, context) = (nnet.input_dim()?, nnet.context());
        let features = graph.source(Source::Features, input_dim)?;
        let mut x = nnet.lower(&mut graph, features)?;
        if self.divide_by_priors {
            ensure!(
                priors.len() == x.dim(),
                "--divide-by-priors needs a prior for each of {} outputs, but the model has {}",
                x.dim(),
                priors.len()
            );
            x = graph.scale(x, &priors.iter().map(|prior| prior.recip()).collect::<Vec<_>>())?;
            x = graph.sum_to_one(x)?;
        }
        if self.apply_log {
            x = graph.map(x, &[Unary::floor(LEAST_PROBABILITY), Unary::Log])?;
        }
        let policy = Policy::Nnet2(Nnet2Chunking {
            context,
            pad: self.pad_input,
            size: self.chunk_size,
            constant: nnet.constant_splice(),
        });
        Ok(Recipe { graph: graph.finish(x)?, cutter: Cutter { input_dim, ivector_dim: 0, policy } })
    }
}

#[derive(Clone)]
pub(super) struct Nnet2Chunking {
    context: (i32, i32),
    pad: bool,
    size: usize,
    /// See [`Nnet::constant_splice`].
    constant: Option<(usize, Vec<Vec<i32>>)>,
}

impl Nnet2Chunking {
    /// Chunks change nothing, but for one slip of Kaldi's, which `features` may get extra rows to reproduce.
    pub fn cut(&self, features: &mut Matrix) -> Result<Vec<Chunk>> {
        let (frames, (left, right)) = (features.rows(), self.context);
        let (first, outputs) = if self.pad { (0, frames as i32) } else { (left, frames as i32 - left - right) };
        let (outputs, mut extra_rows) = (outputs.max(0) as usize, Vec::new());
        let size = if self.constant.is_some() && self.pad && self.size > 0 { self.size } else { outputs.max(1) };
        let cut = |start: usize| {
            let mut chunk = Chunk::spanning(frames, start..outputs.min(start + size), self.context);
            chunk.origin += i64::from(first);
            if let Some(rows) = self.slipped_rows(features, &chunk) {
                let start = frames + extra_rows.len() / features.cols();
                (chunk.frames, chunk.origin) = (start..start + rows.rows(), start as i64 + i64::from(left));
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
    fn slipped_rows(&self, features: &Matrix, chunk: &Chunk) -> Option<Matrix> {
        let (constant, later) =
            self.constant.as_ref().filter(|_| (chunk.shape.outputs as i32) < self.context.0 + self.context.1)?;
        let needed = later.iter().fold(chunk.shape.times().collect::<BTreeSet<_>>(), |times, context| {
            times.iter().flat_map(|t| context.iter().map(move |offset| t + offset)).collect()
        });
        let (earliest, varying) = (*needed.first()?, features.cols() - constant);
        let mut sources: Vec<usize> = (0..chunk.shape.supplied.len()).collect();
        needed.iter().enumerate().for_each(|(rank, t)| sources[(t - earliest) as usize] = rank);
        let frame = |row: usize| {
            (chunk.origin + i64::from(chunk.shape.supplied.start) + row as i64).clamp(0, features.rows() as i64 - 1)
                as usize
        };
        Some(Matrix::from_fn(sources.len(), features.cols(), |row, col| {
            features[(frame(if col < varying { row } else { sources[row] }), col)]
        }))
    }
}
