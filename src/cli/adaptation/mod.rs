//! Posteriors, and the transforms that adapt a GMM to a speaker.

mod fmllr;
mod posteriors;
mod rescore;
mod transforms;

use super::Job;
use super::catalog::{Entry, table_tool};
use crate::error::Result;
use crate::model::gmm::{GmmModel, Mixtures};
use crate::model::hmm::TransitionIds;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    table_tool::<posteriors::Copy>("copy-post", "ark:post.ark ark,t:-"),
    table_tool::<posteriors::ToWeights>("post-to-weights", "ark:post.ark ark:weights.ark"),
    table_tool::<posteriors::Weight>("weight-post", "ark:post.ark ark:weights.ark ark:weighted.ark"),
    table_tool::<posteriors::WeightSilence>("weight-silence-post", "0.0 1:2:3:4:5 final.mdl ark:post.ark ark:speech.ark"),
    table_tool::<fmllr::ToGaussians>("gmm-post-to-gpost", "final.alimdl scp:feats.scp ark:post.ark ark:gpost.ark"),
    table_tool::<fmllr::Estimate>("gmm-est-fmllr", "--spk2utt=ark:spk2utt final.mdl scp:feats.scp ark:post.ark ark:trans.ark"),
    table_tool::<fmllr::EstimateFromGaussians>("gmm-est-fmllr-gpost", "--spk2utt=ark:spk2utt final.mdl scp:feats.scp ark:gpost.ark ark:trans.ark"),
    table_tool::<transforms::Compose>("compose-transforms", "--b-is-affine=true ark:second.ark ark:first.ark ark:trans.ark"),
    table_tool::<rescore::Rescore>("gmm-rescore-lattice", "final.mdl ark:lattices.ark scp:feats.scp ark:rescored.ark"),
];

/// A GMM, with what its transition-ids stand for.
struct Gmm {
    mixtures: Mixtures,
    ids: TransitionIds,
}

impl Gmm {
    fn read(job: &Job, name: &str) -> Result<Self> {
        let GmmModel {
            transitions,
            mixtures,
        } = job.read(name)?;
        let ids = transitions
            .transition_ids()
            .map_err(|error| error.in_file(name))?;
        Ok(Self { mixtures, ids })
    }
}
