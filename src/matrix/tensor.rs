//! Stacks of matrices, and their products.

use std::fmt;

use super::arithmetic::{check_product, shape};
use super::dense::check_size;
use super::storage::{Operand, Product};
use super::{CuMatrix, CuSubMatrix, CuSubMatrixMut, Device, Storage, Transpose};
use crate::error::{Result, ensure, error};
use crate::ops::{Blend, EqualProducts, Layout, Precision};
use crate::real::Real;

/// An n-dimensional array on a [`Device`]: matrices, its last two dimensions, stacked along the leading ones.
///
/// ```
/// use jebena::{CuTensor, Device, Pairing, Transpose::No};
///
/// let device = Device::cpu()?;
/// let rows = CuTensor::<f32>::upload(&device, &[2, 1, 2], vec![1.0, 2.0, 3.0, 4.0])?;
/// let columns = CuTensor::upload(&device, &[2, 2, 1], vec![1.0, 1.0, 10.0, 0.0])?;
/// assert_eq!(rows.product(No, &columns, No, Pairing::Matching)?.download()?, [3.0, 30.0]);
/// assert_eq!(rows.product(No, &columns, No, Pairing::All)?.shape(), [2, 2, 1, 1]);
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct CuTensor<T: Real = f32> {
    storage: Storage<T>,
    shape: Vec<usize>,
}

/// Which matrices of two stacks are multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// Each of the first by each of the second. The result has the first's leading dimensions, then the second's.
    All,
    /// Those at the same position. All three have the same leading dimensions.
    Matching,
}

/// Checks that a tensor may have this shape, and returns its number of elements.
fn check_shape(shape: &[usize]) -> Result<usize> {
    ensure!(
        shape.len() >= 2,
        "a tensor needs at least 2 dimensions, but has {shape:?}"
    );
    let span = shape
        .iter()
        .fold(1usize, |span, &size| span.saturating_mul(size.max(1)));
    check_size(span, 1)
        .map_err(|_| error!("a tensor of {shape:?} has more than {} elements", i32::MAX))?;
    Ok(shape.iter().product())
}

