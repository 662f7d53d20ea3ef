//! The search answers to an exhaustive one, on small random graphs.

use std::collections::BTreeMap;

use approx::assert_abs_diff_eq;

use super::{Ending, Keep, Search, SearchOptions};
use crate::fst::{Arc, EPSILON, Fst, FstBuilder, Transducer};
use crate::lattice::{Costs, Lattice, Scales};
use crate::matrix::Matrix;
use crate::model::hmm::TransitionIds;
use crate::random::Random;

const PDFS: usize = 4;
const TOLERANCE: f64 = 1e-3;

fn arc(input: u32, output: u32, cost: f32, next: u32) -> Arc {
    Arc {
        input,
        output,
        cost,
        next,
    }
}

/// A graph that starts in state 0, and whose last state is final.
fn graph_of(states: usize, arcs: &[(u32, Arc)]) -> Fst {
    let mut builder = FstBuilder::default();
    for _ in 0..states {
        builder.add_state();
    }
    builder.set_start(0);
    builder.set_final(states as u32 - 1, 0.0);
    for &(from, arc) in arcs {
        builder.add_arc(from, arc);
    }
    builder.build("graph").unwrap()
}

/// Epsilon arcs lead to lower states, so they make no cycle, and are met in the worst order.
fn random_graph(random: &mut Random, states: usize) -> Fst {
    let mut builder = FstBuilder::default();
    for _ in 0..states {
        let state = builder.add_state();
        if random.below(3) == 0 {
            builder.set_final(state, random.gaussian());
        }
        for _ in 0..1 + random.below(3) {
            let is_epsilon = state > 0 && random.below(3) == 0;
            let word = random.below(6).saturating_sub(2) as u32;
            let cost = 2.0 * random.gaussian();
            let added = if is_epsilon {
                arc(EPSILON, word, cost, random.below(state as usize) as u32)
            } else {
                let input = 1 + random.below(PDFS) as u32;
                arc(input, word, cost, random.below(states) as u32)
            };
            builder.add_arc(state, added);
        }
    }
    builder.set_start(random.below(states) as u32);
    builder.build("graph").unwrap()
}

fn random_scores(random: &mut Random, frames: usize) -> Matrix {
    Matrix::from_fn(frames, PDFS, |_, _| 4.0 * random.gaussian())
}

/// Options that drop no token.
fn wide_options(lattice_beam: f32) -> SearchOptions {
    SearchOptions {
        acoustic_scale: 0.5,
        beam: f32::INFINITY,
        lattice_beam,
        ..SearchOptions::default()
    }
}

fn search(graph: &Fst, options: &SearchOptions, keep: Keep, scores: &Matrix) -> Search {
    let mut search = Search::over(
        graph.clone(),
        &TransitionIds::one_for_each_pdf(PDFS),
        options,
        keep,
    )
    .unwrap();
    search.advance(scores).unwrap();
    search
}

/// The cost of an arc of the graph at a frame, with the scale of [`wide_options`].
fn step_cost(arc: Arc, scores: &Matrix, frame: usize) -> f64 {
    match arc.input {
        EPSILON => arc.cost.into(),
        input => f64::from(arc.cost) - 0.5 * f64::from(scores[(frame, input as usize - 1)]),
    }
}

/// The best cost of all, from the cost of every state at every frame.
fn viterbi(graph: &Fst, scores: &Matrix) -> f64 {
    let states = graph.state_count();
    let mut costs = vec![f64::INFINITY; states];
    costs[graph.start_state().unwrap() as usize] = 0.0;
    for frame in 0..=scores.rows() {
        let mut next_costs = vec![f64::INFINITY; states];
        for state in (0..states).rev() {
            for arc in graph.arcs(state as u32).unwrap().iter() {
                let next = arc.next as usize;
                if arc.input == EPSILON {
                    costs[next] = costs[next].min(costs[state] + f64::from(arc.cost));
                } else if frame < scores.rows() {
                    let total = costs[state] + step_cost(arc, scores, frame);
                    next_costs[next] = next_costs[next].min(total);
                }
            }
        }
        if frame < scores.rows() {
            costs = next_costs;
        }
    }
    let final_cost = |state| f64::from(graph.final_cost(state).unwrap());
    let totals = (0..).zip(costs).map(|(s, cost)| cost + final_cost(s));
    totals.fold(f64::INFINITY, f64::min)
}

/// A path that is being listed.
#[derive(Clone, Default)]
struct Partial {
    state: u32,
    frame: usize,
    words: Vec<u32>,
    cost: f64,
}

impl Partial {
    fn then(&self, state: u32, word: u32, frames: usize, cost: f64) -> Self {
        let mut words = self.words.clone();
        if word != EPSILON {
            words.push(word);
        }
        Self {
            state,
            frame: self.frame + frames,
            words,
            cost: self.cost + cost,
        }
    }
}

