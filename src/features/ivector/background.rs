//! The background model, which says how likely a frame is under each of its Gaussians.
//!
//! With diagonal covariances, a log-likelihood is linear in the frame's values and their squares.
//! So one matrix multiply scores a batch of frames under all Gaussians.

use super::posteriors::choose_gaussians;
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

impl Decode for BackgroundModel {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Self::new(DiagGmm::decode(reader)?)
    }
}

impl BackgroundModel {
    pub(super) fn new(gmm: DiagGmm) -> Result<Self> {
        let dim = gmm.dim();
        let layer = DiagGmm::as_affine(&[gmm])?;
        let scorer = Projection::new(&layer.weights, vec![Stage::Shift(layer.bias)])?;
        Ok(Self { dim, scorer })
    }

    /// The columns of the features that it takes.
    pub fn dim(&self) -> usize {
        self.dim
    }

    pub(super) fn gaussians(&self) -> usize {
        self.scorer.outputs
    }

    /// Replaces `log_likelihoods` by a row for each of the whole `frames`, with a column for each
    /// Gaussian. `with_squares` is overwritten; the caller keeps it to reuse the memory.
    #[inline(always)]
    pub(super) fn score(
        &self,
        frames: &[f32],
        with_squares: &mut Vec<f32>,
        log_likelihoods: &mut Vec<f32>,
    ) {
        with_squares.clear();
        for frame in frames.chunks_exact(self.dim) {
            with_squares.extend(frame);
            with_squares.extend(frame.iter().map(|value| value * value));
        }
        log_likelihoods.resize(frames.len() / self.dim * self.gaussians(), 0.0);
        self.scorer
            .apply(with_squares, 2 * self.dim, log_likelihoods);
    }

    /// Shares each frame among at most `max_count` Gaussians, whose posteriors are at least `floor`.
    /// The features must have the model's dimension.
    pub fn share(&self, features: &Matrix, max_count: usize, floor: f32) -> Result<Sharing> {
        let mut posteriors = Posteriors::default();
        let mut log_likelihood = 0.0;
        let mut with_squares = Vec::new();
        let mut scores = Vec::new();
        let mut chosen = Vec::new();
        let batch_len = tuning::IVECTOR_BATCH_FRAMES * self.dim;
        for batch in features.as_slice().chunks(batch_len) {
            self.score(batch, &mut with_squares, &mut scores);
            for frame_scores in scores.chunks_exact(self.gaussians()) {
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
