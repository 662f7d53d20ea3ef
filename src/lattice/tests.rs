//! Checks the algorithms on random small lattices against a list of all their paths, and on long ones.

use std::collections::BTreeMap;

use approx::assert_abs_diff_eq;

use super::{
    Costs, DeterminizeOptions, Kind, Lattice, LatticeBuilder, Path, Scales, StateLevel, Stored,
};
use crate::io::{self, Encoding};
use crate::random::Random;

const SCALES: Scales = Scales {
    graph: 1.0,
    acoustic: 0.5,
};

/// Costs are multiples of a quarter, so their sums are exact and ties are common.
fn random_costs(random: &mut Random) -> Costs {
    let mut cost = || random.below(12) as f32 / 4.0 - 0.5;
    Costs {
        graph: cost(),
        acoustic: cost(),
    }
}

/// A lattice with epsilons, negative costs, dead ends and shuffled states. All its paths have the
/// same number of frames.
fn random_lattice(random: &mut Random) -> Lattice {
    let count = 2 + random.below(9);
    let mut states: Vec<u32> = (0..count as u32).collect();
    for index in 1..count {
        states.swap(index, random.below(index + 1));
    }
    let time = |index: usize| 2 * index / 3;
    let random_ids = |random: &mut Random, frames: usize| -> Vec<u32> {
        (0..frames).map(|_| 1 + random.below(2) as u32).collect()
    };

    let mut builder = LatticeBuilder::default();
    builder.grow_to(count);
    builder.set_start(states[0]);
    for from in 0..count {
        if from + 1 == count || random.below(6) == 0 {
            let ids = random_ids(random, time(count) - time(from));
            builder.set_final(states[from], random_costs(random), &ids);
        }
        for _ in 0..random.below(5) {
            let next = from + 1 + random.below(3);
            if next < count {
                let word = random.below(4).saturating_sub(1) as u32;
                let ids = random_ids(random, time(next) - time(from));
                builder.add_arc(states[from], states[next], word, random_costs(random), &ids);
            }
        }
    }
    builder.build()
}

fn random_lattices(count: usize) -> impl Iterator<Item = Lattice> {
    let mut random = Random::new(17);
    (0..count).map(move |_| random_lattice(&mut random))
}

fn total(path: &Path) -> f64 {
    SCALES.total(path.costs)
}

fn paths_from(lattice: &Lattice, state: u32) -> Vec<Path> {
    let mut paths = Vec::new();
    if let Some(weight) = lattice.final_weight(state) {
        paths.push(Path {
            words: Vec::new(),
            alignment: lattice.ids(weight).to_vec(),
            costs: weight.costs,
        });
    }
    for arc in lattice.arcs(state) {
        for rest in paths_from(lattice, arc.next) {
            let word = (arc.word != 0).then_some(arc.word);
            paths.push(Path {
                words: word.into_iter().chain(rest.words).collect(),
                alignment: [lattice.ids(arc.weight), &rest.alignment].concat(),
                costs: arc.weight.costs + rest.costs,
            });
        }
    }
    paths
}

/// Every path, best first, with Kaldi's order for ties.
fn all_paths(lattice: &Lattice) -> Vec<Path> {
    let start = lattice.start();
    let mut paths = start.map_or(Vec::new(), |start| paths_from(lattice, start));
    paths.sort_by(|one, other| {
        (total(one).partial_cmp(&total(other)).unwrap())
            .then(one.costs.graph.partial_cmp(&other.costs.graph).unwrap())
            .then(other.alignment.cmp(&one.alignment))
            .then(one.words.cmp(&other.words))
    });
    paths
}

/// Asserts that `result` has each word sequence of `input` within `beam` once, with its best path,
/// and that any other sequence in it has its best path too.
fn assert_determinized(input: &Lattice, result: &Lattice, beam: f32) {
    let paths = all_paths(input);
    let mut best_by_words = BTreeMap::new();
    for path in &paths {
        best_by_words.entry(&path.words).or_insert(path);
    }
    for path in all_paths(result) {
        assert_eq!(best_by_words.remove(&path.words), Some(&path));
    }
    for missing in best_by_words.values() {
        assert!(total(missing) > total(&paths[0]) + f64::from(beam));
    }
    assert!(result.is_sorted());
    for state in result.states() {
        let words = result.arcs(state).iter().map(|arc| arc.word);
        assert!(
            [0].into_iter()
                .chain(words)
                .is_sorted_by(|one, other| one < other)
        );
    }
    assert_eq!(result.connected().unwrap().arc_count(), result.arc_count());
}

