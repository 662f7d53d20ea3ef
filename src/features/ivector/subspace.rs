//! An extractor's file, `final.ie`: how the mean of each Gaussian moves with the i-vector.
//!
//! For each Gaussian the file has a *projection* M, such that the mean is M times the i-vector, and
//! a *precision* P, which is the inverse of the covariance. The estimate needs only the products
//! P M and M' P M, where M' is M transposed. They are worked out as the file is read.

use nalgebra::DMatrix;

use super::sums::padded;
use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::io::{Decode, Reader};
use crate::limits;
use crate::matrix::{Matrix, PackedMatrix};

/// The two products for every Gaussian.
///
/// They are too large for the caches, and reading them takes most of an estimate's time. So they
/// are stored in f32, although all sums over them are in f64.
pub struct Subspace {
    pub gaussians: usize,
    /// The length of a projected frame.
    pub feature_dim: usize,
    /// The length of an i-vector.
    pub dim: usize,
    /// The mean of an i-vector's first element, before any frame is seen. The others have mean 0.
    pub prior_offset: f64,
    linear: Vec<f32>,
    quadratic: Vec<f32>,
}

impl Subspace {
    /// The values in the lower triangle of a `dim` by `dim` matrix, with its diagonal.
    pub fn triangle_len(&self) -> usize {
        self.dim * (self.dim + 1) / 2
    }

    /// P M for one Gaussian: a padded row for each element of a frame.
    pub fn linear(&self, gaussian: usize) -> &[f32] {
        let len = self.feature_dim * padded(self.dim);
        &self.linear[gaussian * len..][..len]
    }

    /// M' P M for one Gaussian. It is symmetric, so this is its lower triangle, row after row.
    pub fn quadratic(&self, gaussian: usize) -> &[f32] {
        let len = self.triangle_len();
        &self.quadratic[gaussian * len..][..len]
    }

    /// A subspace with the sizes of these projections, whose tables are still empty.
    fn sized_for(projections: &[Matrix<f64>]) -> Result<Self> {
        let gaussians = projections.len();
        let feature_dim = projections.first().map_or(0, Matrix::rows);
        let dim = projections.first().map_or(0, Matrix::cols);
        ensure!(dim > 0, "the extractor is empty");
        let quadratic_len = gaussians.saturating_mul(dim).saturating_mul(dim + 1) / 2;
        ensure!(
            quadratic_len <= limits::EXPANDED_WEIGHTS,
            "{gaussians} Gaussians and i-vectors of dimension {dim} need more values than the \
             limit of {}",
            limits::EXPANDED_WEIGHTS
        );
        Ok(Self {
            gaussians,
            feature_dim,
            dim,
            prior_offset: 0.0,
            linear: Vec::new(),
            quadratic: Vec::new(),
        })
    }

    /// Appends the products of the next Gaussian to the tables.
    fn push_gaussian(&mut self, projection: Matrix<f64>, precision: &PackedMatrix<f64>) {
        // nalgebra stores a matrix column after column. So it reads the rows of M as the columns of
        // M', and the columns of its results are the rows that the tables need.
        let transposed = DMatrix::from_vec(self.dim, self.feature_dim, projection.into_vec());
        let precision = DMatrix::from_fn(self.feature_dim, self.feature_dim, |row, col| {
            precision.get(row, col)
        });
        let linear_transposed = &transposed * precision;
        let quadratic = &linear_transposed * transposed.transpose();

        for row in linear_transposed.as_slice().chunks_exact(self.dim) {
            self.linear.extend(row.iter().map(|&value| value as f32));
            self.linear.resize(padded(self.linear.len()), 0.0);
        }
        for (index, row) in quadratic.as_slice().chunks_exact(self.dim).enumerate() {
            let up_to_diagonal = row[..=index].iter().map(|&value| value as f32);
            self.quadratic.extend(up_to_diagonal);
        }
    }

    fn check_finite(&self) -> Result<()> {
        let isa = Isa::chosen()?;
        let tables_are_finite = isa.all_finite(&self.linear) && isa.all_finite(&self.quadratic);
        ensure!(
            tables_are_finite && self.prior_offset.is_finite(),
            "the extractor holds a value that is infinite, or no number"
        );
        Ok(())
    }
}

impl Decode for Subspace {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<IvectorExtractor>")?;
        reader.expect("<w>")?;
        let weight_projection = Matrix::<f64>::decode(reader)?;
        ensure!(
            weight_projection.rows() == 0,
            "this extractor's weights depend on the i-vector, which jebena does not support, nor Kaldi for online i-vectors"
        );
        // The Gaussians' weights are not needed, since the background model has its own.
        reader.expect("<w_vec>")?;
        reader.vector::<f64>()?;

        reader.expect("<M>")?;
        let gaussians = reader.count()?;
        let projections = reader.repeat(gaussians, Matrix::<f64>::decode)?;
        let mut subspace = Self::sized_for(&projections)?;
        let feature_dim = subspace.feature_dim;
        let dim = subspace.dim;

        reader.expect("<SigmaInv>")?;
        for (gaussian, projection) in projections.into_iter().enumerate() {
            let precision = PackedMatrix::<f64>::decode(reader)?;
            let projection_fits = projection.rows() == feature_dim && projection.cols() == dim;
            ensure!(
                projection_fits && precision.size() == feature_dim,
                "Gaussian {gaussian} does not have the dimensions of the first, {feature_dim} and \
                 {dim}"
            );
            subspace.push_gaussian(projection, &precision);
        }

        reader.expect("<IvectorOffset>")?;
        subspace.prior_offset = reader.real()?;
        reader.expect("</IvectorExtractor>")?;
        subspace.check_finite()?;
        Ok(subspace)
    }
}
