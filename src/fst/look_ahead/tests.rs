//! Composing on the fly answers to composing in full, on small random graphs.

use std::collections::BTreeSet;
use std::fs;

use approx::assert_abs_diff_eq;

use super::LookAheadGraph;
use super::grammar::Grammar;
use super::lexicon::{EpsilonInputs, LexiconGraph};
use super::reach::{Interval, ReachBuilder, ReachTable};
use crate::fst::{Arc, ArcVisitor, EPSILON, Fst, FstBuilder, Transducer};
use crate::io::{Context, MemoryFiles, read_bytes};
use crate::matrix::Matrix;
use crate::model::hmm::TransitionIds;
use crate::random::Random;
use crate::search::{Ending, Keep, Search, SearchOptions};
use crate::tuning;

const TRANSITION_IDS: usize = 4;
const DISAMBIGUATION_ID: u32 = 9;
const WORDS: usize = 5;
const FINAL_LABEL: u32 = WORDS as u32 + 1;
const TOLERANCE: f32 = 1e-3;

/// A lexicon graph or a grammar. `labels` gives an arc's input and output, and is told whether the
/// input must consume nothing. Such arcs lead to lower states, so they make no cycle. Each state
/// also has the arcs of `padding`.
fn random_fst(
    random: &mut Random,
    labels: fn(&mut Random, bool) -> [u32; 2],
    padding: &[Arc],
) -> Fst {
    let states = 2 + random.below(4);
    let mut builder = FstBuilder::default();
    for _ in 0..states {
        let state = builder.add_state();
        if random.below(2) == 0 {
            builder.set_final(state, random.gaussian());
        }
        for &arc in padding {
            builder.add_arc(state, arc);
        }
        for _ in 0..1 + random.below(4) {
            let is_epsilon = state > 0 && random.below(4) == 0;
            let [input, output] = labels(random, is_epsilon);
            let arc = Arc {
                input,
                output,
                cost: 2.0 * random.gaussian(),
                next: random.below(if is_epsilon { state as usize } else { states }) as u32,
            };
            builder.add_arc(state, arc);
        }
    }
    builder.set_start(random.below(states) as u32);
    builder.build("random").unwrap()
}

fn word_or_epsilon(random: &mut Random) -> u32 {
    random.below(2 * WORDS).saturating_sub(WORDS - 1) as u32
}

fn lexicon_labels(random: &mut Random, is_epsilon: bool) -> [u32; 2] {
    let input = if is_epsilon {
        [EPSILON, DISAMBIGUATION_ID][random.below(2)]
    } else {
        1 + random.below(TRANSITION_IDS) as u32
    };
    [input, word_or_epsilon(random)]
}

fn grammar_labels(random: &mut Random, is_epsilon: bool) -> [u32; 2] {
    let word = 1 + random.below(WORDS) as u32;
    let input = if is_epsilon { EPSILON } else { word };
    [input, word_or_epsilon(random)]
}

fn arcs(fst: &Fst, state: u32) -> impl Iterator<Item = Arc> {
    fst.arcs(state).unwrap().iter()
}

fn reach_table(lexicon: &Fst) -> ReachTable {
    let states = lexicon.state_count();
    let mut labels = vec![BTreeSet::new(); states];
    // A label moves at least one arc back in each round.
    for state in (0..states).cycle().take(states * states) {
        if lexicon.final_cost(state as u32).unwrap().is_finite() {
            labels[state].insert(FINAL_LABEL);
        }
        for arc in arcs(lexicon, state as u32) {
            let reached = match arc.output {
                EPSILON => labels[arc.next as usize].clone(),
                word => BTreeSet::from([word]),
            };
            labels[state].extend(reached);
        }
    }
    let mut builder = ReachBuilder::new(states, FINAL_LABEL).unwrap();
    for labels in labels {
        let labels: Vec<u32> = labels.into_iter().collect();
        let runs = labels.chunk_by(|a, b| a + 1 == *b);
        let interval = |run: &[u32]| Interval {
            begin: run[0],
            end: run[0] + run.len() as u32,
        };
        let intervals: Vec<Interval> = runs.map(interval).collect();
        builder.add_state(&intervals).unwrap();
    }
    builder.table
}

