//! Times dense, batched and sparse products on the CPU, a name and its best seconds on each line. Arguments choose among
//! the names. `peers.py` runs this beside NumPy and SciPy.

use std::time::Instant;

use jebena::Transpose::No;
use jebena::{
    CuMatrix, CuSparseMatrix, CuTensor, Device, Matrix, Pairing, Real, Result, SparseFormat,
};

const SIZE: usize = 2048;

fn best_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let (begun, mut best) = (Instant::now(), f64::INFINITY);
    while begun.elapsed().as_secs_f64() < 1.0 {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

fn scattered(index: usize) -> f32 {
    (index as f64).powi(2).sin() as f32
}

fn square<T: Real + From<f32>>(device: &Device) -> Result<CuMatrix<T>> {
    CuMatrix::upload(
        device,
        &Matrix::from_fn(SIZE, SIZE, |row, col| scattered(row * SIZE + col).into()),
    )
}

fn dense<T: Real + From<f32>>(device: &Device) -> Result<f64> {
    let (a, b, mut out) = (square::<T>(device)?, square(device)?, square(device)?);
    best_seconds(|| out.add_mat_mat(1.0.into(), &a, No, &b, No, 0.0.into()))
}

fn batched(device: &Device) -> Result<f64> {
    let stack = || {
        CuTensor::upload(
            device,
            &[1000, 32, 32],
            (0..1000 * 32 * 32).map(scattered).collect(),
        )
    };
    let (a, b, mut out) = (stack()?, stack()?, stack()?);
    best_seconds(|| out.add_mat_mat(1.0, (&a, No), (&b, No), Pairing::Matching, 0.0))
}

fn sparse(device: &Device) -> Result<f64> {
    let (mut starts, mut indexes) = (vec![0], Vec::new());
    for row in 0..SIZE {
        // A twentieth of the sine's values lie above this.
        indexes.extend(
            (0..SIZE)
                .filter(|col| scattered(row * SIZE + col) > (0.05 * std::f32::consts::PI).cos()),
        );
        starts.push(indexes.len());
    }
    let values: Vec<f32> = (0..indexes.len()).map(scattered).collect();
    let sparse = CuSparseMatrix::new(
        device,
        SparseFormat::Csr,
        (SIZE, SIZE),
        &starts,
        &indexes,
        Some(&values),
    )?;
    let (b, mut out) = (square(device)?, square(device)?);
    best_seconds(|| out.add_smat_mat(1.0, &sparse, No, &b, No, 0.0))
}

fn main() -> Result<()> {
    let chosen = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    for (name, threads, time) in [
        ("f32", 1, dense::<f32> as fn(&Device) -> Result<f64>),
        ("f32, two threads", 2, dense::<f32>),
        ("f64", 1, dense::<f64>),
        ("f64, two threads", 2, dense::<f64>),
        ("batched", 1, batched),
        ("sparse", 1, sparse),
    ] {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("{name}: {}", time(&Device::cpu_with_threads(threads)?)?);
        }
    }
    Ok(())
}
