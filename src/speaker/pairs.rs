//! The score of each pair of a recording's segments.
//!
//! Two hours have 10,000 segments, and so 10^8 scores. They are not stored. A cosine and a PLDA's
//! score both have the form below, so one number and two short vectors for each segment give any
//! score with one dot product:
//!
//! ```text
//! score(i, j) = row_term[i] + column_term[j] + rows[i] . columns[j]
//! ```

use nalgebra::DMatrix;

use super::pca::Scatter;
use super::plda::{Plda, PldaOptions};
use crate::cpu::memory;
use crate::error::{Result, ensure_option};
use crate::matrix::Matrix;

/// Kaldi does no PCA if the energy to keep is this near to all of it.
const NEARLY_ALL_ENERGY: f32 = 0.998;

pub struct PairScores {
    rows: Side,
    columns: Side,
}

/// What each segment adds to a score, as the first or the second of a pair.
#[derive(Clone)]
struct Side {
    /// It has a column for each segment.
    factors: DMatrix<f64>,
    terms: Vec<f64>,
}

impl Side {
    fn zeros(dim: usize, segments: usize) -> Self {
        Self {
            factors: DMatrix::zeros(dim, segments),
            terms: vec![0.0; segments],
        }
    }
}

impl PairScores {
    /// The scores of the rows of `vectors`, which must have the PLDA's dimension.
    ///
    /// The vectors and the model are first cut down to the principal components that hold
    /// `target_energy` of the recording's variance. Those mostly tell its own speakers apart.
    pub fn by_plda(
        vectors: &Matrix,
        plda: &Plda,
        target_energy: f32,
        options: PldaOptions,
    ) -> Result<Self> {
        check_target_energy(target_energy)?;
        if target_energy >= NEARLY_ALL_ENERGY {
            return Self::in_all_dimensions(vectors, plda, options);
        }
        let mut scatter = Scatter::new(vectors.cols())?;
        scatter.add(vectors)?;
        let axes = scatter.into_pca()?.axes;
        let kept = axes.count_for_energy(target_energy.into());
        let projection = axes.directions.rows(0, kept).into_owned();

        let projected = &projection * as_columns(vectors);
        let values = projected.iter().map(|&value| value as f32).collect();
        let projected = Matrix::from_rows(kept, values);
        Self::in_all_dimensions(&projected, &plda.project(&projection)?, options)
    }

    fn in_all_dimensions(vectors: &Matrix, plda: &Plda, options: PldaOptions) -> Result<Self> {
        let mut rows = Side::zeros(plda.dim(), vectors.rows());
        let mut columns = rows.clone();
        for (segment, vector) in vectors.each_row().enumerate() {
            let whitened = plda.whiten(vector, 1, options)?;
            let speaker = plda.enrol(&whitened, 1);
            rows.terms[segment] = speaker.constant;
            let mut row = rows.factors.column_mut(segment);
            row.copy_from_slice(&speaker.linear);

            // The quadratic weights are the same for every speaker who is known by one vector.
            let pairs = speaker.quadratic.iter().zip(&whitened.values);
            columns.terms[segment] = pairs.map(|(weight, y)| weight * y * y).sum();
            let mut column = columns.factors.column_mut(segment);
            column.copy_from_slice(&whitened.values);
        }
        Ok(Self { rows, columns })
    }

    /// The cosines of the rows of `vectors`.
    pub fn by_cosine(vectors: &Matrix) -> Self {
        let mut factors = as_columns(vectors);
        for mut column in factors.column_iter_mut() {
            // A vector of zeros stays as it is.
            column.try_normalize_mut(0.0);
        }
        let side = Side {
            factors,
            terms: vec![0.0; vectors.rows()],
        };
        Self {
            rows: side.clone(),
            columns: side,
        }
    }

    pub fn segments(&self) -> usize {
        self.rows.terms.len()
    }

    pub fn get(&self, row: usize, column: usize) -> f32 {
        let factors = self.rows.factors.column(row);
        let product = factors.dot(&self.columns.factors.column(column));
        (self.rows.terms[row] + self.columns.terms[column] + product) as f32
    }

    pub fn to_matrix(&self) -> Result<Matrix> {
        let segments = self.segments();
        let mut scores = memory::with_capacity(segments.saturating_mul(segments))?;
        for row in 0..segments {
            scores.extend((0..segments).map(|column| self.get(row, column)));
        }
        Matrix::new(segments, segments, scores)
    }
}

pub fn check_target_energy(share: f32) -> Result<()> {
    ensure_option!(
        (0.0..=1.0).contains(&share),
        "`target_energy` must lie between 0 and 1, not {share}"
    );
    Ok(())
}

/// A column for each row of `vectors`.
fn as_columns(vectors: &Matrix) -> DMatrix<f64> {
    let values = vectors.as_slice().iter().copied().map(f64::from);
    DMatrix::from_iterator(vectors.cols(), vectors.rows(), values)
}
