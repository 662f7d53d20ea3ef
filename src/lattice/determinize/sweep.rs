//! Makes the states of the determinised lattice, from the start of the utterance to its end.
//!
//! A state is *expanded* when its arcs are made. States are expanded in the order of the first input
//! state in their subsets. Every arc leads to a subset with a later first state, so by the time that
//! a state is expanded, all arcs into it exist. That has two uses:
//!
//! - Its *excess* is exact: how much more the best path through it costs than the best of all. So
//!   the beam keeps the same arcs as if the best state were always expanded first, as Kaldi does.
//! - No later arc can lead to its subset, which is dropped. So the working memory is that of a few
//!   words, however long the utterance is.

use super::DeterminizeOptions;
use super::closure::{Walker, Way};
use super::subset::{Carried, Element, Subset, SubsetTable};
use super::trie::ROOT;
use crate::fst::EPSILON;
use crate::lattice::{CostSum, Lattice, LatticeArc, LatticeBuilder, Scales};
use crate::tuning;

/// Determinises a sorted lattice. Returns `None` if that passes a limit in `options`.
pub fn determinize(
    input: &Lattice,
    beam: f32,
    scales: Scales,
    options: &DeterminizeOptions,
) -> Option<Lattice> {
    let walker = Walker::new(input, scales);
    let Some(start) = input.start().filter(|&start| walker.is_alive(start)) else {
        return Some(Lattice::default());
    };
    let mut sweep = Sweep {
        walker,
        beam: beam.into(),
        options,
        output: LatticeBuilder::default(),
        states: Vec::new(),
        unexpanded: SubsetTable::new(scales, options.delta),
        known_closures: SubsetTable::new(scales, options.delta),
        usage: Usage::default(),
        ids: Vec::new(),
    };
    sweep.add_start(start);

    let mut order = Vec::new();
    while let Some(entry) = sweep.unexpanded.pop_up_to(u32::MAX) {
        let passed = entry.subset.first_state();
        while sweep.known_closures.pop_up_to(passed).is_some() {}
        order.push(entry.value);
        sweep.expand(entry.value, &entry.subset)?;
    }
    Some(sweep.output.build().with_states(&order))
}

struct OutputState {
    excess: f64,
    /// The frames on some path to it. An arc with none counts as one.
    frames: usize,
}

/// Where a word leads, once the arcs without words have been followed too.
struct Closure {
    state: u32,
    /// What the arc carries besides what it did before those were followed.
    costs: CostSum,
    ids: Vec<u32>,
}

/// An arc of the input that has a word, and leaves the subset that is being expanded.
struct Step<'a> {
    word: u32,
    way: Way<'a>,
    /// The least cost from the output's state, through this arc, to the end.
    cost_to_end: f64,
}

/// What has been made so far, to compare with the limits.
#[derive(Default)]
struct Usage {
    arcs: usize,
    /// Of the output and the elements of all subsets, also of those that have been dropped.
    bytes_made: usize,
    /// How far into the utterance the subsets have got, in frames.
    frames: usize,
    /// The most frames from a state to an element of a subset after it. A long silence has many.
    longest_step: usize,
}

struct Sweep<'a> {
    walker: Walker<'a>,
    beam: f64,
    options: &'a DeterminizeOptions,
    output: LatticeBuilder,
    states: Vec<OutputState>,
    unexpanded: SubsetTable<u32>,
    /// By the subset right after a word. Many states reach the same one, and this spares them the
    /// closure, which is most of the work.
    known_closures: SubsetTable<Closure>,
    usage: Usage,
    /// Scratch for the transition-ids of one arc.
    ids: Vec<u32>,
}

impl<'a> Sweep<'a> {
    /// No arc leads to the start, so its subset owes everything.
    fn add_start(&mut self, start: u32) {
        let seed = Element {
            state: start,
            costs: CostSum::default(),
            ids: ROOT,
        };
        let elements = self.walker.closure(&[seed]);
        self.note_reach(0, &elements);
        let subset = Subset::new(&elements, Carried::default(), &mut self.walker.trie);
        let state = self.state_of(subset, 0);
        self.states[state as usize].excess = 0.0;
        self.output.set_start(state);
    }

    /// Finds or makes the state of a subset.
    fn state_of(&mut self, subset: Subset, frames: usize) -> u32 {
        let key = subset.key();
        if let Some(&state) = self.unexpanded.get(key, &subset) {
            return state;
        }
        let state = self.output.add_state();
        self.states.push(OutputState {
            excess: f64::INFINITY,
            frames,
        });
        self.usage.bytes_made += subset.element_bytes();
        self.unexpanded.insert(key, subset, state);
        state
    }

    /// Gives a state its final weight and its arcs. Returns `None` if that passes a limit.
    fn expand(&mut self, state: u32, subset: &Subset) -> Option<()> {
        let elements: Vec<Element> = subset.unpack(&mut self.walker.trie).collect();
        let steps = self.steps_from(&elements);
        let ending = self.best_ending(&elements);
        let ending_cost = ending.map_or(f64::INFINITY, |way| self.walker.scales.total(way.costs));

        // The best way on loses exactly nothing, so rounding can never leave a dead end.
        let best_cost = least_cost(&steps).min(ending_cost);
        let own_excess = self.states[state as usize].excess;
        let excess_of = |cost: f64| own_excess + (cost - best_cost);

        if let Some(way) = ending.filter(|_| excess_of(ending_cost) <= self.beam) {
            let end = self.walker.settle(way);
            self.ids.clear();
            self.walker.trie.spell(ROOT, end.ids, &mut self.ids);
            self.output.set_final(state, end.costs.rounded(), &self.ids);
            self.usage.bytes_made += size_of_val(self.ids.as_slice());
        }
        for same_word in steps.chunk_by(|one, other| one.word == other.word) {
            let excess = excess_of(least_cost(same_word));
            if excess <= self.beam {
                let next = self.add_arc(state, same_word);
                let next = &mut self.states[next as usize];
                next.excess = next.excess.min(excess);
                if !self.is_within_limits() {
                    return None;
                }
            }
        }
        Some(())
    }

