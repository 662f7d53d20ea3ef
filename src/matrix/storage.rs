//! The memory behind a matrix, and the calls that send a dense operation to the CPU or to a GPU.
//!
//! An operation runs on the device of the storage that it writes, and fails if an operand is
//! elsewhere. Its caller has checked the shapes. `out` is always the part of the storage to write.

use std::borrow::{Borrow, BorrowMut, Cow};
use std::fmt;
use std::sync::OnceLock;

use super::arithmetic::{Axis, Shape, check_product, shape};
use super::{Backend, Device, Matrix};
use crate::cpu::memory;
use crate::cpu::{self, Cpu, RowsMut};
#[cfg(feature = "cuda")]
use crate::cuda::{self, Buffer, ViewMut};
use crate::error::Result;
#[cfg(feature = "cuda")]
use crate::error::{Error, error};
use crate::ops::{Binary, Blend, EqualProducts, Layout, Placement, Precision, Unary};
use crate::real::Real;

/// The memory that a [`CuMatrix`](super::CuMatrix) owns and its views borrow.
pub struct Storage<T> {
    pub(super) device: Device,
    pub(super) values: Values<T>,
}

impl<T> fmt::Debug for Storage<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "storage on {}", self.device)
    }
}

/// Values in ordinary memory if the device is the CPU, and otherwise in the GPU's memory.
pub(crate) enum Values<T> {
    Host(Vec<T>),
    #[cfg(feature = "cuda")]
    Gpu(Buffer<T>),
}

impl<T> Values<T> {
    /// The values, if they are in ordinary memory.
    pub fn into_host(self) -> Option<Vec<T>> {
        match self {
            Self::Host(values) => Some(values),
            #[cfg(feature = "cuda")]
            Self::Gpu(_) => None,
        }
    }
}

/// Memory that can be read: that of a matrix, or of any view.
pub trait Readable<T>: Borrow<Storage<T>> {}
impl<T, S: Borrow<Storage<T>>> Readable<T> for S {}

/// Memory that can be written: that of a matrix, or of a mutable view.
pub trait Writable<T>: BorrowMut<Storage<T>> {}
impl<T, S: BorrowMut<Storage<T>>> Writable<T> for S {}

/// A matrix that an operation reads. A transpose is already part of its layout.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a, T> {
    pub storage: &'a Storage<T>,
    pub layout: Layout,
}

/// What `out = alpha * a * b + beta * out` reads.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a, T> {
    pub blend: Blend<T>,
    pub a: Operand<'a, T>,
    pub b: Operand<'a, T>,
}

impl<T: Real> Product<'_, T> {
    /// The product for a kernel on the GPU `device`. Fails if a side is elsewhere.
    #[cfg(feature = "cuda")]
    pub fn on_gpu(&self, device: &Device) -> Result<cuda::Product<'_, T>> {
        Ok(cuda::Product {
            a: self.a.on_gpu(device)?,
            b: self.b.on_gpu(device)?,
            blend: self.blend,
        })
    }

    /// Fails unless the two sides can be multiplied into a result of the shape `out`.
    pub fn check_fits(&self, out: Shape) -> Result<()> {
        check_product(out, shape(self.a.layout), shape(self.b.layout))
    }
}

/// A storage that an operation writes, in the terms of its back end.
pub(super) enum Place<'a, T> {
    Cpu {
        device: &'a Device,
        cpu: &'a Cpu,
        values: &'a mut [T],
    },
    #[cfg(feature = "cuda")]
    Gpu {
        device: &'a Device,
        buffer: &'a mut Buffer<T>,
    },
}

impl<'a, T: Real> Operand<'a, T> {
    /// Other elements of the same storage.
    pub fn with(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub fn transposed(self) -> Self {
        self.with(self.layout.transposed())
    }

    #[cfg(feature = "cuda")]
    fn wrong_device(self, result_device: &Device) -> Error {
        error!(
            "an operand is on {}, but the result is on {result_device}",
            self.storage.device
        )
    }

    /// The operand for a CPU kernel, whose result is on `device`. Fails if it is on a GPU.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn on_host(self, device: &Device) -> Result<cpu::View<'a, T>> {
        match &self.storage.values {
            Values::Host(values) => Ok(cpu::View {
                values,
                layout: self.layout,
            }),
            #[cfg(feature = "cuda")]
            Values::Gpu(_) => Err(self.wrong_device(device)),
        }
    }

