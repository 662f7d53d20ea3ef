//! An extractor's file, `final.ie`: how each Gaussian's mean moves with the i-vector.

use nalgebra::DMatrix;

use super::sums::padded;
use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::io::{Decode, Reader};
use crate::limits;
use crate::matrix::{Matrix, PackedMatrix};

/// With M a Gaussian's projection and P its precision. The tables are read far more than they are cached, so they are
/// kept in f32; what is summed from them is f64.
pub struct Subspace {
    pub gaussians: usize,
    pub feature_dim: usize,
    pub dim: usize,
    /// The mean of an i-vector's first element. The others have 0.
    pub prior_offset: f64,
    /// For each Gaussian the padded rows of P M, one for each column of the features.
    linear: Vec<f32>,
    /// For each Gaussian the lower triangle of M' P M.
    quadratic: Vec<f32>,
}

impl Subspace {
    pub fn triangle(&self) -> usize {
        self.dim * (self.dim + 1) / 2
    }

    pub fn linear(&self, gaussian: usize) -> &[f32] {
        let len = self.feature_dim * padded(self.dim);
        &self.linear[gaussian * len..][..len]
    }

    pub fn quadratic(&self, gaussian: usize) -> &[f32] {
        &self.quadratic[gaussian * self.triangle()..][..self.triangle()]
    }
}

impl Decode for Subspace {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<IvectorExtractor>")?;
        reader.expect("<w>")?;
        ensure!(
            Matrix::<f64>::decode(reader)?.rows() == 0,
            "this extractor's weights depend on the i-vector, so it cannot give online i-vectors"
        );
        reader.expect("<w_vec>")?;
        reader.vector::<f64>()?;
        reader.expect("<M>")?;
        let gaussians = reader.count()?;
        let projections = reader.repeat(gaussians, Matrix::<f64>::decode)?;
        let (feature_dim, dim) = projections
            .first()
            .map_or((0, 0), |first| (first.rows(), first.cols()));
        ensure!(dim > 0, "the extractor is empty");
        ensure!(
            gaussians.saturating_mul(dim).saturating_mul(dim + 1) / 2 <= limits::EXPANDED_WEIGHTS,
            "{gaussians} Gaussians and i-vectors of dimension {dim} need more values than the limit of {}",
            limits::EXPANDED_WEIGHTS
        );
        reader.expect("<SigmaInv>")?;
        let (mut linear, mut quadratic) = (Vec::new(), Vec::new());
        for (gaussian, projection) in projections.into_iter().enumerate() {
            let precision = PackedMatrix::<f64>::decode(reader)?;
            ensure!(
                (projection.rows(), projection.cols(), precision.size())
                    == (feature_dim, dim, feature_dim),
                "Gaussian {gaussian} does not have the dimensions of the first, {feature_dim} and {dim}"
            );
            // These matrices lie column after column, so this one is M'.
            let transposed = DMatrix::from_vec(dim, feature_dim, projection.into_vec());
            let weighted = &transposed
                * DMatrix::from_fn(feature_dim, feature_dim, |row, col| precision.get(row, col));
            let square = &weighted * transposed.transpose();
            for line in weighted.as_slice().chunks_exact(dim) {
                linear.extend(line.iter().map(|&value| value as f32));
                linear.resize(padded(linear.len()), 0.0);
            }
            for (index, line) in square.as_slice().chunks_exact(dim).enumerate() {
                quadratic.extend(line[..=index].iter().map(|&value| value as f32));
            }
        }
        reader.expect("<IvectorOffset>")?;
        let prior_offset: f64 = reader.real()?;
        reader.expect("</IvectorExtractor>")?;
        let isa = Isa::chosen()?;
        ensure!(
            isa.all_finite(&linear) && isa.all_finite(&quadratic) && prior_offset.is_finite(),
            "the extractor holds a value that is infinite, or no number"
        );
        Ok(Self {
            gaussians,
            feature_dim,
            dim,
            prior_offset,
            linear,
            quadratic,
        })
    }
}
