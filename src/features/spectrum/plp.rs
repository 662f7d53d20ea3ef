//! Perceptual linear prediction (PLP): cepstra of a smooth curve that is fitted to the mel filters.
//!
//! With Kaldi's defaults, the filters' outputs for one frame go through these steps:
//!
//! ```text
//! 23 loudnesses        weight each filter by how well the ear hears it, and take the cube root
//! 13 autocorrelations  take the inverse cosine transform, as if those were a power spectrum
//! 12 coefficients      fit a filter that predicts each sample from the 12 before it
//! 13 cepstra           of that filter; cepstrum 0 is the log of what it fails to predict
//! ```

use std::f64::consts::PI;

use super::options::PlpOptions;
use super::output::lifter;
use crate::error::{Result, ensure_option};
use crate::features::Projection;
use crate::limits;
use crate::matrix::Matrix;

/// Each further coefficient leaves at least this share of the error, so that a signal which can be
/// predicted exactly does not lead to a division by zero.
const MIN_ERROR_SHARE: f64 = 1e-5;

/// How well the ear hears this frequency, by Hermansky's curve of equal loudness.
pub fn equal_loudness(hertz: f32) -> f32 {
    let square = hertz * hertz;
    let low_cut = square / (square + 1.6e5);
    let high_boost = (square + 1.44e6) / (square + 9.61e6);
    low_cut * low_cut * high_boost
}

/// The steps after the mel filters, whose weights already hold [`equal_loudness`].
pub struct LinearPrediction {
    compress_factor: f32,
    to_autocorrelation: Projection,
    /// The factor of each cepstrum: its lifter, times `cepstral_scale`.
    gains: Vec<f64>,
    puts_first_last: bool,
}

impl LinearPrediction {
    pub fn new(options: &PlpOptions) -> Result<Self> {
        let order = options.lpc_order;
        let count = options.num_ceps;
        // The fit takes a step for each pair of coefficients.
        let max_order = limits::DERIVED_ENTRIES.isqrt();
        ensure_option!(
            (1..=max_order).contains(&order),
            "`lpc_order` must be 1 to the limit of {max_order}, not {order}"
        );
        ensure_option!(
            (1..=order + 1).contains(&count),
            "`num_ceps` must be 1 to one more than `lpc_order`, which is {order}, not {count}"
        );
        let cosines = inverse_cosines(order + 1, options.spectrum.num_mel_bins);
        let scale = f64::from(options.cepstral_scale);
        let gain_of = |cepstrum| scale * lifter(options.cepstral_lifter, cepstrum);
        Ok(Self {
            compress_factor: options.compress_factor,
            to_autocorrelation: Projection::new(&cosines, Vec::new())?,
            gains: (0..count).map(gain_of).collect(),
            puts_first_last: options.spectrum.htk_compat,
        })
    }

    /// The cepstra of a frame.
    pub fn dim(&self) -> usize {
        self.gains.len()
    }

    /// Fills each row of `features` from a row of `filtered`, which is overwritten.
    pub fn apply(&self, filtered: &mut [f32], filter_count: usize, features: &mut [f32]) {
        for value in filtered.iter_mut() {
            *value = value.powf(self.compress_factor);
        }
        let lags = self.to_autocorrelation.outputs;
        let mut autocorrelations = vec![0.0; filtered.len() / filter_count * lags];
        self.to_autocorrelation
            .apply(filtered, filter_count, &mut autocorrelations);

        let mut predictor = Predictor::default();
        let mut cepstra = vec![0.0; self.dim()];
        let rows = features.chunks_exact_mut(self.dim());
        for (row, autocorrelation) in rows.zip(autocorrelations.chunks_exact(lags)) {
            predictor.fit(autocorrelation);
            predictor.write_cepstra(&mut cepstra);
            for ((out, cepstrum), gain) in row.iter_mut().zip(&cepstra).zip(&self.gains) {
                *out = (cepstrum * gain) as f32;
            }
            if self.puts_first_last {
                row.rotate_left(1);
            }
        }
    }
}

/// The inverse cosine transform, with a row for each lag and a column for each filter.
///
/// The filters are points of a spectrum that also has one at each end, at 0 Hz and at half the
/// sample rate. Those two repeat their neighbours, and count half.
fn inverse_cosines(lags: usize, filters: usize) -> Matrix {
    let last_point = filters + 1;
    Matrix::from_fn(lags, filters, |lag, filter| {
        let cosine_at = |point: usize| (PI * (lag * point) as f64 / last_point as f64).cos();
        let mut weight = cosine_at(filter + 1);
        if filter == 0 {
            weight += 0.5 * cosine_at(0);
        }
        if filter == filters - 1 {
            weight += 0.5 * cosine_at(last_point);
        }
        (weight / last_point as f64) as f32
    })
}

/// A filter that predicts a sample as a weighted sum of those before it.
#[derive(Default)]
struct Predictor {
    /// The weight of the sample before, of the one before that, and so on.
    weights: Vec<f64>,
    /// The mean square of what it fails to predict.
    error: f64,
    /// The weights before the latest was added. They are kept only to reuse the memory.
    previous: Vec<f64>,
}

impl Predictor {
    /// Finds the best weights by the Levinson-Durbin recursion, which adds one at a time.
    fn fit(&mut self, autocorrelation: &[f32]) {
        self.weights.clear();
        self.error = autocorrelation[0].into();
        for lag in 1..autocorrelation.len() {
            let mut unexplained = f64::from(autocorrelation[lag]);
            for (weight, &value) in self.weights.iter().zip(autocorrelation[..lag].iter().rev()) {
                unexplained -= weight * f64::from(value);
            }
            // Digital silence has no error to begin with. Kaldi divides by it, and gives NaN.
            let reflection = if self.error == 0.0 {
                0.0
            } else {
                unexplained / self.error
            };
            self.error *= (1.0 - reflection * reflection).max(MIN_ERROR_SHARE);

            self.previous.clone_from(&self.weights);
            for (weight, mirrored) in self.weights.iter_mut().zip(self.previous.iter().rev()) {
                *weight -= reflection * mirrored;
            }
            self.weights.push(reflection);
        }
    }

    /// Fills `cepstra`, which may be one longer than the weights.
    fn write_cepstra(&self, cepstra: &mut [f64]) {
        // Kaldi puts its floor on the logarithm, so this cepstrum is never negative.
        cepstra[0] = self.error.ln().max(f32::MIN_POSITIVE.into());
        for order in 1..cepstra.len() {
            let term =
                |lower: usize| lower as f64 * cepstra[lower] * self.weights[order - lower - 1];
            let from_lower: f64 = (1..order).map(term).sum();
            cepstra[order] = self.weights[order - 1] + from_lower / order as f64;
        }
    }
}
