//! An FST as a language model.
//!
//! Its back-off arcs are plain epsilon arcs, so a word sequence has many paths, and costs what the
//! cheapest does. A history is therefore every state that its words can lead to, each with how much
//! dearer it is to reach than the cheapest.

use std::collections::{BTreeMap, VecDeque};
use std::sync;

use rustc_hash::FxHashMap;

use super::{Prediction, WordScorer};
use crate::error::{Result, ensure};
use crate::fst::{Arc, EPSILON, Fst, Transducer};
use crate::{limits, tuning};

/// Costs are summed as whole multiples of one over this. Those sums are exact, so two word sequences
/// with the same history get equal numbers, and share their states.
const UNITS_PER_COST: f64 = (1 << 20) as f64;

/// The labels of an FST that are compared with a lattice's words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WordSide {
    /// An arc that is taken must output the word that it reads.
    Input,
    /// The inputs are ignored. In `G.fst` they differ on the back-off arcs.
    Output,
}

impl WordSide {
    fn word(self, arc: Arc) -> u32 {
        match self {
            Self::Input => arc.input,
            Self::Output => arc.output,
        }
    }
}

/// One state of a history.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reached {
    state: u32,
    /// In units. See [`UNITS_PER_COST`].
    cost: i64,
}

#[derive(Clone)]
pub(super) struct FstModel {
    fst: Fst,
    name: sync::Arc<str>,
    side: WordSide,
    /// For each state that has many arcs, their indexes in the order of their words.
    arc_orders: sync::Arc<FxHashMap<u32, Box<[u32]>>>,
}

impl FstModel {
    pub fn new(fst: Fst, name: &str, side: WordSide) -> Result<Self> {
        fst.check_arc_counts()?;
        let mut arc_orders = FxHashMap::default();
        for state in 0..fst.state_count() as u32 {
            let arcs = fst.arcs(state)?;
            if arcs.len() <= tuning::MAX_SCANNED_WORD_ARCS {
                continue;
            }
            let mut order: Box<[u32]> = (0..arcs.len() as u32).collect();
            order.sort_by_key(|&index| side.word(arcs.get(index as usize)));
            arc_orders.insert(state, order);
        }
        Ok(Self {
            fst,
            name: name.into(),
            side,
            arc_orders: arc_orders.into(),
        })
    }

    /// Adds to `found` where the arcs with `word` lead from `from`.
    fn follow(&self, from: Reached, word: u32, found: &mut VecDeque<Reached>) -> Result<()> {
        let arcs = self.fst.arcs(from.state)?;
        let has_word = |arc: &Arc| self.side.word(*arc) == word;
        let mut take = |arc: Arc| {
            ensure!(
                arc.output == word,
                "an arc reads the word {word} but outputs {}; make the FST an acceptor, as fstproject does",
                arc.output
            );
            if let Some(cost) = add_cost(from.cost, arc.cost)? {
                found.push_back(Reached {
                    state: arc.next,
                    cost,
                });
            }
            Ok(())
        };
        if arcs.len() <= tuning::MAX_SCANNED_WORD_ARCS {
            return arcs.iter().filter(has_word).try_for_each(take);
        }
        let order = &self.arc_orders[&from.state];
        let arc_at = |index: &u32| arcs.get(*index as usize);
        let first = order.partition_point(|index| self.side.word(arc_at(index)) < word);
        order[first..]
            .iter()
            .map(arc_at)
            .take_while(has_word)
            .try_for_each(&mut take)
    }

    /// The states in `agenda` and all that epsilon arcs lead to from them, each at its lowest cost.
    fn closure(&self, mut agenda: VecDeque<Reached>) -> Result<Vec<Reached>> {
        let mut costs = BTreeMap::new();
        let mut steps = 0;
        while let Some(reached) = agenda.pop_front() {
            if costs
                .get(&reached.state)
                .is_some_and(|&known| known <= reached.cost)
            {
                continue;
            }
            costs.insert(reached.state, reached.cost);
            let waiting = agenda.len();
            self.follow(reached, EPSILON, &mut agenda)?;
            steps += agenda.len() - waiting;
            ensure!(
                steps <= limits::LANGUAGE_MODEL_EPSILONS,
                "more than {} epsilon arcs follow one word, as in a cycle of negative cost",
                limits::LANGUAGE_MODEL_EPSILONS
            );
        }
        Ok(costs
            .into_iter()
            .map(|(state, cost)| Reached { state, cost })
            .collect())
    }

    fn after_word(&self, history: &[Reached], word: u32) -> Result<Vec<Reached>> {
        let mut found = VecDeque::new();
        for &from in history {
            self.follow(from, word, &mut found)?;
        }
        self.closure(found)
    }
}

/// The sum in units, or `None` if `cost` is infinite.
fn add_cost(units: i64, cost: f32) -> Result<Option<i64>> {
    ensure!(cost > f32::NEG_INFINITY, "a cost cannot be {cost}");
    let added = (f64::from(cost) * UNITS_PER_COST).round() as i64;
    Ok(cost.is_finite().then(|| units.saturating_add(added)))
}

fn from_units(units: i64) -> f32 {
    (units as f64 / UNITS_PER_COST) as f32
}

impl WordScorer for FstModel {
    type Part = Reached;

    fn start(&self) -> Result<Vec<Reached>> {
        let start = self
            .fst
            .start_state()
            .map(|state| Reached { state, cost: 0 });
        let history = self.closure(start.into_iter().collect());
        history.map_err(|error| error.in_file(&self.name))
    }

    fn predict(&self, history: &[Reached], word: u32) -> Result<Option<Prediction<Reached>>> {
        let history = self.after_word(history, word);
        let mut history = history.map_err(|error| error.in_file(&self.name))?;
        let Some(lowest) = history.iter().map(|reached| reached.cost).min() else {
            return Ok(None);
        };
        for reached in &mut history {
            reached.cost = reached.cost.saturating_sub(lowest);
        }
        Ok(Some(Prediction {
            cost: from_units(lowest),
            history,
        }))
    }

    fn end_cost(&self, history: &[Reached]) -> Result<Option<f32>> {
        let mut totals = Vec::new();
        for reached in history {
            let total = add_cost(reached.cost, self.fst.final_cost(reached.state)?);
            totals.extend(total.map_err(|error| error.in_file(&self.name))?);
        }
        Ok(totals.into_iter().min().map(from_units))
    }
}