/// Has every pair of states twice. In the second copy the lexicon graph has moved since the last
/// word, and in the first the grammar has. Unlike ours, this takes the grammar's epsilon arcs last.
fn compose_in_full(lexicon: &Fst, grammar: &Fst) -> Fst {
    let lexicon_states = lexicon.state_count() as u32;
    let grammar_states = grammar.state_count() as u32;
    let number = |l: u32, g: u32, is_free: bool| 2 * (l * grammar_states + g) + u32::from(is_free);
    let mut builder = FstBuilder::default();
    for _ in 0..2 * lexicon_states * grammar_states {
        let state = builder.add_state();
        let l = state / 2 / grammar_states;
        let g = state / 2 % grammar_states;
        let final_cost = lexicon.final_cost(l).unwrap() + grammar.final_cost(g).unwrap();
        builder.set_final(state, final_cost);
        for arc in arcs(grammar, g).filter(|arc| arc.input == EPSILON) {
            builder.add_arc(state, arc.leading_to(number(l, arc.next, false)));
        }
        for mut arc in arcs(lexicon, l) {
            if arc.input >= DISAMBIGUATION_ID {
                arc.input = EPSILON;
            }
            if arc.output == EPSILON {
                if state == number(l, g, true) {
                    builder.add_arc(state, arc.leading_to(number(arc.next, g, true)));
                }
                continue;
            }
            for matched in arcs(grammar, g).filter(|other| other.input == arc.output) {
                let both = Arc {
                    input: arc.input,
                    output: matched.output,
                    cost: arc.cost + matched.cost,
                    next: number(arc.next, matched.next, true),
                };
                builder.add_arc(state, both);
            }
        }
    }
    let [l, g] = [lexicon, grammar].map(|fst| fst.start_state().unwrap());
    builder.set_start(number(l, g, true));
    builder.build("composed").unwrap()
}

/// Arcs that are on no path, since the other part has none of their words. They make the states large enough for the
/// caches, which leave small ones out.
fn padding(first_word: u32, count: usize, input_of_word: fn(u32) -> u32) -> Vec<Arc> {
    let arc = |word| Arc {
        input: input_of_word(word),
        output: word,
        cost: 3.0,
        next: 0,
    };
    (first_word..).take(count).map(arc).collect()
}

/// A random graph, composed both ways. One in three has no reach table, and one in two has large states.
fn random_graphs(seed: u64) -> (LookAheadGraph, Fst) {
    let mut random = Random::new(seed);
    let mut lexicon_padding = Vec::new();
    let mut grammar_padding = Vec::new();
    if seed.is_multiple_of(2) {
        lexicon_padding = padding(10, tuning::MIN_ARCS_OF_REMEMBERED_STATE, |_| 1);
        grammar_padding = padding(1000, tuning::MIN_WORD_ARCS_OF_KEPT_OUTLOOK, |word| word);
    }
    let fst = random_fst(&mut random, lexicon_labels, &lexicon_padding);
    let grammar = random_fst(&mut random, grammar_labels, &grammar_padding);
    let in_full = compose_in_full(&fst, &grammar);
    let lexicon = LexiconGraph {
        reach: (!seed.is_multiple_of(3)).then(|| reach_table(&fst)),
        epsilon_inputs: EpsilonInputs::new(vec![DISAMBIGUATION_ID]),
        fst,
    };
    let grammar = Grammar::from_fst(&grammar, Some).unwrap();
    (LookAheadGraph::new(lexicon, grammar), in_full)
}

/// Wants the arcs that may cost up to `limit`.
struct CheapArcs<S> {
    arcs: Vec<Arc<S>>,
    limit: f32,
}

