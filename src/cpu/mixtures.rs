//! Scores chosen Gaussian mixtures on a block of frames.
//!
//! Each lane of a vector is a frame, and a Gaussian's weights are the same in all lanes. So any set of mixtures can
//! be scored without packing their weights first, and the sum over a mixture's Gaussians never crosses lanes.
//!
//! ```text
//!                frame 0  frame 1  ...  frame 15
//! input 0        x        x             x           times weight 0 of the Gaussian
//! input 1        x        x             x           times weight 1
//! ...
//! Gaussian 0     sum      sum           sum
//! Gaussian 1     sum      sum           sum
//! mixture        log(exp(Gaussian 0) + exp(Gaussian 1)), for each frame
//! ```

use std::ops::Range;

use super::maths;
use super::simd::{Isa, Simd, Vector, dispatch};
use crate::tuning::{GAUSSIANS_AT_ONCE, GMM_BLOCK_FRAMES};

/// A value for each frame of a block. It fills one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct ByFrame(pub [f32; GMM_BLOCK_FRAMES]);

/// Gaussians whose log-likelihoods are `weights * input + constant`.
#[derive(Clone, Copy)]
pub struct Gaussians<'a> {
    /// A row for each Gaussian, as long as the input.
    pub weights: &'a [f32],
    pub constants: &'a [f32],
}

/// Scores mixtures, and keeps its buffers from one call to the next.
#[derive(Default)]
pub struct MixtureKernel {
    /// The Gaussians of the chosen mixtures, in order.
    chosen: Vec<usize>,
    by_gaussian: Vec<ByFrame>,
    by_mixture: Vec<ByFrame>,
}

impl MixtureKernel {
    /// The log-likelihoods of each of `mixtures`, which are ranges of `gaussians`.
    pub fn score(
        &mut self,
        isa: Isa,
        gaussians: Gaussians,
        inputs: &[ByFrame],
        mixtures: &[Range<usize>],
    ) -> &[ByFrame] {
        self.chosen.clear();
        for mixture in mixtures {
            self.chosen.extend(mixture.clone());
        }
        // Gaussian 0 fills the last group.
        let padded_len = self.chosen.len().next_multiple_of(GAUSSIANS_AT_ONCE);
        self.chosen.resize(padded_len, 0);
        self.by_gaussian.clear();
        self.by_mixture.clear();

        let (groups, _) = self.chosen.as_chunks::<GAUSSIANS_AT_ONCE>();
        dispatch!(isa, simd => {
            for group in groups {
                self.by_gaussian.extend(score_gaussians(simd, gaussians, inputs, group));
            }
            let mut first = 0;
            for mixture in mixtures {
                let terms = &self.by_gaussian[first..][..mixture.len()];
                self.by_mixture.push(log_sum(simd, terms));
                first += mixture.len();
            }
        });
        &self.by_mixture
    }
}

/// The log-likelihoods of a group of Gaussians, which share each load of an input.
#[inline(always)]
fn score_gaussians<S: Simd>(
    simd: S,
    gaussians: Gaussians,
    inputs: &[ByFrame],
    group: &[usize; GAUSSIANS_AT_ONCE],
) -> [ByFrame; GAUSSIANS_AT_ONCE] {
    let depth = inputs.len();
    let mut rows = [gaussians.weights; GAUSSIANS_AT_ONCE];
    for (row, &gaussian) in rows.iter_mut().zip(group) {
        *row = &gaussians.weights[gaussian * depth..][..depth];
    }

    let mut scores = [ByFrame::default(); GAUSSIANS_AT_ONCE];
    for frame in (0..GMM_BLOCK_FRAMES).step_by(S::LANES) {
        let mut sums = [simd.splat(0.0); GAUSSIANS_AT_ONCE];
        for (sum, &gaussian) in sums.iter_mut().zip(group) {
            *sum = simd.splat(gaussians.constants[gaussian]);
        }
        for (column, input) in inputs.iter().enumerate() {
            let input = simd.load(&input.0[frame..][..S::LANES]);
            for (sum, row) in sums.iter_mut().zip(&rows) {
                *sum = input.mul_add(simd.splat(row[column]), *sum);
            }
        }
        for (score, sum) in scores.iter_mut().zip(sums) {
            simd.store(sum, &mut score.0[frame..]);
        }
    }
    scores
}

/// For each frame, the log of the sum of the terms' exponentials, as `max + log(sum(exp(x - max)))`.
#[inline(always)]
fn log_sum<S: Simd>(simd: S, terms: &[ByFrame]) -> ByFrame {
    let mut result = ByFrame::default();
    for frame in (0..GMM_BLOCK_FRAMES).step_by(S::LANES) {
        // A finite start keeps `x - max` from being NaN where all terms are minus infinity.
        let mut max = simd.splat(f32::MIN);
        for term in terms {
            max = simd.load(&term.0[frame..]).at_least(max);
        }
        let mut sum = simd.splat(0.0);
        for term in terms {
            sum = sum + maths::exp(simd, simd.load(&term.0[frame..]) - max);
        }
        simd.store(max + maths::log(simd, sum), &mut result.0[frame..]);
    }
    result
}
