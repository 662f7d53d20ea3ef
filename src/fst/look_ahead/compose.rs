//! Walks a lexicon graph and a grammar together.
//!
//! A state is a pair of theirs. The lexicon graph outputs a word only once its phones have told it
//! from all others, and by then the search would have wasted many tokens on unlikely words. So each
//! arc *looks ahead*, to the words that its next state can reach:
//!
//! - If the grammar allows none of them, the arc is dropped.
//! - If it allows several, the cost of their summed probability is *paid* in advance. Each later arc
//!   pays the difference, so a whole path costs what it would have.
//! - If it allows one, the grammar takes that arc at once. The lexicon graph then *owes* the word.
//!
//! ```text
//! grammar: cat 0.2, cap 0.3, dog 0.5
//!
//! phone      k             ae            t
//! reach      cat cap       cat cap       cat
//! arc's cost -ln 0.5       0             -ln 0.2 + ln 0.5, and it outputs "cat"
//! ```
//!
//! The grammar takes its epsilon arcs, such as back-offs, only right after a word. So each pair of
//! paths gives one path, and not one for each way to interleave them. All this is as in OpenFst, so
//! that the same beams prune the same paths.

use std::cell::RefCell;
use std::sync;

use super::extra_costs::ExtraCosts;
use super::grammar::Grammar;
use super::lexicon::LexiconGraph;
use super::outlook::{Outlook, OutlookCache, SpareCaches};
use super::reach::{Reach, ReachTable};
use crate::error::Result;
use crate::fst::{Arc, ArcVisitor, EPSILON, StateKey, Transducer};

/// The [`phase`](PairState::phase) of a state whose last arc of the lexicon graph was a word's.
const AFTER_WORD: u32 = u32::MAX;
/// The phase of a state that has moved on from there, and may still go to several words.
const UNDECIDED: u32 = EPSILON;

#[derive(Clone, Copy, Debug, Default)]
pub struct PairState {
    lexicon: u32,
    grammar: u32,
    /// [`AFTER_WORD`], [`UNDECIDED`], or else the word that is owed.
    phase: u32,
    /// What an undecided state has paid in advance. It follows from the other fields.
    paid: f32,
}

impl PairState {
    #[inline(always)]
    fn after_word(lexicon: u32, grammar: u32) -> Self {
        Self {
            lexicon,
            grammar,
            phase: AFTER_WORD,
            paid: 0.0,
        }
    }

    /// Unlike a [`key`](StateKey::key), no other state has it.
    #[inline(always)]
    fn number(self) -> u128 {
        bytemuck::cast([self.lexicon, self.grammar, self.phase, 0])
    }

    #[inline(always)]
    fn owes_word(self) -> bool {
        self.phase != AFTER_WORD && self.phase != UNDECIDED
    }
}

impl StateKey for PairState {
    #[inline(always)]
    fn key(self) -> u64 {
        let pair = u64::from(self.lexicon) << 32 | u64::from(self.grammar);
        pair ^ u64::from(self.phase) << 16
    }

    #[inline(always)]
    fn is_same(self, other: Self) -> bool {
        self.lexicon == other.lexicon && self.grammar == other.grammar && self.phase == other.phase
    }
}

/// A [`LookAheadGraph`](super::LookAheadGraph), as one search walks it.
pub struct Composition {
    lexicon: sync::Arc<LexiconGraph>,
    grammar: sync::Arc<Grammar>,
    outlooks: OutlookCache,
    /// Where `outlooks` came from, and returns to.
    spare_caches: sync::Arc<SpareCaches>,
    extra_costs: RefCell<ExtraCosts>,
    /// The indexes of one state's arcs that may stay inside the beam. Between calls it only holds memory.
    wanted_arcs: RefCell<Vec<usize>>,
    name: String,
}

impl Composition {
    pub(super) fn new(
        lexicon: sync::Arc<LexiconGraph>,
        grammar: sync::Arc<Grammar>,
        spare_caches: sync::Arc<SpareCaches>,
    ) -> Result<Self> {
        Ok(Self {
            name: format!("{} with {}", lexicon.fst.name(), grammar.name),
            outlooks: spare_caches.take(&grammar)?,
            spare_caches,
            extra_costs: RefCell::default(),
            wanted_arcs: RefCell::default(),
            lexicon,
            grammar,
        })
    }

