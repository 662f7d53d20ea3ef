//! Launches the kernels of `baseline.cu`.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchConfig,
    PushKernelArg,
};

use crate::{Contender, Problem, Product, Result};

/// The addresses of `out`, `a` and `b`, and the four sizes.
#[repr(C)]
struct Args([u64; 3], [u64; 4]);

// SAFETY: plain data with a C layout.
unsafe impl DeviceRepr for Args {}

pub struct Baseline {
    stream: Arc<CudaStream>,
    kernel: CudaFunction,
    buffers: [CudaSlice<f32>; 3],
    args: Args,
}

impl Baseline {
    pub fn new(problem: &Problem) -> Result<Self> {
        let context = CudaContext::new(0)?;
        let (stream, module) = (
            context.default_stream(),
            context.load_module(include_str!("baseline.ptx").into())?,
        );
        let (name, [out, a, b]) = match problem.product {
            Product::ByBlocks => (
                "baseline_by_blocks",
                [&problem.outputs, &problem.inputs, &problem.blocks],
            ),
            Product::IntoBlocks => (
                "baseline_into_blocks",
                [&problem.blocks, &problem.outputs, &problem.inputs],
            ),
        };
        let buffers = [
            stream.clone_htod(out.as_slice())?,
            stream.clone_htod(a.as_slice())?,
            stream.clone_htod(b.as_slice())?,
        ];
        let sizes =
            [problem.frames, problem.count, problem.rows, problem.cols].map(|size| size as u64);
        let args = Args(
            buffers
                .each_ref()
                .map(|buffer| buffer.device_ptr(&stream).0),
            sizes,
        );
        Ok(Self {
            kernel: module.load_function(name)?,
            stream,
            buffers,
            args,
        })
    }
}

impl Contender for Baseline {
    fn run(&mut self) -> Result<()> {
        let config = LaunchConfig {
            grid_dim: (self.buffers[0].len().div_ceil(256) as u32, 1, 1),
            block_dim: (256, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the arguments match the kernel's, and its buffers have the sizes that they state.
        unsafe {
            self.stream
                .launch_builder(&self.kernel)
                .arg(&self.args)
                .launch(config)
        }?;
        Ok(self.stream.synchronize()?)
    }

    fn result(&self) -> Result<Vec<f32>> {
        Ok(self.stream.clone_dtoh(&self.buffers[0])?)
    }
}
