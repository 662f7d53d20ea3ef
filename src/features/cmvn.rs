//! Cepstral mean and variance normalisation (CMVN): shifts each column of the features to a mean of
//! 0, and may scale it to a variance of 1.
//!
//! The mean and the variance come from *statistics*, which can be added up over utterances. Kaldi
//! stores them as a matrix. For the two frames `[1 10]` and `[3 10]` it is:
//!
//! ```text
//!  4   20   2      the sum of each column, and the count of frames
//! 10  200   0      the sum of each column's squares, and a zero
//! ```

use crate::error::{Result, ensure, ensure_option};
use crate::io::options::{given, options, parse_list};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::matrix::Matrix;

/// Kaldi raises a smaller variance to this before it divides by the root.
const VARIANCE_FLOOR: f64 = 1e-20;

options! {
    /// What to normalise.
    #[derive(Clone, Debug)]
    pub struct NormOptions {
        /// Normalise the mean; if false, the features stay as they are.
        pub norm_means: bool = true,
        /// Normalise the variance too.
        pub norm_vars: bool = false,
        /// Columns to leave alone, such as 13:14:15.
        skip_dims: Option<String> = None => "LIST",
    }
}

impl NormOptions {
    /// Checks the options, and returns the columns to leave alone.
    pub fn skipped(&self) -> Result<Vec<usize>> {
        ensure_option!(
            self.norm_means || !self.norm_vars,
            "`norm_vars` cannot be used without `norm_means`"
        );
        match given(&self.skip_dims) {
            Some(list) => parse_list("skip_dims", list),
            None => Ok(Vec::new()),
        }
    }
}

/// Weighted sums over some frames, from which each column's mean and variance follow.
#[derive(Clone)]
pub struct CmvnStats {
    /// The total weight of the frames. Usually each weighs 1.
    pub count: f64,
    pub(super) sums: Vec<f64>,
    /// The sums of squares. Empty if only means are wanted.
    pub(super) squares: Vec<f64>,
}

impl CmvnStats {
    /// The statistics of no frames.
    pub fn new(dim: usize, has_squares: bool) -> Self {
        let squares_len = if has_squares { dim } else { 0 };
        Self {
            count: 0.0,
            sums: vec![0.0; dim],
            squares: vec![0.0; squares_len],
        }
    }

