//! Checks the product of two dense matrices.

use std::ops::Range;

use super::operands::{
    Padded, Scales, Transposes, nearest_f16, product_at, random_matrix, variant_of_case,
};
use crate::error::Result;
use crate::matrix::{CuVector, Device, Matrix, Product, Transpose};
use crate::ops::{Blend, Precision};
use crate::random::Random;
use crate::real::{Real, convert};

/// The ranges that the sizes of a `rows x depth` by `depth x cols` product are drawn from.
struct Variant {
    rows: Range<usize>,
    cols: Range<usize>,
    depth: Range<usize>,
    /// Aims at the path that reads a small `b` where it lies, without packing it. That path needs
    /// rows of whole SIMD vectors, and an alpha of 1.
    is_read_in_place: bool,
}

const fn sizes(rows: Range<usize>, cols: Range<usize>, depth: Range<usize>) -> Variant {
    Variant {
        rows,
        cols,
        depth,
        is_read_in_place: false,
    }
}

const VARIANTS: [Variant; 7] = [
    // Tiny, and often empty.
    sizes(0..3, 0..3, 0..3),
    // Several tiles, with ragged edges.
    sizes(0..150, 0..150, 0..90),
    // Deep.
    sizes(0..20, 0..20, 0..1200),
    // Tall and wide.
    sizes(256..300, 128..200, 0..40),
    // Very deep, with few outputs.
    sizes(0..12, 0..12, 0..20_000),
    // Very wide, with few rows.
    sizes(0..12, 0..1500, 0..400),
    Variant {
        is_read_in_place: true,
        ..sizes(1..40, 1..96, 1..20)
    },
];

pub const CASES: u64 = VARIANTS.len() as u64 * Transposes::COUNT;

/// The f32 values in the widest SIMD vector, that of AVX-512.
const WIDEST_VECTOR: usize = 16;

/// Checks the product in the full precision of `T`.
pub fn product<T: Real>(device: &Device, case: u64) -> Result<()> {
    product_in::<T>(Precision::F32, device, case)
}

/// Checks the product whose operands are rounded to f16 and summed in f32.
pub fn product_in_f16(device: &Device, case: u64) -> Result<()> {
    product_in::<f32>(Precision::F16, device, case)
}

/// Checks a shallow product in f32 whose result has a little more than `side` rows and columns.
#[cfg(feature = "cuda")]
pub fn large_product(device: &Device, side: usize, case: u64) -> Result<()> {
    let variant = sizes(side..side + 40, side..side + 40, 17..24);
    product_of::<f32>(&variant, Precision::F32, device, case)
}

fn product_in<T: Real>(precision: Precision, device: &Device, case: u64) -> Result<()> {
    product_of::<T>(variant_of_case(&VARIANTS, case), precision, device, case)
}

fn product_of<T: Real>(
    variant: &Variant,
    precision: Precision,
    device: &Device,
    case: u64,
) -> Result<()> {
    let random = &mut Random::new(case);
    let transposes = Transposes::of_case(case);
    let rows = draw(random, &variant.rows);
    let mut cols = draw(random, &variant.cols);
    let depth = draw(random, &variant.depth);
    let mut scales = Scales::random(random);
    if variant.is_read_in_place {
        cols = cols.next_multiple_of(WIDEST_VECTOR);
        scales.alpha = 1.0;
    }

    let mut a = random_matrix(random, rows, depth);
    let mut b = random_matrix(random, depth, cols);
    let initial = scales.initial_output(random, rows, cols);
    let device_a = Padded::<T>::new(device, random, &a, transposes.a)?;
    let device_b = Padded::new(device, random, &b, transposes.b)?;
    let mut out = Padded::new(device, random, &initial, Transpose::No)?;

    // Half of the cases add a bias to each row.
    let mut bias = vec![0.0; cols];
    let mut device_bias = None;
    if random.below(2) == 0 {
        bias = random_matrix(random, 1, cols).into_vec();
        device_bias = Some(CuVector::upload(device, &convert(&bias))?);
    }

    let a_view = device_a.view()?;
    let b_view = device_b.view()?;
    let product = Product {
        blend: Blend {
            alpha: T::narrow(scales.alpha),
            beta: T::narrow(scales.beta),
        },
        a: a_view.operand(transposes.a),
        b: b_view.operand(transposes.b),
    };
    out.view_mut()?
        .multiply(product, device_bias.as_ref(), precision)?;

    if precision == Precision::F16 {
        round_to_f16(&mut a);
        round_to_f16(&mut b);
    }
    out.expect("add_mat_mat", |row, col| {
        scales.blend(product_at(&a, &b, row, col), initial[(row, col)]) + bias[col]
    })
}

fn draw(random: &mut Random, range: &Range<usize>) -> usize {
    range.start + random.below(range.len())
}

fn round_to_f16(matrix: &mut Matrix<f64>) {
    for value in matrix.as_mut_slice() {
        *value = nearest_f16(*value as f32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::CuMatrix;

    fn product_on<T: Real>(threads: usize, rows: usize, cols: usize, depth: usize) -> Vec<T> {
        let device = Device::cpu_with_threads(threads).unwrap();
        let mut random = Random::new(0);
        let mut upload = |rows, cols| {
            let matrix = random_matrix(&mut random, rows, cols);
            CuMatrix::upload(&device, &matrix.convert()).unwrap()
        };
        let a = upload(rows, depth);
        let b = upload(depth, cols);
        let mut out = upload(rows, cols);
        let alpha = T::narrow(0.3);
        let beta = T::narrow(0.7);
        out.add_mat_mat(alpha, &a, Transpose::No, &b, Transpose::No, beta)
            .unwrap();
        out.download().unwrap().into_vec()
    }

    #[test]
    fn a_product_does_not_depend_on_the_number_of_threads() {
        for [rows, cols, depth] in [[200, 130, 700], [9, 900, 300], [20, 20, 30_000]] {
            let in_f32 = |threads| product_on::<f32>(threads, rows, cols, depth);
            let in_f64 = |threads| product_on::<f64>(threads, rows, cols, depth);
            assert!(in_f32(1) == in_f32(3), "f32, {rows}x{cols}x{depth}");
            assert!(in_f64(1) == in_f64(3), "f64, {rows}x{cols}x{depth}");
        }
    }
}
