//! The product of two dense matrices: chooses between cuBLAS and our own kernels.

use bytemuck::Pod;

use super::halves::{Half, Rounded};
use super::tiles::Tiling;
use super::trust::{TRIAL_DEPTH, trial_values};
use super::{Buffer, Gpu, Pieces, Product, Stream, View, ViewMut};
use crate::error::Result;
use crate::ops::{Binary, Blend, EqualProducts, Layout, Precision};
use crate::real::Real;

/// `out = alpha * a * b + beta * out + bias`. `bias` is one row, which is added to every row.
pub fn multiply<T: Real>(
    product: Product<T>,
    bias: Option<View<T>>,
    precision: Precision,
    out: ViewMut<T>,
) -> Result<()> {
    let stream = out.buffer.stream();
    if precision != Precision::F16 || T::IS_DOUBLE {
        let tiling = choose_tiling::<T>(&stream.gpu, out.layout);
        return multiply_either_way(product, bias, tiling, out);
    }
    let trial = |tiling, size| half_trial(stream, tiling, size);
    let tiling = stream.trusted(Tiling::half_batch, trial)?;
    with_halves(product, |rounded| {
        multiply_either_way(rounded, bias, tiling, out)
    })
}

/// Calls `multiply` with copies of both sides in f16. In each, the values along the depth are
/// adjacent.
fn with_halves<T: Real>(
    product: Product<T>,
    multiply: impl FnOnce(Product<T, Half>) -> Result<()>,
) -> Result<()> {
    let rows_of_a = Rounded::new(product.a)?;
    let cols_of_b = Rounded::new(product.b.transposed())?;
    multiply(Product {
        blend: product.blend,
        a: rows_of_a.view(),
        b: cols_of_b.view().transposed(),
    })
}

/// Uses cuBLAS if that is installed and preferred, and otherwise the kernel of `tiling`.
fn multiply_either_way<T: Real, Operand: Pod>(
    product: Product<T, Operand>,
    bias: Option<View<T>>,
    tiling: Tiling,
    mut out: ViewMut<T>,
) -> Result<()> {
    let stream = out.buffer.stream().clone();
    let own_kernel = |trial: Product<T, Operand>, spare: ViewMut<T>| {
        multiply_with_own_kernel(trial, None, tiling, spare)
    };
    let may_use_cublas = stream.forced.is_none();
    let gpu = &stream.gpu;
    let cublas_took_it = may_use_cublas && gpu.blas().offer(product, own_kernel, out.reborrow())?;
    if !cublas_took_it {
        return multiply_with_own_kernel(product, bias, tiling, out);
    }
    if let Some(mut bias) = bias {
        bias.layout.rows = out.layout.rows;
        bias.layout.row_stride = 0;
        out.zip(Binary::Add, T::one(), Some(bias))?;
    }
    Ok(())
}

/// Runs the product as a batch of one.
fn multiply_with_own_kernel<T: Real, Operand: Pod>(
    product: Product<T, Operand>,
    bias: Option<View<T>>,
    tiling: Tiling,
    out: ViewMut<T>,
) -> Result<()> {
    let pieces = Pieces::equal(EqualProducts::single(out.layout), tiling);
    pieces.multiply(product, bias, out.buffer)
}

/// Large tiles read each operand half as often, but pay only if every multiprocessor gets one.
fn choose_tiling<T: Real>(gpu: &Gpu, out: Layout) -> Tiling {
    let large = Tiling::large_batch();
    let large_tiles = (out.rows / large.rows) * (out.cols / large.cols);
    if !T::IS_DOUBLE && large_tiles >= gpu.multiprocessors {
        large
    } else {
        Tiling::batch::<T>()
    }
}

/// See [`Stream::trusted`].
fn half_trial(stream: &Stream, tiling: Tiling, size: Tiling) -> Result<Vec<f32>> {
    fn lines_of(buffer: &Buffer<f32>) -> View<'_, f32> {
        let layout = Layout::dense(buffer.len() / TRIAL_DEPTH, TRIAL_DEPTH);
        View { buffer, layout }
    }

    let layout = Layout::dense(size.rows - 1, size.cols - 1);
    let a = stream.upload(&trial_values(layout.rows, 1))?;
    let b = stream.upload(&trial_values(layout.cols, 2))?;
    let product = Product {
        blend: Blend::overwriting(),
        a: lines_of(&a),
        b: lines_of(&b).transposed(),
    };
    let mut out = stream.zeroed(layout.end())?;
    // With splits, none would be deep enough to go round a pipeline.
    let pieces = Pieces::equal(EqualProducts::single(layout), tiling).without_splits();
    with_halves(product, |rounded| pieces.multiply(rounded, None, &mut out))?;
    let mut results = vec![0.0; layout.end()];
    out.read(0, &mut results)?;
    Ok(results)
}
