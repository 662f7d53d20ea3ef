//! The nodes whose rows come from outside the graph.

use std::ops::Range;

use crate::matrix::Matrix;
use crate::random::Random;

/// Where the rows of a node with no inputs come from.
#[derive(Clone, PartialEq)]
pub enum Source {
    /// Computable at the supplied times.
    Features,
    /// Computable at time 0.
    Ivector,
    /// An input that nobody supplies. It is never computable, so it can be read only where there is
    /// a fallback, as under nnet3's `IfDefined`.
    Absent,
    /// The same row at all times.
    Constant(Vec<f32>),
    /// Random rows, as dropout needs. The number differs for each noise node of a model, so that
    /// their values are independent.
    Noise(Noise, u64),
}

/// The distribution of a random row.
#[derive(Clone, Copy, PartialEq)]
pub enum Noise {
    /// Each value is uniform between 0 and 1.
    Uniform,
    /// This many ones at random places, and zeros elsewhere.
    Choose(usize),
}

/// What the sources of one chunk are filled from.
#[derive(Clone)]
pub struct Supply<'a> {
    pub features: &'a Matrix,
    /// The rows of `features` that may be read. Times beyond them repeat the first or the last.
    pub frames: Range<usize>,
    /// The row of `features` that is at time 0.
    pub origin: i64,
    pub ivector: &'a [f32],
    /// Seeds the noise. It is the same for all chunks of an utterance.
    pub seed: u64,
}

impl Source {
    /// Writes this source's row at time `t`.
    pub fn fill(&self, supply: &Supply, t: i32, row: &mut [f32]) {
        let frame = supply.origin + i64::from(t);
        match self {
            Self::Features => {
                let first = supply.frames.start as i64;
                let last = supply.frames.end as i64 - 1;
                let nearest = frame.clamp(first, last);
                row.copy_from_slice(supply.features.row(nearest as usize));
            }
            Self::Ivector => row.copy_from_slice(supply.ivector),
            Self::Absent => {}
            Self::Constant(values) => row.copy_from_slice(values),
            Self::Noise(noise, noise_id) => {
                // Each row has a generator of its own, seeded by utterance, node and frame. So the
                // noise is the same whatever the threads, the tiles and the device.
                let identity = [supply.seed, *noise_id, frame as u64];
                let seed = Random::seed_of(bytemuck::cast_slice(&identity));
                noise.fill(&mut Random::new(seed), row);
            }
        }
    }
}

impl Noise {
    fn fill(self, random: &mut Random, row: &mut [f32]) {
        match self {
            Self::Uniform => row.fill_with(|| random.uniform()),
            Self::Choose(ones) => {
                // A Fisher-Yates shuffle of the ones and zeros, done as they are written.
                for index in 0..row.len() {
                    row[index] = if index < ones { 1.0 } else { 0.0 };
                    row.swap(index, random.below(index + 1));
                }
            }
        }
    }
}