#[test]
fn determinising_keeps_the_best_path_of_each_word_sequence() {
    let mut states_merged = 0;
    for lattice in random_lattices(300) {
        for beam in [0.0, 1.5, f32::INFINITY] {
            let mut options = DeterminizeOptions::default();
            let plain = lattice.determinize(beam, SCALES, &options).unwrap();
            assert_determinized(&lattice, &plain, beam);
            options.minimize = true;
            let minimal = lattice.determinize(beam, SCALES, &options).unwrap();
            assert_eq!(all_paths(&minimal), all_paths(&plain));
            assert!(minimal.is_sorted());
            states_merged += plain.state_count() - minimal.state_count();
        }
    }
    assert!(
        states_merged > 20,
        "only {states_merged} states were merged"
    );
}

#[test]
fn a_limit_narrows_the_beam() {
    let options = DeterminizeOptions {
        max_arcs: 8,
        ..DeterminizeOptions::default()
    };
    let mut narrowed = 0;
    for lattice in random_lattices(200) {
        let result = lattice.determinize_quietly(f32::INFINITY, SCALES, &options);
        let result = result.unwrap();
        let best = |lattice| all_paths(lattice).first().map(total);
        assert_eq!(best(&result.lattice), best(&lattice));
        if let Some(beam) = result.narrowed_beam.filter(|&beam| beam > 0.0) {
            narrowed += 1;
            assert!(result.lattice.arc_count() <= 8);
            assert_determinized(&lattice.prune(beam, SCALES).unwrap(), &result.lattice, beam);
        }
    }
    assert!(narrowed > 3, "only {narrowed} beams were narrowed");
}

#[test]
fn the_best_paths_come_in_order_of_cost() {
    for lattice in random_lattices(200) {
        let paths = all_paths(&lattice);
        let best = lattice.best_path(SCALES).unwrap();
        assert_eq!(best.as_ref().map(total), paths.first().map(total));
        assert!(best.is_none_or(|best| paths.contains(&best)));
        for count in [0, 1, 5, 100] {
            let found = lattice.nbest(count, SCALES).unwrap();
            assert!(
                found
                    .iter()
                    .map(total)
                    .eq(paths.iter().take(count).map(total))
            );
            let mut unused = paths.clone();
            for path in found {
                let place = unused.iter().position(|other| *other == path);
                unused.remove(place.expect("no path comes twice"));
            }
        }
    }
}

#[test]
fn pruning_keeps_just_the_arcs_on_close_paths() {
    for lattice in random_lattices(200) {
        // Each arc gets a word of its own, so that a path names its arcs.
        let mut builder = LatticeBuilder::default();
        builder.grow_to(lattice.state_count());
        builder.set_start(lattice.start().unwrap());
        let mut names = 1..;
        for state in lattice.states() {
            for (arc, name) in lattice.arcs(state).iter().zip(&mut names) {
                builder.add_arc(state, arc.next, name, arc.weight.costs, &[]);
            }
            if let Some(weight) = lattice.final_weight(state) {
                builder.set_final(state, weight.costs, &[]);
            }
        }
        let named = builder.build();
        let close_paths = |lattice| {
            let paths = all_paths(lattice);
            let is_close = |path: &&Path| total(path) <= total(&paths[0]) + 1.5;
            paths.iter().filter(is_close).cloned().collect::<Vec<_>>()
        };

        let pruned = named.prune(1.5, SCALES).unwrap();
        let wanted = close_paths(&named);
        assert_eq!(close_paths(&pruned), wanted);
        let mut used: Vec<u32> = wanted.into_iter().flat_map(|path| path.words).collect();
        used.sort_unstable();
        used.dedup();
        assert_eq!(pruned.arc_count(), used.len());
    }
}

#[test]
fn posteriors_are_sums_over_paths() {
    for lattice in random_lattices(100) {
        let paths = all_paths(&lattice);
        let Some(result) = lattice.frame_posteriors(SCALES).unwrap() else {
            assert!(paths.is_empty());
            continue;
        };
        let likelihood = |path: &Path| (-total(path)).exp();
        let sum: f64 = paths.iter().map(likelihood).sum();
        assert_abs_diff_eq!(result.log_likelihood, sum.ln(), epsilon = 1e-9);
        assert_eq!(result.posteriors.frame_count(), paths[0].alignment.len());
        for (frame, entries) in result.posteriors.frames().enumerate() {
            let weights = entries.iter().map(|entry| entry.weight);
            assert_abs_diff_eq!(weights.sum::<f32>(), 1.0, epsilon = 1e-5);
            for entry in entries {
                let agrees = |path: &&Path| path.alignment[frame] == entry.id as u32;
                let share = paths.iter().filter(agrees).map(likelihood).sum::<f64>() / sum;
                assert_abs_diff_eq!(f64::from(entry.weight), share, epsilon = 1e-5);
            }
        }
    }
}

