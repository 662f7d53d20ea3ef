//! Keeps a device busy: reads a little ahead, runs several batches at once, and delivers the
//! scores in the order of the input.
//!
//! The calling thread gathers batches and delivers scores, while a pool of threads runs the
//! batches. A batch never waits long to fill up. The program at the other end of a pipe may be
//! waiting for one utterance's scores before it sends the next.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};

use super::batcher::{Arrival, Batcher, Input, Wait};
use super::scores::Piece;
use super::{Engine, Executor, Scores, Utterance};
use crate::cpu::Cpu;
use crate::error::{Error, Result, error};
use crate::interrupt::Interrupt;
use crate::matrix::Matrix;
use crate::tuning;

impl Engine {
    /// Runs one utterance.
    pub fn compute(&self, utterance: Utterance) -> Result<Matrix> {
        let mut outputs = self.compute_all(vec![utterance], &Interrupt::default())?;
        Ok(outputs.pop().unwrap_or_default())
    }

    /// Runs utterances that are all in memory, and returns their outputs in the same order.
    pub fn compute_all(
        &self,
        utterances: Vec<Utterance>,
        interrupt: &Interrupt,
    ) -> Result<Vec<Matrix>> {
        let mut outputs = Vec::new();
        self.run_input(utterances.into_iter(), interrupt, |scores| {
            outputs.push(scores.to_matrix()?);
            Ok(())
        })?;
        Ok(outputs)
    }

    /// Runs utterances as they are read, and hands their scores to `deliver` in order.
    ///
    /// `utterances` is read on a thread of its own. If it fails, the utterances before the failure
    /// are delivered before the error is returned.
    pub fn stream(
        &self,
        utterances: impl Iterator<Item = Result<Utterance>> + Send + 'static,
        deliver: impl FnMut(Scores) -> Result<()>,
    ) -> Result<()> {
        self.run_input(
            ReaderThread::start(utterances)?,
            &Interrupt::default(),
            deliver,
        )
    }

    /// Runs one utterance, and hands its rows to `deliver` in order, a batch at a time. Its whole
    /// output is never in memory.
    pub fn compute_in_pieces(
        &self,
        utterance: Utterance,
        interrupt: &Interrupt,
        mut deliver: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        self.run_batches(vec![utterance].into_iter(), interrupt, |_, pieces| {
            pieces.iter().try_for_each(|piece| {
                self.check_output(piece.values())?;
                deliver(piece.values())
            })
        })
    }

    /// Hands each utterance's scores to `deliver` when they are complete.
    fn run_input(
        &self,
        input: impl Input,
        interrupt: &Interrupt,
        mut deliver: impl FnMut(Scores) -> Result<()>,
    ) -> Result<()> {
        let mut deliver = |scores: Scores| {
            for piece in scores.pieces() {
                self.check_output(piece)
                    .map_err(|error| error.at_key(&scores.utterance.key))?;
            }
            deliver(scores)
        };
        self.run_batches(input, interrupt, |batcher, pieces| {
            batcher.receive(pieces, &mut deliver)
        })
    }

    /// Runs all batches of the input, and hands the output of each to `receive`, in order.
    fn run_batches<In: Input>(
        &self,
        input: In,
        interrupt: &Interrupt,
        mut receive: impl FnMut(&mut Batcher<In>, Vec<Piece>) -> Result<()>,
    ) -> Result<()> {
        let mut batcher = Batcher::new(self, input);
        let workers = match &self.executor {
            Executor::Cpu(backend) => backend.cpu(),
            #[cfg(feature = "cuda")]
            Executor::Gpu(backend) => &backend.feeders,
        };
        if workers.threads == 1 {
            while let Some(batch) = batcher.next_batch(Wait::Indefinitely) {
                interrupt.check()?;
                receive(&mut batcher, self.run_batch(&batch)?)?;
            }
        } else {
            self.run_in_parallel(workers, &mut batcher, interrupt, &mut receive)?;
        }
        batcher.finish()
    }

    /// Runs every batch on the pool of `workers`, and passes the outputs back in order.
    fn run_in_parallel<In: Input>(
        &self,
        workers: &Cpu,
        batcher: &mut Batcher<In>,
        interrupt: &Interrupt,
        receive: &mut impl FnMut(&mut Batcher<In>, Vec<Piece>) -> Result<()>,
    ) -> Result<()> {
        let max_running = tuning::BATCHES_PER_THREAD * workers.threads;
        workers.pool()?.in_place_scope_fifo(|pool| {
            // Where the output of each running batch will arrive, oldest first.
            let mut running: VecDeque<Receiver<Result<Vec<Piece>>>> = VecDeque::new();
            loop {
                let has_room = running.len() < max_running;
                let wait = if running.is_empty() {
                    Wait::Indefinitely
                } else {
                    Wait::AtMost(tuning::BATCH_FILL_WAIT)
                };
                if has_room && let Some(batch) = batcher.next_batch(wait) {
                    let (sender, receiver) = mpsc::channel();
                    running.push_back(receiver);
                    pool.spawn_fifo(move |_| {
                        // Nobody listens if an earlier batch has failed.
                        let _ = sender.send(self.run_batch(&batch));
                    });
                    continue;
                }

                let Some(oldest) = running.front() else {
                    return Ok(());
                };
                let output = if has_room && batcher.expects_input() {
                    // Blocking here would leave threads idle while new input waits.
                    match oldest.try_recv() {
                        Ok(output) => output,
                        Err(TryRecvError::Empty) => continue,
                        Err(TryRecvError::Disconnected) => return Err(lost_thread()),
                    }
                } else {
                    oldest.recv().map_err(|_| lost_thread())?
                };
                running.pop_front();
                interrupt.check()?;
                receive(batcher, output?)?;
            }
        })
    }
}

/// The error for a thread that panicked.
fn lost_thread() -> Error {
    error!("a thread ended without a result")
}

impl Input for std::vec::IntoIter<Utterance> {
    fn next_utterance(&mut self, _: Wait) -> Arrival {
        self.next().map_or(Arrival::End, Arrival::Utterance)
    }
}

/// Reads utterances on another thread, so that reading overlaps computing and a wait can time out.
struct ReaderThread {
    arrivals: Receiver<Arrival>,
}

impl ReaderThread {
    fn start(utterances: impl Iterator<Item = Result<Utterance>> + Send + 'static) -> Result<Self> {
        let (sender, arrivals) = mpsc::sync_channel(tuning::READ_AHEAD_UTTERANCES);
        let read_all = move || {
            for utterance in utterances {
                let arrival = match utterance {
                    Ok(utterance) => Arrival::Utterance(utterance),
                    Err(error) => Arrival::Failure(error),
                };
                if sender.send(arrival).is_err() {
                    return;
                }
            }
            let _ = sender.send(Arrival::End);
        };
        // The thread is never joined: after a failure it may be waiting for input that never comes.
        std::thread::Builder::new()
            .spawn(read_all)
            .map_err(|cause| error!("cannot start a thread: {cause}"))?;
        Ok(Self { arrivals })
    }
}

impl Input for ReaderThread {
    fn next_utterance(&mut self, wait: Wait) -> Arrival {
        let received = match wait {
            Wait::AtMost(time) => self.arrivals.recv_timeout(time),
            Wait::Indefinitely => self.arrivals.recv().map_err(RecvTimeoutError::from),
        };
        match received {
            Ok(arrival) => arrival,
            Err(RecvTimeoutError::Timeout) => Arrival::NotYet,
            Err(RecvTimeoutError::Disconnected) => Arrival::Failure(lost_thread()),
        }
    }
}
