//! Gives a lattice the acoustic costs of other features, such as adapted ones.
//!
//! The lattice says which pdfs each frame can have. Only those are scored, and each once, however
//! many arcs have it.

use crate::error::{Result, ensure};
use crate::lattice::{Costs, Lattice};
use crate::matrix::Matrix;
use crate::model::hmm::TransitionIds;
use crate::pipeline::{GmmScorer, ScoreSink};

/// A lattice, and the frame at which each of its states is reached.
pub struct TimedLattice {
    /// Its states are sorted, and each lies on a whole path.
    lattice: Lattice,
    times: Vec<usize>,
    frames: usize,
}

impl TimedLattice {
    /// Fails if the lattice is empty, has a cycle, or reaches a state at different frames.
    pub fn new(lattice: &Lattice) -> Result<Self> {
        let lattice = lattice.connected()?;
        ensure!(lattice.start().is_some(), "the lattice is empty");
        let times = lattice.state_times()?;
        Ok(Self {
            lattice,
            frames: times.frames,
            times: times.times.into_iter().flatten().collect(),
        })
    }

    /// The frames of its longest path.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The lattice with the costs that `gmm` gives `features`, plus its old costs times `old_scale`.
    /// There must be features for all its [frames](Self::frames).
    pub fn rescored(
        &self,
        gmm: &GmmScorer,
        ids: &TransitionIds,
        features: &Matrix,
        old_scale: f32,
    ) -> Result<Lattice> {
        let mut scores = Scores {
            pdfs: self.pdfs_by_frame(ids)?,
            log_likelihoods: Vec::new(),
        };
        gmm.feed(
            &features.part(0..self.frames, 0..features.cols()),
            &mut scores,
        )?;

        let lattice = &self.lattice;
        lattice.with_costs(|state, weight| {
            let time = self.times[state as usize];
            let mut acoustic = f64::from(old_scale * weight.costs.acoustic);
            for (frame, &id) in (time..).zip(lattice.ids(weight)) {
                acoustic -= f64::from(scores.get(frame, ids.get(id)?.pdf));
            }
            Ok(Costs {
                acoustic: acoustic as f32,
                ..weight.costs
            })
        })
    }

    /// The distinct pdfs of each frame, sorted.
    fn pdfs_by_frame(&self, ids: &TransitionIds) -> Result<Vec<Vec<u32>>> {
        let lattice = &self.lattice;
        let mut by_frame = vec![Vec::new(); self.frames];
        for (state, &time) in lattice.states().zip(&self.times) {
            let arc_weights = lattice.arcs(state).iter().map(|arc| arc.weight);
            for weight in arc_weights.chain(lattice.final_weight(state)) {
                for (pdfs, &id) in by_frame[time..].iter_mut().zip(lattice.ids(weight)) {
                    pdfs.push(ids.get(id)?.pdf);
                }
            }
        }
        for pdfs in &mut by_frame {
            pdfs.sort_unstable();
            pdfs.dedup();
        }
        Ok(by_frame)
    }
}

/// The scores that a lattice needs. Both lists are indexed by frame.
struct Scores {
    pdfs: Vec<Vec<u32>>,
    /// One for each of the frame's pdfs. It grows as the frames are scored.
    log_likelihoods: Vec<Vec<f32>>,
}

impl Scores {
    /// `pdf` must be one of the frame's.
    fn get(&self, frame: usize, pdf: u32) -> f32 {
        let index = self.pdfs[frame].partition_point(|&other| other < pdf);
        self.log_likelihoods[frame][index]
    }
}

impl ScoreSink for Scores {
    fn wanted_pdfs(&mut self) -> Result<&[u32]> {
        Ok(&self.pdfs[self.log_likelihoods.len()])
    }

    fn take_frame(&mut self, scores: &[f32]) -> Result<()> {
        let mut wanted = Vec::new();
        for &pdf in self.wanted_pdfs()? {
            let mixtures = scores.len();
            ensure!(
                (pdf as usize) < mixtures,
                "there is no pdf {pdf}: the model has {mixtures} mixtures"
            );
            wanted.push(scores[pdf as usize]);
        }
        self.log_likelihoods.push(wanted);
        Ok(())
    }
}
