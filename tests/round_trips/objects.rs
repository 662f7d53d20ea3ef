//! Files that hold one matrix, vector, block matrix or sparse matrix.

use std::fs;

use jebena::io::{self, Encoding};
use jebena::{
    CuBlockMatrix, CuMatrix, CuSparseMatrix, CuVector, Device, Matrix, Real, SparseFormat,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::strategies::{double, encoding, filled_matrix, float, matrix};
use crate::{Scratch, assert_matrix_kept, assert_values_kept, config};

fn device() -> Device {
    Device::cpu_with_threads(1).unwrap()
}

fn check_matrix<T: Real>(written: &Matrix<T>, encoding: Encoding) -> jebena::Result<()> {
    let scratch = Scratch::new();
    let host_file = scratch.path("host");
    io::write(&host_file, written, encoding)?;
    assert_matrix_kept(&io::read(&host_file)?, written, encoding);

    // A matrix on a device has the same file, whatever padding its rows have in memory.
    let device_file = scratch.path("device");
    CuMatrix::upload(&device(), written)?.write(&device_file, encoding)?;
    assert_eq!(
        fs::read(&device_file).unwrap(),
        fs::read(&host_file).unwrap()
    );
    let read = CuMatrix::read(&device(), &device_file)?;
    assert_matrix_kept(&read.download()?, written, encoding);
    Ok(())
}

fn check_vector<T: Real>(written: &Vec<T>, encoding: Encoding) -> jebena::Result<()> {
    let scratch = Scratch::new();
    let file = scratch.path("vector");
    io::write(&file, written, encoding)?;
    assert_values_kept(&io::read::<Vec<T>>(&file)?, written, encoding);

    CuVector::upload(&device(), written)?.write(&file, encoding)?;
    let read = CuVector::read(&device(), &file)?;
    assert_values_kept(&read.download()?, written, encoding);
    Ok(())
}

fn check_blocks<T: Real>(written: &[Matrix<T>], encoding: Encoding) -> jebena::Result<()> {
    let scratch = Scratch::new();
    let file = scratch.path("blocks");
    CuBlockMatrix::upload(&device(), written)?.write(&file, encoding)?;
    let read = CuBlockMatrix::read(&device(), &file)?.download()?;
    assert_eq!(read.len(), written.len());
    for (read, written) in read.iter().zip(written) {
        assert_matrix_kept(read, written, encoding);
    }
    Ok(())
}

/// The elements of `dense` that are not zero, listed by row (CSR) or by column (CSC).
fn to_sparse(dense: &Matrix, format: SparseFormat) -> jebena::Result<CuSparseMatrix> {
    let lines = match format {
        SparseFormat::Csr => dense.clone(),
        SparseFormat::Csc => {
            Matrix::from_fn(dense.cols(), dense.rows(), |col, row| dense[(row, col)])
        }
    };
    let mut starts = vec![0];
    let mut indexes = Vec::new();
    let mut values = Vec::new();
    for line in 0..lines.rows() {
        for (index, &value) in lines.row(line).iter().enumerate() {
            if value != 0.0 {
                indexes.push(index);
                values.push(value);
            }
        }
        starts.push(indexes.len());
    }
    let shape = (dense.rows(), dense.cols());
    CuSparseMatrix::new(&device(), format, shape, &starts, &indexes, Some(&values))
}

/// Mostly zero, and never the negative zero, which a sparse matrix would not list.
fn sparse_value() -> impl Strategy<Value = f32> + Clone {
    prop_oneof![3 => Just(0.0), 1 => float().prop_filter("is zero", |&value| value != 0.0)]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn float_matrices(written in matrix(float()), encoding in encoding()) {
        check_matrix(&written, encoding)?;
    }

    #[test]
    fn double_matrices(written in matrix(double()), encoding in encoding()) {
        check_matrix(&written, encoding)?;
    }

    #[test]
    fn a_matrix_is_read_in_the_other_precision(floats in matrix(-1e30f32..1e30)) {
        let scratch = Scratch::new();
        let file = scratch.path("matrix");
        io::write(&file, &floats, Encoding::Binary)?;
        let doubles: Matrix<f64> = io::read(&file)?;
        let widened = Matrix::from_fn(floats.rows(), floats.cols(), |row, col| {
            f64::from(floats[(row, col)])
        });
        prop_assert_eq!(&doubles, &widened);

        io::write(&file, &doubles, Encoding::Binary)?;
        prop_assert_eq!(io::read::<Matrix>(&file)?, floats);
    }

    #[test]
    fn float_vectors(written in vec(float(), 0..40), encoding in encoding()) {
        check_vector(&written, encoding)?;
    }

    #[test]
    fn double_vectors(written in vec(double(), 0..40), encoding in encoding()) {
        check_vector(&written, encoding)?;
    }

    #[test]
    fn integer_vectors(written in vec(any::<i32>(), 0..40), encoding in encoding()) {
        let scratch = Scratch::new();
        let file = scratch.path("integers");
        io::write(&file, &written, encoding)?;
        prop_assert_eq!(io::read::<Vec<i32>>(&file)?, written);
    }

    #[test]
    fn float_blocks(written in vec(filled_matrix(float()), 0..5), encoding in encoding()) {
        check_blocks(&written, encoding)?;
    }

    #[test]
    fn double_blocks(written in vec(filled_matrix(double()), 0..5), encoding in encoding()) {
        check_blocks(&written, encoding)?;
    }

    #[test]
    fn sparse_matrices(
        dense in filled_matrix(sparse_value()),
        format in prop_oneof![Just(SparseFormat::Csr), Just(SparseFormat::Csc)],
        encoding in encoding(),
    ) {
        let scratch = Scratch::new();
        let file = scratch.path("sparse");
        to_sparse(&dense, format)?.write(&file, encoding)?;
        assert_matrix_kept(&io::read(&file)?, &dense, encoding);

        // The file lists the elements by row, whichever format wrote it.
        let read = CuSparseMatrix::<f32>::read(&device(), &file)?;
        let by_row = to_sparse(&dense, SparseFormat::Csr)?;
        assert_values_kept(&read.values()?, &by_row.values()?, encoding);

        let copy = scratch.path("copy");
        read.write(&copy, Encoding::Binary)?;
        assert_matrix_kept(&io::read(&copy)?, &dense, encoding);
    }
}
