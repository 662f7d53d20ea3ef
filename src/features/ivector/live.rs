//! The i-vector of a live decoder: estimated when it is asked for, from frames whose weights change.
//!
//! Silence says nothing about the speaker, so a decoder gives it little weight. But it learns which
//! frames are silence only after it has used an i-vector made from them, and it may change its mind.
//! So the latest frames are kept, and a frame whose weight has changed is added again with the
//! difference:
//!
//! ```text
//! estimate    the decoder takes frame 40 for    its weight    it is added with
//!    1        nothing yet                         0.001           0.001
//!    2        speech                              1               0.999
//!    3        speech                              1               -
//!    4        silence after all                   0.001          -0.999
//! ```

use std::collections::VecDeque;
use std::sync::Arc;

use super::estimate::{Equations, Solver};
use super::posteriors::Occupancy;
use super::scorer::FrameScorer;
use super::{IvectorExtractor, IvectorOptions, IvectorSpeaker};
use crate::tuning;

/// How much the latest frames should count.
pub struct FrameWeights {
    /// The frame that `decided` begins with. Earlier frames keep their weights.
    pub first_frame: usize,
    pub decided: Vec<f32>,
    /// The weight of all later frames, also of those that have yet to come.
    pub undecided: f32,
}

/// A frame whose weight may still change.
struct RecentFrame {
    projected: Box<[f32]>,
    log_likelihoods: Box<[f32]>,
    weight: f32,
    /// The weight that it has been added with so far.
    counted_weight: f32,
}

impl RecentFrame {
    #[inline(always)]
    fn count_in(&mut self, occupancy: &mut Occupancy, options: &IvectorOptions) {
        let change = self.weight - self.counted_weight;
        occupancy.add(options, &self.projected, &self.log_likelihoods, change);
        self.counted_weight = self.weight;
    }
}

pub struct LiveIvector {
    extractor: Arc<IvectorExtractor>,
    scorer: FrameScorer,
    recent: VecDeque<RecentFrame>,
    max_recent: usize,
    frames_scored: usize,
    /// The weight that a new frame starts with.
    undecided_weight: f32,
    occupancy: Occupancy,
    equations: Equations,
    solver: Solver,
    /// The latest estimate, and the number of frames that it was made from.
    ivector: Vec<f32>,
    frames_estimated: usize,
}

impl LiveIvector {
    /// Begins a stream in which all frames weigh 1 until [`reweigh`](Self::reweigh) is called. That
    /// can change the last `revisable_frames`.
    pub fn new(
        extractor: &Arc<IvectorExtractor>,
        revisable_frames: usize,
        speaker: Option<IvectorSpeaker>,
    ) -> Self {
        let subspace = &extractor.subspace;
        let speaker = speaker.unwrap_or_else(|| IvectorSpeaker::unknown(extractor));
        let mut stream = Self {
            extractor: extractor.clone(),
            scorer: FrameScorer::new(extractor, speaker.cmvn),
            recent: VecDeque::new(),
            max_recent: revisable_frames,
            frames_scored: 0,
            undecided_weight: 1.0,
            occupancy: Occupancy::new(subspace.gaussians, subspace.feature_dim),
            equations: speaker.equations,
            solver: Solver::new(subspace, extractor.options.max_count),
            ivector: vec![0.0; extractor.dim()],
            frames_estimated: 0,
        };
        if stream.is_periodic() {
            // The frames of an unfinished period must wait.
            stream.max_recent = revisable_frames.max(extractor.period());
        }
        stream
    }

    /// The frames that an estimate could use: all but the last few, which wait for their context.
    pub fn frames(&self) -> usize {
        self.frames_scored
    }

    /// Takes whole frames.
    pub fn push(&mut self, frames: &[f32]) {
        let dim = self.extractor.feature_dim();
        for batch in frames.chunks(tuning::IVECTOR_BATCH_FRAMES * dim) {
            self.scorer.push(batch);
            self.take_batch();
        }
    }

    /// Says that no more frames will come.
    pub fn flush(&mut self) {
        self.scorer.flush();
        self.take_batch();
    }

    pub fn reweigh(&mut self, weights: &FrameWeights) {
        let oldest = self.frames_scored - self.recent.len();
        for (index, frame) in (oldest..).zip(&mut self.recent) {
            if let Some(place) = index.checked_sub(weights.first_frame) {
                let decided = weights.decided.get(place);
                frame.weight = decided.copied().unwrap_or(weights.undecided);
            }
        }
        self.undecided_weight = weights.undecided;
    }

    /// The i-vector of the frames so far. It is zeros before the first.
    pub fn estimate(&mut self) -> &[f32] {
        let mut frames = self.frames_scored;
        if self.is_periodic() && frames > 0 {
            frames -= (frames - 1) % self.extractor.period();
        }
        if frames > self.frames_estimated {
            self.extractor.isa.compile(
                #[inline(always)]
                || self.estimate_from(frames),
            );
        }
        &self.ivector
    }

    /// Lets the past count for at most `max_remembered_frames`, so that the i-vector can follow a
    /// new speaker.
    pub fn fade_past(&mut self) {
        let max_count = self.extractor.options.max_remembered_count();
        self.equations.limit_count(max_count);
    }

    /// What the frames of the latest estimate pass on to the speaker's next utterance.
    pub fn into_speaker(self) -> IvectorSpeaker {
        IvectorSpeaker::remembering(&self.extractor, self.scorer.finish(), self.equations)
    }

    /// Whether an estimate ends with the first frame of a period, and not with the newest frame.
    fn is_periodic(&self) -> bool {
        let options = &self.extractor.options;
        !options.use_most_recent_ivector && !options.greedy_ivector_extractor
    }

    /// Keeps the scorer's new frames, and counts for good those that have become too old.
    fn take_batch(&mut self) {
        for frame in self.scorer.batch() {
            self.recent.push_back(RecentFrame {
                projected: frame.projected.into(),
                log_likelihoods: frame.log_likelihoods.into(),
                weight: self.undecided_weight,
                counted_weight: 0.0,
            });
            self.frames_scored += 1;
        }
        let too_old = self.recent.len().saturating_sub(self.max_recent);
        self.extractor.isa.compile(
            #[inline(always)]
            || {
                for mut frame in self.recent.drain(..too_old) {
                    frame.count_in(&mut self.occupancy, &self.extractor.options);
                }
            },
        );
    }

    #[inline(always)]
    fn estimate_from(&mut self, frames: usize) {
        let due = self.recent.len() - (self.frames_scored - frames);
        for frame in self.recent.range_mut(..due) {
            frame.count_in(&mut self.occupancy, &self.extractor.options);
        }
        self.equations
            .add(&self.extractor.subspace, &self.occupancy);
        self.occupancy.clear();
        self.ivector.clear();
        self.solver.solve(&self.equations, &mut self.ivector);
        self.frames_estimated = frames;
    }
}
