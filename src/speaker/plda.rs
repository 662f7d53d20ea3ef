//! Probabilistic linear discriminant analysis (PLDA), after Ioffe (ECCV 2006).
//!
//! The model *whitens* a vector: it subtracts a mean, and multiplies by a matrix. The dimensions are
//! then independent. In each, one speaker's vectors vary about that speaker's centre with variance
//! 1, and the centres of all speakers vary about 0 with variance `psi`.
//!
//! A *trial* asks whether a test vector `y` comes from a speaker whose `n` known vectors have the
//! mean `x`. Its score is the log of the ratio of two normal densities of `y`:
//!
//! ```text
//!                    mean                        variance
//! that speaker       x * n psi / (n psi + 1)     1 + psi / (n psi + 1)
//! anybody            0                           1 + psi
//! ```

use nalgebra::{DMatrix, DVector};

use super::pca::Axes;
use super::vectors::check_dim;
use crate::error::{Result, ensure, ensure_option, error};
use crate::io::options::options;
use crate::io::{Decode, Encode, Reader, Writer};
use crate::matrix::Matrix;

/// A variance that should be 0 may be this far below it, by rounding in training.
const ROUNDED_ZERO: f64 = 1e-6;

options! {
    /// How a PLDA scales a vector that it has whitened.
    #[derive(Clone, Copy, Debug)]
    pub struct PldaOptions {
        /// Scale each whitened vector to the length that the model expects.
        normalize_length: bool = true,
        /// Expect the root of the dimension as that length, whatever the model's variances.
        simple_length_normalization: bool = false,
    }
}

#[derive(Clone)]
pub struct Plda {
    mean: DVector<f64>,
    /// Square.
    whitening: DMatrix<f64>,
    /// The variance between speakers, in each dimension of a whitened vector.
    psi: Vec<f64>,
}

/// A vector in a PLDA's own space.
pub struct Whitened {
    pub values: Vec<f64>,
    /// What brings it to the expected length. It is in `values` if the options say so.
    pub scale: f64,
}

/// A speaker, ready for trials. The score is a polynomial of the test vector.
pub struct Enrolled {
    pub constant: f64,
    pub linear: Vec<f64>,
    pub quadratic: Vec<f64>,
}

impl Enrolled {
    /// The log-likelihood ratio of "this speaker" to "anybody".
    pub fn score(&self, test: &Whitened) -> f64 {
        let weights = self.linear.iter().zip(&self.quadratic);
        let terms = weights
            .zip(&test.values)
            .map(|((linear, quadratic), y)| (linear + quadratic * y) * y);
        self.constant + terms.sum::<f64>()
    }
}

impl Plda {
    pub fn dim(&self) -> usize {
        self.psi.len()
    }

    /// Whitens the mean of `utterances` vectors. The more they are, the shorter it is expected to be.
    pub fn whiten(
        &self,
        vector: &[f32],
        utterances: usize,
        options: PldaOptions,
    ) -> Result<Whitened> {
        check_dim(vector, self.dim(), "the PLDA has")?;
        let vector = DVector::from_iterator(self.dim(), vector.iter().copied().map(f64::from));
        let mut values = &self.whitening * (vector - &self.mean);

        let variance_of = |psi: f64| {
            if options.simple_length_normalization {
                1.0
            } else {
                psi + 1.0 / utterances as f64
            }
        };
        let pairs = values.iter().zip(&self.psi);
        let squares: f64 = pairs.map(|(x, &psi)| x * x / variance_of(psi)).sum();
        // The model's mean has no direction in which to be scaled.
        let scale = if squares == 0.0 {
            1.0
        } else {
            (self.dim() as f64 / squares).sqrt()
        };
        if options.normalize_length {
            values *= scale;
        }
        Ok(Whitened {
            values: values.data.into(),
            scale,
        })
    }

