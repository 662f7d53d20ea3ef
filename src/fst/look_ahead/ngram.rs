//! OpenFst's `ngram` files, which hold a back-off language model without its arcs' next states.
//!
//! Each state is a *history*: the last few words. The histories form a tree, numbered breadth first.
//! A child adds one older word, its *context word*, and backs off to its parent.
//!
//! ```text
//! 0 (no words) ─┬─ 1 <s>
//!               ├─ 2 "a"
//!               └─ 3 "b" ── 4 "a b"        from 2, the word b leads to 4; from 1, to 3
//! ```
//!
//! After three counts, the file has three bitmaps and five arrays. The first two bitmaps give each
//! state's number of children and of word arcs, as that many ones and a zero.

use super::grammar::{Grammar, StateCounts, Targets, WordArcs};
use crate::cpu::memory;
use crate::error::{Result, ensure};
use crate::fst::header::{Header, read_count};
use crate::fst::stored::check_final_cost;
use crate::fst::{Arc, EPSILON};
use crate::io::Reader;
use crate::limits;

const VERSION: i32 = 4;
/// The state with no history.
const ROOT: u32 = 0;

pub struct HistoryTree {
    /// The children of state `s` are `first_children[s]..first_children[s + 1]`.
    first_children: Vec<u32>,
    parents: Vec<u32>,
    /// Those of one state's children are sorted.
    context_words: Vec<u32>,
}

impl HistoryTree {
    fn new(child_counts: &[u32], context_words: Vec<u32>) -> Result<Self> {
        let mut first_children = Vec::with_capacity(child_counts.len() + 1);
        let mut parents = Vec::with_capacity(child_counts.len());
        parents.push(ROOT);
        for (state, &count) in (0..).zip(child_counts) {
            let first_child = parents.len();
            ensure!(
                (state as usize) < first_child,
                "state {state} is not in the tree of histories"
            );
            first_children.push(first_child as u32);
            parents.resize(first_child + count as usize, state);
            ensure!(
                context_words[first_child..parents.len()].is_sorted(),
                "the histories that back off to state {state} are out of order"
            );
        }
        first_children.push(parents.len() as u32);

        let tree = Self {
            first_children,
            parents,
            context_words,
        };
        // The last state is the deepest.
        let longest = tree.oldest_first(child_counts.len() as u32 - 1).count();
        let limit = limits::NGRAM_HISTORY;
        ensure!(
            longest <= limit,
            "a history has {longest} words, and the limit is {limit}"
        );
        Ok(tree)
    }

    /// The words of a state's history.
    fn oldest_first(&self, mut state: u32) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let index = (state != ROOT).then_some(state as usize)?;
            state = self.parents[index];
            Some(self.context_words[index])
        })
    }

    fn children(&self, state: u32) -> std::ops::Range<usize> {
        let state = state as usize;
        self.first_children[state] as usize..self.first_children[state + 1] as usize
    }

    fn child(&self, state: u32, context_word: u32) -> Option<u32> {
        let children = self.children(state);
        let place = self.context_words[children.clone()].binary_search(&context_word);
        Some((children.start + place.ok()?) as u32)
    }

    /// The longest history that ends with `state`'s last words and then `word`.
    pub fn next_state(&self, state: u32, word: u32) -> u32 {
        let Some(mut next) = self.child(ROOT, word) else {
            return ROOT;
        };
        let mut history = [0; limits::NGRAM_HISTORY];
        let mut len = 0;
        for older_word in self.oldest_first(state) {
            history[len] = older_word;
            len += 1;
        }
        for &older_word in history[..len].iter().rev() {
            match self.child(next, older_word) {
                Some(longer) => next = longer,
                None => break,
            }
        }
        next
    }
}

