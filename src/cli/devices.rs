//! `jebena devices`: what this machine can compute on, and whether it computes rightly.

use clap::Parser;

use super::compute::first_working_gpu;
use super::job::Job;
use super::{Outcome, Tool};
use crate::check;
use crate::error::{Result, ensure};
use crate::log::log;
use crate::matrix::Device;

/// List the CPU and each GPU, and check their arithmetic if asked
#[derive(Parser)]
pub struct Devices {
    /// Run every kernel and some small networks on each device, against slow f64 loops
    #[arg(long)]
    check: bool,
}

impl Tool for Devices {
    fn run(self, job: &Job) -> Result<Outcome> {
        // A check covers each instruction set that the CPU has, and not only the best.
        let cpus = if self.check {
            check::cpus()
        } else {
            vec![Device::cpu()?]
        };
        let mut failures = 0;
        for cpu in &cpus {
            failures += self.show(job, cpu)?;
        }
        match Device::gpu_count() {
            Ok(count) => {
                for ordinal in 0..count {
                    failures += self.show_gpu(job, ordinal)?;
                }
            }
            Err(error) => {
                job.print(&format!("No GPU: {error}\n"))?;
            }
        }
        ensure!(failures == 0, "{failures} checks failed");
        Ok(Outcome::Done)
    }
}

impl Devices {
    /// Like [`show`](Self::show). Under `--check`, a GPU that cannot be opened counts as one failure.
    fn show_gpu(&self, job: &Job, ordinal: usize) -> Result<usize> {
        match Device::gpu(ordinal) {
            Ok(gpu) => self.show(job, &gpu),
            Err(error) => {
                job.print(&format!("A GPU cannot be used: {error}\n"))?;
                Ok(usize::from(self.check))
            }
        }
    }

    /// Prints the device, and under `--check` the result of each check. Returns how many checks failed.
    fn show(&self, job: &Job, device: &Device) -> Result<usize> {
        job.print(&format!("{device}\n"))?;
        if !self.check {
            return Ok(0);
        }
        let mut failures = 0;
        for check in check::checks_for(device) {
            let verdict = match check.run(device, 0..check.cases) {
                Ok(()) => "ok".to_owned(),
                Err(error) => {
                    failures += 1;
                    format!("FAILED, {error}")
                }
            };
            job.print(&format!("  {:<48}{verdict}\n", check.name))?;
        }
        Ok(failures)
    }
}

/// Succeed if a GPU works. Scripts ask this before they pass --use-gpu=yes
#[derive(Parser)]
pub struct HasGpu {}

impl Tool for HasGpu {
    fn run(self, _: &Job) -> Result<Outcome> {
        match first_working_gpu() {
            Ok(_) => Ok(Outcome::Done),
            Err(error) => {
                log!("No GPU: {error}");
                Ok(Outcome::NothingDone)
            }
        }
    }
}
