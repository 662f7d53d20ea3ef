//! Principal component analysis (PCA): the directions in which some vectors vary most.

use nalgebra::{DMatrix, DVector};

use super::vectors::Mean;
use crate::error::{Result, ensure, error};
use crate::matrix::Matrix;
use crate::{limits, tuning};

/// The QR algorithm needs about two iterations for each eigenvalue. This only ends a run that
/// would never converge.
const MAX_ITERATIONS_PER_DIM: usize = 100;
/// Kaldi raises a smaller variance to this before it divides by the root.
pub const VARIANCE_FLOOR: f64 = 1e-15;

/// The sums from which the covariance of vectors follows.
pub struct Scatter {
    mean: Mean,
    /// The sum of each vector times its own transpose.
    products: DMatrix<f64>,
    /// Vectors that are not in `products` yet. One multiply adds many at once.
    pending: Vec<f64>,
}

impl Scatter {
    pub fn new(dim: usize) -> Result<Self> {
        ensure!(
            (1..=limits::PCA_DIM).contains(&dim),
            "a PCA takes vectors of dimension 1 to {}, not {dim}",
            limits::PCA_DIM
        );
        Ok(Self {
            mean: Mean::default(),
            products: DMatrix::zeros(dim, dim),
            pending: Vec::new(),
        })
    }

    pub fn dim(&self) -> usize {
        self.products.nrows()
    }

    /// Adds each row of `vectors`, which must have the scatter's dimension.
    pub fn add(&mut self, vectors: &Matrix) -> Result<()> {
        for vector in vectors.each_row() {
            ensure!(
                vector.iter().all(|value| value.is_finite()),
                "a vector holds NaN or infinity"
            );
            self.mean.add(vector)?;
            self.pending.extend(vector.iter().copied().map(f64::from));
            if self.pending.len() == tuning::SCATTER_BATCH_VECTORS * self.dim() {
                self.add_pending();
            }
        }
        Ok(())
    }

    fn add_pending(&mut self) {
        let count = self.pending.len() / self.dim();
        let columns = DMatrix::from_column_slice(self.dim(), count, &self.pending);
        self.products.gemm(1.0, &columns, &columns.transpose(), 1.0);
        self.pending.clear();
    }

    pub fn into_pca(mut self) -> Result<Pca> {
        ensure!(self.mean.count() > 0, "a PCA needs at least one vector");
        self.add_pending();
        let mean = DVector::from_vec(self.mean.precise());
        let covariance = self.products / self.mean.count() as f64 - &mean * mean.transpose();
        Ok(Pca {
            axes: Axes::of(covariance)?,
            mean,
        })
    }
}

/// The eigenvectors and eigenvalues of a covariance, from the largest variance down.
pub struct Axes {
    /// Each row has length 1. Its sign is arbitrary.
    pub directions: DMatrix<f64>,
    pub variances: Vec<f64>,
}

impl Axes {
    pub fn of(covariance: DMatrix<f64>) -> Result<Self> {
        let dim = covariance.nrows();
        let eigen = covariance
            .try_symmetric_eigen(f64::EPSILON, MAX_ITERATIONS_PER_DIM * dim)
            .filter(|eigen| eigen.eigenvectors.iter().all(|value| value.is_finite()))
            .ok_or_else(|| error!("the eigenvalues of the covariance do not converge"))?;
        let variances = &eigen.eigenvalues;
        let mut order: Vec<usize> = (0..dim).collect();
        order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
        Ok(Self {
            directions: eigen.eigenvectors.select_columns(&order).transpose(),
            variances: order.iter().map(|&axis| variances[axis]).collect(),
        })
    }

    /// How many axes Kaldi's diarisation keeps: one more than it takes to pass `share` of the
    /// whole variance.
    pub fn count_for_energy(&self, share: f64) -> usize {
        let total: f64 = self.variances.iter().sum();
        let mut kept = 0.0;
        let mut count = 1;
        // Without any variance the quotient is NaN, and one axis is kept.
        while count < self.variances.len() && kept / total <= share {
            kept += self.variances[count - 1];
            count += 1;
        }
        count
    }
}

pub struct Pca {
    pub axes: Axes,
    mean: DVector<f64>,
}

/// What a transform does beside turning vectors on to the axes.
#[derive(Clone, Copy)]
pub struct Normalization {
    /// It gets a last column of offsets, which bring the mean to 0.
    pub mean: bool,
    /// Each row is scaled, to bring its variance to 1.
    pub variance: bool,
}

impl Pca {
    /// A transform with a row for each axis.
    pub fn transform(&self, normalization: Normalization) -> Matrix {
        let mut rows = self.axes.directions.clone();
        if normalization.variance {
            for (mut row, variance) in rows.row_iter_mut().zip(&self.axes.variances) {
                row /= variance.max(VARIANCE_FLOOR).sqrt();
            }
        }
        let offsets = -(&rows * &self.mean);
        let dim = self.mean.len();
        let cols = if normalization.mean { dim + 1 } else { dim };
        Matrix::from_fn(dim, cols, |row, col| {
            if col < dim {
                rows[(row, col)] as f32
            } else {
                offsets[row] as f32
            }
        })
    }
}
