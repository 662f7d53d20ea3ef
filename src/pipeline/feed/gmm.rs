//! Scores only those pdfs of a GMM that a search asks for.
//!
//! Frames are taken in *blocks*. A pdf that one frame wants is likely to be wanted by the next ones too, so it is
//! scored for the whole block at once, which fills the CPU's vectors:
//!
//! ```text
//! frame          0       1       2       ...   16
//! wants pdfs     3 7     3 7     3 7 9         7 9
//! scored         3 7     none    9             7 9, since a new block begins
//! ```

use std::ops::Range;

use super::ScoreSink;
use crate::cpu::{ByFrame, Gaussians, Isa, MixtureKernel};
use crate::engine::ensure_finite_scores;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::model::gmm::{AffineLayer, Mixtures};
use crate::pipeline::cutter::check_feature_dim;
use crate::tuning::{self, GMM_BLOCK_FRAMES};

/// A GMM that is ready to feed searches, on the caller's thread. Threads may share it.
pub struct GmmScorer {
    isa: Isa,
    dim: usize,
    /// An output for each Gaussian, from a frame and its squares.
    layer: AffineLayer,
    /// For each pdf, its Gaussians among the layer's outputs.
    mixtures: Vec<Range<usize>>,
}

impl GmmScorer {
    pub fn new(mixtures: &Mixtures) -> Result<Self> {
        Ok(Self {
            isa: Isa::chosen()?,
            dim: mixtures.dim(),
            layer: mixtures.as_affine()?,
            mixtures: mixtures.gaussian_ranges(),
        })
    }

    /// Gives `sink` the scores of each frame of `features`. Fails if a score that it wants is NaN or infinite.
    pub fn feed(&self, features: &Matrix, sink: &mut dyn ScoreSink) -> Result<()> {
        if features.rows() == 0 {
            return Ok(());
        }
        check_feature_dim(features, self.dim)?;
        let mut block = Block::new(self);
        for first in (0..features.rows()).step_by(GMM_BLOCK_FRAMES) {
            let frames = first..features.rows().min(first + GMM_BLOCK_FRAMES);
            block.start(features, frames.clone());
            for frame in 0..frames.len() {
                if !block.is_complete() {
                    block.score(sink.wanted_pdfs()?)?;
                }
                sink.take_frame(block.scores_of(frame))?;
            }
        }
        Ok(())
    }
}

/// The frames that are being scored, and their scores so far.
struct Block<'a> {
    gmm: &'a GmmScorer,
    kernel: MixtureKernel,
    /// Each feature, and then the square of each.
    inputs: Vec<ByFrame>,
    /// A row for each frame. A pdf that has not been scored keeps its values from an earlier block.
    scores: Vec<f32>,
    is_scored: Vec<bool>,
    /// The pdfs for which `is_scored` is true, in the order in which they were wanted.
    scored_pdfs: Vec<usize>,
    /// The mixtures that the kernel is to score next.
    due_mixtures: Vec<Range<usize>>,
}

impl<'a> Block<'a> {
    fn new(gmm: &'a GmmScorer) -> Self {
        let pdfs = gmm.mixtures.len();
        Self {
            gmm,
            kernel: MixtureKernel::default(),
            inputs: vec![ByFrame::default(); 2 * gmm.dim],
            scores: vec![0.0; GMM_BLOCK_FRAMES * pdfs],
            is_scored: vec![false; pdfs],
            scored_pdfs: Vec::new(),
            due_mixtures: Vec::new(),
        }
    }

    fn pdfs(&self) -> usize {
        self.is_scored.len()
    }

    /// Moves on to these frames. If they are too few for a block, the last is repeated.
    fn start(&mut self, features: &Matrix, frames: Range<usize>) {
        for pdf in self.scored_pdfs.drain(..) {
            self.is_scored[pdf] = false;
        }
        let (values, squares) = self.inputs.split_at_mut(self.gmm.dim);
        for lane in 0..GMM_BLOCK_FRAMES {
            let frame = (frames.start + lane).min(frames.end - 1);
            for (column, &value) in features.row(frame).iter().enumerate() {
                values[column].0[lane] = value;
                squares[column].0[lane] = value * value;
            }
        }
    }

