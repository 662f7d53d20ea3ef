//! Sparse matrices in files, and what sparse matrices and tensors refuse. `src/check` holds their products to f64.

use jebena::SparseFormat::{Csc, Csr};
use jebena::Transpose::No;
use jebena::io::Encoding;
use jebena::{CuMatrix, CuSparseMatrix, CuTensor, Device, Pairing};

#[test]
fn a_sparse_matrix_is_written_as_kaldi_writes_it() {
    let folder = tempfile::tempdir().unwrap();
    let name = folder.path().join("sparse").display().to_string();
    let int = |value: u8| [4, value, 0, 0, 0];
    let row = |column, value: f32| {
        [
            &b"SV "[..],
            &int(3),
            &int(1),
            &int(column),
            &[4],
            &value.to_le_bytes(),
        ]
        .concat()
    };
    let binary = [&b"\0BSM "[..], &int(2), &row(2, 7.0), &row(0, 0.5)].concat();
    for device in crate::devices() {
        let sparse = CuSparseMatrix::<f32>::new(
            &device,
            Csc,
            (2, 3),
            &[0, 1, 1, 2],
            &[1, 0],
            Some(&[0.5, 7.0]),
        )
        .unwrap();
        for (encoding, bytes) in [
            (
                Encoding::Text,
                &b"rows=2 dim=3 [ 2 7 ] dim=3 [ 0 0.5 ] \n"[..],
            ),
            (Encoding::Binary, &binary),
        ] {
            sparse.write(&name, encoding).unwrap();
            assert_eq!(std::fs::read(&name).unwrap(), bytes);
            assert_eq!(
                CuSparseMatrix::<f64>::read(&device, &name)
                    .unwrap()
                    .values()
                    .unwrap(),
                [7.0, 0.5]
            );
            let dense = CuMatrix::<f32>::read(&device, &name)
                .unwrap()
                .download()
                .unwrap();
            assert_eq!(dense.as_slice(), [0.0, 0.0, 7.0, 0.5, 0.0, 0.0]);
        }
    }
}

#[test]
fn indexes_are_checked() {
    let refusal = |starts: &[usize], indexes: &[usize]| {
        CuSparseMatrix::<f32>::new(&Device::cpu().unwrap(), Csr, (2, 3), starts, indexes, None)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(&[0, 1], &[0]).contains("need 3 starts"));
    assert!(refusal(&[0, 2, 1], &[0]).contains("must rise"));
    assert!(refusal(&[0, 2, 2], &[1, 1]).contains("line 0 do not rise"));
    assert!(refusal(&[0, 0, 1], &[3]).contains("line 1 has the index 3"));
}

#[test]
fn tensors_that_do_not_fit_name_both_shapes() {
    let zeros = |shape: &[usize]| CuTensor::<f32>::zeros(&Device::cpu().unwrap(), shape);
    let refusal = |a, b| {
        zeros(a)
            .unwrap()
            .product(No, &zeros(b).unwrap(), No, Pairing::Matching)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(&[2, 3, 4], &[2, 5, 6]).contains("3x4 by 5x6"));
    assert!(
        ["[2, 3, 4]", "[3, 4, 6]"]
            .iter()
            .all(|shape| refusal(&[2, 3, 4], &[3, 4, 6]).contains(shape))
    );
    assert!(zeros(&[3]).is_err() && zeros(&[usize::MAX, 0, 2]).is_err());
}
