//! The memory behind a matrix, and the one place that sends an operation to the CPU or to a GPU.

use std::borrow::{Borrow, BorrowMut, Cow};
use std::sync::OnceLock;

use super::{Backend, Device, Matrix};
use crate::cpu::memory;
use crate::cpu::{self, Cpu, RowsMut};
#[cfg(feature = "cuda")]
use crate::cuda::{self, Buffer, ViewMut};
use crate::error::Result;
#[cfg(feature = "cuda")]
use crate::error::{Error, error};
use crate::ops::{Binary, Blend, Layout, Placement, Precision, Unary};
use crate::real::Real;

/// The memory that a [`CuMatrix`](super::CuMatrix) owns and its views borrow.
pub struct Storage<T> {
    pub(super) device: Device,
    pub(super) values: Values<T>,
}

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

/// The memory of a matrix or of any view.
pub trait Readable<T>: Borrow<Storage<T>> {}
impl<T, S: Borrow<Storage<T>>> Readable<T> for S {}

/// The memory of a matrix or of a mutable view.
pub trait Writable<T>: BorrowMut<Storage<T>> {}
impl<T, S: BorrowMut<Storage<T>>> Writable<T> for S {}

/// A matrix that an operation reads.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a, T> {
    pub storage: &'a Storage<T>,
    pub layout: Layout,
}

/// A storage that an operation writes.
pub(super) enum Place<'a, T> {
    Cpu(&'a Cpu, &'a mut [T]),
    #[cfg(feature = "cuda")]
    Gpu(&'a mut Buffer<T>),
}

impl<'a, T: Real> Operand<'a, T> {
    pub fn with(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    #[cfg(feature = "cuda")]
    fn misplaced(self, wanted: &Device) -> Error {
        error!(
            "an operand is on {}, but the result is on {wanted}",
            self.storage.device
        )
    }

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn on_host(self, device: &Device) -> Result<cpu::View<'a, T>> {
        match &self.storage.values {
            Values::Host(values) => Ok(cpu::View {
                values,
                layout: self.layout,
            }),
            #[cfg(feature = "cuda")]
            Values::Gpu(_) => Err(self.misplaced(device)),
        }
    }

