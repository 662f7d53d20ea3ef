//! The product of two dense matrices: chooses between cuBLAS and our own kernels.

use super::jobs::LARGE_TILE;
use super::pieces::Tiling;
use super::{Gpu, Pieces, Product, View, ViewMut};
use crate::error::Result;
use crate::ops::{Binary, Layout, Placement, Precision};
use crate::real::Real;

/// `out = alpha * a * b + beta * out + bias`. `bias` is one row, which is added to every row.
pub fn multiply<T: Real>(
    product: Product<T>,
    bias: Option<View<T>>,
    precision: Precision,
    mut out: ViewMut<T>,
) -> Result<()> {
    if !try_cublas(product, precision, out.reborrow())? {
        return multiply_with_own_kernel(product, bias, precision, out);
    }
    if let Some(mut bias) = bias {
        bias.layout.rows = out.layout.rows;
        bias.layout.row_stride = 0;
        out.zip(Binary::Add, T::one(), Some(bias))?;
    }
    Ok(())
}

/// Computes the product with cuBLAS if that is installed and preferred, and says whether it did.
fn try_cublas<T: Real>(product: Product<T>, precision: Precision, out: ViewMut<T>) -> Result<bool> {
    let stream = out.buffer.stream().clone();
    let own_kernel = |trial: Product<T>, spare: ViewMut<T>| {
        multiply_with_own_kernel(trial, None, precision, spare)
    };
    let was_used = stream.gpu.with_blas(|blas| {
        let is_preferred = blas.is_preferred(&stream, product, precision, own_kernel)?;
        if is_preferred {
            blas.multiply(product, precision, out)?;
        }
        Ok(is_preferred)
    })?;
    Ok(was_used.unwrap_or(false))
}

/// Runs the product as a batch of one.
fn multiply_with_own_kernel<T: Real>(
    product: Product<T>,
    bias: Option<View<T>>,
    precision: Precision,
    out: ViewMut<T>,
) -> Result<()> {
    let stream = out.buffer.stream();
    let tiling = choose_tiling::<T>(&stream.gpu, precision, out.layout);
    let placement = Placement::of_matrices(0, 0, out.layout);
    let pieces = Pieces::with_tiling(stream, &[placement], tiling)?;
    pieces.multiply(product, bias, out.buffer)
}

/// Large tiles read each operand half as often, but pay only if every multiprocessor gets one.
fn choose_tiling<T: Real>(gpu: &Gpu, precision: Precision, out: Layout) -> Tiling {
    let large_tiles = (out.rows / LARGE_TILE) * (out.cols / LARGE_TILE);
    if T::IS_DOUBLE {
        Tiling::Small
    } else if precision == Precision::F16 {
        Tiling::LargeF16
    } else if large_tiles >= gpu.multiprocessors {
        Tiling::Large
    } else {
        Tiling::Small
    }
}
