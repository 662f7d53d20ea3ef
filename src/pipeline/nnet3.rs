//! What `nnet3-compute`, `nnet3-compute-batch` and `nnet3-xvector-compute` compute.

use super::cutter::Policy;
use super::{Cutter, Recipe};
use crate::engine::{Chunking, XvectorChunking};
use crate::error::{Result, ensure};
use crate::graph::{Builder, Graph, lcm};
use crate::limits;
use crate::log::verbose;
use crate::model::nnet3::Nnet;
use crate::ops::Unary;

pub struct Nnet3Options {
    /// The node to read in place of `output`.
    pub output_node: Option<String>,
    /// Their logs are subtracted, unless there are none.
    pub priors: Vec<f32>,
    pub acoustic_scale: f32,
    pub apply_exp: bool,
}

impl Default for Nnet3Options {
    fn default() -> Self {
        Self {
            output_node: None,
            priors: Vec::new(),
            acoustic_scale: 1.0,
            apply_exp: false,
        }
    }
}

pub struct ChunkOptions {
    pub subsampling: usize,
    pub frames_per_chunk: usize,
    pub extra: (usize, usize),
    pub extra_at_edges: (usize, usize),
    /// See [`Chunking::equal_chunks`].
    pub equal_chunks: Option<bool>,
}

impl Default for ChunkOptions {
    fn default() -> Self {
        Self {
            subsampling: 1,
            frames_per_chunk: 50,
            extra: (0, 0),
            extra_at_edges: (0, 0),
            equal_chunks: None,
        }
    }
}

impl Nnet3Options {
    fn graph(&self, nnet: &mut Nnet) -> Result<Graph> {
        self.output_node
            .iter()
            .try_for_each(|name| nnet.select_output(name))?;
        nnet.prepare_for_test()?;
        let mut graph = Builder::default();
        let mut x = nnet.lower(&mut graph)?;
        if !self.priors.is_empty() {
            ensure!(
                self.priors.len() == x.dim(),
                "the model has {} priors, but {} outputs",
                self.priors.len(),
                x.dim()
            );
            x = graph.shift(
                x,
                &self
                    .priors
                    .iter()
                    .map(|prior| -prior.ln())
                    .collect::<Vec<_>>(),
            )?;
        }
        x = graph.map(
            x,
            &[Unary::Times(self.acoustic_scale), Unary::Exp][..1 + usize::from(self.apply_exp)],
        )?;
        graph.finish(x)
    }

    pub fn recipe(self, mut nnet: Nnet, chunks: ChunkOptions) -> Result<Recipe> {
        let ChunkOptions {
            subsampling,
            frames_per_chunk: asked,
            extra,
            extra_at_edges,
            equal_chunks,
        } = chunks;
        ensure!(
            subsampling > 0 && asked > 0,
            "--frame-subsampling-factor and --frames-per-chunk must be positive"
        );
        let furthest = [
            subsampling,
            extra.0,
            extra.1,
            extra_at_edges.0,
            extra_at_edges.1,
        ]
        .into_iter()
        .max()
        .unwrap_or(0);
        ensure!(
            furthest <= limits::CONTEXT,
            "{furthest} frames of extra context or subsampling are beyond the limit of {}",
            limits::CONTEXT
        );
        let (graph, context) = (self.graph(&mut nnet)?, nnet.context()?);
        let frames_per_chunk = asked
            .min(limits::FRAMES / 2)
            .next_multiple_of(lcm(subsampling, nnet.modulus()));
        if frames_per_chunk > asked {
            verbose!(
                "Increasing --frames-per-chunk from {asked} to {frames_per_chunk}, a multiple of the subsampling and the model's modulus"
            );
        }
        let chunking = Chunking {
            context,
            subsampling,
            frames_per_chunk,
            extra,
            extra_at_edges,
            equal_chunks,
        };
        Ok(Recipe {
            cutter: cutter(&nnet, Policy::Chunks(chunking, graph.reach()?)),
            graph,
        })
    }

    pub fn xvector_recipe(self, mut nnet: Nnet, chunking: XvectorChunking) -> Result<Recipe> {
        ensure!(
            chunking.least <= limits::CONTEXT,
            "--min-chunk-size is beyond the limit of {} frames",
            limits::CONTEXT
        );
        Ok(Recipe {
            graph: self.graph(&mut nnet)?,
            cutter: cutter(&nnet, Policy::Xvector(chunking)),
        })
    }
}

fn cutter(nnet: &Nnet, policy: Policy) -> Cutter {
    Cutter {
        input_dim: nnet.input_dim("input").unwrap_or(0),
        ivector_dim: nnet.input_dim("ivector").unwrap_or(0),
        policy,
    }
}
