//! Takes frames as they arrive, and gives each i-vector once the context of its last frame is in.

use std::sync::Arc;

use super::IvectorExtractor;
use super::estimate::{Equations, Solver};
use super::posteriors::Occupancy;
use crate::features::{CmvnStats, OnlineCmvnStream};

/// Frames transformed at a time.
pub(super) const BATCH: usize = 96;

/// When i-vectors are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// At the first frame, and then after each period.
    EveryPeriod,
    /// The same, but the frames after the last i-vector count towards the speaker too.
    EveryFrame,
    AtTheEnd,
}

/// What a speaker's utterance leaves to their next.
pub struct IvectorSpeaker {
    cmvn: CmvnStats,
    equations: Equations,
}

pub struct IvectorStream {
    extractor: Arc<IvectorExtractor>,
    schedule: Schedule,
    /// Frames beyond them weigh nothing.
    weights: Option<Vec<f32>>,
    cmvn: OnlineCmvnStream,
    /// The frames from the left context of the next one on, as they came and normalised.
    raw: Vec<f32>,
    normalized: Vec<f32>,
    frames_done: usize,
    buffers: Buffers,
    occupancy: Occupancy,
    equations: Equations,
    solver: Solver,
}

/// A row for each frame of a batch.
#[derive(Default)]
struct Buffers {
    transformed: Vec<f32>,
    with_squares: Vec<f32>,
    likelihoods: Vec<f32>,
}

impl IvectorStream {
    pub fn new(
        extractor: &Arc<IvectorExtractor>,
        schedule: Schedule,
        weights: Option<Vec<f32>>,
        speaker: Option<IvectorSpeaker>,
    ) -> Self {
        let subspace = &extractor.subspace;
        let (cmvn, equations) = speaker
            .map(|speaker| (speaker.cmvn, speaker.equations))
            .unzip();
        Self {
            extractor: extractor.clone(),
            schedule,
            weights,
            cmvn: extractor.cmvn.stream(cmvn),
            raw: Vec::new(),
            normalized: Vec::new(),
            frames_done: 0,
            buffers: Buffers::default(),
            occupancy: Occupancy::new(subspace.gaussians, subspace.feature_dim),
            equations: equations.unwrap_or_else(|| Equations::new(subspace)),
            solver: Solver::new(subspace, extractor.options.max_count),
        }
    }

    /// Takes whole frames, and appends the i-vectors that have become due.
    pub fn push(&mut self, frames: &[f32], out: &mut Vec<f32>) {
        for piece in frames.chunks(BATCH * self.extractor.feature_dim()) {
            let (old, dim) = (self.raw.len(), self.extractor.feature_dim());
            self.raw.extend(piece);
            self.normalized.extend(piece);
            self.cmvn.normalize(&mut self.normalized[old..]);
            if old == 0 && self.frames_done == 0 {
                for frames in [&mut self.raw, &mut self.normalized] {
                    frames.splice(
                        ..0,
                        frames[..dim].repeat(self.extractor.splice.left_context.into()),
                    );
                }
            }
            self.produce(out);
        }
    }

    pub fn finish(mut self, out: &mut Vec<f32>) -> IvectorSpeaker {
        let extractor = self.extractor.clone();
        for frames in [&mut self.raw, &mut self.normalized] {
            let last = &frames[frames.len().saturating_sub(extractor.feature_dim())..];
            frames.extend(last.repeat(extractor.splice.right_context.into()));
        }
        self.produce(out);
        if self.schedule != Schedule::EveryPeriod {
            self.equations.add(&extractor.subspace, &self.occupancy);
        }
        if self.schedule == Schedule::AtTheEnd {
            self.solver.solve(&self.equations, out);
        }
        let (mut cmvn, mut equations, options) =
            (self.cmvn.finish(), self.equations, &extractor.options);
        let (frames, count) = (
            options.max_remembered_frames,
            options.max_remembered_frames * options.posterior_scale,
        );
        if cmvn.count > frames.into() {
            cmvn.scale(f64::from(frames) / cmvn.count);
        }
        if equations.count > count.into() {
            equations.scale(f64::from(count) / equations.count);
        }
        IvectorSpeaker { cmvn, equations }
    }

    /// Uses the frames whose context is in.
    fn produce(&mut self, out: &mut Vec<f32>) {
        self.extractor.isa.compile(
            #[inline(always)]
            || self.use_frames(out),
        );
    }

    #[inline(always)]
    fn use_frames(&mut self, out: &mut Vec<f32>) {
        let IvectorExtractor {
            options,
            splice,
            lda,
            background,
            subspace,
            ..
        } = &*self.extractor;
        let (
            Buffers {
                transformed,
                with_squares,
                likelihoods,
            },
            dim,
        ) = (&mut self.buffers, self.extractor.feature_dim());
        let count = (self.raw.len() / dim).saturating_sub(splice.frames() - 1);
        transformed.resize(count * lda.outputs, 0.0);
        lda.apply(&self.normalized, dim, transformed);
        with_squares.clear();
        for frame in transformed.chunks_exact(lda.outputs) {
            with_squares.extend(frame);
            with_squares.extend(frame.iter().map(|x| x * x));
        }
        likelihoods.resize(count * background.outputs, 0.0);
        background.apply(with_squares, 2 * lda.outputs, likelihoods);
        if !options.online_cmvn_iextractor {
            lda.apply(&self.raw, dim, transformed);
        }
        for (frame, likelihoods) in transformed
            .chunks_exact(lda.outputs)
            .zip(likelihoods.chunks_exact(background.outputs))
        {
            let weight = self
                .weights
                .as_ref()
                .map_or(1.0, |all| all.get(self.frames_done).copied().unwrap_or(0.0));
            self.occupancy.add(options, frame, likelihoods, weight);
            if self.schedule != Schedule::AtTheEnd
                && self.frames_done.is_multiple_of(options.ivector_period)
            {
                self.equations.add(subspace, &self.occupancy);
                self.occupancy.clear();
                self.solver.solve(&self.equations, out);
            }
            self.frames_done += 1;
        }
        self.raw.drain(..count * dim);
        self.normalized.drain(..count * dim);
    }
}
