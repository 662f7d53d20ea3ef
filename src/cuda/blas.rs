//! cuBLAS, if it is installed. It is loaded at run time, and takes the large dense products on
//! which a trial shows it to be faster than our own kernels.
//!
//! cuBLAS stores a matrix column after column, and we store one row after row. So it sees each of
//! our matrices transposed. To get `out = a * b` we ask it for `out^T = b^T * a^T`, which swaps the
//! operands and copies nothing.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

use libloading::Library;

use super::{Product, Stream, ViewMut};
use crate::error::{Result, bail, ensure, error};
use crate::ops::{Blend, Layout, Precision};
use crate::real::Real;
use crate::tuning;

/// The versions whose signatures are declared here, the preferred one first.
const LIBRARY_NAMES: [&str; 2] = crate::os::CUBLAS_LIBRARIES;

// The values that cublas_api.h and library_types.h give to these names.
const CUBLAS_STATUS_SUCCESS: c_int = 0;
const CUBLAS_OP_N: c_int = 0;
const CUBLAS_OP_T: c_int = 1;
const CUDA_R_32F: c_int = 0;
const CUDA_R_64F: c_int = 1;
const CUBLAS_COMPUTE_32F_PEDANTIC: c_int = 69;
const CUBLAS_COMPUTE_64F_PEDANTIC: c_int = 71;
const CUBLAS_COMPUTE_32F_FAST_16F: c_int = 74;
const CUBLAS_GEMM_DEFAULT: c_int = -1;

type Handle = usize;
type Create = unsafe extern "C" fn(handle: *mut Handle) -> c_int;
type Destroy = unsafe extern "C" fn(handle: Handle) -> c_int;
type GemmEx = unsafe extern "C" fn(
    handle: Handle,
    transa: c_int,
    transb: c_int,
    m: c_int,
    n: c_int,
    k: c_int,
    alpha: *const c_void,
    a: u64,
    a_type: c_int,
    lda: c_int,
    b: u64,
    b_type: c_int,
    ldb: c_int,
    beta: *const c_void,
    c: u64,
    c_type: c_int,
    ldc: c_int,
    compute_type: c_int,
    algorithm: c_int,
) -> c_int;

/// A layout in the terms of cuBLAS.
#[derive(Clone, Copy)]
struct BlasLayout {
    operation: c_int,
    leading_dimension: c_int,
}

impl BlasLayout {
    /// `None` if neither the rows nor the columns are adjacent, or the stride needs over 32 bits.
    fn of(layout: Layout) -> Option<Self> {
        if layout.col_stride == 1 && layout.row_stride >= layout.cols {
            Some(Self {
                operation: CUBLAS_OP_N,
                leading_dimension: layout.row_stride.try_into().ok()?,
            })
        } else if layout.transposed().has_adjacent_columns() {
            Some(Self {
                operation: CUBLAS_OP_T,
                leading_dimension: layout.col_stride.try_into().ok()?,
            })
        } else {
            None
        }
    }
}

/// The arithmetic to ask of cuBLAS. Full precision uses its "pedantic" types, which no setting of
/// cuBLAS turns into TF32 or an emulation.
fn compute_type<T: Real>(precision: Precision) -> c_int {
    if T::IS_DOUBLE {
        CUBLAS_COMPUTE_64F_PEDANTIC
    } else if precision == Precision::F16 {
        CUBLAS_COMPUTE_32F_FAST_16F
    } else {
        CUBLAS_COMPUTE_32F_PEDANTIC
    }
}

/// A class of products with similar sizes and the same layouts. One *trial*, which times both
/// cuBLAS and our kernel, decides for the whole class.
#[derive(PartialEq, Eq, Hash)]
struct ProductKind {
    /// Of the rows, the columns and the depth, rounded down.
    log2_sizes: [u32; 3],
    a_operation: c_int,
    b_operation: c_int,
    compute_type: c_int,
}

/// cuBLAS is slow to load, so it is looked for only when the first dense product comes.
#[derive(Default)]
pub struct LazyBlas {
    was_sought: bool,
    found: Option<Blas>,
}

impl LazyBlas {
    /// The library, if it is installed and allowed. The GPU's context must be current on this
    /// thread, since cuBLAS binds to the current one as it starts.
    pub fn get(&mut self) -> Result<Option<&mut Blas>> {
        if !self.was_sought {
            self.found = Blas::load()?;
            self.was_sought = true;
        }
        Ok(self.found.as_mut())
    }
}

pub struct Blas {
    handle: Handle,
    gemm: GemmEx,
    destroy: Destroy,
    /// Whether it takes every product, with no trial.
    is_forced: bool,
    /// The outcome of each trial so far.
    is_faster: HashMap<ProductKind, bool>,
}

impl Blas {
    /// Obeys `JEBENA_CUBLAS`, which may be `never`, or `always` for every dense product.
    fn load() -> Result<Option<Self>> {
        let is_forced = match std::env::var("JEBENA_CUBLAS").as_deref() {
            Ok("never") => return Ok(None),
            Ok("always") => true,
            Ok("") | Err(_) => false,
            Ok(other) => bail!("JEBENA_CUBLAS is {other}, not always or never"),
        };
        let blas = LIBRARY_NAMES
            .into_iter()
            .find_map(|name| Self::open(name, is_forced));
        ensure!(
            blas.is_some() || !is_forced,
            "JEBENA_CUBLAS is always, but no cuBLAS 12 or 13 starts"
        );
        Ok(blas)
    }

