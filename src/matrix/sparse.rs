//! Sparse matrices and their three products.

use std::fmt;
use std::sync::OnceLock;

#[cfg(feature = "cuda")]
use super::Backend;
use super::arithmetic::{check_product, shape};
use super::dense::check_size;
use super::sparse_file::SparseFile;
use super::storage::{Operand, Place, cached};
use super::{CuMatrix, Device, Readable, Storage, Transpose, Writable};
use crate::cpu::memory;
use crate::cpu::{self, RowsMut};
#[cfg(feature = "cuda")]
use crate::cuda;
use crate::error::{Result, bail, ensure};
use crate::io::{self, Encoding};
use crate::ops::{Blend, Layout, SparseLines};
use crate::real::Real;

/// A sparse matrix on a [`Device`]. Without values it is a pattern, whose elements are all 1.
///
/// ```
/// use jebena::{CuMatrix, CuSparseMatrix, Device, Matrix, SparseFormat, Transpose::No};
///
/// let device = Device::cpu()?;
/// // [ 0 2 ; 0 0 ; 3 4 ]
/// let sparse = CuSparseMatrix::new(&device, SparseFormat::Csr, (3, 2), &[0, 1, 1, 3], &[1, 0, 1], Some(&[2.0, 3.0, 4.0]))?;
/// let dense = CuMatrix::upload(&device, &Matrix::new(2, 1, vec![1.0, 10.0])?)?;
/// let mut product = CuMatrix::<f32>::zeros(&device, 3, 1)?;
/// product.add_smat_mat(1.0, &sparse, No, &dense, No, 0.0)?;
/// assert_eq!(product.download()?.as_slice(), [20.0, 0.0, 43.0]);
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct CuSparseMatrix<T: Real = f32> {
    device: Device,
    format: SparseFormat,
    shape: (usize, usize),
    values: Option<Storage<T>>,
    /// The elements in the order of the format, and in the other order, which is made at its first use.
    own: Index,
    other: OnceLock<Index>,
}

/// The order of a sparse matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SparseFormat {
    /// Row after row; the indexes are columns.
    Csr,
    /// Column after column; the indexes are rows.
    Csc,
}

struct Index {
    lines: SparseLines,
    #[cfg(feature = "cuda")]
    on_gpu: Option<cuda::SparseLines>,
}

impl Index {
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn new(device: &Device, lines: SparseLines) -> Result<Self> {
        Ok(Self {
            #[cfg(feature = "cuda")]
            on_gpu: match device.backend() {
                Backend::Cpu(_) => None,
                Backend::Gpu(stream) => Some(cuda::SparseLines::new(stream, &lines)?),
            },
            lines,
        })
    }

    #[cfg(feature = "cuda")]
    fn gpu(&self) -> &cuda::SparseLines {
        self.on_gpu.as_ref().expect("the devices were compared")
    }
}

