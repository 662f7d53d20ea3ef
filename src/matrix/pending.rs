//! A product that runs on a thread of its own, while its caller does other work.

use std::fmt;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::arithmetic::{check_product, shape};
use super::{CuMatrix, Transpose};
use crate::error::{Result, error};
use crate::real::Real;

/// A product under way, from [`CuMatrix::start_add_mat_mat`]. Dropping it does not stop the work.
///
/// ```
/// use std::sync::Arc;
/// use jebena::{CuMatrix, Device, Matrix, Transpose};
///
/// let device = Device::cpu()?;
/// let a = Arc::new(CuMatrix::upload(&device, &Matrix::new(1, 2, vec![3f32, 4.0])?)?);
/// let result = CuMatrix::zeros(&device, 1, 1)?;
/// let pending = result.start_add_mat_mat(1.0, (&a, Transpose::No), (&a, Transpose::Yes), 0.0)?;
/// while !pending.is_done() {
///     std::thread::yield_now();
/// }
/// assert_eq!(pending.wait()?.download()?.as_slice(), [25.0]);
/// # Ok::<(), jebena::Error>(())
/// ```
#[must_use = "only `wait` gives the result"]
pub struct PendingProduct<T: Real = f32>(JoinHandle<Result<CuMatrix<T>>>);

impl<T: Real> CuMatrix<T> {
    /// Starts [`add_mat_mat`](Self::add_mat_mat) on another thread, and returns at once.
    ///
    /// Shapes that do not agree fail here. Any other error comes from [`PendingProduct::wait`].
    pub fn start_add_mat_mat(
        mut self,
        alpha: T,
        (a, transpose_a): (&Arc<Self>, Transpose),
        (b, transpose_b): (&Arc<Self>, Transpose),
        beta: T,
    ) -> Result<PendingProduct<T>> {
        check_product(
            shape(self.layout),
            shape(a.operand(transpose_a).layout),
            shape(b.operand(transpose_b).layout),
        )?;
        let a = Arc::clone(a);
        let b = Arc::clone(b);
        let work = move || {
            self.add_mat_mat(alpha, &*a, transpose_a, &*b, transpose_b, beta)?;
            // A GPU has only queued the product, and the thread must not end before that is done.
            self.device().synchronize()?;
            Ok(self)
        };
        let thread = std::thread::Builder::new()
            .spawn(work)
            .map_err(|cause| error!("cannot start a thread: {cause}"))?;
        Ok(PendingProduct(thread))
    }
}

impl<T: Real> PendingProduct<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for the device to finish, and gives the matrix back.
    pub fn wait(self) -> Result<CuMatrix<T>> {
        match self.0.join() {
            Ok(outcome) => outcome,
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

impl<T: Real> fmt::Debug for PendingProduct<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingProduct")
            .field("is_done", &self.is_done())
            .finish()
    }
}
