//! The element, row and column operations of a matrix, which `kernels/dense.cu` computes. They are
//! those of the same names on the CPU.

use bytemuck::{Pod, Zeroable};

use super::codes::{self, Blend, Function, Strided};
use super::kernels::Module;
use super::stream::Grid;
use super::{View, ViewMut};
use crate::error::Result;
use crate::ops::{self, Binary, Unary};
use crate::real::Real;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct MapArgs {
    out: Strided,
    function: Function,
    padding: u32,
}
const _: () = assert!(size_of::<MapArgs>() == 56);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct ZipArgs {
    out: Strided,
    other: Strided,
    op: i64,
    scale: f64,
}
const _: () = assert!(size_of::<ZipArgs>() == 96);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SoftmaxArgs {
    out: Strided,
    take_log: u64,
}
const _: () = assert!(size_of::<SoftmaxArgs>() == 48);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct RowSumsArgs {
    out: Strided,
    input: Strided,
    blend: Blend,
}
const _: () = assert!(size_of::<RowSumsArgs>() == 96);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct GatherArgs {
    out: Strided,
    input: Strided,
    indexes: u64,
    of_rows: u64,
}
const _: () = assert!(size_of::<GatherArgs>() == 96);

impl<T: Real> ViewMut<'_, T> {
    /// `self = function(self)`
    pub fn map(self, function: Unary) -> Result<()> {
        let args = MapArgs {
            out: self.as_view().strided(),
            function: function.into(),
            padding: 0,
        };
        // SAFETY: `strided` checked the one matrix that the kernel touches.
        unsafe { self.launch("dense_map", self.element_grid(), args) }
    }

    /// `self = self <op> scale * other`, element by element. `None` stands for a matrix of ones.
    pub fn zip(self, op: Binary, scale: T, other: Option<View<T>>) -> Result<()> {
        let other = match other {
            Some(other) => other.resized(self.layout.rows, self.layout.cols).strided(),
            None => Strided::default(),
        };
        let args = ZipArgs {
            out: self.as_view().strided(),
            other,
            op: codes::binary(op).into(),
            scale: scale.widen(),
        };
        // SAFETY: `strided` checked both matrices, in the shape of `self`.
        unsafe { self.launch("dense_zip", self.element_grid(), args) }
    }

    /// Replaces each row with its softmax, or with the log of that.
    pub fn softmax(self, take_log: bool) -> Result<()> {
        assert!(
            self.layout.has_adjacent_columns(),
            "a softmax needs adjacent columns"
        );
        let args = SoftmaxArgs {
            out: self.as_view().strided(),
            take_log: take_log.into(),
        };
        let grid = self.buffer.stream().grid_for_warps(self.layout.rows);
        // SAFETY: `strided` checked the matrix, and its columns are adjacent as the kernel assumes.
        unsafe { self.launch("dense_softmax", grid, args) }
    }

    /// `self = alpha * sums + beta * self`, where `self` is one row with a column for each row of
    /// `input`.
    pub fn row_sums(self, blend: ops::Blend<T>, input: View<T>) -> Result<()> {
        let args = RowSumsArgs {
            out: self.as_view().resized(1, input.layout.rows).strided(),
            input: input.strided(),
            blend: blend.into(),
        };
        let grid = self.buffer.stream().grid_for_warps(input.layout.rows);
        // SAFETY: `strided` checked the input, and that there is room for each row's sum.
        unsafe { self.launch("dense_row_sums", grid, args) }
    }

    /// Row `i` becomes row `indexes[i]` of `input`. Without `of_rows`, the same for columns.
    pub fn gather(self, indexes: &[u32], of_rows: bool, input: View<T>) -> Result<()> {
        if self.layout.is_empty() {
            return Ok(());
        }
        let index_end = indexes.iter().max().map_or(0, |&last| last as usize + 1);
        let input = if of_rows {
            assert_eq!(indexes.len(), self.layout.rows, "one index for each row");
            input.resized(index_end, self.layout.cols)
        } else {
            assert_eq!(indexes.len(), self.layout.cols, "one index for each column");
            input.resized(self.layout.rows, index_end)
        };
        let indexes = self.buffer.stream().upload(indexes)?;
        let args = GatherArgs {
            out: self.as_view().strided(),
            input: input.strided(),
            indexes: indexes.address(0),
            of_rows: of_rows.into(),
        };
        // SAFETY: `strided` checked the output, and the input as far as the largest index.
        unsafe { self.launch("dense_gather", self.element_grid(), args) }
    }

    fn element_grid(&self) -> Grid {
        let elements = self.layout.element_count();
        self.buffer.stream().grid_for_elements(elements)
    }

    /// # Safety
    /// As for [`Stream::launch`](super::Stream::launch).
    unsafe fn launch(&self, name: &'static str, grid: Grid, args: impl Pod) -> Result<()> {
        let kernel = Module::Dense.kernel_for::<T>(name);
        // SAFETY: the caller's promise.
        unsafe { self.buffer.stream().launch(kernel, grid, args) }
    }
}
