//! What is told of a set of numbers.

use serde::Serialize;

/// The range and the sum are those of the finite values.
#[derive(Clone, Copy)]
pub struct Tally {
    pub min: f32,
    pub max: f32,
    pub sum: f64,
    pub finite: usize,
    pub not_finite: usize,
}

impl Tally {
    pub const EMPTY: Self = Self {
        min: f32::INFINITY,
        max: f32::NEG_INFINITY,
        sum: 0.0,
        finite: 0,
        not_finite: 0,
    };

    pub fn with(mut self, values: &[f32]) -> Self {
        for &value in values {
            if value.is_finite() {
                (self.min, self.max) = (self.min.min(value), self.max.max(value));
                (self.sum, self.finite) = (self.sum + f64::from(value), self.finite + 1);
            } else {
                self.not_finite += 1;
            }
        }
        self
    }

    /// Which of `count` equal parts of the range holds `value`. The middle one, if the range is a point.
    pub fn bin(&self, value: f32, count: usize) -> usize {
        let [value, min, max] = [value, self.min, self.max].map(f64::from);
        if max > min {
            (((value - min) / (max - min) * count as f64) as usize).min(count - 1)
        } else {
            count / 2
        }
    }
}

#[derive(Serialize)]
pub struct Tensor {
    pub name: String,
    pub shape: Vec<usize>,
    pub min: f32,
    pub max: f32,
    pub nan_or_infinite: usize,
    #[serde(skip)]
    pub histogram: Vec<usize>,
}

impl Tensor {
    pub const BINS: usize = 41;

    pub fn new(name: String, shape: Vec<usize>, values: &[f32]) -> Self {
        let (tally, mut histogram) = (Tally::EMPTY.with(values), vec![0; Self::BINS]);
        values
            .iter()
            .filter(|value| value.is_finite())
            .for_each(|&value| histogram[tally.bin(value, Self::BINS)] += 1);
        Self {
            name,
            shape,
            min: tally.min,
            max: tally.max,
            nan_or_infinite: tally.not_finite,
            histogram,
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}
