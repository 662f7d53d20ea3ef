//! Finds the transform that suits a speaker's statistics.
//!
//! A transform is a square matrix `A` with a column of offsets after it. With `w[i]` for its row
//! `i`, and the sums of `stats.rs`, the best one has the highest
//!
//! ```text
//! count * ln |det A|  +  sum over i of ( w[i] . linear[i]  -  0.5 * w[i] * quadratic[i] * w[i] )
//! ```
//!
//! Only the determinant ties the rows together. While the others stay fixed, the best row has a
//! closed form (Gales, 1998). So a full transform is found by *sweeps* over its rows. Kaldi's 40
//! sweeps do not converge, so the result depends on their order and on their start, the identity.

use nalgebra::{DMatrix, DVector};

use super::FmllrStats;
use crate::io::options::{named_values, options};
use crate::matrix::Matrix;

/// Which values of a transform may differ from the identity's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateType {
    Full,
    /// The diagonal and the offsets.
    Diagonal,
    Offset,
    None,
}

named_values!(UpdateType { Full => "full", Diagonal => "diag", Offset => "offset", None => "none" });

options! {
    /// How a transform is estimated.
    #[derive(Clone, Copy, Debug)]
    pub struct FmllrOptions {
        /// What to estimate: the whole transform, its diagonal and offsets, only those, or nothing
        pub fmllr_update_type: UpdateType = UpdateType::Full => "TYPE",
        /// A speaker with no more frames than this gets the identity
        pub fmllr_min_count: f32 = 500.0 => "FRAMES",
        /// Sweeps over the rows of a full transform
        pub fmllr_num_iters: u16 = 40 => "N",
    }
}

/// A speaker's transform.
pub struct Fmllr {
    /// Its last column is the offset.
    pub transform: Matrix,
    /// How much it raises the log-likelihood of all frames together, at least.
    pub improvement: f64,
    /// The frames, each counted by its weight.
    pub count: f64,
    /// Why the transform is the identity, if no other could be estimated.
    pub refusal: Option<&'static str>,
}

impl FmllrStats {
    /// The best transform, or the identity if the statistics do not determine one.
    pub fn estimate(&self, options: &FmllrOptions) -> Fmllr {
        let dim = self.dim();
        let identity = DMatrix::identity(dim, dim + 1);
        let result = |transform: &DMatrix<f64>, improvement, refusal| Fmllr {
            transform: Matrix::from_fn(dim, dim + 1, |row, col| transform[(row, col)] as f32),
            improvement,
            count: self.count(),
            refusal,
        };
        if self.count() <= f64::from(options.fmllr_min_count) {
            return result(&identity, 0.0, Some("they are too few"));
        }

        let objective = Objective::new(self);
        let transform = match options.fmllr_update_type {
            UpdateType::Full => objective.best_full(options.fmllr_num_iters),
            UpdateType::Diagonal => Some(objective.best_diagonal()),
            UpdateType::Offset => Some(objective.best_offsets()),
            UpdateType::None => Some(identity.clone()),
        };
        if let Some(transform) = transform {
            let improvement = objective.of(&transform) - objective.of(&identity);
            if improvement.is_finite() {
                return result(&transform, improvement, None);
            }
        }
        let refusal = "their features are not finite, or do not vary in every direction";
        result(&identity, 0.0, Some(refusal))
    }
}

/// The terms of the formula above.
struct Objective {
    count: f64,
    rows: Vec<RowTerms>,
}

struct RowTerms {
    linear: DVector<f64>,
    quadratic: DMatrix<f64>,
}

impl Objective {
    fn new(stats: &FmllrStats) -> Self {
        let terms = |row| RowTerms {
            linear: stats.linear(row),
            quadratic: stats.quadratic(row),
        };
        Self {
            count: stats.count(),
            rows: (0..stats.dim()).map(terms).collect(),
        }
    }

    fn of(&self, transform: &DMatrix<f64>) -> f64 {
        let square = transform.columns(0, self.rows.len()).into_owned();
        let pivots = square.lu().u().diagonal();
        let log_determinant: f64 = pivots.iter().map(|pivot| pivot.abs().ln()).sum();
        let mut total = self.count * log_determinant;
        for (index, terms) in self.rows.iter().enumerate() {
            let row = transform.row(index).transpose();
            total += row.dot(&terms.linear) - 0.5 * row.dot(&(&terms.quadratic * &row));
        }
        total
    }

