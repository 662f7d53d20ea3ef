//! One `sgemm` call for each block, on one thread, as Kaldi does it.

use libloading::Library;

use crate::{Contender, Problem, Product, Result};

const ROW_MAJOR: i32 = 101;
const PLAIN: i32 = 111;
const TRANSPOSED: i32 = 112;

type Sgemm = unsafe extern "C" fn(
    i32,
    i32,
    i32,
    i32,
    i32,
    i32,
    f32,
    *const f32,
    i32,
    *const f32,
    i32,
    f32,
    *mut f32,
    i32,
);

pub struct OpenBlas {
    sgemm: Sgemm,
    _library: Library,
}

pub struct Loop<'a> {
    sgemm: Sgemm,
    problem: &'a Problem,
    out: Vec<f32>,
}

impl OpenBlas {
    pub fn open() -> Result<Self> {
        let name =
            std::env::var("OPENBLAS_LIBRARY").unwrap_or_else(|_| "libopenblas.so.0".to_owned());
        // SAFETY: these are the signatures of OpenBLAS with 32-bit integers.
        unsafe {
            let library = Library::new(&name)?;
            library.get::<unsafe extern "C" fn(i32)>(b"openblas_set_num_threads")?(1);
            Ok(Self {
                sgemm: *library.get(b"cblas_sgemm")?,
                _library: library,
            })
        }
    }

    pub fn looping<'a>(&'a self, problem: &'a Problem) -> Loop<'a> {
        let out = if let Product::ByBlocks = problem.product {
            &problem.outputs
        } else {
            &problem.blocks
        };
        Loop {
            sgemm: self.sgemm,
            problem,
            out: out.as_slice().to_vec(),
        }
    }
}

impl Contender for Loop<'_> {
    fn run(&mut self) -> Result<()> {
        let Problem {
            product,
            frames,
            count,
            rows,
            cols,
            ref inputs,
            ref outputs,
            ref blocks,
        } = *self.problem;
        let [m, r, c, input_stride, output_stride] =
            [frames, rows, cols, count * cols, count * rows].map(|size| size as i32);
        for block in 0..count {
            let (input, output) = (
                inputs.as_slice()[block * cols..].as_ptr(),
                outputs.as_slice()[block * rows..].as_ptr(),
            );
            // SAFETY: each matrix lies inside its slice.
            unsafe {
                if let Product::ByBlocks = product {
                    let (weights, out) = (
                        blocks.as_slice()[block * rows * cols..].as_ptr(),
                        self.out[block * rows..].as_mut_ptr(),
                    );
                    (self.sgemm)(
                        ROW_MAJOR,
                        PLAIN,
                        TRANSPOSED,
                        m,
                        r,
                        c,
                        1.0,
                        input,
                        input_stride,
                        weights,
                        c,
                        0.0,
                        out,
                        output_stride,
                    );
                } else {
                    let out = self.out[block * rows * cols..].as_mut_ptr();
                    (self.sgemm)(
                        ROW_MAJOR,
                        TRANSPOSED,
                        PLAIN,
                        r,
                        c,
                        m,
                        1.0,
                        output,
                        output_stride,
                        input,
                        input_stride,
                        0.0,
                        out,
                        c,
                    );
                }
            }
        }
        Ok(())
    }

    fn result(&self) -> Result<Vec<f32>> {
        Ok(self.out.clone())
    }
}
