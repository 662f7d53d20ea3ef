//! cuBLAS, if it is installed. It is loaded at run time, and takes the large dense products on
//! which a trial shows it to be faster than our own kernels.
//!
//! cuBLAS stores a matrix column after column, and we store one row after row. So it sees each of
//! our matrices transposed. To get `out = a * b` we ask it for `out^T = b^T * a^T`, which swaps the
//! operands and copies nothing.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use libloading::Library;

use super::context::Context;
use super::halves::Half;
use super::{Product, Stream, ViewMut};
use crate::error::{Result, bail, ensure, error};
use crate::ops::{Blend, Layout};
use crate::os::CUBLAS_LIBRARIES;
use crate::real::Real;
use crate::tuning;

// The values that cublas_api.h and library_types.h give to these names.
const CUBLAS_STATUS_SUCCESS: c_int = 0;
const CUBLAS_OP_N: c_int = 0;
const CUBLAS_OP_T: c_int = 1;
const CUDA_R_32F: c_int = 0;
const CUDA_R_64F: c_int = 1;
const CUDA_R_16F: c_int = 2;
const CUBLAS_COMPUTE_32F: c_int = 68;
const CUBLAS_COMPUTE_32F_PEDANTIC: c_int = 69;
const CUBLAS_COMPUTE_64F_PEDANTIC: c_int = 71;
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

/// What cuBLAS calls f16, f32 or f64.
fn value_type<Value>() -> c_int {
    match size_of::<Value>() {
        size if size == size_of::<Half>() => CUDA_R_16F,
        size if size == size_of::<f32>() => CUDA_R_32F,
        _ => CUDA_R_64F,
    }
}

/// The arithmetic to ask of cuBLAS. Full precision uses its "pedantic" types, which no setting of
/// cuBLAS turns into TF32 or an emulation.
fn compute_type<Operand>() -> c_int {
    match value_type::<Operand>() {
        CUDA_R_16F => CUBLAS_COMPUTE_32F,
        CUDA_R_32F => CUBLAS_COMPUTE_32F_PEDANTIC,
        _ => CUBLAS_COMPUTE_64F_PEDANTIC,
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

impl ProductKind {
    /// `None` if cuBLAS cannot take the layout of a side.
    fn of<T, Operand>(product: Product<T, Operand>) -> Option<Self> {
        let a = product.a.layout;
        let b = product.b.layout;
        Some(Self {
            log2_sizes: [a.rows, b.cols, a.cols].map(|size| size.max(1).ilog2()),
            a_operation: BlasLayout::of(a)?.operation,
            b_operation: BlasLayout::of(b)?.operation,
            compute_type: compute_type::<Operand>(),
        })
    }
}

/// Which products cuBLAS gets, as `JEBENA_CUBLAS` says.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    Never,
    WhereFaster,
    Always,
}

impl Policy {
    fn from_environment() -> Result<Self> {
        match std::env::var("JEBENA_CUBLAS").as_deref() {
            Ok("never") => Ok(Self::Never),
            Ok("always") => Ok(Self::Always),
            Ok("") | Err(_) => Ok(Self::WhereFaster),
            Ok(other) => bail!("JEBENA_CUBLAS is {other}, not always or never"),
        }
    }
}

/// cuBLAS takes long to load, and much memory. So it is looked for only when a product comes that
/// it might get.
pub(super) struct LazyBlas {
    context: Arc<Context>,
    /// Read at the first product.
    policy: Option<Policy>,
    was_sought: bool,
    found: Option<Blas>,
}

impl LazyBlas {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            policy: None,
            was_sought: false,
            found: None,
        }
    }

    /// Computes the product with cuBLAS if that is installed and preferred to `own_kernel`, and says
    /// whether it did.
    pub fn offer<T: Real, Operand: Pod>(
        &mut self,
        product: Product<T, Operand>,
        own_kernel: impl Fn(Product<T, Operand>, ViewMut<T>) -> Result<()>,
        out: ViewMut<T>,
    ) -> Result<bool> {
        let policy = match self.policy {
            Some(policy) => policy,
            None => *self.policy.insert(Policy::from_environment()?),
        };
        let outputs = out.layout.element_count();
        let multiply_adds = outputs.saturating_mul(product.a.layout.cols);
        let is_large_enough = match policy {
            Policy::Never => false,
            Policy::WhereFaster => multiply_adds >= tuning::gpu::MIN_CUBLAS_MULTIPLY_ADDS,
            Policy::Always => multiply_adds > 0,
        };
        let Some(kind) = ProductKind::of(product).filter(|_| is_large_enough) else {
            return Ok(false);
        };

        // cuBLAS works in whichever context is current.
        let _current = self.context.make_current()?;
        if !self.was_sought {
            self.found = CUBLAS_LIBRARIES
                .into_iter()
                .find_map(|name| Blas::open(name, &self.context));
            self.was_sought = true;
        }
        let Some(blas) = &mut self.found else {
            ensure!(
                policy != Policy::Always,
                "JEBENA_CUBLAS is always, but no cuBLAS 12 or 13 starts"
            );
            return Ok(false);
        };
        let is_preferred = policy == Policy::Always || blas.is_faster(kind, product, own_kernel)?;
        if is_preferred {
            blas.multiply(product, out)?;
        }
        Ok(is_preferred)
    }
}

