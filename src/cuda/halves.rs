//! Rounds the sides of a dense product to f16, in the layout that the tensor cores are fed from.

use bytemuck::{Pod, Zeroable};

use super::codes::Strided;
use super::kernels::Module;
use super::stream::Grid;
use super::{Buffer, View};
use crate::error::Result;
use crate::ops::Layout;
use crate::real::Real;

/// The bits of an f16 number.
pub type Half = u16;

/// The values in an asynchronous copy of 16 bytes. Every line of f16 starts at a multiple of this.
pub const HALVES_PER_COPY: usize = 8;

/// The side of the square that one thread block of `round_to_halves` takes.
const SQUARE: usize = 64;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct RoundArgs {
    out: Strided,
    input: Strided,
}
const _: () = assert!(size_of::<RoundArgs>() == 80);

/// A copy of a matrix in f16, row after row.
pub struct Rounded {
    buffer: Buffer<Half>,
    layout: Layout,
}

impl Rounded {
    pub fn new<T: Real>(matrix: View<T>) -> Result<Self> {
        assert!(!T::IS_DOUBLE, "only f32 is rounded to f16");
        let Layout { rows, cols, .. } = matrix.layout;
        let layout = Layout {
            row_stride: cols.next_multiple_of(HALVES_PER_COPY),
            ..Layout::dense(rows, cols)
        };
        let stream = matrix.buffer.stream();
        let rounded = Self {
            buffer: stream.scratch(rows * layout.row_stride)?,
            layout,
        };
        let args = RoundArgs {
            out: rounded.view().strided(),
            input: matrix.strided(),
        };
        let grid = Grid {
            x: rows.div_ceil(SQUARE) * cols.div_ceil(SQUARE),
            y: 1,
        };
        // SAFETY: `strided` checked both matrices, which have one shape.
        unsafe { stream.launch(Module::Halves.kernel("round_to_halves"), grid, args)? };
        Ok(rounded)
    }

    pub fn view(&self) -> View<'_, Half> {
        View {
            buffer: &self.buffer,
            layout: self.layout,
        }
    }
}
