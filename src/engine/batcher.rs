//! Gathers the *tiles* of utterances into batches, and sorts the batches' rows back into
//! utterances. A tile is a chunk, or a part of a long one; see `chunks.rs`.
//!
//! A multiply reads all its weights however few rows it has, so short utterances share a batch. A
//! batch's working memory should stay in the caches, so a long utterance is spread over several.
//! With room for 100 outputs in a batch:
//!
//! ```text
//! utterances   a: 30        b: 140             c: 20
//! tiles        a: 30        b: 70    b: 70     c: 20
//! batches      [a: 30, b: 70]        [b: 70, c: 20]
//! delivered    a after the first batch; b and c after the second
//! ```
//!
//! The order never changes, so counting values is enough to tell whose rows a batch holds.

use std::collections::VecDeque;
use std::sync::Arc;

use super::scores::Piece;
use super::{Chunk, Engine, Executor, Scores, Segment, Utterance};
use crate::error::{Error, Result};
use crate::ops::Precision;
use crate::tuning;

/// Where a batcher gets its utterances.
pub trait Input {
    fn next_utterance(&mut self, wait: Wait) -> Arrival;
}

/// How long an [`Input`] may wait for an utterance.
#[derive(Clone, Copy)]
pub enum Wait {
    /// Only a moment, since there is other work to do.
    Briefly,
    /// Nothing can be done until an utterance comes, so the input must not answer
    /// [`Arrival::NotYet`].
    Indefinitely,
}

/// What an [`Input`] answers.
pub enum Arrival {
    Utterance(Utterance),
    /// None came within a brief wait.
    NotYet,
    End,
    /// No more will come. The utterances before the failure are still delivered.
    Failure(Error),
}

/// The sizes of batches and tiles that suit one model on one device.
struct Sizes {
    /// A batch has at most this many output rows, unless it is a single tile.
    batch_outputs: usize,
    /// A batch needs at most this many floats of memory, unless it is a single tile.
    batch_floats: usize,
    /// The output rows of a tile, unless the model's context calls for more.
    tile_outputs: usize,
}

impl Sizes {
    fn new(engine: &Engine) -> Self {
        let mut sizes = match engine.executor {
            Executor::Cpu(_) => Self::for_cpu(engine),
            #[cfg(feature = "cuda")]
            Executor::Gpu(_) => Self {
                batch_outputs: tuning::GPU_BATCH_ROWS,
                batch_floats: tuning::GPU_BATCH_FLOATS,
                tile_outputs: tuning::GPU_BATCH_ROWS,
            },
        };
        // Inside a cycle, a multiply gets only a row or so from each chunk. So the batch takes as
        // many chunks as memory allows.
        if engine.reach().has_cycle {
            sizes.batch_outputs = usize::MAX;
        }
        sizes
    }

    fn for_cpu(engine: &Engine) -> Self {
        let rows_to_pay_for_weights = engine.program.weight_count / tuning::WEIGHTS_PER_BATCH_ROW;
        let rows_that_fit = tuning::BATCH_OUTPUT_FLOATS / engine.output_dim();
        let rows = rows_to_pay_for_weights
            .min(rows_that_fit)
            .clamp(tuning::MIN_BATCH_ROWS, tuning::MAX_BATCH_ROWS);
        let mut batch_floats = tuning::CPU_BATCH_FLOATS;
        if engine.reach().has_cycle && engine.precision != Precision::F32 {
            batch_floats *= tuning::REDUCED_RECURRENT_BATCH_FACTOR;
        }
        Self {
            batch_outputs: rows,
            batch_floats,
            tile_outputs: rows,
        }
    }
}

/// A tile that is in no batch yet.
struct WaitingTile {
    utterance: Arc<Utterance>,
    chunk: Chunk,
}

/// An utterance that has been read, but not yet delivered.
struct Unfinished {
    scores: Scores,
    /// How many values its scores still lack.
    missing: usize,
}

/// Turns utterances into batches, and the outputs of those batches into scores.
pub struct Batcher<'a, In> {
    engine: &'a Engine,
    sizes: Sizes,
    input: In,
    /// Set once no more utterances will be read: `Ok` at the end of the input, or else the failure.
    outcome: Option<Result<()>>,
    waiting_tiles: VecDeque<WaitingTile>,
    /// In the order of the input.
    unfinished: VecDeque<Unfinished>,
}

impl<'a, In: Input> Batcher<'a, In> {
    pub fn new(engine: &'a Engine, input: In) -> Self {
        Self {
            engine,
            sizes: Sizes::new(engine),
            input,
            outcome: None,
            waiting_tiles: VecDeque::new(),
            unfinished: VecDeque::new(),
        }
    }

