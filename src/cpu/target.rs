//! Loads and stores the sums of a *tile*, the block of outputs that a multiply keeps in registers.
//! The f32, f64 and reduced multiplies share this.
//!
//! A tile starts from zeros, or from the sums that an earlier *slab* (a range of the input columns)
//! left in the output. It ends with the *epilogue*: the work that follows a multiply, such as a
//! bias and a ReLU, done while the sums are still in registers.

use super::simd::{Simd, Vector};
use crate::real::Real;

/// The sums of one tile.
pub type Sums<S, const ROWS: usize, const VECTORS: usize> = [[<S as Simd>::V; VECTORS]; ROWS];

/// `max(sum + bias, floor) * scale + shift + bypass`, of which each part is optional.
///
/// That covers a TDNN-F layer: affine, ReLU, batch normalisation and a residual connection. Each
/// pointer is to the value for the target's first column. In f64 only the bias may be set.
#[derive(Clone, Copy, Default)]
pub struct Epilogue<'a> {
    pub bias: Option<*const f32>,
    pub floor: Option<f32>,
    pub scale: Option<*const f32>,
    pub shift: Option<*const f32>,
    pub bypass: Option<Bypass<'a>>,
}

/// A residual connection: `factor` times the rows of another matrix.
#[derive(Clone, Copy)]
pub struct Bypass<'a> {
    pub factor: f32,
    /// The start of one row for each row of the target.
    pub rows: &'a [*const f32],
    /// Where the target's first column lies in those rows.
    pub column: usize,
}

/// A row of a target that takes only some rows of its band, as a product of `winograd/` does.
#[derive(Clone, Copy)]
pub struct PickedRow {
    /// Its place in the output and in the bypass.
    pub row: usize,
    /// A tile's width of sums, which are added to its own.
    pub shared: *const f32,
}

/// The part of the output that one strip writes: all the rows of a band, by one panel's columns.
///
/// A target is *valid* for an instruction set if it is no wider than a tile of that set, and `cols`
/// floats are writable in each of the `rows` rows of `out`, and readable at each pointer of the
/// epilogue and in each row of its bypass. If rows are picked, that holds for the picked ones, of
/// which there are `rows`.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub out: *mut f32,
    /// The floats from one row of `out` to the next.
    pub stride: usize,
    pub rows: usize,
    pub cols: usize,
    /// Whether to go on from the sums in `out`. Otherwise `out` is not read.
    pub resume: bool,
    pub epilogue: Epilogue<'a>,
    /// `None` if the target's rows are the first `rows` of the output. Only f32 may pick rows.
    pub picked: Option<&'a [PickedRow]>,
}

