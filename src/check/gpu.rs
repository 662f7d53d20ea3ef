//! The checks that only a GPU has. They reach the kernels that it would not choose for small
//! problems, and then make sure that no kernel was left out.

use super::{Check, dense, stages};
use crate::cuda::{HalfKernel, Stream};
use crate::error::{Result, bail, ensure, error};
use crate::matrix::{Backend, Device};

pub static CHECKS: &[Check] = &[
    Check {
        name: "dense products that fill the GPU",
        cases: 2,
        run_case: filling_product,
    },
    Check {
        name: "each f16 kernel, in dense products",
        cases: 12,
        run_case: |device, case| with_each_half_kernel(device, case, dense::product_in_f16),
    },
    Check {
        name: "each f16 kernel, in layers",
        cases: stages::CASES,
        run_case: |device, case| with_each_half_kernel(device, case, stages::layer_in_f16),
    },
    Check {
        name: "every kernel has been launched",
        cases: 1,
        run_case: no_kernel_is_left,
    },
];

/// The side of the largest tile in f32.
const LARGE_TILE: usize = 128;

fn stream_of(device: &Device) -> Result<&Stream> {
    match device.backend() {
        Backend::Gpu(stream) => Ok(stream),
        Backend::Cpu(_) => bail!("{device} is no GPU"),
    }
}

/// A product with a large tile for each multiprocessor, as that kernel demands.
fn filling_product(device: &Device, case: u64) -> Result<()> {
    let stream = stream_of(device)?;
    let tiles_along_side = (stream.gpu.multiprocessors - 1).isqrt() + 1;
    let without_cublas = Device::on_stream(stream.forcing(HalfKernel::Plain));
    // The first two cases then transpose neither side, and both.
    dense::large_product(&without_cublas, tiles_along_side * LARGE_TILE, 3 * case)
}

fn with_each_half_kernel(
    device: &Device,
    case: u64,
    check: fn(&Device, u64) -> Result<()>,
) -> Result<()> {
    let stream = stream_of(device)?;
    for kind in stream.gpu.half_kernels() {
        let forced = Device::on_stream(stream.forcing(kind));
        check(&forced, case).map_err(|cause| error!("with the kernel {kind:?}, {cause}"))?;
    }
    Ok(())
}

fn no_kernel_is_left(device: &Device, _: u64) -> Result<()> {
    let unlaunched = stream_of(device)?.gpu.unlaunched_kernels();
    ensure!(
        unlaunched.is_empty(),
        "no check launched {}",
        unlaunched.join(", ")
    );
    Ok(())
}
