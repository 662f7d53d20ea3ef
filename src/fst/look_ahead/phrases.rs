//! Vosk's run-time grammar: a bigram that is estimated from a list of phrases.
//!
//! Each word has a state, which counts what follows that word. The start state counts every word
//! and every end of a phrase. A word's state keeps half of its probability for what it counted, and
//! backs off to the start with the rest.
//!
//! ```text
//! "yes", "yes please"      start:   yes 2/5, please 1/5, end 2/5      all times one half
//!                          yes:     please 1/2, end 1/2
//!                          please:  end 1/1
//! ```

use std::collections::BTreeMap;

use crate::error::Result;
use crate::fst::{Arc, EPSILON, Fst, FstBuilder};

/// The share of a state's probability that goes to what it counted.
const COUNTED_SHARE: f64 = 0.5;
/// Stands in for a word: as a history it is the start state, and as a successor a phrase's end.
const NO_WORD: u32 = EPSILON;

pub fn bigram(phrases: &[Vec<u32>]) -> Result<Fst> {
    let successors = count_successors(phrases);
    let mut builder = FstBuilder::default();
    let histories = successors.keys();
    let states: BTreeMap<u32, u32> = histories.map(|&word| (word, builder.add_state())).collect();
    let start = states[&NO_WORD];
    builder.set_start(start);

    let acceptor_arc = |word, probability: f64, next| Arc {
        input: word,
        output: word,
        cost: -probability.ln() as f32,
        next,
    };
    for (history, counts) in &successors {
        let state = states[history];
        let total: usize = counts.values().sum();
        for (&word, &count) in counts {
            let probability = COUNTED_SHARE * count as f64 / total as f64;
            let arc = acceptor_arc(word, probability, states[&word]);
            if word == NO_WORD {
                builder.set_final(state, arc.cost);
            } else {
                builder.add_arc(state, arc);
            }
        }
        if state != start {
            builder.add_arc(state, acceptor_arc(EPSILON, 1.0 - COUNTED_SHARE, start));
        }
    }
    builder.build("the list of phrases")
}

/// For each history, how often each word follows it.
fn count_successors(phrases: &[Vec<u32>]) -> BTreeMap<u32, BTreeMap<u32, usize>> {
    let mut successors = BTreeMap::from([(NO_WORD, BTreeMap::new())]);
    let mut count = |history, word| {
        let counts = successors.entry(history).or_default();
        *counts.entry(word).or_default() += 1;
    };
    for phrase in phrases {
        let words = phrase.iter().copied().filter(|&word| word != EPSILON);
        let mut history = NO_WORD;
        for word in words.chain([NO_WORD]) {
            count(NO_WORD, word);
            if history != NO_WORD {
                count(history, word);
            }
            history = word;
        }
    }
    successors
}
