//! Takes the frames of an utterance as they arrive, and gives each i-vector as soon as it can.
//!
//! A frame can be used once the frames that it is spliced with have come. With a period of 10 and a
//! right context of 3:
//!
//! ```text
//! frames pushed    frames used    i-vectors given
//!       3              0          none
//!       4              1          number 0, from frame 0
//!      14             11          number 1, from frames 0 to 10
//! ```
//!
//! Each frame is kept in two forms. The background model scores the normalised one. The equations
//! usually get the raw one, since CMVN removes some of what an i-vector is meant to describe.

use std::sync::Arc;

use super::IvectorExtractor;
use super::estimate::{Equations, Solver};
use super::posteriors::Occupancy;
use crate::features::{CmvnStats, OnlineCmvnStream};
use crate::tuning;

/// When i-vectors are estimated.
#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// At the first frame, and then once in each period.
    EveryPeriod,
    /// At the same times, for a caller who repeats them for every frame. As in Kaldi, the frames
    /// after the last estimate then also count towards the speaker's next utterance.
    EveryFrame,
    /// Once, from all frames.
    AtTheEnd,
}

/// What one utterance passes on to the next of the same speaker.
pub struct IvectorSpeaker {
    cmvn: CmvnStats,
    equations: Equations,
}

impl IvectorSpeaker {
    /// Scales the past down until it counts for at most `max_remembered_frames`, so that it cannot
    /// outweigh the utterances to come.
    fn limit_memory(&mut self, extractor: &IvectorExtractor) {
        let options = &extractor.options;
        let max_frames = f64::from(options.max_remembered_frames);
        if self.cmvn.count > max_frames {
            self.cmvn.scale(max_frames / self.cmvn.count);
        }
        let max_count = f64::from(options.max_remembered_frames * options.posterior_scale);
        if self.equations.count > max_count {
            self.equations.scale(max_count / self.equations.count);
        }
    }
}

/// One utterance on its way to i-vectors.
pub struct IvectorStream {
    extractor: Arc<IvectorExtractor>,
    schedule: Schedule,
    /// How much each frame counts. Frames beyond the list count 0, and without a list all count 1.
    weights: Option<Vec<f32>>,
    cmvn: OnlineCmvnStream,
    /// The frames that are still needed, as they came. They begin with the left context of the next
    /// frame to be used.
    raw: Vec<f32>,
    /// The same frames after online CMVN.
    normalized: Vec<f32>,
    frames_done: usize,
    batch: Batch,
    occupancy: Occupancy,
    equations: Equations,
    solver: Solver,
}

impl IvectorStream {
    /// `speaker` is what [`finish`](Self::finish) returned for the speaker's previous utterance.
    pub fn new(
        extractor: &Arc<IvectorExtractor>,
        schedule: Schedule,
        weights: Option<Vec<f32>>,
        speaker: Option<IvectorSpeaker>,
    ) -> Self {
        let subspace = &extractor.subspace;
        let mut speaker_cmvn = None;
        let equations = match speaker {
            Some(speaker) => {
                speaker_cmvn = Some(speaker.cmvn);
                speaker.equations
            }
            None => Equations::new(subspace),
        };
        Self {
            extractor: extractor.clone(),
            schedule,
            weights,
            cmvn: extractor.cmvn.stream(speaker_cmvn),
            raw: Vec::new(),
            normalized: Vec::new(),
            frames_done: 0,
            batch: Batch::default(),
            occupancy: Occupancy::new(subspace.gaussians, subspace.feature_dim),
            equations,
            solver: Solver::new(subspace, extractor.options.max_count),
        }
    }

    /// Takes whole frames, and appends to `out` the i-vectors that they make possible.
    pub fn push(&mut self, frames: &[f32], out: &mut Vec<f32>) {
        let dim = self.extractor.feature_dim();
        for new_frames in frames.chunks(tuning::IVECTOR_BATCH_FRAMES * dim) {
            let old_len = self.raw.len();
            let is_start = old_len == 0 && self.frames_done == 0;
            self.raw.extend(new_frames);
            self.normalized.extend(new_frames);
            self.cmvn.normalize(&mut self.normalized[old_len..]);
            if is_start {
                let left_context = usize::from(self.extractor.splice.left_context);
                repeat_first_frame(&mut self.raw, dim, left_context);
                repeat_first_frame(&mut self.normalized, dim, left_context);
            }
            self.use_ready_frames(out);
        }
    }

