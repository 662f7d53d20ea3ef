//! `jebena gemm`: a benchmark and burn-in. Every product is verified.

use std::time::Instant;

use clap::Parser;

use super::job::Job;
use super::{Outcome, Tool};
use crate::cpu::memory;
use crate::error::{Result, bail, ensure};
use crate::matrix::{CuMatrix, CuSubMatrix, Device, Matrix, Transpose};
use crate::ops::Precision;
use crate::random::Random;
use crate::real::Real;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Type {
    F32,
    F64,
    F16,
}

/// Multiply matrices for a while, report the speed, and verify every result
#[derive(Parser)]
pub struct Gemm {
    /// The numbers to multiply; f16 sums in f32, on tensor cores if the device is a GPU
    #[arg(long = "type", default_value = "f32", value_name = "TYPE")]
    kind: Type,
    /// Rows of the result
    #[arg(long, default_value_t = 2048)]
    m: usize,
    /// Columns of the result
    #[arg(long, default_value_t = 2048)]
    n: usize,
    /// The inner dimension
    #[arg(long, default_value_t = 2048)]
    k: usize,
    /// Store A transposed
    #[arg(long)]
    transpose_a: bool,
    /// Store B transposed
    #[arg(long)]
    transpose_b: bool,
    /// The result is alpha A B + beta C
    #[arg(long, default_value_t = 1.0)]
    alpha: f64,
    /// See --alpha
    #[arg(long, default_value_t = 0.0)]
    beta: f64,
    /// Elements from one stored row of A to the next; its width by default
    #[arg(long, value_name = "N")]
    lda: Option<usize>,
    /// The same for B
    #[arg(long, value_name = "N")]
    ldb: Option<usize>,
    /// The same for C
    #[arg(long, value_name = "N")]
    ldc: Option<usize>,
    /// `cpu`, `gpu`, or `gpu:N` counted from 0
    #[arg(long, default_value = "cpu")]
    device: String,
    /// Threads on the CPU; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
    /// Seconds to run
    #[arg(long, default_value_t = 10.0, value_name = "SECONDS")]
    duration: f64,
    /// Fail if the mean speed is below this
    #[arg(long, default_value_t = 0.0, value_name = "GFLOPS")]
    target_gflops: f64,
    /// Upload A and B for every multiply, and count that time too
    #[arg(long)]
    copy_each_time: bool,
    /// Print each report as a line of JSON
    #[arg(long)]
    json: bool,
}

/// A random operand as it is stored, with its padding.
struct Stored<T: Real> {
    host: Matrix<T>,
    on_device: CuMatrix<T>,
    width: usize,
    transpose: Transpose,
}

impl<T: Real> Stored<T> {
    fn new(
        (device, kind): (&Device, Type),
        name: &str,
        shape: (usize, usize),
        is_turned: bool,
        stride: Option<usize>,
    ) -> Result<Self> {
        let (rows, width) = if is_turned { (shape.1, shape.0) } else { shape };
        let (stride, mut random) = (
            stride.unwrap_or(width),
            Random::new(Random::seed_of(name.as_bytes())),
        );
        ensure!(
            stride >= width,
            "--{name} is {stride}, but a stored row has {width} elements"
        );
        let mut values = memory::zeroed(rows.saturating_mul(stride))?;
        let round = |value: f32| {
            if kind == Type::F16 {
                half::f16::from_f32(value).into()
            } else {
                f64::from(value)
            }
        };
        values.fill_with(|| T::narrow(round(random.uniform() * 2.0 - 1.0)));
        let (host, transpose) = (
            Matrix::new(rows, stride, values)?,
            if is_turned {
                Transpose::Yes
            } else {
                Transpose::No
            },
        );
        Ok(Self {
            on_device: CuMatrix::upload(device, &host)?,
            host,
            width,
            transpose,
        })
    }

    fn view(&self) -> Result<CuSubMatrix<'_, T>> {
        self.on_device.range(0..self.host.rows(), 0..self.width)
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        if self.transpose == Transpose::No {
            return times(&self.host, vector);
        }
        let mut sums = vec![0.0; self.width];
        for (row, factor) in vector.iter().enumerate() {
            sums.iter_mut()
                .zip(self.host.row(row))
                .for_each(|(sum, value)| *sum += factor * value.widen());
        }
        sums
    }
}