    /// Whether all pdfs are scored, so that the search need not work out which it wants.
    fn is_complete(&self) -> bool {
        self.scored_pdfs.len() == self.pdfs()
    }

    /// Scores those of `wanted` that are not scored yet. If that is a large share of the pdfs, it scores them all.
    fn score(&mut self, wanted: &[u32]) -> Result<()> {
        let first_new = self.scored_pdfs.len();
        if wanted.len() as f32 > tuning::MAX_WANTED_PDF_SHARE * self.pdfs() as f32 {
            (0..self.pdfs()).for_each(|pdf| self.choose(pdf));
        } else {
            wanted.iter().for_each(|&pdf| self.choose(pdf as usize));
        }
        if self.due_mixtures.is_empty() {
            return Ok(());
        }

        let pdfs = self.pdfs();
        let gaussians = Gaussians {
            weights: self.gmm.layer.weights.as_slice(),
            constants: &self.gmm.layer.bias,
        };
        let new_scores =
            self.kernel
                .score(self.gmm.isa, gaussians, &self.inputs, &self.due_mixtures);
        for (&pdf, by_frame) in self.scored_pdfs[first_new..].iter().zip(new_scores) {
            ensure_finite_scores(&by_frame.0)?;
            for (frame, &score) in by_frame.0.iter().enumerate() {
                self.scores[frame * pdfs + pdf] = score;
            }
        }
        self.due_mixtures.clear();
        Ok(())
    }

    /// Lists a pdf to be scored, unless it has been. One that the GMM lacks is left for the sink to report, which it
    /// does when it is given too few scores.
    fn choose(&mut self, pdf: usize) {
        if let Some(is_scored @ false) = self.is_scored.get_mut(pdf) {
            *is_scored = true;
            self.scored_pdfs.push(pdf);
            self.due_mixtures.push(self.gmm.mixtures[pdf].clone());
        }
    }

    /// `frame` counts from the start of the block.
    fn scores_of(&self, frame: usize) -> &[f32] {
        &self.scores[frame * self.pdfs()..][..self.pdfs()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::{self, TableReader};
    use crate::matrix::Device;
    use crate::model::gmm::GmmModel;
    use crate::pipeline::{Model, ModelOptions};
    use crate::random::Random;

    /// Wants a random few of the pdfs, or now and then most of them, and compares their scores with `expected`.
    struct Checker<'a> {
        expected: &'a Matrix,
        random: Random,
        wanted: Vec<u32>,
        frames: usize,
    }

    impl ScoreSink for Checker<'_> {
        fn wanted_pdfs(&mut self) -> Result<&[u32]> {
            Ok(&self.wanted)
        }

        fn take_frame(&mut self, scores: &[f32]) -> Result<()> {
            for &pdf in &self.wanted {
                let expected = self.expected[(self.frames, pdf as usize)];
                approx::assert_relative_eq!(scores[pdf as usize], expected, max_relative = 1e-5);
            }
            self.frames += 1;
            let share = if self.frames.is_multiple_of(37) {
                0.9
            } else {
                0.03
            };
            self.wanted = (0..scores.len() as u32).collect();
            self.wanted.retain(|_| self.random.uniform() < share);
            Ok(())
        }
    }

    #[test]
    fn wanted_pdfs_get_the_scores_of_the_whole_model() -> Result<()> {
        let name = "testdata/digits/gmm/final.mdl";
        let mut table = TableReader::<Matrix>::open("ark:testdata/digits/sample/lda.ark")?;
        let (_, features) = table.next().unwrap()?;
        let features = features.part(0..85, 0..features.cols());
        let model = Model::open(name, &Device::cpu()?, &ModelOptions::default())?;
        let expected = model.compute(&features, None)?;

        let mut scorer = GmmScorer::new(&io::read::<GmmModel>(name)?.mixtures)?;
        for isa in Isa::available() {
            scorer.isa = isa;
            let mut checker = Checker {
                expected: &expected,
                random: Random::new(1),
                wanted: vec![0, 159],
                frames: 0,
            };
            scorer.feed(&features, &mut checker)?;
            assert_eq!(checker.frames, features.rows());
        }
        Ok(())
    }
}
