//! One i-vector for a whole utterance or speaker, in the two steps into which Kaldi's scripts divide
//! it: the background model gives posteriors, and those lead to the i-vector.
//!
//! The features are already projected. Unlike an online i-vector, this one solves its equations
//! exactly.

use super::estimate::{Equations, Estimate, Solver};
use super::posteriors::{Occupancy, choose_gaussians};
use super::subspace::Subspace;
use crate::error::{Result, ensure};
use crate::features::Projection;
use crate::io::{Decode, Posterior, Posteriors, Reader};
use crate::matrix::Matrix;
use crate::model::gmm::DiagGmm;
use crate::ops::Stage;
use crate::tuning;

/// A mixture of Gaussians that fits speech in general, as in `final.dubm`.
pub struct BackgroundModel {
    dim: usize,
    /// From a frame and its squares to each Gaussian's log-likelihood.
    scorer: Projection,
}

/// What a background model makes of an utterance.
pub struct Sharing {
    /// Each frame's likeliest Gaussians, with the best first.
    pub posteriors: Posteriors,
    /// Of all frames, under those Gaussians alone.
    pub log_likelihood: f64,
}

/// The matrix that takes a frame and its squares to the log-likelihood of each Gaussian of `gmm`.
pub(super) fn scorer_of(gmm: DiagGmm) -> Result<Projection> {
    let layer = DiagGmm::as_affine(&[gmm])?;
    Projection::new(&layer.weights, vec![Stage::Shift(layer.bias)])
}

impl Decode for BackgroundModel {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let gmm = DiagGmm::decode(reader)?;
        Ok(Self {
            dim: gmm.dim(),
            scorer: scorer_of(gmm)?,
        })
    }
}

impl BackgroundModel {
    /// The columns of the features that it takes.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Shares each frame among at most `max_count` Gaussians, whose posteriors are at least `floor`.
    /// The features must have the model's dimension.
    pub fn share(&self, features: &Matrix, max_count: usize, floor: f32) -> Result<Sharing> {
        let gaussians = self.scorer.outputs;
        let mut posteriors = Posteriors::default();
        let mut log_likelihood = 0.0;
        let mut with_squares = Vec::new();
        let mut scores = Vec::new();
        let mut chosen = Vec::new();
        for batch in features
            .as_slice()
            .chunks(tuning::IVECTOR_BATCH_FRAMES * self.dim)
        {
            with_squares.clear();
            for frame in batch.chunks_exact(self.dim) {
                with_squares.extend(frame);
                with_squares.extend(frame.iter().map(|value| value * value));
            }
            scores.resize(batch.len() / self.dim * gaussians, 0.0);
            self.scorer.apply(&with_squares, 2 * self.dim, &mut scores);

            for frame_scores in scores.chunks_exact(gaussians) {
                let total = choose_gaussians(frame_scores, max_count, floor, &mut chosen);
                ensure!(
                    total.is_finite(),
                    "the likelihood of frame {} is infinite, or no number",
                    posteriors.frame_count()
                );
                log_likelihood += f64::from(total);
                posteriors.push_frame(chosen.iter().map(|candidate| Posterior {
                    id: candidate.gaussian as i32,
                    weight: candidate.score,
                }));
            }
        }
        Ok(Sharing {
            posteriors,
            log_likelihood,
        })
    }
}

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
