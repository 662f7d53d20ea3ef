//! Kaldi's conversions between state-level and compact lattices.
//!
//! ```text
//! state-level   0 --7:cat--> 1 --7:eps--> 2 --9:eps--> 3
//! compact       0 --cat, 7_7_9-----------------------> 1
//! ```

use super::{CostSum, Costs, Lattice, LatticeBuilder, Weight};
use crate::fst::EPSILON;

impl Lattice {
    /// Joins each chain of arcs into one arc, and sorts the states unless there is a cycle.
    pub(crate) fn compacted(&self) -> Self {
        let Some(start) = self.start() else {
            return Self::default();
        };
        let is_link = self.chain_links();
        let mut order = self
            .topological_order()
            .unwrap_or_else(|_| self.states().collect());
        order.retain(|&state| !is_link[state as usize]);

        let mut builder = LatticeBuilder::default();
        let mut numbers = vec![0; self.state_count()];
        for &state in &order {
            numbers[state as usize] = builder.add_state();
        }
        builder.set_start(numbers[start as usize]);
        let mut ids = Vec::new();
        for &state in &order {
            let from = numbers[state as usize];
            for first in self.arcs(state) {
                let mut costs = CostSum::from(first.weight.costs);
                ids.clear();
                ids.extend_from_slice(self.ids(first.weight));
                let mut end = first.next;
                while is_link[end as usize] {
                    let arc = self.arcs(end)[0];
                    costs = costs + arc.weight.costs;
                    ids.extend_from_slice(self.ids(arc.weight));
                    end = arc.next;
                }
                builder.add_arc(
                    from,
                    numbers[end as usize],
                    first.word,
                    costs.rounded(),
                    &ids,
                );
            }
            if let Some(weight) = self.final_weight(state) {
                builder.set_final(from, weight.costs, self.ids(weight));
            }
        }
        builder.build()
    }

    /// Whether each state is inside a chain: one arc enters it, one arc without a word leaves it,
    /// and no path starts or ends there.
    fn chain_links(&self) -> Vec<bool> {
        let mut entries = vec![0_u8; self.state_count()];
        for arc in self.states().flat_map(|state| self.arcs(state)) {
            let count = &mut entries[arc.next as usize];
            *count = count.saturating_add(1);
        }
        let is_link = |state: u32| {
            entries[state as usize] == 1
                && matches!(self.arcs(state), [arc] if arc.word == EPSILON)
                && self.final_weight(state).is_none()
                && self.start() != Some(state)
        };
        self.states().map(is_link).collect()
    }

    /// Whether no arc has several transition-ids, and no final state has any.
    pub(crate) fn is_state_level(&self) -> bool {
        self.states().all(|state| {
            let final_frames = self.final_weight(state).map_or(0, |end| end.ids.frames());
            final_frames == 0
                && self
                    .arcs(state)
                    .iter()
                    .all(|arc| arc.weight.ids.frames() <= 1)
        })
    }

    /// The number of states that [`expanded`](Self::expanded) would give it.
    pub(crate) fn state_level_states(&self) -> usize {
        let arcs = self.states().flat_map(|state| self.arcs(state));
        let arcs_with_ids = arcs.filter(|arc| arc.weight.ids.frames() > 0).count();
        self.state_count() + self.id_count() - arcs_with_ids
    }

    /// Gives each transition-id an arc of its own. The first arc of such a chain has the word and
    /// the costs. The old states keep their numbers, so the result is seldom sorted.
    pub(crate) fn expanded(&self) -> Self {
        let mut builder = LatticeBuilder::default();
        builder.grow_to(self.state_count());
        if let Some(start) = self.start() {
            builder.set_start(start);
        }
        for state in self.states() {
            match self.final_weight(state) {
                Some(weight) if weight.ids.frames() == 0 => {
                    builder.set_final(state, weight.costs, &[]);
                }
                Some(weight) => {
                    let end = self.add_chain(&mut builder, state, None, EPSILON, weight);
                    builder.set_final(end, Costs::default(), &[]);
                }
                None => {}
            }
            for arc in self.arcs(state) {
                if arc.weight.ids.frames() == 0 {
                    builder.add_arc(state, arc.next, arc.word, arc.weight.costs, &[]);
                } else {
                    self.add_chain(&mut builder, state, Some(arc.next), arc.word, arc.weight);
                }
            }
        }
        builder.build()
    }

    /// Adds an arc for each transition-id of `weight`. The chain ends at `end`, or else at a new
    /// state. Returns where it ends.
    fn add_chain(
        &self,
        builder: &mut LatticeBuilder,
        mut from: u32,
        end: Option<u32>,
        word: u32,
        weight: Weight,
    ) -> u32 {
        let ids = self.ids(weight);
        for (index, &id) in ids.iter().enumerate() {
            let next = match end {
                Some(end) if index + 1 == ids.len() => end,
                _ => builder.add_state(),
            };
            if index == 0 {
                builder.add_arc(from, next, word, weight.costs, &[id]);
            } else {
                builder.add_arc(from, next, EPSILON, Costs::default(), &[id]);
            }
            from = next;
        }
        from
    }
}