struct Blas {
    handle: Handle,
    context: Arc<Context>,
    gemm: GemmEx,
    destroy: Destroy,
    /// The outcome of each trial so far.
    is_faster: HashMap<ProductKind, bool>,
}

impl Blas {
    fn open(name: &str, context: &Arc<Context>) -> Option<Self> {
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
                context: context.clone(),
                is_faster: HashMap::new(),
            })
        }
    }

    /// Whether cuBLAS is faster than `own_kernel` on this kind of product. The first of each kind is
    /// timed both ways, into a spare buffer.
    fn is_faster<T: Real, Operand: Pod>(
        &mut self,
        kind: ProductKind,
        product: Product<T, Operand>,
        own_kernel: impl Fn(Product<T, Operand>, ViewMut<T>) -> Result<()>,
    ) -> Result<bool> {
        if let Some(&is_faster) = self.is_faster.get(&kind) {
            return Ok(is_faster);
        }

        let stream = product.a.buffer.stream();
        let out = Layout::dense(product.a.layout.rows, product.b.layout.cols);
        // Without room for a trial, our kernel takes this product and a later one tries again.
        let Ok(mut spare) = stream.scratch::<T>(out.end()) else {
            return Ok(false);
        };
        let mut spare = ViewMut::new(&mut spare, out);
        let trial = Product {
            blend: Blend::overwriting(),
            ..product
        };
        let own_time = time_second_run(stream, || own_kernel(trial, spare.reborrow()))?;
        let blas_time = time_second_run(stream, || self.multiply(trial, spare.reborrow()));
        let is_faster = blas_time.is_ok_and(|time| time < own_time);
        self.is_faster.insert(kind, is_faster);
        Ok(is_faster)
    }

    /// Queues `out = alpha * a * b + beta * out` on the default stream, which is that of all
    /// matrices.
    fn multiply<T: Real, Operand: Pod>(
        &self,
        product: Product<T, Operand>,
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
                value_type::<Operand>(),
                b_layout.leading_dimension,
                a.strided().values,
                value_type::<Operand>(),
                a_layout.leading_dimension,
                (&raw const product.blend.beta).cast(),
                out.as_view().strided().values,
                value_type::<T>(),
                out_layout.leading_dimension,
                compute_type::<Operand>(),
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
        self.context.free(|| {
            // SAFETY: the handle came from this library, and is not used again.
            unsafe { (self.destroy)(self.handle) };
            Ok(())
        });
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
