//! Rescoring: adds a language model's cost of each word sequence to a lattice.
//!
//! A language model predicts a word from its *history*, which is what it remembers of the words before.
//! So a state of the lattice is split into one for each history with which paths arrive there. To
//! replace the graph's model by a better one, rescore with the old at the scale -1, and the new at 1.

mod const_arpa;
mod fst_model;
#[cfg(test)]
mod tests;

use std::fmt;
use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub(crate) use self::const_arpa::ConstArpa;
use self::fst_model::FstModel;
pub(crate) use self::fst_model::WordSide;
use super::budget::Budget;
use super::{Costs, Lattice, LatticeArc, LatticeBuilder};
use crate::error::{Result, ensure};
use crate::fst::{EPSILON, Fst};
use crate::io::{Decode, Reader};

/// A language model with which to [`rescore`](Lattice::rescore) lattices. A clone shares its data.
///
/// [`Context::read`](crate::io::Context::read) reads it from an FST such as `G.fst`, whose outputs are
/// the words, or from Kaldi's `G.carpa`. A large `G.carpa` is mapped, and not copied into memory.
#[derive(Clone)]
pub struct LanguageModel(Form);

#[derive(Clone)]
enum Form {
    Fst(FstModel),
    ConstArpa(ConstArpa),
}

impl LanguageModel {
    pub(crate) fn from_fst(fst: Fst, name: &str, side: WordSide) -> Result<Self> {
        Ok(Self(Form::Fst(FstModel::new(fst, name, side)?)))
    }

    pub(crate) fn from_const_arpa(model: ConstArpa) -> Self {
        Self(Form::ConstArpa(model))
    }
}

impl Decode for LanguageModel {
    fn decode(reader: &mut Reader) -> Result<Self> {
        // An FST does not begin with Kaldi's mark of a binary object.
        if reader.is_binary() {
            ConstArpa::decode(reader).map(Self::from_const_arpa)
        } else {
            Self::from_fst(Fst::decode(reader)?, reader.name(), WordSide::Output)
        }
    }
}

impl fmt::Debug for LanguageModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = match self.0 {
            Form::Fst(_) => "FST",
            Form::ConstArpa(_) => "ConstArpa",
        };
        f.debug_tuple("LanguageModel").field(&form).finish()
    }
}

/// What a word costs, and the history after it.
pub(super) struct Prediction<T> {
    pub cost: f32,
    pub history: Vec<T>,
}

/// Gives each word sequence one cost, word by word.
pub(super) trait WordScorer {
    /// A history is a list of these.
    type Part: Eq + Hash;

    fn start(&self) -> Result<Vec<Self::Part>>;

    /// `None` if the word cannot follow.
    fn predict(&self, history: &[Self::Part], word: u32) -> Result<Option<Prediction<Self::Part>>>;

    /// `None` if the sentence cannot end here.
    fn end_cost(&self, history: &[Self::Part]) -> Result<Option<f32>>;
}

impl Lattice {
    /// The same paths, each with `scale` times the cost of its words in `model` added to its graph
    /// cost. Paths whose words the model does not allow are dropped, so the result may be empty.
    ///
    /// Where an FST has several paths for the same words, the cheapest counts, whatever the scale.
    /// Fails if the lattice has a cycle, or the model is damaged.
    pub fn rescore(&self, model: &LanguageModel, scale: f32) -> Result<Self> {
        ensure!(
            scale.is_finite(),
            "the scale of a language model cannot be {scale}"
        );
        match &model.0 {
            Form::Fst(model) => self.scored_by(model, scale),
            Form::ConstArpa(model) => self.scored_by(model, scale),
        }
    }

