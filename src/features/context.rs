//! Features made from neighbouring frames. Beyond the ends of an utterance, its first and last frames repeat.

use crate::cpu::memory;
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::Matrix;

#[derive(clap::Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub struct SpliceOptions {
    /// Frames before each one
    #[arg(long, default_value_t = 4, value_name = "FRAMES")]
    pub left_context: u16,
    /// Frames after each one
    #[arg(long, default_value_t = 4, value_name = "FRAMES")]
    pub right_context: u16,
}

#[derive(clap::Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub struct DeltaOptions {
    /// The highest derivative
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u16).range(..1000))]
    delta_order: u16,
    /// The frames to each side that one derivative looks at
    #[arg(long, default_value_t = 2, value_name = "FRAMES", value_parser = clap::value_parser!(u16).range(1..1000))]
    delta_window: u16,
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
        let limit = limits::DERIVED_ENTRIES;
        ensure!(
            (order * window).pow(2) <= limit,
            "--delta-order times --delta-window is beyond {}",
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