    #[cfg(feature = "cuda")]
    pub fn on_gpu(self, device: &Device) -> Result<cuda::View<'a, T>> {
        match &self.storage.values {
            #[cfg(feature = "cuda")]
            Values::Gpu(buffer) if self.storage.device == *device => Ok(cuda::View {
                buffer,
                layout: self.layout,
            }),
            _ => Err(self.misplaced(device)),
        }
    }

    pub fn download(self) -> Result<Matrix<T>> {
        let layout = self.layout;
        if layout.is_empty() {
            return Matrix::new(layout.rows, layout.cols, Vec::new());
        }
        // From the first element to the last, with any gaps between the rows.
        let values: Cow<[T]> = match &self.storage.values {
            Values::Host(values) => Cow::Borrowed(&values[layout.start..]),
            #[cfg(feature = "cuda")]
            Values::Gpu(buffer) => {
                let mut copy = memory::zeroed(layout.end() - layout.start)?;
                buffer.read(layout.start, &mut copy)?;
                Cow::Owned(copy)
            }
        };
        let values = &values[..];
        Ok(Matrix::from_fn(layout.rows, layout.cols, |row, col| {
            values[layout.at(row, col) - layout.start]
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

    pub(super) fn place(&mut self) -> (&Device, Place<'_, T>) {
        let place = match (self.device.backend(), &mut self.values) {
            #[cfg(feature = "cuda")]
            (_, Values::Gpu(buffer)) => Place::Gpu(buffer),
            (Backend::Cpu(cpu), Values::Host(values)) => Place::Cpu(cpu, values),
            #[cfg(feature = "cuda")]
            (Backend::Gpu(_), Values::Host(_)) => unreachable!("values are made for their device"),
        };
        (&self.device, place)
    }

    pub(super) fn map(&mut self, out: Layout, function: Unary) -> Result<()> {
        match self.place().1 {
            Place::Cpu(cpu, values) => cpu::map(cpu.isa, function, RowsMut::new(values, out)),
            #[cfg(feature = "cuda")]
            Place::Gpu(buffer) => ViewMut::new(buffer, out).map(function)?,
        }
        Ok(())
    }

    pub(super) fn zip(
        &mut self,
        out: Layout,
        op: Binary,
        scale: T,
        other: Option<Operand<T>>,
    ) -> Result<()> {
        match self.place() {
            (device, Place::Cpu(_, values)) => {
                cpu::zip(
                    op,
                    scale,
                    other.map(|other| other.on_host(device)).transpose()?,
                    RowsMut::new(values, out),
                );
            }
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(buffer)) => {
                ViewMut::new(buffer, out).zip(
                    op,
                    scale,
                    other.map(|other| other.on_gpu(device)).transpose()?,
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn softmax(&mut self, out: Layout, log: bool) -> Result<()> {
        match self.place().1 {
            Place::Cpu(cpu, values) => cpu::softmax(cpu.isa, log, RowsMut::new(values, out)),
            #[cfg(feature = "cuda")]
            Place::Gpu(buffer) => ViewMut::new(buffer, out).softmax(log)?,
        }
        Ok(())
    }

    pub(super) fn row_sums(&mut self, alpha: T, input: Operand<T>, beta: T) -> Result<()> {
        match self.place() {
            (device, Place::Cpu(_, values)) => {
                cpu::row_sums(alpha, input.on_host(device)?, beta, values)
            }
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(buffer)) => {
                let out = ViewMut::new(buffer, Layout::dense(1, input.layout.rows));
                out.row_sums(Blend { alpha, beta }, input.on_gpu(device)?)?;
            }
        }
        Ok(())
    }

    pub(super) fn gather(
        &mut self,
        out: Layout,
        indexes: &[u32],
        of_rows: bool,
        input: Operand<T>,
    ) -> Result<()> {
        match self.place() {
            (device, Place::Cpu(_, values)) => cpu::gather(
                indexes,
                of_rows,
                input.on_host(device)?,
                RowsMut::new(values, out),
            ),
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(buffer)) => {
                ViewMut::new(buffer, out).gather(indexes, of_rows, input.on_gpu(device)?)?
            }
        }
        Ok(())
    }

    /// `bias` is a whole storage of one row.
    pub(super) fn multiply(
        &mut self,
        out: Layout,
        ((alpha, beta), bias): ((T, T), Option<Operand<T>>),
        precision: Precision,
        (a, b): (Operand<T>, Operand<T>),
    ) -> Result<()> {
        match self.place() {
            (device, Place::Cpu(cpu, values)) => {
                let bias = bias
                    .map(|bias| bias.on_host(device))
                    .transpose()?
                    .map(|bias| bias.values);
                let product = cpu::Product {
                    a: a.on_host(device)?,
                    b: b.on_host(device)?,
                    blend: Blend { alpha, beta },
                    bias,
                };
                cpu::multiply(cpu, product, precision, RowsMut::new(values, out))
            }
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(buffer)) => {
                let bias = bias.map(|bias| bias.on_gpu(device)).transpose()?;
                let product = cuda::Product {
                    a: a.on_gpu(device)?,
                    b: b.on_gpu(device)?,
                    blend: Blend { alpha, beta },
                };
                cuda::multiply(product, bias, precision, ViewMut::new(buffer, out))
            }
        }
    }

    /// Blends each product of `batch` into this storage. `a` and `b` are the first matrices of
    /// their stacks.
    pub(super) fn multiply_batch(
        &mut self,
        batch: &Batch,
        blend: Blend<T>,
        a: Operand<T>,
        b: Operand<T>,
    ) -> Result<()> {
        match self.place() {
            (device, Place::Cpu(cpu, values)) => {
                let a = a.on_host(device)?;
                let b = b.on_host(device)?;
                cpu::multiply_batch(cpu, blend, a, b, values, &batch.placements)
            }
            #[cfg(feature = "cuda")]
            (device, Place::Gpu(buffer)) => {
                let product = cuda::Product {
                    a: a.on_gpu(device)?,
                    b: b.on_gpu(device)?,
                    blend,
                };
                let pieces = cached(&batch.pieces, || {
                    cuda::Pieces::new(buffer.stream(), &batch.placements)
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
