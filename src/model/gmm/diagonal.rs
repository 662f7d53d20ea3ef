//! One mixture of Gaussians with diagonal covariances. An acoustic model has one for each *pdf*,
//! the output distribution that some HMM states share. An i-vector extractor has one for all
//! speech.
//!
//! A Gaussian's log-likelihood is linear in the frame `x` and in its squares:
//!
//! ```text
//! log(weight * N(x; mean, variance))
//!     = constant + sum over d of (mean[d] / variance[d] * x[d] - 0.5 / variance[d] * x[d]^2)
//! ```
//!
//! So Kaldi stores `mean / variance` and `1 / variance` in place of the means and variances, and
//! one matrix multiply scores every Gaussian.

use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::matrix::Matrix;

/// The natural logarithm of 2 pi.
const LOG_TWO_PI: f64 = 1.837_877_066_409_345_6;

/// A mixture of at least one Gaussian. Each vector has an element, and each matrix a row, for each
/// Gaussian.
#[derive(Clone)]
pub struct DiagGmm {
    /// The part of each log-likelihood that does not depend on the frame.
    constants: Vec<f32>,
    weights: Vec<f32>,
    means_over_variances: Matrix,
    inverse_variances: Matrix,
}

/// A layer that computes `weights * input + bias`.
pub struct AffineLayer {
    /// A row for each output.
    pub weights: Matrix,
    pub bias: Vec<f32>,
}

impl DiagGmm {
    /// The dimension of a frame.
    pub fn dim(&self) -> usize {
        self.inverse_variances.cols()
    }

    /// The number of Gaussians.
    pub fn gaussians(&self) -> usize {
        self.weights.len()
    }

    pub fn constants(&self) -> &[f32] {
        &self.constants
    }

    pub fn means_over_variances(&self) -> &Matrix {
        &self.means_over_variances
    }

    pub fn inverse_variances(&self) -> &Matrix {
        &self.inverse_variances
    }

    /// Multiplies every weight, and so the mixture's likelihood, by `factor`.
    pub fn scale_weights(&mut self, factor: f32) -> Result<()> {
        for gaussian in 0..self.gaussians() {
            self.weights[gaussian] *= factor;
            self.constants[gaussian] = self.compute_constant(gaussian)?;
        }
        Ok(())
    }

    /// An affine layer with one output for each Gaussian of `mixtures`, in order. The output is
    /// `log(weight * N(x; mean, variance))`.
    ///
    /// The layer's input is a frame followed by its squares.
    pub fn as_affine(mixtures: &[Self]) -> Result<AffineLayer> {
        let mut weights = Vec::new();
        let mut bias = Vec::new();
        for mixture in mixtures {
            for gaussian in 0..mixture.gaussians() {
                let inverse_variances = mixture.inverse_variances.row(gaussian);
                weights.extend(mixture.means_over_variances.row(gaussian));
                weights.extend(inverse_variances.iter().map(|inverse| -0.5 * inverse));
            }
            bias.extend(&mixture.constants);
        }
        let dim = mixtures.first().map_or(0, Self::dim);
        let weights = Matrix::new(bias.len(), 2 * dim, weights)?;
        Ok(AffineLayer { weights, bias })
    }

    /// Checks that the parts agree in size, and computes the constants.
    fn new(
        weights: Vec<f32>,
        means_over_variances: Matrix,
        inverse_variances: Matrix,
    ) -> Result<Self> {
        let rows = means_over_variances.rows();
        let cols = means_over_variances.cols();
        let shapes_agree = inverse_variances.rows() == rows && inverse_variances.cols() == cols;
        ensure!(
            !weights.is_empty() && weights.len() == rows && shapes_agree,
            "a mixture has {} weights, {rows}x{cols} means and {}x{} variances",
            weights.len(),
            inverse_variances.rows(),
            inverse_variances.cols()
        );
        let mut mixture = Self {
            constants: Vec::with_capacity(rows),
            weights,
            means_over_variances,
            inverse_variances,
        };
        for gaussian in 0..rows {
            let constant = mixture.compute_constant(gaussian)?;
            mixture.constants.push(constant);
        }
        Ok(mixture)
    }

    /// The `constant` of one Gaussian in the formula above: `log(weight * N(0; mean, variance))`.
    ///
    /// Each term is computed in f64, and the sum is rounded to f32 after each. Kaldi rounds at the
    /// same places, so we write the same `<GCONSTS>` as `gmm-copy`, to the last bit.
    fn compute_constant(&self, gaussian: usize) -> Result<f32> {
        let normaliser = (-0.5 * LOG_TWO_PI * self.dim() as f64) as f32;
        let mut constant = self.weights[gaussian].ln() + normaliser;
        let scaled_means = self.means_over_variances.row(gaussian);
        let inverse_variances = self.inverse_variances.row(gaussian);
        for (&scaled_mean, &inverse_variance) in scaled_means.iter().zip(inverse_variances) {
            let scaled_mean = f64::from(scaled_mean);
            let variance_term = 0.5 * f64::from(inverse_variance.ln());
            let mean_term = 0.5 * scaled_mean * scaled_mean / f64::from(inverse_variance);
            constant = (f64::from(constant) + (variance_term - mean_term)) as f32;
        }
        ensure!(
            !constant.is_nan(),
            "Gaussian {gaussian} has a negative weight or variance, or one that is no number"
        );
        if constant.is_infinite() {
            // Plus infinity would make the whole mixture's likelihood infinite. Minus infinity only
            // leaves this Gaussian out.
            return Ok(f32::NEG_INFINITY);
        }
        Ok(constant)
    }
}

impl Decode for DiagGmm {
    fn decode(reader: &mut Reader) -> Result<Self> {
        // Old files have <DiagGMMBegin> and <DiagGMMEnd>.
        if !reader.eat("<DiagGMMBegin>")? {
            reader.expect("<DiagGMM>")?;
        }
        // As in Kaldi, the stored constants are discarded and computed again.
        if reader.eat("<GCONSTS>")? {
            reader.vector::<f32>()?;
        }
        reader.expect("<WEIGHTS>")?;
        let weights = reader.vector()?;
        reader.expect("<MEANS_INVVARS>")?;
        let means_over_variances = Matrix::decode(reader)?;
        reader.expect("<INV_VARS>")?;
        let inverse_variances = Matrix::decode(reader)?;
        if !reader.eat("<DiagGMMEnd>")? {
            reader.expect("</DiagGMM>")?;
        }
        Self::new(weights, means_over_variances, inverse_variances)
    }
}

impl Encode for DiagGmm {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<DiagGMM>");
        writer.newline();
        writer.token("<GCONSTS>");
        writer.vector(&self.constants);
        writer.token("<WEIGHTS>");
        writer.vector(&self.weights);
        writer.token("<MEANS_INVVARS>");
        self.means_over_variances.encode(writer);
        writer.token("<INV_VARS>");
        self.inverse_variances.encode(writer);
        writer.token("</DiagGMM>");
        writer.newline();
    }
}
