//! Compares compiled graphs with a list of all alignments, made phone by phone.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::io::read_bytes;
use crate::random::Random;

const PHONES: usize = 4;
const DISAMBIGUATION_SYMBOL: u32 = 9;
/// Alignments are listed up to this length.
const MAX_FRAMES: usize = 6;

/// Phone 1 jumps backwards, and phone 2 has a pdf for its self-loop and another for its first
/// frame. Phone 3 may last one frame, and has a state without a self-loop. Phone 4 begins without a
/// pdf.
const TOPOLOGY: &str = "<Topology>
    <TopologyEntry> <ForPhones> 1 </ForPhones>
    <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State>
    <State> 1 <PdfClass> 1 <Transition> 0 0.1 <Transition> 1 0.6 <Transition> 2 0.3 </State>
    <State> 2 </State> </TopologyEntry>
    <TopologyEntry> <ForPhones> 2 </ForPhones>
    <State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.7 <Transition> 1 0.3 </State>
    <State> 1 </State> </TopologyEntry>
    <TopologyEntry> <ForPhones> 3 </ForPhones>
    <State> 0 <PdfClass> 0 <Transition> 1 0.8 <Transition> 2 0.2 </State>
    <State> 1 <PdfClass> 1 <Transition> 1 0.4 <Transition> 2 0.6 </State>
    <State> 2 </State> </TopologyEntry>
    <TopologyEntry> <ForPhones> 4 </ForPhones>
    <State> 0 <Transition> 1 0.25 <Transition> 2 0.75 </State>
    <State> 1 <PdfClass> 0 <Transition> 1 0.5 <Transition> 3 0.5 </State>
    <State> 2 <PdfClass> 1 <Transition> 3 1.0 </State>
    <State> 3 </State> </TopologyEntry>
    </Topology>";

/// The inputs and outputs of a path, without epsilons.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Sequences {
    inputs: Vec<u32>,
    outputs: Vec<u32>,
}

/// The least cost of each pair of sequences.
type Costs = BTreeMap<Sequences, f32>;

fn keep_least(costs: &mut Costs, sequences: Sequences, cost: f32) {
    let least = costs.entry(sequences).or_insert(cost);
    *least = least.min(cost);
}

fn random_tree(random: &mut Random, width: usize, centre: usize) -> String {
    fn node(random: &mut Random, width: usize, depth: usize) -> String {
        if depth == 0 {
            return format!("CE {} ", random.below(50));
        }
        let key = random.below(width + 1) as i32 - 1;
        let value = random.below(if key < 0 { 2 } else { PHONES + 1 });
        let yes = node(random, width, depth - 1);
        let no = node(random, width, depth - 1);
        format!("SE {key} [ {value} ] {{ {yes} {no} }} ")
    }
    let root = node(random, width, 6);
    format!("ContextDependency {width} {centre} ToPdf {root} EndContextDependency ")
}

