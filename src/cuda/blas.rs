//! cuBLAS, if it is installed: loaded at run time, and used for the large plain products on which it is faster.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::time::Instant;

use libloading::Library;

use super::{Buffer, Stream, View};
use crate::error::{Result, bail, ensure, error};
use crate::ops::{Layout, Precision};
use crate::real::Real;

/// Multiply-adds below which a product is not worth a trial.
const LARGE: usize = 1 << 27;

// The values of `cublasOperation_t`, `cudaDataType`, `cublasComputeType_t` and `cublasGemmAlgo_t`.
const AS_IT_IS: c_int = 0;
const TRANSPOSED: c_int = 1;
const REAL_32: c_int = 0;
const REAL_64: c_int = 1;
/// Pedantic, so that no setting or variable turns it into TF32 or an emulation.
const COMPUTE_32_PEDANTIC: c_int = 69;
const COMPUTE_64_PEDANTIC: c_int = 71;
const COMPUTE_32_FAST_16: c_int = 74;
const DEFAULT_ALGORITHM: c_int = -1;

type Handle = usize;
type Scalar = *const c_void;
#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    Scalar, u64, c_int, c_int, u64, c_int, c_int,
    Scalar, u64, c_int, c_int, c_int, c_int,
) -> c_int;

/// What decides a trial: the sizes in powers of two, the transposes, and the kind of arithmetic.
type Kind = ([u32; 3], [c_int; 3]);

pub struct Blas {
    handle: Handle,
    gemm: GemmEx,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    is_forced: bool,
    is_faster: HashMap<Kind, bool>,
}

/// How a matrix in rows looks to cuBLAS, which sees its transpose in columns: the operation, and the leading dimension.
fn describe(layout: Layout) -> Option<(c_int, c_int)> {
    let is_plain = layout.col_stride == 1 && layout.row_stride >= layout.cols;
    let (operation, stride) = if is_plain {
        (AS_IT_IS, layout.row_stride)
    } else {
        (TRANSPOSED, layout.col_stride)
    };
    Some((operation, stride.try_into().ok()?))
}

fn compute_type<T: Real>(precision: Precision) -> c_int {
    match precision {
        _ if T::IS_DOUBLE => COMPUTE_64_PEDANTIC,
        Precision::F16 => COMPUTE_32_FAST_16,
        _ => COMPUTE_32_PEDANTIC,
    }
}

impl Blas {
    /// `JEBENA_CUBLAS` may be `never`, or `always` for every plain product. The stream's context must be current.
    pub(super) fn load() -> Result<Option<Self>> {
        let is_forced = match std::env::var("JEBENA_CUBLAS").as_deref() {
            Ok("never") => return Ok(None),
            Ok("always") => true,
            Ok("") | Err(_) => false,
            Ok(other) => bail!("JEBENA_CUBLAS is {other}, not always or never"),
        };
        let blas = ["libcublas.so.13", "libcublas.so.12"]
            .into_iter()
            .find_map(|name| Self::open(name, is_forced));
        ensure!(
            blas.is_some() || !is_forced,
            "JEBENA_CUBLAS is always, but no cuBLAS 12 or 13 starts"
        );
        Ok(blas)
    }

    fn open(name: &str, is_forced: bool) -> Option<Self> {
        // SAFETY: the signatures are those of cublas_api.h in both versions, and the library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(name).ok()?));
            let create = library
                .get::<unsafe extern "C" fn(*mut Handle) -> c_int>(b"cublasCreate_v2")
                .ok()?;
            let (gemm, destroy) = (
                *library.get(b"cublasGemmEx").ok()?,
                *library.get(b"cublasDestroy_v2").ok()?,
            );
            let mut handle = 0;
            (create(&mut handle) == 0).then(|| Self {
                handle,
                gemm,
                destroy,
                is_forced,
                is_faster: HashMap::new(),
            })
        }
    }

    /// Whether to take this product. The first large one of each kind is timed both ways, into a spare buffer.
    pub(super) fn wins<T: Real>(
        &mut self,
        stream: &Stream,
        precision: Precision,
        (a, b): (View<T>, View<T>),
        ours: impl Fn(&mut Buffer<T>, Layout) -> Result<()>,
    ) -> Result<bool> {
        let sizes = [a.layout.rows, b.layout.cols, a.layout.cols];
        let (Some(left), Some(right), false) =
            (describe(a.layout), describe(b.layout), sizes.contains(&0))
        else {
            return Ok(false);
        };
        if self.is_forced || sizes.into_iter().fold(1, usize::saturating_mul) < LARGE {
            return Ok(self.is_forced);
        }
        let kind = (
            sizes.map(usize::ilog2),
            [left.0, right.0, compute_type::<T>(precision)],
        );
        if let Some(&is_faster) = self.is_faster.get(&kind) {
            return Ok(is_faster);
        }
        let layout = Layout::dense(sizes[0], sizes[1]);
        let Ok(mut spare) = stream.zeroed::<T>(layout.end()) else {
            return Ok(false);
        };
        // The first run of each loads its code.
        let mut second_run = |run: &dyn Fn(&mut Buffer<T>, Layout) -> Result<()>| {
            run(&mut spare, layout).and_then(|()| stream.synchronize())?;
            let start = Instant::now();
            run(&mut spare, layout)
                .and_then(|()| stream.synchronize())
                .map(|()| start.elapsed())
        };
        let own = second_run(&ours)?;
        let theirs = second_run(&|out, layout| {
            self.multiply((T::one(), T::zero()), precision, (a, b), (out, layout))
        });
        Ok(*self
            .is_faster
            .entry(kind)
            .or_insert(theirs.is_ok_and(|theirs| theirs < own)))
    }

    /// Queues `out = alpha * a * b + beta * out` on the default stream, which is that of all matrices.
    pub(super) fn multiply<T: Real>(
        &self,
        (alpha, beta): (T, T),
        precision: Precision,
        (a, b): (View<T>, View<T>),
        (out, layout): (&mut Buffer<T>, Layout),
    ) -> Result<()> {
        let describe = |layout| {
            describe(layout).ok_or_else(|| error!("a stride does not fit cuBLAS's 32 bits"))
        };
        let (left, right, result) = (describe(a.layout)?, describe(b.layout)?, describe(layout)?);
        let [rows, cols, depth] =
            [layout.rows, layout.cols, a.layout.cols].map(|size| size as c_int);
        let [a, b, out] = [
            a,
            b,
            View {
                buffer: out,
                layout,
            },
        ]
        .map(|view| view.strided().values);
        let (real, scalar) = (if T::IS_DOUBLE { REAL_64 } else { REAL_32 }, |value: &T| {
            std::ptr::from_ref(value).cast()
        });
        // SAFETY: the views lie inside their buffers. In columns, the transpose of the result is that of b times that of a.
        #[rustfmt::skip]
        let status = unsafe {
            (self.gemm)(
                self.handle, right.0, left.0, cols, rows, depth,
                scalar(&alpha), b, real, right.1, a, real, left.1,
                scalar(&beta), out, real, result.1, compute_type::<T>(precision), DEFAULT_ALGORITHM,
            )
        };
        ensure!(status == 0, "cuBLAS reports status {status}");
        Ok(())
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the handle came from this library, and is not used again.
        unsafe { (self.destroy)(self.handle) };
    }
}
