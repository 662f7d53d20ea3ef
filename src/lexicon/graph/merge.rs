//! Joins the paths of a phone graph that have the same labels, and removes its epsilons.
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
//! A state of the result is a set of states of the phone graph. Arcs join only if their words are
//! equal as well as their phones. So a set never spans two words, and stays small however long the
//! transcript is.

use super::Budget;
use super::numbering::Numbering;
use crate::error::{Result, bail};
use crate::fst::{Arc, EPSILON, Fst, Transducer};

/// A state of the merged graph. The first is the start.
pub struct MergedState {
    /// No two have the same labels, and none has epsilon for both.
    pub arcs: Vec<Arc>,
    pub final_cost: f32,
}

/// Extra costs are rounded to multiples of this, so that sets which differ by a rounding error are
/// one.
const COST_STEP: f32 = 1.0 / 65536.0;

/// A state of the phone graph, as one of a set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Member {
    state: u32,
    /// How much more its paths cost than those of the set's cheapest member, in [`COST_STEP`]s.
    extra_cost: u32,
}

pub fn merge_equal_paths(phones: &Fst, budget: &mut Budget) -> Result<Vec<MergedState>> {
    let Some(start) = phones.start_state() else {
        bail!("the graph of phones is empty");
    };
    let mut sets = Numbering::new();
    sets.number(vec![Member {
        state: start,
        extra_cost: 0,
    }]);

    let mut merged = Vec::new();
    while let Some(set) = sets.next_unvisited() {
        let mut state = follow_epsilons(phones, &set, budget)?;
        state
            .arcs
            .sort_by_key(|arc| (arc.input, arc.output, arc.next));
        let has_same_labels = |a: &Arc, b: &Arc| a.input == b.input && a.output == b.output;
        let groups = state.arcs.chunk_by(has_same_labels);
        state.arcs = groups.map(|arcs| join(arcs, &mut sets)).collect();
        merged.push(state);
    }
    Ok(merged)
}

/// All that can follow the members of `set`, directly or after epsilons. The arcs are not joined,
/// and lead to states of `phones`.
fn follow_epsilons(phones: &Fst, set: &[Member], budget: &mut Budget) -> Result<MergedState> {
    /// A state at the end of some epsilons.
    struct Reached {
        state: u32,
        cost: f32,
    }

    let mut pending = Vec::new();
    for member in set {
        pending.push(Reached {
            state: member.state,
            cost: member.extra_cost as f32 * COST_STEP,
        });
    }
    let mut arcs = Vec::new();
    let mut final_cost = f32::INFINITY;
    while let Some(reached) = pending.pop() {
        final_cost = cost_of_either(final_cost, reached.cost + phones.final_cost(reached.state)?);
        let leaving = phones.arcs(reached.state)?;
        budget.spend(1 + leaving.len())?;
        for arc in leaving.iter().filter(|arc| arc.cost != f32::INFINITY) {
            let cost = reached.cost + arc.cost;
            if arc.input == EPSILON && arc.output == EPSILON {
                let state = arc.next;
                pending.push(Reached { state, cost });
            } else {
                arcs.push(Arc { cost, ..arc });
            }
        }
    }
    Ok(MergedState { arcs, final_cost })
}

/// One arc in place of `arcs`, which have the same labels and are sorted by their next states.
fn join(arcs: &[Arc], sets: &mut Numbering<Vec<Member>>) -> Arc {
    let by_next_state = || arcs.chunk_by(|a, b| a.next == b.next);
    let total_cost = |parallel: &[Arc]| {
        let costs = parallel.iter().map(|arc| arc.cost);
        costs.fold(f32::INFINITY, cost_of_either)
    };
    let least_cost = by_next_state()
        .map(total_cost)
        .fold(f32::INFINITY, f32::min);
    let members = by_next_state().map(|parallel| Member {
        state: parallel[0].next,
        extra_cost: ((total_cost(parallel) - least_cost) / COST_STEP).round() as u32,
    });
    Arc {
        cost: least_cost,
        next: sets.number(members.collect()),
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