/// The cost of every path, by its words.
type PathCosts = BTreeMap<Vec<u32>, Vec<f64>>;

/// Empty if the graph has too many paths to list.
fn paths_of_graph(graph: &Fst, scores: &Matrix) -> PathCosts {
    const MAX_STEPS: usize = 5000;
    let mut steps = 0;
    let mut paths = PathCosts::new();
    let start = graph.start_state().unwrap();
    let mut stack = vec![Partial::default().then(start, EPSILON, 0, 0.0)];
    while let Some(path) = stack.pop() {
        steps += 1;
        if steps > MAX_STEPS {
            return PathCosts::new();
        }
        let is_whole = path.frame == scores.rows();
        let final_cost = f64::from(graph.final_cost(path.state).unwrap());
        if is_whole && final_cost.is_finite() {
            let costs = paths.entry(path.words.clone()).or_default();
            costs.push(path.cost + final_cost);
        }
        for arc in graph.arcs(path.state).unwrap().iter() {
            let frames = usize::from(arc.input != EPSILON);
            if !is_whole || frames == 0 {
                let cost = step_cost(arc, scores, path.frame);
                stack.push(path.then(arc.next, arc.output, frames, cost));
            }
        }
    }
    paths
}

fn paths_of_lattice(lattice: &Lattice) -> PathCosts {
    let scaled = |costs: Costs| f64::from(costs.graph + 0.5 * costs.acoustic);
    let mut paths = PathCosts::new();
    let start = lattice.start().unwrap();
    let mut stack = vec![Partial::default().then(start, EPSILON, 0, 0.0)];
    while let Some(path) = stack.pop() {
        if let Some(weight) = lattice.final_weight(path.state) {
            let costs = paths.entry(path.words.clone()).or_default();
            costs.push(path.cost + scaled(weight.costs));
        }
        for arc in lattice.arcs(path.state) {
            stack.push(path.then(arc.next, arc.word, 0, scaled(arc.weight.costs)));
        }
    }
    paths
}

fn least(costs: &[f64]) -> f64 {
    costs.iter().copied().fold(f64::INFINITY, f64::min)
}

fn best_cost(search: &Search) -> f64 {
    let costs = search.best_path(Ending::Final).unwrap().costs;
    f64::from(costs.graph) + 0.5 * f64::from(costs.acoustic)
}

#[test]
fn the_best_path_is_the_one_that_an_exhaustive_search_finds() {
    let mut random = Random::new(1);
    let mut finished = 0;
    for _ in 0..500 {
        let states = 2 + random.below(30);
        let graph = random_graph(&mut random, states);
        let frames = random.below(25);
        let scores = random_scores(&mut random, frames);
        let wanted = viterbi(&graph, &scores);
        for keep in [Keep::Lattice, Keep::BestPath] {
            let search = search(&graph, &wide_options(3.0), keep, &scores);
            assert_eq!(search.reached_final(), wanted.is_finite());
            if wanted.is_finite() {
                assert_abs_diff_eq!(best_cost(&search), wanted, epsilon = TOLERANCE);
                finished += 1;
            }
        }
    }
    assert!(finished > 500, "only {finished} searches ended");
}

#[test]
fn lattices_have_what_lies_within_their_beam() {
    const BEAM: f32 = 6.0;
    let mut random = Random::new(2);
    let mut sequences = 0;
    for _ in 0..300 {
        let graph = random_graph(&mut random, 6);
        let scores = random_scores(&mut random, 6);
        let wanted = paths_of_graph(&graph, &scores);
        if wanted.is_empty() {
            continue;
        }
        let search = search(&graph, &wide_options(BEAM), Keep::Lattice, &scores);
        let best = best_cost(&search);
        let best_words = search.best_path(Ending::Final).unwrap().words;
        assert_abs_diff_eq!(least(&wanted[&best_words]), best, epsilon = TOLERANCE);

        let limit = best + f64::from(BEAM) - TOLERANCE;
        let count_within = |costs: &[f64]| costs.iter().filter(|&&cost| cost < limit).count();
        let state_level = paths_of_lattice(&search.state_lattice(Ending::Final).unwrap());
        let determinised = paths_of_lattice(&search.lattice(Ending::Final).unwrap());
        for (words, costs) in wanted.iter().filter(|(_, costs)| least(costs) < limit) {
            assert_eq!(count_within(&state_level[words]), count_within(costs));
            assert_abs_diff_eq!(determinised[words][0], least(costs), epsilon = TOLERANCE);
            sequences += 1;
        }
        for (words, costs) in &determinised {
            assert_eq!(costs.len(), 1);
            assert!(costs[0] > least(&wanted[words]) - TOLERANCE);
        }
    }
    assert!(sequences > 300, "only {sequences} were compared");
}