/// The four forms of a file.
fn files_of(lattice: &Lattice) -> Vec<Vec<u8>> {
    let mut files = Vec::new();
    for encoding in [Encoding::Binary, Encoding::Text] {
        files.push(io::to_bytes(lattice, encoding).unwrap());
        files.push(io::to_bytes(&StateLevel(lattice.clone()), encoding).unwrap());
    }
    files
}

#[test]
fn every_form_of_file_keeps_the_paths() {
    for lattice in random_lattices(60) {
        let paths = all_paths(&lattice);
        for file in files_of(&lattice) {
            let stored: Stored = io::read_bytes(file).unwrap();
            for kind in [Kind::Compact, Kind::StateLevel] {
                assert_eq!(all_paths(&stored.clone().converted(kind).lattice), paths);
            }
        }
    }
}

/// Runs all algorithms on what a damaged file holds. They may fail, but must not panic or hang.
fn exercise(file: &[u8]) -> crate::Result<()> {
    let lattice: Lattice = io::read_bytes(file)?;
    lattice.only_route();
    files_of(&lattice);
    let options = DeterminizeOptions {
        minimize: true,
        ..DeterminizeOptions::default()
    };
    lattice.determinize(5.0, SCALES, &options)?;
    lattice.best_path(SCALES)?;
    lattice.nbest(3, SCALES)?;
    lattice.frame_posteriors(SCALES)?;
    lattice.sorted()?.depth_per_frame().map(drop)
}

#[test]
fn damaged_files_cause_no_panic() {
    let text = "\n0 1 3 1,2,4_5\n0 2 4 1,1,4\n2 1 0 0,3,6\n1 0.5,0,7\n";
    let lattice: Lattice = io::read_bytes(text).unwrap();
    let mut random = Random::new(4);
    for file in files_of(&lattice) {
        exercise(&file).unwrap();
        let is_binary = file[0] != b'\n';
        for place in 0..file.len() {
            assert!(exercise(&file[..place]).is_err() || !is_binary);
            let mut flipped = file.clone();
            flipped[place] ^= 1 << random.below(8);
            let _ = exercise(&flipped);
        }
    }
}

/// At each of `slots` places there are two words of ten frames, and each has two alignments.
fn long_lattice(slots: usize) -> Lattice {
    let mut builder = LatticeBuilder::default();
    let mut state = builder.add_state();
    builder.set_start(state);
    let costs = |graph, acoustic| Costs { graph, acoustic };
    for _ in 0..slots {
        let middles = [builder.add_state(), builder.add_state()];
        let next = builder.add_state();
        for (middle, word) in middles.into_iter().zip(1..) {
            builder.add_arc(
                state,
                middle,
                word,
                costs(word as f32 / 64.0, 0.0),
                &[word; 5],
            );
            builder.add_arc(middle, next, 0, costs(0.0, 9000.25), &[3; 5]);
            builder.add_arc(middle, next, 0, costs(0.0, 9000.0), &[4; 5]);
        }
        state = next;
    }
    builder.set_final(state, Costs::default(), &[]);
    builder.build()
}

#[test]
fn a_long_lattice_is_not_thinned_by_its_length_or_by_rounding() {
    // The whole cost is 45 million, where the steps of an f32 are 4.
    let slots = 10_000;
    let lattice = long_lattice(slots);
    // The output alone is several times this limit.
    let options = DeterminizeOptions {
        max_mem: 100_000,
        minimize: true,
        ..DeterminizeOptions::default()
    };
    let result = lattice.determinize_quietly(0.1, SCALES, &options).unwrap();
    assert_eq!(result.narrowed_beam, None);
    assert_eq!(result.lattice.arc_count(), 2 * slots);
    assert_eq!(lattice.prune(0.1, SCALES).unwrap().arc_count(), 4 * slots);

    let best = result.lattice.nbest(2, SCALES).unwrap();
    assert_eq!(best[0].alignment, [[1; 5], [4; 5]].concat().repeat(slots));
    assert_eq!(best[1].words.iter().filter(|&&word| word == 2).count(), 1);
    assert_eq!(lattice.best_path(SCALES).unwrap().as_ref(), Some(&best[0]));
}
