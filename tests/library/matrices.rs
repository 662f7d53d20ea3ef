use std::fs;

use jebena::Transpose::{No, Yes};
use jebena::io::Encoding;
use jebena::{CuBlockMatrix, CuMatrix, CuVector, Device, Matrix, Real, Result};

use crate::{devices, path, scattered};

const FIXTURES: &str = "testdata/legacy/block-matrix";

#[test]
fn products_are_those_of_kaldi() -> Result<()> {
    let (folder, records) = (
        tempfile::tempdir().unwrap(),
        fs::read_to_string(format!("{FIXTURES}/products.txt")).unwrap(),
    );
    let records: Vec<_> = records
        .strip_prefix("AddMat")
        .unwrap()
        .split("\nAddMat")
        .collect();
    assert_eq!(records.len(), 8);
    for (device, record) in devices()
        .iter()
        .flat_map(|device| records.iter().map(move |record| (device, record)))
    {
        let header: Vec<_> = record.split_whitespace().take(7).collect();
        let [transpose_a, transpose_b] =
            [header[1], header[2]].map(|letter| if letter == "T" { Yes } else { No });
        let [alpha, beta] = [header[4], header[6]].map(|number| number.parse::<f64>().unwrap());
        let [a, b, before, after] = ["A", "B", "before", "after"].map(|name| {
            fs::write(
                path(&folder, name),
                record.split_once(&format!("\n{name} ")).unwrap().1,
            )
            .unwrap();
            path(&folder, name)
        });
        let a = CuMatrix::read(device, &a)?;
        let (got, wanted) = if header[0] == "Mat" {
            let mut blocks = CuBlockMatrix::read(device, &before)?;
            blocks.add_mat_mat(
                alpha,
                &a,
                transpose_a,
                &CuMatrix::read(device, &b)?,
                transpose_b,
                beta,
            )?;
            (
                blocks.to_dense()?,
                CuBlockMatrix::read(device, &after)?.to_dense()?,
            )
        } else {
            let mut dense = CuMatrix::read(device, &before)?;
            dense.add_mat_block(
                alpha,
                &a,
                transpose_a,
                &CuBlockMatrix::read(device, &b)?,
                transpose_b,
                beta,
            )?;
            (dense, CuMatrix::<f64>::read(device, &after)?)
        };
        let (got, wanted) = (got.download()?, wanted.download()?);
        assert!(
            got.rows() == wanted.rows()
                && got
                    .as_slice()
                    .iter()
                    .zip(wanted.as_slice())
                    .all(|(got, wanted)| (got - wanted).abs() < 1e-5),
            "{header:?}"
        );
    }
    Ok(())
}

fn round_trip<T: Real>(kind: &str) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for device in devices() {
        for (ending, encoding) in [("bin", Encoding::Binary), ("txt", Encoding::Text)] {
            for header in ["bare", "tokens"] {
                CuBlockMatrix::<T>::read(&device, &format!("{FIXTURES}/{kind}-{header}.{ending}"))?
                    .write(&path(&folder, "copy"), encoding)?;
                assert_eq!(
                    fs::read(path(&folder, "copy")).unwrap(),
                    fs::read(format!("{FIXTURES}/{kind}-tokens.{ending}")).unwrap()
                );
            }
        }
        let shown =
            CuBlockMatrix::<T>::read(&device, &format!("{FIXTURES}/{kind}-bare.bin"))?.to_string();
        assert_eq!(
            shown,
            fs::read_to_string(format!("{FIXTURES}/{kind}-tokens.txt")).unwrap()
        );
    }
    Ok(())
}

#[test]
fn fixtures_round_trip_byte_for_byte() -> Result<()> {
    round_trip::<f32>("float")
        .and(round_trip::<f64>("double"))
        .and(round_trip::<f32>("empty"))
}

#[test]
fn blocks_can_be_viewed_changed_cloned_and_swapped() -> Result<()> {
    for device in devices() {
        let dense = CuMatrix::upload(
            &device,
            &Matrix::from_fn(3, 4, |row, col| (10 * row + col + 1) as f32),
        )?;
        let mut blocks = CuBlockMatrix::from_blocks(
            &device,
            &[dense.range(0..2, 0..1)?, dense.range(0..1, 1..4)?],
        )?;
        let sizes = [
            blocks.num_blocks(),
            blocks.rows(),
            blocks.cols(),
            blocks.max_block_rows(),
            blocks.max_block_cols(),
        ];
        assert_eq!(
            (sizes, blocks.block(1)?.download()?.as_slice()),
            ([2, 3, 4, 2, 3], &[2.0, 3.0, 4.0][..])
        );
        let mut original = blocks.clone();
        blocks.copy_from_mat(&dense)?;
        blocks.block_mut(0)?.scale(-1.0)?;
        blocks.swap(&mut original);
        assert_eq!(
            original.to_dense()?.download()?.as_slice(),
            [
                -1.0, 0.0, 0.0, 0.0, -11.0, 0.0, 0.0, 0.0, 0.0, 22.0, 23.0, 24.0
            ]
        );
        assert_eq!(blocks.block(0)?.download()?.as_slice(), [1.0, 11.0]);
        assert!(blocks.block(2).is_err());
    }
    Ok(())
}

