//! Checks the products of tensors. A tensor is a stack of matrices: its last two dimensions are
//! those of one matrix, and its *leading* dimensions count the matrices.

use super::compare::{compare, tolerance};
use super::operands::{
    Scales, Transposes, pick, product_at, random_matrix, stored_form, variant_of_case,
};
use crate::error::{Result, ensure};
use crate::matrix::{CuTensor, Device, Matrix, Pairing, Transpose};
use crate::random::Random;
use crate::real::{Real, convert};

struct Variant {
    leading_a: &'static [usize],
    leading_b: &'static [usize],
    pairing: Pairing,
    /// Each side of a matrix is shorter than this.
    side_bound: usize,
}

const VARIANTS: [Variant; 6] = [
    Variant {
        leading_a: &[2, 3],
        leading_b: &[2],
        pairing: Pairing::All,
        side_bound: 20,
    },
    Variant {
        leading_a: &[4],
        leading_b: &[],
        pairing: Pairing::All,
        side_bound: 80,
    },
    Variant {
        leading_a: &[2, 3],
        leading_b: &[2, 3],
        pairing: Pairing::Matching,
        side_bound: 100,
    },
    Variant {
        leading_a: &[50],
        leading_b: &[50],
        pairing: Pairing::Matching,
        side_bound: 4,
    },
    Variant {
        leading_a: &[],
        leading_b: &[3],
        pairing: Pairing::All,
        side_bound: 3,
    },
    Variant {
        leading_a: &[0],
        leading_b: &[2],
        pairing: Pairing::All,
        side_bound: 5,
    },
];

pub const CASES: u64 = VARIANTS.len() as u64 * Transposes::COUNT;

/// A tensor in ordinary memory.
struct Stack {
    leading: Vec<usize>,
    rows: usize,
    cols: usize,
    matrices: Vec<Matrix<f64>>,
}

impl Stack {
    /// Calls `make(rows, cols)` for each matrix.
    fn new(
        leading: &[usize],
        rows: usize,
        cols: usize,
        mut make: impl FnMut(usize, usize) -> Matrix<f64>,
    ) -> Self {
        let count: usize = leading.iter().product();
        Self {
            leading: leading.to_vec(),
            rows,
            cols,
            matrices: (0..count).map(|_| make(rows, cols)).collect(),
        }
    }

    /// Uploads the [`stored_form`] of each matrix.
    fn upload<T: Real>(&self, device: &Device, transpose: Transpose) -> Result<CuTensor<T>> {
        let mut shape = self.leading.clone();
        match transpose {
            Transpose::No => shape.extend([self.rows, self.cols]),
            Transpose::Yes => shape.extend([self.cols, self.rows]),
        }
        let mut values = Vec::new();
        for matrix in &self.matrices {
            values.extend(stored_form(matrix, transpose).into_vec());
        }
        CuTensor::upload(device, &shape, convert(&values))
    }
}

/// Checks `add_mat_mat`, which blends into a tensor, and `product`, which makes a new one.
pub fn products<T: Real>(device: &Device, case: u64) -> Result<()> {
    let random = &mut Random::new(case);
    let transposes = Transposes::of_case(case);
    let variant = variant_of_case(&VARIANTS, case);
    let pairing = variant.pairing;
    let rows = random.below(variant.side_bound);
    let mut cols = random.below(variant.side_bound);
    let depth = random.below(variant.side_bound);
    let scales = Scales::random(random);
    if case.is_multiple_of(3) {
        // Rows of whole SIMD vectors take a path that reads them without packing.
        cols = pick(random, &[4, 8, 16, 32]);
    }
    let leading_out = match pairing {
        Pairing::All => [variant.leading_a, variant.leading_b].concat(),
        Pairing::Matching => variant.leading_a.to_vec(),
    };

    let mut gaussian = |rows, cols| random_matrix(random, rows, cols);
    let a = Stack::new(variant.leading_a, rows, depth, &mut gaussian);
    let b = Stack::new(variant.leading_b, depth, cols, &mut gaussian);
    let initial = Stack::new(&leading_out, rows, cols, |rows, cols| {
        scales.initial_output(random, rows, cols)
    });

    let device_a = a.upload::<T>(device, transposes.a)?;
    let device_b = b.upload(device, transposes.b)?;
    let mut blended = initial.upload(device, Transpose::No)?;
    blended.add_mat_mat(
        T::narrow(scales.alpha),
        (&device_a, transposes.a),
        (&device_b, transposes.b),
        pairing,
        T::narrow(scales.beta),
    )?;
    let fresh = device_a.product(transposes.a, &device_b, transposes.b, pairing)?;
    ensure!(
        fresh.shape() == blended.shape(),
        "the product is a {fresh:?}, not a {blended:?}"
    );

    for (index, initial) in initial.matrices.iter().enumerate() {
        let product = wanted_product(&a, &b, pairing, index);
        let blend = Matrix::from_fn(rows, cols, |row, col| {
            scales.blend(product[(row, col)], initial[(row, col)])
        });
        expect_matrix("CuTensor::add_mat_mat", &blended, index, &blend)?;
        expect_matrix("CuTensor::product", &fresh, index, &product)?;
    }
    Ok(())
}

/// Matrix `index` of the product of two stacks.
fn wanted_product(a: &Stack, b: &Stack, pairing: Pairing, index: usize) -> Matrix<f64> {
    let left = match pairing {
        Pairing::All => &a.matrices[index / b.matrices.len()],
        Pairing::Matching => &a.matrices[index],
    };
    let right = &b.matrices[index % b.matrices.len()];
    Matrix::from_fn(a.rows, b.cols, |row, col| product_at(left, right, row, col))
}

fn expect_matrix<T: Real>(
    what: &str,
    tensor: &CuTensor<T>,
    index: usize,
    wanted: &Matrix<f64>,
) -> Result<()> {
    let got = tensor.matrix(index)?.download()?;
    compare(what, got.as_slice(), wanted.as_slice(), tolerance::<T>())
}
