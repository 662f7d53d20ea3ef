//! The products of a sparse matrix, which `kernels/sparse.cu` computes.
//!
//! A sparse matrix is stored by *lines*, and here those are its rows. If they are its columns, the
//! caller transposes the whole product.

use bytemuck::{Pod, Zeroable};

use super::codes::{Blend, Strided};
use super::kernels::Module;
use super::{Buffer, Product, Stream, View, ViewMut};
use crate::error::Result;
use crate::ops;
use crate::real::Real;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Entry {
    col: u32,
    position: u32,
}
const _: () = assert!(size_of::<Entry>() == 8);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SparseRows {
    starts: u64,
    entries: u64,
    values: u64,
}
const _: () = assert!(size_of::<SparseRows>() == 24);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SparseByDenseArgs {
    out: Strided,
    sparse: SparseRows,
    dense: Strided,
    blend: Blend,
}
const _: () = assert!(size_of::<SparseByDenseArgs>() == 120);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SparseFromDenseArgs {
    out: SparseRows,
    a: Strided,
    b: Strided,
    blend: Blend,
}
const _: () = assert!(size_of::<SparseFromDenseArgs>() == 120);

/// An [`ops::SparseLines`] on the device: where a sparse matrix has elements, without their values.
pub struct SparseLines {
    starts: Buffer<u32>,
    entries: Buffer<Entry>,
    rows: usize,
    /// One past the largest column of any entry.
    col_end: usize,
    /// One past the largest position of any entry.
    position_end: usize,
}

impl SparseLines {
    pub fn new(stream: &Stream, lines: &ops::SparseLines) -> Result<Self> {
        let entries: &[Entry] = bytemuck::cast_slice(&lines.entries);
        let is_in_table = |&start: &u32| start as usize <= entries.len();
        assert!(
            !lines.starts.is_empty() && lines.starts.iter().all(is_in_table),
            "a line lies outside its entries"
        );
        let mut col_end = 0;
        let mut position_end = 0;
        for entry in entries {
            col_end = col_end.max(entry.col as usize + 1);
            position_end = position_end.max(entry.position as usize + 1);
        }
        Ok(Self {
            starts: stream.upload(&lines.starts)?,
            entries: stream.upload(entries)?,
            rows: lines.count(),
            col_end,
            position_end,
        })
    }

    /// The matrix as a kernel's argument. Panics if there are too few `values`.
    fn with_values<T: Real>(&self, values: Option<&Buffer<T>>) -> SparseRows {
        assert!(
            values.is_none_or(|values| self.position_end <= values.len()),
            "an entry lies outside its values"
        );
        SparseRows {
            starts: self.starts.address(0),
            entries: self.entries.address(0),
            values: values.map_or(0, |values| values.address(0)),
        }
    }
}

/// `out = alpha * sparse * dense + beta * out`, where `sparse` is made of `lines` and `values`.
/// Without values, each of its elements is 1.
pub fn multiply_sparse<T: Real>(
    blend: ops::Blend<T>,
    lines: &SparseLines,
    values: Option<&Buffer<T>>,
    dense: View<T>,
    out: ViewMut<T>,
) -> Result<()> {
    let cols = out.layout.cols;
    let args = SparseByDenseArgs {
        out: out.as_view().resized(lines.rows, cols).strided(),
        sparse: lines.with_values(values),
        dense: dense.resized(lines.col_end, cols).strided(),
        blend: blend.into(),
    };
    let stream = out.buffer.stream();
    let kernel = Module::Sparse.kernel_for::<T>("sparse_by_dense");
    // SAFETY: `strided` and `with_values` checked all buffers as far as the entries reach.
    unsafe { stream.launch(kernel, stream.grid_for_elements(lines.rows * cols), args) }
}

/// `values = alpha * a * b^T + beta * values`, at the elements that `lines` lists. Note that `b` is
/// transposed: it has a row for each column of the sparse matrix.
pub fn multiply_into_sparse<T: Real>(
    product: Product<T>,
    lines: &SparseLines,
    values: &mut Buffer<T>,
) -> Result<()> {
    let depth = product.a.layout.cols;
    let args = SparseFromDenseArgs {
        out: lines.with_values(Some(values)),
        a: product.a.resized(lines.rows, depth).strided(),
        b: product.b.resized(lines.col_end, depth).strided(),
        blend: product.blend.into(),
    };
    let stream = values.stream();
    let kernel = Module::Sparse.kernel_for::<T>("sparse_from_dense");
    // SAFETY: `strided` and `with_values` checked all buffers as far as the entries reach.
    unsafe { stream.launch(kernel, stream.grid_for_warps(values.len()), args) }
}
