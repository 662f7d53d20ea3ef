//! The mel filters: triangles over the spectrum, evenly spaced on the mel scale of pitch.
//!
//! Each filter rises from one *corner* to the next, and falls to the one after. So three filters
//! have five corners, from `low_freq` to `high_freq`:
//!
//! ```text
//!          /\  /\  /\
//!         /  \/  \/  \
//!        /   /\  /\   \
//!       /   /  \/  \   \
//! corner 0  1   2   3   4
//! ```
//!
//! All is worked out in f32 as in Kaldi, since the rounding shows in the features.

use super::options::SpectrumOptions;
use crate::error::{Result, ensure, ensure_option};
use crate::limits;
use crate::log::option_warning;
use crate::matrix::Matrix;

/// The two constants that define the mel scale. It is nearly linear below the knee, and nearly
/// logarithmic above.
const MELS_PER_LOG: f32 = 1127.0;
const KNEE_HERTZ: f32 = 700.0;
/// Kaldi refuses fewer.
const MIN_FILTERS: usize = 3;

fn to_mel(hertz: f32) -> f32 {
    MELS_PER_LOG * (1.0 + hertz / KNEE_HERTZ).ln()
}

fn to_hertz(mel: f32) -> f32 {
    KNEE_HERTZ * ((mel / MELS_PER_LOG).exp() - 1.0)
}

/// The frequencies that the filters cover, in Hz.
#[derive(Clone, Copy)]
struct Band {
    low: f32,
    high: f32,
}

impl Band {
    fn new(options: &SpectrumOptions) -> Result<Self> {
        let nyquist = 0.5 * options.sample_frequency;
        let low = options.low_freq;
        let high = if options.high_freq > 0.0 {
            options.high_freq
        } else {
            nyquist + options.high_freq
        };
        ensure_option!(
            0.0 <= low && low < high && high <= nyquist,
            "`low_freq` and `high_freq` ({low} and {high} Hz) must lie in order from 0 to half the \
             sample rate ({nyquist} Hz)"
        );
        Ok(Self { low, high })
    }
}

/// Vocal tract length normalisation (VTLN): stretches the frequencies to suit a speaker.
///
/// Between two *bends*, a frequency is divided by the warp factor. A straight line joins each bend
/// to its end of the band, so the ends stay where they are.
struct Warp {
    band: Band,
    lower_bend: f32,
    upper_bend: f32,
    /// One over the warp factor.
    scale: f32,
}

impl Warp {
    fn new(options: &SpectrumOptions, band: Band) -> Result<Self> {
        let Band { low, high } = band;
        let factor = options.vtln_warp;
        let vtln_low = options.vtln_low;
        let vtln_high = if options.vtln_high < 0.0 {
            options.vtln_high + 0.5 * options.sample_frequency
        } else {
            options.vtln_high
        };
        ensure!(
            factor > 0.0 && factor.is_finite(),
            "a VTLN warp factor must be positive, not {factor}"
        );
        ensure_option!(
            low < vtln_low && vtln_low < vtln_high && vtln_high < high,
            "`vtln_low` and `vtln_high` ({vtln_low} and {vtln_high} Hz) must lie in order between \
             `low_freq` and `high_freq` ({low} and {high} Hz)"
        );
        // The bends lie within those two frequencies both before and after the warp.
        Ok(Self {
            band,
            lower_bend: vtln_low * factor.max(1.0),
            upper_bend: vtln_high * factor.min(1.0),
            scale: 1.0 / factor,
        })
    }

    fn apply(&self, hertz: f32) -> f32 {
        let Band { low, high } = self.band;
        if hertz < low || hertz > high {
            hertz
        } else if hertz < self.lower_bend {
            let slope = (self.scale * self.lower_bend - low) / (self.lower_bend - low);
            low + slope * (hertz - low)
        } else if hertz < self.upper_bend {
            self.scale * hertz
        } else {
            let slope = (high - self.scale * self.upper_bend) / (high - self.upper_bend);
            high + slope * (hertz - high)
        }
    }
}

/// The filters' weights, with a row for each filter. There is a column for each frequency of a
/// Fourier transform of `fft_len` samples, except the highest.
pub fn filters(options: &SpectrumOptions, fft_len: usize) -> Result<Matrix> {
    let band = Band::new(options)?;
    let count = options.num_mel_bins;
    // These filters must fit the limit, and so must a square cosine transform after them.
    let max_count = (limits::DERIVED_ENTRIES / fft_len).min(limits::DERIVED_ENTRIES.isqrt());
    ensure_option!(
        (MIN_FILTERS..=max_count).contains(&count),
        "`num_mel_bins` must be {MIN_FILTERS} to the limit of {max_count} for frames of this \
         length, not {count}"
    );
    let corners = corners(options, band)?;
    let hertz_per_column = options.sample_frequency / fft_len as f32;
    let column_mels: Vec<f32> = (0..fft_len / 2)
        .map(|column| to_mel(hertz_per_column * column as f32))
        .collect();
    let filters = Matrix::from_fn(count, column_mels.len(), |filter, column| {
        let left = corners[filter];
        let centre = corners[filter + 1];
        let right = corners[filter + 2];
        triangle(left, centre, right, column_mels[column])
    });

    let is_empty = |filter: &&[f32]| filter.iter().all(|&weight| weight == 0.0);
    let empty_count = filters.each_row().filter(is_empty).count();
    if empty_count > 0 {
        option_warning!(
            "`num_mel_bins`={count} is too many for frames of this length: {empty_count} filters \
             cover no frequency"
        );
    }
    Ok(filters)
}

/// Where each filter peaks, in Hz.
pub fn centre_frequencies(options: &SpectrumOptions) -> Result<Vec<f32>> {
    let corners = corners(options, Band::new(options)?)?;
    let centres = &corners[1..=options.num_mel_bins];
    Ok(centres.iter().copied().map(to_hertz).collect())
}

/// The corners of all filters, in mels.
fn corners(options: &SpectrumOptions, band: Band) -> Result<Vec<f32>> {
    let gaps = options.num_mel_bins + 1;
    let first = to_mel(band.low);
    let spacing = (to_mel(band.high) - first) / gaps as f32;
    let mut corners: Vec<f32> = (0..=gaps)
        .map(|index| first + index as f32 * spacing)
        .collect();
    if options.vtln_warp != 1.0 {
        let warp = Warp::new(options, band)?;
        for corner in &mut corners {
            *corner = to_mel(warp.apply(to_hertz(*corner)));
        }
    }
    Ok(corners)
}

/// The height at `mel` of a triangle that is 0 at `left` and `right`, and 1 at `centre`.
fn triangle(left: f32, centre: f32, right: f32, mel: f32) -> f32 {
    let is_inside = left < mel && mel < right;
    if !is_inside {
        0.0
    } else if mel <= centre {
        (mel - left) / (centre - left)
    } else {
        (right - mel) / (right - centre)
    }
}
