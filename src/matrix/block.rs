//! Block-diagonal matrices and their two products.
//!
//! Only the blocks are stored, one after another in one allocation, each row after row:
//!
//! ```text
//! a b . . .
//! c d . . .      memory   a b c d | e f g
//! . . e f g      blocks   2x2 at row 0, column 0, from element 0
//!                         1x3 at row 2, column 2, from element 4
//! ```

use std::fmt;
use std::sync::OnceLock;

use super::arithmetic::{Shape, check_product, shape};
use super::dense::check_size;
use super::storage::{Batch, Place, Product};
use super::{
    BlockFile, BlockHeader, CuMatrix, CuSubMatrix, CuSubMatrixMut, Device, Matrix, Readable,
    Storage, Transpose, Values, Writable,
};
use crate::cpu::{self, RowsMut};
#[cfg(feature = "cuda")]
use crate::cuda;
use crate::error::{Result, ensure, error};
use crate::io::number::show;
use crate::io::{self, Encoding};
use crate::ops::{Blend, DiagonalBlock, Layout, Placement};
use crate::real::Real;

/// A block-diagonal matrix on a [`Device`]. The blocks may differ in size, and lie in one allocation.
///
/// ```
/// use jebena::{CuBlockMatrix, CuMatrix, Device, Matrix, Transpose};
///
/// let device = Device::cpu()?;
/// let blocks = [Matrix::new(1, 2, vec![1.0, 1.0])?, Matrix::new(1, 1, vec![10.0])?];
/// let blocks = CuBlockMatrix::upload(&device, &blocks)?;
/// let frames = CuMatrix::upload(&device, &Matrix::new(1, 3, vec![1.0, 2.0, 3.0])?)?;
/// let mut sums = CuMatrix::<f32>::zeros(&device, 1, 2)?;
/// sums.add_mat_block(1.0, &frames, Transpose::No, &blocks, Transpose::Yes, 0.0)?;
/// assert_eq!(sums.download()?.as_slice(), [3.0, 30.0]);
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct CuBlockMatrix<T: Real = f32> {
    storage: Storage<T>,
    blocks: Vec<DiagonalBlock>,
    /// The products that `add_mat_mat` computes, one for each block. Made at its first use.
    batch: OnceLock<Batch>,
    /// What a GPU needs to multiply by the matrix, and by its transpose. Each is uploaded at its
    /// first use.
    #[cfg(feature = "cuda")]
    panels: OnceLock<cuda::Panels>,
    #[cfg(feature = "cuda")]
    transposed_panels: OnceLock<cuda::Panels>,
}

/// Places blocks of these shapes one after another, along the diagonal and in memory.
fn arrange(shapes: impl IntoIterator<Item = Shape>) -> Result<Vec<DiagonalBlock>> {
    let mut blocks = Vec::new();
    let mut row: usize = 0;
    let mut col: usize = 0;
    let mut start = 0;
    for (rows, cols) in shapes {
        check_size(row.saturating_add(rows), col.saturating_add(cols))?;
        let layout = Layout {
            start,
            ..Layout::dense(rows, cols)
        };
        blocks.push(DiagonalBlock { row, col, layout });
        row += rows;
        col += cols;
        start += rows * cols;
    }
    Ok(blocks)
}

/// The number of elements in all of `blocks`, which [`arrange`] has placed.
fn element_count(blocks: &[DiagonalBlock]) -> usize {
    match blocks.last() {
        Some(last) => last.layout.start + last.layout.rows * last.layout.cols,
        None => 0,
    }
}

impl<T: Real> CuBlockMatrix<T> {
    fn over(storage: Storage<T>, blocks: Vec<DiagonalBlock>) -> Self {
        Self {
            storage,
            blocks,
            batch: OnceLock::new(),
            #[cfg(feature = "cuda")]
            panels: OnceLock::new(),
            #[cfg(feature = "cuda")]
            transposed_panels: OnceLock::new(),
        }
    }

    /// Blocks of zeros, each of the given rows and columns.
    pub fn zeros(device: &Device, shapes: &[(usize, usize)]) -> Result<Self> {
        let blocks = arrange(shapes.iter().copied())?;
        let storage = Storage::zeroed(device, element_count(&blocks))?;
        Ok(Self::over(storage, blocks))
    }

    /// Copies of `blocks`, which are on `device` already.
    pub fn from_blocks(device: &Device, blocks: &[CuMatrix<T, impl Readable<T>>]) -> Result<Self> {
        let shapes: Vec<Shape> = blocks.iter().map(|block| shape(block.layout)).collect();
        let mut matrix = Self::zeros(device, &shapes)?;
        for (index, block) in blocks.iter().enumerate() {
            matrix
                .block_mut(index)?
                .copy_from_mat(block, Transpose::No)?;
        }
        Ok(matrix)
    }

    /// Copies of `blocks` on `device`.
    pub fn upload(device: &Device, blocks: &[Matrix<T>]) -> Result<Self> {
        Self::from_host(device, blocks.to_vec())
    }