/// Reads what follows `header`.
pub fn read(header: Header, reader: &mut Reader) -> Result<Grammar> {
    ensure!(
        header.version == VERSION,
        "the ngram FST has version {}, and only {VERSION} can be read",
        header.version
    );
    let states = read_count(reader, "states")?;
    let arcs = read_count(reader, "arcs")?;
    let final_states = read_count(reader, "final states")?;
    ensure!(states > 0, "the grammar is empty: it has no states");

    // Each list of counts begins with one that is no state's.
    let child_counts = read_unary_counts(reader, states + 1, states, "histories")?;
    let arc_counts = read_unary_counts(reader, states + 1, arcs, "arcs")?;
    ensure!(
        child_counts[0] == 1 && arc_counts[0] == 0,
        "the bitmaps of the ngram FST begin wrongly"
    );
    let is_final: Vec<u64> = reader.raw_values(states.div_ceil(64))?;
    let context_words = reader.raw_values(states + 1)?;
    let words: Vec<u32> = reader.raw_values(arcs)?;
    let back_off_costs = read_costs(reader, states + 1, states)?;
    let listed_final_costs = reader.raw_values(final_states)?;
    let costs = read_costs(reader, arcs + 1, arcs)?;
    // Files hold labels as signed numbers.
    let lowest_word = words.iter().map(|&word| word as i32).min().unwrap_or(1);
    ensure!(lowest_word > 0, "a word has the label {lowest_word}");

    let tree = HistoryTree::new(&child_counts[1..], context_words)?;
    let back_off_arcs = back_off_arcs(&tree, &back_off_costs)?;
    let final_costs = spread_final_costs(&is_final, listed_final_costs, states)?;
    let counts = (0..states).map(|state| StateCounts {
        word_arcs: arc_counts[state + 1] as usize,
        epsilon_arcs: usize::from(state != ROOT as usize),
        final_cost: final_costs[state],
    });
    let word_arcs = WordArcs {
        words,
        costs,
        targets: Targets::Histories(tree),
    };
    let start = header.checked_start(states)?;
    let mut grammar = Grammar::new(reader.name(), start, counts, word_arcs, back_off_arcs)?;
    grammar.output_symbols = header.output_symbols;
    Ok(grammar)
}

/// Reads a bitmap of `len` counts of `what`, which must add up to `total`.
fn read_unary_counts(
    reader: &mut Reader,
    len: usize,
    total: usize,
    what: &str,
) -> Result<Vec<u32>> {
    let bits = len + total;
    let blocks: Vec<u64> = reader.raw_values(bits.div_ceil(64))?;
    let mut counts = Vec::new();
    let mut count_start = 0;
    for (index, block) in blocks.iter().enumerate() {
        let mut zeros = !block;
        while zeros != 0 && counts.len() < len {
            let zero = 64 * index + zeros.trailing_zeros() as usize;
            counts.push((zero - count_start) as u32);
            count_start = zero + 1;
            zeros &= zeros - 1;
        }
    }
    ensure!(
        counts.len() == len && count_start == bits,
        "a bitmap does not hold the {total} {what} that were announced"
    );
    Ok(counts)
}

/// Reads `stored` costs, of which only the first `used` mean anything.
fn read_costs(reader: &mut Reader, stored: usize, used: usize) -> Result<Vec<f32>> {
    let mut costs: Vec<f32> = reader.raw_values(stored)?;
    costs.truncate(used);
    for &cost in &costs {
        ensure!(cost > f32::NEG_INFINITY, "an arc has the cost {cost}");
    }
    Ok(costs)
}

/// One for each state but the root.
fn back_off_arcs(tree: &HistoryTree, costs: &[f32]) -> Result<Vec<Arc>> {
    let arc = |(&cost, &next)| Arc {
        input: EPSILON,
        output: EPSILON,
        cost,
        next,
    };
    let mut arcs = memory::with_capacity(costs.len())?;
    arcs.extend(costs.iter().zip(&tree.parents).skip(1).map(arc));
    Ok(arcs)
}

/// A cost for each state, from those of the final states alone.
fn spread_final_costs(is_final: &[u64], listed: Vec<f32>, states: usize) -> Result<Vec<f32>> {
    let has_bit = |&state: &usize| is_final[state / 64] >> (state % 64) & 1 == 1;
    let final_states: Vec<usize> = (0..states).filter(has_bit).collect();
    ensure!(
        final_states.len() == listed.len(),
        "a bitmap does not hold the {} final states that were announced",
        listed.len()
    );
    let mut costs = vec![f32::INFINITY; states];
    for (state, cost) in final_states.into_iter().zip(listed) {
        check_final_cost(cost)?;
        costs[state] = cost;
    }
    Ok(costs)
}
