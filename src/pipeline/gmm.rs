//! What `gmm-compute-likes` computes.

use super::cutter::Policy;
use super::{Cutter, LoweredModel};
use crate::error::Result;
use crate::graph::{Builder, Source};
use crate::model::gmm::Mixtures;

pub fn lower_model(mixtures: &Mixtures) -> Result<LoweredModel> {
    let input_dim = mixtures.dim();
    let mut builder = Builder::default();
    let features = builder.source(Source::Features, input_dim)?;
    let likelihoods = mixtures.lower(&mut builder, features)?;
    let mut graph = builder.finish(likelihoods)?;
    // Kaldi's GMMs refuse a likelihood that is not finite, where its networks pass such a value on.
    graph.requires_finite_output = true;
    Ok(LoweredModel {
        graph,
        cutter: Cutter {
            input_dim,
            ivector_dim: 0,
            policy: Policy::Whole,
        },
    })
}