#[test]
fn pruning_and_settling_a_long_utterance_lose_nothing() {
    // A loop of words with one state each, which all pass through state 0.
    let mut random = Random::new(3);
    let mut arcs = Vec::new();
    for word in 1..=PDFS as u32 {
        arcs.push((0, arc(word, word, 2.0 + random.uniform(), word)));
        arcs.push((word, arc(word, EPSILON, 0.0, word)));
        arcs.push((word, arc(EPSILON, EPSILON, random.uniform() - 0.5, 0)));
    }
    let graph = graph_of(PDFS + 1, &arcs);
    let scores = random_scores(&mut random, 100_000);
    let options = wide_options(2.0);

    let whole = search(&graph, &options, Keep::AllAlignments, &scores);
    let settled = search(&graph, &options, Keep::Lattice, &scores);
    assert_eq!(whole.settled.frames(), 0);
    assert!(settled.settled.frames() > 0);
    assert_abs_diff_eq!(best_cost(&whole), viterbi(&graph, &scores), epsilon = 0.1);
    let best = whole.best_path(Ending::Final).unwrap();
    assert_eq!(settled.best_path(Ending::Final).unwrap(), best);
    assert!(
        settled
            .best_alignment_backwards()
            .eq(whole.best_alignment_backwards())
    );

    // Only rounding, in the merging of states, tells the two lattices apart.
    let scales = Scales::acoustic(options.acoustic_scale);
    let [whole, settled] = [whole, settled].map(|search| {
        let lattice = search.lattice(Ending::Final).unwrap();
        assert_eq!(
            lattice.best_path(scales).unwrap().unwrap().words,
            best.words
        );
        lattice.prune(1.0, scales).unwrap().arc_count() as f64
    });
    assert_abs_diff_eq!(settled / whole, 1.0, epsilon = 0.01);
}

#[test]
fn only_the_wanted_pdfs_matter() {
    let mut random = Random::new(4);
    let options = SearchOptions {
        max_active: 2,
        min_active: 0,
        ..wide_options(3.0)
    };
    for _ in 0..50 {
        let graph = random_graph(&mut random, 10);
        let scores = random_scores(&mut random, 10);
        let mut sparse = search(&graph, &options, Keep::Lattice, &Matrix::default());
        for frame in 0..scores.rows() {
            let mut row = [1000.0; PDFS];
            for &pdf in sparse.wanted_pdfs().unwrap() {
                row[pdf as usize] = scores[(frame, pdf as usize)];
            }
            sparse.advance_frame(&row).unwrap();
        }
        let full = search(&graph, &options, Keep::Lattice, &scores);
        assert_eq!(
            sparse.best_path(Ending::Final),
            full.best_path(Ending::Final)
        );
    }
}

fn first_error(graph: &Fst, scores: &Matrix) -> String {
    let options = wide_options(5.0);
    let run = || {
        let mut search = Search::over(
            graph.clone(),
            &TransitionIds::one_for_each_pdf(PDFS),
            &options,
            Keep::Lattice,
        )?;
        search.advance(scores)?;
        search.state_lattice(Ending::Final)
    };
    run().unwrap_err().to_string()
}

#[test]
fn a_damaged_graph_is_named_with_its_fault() {
    let scores = Matrix::from_fn(1, PDFS, |_, _| 0.0);
    let cycle = |cost| {
        vec![
            (0, arc(1, 0, 0.0, 1)),
            (1, arc(EPSILON, 0, 0.5, 2)),
            (2, arc(EPSILON, 0, cost, 1)),
        ]
    };
    // The first arcs are checked at the start, and a later one when it is taken.
    let late = |last| {
        let mut arcs = vec![(0, arc(1, 0, 0.0, 2)); crate::tuning::ARCS_CHECKED_AT_START];
        arcs.push((0, last));
        arcs
    };
    for (arcs, fault) in [
        (cycle(-1.0), "a cycle of epsilon arcs"),
        (cycle(-0.5001), "a cycle of epsilon arcs"),
        (cycle(0.5), "a cycle of epsilon arcs"),
        (vec![(1, arc(9, 0, 0.0, 2))], "no transition-id 9"),
        (vec![(1, arc(1, 0, 0.0, 77))], "state 77"),
        (vec![(1, arc(1, 0, f32::NAN, 2))], "the cost NaN"),
        (late(arc(9, 0, 0.0, 2)), "no transition-id 9"),
        (late(arc(1, 0, 0.0, 77)), "state 77"),
    ] {
        let message = first_error(&graph_of(3, &arcs), &scores);
        assert!(message.starts_with("graph: "), "{message}");
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn scores_must_fit_the_model() {
    let graph = graph_of(1, &[(0, arc(1, 0, 0.0, 0))]);
    let wide = Matrix::from_fn(1, 7, |_, _| 0.0);
    assert!(first_error(&graph, &wide).contains("7 columns, but the model has 4 pdfs"));
    let broken = Matrix::from_fn(3, PDFS, |row, _| [0.0, 0.0, f32::NAN][row]);
    assert!(first_error(&graph, &broken).contains("frame 2 has the score NaN"));
}
