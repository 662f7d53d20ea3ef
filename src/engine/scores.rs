//! An utterance's output, left where the batches put it, so that writing it copies nothing.
//!
//! A batch writes all its rows into one buffer, which may span several utterances. Each of those
//! holds a [`Piece`] of the buffer. When the last piece is dropped, a later batch gets the buffer.

use std::ops::Range;
use std::sync::Arc;

use super::Utterance;
use crate::cpu::ForkSafeMutex;
use crate::cpu::memory::{self, Aligned};
use crate::error::{Result, ensure};
use crate::io::{Encode, Writer};
use crate::matrix::Matrix;

/// Things that are costly to make, waiting to be used again by any thread.
pub struct Stock<T>(ForkSafeMutex<Vec<T>>);

impl<T> Default for Stock<T> {
    fn default() -> Self {
        Self(ForkSafeMutex::default())
    }
}

impl<T> Stock<T> {
    /// The item that was put back last, and so is the likeliest to be in the caches.
    pub fn take(&self) -> Option<T> {
        self.0.lock().pop()
    }

    pub fn put(&self, item: T) {
        self.0.lock().push(item);
    }
}

pub type SpareBuffers = Stock<Aligned<f32>>;

/// The output of one batch. When it is dropped, its buffer returns to the spares.
pub struct BatchOutput {
    /// It may be longer than `len`, if an earlier batch was larger.
    buffer: Aligned<f32>,
    len: usize,
    spares: Arc<SpareBuffers>,
}

impl BatchOutput {
    /// Room for `len` values. It may hold those of an earlier batch.
    pub fn new(spares: &Arc<SpareBuffers>, len: usize) -> Result<Self> {
        let mut buffer = spares.take().unwrap_or_default();
        buffer.reserve(len)?;
        Ok(Self {
            buffer,
            len,
            spares: spares.clone(),
        })
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[..self.len]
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
        self.spares.put(std::mem::take(&mut self.buffer));
    }
}

/// Some whole rows of a batch's output.
pub struct Piece {
    output: Arc<BatchOutput>,
    range: Range<usize>,
}

impl Piece {
    pub fn values(&self) -> &[f32] {
        &self.output.buffer[self.range.clone()]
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
