//! Checks the two products of a block-diagonal matrix: one has it as its result, and the other as
//! its right side.

use std::ops::Range;

use super::compare::{compare, tolerance};
use super::operands::{Padded, Scales, Transposes, random_matrix, stored_form, variant_of_case};
use crate::error::{Result, ensure};
use crate::matrix::{CuBlockMatrix, Device, Matrix, Transpose};
use crate::random::Random;
use crate::real::Real;

struct Variant {
    blocks: usize,
    /// The most rows, and the most columns, of one block.
    largest_side: usize,
    /// The dimension of the product that the blocks do not fix is less than this.
    frames_bound: usize,
}

const VARIANTS: [Variant; 6] = [
    Variant {
        blocks: 0,
        largest_side: 1,
        frames_bound: 5,
    },
    Variant {
        blocks: 1,
        largest_side: 1,
        frames_bound: 3,
    },
    Variant {
        blocks: 1,
        largest_side: 140,
        frames_bound: 300,
    },
    Variant {
        blocks: 5000,
        largest_side: 3,
        frames_bound: 4,
    },
    Variant {
        blocks: 12,
        largest_side: 30,
        frames_bound: 140,
    },
    Variant {
        blocks: 4,
        largest_side: 100,
        frames_bound: 70,
    },
];

pub const CASES: u64 = VARIANTS.len() as u64 * Transposes::COUNT;

/// The rows and columns of the whole matrix that one block covers.
struct Place {
    rows: Range<usize>,
    cols: Range<usize>,
}

/// The shape of a block-diagonal matrix.
#[derive(Default)]
struct Diagonal {
    places: Vec<Place>,
    rows: usize,
    cols: usize,
}

impl Diagonal {
    fn random(random: &mut Random, variant: &Variant) -> Self {
        let mut diagonal = Self::default();
        for _ in 0..variant.blocks {
            let top = diagonal.rows;
            let left = diagonal.cols;
            diagonal.rows += 1 + random.below(variant.largest_side);
            diagonal.cols += 1 + random.below(variant.largest_side);
            diagonal.places.push(Place {
                rows: top..diagonal.rows,
                cols: left..diagonal.cols,
            });
        }
        diagonal
    }

    /// Makes each block from its numbers of rows and columns.
    fn blocks(&self, mut make: impl FnMut(usize, usize) -> Matrix<f64>) -> Vec<Matrix<f64>> {
        self.places
            .iter()
            .map(|place| make(place.rows.len(), place.cols.len()))
            .collect()
    }
}

pub fn products<T: Real>(device: &Device, case: u64) -> Result<()> {
    let random = &mut Random::new(case);
    let transposes = Transposes::of_case(case);
    let variant = variant_of_case(&VARIANTS, case);
    let diagonal = Diagonal::random(random, variant);
    let frames = random.below(variant.frames_bound);
    product_into_blocks::<T>(device, random, &diagonal, frames, transposes)?;
    product_by_blocks::<T>(device, random, &diagonal, frames, transposes)
}

/// Uploads the [`stored_form`] of each block.
fn upload<T: Real>(
    device: &Device,
    blocks: &[Matrix<f64>],
    transpose: Transpose,
) -> Result<CuBlockMatrix<T>> {
    let stored = blocks
        .iter()
        .map(|block| stored_form(block, transpose).convert())
        .collect();
    CuBlockMatrix::from_host(device, stored)
}

/// Checks dense times dense, computed only inside the blocks of the result.
fn product_into_blocks<T: Real>(
    device: &Device,
    random: &mut Random,
    diagonal: &Diagonal,
    depth: usize,
    transposes: Transposes,
) -> Result<()> {
    let what = "CuBlockMatrix::add_mat_mat";
    let scales = Scales::random(random);
    let initial = diagonal.blocks(|rows, cols| scales.initial_output(random, rows, cols));
    let a = random_matrix(random, diagonal.rows, depth);
    let b = random_matrix(random, depth, diagonal.cols);
    let device_a = Padded::new(device, random, &a, transposes.a)?;
    let device_b = Padded::new(device, random, &b, transposes.b)?;
    let mut out = upload::<T>(device, &initial, Transpose::No)?;
    out.add_mat_mat(
        T::narrow(scales.alpha),
        &device_a.view()?,
        transposes.a,
        &device_b.view()?,
        transposes.b,
        T::narrow(scales.beta),
    )?;

    let got = out.download()?;
    ensure!(
        got.len() == initial.len(),
        "{what} leaves {} blocks, not {}",
        got.len(),
        initial.len()
    );
    for (index, place) in diagonal.places.iter().enumerate() {
        let wanted = Matrix::from_fn(place.rows.len(), place.cols.len(), |row, col| {
            let product = (0..depth)
                .map(|k| a[(place.rows.start + row, k)] * b[(k, place.cols.start + col)])
                .sum();
            scales.blend(product, initial[index][(row, col)])
        });
        compare(
            what,
            got[index].as_slice(),
            wanted.as_slice(),
            tolerance::<T>(),
        )?;
    }
    Ok(())
}

/// Checks dense times block-diagonal.
fn product_by_blocks<T: Real>(
    device: &Device,
    random: &mut Random,
    diagonal: &Diagonal,
    rows: usize,
    transposes: Transposes,
) -> Result<()> {
    let scales = Scales::random(random);
    let blocks = diagonal.blocks(|rows, cols| random_matrix(random, rows, cols));
    let a = random_matrix(random, rows, diagonal.rows);
    let initial = scales.initial_output(random, rows, diagonal.cols);
    let device_a = Padded::<T>::new(device, random, &a, transposes.a)?;
    let device_b = upload(device, &blocks, transposes.b)?;
    let mut out = Padded::new(device, random, &initial, Transpose::No)?;
    out.view_mut()?.add_mat_block(
        T::narrow(scales.alpha),
        &device_a.view()?,
        transposes.a,
        &device_b,
        transposes.b,
        T::narrow(scales.beta),
    )?;

    out.expect("add_mat_block", |row, col| {
        // Exactly one block has values in this column.
        let index = diagonal
            .places
            .partition_point(|place| place.cols.end <= col);
        let place = &diagonal.places[index];
        let block = &blocks[index];
        let product = (0..block.rows())
            .map(|k| a[(row, place.rows.start + k)] * block[(k, col - place.cols.start)])
            .sum();
        scales.blend(product, initial[(row, col)])
    })
}
