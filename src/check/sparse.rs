//! The three sparse products.

use super::products::{Scales, transposes};
use super::{Framed, compare, random_matrix, tolerance};
use crate::error::Result;
use crate::matrix::{CuSparseMatrix, Device, Matrix, SparseFormat, Transpose};
use crate::random::Random;
use crate::real::Real;

/// A sparse matrix, and the row and column of each of its elements.
type Placed<T> = (CuSparseMatrix<T>, Vec<(usize, usize)>);

/// Keeps what is not zero. Where that is all ones, it makes a pattern.
fn upload<T: Real>(
    device: &Device,
    format: SparseFormat,
    dense: &Matrix<f64>,
    transpose: Transpose,
) -> Result<Placed<T>> {
    let dense = if transpose == Transpose::Yes {
        dense.transposed()
    } else {
        dense.clone()
    };
    let by_lines = if format == SparseFormat::Csc {
        dense.transposed()
    } else {
        dense.clone()
    };
    let (mut starts, mut indexes, mut places) = (vec![0], Vec::new(), Vec::new());
    for line in 0..by_lines.rows() {
        for index in (0..by_lines.cols()).filter(|&index| by_lines[(line, index)] != 0.0) {
            indexes.push(index);
            places.push(if format == SparseFormat::Csc {
                (index, line)
            } else {
                (line, index)
            });
        }
        starts.push(indexes.len());
    }
    let values: Vec<T> = places
        .iter()
        .map(|&place| T::narrow(dense[place]))
        .collect();
    let values = Some(&values[..]).filter(|values| !values.iter().all(T::is_one));
    Ok((
        CuSparseMatrix::new(
            device,
            format,
            (dense.rows(), dense.cols()),
            &starts,
            &indexes,
            values,
        )?,
        places,
    ))
}

/// `full` with most elements, and all of every fifth row, set to zero.
fn thinned(random: &mut Random, full: &Matrix<f64>, is_pattern: bool) -> Matrix<f64> {
    let kept = |row, col| if is_pattern { 1.0 } else { full[(row, col)] };
    Matrix::from_fn(full.rows(), full.cols(), |row, col| {
        if row % 5 == 1 || random.below(3) > 0 {
            0.0
        } else {
            kept(row, col)
        }
    })
}

pub fn products<T: Real>(device: &Device, case: u64) -> Result<()> {
    let (random, [transpose_a, transpose_b]) = (&mut Random::new(case), transposes(case));
    let (format, most) = (
        [SparseFormat::Csr, SparseFormat::Csc][case as usize / 4 % 2],
        [50, 3, 90][case as usize / 8 % 3],
    );
    let ([rows, cols, depth], scales) = (
        [most; 3].map(|most| random.below(most)),
        Scales::new(random),
    );
    let (alpha, beta, is_pattern) = (
        T::narrow(scales.alpha),
        T::narrow(scales.beta),
        random.below(3) == 0,
    );
    let (a, b) = (
        random_matrix(random, rows, depth),
        random_matrix(random, depth, cols),
    );
    let (left, right) = (
        Framed::<T>::new(device, random, &a, transpose_a)?,
        Framed::new(device, random, &b, transpose_b)?,
    );
    let (left, right, before) = (
        left.view()?,
        right.view()?,
        scales.before(random, rows, cols),
    );
    let wanted = |before: &Matrix<f64>, a: &Matrix<f64>, b: &Matrix<f64>, row, col| {
        scales.after(
            before[(row, col)],
            (0..depth).map(|k| a[(row, k)] * b[(k, col)]),
        )
    };

    let (thin, mut out) = (
        thinned(random, &a, is_pattern),
        Framed::new(device, random, &before, Transpose::No)?,
    );
    let (sparse, _) = upload(device, format, &thin, transpose_a)?;
    out.view_mut()?
        .add_smat_mat(alpha, &sparse, transpose_a, &right, transpose_b, beta)?;
    out.expect("add_smat_mat", |row, col| {
        wanted(&before, &thin, &b, row, col)
    })?;

    let (thin, mut out) = (
        thinned(random, &b, is_pattern),
        Framed::new(device, random, &before, Transpose::No)?,
    );
    let (sparse, _) = upload(device, format, &thin, transpose_b)?;
    out.view_mut()?
        .add_mat_smat(alpha, &left, transpose_a, &sparse, transpose_b, beta)?;
    out.expect("add_mat_smat", |row, col| {
        wanted(&before, &a, &thin, row, col)
    })?;

    let thin = thinned(random, &before, is_pattern);
    let (mut sparse, places) = upload(device, format, &thin, Transpose::No)?;
    sparse.add_mat_mat(alpha, &left, transpose_a, &right, transpose_b, beta)?;
    let wanted: Vec<_> = places
        .iter()
        .map(|&(row, col)| wanted(&thin, &a, &b, row, col))
        .collect();
    compare(
        "CuSparseMatrix::add_mat_mat",
        &sparse.values()?,
        &wanted,
        tolerance::<T>(),
    )
}
