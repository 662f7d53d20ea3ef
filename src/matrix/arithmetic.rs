//! The operations of `CuMatrix`, under Kaldi's names. This file checks shapes; `storage.rs` picks the device.

use super::storage::Operand;
use super::{CuMatrix, CuVector, Readable, Transpose, Writable};
use crate::error::{Result, bail, ensure};
use crate::ops::{Binary, Layout, Precision, Unary};
use crate::real::Real;

pub(super) fn check_product(
    out: (usize, usize),
    a: (usize, usize),
    b: (usize, usize),
) -> Result<()> {
    let show = |(rows, cols)| format!("{rows}x{cols}");
    ensure!(a.1 == b.0, "cannot multiply {} by {}", show(a), show(b));
    ensure!(
        out == (a.0, b.1),
        "{} times {} does not fit a result of {}",
        show(a),
        show(b),
        show(out)
    );
    Ok(())
}

pub(super) fn shape(layout: Layout) -> (usize, usize) {
    (layout.rows, layout.cols)
}

impl<T: Real, S: Writable<T>> CuMatrix<T, S> {
    /// `self = alpha * op(a) * op(b) + beta * self`. With `beta` 0, `self` is never read.
    pub fn add_mat_mat(
        &mut self,
        alpha: T,
        a: &CuMatrix<T, impl Readable<T>>,
        transpose_a: Transpose,
        b: &CuMatrix<T, impl Readable<T>>,
        transpose_b: Transpose,
        beta: T,
    ) -> Result<()> {
        self.multiply(
            (alpha, beta),
            None,
            Precision::F32,
            (a, transpose_a),
            (b, transpose_b),
        )
    }

    /// [`add_mat_mat`](Self::add_mat_mat), with `bias` added to each row in the same pass.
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
        self.multiply((alpha, beta), Some(bias), Precision::F32, a, b)
    }

    /// In f16 the operands are rounded to that, and summed in `T`.
    pub(crate) fn multiply(
        &mut self,
        scales: (T, T),
        bias: Option<&CuVector<T>>,
        precision: Precision,
        a: (&CuMatrix<T, impl Readable<T>>, Transpose),
        b: (&CuMatrix<T, impl Readable<T>>, Transpose),
    ) -> Result<()> {
        let (a, b, bias) = (
            a.0.operand(a.1),
            b.0.operand(b.1),
            bias.map(|bias| bias.as_row().operand(Transpose::No)),
        );
        check_product(shape(self.layout), shape(a.layout), shape(b.layout))?;
        self.storage
            .borrow_mut()
            .multiply(self.layout, (scales, bias), precision, (a, b))
    }

    fn zip(&mut self, op: Binary, scale: T, other: Option<Operand<T>>) -> Result<()> {
        if let Some(Layout { rows, cols, .. }) = other.map(|other| other.layout) {
            ensure!(
                (rows, cols) == shape(self.layout),
                "a {rows}x{cols} operand does not fit a {self:?}"
            );
        }
        self.storage.borrow_mut().zip(self.layout, op, scale, other)
    }

    fn zip_each_row(&mut self, op: Binary, scale: T, vector: &CuVector<T>) -> Result<()> {
        ensure!(
            vector.dim() == self.cols(),
            "a vector of {} does not fit the rows of a {self:?}",
            vector.dim()
        );
        let row = vector.as_row().operand(Transpose::No);
        self.zip(
            op,
            scale,
            Some(row.with(Layout {
                rows: self.rows(),
                row_stride: 0,
                ..row.layout
            })),
        )
    }

    fn zip_each_col(&mut self, op: Binary, scale: T, vector: &CuVector<T>) -> Result<()> {
        ensure!(
            vector.dim() == self.rows(),
            "a vector of {} does not fit the columns of a {self:?}",
            vector.dim()
        );
        let col = vector.as_row().operand(Transpose::Yes);
        self.zip(
            op,
            scale,
            Some(col.with(Layout {
                cols: self.cols(),
                col_stride: 0,
                ..col.layout
            })),
        )
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.zip(Binary::Assign, value, None)
    }

    /// Multiplies every element.
    pub fn scale(&mut self, factor: T) -> Result<()> {
        self.zip(Binary::Mul, factor, None)
    }

    /// Adds to every element.
    pub fn add_scalar(&mut self, term: T) -> Result<()> {
        self.zip(Binary::Add, term, None)
    }

    /// Raises every element to at least `floor`.
    pub fn apply_floor(&mut self, floor: T) -> Result<()> {
        self.zip(Binary::Max, floor, None)
    }

    /// `self = op(other)`
    pub fn copy_from_mat(
        &mut self,
        other: &CuMatrix<T, impl Readable<T>>,
        transpose: Transpose,
    ) -> Result<()> {
        self.zip(Binary::Assign, T::one(), Some(other.operand(transpose)))
    }

    /// `self += alpha * op(other)`
    pub fn add_mat(
        &mut self,
        alpha: T,
        other: &CuMatrix<T, impl Readable<T>>,
        transpose: Transpose,
    ) -> Result<()> {
        self.zip(Binary::Add, alpha, Some(other.operand(transpose)))
    }

    /// Multiplies element by element.
    pub fn mul_elements(&mut self, other: &CuMatrix<T, impl Readable<T>>) -> Result<()> {
        self.zip(Binary::Mul, T::one(), Some(other.operand(Transpose::No)))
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
        self.storage.borrow_mut().softmax(self.layout, false)
    }

    /// Replaces each row by the logarithm of its softmax.
    pub fn log_softmax_per_row(&mut self) -> Result<()> {
        self.storage.borrow_mut().softmax(self.layout, true)
    }

    /// Row `r` becomes row `indexes[r]` of `source`.
    pub fn copy_rows(
        &mut self,
        source: &CuMatrix<T, impl Readable<T>>,
        indexes: &[usize],
    ) -> Result<()> {
        self.gather(source, indexes, true)
    }

    /// Column `c` becomes column `indexes[c]` of `source`.
    pub fn copy_cols(
        &mut self,
        source: &CuMatrix<T, impl Readable<T>>,
        indexes: &[usize],
    ) -> Result<()> {
        self.gather(source, indexes, false)
    }

    fn gather(
        &mut self,
        source: &CuMatrix<T, impl Readable<T>>,
        indexes: &[usize],
        of_rows: bool,
    ) -> Result<()> {
        let (made, choices, what) = match of_rows {
            true => ((indexes.len(), source.cols()), source.rows(), "row"),
            false => ((source.rows(), indexes.len()), source.cols(), "column"),
        };
        ensure!(
            made == shape(self.layout),
            "{} {what}s of a {source:?} do not fit a {self:?}",
            indexes.len()
        );
        if let Some(index) = indexes.iter().find(|&&index| index >= choices) {
            bail!("there is no {what} {index} in a {source:?}");
        }
        let indexes: Vec<u32> = indexes.iter().map(|&index| index as u32).collect();
        self.storage.borrow_mut().gather(
            self.layout,
            &indexes,
            of_rows,
            source.operand(Transpose::No),
        )
    }
}
