//! Both block products against Kaldi's way: one OpenBLAS call for each block on the CPU, and one thread for each
//! element on a GPU. See `docs/performance.md`.
//!
//!     OPENBLAS_LIBRARY=/path/to/libopenblas.so cargo bench --bench blocks

mod one_thread_each;
mod openblas;

use std::time::{Duration, Instant};

use jebena::Transpose::{No, Yes};
use jebena::{CuBlockMatrix, CuMatrix, Device, Matrix};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Copy)]
enum Product {
    /// `outputs = inputs * blocks^T`, a layer's forward step.
    ByBlocks,
    /// `blocks = outputs^T * inputs`, its gradient.
    IntoBlocks,
}

/// A product's operands, each row after row, with the blocks one after another.
struct Problem {
    product: Product,
    frames: usize,
    count: usize,
    rows: usize,
    cols: usize,
    inputs: Matrix,
    outputs: Matrix,
    blocks: Matrix,
}

/// One way to compute a problem.
trait Contender {
    /// Returns once the result is complete.
    fn run(&mut self) -> Result<()>;
    fn result(&self) -> Result<Vec<f32>>;
}

struct Ours {
    product: Product,
    inputs: CuMatrix,
    outputs: CuMatrix,
    blocks: CuBlockMatrix,
}

impl Ours {
    fn new(device: &Device, problem: &Problem) -> Result<Self> {
        let blocks = problem
            .blocks
            .as_slice()
            .chunks(problem.rows * problem.cols);
        let blocks = blocks
            .map(|block| Matrix::new(problem.rows, problem.cols, block.to_vec()))
            .collect::<jebena::Result<Vec<_>>>()?;
        let (inputs, outputs) = (
            CuMatrix::upload(device, &problem.inputs)?,
            CuMatrix::upload(device, &problem.outputs)?,
        );
        Ok(Self {
            product: problem.product,
            inputs,
            outputs,
            blocks: CuBlockMatrix::upload(device, &blocks)?,
        })
    }
}

impl Contender for Ours {
    fn run(&mut self) -> Result<()> {
        match self.product {
            Product::ByBlocks => {
                self.outputs
                    .add_mat_block(1.0, &self.inputs, No, &self.blocks, Yes, 0.0)?
            }
            Product::IntoBlocks => {
                self.blocks
                    .add_mat_mat(1.0, &self.outputs, Yes, &self.inputs, No, 0.0)?
            }
        }
        Ok(self.blocks.device().synchronize()?)
    }

    fn result(&self) -> Result<Vec<f32>> {
        Ok(match self.product {
            Product::ByBlocks => self.outputs.download()?.into_vec(),
            Product::IntoBlocks => self
                .blocks
                .download()?
                .into_iter()
                .flat_map(Matrix::into_vec)
                .collect(),
        })
    }
}

/// Runs the two in turn for a second, checks that they agree, and prints their best times.
fn race(title: &str, ours: &mut dyn Contender, baseline: &mut dyn Contender) -> Result<()> {
    let (start, mut best) = (Instant::now(), [f64::INFINITY; 2]);
    while start.elapsed() < Duration::from_secs(1) {
        for (best, contender) in best
            .iter_mut()
            .zip([&mut *ours as &mut dyn Contender, baseline])
        {
            let start = Instant::now();
            contender.run()?;
            *best = best.min(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    if !ours
        .result()?
        .iter()
        .zip(baseline.result()?)
        .all(|(ours, theirs)| (ours - theirs).abs() < 1e-3 * (1.0 + theirs.abs()))
    {
        return Err(format!("{title}: the results differ").into());
    }
    println!(
        "  {title:<44} {:8.3} ms, baseline {:8.3} ms, ratio {:.2}",
        best[0],
        best[1],
        best[1] / best[0]
    );
    Ok(())
}

fn main() -> Result<()> {
    let frames = std::env::var("FRAMES").map_or(Ok(1000), |frames| frames.parse())?;
    let blas = openblas::OpenBlas::open()
        .inspect_err(|error| println!("SKIPPED the CPU half: {error}"))
        .ok();
    let gpu = Device::gpu(0)
        .inspect_err(|error| println!("SKIPPED the GPU half: {error}"))
        .ok();
    let scattered = |rows, cols| {
        Matrix::from_fn(rows, cols, |row, col| {
            ((row * cols + col) as f64).powi(2).sin() as f32
        })
    };
    for (count, rows, cols) in [(40, 64, 64), (2000, 1, 4)] {
        for (product, name) in [
            (Product::ByBlocks, "CuMatrix::add_mat_block"),
            (Product::IntoBlocks, "CuBlockMatrix::add_mat_mat"),
        ] {
            println!("{name}, {count} blocks of {rows}x{cols}, {frames} frames");
            let (inputs, outputs, blocks) = (
                scattered(frames, count * cols),
                scattered(frames, count * rows),
                scattered(count * rows, cols),
            );
            let problem = Problem {
                product,
                frames,
                count,
                rows,
                cols,
                inputs,
                outputs,
                blocks,
            };
            if let Some(blas) = &blas {
                for device in [Device::cpu_with_threads(1)?, Device::cpu()?] {
                    race(
                        &device.to_string(),
                        &mut Ours::new(&device, &problem)?,
                        &mut blas.looping(&problem),
                    )?;
                }
            }
            if let Some(device) = &gpu {
                race(
                    &device.to_string(),
                    &mut Ours::new(device, &problem)?,
                    &mut one_thread_each::Baseline::new(&problem)?,
                )?;
            }
        }
    }
    Ok(())
}
