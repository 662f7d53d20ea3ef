//! The equations `quadratic * ivector = linear` that frames add to, and Kaldi's way of solving them.

use nalgebra::{DMatrix, DVector};

use super::posteriors::Occupancy;
use super::subspace::Subspace;
use crate::features::sums::{add_rows, dot};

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
        Self { count: 0.0, linear: vec![0.0; subspace.dim], quadratic: vec![0.0; subspace.triangle()] }
    }

    pub fn add(&mut self, subspace: &Subspace, frames: &Occupancy) {
        for (gaussian, count, sum) in frames.gaussians() {
            self.count += count;
            add_rows(&mut self.linear, sum.iter().copied().zip(subspace.linear(gaussian)));
        }
        add_rows(
            &mut self.quadratic,
            frames.gaussians().map(|(gaussian, count, _)| (count, subspace.quadratic(gaussian))),
        );
    }

    pub fn scale(&mut self, factor: f64) {
        self.count *= factor;
        self.linear.iter_mut().chain(&mut self.quadratic).for_each(|value| *value *= factor);
    }
}

/// Holds the latest i-vector, from which the next is sought.
pub struct Solver {
    prior_offset: f64,
    max_count: f64,
    ivector: Vec<f64>,
    matrix: Vec<f64>,
}

impl Solver {
    pub fn new(subspace: &Subspace, max_count: f32) -> Self {
        let (dim, prior_offset) = (subspace.dim, subspace.prior_offset);
        let mut ivector = vec![0.0; dim];
        ivector[0] = prior_offset;
        Self { prior_offset, max_count: max_count.into(), ivector, matrix: vec![0.0; dim * dim] }
    }

    /// Appends the i-vector, less the prior's mean.
    pub fn solve(&mut self, equations: &Equations, out: &mut Vec<f32>) {
        if equations.count > 0.0 {
            let prior = if self.max_count > 0.0 { (equations.count / self.max_count).max(1.0) } else { 1.0 };
            let (dim, mut triangle, mut linear) =
                (self.ivector.len(), &equations.quadratic[..], equations.linear.clone());
            for row in 0..dim {
                let values;
                (values, triangle) = triangle.split_at(row + 1);
                self.matrix[row * dim..][..=row].copy_from_slice(values);
                self.matrix.chunks_exact_mut(dim).zip(values).for_each(|(line, &value)| line[row] = value);
                self.matrix[row * dim + row] += prior;
            }
            linear[0] += prior * self.prior_offset;
            self.descend(&linear);
        } else {
            self.ivector.fill(0.0);
            self.ivector[0] = self.prior_offset;
        }
        out.push(self.ivector[0] as f32 - self.prior_offset as f32);
        out.extend(self.ivector[1..].iter().map(|&value| value as f32));
    }

    /// `out += matrix * vector`
    fn add_product(&self, vector: &[f64], out: &mut [f64]) {
        add_rows(out, vector.iter().copied().zip(self.matrix.chunks_exact(vector.len())));
    }

    /// Sets `residual` to `matrix * ivector - linear`, and returns its squared length.
    fn measure(&self, linear: &[f64], residual: &mut [f64]) -> f64 {
        residual.iter_mut().zip(linear).for_each(|(residual, value)| *residual = -value);
        self.add_product(&self.ivector, residual);
        dot(residual, residual)
    }

    /// Conjugate gradients.
    fn descend(&mut self, linear: &[f64]) {
        /// The residual is measured afresh whenever its square has changed by this factor.
        const DRIFT: f64 = 1e4;
        let (dim, start) = (linear.len(), self.ivector.clone());
        let (mut residual, mut image) = (vec![0.0; dim], vec![0.0; dim]);
        let initial = self.measure(linear, &mut residual);
        let mut direction: Vec<f64> = residual.iter().map(|value| -value).collect();
        let (mut error, mut measured) = (initial, initial);
        for _ in 0..STEPS.min(dim + 5) {
            image.fill(0.0);
            self.add_product(&direction, &mut image);
            let step = -dot(&direction, &residual) / dot(&direction, &image);
            if !step.is_finite() {
                break;
            }
            self.ivector.iter_mut().zip(&direction).for_each(|(value, change)| *value += step * change);
            residual.iter_mut().zip(&image).for_each(|(value, change)| *value += step * change);
            let mut next = dot(&residual, &residual);
            if !(measured / DRIFT..=measured * DRIFT).contains(&next) {
                next = self.measure(linear, &mut residual);
                measured = next;
            }
            if next <= f64::MIN_POSITIVE {
                break;
            }
            let kept = next / error;
            direction.iter_mut().zip(&residual).for_each(|(value, residual)| *value = kept * *value - residual);
            error = next;
        }
        if error > initial + 1e-10 * dot(linear, linear) {
            let factors = DMatrix::from_column_slice(dim, dim, &self.matrix).cholesky();
            self.ivector =
                factors.map_or(start, |factors| factors.solve(&DVector::from_column_slice(linear)).data.into());
        }
    }
}
