//! Hands frames and online i-vectors to a live network, in an order that does not depend on how they arrived.
//!
//! An extractor makes an i-vector every `period` frames. It splices its input, so the i-vector of frame 10 is complete
//! only `delay` frames later. With a period of 10 and a delay of 3:
//!
//! ```text
//! i-vector                      0         1         2
//! complete with frame           3         13        23
//! nnet3: set while these go in  0..=12    13..=22   23..=32
//! nnet2: appended to frames     0..=9     10..=19   20..=29
//! ```
//!
//! nnet3 has an input of its own for the i-vector, and is given the newest one. nnet2 has none, and takes the i-vector
//! as the last columns of each frame. In both, a frame is held back until its i-vector is there.

use std::collections::VecDeque;

use super::{FrameStream, Model};
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::matrix::Matrix;

/// The most frames that go to the network at once, which is about ten seconds of speech. It bounds the network's copy
/// of them, and the wait for an interrupt.
const FRAMES_PER_PUSH: usize = 1024;

/// The size of online i-vectors, and when each is complete.
#[derive(Clone, Copy)]
pub(super) struct IvectorTiming {
    pub dim: usize,
    /// The frames from one i-vector to the next.
    pub period: usize,
    /// How many frames after its own an i-vector is complete.
    pub delay: usize,
}

pub(super) struct Feeder {
    network: FrameStream,
    interrupt: Interrupt,
    /// The columns of a frame, without any i-vector.
    feature_dim: usize,
    /// `None` if no i-vectors will come.
    timing: Option<IvectorTiming>,
    /// Whether the model takes the i-vector as part of each frame.
    appends_ivectors: bool,
    /// What is appended to each frame: the latest i-vector, or nothing.
    appended: Vec<f32>,
    /// The frames that wait for their i-vector.
    held: VecDeque<f32>,
    frames_given: usize,
    ivectors_given: usize,
}

impl Feeder {
    /// Begins an utterance. The caller has checked that the model takes i-vectors of this size.
    pub fn new(model: &Model, timing: Option<IvectorTiming>) -> Result<Self> {
        let appended_dim = match timing {
            Some(timing) if model.ivector_dim() == 0 => timing.dim,
            _ => 0,
        };
        Ok(Self {
            network: model.stream()?,
            interrupt: model.interrupt.clone(),
            feature_dim: model.input_dim() - appended_dim,
            timing,
            appends_ivectors: appended_dim > 0,
            appended: Vec::new(),
            held: VecDeque::new(),
            frames_given: 0,
            ivectors_given: 0,
        })
    }

    /// How many frames the network has been given.
    pub fn frames_given(&self) -> usize {
        self.frames_given
    }

    /// The network, which has the outputs.
    pub fn network(&mut self) -> &mut FrameStream {
        &mut self.network
    }

    /// Takes the last frames and i-vectors, and returns all outputs that have not been taken.
    pub fn finish(mut self, frames: &[f32], ivectors: &[f32]) -> Result<Matrix> {
        self.accept(frames, ivectors)?;
        self.network.finish()
    }

    /// Takes more frames, with the i-vectors that they complete, and has the network accept those that are ready.
    pub fn accept(&mut self, frames: &[f32], ivectors: &[f32]) -> Result<()> {
        self.held.extend(frames);
        if let Some(timing) = self.timing {
            for ivector in ivectors.chunks_exact(timing.dim) {
                self.give_frames_before(self.first_frame_of_next_ivector(timing))?;
                self.give_ivector(ivector)?;
            }
            if self.appends_ivectors || self.ivectors_given == 0 {
                return self.give_frames_before(self.first_frame_of_next_ivector(timing));
            }
        }
        self.give_frames_before(usize::MAX)
    }

    /// The first frame that goes in with the next i-vector.
    fn first_frame_of_next_ivector(&self, timing: IvectorTiming) -> usize {
        let own_frame = self.ivectors_given.saturating_mul(timing.period);
        if self.appends_ivectors || self.ivectors_given == 0 {
            own_frame
        } else {
            own_frame.saturating_add(timing.delay)
        }
    }

    fn give_ivector(&mut self, ivector: &[f32]) -> Result<()> {
        self.ivectors_given += 1;
        if self.appends_ivectors {
            self.appended = ivector.to_vec();
            return Ok(());
        }
        self.network.set_ivector(ivector)
    }

    /// Gives the network the held frames that come before frame `end`.
    fn give_frames_before(&mut self, end: usize) -> Result<()> {
        let input_dim = self.feature_dim + self.appended.len();
        loop {
            let due = end.saturating_sub(self.frames_given);
            let held = self.held.len() / self.feature_dim;
            let count = due.min(held).min(FRAMES_PER_PUSH);
            if count == 0 {
                return Ok(());
            }
            self.interrupt.check()?;
            let mut input = Vec::with_capacity(count * input_dim);
            for _ in 0..count {
                input.extend(self.held.drain(..self.feature_dim));
                input.extend(&self.appended);
            }
            self.network.accept(&input)?;
            self.frames_given += count;
        }
    }
}
