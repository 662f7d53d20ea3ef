//! The singular value decomposition of a weight matrix, in double precision.

use nalgebra::DMatrix;

use crate::error::{Result, ensure, error};
use crate::matrix::Matrix;

/// The relative size under which the iteration takes a value for zero. It is far below the precision of a weight.
const TOLERANCE: f64 = 1e-12;

/// A singular value takes a few iterations. This bound only keeps a bad matrix from running for ever.
const MAX_ITERATIONS_PER_DIM: usize = 100;

/// The matrix is `left * diag(values) * right`, with the largest value first.
pub struct Svd {
    left: DMatrix<f64>,
    pub values: Vec<f64>,
    right: DMatrix<f64>,
}

impl Svd {
    pub fn of(matrix: &Matrix) -> Result<Self> {
        ensure!(
            matrix.as_slice().iter().all(|value| value.is_finite()),
            "its weights hold NaN or infinity"
        );
        let max_iterations = MAX_ITERATIONS_PER_DIM * matrix.rows().max(matrix.cols());
        let doubles = DMatrix::from_fn(matrix.rows(), matrix.cols(), |row, col| {
            f64::from(matrix[(row, col)])
        });
        if let Some(svd) = doubles.try_svd(true, true, TOLERANCE, max_iterations)
            && let Some(left) = svd.u
            && let Some(right) = svd.v_t
        {
            let values = svd.singular_values.as_slice().to_vec();
            return Ok(Self {
                left,
                values,
                right,
            });
        }
        Err(error!("the singular value decomposition does not converge"))
    }

    /// The least rank that keeps this proportion of the *energy*, which is the sum of the squared singular values.
    pub fn rank_for_energy(&self, proportion: f64) -> usize {
        let total: f64 = self.values.iter().map(|value| value * value).sum();
        let mut kept = 0.0;
        for (index, value) in self.values.iter().enumerate() {
            kept += value * value;
            if kept >= proportion * total {
                return index + 1;
            }
        }
        self.values.len()
    }

    /// The nearest matrix of this rank.
    pub fn approximation(&self, rank: usize) -> Matrix {
        to_single_precision(&(self.left_half(rank) * self.right_half(rank)))
    }

    /// A matrix of `rank` columns and one of `rank` rows, whose product is the [`Self::approximation`].
    pub fn factors(&self, rank: usize) -> [Matrix; 2] {
        [
            to_single_precision(&self.left_half(rank)),
            to_single_precision(&self.right_half(rank)),
        ]
    }

    /// The left one of the [`Self::factors`]. Each is scaled by the square roots of the singular
    /// values, so that the two have weights of similar size.
    fn left_half(&self, rank: usize) -> DMatrix<f64> {
        DMatrix::from_fn(self.left.nrows(), rank, |row, col| {
            self.left[(row, col)] * self.values[col].sqrt()
        })
    }

    fn right_half(&self, rank: usize) -> DMatrix<f64> {
        DMatrix::from_fn(rank, self.right.ncols(), |row, col| {
            self.right[(row, col)] * self.values[row].sqrt()
        })
    }
}

fn to_single_precision(matrix: &DMatrix<f64>) -> Matrix {
    Matrix::from_fn(matrix.nrows(), matrix.ncols(), |row, col| {
        matrix[(row, col)] as f32
    })
}
