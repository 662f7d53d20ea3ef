//! The dense product and both block products.

use super::{Framed, compare, random_matrix, tolerance};
use crate::error::Result;
use crate::matrix::{CuBlockMatrix, CuVector, Device, Matrix, Transpose};
use crate::ops::Precision;
use crate::random::Random;
use crate::real::{Real, convert};

/// Four cases in a row have all transposes.
pub fn transposes(case: u64) -> [Transpose; 2] {
    [1, 2].map(|bit| {
        if case & bit == 0 {
            Transpose::No
        } else {
            Transpose::Yes
        }
    })
}

/// With beta 0 the output starts as NaN, which shows if it is read.
pub struct Scales {
    pub alpha: f64,
    pub beta: f64,
}

impl Scales {
    pub fn new(random: &mut Random) -> Self {
        Self {
            alpha: [1.0, -0.75][random.below(2)],
            beta: [0.0, 1.0, -0.5][random.below(3)],
        }
    }

    pub fn before(&self, random: &mut Random, rows: usize, cols: usize) -> Matrix<f64> {
        if self.beta == 0.0 {
            Matrix::from_fn(rows, cols, |_, _| f64::NAN)
        } else {
            random_matrix(random, rows, cols)
        }
    }

    pub fn after(&self, before: f64, products: impl Iterator<Item = f64>) -> f64 {
        self.alpha * products.sum::<f64>()
            + if self.beta == 0.0 {
                0.0
            } else {
                self.beta * before
            }
    }
}

pub fn dense<T: Real>(device: &Device, case: u64) -> Result<()> {
    dense_in::<T>(Precision::F32, device, case)
}

pub fn halves(device: &Device, case: u64) -> Result<()> {
    dense_in::<f32>(Precision::F16, device, case)
}

fn dense_in<T: Real>(precision: Precision, device: &Device, case: u64) -> Result<()> {
    let (random, [transpose_a, transpose_b]) = (&mut Random::new(case), transposes(case));
    let sizes = [
        [0..3, 0..3, 0..3],
        [0..150, 0..150, 0..90],
        [0..20, 0..20, 0..1200],
        [256..300, 128..200, 0..40],
        [0..12, 0..12, 0..20_000],
        [0..12, 0..1500, 0..400],
        [1..40, 1..96, 1..20],
    ];
    let kind = case as usize / 4 % sizes.len();
    let [rows, mut cols, depth] = sizes[kind]
        .clone()
        .map(|sizes| sizes.start + random.below(sizes.len()));
    let mut scales = Scales::new(random);
    // A small matrix of whole vectors is read where it lies, unless it is scaled.
    if kind == sizes.len() - 1 {
        (cols, scales.alpha) = (cols.next_multiple_of(16), 1.0);
    }
    let (a, b, before) = (
        random_matrix(random, rows, depth),
        random_matrix(random, depth, cols),
        scales.before(random, rows, cols),
    );
    let (left, right) = (
        Framed::<T>::new(device, random, &a, transpose_a)?,
        Framed::new(device, random, &b, transpose_b)?,
    );
    let mut out = Framed::new(device, random, &before, Transpose::No)?;
    let bias = (random.below(2) == 0).then(|| random_matrix(random, 1, cols).into_vec());
    let vector = bias
        .as_ref()
        .map(|bias| CuVector::upload(device, &convert(bias)))
        .transpose()?;
    let factors = (T::narrow(scales.alpha), T::narrow(scales.beta));
    let sides = ((&left.view()?, transpose_a), (&right.view()?, transpose_b));
    out.view_mut()?
        .multiply(factors, vector.as_ref(), precision, sides.0, sides.1)?;
    let round = |x: f64| {
        if precision == Precision::F16 {
            half::f16::from_f32(x as f32).into()
        } else {
            x
        }
    };
    out.expect("add_mat_mat", |row, col| {
        let products = (0..depth).map(|k| round(a[(row, k)]) * round(b[(k, col)]));
        scales.after(before[(row, col)], products) + bias.as_ref().map_or(0.0, |bias| bias[col])
    })
}

pub fn blocks<T: Real>(device: &Device, case: u64) -> Result<()> {
    let random = &mut Random::new(case);
    // How many blocks, the most rows and columns of one, and the most frames.
    let (count, most, frames) = [
        (0, 1, 5),
        (1, 1, 3),
        (1, 140, 300),
        (5000, 3, 4),
        (12, 30, 140),
        (4, 100, 70),
    ][case as usize / 4 % 6];
    let shapes: Vec<_> = (0..count)
        .map(|_| (1 + random.below(most), 1 + random.below(most)))
        .collect();
    let frames = random.below(frames);
    into_blocks::<T>(device, random, &shapes, frames, transposes(case))?;
    by_blocks::<T>(device, random, &shapes, frames, transposes(case))
}

