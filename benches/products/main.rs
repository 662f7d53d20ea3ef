//! Times dense, batched and sparse products on the CPU. Each line of output has the name of a
//! benchmark and its best time in seconds. Arguments choose benchmarks by name; with none, all run.
//!
//! `peers.py` runs this beside NumPy and SciPy.

use std::time::{Duration, Instant};

use anyhow::Result;
use jebena::Transpose::No;
use jebena::{CuMatrix, CuSparseMatrix, CuTensor, Device, Matrix, Pairing, Real, SparseFormat};

/// The rows and the columns of the dense and the sparse matrices.
const SIZE: usize = 2048;
/// The batched product multiplies 1000 pairs of 32 by 32 matrices.
const BATCH_SHAPE: [usize; 3] = [1000, 32, 32];
/// The fraction of the sparse matrix's elements that are stored.
const DENSITY: f32 = 0.05;
/// Each product is repeated for this long.
const BUDGET: Duration = Duration::from_secs(1);

struct Benchmark {
    name: &'static str,
    threads: usize,
    /// Returns the best time in seconds.
    run: fn(&Device) -> Result<f64>,
}

const BENCHMARKS: [Benchmark; 6] = [
    Benchmark {
        name: "f32",
        threads: 1,
        run: dense::<f32>,
    },
    Benchmark {
        name: "f32, two threads",
        threads: 2,
        run: dense::<f32>,
    },
    Benchmark {
        name: "f64",
        threads: 1,
        run: dense::<f64>,
    },
    Benchmark {
        name: "f64, two threads",
        threads: 2,
        run: dense::<f64>,
    },
    Benchmark {
        name: "batched",
        threads: 1,
        run: batched,
    },
    Benchmark {
        name: "sparse",
        threads: 1,
        run: sparse,
    },
];

fn main() -> Result<()> {
    // Cargo adds `--bench` to the arguments.
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    for Benchmark { name, threads, run } in BENCHMARKS {
        if chosen.is_empty() || chosen.iter().any(|argument| argument == name) {
            let seconds = run(&Device::cpu_with_threads(threads)?)?;
            println!("{name}: {seconds}");
        }
    }
    Ok(())
}

/// The shortest of many runs, which is the one that other processes disturbed least.
fn best_seconds(mut work: impl FnMut() -> jebena::Result<()>) -> Result<f64> {
    let deadline = Instant::now() + BUDGET;
    let mut best = f64::INFINITY;
    while Instant::now() < deadline {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

/// A value from -1 to 1 that looks random: the sine of an angle that is spread evenly.
fn pseudo_random(index: usize) -> f32 {
    (index as f64).powi(2).sin() as f32
}

fn square_matrix<T: Real + From<f32>>(device: &Device) -> Result<CuMatrix<T>> {
    let matrix = Matrix::from_fn(SIZE, SIZE, |row, col| {
        pseudo_random(row * SIZE + col).into()
    });
    Ok(CuMatrix::upload(device, &matrix)?)
}

fn dense<T: Real + From<f32>>(device: &Device) -> Result<f64> {
    let a = square_matrix::<T>(device)?;
    let b = square_matrix(device)?;
    let mut out = square_matrix(device)?;
    best_seconds(|| out.add_mat_mat(1.0.into(), &a, No, &b, No, 0.0.into()))
}

fn stack_of_matrices(device: &Device) -> Result<CuTensor> {
    let len = BATCH_SHAPE.iter().product();
    let values = (0..len).map(pseudo_random).collect();
    Ok(CuTensor::upload(device, &BATCH_SHAPE, values)?)
}

fn batched(device: &Device) -> Result<f64> {
    let a = stack_of_matrices(device)?;
    let b = stack_of_matrices(device)?;
    let mut out = stack_of_matrices(device)?;
    best_seconds(|| out.add_mat_mat(1.0, (&a, No), (&b, No), Pairing::Matching, 0.0))
}

fn sparse_matrix(device: &Device) -> Result<CuSparseMatrix> {
    // A sine exceeds cos(f * pi) for a fraction f of all angles.
    let threshold = (DENSITY * std::f32::consts::PI).cos();
    let mut starts = vec![0];
    let mut indexes = Vec::new();
    for row in 0..SIZE {
        indexes.extend((0..SIZE).filter(|col| pseudo_random(row * SIZE + col) > threshold));
        starts.push(indexes.len());
    }
    let values: Vec<f32> = (0..indexes.len()).map(pseudo_random).collect();
    let format = SparseFormat::Csr;
    let shape = (SIZE, SIZE);
    let matrix = CuSparseMatrix::new(device, format, shape, &starts, &indexes, Some(&values))?;
    Ok(matrix)
}

fn sparse(device: &Device) -> Result<f64> {
    let a = sparse_matrix(device)?;
    let b = square_matrix(device)?;
    let mut out = square_matrix(device)?;
    best_seconds(|| out.add_smat_mat(1.0, &a, No, &b, No, 0.0))
}
