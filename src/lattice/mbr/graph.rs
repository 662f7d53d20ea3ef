//! A lattice as MBR decoding needs it: with one last state, and with the arcs that enter each state.

use crate::error::{Result, ensure};
use crate::fst::EPSILON;
use crate::lattice::frames::either_cost;
use crate::lattice::{Lattice, Weight};

#[derive(Clone, Copy)]
pub(super) struct IncomingArc {
    pub source: usize,
    pub word: u32,
    cost: f32,
    /// The probability that a path which has come to the arc's state came by this arc.
    pub share: f64,
}

/// States are in topological order. The first is the start, and the last is the only final one.
pub(super) struct PosteriorGraph {
    incoming: Vec<Vec<IncomingArc>>,
    /// The frames before each state.
    times: Vec<usize>,
}

impl PosteriorGraph {
    /// `None` if the lattice has no path of finite cost.
    pub fn of(lattice: &Lattice) -> Result<Option<Self>> {
        let lattice = lattice.connected()?;
        if lattice.start().is_none() {
            return Ok(None);
        }
        let states = lattice.state_count() as u32;
        let adds_last_state = !has_plain_end(&lattice);
        let count = lattice.state_count() + usize::from(adds_last_state);
        let state_times = lattice.state_times()?;
        let mut times: Vec<usize> = state_times.times.into_iter().flatten().collect();
        times.resize(count, state_times.frames);
        let mut graph = Self {
            incoming: vec![Vec::new(); count],
            times,
        };
        for state in 0..states {
            for arc in lattice.arcs(state) {
                graph.add_arc(state, arc.word, arc.weight, arc.next)?;
            }
            if adds_last_state && let Some(weight) = lattice.final_weight(state) {
                graph.add_arc(state, EPSILON, weight, states)?;
            }
        }
        let has_path = graph.set_shares();
        Ok(has_path.then_some(graph))
    }

    pub fn state_count(&self) -> usize {
        self.incoming.len()
    }

    /// It is empty for the start, and for a state that only arcs of infinite cost lead to.
    pub fn incoming(&self, state: usize) -> &[IncomingArc] {
        &self.incoming[state]
    }

    pub fn time(&self, state: usize) -> f64 {
        self.times[state] as f64
    }

    fn add_arc(&mut self, source: u32, word: u32, weight: Weight, next: u32) -> Result<()> {
        let cost = weight.costs.graph + weight.costs.acoustic;
        ensure!(cost > f32::NEG_INFINITY, "an arc has the cost {cost}");
        self.incoming[next as usize].push(IncomingArc {
            source: source as usize,
            word,
            cost,
            share: 0.0,
        });
        Ok(())
    }

    /// Gives each arc its share, and drops those that have none. Returns whether a path is left.
    fn set_shares(&mut self) -> bool {
        // The cost of all paths from the start to each state together.
        let mut forward = vec![0.0];
        for arcs in &mut self.incoming[1..] {
            let through = |arc: &IncomingArc| forward[arc.source] + f64::from(arc.cost);
            let total = arcs.iter().map(through).fold(f64::INFINITY, either_cost);
            for arc in arcs.iter_mut() {
                arc.share = (total - through(arc)).exp();
            }
            arcs.retain(|arc| arc.share > 0.0);
            forward.push(total);
        }
        forward.last().is_some_and(|total| total.is_finite())
    }

    /// The words of the cheapest path.
    pub fn best_words(&self) -> Vec<u32> {
        let mut costs = vec![0.0; self.state_count()];
        let mut best_arcs = vec![None; self.state_count()];
        for (state, arcs) in self.incoming.iter().enumerate() {
            let through = |arc: &IncomingArc| costs[arc.source] + f64::from(arc.cost);
            best_arcs[state] = arcs.iter().min_by(|a, b| through(a).total_cmp(&through(b)));
            costs[state] = best_arcs[state].map_or(0.0, through);
        }
        let mut words = Vec::new();
        let mut state = self.state_count() - 1;
        while let Some(arc) = best_arcs[state] {
            words.push(arc.word);
            state = arc.source;
        }
        words.reverse();
        words
    }
}

/// Whether the last state is the only final one, and its final weight adds nothing. Otherwise the final
/// weights become epsilon arcs. Such an arc moves the times of the last bin, so as in Kaldi none is
/// added without need.
fn has_plain_end(lattice: &Lattice) -> bool {
    let last = lattice.state_count() as u32 - 1;
    let is_plain = |weight: Weight| weight.costs == Default::default() && weight.ids.frames() == 0;
    lattice.final_weight(last).is_some_and(is_plain)
        && (0..last).all(|state| lattice.final_weight(state).is_none())
}