    /// Moves `matrices` to `device`, as the blocks.
    pub(crate) fn from_host(device: &Device, matrices: Vec<Matrix<T>>) -> Result<Self> {
        let blocks = arrange(matrices.iter().map(|matrix| (matrix.rows(), matrix.cols())))?;
        // The others are appended to the first block's memory. A dense layer is one block, so on
        // the CPU its weights are never copied.
        let mut parts = matrices.into_iter().map(Matrix::into_vec);
        let mut values = parts.next().unwrap_or_default();
        values.reserve_exact(element_count(&blocks) - values.len());
        for part in parts {
            values.extend(part);
        }
        Ok(Self::over(Storage::new(device, values)?, blocks))
    }

    /// Reads text or binary, with the `<CuBlockMatrix>` tokens or the older bare header, by an extended file name.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        Self::from_host(device, io::read::<BlockFile<T>>(name)?.blocks)
    }

    /// Writes with the `<CuBlockMatrix>` tokens, to an extended file name.
    pub fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        let file = BlockFile {
            header: BlockHeader::Tokens,
            blocks: self.download()?,
        };
        io::write(name, &file, encoding)
    }

    /// Copies of the blocks in ordinary memory.
    pub fn download(&self) -> Result<Vec<Matrix<T>>> {
        // One transfer for all blocks is far cheaper on a GPU than one for each.
        let all_values = self.all_values().download()?.into_vec();
        let mut matrices = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            let Layout {
                start, rows, cols, ..
            } = block.layout;
            let values = all_values[start..start + rows * cols].to_vec();
            matrices.push(Matrix::new(rows, cols, values)?);
        }
        Ok(matrices)
    }

    /// A copy on the same device. Fails if that has no room.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self::over(self.storage.try_clone()?, self.blocks.clone()))
    }

    /// Exchanges two matrices without copying their values.
    pub fn swap(&mut self, other: &mut Self) {
        std::mem::swap(self, other);
    }

    /// Where the matrix lives.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// The rows of all blocks together.
    pub fn rows(&self) -> usize {
        self.blocks
            .last()
            .map_or(0, |last| last.row + last.layout.rows)
    }

    /// The columns of all blocks together.
    pub fn cols(&self) -> usize {
        self.blocks
            .last()
            .map_or(0, |last| last.col + last.layout.cols)
    }

    /// The number of blocks.
    pub fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    /// The rows of the tallest block.
    pub fn max_block_rows(&self) -> usize {
        self.blocks
            .iter()
            .map(|block| block.layout.rows)
            .max()
            .unwrap_or(0)
    }

    /// The columns of the widest block.
    pub fn max_block_cols(&self) -> usize {
        self.blocks
            .iter()
            .map(|block| block.layout.cols)
            .max()
            .unwrap_or(0)
    }

    fn block_layout(&self, index: usize) -> Result<Layout> {
        match self.blocks.get(index) {
            Some(block) => Ok(block.layout),
            None => Err(error!("there is no block {index} in a {self:?}")),
        }
    }

    /// A view of one block.
    pub fn block(&self, index: usize) -> Result<CuSubMatrix<'_, T>> {
        Ok(CuMatrix::over(&self.storage, self.block_layout(index)?))
    }

    /// A mutable view of one block.
    pub fn block_mut(&mut self, index: usize) -> Result<CuSubMatrixMut<'_, T>> {
        let layout = self.block_layout(index)?;
        Ok(CuMatrix::over(&mut self.storage, layout))
    }

    /// The elements of all blocks as one row, for operations that go element by element.
    pub(crate) fn all_values(&self) -> CuSubMatrix<'_, T> {
        let layout = Layout::dense(1, element_count(&self.blocks));
        CuMatrix::over(&self.storage, layout)
    }

    pub(crate) fn all_values_mut(&mut self) -> CuSubMatrixMut<'_, T> {
        let layout = Layout::dense(1, element_count(&self.blocks));
        CuMatrix::over(&mut self.storage, layout)
    }

    /// The memory, and where each block lies in it.
    pub(crate) fn into_parts(self) -> (Values<T>, Vec<Layout>) {
        let layouts = self.blocks.iter().map(|block| block.layout).collect();
        (self.storage.values, layouts)
    }

    /// Copies the blocks from a dense matrix of the same size. Its other values are ignored.
    pub fn copy_from_mat(&mut self, dense: &CuMatrix<T, impl Readable<T>>) -> Result<()> {
        ensure!(
            shape(dense.layout) == (self.rows(), self.cols()),
            "a {dense:?} does not fit a {self:?}"
        );
        for index in 0..self.blocks.len() {
            let DiagonalBlock { row, col, layout } = self.blocks[index];
            let part = dense.range(row..row + layout.rows, col..col + layout.cols)?;
            self.block_mut(index)?.copy_from_mat(&part, Transpose::No)?;
        }
        Ok(())
    }

    /// The same matrix with its zeros written out.
    pub fn to_dense(&self) -> Result<CuMatrix<T>> {
        let mut dense = CuMatrix::zeros(self.device(), self.rows(), self.cols())?;
        for (index, &DiagonalBlock { row, col, layout }) in self.blocks.iter().enumerate() {
            let mut part = dense.range_mut(row..row + layout.rows, col..col + layout.cols)?;
            part.copy_from_mat(&self.block(index)?, Transpose::No)?;
        }
        Ok(dense)
    }

    /// `self = alpha * op(a) * op(b) + beta * self`, computed only inside the blocks. With `beta` 0, `self` is never read.
    pub fn add_mat_mat(
        &mut self,
        alpha: T,
        a: &CuMatrix<T, impl Readable<T>>,
        transpose_a: Transpose,
        b: &CuMatrix<T, impl Readable<T>>,
        transpose_b: Transpose,
        beta: T,
    ) -> Result<()> {
        let product = Product {
            blend: Blend { alpha, beta },
            a: a.operand(transpose_a),
            b: b.operand(transpose_b),
        };
        product.check_fits((self.rows(), self.cols()))?;
        let batch = self
            .batch
            .get_or_init(|| self.blocks.iter().map(Placement::of_block).collect());
        self.storage.multiply_batch(batch, product)
    }

    /// The rows and columns of `op(self)`.
    fn shape(&self, transpose: Transpose) -> Shape {
        match transpose {
            Transpose::No => (self.rows(), self.cols()),
            Transpose::Yes => (self.cols(), self.rows()),
        }
    }

    /// The blocks of `op(self)`.
    fn diagonal(&self, transpose: Transpose) -> Vec<DiagonalBlock> {
        match transpose {
            Transpose::No => self.blocks.clone(),
            Transpose::Yes => self.blocks.iter().map(|block| block.transposed()).collect(),
        }
    }

    /// The table with which a GPU multiplies by `op(self)`.
    #[cfg(feature = "cuda")]
    fn gpu_panels(&self, stream: &cuda::Stream, transpose: Transpose) -> Result<&cuda::Panels> {
        let cell = match transpose {
            Transpose::No => &self.panels,
            Transpose::Yes => &self.transposed_panels,
        };
        super::storage::cached(cell, || {
            cuda::Panels::of_diagonal::<T>(stream, &self.diagonal(transpose))
        })
    }
}

