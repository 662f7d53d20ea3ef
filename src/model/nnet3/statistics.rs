//! The statistics that training leaves in a component, such as the average output of each unit.
//!
//! A file holds them as single-precision averages, with the count of frames. Kaldi turns them into double-precision
//! sums when it reads, so that models can be scaled and added, and back into averages when it writes. That rounding shows
//! in every copy, so these functions take the same steps in the same precision. A field keeps its name throughout:
//!
//! ```text
//! field                       in a file             in memory
//! <ValueAvg>, <DerivAvg>      mean                  sum
//! <OderivRms>                 root mean square      sum of squares
//! <SelfRepairProb>            proportion            count
//! <StatsMean>, <StatsVar>     mean, variance        sum, sum of squares
//! ```

use super::Type;
use crate::matrix::Matrix;
use crate::model::{Component, Value};
use crate::real::convert;

/// A field that a file holds as an average.
struct Averaged {
    name: &'static str,
    /// The number of values that it averages.
    count: f64,
    /// Whether the file holds the root of an average of squares.
    is_rms: bool,
}

/// The mean and the variance of each column of a batch-norm's block.
pub struct BatchMoments {
    pub means: Vec<f32>,
    pub variances: Vec<f32>,
}

/// The averaged fields of a nonlinearity, an LSTM or a GRU. A batch-norm's two fields depend on
/// each other, and are handled apart.
fn averaged_fields(component: &Component) -> Vec<Averaged> {
    // NoOp and Normalize may have the same tokens from an old file, in single precision. Those are never written.
    let has_statistics =
        matches!(component.get("<Count>"), Some(Value::Double(_))) && component.has("<ValueAvg>");
    if !has_statistics {
        return Vec::new();
    }
    let mean = |name, count| Averaged {
        name,
        count,
        is_rms: false,
    };
    let frames = component.number("<Count>");
    let mut fields = vec![mean("<ValueAvg>", frames), mean("<DerivAvg>", frames)];
    if component.has("<OderivRms>") {
        fields.push(Averaged {
            name: "<OderivRms>",
            count: component.number("<OderivCount>"),
            is_rms: true,
        });
    }
    if component.has("<SelfRepairProb>") {
        let cells = component.matrix("<Params>").cols();
        fields.push(mean("<SelfRepairProb>", frames * cells as f64));
    }
    fields
}

/// Turns the statistics of a component that was just read into their form in memory.
pub fn averages_to_sums(component: &mut Component) {
    for field in averaged_fields(component) {
        let values = component.get_mut(field.name).and_then(Value::doubles_mut);
        for value in values.unwrap_or_default() {
            let mean = if field.is_rms {
                *value * *value
            } else {
                *value
            };
            *value = blas_scale(mean, field.count);
        }
    }
    if Type::of(component) == Type::BatchNorm {
        let count = component.number("<Count>");
        let means = component.double_vector("<StatsMean>");
        let variances = component.double_vector("<StatsVar>");
        let sums = means.iter().map(|&mean| blas_scale(mean, count)).collect();
        let sums_of_squares = means
            .iter()
            .zip(variances)
            .map(|(mean, variance)| blas_scale(variance + mean * mean, count))
            .collect();
        component.set("<StatsMean>", Value::DoubleVector(sums));
        component.set("<StatsVar>", Value::DoubleVector(sums_of_squares));
    }
}

/// Turns the statistics into their form in a file. After that the component is fit only to be written.
pub fn sums_to_averages(component: &mut Component) {
    for field in averaged_fields(component) {
        if let Some(Value::DoubleMatrix(sums)) = component.get(field.name) {
            let averages = average(sums.as_slice(), field.count);
            let cols = sums.cols();
            let averages =
                Matrix::from_fn(sums.rows(), cols, |row, col| averages[row * cols + col]);
            component.set(field.name, averages);
            continue;
        }
        let mut averages = average(component.double_vector(field.name), field.count);
        if field.is_rms {
            for value in &mut averages {
                *value = value.max(0.0).sqrt();
            }
        }
        component.set(field.name, averages);
    }
    if Type::of(component) == Type::BatchNorm {
        let BatchMoments { means, variances } = batch_moments(component);
        component.set("<StatsMean>", means);
        component.set("<StatsVar>", variances);
    }
}

/// `value * factor` as BLAS scales a vector: a factor of zero gives +0, even for a negative or infinite value.
pub fn blas_scale<T: num_traits::Float>(value: T, factor: T) -> T {
    if factor.is_zero() {
        T::zero()
    } else {
        value * factor
    }
}

/// Each sum divided by `count`, in single precision. A count of 0 leaves the sums as they are.
pub fn average(sums: &[f64], count: f64) -> Vec<f32> {
    let reciprocal = if count == 0.0 {
        1.0
    } else {
        (1.0 / count) as f32
    };
    sums.iter().map(|&sum| sum as f32 * reciprocal).collect()
}

/// The moments of the data that a batch-norm has seen.
pub fn batch_moments(batch_norm: &Component) -> BatchMoments {
    let count = batch_norm.number("<Count>");
    let means = average(batch_norm.double_vector("<StatsMean>"), count);
    let mut variances = average(batch_norm.double_vector("<StatsVar>"), count);
    // So far these are mean squares.
    if count != 0.0 {
        for (variance, mean) in variances.iter_mut().zip(&means) {
            *variance -= mean * mean;
        }
    }
    BatchMoments { means, variances }
}

/// The means and the variances that a batch-norm computes with.
///
/// For one that has seen no data, Kaldi draws random statistics. We assume that its input is normalised already.
pub fn batch_moments_in_use(batch_norm: &Component) -> BatchMoments {
    if batch_norm.number("<Count>") == 0.0 {
        let dim = batch_norm.double_vector("<StatsMean>").len();
        return BatchMoments {
            means: vec![0.0; dim],
            variances: vec![1.0; dim],
        };
    }
    batch_moments(batch_norm)
}

/// Makes a batch-norm compute with these means and variances.
pub fn set_batch_moments(batch_norm: &mut Component, moments: &BatchMoments) {
    // With a count of 0 they would be ignored.
    if batch_norm.number("<Count>") == 0.0 {
        batch_norm.set("<Count>", Value::Double(1.0));
    }
    let BatchMoments { means, variances } = moments;
    batch_norm.set("<StatsMean>", Value::DoubleVector(convert(means)));
    batch_norm.set("<StatsVar>", Value::DoubleVector(convert(variances)));
    averages_to_sums(batch_norm);
}