impl<S> ArcVisitor<S> for CheapArcs<S> {
    fn wants(&self, _input: u32, least_cost: f32) -> bool {
        least_cost <= self.limit + TOLERANCE
    }

    fn visit(&mut self, arc: Arc<S>) {
        if arc.cost <= self.limit {
            self.arcs.push(arc);
        }
    }
}

fn cheap_arcs<T: Transducer>(graph: &T, state: T::State, limit: f32) -> Vec<Arc<T::State>> {
    let mut visitor = CheapArcs {
        arcs: Vec::new(),
        limit,
    };
    graph.emitting_arcs(state, &mut visitor).unwrap();
    visitor.arcs.retain(|arc| arc.input != EPSILON);
    graph.epsilon_arcs(state, &mut visitor).unwrap();
    visitor.arcs
}

/// Also checks that a visitor which refuses dear arcs loses no cheap one.
fn all_arcs<T: Transducer>(graph: &T, state: T::State) -> Vec<Arc<T::State>> {
    let arcs = cheap_arcs(graph, state, f32::INFINITY);
    for &Arc { cost: limit, .. } in &arcs {
        let expected = arcs.iter().filter(|arc| arc.cost <= limit).count();
        assert_eq!(cheap_arcs(graph, state, limit).len(), expected);
    }
    arcs
}

#[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
struct WholePath {
    inputs: Vec<u32>,
    words: Vec<u32>,
    cost: f32,
}

/// All paths of up to `frames` frames that end in a final state, sorted. `None` if there are too
/// many to list quickly.
fn all_paths(graph: &impl Transducer, frames: usize) -> Option<Vec<WholePath>> {
    const MAX_STEPS: usize = 3000;

    let mut paths = Vec::new();
    let mut stack = vec![(graph.start(TRANSITION_IDS).unwrap(), WholePath::default())];
    for _ in 0..MAX_STEPS {
        let Some((state, mut path)) = stack.pop() else {
            paths.sort_by(|a: &WholePath, b| a.partial_cmp(b).unwrap());
            return Some(paths);
        };
        for arc in all_arcs(graph, state) {
            let mut longer = path.clone();
            longer
                .inputs
                .extend((arc.input != EPSILON).then_some(arc.input));
            longer
                .words
                .extend((arc.output != EPSILON).then_some(arc.output));
            longer.cost += arc.cost;
            if longer.inputs.len() <= frames {
                stack.push((arc.next, longer));
            }
        }
        path.cost += graph.final_cost(state).unwrap();
        if path.cost.is_finite() {
            paths.push(path);
        }
    }
    None
}

fn assert_same_paths(actual: &[WholePath], expected: &[WholePath]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert_eq!(actual.inputs, expected.inputs);
        assert_eq!(actual.words, expected.words);
        assert_abs_diff_eq!(actual.cost, expected.cost, epsilon = TOLERANCE);
    }
}

#[test]
fn each_path_comes_once_with_its_own_cost() {
    let mut compared = 0;
    for seed in 0..300 {
        let (graph, in_full) = random_graphs(seed);
        let actual = all_paths(&graph.composition().unwrap(), 3);
        if let (Some(actual), Some(expected)) = (actual, all_paths(&in_full, 3)) {
            assert_same_paths(&actual, &expected);
            compared += expected.len();
        }
    }
    assert!(compared > 3000, "{compared}");
}

/// A search that drops no token, after it has consumed `scores`.
fn searched(graph: impl Transducer, scores: &Matrix) -> Search {
    let options = SearchOptions {
        acoustic_scale: 1.0,
        beam: f32::INFINITY,
        ..SearchOptions::default()
    };
    let ids = TransitionIds::one_for_each_pdf(TRANSITION_IDS);
    let mut search = Search::over(graph, &ids, &options, Keep::Lattice).unwrap();
    search.advance(scores).unwrap();
    search
}