/// An acyclic graph with every kind of arc, of which some are duplicates.
fn random_phone_graph(random: &mut Random) -> Fst {
    const STATES: u32 = 5;
    let mut graph = FstBuilder::default();
    for state in 0..STATES {
        graph.add_state();
        if state == STATES - 1 || random.below(4) == 0 {
            graph.set_final(state, random.uniform());
        }
    }
    graph.set_start(0);
    for from in 0..STATES - 1 {
        for _ in 0..1 + random.below(2) {
            let input = [1, 2, 2, 3, 3, 4, EPSILON, DISAMBIGUATION_SYMBOL][random.below(8)];
            let output = random.below(2) as u32;
            for _ in 0..1 + random.below(2) {
                let next = (from + 1 + random.below(2) as u32).min(STATES - 1);
                let cost = random.uniform();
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
        }
    }
    graph.build("phones").unwrap()
}

/// Calls `visit` with the arcs and the cost of each whole path that has at most `MAX_FRAMES` inputs.
fn visit_paths(graph: &Fst, arcs: &mut Vec<Arc>, visit: &mut impl FnMut(&[Arc], f32)) {
    if arcs.iter().filter(|arc| arc.input != EPSILON).count() > MAX_FRAMES {
        return;
    }
    let state = arcs
        .last()
        .map_or(graph.start_state().unwrap(), |arc| arc.next);
    let cost = arcs.iter().map(|arc| arc.cost).sum::<f32>() + graph.final_cost(state).unwrap();
    if cost.is_finite() {
        visit(arcs, cost);
    }
    for arc in graph.arcs(state).unwrap().iter() {
        arcs.push(arc);
        visit_paths(graph, arcs, visit);
        arcs.pop();
    }
}

fn without_epsilons(labels: impl Iterator<Item = u32>) -> Vec<u32> {
    labels.filter(|&label| label != EPSILON).collect()
}

fn costs_of(graph: &Fst) -> Costs {
    let mut costs = Costs::new();
    visit_paths(graph, &mut Vec::new(), &mut |arcs, cost| {
        let sequences = Sequences {
            inputs: without_epsilons(arcs.iter().map(|arc| arc.input)),
            outputs: without_epsilons(arcs.iter().map(|arc| arc.output)),
        };
        keep_least(&mut costs, sequences, cost);
    });
    costs
}

/// The phones and words of a phone graph. Paths with the same labels add up.
fn pronunciations(graph: &Fst) -> Costs {
    let mut probabilities: BTreeMap<Vec<[u32; 2]>, f32> = BTreeMap::new();
    visit_paths(graph, &mut Vec::new(), &mut |arcs, cost| {
        let labels = arcs.iter().map(|arc| [arc.input, arc.output]);
        let labels = labels.filter(|&labels| labels != [EPSILON; 2]).collect();
        *probabilities.entry(labels).or_default() += (-cost).exp();
    });
    let mut costs = Costs::new();
    for (labels, probability) in probabilities {
        let inputs = labels.iter().map(|[input, _]| *input);
        let sequences = Sequences {
            inputs: without_epsilons(inputs.filter(|&input| input != DISAMBIGUATION_SYMBOL)),
            outputs: without_epsilons(labels.iter().map(|[_, output]| *output)),
        };
        keep_least(&mut costs, sequences, -probability.ln());
    }
    costs
}

/// Lists the alignments of phones by walking their HMMs.
struct SlowAligner {
    tree: Tree,
    model: TransitionModel,
    options: GraphOptions,
}

/// An alignment that has reached a state of one of its phones.
#[derive(Clone, Default)]
struct Partial {
    phones_done: usize,
    hmm_state: usize,
    ids: Vec<u32>,
    /// The self-loops that the current state has taken.
    loops: usize,
    cost: f32,
}

impl SlowAligner {
    fn add_alignments(&self, pronunciation: &Sequences, cost: f32, costs: &mut Costs) {
        let mut pending = vec![Partial {
            cost,
            ..Partial::default()
        }];
        while let Some(partial) = pending.pop() {
            if partial.ids.len() > MAX_FRAMES {
                continue;
            }
            if partial.phones_done < pronunciation.inputs.len() {
                pending.extend(self.continuations(&pronunciation.inputs, &partial));
                continue;
            }
            let sequences = Sequences {
                inputs: partial.ids,
                outputs: pronunciation.outputs.clone(),
            };
            keep_least(costs, sequences, partial.cost);
        }
    }

    fn continuations(&self, phones: &[u32], partial: &Partial) -> Vec<Partial> {
        let GraphOptions {
            transition_scale,
            self_loop_scale,
            reorder,
        } = self.options;
        let states = self
            .model
            .topology()
            .states(phones[partial.phones_done] as i32)
            .unwrap();
        let state = &states[partial.hmm_state];
        let mut transitions = state.transitions.iter();
        let self_loop =
            transitions.find(|transition| transition.next_state as usize == partial.hmm_state);
        let leaving = 1.0 - self_loop.map_or(0.0, |transition| transition.probability);

        let mut continuations = Vec::new();
        for (index, transition) in (0..).zip(&state.transitions) {
            let mut next = partial.clone();
            next.hmm_state = transition.next_state as usize;
            let is_self_loop = next.hmm_state == partial.hmm_state;
            if state.is_emitting() {
                let earlier_loops = if reorder && !is_self_loop {
                    partial.loops
                } else {
                    0
                };
                let id = self.first_id(phones, partial) + index;
                next.ids.insert(partial.ids.len() - earlier_loops, id);
            }
            if is_self_loop {
                next.loops += 1;
                next.cost -= self_loop_scale * transition.probability.ln();
            } else {
                next.loops = 0;
                next.cost -= self_loop_scale * leaving.ln();
                next.cost -= transition_scale * (transition.probability / leaving).ln();
            }
            if next.hmm_state == states.len() - 1 {
                next.phones_done += 1;
                next.hmm_state = 0;
            }
            continuations.push(next);
        }
        continuations
    }

    fn first_id(&self, phones: &[u32], partial: &Partial) -> u32 {
        let padded = [
            &vec![0; self.tree.centre()],
            phones,
            &vec![0; self.tree.width()],
        ]
        .concat();
        let window = &padded[partial.phones_done..][..self.tree.width()];
        let phone = phones[partial.phones_done] as i32;
        let states_of = |phone| self.model.topology().states(phone).unwrap();
        let state = &states_of(phone)[partial.hmm_state];
        let wanted = TransitionState {
            phone,
            hmm_state: partial.hmm_state as i32,
            pdfs: PdfPair {
                forward: self.tree.pdf(window, state.forward_class).unwrap(),
                self_loop: self.tree.pdf(window, state.self_loop_class).unwrap(),
            },
        };
        let earlier = self
            .model
            .transition_states()
            .iter()
            .take_while(|&&other| other != wanted);
        let transitions = |other: &TransitionState| {
            states_of(other.phone)[other.hmm_state as usize]
                .transitions
                .len()
        };
        1 + earlier.map(transitions).sum::<usize>() as u32
    }
}

fn slow_and_fast(tree: &str, options: GraphOptions) -> (SlowAligner, GraphCompiler) {
    let read_tree = || read_bytes::<Tree>(tree).unwrap();
    let model = TransitionModel::new(&read_tree(), read_bytes(TOPOLOGY).unwrap()).unwrap();
    let compiler =
        GraphCompiler::new(read_tree(), &model, &[DISAMBIGUATION_SYMBOL], &options).unwrap();
    let tree = read_tree();
    (
        SlowAligner {
            tree,
            model,
            options,
        },
        compiler,
    )
}

fn triphone_compiler() -> GraphCompiler {
    let tree = random_tree(&mut Random::new(0), 3, 1);
    slow_and_fast(&tree, GraphOptions::default()).1
}

#[test]
fn a_graph_has_exactly_the_alignments_of_its_phones() {
    let mut random = Random::new(1);
    let mut alignments = 0;
    for (width, centre) in [(1, 0), (2, 0), (2, 1), (3, 1), (4, 1), (5, 2)] {
        for reorder in [true, false] {
            let options = GraphOptions {
                transition_scale: 2.0,
                self_loop_scale: 0.3,
                reorder,
            };
            let (slow, compiler) = slow_and_fast(&random_tree(&mut random, width, centre), options);
            let ids = slow.model.transition_ids().unwrap();
            for _ in 0..6 {
                let phones = random_phone_graph(&mut random);
                let pronunciations = pronunciations(&phones);
                let mut wanted = Costs::new();
                for (pronunciation, &cost) in &pronunciations {
                    slow.add_alignments(pronunciation, cost, &mut wanted);
                }
                let got = costs_of(&compiler.compile(&phones).unwrap());
                assert!(got.keys().eq(wanted.keys()), "{width} {centre} {reorder}");
                for (sequences, &cost) in &got {
                    approx::assert_abs_diff_eq!(cost, wanted[sequences], epsilon = 1e-3);
                    let spans = ids.split_into_phones(&sequences.inputs).unwrap();
                    let split = Sequences {
                        inputs: spans.iter().map(|span| span.phone).collect(),
                        outputs: sequences.outputs.clone(),
                    };
                    assert!(pronunciations.contains_key(&split), "{sequences:?}");
                }
                alignments += got.len();
            }
        }
    }
    assert!(alignments > 1000, "{alignments}");
}

#[test]
fn a_graph_grows_in_proportion_to_its_transcript_and_has_no_epsilons() {
    let compiler = triphone_compiler();
    let arcs_for = |words: u32| {
        let word = |word| Pronounced {
            word,
            phones: &[2, 3, 2],
        };
        let words: Vec<_> = (1..=words).map(word).collect();
        let graph = compiler
            .compile(&with_optional_silence(&words, 1).unwrap())
            .unwrap();
        for state in 0..graph.state_count() as u32 {
            assert!(
                graph
                    .arcs(state)
                    .unwrap()
                    .iter()
                    .all(|arc| arc.input != EPSILON)
            );
        }
        graph.arc_count()
    };
    let arcs_per_word = arcs_for(3) - arcs_for(2);
    assert_eq!(arcs_for(1002), arcs_for(2) + 1000 * arcs_per_word);
}

#[test]
fn no_state_has_two_arcs_with_the_same_labels() {
    let compiler = triphone_compiler();
    let mut random = Random::new(2);
    for _ in 0..20 {
        let graph = compiler.compile(&random_phone_graph(&mut random)).unwrap();
        for state in 0..graph.state_count() as u32 {
            let arcs = graph.arcs(state).unwrap();
            let labels = BTreeSet::from_iter(arcs.iter().map(|arc| [arc.input, arc.output]));
            assert_eq!(labels.len(), arcs.len());
        }
    }
}

/// Each arc is its state, its next state, its input and its output. State 0 is the start and final.
fn graph_of(arcs: &[[u32; 4]]) -> Fst {
    let mut graph = FstBuilder::default();
    for _ in 0..=arcs.len() {
        graph.add_state();
    }
    graph.set_start(0);
    graph.set_final(0, 0.0);
    for &[from, next, input, output] in arcs {
        let cost = 1.0;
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
    graph.build("L.fst").unwrap()
}

#[test]
fn a_cycle_of_epsilons_is_refused_and_one_of_phones_is_not() {
    let compiler = triphone_compiler();
    for input in [EPSILON, DISAMBIGUATION_SYMBOL] {
        let error = compiler
            .compile(&graph_of(&[[0, 0, input, 0]]))
            .unwrap_err();
        assert!(error.to_string().contains("cycle of epsilons"), "{error}");
    }
    let graph = compiler.compile(&graph_of(&[[0, 0, 2, 0]])).unwrap();
    assert_eq!(costs_of(&graph).len(), 1 << MAX_FRAMES);
}

#[test]
fn a_lexicon_gives_only_paths_that_spell_the_transcript() {
    // Both words begin with phone 2, and have their labels at their ends.
    let arcs = [[0, 1, 2, 0], [1, 0, 3, 7], [1, 2, 4, 0], [2, 0, 3, 8]];
    let lexicon = LexiconFst::new(&graph_of(&arcs)).unwrap();
    let phones = lexicon.phone_graph(&[8, EPSILON, 7]).unwrap();
    let wanted = Sequences {
        inputs: vec![2, 4, 3, 2, 3],
        outputs: vec![8, 7],
    };
    assert_eq!(costs_of(&phones), Costs::from([(wanted, 5.0)]));
    assert_eq!(phones.arc_count(), 5);

    let error = lexicon.phone_graph(&[7, 6, 8]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "L.fst has no pronunciation of the word 6"
    );
}
