//! Sums in f64, in a fixed order and in a shape that runs on vectors.

use crate::real::Real;

const LANES: usize = 8;

/// The length of a vector with zeros after it, so that loops over it leave no values over.
pub fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

/// Of padded vectors.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; LANES];
    for (a, b) in a
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(b.as_chunks::<LANES>().0)
    {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}

/// Adds `weight * row` for each row. Four go at a time, so that `sum` is passed over less often.
#[inline(always)]
pub fn add_rows<'a, T: Real>(sum: &mut [f64], rows: impl IntoIterator<Item = (f64, &'a [T])>) {
    let (len, mut rows) = (sum.len(), rows.into_iter().fuse());
    while let Some(first) = rows.next() {
        let mut next = || rows.next().unwrap_or((0.0, first.1));
        let [(a, w), (b, x), (c, y), (d, z)] = [first, next(), next(), next()];
        let (w, x, y, z) = (&w[..len], &x[..len], &y[..len], &z[..len]);
        for at in 0..len {
            sum[at] +=
                (a * w[at].widen() + b * x[at].widen()) + (c * y[at].widen() + d * z[at].widen());
        }
    }
}

/// `out += vector * matrix`, with the rows of the matrix as long as `out`, which is padded.
#[inline(always)]
pub fn add_product<T: Real>(out: &mut [f64], vector: &[f64], matrix: &[T]) {
    let (width, (blocks, rest)) = (out.len(), out.as_chunks_mut::<{ 4 * LANES }>());
    let done = width - rest.len();
    for (index, block) in blocks.iter_mut().enumerate() {
        add_columns(block, vector, matrix, width, index * 4 * LANES);
    }
    for (index, block) in rest.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        add_columns(block, vector, matrix, width, done + index * LANES);
    }
}

/// The sums stay in registers.
#[inline(always)]
fn add_columns<T: Real, const N: usize>(
    out: &mut [f64; N],
    vector: &[f64],
    matrix: &[T],
    width: usize,
    first: usize,
) {
    let mut sums = *out;
    for (weight, row) in vector.iter().zip(matrix.chunks_exact(width)) {
        let row = &row[first..][..N];
        for at in 0..N {
            sums[at] += weight * row[at].widen();
        }
    }
    *out = sums;
}