    fn open(name: &str, is_forced: bool) -> Option<Self> {
        // SAFETY: the signatures are those of cublas_api.h in both versions. The library is leaked,
        // so its functions stay valid.
        unsafe {
            let library = Box::leak(Box::new(Library::new(name).ok()?));
            let create = *library.get::<Create>(b"cublasCreate_v2").ok()?;
            let gemm = *library.get::<GemmEx>(b"cublasGemmEx").ok()?;
            let destroy = *library.get::<Destroy>(b"cublasDestroy_v2").ok()?;
            let mut handle = 0;
            if create(&mut handle) != CUBLAS_STATUS_SUCCESS {
                return None;
            }
            Some(Self {
                handle,
                gemm,
                destroy,
                is_forced,
                is_faster: HashMap::new(),
            })
        }
    }

    /// Whether cuBLAS should take this product rather than `own_kernel`. The first large product of
    /// each kind is timed both ways, into a spare buffer.
    pub(super) fn is_preferred<T: Real>(
        &mut self,
        stream: &Stream,
        product: Product<T>,
        precision: Precision,
        own_kernel: impl Fn(Product<T>, ViewMut<T>) -> Result<()>,
    ) -> Result<bool> {
        let out = Layout::dense(product.a.layout.rows, product.b.layout.cols);
        let depth = product.a.layout.cols;
        let Some(a) = BlasLayout::of(product.a.layout) else {
            return Ok(false);
        };
        let Some(b) = BlasLayout::of(product.b.layout) else {
            return Ok(false);
        };
        let multiply_adds = out.rows.saturating_mul(out.cols).saturating_mul(depth);
        if multiply_adds == 0 {
            return Ok(false);
        }
        if self.is_forced {
            return Ok(true);
        }
        if multiply_adds < tuning::gpu::MIN_CUBLAS_MULTIPLY_ADDS {
            return Ok(false);
        }

        let kind = ProductKind {
            log2_sizes: [out.rows, out.cols, depth].map(usize::ilog2),
            a_operation: a.operation,
            b_operation: b.operation,
            compute_type: compute_type::<T>(precision),
        };
        if let Some(&is_faster) = self.is_faster.get(&kind) {
            return Ok(is_faster);
        }

        // Without room for a trial, our kernel takes this product and a later one tries again.
        let Ok(mut spare) = stream.zeroed::<T>(out.end()) else {
            return Ok(false);
        };
        let mut spare = ViewMut::new(&mut spare, out);
        let trial = Product {
            blend: Blend {
                alpha: T::one(),
                beta: T::zero(),
            },
            ..product
        };
        let own_time = time_second_run(stream, || own_kernel(trial, spare.reborrow()))?;
        let blas_time =
            time_second_run(stream, || self.multiply(trial, precision, spare.reborrow()));
        let is_faster = blas_time.is_ok_and(|time| time < own_time);
        self.is_faster.insert(kind, is_faster);
        Ok(is_faster)
    }

    /// Queues `out = alpha * a * b + beta * out` on the default stream, which is that of all
    /// matrices.
    pub(super) fn multiply<T: Real>(
        &self,
        product: Product<T>,
        precision: Precision,
        out: ViewMut<T>,
    ) -> Result<()> {
        let rows = out.layout.rows;
        let cols = out.layout.cols;
        let depth = product.a.layout.cols;
        let a = product.a.resized(rows, depth);
        let b = product.b.resized(depth, cols);
        let describe = |layout| {
            BlasLayout::of(layout).ok_or_else(|| error!("a stride does not fit cuBLAS's 32 bits"))
        };
        let a_layout = describe(a.layout)?;
        let b_layout = describe(b.layout)?;
        let out_layout = describe(out.layout)?;
        assert!(
            out.layout.has_adjacent_columns(),
            "a product's output needs adjacent columns"
        );
        let value_type = if T::IS_DOUBLE { CUDA_R_64F } else { CUDA_R_32F };
        // SAFETY: `strided` checks each matrix, in the shape that cuBLAS is told.
        let status = unsafe {
            (self.gemm)(
                self.handle,
                b_layout.operation,
                a_layout.operation,
                cols as c_int,
                rows as c_int,
                depth as c_int,
                (&raw const product.blend.alpha).cast(),
                b.strided().values,
                value_type,
                b_layout.leading_dimension,
                a.strided().values,
                value_type,
                a_layout.leading_dimension,
                (&raw const product.blend.beta).cast(),
                out.as_view().strided().values,
                value_type,
                out_layout.leading_dimension,
                compute_type::<T>(precision),
                CUBLAS_GEMM_DEFAULT,
            )
        };
        ensure!(
            status == CUBLAS_STATUS_SUCCESS,
            "cuBLAS reports status {status}"
        );
        Ok(())
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the handle came from this library, and is not used again.
        unsafe { (self.destroy)(self.handle) };
    }
}

/// How long the work that `queue` puts on the stream takes. A first run loads its code, and so is
/// not timed.
fn time_second_run(stream: &Stream, mut queue: impl FnMut() -> Result<()>) -> Result<Duration> {
    queue()?;
    stream.synchronize()?;
    let start = Instant::now();
    queue()?;
    stream.synchronize()?;
    Ok(start.elapsed())
}
