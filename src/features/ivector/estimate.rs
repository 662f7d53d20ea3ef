//! Finds the i-vector that explains the frames so far best.
//!
//! It is the solution of the linear equations `quadratic * ivector = linear`. Each Gaussian adds to
//! both sides, from the `count` and the `sum` of the frames that it has got, and from its matrices
//! M and P (see `subspace.rs`). The *prior* is what is assumed without any frames: each element has
//! variance 1, and mean 0 but for the first, whose mean is the *prior offset*.
//!
//! ```text
//! quadratic = identity     + the sum over Gaussians of count * M' P M
//! linear    = prior's mean + the sum over Gaussians of M' P sum
//! ```
//!
//! Take one Gaussian and one dimension, with M = 2, P = 1 and a prior offset of 10. Frames of 26
//! suggest an i-vector of 13, and the estimate moves there from the prior as they come:
//!
//! ```text
//! frames    quadratic       linear             i-vector    given out, less the offset
//!    0      1               10                 10          0
//!    1      1 + 1 * 4       10 + 2 * 26        12.4        2.4
//!    6      1 + 6 * 4       10 + 2 * 156       12.88       2.88
//! ```
//!
//! The equations change little from one estimate to the next. So Kaldi does not solve them afresh,
//! but improves the previous i-vector by a few steps of the conjugate gradient method.

use nalgebra::{DMatrix, DVector};

use super::posteriors::Occupancy;
use super::subspace::Subspace;
use super::sums::{WeightedRow, add_product, add_rows, add_scaled, dot, padded};
use crate::error::{Result, ensure};

/// Kaldi stops after this many steps, often short of the solution. Its i-vectors, which models are
/// trained on, are therefore those of exactly these steps.
const MAX_STEPS: usize = 15;
/// Exact arithmetic would need one step for each dimension. Kaldi allows this many more.
const STEPS_FOR_ROUNDING: usize = 5;
/// Each step updates the residual, which gathers rounding errors. As in Kaldi, it is computed afresh
/// whenever its squared length has changed by this factor.
const RESIDUAL_REFRESH_FACTOR: f64 = 1e4;
/// The steps have failed if the squared residual has grown by more than this share of the squared
/// right-hand side. Less is put down to rounding.
const GROWTH_TOLERANCE: f64 = 1e-10;

/// What the frames add to the equations. The prior is added only when they are solved.
pub struct Equations {
    /// The frames so far, each counted by its weight times `posterior_scale`.
    pub count: f64,
    /// The right-hand side, padded with zeros as `sums.rs` describes.
    linear: Vec<f64>,
    /// The lower triangle of the symmetric matrix, row after row.
    quadratic: Vec<f64>,
}

impl Equations {
    /// The equations of no frames.
    pub fn new(subspace: &Subspace) -> Self {
        Self {
            count: 0.0,
            linear: vec![0.0; padded(subspace.dim)],
            quadratic: vec![0.0; subspace.triangle_len()],
        }
    }

    /// Adds the frames that `occupancy` has gathered.
    #[inline(always)]
    pub fn add(&mut self, subspace: &Subspace, occupancy: &Occupancy) {
        for stats in occupancy.gaussians() {
            self.count += stats.count;
            add_product(&mut self.linear, stats.sum, subspace.linear(stats.gaussian));
        }
        let quadratic_terms = occupancy.gaussians().map(|stats| WeightedRow {
            weight: stats.count,
            values: subspace.quadratic(stats.gaussian),
        });
        add_rows(&mut self.quadratic, quadratic_terms);
    }

    /// Lowers the weight of every frame so far alike, until they count for at most `max_count`.
    pub fn limit_count(&mut self, max_count: f64) {
        if self.count <= max_count {
            return;
        }
        let factor = max_count / self.count;
        self.count *= factor;
        for value in self.linear.iter_mut().chain(&mut self.quadratic) {
            *value *= factor;
        }
    }
}

/// The exact solution of some equations.
pub struct Estimate {
    /// With the prior's mean subtracted.
    pub ivector: Vec<f32>,
    /// See [`Equations::count`].
    pub count: f64,
    /// How much higher the log-probability of the frames and the i-vector is than at the prior's mean.
    pub improvement: f64,
}

/// Solves the equations again and again, starting each time from the previous i-vector.
pub struct Solver {
    dim: usize,
    prior_offset: f64,
    /// The option of that name. Beyond this count of frames, the prior's weight grows in step with
    /// theirs.
    max_count: f64,
    /// The latest estimate, padded.
    ivector: Vec<f64>,
    /// The whole quadratic term with the prior, in padded rows.
    matrix: Vec<f64>,
}

impl Solver {
    pub fn new(subspace: &Subspace, max_count: f32) -> Self {
        let dim = subspace.dim;
        let mut solver = Self {
            dim,
            prior_offset: subspace.prior_offset,
            max_count: max_count.into(),
            ivector: vec![0.0; padded(dim)],
            matrix: vec![0.0; dim * padded(dim)],
        };
        solver.reset_to_prior();
        solver
    }

    /// Estimates the i-vector, and appends it to `out` with the prior's mean subtracted.
    #[inline(always)]
    pub fn solve(&mut self, equations: &Equations, out: &mut Vec<f32>) {
        if equations.count > 0.0 {
            let prior_weight = self.prior_weight(equations.count);
            self.fill_matrix(&equations.quadratic, prior_weight);
            let mut linear = equations.linear.clone();
            linear[0] += prior_weight * self.prior_offset;
            self.improve(&linear);
        } else {
            self.reset_to_prior();
        }
        self.append_ivector(out);
    }

