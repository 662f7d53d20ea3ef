//! The product of two dense matrices, shared among threads.
//!
//! As a rule each thread takes a band of the output's rows. A product with few rows is cut into
//! *parts* instead: by its columns or, if it has few of those too, along its *depth*, the inner
//! dimension that is summed over.

use std::ops::Range;

use super::{Cpu, RowsMut, View, gemm, memory};
use crate::error::Result;
use crate::ops::{Blend, Layout, Precision};
use crate::real::Real;
use crate::tuning;

/// The operands of `out = alpha * a * b + beta * out + bias`.
#[derive(Clone, Copy)]
pub struct Product<'a, T> {
    pub a: View<'a, T>,
    pub b: View<'a, T>,
    pub blend: Blend<T>,
    /// One term for each column of the output.
    pub bias: Option<&'a [T]>,
}

/// Computes `product` into `out`, in the arithmetic of `T`.
///
/// With [`Precision::F16`] both matrices are first rounded to f16, as a GPU's tensor cores round
/// them. The other precisions make no difference.
pub fn multiply<T: Real>(
    cpu: &Cpu,
    product: Product<T>,
    precision: Precision,
    out: RowsMut<T>,
) -> Result<()> {
    if precision != Precision::F16 {
        return share_product(cpu, product, out);
    }
    let a_values = rounded_to_f16(product.a.values);
    let b_values = rounded_to_f16(product.b.values);
    let rounded = Product {
        a: View {
            values: &a_values,
            ..product.a
        },
        b: View {
            values: &b_values,
            ..product.b
        },
        ..product
    };
    share_product(cpu, rounded, out)
}

fn rounded_to_f16<T: Real>(values: &[T]) -> Vec<T> {
    let round = |value: &T| {
        let half = half::f16::from_f32(value.widen() as f32);
        T::narrow(half.to_f32().into())
    };
    values.iter().map(round).collect()
}

/// Chooses how the threads divide the product, and runs it.
fn share_product<T: Real>(cpu: &Cpu, product: Product<T>, out: RowsMut<T>) -> Result<()> {
    let rows = out.rows();
    let cols = out.cols();
    let depth = product.a.layout.cols;
    if let Some(parts) = cut_into_parts(cpu, rows, cols, depth) {
        return multiply_in_parts(cpu, product, &parts, out);
    }

    let band_height = cpu.rows_per_thread(rows, (rows * cols).saturating_mul(depth));
    if band_height < rows && cols >= tuning::MIN_COLUMNS_PACKED_BY_ALL_THREADS {
        // The threads pack each slab of `b` together, and then all read it. So they wait for each
        // other twice for each slab, which is quick only if the caller is a thread of their pool.
        return cpu.pool()?.install(|| {
            gemm::multiply(
                cpu.isa,
                Some(cpu),
                product,
                out,
                &mut gemm::Scratch::default(),
            )
        });
    }
    // Each thread packs its own copy of `b`, and waits for no other.
    cpu.for_each(out.bands(band_height), |(first_row, band)| {
        let a = product.a.part(first_row, band.rows(), 0, depth);
        let product = Product { a, ..product };
        gemm::multiply(cpu.isa, None, product, band, &mut gemm::Scratch::default())
    })
}

/// Some of a product's columns, summed over some of its depth.
struct Part {
    cols: Range<usize>,
    depths: Range<usize>,
}

impl Part {
    /// Whether this is the first part of its columns, which brings in `beta * out` and the bias.
    fn is_first(&self) -> bool {
        self.depths.start == 0
    }
}

/// The parts of a product that has too few rows to share by bands. `None` for any other product.
fn cut_into_parts(cpu: &Cpu, rows: usize, cols: usize, depth: usize) -> Option<Vec<Part>> {
    const FEW: usize = tuning::MAX_SHORT_SIDE;
    if rows == 0 || cols == 0 || rows > FEW {
        return None;
    }

    // A cut along the depth changes the rounding. So it follows from the shape alone, and never
    // from the number of threads.
    if cols <= FEW && depth >= 2 * tuning::MIN_PART_DEPTH {
        let part_depth = tuning::MIN_PART_DEPTH.max(depth / tuning::MAX_DEPTH_PARTS);
        let parts = ranges(depth, part_depth).map(|depths| Part {
            cols: 0..cols,
            depths,
        });
        return Some(parts.collect());
    }

    if cols > FEW && cpu.threads > 1 && rows * cols * depth >= tuning::MIN_SHARED_MULTIPLY_ADDS {
        let part_width = cols.div_ceil(cpu.threads).next_multiple_of(FEW);
        let parts = ranges(cols, part_width).map(|cols| Part {
            cols,
            depths: 0..depth,
        });
        return Some(parts.collect());
    }
    None
}

/// Cuts `0..len` into ranges of `size`, of which the last may be shorter.
fn ranges(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len)
        .step_by(size)
        .map(move |start| start..len.min(start + size))
}

/// Computes each part into a buffer of its own, and then adds up the buffers in order.
fn multiply_in_parts<T: Real>(
    cpu: &Cpu,
    product: Product<T>,
    parts: &[Part],
    mut out: RowsMut<T>,
) -> Result<()> {
    let rows = out.rows();
    let mut buffers = Vec::with_capacity(parts.len());
    for part in parts {
        let mut buffer: Vec<T> = memory::zeroed(rows * part.cols.len())?;
        if part.is_first() && !product.blend.beta.is_zero() {
            for (row, values) in buffer.chunks_exact_mut(part.cols.len()).enumerate() {
                values.copy_from_slice(&out.row(row)[part.cols.clone()]);
            }
        }
        buffers.push(buffer);
    }

    cpu.for_each(parts.iter().zip(&mut buffers), |(part, buffer)| {
        let Part { cols, depths } = part;
        let bias = if part.is_first() { product.bias } else { None };
        let product = Product {
            a: product.a.part(0, rows, depths.start, depths.len()),
            b: product
                .b
                .part(depths.start, depths.len(), cols.start, cols.len()),
            blend: product.blend,
            bias: bias.map(|bias| &bias[cols.clone()]),
        };
        let out = RowsMut::new(buffer, Layout::dense(rows, cols.len()));
        gemm::multiply(cpu.isa, None, product, out, &mut gemm::Scratch::default())
    })?;

    for (part, buffer) in parts.iter().zip(&buffers) {
        for (row, terms) in buffer.chunks_exact(part.cols.len()).enumerate() {
            let sums = &mut out.row(row)[part.cols.clone()];
            if part.is_first() {
                sums.copy_from_slice(terms);
            } else {
                for (sum, &term) in sums.iter_mut().zip(terms) {
                    *sum += term;
                }
            }
        }
    }
    Ok(())
}
