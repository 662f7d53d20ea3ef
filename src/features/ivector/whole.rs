//! One i-vector for a whole utterance or speaker, from its features and their posteriors. Kaldi's
//! scripts get those from the background model in an earlier step.
//!
//! The features are already projected. Unlike an online i-vector, this one solves its equations
//! exactly.

use super::estimate::{Equations, Estimate, Solver};
use super::posteriors::Occupancy;
use super::subspace::Subspace;
use crate::error::{Result, ensure};
use crate::io::{Decode, Posteriors, Reader};
use crate::matrix::Matrix;

/// An extractor's own file, `final.ie`, without the files that make its features and posteriors.
pub struct WholeExtractor(Subspace);

impl Decode for WholeExtractor {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Subspace::decode(reader).map(Self)
    }
}

impl WholeExtractor {
    /// The statistics of no frames.
    pub fn new_stats(&self) -> Occupancy {
        Occupancy::new(self.0.gaussians, self.0.feature_dim)
    }

    /// Adds an utterance to `stats`. Each of its frames needs posteriors, and counts `weight` times.
    pub fn add(
        &self,
        stats: &mut Occupancy,
        features: &Matrix,
        posteriors: &Posteriors,
        weight: f32,
    ) -> Result<()> {
        let Subspace {
            gaussians,
            feature_dim,
            ..
        } = self.0;
        ensure!(
            features.rows() == 0 || features.cols() == feature_dim,
            "the features have dimension {}, but the i-vector extractor takes {feature_dim}",
            features.cols()
        );
        for (frame, shares) in features.each_row().zip(posteriors.frames()) {
            for share in shares {
                let gaussian = usize::try_from(share.id).unwrap_or(usize::MAX);
                ensure!(
                    gaussian < gaussians,
                    "its posteriors name Gaussian {}, but the extractor has {gaussians}",
                    share.id
                );
                stats.add_share(gaussian, frame, share.weight * weight);
            }
        }
        Ok(())
    }

    /// With a positive `max_count`, the frames are scaled down to count for no more than that.
    pub fn estimate(&self, stats: &Occupancy, max_count: f64) -> Result<Estimate> {
        let mut equations = Equations::new(&self.0);
        equations.add(&self.0, stats);
        if max_count > 0.0 {
            equations.limit_count(max_count);
        }
        Solver::estimate_exactly(&self.0, &equations)
    }
}