    /// Solves the equations once, with no earlier estimate. Fails unless they have one best solution.
    pub fn estimate_exactly(subspace: &Subspace, equations: &Equations) -> Result<Estimate> {
        let mut solver = Self::new(subspace, 0.0);
        solver.fill_matrix(&equations.quadratic, 1.0);
        let mut linear = equations.linear.clone();
        linear[0] += solver.prior_offset;
        let mut residual_at_prior = vec![0.0; linear.len()];
        solver.compute_residual(&linear, &mut residual_at_prior);

        let is_solved = solver.solve_exactly(&linear);
        let mut ivector = Vec::new();
        solver.append_ivector(&mut ivector);
        ensure!(
            is_solved && ivector.iter().all(|value| value.is_finite()),
            "no i-vector fits, as when posteriors are negative, or features infinite or no numbers"
        );
        // The log-probability is a parabola, whose slope falls evenly to zero on the way to its top.
        let mut step = solver.ivector;
        step[0] -= solver.prior_offset;
        Ok(Estimate {
            ivector,
            count: equations.count,
            improvement: -0.5 * dot(&step, &residual_at_prior),
        })
    }

    #[inline(always)]
    fn append_ivector(&self, out: &mut Vec<f32>) {
        out.push(self.ivector[0] as f32 - self.prior_offset as f32);
        out.extend(self.ivector[1..self.dim].iter().map(|&value| value as f32));
    }

    fn reset_to_prior(&mut self) {
        self.ivector.fill(0.0);
        self.ivector[0] = self.prior_offset;
    }

    /// How many times the prior counts. Beyond `max_count` it grows with the frames, so that a long
    /// recording gives i-vectors like those of the short ones that the model was trained on.
    #[inline(always)]
    fn prior_weight(&self, count: f64) -> f64 {
        if self.max_count > 0.0 {
            (count / self.max_count).max(1.0)
        } else {
            1.0
        }
    }

    /// Unpacks a lower triangle into the symmetric matrix, and adds the prior to its diagonal.
    #[inline(always)]
    fn fill_matrix(&mut self, triangle: &[f64], prior_weight: f64) {
        let width = self.ivector.len();
        for row in 0..self.dim {
            let row_start = row * (row + 1) / 2;
            for (col, &value) in triangle[row_start..][..=row].iter().enumerate() {
                self.matrix[row * width + col] = value;
                self.matrix[col * width + row] = value;
            }
            self.matrix[row * width + row] += prior_weight;
        }
    }

    /// Computes the *residual*, `matrix * ivector - linear`, which is zero at the solution. Returns
    /// its squared length, here called the *error*.
    #[inline(always)]
    fn compute_residual(&self, linear: &[f64], residual: &mut [f64]) -> f64 {
        for (element, value) in residual.iter_mut().zip(linear) {
            *element = -value;
        }
        add_product(residual, &self.ivector, &self.matrix);
        dot(residual, residual)
    }

    /// Moves the i-vector towards the solution by conjugate gradients.
    ///
    /// Each step goes to the best point along a direction. The next direction is the negated
    /// residual, plus as much of the last direction as keeps the earlier steps from being undone.
    #[inline(always)]
    fn improve(&mut self, linear: &[f64]) {
        let initial_ivector = self.ivector.clone();
        let mut residual = vec![0.0; linear.len()];
        let initial_error = self.compute_residual(linear, &mut residual);
        let mut direction: Vec<f64> = residual.iter().map(|value| -value).collect();
        // `matrix * direction`: how the residual changes along the direction.
        let mut residual_change = vec![0.0; linear.len()];
        let mut error = initial_error;
        let mut refreshed_error = initial_error;

        for _ in 0..MAX_STEPS.min(self.dim + STEPS_FOR_ROUNDING) {
            residual_change.fill(0.0);
            add_product(&mut residual_change, &direction, &self.matrix);
            let step_size = -dot(&direction, &residual) / dot(&direction, &residual_change);
            if !step_size.is_finite() {
                break;
            }
            add_scaled(&mut self.ivector, step_size, &direction);
            add_scaled(&mut residual, step_size, &residual_change);

            let mut new_error = dot(&residual, &residual);
            let min_trusted = refreshed_error / RESIDUAL_REFRESH_FACTOR;
            let max_trusted = refreshed_error * RESIDUAL_REFRESH_FACTOR;
            if !(min_trusted..=max_trusted).contains(&new_error) {
                new_error = self.compute_residual(linear, &mut residual);
                refreshed_error = new_error;
            }
            if new_error <= f64::MIN_POSITIVE {
                break;
            }

            let kept_share = new_error / error;
            for (element, residual_element) in direction.iter_mut().zip(&residual) {
                *element = kept_share * *element - residual_element;
            }
            error = new_error;
        }

        if error > initial_error + GROWTH_TOLERANCE * dot(linear, linear) {
            self.ivector = initial_ivector;
            self.solve_exactly(linear);
        }
    }

    /// Solves by factoring the matrix, which costs more than the steps. If the matrix is not positive
    /// definite, as negative weights can make it, the i-vector stays as it is and this returns false.
    #[cold]
    fn solve_exactly(&mut self, linear: &[f64]) -> bool {
        let dim = self.dim;
        let width = linear.len();
        let matrix = DMatrix::from_fn(dim, dim, |row, col| self.matrix[row * width + col]);
        let Some(factors) = matrix.cholesky() else {
            return false;
        };
        let solution = factors.solve(&DVector::from_column_slice(&linear[..dim]));
        self.ivector[..dim].copy_from_slice(solution.as_slice());
        true
    }
}
