//! Matrices in buffers. The bounds are checked when one is turned into a kernel's argument.

use bytemuck::Pod;

use super::Buffer;
use super::codes::Strided;
use crate::ops::{Blend, Layout};
use crate::real::Real;

/// A matrix that an operation reads.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub buffer: &'a Buffer<T>,
    pub layout: Layout,
}

/// A matrix that an operation writes.
pub struct ViewMut<'a, T> {
    pub buffer: &'a mut Buffer<T>,
    pub layout: Layout,
}

/// What `out = alpha * a * b + beta * out` reads. With `beta` 0, `out` is never read.
#[derive(Clone, Copy)]
pub struct Product<'a, T, Operand = T> {
    pub blend: Blend<T>,
    pub a: View<'a, Operand>,
    pub b: View<'a, Operand>,
}

impl<T: Pod> View<'_, T> {
    pub(super) fn transposed(self) -> Self {
        Self {
            layout: self.layout.transposed(),
            ..self
        }
    }

    /// The same start and strides, with `rows` and `cols` in place of its own. Callers pass the
    /// shape that a kernel will touch, so that the bounds check covers that.
    pub(super) fn resized(self, rows: usize, cols: usize) -> Self {
        Self {
            layout: self.layout.part(0, rows, 0, cols),
            ..self
        }
    }

    pub(super) fn assert_inside_buffer(self) {
        assert!(
            self.layout.end() <= self.buffer.len(),
            "a view lies outside its buffer"
        );
    }

    /// The view as a kernel's argument. Panics if it lies outside its buffer.
    pub(super) fn strided(self) -> Strided {
        self.assert_inside_buffer();
        Strided {
            values: self.buffer.address(self.layout.start),
            rows: self.layout.rows as u64,
            cols: self.layout.cols as u64,
            row_stride: self.layout.row_stride as u64,
            col_stride: self.layout.col_stride as u64,
        }
    }
}

impl<'a, T: Real> ViewMut<'a, T> {
    pub fn new(buffer: &'a mut Buffer<T>, layout: Layout) -> Self {
        Self { buffer, layout }
    }

    /// The same matrix under a shorter borrow, so that this one can be used again afterwards.
    pub(super) fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.buffer, self.layout)
    }

    pub(super) fn as_view(&self) -> View<'_, T> {
        View {
            buffer: self.buffer,
            layout: self.layout,
        }
    }
}
