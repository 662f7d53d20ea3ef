//! Subsets of the input's states, and a table that finds equal ones.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::trie::{Edge, Trie};
use crate::lattice::{CostSum, Scales};
use crate::tuning;

/// A state of the input, with the costs and the transition-ids of the best way to it.
#[derive(Clone, Copy)]
pub struct Element {
    pub state: u32,
    pub costs: CostSum,
    /// A node of the trie.
    pub ids: u32,
}

/// Some states of the input in rising order, and their residues. It is never empty.
pub struct Subset {
    states: Vec<u32>,
    costs: Vec<CostSum>,
    /// Nodes of the tree that `edges` describe.
    strings: Vec<u32>,
    edges: Vec<Edge>,
}

/// What an arc carries, and the subset after it therefore does not owe.
#[derive(Clone, Copy, Default)]
pub struct Carried {
    pub costs: CostSum,
    /// A node of the trie.
    pub ids: u32,
}

impl Subset {
    /// The elements, less what is `carried`.
    pub fn new(elements: &[Element], carried: Carried, trie: &mut Trie) -> Self {
        let mut strings: Vec<u32> = elements.iter().map(|element| element.ids).collect();
        let edges = trie.cut(carried.ids, &mut strings);
        let residue = |element: &Element| element.costs - carried.costs;
        Self {
            states: elements.iter().map(|element| element.state).collect(),
            costs: elements.iter().map(residue).collect(),
            strings,
            edges,
        }
    }

    /// Makes `trie` hold the subset's transition-ids and no others, and returns the elements.
    pub fn unpack(&self, trie: &mut Trie) -> impl Iterator<Item = Element> + use<'_> {
        trie.load(&self.edges);
        (0..self.states.len()).map(|index| Element {
            state: self.states[index],
            costs: self.costs[index],
            ids: self.strings[index],
        })
    }

    pub fn first_state(&self) -> u32 {
        self.states[0]
    }

    /// The memory that it takes, apart from its transition-ids.
    pub fn element_bytes(&self) -> usize {
        self.states.len() * size_of::<Element>()
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.element_bytes() + size_of_val(self.edges.as_slice())
    }

    /// Costs need only be close, so they are not hashed.
    pub fn key(&self) -> SubsetKey {
        SubsetKey {
            first_state: self.first_state(),
            hash: FxBuildHasher.hash_one((&self.states, &self.strings, &self.edges)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SubsetKey {
    first_state: u32,
    hash: u64,
}

/// A subset, and what is known of it.
pub struct Entry<T> {
    pub subset: Subset,
    pub value: T,
}

/// Maps subsets to values, and gives them up in the order of their first states.
pub struct SubsetTable<T> {
    buckets: BTreeMap<SubsetKey, Vec<Entry<T>>>,
    scales: Scales,
    /// Scaled costs that differ by no more than this are equal.
    delta: f64,
    bytes: usize,
}

impl<T> SubsetTable<T> {
    pub fn new(scales: Scales, delta: f32) -> Self {
        Self {
            buckets: BTreeMap::new(),
            scales,
            delta: delta.into(),
            bytes: 0,
        }
    }

    /// The memory that the subsets take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&self, key: SubsetKey, subset: &Subset) -> Option<&T> {
        let are_close = |(one, other): (&CostSum, &CostSum)| {
            let graph = f64::from(self.scales.graph) * (one.graph - other.graph);
            let acoustic = f64::from(self.scales.acoustic) * (one.acoustic - other.acoustic);
            graph.abs() + acoustic.abs() <= self.delta
        };
        let is_equal = |known: &Subset| {
            known.costs.iter().zip(&subset.costs).all(are_close)
                && known.states == subset.states
                && known.strings == subset.strings
                && known.edges == subset.edges
        };
        let newest_first = self.buckets.get(&key)?.iter().rev();
        let mut compared = newest_first.take(tuning::SUBSETS_COMPARED);
        let entry = compared.find(|entry| is_equal(&entry.subset))?;
        Some(&entry.value)
    }

    pub fn insert(&mut self, key: SubsetKey, subset: Subset, value: T) {
        self.bytes += subset.bytes();
        let bucket = self.buckets.entry(key);
        let bucket = bucket.or_insert_with(|| Vec::with_capacity(1));
        bucket.push(Entry { subset, value });
    }

    /// Removes a subset with the lowest first state, unless that is above `last_state`.
    pub fn pop_up_to(&mut self, last_state: u32) -> Option<Entry<T>> {
        let mut bucket = self.buckets.first_entry()?;
        if bucket.key().first_state > last_state {
            return None;
        }
        let entry = bucket.get_mut().pop()?;
        if bucket.get().is_empty() {
            bucket.remove();
        }
        self.bytes -= entry.subset.bytes();
        Some(entry)
    }
}
