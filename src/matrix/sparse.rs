//! Sparse matrices and their three products: as the left side, the right side and the result.
//!
//! A sparse matrix is a list of values and an index that places them; see `sparse_index.rs`.

use std::fmt;
use std::sync::OnceLock;

use super::arithmetic::{Shape, check_product, shape};
use super::dense::check_size;
use super::sparse_file::SparseFile;
use super::sparse_index::{Index, checked_lines, transpose_lines};
use super::storage::{Operand, Place, cached};
use super::{CuMatrix, Device, Readable, Storage, Transpose, Writable};
use crate::cpu::{self, RowsMut};
#[cfg(feature = "cuda")]
use crate::cuda;
use crate::error::{Result, ensure};
use crate::io::{self, Encoding};
use crate::ops::{Blend, Layout};
use crate::real::Real;

/// A sparse matrix on a [`Device`]. Without values it is a *pattern*, whose stored elements are
/// all 1.
///
/// ```
/// use jebena::{CuMatrix, CuSparseMatrix, Device, Matrix, SparseFormat, Transpose::No};
///
/// let device = Device::cpu()?;
/// // [ 0 2 ; 0 0 ; 3 4 ]
/// let starts = [0, 1, 1, 3];
/// let columns = [1, 0, 1];
/// let values = [2.0, 3.0, 4.0];
/// let sparse =
///     CuSparseMatrix::new(&device, SparseFormat::Csr, (3, 2), &starts, &columns, Some(&values))?;
/// let dense = CuMatrix::upload(&device, &Matrix::new(2, 1, vec![1.0, 10.0])?)?;
/// let mut product = CuMatrix::<f32>::zeros(&device, 3, 1)?;
/// product.add_smat_mat(1.0, &sparse, No, &dense, No, 0.0)?;
/// assert_eq!(product.download()?.as_slice(), [20.0, 0.0, 43.0]);
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct CuSparseMatrix<T: Real = f32> {
    device: Device,
    format: SparseFormat,
    shape: Shape,
    /// In the order of `format`. A pattern has none.
    values: Option<Storage<T>>,
    /// By rows in CSR, and by columns in CSC.
    index: Index,
    /// The index the other way, which is made when a product or a write first needs it.
    crosswise_index: OnceLock<Index>,
}

/// The order of a sparse matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SparseFormat {
    /// Row after row; the indexes are columns.
    Csr,
    /// Column after column; the indexes are rows.
    Csc,
}

impl<T: Real> CuSparseMatrix<T> {
    /// A matrix of `shape` rows and columns. Its row `i`, or in CSC its column, has the elements
    /// `starts[i]..starts[i + 1]` of `indexes` and `values`. Fails unless those indexes rise, and lie in the matrix.
    pub fn new(
        device: &Device,
        format: SparseFormat,
        shape: (usize, usize),
        starts: &[usize],
        indexes: &[usize],
        values: Option<&[T]>,
    ) -> Result<Self> {
        let (rows, cols) = shape;
        check_size(rows, cols)?;
        let lines = match format {
            SparseFormat::Csr => checked_lines(rows, cols, starts, indexes)?,
            SparseFormat::Csc => checked_lines(cols, rows, starts, indexes)?,
        };
        let mut storage = None;
        if let Some(values) = values {
            ensure!(
                values.len() == indexes.len(),
                "there are {} values for {} indexes",
                values.len(),
                indexes.len()
            );
            storage = Some(Storage::new(device, values.to_vec())?);
        }
        Ok(Self {
            device: device.clone(),
            format,
            shape,
            values: storage,
            index: Index::new(device, lines)?,
            crosswise_index: OnceLock::new(),
        })
    }

