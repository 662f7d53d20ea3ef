//! Chooses the kernel of an f16 multiply, and makes a fast one earn its use.
//!
//! The fast kernels depend on which lane of a warp holds which value, and on the order of
//! asynchronous copies. A mistake there, ours or the compiler's, gives wrong numbers and no error. So
//! before a process first uses one, a *trial* compares it with the plain kernel on a small product.

use std::sync::{Mutex, PoisonError};

use super::kernels::{Kernel, Module};
use super::tiles::Tiling;
use super::{Gpu, Stream};
use crate::error::{ErrorKind, Result};
use crate::log::warning;
use crate::random::Random;

/// The depth of a trial. It takes a pipeline twice round its buffers, and ends in a short slice.
pub(super) const TRIAL_DEPTH: usize = 6 * 32 + 5;

/// The ways to multiply in f16.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HalfKernel {
    /// On the ordinary cores.
    Plain,
    /// On the tensor cores, with operands that are staged through registers.
    Staged,
    /// On the tensor cores, with asynchronous copies.
    Pipelined,
}

impl HalfKernel {
    fn module(self) -> Module {
        match self {
            Self::Plain | Self::Staged => Module::Halves,
            Self::Pipelined => Module::Pipelined,
        }
    }

    pub(super) fn version_of(self, multiply: &'static str) -> Kernel {
        let suffix = match self {
            Self::Plain => "_plain",
            Self::Staged => "_staged",
            Self::Pipelined => "_pipelined",
        };
        Kernel {
            module: self.module(),
            name: multiply,
            suffix,
        }
    }
}

impl Gpu {
    /// Those that it can run, the fastest first.
    pub fn half_kernels(&self) -> Vec<HalfKernel> {
        let mut kinds = vec![HalfKernel::Pipelined, HalfKernel::Staged, HalfKernel::Plain];
        kinds.retain(|kind| self.can_run(kind.module()));
        kinds
    }
}

/// The outcome of one kernel's trial on one GPU.
struct Verdict {
    ordinal: usize,
    kernel: Kernel,
    has_passed: bool,
}

static VERDICTS: Mutex<Vec<Verdict>> = Mutex::new(Vec::new());

impl Stream {
    /// The fastest version of a multiply if that passes its trial, and otherwise the plain one.
    ///
    /// `trial(tiling, size)` multiplies [`trial_values`] with `tiling`, and returns the results. They
    /// are to fill all but the edges of the tile `size`, so that every warp has a part.
    pub(super) fn trusted(
        &self,
        tiling_of: fn(HalfKernel) -> Tiling,
        trial: impl Fn(Tiling, Tiling) -> Result<Vec<f32>>,
    ) -> Result<Tiling> {
        if let Some(kind) = self.forced {
            return Ok(tiling_of(kind));
        }
        let fast = tiling_of(self.gpu.half_kernels()[0]);
        let plain = tiling_of(HalfKernel::Plain);
        let choose = |has_passed| Ok(if has_passed { fast } else { plain });

        let ordinal = self.gpu.ordinal;
        let mut verdicts = VERDICTS.lock().unwrap_or_else(PoisonError::into_inner);
        let is_about_it =
            |verdict: &&Verdict| verdict.ordinal == ordinal && verdict.kernel == fast.kernel;
        if let Some(verdict) = verdicts.iter().find(is_about_it) {
            return choose(verdict.has_passed);
        }

        let wanted = trial(plain, fast)?;
        let fault = match trial(fast, fast) {
            Ok(got) if got == wanted => None,
            Ok(_) => Some("gives wrong values".to_owned()),
            Err(error) if error.kind() == ErrorKind::DeviceMemory => return Err(error),
            Err(error) => Some(format!("fails ({error})")),
        };
        if let Some(fault) = &fault {
            warning!(
                "On {}, the kernel {} {fault}; using the slower {}",
                self.gpu.name,
                fast.kernel,
                plain.kernel
            );
        }
        verdicts.push(Verdict {
            ordinal,
            kernel: fast.kernel,
            has_passed: fault.is_none(),
        });
        choose(fault.is_none())
    }
}

/// `lines` lines of [`TRIAL_DEPTH`] small integers. Their products add up exactly in any order, so
/// right kernels agree to the last bit.
pub(super) fn trial_values(lines: usize, seed: u64) -> Vec<f32> {
    let mut random = Random::new(seed);
    let values = (0..lines * TRIAL_DEPTH).map(|_| random.below(31) as f32 - 15.0);
    values.collect()
}
