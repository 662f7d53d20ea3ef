//! The products of tensors.

use super::products::{Scales, transposes};
use super::{compare, random_matrix, tolerance};
use crate::error::{Result, ensure};
use crate::matrix::{CuTensor, Device, Matrix, Pairing, Transpose};
use crate::random::Random;
use crate::real::{Real, convert};

fn upload<T: Real>(
    device: &Device,
    leading: &[usize],
    (rows, cols): (usize, usize),
    matrices: &[Matrix<f64>],
    transpose: Transpose,
) -> Result<CuTensor<T>> {
    let is_turned = transpose == Transpose::Yes;
    let values = matrices.iter().flat_map(|matrix| {
        if is_turned {
            matrix.transposed()
        } else {
            matrix.clone()
        }
        .into_vec()
    });
    let shape = [
        leading,
        &if is_turned {
            [cols, rows]
        } else {
            [rows, cols]
        },
    ]
    .concat();
    CuTensor::upload(device, &shape, convert(&values.collect::<Vec<_>>()))
}

pub fn products<T: Real>(device: &Device, case: u64) -> Result<()> {
    let (random, [transpose_a, transpose_b]) = (&mut Random::new(case), transposes(case));
    let kinds: [(&[usize], &[usize], _, _); 6] = [
        (&[2, 3], &[2], Pairing::All, 20),
        (&[4], &[], Pairing::All, 80),
        (&[2, 3], &[2, 3], Pairing::Matching, 100),
        (&[50], &[50], Pairing::Matching, 4),
        (&[], &[3], Pairing::All, 3),
        (&[0], &[2], Pairing::All, 5),
    ];
    let (of_a, of_b, pairing, most) = kinds[case as usize / 4 % kinds.len()];
    let ([rows, cols, depth], scales) = (
        [most; 3].map(|most| random.below(most)),
        Scales::new(random),
    );
    // Rows of whole vectors are read without packing.
    let cols = if case.is_multiple_of(3) {
        [4, 8, 16, 32][random.below(4)]
    } else {
        cols
    };
    let leading = if pairing == Pairing::All {
        [of_a, of_b].concat()
    } else {
        of_a.to_vec()
    };
    let a: Vec<_> = (0..of_a.iter().product())
        .map(|_| random_matrix(random, rows, depth))
        .collect();
    let b: Vec<_> = (0..of_b.iter().product())
        .map(|_| random_matrix(random, depth, cols))
        .collect();
    let before: Vec<_> = (0..leading.iter().product())
        .map(|_| scales.before(random, rows, cols))
        .collect();
    let left = upload::<T>(device, of_a, (rows, depth), &a, transpose_a)?;
    let right = upload(device, of_b, (depth, cols), &b, transpose_b)?;
    let mut out = upload(device, &leading, (rows, cols), &before, Transpose::No)?;
    out.add_mat_mat(
        T::narrow(scales.alpha),
        (&left, transpose_a),
        (&right, transpose_b),
        pairing,
        T::narrow(scales.beta),
    )?;
    let fresh = left.product(transpose_a, &right, transpose_b, pairing)?;
    ensure!(
        fresh.shape() == out.shape(),
        "the product is a {fresh:?}, not a {out:?}"
    );
    for (index, before) in before.iter().enumerate() {
        let (a, b) = if pairing == Pairing::All {
            (&a[index / b.len()], &b[index % b.len()])
        } else {
            (&a[index], &b[index])
        };
        let terms = |row, col| (0..depth).map(move |k| a[(row, k)] * b[(k, col)]);
        let blended = Matrix::from_fn(rows, cols, |row, col| {
            scales.after(before[(row, col)], terms(row, col))
        });
        for (got, wanted) in [
            (&out, blended),
            (
                &fresh,
                Matrix::from_fn(rows, cols, |row, col| terms(row, col).sum()),
            ),
        ] {
            compare(
                "a tensor product",
                got.matrix(index)?.download()?.as_slice(),
                wanted.as_slice(),
                tolerance::<T>(),
            )?;
        }
    }
    Ok(())
}
