//! The baseline on a GPU: launches the kernels of `baseline.cu`.

use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchConfig,
    PushKernelArg,
};

use crate::{Contender, Problem, Product};

/// The threads of a thread block, which `baseline.cu` assumes.
const BASELINE_THREADS: u32 = 256;

/// The twin of the struct in `baseline.cu`.
#[repr(C)]
struct BaselineArgs {
    out: u64,
    a: u64,
    b: u64,
    frames: u64,
    blocks: u64,
    rows: u64,
    cols: u64,
}
const _: () = assert!(size_of::<BaselineArgs>() == 56);

// SAFETY: plain data with a C layout.
unsafe impl DeviceRepr for BaselineArgs {}

pub struct OneThreadEach {
    stream: Arc<CudaStream>,
    kernel: CudaFunction,
    args: BaselineArgs,
    out: CudaSlice<f32>,
    /// Kept alive for the addresses in `args`.
    _operands: [CudaSlice<f32>; 2],
}

impl OneThreadEach {
    pub fn new(problem: &Problem) -> Result<Self> {
        let context = CudaContext::new(0)?;
        let stream = context.default_stream();
        let module = context.load_module(include_str!("baseline.ptx").into())?;
        let (kernel_name, a, b) = match problem.product {
            Product::ByBlocks => ("baseline_by_blocks", &problem.inputs, &problem.blocks),
            Product::IntoBlocks => ("baseline_into_blocks", &problem.outputs, &problem.inputs),
        };
        let out = stream.clone_htod(problem.overwritten().as_slice())?;
        let a = stream.clone_htod(a.as_slice())?;
        let b = stream.clone_htod(b.as_slice())?;
        let address = |buffer: &CudaSlice<f32>| buffer.device_ptr(&stream).0;
        let args = BaselineArgs {
            out: address(&out),
            a: address(&a),
            b: address(&b),
            frames: problem.frames as u64,
            blocks: problem.shape.blocks as u64,
            rows: problem.shape.rows as u64,
            cols: problem.shape.cols as u64,
        };
        Ok(Self {
            stream,
            kernel: module.load_function(kernel_name)?,
            args,
            out,
            _operands: [a, b],
        })
    }
}

impl Contender for OneThreadEach {
    fn run(&mut self) -> Result<()> {
        let thread_blocks = (self.out.len() as u32).div_ceil(BASELINE_THREADS);
        let config = LaunchConfig {
            grid_dim: (thread_blocks, 1, 1),
            block_dim: (BASELINE_THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut builder = self.stream.launch_builder(&self.kernel);
        builder.arg(&self.args);
        // SAFETY: the argument is the kernel's, and its buffers have the sizes that it states.
        unsafe { builder.launch(config) }?;
        Ok(self.stream.synchronize()?)
    }

    fn result(&self) -> Result<Vec<f32>> {
        let values = self.stream.clone_dtoh(&self.out)?;
        // cudarc only queues the copy.
        self.stream.synchronize()?;
        Ok(values)
    }
}
