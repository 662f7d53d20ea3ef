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

use std::sync::Arc;

use super::IvectorExtractor;
use super::estimate::{Equations, Solver};
use super::posteriors::Occupancy;
use super::scorer::FrameScorer;
use crate::features::CmvnStats;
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
    /// `None` before the first utterance.
    pub(super) cmvn: Option<CmvnStats>,
    pub(super) equations: Equations,
}

impl IvectorSpeaker {
    /// A speaker who has said nothing yet.
    pub(super) fn unknown(extractor: &IvectorExtractor) -> Self {
        Self {
            cmvn: None,
            equations: Equations::new(&extractor.subspace),
        }
    }

    /// Scales the past down until it counts for at most `max_remembered_frames`, so that it cannot
    /// outweigh the utterances to come.
    pub(super) fn remembering(
        extractor: &IvectorExtractor,
        mut cmvn: CmvnStats,
        mut equations: Equations,
    ) -> Self {
        let max_frames = f64::from(extractor.options.max_remembered_frames);
        if cmvn.count > max_frames {
            cmvn.scale(max_frames / cmvn.count);
        }
        equations.limit_count(extractor.options.max_remembered_count());
        Self {
            cmvn: Some(cmvn),
            equations,
        }
    }
}

/// One utterance on its way to i-vectors.
pub struct IvectorStream {
    extractor: Arc<IvectorExtractor>,
    schedule: Schedule,
    /// How much each frame counts. Frames beyond the list count 0, and without a list all count 1.
    weights: Option<Vec<f32>>,
    frames_done: usize,
    scorer: FrameScorer,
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
        let speaker = speaker.unwrap_or_else(|| IvectorSpeaker::unknown(extractor));
        Self {
            extractor: extractor.clone(),
            schedule,
            weights,
            frames_done: 0,
            scorer: FrameScorer::new(extractor, speaker.cmvn),
            occupancy: Occupancy::new(subspace.gaussians, subspace.feature_dim),
            equations: speaker.equations,
            solver: Solver::new(subspace, extractor.options.max_count),
        }
    }

    /// Takes whole frames, and appends to `out` the i-vectors that they make possible.
    pub fn push(&mut self, frames: &[f32], out: &mut Vec<f32>) {
        let dim = self.extractor.feature_dim();
        for new_frames in frames.chunks(tuning::IVECTOR_BATCH_FRAMES * dim) {
            self.scorer.push(new_frames);
            self.accumulate(out);
        }
    }

    /// Ends the utterance, and appends its remaining i-vectors.
    pub fn finish(mut self, out: &mut Vec<f32>) -> IvectorSpeaker {
        self.scorer.flush();
        self.accumulate(out);

        if self.schedule != Schedule::EveryPeriod {
            self.equations
                .add(&self.extractor.subspace, &self.occupancy);
        }
        if self.schedule == Schedule::AtTheEnd {
            self.solver.solve(&self.equations, out);
        }
        IvectorSpeaker::remembering(&self.extractor, self.scorer.finish(), self.equations)
    }

    /// The code that is inlined here is compiled for the CPU's widest vector instructions.
    fn accumulate(&mut self, out: &mut Vec<f32>) {
        self.extractor.isa.compile(
            #[inline(always)]
            || self.accumulate_batch(out),
        );
    }

    /// Counts each frame of the batch, and appends the i-vectors that fall due.
    #[inline(always)]
    fn accumulate_batch(&mut self, out: &mut Vec<f32>) {
        let extractor = &*self.extractor;
        let options = &extractor.options;
        for frame in self.scorer.batch() {
            let weight = match &self.weights {
                Some(weights) => weights.get(self.frames_done).copied().unwrap_or(0.0),
                None => 1.0,
            };
            self.occupancy
                .add(options, frame.projected, frame.log_likelihoods, weight);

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
