//! A multiply that runs while its caller goes on.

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
#[must_use = "the result is had only through `wait`"]
pub struct PendingProduct<T: Real = f32>(JoinHandle<Result<CuMatrix<T>>>);

impl<T: Real> CuMatrix<T> {
    /// Starts [`add_mat_mat`](Self::add_mat_mat), and returns at once. Shapes that do not agree fail here.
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
        let (a, b) = (a.clone(), b.clone());
        let work = move || {
            self.add_mat_mat(alpha, &*a, transpose_a, &*b, transpose_b, beta)?;
            self.device().synchronize().map(|()| self)
        };
        std::thread::Builder::new()
            .spawn(work)
            .map(PendingProduct)
            .map_err(|cause| error!("cannot start a thread: {cause}"))
    }
}

impl<T: Real> PendingProduct<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for the device to finish, and gives the matrix back.
    pub fn wait(self) -> Result<CuMatrix<T>> {
        self.0
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
