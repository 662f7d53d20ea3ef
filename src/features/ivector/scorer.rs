//! Scores frames with the background model as they arrive.
//!
//! A frame can be scored once the frames that it is spliced with have come. Each is kept in two
//! forms. The background model scores the normalised one. The equations usually get the raw one,
//! since CMVN removes some of what an i-vector is meant to describe.

use std::sync::Arc;

use super::IvectorExtractor;
use crate::features::{CmvnStats, OnlineCmvnStream};

/// What the estimate needs of one frame.
pub struct ScoredFrame<'a> {
    /// The frame after splicing and the LDA.
    pub projected: &'a [f32],
    /// One for each Gaussian.
    pub log_likelihoods: &'a [f32],
}

pub struct FrameScorer {
    extractor: Arc<IvectorExtractor>,
    cmvn: OnlineCmvnStream,
    has_started: bool,
    /// The frames that are still needed, as they came. They begin with the left context of the next
    /// frame to be scored.
    raw: Vec<f32>,
    /// The same frames after online CMVN.
    normalized: Vec<f32>,
    batch: Batch,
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

impl FrameScorer {
    /// `speaker` holds the statistics of the speaker's earlier utterances.
    pub fn new(extractor: &Arc<IvectorExtractor>, speaker: Option<CmvnStats>) -> Self {
        Self {
            extractor: extractor.clone(),
            cmvn: extractor.cmvn.stream(speaker),
            has_started: false,
            raw: Vec::new(),
            normalized: Vec::new(),
            batch: Batch::default(),
        }
    }

    /// Takes at least one frame, and replaces the [`batch`](Self::batch).
    pub fn push(&mut self, frames: &[f32]) {
        let old_len = self.raw.len();
        self.raw.extend(frames);
        self.normalized.extend(frames);
        self.cmvn.normalize(&mut self.normalized[old_len..]);
        if !self.has_started {
            let dim = self.extractor.feature_dim();
            let left_context = usize::from(self.extractor.splice.left_context);
            repeat_first_frame(&mut self.raw, dim, left_context);
            repeat_first_frame(&mut self.normalized, dim, left_context);
            self.has_started = true;
        }
        self.score_ready_frames();
    }

    /// Ends the utterance, and replaces the [`batch`](Self::batch) by its last frames.
    pub fn flush(&mut self) {
        let dim = self.extractor.feature_dim();
        let right_context = usize::from(self.extractor.splice.right_context);
        repeat_last_frame(&mut self.raw, dim, right_context);
        repeat_last_frame(&mut self.normalized, dim, right_context);
        self.score_ready_frames();
    }

    /// The frames that the latest call has scored.
    #[inline(always)]
    pub fn batch(&self) -> impl Iterator<Item = ScoredFrame<'_>> {
        let Batch {
            projected,
            log_likelihoods,
            ..
        } = &self.batch;
        let frames = projected.chunks_exact(self.extractor.lda.outputs);
        let scores = log_likelihoods.chunks_exact(self.extractor.background.gaussians());
        frames
            .zip(scores)
            .map(|(projected, log_likelihoods)| ScoredFrame {
                projected,
                log_likelihoods,
            })
    }

    /// The speaker's CMVN statistics, with this utterance added.
    pub fn finish(self) -> CmvnStats {
        self.cmvn.finish()
    }

    /// Scores each frame whose right context has arrived, and then drops it. The code that is
    /// inlined here is compiled for the CPU's widest vector instructions.
    fn score_ready_frames(&mut self) {
        let dim = self.extractor.feature_dim();
        let context_frames = self.extractor.splice.frames() - 1;
        let count = (self.raw.len() / dim).saturating_sub(context_frames);
        self.extractor.isa.compile(
            #[inline(always)]
            || self.fill_batch(count),
        );
        self.raw.drain(..count * dim);
        self.normalized.drain(..count * dim);
    }

    /// Fills the batch from the next `count` frames.
    #[inline(always)]
    fn fill_batch(&mut self, count: usize) {
        let extractor = &*self.extractor;
        let dim = extractor.feature_dim();
        let lda = &extractor.lda;
        let batch = &mut self.batch;

        // Each input of the LDA is several frames long, and starts one frame after the last. That
        // splices the frames without copying them.
        batch.projected.resize(count * lda.outputs, 0.0);
        lda.apply(&self.normalized, dim, &mut batch.projected);

        extractor.background.score(
            &batch.projected,
            &mut batch.with_squares,
            &mut batch.log_likelihoods,
        );

        if !extractor.options.online_cmvn_iextractor {
            lda.apply(&self.raw, dim, &mut batch.projected);
        }
    }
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
