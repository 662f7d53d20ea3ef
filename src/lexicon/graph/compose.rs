//! The phone graph of a transcript, from a lexicon that is an FST.

use super::numbering::Numbering;
use crate::error::{Error, Result, ensure, error};
use crate::fst::{Arc, EPSILON, Fst, FstBuilder, Transducer};
use crate::limits;

/// A transducer from phones to words, such as Kaldi's `L.fst`.
pub struct LexiconFst {
    fst: Fst,
    /// The arcs of each state in turn, sorted by their words. One state begins all words, so
    /// finding a word's arcs must not take a look at each.
    arcs: Vec<Arc>,
    /// Where the arcs of each state begin, and then where the last end.
    first_arcs: Vec<usize>,
    start: u32,
}

/// A state of the lexicon, after some words of the transcript.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    state: u32,
    words_done: usize,
}

/// An arc between two places, by their numbers.
struct Edge {
    from: u32,
    arc: Arc,
}

impl LexiconFst {
    pub fn new(fst: &Fst) -> Result<Self> {
        let Some(start) = fst.start_state() else {
            return Err(error!("the lexicon is empty: it has no start state").in_file(fst.name()));
        };
        fst.check_arc_counts()?;
        let mut arcs: Vec<Arc> = Vec::with_capacity(fst.arc_count());
        let mut first_arcs = vec![0];
        for state in 0..fst.state_count() as u32 {
            let first = arcs.len();
            arcs.extend(fst.arcs(state)?.iter());
            arcs[first..].sort_by_key(|arc| arc.output);
            first_arcs.push(arcs.len());
        }
        // Each look-up checks that the state exists.
        fst.final_cost(start)?;
        for arc in &arcs {
            fst.final_cost(arc.next)?;
        }
        Ok(Self {
            fst: fst.clone(),
            arcs,
            first_arcs,
            start,
        })
    }

    /// The paths of the lexicon that output `words`. It fails if there is none.
    pub fn phone_graph(&self, words: &[u32]) -> Result<Fst> {
        let words: Vec<u32> = words
            .iter()
            .copied()
            .filter(|&word| word != EPSILON)
            .collect();
        let mut places = Numbering::new();
        places.number(Place {
            state: self.start,
            words_done: 0,
        });
        let mut edges = Vec::new();
        let mut final_costs = Vec::new();
        let mut most_words_done = 0;
        while let Some(place) = places.next_unvisited() {
            let from = final_costs.len() as u32;
            let mut arcs_of_word: &[Arc] = &[];
            match words.get(place.words_done) {
                Some(&word) => {
                    arcs_of_word = self.arcs_with_output(place.state, word);
                    final_costs.push(f32::INFINITY);
                }
                None => final_costs.push(self.fst.final_cost(place.state)?),
            }
            for &arc in self
                .arcs_with_output(place.state, EPSILON)
                .iter()
                .chain(arcs_of_word)
            {
                let next = places.number(Place {
                    state: arc.next,
                    words_done: place.words_done + usize::from(arc.output != EPSILON),
                });
                let arc = Arc { next, ..arc };
                edges.push(Edge { from, arc });
            }
            most_words_done = most_words_done.max(place.words_done);
            ensure!(
                edges.len() <= limits::DERIVED_ENTRIES,
                "the transcript's phones take more arcs than the limit of {}",
                limits::DERIVED_ENTRIES
            );
        }

        let can_end = places_that_can_end(&mut edges, &final_costs);
        if !can_end[0] {
            return Err(self.no_path(words.get(most_words_done)));
        }
        let mut graph = FstBuilder::default();
        for cost in final_costs {
            let state = graph.add_state();
            graph.set_final(state, cost);
        }
        graph.set_start(0);
        for edge in edges.iter().filter(|edge| can_end[edge.arc.next as usize]) {
            graph.add_arc(edge.from, edge.arc);
        }
        graph.build(self.fst.name())
    }

    fn arcs_with_output(&self, state: u32, output: u32) -> &[Arc] {
        let state = state as usize;
        let arcs = &self.arcs[self.first_arcs[state]..self.first_arcs[state + 1]];
        let start = arcs.partition_point(|arc| arc.output < output);
        let end = arcs.partition_point(|arc| arc.output <= output);
        &arcs[start..end]
    }

    /// `word` is the first that no path reaches, if there is one.
    fn no_path(&self, word: Option<&u32>) -> Error {
        let lexicon = self.fst.name();
        match word {
            Some(&word) => error!("{lexicon} has no pronunciation of the word {}", word as i32),
            None => error!("{lexicon} has no path that ends after these words"),
        }
    }
}

/// For each place, whether a path leads from it to a final one. It reorders `edges`.
fn places_that_can_end(edges: &mut [Edge], final_costs: &[f32]) -> Vec<bool> {
    edges.sort_by_key(|edge| edge.arc.next);
    let mut can_end: Vec<bool> = final_costs.iter().map(|cost| cost.is_finite()).collect();
    let places = 0..can_end.len() as u32;
    let mut pending: Vec<u32> = places.filter(|&place| can_end[place as usize]).collect();
    while let Some(place) = pending.pop() {
        let first = edges.partition_point(|edge| edge.arc.next < place);
        for edge in edges[first..]
            .iter()
            .take_while(|edge| edge.arc.next == place)
        {
            if !can_end[edge.from as usize] {
                can_end[edge.from as usize] = true;
                pending.push(edge.from);
            }
        }
    }
    can_end
}
