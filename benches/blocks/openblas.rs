//! The baseline on the CPU: one `sgemm` call for each block, on one thread, as Kaldi does it.

use anyhow::Result;
use libloading::Library;

use crate::{Contender, Problem, Product, Shape};

// The values that cblas.h gives to these names.
const CBLAS_ROW_MAJOR: i32 = 101;
const CBLAS_NO_TRANS: i32 = 111;
const CBLAS_TRANS: i32 = 112;

type SetNumThreads = unsafe extern "C" fn(threads: i32);

/// `c = alpha * op(a) * op(b) + beta * c`, where `c` is `m` x `n` and the inner dimension is `k`.
type Sgemm = unsafe extern "C" fn(
    order: i32,
    transa: i32,
    transb: i32,
    m: i32,
    n: i32,
    k: i32,
    alpha: f32,
    a: *const f32,
    lda: i32,
    b: *const f32,
    ldb: i32,
    beta: f32,
    c: *mut f32,
    ldc: i32,
);

pub struct OpenBlas {
    sgemm: Sgemm,
    /// Kept loaded for `sgemm`.
    _library: Library,
}

impl OpenBlas {
    pub fn open() -> Result<Self> {
        let name =
            std::env::var("OPENBLAS_LIBRARY").unwrap_or_else(|_| "libopenblas.so.0".to_owned());
        // SAFETY: these are the signatures of OpenBLAS with 32-bit integers.
        unsafe {
            let library = Library::new(&name)?;
            let set_num_threads = library.get::<SetNumThreads>(b"openblas_set_num_threads")?;
            set_num_threads(1);
            Ok(Self {
                sgemm: *library.get(b"cblas_sgemm")?,
                _library: library,
            })
        }
    }

    pub fn call_for_each_block<'a>(&'a self, problem: &'a Problem) -> CallForEachBlock<'a> {
        CallForEachBlock {
            sgemm: self.sgemm,
            problem,
            out: problem.overwritten().as_slice().to_vec(),
        }
    }
}

pub struct CallForEachBlock<'a> {
    sgemm: Sgemm,
    problem: &'a Problem,
    out: Vec<f32>,
}

impl CallForEachBlock<'_> {
    /// The block's columns of the outputs become its columns of the inputs times its transpose.
    fn multiply_by_block(&mut self, block: usize) {
        let Shape { blocks, rows, cols } = self.problem.shape;
        let inputs = &self.problem.inputs.as_slice()[block * cols..];
        let weights = &self.problem.blocks.as_slice()[block * rows * cols..];
        let outputs = &mut self.out[block * rows..];
        // SAFETY: `Problem::new` made the matrices in these shapes, so each lies inside its slice.
        unsafe {
            (self.sgemm)(
                CBLAS_ROW_MAJOR,
                CBLAS_NO_TRANS,
                CBLAS_TRANS,
                self.problem.frames as i32,
                rows as i32,
                cols as i32,
                1.0,
                inputs.as_ptr(),
                (blocks * cols) as i32,
                weights.as_ptr(),
                cols as i32,
                0.0,
                outputs.as_mut_ptr(),
                (blocks * rows) as i32,
            );
        }
    }

    /// The block becomes its columns of the outputs, transposed, times its columns of the inputs.
    fn multiply_into_block(&mut self, block: usize) {
        let Shape { blocks, rows, cols } = self.problem.shape;
        let outputs = &self.problem.outputs.as_slice()[block * rows..];
        let inputs = &self.problem.inputs.as_slice()[block * cols..];
        let gradient = &mut self.out[block * rows * cols..];
        // SAFETY: `Problem::new` made the matrices in these shapes, so each lies inside its slice.
        unsafe {
            (self.sgemm)(
                CBLAS_ROW_MAJOR,
                CBLAS_TRANS,
                CBLAS_NO_TRANS,
                rows as i32,
                cols as i32,
                self.problem.frames as i32,
                1.0,
                outputs.as_ptr(),
                (blocks * rows) as i32,
                inputs.as_ptr(),
                (blocks * cols) as i32,
                0.0,
                gradient.as_mut_ptr(),
                cols as i32,
            );
        }
    }
}

impl Contender for CallForEachBlock<'_> {
    fn run(&mut self) -> Result<()> {
        for block in 0..self.problem.shape.blocks {
            match self.problem.product {
                Product::ByBlocks => self.multiply_by_block(block),
                Product::IntoBlocks => self.multiply_into_block(block),
            }
        }
        Ok(())
    }

    fn result(&self) -> Result<Vec<f32>> {
        Ok(self.out.clone())
    }
}
