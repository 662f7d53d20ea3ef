//! An utterance's output, left where the batches put it, so that writing it copies nothing.
//!
//! A batch writes all its rows into one buffer, which may span several utterances. Each of those
//! holds a [`Piece`] of the buffer. When the last piece is dropped, a later batch gets the buffer.

use std::ops::Range;
use std::sync::Arc;

use super::{Stock, Utterance};
use crate::cpu::memory::{self, Aligned};
#[cfg(feature = "cuda")]
use crate::cuda::Pinned;
use crate::error::{Result, ensure};
use crate::io::{Encode, Writer};
use crate::matrix::{Backend, Device, Matrix};

/// The buffers that no batch of one engine is using.
pub struct SpareBuffers {
    device: Device,
    stock: Stock<OutputBuffer>,
}

/// It may be longer than a batch needs, if an earlier batch was larger.
enum OutputBuffer {
    Ordinary(Aligned<f32>),
    /// A GPU copies straight into this.
    #[cfg(feature = "cuda")]
    Pinned(Pinned<f32>),
}

impl SpareBuffers {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            stock: Stock::default(),
        }
    }

    /// A buffer of at least `len` values.
    fn take(&self, len: usize) -> Result<OutputBuffer> {
        let spare = self.stock.take();
        match self.device.backend() {
            Backend::Cpu(_) => {
                let mut buffer = match spare {
                    Some(OutputBuffer::Ordinary(buffer)) => buffer,
                    _ => Aligned::default(),
                };
                buffer.reserve(len)?;
                Ok(OutputBuffer::Ordinary(buffer))
            }
            #[cfg(feature = "cuda")]
            Backend::Gpu(stream) => {
                let old = match spare {
                    Some(OutputBuffer::Pinned(buffer)) => Some(buffer),
                    _ => None,
                };
                Ok(OutputBuffer::Pinned(stream.pinned(old, len)?))
            }
        }
    }
}

/// The output of one batch. When it is dropped, its buffer returns to the spares.
pub struct BatchOutput {
    buffer: OutputBuffer,
    len: usize,
    spares: Arc<SpareBuffers>,
}

impl BatchOutput {
    /// Room for `len` values. It may hold those of an earlier batch.
    pub fn new(spares: &Arc<SpareBuffers>, len: usize) -> Result<Self> {
        Ok(Self {
            buffer: spares.take(len)?,
            len,
            spares: spares.clone(),
        })
    }

    fn values(&self) -> &[f32] {
        match &self.buffer {
            OutputBuffer::Ordinary(buffer) => &buffer[..self.len],
            #[cfg(feature = "cuda")]
            OutputBuffer::Pinned(buffer) => &buffer[..self.len],
        }
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        match &mut self.buffer {
            OutputBuffer::Ordinary(buffer) => &mut buffer[..self.len],
            #[cfg(feature = "cuda")]
            OutputBuffer::Pinned(buffer) => &mut buffer[..self.len],
        }
    }

    /// One piece that holds all the values.
    pub fn into_piece(self) -> Piece {
        Piece {
            range: 0..self.len,
            output: Arc::new(self),
        }
    }
}

impl Drop for BatchOutput {
    fn drop(&mut self) {
        let empty = OutputBuffer::Ordinary(Aligned::default());
        self.spares
            .stock
            .put(std::mem::replace(&mut self.buffer, empty));
    }
}

/// Some whole rows of a batch's output.
pub struct Piece {
    output: Arc<BatchOutput>,
    range: Range<usize>,
}

impl Piece {
    pub fn values(&self) -> &[f32] {
        &self.output.values()[self.range.clone()]
    }

    /// Splits off the first `len` values, or all of them if there are fewer.
    pub fn take_front(&mut self, len: usize) -> Self {
        let start = self.range.start;
        let split = start + len.min(self.range.len());
        self.range.start = split;
        Self {
            output: self.output.clone(),
            range: start..split,
        }
    }
}

/// The output for one utterance: a matrix whose rows lie in one or more pieces.
pub struct Scores {
    pub utterance: Arc<Utterance>,
    pub rows: usize,
    pub cols: usize,
    pub(super) pieces: Vec<Piece>,
}

impl Scores {
    /// All the values, in order. Each slice holds whole rows.
    pub fn pieces(&self) -> impl Iterator<Item = &[f32]> {
        self.pieces.iter().map(Piece::values)
    }

    /// Copies the pieces into one matrix.
    pub fn to_matrix(&self) -> Result<Matrix> {
        let mut values = memory::zeroed(self.rows * self.cols)?;
        let mut filled = 0;
        for piece in self.pieces() {
            values[filled..filled + piece.len()].copy_from_slice(piece);
            filled += piece.len();
        }
        Matrix::new(self.rows, self.cols, values)
    }

    /// Whether no value is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        self.pieces().all(all_finite)
    }
}

/// Whether no value is infinite or NaN.
pub fn all_finite(values: &[f32]) -> bool {
    // A loop with no early exit compiles to vector instructions.
    values
        .iter()
        .fold(true, |finite, value| finite & value.is_finite())
}

/// Fails on a score that is infinite or NaN, as Kaldi's GMMs do.
pub fn ensure_finite_scores(scores: &[f32]) -> Result<()> {
    ensure!(
        all_finite(scores),
        "a score is NaN or infinite: the features or the model hold such a value, or one so large that it overflows"
    );
    Ok(())
}

impl Encode for Scores {
    fn encode(&self, writer: &mut Writer) {
        writer.matrix(self.rows, self.cols, self.pieces());
    }
}