fn times<T: Real>(matrix: &Matrix<T>, vector: &[f64]) -> Vec<f64> {
    (0..matrix.rows())
        .map(|row| {
            matrix
                .row(row)
                .iter()
                .zip(vector)
                .map(|(x, y)| x.widen() * y)
                .sum()
        })
        .collect()
}

/// The first product is held to f64 arithmetic. Every later one must equal it, bit for bit.
struct Burner<'a, T: Real> {
    options: &'a Gemm,
    operands: [Stored<T>; 3],
    result: CuMatrix<T>,
    first: CuMatrix<T>,
    /// The sum of all absolute differences from the first, kept on the device so that checking needs few downloads.
    differences: CuMatrix<T>,
}

impl<'a, T: Real> Burner<'a, T> {
    fn new(options: &'a Gemm, device: &Device) -> Result<Self> {
        let &Gemm { m, n, k, .. } = options;
        let operands = [
            Stored::new(
                (device, options.kind),
                "lda",
                (m, k),
                options.transpose_a,
                options.lda,
            )?,
            Stored::new(
                (device, options.kind),
                "ldb",
                (k, n),
                options.transpose_b,
                options.ldb,
            )?,
            Stored::new((device, options.kind), "ldc", (m, n), false, options.ldc)?,
        ];
        let [result, first, differences] =
            [(); 3].map(|()| CuMatrix::zeros(device, m, operands[2].host.cols()));
        let mut burner = Self {
            options,
            operands,
            result: result?,
            first: first?,
            differences: differences?,
        };
        burner.multiply()?;
        burner.verify_first(&burner.result.download()?)?;
        burner.first.copy_from_mat(&burner.result, Transpose::No)?;
        Ok(burner)
    }

    /// Returns the seconds that it took.
    fn multiply(&mut self) -> Result<f64> {
        let (
            [a, b, c],
            &Gemm {
                m, n, alpha, beta, ..
            },
        ) = (&mut self.operands, self.options);
        let device = self.result.device().clone();
        self.result.copy_from_mat(&c.on_device, Transpose::No)?;
        device.synchronize()?;
        let start = Instant::now();
        if self.options.copy_each_time {
            (a.on_device, b.on_device) = (
                CuMatrix::upload(&device, &a.host)?,
                CuMatrix::upload(&device, &b.host)?,
            );
        }
        let mut out = self.result.range_mut(0..m, 0..n)?;
        let precision = if self.options.kind == Type::F16 {
            Precision::F16
        } else {
            Precision::F32
        };
        let scales = (T::narrow(alpha), T::narrow(beta));
        out.multiply(
            scales,
            None,
            precision,
            (&a.view()?, a.transpose),
            (&b.view()?, b.transpose),
        )?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Multiplies both sides by a vector of random signs, which takes no cubic time and leaves out no element.
    fn verify_first(&self, result: &Matrix<T>) -> Result<()> {
        let (
            [a, b, c],
            &Gemm {
                n, k, alpha, beta, ..
            },
            mut random,
        ) = (&self.operands, self.options, Random::new(0));
        let signs: Vec<f64> = (0..n).map(|_| [1.0, -1.0][random.below(2)]).collect();
        // Each of an element's k roundings is relative to a sum of about sqrt(k), and they add up as a random walk.
        let bound = 4.0
            * T::epsilon().widen()
            * (n as f64).sqrt()
            * (alpha.abs() * (k + n) as f64 + beta.abs() * n as f64);
        // Tensor cores cut their sums short, and those errors do not cancel.
        let bound = if self.options.kind == Type::F16 {
            bound * (1.0 + (k as f64).sqrt() / 32.0)
        } else {
            bound
        };
        let (products, olds) = (a.times(&b.times(&signs)), c.times(&signs));
        for (row, got) in times(result, &signs).into_iter().enumerate() {
            let difference = (got - alpha * products[row] - beta * olds[row]).abs();
            ensure!(
                difference <= bound,
                "wrong result: row {row} of the first product is off by {difference:e}"
            );
        }
        Ok(())
    }

    fn compare_with_first(&mut self) -> Result<()> {
        self.result.add_mat(-T::one(), &self.first, Transpose::No)?;
        self.result.apply_pow_abs(1.0)?;
        self.differences
            .add_mat(T::one(), &self.result, Transpose::No)
    }

    fn verify_later_ones(&self) -> Result<()> {
        let differences = self.differences.download()?;
        let Some(at) = differences
            .as_slice()
            .iter()
            .position(|difference| !difference.is_zero())
        else {
            return Ok(());
        };
        bail!(
            "wrong result: row {}, column {} differed from the first product's",
            at / differences.cols(),
            at % differences.cols()
        )
    }
}

impl Gemm {
    /// Prints and returns the speed of `count` multiplies that took `busy` seconds.
    fn report(
        &self,
        job: &Job,
        span: &str,
        seconds: f64,
        (count, busy): (u64, f64),
    ) -> Result<f64> {
        let gflops = 2e-9
            * [self.m, self.n, self.k]
                .map(|size| size as f64)
                .iter()
                .product::<f64>()
            * count as f64
            / busy.max(1e-9);
        job.print(&match self.json {
            true => format!(
                "{{\"span\":\"{span}\",\"seconds\":{seconds:.3},\"multiplies\":{count},\"gflops\":{gflops:.3}}}\n"
            ),
            false => format!(
                "{span:<8} {seconds:8.1} s {count:8} multiplies {gflops:10.1} Gflop/s, verified\n"
            ),
        })?;
        Ok(gflops)
    }

