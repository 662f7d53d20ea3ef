//! The operations of `CuMatrix`, under Kaldi's names. This file checks their shapes, and
//! `storage.rs` sends them to the device.
//!
//! In the formulas, `op(a)` is `a` or its transpose, as the [`Transpose`] argument says.

use super::storage::{Operand, Product};
use super::{CuMatrix, CuVector, Readable, Transpose, Writable};
use crate::error::{Result, bail, ensure};
use crate::ops::{Binary, Blend, Layout, Precision, Unary};
use crate::real::Real;

/// Rows and columns, as the public API takes them.
pub(super) type Shape = (usize, usize);

pub(super) fn shape(layout: Layout) -> Shape {
    (layout.rows, layout.cols)
}

/// Fails unless `a` can be multiplied by `b`, and their product has the shape of `out`.
pub(super) fn check_product(out: Shape, a: Shape, b: Shape) -> Result<()> {
    let (out_rows, out_cols) = out;
    let (a_rows, a_cols) = a;
    let (b_rows, b_cols) = b;
    ensure!(
        a_cols == b_rows,
        "cannot multiply {a_rows}x{a_cols} by {b_rows}x{b_cols}"
    );
    ensure!(
        out_rows == a_rows && out_cols == b_cols,
        "{a_rows}x{a_cols} times {b_rows}x{b_cols} does not fit a result of {out_rows}x{out_cols}"
    );
    Ok(())
}

/// What the indexes of a gather choose among.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Axis {
    Rows,
    Cols,
}

