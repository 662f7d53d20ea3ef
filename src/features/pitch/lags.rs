//! How alike a frame is to itself some time later.
//!
//! That time is a *lag*, and the measure is the normalised cross-correlation function (NCCF). It is
//! near 1 where the lag is the period of a voice. It is measured at whole numbers of samples, and
//! then interpolated at the *candidates*: the lags of the pitches that are tried.

use super::TrackingOptions;
use crate::cpu::Isa;
use crate::error::{Result, ensure_option};
use crate::features::resample::LowPass;
use crate::limits;

struct Candidate {
    seconds: f32,
    /// The first of the measured lags that it is interpolated from, and the weight of each.
    first_measured: usize,
    weights: Vec<f32>,
}

/// The sizes of frames, in samples at the lowered rate, and the lags.
pub struct Lags {
    pub frame_len: usize,
    pub frame_shift: usize,
    first_lag: usize,
    last_lag: usize,
    /// From the shortest lag, which is the highest pitch.
    candidates: Vec<Candidate>,
}

/// What the NCCF of one frame is made from, for each measured lag.
pub struct Correlations {
    products: Vec<f32>,
    /// The frame's energy, times that of its shifted copy.
    energy_products: Vec<f64>,
}

impl Correlations {
    /// `ballast` is added to the energies, and so draws the NCCF of a quiet frame towards 0.
    pub fn nccf(&self, ballast: f64) -> Vec<f32> {
        let normalize = |(&product, &energies): (&f32, &f64)| {
            let norm = (energies + ballast).sqrt();
            let nccf = (f64::from(product) / norm) as f32;
            // Digital silence has no energy.
            if nccf.is_finite() { nccf } else { 0.0 }
        };
        let pairs = self.products.iter().zip(&self.energy_products);
        pairs.map(normalize).collect()
    }

    pub fn mean_energy_product(&self) -> f64 {
        self.energy_products.iter().sum::<f64>() / self.energy_products.len() as f64
    }
}

impl Lags {
    pub fn new(options: &TrackingOptions) -> Result<Self> {
        let rate = f64::from(options.resample_frequency);
        let samples_in = |milliseconds: f32| (rate * f64::from(milliseconds) / 1000.0) as usize;
        let filter = LowPass {
            cutoff: rate / 2.0,
            zero_crossings: options.upsample_filter_width.into(),
        };
        // Kaldi measures only half as far beyond the candidates as its filter reaches.
        let margin = filter.half_width() / 2.0;
        let first_lag = (rate * (1.0 / f64::from(options.max_f0) - margin)).ceil();
        ensure_option!(
            first_lag >= 0.0,
            "`max_f0` is too high for `resample_frequency`"
        );
        let mut lags = Self {
            frame_len: samples_in(options.frame_length),
            frame_shift: samples_in(options.frame_shift),
            first_lag: first_lag as usize,
            last_lag: (rate * (1.0 / f64::from(options.min_f0) + margin)) as usize,
            candidates: Vec::new(),
        };
        let limit = limits::PITCH_LAGS;
        ensure_option!(
            (1..=limit).contains(&lags.frame_len) && (1..=limit).contains(&lags.frame_shift),
            "`frame_length` and `frame_shift` must be from 1 to {limit} samples"
        );
        ensure_option!(
            (lags.first_lag..=limit).contains(&lags.last_lag),
            "the period of `min_f0` must be from {} to {limit} samples",
            lags.first_lag
        );

        let mut seconds = 1.0 / options.max_f0;
        while seconds <= 1.0 / options.min_f0 {
            ensure_option!(
                options.delta_pitch > 0.0 && lags.candidates.len() < limit,
                "`delta_pitch` gives more pitches to try than the limit of {limit}"
            );
            lags.add_candidate(seconds, filter, options.resample_frequency);
            seconds = (f64::from(seconds) * (1.0 + f64::from(options.delta_pitch))) as f32;
        }
        Ok(lags)
    }

    fn add_candidate(&mut self, seconds: f32, filter: LowPass, rate: f32) {
        let after_first_lag = seconds - self.first_lag as f32 / rate;
        let reach = filter.half_width() as f32;
        let highest = self.last_lag - self.first_lag;
        let first = ((rate * (after_first_lag - reach)).ceil() as usize).min(highest);
        let last = ((rate * (after_first_lag + reach)) as usize).min(highest);
        let weight = |lag: usize| filter.at(after_first_lag - lag as f32 / rate) / rate;
        self.candidates.push(Candidate {
            seconds,
            first_measured: first,
            weights: (first..=last).map(weight).collect(),
        });
    }

    /// The samples that a frame and all its shifted copies cover.
    pub fn span(&self) -> usize {
        self.frame_len + self.last_lag
    }

    pub fn candidates(&self) -> usize {
        self.candidates.len()
    }

    pub fn seconds(&self, candidate: usize) -> f32 {
        self.candidates[candidate].seconds
    }

    /// The NCCF at a candidate, from that at the measured lags.
    pub fn interpolate(&self, measured: &[f32], candidate: usize) -> f32 {
        let candidate = &self.candidates[candidate];
        let nearby = &measured[candidate.first_measured..];
        let terms = candidate.weights.iter().zip(nearby);
        terms.map(|(weight, nccf)| weight * nccf).sum()
    }

    /// Measures the samples of one [`span`](Self::span), after taking the frame's mean from them.
    pub fn correlate(&self, isa: Isa, samples: &mut [f32]) -> Correlations {
        let mean = samples[..self.frame_len].iter().sum::<f32>() / self.frame_len as f32;
        // Entry `n` is the energy of the first `n` samples.
        let mut energies = Vec::with_capacity(samples.len() + 1);
        let mut energy = 0.0;
        energies.push(energy);
        for sample in samples.iter_mut() {
            *sample -= mean;
            energy += f64::from(*sample).powi(2);
            energies.push(energy);
        }

        let lags = self.first_lag..=self.last_lag;
        let energy_at = |lag: usize| energies[lag + self.frame_len] - energies[lag];
        let shifted = |lag: usize| &samples[lag..][..self.frame_len];
        let mut products = Vec::new();
        isa.extend_with_dots(
            &mut products,
            lags.clone().map(|lag| (shifted(0), shifted(lag))),
        );
        Correlations {
            products,
            energy_products: lags.map(|lag| energy_at(0) * energy_at(lag)).collect(),
        }
    }
}