    /// The operand for a kernel on the GPU `device`. Fails if it is on the CPU or on another GPU.
    #[cfg(feature = "cuda")]
    pub fn on_gpu(self, device: &Device) -> Result<cuda::View<'a, T>> {
        match &self.storage.values {
            Values::Gpu(buffer) if self.storage.device == *device => Ok(cuda::View {
                buffer,
                layout: self.layout,
            }),
            _ => Err(self.wrong_device(device)),
        }
    }

    /// A copy in ordinary memory, without the gaps between rows.
    pub fn download(self) -> Result<Matrix<T>> {
        let layout = self.layout;
        if layout.is_empty() {
            return Matrix::new(layout.rows, layout.cols, Vec::new());
        }
        // A GPU sends everything from the first element to the last in one transfer, gaps included.
        let span: Cow<[T]> = match &self.storage.values {
            Values::Host(values) => Cow::Borrowed(&values[layout.start..]),
            #[cfg(feature = "cuda")]
            Values::Gpu(buffer) => {
                let mut transferred = memory::zeroed(layout.end() - layout.start)?;
                buffer.read(layout.start, &mut transferred)?;
                Cow::Owned(transferred)
            }
        };
        let span = &span[..];
        Ok(Matrix::from_fn(layout.rows, layout.cols, |row, col| {
            span[layout.at(row, col) - layout.start]
        }))
    }
}

impl<T: Real> Storage<T> {
    pub(super) fn zeroed(device: &Device, len: usize) -> Result<Self> {
        let values = match device.backend() {
            Backend::Cpu(_) => Values::Host(memory::zeroed(len)?),
            #[cfg(feature = "cuda")]
            Backend::Gpu(stream) => Values::Gpu(stream.zeroed(len)?),
        };
        Ok(Self {
            device: device.clone(),
            values,
        })
    }

    /// Moves `values` to `device`.
    pub(super) fn new(device: &Device, values: Vec<T>) -> Result<Self> {
        let values = match device.backend() {
            Backend::Cpu(_) => Values::Host(values),
            #[cfg(feature = "cuda")]
            Backend::Gpu(stream) => Values::Gpu(stream.upload(&values)?),
        };
        Ok(Self {
            device: device.clone(),
            values,
        })
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let values = match &self.values {
            Values::Host(values) => Values::Host(values.clone()),
            #[cfg(feature = "cuda")]
            Values::Gpu(buffer) => Values::Gpu(buffer.try_clone()?),
        };
        Ok(Self {
            device: self.device.clone(),
            values,
        })
    }