    fn best_offsets(&self) -> DMatrix<f64> {
        let last = self.rows.len();
        let mut transform = DMatrix::identity(last, last + 1);
        for (row, terms) in self.rows.iter().enumerate() {
            transform[(row, last)] = terms.best_offset(row, 1.0);
        }
        transform
    }

    /// With the best offset for each scale `s` put in, a row's objective is
    /// `count * ln s + slope * s - 0.5 * curvature * s^2`. Its maximum solves a quadratic equation.
    fn best_diagonal(&self) -> DMatrix<f64> {
        let last = self.rows.len();
        let mut transform = DMatrix::zeros(last, last + 1);
        for (row, terms) in self.rows.iter().enumerate() {
            let RowTerms { linear, quadratic } = terms;
            let mean = quadratic[(row, last)] / quadratic[(last, last)];
            let slope = linear[row] - mean * linear[last];
            let curvature = quadratic[(row, row)] - mean * quadratic[(row, last)];
            let root = (slope * slope + 4.0 * curvature * self.count).sqrt();
            let scale = (slope + root) / (2.0 * curvature);
            transform[(row, row)] = scale;
            transform[(row, last)] = terms.best_offset(row, scale);
        }
        transform
    }

    /// `None` if some row's matrix cannot be inverted.
    ///
    /// A row's update needs its cofactors, which are a column of the inverse of `A`, up to a factor.
    /// Changing one row changes that inverse by a matrix of rank one (Sherman and Morrison). So it
    /// is kept up to date, and never computed afresh.
    fn best_full(&self, sweeps: u16) -> Option<DMatrix<f64>> {
        let dim = self.rows.len();
        let mut solvers = Vec::with_capacity(dim);
        for terms in &self.rows {
            solvers.push(RowSolver::new(terms)?);
        }
        let mut transform = DMatrix::<f64>::identity(dim, dim + 1);
        let mut inverse = DMatrix::<f64>::identity(dim, dim);
        for _ in 0..sweeps {
            for (index, solver) in solvers.iter().enumerate() {
                let cofactors = inverse.column(index).into_owned();
                let row = solver.best_row(&cofactors.push(0.0), self.count);
                transform.set_row(index, &row.transpose());

                // The old row times the inverse was row `index` of the identity.
                let mut change = inverse.tr_mul(&row.rows(0, dim));
                let determinant_ratio = change[index];
                change[index] -= 1.0;
                inverse.ger(-1.0 / determinant_ratio, &cofactors, &change, 1.0);
            }
        }
        Some(transform)
    }
}

impl RowTerms {
    /// The best offset for a row that has `scale` on the diagonal, and zeros elsewhere.
    fn best_offset(&self, row: usize, scale: f64) -> f64 {
        let last = self.linear.len() - 1;
        (self.linear[last] - scale * self.quadratic[(row, last)]) / self.quadratic[(last, last)]
    }
}

/// What all sweeps need of one row.
struct RowSolver {
    inverse_quadratic: DMatrix<f64>,
    /// The row that would be best if the determinant did not count.
    least_squares: DVector<f64>,
}

impl RowSolver {
    fn new(terms: &RowTerms) -> Option<Self> {
        let inverse_quadratic = terms.quadratic.clone().cholesky()?.inverse();
        Some(Self {
            least_squares: &inverse_quadratic * &terms.linear,
            inverse_quadratic,
        })
    }

    /// The best row is `least_squares + step * direction`, where
    /// `curvature * step^2 + slope * step = count`. Of the two roots, the smaller in size is better.
    fn best_row(&self, cofactors: &DVector<f64>, count: f64) -> DVector<f64> {
        let direction = &self.inverse_quadratic * cofactors;
        let curvature = direction.dot(cofactors);
        let slope = self.least_squares.dot(cofactors);
        let root = (slope * slope + 4.0 * curvature * count).sqrt();
        let step = (root.copysign(slope) - slope) / (2.0 * curvature);
        direction * step + &self.least_squares
    }
}
