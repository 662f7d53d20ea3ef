//! A grammar of any type, in the form that looking ahead needs.
//!
//! A state's *word arcs* are sorted by word, and have running sums of their probabilities. So the
//! probability of an interval of words is two searches and a subtraction:
//!
//! ```text
//! word          2     5     6     9
//! probability   0.4   0.1   0.2   0.3
//! running sum   0.4   0.5   0.7   1.0        the words in [3, 7) have 0.7 - 0.4
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ngram::{self, HistoryTree};
use super::reach::Interval;
use crate::cpu::{memory, prefetch};
use crate::error::{Result, ensure, error};
use crate::fst::file::read_graph_header;
use crate::fst::{Arc, EPSILON, Fst, SymbolTable, Transducer};
use crate::io::{Decode, Reader};

/// The least probability that an arc or an interval counts as, relative to its state's best arc. A
/// smaller one would vanish in the running sums. That changes what is pruned, and no path's cost.
const MIN_RELATIVE_PROBABILITY: f32 = 1e-12;

pub struct Grammar {
    pub name: String,
    pub start: u32,
    pub output_symbols: Option<SymbolTable>,
    states: Vec<GrammarState>,
    word_arcs: WordArcs,
    /// For each word arc, the sum of the relative probabilities of its state's arcs up to it.
    running_sums: Vec<f64>,
    epsilon_arcs: Vec<Arc>,
}

/// The word arcs of all states, in order.
pub struct WordArcs {
    pub words: Vec<u32>,
    pub costs: Vec<f32>,
    pub targets: Targets,
}

pub enum Targets {
    /// One for each word arc.
    Stored(Vec<Target>),
    /// An n-gram model outputs its input, and its next state follows from its history.
    Histories(HistoryTree),
}

/// What a word arc outputs, and where it leads.
#[derive(Clone, Copy)]
pub struct Target {
    pub output: u32,
    pub next: u32,
}

/// A state as its file gives it.
pub struct StateCounts {
    pub word_arcs: usize,
    pub epsilon_arcs: usize,
    pub final_cost: f32,
}

pub struct GrammarState {
    word_arcs: Range<u32>,
    epsilon_arcs: Range<u32>,
    pub final_cost: f32,
    /// The cost of the best word arc, to which the state's probabilities are relative.
    best_cost: f32,
    /// No word, set of words or ending costs less. It is infinite if only epsilon arcs lead on.
    pub least_cost: f32,
    /// Whether no word has two arcs.
    is_deterministic: bool,
}

/// The arcs of one state that have some set of words.
#[derive(Default)]
pub struct Matches {
    pub count: usize,
    /// One of them.
    pub arc: usize,
    relative_probability: f64,
}

impl GrammarState {
    #[inline(always)]
    pub fn word_arc_count(&self) -> usize {
        self.word_arcs.len()
    }

    /// The cost of taking any of the `matches`, from the sum of their probabilities.
    pub fn cost_of_any(&self, matches: &Matches) -> f32 {
        if matches.count == 0 {
            return f32::INFINITY;
        }
        let probability = matches.relative_probability as f32;
        self.best_cost - probability.max(MIN_RELATIVE_PROBABILITY).ln()
    }
}

impl Grammar {
    /// `counts` must add up to the arcs, and all next states must exist.
    pub fn new(
        name: &str,
        start: Option<u32>,
        counts: impl ExactSizeIterator<Item = StateCounts>,
        word_arcs: WordArcs,
        epsilon_arcs: Vec<Arc>,
    ) -> Result<Self> {
        let Some(start) = start else {
            return Err(error!("the grammar is empty: it has no start state").in_file(name));
        };
        let mut grammar = Self {
            name: name.to_owned(),
            start,
            output_symbols: None,
            states: memory::with_capacity(counts.len())?,
            running_sums: memory::with_capacity(word_arcs.words.len())?,
            word_arcs,
            epsilon_arcs,
        };
        for state in counts {
            grammar.add_state(&state)?;
        }
        Ok(grammar)
    }

