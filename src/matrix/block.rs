//! Block-diagonal matrices and their two products.

use std::fmt;
use std::sync::OnceLock;

use super::arithmetic::{check_product, shape};
use super::dense::check_size;
use super::storage::{Batch, Operand, Place};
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
    /// A GPU's tables for multiplying by the matrix and by its transpose, uploaded at first use.
    #[cfg(feature = "cuda")]
    panels: [OnceLock<cuda::Panels>; 2],
}

/// Places blocks along the diagonal and in memory, and counts their elements.
fn arrange(
    shapes: impl IntoIterator<Item = (usize, usize)>,
) -> Result<(Vec<DiagonalBlock>, usize)> {
    let (mut blocks, mut row, mut col, mut start) = (Vec::new(), 0usize, 0usize, 0);
    for (rows, cols) in shapes {
        check_size(row.saturating_add(rows), col.saturating_add(cols))?;
        blocks.push(DiagonalBlock {
            row,
            col,
            layout: Layout {
                start,
                ..Layout::dense(rows, cols)
            },
        });
        (row, col, start) = (row + rows, col + cols, start + rows * cols);
    }
    Ok((blocks, start))
}

impl<T: Real> CuBlockMatrix<T> {
    fn over(storage: Storage<T>, blocks: Vec<DiagonalBlock>) -> Self {
        Self {
            storage,
            blocks,
            batch: OnceLock::new(),
            #[cfg(feature = "cuda")]
            panels: Default::default(),
        }
    }

    /// Blocks of zeros, each of the given rows and columns.
    pub fn zeros(device: &Device, shapes: &[(usize, usize)]) -> Result<Self> {
        let (blocks, len) = arrange(shapes.iter().copied())?;
        Ok(Self::over(Storage::zeroed(device, len)?, blocks))
    }

    /// Copies of `blocks`, which are on `device` already.
    pub fn from_blocks(device: &Device, blocks: &[CuMatrix<T, impl Readable<T>>]) -> Result<Self> {
        let mut matrix = Self::zeros(
            device,
            &blocks
                .iter()
                .map(|block| shape(block.layout))
                .collect::<Vec<_>>(),
        )?;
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

    /// On the CPU a single block keeps its memory.
    pub(crate) fn from_host(device: &Device, matrices: Vec<Matrix<T>>) -> Result<Self> {
        let (blocks, len) = arrange(matrices.iter().map(|matrix| (matrix.rows(), matrix.cols())))?;
        let mut parts = matrices.into_iter().map(Matrix::into_vec);
        let mut values = parts.next().unwrap_or_default();
        values.reserve_exact(len - values.len());
        parts.for_each(|part| values.extend(part));
        Ok(Self::over(Storage::new(device, values)?, blocks))
    }

    /// Reads text or binary, with the `<CuBlockMatrix>` tokens or the older bare header, by an extended file name.
    pub fn read(device: &Device, name: &str) -> Result<Self> {
        Self::from_host(device, io::read::<BlockFile<T>>(name)?.blocks)
    }

    /// Writes with the `<CuBlockMatrix>` tokens, to an extended file name.
    pub fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        io::write(
            name,
            &BlockFile {
                header: BlockHeader::Tokens,
                blocks: self.download()?,
            },
            encoding,
        )
    }

    /// Copies of the blocks in ordinary memory.
    pub fn download(&self) -> Result<Vec<Matrix<T>>> {
        let all = self.all_values().download()?;
        let block = |Layout {
                         start, rows, cols, ..
                     }| {
            Matrix::new(rows, cols, all.as_slice()[start..][..rows * cols].to_vec())
        };
        self.blocks
            .iter()
            .map(|placed| block(placed.layout))
            .collect()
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

    fn layout(&self, index: usize) -> Result<Layout> {
        self.blocks
            .get(index)
            .map(|block| block.layout)
            .ok_or_else(|| error!("there is no block {index} in a {self:?}"))
    }

    /// A view of one block.
    pub fn block(&self, index: usize) -> Result<CuSubMatrix<'_, T>> {
        Ok(CuMatrix::over(&self.storage, self.layout(index)?))
    }

    /// A mutable view of one block.
    pub fn block_mut(&mut self, index: usize) -> Result<CuSubMatrixMut<'_, T>> {
        let layout = self.layout(index)?;
        Ok(CuMatrix::over(&mut self.storage, layout))
    }

    fn as_one_row(&self) -> Layout {
        Layout::dense(
            1,
            self.blocks.last().map_or(0, |last| {
                last.layout.start + last.layout.rows * last.layout.cols
            }),
        )
    }

    /// The elements of all blocks as one row, for work that treats them alike.
    pub(crate) fn all_values(&self) -> CuSubMatrix<'_, T> {
        CuMatrix::over(&self.storage, self.as_one_row())
    }

    pub(crate) fn all_values_mut(&mut self) -> CuSubMatrixMut<'_, T> {
        let layout = self.as_one_row();
        CuMatrix::over(&mut self.storage, layout)
    }

    pub(crate) fn into_parts(self) -> (Values<T>, Vec<Layout>) {
        (
            self.storage.values,
            self.blocks.iter().map(|block| block.layout).collect(),
        )
    }

    /// Takes the values that a dense matrix of the same size has inside the blocks.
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
        let (a, b) = (a.operand(transpose_a), b.operand(transpose_b));
        check_product((self.rows(), self.cols()), shape(a.layout), shape(b.layout))?;
        let batch = self
            .batch
            .get_or_init(|| self.blocks.iter().map(Placement::of_block).collect());
        self.storage
            .multiply_batch(batch, Blend { alpha, beta }, a, b)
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
        let (a, out, is_transposed) = (
            a.operand(transpose_a),
            self.layout,
            transpose_b == Transpose::Yes,
        );
        let b_shape = if is_transposed {
            (b.cols(), b.rows())
        } else {
            (b.rows(), b.cols())
        };
        check_product(shape(out), shape(a.layout), b_shape)?;
        let blocks = || {
            b.blocks
                .iter()
                .map(|&block| {
                    if is_transposed {
                        block.transposed()
                    } else {
                        block
                    }
                })
                .collect::<Vec<_>>()
        };
        let values = Operand {
            storage: &b.storage,
            layout: Layout::default(),
        };
        match self.storage.borrow_mut().place() {
            (device, Place::Cpu(cpu, result)) => {
                let values = values.on_host(device)?.values;
                cpu::multiply_by_blocks(
                    cpu,
                    Blend { alpha, beta },
                    a.on_host(device)?,
                    values,
                    &blocks(),
                    RowsMut::new(result, out),
                )
            }
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(result)) => {
                let values = values.on_gpu(device)?.buffer;
                let panels = super::storage::cached(&b.panels[usize::from(is_transposed)], || {
                    let (weights, blocks) = crate::ops::Block::of_diagonal(&blocks());
                    cuda::Panels::new(values.stream(), &weights, &blocks)
                })?;
                cuda::multiply_by_blocks(
                    Blend { alpha, beta },
                    a.on_gpu(device)?,
                    cuda::BlockWeights { values, panels },
                    cuda::ViewMut::new(result, out),
                )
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

/// Kaldi's text form, with six digits.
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
                block
                    .row(row)
                    .iter()
                    .try_for_each(|&value| write!(f, "{} ", show(value)))?;
            }
            f.write_str("]\n")?;
        }
        f.write_str("</CuBlockMatrix> ")
    }
}
