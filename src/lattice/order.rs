//! Topological order, and what one sweep in that order finds: times and best costs.
//!
//! A lattice is *sorted* if each arc leads to a state with a higher number.

use std::borrow::Cow;

use super::{Lattice, LatticeArc, LatticeBuilder, Scales};
use crate::error::{Result, ensure};

/// How far the depth-first search has got with a state.
#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    /// It is on the path from the root, so an arc to it closes a cycle.
    Open,
    Finished,
}

/// A state on the path of the depth-first search.
struct OpenState<'a> {
    state: u32,
    untried_arcs: std::slice::Iter<'a, LatticeArc>,
}

impl Lattice {
    pub(crate) fn is_sorted(&self) -> bool {
        let leads_on = |state| self.arcs(state).iter().all(|arc| arc.next > state);
        self.states().all(leads_on)
    }

    /// The lattice itself if it is sorted, or else a sorted copy. Fails if it has a cycle.
    pub(crate) fn sorted(&self) -> Result<Cow<'_, Self>> {
        if self.is_sorted() {
            return Ok(Cow::Borrowed(self));
        }
        Ok(Cow::Owned(self.with_states(&self.topological_order()?)))
    }

    /// All states, each before those that it leads to. The order is OpenFst's: the reverse of that
    /// in which a depth-first search finishes them.
    pub(crate) fn topological_order(&self) -> Result<Vec<u32>> {
        let open = |state| OpenState {
            state,
            untried_arcs: self.arcs(state).iter(),
        };
        let mut visits = vec![Visit::NotYet; self.state_count()];
        let mut order = Vec::with_capacity(self.state_count());
        let mut path = Vec::new();
        for root in self.start().into_iter().chain(self.states()) {
            if visits[root as usize] == Visit::NotYet {
                visits[root as usize] = Visit::Open;
                path.push(open(root));
            }
            while let Some(last) = path.last_mut() {
                let Some(arc) = last.untried_arcs.next() else {
                    visits[last.state as usize] = Visit::Finished;
                    order.push(last.state);
                    path.pop();
                    continue;
                };
                let visit = &mut visits[arc.next as usize];
                ensure!(*visit != Visit::Open, "the lattice has a cycle");
                if *visit == Visit::NotYet {
                    *visit = Visit::Open;
                    path.push(open(arc.next));
                }
            }
        }
        order.reverse();
        Ok(order)
    }

    /// A copy with only these states, numbered in this order, and the arcs between them.
    pub(crate) fn with_states(&self, states: &[u32]) -> Self {
        self.filtered(states, |_, _| true, |_| true)
    }

    /// As [`with_states`](Self::with_states), less the arcs and the final weights that are not kept.
    pub(super) fn filtered(
        &self,
        states: &[u32],
        keeps_arc: impl Fn(u32, &LatticeArc) -> bool,
        keeps_final: impl Fn(u32) -> bool,
    ) -> Self {
        let mut builder = LatticeBuilder::default();
        let mut numbers = vec![None; self.state_count()];
        for &state in states {
            numbers[state as usize] = Some(builder.add_state());
        }
        let Some(start) = self.start().and_then(|start| numbers[start as usize]) else {
            return Self::default();
        };
        builder.set_start(start);
        for (from, &state) in (0..).zip(states) {
            for arc in self.arcs(state).iter().filter(|arc| keeps_arc(state, arc)) {
                if let Some(next) = numbers[arc.next as usize] {
                    builder.add_arc(from, next, arc.word, arc.weight.costs, self.ids(arc.weight));
                }
            }
            if let Some(weight) = self.final_weight(state).filter(|_| keeps_final(state)) {
                builder.set_final(from, weight.costs, self.ids(weight));
            }
        }
        builder.build()
    }

    /// A sorted copy without the states that are on no path from the start to a final state. Fails
    /// if there is a cycle.
    pub(crate) fn connected(&self) -> Result<Self> {
        self.prune(f32::INFINITY, Scales::default())
    }

    /// The cost of the best path from each state of a sorted lattice to its end, or infinity.
    pub(crate) fn backward_costs(&self, scales: Scales) -> Vec<f64> {
        let mut costs = vec![f64::INFINITY; self.state_count()];
        for state in self.states().rev() {
            let mut best = self.final_cost(state, scales);
            for arc in self.arcs(state) {
                best = best.min(scales.total(arc.weight.costs) + costs[arc.next as usize]);
            }
            costs[state as usize] = best;
        }
        costs
    }

    /// Infinite if the state is not final.
    pub(crate) fn final_cost(&self, state: u32, scales: Scales) -> f64 {
        let weight = self.final_weight(state);
        weight.map_or(f64::INFINITY, |weight| scales.total(weight.costs))
    }

    /// The times of a sorted lattice. Fails if two paths reach a state at different frames.
    pub(crate) fn state_times(&self) -> Result<StateTimes> {
        let mut times = vec![None; self.state_count()];
        if let Some(start) = self.start() {
            times[start as usize] = Some(0);
        }
        let mut frames = 0;
        for state in self.states() {
            let Some(time) = times[state as usize] else {
                continue;
            };
            for arc in self.arcs(state) {
                let arrival = time + arc.weight.ids.frames();
                let earlier = *times[arc.next as usize].get_or_insert(arrival);
                ensure!(
                    earlier == arrival,
                    "two paths reach one state of the lattice after different numbers of frames, \
                     {earlier} and {arrival}"
                );
            }
            if let Some(weight) = self.final_weight(state) {
                frames = frames.max(time + weight.ids.frames());
            }
        }
        Ok(StateTimes { times, frames })
    }
}

/// When the paths of a lattice pass its states.
pub(crate) struct StateTimes {
    /// The frames before each state, or `None` if no path reaches it.
    pub times: Vec<Option<usize>>,
    /// The frames of the longest whole path.
    pub frames: usize,
}
