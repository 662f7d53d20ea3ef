//! Launches the element, row and column kernels of `kernels/dense.cu`.

use bytemuck::{Pod, Zeroable};

use super::Buffer;
use super::codes::{self, Strided, typed};
use super::driver::WARP;
use crate::error::Result;
use crate::ops::{Binary, Layout, Unary};
use crate::real::Real;

/// A strided matrix in a buffer.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub buffer: &'a Buffer<T>,
    pub layout: Layout,
}

impl<T: Real> View<'_, T> {
    pub(super) fn strided(self) -> Strided {
        let Layout {
            start,
            rows,
            cols,
            row_stride,
            col_stride,
        } = self.layout;
        assert!(
            self.layout.end() <= self.buffer.len(),
            "a view lies outside its buffer"
        );
        let [rows, cols, row_stride, col_stride] =
            [rows, cols, row_stride, col_stride].map(|size| size as u64);
        Strided {
            values: self.buffer.address(start),
            rows,
            cols,
            row_stride,
            col_stride,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Args {
    out: Strided,
    input: Strided,
    indexes: u64,
    code: i64,
    first: f64,
    second: f64,
}

/// The matrix to be written. The operations are those of the same names on the CPU; their caller checks the shapes.
pub struct Dense<'a, T>(pub &'a mut Buffer<T>, pub Layout);

impl<T: Real> Dense<'_, T> {
    fn launch(self, name: &'static str, threads: usize, args: Args) -> Result<()> {
        let (stream, out) = (
            self.0.stream(),
            View {
                buffer: self.0,
                layout: self.1,
            }
            .strided(),
        );
        // SAFETY: the views lie inside their buffers, and have the shapes that the kernel assumes.
        unsafe {
            stream.launch(
                typed::<T>(name),
                stream.grid_for(threads),
                Args { out, ..args },
            )
        }
    }

    fn for_each_element(self, name: &'static str, args: Args) -> Result<()> {
        let elements = self.1.rows * self.1.cols;
        self.launch(name, elements, args)
    }

    pub fn map(self, function: Unary) -> Result<()> {
        let (code, first, second) = codes::unary(function);
        self.for_each_element(
            "dense_map",
            Args {
                code: code.into(),
                first: first.into(),
                second: second.into(),
                ..Args::default()
            },
        )
    }

    pub fn zip(self, op: Binary, scale: T, other: Option<View<T>>) -> Result<()> {
        let input = other.map(View::strided).unwrap_or_default();
        self.for_each_element(
            "dense_zip",
            Args {
                input,
                code: codes::binary(op).into(),
                first: scale.widen(),
                ..Args::default()
            },
        )
    }

    pub fn softmax(self, log: bool) -> Result<()> {
        let threads = self.1.rows * WARP;
        self.launch(
            "dense_softmax",
            threads,
            Args {
                code: log.into(),
                ..Args::default()
            },
        )
    }

    pub fn row_sums(self, alpha: T, input: View<T>, beta: T) -> Result<()> {
        let args = Args {
            input: input.strided(),
            first: alpha.widen(),
            second: beta.widen(),
            ..Args::default()
        };
        self.launch("dense_row_sums", input.layout.rows * WARP, args)
    }

    pub fn gather(self, indexes: &[u32], of_rows: bool, input: View<T>) -> Result<()> {
        let indexes = self.0.stream().upload(indexes)?;
        let args = Args {
            input: input.strided(),
            indexes: indexes.address(0),
            code: of_rows.into(),
            ..Args::default()
        };
        self.for_each_element("dense_gather", args)
    }
}