/// The first row and column of each block, and then the size of the whole.
fn corners(shapes: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let mut corners = vec![(0, 0)];
    shapes.iter().enumerate().for_each(|(index, shape)| {
        corners.push((corners[index].0 + shape.0, corners[index].1 + shape.1))
    });
    corners
}

fn upload<T: Real>(device: &Device, blocks: &[Matrix<f64>]) -> Result<CuBlockMatrix<T>> {
    CuBlockMatrix::from_host(device, blocks.iter().map(Matrix::convert).collect())
}

fn into_blocks<T: Real>(
    device: &Device,
    random: &mut Random,
    shapes: &[(usize, usize)],
    depth: usize,
    [transpose_a, transpose_b]: [Transpose; 2],
) -> Result<()> {
    let (corners, scales) = (corners(shapes), Scales::new(random));
    let (rows, cols) = corners[shapes.len()];
    let before: Vec<_> = shapes
        .iter()
        .map(|&(rows, cols)| scales.before(random, rows, cols))
        .collect();
    let (a, b, mut out) = (
        random_matrix(random, rows, depth),
        random_matrix(random, depth, cols),
        upload::<T>(device, &before)?,
    );
    let (left, right) = (
        Framed::new(device, random, &a, transpose_a)?,
        Framed::new(device, random, &b, transpose_b)?,
    );
    out.add_mat_mat(
        T::narrow(scales.alpha),
        &left.view()?,
        transpose_a,
        &right.view()?,
        transpose_b,
        T::narrow(scales.beta),
    )?;
    out.download()?
        .iter()
        .zip(&before)
        .zip(corners)
        .try_for_each(|((got, before), (top, left))| {
            let value = |row, col| {
                scales.after(
                    before[(row, col)],
                    (0..depth).map(|k| a[(top + row, k)] * b[(k, left + col)]),
                )
            };
            compare(
                "CuBlockMatrix::add_mat_mat",
                got.as_slice(),
                Matrix::from_fn(before.rows(), before.cols(), value).as_slice(),
                tolerance::<T>(),
            )
        })
}

fn by_blocks<T: Real>(
    device: &Device,
    random: &mut Random,
    shapes: &[(usize, usize)],
    rows: usize,
    [transpose_a, transpose_b]: [Transpose; 2],
) -> Result<()> {
    let (corners, scales) = (corners(shapes), Scales::new(random));
    let (depth, cols) = corners[shapes.len()];
    let blocks: Vec<_> = shapes
        .iter()
        .map(|&(rows, cols)| random_matrix(random, rows, cols))
        .collect();
    let stored = if transpose_b == Transpose::Yes {
        blocks.iter().map(Matrix::transposed).collect()
    } else {
        blocks.clone()
    };
    let (a, before) = (
        random_matrix(random, rows, depth),
        scales.before(random, rows, cols),
    );
    let (left, mut out) = (
        Framed::<T>::new(device, random, &a, transpose_a)?,
        Framed::new(device, random, &before, Transpose::No)?,
    );
    out.view_mut()?.add_mat_block(
        T::narrow(scales.alpha),
        &left.view()?,
        transpose_a,
        &upload(device, &stored)?,
        transpose_b,
        T::narrow(scales.beta),
    )?;
    out.expect("add_mat_block", |row, col| {
        let index = corners.partition_point(|corner| corner.1 <= col) - 1;
        let (block, (top, left)) = (&blocks[index], corners[index]);
        scales.after(
            before[(row, col)],
            (0..block.rows()).map(|k| a[(row, top + k)] * block[(k, col - left)]),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::CuMatrix;

    #[test]
    fn a_product_does_not_depend_on_the_number_of_threads() {
        fn product<T: Real>(threads: usize, [rows, cols, depth]: [usize; 3]) -> Vec<T> {
            let (device, mut random) = (Device::cpu_with_threads(threads).unwrap(), Random::new(0));
            let mut upload = |rows, cols| {
                CuMatrix::upload(&device, &random_matrix(&mut random, rows, cols).convert())
            };
            let [a, b, mut out] =
                [upload(rows, depth), upload(depth, cols), upload(rows, cols)].map(Result::unwrap);
            out.add_mat_mat(
                T::narrow(0.3),
                &a,
                Transpose::No,
                &b,
                Transpose::No,
                T::narrow(0.7),
            )
            .unwrap();
            out.download().unwrap().into_vec()
        }
        for sizes in [[200, 130, 700], [9, 900, 300], [20, 20, 30_000]] {
            assert!(product::<f32>(1, sizes) == product::<f32>(3, sizes));
            assert!(product::<f64>(1, sizes) == product::<f64>(3, sizes));
        }
    }
}