    fn burn<T: Real>(&self, job: &Job, device: &Device) -> Result<f64> {
        let (mut burner, start, mut total) =
            (Burner::<T>::new(self, device)?, Instant::now(), (0, 0.0));
        let now = || start.elapsed().as_secs_f64();
        while total.0 == 0 || now() < self.duration {
            let (end, mut interval) = (self.duration.min(now() + 1.0), (0, 0.0));
            while interval.0 == 0 || now() < end {
                interval = (interval.0 + 1, interval.1 + burner.multiply()?);
                burner.compare_with_first()?;
            }
            burner.verify_later_ones()?;
            self.report(job, "interval", now(), interval)?;
            total = (total.0 + interval.0, total.1 + interval.1);
        }
        self.report(job, "total", now(), total)
    }
}

impl Tool for Gemm {
    fn run(self, job: &Job) -> Result<Outcome> {
        ensure!(
            self.m.min(self.n).min(self.k) > 0,
            "--m, --n and --k must be at least 1"
        );
        let numbers = [self.alpha, self.beta, self.duration, self.target_gflops];
        ensure!(
            numbers.iter().all(|number| number.is_finite()),
            "--alpha, --beta, --duration and --target-gflops must be finite"
        );
        let device = Device::named(&self.device, self.num_threads)?;
        crate::log::log!("Running on {device}");
        let gflops = match self.kind {
            Type::F32 | Type::F16 => self.burn::<f32>(job, &device),
            Type::F64 => self.burn::<f64>(job, &device),
        }?;
        ensure!(
            gflops >= self.target_gflops,
            "{gflops:.1} Gflop/s misses the target of {}",
            self.target_gflops
        );
        Ok(Outcome::Done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_planted_wrong_value_fails_the_verification() {
        let options = Gemm::parse_from(
            "gemm --m=70 --n=50 --k=300 --transpose-b --ldb=303 --beta=0.5".split(' '),
        );
        let mut burner = Burner::<f32>::new(&options, &Device::cpu().unwrap()).unwrap();
        for planted in [0.0, 0.01] {
            burner.multiply().unwrap();
            burner
                .result
                .range_mut(3..4, 7..8)
                .unwrap()
                .add_scalar(planted)
                .unwrap();
            assert_eq!(
                burner
                    .verify_first(&burner.result.download().unwrap())
                    .is_ok(),
                planted == 0.0
            );
            burner.compare_with_first().unwrap();
            assert_eq!(burner.verify_later_ones().is_ok(), planted == 0.0);
        }
        assert!(
            burner
                .verify_later_ones()
                .unwrap_err()
                .to_string()
                .contains("row 3, column 7")
        );
    }
}
