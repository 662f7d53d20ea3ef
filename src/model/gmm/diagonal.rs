//! One mixture of Gaussians with diagonal covariances: a pdf, or an i-vector extractor's background model.

use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::matrix::Matrix;

/// The matrices have a row for each Gaussian, and at least one.
#[derive(Clone)]
pub struct DiagGmm {
    /// The part of each log-likelihood that does not depend on the frame.
    constants: Vec<f32>,
    weights: Vec<f32>,
    means_over_variances: Matrix,
    inverse_variances: Matrix,
}

impl DiagGmm {
    pub fn dim(&self) -> usize {
        self.inverse_variances.cols()
    }

    pub fn gaussians(&self) -> usize {
        self.weights.len()
    }

    /// The weights and bias that take a frame, followed by its squares, to every Gaussian's log-likelihood.
    pub fn as_affine(mixtures: &[Self]) -> Result<(Matrix, Vec<f32>)> {
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for mixture in mixtures {
            for gaussian in 0..mixture.gaussians() {
                weights.extend(mixture.means_over_variances.row(gaussian));
                weights.extend(
                    mixture
                        .inverse_variances
                        .row(gaussian)
                        .iter()
                        .map(|inverse| -0.5 * inverse),
                );
            }
            bias.extend(&mixture.constants);
        }
        Ok((
            Matrix::new(
                bias.len(),
                2 * mixtures.first().map_or(0, Self::dim),
                weights,
            )?,
            bias,
        ))
    }

    /// The mix of f32 and f64 is Kaldi's, and decides the last bit of a copy.
    fn constant(&self, gaussian: usize) -> Result<f32> {
        const LOG_TAU: f64 = 1.837_877_066_409_345_6;
        let start = self.weights[gaussian].ln() + (-0.5 * LOG_TAU * self.dim() as f64) as f32;
        let columns = self
            .means_over_variances
            .row(gaussian)
            .iter()
            .zip(self.inverse_variances.row(gaussian));
        let constant = columns.fold(start, |sum, (&mean, &inverse)| {
            let term = 0.5 * f64::from(inverse.ln())
                - 0.5 * f64::from(mean) * f64::from(mean) / f64::from(inverse);
            (f64::from(sum) + term) as f32
        });
        ensure!(
            !constant.is_nan(),
            "Gaussian {gaussian} has a negative weight or variance, or one that is no number"
        );
        Ok(if constant.is_infinite() {
            f32::NEG_INFINITY
        } else {
            constant
        })
    }
}

impl Decode for DiagGmm {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if !reader.eat("<DiagGMMBegin>")? {
            reader.expect("<DiagGMM>")?;
        }
        // As in Kaldi, the stored constants are not trusted.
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
        let [means, variances] =
            [&means_over_variances, &inverse_variances].map(|part| (part.rows(), part.cols()));
        ensure!(
            !weights.is_empty() && means.0 == weights.len() && means == variances,
            "a mixture has {} weights, {}x{} means and {}x{} variances",
            weights.len(),
            means.0,
            means.1,
            variances.0,
            variances.1
        );
        let mixture = Self {
            constants: Vec::new(),
            weights,
            means_over_variances,
            inverse_variances,
        };
        let constants = (0..mixture.gaussians())
            .map(|gaussian| mixture.constant(gaussian))
            .collect::<Result<_>>()?;
        Ok(Self {
            constants,
            ..mixture
        })
    }
}

impl Encode for DiagGmm {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<DiagGMM>");
        writer.newline();
        let parts: [(_, &dyn Encode); 4] = [
            ("<GCONSTS>", &self.constants),
            ("<WEIGHTS>", &self.weights),
            ("<MEANS_INVVARS>", &self.means_over_variances),
            ("<INV_VARS>", &self.inverse_variances),
        ];
        for (token, part) in parts {
            writer.token(token);
            part.encode(writer);
        }
        writer.token("</DiagGMM>");
        writer.newline();
    }
}