impl<T: Real, S: Writable<T>> CuMatrix<T, S> {
    /// `self = alpha * op(a) * op(b) + beta * self` for a block-diagonal `b`. With `beta` 0, `self` is never read.
    pub fn add_mat_block(
        &mut self,
        alpha: T,
        a: &CuMatrix<T, impl Readable<T>>,
        transpose_a: Transpose,
        b: &CuBlockMatrix<T>,
        transpose_b: Transpose,
        beta: T,
    ) -> Result<()> {
        let a = a.operand(transpose_a);
        let out = self.layout;
        check_product(shape(out), shape(a.layout), b.shape(transpose_b))?;
        let blend = Blend { alpha, beta };
        let all_values = b.all_values();
        let b_values = all_values.operand(Transpose::No);
        match self.storage.borrow_mut().place() {
            Place::Cpu {
                device,
                cpu,
                values,
            } => {
                let b_values = b_values.on_host(device)?.values;
                let blocks = b.diagonal(transpose_b);
                let a = a.on_host(device)?;
                cpu::multiply_by_blocks(cpu, blend, a, b_values, &blocks, RowsMut::new(values, out))
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                let b_values = b_values.on_gpu(device)?.buffer;
                let panels = b.gpu_panels(b_values.stream(), transpose_b)?;
                let a = a.on_gpu(device)?;
                let b = cuda::BlockWeights {
                    values: b_values,
                    panels,
                };
                cuda::multiply_by_blocks(blend, a, b, cuda::ViewMut::new(buffer, out))
            }
        }
    }
}

/// Panics if the device has no room; [`try_clone`](Self::try_clone) reports that instead.
impl<T: Real> Clone for CuBlockMatrix<T> {
    fn clone(&self) -> Self {
        self.try_clone().expect("cannot copy a block matrix")
    }
}

impl<T: Real> fmt::Debug for CuBlockMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}x{} matrix of {} blocks on {}",
            self.rows(),
            self.cols(),
            self.num_blocks(),
            self.device()
        )
    }
}

/// Kaldi's text form, with six significant digits.
impl<T: Real> fmt::Display for CuBlockMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let blocks = match self.download() {
            Ok(blocks) => blocks,
            Err(error) => return write!(f, "{self:?} ({error})"),
        };
        write!(f, "<CuBlockMatrix> {} ", blocks.len())?;
        for block in blocks {
            f.write_str(if block.rows() == 0 { " [ " } else { " [" })?;
            for row in 0..block.rows() {
                f.write_str("\n  ")?;
                for &value in block.row(row) {
                    write!(f, "{} ", show(value))?;
                }
            }
            f.write_str("]\n")?;
        }
        f.write_str("</CuBlockMatrix> ")
    }
}
