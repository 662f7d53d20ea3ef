//! Checks the three products of a sparse matrix: as the left side, the right side and the result.

use super::compare::{compare, tolerance};
use super::operands::{
    Padded, Scales, Transposes, product_at, random_matrix, stored_form, variant_of_case,
};
use crate::error::Result;
use crate::matrix::{CuSparseMatrix, Device, Matrix, SparseFormat, Transpose};
use crate::random::Random;
use crate::real::Real;

struct Variant {
    format: SparseFormat,
    /// Each side of a matrix is shorter than this.
    side_bound: usize,
}

const VARIANTS: [Variant; 6] = [
    Variant {
        format: SparseFormat::Csr,
        side_bound: 50,
    },
    Variant {
        format: SparseFormat::Csc,
        side_bound: 50,
    },
    Variant {
        format: SparseFormat::Csr,
        side_bound: 3,
    },
    Variant {
        format: SparseFormat::Csc,
        side_bound: 3,
    },
    Variant {
        format: SparseFormat::Csr,
        side_bound: 90,
    },
    Variant {
        format: SparseFormat::Csc,
        side_bound: 90,
    },
];

pub const CASES: u64 = VARIANTS.len() as u64 * Transposes::COUNT;

/// A sparse matrix on a device, with the place of each stored element.
struct Uploaded<T: Real> {
    matrix: CuSparseMatrix<T>,
    /// The row and column of each element, in the order of its format.
    places: Vec<(usize, usize)>,
}

/// Uploads the elements of `dense` that are not zero. If they are all 1, it uploads a *pattern*: a
/// sparse matrix that stores no values.
fn upload<T: Real>(
    device: &Device,
    format: SparseFormat,
    dense: &Matrix<f64>,
) -> Result<Uploaded<T>> {
    // A line is a row in CSR, and a column in CSC.
    let lines = match format {
        SparseFormat::Csr => dense.clone(),
        SparseFormat::Csc => dense.transposed(),
    };
    let mut starts = vec![0];
    let mut indexes = Vec::new();
    let mut values = Vec::new();
    let mut places = Vec::new();
    for line in 0..lines.rows() {
        for (index, &value) in lines.row(line).iter().enumerate() {
            if value == 0.0 {
                continue;
            }
            indexes.push(index);
            values.push(T::narrow(value));
            places.push(match format {
                SparseFormat::Csr => (line, index),
                SparseFormat::Csc => (index, line),
            });
        }
        starts.push(indexes.len());
    }
    let is_pattern = values.iter().all(T::is_one);
    let values = if is_pattern { None } else { Some(&values[..]) };
    let shape = (dense.rows(), dense.cols());
    let matrix = CuSparseMatrix::new(device, format, shape, &starts, &indexes, values)?;
    Ok(Uploaded { matrix, places })
}

/// `full` with two thirds of its elements, and all of every fifth row, set to zero. For a pattern
/// the others are set to 1.
fn thin_out(random: &mut Random, full: &Matrix<f64>, is_pattern: bool) -> Matrix<f64> {
    Matrix::from_fn(full.rows(), full.cols(), |row, col| {
        if row % 5 == 1 || random.below(3) > 0 {
            0.0
        } else if is_pattern {
            1.0
        } else {
            full[(row, col)]
        }
    })
}

pub fn products<T: Real>(device: &Device, case: u64) -> Result<()> {
    let random = &mut Random::new(case);
    let transposes = Transposes::of_case(case);
    let &Variant { format, side_bound } = variant_of_case(&VARIANTS, case);
    let rows = random.below(side_bound);
    let cols = random.below(side_bound);
    let depth = random.below(side_bound);
    let scales = Scales::random(random);
    let alpha = T::narrow(scales.alpha);
    let beta = T::narrow(scales.beta);
    let is_pattern = random.below(3) == 0;

    let a = random_matrix(random, rows, depth);
    let b = random_matrix(random, depth, cols);
    let padded_a = Padded::<T>::new(device, random, &a, transposes.a)?;
    let padded_b = Padded::new(device, random, &b, transposes.b)?;
    let dense_a = padded_a.view()?;
    let dense_b = padded_b.view()?;
    let initial = scales.initial_output(random, rows, cols);

    // Sparse times dense.
    let thin_a = thin_out(random, &a, is_pattern);
    let sparse_a = upload(device, format, &stored_form(&thin_a, transposes.a))?.matrix;
    let mut out = Padded::new(device, random, &initial, Transpose::No)?;
    out.view_mut()?
        .add_smat_mat(alpha, &sparse_a, transposes.a, &dense_b, transposes.b, beta)?;
    out.expect("add_smat_mat", |row, col| {
        scales.blend(product_at(&thin_a, &b, row, col), initial[(row, col)])
    })?;

    // Dense times sparse.
    let thin_b = thin_out(random, &b, is_pattern);
    let sparse_b = upload(device, format, &stored_form(&thin_b, transposes.b))?.matrix;
    let mut out = Padded::new(device, random, &initial, Transpose::No)?;
    out.view_mut()?
        .add_mat_smat(alpha, &dense_a, transposes.a, &sparse_b, transposes.b, beta)?;
    out.expect("add_mat_smat", |row, col| {
        scales.blend(product_at(&a, &thin_b, row, col), initial[(row, col)])
    })?;

    // Dense times dense, computed only at the stored elements of the result.
    let thin_initial = thin_out(random, &initial, is_pattern);
    let Uploaded { mut matrix, places } = upload(device, format, &thin_initial)?;
    matrix.add_mat_mat(alpha, &dense_a, transposes.a, &dense_b, transposes.b, beta)?;
    let wanted: Vec<f64> = places
        .iter()
        .map(|&(row, col)| scales.blend(product_at(&a, &b, row, col), thin_initial[(row, col)]))
        .collect();
    let got = matrix.values()?;
    compare(
        "CuSparseMatrix::add_mat_mat",
        &got,
        &wanted,
        tolerance::<T>(),
    )
}
