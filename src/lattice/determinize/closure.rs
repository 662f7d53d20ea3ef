//! Follows the arcs that have no word.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::subset::{Carried, Element};
use super::trie::Trie;
use crate::fst::EPSILON;
use crate::lattice::{CostSum, Lattice, Scales, Weight};

/// An element whose last transition-ids are not yet in the trie. Most ways to a state lose to
/// another, and theirs never need to be.
#[derive(Clone, Copy)]
pub struct Way<'a> {
    pub state: u32,
    pub costs: CostSum,
    earlier_ids: u32,
    last_ids: &'a [u32],
}

/// Walks a sorted lattice, and keeps the best way to each state.
pub struct Walker<'a> {
    pub input: &'a Lattice,
    pub scales: Scales,
    pub backward_costs: Vec<f64>,
    pub trie: Trie,
    /// The states that have been reached but not yet left.
    queue: BinaryHeap<Reverse<u32>>,
    /// For each state in the queue, its place in `ways`. For all others, [`NOT_QUEUED`].
    places: Vec<u32>,
    ways: Vec<Way<'a>>,
}

const NOT_QUEUED: u32 = u32::MAX;

impl<'a> Walker<'a> {
    pub fn new(input: &'a Lattice, scales: Scales) -> Self {
        let mut trie = Trie::default();
        trie.load(&[]);
        Self {
            input,
            scales,
            backward_costs: input.backward_costs(scales),
            trie,
            queue: BinaryHeap::new(),
            places: vec![NOT_QUEUED; input.state_count()],
            ways: Vec::new(),
        }
    }

    /// Whether some path leads from the state to the end.
    pub fn is_alive(&self, state: u32) -> bool {
        self.backward_costs[state as usize].is_finite()
    }

    /// The way to `state` that adds `weight` to `from`.
    pub fn extend(&self, from: Element, weight: Weight, state: u32) -> Way<'a> {
        Way {
            state,
            costs: from.costs + weight.costs,
            earlier_ids: from.ids,
            last_ids: self.input.ids(weight),
        }
    }

    pub fn settle(&mut self, way: Way) -> Element {
        Element {
            state: way.state,
            costs: way.costs,
            ids: self.trie.append(way.earlier_ids, way.last_ids),
        }
    }

    /// Kaldi's order: by total cost, and then by graph cost.
    fn compare_costs(&self, one: CostSum, other: CostSum) -> Ordering {
        let by_total = self.scales.total(one).total_cmp(&self.scales.total(other));
        by_total.then_with(|| one.graph.total_cmp(&other.graph))
    }

    /// The better of two ways. Their alignments decide only if their costs are the same.
    pub fn better(&mut self, one: Way<'a>, other: Way<'a>) -> Way<'a> {
        let order = self.compare_costs(one.costs, other.costs).then_with(|| {
            let one_ids = self.settle(one).ids;
            let other_ids = self.settle(other).ids;
            self.trie.compare(one_ids, other_ids)
        });
        if order.is_le() { one } else { other }
    }

    /// What an arc to these elements carries: the least costs, and the ids with which all begin.
    pub fn shared_by(&mut self, elements: &[Element]) -> Carried {
        let costs = elements.iter().map(|element| element.costs);
        let least = costs.min_by(|&one, &other| self.compare_costs(one, other));
        let strings: Vec<u32> = elements.iter().map(|element| element.ids).collect();
        Carried {
            costs: least.unwrap_or_default(),
            ids: self.trie.common_prefix(&strings),
        }
    }

    /// The states that `seeds` reach without a word, in rising order. Only those count that are
    /// final or have a word to follow, since the others add nothing to what may come next.
    ///
    /// States are left in rising order, so each is left once, when its best way is known.
    pub fn closure(&mut self, seeds: &[Element]) -> Vec<Element> {
        self.ways.clear();
        for &seed in seeds {
            self.reach(self.extend(seed, Weight::default(), seed.state));
        }
        let input = self.input;
        let mut closure = Vec::new();
        while let Some(Reverse(state)) = self.queue.pop() {
            let place = std::mem::replace(&mut self.places[state as usize], NOT_QUEUED);
            let element = self.settle(self.ways[place as usize]);
            let mut counts = input.final_weight(state).is_some();
            for arc in input.arcs(state) {
                if !self.is_alive(arc.next) {
                    continue;
                }
                if arc.word == EPSILON {
                    self.reach(self.extend(element, arc.weight, arc.next));
                } else {
                    counts = true;
                }
            }
            if counts {
                closure.push(element);
            }
        }
        closure
    }

    fn reach(&mut self, way: Way<'a>) {
        let place = self.places[way.state as usize];
        if place == NOT_QUEUED {
            self.places[way.state as usize] = self.ways.len() as u32;
            self.ways.push(way);
            self.queue.push(Reverse(way.state));
        } else {
            self.ways[place as usize] = self.better(self.ways[place as usize], way);
        }
    }
}
