//! The triangular filters. They are worked out in f32, as Kaldi's are, since their rounding shows in the features.

use super::options::SpectrumOptions;
use crate::error::{Result, ensure, ensure_option};
use crate::limits;
use crate::log::option_warning;
use crate::matrix::Matrix;

fn to_mel(hertz: f32) -> f32 {
    1127.0 * (1.0 + hertz / 700.0).ln()
}

fn to_hertz(mel: f32) -> f32 {
    700.0 * ((mel / 1127.0).exp() - 1.0)
}

/// Divides frequencies by the factor between two bends, and joins those to the ends of the range with straight lines.
struct Warp {
    range: (f32, f32),
    bends: (f32, f32),
    scale: f32,
}

impl Warp {
    fn new(options: &SpectrumOptions, range @ (low, high): (f32, f32)) -> Result<Self> {
        let SpectrumOptions {
            vtln_warp: factor,
            vtln_low,
            vtln_high,
            ..
        } = *options;
        let vtln_high = if vtln_high < 0.0 {
            vtln_high + 0.5 * options.sample_frequency
        } else {
            vtln_high
        };
        ensure!(
            factor > 0.0 && factor.is_finite(),
            "a VTLN warp factor must be positive, not {factor}"
        );
        ensure_option!(
            low < vtln_low && vtln_low < vtln_high && vtln_high < high,
            "`vtln_low` and `vtln_high` ({vtln_low} and {vtln_high} Hz) must lie in order between `low_freq` and \
             `high_freq` ({low} and {high} Hz)"
        );
        Ok(Self {
            range,
            bends: (vtln_low * factor.max(1.0), vtln_high * factor.min(1.0)),
            scale: 1.0 / factor,
        })
    }

    fn apply(&self, hertz: f32) -> f32 {
        let Self {
            range: (low, high),
            bends: (lower, upper),
            scale,
        } = *self;
        if hertz < low || hertz > high {
            hertz
        } else if hertz < lower {
            low + (scale * lower - low) / (lower - low) * (hertz - low)
        } else if hertz < upper {
            scale * hertz
        } else {
            high + (high - scale * upper) / (high - upper) * (hertz - high)
        }
    }
}

/// A row for each filter, and a column for each frequency of a transform of `padded` samples, short of the highest.
pub fn filters(options: &SpectrumOptions, padded: usize) -> Result<Matrix> {
    let (bins, nyquist, low) = (
        options.num_mel_bins,
        0.5 * options.sample_frequency,
        options.low_freq,
    );
    let high = if options.high_freq > 0.0 {
        options.high_freq
    } else {
        nyquist + options.high_freq
    };
    ensure_option!(
        0.0 <= low && low < high && high <= nyquist,
        "`low_freq` and `high_freq` ({low} and {high} Hz) must lie in order from 0 to half the sample rate ({nyquist} Hz)"
    );
    let most = (limits::DERIVED_ENTRIES / padded).min(limits::DERIVED_ENTRIES.isqrt());
    ensure_option!(
        (3..=most).contains(&bins),
        "`num_mel_bins` must be 3 to the limit of {most} for frames of this length, not {bins}"
    );
    let warp = (options.vtln_warp != 1.0)
        .then(|| Warp::new(options, (low, high)))
        .transpose()?;
    let (start, step) = (
        to_mel(low),
        (to_mel(high) - to_mel(low)) / (bins + 1) as f32,
    );
    let corner = |index: usize| {
        let mel = start + index as f32 * step;
        warp.as_ref()
            .map_or(mel, |warp| to_mel(warp.apply(to_hertz(mel))))
    };
    let corners: Vec<f32> = (0..bins + 2).map(corner).collect();
    let spacing = options.sample_frequency / padded as f32;
    let mels: Vec<f32> = (0..padded / 2)
        .map(|index| to_mel(spacing * index as f32))
        .collect();
    let filters = Matrix::from_fn(bins, mels.len(), |bin, index| {
        let (left, centre, right, mel) = (
            corners[bin],
            corners[bin + 1],
            corners[bin + 2],
            mels[index],
        );
        match left < mel && mel < right {
            true if mel <= centre => (mel - left) / (centre - left),
            true => (right - mel) / (right - centre),
            false => 0.0,
        }
    });
    let empty = filters
        .each_row()
        .filter(|filter| filter.iter().all(|&weight| weight == 0.0))
        .count();
    if empty > 0 {
        option_warning!(
            "`num_mel_bins`={bins} is too many for frames of this length: {empty} filters cover no frequency"
        );
    }
    Ok(filters)
}
