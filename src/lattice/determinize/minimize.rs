//! Merges the states of a determinised lattice from which the same paths lead on.
//!
//! Two states can be merged even if all paths from one begin with other transition-ids, or cost a
//! constant more, than those from the other. The arcs that enter them then carry the difference.
//!
//! ```text
//! before   0 --a/1, 7--> 1 --c/2, 8_5--> 3        after   0 --a/1, 7_8_5--> 1 --c/2--> 2
//!          0 --b/1, 7--> 2 --c/4, 9_5--> 3                0 --b/3, 7_9_5--> 1
//! ```

use rustc_hash::FxHashMap;

use crate::fst::EPSILON;
use crate::lattice::{CostSum, Lattice, LatticeBuilder, Scales, Weight};
use crate::tuning;

/// What all paths from a state have in common, and the merged state that it becomes.
#[derive(Clone, Default)]
struct Future {
    /// The transition-ids with which they all begin.
    prefix: Vec<u32>,
    /// The costs of the best of them.
    best_costs: CostSum,
    merged: u32,
    /// What the arcs into the state must add, since the merged state has another's costs.
    surcharge: CostSum,
}

/// An arc or a final weight, with the prefix of the state after it.
struct Exit {
    word: u32,
    /// A merged state, or `None` for a final weight.
    next: Option<u32>,
    ids: Vec<u32>,
    costs: CostSum,
    /// The costs of the best path that leaves by this exit.
    costs_to_end: CostSum,
}

/// An [`Exit`] in a form that is equal for states that can be merged.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    word: u32,
    next: Option<u32>,
    ids: Vec<u32>,
    /// What it loses against the best exit, in graph and acoustic cost, rounded to steps of `delta`.
    loss_bits: [u64; 2],
}

/// The first state that became a merged state. Its costs are the ones that are kept.
#[derive(Clone, Copy)]
struct Original {
    merged: u32,
    best_costs: CostSum,
}

/// Minimises a sorted, connected lattice whose arcs are in the order of their words.
pub fn minimize(lattice: &Lattice, scales: Scales, delta: f32) -> Lattice {
    let Some(start) = lattice.start() else {
        return Lattice::default();
    };
    let mut builder = LatticeBuilder::default();
    let mut futures = vec![Future::default(); lattice.state_count()];
    let mut originals = FxHashMap::default();
    for state in lattice.states().rev() {
        let mut exits = exits_of(lattice, state, &futures);
        // No arc enters the start, so none could carry its prefix.
        let prefix = if state == start {
            Vec::new()
        } else {
            take_common_prefix(&mut exits)
        };
        let best_costs = exits
            .iter()
            .map(|exit| exit.costs_to_end)
            .min_by(|&one, &other| scales.total(one).total_cmp(&scales.total(other)))
            .unwrap_or_default();
        let signatures = exits.iter().map(|exit| exit.signature(best_costs, delta));
        let original = *originals
            .entry(signatures.collect::<Vec<_>>())
            .or_insert_with(|| Original {
                merged: add_state(&mut builder, &exits),
                best_costs,
            });
        futures[state as usize] = Future {
            prefix,
            best_costs,
            merged: original.merged,
            surcharge: best_costs - original.best_costs,
        };
    }
    builder.set_start(futures[start as usize].merged);
    let backwards = builder.build();
    backwards.with_states(&backwards.states().rev().collect::<Vec<_>>())
}

fn exits_of(lattice: &Lattice, state: u32, futures: &[Future]) -> Vec<Exit> {
    let exit = |word, weight: Weight, next, future: &Future| Exit {
        word,
        next,
        ids: [lattice.ids(weight), &future.prefix].concat(),
        costs: future.surcharge + weight.costs,
        costs_to_end: future.best_costs + weight.costs,
    };
    let ending = lattice.final_weight(state);
    let ending = ending.map(|weight| exit(EPSILON, weight, None, &Future::default()));
    let arcs = lattice.arcs(state).iter().map(|arc| {
        let future = &futures[arc.next as usize];
        exit(arc.word, arc.weight, Some(future.merged), future)
    });
    ending.into_iter().chain(arcs).collect()
}

/// Removes and returns the transition-ids with which all exits begin.
fn take_common_prefix(exits: &mut [Exit]) -> Vec<u32> {
    let Some(first) = exits.first() else {
        return Vec::new();
    };
    let mut length = tuning::MAX_PUSHED_IDS;
    for exit in exits.iter() {
        let pairs = first.ids.iter().zip(&exit.ids).take(length);
        length = pairs.take_while(|(one, other)| one == other).count();
    }
    let prefix = first.ids[..length].to_vec();
    for exit in exits {
        exit.ids.drain(..length);
    }
    prefix
}

impl Exit {
    fn signature(&self, best_costs: CostSum, delta: f32) -> Signature {
        let step = f64::from(delta.max(f32::MIN_POSITIVE));
        let loss = self.costs_to_end - best_costs;
        // Adding zero turns -0 into 0.
        let rounded_bits = |cost: f64| ((cost / step).round() + 0.0).to_bits();
        Signature {
            word: self.word,
            next: self.next,
            ids: self.ids.clone(),
            loss_bits: [loss.graph, loss.acoustic].map(rounded_bits),
        }
    }
}

fn add_state(builder: &mut LatticeBuilder, exits: &[Exit]) -> u32 {
    let state = builder.add_state();
    for exit in exits {
        let costs = exit.costs.rounded();
        match exit.next {
            Some(next) => builder.add_arc(state, next, exit.word, costs, &exit.ids),
            None => builder.set_final(state, costs, &exit.ids),
        }
    }
    state
}
