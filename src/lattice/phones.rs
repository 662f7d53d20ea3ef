//! Phones as labels, so that determinising keeps each pronunciation.
//!
//! Determinising keeps one alignment for each sequence of labels. If the start of each phone has a label too, a word
//! sequence keeps one alignment for each way to say it, as a lattice for training needs.

use super::{Costs, Lattice, LatticeBuilder};
use crate::error::Result;
use crate::fst::EPSILON;
use crate::model::hmm::TransitionIds;

/// A phone's label is its number with this bit, which no word has, since files hold words as signed numbers.
const PHONE_BIT: u32 = 1 << 31;

impl Lattice {
    /// A state-level lattice with a label on each arc that leaves a phone's first state. If that arc has a word, the
    /// label goes on a new arc after it.
    pub(crate) fn with_phone_labels(&self, transitions: &TransitionIds) -> Result<Self> {
        let mut builder = self.states_alone();
        for state in self.states() {
            for arc in self.arcs(state) {
                let costs = arc.weight.costs;
                let ids = self.ids(arc.weight);
                let phone_label = match ids.first() {
                    Some(&id) => phone_label(transitions, id)?,
                    None => EPSILON,
                };
                if phone_label == EPSILON {
                    builder.add_arc(state, arc.next, arc.word, costs, ids);
                } else if arc.word == EPSILON {
                    builder.add_arc(state, arc.next, phone_label, costs, ids);
                } else {
                    let between = builder.add_state();
                    builder.add_arc(state, between, arc.word, costs, ids);
                    builder.add_arc(between, arc.next, phone_label, Costs::default(), &[]);
                }
            }
        }
        Ok(builder.build())
    }

    /// Makes the phones' labels epsilon again.
    pub(crate) fn without_phone_labels(&self) -> Self {
        let mut builder = self.states_alone();
        for state in self.states() {
            for arc in self.arcs(state) {
                let is_phone = arc.word & PHONE_BIT != 0;
                let word = if is_phone { EPSILON } else { arc.word };
                builder.add_arc(
                    state,
                    arc.next,
                    word,
                    arc.weight.costs,
                    self.ids(arc.weight),
                );
            }
        }
        builder.build()
    }

    /// A builder with the same states, start and final weights, and no arcs.
    fn states_alone(&self) -> LatticeBuilder {
        let mut builder = LatticeBuilder::default();
        builder.grow_to(self.state_count());
        if let Some(start) = self.start() {
            builder.set_start(start);
        }
        for state in self.states() {
            if let Some(weight) = self.final_weight(state) {
                builder.set_final(state, weight.costs, self.ids(weight));
            }
        }
        builder
    }
}

/// Epsilon unless the transition leaves the first state of its phone.
fn phone_label(transitions: &TransitionIds, id: u32) -> Result<u32> {
    let transition = transitions.get(id)?;
    if transition.hmm_state == 0 && !transition.is_self_loop() {
        Ok(PHONE_BIT | transition.phone)
    } else {
        Ok(EPSILON)
    }
}
