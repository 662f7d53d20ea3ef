//! The equations `quadratic * ivector = linear` that frames add to, and Kaldi's way of solving them.

use nalgebra::{DMatrix, DVector};

use super::posteriors::Occupancy;
use super::subspace::Subspace;
use super::sums::{add_product, add_rows, dot, padded};

/// Kaldi stops here, often short of the solution, so its i-vectors are those of exactly these steps.
const STEPS: usize = 15;

/// The frames' part alone. The prior's is added when they are solved.
pub struct Equations {
    pub count: f64,
    linear: Vec<f64>,
    /// The lower triangle.
    quadratic: Vec<f64>,
}

impl Equations {
    pub fn new(subspace: &Subspace) -> Self {
        Self {
            count: 0.0,
            linear: vec![0.0; padded(subspace.dim)],
            quadratic: vec![0.0; subspace.triangle()],
        }
    }

    #[inline(always)]
    pub fn add(&mut self, subspace: &Subspace, frames: &Occupancy) {
        for (gaussian, count, sum) in frames.gaussians() {
            self.count += count;
            add_product(&mut self.linear, sum, subspace.linear(gaussian));
        }
        add_rows(
            &mut self.quadratic,
            frames
                .gaussians()
                .map(|(gaussian, count, _)| (count, subspace.quadratic(gaussian))),
        );
    }

    pub fn scale(&mut self, factor: f64) {
        self.count *= factor;
        self.linear
            .iter_mut()
            .chain(&mut self.quadratic)
            .for_each(|value| *value *= factor);
    }
}

/// Holds the latest i-vector, from which the next is sought.
pub struct Solver {
    dim: usize,
    prior_offset: f64,
    max_count: f64,
    /// Padded, like the rows of the matrix.
    ivector: Vec<f64>,
    matrix: Vec<f64>,
}

impl Solver {
    pub fn new(subspace: &Subspace, max_count: f32) -> Self {
        let (dim, prior_offset) = (subspace.dim, subspace.prior_offset);
        let mut ivector = vec![0.0; padded(dim)];
        ivector[0] = prior_offset;
        Self {
            dim,
            prior_offset,
            max_count: max_count.into(),
            ivector,
            matrix: vec![0.0; dim * padded(dim)],
        }
    }

    /// Appends the i-vector, less the prior's mean.
    #[inline(always)]
    pub fn solve(&mut self, equations: &Equations, out: &mut Vec<f32>) {
        if equations.count > 0.0 {
            let prior = if self.max_count > 0.0 {
                (equations.count / self.max_count).max(1.0)
            } else {
                1.0
            };
            let (width, mut linear) = (self.ivector.len(), equations.linear.clone());
            for row in 0..self.dim {
                for (col, &value) in equations.quadratic[row * (row + 1) / 2..][..=row]
                    .iter()
                    .enumerate()
                {
                    (
                        self.matrix[row * width + col],
                        self.matrix[col * width + row],
                    ) = (value, value);
                }
                self.matrix[row * width + row] += prior;
            }
            linear[0] += prior * self.prior_offset;
            self.descend(&linear);
        } else {
            self.ivector.fill(0.0);
            self.ivector[0] = self.prior_offset;
        }
        out.push(self.ivector[0] as f32 - self.prior_offset as f32);
        out.extend(self.ivector[1..self.dim].iter().map(|&value| value as f32));
    }

    /// Sets `residual` to `matrix * ivector - linear`, and returns its squared length.
    #[inline(always)]
    fn measure(&self, linear: &[f64], residual: &mut [f64]) -> f64 {
        residual
            .iter_mut()
            .zip(linear)
            .for_each(|(residual, value)| *residual = -value);
        add_product(residual, &self.ivector, &self.matrix);
        dot(residual, residual)
    }

    /// Conjugate gradients.
    #[inline(always)]
    fn descend(&mut self, linear: &[f64]) {
        /// The residual is measured afresh whenever its square has changed by this factor.
        const DRIFT: f64 = 1e4;
        let (dim, width, start) = (self.dim, linear.len(), self.ivector.clone());
        let (mut residual, mut image) = (vec![0.0; width], vec![0.0; width]);
        let initial = self.measure(linear, &mut residual);
        let mut direction: Vec<f64> = residual.iter().map(|value| -value).collect();
        let (mut error, mut measured) = (initial, initial);
        for _ in 0..STEPS.min(dim + 5) {
            image.fill(0.0);
            add_product(&mut image, &direction, &self.matrix);
            let step = -dot(&direction, &residual) / dot(&direction, &image);
            if !step.is_finite() {
                break;
            }
            self.ivector
                .iter_mut()
                .zip(&direction)
                .for_each(|(value, change)| *value += step * change);
            residual
                .iter_mut()
                .zip(&image)
                .for_each(|(value, change)| *value += step * change);
            let mut next = dot(&residual, &residual);
            if !(measured / DRIFT..=measured * DRIFT).contains(&next) {
                next = self.measure(linear, &mut residual);
                measured = next;
            }
            if next <= f64::MIN_POSITIVE {
                break;
            }
            let kept = next / error;
            direction
                .iter_mut()
                .zip(&residual)
                .for_each(|(value, residual)| *value = kept * *value - residual);
            error = next;
        }
        if error > initial + 1e-10 * dot(linear, linear) {
            self.ivector = start;
            self.solve_exactly(linear);
        }
    }

    #[cold]
    fn solve_exactly(&mut self, linear: &[f64]) {
        let (dim, width) = (self.dim, linear.len());
        if let Some(factors) =
            DMatrix::from_fn(dim, dim, |row, col| self.matrix[row * width + col]).cholesky()
        {
            self.ivector[..dim].copy_from_slice(
                factors
                    .solve(&DVector::from_column_slice(&linear[..dim]))
                    .as_slice(),
            );
        }
    }
}