#[test]
fn matrices_and_vectors_pass_through_files() -> Result<()> {
    let (folder, values) = (tempfile::tempdir().unwrap(), scattered(4, 5, 1));
    for device in devices() {
        let matrix = CuMatrix::upload(&device, &values)?;
        matrix
            .range(1..3, 2..4)?
            .write(&path(&folder, "m"), Encoding::Binary)?;
        let wanted = [(1, 2), (1, 3), (2, 2), (2, 3)].map(|at| f64::from(values[at]));
        assert_eq!(
            CuMatrix::<f64>::read(&device, &path(&folder, "m"))?
                .download()?
                .as_slice(),
            wanted
        );
        CuVector::upload(&device, &[0.5f64, -2.0])?.write(&path(&folder, "v"), Encoding::Text)?;
        assert_eq!(
            CuVector::<f32>::read(&device, &path(&folder, "v"))?.download()?,
            [0.5, -2.0]
        );
    }
    Ok(())
}

#[test]
fn a_mismatch_names_both_sides() -> Result<()> {
    let devices = devices();
    let zeros = |device: usize, rows, cols| CuMatrix::<f32>::zeros(&devices[device], rows, cols);
    let message = zeros(0, 2, 5)?
        .add_mat_mat(1.0, &zeros(0, 2, 3)?, No, &zeros(0, 5, 4)?, Yes, 0.0)
        .unwrap_err()
        .to_string();
    assert_eq!(message, "cannot multiply 2x3 by 4x5");
    assert!(zeros(0, 2, 2)?.range(0..3, 0..1).is_err());
    for (one, other) in [(0, 1), (1, 0)].into_iter().filter(|_| devices.len() > 1) {
        let message = zeros(one, 2, 2)?
            .add_mat(1.0, &zeros(other, 2, 2)?, No)
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("CPU") && message.contains("GPU 0"),
            "{message}"
        );
    }
    Ok(())
}

#[test]
fn a_wide_and_deep_product_is_exact_on_any_number_of_threads() -> Result<()> {
    let (rows, cols, depth) = (71, 531, 650);
    // Small integers, whose sums do not round.
    let integers = |rows, cols| {
        Matrix::from_fn(rows, cols, |row, col| {
            ((row * row + 7 * col) % 13) as f32 - 6.0
        })
    };
    let (a, b, before, bias) = (
        integers(rows, depth),
        integers(depth, cols),
        integers(rows, cols),
        integers(1, cols),
    );
    let wanted = Matrix::from_fn(rows, cols, |row, col| {
        2.0 * (0..depth).map(|k| a[(row, k)] * b[(k, col)]).sum::<f32>() - 0.5 * before[(row, col)]
            + bias[(0, col)]
    });
    for (threads, transpose) in [(1, No), (2, No), (2, Yes), (3, No), (7, Yes), (40, No)] {
        let device = Device::cpu_with_threads(threads)?;
        let upload = |matrix: &Matrix| match transpose {
            No => CuMatrix::upload(&device, matrix),
            Yes => CuMatrix::upload(
                &device,
                &Matrix::from_fn(matrix.cols(), matrix.rows(), |i, j| matrix[(j, i)]),
            ),
        };
        let (mut out, bias) = (
            CuMatrix::upload(&device, &before)?,
            CuVector::upload(&device, bias.as_slice())?,
        );
        out.add_mat_mat_bias(
            2.0,
            (&upload(&a)?, transpose),
            (&upload(&b)?, transpose),
            -0.5,
            &bias,
        )?;
        assert!(
            out.download()?.as_slice() == wanted.as_slice(),
            "{threads} threads, {transpose:?}"
        );
    }
    Ok(())
}

/// The stand-in GPU ends the process if memory is left when its last user has gone.
#[test]
fn matrices_and_models_can_be_dropped_on_a_thread_that_never_used_their_device() {
    for device in crate::devices() {
        let values = crate::scattered(20, 12, 0);
        let matrix = CuMatrix::upload(&device, &values).unwrap();
        let model =
            jebena::Model::open("testdata/nnet1/lstm.nnet", &device, &Default::default()).unwrap();
        let scores = model.compute(&values, None).unwrap();
        let kept = model.clone();
        std::thread::spawn(move || drop((matrix, model)))
            .join()
            .unwrap();
        assert_eq!(kept.compute(&values, None).unwrap(), scores);
        std::thread::spawn(move || drop((kept, device)))
            .join()
            .unwrap();
    }
}
