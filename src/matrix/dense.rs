//! `CuMatrix` and its views: how to make, view, download and store them. Their arithmetic is in
//! `arithmetic.rs`.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use super::storage::Operand;
use super::{Device, Matrix, Readable, Storage, Writable};
use crate::error::{Result, ensure};
use crate::io::{self, Encoding};
use crate::ops::Layout;
use crate::real::Real;

/// A matrix on a [`Device`]. `T` is the type of its elements. `S` says whether it owns its memory,
/// or borrows it as a [`CuSubMatrix`] or [`CuSubMatrixMut`], which have the same methods.
///
/// An operation fails, naming both sides, if its operands do not fit or are on different devices.
///
/// ```
/// use jebena::{CuMatrix, Device, Matrix, Transpose};
///
/// let device = Device::cpu()?;
/// let a = CuMatrix::upload(&device, &Matrix::new(2, 3, vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?)?;
/// let mut product = CuMatrix::<f32>::zeros(&device, 2, 2)?;
/// product.add_mat_mat(1.0, &a, Transpose::No, &a, Transpose::Yes, 0.0)?;
/// assert_eq!(product.download()?.as_slice(), [14.0, 32.0, 32.0, 77.0]);
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct CuMatrix<T: Real = f32, S = Storage<T>> {
    pub(super) storage: S,
    pub(super) layout: Layout,
    element: PhantomData<T>,
}

/// A borrowed part of a matrix.
pub type CuSubMatrix<'a, T = f32> = CuMatrix<T, &'a Storage<T>>;
/// A mutably borrowed part of a matrix.
pub type CuSubMatrixMut<'a, T = f32> = CuMatrix<T, &'a mut Storage<T>>;

/// Whether an operand is used as it is or transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transpose {
    /// As it is.
    No,
    /// Transposed.
    Yes,
}

impl Transpose {
    pub(super) fn opposite(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Yes => Self::No,
        }
    }
}

/// Fails if a file or a kernel could not hold these sizes. If it passes, `rows * cols` cannot
/// overflow 64 bits.
pub(super) fn check_size(rows: usize, cols: usize) -> Result<()> {
    ensure!(
        rows.max(cols) <= i32::MAX as usize,
        "a {rows}x{cols} matrix does not fit Kaldi's 32-bit sizes"
    );
    Ok(())
}

impl<T: Real> CuMatrix<T> {
    /// A matrix of zeros.
    pub fn zeros(device: &Device, rows: usize, cols: usize) -> Result<Self> {
        check_size(rows, cols)?;
        let storage = Storage::zeroed(device, rows * cols)?;
        Ok(Self::over(storage, Layout::dense(rows, cols)))
    }

    /// A copy of `matrix` on `device`.
    pub fn upload(device: &Device, matrix: &Matrix<T>) -> Result<Self> {
        Self::from_host(device, matrix.clone())
    }

    /// Moves `matrix` to `device`. On the CPU that copies nothing.
    pub(crate) fn from_host(device: &Device, matrix: Matrix<T>) -> Result<Self> {
        check_size(matrix.rows(), matrix.cols())?;
        let layout = Layout::dense(matrix.rows(), matrix.cols());
        let storage = Storage::new(device, matrix.into_vec())?;
        Ok(Self::over(storage, layout))
    }

    /// Reads a Kaldi matrix in any encoding and precision, by its extended file name.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        Self::from_host(device, io::read(name)?)
    }

    /// A copy on the same device. Fails if that has no room.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self::over(self.storage.try_clone()?, self.layout))
    }
}

impl<T: Real, S: Readable<T>> CuMatrix<T, S> {
    /// The matrix whose elements lie in `storage` where `layout` says.
    pub(super) fn over(storage: S, layout: Layout) -> Self {
        Self {
            storage,
            layout,
            element: PhantomData,
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.layout.cols
    }

    /// The elements from the start of one row to the start of the next.
    pub fn stride(&self) -> usize {
        self.layout.row_stride
    }

    /// Where the matrix lives.
    pub fn device(&self) -> &Device {
        &self.storage.borrow().device
    }

    /// A view of some rows and columns.
    pub fn range(&self, rows: Range<usize>, cols: Range<usize>) -> Result<CuSubMatrix<'_, T>> {
        let layout = self.layout_of_part(rows, cols)?;
        Ok(CuMatrix::over(self.storage.borrow(), layout))
    }

    /// A copy in ordinary memory.
    pub fn download(&self) -> Result<Matrix<T>> {
        self.operand(Transpose::No).download()
    }

    /// Writes a Kaldi matrix to an extended file name.
    pub fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        io::write(name, &self.download()?, encoding)
    }

    fn layout_of_part(&self, rows: Range<usize>, cols: Range<usize>) -> Result<Layout> {
        let fits = |range: &Range<usize>, len| range.start <= range.end && range.end <= len;
        ensure!(
            fits(&rows, self.rows()) && fits(&cols, self.cols()),
            "rows {rows:?} and columns {cols:?} do not lie in a {self:?}"
        );
        Ok(self
            .layout
            .part(rows.start, rows.len(), cols.start, cols.len()))
    }

    /// `op(self)`, for an operation to read.
    pub(crate) fn operand(&self, transpose: Transpose) -> Operand<'_, T> {
        let layout = match transpose {
            Transpose::No => self.layout,
            Transpose::Yes => self.layout.transposed(),
        };
        Operand {
            storage: self.storage.borrow(),
            layout,
        }
    }
}

impl<T: Real, S: Writable<T>> CuMatrix<T, S> {
    /// A mutable view of some rows and columns.
    pub fn range_mut(
        &mut self,
        rows: Range<usize>,
        cols: Range<usize>,
    ) -> Result<CuSubMatrixMut<'_, T>> {
        let layout = self.layout_of_part(rows, cols)?;
        Ok(CuMatrix::over(self.storage.borrow_mut(), layout))
    }
}

impl<T: Real, S: Readable<T>> fmt::Debug for CuMatrix<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}x{} matrix on {}",
            self.rows(),
            self.cols(),
            self.device()
        )
    }
}
