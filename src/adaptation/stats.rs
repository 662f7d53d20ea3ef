//! The sums over a speaker's frames from which a transform is estimated.
//!
//! Let `x` be a frame with a 1 appended. Averaged over the frame's Gaussians by their shares, let
//! `m[i]` be mean / variance in dimension `i`, and `p[i]` be 1 / variance. Row `i` of the transform
//! then needs a vector and a symmetric matrix:
//!
//! ```text
//! linear[i]    = sum over frames of  m[i] * x
//! quadratic[i] = sum over frames of  p[i] * x * transpose(x)
//! ```
//!
//! The second is nearly all the work. With the distinct products `x[j] * x[k]` of each frame laid
//! out as a row, it is one matrix multiply for a batch of frames and all `i`.

use nalgebra::{DMatrix, DVector};

use super::gaussians::{GaussianPosteriors, PdfShares, check_features};
use crate::cpu::{self, Cpu, Isa, Product, RowsMut, View};
use crate::error::{Result, ensure};
use crate::matrix::Matrix;
use crate::model::gmm::Mixtures;
use crate::ops::{Blend, Layout, Precision};
use crate::{limits, tuning};

/// What is known of one speaker.
#[derive(Clone)]
pub struct FmllrStats {
    dim: usize,
    /// The frames, each counted by its weight.
    count: f64,
    /// A row for each dimension.
    linear: Vec<f64>,
    /// A row for each dimension, with the lower triangle of its matrix.
    quadratic: Vec<f64>,
}

impl FmllrStats {
    /// No frames yet, for features of dimension `dim`.
    pub fn new(dim: usize) -> Result<Self> {
        let values = dim.saturating_mul(triangle(dim + 1));
        ensure!(
            (1..=limits::EXPANDED_WEIGHTS).contains(&values),
            "fMLLR in dimension {dim} needs {values} sums, but they must be from 1 to the limit of {}",
            limits::EXPANDED_WEIGHTS
        );
        Ok(Self {
            dim,
            count: 0.0,
            linear: vec![0.0; dim * (dim + 1)],
            quadratic: vec![0.0; values],
        })
    }

    /// Adds an utterance. `mixtures` are those of the model to adapt to.
    pub fn add(
        &mut self,
        mixtures: &Mixtures,
        features: &Matrix,
        posteriors: &GaussianPosteriors,
    ) -> Result<()> {
        debug_assert_eq!(mixtures.dim(), self.dim);
        check_features(mixtures, features, posteriors.frame_count())?;
        let cpu = Cpu::new(Isa::chosen()?, 1);
        let mut batch = Batch::default();
        for index in 0..features.rows() {
            let frame = features.row(index);
            let shares = posteriors.frame(index);
            if shares.len() == 0 {
                continue;
            }
            self.count += cpu.isa.compile(
                #[inline(always)]
                || batch.push(mixtures, frame, shares),
            )?;
            if batch.frames == tuning::FMLLR_BATCH_FRAMES {
                batch.empty_into(self, &cpu)?;
            }
        }
        batch.empty_into(self, &cpu)
    }

    /// Adds the frames of `other`, which has the same dimension.
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        let sums = self.linear.iter_mut().chain(&mut self.quadratic);
        for (sum, term) in sums.zip(other.linear.iter().chain(&other.quadratic)) {
            *sum += term;
        }
    }

    pub(super) fn dim(&self) -> usize {
        self.dim
    }

    pub(super) fn count(&self) -> f64 {
        self.count
    }

    pub(super) fn linear(&self, row: usize) -> DVector<f64> {
        let len = self.dim + 1;
        DVector::from_column_slice(&self.linear[row * len..][..len])
    }

    pub(super) fn quadratic(&self, row: usize) -> DMatrix<f64> {
        let size = self.dim + 1;
        let lower = &self.quadratic[row * triangle(size)..];
        DMatrix::from_fn(size, size, |j, k| lower[triangle(j.max(k)) + j.min(k)])
    }
}

/// The values in the lower triangle of a matrix, with its diagonal.
fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

