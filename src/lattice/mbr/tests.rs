use approx::assert_abs_diff_eq;

use super::*;
use crate::lattice::edit_distance::word_errors;
use crate::lattice::{Costs, LatticeBuilder};
use crate::random::Random;

fn costs_of(probability: f32) -> Costs {
    Costs {
        graph: -probability.ln(),
        acoustic: 0.0,
    }
}

/// A lattice whose paths share only their start. Each word has one frame.
fn separate_paths(paths: &[(Vec<u32>, f32)]) -> Lattice {
    let mut builder = LatticeBuilder::default();
    let start = builder.add_state();
    builder.set_start(start);
    for (words, probability) in paths {
        let mut state = start;
        for &word in words {
            let next = builder.add_state();
            builder.add_arc(state, next, word, Costs::default(), &[1]);
            state = next;
        }
        builder.set_final(state, costs_of(*probability), &[]);
    }
    builder.build()
}

#[test]
fn the_words_of_least_risk_may_be_on_no_path() {
    let paths = [(vec![1, 2], 0.4), (vec![3, 4], 0.32), (vec![5, 4], 0.28)];
    let words = separate_paths(&paths).mbr_words().unwrap();
    assert!(words.iter().map(|word| word.word).eq([1, 4]));
    assert_abs_diff_eq!(words[0].confidence, 0.4, epsilon = 1e-6);
    assert_abs_diff_eq!(words[1].confidence, 0.6, epsilon = 1e-6);
    assert_eq!((words[1].start, words[1].end), (1.0, 2.0));
}

/// The recursion is exact where paths do not merge before their end.
#[test]
fn the_risk_is_the_expected_edit_distance() {
    let mut random = Random::new(1);
    for _ in 0..200 {
        let mut paths = Vec::new();
        for _ in 0..4 {
            let words: Vec<u32> = (0..=random.below(5))
                .map(|_| 1 + random.below(3) as u32)
                .collect();
            paths.push((words, random.uniform()));
        }
        let total: f32 = paths.iter().map(|(_, probability)| probability).sum();
        let lattice = separate_paths(&paths);
        let kept = lattice.sausage(None, Hypothesis::Kept).unwrap();
        let improved = lattice.sausage(None, Hypothesis::Improved).unwrap();
        assert!(improved.risk <= kept.risk + 1e-4);

        for sausage in [kept, improved] {
            let chosen: Vec<u32> = sausage.words().iter().map(|word| word.word).collect();
            let errors = |words: &[u32]| word_errors(&chosen, words).unwrap().total() as f32;
            let risk: f32 = paths
                .iter()
                .map(|(words, share)| share / total * errors(words))
                .sum();
            assert_abs_diff_eq!(sausage.risk, risk, epsilon = 1e-3);
            for bin in &sausage.bins {
                let sum: f32 = bin.words.iter().map(|word| word.confidence).sum();
                assert_abs_diff_eq!(sum, 1.0, epsilon = 1e-5);
            }
        }
    }
}

#[test]
fn the_narrowest_band_gives_what_whole_rows_do() {
    const STATES: u32 = 400;
    let mut random = Random::new(2);
    let mut builder = LatticeBuilder::default();
    builder.grow_to(STATES as usize + 1);
    builder.set_start(0);
    builder.set_final(STATES, Costs::default(), &[]);
    for state in 0..STATES {
        for span in [1, 1, 2, 3] {
            let next = STATES.min(state + span);
            let ids = vec![1; (next - state) as usize];
            let costs = costs_of(random.uniform().powi(4 * span as i32));
            builder.add_arc(state, next, random.below(50) as u32, costs, &ids);
        }
    }
    let graph = PosteriorGraph::of(&builder.build()).unwrap().unwrap();
    let with_band = |band| decode(&graph, graph.best_words(), Hypothesis::Improved, band);
    let whole = with_band(usize::MAX);
    let banded = with_band(tuning::MIN_MBR_BAND);
    assert!(whole.bins.len() > 4 * tuning::MIN_MBR_BAND);
    assert_eq!(banded.choices, whole.choices);
    assert_abs_diff_eq!(banded.risk, whole.risk, epsilon = 1e-3);
    for (found, expected) in banded.words().iter().zip(whole.words()) {
        assert_abs_diff_eq!(found.confidence, expected.confidence, epsilon = 1e-3);
        assert_abs_diff_eq!(found.start, expected.start, epsilon = 1e-2);
    }
}

#[test]
fn a_lattice_with_no_path_has_no_words() {
    assert_eq!(Lattice::default().mbr_words().unwrap(), []);
    assert_eq!(separate_paths(&[]).mbr_words().unwrap(), []);
}