    /// The statistics of an utterance. `weights`, if given, must have a value for each frame.
    pub fn of(features: &Matrix, weights: Option<&[f32]>) -> Self {
        let mut stats = Self::new(features.cols(), true);
        for (index, frame) in features.each_row().enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[index]);
            if weight == 0.0 {
                continue;
            }
            stats.count += f64::from(weight);
            // Unlike `add_frame`, this rounds each product to f32, as `compute-cmvn-stats` does.
            for (sum, value) in stats.sums.iter_mut().zip(frame) {
                *sum += f64::from(value * weight);
            }
            for (sum, value) in stats.squares.iter_mut().zip(frame) {
                *sum += f64::from(value * value * weight);
            }
        }
        stats
    }

    /// The statistics of the two sides of a call, which must have the same number of frames.
    ///
    /// A frame counts in full for the side whose first column, its energy, is higher. For the other
    /// side it counts `quieter_weight`, so that one who never speaks still has statistics.
    pub fn of_call(first: &Matrix, second: &Matrix, quieter_weight: f32) -> Result<[Self; 2]> {
        ensure!(
            first.cols() == second.cols(),
            "its dimension is {}, but that of the call's other side is {}",
            second.cols(),
            first.cols()
        );
        let weight_if = |is_louder| if is_louder { 1.0 } else { quieter_weight };
        let mut first_weights = Vec::new();
        let mut second_weights = Vec::new();
        for (first_frame, second_frame) in first.each_row().zip(second.each_row()) {
            let is_first_louder = first_frame[0] > second_frame[0];
            first_weights.push(weight_if(is_first_louder));
            second_weights.push(weight_if(!is_first_louder));
        }
        Ok([
            Self::of(first, Some(&first_weights)),
            Self::of(second, Some(&second_weights)),
        ])
    }

    /// The columns of the features.
    pub fn dim(&self) -> usize {
        self.sums.len()
    }

    /// Fails unless these are statistics of features with `dim` columns.
    pub fn check_dim(&self, dim: usize) -> Result<()> {
        ensure!(
            dim == self.dim(),
            "the features have dimension {dim}, but the CMVN statistics have {}",
            self.dim()
        );
        Ok(())
    }

    /// Counts one frame. A weight of -1 takes it out again, as a sliding window needs.
    pub(super) fn add_frame(&mut self, weight: f64, frame: &[f32]) {
        self.count += weight;
        for (sum, &value) in self.sums.iter_mut().zip(frame) {
            *sum += weight * f64::from(value);
        }
        for (sum, &value) in self.squares.iter_mut().zip(frame) {
            *sum += weight * f64::from(value) * f64::from(value);
        }
    }

    /// Counts each frame of `other`, `weight` times.
    pub fn add(&mut self, weight: f64, other: &Self) {
        self.count += weight * other.count;
        for (sum, other_sum) in self.sums.iter_mut().zip(&other.sums) {
            *sum += weight * other_sum;
        }
        for (sum, other_sum) in self.squares.iter_mut().zip(&other.squares) {
            *sum += weight * other_sum;
        }
    }

    /// Overwrites these statistics with others of the same shape, without allocating.
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.count = other.count;
        self.sums.copy_from_slice(&other.sums);
        self.squares.copy_from_slice(&other.squares);
    }

    /// Multiplies the weight of every frame. The means and variances stay the same.
    pub(super) fn scale(&mut self, factor: f64) {
        self.count *= factor;
        for sum in self.sums.iter_mut().chain(&mut self.squares) {
            *sum *= factor;
        }
    }

    /// Fails if the options ask for squares or columns that these statistics lack.
    pub(super) fn check_supports(&self, norm_vars: bool, skipped: &[usize]) -> Result<()> {
        ensure_option!(
            !norm_vars || !self.squares.is_empty(),
            "`norm_vars` needs CMVN statistics with a row of squares"
        );
        ensure_option!(
            skipped.iter().all(|&column| column < self.dim()),
            "`skip_dims` must lie below the dimension of {}",
            self.dim()
        );
        Ok(())
    }

    /// What normalises features that have these statistics. It leaves the `skipped` columns alone.
    pub fn normalizer(&self, norm_vars: bool, skipped: &[usize]) -> Result<Normalizer> {
        self.check_supports(norm_vars, skipped)?;
        ensure!(
            self.count >= 1.0,
            "the CMVN statistics have a count of {}, which is too few frames",
            self.count
        );
        let mut normalizer = Normalizer::default();
        normalizer.fit(self, norm_vars, skipped);
        ensure!(
            normalizer.scales.iter().all(|scale| scale.is_normal()),
            "the CMVN statistics hold values that are infinite, or no numbers"
        );
        Ok(normalizer)
    }

    /// Gives these columns mean 0 and variance 1, so that normalising leaves them alone.
    pub fn make_neutral(&mut self, columns: &[usize]) -> Result<()> {
        ensure!(
            !self.squares.is_empty(),
            "the CMVN statistics have no row of squares"
        );
        for &column in columns {
            ensure!(
                column < self.dim(),
                "there is no column {column} among its {}, which count from 0",
                self.dim()
            );
            self.sums[column] = 0.0;
            self.squares[column] = self.count;
        }
        Ok(())
    }

    /// A row of means, and one of variances if there are squares.
    pub fn means_and_variances(&self) -> Matrix<f64> {
        let means: Vec<f64> = self.sums.iter().map(|sum| sum / self.count).collect();
        let mut values = means.clone();
        for (squares, mean) in self.squares.iter().zip(means) {
            values.push(squares / self.count - mean * mean);
        }
        Matrix::from_rows(self.dim(), values)
    }

    /// Kaldi's layout, which the top of this file shows.
    pub fn to_matrix(&self) -> Matrix<f64> {
        let mut values = self.sums.clone();
        values.push(self.count);
        if !self.squares.is_empty() {
            values.extend(&self.squares);
            values.push(0.0);
        }
        Matrix::from_rows(self.dim() + 1, values)
    }
}