/// Frames that wait to be summed. Each list has a row for each frame.
///
/// A batch is summed in f32, and then added to the totals in f64.
#[derive(Default)]
struct Batch {
    frames: usize,
    /// The `x` of the formulas above.
    extended: Vec<f32>,
    /// The lower triangle of `x * transpose(x)`.
    products: Vec<f32>,
    /// The `m`.
    means_over_variances: Vec<f32>,
    /// The `p`.
    inverse_variances: Vec<f32>,
    /// Memory for the result of a multiply.
    sums: Vec<f32>,
}

impl Batch {
    /// Adds a frame, and returns its weight.
    #[inline(always)]
    fn push<'a>(
        &mut self,
        mixtures: &Mixtures,
        frame: &[f32],
        pdfs: impl Iterator<Item = PdfShares<'a>>,
    ) -> Result<f64> {
        let dim = frame.len();
        let means_over_variances = push_row(&mut self.means_over_variances, dim);
        let inverse_variances = push_row(&mut self.inverse_variances, dim);
        let mut weight = 0.0;
        for PdfShares { pdf, shares } in pdfs {
            let mixture = mixtures.get(pdf)?;
            ensure!(
                shares.len() == mixture.gaussians(),
                "pdf {pdf} has {} Gaussians in the posteriors, but {} in the model",
                shares.len(),
                mixture.gaussians()
            );
            for (gaussian, &share) in shares.iter().enumerate() {
                if share != 0.0 {
                    add_scaled(
                        means_over_variances,
                        share,
                        mixture.means_over_variances().row(gaussian),
                    );
                    add_scaled(
                        inverse_variances,
                        share,
                        mixture.inverse_variances().row(gaussian),
                    );
                    weight += f64::from(share);
                }
            }
        }

        let extended = push_row(&mut self.extended, dim + 1);
        extended[..dim].copy_from_slice(frame);
        extended[dim] = 1.0;
        for (row, &x) in extended.iter().enumerate() {
            self.products.extend(extended[..=row].iter().map(|y| x * y));
        }
        self.frames += 1;
        Ok(weight)
    }

    fn empty_into(&mut self, stats: &mut FmllrStats, cpu: &Cpu) -> Result<()> {
        if self.frames == 0 {
            return Ok(());
        }
        let linear = transposed_product(self.frames, &self.means_over_variances, &self.extended);
        add_product(cpu, linear, &mut self.sums, &mut stats.linear)?;
        let quadratic = transposed_product(self.frames, &self.inverse_variances, &self.products);
        add_product(cpu, quadratic, &mut self.sums, &mut stats.quadratic)?;

        self.frames = 0;
        self.extended.clear();
        self.products.clear();
        self.means_over_variances.clear();
        self.inverse_variances.clear();
        Ok(())
    }
}

/// Appends `len` zeros to `rows`, and returns them.
#[inline(always)]
fn push_row(rows: &mut Vec<f32>, len: usize) -> &mut [f32] {
    let start = rows.len();
    rows.resize(start + len, 0.0);
    &mut rows[start..]
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], scale: f32, values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += scale * value;
    }
}

/// `transpose(left) * right`, of two matrices that have `rows` rows.
fn transposed_product<'a>(rows: usize, left: &'a [f32], right: &'a [f32]) -> Product<'a, f32> {
    Product {
        a: View {
            values: left,
            layout: Layout::dense(rows, left.len() / rows).transposed(),
        },
        b: View {
            values: right,
            layout: Layout::dense(rows, right.len() / rows),
        },
        blend: Blend::overwriting(),
        bias: None,
    }
}

/// Computes `product` in `sums`, and adds it to `totals`.
fn add_product(
    cpu: &Cpu,
    product: Product<f32>,
    sums: &mut Vec<f32>,
    totals: &mut [f64],
) -> Result<()> {
    sums.resize(totals.len(), 0.0);
    let layout = Layout::dense(product.a.layout.rows, product.b.layout.cols);
    cpu::multiply(cpu, product, Precision::F32, RowsMut::new(sums, layout))?;
    for (total, &sum) in totals.iter_mut().zip(sums.iter()) {
        *total += f64::from(sum);
    }
    Ok(())
}