    /// Reads Kaldi's sparse matrix as CSR, by its extended file name.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        let file: SparseFile<T> = io::read(name)?;
        let shape = (file.rows(), file.cols);
        Self::new(
            device,
            SparseFormat::Csr,
            shape,
            &file.starts,
            &file.indexes,
            Some(&file.values),
        )
    }

    /// Writes Kaldi's sparse matrix to an extended file name.
    pub fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        // A file always goes by rows.
        let rows = &self.rows_of(Transpose::No)?.lines;
        let values = self.values()?;
        let mut file = SparseFile {
            cols: self.cols(),
            starts: rows.starts.iter().map(|&start| start as usize).collect(),
            indexes: Vec::with_capacity(values.len()),
            values: Vec::with_capacity(values.len()),
        };
        for &[col, position] in &rows.entries {
            file.indexes.push(col as usize);
            file.values.push(values[position as usize]);
        }
        io::write(name, &file, encoding)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape.0
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.shape.1
    }

    /// The number of stored elements.
    pub fn num_elements(&self) -> usize {
        self.index.lines.entries.len()
    }

    /// Where the matrix lives.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A copy of the values in the order of the format.
    pub fn values(&self) -> Result<Vec<T>> {
        match self.stored_values() {
            Some(values) => Ok(values.download()?.into_vec()),
            None => Ok(vec![T::one(); self.num_elements()]),
        }
    }

    /// `self = alpha * op(a) * op(b) + beta * self`, computed only at the stored elements. With `beta` 0, the values
    /// are never read. A pattern gains values.
    pub fn add_mat_mat(
        &mut self,
        alpha: T,
        a: &CuMatrix<T, impl Readable<T>>,
        transpose_a: Transpose,
        b: &CuMatrix<T, impl Readable<T>>,
        transpose_b: Transpose,
        beta: T,
    ) -> Result<()> {
        let a = a.operand(transpose_a);
        let b = b.operand(transpose_b);
        check_product(self.shape, shape(a.layout), shape(b.layout))?;

        // An element is the dot product of a row of `a` with a column of `b`. The kernels take both as
        // rows: one matrix has a row for each line of `self`, and the other one for each index.
        let mut by_line = a;
        let mut by_index = b.transposed();
        if self.format == SparseFormat::Csc {
            std::mem::swap(&mut by_line, &mut by_index);
        }

        let len = self.num_elements();
        let storage = match &mut self.values {
            Some(storage) => storage,
            None => self
                .values
                .insert(Storage::new(&self.device, vec![T::one(); len])?),
        };
        let blend = Blend { alpha, beta };
        match storage.place() {
            Place::Cpu {
                device,
                cpu,
                values,
            } => {
                let by_line = by_line.on_host(device)?;
                let by_index = by_index.on_host(device)?;
                cpu::multiply_into_sparse(cpu, blend, by_line, by_index, values, &self.index.lines)
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                let product = cuda::Product {
                    blend,
                    a: by_line.on_gpu(device)?,
                    b: by_index.on_gpu(device)?,
                };
                cuda::multiply_into_sparse(product, self.index.gpu(), buffer)
            }
        }
    }

    /// The values as one row. A pattern has none.
    fn stored_values(&self) -> Option<Operand<'_, T>> {
        let storage = self.values.as_ref()?;
        let layout = Layout::dense(1, self.num_elements());
        Some(Operand { storage, layout })
    }

    /// The rows and columns of `op(self)`.
    fn shape(&self, transpose: Transpose) -> Shape {
        match transpose {
            Transpose::No => (self.rows(), self.cols()),
            Transpose::Yes => (self.cols(), self.rows()),
        }
    }

    /// The index whose lines are the rows of `op(self)`.
    fn rows_of(&self, transpose: Transpose) -> Result<&Index> {
        let wanted_format = match transpose {
            Transpose::No => SparseFormat::Csr,
            Transpose::Yes => SparseFormat::Csc,
        };
        if self.format == wanted_format {
            return Ok(&self.index);
        }
        cached(&self.crosswise_index, || {
            let (line_count, _) = self.shape(transpose);
            let lines = transpose_lines(&self.index.lines, line_count)?;
            Index::new(&self.device, lines)
        })
    }
}

impl<T: Real, S: Writable<T>> CuMatrix<T, S> {
    /// `self = alpha * op(a) * op(b) + beta * self` with a sparse `a`. With `beta` 0, `self` is never read.
    pub fn add_smat_mat(
        &mut self,
        alpha: T,
        a: &CuSparseMatrix<T>,
        transpose_a: Transpose,
        b: &CuMatrix<T, impl Readable<T>>,
        transpose_b: Transpose,
        beta: T,
    ) -> Result<()> {
        let b = b.operand(transpose_b);
        check_product(shape(self.layout), a.shape(transpose_a), shape(b.layout))?;
        self.multiply_sparse(Blend { alpha, beta }, a, transpose_a, b, Transpose::No)
    }

    /// `self = alpha * op(a) * op(b) + beta * self` with a sparse `b`. With `beta` 0, `self` is never read.
    pub fn add_mat_smat(
        &mut self,
        alpha: T,
        a: &CuMatrix<T, impl Readable<T>>,
        transpose_a: Transpose,
        b: &CuSparseMatrix<T>,
        transpose_b: Transpose,
        beta: T,
    ) -> Result<()> {
        let a = a.operand(transpose_a);
        check_product(shape(self.layout), shape(a.layout), b.shape(transpose_b))?;
        // The kernels take the sparse side on the left. The transpose of `a * b` is the transpose
        // of `b` times that of `a`.
        let blend = Blend { alpha, beta };
        self.multiply_sparse(
            blend,
            b,
            transpose_b.opposite(),
            a.transposed(),
            Transpose::Yes,
        )
    }

    /// `op(self) = alpha * op(sparse) * dense + beta * op(self)`
    fn multiply_sparse(
        &mut self,
        blend: Blend<T>,
        sparse: &CuSparseMatrix<T>,
        transpose_sparse: Transpose,
        dense: Operand<T>,
        transpose_self: Transpose,
    ) -> Result<()> {
        ensure!(
            sparse.device() == self.device(),
            "a {sparse:?} cannot be multiplied into a {self:?}"
        );
        let index = sparse.rows_of(transpose_sparse)?;
        let layout = self.layout;
        match self.storage.borrow_mut().place() {
            Place::Cpu {
                device,
                cpu,
                values: out,
            } => {
                let values = match sparse.stored_values() {
                    Some(values) => Some(values.on_host(device)?.values),
                    None => None,
                };
                let sparse = cpu::SparseView {
                    lines: &index.lines,
                    values,
                };
                let orientation = match transpose_self {
                    Transpose::No => cpu::Orientation::Plain,
                    Transpose::Yes => cpu::Orientation::Transposed,
                };
                let dense = dense.on_host(device)?;
                let out = RowsMut::new(out, layout);
                cpu::multiply_sparse(cpu, blend, sparse, dense, out, orientation)
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                let values = match sparse.stored_values() {
                    Some(values) => Some(values.on_gpu(device)?.buffer),
                    None => None,
                };
                let out = match transpose_self {
                    Transpose::No => layout,
                    Transpose::Yes => layout.transposed(),
                };
                let dense = dense.on_gpu(device)?;
                let out = cuda::ViewMut::new(buffer, out);
                cuda::multiply_sparse(blend, index.gpu(), values, dense, out)
            }
        }
    }
}

impl<T: Real> fmt::Debug for CuSparseMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "sparse {}x{} matrix on {}",
            self.rows(),
            self.cols(),
            self.device
        )
    }
}
