//! Joins the paths of a graph that have the same labels, and removes its epsilons.
//!
//! A lexicon may list a pronunciation twice, and Kaldi then adds up the two probabilities. Several
//! pronunciations also tend to begin alike, and the search should walk that part once:
//!
//! ```text
//! ─ T:to ─> o ─ UW ─┐                      ┌─ UW ─┐
//! ─ T:to ─> o ─ UW ─┼─> o     ─ T:to ─> o ─┤      ├─> o      UW has twice the probability
//! ─ T:to ─> o ─ AH ─┘                      └─ AH ─┘
//! ```
//!
//! The same is done once more to the graph of transition-ids. A phone has an HMM for each phone that
//! may follow it, but the tree often gives those the same first states, or all the same states.
//!
//! A state of the result is a set of states of the graph. Arcs join only if their words are equal as
//! well as their inputs. So a set never spans two words, and stays small however long the transcript is.

use super::Budget;
use super::numbering::Numbering;
use crate::error::{Result, bail};
use crate::fst::{Arc, EPSILON, Fst, FstBuilder, Transducer};

/// A state of the merged graph. The first is the start.
#[derive(Clone)]
pub struct MergedState {
    /// No two have the same labels, and none has epsilon for both.
    pub arcs: Vec<Arc>,
    pub final_cost: f32,
}

/// Extra costs are rounded to multiples of this, so that sets which differ by a rounding error are
/// one.
const COST_STEP: f32 = 1.0 / 65536.0;

/// A state of the graph, as one of a set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Member {
    state: u32,
    /// How much more its paths cost than those of the set's cheapest member, in [`COST_STEP`]s.
    extra_cost: u32,
}

/// Most sets have one member, and so need no memory of their own.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Set {
    One(u32),
    Several(Vec<Member>),
}

/// A state at the end of some epsilons.
struct Reached {
    state: u32,
    cost: f32,
}

/// Paths with the same phones and words get the sum of their probabilities.
pub fn merge_pronunciations(phones: &Fst, budget: &mut Budget) -> Result<Vec<MergedState>> {
    let mut merger = Merger::new(phones, cost_of_either)?;
    let mut states = Vec::new();
    while let Some(state) = merger.next_state(budget)? {
        states.push(state.clone());
    }
    Ok(states)
}

/// Paths with the same transition-ids and words get the least of their costs, which is the one that
/// a search would find.
pub fn merge_hmms(graph: &Fst, budget: &mut Budget) -> Result<Fst> {
    let mut merger = Merger::new(graph, f32::min)?;
    let mut merged = FstBuilder::default();
    merged.set_start(0);
    while let Some(state) = merger.next_state(budget)? {
        let number = merged.add_state();
        merged.set_final(number, state.final_cost);
        for &arc in &state.arcs {
            merged.add_arc(number, arc);
        }
    }
    merged.build(graph.name())
}

struct Merger<'a, F> {
    graph: &'a Fst,
    /// Gives the cost of two paths that become one.
    combine: F,
    sets: Numbering<Set>,
    /// The latest state.
    merged: MergedState,
    /// Its arcs before they are joined. They lead to states of `graph`.
    unjoined: Vec<Arc>,
    pending: Vec<Reached>,
}

impl<'a, F: Fn(f32, f32) -> f32 + Copy> Merger<'a, F> {
    fn new(graph: &'a Fst, combine: F) -> Result<Self> {
        let Some(start) = graph.start_state() else {
            bail!("the graph of phones is empty");
        };
        let mut sets = Numbering::new();
        sets.number(Set::One(start));
        Ok(Self {
            graph,
            combine,
            sets,
            merged: MergedState {
                arcs: Vec::new(),
                final_cost: f32::INFINITY,
            },
            unjoined: Vec::new(),
            pending: Vec::new(),
        })
    }

    /// Gives the states of the result in the order of their numbers.
    fn next_state(&mut self, budget: &mut Budget) -> Result<Option<&MergedState>> {
        match self.sets.next_unvisited() {
            None => return Ok(None),
            Some(Set::One(state)) => self.pending.push(Reached { state, cost: 0.0 }),
            Some(Set::Several(members)) => {
                self.pending.extend(members.iter().map(|member| Reached {
                    state: member.state,
                    cost: member.extra_cost as f32 * COST_STEP,
                }));
            }
        }
        self.follow_epsilons(budget)?;

        self.unjoined
            .sort_by_key(|arc| (arc.input, arc.output, arc.next));
        let has_same_labels = |a: &Arc, b: &Arc| a.input == b.input && a.output == b.output;
        self.merged.arcs.clear();
        for arcs in self.unjoined.chunk_by(has_same_labels) {
            self.merged
                .arcs
                .push(join(arcs, self.combine, &mut self.sets));
        }
        Ok(Some(&self.merged))
    }

    /// Finds the arcs and the final cost that follow the pending states, directly or after epsilons.
    fn follow_epsilons(&mut self, budget: &mut Budget) -> Result<()> {
        self.unjoined.clear();
        self.merged.final_cost = f32::INFINITY;
        while let Some(reached) = self.pending.pop() {
            let final_cost = reached.cost + self.graph.final_cost(reached.state)?;
            self.merged.final_cost = (self.combine)(self.merged.final_cost, final_cost);
            let leaving = self.graph.arcs(reached.state)?;
            budget.spend(1 + leaving.len())?;
            for arc in leaving.iter().filter(|arc| arc.cost != f32::INFINITY) {
                let cost = reached.cost + arc.cost;
                if arc.input == EPSILON && arc.output == EPSILON {
                    let state = arc.next;
                    self.pending.push(Reached { state, cost });
                } else {
                    self.unjoined.push(Arc { cost, ..arc });
                }
            }
        }
        Ok(())
    }
}

/// One arc in place of `arcs`, which have the same labels and are sorted by their next states.
fn join(arcs: &[Arc], combine: impl Fn(f32, f32) -> f32 + Copy, sets: &mut Numbering<Set>) -> Arc {
    let by_next_state = || arcs.chunk_by(|a, b| a.next == b.next);
    let total_cost = |parallel: &[Arc]| {
        let costs = parallel.iter().map(|arc| arc.cost);
        costs.fold(f32::INFINITY, combine)
    };
    let least_cost = by_next_state()
        .map(total_cost)
        .fold(f32::INFINITY, f32::min);
    let member = |parallel: &[Arc]| Member {
        state: parallel[0].next,
        extra_cost: ((total_cost(parallel) - least_cost) / COST_STEP).round() as u32,
    };
    let set = if arcs[0].next == arcs[arcs.len() - 1].next {
        Set::One(arcs[0].next)
    } else {
        Set::Several(by_next_state().map(member).collect())
    };
    Arc {
        cost: least_cost,
        next: sets.number(set),
        ..arcs[0]
    }
}

/// The cost whose probability is the sum of those of two costs.
fn cost_of_either(first: f32, second: f32) -> f32 {
    let least = first.min(second);
    if first == f32::INFINITY || second == f32::INFINITY {
        return least;
    }
    least - (-(first - second).abs()).exp().ln_1p()
}
