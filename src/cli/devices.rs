//! `jebena devices`

use clap::Parser;

use super::job::Job;
use super::{Outcome, Tool};
use crate::check::{self, CHECKS};
use crate::error::{Result, ensure};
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
        let mut devices: Vec<_> = if self.check {
            check::cpus()
        } else {
            vec![Device::cpu()?]
        }
        .into_iter()
        .map(Ok)
        .collect();
        let gpus = Device::gpu_count();
        devices.extend((0..*gpus.as_ref().unwrap_or(&0)).map(Device::gpu));
        let mut failures = 0;
        for device in devices {
            job.print(&device.as_ref().map_or_else(
                |error| format!("A GPU cannot be used: {error}\n"),
                |device| format!("{device}\n"),
            ))?;
            failures += usize::from(self.check && device.is_err());
            let Some(device) = device.ok().filter(|_| self.check) else {
                continue;
            };
            for check in CHECKS {
                let outcome = check.run(&device, 0..check.cases);
                failures += usize::from(outcome.is_err());
                job.print(&format!(
                    "  {:<48}{}\n",
                    check.name,
                    outcome.map_or_else(|error| format!("FAILED, {error}"), |()| "ok".to_owned())
                ))?;
            }
        }
        if let Err(error) = gpus {
            job.print(&format!("No GPU: {error}\n"))?;
        }
        ensure!(failures == 0, "{failures} checks failed");
        Ok(Outcome::Done)
    }
}
