//! An utterance's output, left where the batches put it so that writing it copies nothing.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::Utterance;
use crate::cpu::memory::{self, Aligned};
use crate::error::Result;
use crate::io::{Encode, Writer};
use crate::matrix::Matrix;

/// Things that are costly to make, waiting to be used again.
pub struct Stock<T>(Mutex<Vec<T>>);

impl<T> Default for Stock<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Stock<T> {
    pub fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop()
    }

    pub fn put(&self, item: T) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(item);
    }
}

pub type Spares = Stock<Aligned<f32>>;

/// The output of one batch. Its buffer returns to the spares.
pub struct Output {
    buffer: Aligned<f32>,
    len: usize,
    home: Arc<Spares>,
}

impl Output {
    pub fn new(spares: &Arc<Spares>, len: usize) -> Result<Self> {
        let mut buffer = spares.take().unwrap_or_default();
        buffer.reserve(len)?;
        Ok(Self {
            buffer,
            len,
            home: spares.clone(),
        })
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[..self.len]
    }

    pub fn into_piece(self) -> Piece {
        Piece {
            range: 0..self.len,
            output: Arc::new(self),
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.home.put(std::mem::take(&mut self.buffer));
    }
}

/// Whole rows of an output.
#[derive(Clone)]
pub struct Piece {
    output: Arc<Output>,
    range: Range<usize>,
}

impl Piece {
    pub fn values(&self) -> &[f32] {
        &self.output.buffer[self.range.clone()]
    }

    /// Splits off at most `len` values from the start.
    pub fn take_front(&mut self, len: usize) -> Self {
        let start = self.range.start;
        self.range.start += len.min(self.range.len());
        Self {
            output: self.output.clone(),
            range: start..self.range.start,
        }
    }
}

pub struct Scores {
    pub utterance: Arc<Utterance>,
    pub rows: usize,
    pub cols: usize,
    pub(super) pieces: Vec<Piece>,
}

impl Scores {
    pub fn pieces(&self) -> impl Iterator<Item = &[f32]> {
        self.pieces.iter().map(Piece::values)
    }

    pub fn to_matrix(&self) -> Result<Matrix> {
        let (mut values, mut filled) = (memory::zeroed(self.rows * self.cols)?, 0);
        for piece in self.pieces() {
            values[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        }
        Matrix::new(self.rows, self.cols, values)
    }

    pub fn is_finite(&self) -> bool {
        // No early exit inside a piece, so that the loop runs on vectors.
        self.pieces().all(|piece| {
            piece
                .iter()
                .fold(true, |all, value| all & value.is_finite())
        })
    }
}

impl Encode for Scores {
    fn encode(&self, writer: &mut Writer) {
        writer.matrix(self.rows, self.cols, self.pieces());
    }
}
