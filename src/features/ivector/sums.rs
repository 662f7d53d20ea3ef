//! The inner loops of the estimate: sums in f64.
//!
//! The compiler may not reorder a floating-point sum, and so cannot put a plain one on vectors.
//! These loops spell out several independent sums. Their order is fixed, so the result is the same
//! with every instruction set.

use crate::real::Real;

/// The f64 values in the widest vector.
const LANES: usize = 8;
/// The columns that [`add_product`] sums at once. Four vectors keep the adder busy, since each
/// addition must wait for the previous one of its own column.
const WIDE_BLOCK: usize = 4 * LANES;

/// The length of a vector once it is *padded*: extended with zeros to whole groups of lanes.
pub fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

/// The dot product of two padded vectors.
#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let (left_groups, _) = left.as_chunks::<LANES>();
    let (right_groups, _) = right.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left_group, right_group) in left_groups.iter().zip(right_groups) {
        for lane in 0..LANES {
            sums[lane] += left_group[lane] * right_group[lane];
        }
    }
    let even_lanes = (sums[0] + sums[4]) + (sums[2] + sums[6]);
    let odd_lanes = (sums[1] + sums[5]) + (sums[3] + sums[7]);
    even_lanes + odd_lanes
}

/// `sum += weight * values`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f64], weight: f64, values: &[f64]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += weight * value;
    }
}

/// One term of [`add_rows`].
#[derive(Clone, Copy)]
pub struct WeightedRow<'a> {
    pub weight: f64,
    pub values: &'a [f32],
}

impl WeightedRow<'_> {
    /// The first `len` values. Knowing the length lets the compiler drop a loop's bounds checks.
    #[inline(always)]
    fn truncated(self, len: usize) -> Self {
        Self {
            weight: self.weight,
            values: &self.values[..len],
        }
    }

    #[inline(always)]
    fn at(self, index: usize) -> f64 {
        self.weight * f64::from(self.values[index])
    }
}

/// Adds each weighted row to `sum`. It takes four rows at a time, to pass over `sum` less often.
#[inline(always)]
pub fn add_rows<'a>(sum: &mut [f64], rows: impl Iterator<Item = WeightedRow<'a>>) {
    let len = sum.len();
    let mut rows = rows.fuse();
    while let Some(first) = rows.next() {
        let first = first.truncated(len);
        // A last group of fewer than four is filled with rows that add nothing.
        let filler = WeightedRow {
            weight: 0.0,
            ..first
        };
        let second = rows.next().unwrap_or(filler).truncated(len);
        let third = rows.next().unwrap_or(filler).truncated(len);
        let fourth = rows.next().unwrap_or(filler).truncated(len);
        #[expect(clippy::needless_range_loop, reason = "the index serves five slices")]
        for index in 0..len {
            let first_pair = first.at(index) + second.at(index);
            let second_pair = third.at(index) + fourth.at(index);
            sum[index] += first_pair + second_pair;
        }
    }
}

/// `out += vector * matrix`. `out` is padded, and each row of the matrix is as long as it.
#[inline(always)]
pub fn add_product<T: Real>(out: &mut [f64], vector: &[f64], matrix: &[T]) {
    let width = out.len();
    let (wide_blocks, rest) = out.as_chunks_mut::<WIDE_BLOCK>();
    let rest_start = width - rest.len();
    let (narrow_blocks, _) = rest.as_chunks_mut::<LANES>();
    for (index, block) in wide_blocks.iter_mut().enumerate() {
        add_columns(block, vector, matrix, width, index * WIDE_BLOCK);
    }
    for (index, block) in narrow_blocks.iter_mut().enumerate() {
        add_columns(block, vector, matrix, width, rest_start + index * LANES);
    }
}

/// [`add_product`] for `COLUMNS` columns of a matrix that is `width` wide. They are few enough that
/// their sums stay in registers while all rows go by.
#[inline(always)]
fn add_columns<T: Real, const COLUMNS: usize>(
    out: &mut [f64; COLUMNS],
    vector: &[f64],
    matrix: &[T],
    width: usize,
    first_column: usize,
) {
    let mut sums = *out;
    for (weight, row) in vector.iter().zip(matrix.chunks_exact(width)) {
        let row = &row[first_column..][..COLUMNS];
        for column in 0..COLUMNS {
            sums[column] += weight * row[column].widen();
        }
    }
    *out = sums;
}
