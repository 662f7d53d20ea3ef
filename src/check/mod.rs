//! Checks a device's arithmetic against slow f64 loops. `jebena devices --check` and the unit tests
//! run the same checks.
//!
//! A check is a function of a device and a *case*. The case is a number that seeds all of the
//! check's random sizes and values, so a failure can be repeated from that number alone.
//!
//! In these files `got` is what the device computed, and `wanted` is what the f64 loop computed.

mod blocks;
mod compare;
mod dense;
mod elements;
#[cfg(feature = "cuda")]
mod gpu;
mod graphs;
mod layers;
mod networks;
mod operands;
mod precisions;
mod sparse;
mod stages;
mod tensors;

use std::ops::Range;

use crate::cpu::Isa;
use crate::error::{Result, error};
use crate::matrix::{Backend, Device};

/// One line of `jebena devices --check`.
#[derive(Debug)]
pub struct Check {
    pub name: &'static str,
    /// How many cases, counted from 0, it takes to reach every kernel that the check covers.
    pub cases: u64,
    run_case: fn(&Device, u64) -> Result<()>,
}

static CHECKS: &[Check] = &[
    Check {
        name: "dense products, f32",
        cases: dense::CASES,
        run_case: dense::product::<f32>,
    },
    Check {
        name: "dense products, f64",
        cases: dense::CASES,
        run_case: dense::product::<f64>,
    },
    Check {
        name: "dense products, f16",
        cases: 16,
        run_case: dense::product_in_f16,
    },
    Check {
        name: "block products, f32",
        cases: blocks::CASES,
        run_case: blocks::products::<f32>,
    },
    Check {
        name: "block products, f64",
        cases: blocks::CASES,
        run_case: blocks::products::<f64>,
    },
    Check {
        name: "tensor products, f32",
        cases: tensors::CASES,
        run_case: tensors::products::<f32>,
    },
    Check {
        name: "tensor products, f64",
        cases: tensors::CASES,
        run_case: tensors::products::<f64>,
    },
    Check {
        name: "sparse products, f32",
        cases: sparse::CASES,
        run_case: sparse::products::<f32>,
    },
    Check {
        name: "sparse products, f64",
        cases: sparse::CASES,
        run_case: sparse::products::<f64>,
    },
    Check {
        name: "row, column and element operations, f32",
        cases: 3,
        run_case: elements::operations::<f32>,
    },
    Check {
        name: "row, column and element operations, f64",
        cases: 3,
        run_case: elements::operations::<f64>,
    },
    Check {
        name: "the reduced precisions that the device has",
        cases: 32,
        run_case: precisions::reduced_layer,
    },
    Check {
        name: "layers whose rows share products",
        cases: 12,
        run_case: precisions::paired_layer,
    },
    Check {
        name: "layers that are mostly zeros",
        cases: 8,
        run_case: precisions::pruned_layer,
    },
    Check {
        name: "layers with the stages that follow them",
        cases: stages::CASES,
        run_case: stages::layer,
    },
    Check {
        name: "random graphs",
        cases: 2 * layers::KIND_COUNT,
        run_case: graphs::random_graph,
    },
    Check {
        name: "random graphs, streamed",
        cases: layers::KIND_COUNT,
        run_case: graphs::live_graph,
    },
    Check {
        name: "nnet1, nnet2 and nnet3 networks",
        cases: networks::MODEL_FILES.len() as u64,
        run_case: networks::built_in,
    },
];

/// The checks for a device, in the order in which they must run.
pub fn checks_for(device: &Device) -> impl Iterator<Item = &'static Check> + use<> {
    let own: &[Check] = match device.backend() {
        Backend::Cpu(_) => &[],
        #[cfg(feature = "cuda")]
        Backend::Gpu(_) => gpu::CHECKS,
    };
    CHECKS.iter().chain(own)
}

impl Check {
    /// Runs `cases` in order, and stops at the first that fails. The error names that case.
    pub fn run(&self, device: &Device, cases: Range<u64>) -> Result<()> {
        for case in cases {
            (self.run_case)(device, case).map_err(|cause| error!("case {case}: {cause}"))?;
        }
        Ok(())
    }
}

/// One device for each instruction set that this CPU can run.
pub fn cpus() -> Vec<Device> {
    const ALL_THREADS: usize = 0;
    Isa::available()
        .into_iter()
        .map(|isa| Device::with_isa(isa, ALL_THREADS))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Runs every check on `times` as many cases as `jebena devices --check` does.
    fn run_all(device: &Device, times: u64) {
        for check in checks_for(device) {
            if let Err(error) = check.run(device, 0..times * check.cases) {
                panic!("{device}, {}, {error}", check.name);
            }
        }
    }

    #[test]
    fn every_instruction_set_matches_the_f64_loops() {
        let cpus = cpus();
        assert!(!cpus.is_empty());
        for cpu in &cpus {
            run_all(cpu, 4);
        }
    }

    #[test]
    fn a_gpu_matches_the_f64_loops() {
        match Device::gpu(0) {
            Ok(gpu) => run_all(&gpu, 2),
            Err(error) if std::env::var_os("JEBENA_REQUIRE_GPU").is_some() => panic!("{error}"),
            // The test harness would capture and hide an `eprintln!`.
            Err(error) => writeln!(std::io::stderr(), "SKIPPED the GPU checks: {error}").unwrap(),
        }
    }
}
