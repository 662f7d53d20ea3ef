use approx::assert_abs_diff_eq;

use super::*;
use crate::fst::{Arc, FstBuilder, Transducer};
use crate::io::{Encoding, read_bytes, to_bytes};
use crate::lattice::Scales;
use crate::random::Random;

/// All sentences of up to `length` of the words 1 to 3, at no cost.
fn all_sentences(length: u32) -> Lattice {
    let mut builder = LatticeBuilder::default();
    builder.grow_to(length as usize + 1);
    builder.set_start(0);
    for state in 0..=length {
        builder.set_final(state, Costs::default(), &[]);
        for word in (1..=3).filter(|_| state < length) {
            builder.add_arc(state, state + 1, word, Costs::default(), &[word]);
        }
    }
    builder.build()
}

/// Epsilon arcs lead to lower states, so they form no cycle. The last state has very many arcs.
fn random_fst(random: &mut Random) -> Fst {
    const STATES: usize = 4;
    let mut builder = FstBuilder::default();
    for index in 0..STATES {
        let state = builder.add_state();
        builder.set_start(state);
        if random.below(2) == 0 {
            builder.set_final(state, random.gaussian());
        }
        let is_last = index == STATES - 1;
        for _ in 0..if is_last { 60 } else { 3 } {
            let output = random.below(if is_last { 30 } else { 4 }) as u32;
            let next = random.below(STATES) as u32;
            if output != EPSILON || next < state {
                let cost = random.gaussian();
                builder.add_arc(
                    state,
                    Arc {
                        input: 99,
                        output,
                        cost,
                        next,
                    },
                );
            }
        }
    }
    builder.build("G.fst").unwrap()
}

/// Tries every path.
fn cheapest(fst: &Fst, state: u32, words: &[u32]) -> f32 {
    let mut best = if words.is_empty() {
        fst.final_cost(state).unwrap()
    } else {
        f32::INFINITY
    };
    for arc in fst.arcs(state).unwrap().iter() {
        if arc.output == EPSILON {
            best = best.min(arc.cost + cheapest(fst, arc.next, words));
        } else if words.first() == Some(&arc.output) {
            best = best.min(arc.cost + cheapest(fst, arc.next, &words[1..]));
        }
    }
    best
}

#[test]
fn each_sentence_gains_its_cheapest_path_through_an_fst() {
    let mut random = Random::new(1);
    let lattice = all_sentences(3);
    let sentences = lattice.nbest(100, Scales::default()).unwrap();
    for _ in 0..100 {
        let fst = random_fst(&mut random);
        let model = read_bytes(to_bytes(&fst, Encoding::Binary).unwrap()).unwrap();
        let rescored = lattice.rescore(&model, -2.0).unwrap();
        let paths = rescored.nbest(100, Scales::default()).unwrap();
        for sentence in &sentences {
            let cost = cheapest(&fst, fst.start_state().unwrap(), &sentence.words);
            let found: Vec<_> = paths
                .iter()
                .filter(|path| path.words == sentence.words)
                .collect();
            assert_eq!(found.len(), usize::from(cost.is_finite()));
            for path in found {
                assert_abs_diff_eq!(path.costs.graph, -2.0 * cost, epsilon = 1e-4);
                assert_eq!(path.alignment, sentence.alignment);
            }
        }
    }
}

#[test]
fn a_negative_epsilon_cycle_is_refused() {
    let mut builder = FstBuilder::default();
    let next = builder.add_state();
    builder.set_start(next);
    builder.add_arc(
        next,
        Arc {
            input: EPSILON,
            output: EPSILON,
            cost: -1.0,
            next,
        },
    );
    let fst = builder.build("G.fst").unwrap();
    let model = LanguageModel::from_fst(fst, "G.fst", WordSide::Input).unwrap();
    let error = all_sentences(1).rescore(&model, 1.0).unwrap_err();
    assert_eq!(error.file(), Some("G.fst"));
    assert!(error.to_string().contains("cycle"), "{error}");
}

/// A trigram model in the older format. The words 4 and 5 start and end a sentence, and 3 is absent.
fn small_const_arpa() -> Vec<u8> {
    let float = |value: f32| value.to_bits() as i32;
    #[rustfmt::skip]
    let cells = [
        float(-1.0), float(-0.5), 1, 2, 2 * 16 + 1,  // Cell 0: "1", with the child "1 2" at cell 16.
        float(-2.0), 0, 0,                           // Cell 5: "2".
        float(-9.0), float(-0.25), 1, 1, -1,         // Cell 8: "4", with the child "4 1" far away.
        float(-3.0), 0, 0,                           // Cell 13: "5".
        float(-0.75), float(-4.0), 1, 5, float(-0.125), // Cell 16: "1 2", with the leaf "1 2 5".
        float(-1.5), 0, 0,                           // Cell 21: "4 1".
    ];
    let mut bytes = b"\0B".to_vec();
    let mut push = |value: &[u8]| {
        bytes.push(value.len() as u8);
        bytes.extend(value);
    };
    for value in [4, 5, -1, 3, cells.len() as i32].iter().chain(&cells) {
        push(&value.to_le_bytes());
    }
    for table in [&[0_i64, 1, 6, 0, 9, 14][..], &[22]] {
        push(&(table.len() as i32).to_le_bytes());
        table
            .iter()
            .for_each(|address| push(&address.to_le_bytes()));
    }
    bytes
}

#[test]
fn a_const_arpa_model_backs_off() {
    let model = read_bytes(small_const_arpa()).unwrap();
    let rescored = all_sentences(3).rescore(&model, 1.0).unwrap();
    let paths = rescored.nbest(100, Scales::default()).unwrap();
    let cost = |words: &[u32]| {
        paths
            .iter()
            .find(|path| path.words == words)
            .map(|path| path.costs.graph)
    };
    assert_eq!(cost(&[]), Some(0.25 + 3.0));
    assert_eq!(cost(&[1, 2]), Some(1.5 + 0.75 + 0.125));
    assert_eq!(
        cost(&[1, 2, 1]),
        Some(1.5 + 0.75 + (4.0 + 1.0) + (0.5 + 3.0))
    );
    assert_eq!(cost(&[3]), None);
}

#[test]
fn a_damaged_const_arpa_model_gives_an_error_or_finite_costs() {
    let whole = small_const_arpa();
    for bit in 0..8 * whole.len() {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let outcome = read_bytes(bytes).and_then(|model| all_sentences(2).rescore(&model, 1.0));
        match outcome {
            Ok(lattice) => {
                let mut arcs = lattice.states().flat_map(|state| lattice.arcs(state));
                assert!(arcs.all(|arc| arc.weight.costs.graph.is_finite()));
            }
            Err(error) => assert_eq!(error.file(), Some("memory")),
        }
    }
}
