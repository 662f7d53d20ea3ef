//! What a lattice says about each frame: how many arcs cross it, and with which transition-ids.

use rustc_hash::FxHashMap;

use super::{Costs, Lattice, Scales, Weight};
use crate::error::Result;
use crate::io::{Posterior, Posteriors};

/// The size of a lattice, measured against its length.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    /// The transition-ids on all arcs and final states.
    pub ids: usize,
    pub frames: usize,
}

impl Depth {
    /// The arcs that cross an average frame. As in Kaldi, it is 1 for an empty lattice.
    pub fn mean(self) -> f64 {
        if self.frames == 0 {
            return 1.0;
        }
        self.ids as f64 / self.frames as f64
    }

    pub fn add(&mut self, other: Self) {
        if other.frames > 0 {
            self.ids += other.ids;
            self.frames += other.frames;
        }
    }
}

/// How probable each transition-id is at each frame, if a path's probability is in proportion to
/// the exponential of minus its scaled cost.
pub(crate) struct FramePosteriors {
    pub posteriors: Posteriors,
    /// The log of the sum over all paths.
    pub log_likelihood: f64,
    /// Minus the scaled acoustic cost that a path is expected to have.
    pub acoustic_log_likelihood: f64,
}

/// An arc or a final weight.
struct Exit {
    state: u32,
    /// `None` for a final weight.
    next: Option<u32>,
    weight: Weight,
}

/// A transition-id at a frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Emission {
    frame: usize,
    id: u32,
}

#[derive(Default)]
struct Mean {
    sum: f64,
    count: usize,
}

/// The cost of two alternatives together: minus the log of the sum of their probabilities.
pub(super) fn either_cost(one: f64, other: f64) -> f64 {
    let least = one.min(other);
    if least == f64::INFINITY {
        return least;
    }
    least - (-(one - other).abs()).exp().ln_1p()
}

impl Lattice {
    /// The number of frames on its longest path, or 0 if it has no path.
    ///
    /// Fails if the lattice has a cycle, or two paths reach one state at different frames.
    pub fn frames(&self) -> Result<usize> {
        Ok(self.sorted()?.state_times()?.frames)
    }

    pub(crate) fn depth(&self) -> Result<Depth> {
        Ok(Depth {
            ids: self.id_count(),
            frames: self.frames()?,
        })
    }

    /// All arcs and final weights, in the order of their states.
    fn exits(&self) -> impl DoubleEndedIterator<Item = Exit> {
        self.states().flat_map(|state| {
            let exit = move |next, weight| Exit {
                state,
                next,
                weight,
            };
            let arcs = self.arcs(state).iter();
            let ending = self.final_weight(state).map(|weight| exit(None, weight));
            arcs.map(move |arc| exit(Some(arc.next), arc.weight))
                .chain(ending)
        })
    }

    /// The transition-ids of an exit of a sorted lattice. It has none if no path reaches it.
    fn emissions(&self, exit: &Exit, times: &[Option<usize>]) -> impl Iterator<Item = Emission> {
        let frames = times[exit.state as usize]
            .into_iter()
            .flat_map(|time| time..);
        let pairs = frames.zip(self.ids(exit.weight));
        pairs.map(|(frame, &id)| Emission { frame, id })
    }

    /// The number of arcs that cross each frame of a sorted lattice.
    pub(crate) fn depth_per_frame(&self) -> Result<Vec<i32>> {
        let times = self.state_times()?;
        let mut depths = vec![0; times.frames];
        for exit in self.exits() {
            for emission in self.emissions(&exit, &times.times) {
                // A dead end may be longer than the whole paths.
                if let Some(depth) = depths.get_mut(emission.frame) {
                    *depth += 1;
                }
            }
        }
        Ok(depths)
    }

    /// The forward-backward algorithm. Returns `None` if there is no path.
    pub(crate) fn frame_posteriors(&self, scales: Scales) -> Result<Option<FramePosteriors>> {
        let lattice = self.connected()?;
        let Some(start) = lattice.start() else {
            return Ok(None);
        };
        let times = lattice.state_times()?;
        let mut backward = vec![f64::INFINITY; lattice.state_count()];
        let cost_to_end = |exit: &Exit, backward: &[f64]| {
            scales.total(exit.weight.costs) + exit.next.map_or(0.0, |next| backward[next as usize])
        };
        for exit in lattice.exits().rev() {
            let state = exit.state as usize;
            backward[state] = either_cost(backward[state], cost_to_end(&exit, &backward));
        }

        // A state's probability is divided among its exits, and flows on to the next states.
        let mut probabilities = vec![0.0; lattice.state_count()];
        probabilities[start as usize] = 1.0;
        let mut by_frame = vec![Vec::new(); times.frames];
        let mut acoustic_cost = 0.0;
        for exit in lattice.exits() {
            let state = exit.state as usize;
            let share = (backward[state] - cost_to_end(&exit, &backward)).exp();
            let probability = probabilities[state] * share;
            if let Some(next) = exit.next {
                probabilities[next as usize] += probability;
            }
            acoustic_cost += probability * f64::from(exit.weight.costs.acoustic);
            for emission in lattice.emissions(&exit, &times.times) {
                by_frame[emission.frame].push(Posterior {
                    id: emission.id as i32,
                    weight: probability as f32,
                });
            }
        }
        Ok(Some(FramePosteriors {
            posteriors: sum_by_id(by_frame),
            log_likelihood: -backward[start as usize],
            acoustic_log_likelihood: -f64::from(scales.acoustic) * acoustic_cost,
        }))
    }

    /// Whether each acoustic cost belongs to one frame, as in a lattice straight from the search.
    pub(crate) fn has_costs_by_frame(&self) -> bool {
        self.exits().all(|exit| match exit.weight.ids.frames() {
            0 => exit.weight.costs.acoustic == 0.0,
            frames => frames == 1,
        })
    }

    /// A state-level copy in which each frame has its own acoustic cost: the one that `source` has
    /// for the same transition-id at that frame. Determinising loses those, since it sums them.
    pub(crate) fn with_frame_costs_of(&self, source: &Self) -> Result<Self> {
        let source = source.sorted()?;
        let source_times = source.state_times()?.times;
        let mut means = FxHashMap::<Emission, Mean>::default();
        for exit in source.exits() {
            for emission in source.emissions(&exit, &source_times) {
                let mean = means.entry(emission).or_default();
                mean.sum += f64::from(exit.weight.costs.acoustic);
                mean.count += 1;
            }
        }

        let lattice = self.expanded().connected()?;
        let times = lattice.state_times()?.times;
        lattice.with_costs(|state, weight| {
            let frame = times[state as usize].unwrap_or_default();
            let id = lattice.ids(weight).first();
            let mean = id.and_then(|&id| means.get(&Emission { frame, id }));
            Ok(Costs {
                graph: weight.costs.graph,
                acoustic: mean.map_or(0.0, |mean| (mean.sum / mean.count as f64) as f32),
            })
        })
    }
}

/// Gives each frame one entry for each id, in rising order. Entries of 0 are left out.
fn sum_by_id(by_frame: Vec<Vec<Posterior>>) -> Posteriors {
    let mut posteriors = Posteriors::default();
    for mut frame in by_frame {
        frame.sort_by_key(|entry| entry.id);
        let sums = frame.chunk_by(|one, other| one.id == other.id).map(|same| {
            let sum: f64 = same.iter().map(|entry| f64::from(entry.weight)).sum();
            Posterior {
                id: same[0].id,
                weight: sum as f32,
            }
        });
        posteriors.push_frame(sums.filter(|entry| entry.weight != 0.0));
    }
    posteriors
}
