//! Times both block products against Kaldi's way: one OpenBLAS call for each block on the CPU, and
//! one thread for each element on a GPU. See `docs/performance.md`.
//!
//!     OPENBLAS_LIBRARY=/path/to/libopenblas.so cargo bench --bench blocks
//!
//! The variable `FRAMES` sets the number of frames.

mod one_thread_each;
mod openblas;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jebena::Transpose::{No, Yes};
use jebena::{CuBlockMatrix, CuMatrix, Device, Matrix};

use crate::one_thread_each::OneThreadEach;
use crate::openblas::OpenBlas;

const DEFAULT_FRAMES: usize = 1000;
const RACE_DURATION: Duration = Duration::from_secs(1);
/// How far two results may differ, relative to 1 + their size. They sum in different orders.
const TOLERANCE: f32 = 1e-3;

/// A few large blocks, as in a block-affine layer, and many tiny ones, as in a mixture layer.
const SHAPES: [Shape; 2] = [
    Shape {
        blocks: 40,
        rows: 64,
        cols: 64,
    },
    Shape {
        blocks: 2000,
        rows: 1,
        cols: 4,
    },
];

/// A block-diagonal matrix whose blocks all have `rows` rows and `cols` columns.
#[derive(Clone, Copy)]
struct Shape {
    blocks: usize,
    rows: usize,
    cols: usize,
}

#[derive(Clone, Copy)]
enum Product {
    /// `outputs = inputs * blocks^T`, a layer's forward step.
    ByBlocks,
    /// `blocks = outputs^T * inputs`, its gradient.
    IntoBlocks,
}

impl Product {
    /// The method that computes it.
    fn name(self) -> &'static str {
        match self {
            Self::ByBlocks => "CuMatrix::add_mat_block",
            Self::IntoBlocks => "CuBlockMatrix::add_mat_mat",
        }
    }
}

/// A product and its three matrices. It reads two of them and overwrites the third.
struct Problem {
    product: Product,
    shape: Shape,
    frames: usize,
    inputs: Matrix,
    outputs: Matrix,
    /// One block below another.
    blocks: Matrix,
}

impl Problem {
    fn new(product: Product, shape: Shape, frames: usize) -> Self {
        Self {
            product,
            shape,
            frames,
            inputs: arbitrary_matrix(frames, shape.blocks * shape.cols),
            outputs: arbitrary_matrix(frames, shape.blocks * shape.rows),
            blocks: arbitrary_matrix(shape.blocks * shape.rows, shape.cols),
        }
    }

    fn overwritten(&self) -> &Matrix {
        match self.product {
            Product::ByBlocks => &self.outputs,
            Product::IntoBlocks => &self.blocks,
        }
    }
}

/// Values between -1 and 1 with no pattern, the same in every run.
fn arbitrary_matrix(rows: usize, cols: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |row, col| {
        let index = (row * cols + col) as f64;
        index.powi(2).sin() as f32
    })
}

/// One way to compute a problem.
trait Contender {
    /// Returns once the result is complete.
    fn run(&mut self) -> Result<()>;

    /// The overwritten matrix, row after row.
    fn result(&self) -> Result<Vec<f32>>;
}

struct Jebena {
    product: Product,
    inputs: CuMatrix,
    outputs: CuMatrix,
    blocks: CuBlockMatrix,
}

impl Jebena {
    fn new(device: &Device, problem: &Problem) -> Result<Self> {
        let Shape { rows, cols, .. } = problem.shape;
        let mut blocks = Vec::new();
        for values in problem.blocks.as_slice().chunks(rows * cols) {
            blocks.push(Matrix::new(rows, cols, values.to_vec())?);
        }
        Ok(Self {
            product: problem.product,
            inputs: CuMatrix::upload(device, &problem.inputs)?,
            outputs: CuMatrix::upload(device, &problem.outputs)?,
            blocks: CuBlockMatrix::upload(device, &blocks)?,
        })
    }
}

impl Contender for Jebena {
    fn run(&mut self) -> Result<()> {
        let Self {
            product,
            inputs,
            outputs,
            blocks,
        } = self;
        match product {
            Product::ByBlocks => outputs.add_mat_block(1.0, inputs, No, blocks, Yes, 0.0)?,
            Product::IntoBlocks => blocks.add_mat_mat(1.0, outputs, Yes, inputs, No, 0.0)?,
        }
        Ok(blocks.device().synchronize()?)
    }

    fn result(&self) -> Result<Vec<f32>> {
        match self.product {
            Product::ByBlocks => Ok(self.outputs.download()?.into_vec()),
            Product::IntoBlocks => {
                let blocks = self.blocks.download()?;
                Ok(blocks.into_iter().flat_map(Matrix::into_vec).collect())
            }
        }
    }
}

fn milliseconds_of_run(contender: &mut dyn Contender) -> Result<f64> {
    let start = Instant::now();
    contender.run()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

/// Runs jebena and the baseline in turn, checks that they agree, and prints their best times.
fn race(device: &Device, problem: &Problem, baseline: &mut dyn Contender) -> Result<()> {
    let mut jebena = Jebena::new(device, problem)?;
    let mut best = f64::INFINITY;
    let mut baseline_best = f64::INFINITY;
    let start = Instant::now();
    while start.elapsed() < RACE_DURATION {
        best = best.min(milliseconds_of_run(&mut jebena)?);
        baseline_best = baseline_best.min(milliseconds_of_run(baseline)?);
    }

    for (actual, expected) in jebena.result()?.into_iter().zip(baseline.result()?) {
        ensure!(
            (actual - expected).abs() < TOLERANCE * (1.0 + expected.abs()),
            "{device}: the results differ"
        );
    }
    let title = device.to_string();
    let ratio = baseline_best / best;
    println!("  {title:<44} {best:8.3} ms, baseline {baseline_best:8.3} ms, ratio {ratio:.2}");
    Ok(())
}

fn main() -> Result<()> {
    let frames = match std::env::var("FRAMES") {
        Ok(text) => text.parse().context("FRAMES is not a count")?,
        Err(_) => DEFAULT_FRAMES,
    };
    let openblas = OpenBlas::open()
        .inspect_err(|error| println!("SKIPPED the CPU half: {error}"))
        .ok();
    let gpu = Device::gpu(0)
        .inspect_err(|error| println!("SKIPPED the GPU half: {error}"))
        .ok();

    for shape in SHAPES {
        for product in [Product::ByBlocks, Product::IntoBlocks] {
            let Shape { blocks, rows, cols } = shape;
            let name = product.name();
            println!("{name}, {blocks} blocks of {rows}x{cols}, {frames} frames");
            let problem = Problem::new(product, shape, frames);
            if let Some(openblas) = &openblas {
                for cpu in [Device::cpu_with_threads(1)?, Device::cpu()?] {
                    race(&cpu, &problem, &mut openblas.call_for_each_block(&problem))?;
                }
            }
            if let Some(gpu) = &gpu {
                race(gpu, &problem, &mut OneThreadEach::new(&problem)?)?;
            }
        }
    }
    Ok(())
}
