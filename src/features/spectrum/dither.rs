//! Dither: a little Gaussian noise on each sample, which keeps the logarithm of silence finite.
//!
//! A frame needs hundreds of values, and computing each would cost more than the rest of the frame.
//! So they are drawn at random from a fixed table.

use std::sync::LazyLock;

use crate::random::Random;

/// The table takes 16 KiB, and so stays in the first-level cache. Changing its size would change
/// the noise, and so the features.
const TABLE_LEN: usize = 1 << 12;
/// One random number of 64 bits gives this many indices of 16 bits.
const INDICES_PER_DRAW: usize = 4;

/// Gaussian values. They come in pairs of opposite sign, which makes their mean exactly 0, and they
/// are scaled to a variance of 1.
static GAUSSIANS: LazyLock<[f32; TABLE_LEN]> = LazyLock::new(|| {
    let values = Random::new(0).gaussians(TABLE_LEN / 2, 1.0);
    let sum_of_squares: f32 = values.iter().map(|value| value * value).sum();
    let deviation = (sum_of_squares / values.len() as f32).sqrt();
    let mut table = [0.0; TABLE_LEN];
    for (pair, value) in table.as_chunks_mut::<2>().0.iter_mut().zip(values) {
        *pair = [value / deviation, -value / deviation];
    }
    table
});

/// Adds noise with this standard deviation to each sample.
pub fn add_noise(samples: &mut [f32], deviation: f32, random: &mut Random) {
    let gaussians = &*GAUSSIANS;
    let mut add_one_draw = |group: &mut [f32]| {
        let indices: [u16; INDICES_PER_DRAW] = bytemuck::cast(random.next());
        for (sample, index) in group.iter_mut().zip(indices) {
            *sample += deviation * gaussians[usize::from(index) % TABLE_LEN];
        }
    };
    let (groups, rest) = samples.as_chunks_mut::<INDICES_PER_DRAW>();
    for group in groups {
        add_one_draw(group);
    }
    add_one_draw(rest);
}
