//! Keeps a device busy: reads ahead a little, gathers batches, runs several at once, and delivers in input order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::scores::Piece;
use super::{Chunk, Engine, Executor, Scores, Segment, Utterance};
use crate::cpu::Cpu;
use crate::error::{Error, Result, error};
use crate::io::scope;
use crate::matrix::Matrix;

/// Utterances that may be read before anything asks for them.
const READ_AHEAD: usize = 4;
/// How long work is held back for more input. The other end of a pipe may be waiting for our answer.
const PATIENCE: Duration = Duration::from_millis(2);

enum Arrival {
    Utterance(Result<Utterance>),
    NotYet,
    End,
}

/// When a batch is full.
struct Capacity {
    /// Enough rows to make reading the weights a small cost.
    outputs: usize,
    floats: usize,
    /// The outputs of a tile, into which longer chunks are cut, unless the model's context asks for more.
    tile: usize,
}

struct Flow<'a, Next> {
    engine: &'a Engine,
    /// Takes whether it may wait without limit.
    next: Next,
    /// Why no more input will come: `Ok` at its end. Utterances before a failure are still delivered.
    ended: Option<Result<()>>,
    capacity: Capacity,
    chunks: VecDeque<(Arc<Utterance>, Chunk)>,
    /// The utterances under way, each with the number of values that it still lacks.
    open: VecDeque<(Scores, usize)>,
}

impl Engine {
    /// Runs one utterance.
    pub fn compute(&self, utterance: Utterance) -> Result<Matrix> {
        Ok(self.compute_all(vec![utterance])?.pop().unwrap_or_default())
    }

    pub fn compute_all(&self, utterances: Vec<Utterance>) -> Result<Vec<Matrix>> {
        let (mut rest, mut outputs) = (utterances.into_iter(), Vec::new());
        let next = |_| {
            rest.next()
                .map_or(Arrival::End, |utterance| Arrival::Utterance(Ok(utterance)))
        };
        self.flow(next, |scores| {
            scores.to_matrix().map(|matrix| outputs.push(matrix))
        })?;
        Ok(outputs)
    }

    /// Runs all utterances, and hands their scores to `deliver` in order.
    pub fn stream(
        &self,
        utterances: impl Iterator<Item = Result<Utterance>> + Send + 'static,
        deliver: impl FnMut(Scores) -> Result<()>,
    ) -> Result<()> {
        let (sender, receiver) = mpsc::sync_channel(READ_AHEAD);
        // Never joined: after a failure it may be waiting for input that never comes.
        let reader = std::thread::Builder::new().spawn(move || {
            let _ = utterances
                .map(Arrival::Utterance)
                .chain([Arrival::End])
                .try_for_each(|arrival| sender.send(arrival));
        });
        reader.map_err(|cause| error!("cannot start a thread: {cause}"))?;
        let next = |may_block| match if may_block {
            receiver.recv().map_err(Into::into)
        } else {
            receiver.recv_timeout(PATIENCE)
        } {
            Ok(arrival) => arrival,
            Err(RecvTimeoutError::Timeout) => Arrival::NotYet,
            Err(RecvTimeoutError::Disconnected) => Arrival::Utterance(Err(lost_thread())),
        };
        self.flow(next, deliver)
    }

    fn capacity(&self) -> (&Cpu, Capacity) {
        let reach = self.reach();
        match &self.executor {
            Executor::Cpu(backend) => {
                // Small weights stay in the caches, and so need fewer rows to pay for their reading.
                // Wide outputs get fewer too, since those wait in memory for the end of their utterance.
                let rows = (self.program.weight_count >> 15)
                    .min((3 << 19) / self.output_dim())
                    .clamp(96, 384);
                // In a cycle each chunk brings only a row or so to a multiply, so there memory alone ends the batch.
                let outputs = if reach.has_cycle { usize::MAX } else { rows };
                (
                    backend.cpu(),
                    Capacity {
                        outputs,
                        floats: 5 << 20,
                        tile: rows,
                    },
                )
            }
            Executor::Gpu(backend) => (
                &backend.feeders,
                Capacity {
                    outputs: if reach.has_cycle { usize::MAX } else { 1 << 13 },
                    floats: 1 << 28,
                    tile: 1 << 13,
                },
            ),
        }
    }

