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
use std::time::Duration;

use super::scores::Piece;
use super::{Chunk, Engine, Executor, Scores, Segment, Utterance};
use crate::cpu::Cpu;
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
    /// There is other work to do.
    AtMost(Duration),
    /// Nothing can be done until an utterance comes, so the input must not answer
    /// [`Arrival::NotYet`].
    Indefinitely,
}

/// What an [`Input`] answers.
pub enum Arrival {
    Utterance(Utterance),
    /// None came within the wait.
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
    /// Tiles are read and scheduled together until they have this many output rows.
    scheduled_outputs: usize,
    /// The longest that a batch which is not full waits for an utterance.
    fill_wait: Duration,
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
                scheduled_outputs: tuning::GPU_BATCH_ROWS,
                fill_wait: tuning::GPU_BATCH_FILL_WAIT,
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
            // A schedule takes far less time than its tile does, so one at a time is enough.
            scheduled_outputs: 1,
            fill_wait: tuning::BATCH_FILL_WAIT,
        }
    }
}

impl Engine {
    fn schedulers(&self) -> &Cpu {
        match &self.executor {
            Executor::Cpu(backend) => backend.cpu(),
            #[cfg(feature = "cuda")]
            Executor::Gpu(backend) => &backend.schedulers,
        }
    }
}

/// A tile that has no schedule yet.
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
    /// How long to wait now for an utterance that would fill a batch. See [`tuning::FILL_WAIT_DIVISOR`].
    fill_wait: Duration,
    /// The tiles that are in no batch yet: first those with a schedule, and then those without.
    segments: VecDeque<Segment>,
    waiting_tiles: VecDeque<WaitingTile>,
    /// In the order of the input.
    unfinished: VecDeque<Unfinished>,
}

impl<'a, In: Input> Batcher<'a, In> {
    pub fn new(engine: &'a Engine, input: In) -> Self {
        let sizes = Sizes::new(engine);
        Self {
            engine,
            fill_wait: sizes.fill_wait,
            sizes,
            segments: VecDeque::new(),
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
    pub fn next_batch(&mut self, wait: Wait) -> Option<Vec<Segment>> {
        if self.waiting_tiles.is_empty() && self.segments.is_empty() && !self.read_utterance(wait) {
            return None;
        }
        let mut batch = Vec::new();
        let mut outputs = 0;
        let mut floats = 0;
        let mut has_paused = false;
        loop {
            if self.segments.is_empty() {
                has_paused = has_paused || !self.read_ahead();
                self.schedule_tiles();
            }
            let Some(segment) = self.segments.front() else {
                break;
            };
            outputs += segment.chunk.shape.outputs;
            floats += self.floats_needed_by(segment);
            let fits = outputs <= self.sizes.batch_outputs && floats <= self.sizes.batch_floats;
            if !fits && !batch.is_empty() {
                self.fill_wait = self.sizes.fill_wait;
                break;
            }
            batch.extend(self.segments.pop_front());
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

    /// Reads until enough tiles wait to be scheduled together. Returns false if the input pauses or
    /// ends first.
    fn read_ahead(&mut self) -> bool {
        while self.tiles_to_schedule().is_none() {
            if !self.read_utterance(Wait::AtMost(self.fill_wait)) {
                let shorter = self.fill_wait / tuning::FILL_WAIT_DIVISOR;
                self.fill_wait = shorter.max(tuning::BATCH_FILL_WAIT);
                return false;
            }
        }
        true
    }

    /// How many of the waiting tiles are scheduled together. `None` if there are too few.
    fn tiles_to_schedule(&self) -> Option<usize> {
        let mut outputs = 0;
        let last = self.waiting_tiles.iter().position(|tile| {
            outputs += tile.chunk.shape.outputs;
            outputs >= self.sizes.scheduled_outputs
        })?;
        Some(last + 1)
    }

    /// Gives the next tiles their schedules, on several threads. A tile that cannot be scheduled
    /// stops the input there, as a failure to read would.
    fn schedule_tiles(&mut self) {
        let count = self.tiles_to_schedule().unwrap_or(self.waiting_tiles.len());
        let engine = self.engine;
        let mut outcomes: Vec<Option<Result<Segment>>> = (0..count).map(|_| None).collect();
        let work = self.waiting_tiles.drain(..count).zip(&mut outcomes);
        let started = self.engine.schedulers().for_each(work, |(tile, outcome)| {
            *outcome = Some(engine.segment(&tile.utterance, tile.chunk));
            Ok(())
        });
        let scheduled = outcomes.into_iter().flatten().try_for_each(|outcome| {
            self.segments.push_back(outcome?);
            Ok(())
        });
        if let Err(error) = started.and(scheduled) {
            self.outcome = Some(Err(error));
            self.waiting_tiles.clear();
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

    /// Returns whether one came.
    fn read_utterance(&mut self, wait: Wait) -> bool {
        if !self.expects_input() {
            return false;
        }
        match self.input.next_utterance(wait) {
            Arrival::Utterance(utterance) => {
                self.enqueue(Arc::new(utterance));
                return true;
            }
            Arrival::NotYet => {}
            Arrival::End => self.outcome = Some(Ok(())),
            Arrival::Failure(error) => self.outcome = Some(Err(error)),
        }
        false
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Builder, FrameContext, Source};
    use crate::io::Key;
    use crate::matrix::{Device, Matrix};

    const FRAMES: usize = 10;
    const LONGEST_WAIT: Duration = Duration::from_millis(500);

    /// Pretends to take a time to make each utterance.
    struct SlowInput(Duration);

    impl Input for SlowInput {
        fn next_utterance(&mut self, wait: Wait) -> Arrival {
            if matches!(wait, Wait::AtMost(time) if time < self.0) {
                return Arrival::NotYet;
            }
            Arrival::Utterance(Utterance {
                key: Key::new("slow"),
                features: Matrix::from_fn(FRAMES, 1, |_, _| 0.0),
                ivectors: Matrix::default(),
                chunks: vec![Chunk::spanning(FRAMES, 0..FRAMES, FrameContext::default())],
            })
        }
    }

    #[test]
    fn a_patient_batcher_fills_batches_from_a_slow_input_but_stops_waiting_for_a_silent_one() {
        let mut builder = Builder::default();
        let features = builder.source(Source::Features, 1).unwrap();
        let graph = builder.finish(features).unwrap();
        let engine = Engine::new(graph, &Device::cpu().unwrap(), Precision::F32).unwrap();
        let mut batcher = Batcher::new(&engine, SlowInput(Duration::from_millis(100)));
        batcher.sizes.batch_outputs = 5 * FRAMES;
        batcher.sizes.scheduled_outputs = 3 * FRAMES;
        batcher.sizes.fill_wait = LONGEST_WAIT;
        batcher.fill_wait = LONGEST_WAIT;
        for _ in 0..3 {
            assert_eq!(batcher.next_batch(Wait::Indefinitely).unwrap().len(), 5);
        }

        batcher.input = SlowInput(Duration::MAX);
        for _ in 0..5 {
            assert!(batcher.next_batch(Wait::Indefinitely).unwrap().len() < 5);
        }
        assert_eq!(batcher.fill_wait, tuning::BATCH_FILL_WAIT);
    }
}
