//! What `gmm-compute-likes` computes.

use super::cutter::Policy;
use super::{Cutter, Recipe};
use crate::error::Result;
use crate::graph::{Builder, Source};
use crate::model::gmm::Mixtures;

pub fn recipe(mixtures: &Mixtures) -> Result<Recipe> {
    let input_dim = mixtures.dim();
    let mut graph = Builder::default();
    let features = graph.source(Source::Features, input_dim)?;
    let likelihoods = mixtures.lower(&mut graph, features)?;
    Ok(Recipe {
        graph: graph.finish(likelihoods)?,
        cutter: Cutter {
            input_dim,
            ivector_dim: 0,
            policy: Policy::Whole,
        },
    })
}
