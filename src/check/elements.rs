//! The row, column and element operations of `CuMatrix` and `CuVector`.

use super::{Framed, compare, random_matrix, tolerance};
use crate::error::Result;
use crate::matrix::Transpose::{No, Yes};
use crate::matrix::{CuSubMatrixMut, CuVector, Device};
use crate::random::Random;
use crate::real::{Real, convert};

pub fn all<T: Real>(device: &Device, case: u64) -> Result<()> {
    let random = &mut Random::new(case);
    let (rows, cols) = (1 + random.below(20), 1 + random.below(80));
    let [x, y, across, down] = [(rows, cols), (rows, cols), (1, cols), (1, rows)]
        .map(|(rows, cols)| random_matrix(random, rows, cols));
    let (plain, turned) = (
        Framed::<T>::new(device, random, &y, No)?,
        Framed::<T>::new(device, random, &y, Yes)?,
    );
    let (plain, turned, half) = (plain.view()?, turned.view()?, T::narrow(0.5));
    let (row_vector, col_vector) = (
        CuVector::upload(device, &convert(across.as_slice()))?,
        CuVector::upload(device, &convert(down.as_slice()))?,
    );
    let [some_rows, some_cols] =
        [rows, cols].map(|len| (0..len).map(|_| random.below(len)).collect::<Vec<_>>());
    let log_share =
        |r: usize, c| x[(r, c)] - x.row(r).iter().map(|value| value.exp()).sum::<f64>().ln();

    let mut check = |name,
                     action: &dyn Fn(&mut CuSubMatrixMut<T>) -> Result<()>,
                     wanted: &dyn Fn(usize, usize) -> f64| {
        let mut out = Framed::new(device, random, &x, No)?;
        action(&mut out.view_mut()?)?;
        out.expect(name, wanted)
    };
    check("fill", &|m| m.fill(half), &|_, _| 0.5)?;
    check("scale", &|m| m.scale(half), &|r, c| 0.5 * x[(r, c)])?;
    check("add_scalar", &|m| m.add_scalar(half), &|r, c| {
        0.5 + x[(r, c)]
    })?;
    check("apply_floor", &|m| m.apply_floor(half), &|r, c| {
        x[(r, c)].max(0.5)
    })?;
    check(
        "copy_from_mat",
        &|m| m.copy_from_mat(&turned, Yes),
        &|r, c| y[(r, c)],
    )?;
    check("add_mat", &|m| m.add_mat(half, &plain, No), &|r, c| {
        x[(r, c)] + 0.5 * y[(r, c)]
    })?;
    check("mul_elements", &|m| m.mul_elements(&plain), &|r, c| {
        x[(r, c)] * y[(r, c)]
    })?;
    check(
        "add_vec_to_rows",
        &|m| m.add_vec_to_rows(half, &row_vector),
        &|r, c| x[(r, c)] + 0.5 * across[(0, c)],
    )?;
    check(
        "add_vec_to_cols",
        &|m| m.add_vec_to_cols(half, &col_vector),
        &|r, c| x[(r, c)] + 0.5 * down[(0, r)],
    )?;
    check("mul_cols_vec", &|m| m.mul_cols_vec(&row_vector), &|r, c| {
        x[(r, c)] * across[(0, c)]
    })?;
    check("mul_rows_vec", &|m| m.mul_rows_vec(&col_vector), &|r, c| {
        x[(r, c)] * down[(0, r)]
    })?;
    check("apply_sigmoid", &|m| m.apply_sigmoid(), &|r, c| {
        1.0 / (1.0 + (-x[(r, c)]).exp())
    })?;
    check("apply_tanh", &|m| m.apply_tanh(), &|r, c| x[(r, c)].tanh())?;
    check("apply_exp", &|m| m.apply_exp(), &|r, c| x[(r, c)].exp())?;
    check("apply_log", &|m| m.apply_log(), &|r, c| x[(r, c)].ln())?;
    check("apply_pow_abs", &|m| m.apply_pow_abs(1.5), &|r, c| {
        x[(r, c)].abs().powf(1.5)
    })?;
    check("softmax_per_row", &|m| m.softmax_per_row(), &|r, c| {
        log_share(r, c).exp()
    })?;
    check(
        "log_softmax_per_row",
        &|m| m.log_softmax_per_row(),
        &log_share,
    )?;
    check(
        "copy_rows",
        &|m| m.copy_rows(&plain, &some_rows),
        &|r, c| y[(some_rows[r], c)],
    )?;
    check(
        "copy_cols",
        &|m| m.copy_cols(&plain, &some_cols),
        &|r, c| y[(r, some_cols[c])],
    )?;

    let (mut of_rows, mut of_cols) = (row_vector.try_clone()?, col_vector.try_clone()?);
    of_rows.add_row_sum_mat(half, &plain, T::one())?;
    of_cols.as_row_mut().fill(T::nan())?;
    of_cols.add_col_sum_mat(half, &plain, T::zero())?;
    let wanted: Vec<f64> = (0..cols)
        .map(|c| across[(0, c)] + 0.5 * (0..rows).map(|r| y[(r, c)]).sum::<f64>())
        .collect();
    compare(
        "add_row_sum_mat",
        &of_rows.download()?,
        &wanted,
        tolerance::<T>(),
    )?;
    let wanted: Vec<f64> = (0..rows)
        .map(|r| 0.5 * y.row(r).iter().sum::<f64>())
        .collect();
    compare(
        "add_col_sum_mat",
        &of_cols.download()?,
        &wanted,
        tolerance::<T>(),
    )
}
