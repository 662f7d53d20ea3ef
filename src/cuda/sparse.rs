//! Launches the kernels of `kernels/sparse.cu`. The callers check the shapes.

use bytemuck::{Pod, Zeroable};

use super::codes::{Strided, typed};
use super::driver::WARP;
use super::{Buffer, Stream, View};
use crate::error::Result;
use crate::ops::{self, Layout};
use crate::real::Real;

pub struct SparseLines {
    starts: Buffer<u32>,
    entries: Buffer<[u32; 2]>,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Args {
    starts: u64,
    entries: u64,
    values: u64,
    sides: [Strided; 2],
    alpha: f64,
    beta: f64,
}

impl SparseLines {
    pub fn new(stream: &Stream, lines: &ops::SparseLines) -> Result<Self> {
        Ok(Self {
            starts: stream.upload(&lines.starts)?,
            entries: stream.upload(&lines.entries)?,
        })
    }

    fn launch<T: Real>(
        &self,
        (name, threads): (&'static str, usize),
        (alpha, beta): (T, T),
        values: Option<&Buffer<T>>,
        sides: [View<T>; 2],
    ) -> Result<()> {
        let args = Args {
            starts: self.starts.address(0),
            entries: self.entries.address(0),
            values: values.map_or(0, |values| values.address(0)),
            sides: sides.map(View::strided),
            alpha: alpha.widen(),
            beta: beta.widen(),
        };
        let stream = self.starts.stream();
        // SAFETY: the views lie inside their buffers, and the indexes were checked against the shapes.
        unsafe { stream.launch(typed::<T>(name), stream.grid_for(threads), args) }
    }
}

/// `out = alpha * sparse * dense + beta * out`
pub fn multiply_sparse<T: Real>(
    scales: (T, T),
    (values, lines): (Option<&Buffer<T>>, &SparseLines),
    dense: View<T>,
    (out, layout): (&mut Buffer<T>, Layout),
) -> Result<()> {
    lines.launch(
        ("sparse_by_dense", layout.rows * layout.cols),
        scales,
        values,
        [
            View {
                buffer: out,
                layout,
            },
            dense,
        ],
    )
}

/// `values = alpha * a * b^T + beta * values`
pub fn multiply_into_sparse<T: Real>(
    scales: (T, T),
    (a, b): (View<T>, View<T>),
    (values, lines): (&mut Buffer<T>, &SparseLines),
) -> Result<()> {
    lines.launch(
        ("sparse_from_dense", values.len() * WARP),
        scales,
        Some(values),
        [a, b],
    )
}