    fn add_state(&mut self, counts: &StateCounts) -> Result<()> {
        let first = self.running_sums.len();
        let arcs = first..first + counts.word_arcs;
        let words = &self.word_arcs.words[arcs.clone()];
        let costs = &self.word_arcs.costs[arcs.clone()];
        ensure!(
            words.is_sorted(),
            "the words of state {} are out of order",
            self.states.len()
        );

        let best_cost = costs.iter().copied().fold(f32::INFINITY, f32::min);
        let mut sum = 0.0;
        self.running_sums.extend(costs.iter().map(|cost| {
            sum += f64::from((best_cost - cost).exp().max(MIN_RELATIVE_PROBABILITY));
            sum
        }));

        let first_epsilon = self.states.last().map_or(0, |last| last.epsilon_arcs.end);
        self.states.push(GrammarState {
            word_arcs: arcs.start as u32..arcs.end as u32,
            epsilon_arcs: first_epsilon..first_epsilon + counts.epsilon_arcs as u32,
            final_cost: counts.final_cost,
            best_cost,
            least_cost: counts.final_cost.min(best_cost - (sum as f32).ln()),
            is_deterministic: words.is_sorted_by(|a, b| a < b),
        });
        Ok(())
    }

    /// Copies an FST whose arcs may come in any order. `relabel` gives the lexicon graph's label for
    /// an input. Arcs are left out where it has none.
    pub fn from_fst(fst: &Fst, relabel: impl Fn(u32) -> Option<u32>) -> Result<Self> {
        fst.check_arc_counts()?;
        let mut counts = Vec::new();
        let mut word_arcs: Vec<Arc> = Vec::new();
        let mut epsilon_arcs = Vec::new();
        for state in 0..fst.state_count() as u32 {
            let first_word_arc = word_arcs.len();
            let first_epsilon_arc = epsilon_arcs.len();
            for arc in fst.arcs(state)?.iter() {
                fst.check_arc(arc)?;
                if arc.input == EPSILON {
                    epsilon_arcs.push(arc);
                } else if let Some(input) = relabel(arc.input) {
                    word_arcs.push(Arc { input, ..arc });
                }
            }
            word_arcs[first_word_arc..].sort_by_key(|arc| arc.input);
            counts.push(StateCounts {
                word_arcs: word_arcs.len() - first_word_arc,
                epsilon_arcs: epsilon_arcs.len() - first_epsilon_arc,
                final_cost: fst.final_cost(state)?,
            });
        }

        let target = |&Arc { output, next, .. }: &Arc| Target { output, next };
        let word_arcs = WordArcs {
            words: word_arcs.iter().map(|arc| arc.input).collect(),
            costs: word_arcs.iter().map(|arc| arc.cost).collect(),
            targets: Targets::Stored(word_arcs.iter().map(target).collect()),
        };
        let counts = counts.into_iter();
        let mut grammar = Self::new(
            fst.name(),
            fst.start_state(),
            counts,
            word_arcs,
            epsilon_arcs,
        )?;
        grammar.output_symbols = fst.output_symbols().cloned();
        Ok(grammar)
    }

    /// The input that gives each output, unless all words are output as they came.
    pub fn inputs_by_output(&self) -> Option<FxHashMap<u32, u32>> {
        let Targets::Stored(targets) = &self.word_arcs.targets else {
            return None;
        };
        let outputs = targets.iter().map(|target| target.output);
        let labels = outputs.zip(self.word_arcs.words.iter().copied());
        let labels = labels.filter(|&(output, _)| output != EPSILON);
        let is_renumbered = labels.clone().any(|(output, input)| output != input);
        is_renumbered.then(|| labels.collect())
    }

    pub fn state_count(&self) -> usize {
        self.states.len()
    }

    pub fn word_arc_count(&self) -> usize {
        self.running_sums.len()
    }

