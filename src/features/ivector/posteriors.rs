//! Shares each frame among its likeliest Gaussians, and gathers the shares by Gaussian.

use super::IvectorOptions;

/// The frames since the last estimate.
pub struct Occupancy {
    dim: usize,
    /// The Gaussians that have some, each with its count. `sums` has a row for each.
    counts: Vec<(usize, f64)>,
    sums: Vec<f64>,
    /// Each Gaussian's place in `counts`.
    places: Vec<Option<usize>>,
    shares: Vec<(usize, f32)>,
}

#[inline(always)]
fn greatest(values: &[f32]) -> f32 {
    let greater = |top: f32, value: f32| if value > top { value } else { top };
    let ((groups, rest), mut tops) = (values.as_chunks::<16>(), [f32::NEG_INFINITY; 16]);
    for group in groups {
        for lane in 0..16 {
            tops[lane] = greater(tops[lane], group[lane]);
        }
    }
    rest.iter()
        .copied()
        .chain(tops)
        .fold(f32::NEG_INFINITY, greater)
}

/// The posteriors of the `most` likeliest Gaussians, without those under `least`, scaled to add up to 1.
#[inline(always)]
fn select(likelihoods: &[f32], most: usize, least: f32, shares: &mut Vec<(usize, f32)>) {
    let top = greatest(likelihoods);
    let cutoff = top + least.ln();
    shares.clear();
    // Few pass, so whole groups are ruled out on vectors.
    for (group, values) in likelihoods.chunks(16).enumerate() {
        if values
            .iter()
            .fold(false, |any, &value| any | (value > cutoff))
        {
            shares.extend(
                (16 * group..)
                    .zip(values.iter().copied())
                    .filter(|&(_, value)| value > cutoff),
            );
        }
    }
    if shares.is_empty() {
        shares.extend(
            likelihoods
                .iter()
                .copied()
                .enumerate()
                .filter(|(_, value)| value.is_finite()),
        );
    }
    shares.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    shares.truncate(most);
    shares
        .iter_mut()
        .for_each(|(_, value)| *value = (*value - top).exp());
    let mut total: f32 = shares.iter().map(|(_, share)| share).sum();
    let cutoff = least * total;
    while let [_, .., (_, last)] = shares[..]
        && last < cutoff
    {
        total -= last;
        shares.pop();
    }
    shares
        .iter_mut()
        .for_each(|(_, share)| *share *= total.recip());
}

impl Occupancy {
    pub fn new(gaussians: usize, dim: usize) -> Self {
        Self {
            dim,
            counts: Vec::new(),
            sums: Vec::new(),
            places: vec![None; gaussians],
            shares: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn add(
        &mut self,
        options: &IvectorOptions,
        frame: &[f32],
        likelihoods: &[f32],
        weight: f32,
    ) {
        if weight == 0.0 {
            return;
        }
        select(
            likelihoods,
            options.num_gselect,
            (options.min_post / weight.abs()).min(0.99),
            &mut self.shares,
        );
        for &(gaussian, share) in &self.shares {
            let place = *self.places[gaussian].get_or_insert_with(|| {
                self.counts.push((gaussian, 0.0));
                self.sums.resize(self.counts.len() * self.dim, 0.0);
                self.counts.len() - 1
            });
            let share = f64::from(share * (options.posterior_scale * weight));
            self.counts[place].1 += share;
            self.sums[place * self.dim..]
                .iter_mut()
                .zip(frame)
                .for_each(|(sum, &x)| *sum += share * f64::from(x));
        }
    }

    /// Each Gaussian with its count and the weighted sum of its frames.
    pub fn gaussians(&self) -> impl Iterator<Item = (usize, f64, &[f64])> {
        self.counts
            .iter()
            .zip(self.sums.chunks_exact(self.dim))
            .map(|(&(gaussian, count), sum)| (gaussian, count, sum))
    }

    pub fn clear(&mut self) {
        self.counts
            .drain(..)
            .for_each(|(gaussian, _)| self.places[gaussian] = None);
        self.sums.clear();
    }
}