    /// The speaker whose `utterances` vectors have this mean.
    pub fn enrol(&self, mean: &Whitened, utterances: usize) -> Enrolled {
        let n = utterances as f64;
        let mut speaker = Enrolled {
            constant: 0.0,
            linear: Vec::with_capacity(self.dim()),
            quadratic: Vec::with_capacity(self.dim()),
        };
        for (x, psi) in mean.values.iter().zip(&self.psi) {
            let centre = x * n * psi / (n * psi + 1.0);
            let own_variance = 1.0 + psi / (n * psi + 1.0);
            let any_variance = 1.0 + psi;
            speaker.constant += 0.5 * (any_variance / own_variance).ln();
            speaker.constant -= 0.5 * centre * centre / own_variance;
            speaker.linear.push(centre / own_variance);
            let quadratic = 0.5 / any_variance - 0.5 / own_variance;
            speaker.quadratic.push(quadratic);
        }
        speaker
    }

    /// Adds `share` of the variance between speakers to that within each, and whitens anew.
    pub fn smooth(&mut self, share: f64) -> Result<()> {
        ensure_option!(
            (0.0..=1.0).contains(&share),
            "`smoothing` must lie between 0 and 1, not {share}"
        );
        for (mut row, psi) in self.whitening.row_iter_mut().zip(&mut self.psi) {
            let within = 1.0 + share * *psi;
            *psi /= within;
            row /= within.sqrt();
        }
        Ok(())
    }

    /// The model of the vectors that `projection` makes, which has a row for each new dimension.
    pub fn project(&self, projection: &DMatrix<f64>) -> Result<Self> {
        let singular = || error!("the PLDA's matrix has no inverse");
        // This takes a whitened vector to a projected one, and so gives both covariances there.
        let factors = self.whitening.transpose().lu();
        let transposed = factors.solve(&projection.transpose());
        let colouring = transposed.ok_or_else(singular)?.transpose();
        let within = &colouring * colouring.transpose();

        let root = within.cholesky().ok_or_else(singular)?.l();
        let to_unit_within = root.try_inverse().ok_or_else(singular)?;
        let rotation = &to_unit_within * colouring;
        let psi = DMatrix::from_diagonal(&DVector::from_column_slice(&self.psi));
        let between = Axes::of(&rotation * psi * rotation.transpose())?;
        Ok(Self {
            mean: projection * &self.mean,
            whitening: between.directions * to_unit_within,
            psi: between.variances.iter().map(|psi| psi.max(0.0)).collect(),
        })
    }
}

impl Decode for Plda {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<Plda>")?;
        let mean: Vec<f64> = reader.vector()?;
        let whitening = Matrix::<f64>::decode(reader)?;
        let psi: Vec<f64> = reader.vector()?;
        reader.expect("</Plda>")?;

        let dim = mean.len();
        ensure!(
            dim > 0 && [whitening.rows(), whitening.cols(), psi.len()] == [dim; 3],
            "the PLDA's dimensions do not fit: it has {dim} means, a {}x{} matrix and {} variances",
            whitening.rows(),
            whitening.cols(),
            psi.len()
        );
        let mut values = mean.iter().chain(whitening.as_slice()).chain(&psi);
        ensure!(
            values.all(|value| value.is_finite()),
            "the PLDA holds NaN or infinity"
        );
        ensure!(
            psi.iter().all(|&psi| psi > -ROUNDED_ZERO),
            "the PLDA has a negative variance"
        );
        Ok(Self {
            mean: DVector::from_vec(mean),
            whitening: DMatrix::from_row_slice(dim, dim, whitening.as_slice()),
            psi,
        })
    }
}

impl Encode for Plda {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<Plda>");
        writer.vector(self.mean.as_slice());
        // nalgebra stores columns, and the file has rows.
        let rows = self.whitening.transpose();
        writer.matrix(self.dim(), self.dim(), [rows.as_slice()]);
        writer.vector(&self.psi);
        writer.token("</Plda>");
    }
}
