//! The arithmetic on single vectors that comes before scoring.

use crate::error::{Result, ensure};

/// The mean of vectors that come one by one.
#[derive(Default)]
pub struct Mean {
    sum: Vec<f64>,
    count: usize,
}

impl Mean {
    /// The first vector sets the dimension.
    pub fn add(&mut self, vector: &[f32]) -> Result<()> {
        if self.count == 0 {
            self.sum = vec![0.0; vector.len()];
        }
        check_dim(vector, self.sum.len(), "the vectors before it have")?;
        for (sum, &value) in self.sum.iter_mut().zip(vector) {
            *sum += f64::from(value);
        }
        self.count += 1;
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn precise(&self) -> Vec<f64> {
        let count = self.count as f64;
        self.sum.iter().map(|sum| sum / count).collect()
    }

    pub fn vector(&self) -> Vec<f32> {
        let precise = self.precise().into_iter();
        precise.map(|value| value as f32).collect()
    }
}

/// Fails unless `vector` has dimension `dim`. `other_has` begins a clause, such as "the PLDA has".
pub fn check_dim(vector: &[f32], dim: usize, other_has: &str) -> Result<()> {
    ensure!(
        vector.len() == dim,
        "the vector has dimension {}, but {other_has} {dim}",
        vector.len()
    );
    Ok(())
}

/// The two must have the same dimension.
pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    let pairs = a.iter().zip(b);
    pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

pub fn length(vector: &[f32]) -> f64 {
    dot(vector, vector).sqrt()
}

/// The root mean square of the values. It is 1 when the length is the root of the dimension, which
/// is the length to expect of a vector with unit variance.
pub fn relative_length(vector: &[f32]) -> f64 {
    length(vector) / (vector.len().max(1) as f64).sqrt()
}

/// Divides by one of the vector's own lengths. A vector of zeros stays as it is.
pub fn divide(vector: &mut [f32], length: f64) {
    if length != 0.0 {
        for value in vector {
            *value = (f64::from(*value) / length) as f32;
        }
    }
}

/// The two must have the same dimension.
pub fn subtract(vector: &mut [f32], mean: &[f32]) {
    for (value, mean) in vector.iter_mut().zip(mean) {
        *value -= mean;
    }
}
