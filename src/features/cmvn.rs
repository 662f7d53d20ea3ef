//! Statistics of features, and the normalisation of mean and variance that follows from them.

use crate::error::{Result, ensure, ensure_option};
use crate::io::options::{given, options, parse_list};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::matrix::Matrix;

#[derive(Clone)]
pub struct CmvnStats {
    pub count: f64,
    pub(super) sums: Vec<f64>,
    /// Empty if only means are kept.
    pub(super) squares: Vec<f64>,
}

/// Takes each column to `x * scale + offset`.
#[derive(Default)]
pub struct Normalizer {
    /// Empty if variances are left alone.
    scales: Vec<f32>,
    offsets: Vec<f32>,
    /// Columns whose variance was too small to divide by.
    pub floored: usize,
}

options! {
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
    /// Checks the options, and gives the columns to leave alone.
    pub fn skipped(&self) -> Result<Vec<usize>> {
        ensure_option!(
            self.norm_means || !self.norm_vars,
            "`norm_vars` cannot be used without `norm_means`"
        );
        given(&self.skip_dims).map_or(Ok(Vec::new()), |list| parse_list("skip_dims", list))
    }
}

impl CmvnStats {
    pub fn new(dim: usize, has_squares: bool) -> Self {
        Self {
            count: 0.0,
            sums: vec![0.0; dim],
            squares: vec![0.0; if has_squares { dim } else { 0 }],
        }
    }

    /// There is a weight for each frame, if any.
    pub fn of(features: &Matrix, weights: Option<&[f32]>) -> Self {
        let mut stats = Self::new(features.cols(), true);
        for (index, frame) in features.each_row().enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[index]);
            if weight != 0.0 {
                // Kaldi's files have these products rounded to f32.
                stats.count += f64::from(weight);
                stats
                    .sums
                    .iter_mut()
                    .zip(frame)
                    .for_each(|(sum, x)| *sum += f64::from(x * weight));
                stats
                    .squares
                    .iter_mut()
                    .zip(frame)
                    .for_each(|(sum, x)| *sum += f64::from(x * x * weight));
            }
        }
        stats
    }

    pub fn dim(&self) -> usize {
        self.sums.len()
    }

    pub fn check_dim(&self, dim: usize) -> Result<()> {
        ensure!(
            dim == self.dim(),
            "the features have dimension {dim}, but the CMVN statistics have {}",
            self.dim()
        );
        Ok(())
    }

    /// A negative weight takes a frame out again.
    pub(super) fn add_frame(&mut self, weight: f64, frame: &[f32]) {
        self.count += weight;
        self.sums
            .iter_mut()
            .zip(frame)
            .for_each(|(sum, &x)| *sum += weight * f64::from(x));
        self.squares
            .iter_mut()
            .zip(frame)
            .for_each(|(sum, &x)| *sum += weight * f64::from(x) * f64::from(x));
    }

    pub fn add(&mut self, weight: f64, other: &Self) {
        self.count += weight * other.count;
        self.sums
            .iter_mut()
            .zip(&other.sums)
            .for_each(|(sum, x)| *sum += weight * x);
        self.squares
            .iter_mut()
            .zip(&other.squares)
            .for_each(|(sum, x)| *sum += weight * x);
    }

    pub(super) fn scale(&mut self, factor: f64) {
        self.count *= factor;
        self.sums
            .iter_mut()
            .chain(&mut self.squares)
            .for_each(|sum| *sum *= factor);
    }

    pub(super) fn check_use(&self, variances: bool, skipped: &[usize]) -> Result<()> {
        ensure_option!(
            !variances || !self.squares.is_empty(),
            "`norm_vars` needs CMVN statistics with a row of squares"
        );
        let beyond = skipped.iter().find(|&&column| column >= self.dim());
        ensure_option!(
            beyond.is_none(),
            "`skip_dims` must lie below the dimension of {}",
            self.dim()
        );
        Ok(())
    }

    /// The `skipped` columns stay as they are.
    pub fn normalizer(&self, variances: bool, skipped: &[usize]) -> Result<Normalizer> {
        self.check_use(variances, skipped)?;
        ensure!(
            self.count >= 1.0,
            "the CMVN statistics have a count of {}, which is too few frames",
            self.count
        );
        let mut normalizer = Normalizer::default();
        normalizer.fit(self, variances, skipped);
        let is_finite = normalizer.scales.iter().all(|scale| scale.is_normal());
        ensure!(
            is_finite,
            "the CMVN statistics hold values that are infinite, or no numbers"
        );
        Ok(normalizer)
    }

    pub fn to_matrix(&self) -> Matrix<f64> {
        let squares = if self.squares.is_empty() {
            &[][..]
        } else {
            &[0.0]
        };
        Matrix::from_rows(
            self.dim() + 1,
            [&self.sums[..], &[self.count], &self.squares, squares].concat(),
        )
    }
}

impl Normalizer {
    pub(super) fn fit(&mut self, stats: &CmvnStats, variances: bool, skipped: &[usize]) {
        const LEAST_VARIANCE: f64 = 1e-20;
        let Self {
            scales,
            offsets,
            floored,
        } = self;
        scales.clear();
        offsets.clear();
        if variances {
            for (column, (sum, squares)) in stats.sums.iter().zip(&stats.squares).enumerate() {
                let mean = sum / stats.count;
                let variance = squares / stats.count - mean * mean;
                *floored += usize::from(variance < LEAST_VARIANCE && !skipped.contains(&column));
                let scale = if variance < LEAST_VARIANCE {
                    LEAST_VARIANCE
                } else {
                    variance
                }
                .sqrt()
                .recip();
                scales.push(scale as f32);
                offsets.push((-mean * scale) as f32);
            }
            skipped.iter().for_each(|&column| scales[column] = 1.0);
        } else {
            // Rounded as in Kaldi.
            let share = f64::from((-1.0 / stats.count) as f32);
            offsets.extend(stats.sums.iter().map(|sum| (share * sum) as f32));
        }
        skipped.iter().for_each(|&column| offsets[column] = 0.0);
    }

    /// What gives normalised features the statistics again.
    pub fn reversed(mut self) -> Self {
        self.offsets
            .iter_mut()
            .for_each(|offset| *offset = -*offset);
        for (scale, offset) in self.scales.iter_mut().zip(&mut self.offsets) {
            (*scale, *offset) = (scale.recip(), *offset / *scale);
        }
        self
    }

    pub fn apply(&self, frames: &mut [f32]) {
        for frame in frames.chunks_exact_mut(self.offsets.len()) {
            frame
                .iter_mut()
                .zip(&self.scales)
                .for_each(|(x, scale)| *x *= scale);
            frame
                .iter_mut()
                .zip(&self.offsets)
                .for_each(|(x, offset)| *x += offset);
        }
    }
}

impl Decode for CmvnStats {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let matrix = Matrix::<f64>::decode(reader)?;
        let (rows, cols) = (matrix.rows(), matrix.cols());
        ensure!(
            matches!(rows, 1 | 2) && cols > 1,
            "expected CMVN statistics, which are a row of sums with their count and a row of squares, found a \
             {rows}x{cols} matrix"
        );
        let [sums, squares] = [0, 1].map(|row| {
            matrix
                .each_row()
                .nth(row)
                .map_or(vec![], |row| row[..cols - 1].to_vec())
        });
        Ok(Self {
            count: matrix[(0, cols - 1)],
            sums,
            squares,
        })
    }
}

impl Encode for CmvnStats {
    fn encode(&self, writer: &mut Writer) {
        self.to_matrix().encode(writer);
    }
}