    fn flow(
        &self,
        next: impl FnMut(bool) -> Arrival,
        mut deliver: impl FnMut(Scores) -> Result<()>,
    ) -> Result<()> {
        let (cpu, capacity) = self.capacity();
        let mut flow = Flow {
            engine: self,
            next,
            ended: None,
            capacity,
            chunks: VecDeque::new(),
            open: VecDeque::new(),
        };
        if cpu.threads == 1 {
            while let Some(batch) = flow.gather(true) {
                flow.receive(self.run_batch(&batch)?, &mut deliver)?;
            }
            return flow.ended.unwrap_or(Ok(()));
        }
        cpu.pool()?.in_place_scope_fifo(|scope| {
            let mut running: VecDeque<Receiver<Result<Vec<Piece>>>> = VecDeque::new();
            loop {
                let has_room = running.len() < 2 * cpu.threads;
                if has_room && let Some(batch) = flow.gather(running.is_empty()) {
                    let (sender, receiver) = mpsc::channel();
                    running.push_back(receiver);
                    scope.spawn_fifo(move |_| drop(sender.send(self.run_batch(&batch))));
                    continue;
                }
                let Some(oldest) = running.front() else {
                    return flow.ended.unwrap_or(Ok(()));
                };
                let awaits_input = has_room && flow.ended.is_none();
                match if awaits_input {
                    oldest.recv_timeout(Duration::ZERO)
                } else {
                    oldest.recv().map_err(Into::into)
                } {
                    Ok(pieces) => {
                        running.pop_front();
                        flow.receive(pieces?, &mut deliver)?;
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Err(lost_thread()),
                }
            }
        })
    }
}

fn lost_thread() -> Error {
    error!("a thread ended without a result")
}

impl<Next: FnMut(bool) -> Arrival> Flow<'_, Next> {
    /// The next batch. If `is_idle`, `None` means that the input has ended.
    fn gather(&mut self, is_idle: bool) -> Option<Vec<Segment>> {
        let (mut batch, mut outputs, mut floats) = (Vec::new(), 0, 0);
        loop {
            let Some((utterance, chunk)) = self.chunks.front() else {
                if self.ended.is_some() || !self.read(is_idle && batch.is_empty()) {
                    break;
                }
                continue;
            };
            match self.engine.segment(utterance, chunk.clone()) {
                Ok(segment) => {
                    // The footprint has the output once, but those of earlier batches may still be waiting.
                    floats += segment.schedule.footprint
                        + 2 * chunk.shape.outputs * self.engine.output_dim();
                    outputs += chunk.shape.outputs;
                    if !batch.is_empty()
                        && (outputs > self.capacity.outputs || floats > self.capacity.floats)
                    {
                        break;
                    }
                    batch.push(segment);
                    self.chunks.pop_front();
                }
                Err(error) => (self.ended, self.chunks) = (Some(Err(error)), VecDeque::new()),
            }
        }
        (!batch.is_empty()).then_some(batch)
    }

    /// Returns whether an utterance came.
    fn read(&mut self, may_block: bool) -> bool {
        match (self.next)(may_block) {
            Arrival::Utterance(Ok(utterance)) => {
                let (utterance, cols) = (Arc::new(utterance), self.engine.output_dim());
                let rows = utterance
                    .chunks
                    .iter()
                    .map(|chunk| chunk.shape.outputs)
                    .sum();
                let reach = self.engine.reach();
                // A tile computes its context anew, so it must be much longer than that.
                let size = |chunk: &Chunk| {
                    self.capacity
                        .tile
                        .max(10 * reach.frames / chunk.shape.stride)
                };
                let tiles = utterance
                    .chunks
                    .iter()
                    .flat_map(|chunk| chunk.tiles(reach, size(chunk)));
                self.chunks
                    .extend(tiles.map(|tile| (utterance.clone(), tile)));
                self.open.push_back((
                    Scores {
                        utterance,
                        rows,
                        cols,
                        pieces: Vec::new(),
                    },
                    rows * cols,
                ));
                return true;
            }
            Arrival::Utterance(Err(error)) => self.ended = Some(Err(error)),
            Arrival::End => self.ended = Some(Ok(())),
            Arrival::NotYet => {}
        }
        false
    }

    fn receive(
        &mut self,
        pieces: Vec<Piece>,
        deliver: &mut impl FnMut(Scores) -> Result<()>,
    ) -> Result<()> {
        scope::check_interrupt()?;
        for mut piece in pieces {
            while let Some((scores, lacking)) =
                self.open.front_mut().filter(|_| !piece.values().is_empty())
            {
                let part = piece.take_front(*lacking);
                *lacking -= part.values().len();
                scores.pieces.push(part);
                if *lacking == 0
                    && let Some((scores, _)) = self.open.pop_front()
                {
                    deliver(scores)?;
                }
            }
        }
        Ok(())
    }
}