    /// Opens the storage for writing.
    pub(super) fn place(&mut self) -> Place<'_, T> {
        let device = &self.device;
        match (device.backend(), &mut self.values) {
            #[cfg(feature = "cuda")]
            (_, Values::Gpu(buffer)) => Place::Gpu { device, buffer },
            (Backend::Cpu(cpu), Values::Host(values)) => Place::Cpu {
                device,
                cpu,
                values,
            },
            #[cfg(feature = "cuda")]
            (Backend::Gpu(_), Values::Host(_)) => unreachable!("values are made for their device"),
        }
    }

    /// Replaces each element `x` by `function(x)`.
    pub(super) fn map(&mut self, out: Layout, function: Unary) -> Result<()> {
        match self.place() {
            Place::Cpu { cpu, values, .. } => {
                cpu::map(cpu.isa, function, RowsMut::new(values, out))
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { buffer, .. } => ViewMut::new(buffer, out).map(function)?,
        }
        Ok(())
    }

    /// Replaces each element `x` by `op(x, scale * y)`, where `y` is the same element of `other`.
    /// Without `other`, `y` is 1.
    pub(super) fn zip(
        &mut self,
        out: Layout,
        op: Binary,
        scale: T,
        other: Option<Operand<T>>,
    ) -> Result<()> {
        match self.place() {
            Place::Cpu { device, values, .. } => {
                let other = match other {
                    Some(other) => Some(other.on_host(device)?),
                    None => None,
                };
                cpu::zip(op, scale, other, RowsMut::new(values, out));
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                let other = match other {
                    Some(other) => Some(other.on_gpu(device)?),
                    None => None,
                };
                ViewMut::new(buffer, out).zip(op, scale, other)?;
            }
        }
        Ok(())
    }

    /// Replaces each row by its softmax, or by the logarithm of that.
    pub(super) fn softmax(&mut self, out: Layout, take_log: bool) -> Result<()> {
        match self.place() {
            Place::Cpu { cpu, values, .. } => {
                cpu::softmax(cpu.isa, take_log, RowsMut::new(values, out))
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { buffer, .. } => ViewMut::new(buffer, out).softmax(take_log)?,
        }
        Ok(())
    }

    /// `self[r] = alpha * (the sum of row r of input) + beta * self[r]`, for a storage that is a vector.
    pub(super) fn row_sums(&mut self, alpha: T, input: Operand<T>, beta: T) -> Result<()> {
        match self.place() {
            Place::Cpu { device, values, .. } => {
                cpu::row_sums(alpha, input.on_host(device)?, beta, values);
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                let out = Layout::dense(1, input.layout.rows);
                ViewMut::new(buffer, out).row_sums(Blend { alpha, beta }, input.on_gpu(device)?)?;
            }
        }
        Ok(())
    }

    /// Copies the rows or the columns of `input` that `indexes` lists.
    pub(super) fn gather(
        &mut self,
        out: Layout,
        indexes: &[u32],
        axis: Axis,
        input: Operand<T>,
    ) -> Result<()> {
        let of_rows = axis == Axis::Rows;
        match self.place() {
            Place::Cpu { device, values, .. } => {
                let input = input.on_host(device)?;
                cpu::gather(indexes, of_rows, input, RowsMut::new(values, out));
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                ViewMut::new(buffer, out).gather(indexes, of_rows, input.on_gpu(device)?)?;
            }
        }
        Ok(())
    }

    /// Blends `product` into `out`, and adds `bias` to each row. `bias` must be a whole storage.
    pub(super) fn multiply(
        &mut self,
        out: Layout,
        product: Product<T>,
        bias: Option<Operand<T>>,
        precision: Precision,
    ) -> Result<()> {
        let Product { blend, a, b } = product;
        match self.place() {
            Place::Cpu {
                device,
                cpu,
                values,
            } => {
                let bias = match bias {
                    Some(bias) => Some(bias.on_host(device)?.values),
                    None => None,
                };
                let a = a.on_host(device)?;
                let b = b.on_host(device)?;
                let product = cpu::Product { a, b, blend, bias };
                cpu::multiply(cpu, product, precision, RowsMut::new(values, out))
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                let bias = match bias {
                    Some(bias) => Some(bias.on_gpu(device)?),
                    None => None,
                };
                let out = ViewMut::new(buffer, out);
                cuda::multiply(product.on_gpu(device)?, bias, precision, out)
            }
        }
    }

    /// Blends each of `products` into this storage. The sides of `product` are the first matrices of
    /// their stacks.
    pub(super) fn multiply_equal(
        &mut self,
        products: EqualProducts,
        product: Product<T>,
    ) -> Result<()> {
        match self.place() {
            Place::Cpu { .. } => {
                let placements = (0..products.count).map(|index| products.placement(index));
                self.multiply_batch(&placements.collect(), product)
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                cuda::multiply_equal(product.on_gpu(device)?, products, buffer)
            }
        }
    }

    /// Blends each product of `batch` into this storage. The sides of `product` are the first
    /// matrices of their stacks.
    pub(super) fn multiply_batch(&mut self, batch: &Batch, product: Product<T>) -> Result<()> {
        match self.place() {
            Place::Cpu {
                device,
                cpu,
                values,
            } => {
                let a = product.a.on_host(device)?;
                let b = product.b.on_host(device)?;
                cpu::multiply_batch(cpu, product.blend, a, b, values, &batch.placements)
            }
            #[cfg(feature = "cuda")]
            Place::Gpu { device, buffer } => {
                let product = product.on_gpu(device)?;
                let pieces = cached(&batch.pieces, || {
                    cuda::Pieces::listed::<T>(buffer.stream(), &batch.placements)
                })?;
                cuda::multiply_batch(product, pieces, buffer)
            }
        }
    }
}

/// A batch of products into one storage. Keeping it saves a GPU from uploading its table again.
pub(super) struct Batch {
    placements: Vec<Placement>,
    #[cfg(feature = "cuda")]
    pieces: OnceLock<cuda::Pieces>,
}

impl FromIterator<Placement> for Batch {
    fn from_iter<I: IntoIterator<Item = Placement>>(placements: I) -> Self {
        Self {
            placements: placements.into_iter().collect(),
            #[cfg(feature = "cuda")]
            pieces: OnceLock::new(),
        }
    }
}

/// The value in `cell`, which `make` supplies the first time. A failure leaves the cell empty.
pub(super) fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
