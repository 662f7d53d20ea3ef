//! Gaussian noise from a table, since a frame needs hundreds of values and none of them needs to be fresh.

use std::sync::LazyLock;

use crate::random::Random;

const VALUES: usize = 1 << 12;

/// With a mean of exactly 0 and a variance of exactly 1.
static GAUSSIANS: LazyLock<[f32; VALUES]> = LazyLock::new(|| {
    let half = Random::new(0).gaussians(VALUES / 2, 1.0);
    let deviation = (half.iter().map(|x| x * x).sum::<f32>() / half.len() as f32).sqrt();
    std::array::from_fn(|index| {
        half[index / 2]
            / if index % 2 == 0 {
                deviation
            } else {
                -deviation
            }
    })
});

pub fn add_noise(samples: &mut [f32], deviation: f32, random: &mut Random) {
    let gaussians = &*GAUSSIANS;
    let mut add = |samples: &mut [f32]| {
        let draws: [u16; 4] = bytemuck::cast(random.next());
        for (sample, draw) in samples.iter_mut().zip(draws) {
            *sample += deviation * gaussians[usize::from(draw) % VALUES];
        }
    };
    let (fours, rest) = samples.as_chunks_mut::<4>();
    fours.iter_mut().for_each(|four| add(four));
    add(rest);
}