/// The same elements by their indexes, of which there are `count`.
fn turned(lines: &SparseLines, count: usize) -> Result<SparseLines> {
    let (mut starts, mut entries) = (memory::zeroed::<u32>(count + 2)?, lines.entries.clone());
    lines
        .entries
        .iter()
        .for_each(|&[index, _]| starts[index as usize + 2] += 1);
    (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    for line in 0..lines.count() {
        for &[index, position] in lines.line(line) {
            let next = &mut starts[index as usize + 1];
            entries[*next as usize] = [line as u32, position];
            *next += 1;
        }
    }
    starts.pop();
    Ok(SparseLines { starts, entries })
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
        let (count, width, len) = match format {
            SparseFormat::Csr => (shape.0, shape.1, indexes.len()),
            SparseFormat::Csc => (shape.1, shape.0, indexes.len()),
        };
        check_size(shape.0, shape.1)?;
        ensure!(
            len <= i32::MAX as usize,
            "{len} elements do not fit Kaldi's 32-bit sizes"
        );
        ensure!(
            starts.len() == count + 1,
            "{count} lines need {} starts, not {}",
            count + 1,
            starts.len()
        );
        ensure!(
            starts[0] == 0 && starts[count] == len && starts.is_sorted(),
            "the starts must rise from 0 to {len}"
        );
        let given = values.map_or(len, <[T]>::len);
        ensure!(given == len, "there are {given} values for {len} indexes");
        for (line, bounds) in starts.windows(2).enumerate() {
            let own = &indexes[bounds[0]..bounds[1]];
            ensure!(
                own.is_sorted_by(|a, b| a < b),
                "the indexes of line {line} do not rise"
            );
            if let Some(index) = own.last().filter(|&&index| index >= width) {
                bail!("line {line} has the index {index}, but is only {width} long");
            }
        }
        let lines = SparseLines {
            starts: starts.iter().map(|&start| start as u32).collect(),
            entries: indexes
                .iter()
                .zip(0..)
                .map(|(&index, position)| [index as u32, position])
                .collect(),
        };
        let values = values
            .map(|values| Storage::new(device, values.to_vec()))
            .transpose()?;
        Ok(Self {
            device: device.clone(),
            format,
            shape,
            values,
            own: Index::new(device, lines)?,
            other: OnceLock::new(),
        })
    }

    /// Reads Kaldi's sparse matrix as CSR, by its extended file name.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        let SparseFile {
            cols,
            starts,
            indexes,
            values,
        } = io::read(name)?;
        Self::new(
            device,
            SparseFormat::Csr,
            (starts.len() - 1, cols),
            &starts,
            &indexes,
            Some(&values),
        )
    }

    /// Writes Kaldi's sparse matrix to an extended file name.
    pub fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        let (SparseLines { starts, entries }, values) =
            (&self.index(Transpose::No)?.lines, self.values()?);
        let file = SparseFile {
            cols: self.cols(),
            starts: starts.iter().map(|&start| start as usize).collect(),
            indexes: entries.iter().map(|entry| entry[0] as usize).collect(),
            values: entries
                .iter()
                .map(|entry| values[entry[1] as usize])
                .collect(),
        };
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
        self.own.lines.entries.len()
    }

    /// Where the matrix lives.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A copy of the values in the order of the format.
    pub fn values(&self) -> Result<Vec<T>> {
        self.operand()
            .map_or(Ok(vec![T::one(); self.num_elements()]), |values| {
                Ok(values.download()?.into_vec())
            })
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
        let (a, b) = (a.operand(transpose_a), b.operand(transpose_b));
        check_product(self.shape, shape(a.layout), shape(b.layout))?;
        // Each element is the dot product of a row of one of these with a row of the other.
        let b = b.with(b.layout.transposed());
        let (lines, others) = if self.format == SparseFormat::Csr {
            (a, b)
        } else {
            (b, a)
        };
        let len = self.num_elements();
        let values = match &mut self.values {
            Some(values) => values,
            none => none.insert(Storage::new(&self.device, vec![T::one(); len])?),
        };
        match values.place() {
            (device, Place::Cpu(cpu, values)) => cpu::multiply_into_sparse(
                cpu,
                Blend { alpha, beta },
                lines.on_host(device)?,
                others.on_host(device)?,
                values,
                &self.own.lines,
            ),
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(values)) => {
                let product = cuda::Product {
                    a: lines.on_gpu(device)?,
                    b: others.on_gpu(device)?,
                    blend: Blend { alpha, beta },
                };
                cuda::multiply_into_sparse(product, self.own.gpu(), values)
            }
        }
    }

    fn operand(&self) -> Option<Operand<'_, T>> {
        self.values.as_ref().map(|storage| Operand {
            storage,
            layout: Layout::dense(1, self.num_elements()),
        })
    }

    fn shape(&self, transpose: Transpose) -> (usize, usize) {
        if transpose == Transpose::Yes {
            (self.cols(), self.rows())
        } else {
            self.shape
        }
    }

    /// The rows of `op(self)`.
    fn index(&self, transpose: Transpose) -> Result<&Index> {
        if (self.format == SparseFormat::Csr) == (transpose == Transpose::No) {
            return Ok(&self.own);
        }
        cached(&self.other, || {
            Index::new(
                &self.device,
                turned(&self.own.lines, self.shape(transpose).0)?,
            )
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
        self.multiply_sparse((alpha, beta), (a, transpose_a), b, false)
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
        let opposite = if transpose_b == Transpose::Yes {
            Transpose::No
        } else {
            Transpose::Yes
        };
        self.multiply_sparse(
            (alpha, beta),
            (b, opposite),
            a.with(a.layout.transposed()),
            true,
        )
    }

    /// Blends `sparse * dense` into `self`, or into its transpose if `is_turned`.
    fn multiply_sparse(
        &mut self,
        scales: (T, T),
        (sparse, transpose): (&CuSparseMatrix<T>, Transpose),
        dense: Operand<T>,
        is_turned: bool,
    ) -> Result<()> {
        ensure!(
            sparse.device() == self.device(),
            "a {sparse:?} cannot be multiplied into a {self:?}"
        );
        let (index, values, layout) = (sparse.index(transpose)?, sparse.operand(), self.layout);
        let (alpha, beta) = scales;
        let blend = Blend { alpha, beta };
        match self.storage.borrow_mut().place() {
            (device, Place::Cpu(cpu, out)) => {
                let values = values
                    .map(|values| values.on_host(device))
                    .transpose()?
                    .map(|view| view.values);
                let orientation = if is_turned {
                    cpu::Orientation::Transposed
                } else {
                    cpu::Orientation::Plain
                };
                cpu::multiply_sparse(
                    cpu,
                    blend,
                    cpu::SparseView {
                        lines: &index.lines,
                        values,
                    },
                    dense.on_host(device)?,
                    RowsMut::new(out, layout),
                    orientation,
                )
            }
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(out)) => {
                let values = values
                    .map(|values| values.on_gpu(device))
                    .transpose()?
                    .map(|view| view.buffer);
                let layout = if is_turned {
                    layout.transposed()
                } else {
                    layout
                };
                let out = cuda::ViewMut::new(out, layout);
                cuda::multiply_sparse(blend, index.gpu(), values, dense.on_gpu(device)?, out)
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
