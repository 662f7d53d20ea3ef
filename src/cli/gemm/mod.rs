//! `jebena gemm`: a benchmark of the matrix multiply, and a burn-in for hardware. Every product is verified.

mod burner;

use std::time::Instant;

use clap::Parser;

use self::burner::Burner;
use super::job::Job;
use super::{Outcome, Tool};
use crate::error::{Result, ensure};
use crate::log::log;
use crate::matrix::Device;
use crate::real::Real;

/// The time from one report to the next.
const REPORT_SECONDS: f64 = 1.0;
/// A shorter time counts as this, so that a speed is finite even if the clock did not move.
const LEAST_SECONDS: f64 = 1e-9;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum NumberType {
    F32,
    F64,
    F16,
}

/// Multiply matrices for a while, report the speed, and verify every result
#[derive(Parser)]
pub struct Gemm {
    /// The numbers to multiply; f16 sums in f32, on tensor cores if the device is a GPU
    #[arg(long = "type", default_value = "f32", value_name = "TYPE")]
    number_type: NumberType,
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

/// A number of multiplies, and the time that they took without that of verifying them.
#[derive(Clone, Copy, Default)]
struct Timing {
    multiplies: u64,
    busy_seconds: f64,
}

impl Gemm {
    /// Multiplies for `--duration`, and at least once. Returns the mean speed in Gflop/s.
    fn burn<T: Real>(&self, job: &Job, device: &Device) -> Result<f64> {
        let mut burner = Burner::<T>::new(self, device)?;
        let start = Instant::now();
        let elapsed = || start.elapsed().as_secs_f64();
        let mut total = Timing::default();
        while total.multiplies == 0 || elapsed() < self.duration {
            let interval_end = self.duration.min(elapsed() + REPORT_SECONDS);
            let mut interval = Timing::default();
            while interval.multiplies == 0 || elapsed() < interval_end {
                interval.busy_seconds += burner.multiply()?;
                interval.multiplies += 1;
                burner.compare_with_first()?;
            }
            burner.verify_later_ones()?;
            self.report(job, "interval", elapsed(), interval)?;
            total.multiplies += interval.multiplies;
            total.busy_seconds += interval.busy_seconds;
        }
        self.report(job, "total", elapsed(), total)?;
        Ok(self.gflops(total))
    }

    /// A product takes m n k multiplications, and as many additions.
    fn gflops(&self, timing: Timing) -> f64 {
        let gflop_each = 2e-9 * (self.m as f64 * self.n as f64 * self.k as f64);
        gflop_each * timing.multiplies as f64 / timing.busy_seconds.max(LEAST_SECONDS)
    }

    /// Prints one line. `span` says what it covers, and `seconds` is the time since the start.
    fn report(&self, job: &Job, span: &str, seconds: f64, timing: Timing) -> Result<()> {
        let count = timing.multiplies;
        let gflops = self.gflops(timing);
        let line = if self.json {
            format!(
                "{{\"span\":\"{span}\",\"seconds\":{seconds:.3},\"multiplies\":{count},\"gflops\":{gflops:.3}}}\n"
            )
        } else {
            format!(
                "{span:<8} {seconds:8.1} s {count:8} multiplies {gflops:10.1} Gflop/s, verified\n"
            )
        };
        job.print(&line)?;
        Ok(())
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
        log!("Running on {device}");
        let gflops = match self.number_type {
            // Matrices of f16 numbers are held in f32.
            NumberType::F32 | NumberType::F16 => self.burn::<f32>(job, &device)?,
            NumberType::F64 => self.burn::<f64>(job, &device)?,
        };
        ensure!(
            gflops >= self.target_gflops,
            "{gflops:.1} Gflop/s misses the target of {}",
            self.target_gflops
        );
        Ok(Outcome::Done)
    }
}
