//! Shares each frame among its likeliest Gaussians, and adds up what each Gaussian gets.
//!
//! A Gaussian's share of a frame is its *posterior*: its likelihood over the sum of all. Only a few
//! are kept, since each costs a pass over that Gaussian's tables. With `min_post` 0.025:
//!
//! ```text
//! Gaussian                         0       1       2       3
//! log-likelihood                 -50     -51     -53.5   -70
//! likelihood over the best's       1     0.368   0.030     0     3 is below 0.025 of the best
//! share of those three           0.715   0.263   0.022           2 is below 0.025 of the total
//! posterior                      0.731   0.269
//! ```

use super::IvectorOptions;

/// The f32 values in the widest vector.
const LANES: usize = 16;
/// The floor on posteriors rises for a frame of little weight, but only to this, as in Kaldi.
const MAX_POSTERIOR_FLOOR: f32 = 0.99;

/// A Gaussian that may get a share of the frame.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub gaussian: usize,
    /// At first its log-likelihood, and in the end its posterior.
    pub score: f32,
}

/// How many frames a Gaussian has got. Each counts by its share.
struct Count {
    gaussian: usize,
    frames: f64,
}

/// All that one Gaussian has got.
pub struct GaussianStats<'a> {
    pub gaussian: usize,
    /// The sum of its shares.
    pub count: f64,
    /// The sum of the frames, each times its share.
    pub sum: &'a [f64],
}

/// What each Gaussian has got of the frames since the last estimate.
///
/// Neighbouring frames mostly choose the same Gaussians. Adding them up here means that each
/// Gaussian's tables are read once for an estimate, and not once for each frame.
pub struct Occupancy {
    /// The length of a frame.
    dim: usize,
    /// Only the Gaussians that have got something, in the order in which they first did.
    counts: Vec<Count>,
    /// A row for each of `counts`.
    sums: Vec<f64>,
    /// For every Gaussian, its index in `counts`.
    slots: Vec<Option<usize>>,
    /// The latest frame's posteriors. They are kept only to reuse the memory.
    candidates: Vec<Candidate>,
}

impl Occupancy {
    pub fn new(gaussians: usize, dim: usize) -> Self {
        Self {
            dim,
            counts: Vec::new(),
            sums: Vec::new(),
            slots: vec![None; gaussians],
            candidates: Vec::new(),
        }
    }

    /// Shares out a frame that counts `weight` times, given each Gaussian's log-likelihood of it.
    #[inline(always)]
    pub fn add(
        &mut self,
        options: &IvectorOptions,
        frame: &[f32],
        log_likelihoods: &[f32],
        weight: f32,
    ) {
        if weight == 0.0 {
            return;
        }
        // `min_post` applies to the posterior times the weight.
        let floor = (options.min_post / weight.abs()).min(MAX_POSTERIOR_FLOOR);
        choose_gaussians(
            log_likelihoods,
            options.num_gselect,
            floor,
            &mut self.candidates,
        );
        for index in 0..self.candidates.len() {
            let Candidate { gaussian, score } = self.candidates[index];
            self.add_share(gaussian, frame, score * (options.posterior_scale * weight));
        }
    }

    /// Gives one Gaussian a share of a frame.
    #[inline(always)]
    pub fn add_share(&mut self, gaussian: usize, frame: &[f32], share: f32) {
        let slot = *self.slots[gaussian].get_or_insert_with(|| {
            self.counts.push(Count {
                gaussian,
                frames: 0.0,
            });
            self.sums.resize(self.counts.len() * self.dim, 0.0);
            self.counts.len() - 1
        });
        let share = f64::from(share);
        self.counts[slot].frames += share;
        for (sum, &value) in self.sums[slot * self.dim..].iter_mut().zip(frame) {
            *sum += share * f64::from(value);
        }
    }

    /// The Gaussians that have got something.
    pub fn gaussians(&self) -> impl Iterator<Item = GaussianStats<'_>> {
        let with_sums = self.counts.iter().zip(self.sums.chunks_exact(self.dim));
        with_sums.map(|(count, sum)| GaussianStats {
            gaussian: count.gaussian,
            count: count.frames,
            sum,
        })
    }

    /// Forgets all frames.
    pub fn clear(&mut self) {
        for count in self.counts.drain(..) {
            self.slots[count.gaussian] = None;
        }
        self.sums.clear();
    }
}

/// Replaces `chosen` by a frame's likeliest Gaussians and their posteriors, with the best first.
/// They are at most `max_count`, and none but the first is below `floor`.
///
/// Returns the frame's log-likelihood under these Gaussians.
#[inline(always)]
pub fn choose_gaussians(
    log_likelihoods: &[f32],
    max_count: usize,
    floor: f32,
    chosen: &mut Vec<Candidate>,
) -> f32 {
    let best = maximum(log_likelihoods);
    find_candidates(log_likelihoods, best + floor.ln(), chosen);
    let total = to_posteriors(chosen, best, max_count, floor);
    best + total.ln()
}

/// The greatest value that is not NaN. Each lane keeps its own, so that the loop runs on vectors.
#[inline(always)]
fn maximum(values: &[f32]) -> f32 {
    let greater = |best: f32, value: f32| if value > best { value } else { best };
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut lane_maxima = [f32::NEG_INFINITY; LANES];
    for group in groups {
        for lane in 0..LANES {
            lane_maxima[lane] = greater(lane_maxima[lane], group[lane]);
        }
    }
    let remaining = rest.iter().copied().chain(lane_maxima);
    remaining.fold(f32::NEG_INFINITY, greater)
}

/// Replaces `candidates` by the Gaussians whose log-likelihood is above `cutoff`.
#[inline(always)]
fn find_candidates(log_likelihoods: &[f32], cutoff: f32, candidates: &mut Vec<Candidate>) {
    candidates.clear();
    for (group_index, group) in log_likelihoods.chunks(LANES).enumerate() {
        // Few pass, so most groups are ruled out whole. `any` would stop early, and a loop with an
        // exit does not run on vectors.
        let has_candidate = group
            .iter()
            .fold(false, |any, &score| any | (score > cutoff));
        if !has_candidate {
            continue;
        }
        for (lane, &score) in group.iter().enumerate() {
            if score > cutoff {
                let gaussian = group_index * LANES + lane;
                candidates.push(Candidate { gaussian, score });
            }
        }
    }
    // If the log-likelihoods are huge, the cutoff rounds to the best of them and none passes.
    if candidates.is_empty() {
        for (gaussian, &score) in log_likelihoods.iter().enumerate() {
            if score.is_finite() {
                candidates.push(Candidate { gaussian, score });
            }
        }
    }
}

/// Turns log-likelihoods, of which `best` is the greatest, into posteriors that add up to 1.
///
/// It keeps at most `max_count` candidates, and drops those whose posterior is below `floor`. The
/// best one always stays. Returns the sum of the kept likelihoods, over that of the best.
#[inline(always)]
fn to_posteriors(candidates: &mut Vec<Candidate>, best: f32, max_count: usize, floor: f32) -> f32 {
    candidates.sort_unstable_by(|left, right| right.score.total_cmp(&left.score));
    candidates.truncate(max_count);
    for candidate in candidates.iter_mut() {
        candidate.score = (candidate.score - best).exp();
    }
    let mut total: f32 = candidates.iter().map(|candidate| candidate.score).sum();
    let cutoff = floor * total;
    while candidates.len() > 1
        && let Some(worst) = candidates.pop_if(|worst| worst.score < cutoff)
    {
        total -= worst.score;
    }
    for candidate in candidates {
        candidate.score *= total.recip();
    }
    total
}