#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges unroll most reliably"
)]
impl Target<'_> {
    /// The rows of the output that the tile at `first_row` writes.
    #[inline(always)]
    pub fn rows_of_tile<const ROWS: usize>(&self, first_row: usize) -> [usize; ROWS] {
        let mut rows = [0; ROWS];
        if let Some(picked) = self.picked {
            let picked = &picked[first_row..][..ROWS];
            for row in 0..ROWS {
                rows[row] = picked[row].row;
            }
        } else {
            for row in 0..ROWS {
                rows[row] = first_row + row;
            }
        }
        rows
    }

    /// The sums that the tile at `first_row` starts from.
    ///
    /// # Safety
    /// The target is valid, it has `ROWS` rows from `first_row` on, and its columns end in the last
    /// of the `VECTORS` vectors.
    #[inline(always)]
    pub unsafe fn start<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first_row: usize,
    ) -> Sums<S, ROWS, VECTORS> {
        let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
        if self.resume {
            let rows = self.rows_of_tile::<ROWS>(first_row);
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    // SAFETY: the caller's promises.
                    sums[row][vector] = unsafe {
                        let values = self.out.add(rows[row] * self.stride);
                        read_vector::<S, VECTORS>(simd, values, vector, self.cols)
                    };
                }
            }
        }
        sums
    }

    /// Adds to `sums` what [`start`](Self::start) gives, for a multiply that cannot start from
    /// floats.
    ///
    /// # Safety
    /// As for `start`.
    #[inline(always)]
    pub unsafe fn add_start<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first_row: usize,
        sums: &mut Sums<S, ROWS, VECTORS>,
    ) {
        if self.resume {
            let rows = self.rows_of_tile::<ROWS>(first_row);
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    // SAFETY: the caller's promises.
                    let earlier = unsafe {
                        let values = self.out.add(rows[row] * self.stride);
                        read_vector::<S, VECTORS>(simd, values, vector, self.cols)
                    };
                    sums[row][vector] = sums[row][vector] + earlier;
                }
            }
        }
    }

    /// Applies the epilogue to the sums of the tile at `first_row`, and writes them out.
    ///
    /// # Safety
    /// As for [`start`](Self::start).
    #[inline(always)]
    pub unsafe fn finish<S: Simd, T: Real, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first_row: usize,
        mut sums: Sums<S, ROWS, VECTORS>,
    ) {
        let Self {
            out,
            stride,
            cols,
            epilogue,
            ..
        } = *self;
        let rows = self.rows_of_tile::<ROWS>(first_row);

        // Replaces each sum. It is a macro because a closure might be compiled without the
        // instruction set. Rows are the inner loop, so that they share each load of a bias.
        macro_rules! update_sums {
            (|$sum:ident, $row:ident, $vector:ident| $new:expr) => {
                for $vector in 0..VECTORS {
                    for $row in 0..ROWS {
                        let $sum = sums[$row][$vector];
                        sums[$row][$vector] = $new;
                    }
                }
            };
        }

        // SAFETY: the caller's promises.
        unsafe {
            if let Some(picked) = self.picked {
                let picked = picked.as_ptr().add(first_row);
                update_sums!(|sum, row, vector| {
                    sum + simd.read((*picked.add(row)).shared.add(vector * S::LANES))
                });
            }
            if let Some(bias) = epilogue.bias {
                update_sums!(|sum, row, vector| {
                    let bias = read_vector::<S, VECTORS>(simd, bias, vector, cols);
                    if T::IS_DOUBLE {
                        // The multiply-add is the only f64 operation that vectors have.
                        bias.mul_add_doubles(simd.splat_double(1.0), sum)
                    } else {
                        sum + bias
                    }
                });
            }
            if let Some(floor) = epilogue.floor {
                update_sums!(|sum, row, vector| sum.at_least(simd.splat(floor)));
            }
            if let Some(scale) = epilogue.scale {
                update_sums!(|sum, row, vector| {
                    sum * read_vector::<S, VECTORS>(simd, scale, vector, cols)
                });
            }
            if let Some(shift) = epilogue.shift {
                update_sums!(|sum, row, vector| {
                    sum + read_vector::<S, VECTORS>(simd, shift, vector, cols)
                });
            }
            if let Some(bypass) = epilogue.bypass {
                let row_starts = bypass.rows.as_ptr();
                update_sums!(|sum, row, vector| {
                    let values = (*row_starts.add(rows[row])).add(bypass.column);
                    let term = read_vector::<S, VECTORS>(simd, values, vector, cols);
                    term.mul_add(simd.splat(bypass.factor), sum)
                });
            }

            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    let to = out.add(rows[row] * stride + vector * S::LANES);
                    if is_full::<S, VECTORS>(vector, cols) {
                        sums[row][vector].write(to);
                    } else {
                        sums[row][vector].write_first(to, cols - vector * S::LANES);
                    }
                }
            }
        }
    }
}

/// Whether `cols` columns fill this vector of a tile's row. Only the last can be short, so for the
/// others the compiler knows the answer.
#[inline(always)]
fn is_full<S: Simd, const VECTORS: usize>(vector: usize, cols: usize) -> bool {
    vector + 1 < VECTORS || cols == VECTORS * S::LANES
}

/// Reads one vector of a row of `cols` floats. Lanes past the end of the row are zero.
///
/// # Safety
/// `cols` floats are readable at `row`, they end in the last of `VECTORS` vectors, and `vector` is
/// less than `VECTORS`.
#[inline(always)]
unsafe fn read_vector<S: Simd, const VECTORS: usize>(
    simd: S,
    row: *const f32,
    vector: usize,
    cols: usize,
) -> S::V {
    // SAFETY: the caller's promises.
    unsafe {
        let from = row.add(vector * S::LANES);
        if is_full::<S, VECTORS>(vector, cols) {
            simd.read(from)
        } else {
            simd.read_first(from, cols - vector * S::LANES)
        }
    }
}