impl Decode for CmvnStats {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let matrix = Matrix::<f64>::decode(reader)?;
        let rows = matrix.rows();
        let cols = matrix.cols();
        ensure!(
            matches!(rows, 1 | 2) && cols > 1,
            "expected CMVN statistics, which are a row of sums with their count and a row of \
             squares, found a {rows}x{cols} matrix"
        );
        let dim = cols - 1;
        let squares = if rows == 2 {
            matrix.row(1)[..dim].to_vec()
        } else {
            Vec::new()
        };
        Ok(Self {
            count: matrix[(0, dim)],
            sums: matrix.row(0)[..dim].to_vec(),
            squares,
        })
    }
}

impl Encode for CmvnStats {
    fn encode(&self, writer: &mut Writer) {
        self.to_matrix().encode(writer);
    }
}

/// Replaces each value by `value * scale + offset`, with a scale and an offset for each column.
#[derive(Default)]
pub struct Normalizer {
    /// Empty if variances are left alone.
    scales: Vec<f32>,
    offsets: Vec<f32>,
    /// How many columns had a variance too small to divide by.
    pub floored: usize,
}

impl Normalizer {
    /// Works out the scales and offsets from `stats`, which [`CmvnStats::check_supports`] must have
    /// accepted. It reuses its memory, since online CMVN does this for every frame.
    pub(super) fn fit(&mut self, stats: &CmvnStats, norm_vars: bool, skipped: &[usize]) {
        self.scales.clear();
        self.offsets.clear();
        if norm_vars {
            self.fit_means_and_variances(stats, skipped);
        } else {
            self.fit_means(stats);
        }
        for &column in skipped {
            self.offsets[column] = 0.0;
        }
    }

    fn fit_means(&mut self, stats: &CmvnStats) {
        // Kaldi rounds this factor to f32.
        let factor = f64::from((-1.0 / stats.count) as f32);
        let negated_means = stats.sums.iter().map(|sum| (factor * sum) as f32);
        self.offsets.extend(negated_means);
    }

    fn fit_means_and_variances(&mut self, stats: &CmvnStats, skipped: &[usize]) {
        for (column, (sum, squares)) in stats.sums.iter().zip(&stats.squares).enumerate() {
            let mean = sum / stats.count;
            let mut variance = squares / stats.count - mean * mean;
            if variance < VARIANCE_FLOOR {
                variance = VARIANCE_FLOOR;
                if !skipped.contains(&column) {
                    self.floored += 1;
                }
            }
            let scale = variance.sqrt().recip();
            self.scales.push(scale as f32);
            self.offsets.push((-mean * scale) as f32);
        }
        for &column in skipped {
            self.scales[column] = 1.0;
        }
    }

    /// The inverse: it gives normalised features their mean and variance back.
    pub fn reversed(mut self) -> Self {
        for offset in &mut self.offsets {
            *offset = -*offset;
        }
        for (scale, offset) in self.scales.iter_mut().zip(&mut self.offsets) {
            *offset /= *scale;
            *scale = scale.recip();
        }
        self
    }

    /// Normalises whole frames, which lie one after another, in place.
    pub fn apply(&self, frames: &mut [f32]) {
        for frame in frames.chunks_exact_mut(self.offsets.len()) {
            for (value, scale) in frame.iter_mut().zip(&self.scales) {
                *value *= scale;
            }
            for (value, offset) in frame.iter_mut().zip(&self.offsets) {
                *value += offset;
            }
        }
    }
}
