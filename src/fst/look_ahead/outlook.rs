//! The *outlook* from a state of the grammar: what it offers for the words of one reach.
//!
//! A token asks for the same outlooks frame after frame, and so do its neighbours. Finding one
//! takes searches through arrays that are too large for the processor's caches. So each search
//! keeps the latest in a table, where a new one replaces whichever had its slot.

use std::cell::Cell;

use super::grammar::Grammar;
use super::reach::{Reach, ReachTable};
use crate::fst::EPSILON;
use crate::tuning;

#[derive(Clone, Copy)]
pub struct Outlook {
    /// Infinite if the grammar allows none of the words, and no ending either.
    pub cost: f32,
    /// If just one arc is left, its word, its output and its next state. If there is still a
    /// choice, epsilon twice and the same state.
    pub word: u32,
    pub output: u32,
    pub next: u32,
}

impl Outlook {
    /// For a path that may still go several ways.
    pub fn open(state: u32, cost: f32) -> Self {
        Self {
            cost,
            word: EPSILON,
            output: EPSILON,
            next: state,
        }
    }

    #[inline(never)]
    fn find(grammar: &Grammar, state: u32, table: &ReachTable, reach: Reach) -> Self {
        let record = grammar.state(state);
        let matches = grammar.match_intervals(record, table.intervals(&reach));
        if record.final_cost.is_finite() && table.can_finish(reach) {
            return Self::open(state, record.cost_of_any(&matches).min(record.final_cost));
        }
        if matches.count != 1 {
            return Self::open(state, record.cost_of_any(&matches));
        }
        let arc = grammar.word_arc(state, matches.arc);
        Self {
            cost: arc.cost,
            word: arc.input,
            output: arc.output,
            next: arc.next,
        }
    }
}

/// Aligned, so that no slot lies in two cache lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Slot {
    state: u32,
    reach: Reach,
    outlook: Outlook,
}

pub struct OutlookCache {
    /// Their number is a power of two.
    slots: Box<[Cell<Slot>]>,
}

impl OutlookCache {
    /// A small grammar gets a small cache, since it may be made for a single utterance.
    pub fn new(grammar: &Grammar) -> Self {
        let wanted = (grammar.word_arc_count() + 1) * tuning::OUTLOOKS_PER_GRAMMAR_ARC;
        let len = wanted.min(tuning::MAX_CACHED_OUTLOOKS).next_power_of_two();
        // This is true of the empty reach, so a slot needs no mark to say that it is unused.
        let unused = Slot {
            state: 0,
            reach: Reach::default(),
            outlook: Outlook::open(0, f32::INFINITY),
        };
        Self {
            slots: vec![Cell::new(unused); len].into(),
        }
    }

    #[inline(always)]
    pub fn get(&self, grammar: &Grammar, state: u32, table: &ReachTable, reach: Reach) -> Outlook {
        let slot = &self.slots[hash(state, reach) & (self.slots.len() - 1)];
        let cached = slot.get();
        if cached.state == state && cached.reach == reach {
            return cached.outlook;
        }
        let outlook = Outlook::find(grammar, state, table, reach);
        slot.set(Slot {
            state,
            reach,
            outlook,
        });
        outlook
    }
}

#[inline(always)]
fn hash(state: u32, reach: Reach) -> usize {
    /// 2^64 over the golden ratio. The high bits of a product with it depend on the whole factor.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

    let mixed = reach.to_bits() ^ u64::from(state).wrapping_mul(MULTIPLIER);
    (mixed.wrapping_mul(MULTIPLIER) >> 40) as usize
}