    /// Ends the utterance, and appends its remaining i-vectors.
    pub fn finish(mut self, out: &mut Vec<f32>) -> IvectorSpeaker {
        let dim = self.extractor.feature_dim();
        let right_context = usize::from(self.extractor.splice.right_context);
        repeat_last_frame(&mut self.raw, dim, right_context);
        repeat_last_frame(&mut self.normalized, dim, right_context);
        self.use_ready_frames(out);

        if self.schedule != Schedule::EveryPeriod {
            self.equations
                .add(&self.extractor.subspace, &self.occupancy);
        }
        if self.schedule == Schedule::AtTheEnd {
            self.solver.solve(&self.equations, out);
        }
        let mut speaker = IvectorSpeaker {
            cmvn: self.cmvn.finish(),
            equations: self.equations,
        };
        speaker.limit_memory(&self.extractor);
        speaker
    }

    /// Adds each frame whose right context has arrived to the estimate, and then drops it. The code
    /// that is inlined here is compiled for the CPU's widest vector instructions.
    fn use_ready_frames(&mut self, out: &mut Vec<f32>) {
        let dim = self.extractor.feature_dim();
        let context_frames = self.extractor.splice.frames() - 1;
        let count = (self.raw.len() / dim).saturating_sub(context_frames);
        self.extractor.isa.compile(
            #[inline(always)]
            || {
                self.score_batch(count);
                self.accumulate_batch(out);
            },
        );
        self.raw.drain(..count * dim);
        self.normalized.drain(..count * dim);
    }

    /// Fills the batch from the next `count` frames.
    #[inline(always)]
    fn score_batch(&mut self, count: usize) {
        let extractor = &*self.extractor;
        let dim = extractor.feature_dim();
        let lda = &extractor.lda;
        let background = &extractor.background;
        let batch = &mut self.batch;

        // Each input of the LDA is several frames long, and starts one frame after the last. That
        // splices the frames without copying them.
        batch.projected.resize(count * lda.outputs, 0.0);
        lda.apply(&self.normalized, dim, &mut batch.projected);

        batch.with_squares.clear();
        for frame in batch.projected.chunks_exact(lda.outputs) {
            let squares = frame.iter().map(|value| value * value);
            batch.with_squares.extend(frame);
            batch.with_squares.extend(squares);
        }
        batch
            .log_likelihoods
            .resize(count * background.outputs, 0.0);
        background.apply(
            &batch.with_squares,
            2 * lda.outputs,
            &mut batch.log_likelihoods,
        );

        if !extractor.options.online_cmvn_iextractor {
            lda.apply(&self.raw, dim, &mut batch.projected);
        }
    }

    /// Counts each frame of the batch, and appends the i-vectors that fall due.
    #[inline(always)]
    fn accumulate_batch(&mut self, out: &mut Vec<f32>) {
        let extractor = &*self.extractor;
        let options = &extractor.options;
        let frames = self.batch.projected.chunks_exact(extractor.lda.outputs);
        let scores = self
            .batch
            .log_likelihoods
            .chunks_exact(extractor.background.outputs);
        for (frame, log_likelihoods) in frames.zip(scores) {
            let weight = match &self.weights {
                Some(weights) => weights.get(self.frames_done).copied().unwrap_or(0.0),
                None => 1.0,
            };
            self.occupancy.add(options, frame, log_likelihoods, weight);

            let starts_period = self.frames_done.is_multiple_of(options.ivector_period);
            if starts_period && self.schedule != Schedule::AtTheEnd {
                self.equations.add(&extractor.subspace, &self.occupancy);
                self.occupancy.clear();
                self.solver.solve(&self.equations, out);
            }
            self.frames_done += 1;
        }
    }
}

/// The frames that go through the matrix multiplies together. Each field has a row for each frame.
#[derive(Default)]
struct Batch {
    /// The frames after splicing and the LDA.
    projected: Vec<f32>,
    /// The background model's input: each projected frame, followed by its squares.
    with_squares: Vec<f32>,
    /// A column for each Gaussian.
    log_likelihoods: Vec<f32>,
}

/// Puts `count` copies of the first frame before it, as its left context.
fn repeat_first_frame(frames: &mut Vec<f32>, dim: usize, count: usize) {
    let copies = frames[..dim].repeat(count);
    frames.splice(..0, copies);
}

/// Puts `count` copies of the last frame, if there is one, after it as its right context.
fn repeat_last_frame(frames: &mut Vec<f32>, dim: usize, count: usize) {
    let last_start = frames.len().saturating_sub(dim);
    let copies = frames[last_start..].repeat(count);
    frames.extend(copies);
}
