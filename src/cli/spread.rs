//! Summaries of numbers, for what a tool reports.

/// The mean and the standard deviation of the numbers that have been added. The mean of none is NaN.
#[derive(Clone, Default)]
pub struct Spread {
    pub count: usize,
    sum: f64,
    squares: f64,
}

impl Spread {
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
        self.squares += value * value;
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    pub fn deviation(&self) -> f64 {
        let variance = self.squares / self.count as f64 - self.mean().powi(2);
        variance.max(0.0).sqrt()
    }
}