#[test]
fn the_search_finds_the_best_path_of_the_full_composition() {
    let mut finished = 0;
    let mut same_words = 0;
    for seed in 0..300 {
        let (graph, in_full) = random_graphs(seed);
        let mut random = Random::new(!seed);
        let scores = Matrix::from_fn(12, TRANSITION_IDS, |_, _| 4.0 * random.gaussian());
        let actual = searched(graph.composition().unwrap(), &scores);
        let expected = searched(in_full, &scores);
        assert_eq!(actual.reached_final(), expected.reached_final(), "{seed}");
        if expected.reached_final() {
            let paths = [actual, expected].map(|search| search.best_path(Ending::Final).unwrap());
            let [actual, expected] = paths.each_ref().map(|p| p.costs.graph + p.costs.acoustic);
            assert_abs_diff_eq!(actual, expected, epsilon = TOLERANCE);
            assert_eq!(paths[0].alignment, paths[1].alignment, "{seed}");
            finished += 1;
            // Two loops of the grammar cost the same in either order, so words may tie.
            same_words += usize::from(paths[0].words == paths[1].words);
        }
    }
    assert!(finished > 100 && same_words * 10 > finished * 8);
}

fn fixtures() -> MemoryFiles {
    let mut files = MemoryFiles::default();
    for name in ["HCLr.fst", "Gr.fst", "vector.fst", "disambig_tid.int"] {
        files.insert(name, fs::read(format!("testdata/graphs/{name}")).unwrap());
    }
    files
}

fn read(files: MemoryFiles, grammar: &str) -> crate::Result<LookAheadGraph> {
    let context = Context::new().with_files(files);
    LookAheadGraph::read(&context, "HCLr.fst", grammar, "disambig_tid.int")
}

#[test]
fn openfsts_files_give_the_paths_of_the_grammar_that_they_were_made_from() {
    let context = Context::new().with_files(fixtures());
    for grammar in ["Gr.fst", "vector.fst"] {
        let graph = read(fixtures(), grammar).unwrap();
        assert_eq!(graph.output_symbols().unwrap().len(), 5);
        let in_full = compose_in_full(&graph.lexicon.fst, &context.read("vector.fst").unwrap());
        let actual = all_paths(&graph.composition().unwrap(), 4).unwrap();
        assert_same_paths(&actual, &all_paths(&in_full, 4).unwrap());
    }
}

#[test]
fn every_cut_of_either_file_is_refused_by_name() {
    for (name, bytes) in fixtures().iter() {
        if !["HCLr.fst", "Gr.fst"].contains(&name) {
            continue;
        }
        for end in 0..bytes.len() {
            let mut files = fixtures();
            files.insert(name, bytes[..end].to_vec());
            assert_eq!(read(files, "Gr.fst").unwrap_err().file(), Some(name));
        }
    }
}

#[test]
fn phrases_cost_what_their_counts_say_and_keep_the_grammars_numbers() {
    let mut graph = read(fixtures(), "Gr.fst").unwrap();
    let [b, c] = ["b", "c"].map(|word| graph.output_symbols().unwrap().id(word).unwrap());
    // This grammar outputs b as 20 and c as 30.
    let renumbering: Fst = read_bytes(format!("\n0 0 {b} 20\n0 0 {c} 30\n0\n")).unwrap();
    let grammar = Grammar::from_fst(&renumbering, Some).unwrap();
    graph.lexicon_labels = grammar.inputs_by_output().map(Into::into);

    let graph = graph.with_phrases(&[vec![30], vec![30, 20]]).unwrap();
    let paths = all_paths(&graph.composition().unwrap(), 1).unwrap();
    let only_c = paths.iter().filter(|path| path.words == [30]);
    let lexicon_cost = 1.5 + 0.25;
    let probabilities: Vec<f32> = only_c
        .map(|path| (lexicon_cost - path.cost).exp())
        .collect();
    // The end is counted after c, and is also reached by backing off.
    let expected = [0.2 * 0.25, 0.2 * 0.5 * 0.2];
    assert_abs_diff_eq!(probabilities[..], expected[..], epsilon = 1e-5);
}