impl<T: Real, S: Writable<T>> CuMatrix<T, S> {
    /// `self = alpha * op(a) * op(b) + beta * self`. With `beta` 0, `self` is never read.
    ///
    /// As in BLAS, `op(a)` is `a` or its transpose, as `transpose_a` says.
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
        self.multiply(product, None, Precision::F32)
    }

    /// [`add_mat_mat`](Self::add_mat_mat), and then `bias` added to each row. Unless cuBLAS
    /// computes the product, the bias takes no second pass over memory.
    pub fn add_mat_mat_bias(
        &mut self,
        alpha: T,
        a: (&CuMatrix<T, impl Readable<T>>, Transpose),
        b: (&CuMatrix<T, impl Readable<T>>, Transpose),
        beta: T,
        bias: &CuVector<T>,
    ) -> Result<()> {
        ensure!(
            bias.dim() == self.cols(),
            "a bias of {} does not fit the rows of a {self:?}",
            bias.dim()
        );
        let (a, transpose_a) = a;
        let (b, transpose_b) = b;
        let product = Product {
            blend: Blend { alpha, beta },
            a: a.operand(transpose_a),
            b: b.operand(transpose_b),
        };
        self.multiply(product, Some(bias), Precision::F32)
    }

    /// `self = alpha * op(a) * op(b) + beta * self`, plus `bias` in each row if there is one.
    ///
    /// With [`Precision::F16`] the operands are rounded to f16, and their products summed in `T`.
    pub(crate) fn multiply(
        &mut self,
        product: Product<T>,
        bias: Option<&CuVector<T>>,
        precision: Precision,
    ) -> Result<()> {
        product.check_fits(shape(self.layout))?;
        let bias = bias.map(|bias| bias.as_row().operand(Transpose::No));
        self.storage
            .borrow_mut()
            .multiply(self.layout, product, bias, precision)
    }

    /// Replaces each element `x` by `op(x, scalar)`.
    fn zip_scalar(&mut self, op: Binary, scalar: T) -> Result<()> {
        self.storage.borrow_mut().zip(self.layout, op, scalar, None)
    }

    /// Replaces each element `x` by `op(x, scale * y)`, where `y` is the same element of `other`.
    fn zip(&mut self, op: Binary, scale: T, other: Operand<T>) -> Result<()> {
        let Layout { rows, cols, .. } = other.layout;
        ensure!(
            rows == self.rows() && cols == self.cols(),
            "a {rows}x{cols} operand does not fit a {self:?}"
        );
        self.storage
            .borrow_mut()
            .zip(self.layout, op, scale, Some(other))
    }

    /// [`zip`](Self::zip) with a matrix that has `vector` in every row.
    fn zip_each_row(&mut self, op: Binary, scale: T, vector: &CuVector<T>) -> Result<()> {
        ensure!(
            vector.dim() == self.cols(),
            "a vector of {} does not fit the rows of a {self:?}",
            vector.dim()
        );
        // A stride of 0 repeats the vector without copying it.
        let mut repeated = vector.as_row().operand(Transpose::No);
        repeated.layout.rows = self.rows();
        repeated.layout.row_stride = 0;
        self.zip(op, scale, repeated)
    }

    /// [`zip`](Self::zip) with a matrix that has `vector` in every column.
    fn zip_each_col(&mut self, op: Binary, scale: T, vector: &CuVector<T>) -> Result<()> {
        ensure!(
            vector.dim() == self.rows(),
            "a vector of {} does not fit the columns of a {self:?}",
            vector.dim()
        );
        let mut repeated = vector.as_row().operand(Transpose::Yes);
        repeated.layout.cols = self.cols();
        repeated.layout.col_stride = 0;
        self.zip(op, scale, repeated)
    }

    /// Sets every element to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.zip_scalar(Binary::Assign, value)
    }

    /// Multiplies every element by `factor`.
    pub fn scale(&mut self, factor: T) -> Result<()> {
        self.zip_scalar(Binary::Mul, factor)
    }

    /// Adds `term` to every element.
    pub fn add_scalar(&mut self, term: T) -> Result<()> {
        self.zip_scalar(Binary::Add, term)
    }

    /// Raises every element to at least `floor`.
    pub fn apply_floor(&mut self, floor: T) -> Result<()> {
        self.zip_scalar(Binary::Max, floor)
    }

    /// Copies `other`, or its transpose, into `self`.
    pub fn copy_from_mat(
        &mut self,
        other: &CuMatrix<T, impl Readable<T>>,
        transpose: Transpose,
    ) -> Result<()> {
        self.zip(Binary::Assign, T::one(), other.operand(transpose))
    }

    /// Adds `alpha` times `other`, or times its transpose, to `self`.
    pub fn add_mat(
        &mut self,
        alpha: T,
        other: &CuMatrix<T, impl Readable<T>>,
        transpose: Transpose,
    ) -> Result<()> {
        self.zip(Binary::Add, alpha, other.operand(transpose))
    }

    /// Multiplies element by element.
    pub fn mul_elements(&mut self, other: &CuMatrix<T, impl Readable<T>>) -> Result<()> {
        self.zip(Binary::Mul, T::one(), other.operand(Transpose::No))
    }

    /// Adds `alpha * vector` to each row.
    pub fn add_vec_to_rows(&mut self, alpha: T, vector: &CuVector<T>) -> Result<()> {
        self.zip_each_row(Binary::Add, alpha, vector)
    }

    /// Adds `alpha * vector` to each column.
    pub fn add_vec_to_cols(&mut self, alpha: T, vector: &CuVector<T>) -> Result<()> {
        self.zip_each_col(Binary::Add, alpha, vector)
    }

    /// Multiplies column `c` by `factors[c]`.
    pub fn mul_cols_vec(&mut self, factors: &CuVector<T>) -> Result<()> {
        self.zip_each_row(Binary::Mul, T::one(), factors)
    }

    /// Multiplies row `r` by `factors[r]`.
    pub fn mul_rows_vec(&mut self, factors: &CuVector<T>) -> Result<()> {
        self.zip_each_col(Binary::Mul, T::one(), factors)
    }

    fn map(&mut self, function: Unary) -> Result<()> {
        self.storage.borrow_mut().map(self.layout, function)
    }

    /// Replaces each element by its logistic sigmoid.
    pub fn apply_sigmoid(&mut self) -> Result<()> {
        self.map(Unary::Sigmoid)
    }

    /// Replaces each element by its hyperbolic tangent.
    pub fn apply_tanh(&mut self) -> Result<()> {
        self.map(Unary::Tanh)
    }

    /// Replaces each element by its exponential.
    pub fn apply_exp(&mut self) -> Result<()> {
        self.map(Unary::Exp)
    }

    /// Replaces each element by its natural logarithm.
    pub fn apply_log(&mut self) -> Result<()> {
        self.map(Unary::Log)
    }

    /// Replaces each element by `|x|^power`. Zero stays zero under a negative power.
    pub fn apply_pow_abs(&mut self, power: f32) -> Result<()> {
        self.map(Unary::AbsPow(power))
    }

    /// Replaces each row by its softmax.
    pub fn softmax_per_row(&mut self) -> Result<()> {
        let take_log = false;
        self.storage.borrow_mut().softmax(self.layout, take_log)
    }

    /// Replaces each row by the logarithm of its softmax.
    pub fn log_softmax_per_row(&mut self) -> Result<()> {
        let take_log = true;
        self.storage.borrow_mut().softmax(self.layout, take_log)
    }

    /// Row `r` becomes row `indexes[r]` of `source`.
    pub fn copy_rows(
        &mut self,
        source: &CuMatrix<T, impl Readable<T>>,
        indexes: &[usize],
    ) -> Result<()> {
        self.gather(source, indexes, Axis::Rows)
    }

    /// Column `c` becomes column `indexes[c]` of `source`.
    pub fn copy_cols(
        &mut self,
        source: &CuMatrix<T, impl Readable<T>>,
        indexes: &[usize],
    ) -> Result<()> {
        self.gather(source, indexes, Axis::Cols)
    }

    /// Fills `self` with the rows or the columns of `source` that `indexes` lists.
    fn gather(
        &mut self,
        source: &CuMatrix<T, impl Readable<T>>,
        indexes: &[usize],
        axis: Axis,
    ) -> Result<()> {
        let noun = match axis {
            Axis::Rows => "row",
            Axis::Cols => "column",
        };
        let gathered_shape = match axis {
            Axis::Rows => (indexes.len(), source.cols()),
            Axis::Cols => (source.rows(), indexes.len()),
        };
        ensure!(
            gathered_shape == shape(self.layout),
            "{} {noun}s of a {source:?} do not fit a {self:?}",
            indexes.len()
        );
        let available = match axis {
            Axis::Rows => source.rows(),
            Axis::Cols => source.cols(),
        };
        if let Some(index) = indexes.iter().find(|&&index| index >= available) {
            bail!("there is no {noun} {index} in a {source:?}");
        }
        let indexes: Vec<u32> = indexes.iter().map(|&index| index as u32).collect();
        let source = source.operand(Transpose::No);
        self.storage
            .borrow_mut()
            .gather(self.layout, &indexes, axis, source)
    }
}
