//! `Device`: the CPU or a GPU, where matrices live and their arithmetic runs.

use std::fmt;
use std::sync::Arc;

use crate::cpu::{Cpu, Isa};
#[cfg(feature = "cuda")]
use crate::cuda::{Gpu, Stream};
use crate::error::{Result, bail};

#[cfg(not(feature = "cuda"))]
const NO_CUDA: &str = "this build of jebena has no CUDA (its Cargo feature `cuda` is off)";

/// The CPU or one GPU. Cloning it is cheap.
///
/// ```
/// let device = jebena::Device::gpu(0).or_else(|_| jebena::Device::cpu())?;
/// println!("running on {device}");
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Backend>);

/// What runs a device's operations: the CPU's threads, or a queue of work on a GPU.
pub(crate) enum Backend {
    Cpu(Cpu),
    #[cfg(feature = "cuda")]
    Gpu(Stream),
}

impl Device {
    /// The CPU, with as many threads as this process may run. The variable `OMP_NUM_THREADS` can lower that.
    ///
    /// Fails if the variable `JEBENA_ISA` names an instruction set that the CPU lacks.
    pub fn cpu() -> Result<Self> {
        Self::cpu_with_threads(0)
    }

    /// The CPU, with this many threads. 0 means as in [`cpu`](Self::cpu).
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        Ok(Self::with_isa(Isa::chosen()?, threads))
    }

    /// The CPU, with the kernels of one instruction set.
    pub(crate) fn with_isa(isa: Isa, threads: usize) -> Self {
        Self(Arc::new(Backend::Cpu(Cpu::new(isa, threads))))
    }

    /// The device that a person names as `cpu`, `gpu` or `gpu:N`. `threads` is for the CPU, as in
    /// [`cpu_with_threads`](Self::cpu_with_threads).
    pub fn named(name: &str, threads: usize) -> Result<Self> {
        if name == "cpu" {
            return Self::cpu_with_threads(threads);
        }
        if name == "gpu" {
            return Self::gpu(0);
        }
        if let Some(number) = name.strip_prefix("gpu:")
            && let Ok(ordinal) = number.parse()
        {
            return Self::gpu(ordinal);
        }
        bail!("the device must be cpu, gpu or gpu:N, not {name}")
    }

    /// A GPU, counted from 0. Fails with the cause if there is no driver or no such GPU, if the
    /// driver cannot load the kernels, or if the crate was built without its feature `cuda`.
    pub fn gpu(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "cuda")]
        {
            Ok(Self::on_stream(Gpu::open(ordinal)?.main_stream()))
        }
        #[cfg(not(feature = "cuda"))]
        {
            bail!("there is no GPU {ordinal}: {NO_CUDA}")
        }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn on_stream(stream: Stream) -> Self {
        Self(Arc::new(Backend::Gpu(stream)))
    }

    /// The number of GPUs. Fails with the cause if there is no working driver, or if the crate was
    /// built without its feature `cuda`.
    pub fn gpu_count() -> Result<usize> {
        #[cfg(feature = "cuda")]
        {
            Gpu::count()
        }
        #[cfg(not(feature = "cuda"))]
        {
            bail!("{NO_CUDA}")
        }
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        !matches!(*self.0, Backend::Cpu(_))
    }

    /// Waits for the operations that a GPU has queued. Only timing needs this: a download waits by itself.
    pub fn synchronize(&self) -> Result<()> {
        match self.backend() {
            Backend::Cpu(_) => Ok(()),
            #[cfg(feature = "cuda")]
            Backend::Gpu(stream) => stream.synchronize(),
        }
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0
    }
}

/// Two devices are equal if they share their memory, so that one operation can use matrices of
/// both. All CPU devices are equal, whatever their threads.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        match (self.backend(), other.backend()) {
            (Backend::Cpu(_), Backend::Cpu(_)) => true,
            #[cfg(feature = "cuda")]
            (Backend::Gpu(one), Backend::Gpu(other)) => one.gpu.ordinal == other.gpu.ordinal,
            #[cfg(feature = "cuda")]
            _ => false,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.backend() {
            Backend::Cpu(cpu) => {
                let plural = if cpu.threads == 1 { "" } else { "s" };
                write!(
                    f,
                    "CPU ({}, {} thread{plural})",
                    cpu.isa.name(),
                    cpu.threads
                )
            }
            #[cfg(feature = "cuda")]
            Backend::Gpu(Stream { gpu, .. }) => {
                let (major, minor) = gpu.capability;
                let mebibytes = gpu.memory >> 20;
                write!(
                    f,
                    "GPU {} ({}, sm_{major}{minor}, {mebibytes} MiB)",
                    gpu.ordinal, gpu.name
                )
            }
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
