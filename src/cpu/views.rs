//! How kernels see their operands: borrowed memory, and where the rows lie in it.
//!
//! [`View`] and [`Inputs`] do not guarantee that their rows are in bounds. Their fields are public,
//! every read through them is checked, and a kernel that takes raw pointers from them checks the
//! whole range first. [`RowsMut`] does guarantee it. Unsafe code relies on that, so its fields are
//! private.

use crate::ops::{Layout, Tap};

/// A strided matrix in a buffer.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub values: &'a [T],
    pub layout: Layout,
}

impl<'a, T: Copy> View<'a, T> {
    /// # Panics
    /// Unless the columns are adjacent.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [T] {
        assert!(self.layout.col_stride == 1, "the columns must be adjacent");
        &self.values[self.layout.at(row, 0)..][..self.layout.cols]
    }

    #[inline(always)]
    pub fn get(&self, row: usize, col: usize) -> T {
        self.values[self.layout.at(row, col)]
    }

    /// The `rows` by `cols` submatrix whose first element is at `row` and `col`.
    #[inline(always)]
    pub(super) fn part(self, row: usize, rows: usize, col: usize, cols: usize) -> Self {
        Self {
            values: self.values,
            layout: self.layout.part(row, rows, col, cols),
        }
    }

    #[inline(always)]
    pub(super) fn transposed(self) -> Self {
        Self {
            values: self.values,
            layout: self.layout.transposed(),
        }
    }

    /// Whether every element of the layout lies inside `values`.
    #[inline]
    pub(super) fn is_in_bounds(&self) -> bool {
        self.layout.is_empty() || last_index(self.layout) < self.values.len()
    }
}

/// Where the last element of a layout that is not empty lies. The arithmetic saturates, since an
/// index that had wrapped around could pass a bounds check.
#[inline]
fn last_index(layout: Layout) -> usize {
    let down = (layout.rows - 1).saturating_mul(layout.row_stride);
    let across = (layout.cols - 1).saturating_mul(layout.col_stride);
    layout.start.saturating_add(down).saturating_add(across)
}

/// The rows that a kernel writes.
///
/// Row `r` is `values[r * stride..][..cols]`. Every row lies inside `values`, and no two overlap.
/// The multiplies rely on that to write through raw pointers.
pub struct RowsMut<'a, T = f32> {
    values: &'a mut [T],
    rows: usize,
    cols: usize,
    stride: usize,
}

impl<'a, T> RowsMut<'a, T> {
    /// The rows that `layout` describes in `buffer`. A layout with no columns gives no rows.
    ///
    /// # Panics
    /// If the rows leave the buffer or overlap, or the columns of a row are not adjacent.
    #[inline]
    pub fn new(buffer: &'a mut [T], layout: Layout) -> Self {
        if layout.is_empty() {
            return Self {
                values: &mut [],
                rows: 0,
                cols: layout.cols,
                stride: layout.row_stride,
            };
        }
        assert!(
            layout.cols == 1 || layout.col_stride == 1,
            "the columns of an output must be adjacent"
        );
        assert!(
            layout.rows == 1 || layout.row_stride >= layout.cols,
            "the rows of an output must not overlap"
        );
        Self {
            values: &mut buffer[layout.start..=last_index(layout)],
            rows: layout.rows,
            cols: layout.cols,
            // A single row may come with any stride, but `bands` needs one that spans it.
            stride: layout.row_stride.max(layout.cols),
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The number of values from the start of one row to the start of the next.
    #[inline(always)]
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub(super) fn row(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.stride..][..self.cols]
    }

    /// The `N` rows from `first` on, borrowed together.
    #[inline(always)]
    pub(super) fn rows_from<const N: usize>(&mut self, first: usize) -> [&mut [T]; N] {
        let mut rows = self.values[first * self.stride..].chunks_mut(self.stride);
        std::array::from_fn(|_| &mut rows.next().unwrap_or_default()[..self.cols])
    }

    /// Where the rows lie in [`as_mut_slice`](Self::as_mut_slice).
    pub(super) fn layout(&self) -> Layout {
        Layout {
            row_stride: self.stride,
            ..Layout::dense(self.rows, self.cols)
        }
    }

    /// The same rows under a shorter borrow, for a function that takes them by value.
    pub(super) fn reborrow(&mut self) -> RowsMut<'_, T> {
        RowsMut {
            values: self.values,
            rows: self.rows,
            cols: self.cols,
            stride: self.stride,
        }
    }

    /// The memory from the first row's first element on, with the gaps between the rows.
    pub(super) fn as_mut_slice(&mut self) -> &mut [T] {
        self.values
    }

    /// Cuts the rows into *bands* of `height` rows, which threads can write independently. The last
    /// band may have fewer. Each comes with the index of its first row, as from `enumerate`.
    ///
    /// # Panics
    /// If `height` is zero.
    pub fn bands(self, height: usize) -> impl ExactSizeIterator<Item = (usize, RowsMut<'a, T>)> {
        assert!(height > 0, "a band needs at least one row");
        let Self {
            values,
            rows,
            cols,
            stride,
        } = self;
        // The stride can be zero only if there are no rows, and so no values to cut.
        let band_len = height.saturating_mul(stride).max(1);
        values
            .chunks_mut(band_len)
            .enumerate()
            .map(move |(index, values)| {
                let first_row = index * height;
                let band = RowsMut {
                    values,
                    rows: height.min(rows - first_row),
                    cols,
                    stride,
                };
                (first_row, band)
            })
    }
}

