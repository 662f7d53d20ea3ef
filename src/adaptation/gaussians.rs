//! Posteriors of single Gaussians, which Kaldi calls `gpost`.
//!
//! A frame lists pdfs, and each pdf has a vector: the share of the frame that each of its Gaussians
//! gets. A file counts the frames, and the pdfs of each. These are two frames, of which the first
//! is empty:
//!
//! ```text
//! 2   0   1 17 [ 0.75 0.25 ]
//! ```

use std::ops::Range;

use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Posterior, Posteriors, Reader, Writer};
use crate::matrix::Matrix;
use crate::model::gmm::{DiagGmm, Mixtures};
use crate::model::hmm::TransitionIds;
use crate::random::Random;

/// How the frames of an utterance are shared among Gaussians.
#[derive(Clone, Default)]
pub struct GaussianPosteriors {
    /// For each frame, its part of `entries`.
    frames: Vec<Range<usize>>,
    entries: Vec<Entry>,
    shares: Vec<f32>,
}

#[derive(Clone)]
struct Entry {
    pdf: u32,
    /// Its part of the utterance's shares.
    shares: Range<usize>,
}

/// What one pdf gets of a frame.
pub(super) struct PdfShares<'a> {
    pub pdf: u32,
    /// One for each of its Gaussians.
    pub shares: &'a [f32],
}

/// The result of [`GaussianPosteriors::compute`].
#[derive(Default)]
pub struct Computed {
    pub posteriors: GaussianPosteriors,
    /// The log-likelihoods of the pdfs at their frames, each times its weight.
    pub log_likelihood: f64,
    /// The sum of those weights.
    pub weight: f64,
}

impl GaussianPosteriors {
    /// Shares the weight of each transition-id among the Gaussians of its pdf, by how well each
    /// fits the frame.
    pub fn compute(
        mixtures: &Mixtures,
        ids: &TransitionIds,
        features: &Matrix,
        posteriors: &Posteriors,
    ) -> Result<Computed> {
        check_features(mixtures, features, posteriors.frame_count())?;
        let mut scorer = FrameScorer::new()?;
        let mut computed = Computed::default();
        let mut by_pdf = Vec::new();
        for (index, frame) in posteriors.frames().enumerate() {
            let result = &mut computed.posteriors;
            let first_entry = result.entries.len();
            sum_by_pdf(ids, frame, &mut by_pdf)?;
            for &Posterior { id: pdf, weight } in &by_pdf {
                let mixture = mixtures.get(pdf as u32)?;
                let log_likelihood = scorer.score(mixture, features.row(index));
                ensure!(
                    log_likelihood.is_finite(),
                    "frame {index} has the log-likelihood {log_likelihood}"
                );
                result.push_entry(pdf as u32, scorer.shares.iter().map(|share| share * weight));
                computed.log_likelihood += f64::from(log_likelihood * weight);
                computed.weight += f64::from(weight);
            }
            result.frames.push(first_entry..result.entries.len());
        }
        Ok(computed)
    }

    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// Rounds each share below `threshold` to that or to 0, so that its expected value stays. A pdf
    /// that is left with no share is dropped from its frame.
    pub fn randomly_pruned(&self, threshold: f32, random: &mut Random) -> Self {
        let mut round = |&share: &f32| {
            if share.abs() >= threshold {
                share
            } else if random.uniform() * threshold < share.abs() {
                threshold.copysign(share)
            } else {
                0.0
            }
        };
        let mut pruned = Self::default();
        for index in 0..self.frame_count() {
            let first_entry = pruned.entries.len();
            for PdfShares { pdf, shares } in self.frame(index) {
                let rounded: Vec<f32> = shares.iter().map(&mut round).collect();
                if rounded.iter().any(|&share| share != 0.0) {
                    pruned.push_entry(pdf, rounded);
                }
            }
            pruned.frames.push(first_entry..pruned.entries.len());
        }
        pruned
    }

    pub(super) fn frame(&self, index: usize) -> impl ExactSizeIterator<Item = PdfShares<'_>> {
        let entries = &self.entries[self.frames[index].clone()];
        entries.iter().map(|entry| PdfShares {
            pdf: entry.pdf,
            shares: &self.shares[entry.shares.clone()],
        })
    }

    fn push_entry(&mut self, pdf: u32, shares: impl IntoIterator<Item = f32>) {
        let first = self.shares.len();
        self.shares.extend(shares);
        let shares = first..self.shares.len();
        self.entries.push(Entry { pdf, shares });
    }
}

