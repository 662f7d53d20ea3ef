//! Single paths through a lattice, and the best of them.

use super::{CostSum, Costs, Lattice, LatticeArc, LatticeBuilder, Scales, Weight};
use crate::error::Result;
use crate::fst::EPSILON;
use crate::random::Random;

/// One word sequence, with its alignment and its costs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The numbers of its words, without epsilons.
    pub words: Vec<u32>,
    /// The transition-id of each frame.
    pub alignment: Vec<u32>,
    /// The costs of the whole path.
    pub costs: Costs,
}

impl Path {
    /// A lattice with only this path. As in Kaldi, the nth word goes with the nth frame, and the
    /// final state has the costs.
    pub(crate) fn to_lattice(&self) -> Lattice {
        let mut builder = LatticeBuilder::default();
        let mut state = builder.add_state();
        builder.set_start(state);
        for index in 0..self.words.len().max(self.alignment.len()) {
            let next = builder.add_state();
            let word = self.words.get(index).copied().unwrap_or(EPSILON);
            let id = self.alignment.get(index).filter(|&&id| id != EPSILON);
            builder.add_arc(state, next, word, Costs::default(), id.copied().as_slice());
            state = next;
        }
        builder.set_final(state, self.costs, &[]);
        builder.build().compacted()
    }
}

/// A path as the arcs that it takes. Unlike a [`Path`], it knows which frames go with which word.
pub(crate) struct Route<'a> {
    pub lattice: &'a Lattice,
    pub arcs: Vec<&'a LatticeArc>,
    pub final_weight: Weight,
}

impl Route<'_> {
    pub fn to_path(&self) -> Path {
        let mut alignment = Vec::new();
        let mut costs = CostSum::default();
        let arc_weights = self.arcs.iter().map(|arc| arc.weight);
        for weight in arc_weights.chain([self.final_weight]) {
            alignment.extend_from_slice(self.lattice.ids(weight));
            costs = costs + weight.costs;
        }
        let labels = self.arcs.iter().map(|arc| arc.word);
        Path {
            words: labels.filter(|&word| word != EPSILON).collect(),
            alignment,
            costs: costs.rounded(),
        }
    }

    /// A lattice that has only this path, with its arcs as they are.
    pub fn to_lattice(&self) -> Lattice {
        let mut builder = LatticeBuilder::default();
        let mut state = builder.add_state();
        builder.set_start(state);
        for arc in &self.arcs {
            let next = builder.add_state();
            let ids = self.lattice.ids(arc.weight);
            builder.add_arc(state, next, arc.word, arc.weight.costs, ids);
            state = next;
        }
        let ids = self.lattice.ids(self.final_weight);
        builder.set_final(state, self.final_weight.costs, ids);
        builder.build()
    }
}

/// The last step of the best path to a state.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    from: u32,
    arc: &'a LatticeArc,
}

impl Lattice {
    /// The path of least cost at `scales`, or `None` if there is no path. Its costs are not scaled.
    ///
    /// Fails if the lattice has a cycle.
    pub fn best_path(&self, scales: Scales) -> Result<Option<Path>> {
        let lattice = self.sorted()?;
        Ok(lattice.best_route(scales).map(|route| route.to_path()))
    }

    /// A lattice with only the best path, whose arcs stay as they are. It is empty if there is none.
    pub(crate) fn one_best(&self, scales: Scales) -> Result<Self> {
        let lattice = self.sorted()?;
        let route = lattice.best_route(scales);
        Ok(route.map(|route| route.to_lattice()).unwrap_or_default())
    }

    /// The best path of a sorted lattice. As in Kaldi, the earlier state or arc wins a tie.
    pub(crate) fn best_route(&self, scales: Scales) -> Option<Route<'_>> {
        let mut costs = vec![f64::INFINITY; self.state_count()];
        let mut arrivals = vec![None; self.state_count()];
        costs[self.start()? as usize] = 0.0;
        let mut best_total = f64::INFINITY;
        let mut best_end = None;
        for state in self.states() {
            let cost_so_far = costs[state as usize];
            for arc in self.arcs(state) {
                let cost = cost_so_far + scales.total(arc.weight.costs);
                if cost < costs[arc.next as usize] {
                    costs[arc.next as usize] = cost;
                    arrivals[arc.next as usize] = Some(Arrival { from: state, arc });
                }
            }
            let total = cost_so_far + self.final_cost(state, scales);
            if total < best_total {
                best_total = total;
                best_end = Some(state);
            }
        }

        let mut state = best_end?;
        let final_weight = self.final_weight(state)?;
        let mut arcs = Vec::new();
        while let Some(arrival) = arrivals[state as usize] {
            arcs.push(arrival.arc);
            state = arrival.from;
        }
        arcs.reverse();
        Some(Route {
            lattice: self,
            arcs,
            final_weight,
        })
    }

    /// A path through a connected lattice that leaves each state by a random one of its exits,
    /// whatever they cost.
    pub(crate) fn random_route(&self, random: &mut Random) -> Option<Route<'_>> {
        let mut state = self.start()?;
        let mut arcs = Vec::new();
        loop {
            let ending = self.final_weight(state);
            let exits = self.arcs(state).len() + usize::from(ending.is_some());
            let Some(arc) = self.arcs(state).get(random.below(exits)) else {
                return Some(Route {
                    lattice: self,
                    arcs,
                    final_weight: ending?,
                });
            };
            arcs.push(arc);
            state = arc.next;
        }
    }

    /// The one path of a lattice that has no branches, or `None` for any other lattice.
    pub(crate) fn only_route(&self) -> Option<Route<'_>> {
        let mut state = self.start()?;
        let mut arcs = Vec::new();
        // A walk with more arcs than there are states is going round a cycle.
        while arcs.len() < self.state_count() {
            match (self.arcs(state), self.final_weight(state)) {
                ([arc], None) => {
                    arcs.push(arc);
                    state = arc.next;
                }
                ([], Some(final_weight)) => {
                    return Some(Route {
                        lattice: self,
                        arcs,
                        final_weight,
                    });
                }
                _ => break,
            }
        }
        None
    }
}
