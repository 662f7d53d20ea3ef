//! The phone graph of a transcript whose pronunciations are known.

use crate::error::Result;
use crate::fst::{Arc, EPSILON, Fst, FstBuilder};

/// A word, and the phones with which it was said.
pub struct Pronounced<'a> {
    pub word: u32,
    pub phones: &'a [u32],
}

/// The words in turn. The phone `silence` may stand before and after each, at no cost.
pub fn with_optional_silence(words: &[Pronounced], silence: u32) -> Result<Fst> {
    let mut graph = FstBuilder::default();
    let start = graph.add_state();
    graph.set_start(start);
    let mut end = extend(&mut graph, start, &[silence, EPSILON], EPSILON);
    for word in words {
        let mut output = word.word;
        for &phone in word.phones {
            end = extend(&mut graph, end, &[phone], output);
            output = EPSILON;
        }
        end = extend(&mut graph, end, &[silence, EPSILON], EPSILON);
    }
    graph.set_final(end, 0.0);
    graph.build("the transcript")
}

/// Adds a state, to which an arc leads from `from` for each of `inputs`.
fn extend(graph: &mut FstBuilder, from: u32, inputs: &[u32], output: u32) -> u32 {
    let next = graph.add_state();
    for &input in inputs {
        let cost = 0.0;
        graph.add_arc(
            from,
            Arc {
                input,
                output,
                cost,
                next,
            },
        );
    }
    next
}
