//! Seeded random numbers (SplitMix64): the same on every platform and in every release.

use std::f32::consts::TAU;

/// The state advances by this: 2^64 divided by the golden ratio.
const STATE_STEP: u64 = 0x9e37_79b9_7f4a_7c15;
/// The multipliers with which SplitMix64 scrambles a state into an output.
const FIRST_MULTIPLIER: u64 = 0xbf58_476d_1ce4_e5b9;
const SECOND_MULTIPLIER: u64 = 0x94d0_49bb_1331_11eb;

pub(crate) struct Random {
    state: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    /// Hashes `bytes`, such as an utterance's key, into a seed.
    pub fn seed_of(bytes: &[u8]) -> u64 {
        let mut seed = 0;
        for &byte in bytes {
            seed = Self::new(seed ^ u64::from(byte)).next();
        }
        seed
    }

    /// 64 random bits.
    pub fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(STATE_STEP);
        let mut bits = self.state;
        bits = (bits ^ (bits >> 30)).wrapping_mul(FIRST_MULTIPLIER);
        bits = (bits ^ (bits >> 27)).wrapping_mul(SECOND_MULTIPLIER);
        bits ^ (bits >> 31)
    }

    /// A number in `0..bound`. Panics if `bound` is zero.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    /// A number strictly between 0 and 1: the middle of one of 2^23 equal intervals.
    pub fn uniform(&mut self) -> f32 {
        /// The most with which an f32 still holds each middle exactly.
        const BITS: u32 = 23;
        let interval = self.next() >> (u64::BITS - BITS);
        (interval as f32 + 0.5) / (1 << BITS) as f32
    }

    /// A sample of the standard normal distribution, by the Box-Muller transform.
    pub fn gaussian(&mut self) -> f32 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        let angle = TAU * self.uniform();
        radius * angle.cos()
    }

    /// `len` normal samples with a mean of zero and this standard `deviation`.
    pub fn gaussians(&mut self, len: usize, deviation: f32) -> Vec<f32> {
        (0..len).map(|_| deviation * self.gaussian()).collect()
    }
}
