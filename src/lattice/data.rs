//! How a lattice is held in memory.
//!
//! Kaldi has two kinds. An arc of a *state-level* lattice has at most one transition-id, and an arc
//! of a *compact* lattice has any number. Here the first kind is a special case of the second.

use std::fmt;
use std::ops::Range;

use super::Costs;
use crate::error::Result;
use crate::fst::EPSILON;

/// Some transition-ids, as a place in their lattice's list of all of them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IdSpan {
    first: u32,
    count: u32,
}

impl IdSpan {
    /// Each transition-id stands for one frame.
    pub fn frames(self) -> usize {
        self.count as usize
    }
}

/// What an arc, or a final state, adds to a path.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weight {
    pub costs: Costs,
    pub ids: IdSpan,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LatticeArc {
    /// Epsilon if the arc has no word.
    pub word: u32,
    pub weight: Weight,
    pub next: u32,
}

/// A graph of word sequences. Each path has costs, and a transition-id for each frame.
///
/// It is read from either kind of Kaldi's lattices, and written as a compact one.
///
/// ```
/// use jebena::io::{Context, MemoryFiles, TableReader};
/// use jebena::lattice::{Lattice, Scales};
///
/// // Words 1 and 2 have the lower graph cost, and word 3 the lower acoustic cost.
/// let text = "utt\n0 1 1 1,4,7_7\n1 2 2 1,6,9\n0 2 3 5,8,7_8_9\n2\n";
/// let mut files = MemoryFiles::default();
/// files.insert("lattices", text.as_bytes().to_vec());
///
/// for entry in TableReader::<Lattice>::open_in(&Context::new().with_files(files), "ark:lattices")? {
///     let (_key, lattice) = entry?;
///     let paths = lattice.nbest(5, Scales::acoustic(0.1))?;
///     assert_eq!(paths[0].words, [1, 2]);
///     assert_eq!(paths[1].words, [3]);
///     assert_eq!(lattice.prune(2.0, Scales::acoustic(0.1))?.arc_count(), 2);
/// }
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Lattice {
    start: Option<u32>,
    final_weights: Vec<Option<Weight>>,
    /// The arcs of state `s` are `arcs[first_arcs[s]..first_arcs[s + 1]]`.
    first_arcs: Vec<usize>,
    arcs: Vec<LatticeArc>,
    ids: Vec<u32>,
}

impl Lattice {
    /// The number of states.
    pub fn state_count(&self) -> usize {
        self.final_weights.len()
    }

    /// The number of arcs.
    pub fn arc_count(&self) -> usize {
        self.arcs.len()
    }

    /// `None` if the lattice is empty.
    pub(crate) fn start(&self) -> Option<u32> {
        self.start
    }

    pub(crate) fn states(&self) -> Range<u32> {
        0..self.state_count() as u32
    }

    pub(crate) fn arcs(&self, state: u32) -> &[LatticeArc] {
        let state = state as usize;
        &self.arcs[self.first_arcs[state]..self.first_arcs[state + 1]]
    }

    /// `None` if the state is not final.
    pub(crate) fn final_weight(&self, state: u32) -> Option<Weight> {
        self.final_weights[state as usize]
    }

    /// The transition-ids of one of this lattice's weights.
    pub(crate) fn ids(&self, weight: Weight) -> &[u32] {
        &self.ids[weight.ids.first as usize..][..weight.ids.frames()]
    }

    /// The transition-ids on all arcs and final states.
    pub(crate) fn id_count(&self) -> usize {
        let arc_weights = self.arcs.iter().map(|arc| &arc.weight);
        let weights = arc_weights.chain(self.final_weights.iter().flatten());
        weights.map(|weight| weight.ids.frames()).sum()
    }

    /// Replaces the costs of each arc and each final state.
    pub(crate) fn map_costs(&mut self, change: impl Fn(Costs) -> Costs) {
        let arc_weights = self.arcs.iter_mut().map(|arc| &mut arc.weight);
        for weight in arc_weights.chain(self.final_weights.iter_mut().flatten()) {
            weight.costs = change(weight.costs);
        }
    }

    /// A copy with other costs. `costs_of` is given each weight, and the state that it leaves.
    pub(crate) fn with_costs(
        &self,
        costs_of: impl Fn(u32, Weight) -> Result<Costs>,
    ) -> Result<Self> {
        let mut copy = self.clone();
        for state in self.states() {
            let index = state as usize;
            let arcs = &mut copy.arcs[self.first_arcs[index]..self.first_arcs[index + 1]];
            let arc_weights = arcs.iter_mut().map(|arc| &mut arc.weight);
            for weight in arc_weights.chain(&mut copy.final_weights[index]) {
                weight.costs = costs_of(state, *weight)?;
            }
        }
        Ok(copy)
    }

    /// Adds `penalty` to the graph cost of each word. A positive one favours paths with fewer words.
    pub fn add_word_penalty(&mut self, penalty: f32) {
        for arc in &mut self.arcs {
            if arc.word != EPSILON {
                arc.weight.costs.graph += penalty;
            }
        }
    }
}

impl fmt::Debug for Lattice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lattice")
            .field("states", &self.state_count())
            .field("arcs", &self.arc_count())
            .finish_non_exhaustive()
    }
}

/// Makes a [`Lattice`] from states and arcs that come in any order. Each state that it is told of
/// must have been added before `build`.
#[derive(Default)]
pub(crate) struct LatticeBuilder {
    lattice: Lattice,
    /// The state that each of the lattice's arcs leaves.
    sources: Vec<u32>,
}

impl LatticeBuilder {
    /// Adds a state that is not final, and returns its number.
    pub fn add_state(&mut self) -> u32 {
        self.lattice.final_weights.push(None);
        self.lattice.state_count() as u32 - 1
    }

    /// Adds states until there are `count`.
    pub fn grow_to(&mut self, count: usize) {
        let count = count.max(self.lattice.state_count());
        self.lattice.final_weights.resize(count, None);
    }

    pub fn set_start(&mut self, state: u32) {
        self.lattice.start = Some(state);
    }

    pub fn set_final(&mut self, state: u32, costs: Costs, ids: &[u32]) {
        self.lattice.final_weights[state as usize] = Some(self.weight(costs, ids));
    }

    /// The arcs of a state keep the order in which they come.
    pub fn add_arc(&mut self, from: u32, next: u32, word: u32, costs: Costs, ids: &[u32]) {
        let weight = self.weight(costs, ids);
        self.lattice.arcs.push(LatticeArc { word, weight, next });
        self.sources.push(from);
    }

    fn weight(&mut self, costs: Costs, ids: &[u32]) -> Weight {
        let span = IdSpan {
            first: self.lattice.ids.len() as u32,
            count: ids.len() as u32,
        };
        self.lattice.ids.extend_from_slice(ids);
        Weight { costs, ids: span }
    }

    pub fn build(self) -> Lattice {
        let mut lattice = self.lattice;
        lattice.first_arcs = vec![0; lattice.state_count() + 1];
        for &source in &self.sources {
            lattice.first_arcs[source as usize + 1] += 1;
        }
        for state in 0..lattice.state_count() {
            lattice.first_arcs[state + 1] += lattice.first_arcs[state];
        }
        if !self.sources.is_sorted() {
            let mut next_places = lattice.first_arcs.clone();
            let unsorted = lattice.arcs.clone();
            for (&source, arc) in self.sources.iter().zip(unsorted) {
                let place = &mut next_places[source as usize];
                lattice.arcs[*place] = arc;
                *place += 1;
            }
        }
        lattice
    }
}
