//! The *outlook* from a state of the grammar: what it offers for the words of one reach.
//!
//! A token asks for the same outlooks frame after frame, and so do its neighbours. Finding one
//! takes searches through arrays that are too large for the processor's caches. So each search
//! keeps the latest in tables, where a new one replaces whichever had its slot. A search that ends
//! leaves its tables to the next, which would otherwise spend its first seconds on filling them.

use std::cell::Cell;

use super::grammar::Grammar;
use super::reach::{Reach, ReachTable};
use crate::cpu::{ForkSafeMutex, memory, prefetch};
use crate::error::Result;
use crate::fst::Arc;
use crate::tuning;

#[derive(Clone, Copy)]
pub struct Outlook {
    /// That of the sum of the words' probabilities.
    pub cost: f32,
    /// The grammar's arc, if just one is left.
    pub only_arc: Option<Arc>,
}

/// The grammar's arcs that a reach leaves.
#[derive(Clone, Copy)]
enum Choice {
    Several,
    /// The index of the word arc. Its next state is slow to find, and most such paths are pruned.
    One(u32),
    /// The same, after a path has taken it.
    Taken {
        word: u32,
        output: u32,
        next: u32,
    },
}

/// Aligned, so that no slot lies in two cache lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Slot {
    state: u32,
    reach: Reach,
    /// Infinite if the grammar allows none of the words, and no ending either.
    cost: f32,
    choice: Choice,
}

impl Slot {
    #[inline(never)]
    fn find(grammar: &Grammar, state: u32, table: &ReachTable, reach: Reach) -> Self {
        let record = grammar.state(state);
        let matches = grammar.match_intervals(record, table.intervals(&reach));
        let slot = |cost, choice| Self {
            state,
            reach,
            cost,
            choice,
        };
        if record.final_cost.is_finite() && table.can_finish(reach) {
            let cost = record.cost_of_any(&matches).min(record.final_cost);
            slot(cost, Choice::Several)
        } else if matches.count == 1 {
            let cost = grammar.word_arc_cost(matches.arc);
            slot(cost, Choice::One(matches.arc as u32))
        } else {
            slot(record.cost_of_any(&matches), Choice::Several)
        }
    }
}

/// The caches of one grammar's searches that have ended.
#[derive(Default)]
pub struct SpareCaches(ForkSafeMutex<Vec<OutlookCache>>);

impl SpareCaches {
    /// A spare one, or else a new one. No result of a search depends on what it holds.
    pub fn take(&self, grammar: &Grammar) -> Result<OutlookCache> {
        let spare = self.0.lock().pop();
        spare.map_or_else(|| OutlookCache::new(grammar), Ok)
    }

    pub fn put(&self, cache: OutlookCache) {
        let mut spares = self.0.lock();
        if spares.len() < tuning::MAX_SPARE_OUTLOOK_CACHES {
            spares.push(cache);
        }
    }
}

/// The number of slots in each table is a power of two. The default has none, and must not be used.
#[derive(Default)]
pub struct OutlookCache {
    /// For reaches of many intervals, such as those of a word's first phone. They are few, and
    /// each takes as long to find as hundreds of the others, which must not push them out.
    slow: Vec<Cell<Slot>>,
    quick: Vec<Cell<Slot>>,
}

impl OutlookCache {
    /// A small grammar gets a small cache, since it may be made for a single utterance.
    fn new(grammar: &Grammar) -> Result<Self> {
        let wanted = (grammar.word_arc_count() + 1) * tuning::OUTLOOKS_PER_GRAMMAR_ARC;
        // This is true of the empty reach, so a slot needs no mark to say that it is unused.
        let unused = Cell::new(Slot {
            state: 0,
            reach: Reach::default(),
            cost: f32::INFINITY,
            choice: Choice::Several,
        });
        let table = |most: usize| -> Result<_> {
            let len = wanted.min(most).next_power_of_two();
            let mut slots = memory::with_capacity(len)?;
            slots.resize(len, unused.clone());
            Ok(slots)
        };
        Ok(Self {
            slow: table(tuning::MAX_SLOW_OUTLOOKS)?,
            quick: table(tuning::MAX_QUICK_OUTLOOKS)?,
        })
    }

    #[inline(always)]
    fn cell(&self, state: u32, reach: Reach) -> &Cell<Slot> {
        let slots = if is_slow(reach) {
            &self.slow
        } else {
            &self.quick
        };
        &slots[hash(state, reach) & (slots.len() - 1)]
    }

    #[inline(always)]
    pub fn prefetch(&self, grammar: &Grammar, state: u32, reach: Reach) {
        if is_worth_keeping(grammar, state, reach) {
            prefetch(self.cell(state, reach).as_ptr());
        }
    }

    /// `None` if no word of `reach` may follow `state`, or if `is_wanted` refuses the cost. That is asked in either
    /// case.
    #[inline(always)]
    pub fn get(
        &self,
        grammar: &Grammar,
        state: u32,
        table: &ReachTable,
        reach: Reach,
        is_wanted: impl FnOnce(f32) -> bool,
    ) -> Option<Outlook> {
        let cell = self.cell(state, reach);
        let kept = || Some(cell.get()).filter(|slot| slot.state == state && slot.reach == reach);
        let find = || Slot::find(grammar, state, table, reach);
        let mut slot = if is_worth_keeping(grammar, state, reach) {
            kept().unwrap_or_else(|| {
                cell.set(find());
                cell.get()
            })
        } else {
            find()
        };
        let cost = slot.cost;
        if !is_wanted(cost) || cost == f32::INFINITY {
            return None;
        }

        // An arc that has been taken is always kept.
        if let Choice::One(_) = slot.choice {
            slot = kept().unwrap_or(slot);
        }
        let only_arc = match slot.choice {
            Choice::Several => None,
            Choice::One(index) => {
                let arc = grammar.word_arc(state, index as usize);
                slot.choice = Choice::Taken {
                    word: arc.input,
                    output: arc.output,
                    next: arc.next,
                };
                cell.set(slot);
                Some(arc)
            }
            Choice::Taken { word, output, next } => Some(Arc {
                input: word,
                output,
                cost,
                next,
            }),
        };
        Some(Outlook { cost, only_arc })
    }
}

#[inline(always)]
fn is_slow(reach: Reach) -> bool {
    reach.interval_count() >= tuning::INTERVALS_OF_SLOW_OUTLOOK
}

/// The words of a small state lie in a few cache lines, which serve all the arcs of a token. To search those is
/// quicker than to wait for a slot for each arc.
#[inline(always)]
fn is_worth_keeping(grammar: &Grammar, state: u32, reach: Reach) -> bool {
    grammar.state(state).word_arc_count() >= tuning::MIN_WORD_ARCS_OF_KEPT_OUTLOOK || is_slow(reach)
}

#[inline(always)]
fn hash(state: u32, reach: Reach) -> usize {
    /// 2^64 over the golden ratio. The high bits of a product with it depend on the whole factor.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

    let mixed = reach.to_bits() ^ u64::from(state).wrapping_mul(MULTIPLIER);
    (mixed.wrapping_mul(MULTIPLIER) >> 40) as usize
}
