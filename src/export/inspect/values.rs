//! Summaries of many numbers: their range, mean and histogram.

use serde::Serialize;

/// The range and the sum of the finite values among some floats, and how many are not finite.
#[derive(Clone, Copy)]
pub struct Statistics {
    /// Greater than `max` if there is no finite value.
    pub min: f32,
    pub max: f32,
    sum: f64,
    finite: usize,
    pub nan_or_infinite: usize,
}

impl Default for Statistics {
    fn default() -> Self {
        Self {
            min: f32::INFINITY,
            max: f32::NEG_INFINITY,
            sum: 0.0,
            finite: 0,
            nan_or_infinite: 0,
        }
    }
}

impl Statistics {
    pub fn of(values: &[f32]) -> Self {
        let mut statistics = Self::default();
        statistics.add(values);
        statistics
    }

    pub fn add(&mut self, values: &[f32]) {
        for &value in values {
            if value.is_finite() {
                self.min = self.min.min(value);
                self.max = self.max.max(value);
                self.sum += f64::from(value);
                self.finite += 1;
            } else {
                self.nan_or_infinite += 1;
            }
        }
    }

    /// `None` if there is no finite value.
    pub fn mean(&self) -> Option<f32> {
        (self.finite > 0).then(|| (self.sum / self.finite as f64) as f32)
    }

    /// Cuts the range into `bin_count` equal bins, and returns the one nearest to `value`. If the
    /// range is a single point, that is the middle bin.
    pub fn bin(&self, value: f32, bin_count: usize) -> usize {
        if self.max <= self.min {
            return bin_count / 2;
        }
        // The width of the range may overflow an f32.
        let min = f64::from(self.min);
        let width = f64::from(self.max) - min;
        let fraction = (f64::from(value) - min) / width;
        let bin = (fraction * bin_count as f64) as usize;
        bin.min(bin_count - 1)
    }
}

/// What a report tells of one parameter of a network.
#[derive(Serialize)]
pub struct TensorSummary {
    pub name: String,
    pub shape: Vec<usize>,
    pub min: f32,
    pub max: f32,
    pub nan_or_infinite: usize,
    /// How many finite values lie in each bin, from `min` to `max`.
    #[serde(skip)]
    pub histogram: Vec<usize>,
}

impl TensorSummary {
    /// An odd number, so that there is a middle bin.
    const BINS: usize = 41;

    pub fn new(name: String, shape: Vec<usize>, values: &[f32]) -> Self {
        let statistics = Statistics::of(values);
        let mut histogram = vec![0; Self::BINS];
        for &value in values {
            if value.is_finite() {
                histogram[statistics.bin(value, Self::BINS)] += 1;
            }
        }
        Self {
            name,
            shape,
            min: statistics.min,
            max: statistics.max,
            nan_or_infinite: statistics.nan_or_infinite,
            histogram,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}
