//! How kernels see their operands.

use crate::ops::{Layout, Tap};

/// A strided matrix in a buffer.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub values: &'a [T],
    pub layout: Layout,
}

impl<T: Copy> View<'_, T> {
    #[inline(always)]
    pub fn get(&self, row: usize, col: usize) -> T {
        self.values[self.layout.at(row, col)]
    }

    pub fn with(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }
}

/// The rows that a kernel writes.
pub struct RowsMut<'a, T = f32> {
    values: &'a mut [T],
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
}

impl<'a, T> RowsMut<'a, T> {
    /// `layout` has adjacent columns.
    pub fn new(buffer: &'a mut [T], layout: Layout) -> Self {
        let values = if layout.is_empty() {
            &mut []
        } else {
            &mut buffer[layout.start..layout.end()]
        };
        Self {
            values,
            rows: if layout.is_empty() { 0 } else { layout.rows },
            cols: layout.cols,
            stride: layout.row_stride,
        }
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.stride..][..self.cols]
    }

    #[inline(always)]
    pub fn rows_from<const N: usize>(&mut self, first: usize) -> [&mut [T]; N] {
        let mut rows = self.values[first * self.stride..].chunks_mut(self.stride);
        std::array::from_fn(|_| &mut rows.next().unwrap_or_default()[..self.cols])
    }

    /// Where the rows lie in [`as_mut_slice`](Self::as_mut_slice).
    pub fn layout(&self) -> Layout {
        Layout {
            row_stride: self.stride,
            ..Layout::dense(self.rows, self.cols)
        }
    }

    pub fn reborrow(&mut self) -> RowsMut<'_, T> {
        RowsMut {
            values: self.values,
            rows: self.rows,
            cols: self.cols,
            stride: self.stride,
        }
    }

    /// From the first element of the first row to the last of the last.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.values
    }

    /// Cuts into bands of `height` rows, each with the index of its first.
    pub fn bands(self, height: usize) -> impl ExactSizeIterator<Item = (usize, RowsMut<'a, T>)> {
        let Self {
            values,
            rows,
            cols,
            stride,
        } = self;
        values
            .chunks_mut((height * stride).max(1))
            .enumerate()
            .map(move |(index, values)| {
                let first = index * height;
                (
                    first,
                    RowsMut {
                        values,
                        rows: height.min(rows - first),
                        cols,
                        stride,
                    },
                )
            })
    }
}

/// The working memory on both sides of the rows being written.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    low: &'a [f32],
    high: &'a [f32],
    high_start: usize,
}

impl<'a> Sources<'a> {
    pub fn whole(memory: &'a [f32]) -> Self {
        Self {
            low: memory,
            high: &[],
            high_start: usize::MAX,
        }
    }

    pub fn around(memory: &'a mut [f32], output: Layout) -> (Self, RowsMut<'a>) {
        let (rest, high) = memory.split_at_mut(output.end());
        let (low, rows) = rest.split_at_mut(output.start);
        (
            Self {
                low,
                high,
                high_start: output.end(),
            },
            RowsMut::new(rows, Layout { start: 0, ..output }),
        )
    }

    #[inline(always)]
    pub fn get(&self, offset: usize, len: usize) -> &'a [f32] {
        if offset < self.high_start {
            &self.low[offset..][..len]
        } else {
            &self.high[offset - self.high_start..][..len]
        }
    }
}

/// The rows that a kernel reads.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub sources: Sources<'a>,
    pub taps: &'a [Tap],
    /// Tap `t` of output row `r` reads the row that starts at `offsets[t * pitch + r]`.
    pub offsets: &'a [u32],
    pub pitch: usize,
}

impl<'a> Inputs<'a> {
    #[inline(always)]
    pub fn row(&self, tap: usize, row: usize) -> &'a [f32] {
        let Tap { column, width, .. } = self.taps[tap];
        self.sources.get(
            self.offsets[tap * self.pitch + row] as usize + column,
            width,
        )
    }

    pub fn skip_rows(self, count: usize) -> Self {
        Self {
            offsets: &self.offsets[count..],
            ..self
        }
    }

    pub fn skip_taps(self, count: usize) -> Self {
        Self {
            taps: &self.taps[count..],
            offsets: self.offsets.get(count * self.pitch..).unwrap_or_default(),
            ..self
        }
    }
}