    /// Visits what becomes of `arc`, which is one of the lexicon graph's from `state`.
    ///
    /// `extra_cost` is at most what the grammar adds to this arc. It is raised if that turns out to be more.
    #[inline(always)]
    fn follow(
        &self,
        state: PairState,
        arc: Arc,
        extra_cost: &mut f32,
        visitor: &mut impl ArcVisitor<PairState>,
    ) -> Result<()> {
        let is_loop = arc.next == state.lexicon && arc.output == EPSILON;
        if is_loop && state.phase != AFTER_WORD {
            visitor.visit(arc.leading_to(state));
        } else if state.owes_word() {
            self.follow_to_owed_word(state, arc, extra_cost, visitor)?;
        } else if arc.output == EPSILON {
            self.look_ahead(state, arc, extra_cost, visitor)?;
        } else {
            self.match_word(state, arc, extra_cost, visitor);
        }
        Ok(())
    }

    #[inline(always)]
    fn prefetch_outlook(&self, state: PairState, arc: Arc) {
        if let Some(table) = &self.lexicon.reach
            && !state.owes_word()
        {
            let reach = match arc.output {
                EPSILON => table.of_state(arc.next).unwrap_or_default(),
                word => Reach::of_word(word),
            };
            self.outlooks.prefetch(&self.grammar, state.grammar, reach);
        }
    }

    /// The least that the grammar adds to any arc from `state`.
    #[inline(always)]
    fn least_extra_cost(&self, state: PairState) -> f32 {
        let least_cost = || self.grammar.state(state.grammar).least_cost;
        match (&self.lexicon.reach, state.phase) {
            (Some(_), AFTER_WORD) => least_cost(),
            // The words that are left are among those that were paid for.
            (Some(_), _) => 0.0,
            // Nothing is paid in advance, so only a word's arc adds anything.
            (None, _) => least_cost().min(0.0),
        }
    }

    /// Takes an arc if it outputs the owed word, or can still lead to it.
    #[inline(always)]
    fn follow_to_owed_word(
        &self,
        state: PairState,
        arc: Arc,
        extra_cost: &mut f32,
        visitor: &mut impl ArcVisitor<PairState>,
    ) -> Result<()> {
        let next = if arc.output == state.phase {
            PairState::after_word(arc.next, state.grammar)
        } else if arc.output == EPSILON && self.lexicon.can_reach(arc.next, state.phase)? {
            PairState {
                lexicon: arc.next,
                ..state
            }
        } else {
            *extra_cost = f32::INFINITY;
            return Ok(());
        };
        visitor.visit(Arc {
            output: EPSILON,
            ..arc.leading_to(next)
        });
        Ok(())
    }

    /// Takes an arc that outputs no word.
    #[inline(always)]
    fn look_ahead(
        &self,
        state: PairState,
        arc: Arc,
        extra_cost: &mut f32,
        visitor: &mut impl ArcVisitor<PairState>,
    ) -> Result<()> {
        let outlook = match &self.lexicon.reach {
            Some(table) => {
                let reach = self.lexicon.reach_of(table, arc.next)?;
                self.outlook(state, arc, table, reach, extra_cost, visitor)
            }
            None => Some(Outlook {
                cost: 0.0,
                only_arc: None,
            }),
        };
        let Some(outlook) = outlook else {
            return Ok(());
        };
        let mut output = EPSILON;
        let mut next = PairState {
            lexicon: arc.next,
            grammar: state.grammar,
            phase: UNDECIDED,
            paid: outlook.cost,
        };
        if let Some(word_arc) = outlook.only_arc {
            output = word_arc.output;
            next.grammar = word_arc.next;
            next.phase = word_arc.input;
            next.paid = 0.0;
        }
        visitor.visit(Arc {
            input: arc.input,
            output,
            cost: arc.cost + (outlook.cost - state.paid),
            next,
        });
        Ok(())
    }

    /// What the grammar offers for `reach` after `arc`. `None` if the path ends here, or is pruned.
    #[inline(always)]
    fn outlook(
        &self,
        state: PairState,
        arc: Arc,
        table: &ReachTable,
        reach: Reach,
        extra_cost: &mut f32,
        visitor: &impl ArcVisitor<PairState>,
    ) -> Option<Outlook> {
        let is_wanted = |cost: f32| {
            let unpaid = cost - state.paid;
            if unpaid > *extra_cost {
                *extra_cost = unpaid;
            }
            visitor.wants(arc.input, arc.cost + unpaid)
        };
        self.outlooks
            .get(&self.grammar, state.grammar, table, reach, is_wanted)
    }