    /// The arcs with words that leave `elements`, sorted by word and then by where they lead.
    fn steps_from(&self, elements: &[Element]) -> Vec<Step<'a>> {
        let walker = &self.walker;
        let mut steps = Vec::new();
        for &element in elements {
            for arc in walker.input.arcs(element.state) {
                if arc.word != EPSILON && walker.is_alive(arc.next) {
                    let way = walker.extend(element, arc.weight, arc.next);
                    let cost_after = walker.backward_costs[arc.next as usize];
                    steps.push(Step {
                        word: arc.word,
                        way,
                        cost_to_end: walker.scales.total(way.costs) + cost_after,
                    });
                }
            }
        }
        steps.sort_unstable_by_key(|step| (step.word, step.way.state));
        steps
    }

    fn best_ending(&mut self, elements: &[Element]) -> Option<Way<'a>> {
        let mut best = None;
        for &element in elements {
            if let Some(weight) = self.walker.input.final_weight(element.state) {
                let way = self.walker.extend(element, weight, element.state);
                best = Some(best.map_or(way, |best| self.walker.better(best, way)));
            }
        }
        best
    }

    /// Adds the one arc that stands for `steps`, which have the same word. Returns where it leads.
    fn add_arc(&mut self, from: u32, steps: &[Step<'a>]) -> u32 {
        let mut seeds = Vec::new();
        for same_state in steps.chunk_by(|one, other| one.way.state == other.way.state) {
            let ways = same_state.iter().map(|step| step.way);
            let best = ways.reduce(|one, other| self.walker.better(one, other));
            seeds.extend(best.map(|way| self.walker.settle(way)));
        }
        let carried = self.walker.shared_by(&seeds);
        let after_word = Subset::new(&seeds, carried, &mut self.walker.trie);
        let key = after_word.key();

        let mut new_closure = None;
        let closure = match self.known_closures.get(key, &after_word) {
            Some(closure) => closure,
            None => &*new_closure.insert(self.close(from, &seeds, carried)),
        };
        let next = closure.state;
        let costs = (carried.costs + closure.costs).rounded();
        self.ids.clear();
        self.walker.trie.spell(ROOT, carried.ids, &mut self.ids);
        self.ids.extend_from_slice(&closure.ids);
        self.output
            .add_arc(from, next, steps[0].word, costs, &self.ids);

        self.usage.arcs += 1;
        self.usage.bytes_made += size_of::<LatticeArc>() + size_of_val(self.ids.as_slice());
        if let Some(closure) = new_closure {
            self.usage.bytes_made += after_word.element_bytes();
            self.known_closures.insert(key, after_word, closure);
        }
        next
    }

    /// Follows the arcs without words from `seeds`, which share `before`.
    fn close(&mut self, from: u32, seeds: &[Element], before: Carried) -> Closure {
        let elements = self.walker.closure(seeds);
        let frames_before = self.states[from as usize].frames;
        self.note_reach(frames_before, &elements);

        let carried = self.walker.shared_by(&elements);
        let trie = &mut self.walker.trie;
        let mut ids = Vec::new();
        trie.spell(before.ids, carried.ids, &mut ids);
        let frames = frames_before + trie.length(carried.ids).max(1);
        let subset = Subset::new(&elements, carried, trie);
        Closure {
            state: self.state_of(subset, frames),
            costs: carried.costs - before.costs,
            ids,
        }
    }

    fn note_reach(&mut self, frames_before: usize, elements: &[Element]) {
        for element in elements {
            let step = self.walker.trie.length(element.ids);
            self.usage.longest_step = self.usage.longest_step.max(step);
            self.usage.frames = self.usage.frames.max(frames_before + step);
        }
    }

    /// `max_mem` is for a short utterance. What is made in all may grow with the frames that it
    /// covers, and what is held at one time with the longest step.
    fn is_within_limits(&self) -> bool {
        let fits = |amount: usize, limit: i32| limit <= 0 || amount <= limit as usize;
        let fits_memory = |bytes: usize, frames: usize| {
            let stretches = frames.div_ceil(tuning::FRAMES_PER_MAX_MEM).max(1);
            fits(bytes / stretches, self.options.max_mem)
        };
        let bytes_held = self.unexpanded.bytes() + self.known_closures.bytes();
        fits(self.states.len(), self.options.max_states)
            && fits(self.usage.arcs, self.options.max_arcs)
            && fits_memory(self.usage.bytes_made, self.usage.frames)
            && fits_memory(bytes_held, self.usage.longest_step)
    }
}

fn least_cost(steps: &[Step]) -> f64 {
    let costs = steps.iter().map(|step| step.cost_to_end);
    costs.fold(f64::INFINITY, f64::min)
}
