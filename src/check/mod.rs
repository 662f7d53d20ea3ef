//! Holds a device to slow f64 loops. `jebena devices --check` and the tests run the same checks.

mod elements;
mod graphs;
mod networks;
mod precisions;
mod products;
mod sparse;
mod stacks;

use std::ops::Range;

use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::matrix::{CuMatrix, CuSubMatrix, Device, Matrix, Transpose};
use crate::random::Random;
use crate::real::Real;

pub struct Check {
    pub name: &'static str,
    /// Enough cases to reach every kernel. Each is made from its number alone.
    pub cases: u64,
    run: fn(&Device, u64) -> Result<()>,
}

pub static CHECKS: &[Check] = &[
    Check {
        name: "dense products, f32",
        cases: 28,
        run: products::dense::<f32>,
    },
    Check {
        name: "dense products, f64",
        cases: 28,
        run: products::dense::<f64>,
    },
    Check {
        name: "dense products, f16",
        cases: 16,
        run: products::halves,
    },
    Check {
        name: "block products, f32",
        cases: 24,
        run: products::blocks::<f32>,
    },
    Check {
        name: "block products, f64",
        cases: 24,
        run: products::blocks::<f64>,
    },
    Check {
        name: "tensor products, f32",
        cases: 24,
        run: stacks::products::<f32>,
    },
    Check {
        name: "tensor products, f64",
        cases: 24,
        run: stacks::products::<f64>,
    },
    Check {
        name: "sparse products, f32",
        cases: 24,
        run: sparse::products::<f32>,
    },
    Check {
        name: "sparse products, f64",
        cases: 24,
        run: sparse::products::<f64>,
    },
    Check {
        name: "row, column and element operations, f32",
        cases: 3,
        run: elements::all::<f32>,
    },
    Check {
        name: "row, column and element operations, f64",
        cases: 3,
        run: elements::all::<f64>,
    },
    Check {
        name: "int8, bf16 and f16, where the device has them",
        cases: 24,
        run: precisions::layer,
    },
    Check {
        name: "layers that are mostly zeros",
        cases: 8,
        run: precisions::pruned_layer,
    },
    Check {
        name: "random graphs",
        cases: 2 * graphs::KINDS,
        run: graphs::random_graph,
    },
    Check {
        name: "random graphs, streamed",
        cases: graphs::KINDS,
        run: graphs::live_graph,
    },
    Check {
        name: "nnet1, nnet2 and nnet3 networks",
        cases: networks::ALL.len() as u64,
        run: networks::built_in,
    },
];

impl Check {
    pub fn run(&self, device: &Device, cases: Range<u64>) -> Result<()> {
        cases.into_iter().try_for_each(|case| {
            (self.run)(device, case).map_err(|error| crate::error::error!("case {case}: {error}"))
        })
    }
}

/// The CPU with each instruction set that it runs.
pub fn cpus() -> Vec<Device> {
    Isa::available()
        .into_iter()
        .map(|isa| Device::with_isa(isa, 0))
        .collect()
}

fn compare(what: &str, got: &[impl Real], wanted: &[f64], tolerance: f64) -> Result<()> {
    ensure!(
        got.len() == wanted.len(),
        "{what} has {} values, not {}",
        got.len(),
        wanted.len()
    );
    for (index, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        let is_close = (got.widen() - wanted).abs() <= tolerance * (1.0 + wanted.abs())
            || got.widen() == *wanted
            || got.is_nan() && wanted.is_nan();
        ensure!(
            is_close,
            "{what} gives {got} at element {index}, not {wanted}"
        );
    }
    Ok(())
}

fn tolerance<T: Real>() -> f64 {
    if T::IS_DOUBLE { 1e-11 } else { 2e-4 }
}

/// Random values that every precision holds exactly.
fn random_matrix(random: &mut Random, rows: usize, cols: usize) -> Matrix<f64> {
    Matrix::from_fn(rows, cols, |_, _| random.gaussian().into())
}

/// A matrix inside a larger one, so that it has a stride, and a margin that must stay as it is.
struct Framed<T: Real> {
    whole: CuMatrix<T>,
    rows: Range<usize>,
    cols: Range<usize>,
}

impl<T: Real> Framed<T> {
    const MARGIN: f64 = 1e6;

    /// Stored so that `transpose` makes `matrix` of it.
    fn new(
        device: &Device,
        random: &mut Random,
        matrix: &Matrix<f64>,
        transpose: Transpose,
    ) -> Result<Self> {
        let stored = if transpose == Transpose::Yes {
            matrix.transposed()
        } else {
            matrix.clone()
        };
        let (top, left, right) = (random.below(3), random.below(3), random.below(3));
        let (rows, cols) = (top..top + stored.rows(), left..left + stored.cols());
        let value = |row, col| {
            if rows.contains(&row) && cols.contains(&col) {
                stored[(row - top, col - left)]
            } else {
                Self::MARGIN
            }
        };
        Ok(Self {
            whole: CuMatrix::upload(
                device,
                &Matrix::from_fn(rows.end + 1, cols.end + right, value).convert(),
            )?,
            rows,
            cols,
        })
    }

    fn view(&self) -> Result<CuSubMatrix<'_, T>> {
        self.whole.range(self.rows.clone(), self.cols.clone())
    }

    fn view_mut(&mut self) -> Result<crate::CuSubMatrixMut<'_, T>> {
        self.whole.range_mut(self.rows.clone(), self.cols.clone())
    }

    /// `wanted` gives each element inside the margin.
    fn expect(&self, what: &str, wanted: impl Fn(usize, usize) -> f64) -> Result<()> {
        let value = |row, col| match self.rows.contains(&row) && self.cols.contains(&col) {
            true => wanted(row - self.rows.start, col - self.cols.start),
            false => Self::MARGIN,
        };
        let wanted = Matrix::from_fn(self.whole.rows(), self.whole.cols(), value);
        compare(
            what,
            self.whole.download()?.as_slice(),
            wanted.as_slice(),
            tolerance::<T>(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_all(device: &Device, times: u64) {
        for check in CHECKS {
            check
                .run(device, 0..times * check.cases)
                .unwrap_or_else(|error| panic!("{device}, {}, {error}", check.name));
        }
    }

    #[test]
    fn every_instruction_set_matches_the_f64_loops() {
        cpus().iter().for_each(|cpu| run_all(cpu, 4));
    }

    #[test]
    fn a_gpu_matches_the_f64_loops() {
        match Device::gpu(0) {
            Ok(gpu) => run_all(&gpu, 2),
            Err(error) if std::env::var_os("JEBENA_REQUIRE_GPU").is_some() => panic!("{error}"),
            // Past the test harness, which would hide it.
            Err(error) => crate::log::print(&format!("SKIPPED the GPU checks: {error}\n")),
        }
    }

    #[test]
    fn many_random_graphs_match_their_definitions() {
        let device = Device::cpu().unwrap();
        (0..3000).for_each(|case| {
            graphs::random_graph(&device, case)
                .unwrap_or_else(|error| panic!("case {case}: {error}"))
        });
    }

    #[test]
    fn many_random_graphs_stream_as_they_run_whole() {
        let device = Device::cpu_with_threads(1).unwrap();
        (0..1000).for_each(|case| {
            graphs::live_graph(&device, case).unwrap_or_else(|error| panic!("case {case}: {error}"))
        });
    }

    #[test]
    fn a_wrong_value_is_noticed() {
        assert!(compare("x", &[1.0f32, 2.001], &[1.0, 2.0], 1e-4).is_err());
        assert!(compare("x", &[f32::NAN], &[0.0], 1e-4).is_err());
    }
}