    #[inline(always)]
    pub fn state(&self, state: u32) -> &GrammarState {
        &self.states[state as usize]
    }

    #[inline(always)]
    pub fn prefetch_state(&self, state: u32) {
        prefetch(self.states.as_ptr().wrapping_add(state as usize));
    }

    #[inline(always)]
    pub fn epsilon_arcs(&self, state: u32) -> &[Arc] {
        let Range { start, end } = self.state(state).epsilon_arcs;
        &self.epsilon_arcs[start as usize..end as usize]
    }

    pub fn word_arc_cost(&self, index: usize) -> f32 {
        self.word_arcs.costs[index]
    }

    /// The word arc `index`, which is one of `state`'s.
    pub fn word_arc(&self, state: u32, index: usize) -> Arc {
        let input = self.word_arcs.words[index];
        let Target { output, next } = match &self.word_arcs.targets {
            Targets::Stored(targets) => targets[index],
            Targets::Histories(tree) => Target {
                output: input,
                next: tree.next_state(state, input),
            },
        };
        Arc {
            input,
            output,
            cost: self.word_arcs.costs[index],
            next,
        }
    }

    /// The indexes of the arcs of `state` that have `word`.
    pub fn arcs_with_word(&self, state: &GrammarState, word: u32) -> Range<usize> {
        let begin = self.first_arc_from(state, state.word_arcs.start as usize, word);
        let later_words = &self.word_arcs.words[begin..state.word_arcs.end as usize];
        begin..begin + later_words.iter().take_while(|&&w| w == word).count()
    }

    /// Finds the arcs of `state` whose words are in `intervals`.
    ///
    /// Either list may be far longer than the other, so each in turn skips to the other's place.
    pub fn match_intervals(&self, state: &GrammarState, mut intervals: &[Interval]) -> Matches {
        let first = state.word_arcs.start as usize;
        let mut matches = Matches::default();
        let mut place = first;
        while place < state.word_arcs.end as usize {
            let word = self.word_arcs.words[place];
            intervals = &intervals[gallop(intervals, |interval| interval.end <= word)..];
            let Some((interval, later)) = intervals.split_first() else {
                break;
            };
            intervals = later;
            let begin = self.first_arc_from(state, place, interval.begin);
            place = self.first_arc_from(state, begin, interval.end);
            if begin < place {
                matches.count += place - begin;
                matches.arc = begin;
                matches.relative_probability += self.running_sums[place - 1];
                if begin > first {
                    matches.relative_probability -= self.running_sums[begin - 1];
                }
            }
        }
        matches
    }

    /// The first arc of `state`, from index `from` on, whose word is at least `word`.
    #[inline(always)]
    fn first_arc_from(&self, state: &GrammarState, from: usize, word: u32) -> usize {
        let end = state.word_arcs.end as usize;
        let words = &self.word_arcs.words[from..end];
        let Some(&last_word) = words.last().filter(|&&last| last >= word) else {
            return end;
        };
        // Only so many distinct words fit from `word` to the last. The unigram state has nearly all
        // of them, so there this skips almost to the answer.
        let mut skipped = 0;
        if state.is_deterministic {
            skipped = (words.len() - 1).saturating_sub((last_word - word) as usize);
        }
        from + skipped + gallop(&words[skipped..], |&other| other < word)
    }
}

/// Like `partition_point`, but quick if the answer is near the start.
#[inline(always)]
fn gallop<T>(items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let mut low = 0;
    let mut step = 1;
    while items.get(low + step - 1).is_some_and(&is_before) {
        low += step;
        step *= 4;
    }
    let high = items.len().min(low + step - 1);
    low + items[low..high].partition_point(is_before)
}

impl Decode for Grammar {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        let header = read_graph_header(reader)?;
        if header.fst_type == "ngram" {
            ngram::read(header, reader)
        } else {
            Self::from_fst(&Fst::read_after(header, reader)?, Some)
        }
    }
}