impl<T: Real> CuTensor<T> {
    /// A tensor of zeros. It has at least two dimensions, and fewer than 2^31 elements.
    pub fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            storage: Storage::zeroed(device, check_shape(shape)?)?,
            shape: shape.to_vec(),
        })
    }

    /// A tensor of `values`, in row-major order: the index of the last dimension changes fastest.
    pub fn upload(device: &Device, shape: &[usize], values: Vec<T>) -> Result<Self> {
        ensure!(
            check_shape(shape)? == values.len(),
            "{} values do not fill a tensor of {shape:?}",
            values.len()
        );
        Ok(Self {
            storage: Storage::new(device, values)?,
            shape: shape.to_vec(),
        })
    }

    /// A copy of the values in ordinary memory.
    pub fn download(&self) -> Result<Vec<T>> {
        let stacked = Operand {
            storage: &self.storage,
            layout: self.stacked(),
        };
        Ok(stacked.download()?.into_vec())
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Where the tensor lives.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// The product of the leading dimensions.
    pub fn num_matrices(&self) -> usize {
        self.leading().iter().product()
    }

    /// A view of one matrix, counted through all leading dimensions.
    pub fn matrix(&self, index: usize) -> Result<CuSubMatrix<'_, T>> {
        Ok(CuMatrix::over(&self.storage, self.layout(index)?))
    }

    /// A mutable view of one matrix.
    pub fn matrix_mut(&mut self, index: usize) -> Result<CuSubMatrixMut<'_, T>> {
        let layout = self.layout(index)?;
        Ok(CuMatrix::over(&mut self.storage, layout))
    }

    /// `op(self) * op(other)` for the matrices that `pairing` brings together, as a new tensor.
    pub fn product(
        &self,
        transpose: Transpose,
        other: &Self,
        transpose_other: Transpose,
        pairing: Pairing,
    ) -> Result<Self> {
        let a = (self, transpose);
        let b = (other, transpose_other);
        let mut result = Self::zeros(self.device(), &product_shape(a, b, pairing)?)?;
        result.add_mat_mat(T::one(), a, b, pairing, T::zero())?;
        Ok(result)
    }

    /// `self = alpha * op(a) * op(b) + beta * self` for the matrices that `pairing` brings together. With `beta` 0,
    /// `self` is never read.
    pub fn add_mat_mat(
        &mut self,
        alpha: T,
        a: (&Self, Transpose),
        b: (&Self, Transpose),
        pairing: Pairing,
        beta: T,
    ) -> Result<()> {
        let wanted = product_shape(a, b, pairing)?;
        ensure!(
            self.shape == wanted,
            "a product of {wanted:?} does not fit a {self:?}"
        );
        if self.stacked().is_empty() {
            return Ok(());
        }
        let (a, transpose_a) = a;
        let (b, transpose_b) = b;
        let left = Operand {
            storage: &a.storage,
            layout: a.first(transpose_a),
        };
        let right = Operand {
            storage: &b.storage,
            layout: b.first(transpose_b),
        };

        let product = Product {
            blend: Blend { alpha, beta },
            a: left,
            b: right,
        };

        // If every matrix of `a` meets the same one of `b`, the whole stack `a` is multiplied as
        // one tall matrix.
        let b_count = b.num_matrices();
        if b_count == 1 && transpose_a == Transpose::No {
            let out = self.stacked();
            let tall = Product {
                a: left.with(a.stacked()),
                ..product
            };
            return self.storage.multiply(out, tall, None, Precision::F32);
        }

        let products = EqualProducts {
            count: self.num_matrices(),
            first_out: self.first(Transpose::No),
            a_repeats: match pairing {
                Pairing::All => b_count,
                Pairing::Matching => 1,
            },
            b_count,
        };
        self.storage.multiply_equal(products, product)
    }

    /// The dimensions that the matrices are stacked along.
    fn leading(&self) -> &[usize] {
        &self.shape[..self.shape.len() - 2]
    }

    /// Where the first matrix lies, or its transpose.
    fn first(&self, transpose: Transpose) -> Layout {
        let layout = Layout::dense(
            self.shape[self.shape.len() - 2],
            self.shape[self.shape.len() - 1],
        );
        if transpose == Transpose::Yes {
            layout.transposed()
        } else {
            layout
        }
    }

    /// All matrices, one below another.
    fn stacked(&self) -> Layout {
        let first = self.first(Transpose::No);
        Layout {
            rows: self.num_matrices() * first.rows,
            ..first
        }
    }

    fn layout(&self, index: usize) -> Result<Layout> {
        ensure!(
            index < self.num_matrices(),
            "there is no matrix {index} in a {self:?}"
        );
        Ok(self.first(Transpose::No).in_stack(index))
    }
}

/// The shape of the product of two tensors. Fails if they cannot be multiplied.
fn product_shape<T: Real>(
    (a, transpose_a): (&CuTensor<T>, Transpose),
    (b, transpose_b): (&CuTensor<T>, Transpose),
    pairing: Pairing,
) -> Result<Vec<usize>> {
    let left = a.first(transpose_a);
    let right = b.first(transpose_b);
    check_product((left.rows, right.cols), shape(left), shape(right))?;
    let mut dims = a.leading().to_vec();
    match pairing {
        Pairing::All => dims.extend(b.leading()),
        Pairing::Matching => {
            ensure!(
                a.leading() == b.leading(),
                "a {a:?} does not pair with a {b:?}"
            );
        }
    }
    dims.extend([left.rows, right.cols]);
    Ok(dims)
}

impl<T: Real> fmt::Debug for CuTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tensor of {:?} on {}", self.shape, self.device())
    }
}
