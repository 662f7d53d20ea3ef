//! Codes in equal steps over one range of values.

use crate::error::{Result, ensure};

/// Kaldi rounds to a code by adding this, not 0.5, and truncating.
const ROUNDING: f64 = 0.499;

/// Code 0 stands for `min`, and the largest code for `min + range`.
#[derive(Clone, Copy)]
pub struct Scale {
    pub min: f32,
    pub range: f32,
}

impl Scale {
    pub fn new(min: f32, range: f32) -> Self {
        Self { min, range }
    }

    /// From the least of `values` to the greatest. Fails if that range is infinite.
    pub fn spanning(values: &[f32]) -> Result<Self> {
        let min = values.iter().copied().fold(f32::INFINITY, f32::min);
        let mut max = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if max == min {
            // Encoding divides by the range, so it must not be 0.
            max = (f64::from(min) + (1.0 + f64::from(min.abs()))) as f32;
        }
        let range = max - min;
        ensure!(
            range.is_finite(),
            "cannot compress values from {min} to {max}"
        );
        Ok(Self { min, range })
    }

    pub fn encode_u8(self, value: f32) -> u8 {
        self.encode(value, u8::MAX.into()) as u8
    }

    pub fn encode_u16(self, value: f32) -> u16 {
        self.encode(value, u16::MAX)
    }

    /// The nearest code. A value outside the range gets the first or the last.
    fn encode(self, value: f32, largest_code: u16) -> u16 {
        let fraction = ((value - self.min) / self.range).clamp(0.0, 1.0);
        (f64::from(fraction * f32::from(largest_code)) + ROUNDING) as u16
    }

    /// The values of a `CM2` or `CM3` matrix.
    pub fn decode_all<Code: Copy + Into<f32>>(self, codes: &[Code], largest_code: u16) -> Vec<f32> {
        let step = (f64::from(self.range) * (1.0 / f64::from(largest_code))) as f32;
        codes
            .iter()
            .map(|&code| self.min + code.into() * step)
            .collect()
    }

    /// One value of a `CM` column's header. Unlike [`decode_all`](Self::decode_all), it computes
    /// the step in f32.
    pub fn decode_quantile(self, code: u16) -> f32 {
        let step = self.range * (1.0 / f32::from(u16::MAX));
        self.min + step * f32::from(code)
    }
}
