//! Training statistics. A file holds averages, but Kaldi turns them into sums on reading and back on writing, and
//! that rounding shows in every copy. These two steps do the same, in Kaldi's precision.

use super::Type;
use crate::matrix::Matrix;
use crate::model::{Component, Value};
use crate::real::convert;

/// The averages, each with the number that it was divided by.
fn averaged(c: &Component) -> Vec<(&'static str, f64)> {
    let mut fields = Vec::new();
    if matches!(c.get("<Count>"), Some(Value::Double(_))) && c.has("<ValueAvg>") {
        let count = c.number("<Count>");
        fields.extend([("<ValueAvg>", count), ("<DerivAvg>", count)]);
        fields.extend(
            c.has("<OderivRms>")
                .then(|| ("<OderivRms>", c.number("<OderivCount>"))),
        );
        fields.extend(c.has("<SelfRepairProb>").then(|| {
            (
                "<SelfRepairProb>",
                count * c.matrix("<Params>").cols() as f64,
            )
        }));
    }
    fields
}

pub fn averages_to_sums(c: &mut Component) {
    for (name, count) in averaged(c) {
        for value in c
            .get_mut(name)
            .and_then(Value::doubles_mut)
            .into_iter()
            .flatten()
        {
            *value = times(
                if name == "<OderivRms>" {
                    *value * *value
                } else {
                    *value
                },
                count,
            );
        }
    }
    if Type::of(c) == Type::BatchNorm {
        let (count, means) = (c.number("<Count>"), c.double_vector("<StatsMean>"));
        let squares = means
            .iter()
            .zip(c.double_vector("<StatsVar>"))
            .map(|(mean, variance)| times(variance + mean * mean, count))
            .collect();
        c.set(
            "<StatsMean>",
            Value::DoubleVector(means.iter().map(|&mean| times(mean, count)).collect()),
        );
        c.set("<StatsVar>", Value::DoubleVector(squares));
    }
}

/// As BLAS scales: by zero it gives a plain zero, whatever the value.
pub fn times<T: num_traits::Float>(value: T, factor: T) -> T {
    if factor.is_zero() {
        T::zero()
    } else {
        value * factor
    }
}

pub fn average(sums: &[f64], count: f64) -> Vec<f32> {
    sums.iter()
        .map(|&sum| {
            sum as f32
                * if count == 0.0 {
                    1.0
                } else {
                    (1.0 / count) as f32
                }
        })
        .collect()
}

/// A batch-norm's means and variances.
pub fn batch_moments(c: &Component) -> (Vec<f32>, Vec<f32>) {
    let count = c.number("<Count>");
    let [means, squares] =
        ["<StatsMean>", "<StatsVar>"].map(|name| average(c.double_vector(name), count));
    let variances = squares
        .iter()
        .zip(&means)
        .map(|(square, mean)| {
            if count == 0.0 {
                *square
            } else {
                square - mean * mean
            }
        })
        .collect();
    (means, variances)
}

/// Kaldi draws random statistics for a layer that has none. We assume its input to be normalised already.
pub fn batch_moments_in_use(c: &Component) -> [Vec<f32>; 2] {
    let len = c.double_vector("<StatsMean>").len();
    if c.number("<Count>") == 0.0 {
        [vec![0.0; len], vec![1.0; len]]
    } else {
        batch_moments(c).into()
    }
}

pub fn set_batch_moments(c: &mut Component, [means, variances]: &[Vec<f32>; 2]) {
    if c.number("<Count>") == 0.0 {
        c.set("<Count>", Value::Double(1.0));
    }
    c.set("<StatsMean>", Value::DoubleVector(convert(means)));
    c.set("<StatsVar>", Value::DoubleVector(convert(variances)));
    averages_to_sums(c);
}

pub fn sums_to_averages(c: &mut Component) {
    for (name, count) in averaged(c) {
        let averages: Value = match c.get(name) {
            Some(Value::DoubleMatrix(sums)) => {
                let averages = average(sums.as_slice(), count);
                Matrix::from_fn(sums.rows(), sums.cols(), |row, col| {
                    averages[row * sums.cols() + col]
                })
                .into()
            }
            _ if name == "<OderivRms>" => average(c.double_vector(name), count)
                .iter()
                .map(|mean| mean.max(0.0).sqrt())
                .collect::<Vec<_>>()
                .into(),
            _ => average(c.double_vector(name), count).into(),
        };
        c.set(name, averages);
    }
    if Type::of(c) == Type::BatchNorm {
        let (means, variances) = batch_moments(c);
        c.set("<StatsMean>", means);
        c.set("<StatsVar>", variances);
    }
}