    /// Whether the input may still give utterances.
    pub fn expects_input(&self) -> bool {
        self.outcome.is_none()
    }

    /// The failure that stopped the input, if there was one.
    pub fn finish(self) -> Result<()> {
        self.outcome.unwrap_or(Ok(()))
    }

    /// Gathers tiles until the batch is full or the input pauses. Returns `None` if there are none.
    ///
    /// `wait` is for the first tile only. With [`Wait::Indefinitely`], `None` therefore means that
    /// there will be no more batches.
    pub fn next_batch(&mut self, mut wait: Wait) -> Option<Vec<Segment>> {
        let mut batch = Vec::new();
        let mut outputs = 0;
        let mut floats = 0;
        while let Some(segment) = self.peek_segment(wait) {
            outputs += segment.chunk.shape.outputs;
            floats += self.floats_needed_by(&segment);
            let fits = outputs <= self.sizes.batch_outputs && floats <= self.sizes.batch_floats;
            if !fits && !batch.is_empty() {
                break;
            }
            self.waiting_tiles.pop_front();
            batch.push(segment);
            wait = Wait::Briefly;
        }
        if batch.is_empty() { None } else { Some(batch) }
    }

    /// Takes the output of the oldest batch that has not been received yet, and hands each
    /// utterance that it completes to `deliver`.
    pub fn receive(
        &mut self,
        pieces: Vec<Piece>,
        deliver: &mut impl FnMut(Scores) -> Result<()>,
    ) -> Result<()> {
        for mut piece in pieces {
            while !piece.values().is_empty()
                && let Some(mut oldest) = self.unfinished.pop_front()
            {
                let part = piece.take_front(oldest.missing);
                oldest.missing -= part.values().len();
                oldest.scores.pieces.push(part);
                if oldest.missing == 0 {
                    deliver(oldest.scores)?;
                } else {
                    self.unfinished.push_front(oldest);
                }
            }
        }
        Ok(())
    }

    /// The first waiting tile, with its schedule. It stays in the queue, since it may not fit the
    /// batch. A tile that cannot be scheduled stops the input, as a failure to read would.
    fn peek_segment(&mut self, wait: Wait) -> Option<Segment> {
        if self.waiting_tiles.is_empty() && self.expects_input() {
            self.read_utterance(wait);
        }
        let tile = self.waiting_tiles.front()?;
        match self.engine.segment(&tile.utterance, tile.chunk.clone()) {
            Ok(segment) => Some(segment),
            Err(error) => {
                self.outcome = Some(Err(error));
                self.waiting_tiles.clear();
                None
            }
        }
    }

    /// The floats of memory that a *segment*, a tile with its schedule, adds to a batch. The
    /// schedule's footprint counts the output once. Two more copies are allowed for, since the
    /// outputs of earlier batches may not be delivered yet.
    fn floats_needed_by(&self, segment: &Segment) -> usize {
        let Some(schedule) = &segment.schedule else {
            // More than any batch has room for, so that it runs alone.
            return self.sizes.batch_floats + 1;
        };
        let output_floats = segment.chunk.shape.outputs * self.engine.output_dim();
        schedule.footprint + 2 * output_floats
    }

    fn read_utterance(&mut self, wait: Wait) {
        match self.input.next_utterance(wait) {
            Arrival::Utterance(utterance) => self.enqueue(Arc::new(utterance)),
            Arrival::NotYet => {}
            Arrival::End => self.outcome = Some(Ok(())),
            Arrival::Failure(error) => self.outcome = Some(Err(error)),
        }
    }

    /// Cuts an utterance's chunks into tiles, and queues those and the utterance's empty scores.
    fn enqueue(&mut self, utterance: Arc<Utterance>) {
        let reach = self.engine.reach();
        let mut rows = 0;
        for chunk in &utterance.chunks {
            rows += chunk.shape.outputs;
            let outputs_to_pay_for_context =
                tuning::TILE_FRAMES_PER_CONTEXT_FRAME * reach.frames / chunk.shape.stride;
            let tile_outputs = self.sizes.tile_outputs.max(outputs_to_pay_for_context);
            for tile in chunk.tiles(reach, tile_outputs) {
                self.waiting_tiles.push_back(WaitingTile {
                    utterance: utterance.clone(),
                    chunk: tile,
                });
            }
        }
        let cols = self.engine.output_dim();
        let scores = Scores {
            utterance,
            rows,
            cols,
            pieces: Vec::new(),
        };
        self.unfinished.push_back(Unfinished {
            scores,
            missing: rows * cols,
        });
    }
}
