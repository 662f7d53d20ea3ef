//! Features made from neighbouring frames. Beyond the ends of an utterance, its first and last frames repeat.

use crate::cpu::memory;
use crate::error::{Result, ensure, ensure_option};
use crate::io::options::options;
use crate::limits;
use crate::matrix::Matrix;

options! {
    #[derive(Clone, Copy, Debug)]
    pub struct SpliceOptions {
        /// Frames before each one.
        pub left_context: u16 = 4 => "FRAMES",
        /// Frames after each one.
        pub right_context: u16 = 4 => "FRAMES",
    }
}

options! {
    #[derive(Clone, Copy, Debug)]
    pub struct DeltaOptions {
        /// The highest derivative.
        delta_order: u16 = 2 => "N",
        /// The frames to each side that one derivative looks at.
        delta_window: u16 = 2 => "FRAMES",
    }
}

/// The frame `offset - left` after `frame`.
fn neighbour(features: &Matrix, frame: usize, offset: usize, left: usize) -> &[f32] {
    features.row(
        (frame + offset)
            .saturating_sub(left)
            .min(features.rows() - 1),
    )
}

/// Zeros, as wide as `count` frames.
fn widened(features: &Matrix, count: usize) -> Result<Matrix> {
    let dim = features.cols() * count;
    ensure!(
        dim <= limits::DIM,
        "{dim} columns are more than the limit of {}",
        limits::DIM
    );
    Matrix::new(features.rows(), dim, memory::zeroed(features.rows() * dim)?)
}

impl SpliceOptions {
    pub fn frames(self) -> usize {
        usize::from(self.left_context) + 1 + usize::from(self.right_context)
    }

    pub fn apply(self, features: &Matrix) -> Result<Matrix> {
        let mut spliced = widened(features, self.frames())?;
        for (frame, row) in spliced.each_row_mut().enumerate() {
            for (offset, part) in row.chunks_exact_mut(features.cols()).enumerate() {
                part.copy_from_slice(neighbour(features, frame, offset, self.left_context.into()));
            }
        }
        Ok(spliced)
    }
}

/// For each order from 0, the weights of the frames around the one at hand.
pub struct Deltas(Vec<Vec<f32>>);

impl DeltaOptions {
    pub fn deltas(self) -> Result<Deltas> {
        let (order, window) = (
            usize::from(self.delta_order),
            usize::from(self.delta_window),
        );
        // Kaldi's own bounds.
        ensure_option!(
            order < 1000,
            "`delta_order` must be below 1000, not {order}"
        );
        ensure_option!(
            (1..1000).contains(&window),
            "`delta_window` must be 1 to 999, not {window}"
        );
        let limit = limits::DERIVED_ENTRIES;
        ensure_option!(
            (order * window).pow(2) <= limit,
            "`delta_order` times `delta_window` is beyond {}",
            limit.isqrt()
        );
        let slopes: Vec<f32> = (0..=2 * window)
            .map(|at| at as f32 - window as f32)
            .collect();
        let share = slopes
            .iter()
            .map(|slope| slope * slope)
            .sum::<f32>()
            .recip();
        let differentiate = |lower: &Vec<f32>| {
            let mut weights = vec![0.0; lower.len() + 2 * window];
            for (at, slope) in slopes.iter().enumerate() {
                weights[at..]
                    .iter_mut()
                    .zip(lower)
                    .for_each(|(weight, lower)| *weight += slope * lower);
            }
            Some(weights.iter().map(|weight| weight * share).collect())
        };
        Ok(Deltas(
            std::iter::successors(Some(vec![1.0]), differentiate)
                .take(order + 1)
                .collect(),
        ))
    }
}

impl Deltas {
    pub fn apply(&self, features: &Matrix) -> Result<Matrix> {
        let mut extended = widened(features, self.0.len())?;
        for (frame, row) in extended.each_row_mut().enumerate() {
            for (weights, part) in self.0.iter().zip(row.chunks_exact_mut(features.cols())) {
                for (offset, &weight) in weights
                    .iter()
                    .enumerate()
                    .filter(|&(_, &weight)| weight != 0.0)
                {
                    let values = neighbour(features, frame, offset, weights.len() / 2);
                    part.iter_mut()
                        .zip(values)
                        .for_each(|(sum, x)| *sum += weight * x);
                }
            }
        }
        Ok(extended)
    }
}