    pub(super) fn scored_by(&self, scorer: &impl WordScorer, scale: f32) -> Result<Self> {
        let lattice = self.connected()?;
        let Some(start) = lattice.start() else {
            return Ok(lattice);
        };
        let mut composer = Composer {
            lattice: &lattice,
            scorer,
            scale,
            histories: Vec::new(),
            number_of_history: FxHashMap::default(),
            pairs: Vec::new(),
            state_of_pair: FxHashMap::default(),
            builder: LatticeBuilder::default(),
            budget: Budget::of(&lattice, "rescoring"),
        };
        let history = composer.number(scorer.start()?)?;
        let first = composer.state(Pair {
            state: start,
            history,
        })?;
        composer.builder.set_start(first);
        let mut state = first;
        while (state as usize) < composer.pairs.len() {
            composer.expand(state)?;
            state += 1;
        }
        composer.builder.build().connected()
    }

    /// Whether no arc lacks a word, and no two arcs of a state have the same.
    pub(crate) fn is_deterministic(&self) -> bool {
        let mut words = Vec::new();
        self.states().all(|state| {
            words.clear();
            words.push(EPSILON);
            words.extend(self.arcs(state).iter().map(|arc| arc.word));
            words.sort_unstable();
            words.windows(2).all(|pair| pair[0] != pair[1])
        })
    }
}

/// A state of the lattice, and the number of a history.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pair {
    state: u32,
    history: u32,
}

/// Makes a state for each [`Pair`] that a path reaches.
struct Composer<'a, S: WordScorer> {
    lattice: &'a Lattice,
    scorer: &'a S,
    scale: f32,
    histories: Vec<Rc<[S::Part]>>,
    number_of_history: FxHashMap<Rc<[S::Part]>, u32>,
    /// The pair of each new state.
    pairs: Vec<Pair>,
    state_of_pair: FxHashMap<Pair, u32>,
    builder: LatticeBuilder,
    budget: Budget,
}

impl<S: WordScorer> Composer<'_, S> {
    fn number(&mut self, history: Vec<S::Part>) -> Result<u32> {
        self.budget.spend::<S::Part>(history.len())?;
        if let Some(&number) = self.number_of_history.get(history.as_slice()) {
            return Ok(number);
        }
        let number = self.histories.len() as u32;
        let history: Rc<[S::Part]> = history.into();
        self.histories.push(history.clone());
        self.number_of_history.insert(history, number);
        Ok(number)
    }

    fn state(&mut self, pair: Pair) -> Result<u32> {
        self.budget.spend::<LatticeArc>(1)?;
        Ok(*self.state_of_pair.entry(pair).or_insert_with(|| {
            self.pairs.push(pair);
            self.builder.add_state()
        }))
    }

    fn with_cost(&self, costs: Costs, cost: f32) -> Costs {
        Costs {
            graph: costs.graph + self.scale * cost,
            ..costs
        }
    }

    /// Adds the arcs and the final weight of one of the new states.
    fn expand(&mut self, state: u32) -> Result<()> {
        let lattice = self.lattice;
        let pair = self.pairs[state as usize];
        let history = self.histories[pair.history as usize].clone();
        for arc in lattice.arcs(pair.state) {
            let mut costs = arc.weight.costs;
            let mut next = Pair {
                state: arc.next,
                ..pair
            };
            if arc.word != EPSILON {
                let Some(prediction) = self.scorer.predict(&history, arc.word)? else {
                    continue;
                };
                costs = self.with_cost(costs, prediction.cost);
                next.history = self.number(prediction.history)?;
            }
            let next = self.state(next)?;
            let ids = lattice.ids(arc.weight);
            self.budget.spend::<u32>(ids.len())?;
            self.builder.add_arc(state, next, arc.word, costs, ids);
        }
        if let Some(weight) = lattice.final_weight(pair.state)
            && let Some(cost) = self.scorer.end_cost(&history)?
        {
            let ids = lattice.ids(weight);
            self.budget.spend::<u32>(ids.len())?;
            self.builder
                .set_final(state, self.with_cost(weight.costs, cost), ids);
        }
        Ok(())
    }
}
