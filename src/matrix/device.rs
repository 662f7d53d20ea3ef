//! Where matrices live and arithmetic runs.

use std::fmt;
use std::sync::Arc;

use crate::cpu::{Cpu, Isa};
use crate::cuda::{Gpu, Stream};
use crate::error::{Result, bail};

/// The CPU or one GPU. Cloning it is cheap.
///
/// ```
/// let device = jebena::Device::gpu(0).or_else(|_| jebena::Device::cpu())?;
/// println!("running on {device}");
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Backend>);

pub(crate) enum Backend {
    Cpu(Cpu),
    Gpu(Stream),
}

impl Device {
    /// The CPU, with as many threads as this process may run.
    ///
    /// Fails if the variable `JEBENA_ISA` names an instruction set that the CPU lacks.
    pub fn cpu() -> Result<Self> {
        Self::cpu_with_threads(0)
    }

    /// The CPU, with this many threads. 0 means as in [`cpu`](Self::cpu).
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        Ok(Self::with_isa(Isa::chosen()?, threads))
    }

    pub(crate) fn with_isa(isa: Isa, threads: usize) -> Self {
        Self(Arc::new(Backend::Cpu(Cpu::new(isa, threads))))
    }

    /// From `cpu`, `gpu` or `gpu:N`.
    pub(crate) fn named(name: &str, threads: usize) -> Result<Self> {
        match (name, name.strip_prefix("gpu:").map(str::parse)) {
            ("cpu", _) => Self::cpu_with_threads(threads),
            ("gpu", _) => Self::gpu(0),
            (_, Some(Ok(ordinal))) => Self::gpu(ordinal),
            _ => bail!("the device must be cpu, gpu or gpu:N, not {name}"),
        }
    }

    /// A GPU, counted from 0. Fails with the cause if there is no driver or no such GPU.
    pub fn gpu(ordinal: usize) -> Result<Self> {
        Ok(Self(Arc::new(Backend::Gpu(
            Gpu::open(ordinal)?.main_stream(),
        ))))
    }

    /// The number of GPUs. Fails with the cause if there is no working driver.
    pub fn gpu_count() -> Result<usize> {
        Gpu::count()
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        matches!(*self.0, Backend::Gpu(_))
    }

    /// Waits for the operations that a GPU has queued. Only timing needs this: a download waits by itself.
    pub fn synchronize(&self) -> Result<()> {
        match self.backend() {
            Backend::Cpu(_) => Ok(()),
            Backend::Gpu(stream) => stream.synchronize(),
        }
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0
    }
}

/// Devices are equal if they share their memory.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        match (self.backend(), other.backend()) {
            (Backend::Cpu(_), Backend::Cpu(_)) => true,
            (Backend::Gpu(one), Backend::Gpu(other)) => one.gpu.ordinal == other.gpu.ordinal,
            _ => false,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.backend() {
            Backend::Cpu(Cpu {
                isa, threads: 1, ..
            }) => write!(f, "CPU ({}, 1 thread)", isa.name()),
            Backend::Cpu(cpu) => write!(f, "CPU ({}, {} threads)", cpu.isa.name(), cpu.threads),
            Backend::Gpu(Stream { gpu, .. }) => {
                let (major, minor) = gpu.capability;
                write!(
                    f,
                    "GPU {} ({}, sm_{major}{minor}, {} MiB)",
                    gpu.ordinal,
                    gpu.name,
                    gpu.memory >> 20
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