    /// Takes an arc that outputs a word, together with each of the grammar's arcs for that word.
    #[inline(always)]
    fn match_word(
        &self,
        state: PairState,
        arc: Arc,
        extra_cost: &mut f32,
        visitor: &mut impl ArcVisitor<PairState>,
    ) {
        let joined_with = |word_arc: Arc| Arc {
            input: arc.input,
            output: word_arc.output,
            cost: arc.cost + (word_arc.cost - state.paid),
            next: PairState::after_word(arc.next, word_arc.next),
        };
        if let Some(table) = &self.lexicon.reach {
            let reach = Reach::of_word(arc.output);
            let Some(outlook) = self.outlook(state, arc, table, reach, extra_cost, visitor) else {
                return;
            };
            if let Some(word_arc) = outlook.only_arc {
                return visitor.visit(joined_with(word_arc));
            }
        }
        let record = self.grammar.state(state.grammar);
        for index in self.grammar.arcs_with_word(record, arc.output) {
            visitor.visit(joined_with(self.grammar.word_arc(state.grammar, index)));
        }
    }
}

impl Drop for Composition {
    fn drop(&mut self) {
        self.spare_caches.put(std::mem::take(&mut self.outlooks));
    }
}

impl Transducer for Composition {
    type State = PairState;

    fn name(&self) -> &str {
        &self.name
    }

    fn start(&self, highest_input: usize) -> Result<PairState> {
        let is_epsilon = |input| self.lexicon.epsilon_inputs.contains(input);
        let start = self.lexicon.fst.checked_start(highest_input, is_epsilon)?;
        Ok(PairState::after_word(start, self.grammar.start))
    }

    fn final_cost(&self, state: PairState) -> Result<f32> {
        let lexicon_cost = self.lexicon.fst.final_cost(state.lexicon)?;
        if state.owes_word() || lexicon_cost == f32::INFINITY {
            return Ok(f32::INFINITY);
        }
        Ok(lexicon_cost + (self.grammar.state(state.grammar).final_cost - state.paid))
    }

    #[inline(always)]
    fn emitting_arcs(
        &self,
        state: PairState,
        visitor: &mut impl ArcVisitor<PairState>,
    ) -> Result<()> {
        let arcs = self.lexicon.fst.arcs(state.lexicon)?;
        let mut known = self.extra_costs.borrow_mut();
        let extra_costs = known.of(state.number(), arcs.len(), self.least_extra_cost(state));

        // Most of the time would go in waiting for each arc's outlook, so all are asked for at once.
        let mut wanted_arcs = self.wanted_arcs.borrow_mut();
        wanted_arcs.clear();
        for (index, (arc, extra_cost)) in arcs.iter().zip(extra_costs.iter()).enumerate() {
            let is_emitting = !self.lexicon.epsilon_inputs.contains(arc.input);
            if is_emitting && visitor.wants(arc.input, arc.cost + extra_cost) {
                self.prefetch_outlook(state, arc);
                wanted_arcs.push(index);
            }
        }
        for &index in wanted_arcs.iter() {
            self.follow(state, arcs.get(index), &mut extra_costs[index], visitor)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn epsilon_arcs(
        &self,
        state: PairState,
        visitor: &mut impl ArcVisitor<PairState>,
    ) -> Result<()> {
        if state.phase == AFTER_WORD {
            for arc in self.grammar.epsilon_arcs(state.grammar) {
                visitor.visit(arc.leading_to(PairState::after_word(state.lexicon, arc.next)));
            }
        }
        let arcs = self.lexicon.fst.arcs(state.lexicon)?.iter();
        let epsilons = arcs.filter(|arc| self.lexicon.epsilon_inputs.contains(arc.input));
        for mut arc in epsilons {
            arc.input = EPSILON;
            let mut extra_cost = self.least_extra_cost(state);
            if visitor.wants(arc.input, arc.cost + extra_cost) {
                self.follow(state, arc, &mut extra_cost, visitor)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn prefetch_state(&self, state: PairState) {
        self.lexicon.fst.prefetch_state(state.lexicon);
        self.grammar.prefetch_state(state.grammar);
    }

    #[inline(always)]
    fn prefetch_arcs(&self, state: PairState) {
        self.lexicon.fst.prefetch_arcs(state.lexicon);
    }
}