/// The memory that a step may read, addressed by offsets into the whole working memory.
///
/// A step reads and writes the same buffer. Rust allows that only for parts that do not overlap, so
/// this holds the parts below and above the output.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    below: &'a [f32],
    above: &'a [f32],
    /// The offset of `above` in the working memory.
    above_start: usize,
}

impl<'a> Sources<'a> {
    /// All of `memory`, for a step whose output lies elsewhere.
    pub fn whole(memory: &'a [f32]) -> Self {
        Self {
            below: memory,
            above: &[],
            above_start: usize::MAX,
        }
    }

    /// Splits `memory` into what a step may read and the `output` that it writes.
    pub fn around(memory: &'a mut [f32], output: Layout) -> (Self, RowsMut<'a>) {
        let (rest, above) = memory.split_at_mut(output.end());
        let (below, output_values) = rest.split_at_mut(output.start);
        let sources = Self {
            below,
            above,
            above_start: output.end(),
        };
        let rows = RowsMut::new(output_values, Layout { start: 0, ..output });
        (sources, rows)
    }

    /// The `len` values at `offset`. Panics if they reach into the output or leave the memory.
    #[inline(always)]
    fn get(&self, offset: usize, len: usize) -> &'a [f32] {
        if offset < self.above_start {
            &self.below[offset..][..len]
        } else {
            &self.above[offset - self.above_start..][..len]
        }
    }
}

/// The rows that a kernel reads.
///
/// Each output row reads one row through each [`Tap`], and a table of offsets says which. So frames
/// are spliced without a copy. With frames of 40 values, and taps at times -1 and +1:
///
/// ```text
/// offsets = [ 0,  40,  80,     tap 0: frames 0, 1 and 2
///            80, 120, 160]     tap 1: frames 2, 3 and 4       pitch = 3
/// ```
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub sources: Sources<'a>,
    pub taps: &'a [Tap],
    /// Tap `t` of output row `r` reads the row that starts at `offsets[t * pitch + r]`.
    pub offsets: &'a [u32],
    /// The entries of `offsets` from one tap's first row to the next tap's.
    pub pitch: usize,
    /// For a layer of `winograd/`, whether each output row is the first of its pair (0) or the
    /// second (1). Otherwise it may be empty.
    pub phases: &'a [u32],
}

impl<'a> Inputs<'a> {
    /// The columns that `tap` reads for output row `row`.
    #[inline(always)]
    pub fn row(&self, tap: usize, row: usize) -> &'a [f32] {
        let Tap { column, width, .. } = self.taps[tap];
        self.sources
            .get(self.offset(tap, row) as usize + column, width)
    }

    /// Where the row starts that `tap` reads for output row `row`.
    #[inline(always)]
    pub fn offset(&self, tap: usize, row: usize) -> u32 {
        self.offsets[tap * self.pitch + row]
    }

    /// The inputs of a band that begins at output row `count`.
    pub fn skip_rows(self, count: usize) -> Self {
        Self {
            offsets: &self.offsets[count..],
            phases: self.phases.get(count..).unwrap_or_default(),
            ..self
        }
    }

    /// The first `count` taps.
    pub fn take_taps(self, count: usize) -> Self {
        Self {
            taps: &self.taps[..count],
            ..self
        }
    }

    /// All but the first `count` taps.
    pub fn skip_taps(self, count: usize) -> Self {
        // If rows were skipped and no tap is left, the table ends before this point.
        let offsets = self.offsets.get(count * self.pitch..).unwrap_or_default();
        Self {
            taps: &self.taps[count..],
            offsets,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(rows: usize, cols: usize, row_stride: usize, col_stride: usize) -> Layout {
        Layout {
            start: 0,
            rows,
            cols,
            row_stride,
            col_stride,
        }
    }

    #[test]
    #[should_panic(expected = "must be adjacent")]
    fn an_output_that_repeats_a_column_is_refused() {
        RowsMut::new(&mut [0.0f32; 8], layout(1, 100, 100, 0));
    }

    #[test]
    #[should_panic(expected = "must not overlap")]
    fn an_output_whose_rows_overlap_is_refused() {
        RowsMut::new(&mut [0.0f32; 8], layout(3, 4, 2, 1));
    }

    #[test]
    fn a_layout_whose_end_wraps_around_is_out_of_bounds() {
        let values = [0.0f32; 8];
        let fits = |layout| {
            View {
                values: &values,
                layout,
            }
            .is_in_bounds()
        };
        assert!(fits(layout(2, 4, 4, 1)));
        assert!(!fits(layout(2, 4, 5, 1)));
        assert!(!fits(layout(3, 4, usize::MAX / 2 + 1, 1)));
    }

    #[test]
    fn a_single_row_is_one_band_whatever_its_stride() {
        let mut values = [1.0f32, 2.0, 3.0];
        let mut bands = RowsMut::new(&mut values, layout(1, 3, 0, 1)).bands(1);
        assert_eq!(bands.len(), 1);
        let (_, mut band) = bands.next().unwrap();
        assert_eq!(band.row(0), [1.0, 2.0, 3.0]);
    }
}
