//! Turns a pitch track into the features that models take.

use super::{ProcessingOptions, TrackPoint};
use crate::random::Random;

/// Makes the features of one utterance, in order.
pub struct Processor {
    options: ProcessingOptions,
    noise: Random,
    /// The frame of the track that is processed next.
    next: usize,
}

/// Sums over frames, each weighted by the probability that it is voiced.
#[derive(Clone, Copy, Default)]
struct VoicedSums {
    weight: f64,
    log_pitch: f64,
}

impl Processor {
    /// `key` seeds the noise.
    pub fn new(options: &ProcessingOptions, key: &[u8]) -> Self {
        Self {
            options: options.clone(),
            noise: Random::new(Random::seed_of(key)),
            next: 0,
        }
    }

    /// The first frame of the track that the features still to come depend on.
    pub fn first_needed(&self) -> usize {
        let options = &self.options;
        let reach = options.normalization_left_context.max(options.delta_window);
        self.next.saturating_sub(reach.into())
    }

    /// Appends the features that `track` completes. It begins at [`first_needed`](Self::first_needed).
    pub fn process(&mut self, track: &[TrackPoint], has_ended: bool, out: &mut Vec<f32>) {
        let first = self.first_needed();
        let mut end = track.len();
        if !has_ended {
            end = end.saturating_sub(self.options.normalization_right_context.into());
        }
        let log_pitches: Vec<f32> = track.iter().map(|point| point.hertz.ln()).collect();
        let sums = running_sums(track, &log_pitches);

        for frame in self.next - first..end {
            let options = &self.options;
            let row_start = out.len();
            if options.add_pov_feature {
                out.push(
                    options.pov_scale * voicing_feature(track[frame].nccf) + options.pov_offset,
                );
            }
            if options.add_normalized_log_pitch {
                out.push(
                    options.pitch_scale * (log_pitches[frame] - self.local_mean(&sums, frame)),
                );
            }
            if options.add_delta_pitch {
                let noise = options.delta_pitch_noise_stddev * self.noise.gaussian();
                let slope = slope(&log_pitches, frame, options.delta_window.into());
                out.push(options.delta_pitch_scale * (slope + noise));
            }
            if options.add_raw_log_pitch {
                out.push(log_pitches[frame]);
            }
            if self.next == 0 {
                let row = row_start..out.len();
                for _ in 0..options.delay {
                    out.extend_from_within(row.clone());
                }
            }
            self.next += 1;
        }
    }

    /// The mean log pitch of the voiced frames around one.
    fn local_mean(&self, sums: &[VoicedSums], frame: usize) -> f32 {
        let first = frame.saturating_sub(self.options.normalization_left_context.into());
        let end = frame + 1 + usize::from(self.options.normalization_right_context);
        let before = sums[first];
        let through = sums[end.min(sums.len() - 1)];
        ((through.log_pitch - before.log_pitch) / (through.weight - before.weight)) as f32
    }
}

/// Entry `n` has the sums of the first `n` frames.
fn running_sums(track: &[TrackPoint], log_pitches: &[f32]) -> Vec<VoicedSums> {
    let mut total = VoicedSums::default();
    let mut sums = vec![total];
    for (point, &log_pitch) in track.iter().zip(log_pitches) {
        let weight = f64::from(voicing_probability(point.nccf));
        total.weight += weight;
        total.log_pitch += weight * f64::from(log_pitch);
        sums.push(total);
    }
    sums
}

/// The least-squares slope over `reach` frames on each side. The first and last frames repeat.
fn slope(values: &[f32], frame: usize, reach: usize) -> f32 {
    let mut rise = 0.0;
    let mut spread = 0.0;
    for distance in 1..=reach {
        let after = values[(frame + distance).min(values.len() - 1)];
        let before = values[frame.saturating_sub(distance)];
        rise += distance as f32 * (after - before);
        spread += 2.0 * (distance as f32).powi(2);
    }
    rise / spread
}

// The numbers in these two functions are the fits of Ghahremani and others, "A pitch extraction
// algorithm tuned for automatic speech recognition", 2014.

/// Warps the NCCF so that its values are spread roughly like a Gaussian's.
fn voicing_feature(nccf: f32) -> f32 {
    ((1.0001 - f64::from(nccf.clamp(-1.0, 1.0))).powf(0.15) - 1.0) as f32
}

fn voicing_probability(nccf: f32) -> f32 {
    let size = nccf.abs().min(1.0);
    let log_odds = -5.2 + 5.4 * (7.5 * (size - 1.0)).exp() + 4.8 * size
        - 2.0 * (-10.0 * size).exp()
        + 4.2 * (20.0 * (size - 1.0)).exp();
    1.0 / (1.0 + (-log_odds).exp())
}
