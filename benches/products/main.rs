//! Times dense, batched and sparse products on the CPU, a name and its best seconds on each line. `peers.py` runs this
//! beside NumPy and SciPy.

use std::time::Instant;

use jebena::Transpose::No;
use jebena::{CuMatrix, CuSparseMatrix, CuTensor, Device, Matrix, Pairing, Real, Result, SparseFormat};

const SIZE: usize = 2048;

fn time(name: &str, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let (begun, mut best) = (Instant::now(), f64::INFINITY);
    while begun.elapsed().as_secs_f64() < 1.5 {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{name}: {best}");
    Ok(())
}

fn scattered(index: usize) -> f32 {
    (index as f64).powi(2).sin() as f32
}

fn square<T: Real + From<f32>>(device: &Device) -> Result<CuMatrix<T>> {
    CuMatrix::upload(device, &Matrix::from_fn(SIZE, SIZE, |row, col| scattered(row * SIZE + col).into()))
}

fn dense<T: Real + From<f32>>(name: &str, device: &Device) -> Result<()> {
    let (a, b, mut out) = (square::<T>(device)?, square(device)?, square(device)?);
    time(name, || out.add_mat_mat(1.0.into(), &a, No, &b, No, 0.0.into()))
}

fn main() -> Result<()> {
    let (one, two) = (Device::cpu_with_threads(1)?, Device::cpu_with_threads(2)?);
    dense::<f32>("f32", &one)?;
    dense::<f32>("f32, two threads", &two)?;
    dense::<f64>("f64", &one)?;
    dense::<f64>("f64, two threads", &two)?;

    let stack = || CuTensor::upload(&one, &[1000, 32, 32], (0..1000 * 32 * 32).map(scattered).collect());
    let (a, b, mut out) = (stack()?, stack()?, stack()?);
    time("batched", || out.add_mat_mat(1.0, (&a, No), (&b, No), Pairing::Matching, 0.0))?;

    let (mut starts, mut indexes) = (vec![0], Vec::new());
    for row in 0..SIZE {
        // A twentieth of the sine's values lie above this.
        indexes.extend((0..SIZE).filter(|col| scattered(row * SIZE + col) > (0.05 * std::f32::consts::PI).cos()));
        starts.push(indexes.len());
    }
    let values: Vec<f32> = (0..indexes.len()).map(scattered).collect();
    let sparse = CuSparseMatrix::new(&one, SparseFormat::Csr, (SIZE, SIZE), &starts, &indexes, Some(&values))?;
    let (b, mut out) = (square(&one)?, square(&one)?);
    time("sparse", || out.add_smat_mat(1.0, &sparse, No, &b, No, 0.0))
}
