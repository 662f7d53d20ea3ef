//! Random sentences are spoken, their labels and arcs are shuffled about, and alignment must restore them.

use std::collections::BTreeSet;

use super::*;
use crate::fst::EPSILON;
use crate::io::read_bytes;
use crate::lattice::{Costs, DeterminizeOptions, LatticeBuilder, Path, Scales};
use crate::model::hmm::{TransitionId, TransitionIds};
use crate::random::Random;

const BOUNDARIES: &str = "1 nonword\n2 begin\n3 internal\n4 end\n5 singleton\n";
const LEXICON: &str = "0 0 1\n1 1 5\n2 2 2 4\n3 3 2 3 3 4\n";
/// The phones of silence, and of the words 1 to 3.
const PRONUNCIATIONS: [&[u32]; 4] = [&[1], &[5], &[2, 4], &[2, 3, 3, 4]];

/// Five phones of one state each. Phone `p` ends with the id `2p - 1`, and loops with `2p`.
fn transitions() -> TransitionIds {
    let facts = |index: u32| TransitionId {
        pdf: index / 2,
        phone: index / 2 + 1,
        hmm_state: 0,
        next_hmm_state: 1 - index % 2,
        transition_state: index / 2 + 1,
        ends_phone: index.is_multiple_of(2),
        log_probability: 0.0,
    };
    TransitionIds::new((0..10).map(facts).collect(), 5)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Spoken {
    word: u32,
    ids: Vec<u32>,
}

fn speak(word: u32, reorder: bool, random: &mut Random) -> Spoken {
    let mut ids = Vec::new();
    for &phone in PRONUNCIATIONS[word as usize] {
        let mut frames = vec![2 * phone; random.below(3)];
        frames.insert(if reorder { 0 } else { frames.len() }, 2 * phone - 1);
        ids.extend(frames);
    }
    Spoken { word, ids }
}

fn as_path(sentence: &[Spoken]) -> Path {
    let labels = sentence.iter().map(|spoken| spoken.word);
    Path {
        words: labels.filter(|&word| word != EPSILON).collect(),
        alignment: sentence
            .iter()
            .flat_map(|spoken| spoken.ids.clone())
            .collect(),
        costs: Costs::default(),
    }
}

/// A path for each sentence, whose frames are dealt to its words at random.
fn lattice_of(sentences: &[Vec<Spoken>], random: &mut Random) -> Lattice {
    let mut builder = LatticeBuilder::default();
    let start = builder.add_state();
    builder.set_start(start);
    for sentence in sentences {
        let path = as_path(sentence);
        let mut ids = path.alignment.as_slice();
        let mut state = start;
        for word in [EPSILON].into_iter().chain(path.words) {
            let (taken, rest) = ids.split_at(random.below(ids.len() + 1));
            let costs = Costs {
                graph: random.uniform(),
                acoustic: random.uniform(),
            };
            let next = builder.add_state();
            builder.add_arc(state, next, word, costs, taken);
            state = next;
            ids = rest;
        }
        builder.set_final(state, Costs::default(), ids);
    }
    builder.build()
}

fn sentences_of(lattice: &Lattice) -> BTreeSet<Vec<Spoken>> {
    let routes = lattice.best_routes(1000, Scales::default());
    let spoken = |arc: &&crate::lattice::LatticeArc| Spoken {
        word: arc.word,
        ids: lattice.ids(arc.weight).to_vec(),
    };
    routes
        .map(|route| route.arcs.iter().map(spoken).collect())
        .collect()
}

fn align_both_ways(lattice: &Lattice, options: &WordAlignOptions) -> [AlignedLattice; 2] {
    let boundaries = read_bytes(BOUNDARIES).unwrap();
    let lexicon = read_bytes(LEXICON).unwrap();
    [
        lattice
            .align_words_with(&boundaries, &transitions(), options)
            .unwrap(),
        lattice
            .align_words_by_lexicon(&lexicon, &transitions(), options)
            .unwrap(),
    ]
}

#[test]
fn each_word_gets_its_own_frames_and_each_path_keeps_its_costs() {
    let mut random = Random::new(1);
    for round in 0..200 {
        let reorder = round % 2 == 0;
        let mut sentences: Vec<Vec<Spoken>> = Vec::new();
        for _ in 0..6 {
            let sentence: Vec<Spoken> = (0..=random.below(5))
                .map(|_| speak(random.below(4) as u32, reorder, &mut random))
                .collect();
            let words = as_path(&sentence).words;
            if sentences.iter().all(|other| as_path(other).words != words) {
                sentences.push(sentence);
            }
        }
        let mut lattice = lattice_of(&sentences, &mut random);
        if round % 4 < 2 {
            let options = DeterminizeOptions::default();
            lattice = lattice
                .determinize(100.0, Scales::default(), &options)
                .unwrap();
        }
        let options = WordAlignOptions {
            reorder,
            ..WordAlignOptions::default()
        };
        let paths = lattice.nbest(100, Scales::default()).unwrap();
        for aligned in align_both_ways(&lattice, &options) {
            assert_eq!(aligned.flaw, None);
            assert_eq!(
                sentences_of(&aligned.lattice),
                sentences.iter().cloned().collect()
            );
            for found in aligned.lattice.nbest(100, Scales::default()).unwrap() {
                let path = paths.iter().find(|path| path.words == found.words).unwrap();
                approx::assert_abs_diff_eq!(found.costs.graph, path.costs.graph, epsilon = 1e-3);
                approx::assert_abs_diff_eq!(
                    found.costs.acoustic,
                    path.costs.acoustic,
                    epsilon = 1e-3
                );
            }
        }
    }
}

#[test]
fn a_cut_off_word_keeps_its_label_or_gets_the_partial_one() {
    let mut random = Random::new(2);
    let options = WordAlignOptions {
        partial_word_label: 9,
        ..WordAlignOptions::default()
    };
    for (label, expected_label) in [(3, 3), (EPSILON, 9)] {
        let cut_off = Spoken {
            word: label,
            ids: vec![3, 4, 5],
        };
        let mut sentence = vec![
            speak(2, true, &mut random),
            speak(EPSILON, true, &mut random),
            cut_off,
        ];
        let lattice = lattice_of(std::slice::from_ref(&sentence), &mut random);
        sentence[2].word = expected_label;
        for aligned in align_both_ways(&lattice, &options) {
            assert!(aligned.flaw.is_some());
            assert_eq!(
                sentences_of(&aligned.lattice),
                BTreeSet::from([sentence.clone()])
            );
        }
    }
}

/// All labels come before all frames here, so copying what is pending would pass the limit on work.
#[test]
fn a_long_path_is_aligned_within_the_limit_on_work() {
    let mut random = Random::new(3);
    let sentence: Vec<Spoken> = (0..20_000)
        .map(|_| speak(random.below(4) as u32, true, &mut random))
        .collect();
    let boundaries = read_bytes(BOUNDARIES).unwrap();
    let spans = as_path(&sentence)
        .word_spans(&boundaries, &transitions())
        .unwrap();
    let found = spans.iter().map(|span| (span.word, span.frames));
    assert!(
        found.eq(sentence
            .iter()
            .map(|spoken| (spoken.word, spoken.ids.len())))
    );
}
