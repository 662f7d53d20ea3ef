//! From the spectra of some frames to their features. Only this step differs between the kinds.

use std::f64::consts::{PI, SQRT_2};

use super::mel;
use super::options::{FeatureOptions, MfccOptions, PlpOptions};
use super::plp::{LinearPrediction, equal_loudness};
use crate::cpu::{self, Isa, RowsMut};
use crate::error::{Result, ensure_option};
use crate::features::Projection;
use crate::matrix::Matrix;
use crate::ops::{Layout, Stage, Unary};
use crate::tuning;

/// The floor keeps the logarithm of silence finite.
fn floored_log() -> [Unary; 2] {
    [Unary::floor(f32::EPSILON), Unary::Log]
}

/// A kind of features, with its tables. `filters` are the mel filters, with any logarithm after them.
pub enum Output {
    /// The Fourier transform itself.
    RawFft {
        dim: usize,
    },
    Spectrogram {
        dim: usize,
    },
    Fbank {
        filters: Projection,
        dim: usize,
        /// 1 if the energy comes before the filters.
        first_column: usize,
    },
    Mfcc {
        filters: Projection,
        cosines: Projection,
    },
    Plp {
        filters: Projection,
        prediction: LinearPrediction,
    },
}

impl Output {
    /// For a Fourier transform of `fft_len` samples.
    pub fn new(options: &FeatureOptions, fft_len: usize) -> Result<Self> {
        let mel_weights = || mel::filters(options.spectrum(), fft_len);
        Ok(match options {
            FeatureOptions::Spectrogram(spectrogram) if spectrogram.return_raw_fft => {
                Self::RawFft { dim: fft_len }
            }
            FeatureOptions::Spectrogram(_) => Self::Spectrogram {
                dim: fft_len / 2 + 1,
            },
            FeatureOptions::Fbank(fbank) => Self::Fbank {
                filters: pack_filters(&mel_weights()?, fbank.use_log_fbank)?,
                dim: fbank.spectrum.num_mel_bins + usize::from(fbank.use_energy),
                first_column: usize::from(fbank.use_energy && !fbank.spectrum.htk_compat),
            },
            FeatureOptions::Mfcc(mfcc) => Self::Mfcc {
                filters: pack_filters(&mel_weights()?, true)?,
                cosines: Projection::new(&cosines(mfcc)?, Vec::new())?,
            },
            FeatureOptions::Plp(plp) => Self::Plp {
                filters: pack_filters(&as_heard(mel_weights()?, plp)?, false)?,
                prediction: LinearPrediction::new(plp)?,
            },
        })
    }

    /// The columns of the features.
    pub fn dim(&self) -> usize {
        match self {
            Self::RawFft { dim } | Self::Spectrogram { dim } | Self::Fbank { dim, .. } => *dim,
            Self::Mfcc { cosines, .. } => cosines.outputs,
            Self::Plp { prediction, .. } => prediction.dim(),
        }
    }

    /// The values that it takes of each frame's spectrum. The mel filters never reach the highest
    /// frequency.
    pub fn spectrum_len(&self, fft_len: usize) -> usize {
        match self {
            Self::RawFft { dim } | Self::Spectrogram { dim } => *dim,
            Self::Fbank { .. } | Self::Mfcc { .. } | Self::Plp { .. } => fft_len / 2,
        }
    }

    /// Fills each row of `features` from a row of `spectra`. The energy is left to the caller.
    ///
    /// `filtered` is for the outputs of the mel filters. The caller keeps it to reuse the memory.
    pub fn apply(&self, isa: Isa, spectra: &[f32], filtered: &mut Vec<f32>, features: &mut [f32]) {
        let frames = features.len() / self.dim();
        let mut apply_filters = |filters: &Projection| {
            filtered.resize(frames * filters.outputs, 0.0);
            filters.apply(spectra, spectra.len() / frames, filtered);
        };
        match self {
            Self::RawFft { .. } => features.copy_from_slice(spectra),
            Self::Spectrogram { dim } => {
                features.copy_from_slice(spectra);
                for function in floored_log() {
                    let rows = RowsMut::new(features, Layout::dense(frames, *dim));
                    cpu::map(isa, function, rows);
                }
            }
            Self::Fbank {
                filters,
                dim,
                first_column,
            } => {
                apply_filters(filters);
                let filtered_rows = filtered.chunks_exact(filters.outputs);
                for (row, filtered_row) in features.chunks_exact_mut(*dim).zip(filtered_rows) {
                    row[*first_column..][..filters.outputs].copy_from_slice(filtered_row);
                }
            }
            Self::Mfcc { filters, cosines } => {
                apply_filters(filters);
                cosines.apply(filtered, filters.outputs, features);
            }
            Self::Plp {
                filters,
                prediction,
            } => {
                apply_filters(filters);
                prediction.apply(filtered, filters.outputs, features);
            }
        }
    }
}

fn pack_filters(weights: &Matrix, takes_log: bool) -> Result<Projection> {
    let mut stages = Vec::new();
    if takes_log {
        stages.extend(floored_log().map(Stage::Map));
    }
    Projection::in_bands(weights, tuning::MEL_FILTERS_PER_BAND, stages)
}

/// Scales each filter by how well the ear hears its centre.
fn as_heard(mut weights: Matrix, options: &PlpOptions) -> Result<Matrix> {
    let centres = mel::centre_frequencies(&options.spectrum)?;
    for (filter, hertz) in weights.each_row_mut().zip(centres) {
        let loudness = equal_loudness(hertz);
        for weight in filter {
            *weight *= loudness;
        }
    }
    Ok(weights)
}

/// The factor by which the *lifter* scales up the cepstrum of this order.
pub fn lifter(cepstral_lifter: f32, order: usize) -> f64 {
    if cepstral_lifter == 0.0 {
        return 1.0;
    }
    let strength = f64::from(cepstral_lifter);
    1.0 + 0.5 * strength * (PI * order as f64 / strength).sin()
}

/// The discrete cosine transform, with a row for each cepstrum and a column for each mel filter.
///
/// Two later steps of Kaldi's are folded into it. One is the lifter. The other is that with
/// `htk_compat`, cepstrum 0 comes last and is larger by the root of 2.
pub fn cosines(options: &MfccOptions) -> Result<Matrix> {
    let count = options.num_ceps;
    let filters = options.spectrum.num_mel_bins;
    let htk_compat = options.spectrum.htk_compat;
    ensure_option!(
        (1..=filters).contains(&count),
        "`num_ceps` must be 1 to `num_mel_bins`, which is {filters}, not {count}"
    );
    Ok(Matrix::from_fn(count, filters, |row, filter| {
        let order = if htk_compat { (row + 1) % count } else { row };
        let gain = if order == 0 && !htk_compat {
            1.0
        } else {
            SQRT_2
        };
        let normaliser = gain / (filters as f64).sqrt();
        let lift = lifter(options.cepstral_lifter, order);
        let angle = PI / filters as f64 * (filter as f64 + 0.5) * order as f64;
        (lift * normaliser * angle.cos()) as f32
    }))
}