/// Checks that `features` suit the model, and posteriors of `frames` frames.
pub(super) fn check_features(mixtures: &Mixtures, features: &Matrix, frames: usize) -> Result<()> {
    ensure!(
        features.rows() == frames,
        "the features have {} frames, but the posteriors {frames}",
        features.rows()
    );
    ensure!(
        frames == 0 || features.cols() == mixtures.dim(),
        "the features have dimension {}, but the model takes {}",
        features.cols(),
        mixtures.dim()
    );
    Ok(())
}

/// Fills `by_pdf` with the pdfs that have some weight in a frame of transition-ids.
fn sum_by_pdf(ids: &TransitionIds, frame: &[Posterior], by_pdf: &mut Vec<Posterior>) -> Result<()> {
    by_pdf.clear();
    for &Posterior { id, weight } in frame {
        let id = ids.get(id as u32)?.pdf as i32;
        by_pdf.push(Posterior { id, weight });
    }
    by_pdf.sort_by_key(|posterior| posterior.id);
    by_pdf.dedup_by(|later, first| {
        let is_same_pdf = later.id == first.id;
        if is_same_pdf {
            first.weight += later.weight;
        }
        is_same_pdf
    });
    by_pdf.retain(|posterior| posterior.weight != 0.0);
    Ok(())
}

/// Scores one mixture on one frame, and keeps its buffers for the next.
struct FrameScorer {
    isa: Isa,
    /// The frame's squares, times -0.5.
    squares: Vec<f32>,
    /// For each Gaussian, its dot product with the frame, and then with `squares`.
    dots: Vec<f32>,
    /// The posterior of each Gaussian.
    shares: Vec<f32>,
}

impl FrameScorer {
    fn new() -> Result<Self> {
        Ok(Self {
            isa: Isa::chosen()?,
            squares: Vec::new(),
            dots: Vec::new(),
            shares: Vec::new(),
        })
    }

    /// Fills `shares`, and returns the mixture's log-likelihood.
    fn score(&mut self, mixture: &DiagGmm, frame: &[f32]) -> f32 {
        /// A Gaussian this far below the best gets no share. Its exponential would be too small to
        /// change a sum, and might be subnormal, which is slow to compute with.
        const NEGLIGIBLE: f32 = -50.0;

        self.squares.clear();
        self.squares.extend(frame.iter().map(|x| -0.5 * x * x));
        let pairs = (0..mixture.gaussians()).flat_map(|gaussian| {
            let linear = (mixture.means_over_variances().row(gaussian), frame);
            let quadratic = (mixture.inverse_variances().row(gaussian), &self.squares[..]);
            [linear, quadratic]
        });
        self.dots.clear();
        self.isa.extend_with_dots(&mut self.dots, pairs);

        let (dots, _) = self.dots.as_chunks::<2>();
        self.shares.clear();
        for (constant, [linear, quadratic]) in mixture.constants().iter().zip(dots) {
            self.shares.push(constant + linear + quadratic);
        }
        let best = self
            .shares
            .iter()
            .copied()
            .fold(f32::NEG_INFINITY, f32::max);
        for share in &mut self.shares {
            let below_best = *share - best;
            *share = if below_best < NEGLIGIBLE {
                0.0
            } else {
                below_best.exp()
            };
        }
        let total: f32 = self.shares.iter().sum();
        for share in &mut self.shares {
            *share /= total;
        }
        best + total.ln()
    }
}

impl Decode for GaussianPosteriors {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut posteriors = Self::default();
        for _ in 0..reader.count()? {
            let first_entry = posteriors.entries.len();
            for _ in 0..reader.count()? {
                let pdf = reader.count()? as u32;
                posteriors.push_entry(pdf, reader.vector::<f32>()?);
            }
            posteriors
                .frames
                .push(first_entry..posteriors.entries.len());
        }
        Ok(posteriors)
    }
}

impl Encode for GaussianPosteriors {
    fn encode(&self, writer: &mut Writer) {
        writer.count(self.frame_count());
        for index in 0..self.frame_count() {
            let frame = self.frame(index);
            writer.count(frame.len());
            for PdfShares { pdf, shares } in frame {
                writer.count(pdf as usize);
                writer.vector(shares);
            }
        }
        writer.newline();
    }
}
