//! The nodes whose rows come from outside the graph.

use std::ops::Range;

use crate::matrix::Matrix;
use crate::random::Random;

#[derive(Clone, PartialEq)]
pub enum Source {
    /// Computable at the supplied times.
    Features,
    /// Computable at time 0.
    Ivector,
    /// An input that nobody supplies.
    Absent,
    Constant(Vec<f32>),
    /// With a number that tells it from the model's other noises.
    Noise(Noise, u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Noise {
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
    /// The row at time 0.
    pub origin: i64,
    pub ivector: &'a [f32],
    pub seed: u64,
}

impl Source {
    pub fn fill(&self, supply: &Supply, t: i32, row: &mut [f32]) {
        let frame = supply.origin + i64::from(t);
        match self {
            Self::Features => {
                let nearest = frame.clamp(supply.frames.start as i64, supply.frames.end as i64 - 1);
                row.copy_from_slice(supply.features.row(nearest as usize));
            }
            Self::Ivector => row.copy_from_slice(supply.ivector),
            Self::Absent => {}
            Self::Constant(values) => row.copy_from_slice(values),
            Self::Noise(noise, stream) => {
                // By key and frame, so that threads, tiles and devices all see the same noise.
                let mut random = Random::new(Random::seed_of(bytemuck::cast_slice(&[
                    supply.seed,
                    *stream,
                    frame as u64,
                ])));
                match *noise {
                    Noise::Uniform => row.fill_with(|| random.uniform()),
                    Noise::Choose(count) => {
                        for index in 0..row.len() {
                            row[index] = f32::from(index < count);
                            row.swap(index, random.below(index + 1));
                        }
                    }
                }
            }
        }
    }
}
